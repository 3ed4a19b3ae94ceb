//! Putting one table in another's place, with all that readers know it by.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use redferry_core::{TableName, quote_redshift};

use super::{LIST_LENGTH, Script, catalog, list, locks, optional, records, table};
use crate::copy::Relation;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Grant {
    /// As GRANT spells it, such as `ROLE "analyst"`.
    pub grantee: String,
    pub may_pass_on: bool,
    pub column: Option<String>,
    pub privilege: String,
}

/// What stays with a table or view when its name goes to another.
#[derive(Debug, Clone, Default)]
pub(crate) struct Attachments {
    pub owner: String,
    pub grants: BTreeSet<Grant>,
    /// By column; `None` is the relation itself.
    pub comments: BTreeMap<Option<String>, String>,
}

#[derive(Debug, Clone)]
pub(crate) struct View {
    pub relation: Relation,
    pub definition: String,
    /// The ids of the tables and views that it reads.
    pub bases: BTreeSet<i64>,
}

/// One name that changes hands.
#[derive(Debug, Clone)]
pub(crate) struct Exchange {
    pub target: TableName,
    pub incoming: Relation,
    /// The table that has the name now, and the name that it gets.
    pub outgoing: Option<(Relation, TableName)>,
}

/// How the views on the outgoing tables come to read the incoming ones. Each list has a view after those that it reads.
#[derive(Debug)]
pub(crate) enum Views {
    /// CREATE OR REPLACE, which keeps a view's grants and its readers, but not if a column changes type.
    Replaced(Vec<View>),
    /// DROP and CREATE. `defaults` are the grantees that a new view would get unasked.
    Rebuilt { views: Vec<(View, Attachments)>, defaults: Vec<String> },
}

fn privileges<'a>(grants: impl Iterator<Item = &'a Grant>) -> Vec<(String, &'a Grant)> {
    // A statement names either whole-table privileges, or one privilege's columns.
    let mut groups: BTreeMap<_, Vec<&Grant>> = BTreeMap::new();
    for grant in grants {
        let column_privilege = grant.column.as_ref().map(|_| &grant.privilege);
        groups.entry((&grant.grantee, grant.may_pass_on, column_privilege)).or_default().push(grant);
    }
    let spell = |grants: Vec<&'a Grant>| {
        let columns = list(grants.iter().filter_map(|grant| grant.column.as_deref()).map(quote_redshift));
        match grants[0].column {
            None => (list(grants.iter().map(|grant| &grant.privilege)), grants[0]),
            Some(_) => (format!("{} ({columns})", grants[0].privilege), grants[0]),
        }
    };
    groups.into_values().map(spell).collect()
}

/// Gives a `kind` of relation that has `present` exactly `wanted`.
pub(crate) fn attach(kind: &str, name: &TableName, present: &Attachments, wanted: &Attachments) -> Vec<String> {
    let name = table(name);
    let mut statements = Vec::new();
    let surplus: Vec<_> = present.grants.difference(&wanted.grants).collect();
    for (privileges, grant) in privileges(surplus.iter().copied()) {
        statements.push(format!("REVOKE {privileges} ON {name} FROM {}", grant.grantee));
    }
    for column in present.comments.keys().chain(wanted.comments.keys()).collect::<BTreeSet<_>>() {
        let comment = wanted.comments.get(column);
        if comment != present.comments.get(column) {
            let object = match column {
                Some(column) => format!("COLUMN {name}.{}", quote_redshift(column)),
                None => format!("{kind} {name}"),
            };
            statements.push(format!("COMMENT ON {object} IS {}", optional(comment.map(String::as_str))));
        }
    }
    if present.owner != wanted.owner {
        statements.push(format!("ALTER TABLE {name} OWNER TO {}", quote_redshift(&wanted.owner)));
    }
    // One REVOKE can take a grantee's other grants with it, so those are given again.
    let is_missing =
        |grant: &&Grant| !present.grants.contains(grant) || surplus.iter().any(|gone| gone.grantee == grant.grantee);
    for (privileges, grant) in privileges(wanted.grants.iter().filter(is_missing)) {
        let option = if grant.may_pass_on { " WITH GRANT OPTION" } else { "" };
        statements.push(format!("GRANT {privileges} ON {name} TO {}{option}", grant.grantee));
    }
    statements
}

pub(crate) fn rename(from: &TableName, to: &TableName) -> String {
    format!("ALTER TABLE {} RENAME TO {}", table(from), quote_redshift(&to.name))
}

pub(crate) const REPLACE_VIEW: &str = "CREATE OR REPLACE VIEW";
pub(crate) const CREATE_VIEW: &str = "CREATE VIEW";

fn define(verb: &str, view: &View) -> String {
    format!("{verb} {} AS {}", table(&view.relation.name), view.definition.trim().trim_end_matches(';'))
}

/// The statements around an exchange.
#[derive(Default)]
pub(crate) struct Frame {
    /// The statements of each table that is patched. They come first, because they keep no reader waiting.
    pub patches: Vec<(TableName, Vec<String>)>,
    /// Fail if the records have changed.
    pub checks: Vec<String>,
    /// Give the incoming tables their grants, owners and comments.
    pub attaching: Vec<String>,
    pub after: Vec<String>,
}

pub(crate) fn exchange(exchanges: &[Exchange], views: &Views, frame: &Frame, wait: Duration) -> Script {
    let outgoing: Vec<_> = exchanges.iter().filter_map(|exchange| exchange.outgoing.as_ref()).collect();
    // A reader locks a view and then its tables, so any other order could deadlock with it. LOCK refuses a view, but
    // redefining one locks it.
    let mut locking: Vec<_> = match views {
        Views::Replaced(views) => views.iter().rev().map(|view| define(REPLACE_VIEW, view)).collect(),
        Views::Rebuilt { views, .. } => {
            views.iter().rev().map(|(view, _)| format!("DROP VIEW {}", table(&view.relation.name))).collect()
        }
    };
    let tables =
        outgoing.iter().map(|(relation, _)| relation).chain(exchanges.iter().map(|exchange| &exchange.incoming));
    locking.extend(locks(&tables.map(|relation| relation.name.clone()).collect::<Vec<_>>()));
    let mut script = Script::of([records::LOCK.into()]);
    script.extend(frame.patches.iter().flat_map(|(_, statements)| statements.clone()));
    script.impatiently(wait, locking);
    // These take the snapshot, so coming after the wait lets the transaction see what happened during it.
    script.extend(frame.checks.clone());

    for Exchange { target, incoming, outgoing } in exchanges {
        script.extend(outgoing.iter().map(|(_, parked)| rename(target, parked)));
        script.push(rename(&incoming.name, target));
    }
    script.extend(frame.attaching.clone());
    match views {
        Views::Replaced(views) => script.extend(views.iter().map(|view| define(REPLACE_VIEW, view))),
        Views::Rebuilt { views, defaults } => {
            for (view, wanted) in views {
                let name = &view.relation.name;
                script.push(define(CREATE_VIEW, view));
                script.extend(defaults.iter().map(|grantee| format!("REVOKE ALL ON {} FROM {grantee}", table(name))));
                script.extend(attach("VIEW", name, &Attachments::default(), wanted));
            }
        }
    }
    // The catalog was read before the locks were held: someone may have replaced a table, or added a view.
    for tables in outgoing.chunks(LIST_LENGTH) {
        let parked: Vec<_> = tables.iter().map(|(relation, parked)| (relation.id, parked.name.as_str())).collect();
        script.push(catalog::are_named(&parked));
        script.push(catalog::have_no_views(&parked.iter().map(|(id, _)| *id).collect::<Vec<_>>()));
    }
    script.extend(frame.after.clone());
    script.keeping_case()
}
