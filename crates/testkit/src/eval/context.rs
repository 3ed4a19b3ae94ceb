//! What one statement sees: the server, the database as of its start, the login and the parameters.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::rds::RdsHost;
use crate::error::{Result, fail};
use crate::load::{Activity, Meter};
use crate::store::{AliasType, Login, SYSNAME_TYPE, State};
use crate::syntax::ast::{Permission, TypeName};
use crate::types::{Collation, Kind, MAX, Type, Value};
use crate::version::{SQL_2019, SQL_2025};

/// The traits and counters that all sessions of a server share.
pub(crate) struct Instance {
    pub major_version: u8,
    pub engine_edition: i32,
    pub wrong_hashes: bool,
    pub rows_scanned: AtomicU64,
    pub rows_sent: AtomicU64,
    pub meter: Meter,
    pub rds: Option<Arc<RdsHost>>,
}

impl Instance {
    pub const NAME: &str = "TESTKIT";

    pub fn new(major_version: u8) -> Self {
        let (rows_scanned, rows_sent, meter) = Default::default();
        Self { major_version, engine_edition: 3, wrong_hashes: false, rows_scanned, rows_sent, meter, rds: None }
    }

    pub fn has_kind(&self, kind: Kind) -> bool {
        self.major_version >= SQL_2025 || !matches!(kind, Kind::Json | Kind::Vector)
    }

    pub fn has_collation(&self, collation: Collation) -> bool {
        self.major_version >= SQL_2019 || !collation.is_utf8()
    }
}

#[derive(Clone)]
pub(crate) struct Parameter {
    pub name: String,
    pub ty: Type,
    pub value: Value,
}

/// Which rows a statement may read.
pub(super) enum Visibility {
    Latest,
    Snapshot(Arc<State>),
    /// The transaction read data before its level became SNAPSHOT.
    TooLateForSnapshot,
}

pub(super) struct Context {
    pub instance: Arc<Instance>,
    pub state: Arc<State>,
    pub visibility: Visibility,
    pub login: Login,
    pub parameters: Vec<Parameter>,
    pub transaction_depth: i32,
    pub started: i64,
    /// Set when a scan of a user table begins.
    pub read_table: Cell<bool>,
    pub activity: OnceCell<Activity>,
}

impl Context {
    pub fn version(&self) -> u8 {
        self.instance.major_version
    }

    /// The server's load, the same in every view that the statement names.
    pub fn activity(&self) -> &Activity {
        self.activity.get_or_init(|| self.instance.meter.now().clone())
    }

    /// SELECT on a table does not reveal the alias types of its columns.
    pub fn visible_aliases(&self) -> impl Iterator<Item = &AliasType> {
        let sees_all = self.login.has(Permission::ViewDefinition, None, None);
        self.state.aliases.iter().filter(move |alias| sees_all || alias.id == SYSNAME_TYPE)
    }

    pub fn collation(&self, name: &str) -> Result<Collation> {
        match Collation::named(name) {
            _ if name.eq_ignore_ascii_case("DATABASE_DEFAULT") => Ok(self.state.collation),
            Some(collation) if self.instance.has_collation(collation) => Ok(collation),
            _ => fail!(448, "Invalid collation '{name}'."),
        }
    }

    /// A type in a declaration, where an alias is allowed and a missing length is 1.
    pub fn declared_type(&self, name: &TypeName) -> Result<(Type, Option<AliasType>)> {
        match self.state.alias(&name.name) {
            Some(alias) if name.facets.is_empty() => Ok((alias.base, Some(alias.clone()))),
            _ => Ok((self.system_type(name, 1)?, None)),
        }
    }

    /// A type in CAST or CONVERT, where a missing length is 30.
    pub fn cast_type(&self, name: &TypeName) -> Result<Type> {
        match &name.name[..] {
            [only] if only.eq_ignore_ascii_case("sysname") => Ok(Type::sysname(self.state.collation)),
            _ => self.system_type(name, 30),
        }
    }

    fn system_type(&self, name: &TypeName, default_length: usize) -> Result<Type> {
        let written = name.name.join(".");
        let Some(kind) = Kind::named(written.trim_start_matches("sys.")).filter(|kind| self.instance.has_kind(*kind))
        else {
            fail!(243, "Type {written} is not a defined system type.");
        };
        let ty = match name.facets[..] {
            [] if kind.has_length() => Type::sized(kind, default_length),
            [] if kind != Kind::Vector => kind.into(),
            [MAX] if kind.has_length() && !kind.is_padded() => kind.into(),
            [length @ (1..)] if kind.has_length() && length <= kind.longest() => Type::sized(kind, length),
            [length] if kind.has_length() => {
                fail!(131, "The size ({length}) given to the type '{written}' is invalid.")
            }
            [precision @ 1..=38] if kind.is_decimal() => Type::decimal(kind, precision as u8, 0),
            [precision @ 1..=38, scale] if kind.is_decimal() && scale <= precision => {
                Type::decimal(kind, precision as u8, scale as u8)
            }
            [scale @ 0..=7] if kind.has_time_scale() => Type::timed(kind, scale as u8),
            [1..=24] if kind == Kind::Float => Kind::Real.into(),
            [25..=53] if kind == Kind::Float => kind.into(),
            [dimensions @ 1..=1998] if kind == Kind::Vector => Type::sized(kind, dimensions),
            _ => fail!(291, "Invalid attributes specified for type '{written}'."),
        };
        Ok(if kind.is_text() { Type { collation: self.state.collation, ..ty } } else { ty })
    }
}
