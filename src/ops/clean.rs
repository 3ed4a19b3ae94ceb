//! `clean`: removes old generations and abandoned uploads, from the target and the stage.

use futures::TryStreamExt;
use redferry_core::{Generation, Result};
use redferry_throttle::schedule::side_by_side;

use super::Scope;
use super::places::Places;
use super::selection::Selection;
use super::site::{Access, Site};
use crate::state::State;

const TABLES_AT_ONCE: usize = 8;

pub(super) async fn run(scope: &Scope) -> Result<Vec<String>> {
    let (places, dry_run) = (Places::of(scope)?, scope.settings.dry_run);
    // The state stays locked, so that no migration adds files meanwhile.
    let _state = places.memo.as_ref().map(|_| State::open(&scope.settings.state)).transpose()?;
    let site = Site::open(scope, &places, Access::Write).await?;
    let newest =
        Selection::new(&scope.settings)?.choose(site.stage.generations().await?, |each| &each.mapping.source)?;
    let tables: Vec<_> = newest.iter().map(|generation| generation.mapping.target.clone()).collect();
    // The newest generation's shadow is what a stopped run resumes with.
    let is_unpublished = |generation: &&Generation| {
        site.publications(&generation.mapping.target).last().is_none_or(|live| live.generation != generation.id)
    };
    let spare: Vec<_> =
        newest.iter().filter(is_unpublished).map(|each| (each.mapping.target.clone(), each.id.clone())).collect();
    let mut removed = site.target.clean(&tables, &spare, dry_run).await?;

    let clean_stage = |table| {
        let kept = site.publications(table).iter().rev().take(places.keep_generations.saturating_add(1));
        let kept = kept.map(|publication| publication.generation.clone()).collect();
        let (stage, target) = (site.stage.table(table), site.target_name.clone());
        async move { stage.clean(&target, kept, dry_run).await }
    };
    let mut staged: Vec<_> =
        side_by_side(tables.iter().map(clean_stage).collect(), TABLES_AT_ONCE).try_concat().await?;
    staged.sort();
    removed.extend(staged);
    removed.extend(site.stage.clean_unloads(dry_run).await?);
    if removed.is_empty() {
        return Ok(vec!["nothing to remove".into()]);
    }
    let verb = if dry_run { "would remove" } else { "removed" };
    Ok(removed.into_iter().map(|what| format!("{verb} {what}")).collect())
}
