//! The levels `counts` and `checksums`: one row for a table.

use datafusion::arrow::datatypes::DataType::{self, Int64, Utf8};
use redferry_core::{Adjustment, Checksum, HashEncoding, Method, Result};

use super::pair::{Pair, Staged};
use super::request::Level;
use super::{Reconciler, cell, listed, optional, schema};
use crate::engine::difference;
use crate::engine::reconcile::{Place, Side};
use crate::engine::table_function::Cells;
use crate::source::Check;

pub(super) const COUNT_COLUMNS: &[(&str, DataType)] = &[
    ("status", Utf8),
    ("leg", Utf8),
    ("source_rows", Int64),
    ("stage_rows", Int64),
    ("target_rows", Int64),
    ("schema_differences", Utf8),
    ("detail", Utf8),
];

pub(super) const CHECKSUM_COLUMNS: &[(&str, DataType)] = &[
    ("status", Utf8),
    ("leg", Utf8),
    ("source_rows", Int64),
    ("stage_rows", Int64),
    ("target_rows", Int64),
    ("source_checksum", Utf8),
    ("stage_checksum", Utf8),
    ("target_checksum", Utf8),
    ("method", Utf8),
    ("repeated_keys", Int64),
    ("schema_differences", Utf8),
    ("detail", Utf8),
];

/// Where only rows are counted, every sum is 0.
struct Totals {
    /// Before any policy.
    source: Checksum,
    adjustment: Adjustment,
    /// In the source's encoding, and in the target's.
    stage: Option<[Checksum; 2]>,
    target: Checksum,
    method: Option<Method>,
}

pub(super) async fn row(reconciler: &Reconciler, pair: &Pair) -> Result<Cells> {
    pair.prepare(reconciler).await?;
    let mut notes = pair.notes.clone();
    let (stage, target) = (pair.stage(reconciler, &mut notes).await?, pair.target(reconciler, &mut notes).await?);
    let (totals, repeated_keys) = if reconciler.request.level == Level::Counts {
        (count(reconciler, pair, stage.as_ref(), &target).await?, None)
    } else {
        let totals = sum(reconciler, pair, stage.as_ref(), &target).await?;
        let has_key = !pair.mapping.key.is_empty();
        (totals, if has_key { Some(reconciler.sorter.repeated_keys(&target).await?) } else { None })
    };
    let source = totals.source.adjusted(totals.adjustment);
    let legs = match totals.stage {
        Some([for_source, for_target]) => {
            vec![(Place::Stage, "stage", for_source, source), (Place::Target, "target", totals.target, for_target)]
        }
        None => vec![(Place::Source, "target", totals.target, source)],
    };
    let legs: Vec<_> = legs.into_iter().filter(|(_, _, found, expected)| found != expected).collect();
    let mut details: Vec<_> = legs
        .iter()
        .map(|&(_, name, found, expected)| format!("the {name} has {}", difference(found, expected)))
        .collect();
    let repeated = repeated_keys.filter(|&keys| keys > 0);
    details.extend(repeated.map(|keys| {
        let key: Vec<_> = pair.mapping.key.iter().map(|&at| pair.mapping.columns[at].source.name.as_str()).collect();
        format!("the key ({}) is not unique in the target: {keys} of its values repeat", key.join(", "))
    }));
    details.extend(pair.policy().map(|_| "a policy changed or set aside some rows, which is allowed for".into()));
    details.extend(notes);
    let status = match repeated {
        _ if !legs.is_empty() => "different",
        _ if pair.is_partial() => "columns_missing",
        Some(_) => "key_not_unique",
        None => "equal",
    };
    let stage = totals.stage.map(|[_, for_target]| for_target);
    Ok(vec![
        cell("status", status),
        optional("leg", legs.first().map(|(place, ..)| place.leg())),
        cell("source_rows", totals.source.rows),
        optional("stage_rows", stage.map(|stage| stage.rows)),
        cell("target_rows", totals.target.rows),
        cell("source_checksum", source.sum),
        optional("stage_checksum", stage.map(|stage| stage.sum)),
        cell("target_checksum", totals.target.sum),
        optional("method", totals.method),
        optional("repeated_keys", repeated_keys),
        listed("schema_differences", &schema::differences(pair), "; "),
        listed("detail", &details, "; "),
    ])
}

async fn count(reconciler: &Reconciler, pair: &Pair, stage: Option<&Staged>, target: &Side) -> Result<Totals> {
    let (reader, table) = (&reconciler.reader, &pair.mapping.source);
    let source = async {
        match reader.read(table, table, || reader.source.count(table)).await? {
            Some(rows) => Ok(rows),
            None => pair.source(reconciler, None).await?.count().await,
        }
    };
    let staged = async {
        match stage {
            Some(stage) => stage.side.count().await.map(Some),
            None => Ok(None),
        }
    };
    let (source, staged, target) = tokio::try_join!(source, staged, target.count())?;
    let counted = |rows| Checksum { rows, sum: 0 };
    Ok(Totals {
        source: counted(source),
        adjustment: Adjustment { sum_change: 0, ..stage.map(|stage| stage.adjustment).unwrap_or_default() },
        stage: staged.map(|rows| [counted(rows); 2]),
        target: counted(target),
        method: None,
    })
}

async fn sum(reconciler: &Reconciler, pair: &Pair, stage: Option<&Staged>, target: &Side) -> Result<Totals> {
    let check = match stage {
        Some(stage) => stage.check,
        None => Check { encoding: pair.direct_encoding(reconciler).await?, has_invalid_text: false },
    };
    let staged = async {
        let Some(stage) = stage else { return Ok(None) };
        if let Some((_, sums)) = stage.recorded.filter(|_| stage.is_on_s3) {
            return Ok(Some([sums.for_source(), sums.utf8]));
        }
        let utf8 = stage.side.checksum(HashEncoding::Utf8).await?;
        let is_bridged = check.encoding != HashEncoding::Utf8;
        Ok(Some([if is_bridged { stage.side.checksum(check.encoding).await? } else { utf8 }, utf8]))
    };
    let target = target.checksum(if stage.is_some() { HashEncoding::Utf8 } else { check.encoding });
    let (parts, staged, target) = tokio::try_join!(pair.sum_source(reconciler, check), staged, target)?;
    Ok(Totals {
        source: parts.iter().map(|part| part.checksum).sum(),
        adjustment: stage.map(|stage| stage.adjustment).unwrap_or_default(),
        stage: staged,
        target,
        method: parts.iter().map(|part| part.method).max(),
    })
}
