//! Holds the three sides of a table against its receipts.

use redferry_core::{Checksum, Error, ErrorKind, FileSums, Receipt, Result, SourceSum};

use crate::engine::difference;
use crate::engine::reconcile::Place;
use crate::ops::TableReport;
use crate::ops::site::staged_total;

pub(super) const REPAIR: &str = "Copy it afresh with `redferry migrate --restart --tables NAME`";

/// A side's checksum, or what is wrong with the side if it has none.
type Leg<T> = std::result::Result<T, String>;

/// Damage is a finding; any other error means that the check could not be made.
pub(super) fn found<T>(result: Result<T>) -> Result<Leg<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::Damaged | ErrorKind::SourceChanged) => {
            Ok(Err(error.message().into()))
        }
        other => other.map(Ok),
    }
}

/// How each side departs from the receipts, if it does.
pub(super) struct Verdict {
    source: Option<String>,
    stage: Option<String>,
    target: Option<String>,
    unreadable: [Option<String>; 3],
}

impl Verdict {
    /// Also fills in the three legs of the report.
    pub(super) fn new(
        report: &mut TableReport,
        receipts: &[Receipt],
        source: Leg<Vec<SourceSum>>,
        stage: Leg<FileSums>,
        target: Leg<Checksum>,
    ) -> Self {
        let fault = |now: Leg<Checksum>, then: Checksum| {
            now.map_or_else(Some, |now| (now != then).then(|| format!("it has {}", difference(now, then))))
        };
        let staged = staged_total(receipts);
        let read: Checksum = receipts.iter().map(|receipt| receipt.source.checksum).sum();
        let adjustment = report.set_changes(receipts);
        let source = source.inspect(|sums| report.set_source(sums, adjustment));
        Self {
            unreadable: [source.as_ref().err(), stage.as_ref().err(), target.as_ref().err()].map(Option::<&_>::cloned),
            source: fault(source.map(|sums| sums.iter().map(|sum| sum.checksum).sum()), read),
            stage: fault(stage.inspect(|&sums| report.set_stage(sums)).map(|sums| sums.utf8), staged),
            target: fault(target.inspect(|&checksum| report.set_target(checksum)), staged),
        }
    }

    pub(super) fn departs(&self, place: Place) -> bool {
        [&self.source, &self.stage, &self.target][place as usize].is_some()
    }

    /// Why the side has no checksum, if it has none.
    pub(super) fn unreadable(&self, place: Place) -> Option<&str> {
        self.unreadable[place as usize].as_deref()
    }

    /// Fails with every side that departs.
    pub(super) fn into_result(self) -> Result<()> {
        let kind =
            if self.stage.is_none() && self.target.is_none() { ErrorKind::SourceChanged } else { ErrorKind::Mismatch };
        let findings = [
            self.stage.map(|fault| format!("the stage differs ({fault})")),
            self.target.map(|fault| format!("the target differs ({fault})")),
            self.source.map(|fault| format!("the source has changed since it was migrated ({fault})")),
        ];
        let message = findings.into_iter().flatten().reduce(|all, next| format!("{all}; {next}"));
        let hint = if kind == ErrorKind::SourceChanged { "`redferry sync` brings the changes over" } else { REPAIR };
        message.map_or(Ok(()), |message| Err(Error::new(kind, message).with_hint(hint)))
    }
}
