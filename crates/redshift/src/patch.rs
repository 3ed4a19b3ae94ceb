//! Takes a live table from one generation to another in place.
//!
//! Two shadows are loaded and checked first: the shards that only the next generation has, and those that only the live
//! one has. The publishing transaction deletes the keys of the second, inserts the first, and checks the table's totals.

use redferry_core::{Error, ErrorKind, Result, TableName};

use crate::copy::{Entry, State, TableCopy, earlier_generations};
use crate::publish::published_meanwhile;
use crate::shadow::no_shadow;
use crate::{Redshift, Swap, checksum, sql};

const WITHOUT: &str = " without ";

/// The name of the shadow that holds the shards of one generation that another lacks.
pub fn part_name(generation: &str, other: &str) -> String {
    format!("{generation}{WITHOUT}{other}")
}

impl TableCopy {
    pub fn is_part(&self) -> bool {
        self.generation.contains(WITHOUT)
    }
}

pub(crate) struct Patch<'a> {
    pub swap: &'a Swap,
    pub entry: &'a Entry,
    pub statements: Vec<String>,
    /// The table's records afterwards.
    pub copies: Vec<TableCopy>,
}

impl Redshift {
    /// Whether a publication has failed because this table's patch does not fit it.
    pub fn refused_patch(&self, target: &TableName) -> bool {
        self.memory().unpatchable.contains(target)
    }

    pub(crate) fn refuse_patch(&self, target: &TableName, reason: &str) -> Error {
        self.memory().unpatchable.insert(target.clone());
        Error::new(ErrorKind::Mismatch, format!("{target} cannot be patched: {reason}"))
    }

    /// Gives `None` if the patch has been made, by an attempt whose reply was lost.
    pub(crate) async fn plan_patch<'a>(&self, swap: &'a Swap, entry: &'a Entry) -> Result<Option<Patch<'a>>> {
        let target = &entry.target;
        if entry.publications == swap.publications {
            return Ok(None);
        } else if entry.publications != swap.replaces {
            return Err(published_meanwhile(target));
        }
        let (Some(from), Some(to)) = (swap.replaces.last(), swap.publications.last()) else {
            return Err(Error::internal("a patch lacks one of its generations"));
        };
        let Some((_, table)) = entry.live() else {
            return Err(self.refuse_patch(target, "it was dropped or replaced"));
        };
        let part = |generation: &str, other: &str| {
            let name = part_name(generation, other);
            entry.shadow(&name).map(|(_, table)| &table.name).ok_or_else(|| no_shadow(target, &name))
        };
        let (going, coming) = (part(&from.generation, &to.generation)?, part(&to.generation, &from.generation)?);

        let [mut operands, mut arriving] = [(); 2].map(|()| checksum::operands(&swap.mapping));
        self.count_pieces(&mut arriving, coming).await?;
        self.count_pieces(&mut operands, target).await.map_err(|error| match error.kind() {
            ErrorKind::Damaged => self.refuse_patch(target, error.message()),
            _ => error,
        })?;
        operands.iter_mut().zip(arriving).for_each(|(own, new)| own.pieces = own.pieces.max(new.pieces));
        let mut script = sql::Script::default();
        script.impatiently(self.0.options.lock_wait, [sql::patch::await_writers(target)]);
        script.push(sql::catalog::are_named(&[(table.id, target.name.as_str())]));
        script.extend(sql::patch::patch(&swap.mapping, going, coming, &operands, to.checksum));

        let mut kept = earlier_generations(&swap.publications);
        kept.truncate(self.0.options.keep_generations);
        let afterwards = |copy: &TableCopy| match copy.state {
            State::Live => TableCopy { generation: to.generation.clone(), ..copy.turned(State::Live) },
            State::Kept if !kept.contains(&copy.generation.as_str()) => copy.turned(State::Retired),
            State::Shadow if copy.is_part() || copy.generation == to.generation => copy.turned(State::Retired),
            _ => copy.clone(),
        };
        let copies = entry.copies.iter().map(afterwards).collect();
        Ok(Some(Patch { swap, entry, statements: script.statements, copies }))
    }
}
