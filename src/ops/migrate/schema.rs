//! How a table's definition at the source has changed since it was published.

use std::collections::HashMap;

use redferry_core::{Column, Error, ErrorKind, Mapping, Result};

/// The changes that `sync` follows, a sentence each. It fails on one that could break the table's readers.
pub(super) fn changes(published: &Mapping, now: &Mapping, wave: Option<&str>) -> Result<Vec<String>> {
    // No column of the source has changed: a plan has removed the table's query, or the state has lost it.
    if published.query.is_some() && now.query.is_none() {
        return Ok(vec!["it no longer has a query".into()]);
    }
    let mut unmatched: HashMap<_, _> = now.columns.iter().map(|column| (&column.source.name, column)).collect();
    let (mut followed, mut breaking) = (Vec::new(), Vec::new());
    for then in &published.columns {
        let Column { name, sql_type, .. } = &then.source;
        match unmatched.remove(name) {
            None => breaking.push(format!("column {name} is gone")),
            Some(now) if now.source.sql_type != *sql_type => {
                breaking.push(format!("column {name} was {sql_type} and is {}", now.source.sql_type));
            }
            Some(now) if now.name != then.name => {
                breaking.push(format!("column {name} would be named {} in the target", now.name));
            }
            Some(now) if now.source.nullable != then.source.nullable => {
                followed
                    .push(format!("column {name} is now {}", if now.source.nullable { "NULL" } else { "NOT NULL" }));
            }
            Some(now) if now.source != then.source => {
                followed.push(format!("column {name} has another collation or formula"));
            }
            Some(_) => {}
        }
    }
    let added = now.columns.iter().map(|column| &column.source.name).filter(|name| unmatched.contains_key(name));
    followed.extend(added.map(|name| format!("column {name} was added")));
    let key = |mapping: &Mapping| {
        mapping.key.iter().map(|&at| mapping.columns[at].source.name.as_str()).collect::<Vec<_>>().join(", ")
    };
    if key(published) != key(now) {
        followed.push(format!("its key was ({}) and is ({})", key(published), key(now)));
    }
    if breaking.is_empty() {
        return Ok(followed);
    }
    let wave = wave.map(|wave| format!(" --wave '{wave}'")).unwrap_or_default();
    let message = format!("its columns have changed: {}", [breaking, followed].concat().join("; "));
    Err(Error::new(ErrorKind::SourceChanged, message).with_hint(format!(
        "Once its readers are ready for that, run `redferry migrate --restart --tables '{}'{wave}`",
        now.source
    )))
}
