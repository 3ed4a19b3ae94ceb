//! What the history says of one target: the last word on each table, view and pair of queries.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use redferry_core::{Result, TableStatus};
use redferry_signoff::{Comparison, Document, Evidence, Row};

use crate::state::{Entry, History, SourceSeen};

/// The newest time that a table was held against a source, or was rolled back.
pub(super) struct Check {
    pub(super) evidence: Evidence,
    /// When `verify` took the evidence's figures. Without it, there are none.
    pub(super) read_at: Option<String>,
    /// There is none after a rollback.
    pub(super) source: Option<Arc<SourceSeen>>,
    /// Whether a later round has read another source.
    pub(super) is_outdated: bool,
}

#[derive(Default)]
pub(super) struct Past {
    /// By target name.
    pub(super) checks: HashMap<String, Check>,
    pub(super) source: Option<Arc<SourceSeen>>,
    /// By source name.
    pub(super) differing_rows: HashMap<String, Vec<Row>>,
    /// By name, each with its time.
    pub(super) comparisons: BTreeMap<String, (String, Comparison)>,
    pub(super) rolled_back_at: Option<String>,
}

impl Past {
    /// It fills in the parts of the document that are not about one table.
    pub(super) fn read(history: &History, document: &mut Document) -> Result<Self> {
        let (mut past, mut views) = (Self::default(), BTreeMap::new());
        for entry in history.entries()? {
            let mut entry = entry?;
            document.timeline.push(entry.statement.clone());
            if !entry.objects.is_empty() {
                document.objects = std::mem::take(&mut entry.objects);
            }
            if entry.target != document.target {
                continue;
            } else if entry.statement.verb == "rollback --everything" && entry.statement.ok {
                (past, views) =
                    (Self { rolled_back_at: Some(entry.statement.started_at), ..Self::default() }, BTreeMap::new());
                continue;
            }
            if !entry.checks.is_empty() {
                document.warnings = std::mem::take(&mut entry.warnings);
            }
            views.extend(entry.views.drain(..).map(|view| (view.name.clone(), view)));
            document.consistency = entry.consistency.take().or(document.consistency.take());
            past.add(entry);
        }
        (document.views, document.plans) = (views.into_values().collect(), history.plans()?);
        Ok(past)
    }

    fn add(&mut self, Entry { statement, source, checks, differing_rows, comparisons, .. }: Entry) {
        let (verb, time) = (statement.verb.as_str(), &statement.started_at);
        comparisons.into_iter().for_each(|comparison| self.compare(time, comparison));
        let mut rows: HashMap<_, Vec<_>> = HashMap::new();
        differing_rows.into_iter().for_each(|row| rows.entry(row.table.clone()).or_default().push(row));
        self.differing_rows.extend(rows);

        let source = source.filter(|_| verb != "rollback" && !checks.is_empty()).map(Arc::new);
        if let Some(newest) = source.as_ref().filter(|_| verb != "verify") {
            let is_other = |own: &Arc<SourceSeen>| own.fingerprint != newest.fingerprint;
            let has_changed = self.source.replace(newest.clone()).as_ref().is_none_or(is_other);
            for check in self.checks.values_mut().filter(|_| has_changed) {
                check.is_outdated = check.source.as_ref().is_some_and(is_other);
            }
        }
        for (table, evidence) in checks {
            let is_same = |earlier: &Check| {
                let statuses = [earlier.evidence.status, evidence.status];
                verb != "verify"
                    && earlier.evidence.generation == evidence.generation
                    && statuses == [TableStatus::Verified; 2]
            };
            let check = match self.checks.remove(&table).filter(is_same) {
                // A reload, or a rollback that had nowhere to go, tells nothing new.
                Some(earlier) if verb == "rollback" => earlier,
                Some(earlier) => Check { source: source.clone(), is_outdated: false, ..earlier },
                None => {
                    self.rolled_back_at = (verb == "rollback").then(|| time.clone()).or(self.rolled_back_at.take());
                    let read_at = (verb == "verify").then(|| time.clone());
                    Check { evidence, read_at, source: source.clone(), is_outdated: false }
                }
            };
            self.checks.insert(table, check);
        }
    }

    pub(super) fn compare(&mut self, time: &str, comparison: Comparison) {
        if self.comparisons.get(&comparison.name).is_none_or(|(earlier, _)| is_not_before(time, earlier)) {
            self.comparisons.insert(comparison.name.clone(), (time.into(), comparison));
        }
    }
}

/// To the second, since a round of the dual run has no finer time.
pub(super) fn is_not_before(time: &str, other: &str) -> bool {
    const SECONDS_END: usize = "2000-01-01T00:00:00".len();
    time.get(..SECONDS_END) >= other.get(..SECONDS_END)
}
