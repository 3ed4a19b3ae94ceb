//! Users and their permissions, and the two ways in which a column hides its values.

use md5::{Digest, Md5};

use super::Table;
use crate::error::{Result, refuse};
use crate::syntax::ast::Permission;
use crate::types::convert::fit_length;
use crate::types::{Kind, Type, Value, temporal, utf16, wire};

/// A GRANT or a DENY on the database, a table or a column.
#[derive(Clone)]
pub(crate) struct Grant {
    pub granted: bool,
    pub permission: Permission,
    pub table_id: Option<i32>,
    pub column: Option<usize>,
}

#[derive(Clone)]
pub(crate) struct User {
    pub name: String,
    /// A role has none.
    pub password: Option<String>,
    pub grants: Vec<Grant>,
    /// Positions among the users of the roles that it is a member of.
    pub roles: Vec<usize>,
}

impl User {
    /// A GRANT or DENY replaces whatever was said before about the same thing.
    pub fn record(&mut self, new: Grant) {
        self.grants
            .retain(|old| (old.permission, old.table_id, old.column) != (new.permission, new.table_id, new.column));
        self.grants.push(new);
    }
}

#[derive(Clone)]
pub(crate) enum Login {
    Administrator,
    User(User),
}

impl Login {
    /// A DENY at any level outweighs every GRANT.
    pub fn has(&self, permission: Permission, table_id: Option<i32>, column: Option<usize>) -> bool {
        let Self::User(user) = self else { return true };
        let mut relevant = user.grants.iter().filter(|grant| {
            grant.permission == permission
                && (grant.table_id.is_none() || grant.table_id == table_id)
                && (grant.column.is_none() || grant.column == column)
        });
        relevant.next().is_some_and(|first| first.granted) && relevant.all(|grant| grant.granted)
    }

    pub fn can_select(&self, table: &Table, column: usize) -> bool {
        self.has(Permission::Select, Some(table.id), Some(column))
    }

    pub fn can_select_any(&self, table: &Table) -> bool {
        (0..table.columns.len()).any(|column| self.can_select(table, column))
    }

    pub fn sees(&self, table: &Table) -> bool {
        self.has(Permission::ViewDefinition, Some(table.id), None) || self.can_select_any(table)
    }
}

/// A dynamic data mask.
#[derive(Clone)]
pub(crate) struct Mask {
    pub function: String,
    /// For text: the characters shown at the start, what follows them, and the characters shown at the end.
    partial: (usize, String, usize),
}

impl Default for Mask {
    fn default() -> Self {
        Self { function: "default()".into(), partial: (0, "xxxx".into(), 0) }
    }
}

impl Mask {
    pub fn parse(function: &str) -> Result<Self> {
        let partial = || {
            let (prefix, rest) = function.strip_prefix("partial(")?.strip_suffix(')')?.split_once(',')?;
            let (padding, suffix) = rest.rsplit_once(',')?;
            Some((prefix.trim().parse().ok()?, padding.trim().trim_matches('"').into(), suffix.trim().parse().ok()?))
        };
        let partial = match (function, partial()) {
            ("default()", _) => return Ok(Self::default()),
            ("email()", _) => (1, "XXX@XXXX.com".into(), 0),
            (_, Some(partial)) => partial,
            _ => refuse!("the masking function {function}"),
        };
        Ok(Self { function: function.to_owned(), partial })
    }

    pub fn apply(&self, value: &Value, ty: &Type) -> Result<Value> {
        Ok(match ty.kind {
            _ if value.is_null() => Value::Null,
            kind if kind.is_text() => {
                let (units, (prefix, padding, suffix)) = (value.units(ty), &self.partial);
                let (prefix, suffix) = if prefix + suffix < units.len() { (*prefix, *suffix) } else { (0, 0) };
                let shown = [&units[..prefix], &utf16(padding), &units[units.len() - suffix..]].concat();
                fit_length(Value::from_units(&shown, ty), ty)
            }
            kind if kind.is_exact() => Value::Exact(0),
            kind if kind.is_float() => Value::Float(0.0),
            kind if kind.is_temporal() => temporal::fit(temporal::YEAR_1900, 0, ty)?,
            Kind::Binary | Kind::VarBinary | Kind::Image => fit_length(vec![b'0'].into(), ty),
            Kind::Guid => vec![0; 16].into(),
            Kind::Xml => "<masked />".into(),
            _ => refuse!("masking {ty}"),
        })
    }
}

/// Bytes with the shape of an Always Encrypted value: a version, a tag, an IV and whole blocks. No key opens them.
pub(crate) fn ciphertext(value: &Value, ty: &Type) -> Value {
    if value.is_null() {
        return Value::Null;
    }
    let plain = wire::encode(value, ty);
    let mut bytes = vec![1];
    for block in 0..4 + plain.len() / 16 {
        bytes.extend_from_slice(&Md5::new().chain_update(block.to_le_bytes()).chain_update(&plain).finalize());
    }
    bytes.into()
}
