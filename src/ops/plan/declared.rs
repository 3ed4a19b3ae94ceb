//! The attachments and views of a session. A table's query is stored with those that it needs.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use redferry_core::Derivation;

use super::syntax::{self, Sql};
use crate::engine::stored_location;
use crate::ops::Scope;

#[derive(Clone, Default)]
pub(in crate::ops) struct Declared {
    attachments: BTreeMap<String, String>,
    /// Each statement that creates or drops a view, with the view's name.
    views: Vec<(String, Sql)>,
}

impl Declared {
    /// Only the scope keeps the password.
    pub(in crate::ops) fn note_attachment(&mut self, scope: &mut Scope, location: &str, name: &str) {
        let stored = stored_location(location);
        Arc::make_mut(&mut scope.logins).insert(stored.clone(), location.into());
        self.attachments.insert(name.to_lowercase(), stored);
    }

    pub(in crate::ops) fn note_sql(&mut self, text: &str) {
        for sql in syntax::parse(text, None).into_iter().flatten().flat_map(|parsed| parsed.queries) {
            let is_filler = |word: &&str| ["or", "replace", "temporary", "if", "not", "exists"].contains(word);
            if let ["create" | "drop", "view", name] =
                sql.words().filter(|word| !is_filler(word)).take(3).collect::<Vec<_>>()[..]
            {
                self.views.push((name.into(), sql.clone()));
            }
        }
    }

    /// A query of nothing but what these need.
    pub(super) fn needed_by(&self, queries: &[Sql]) -> Derivation {
        let (mut words, mut views): (HashSet<_>, _) = (queries.iter().flat_map(Sql::words).collect(), Vec::new());
        for (name, view) in self.views.iter().rev() {
            if words.contains(name.as_str()) {
                words.extend(view.words());
                views.insert(0, view.text.clone());
            }
        }
        let mut attachments = self.attachments.clone();
        attachments.retain(|name, _| words.contains(name.as_str()));
        Derivation { attachments, views, ..Derivation::default() }
    }
}
