//! `rollback --everything`: the target as it was before redferry.

use futures::TryStreamExt;
use redferry_core::{Result, TableName};
use redferry_throttle::schedule::side_by_side;

use crate::ops::Scope;
use crate::ops::places::Places;
use crate::ops::site::Site;
use crate::state::{Choices, Memo, Remaps, State};

pub(super) async fn run(scope: &Scope, places: &Places, site: &Site, state: Option<&State>) -> Result<Vec<String>> {
    if scope.settings.dry_run {
        let tables = site.standings.keys().map(|table| format!("would remove {table} and its earlier generations"));
        let views = site.target.views().await?.into_keys().map(|view| format!("would remove the view {view}"));
        return Ok(views
            .chain(tables)
            .chain([format!("would remove redferry's shadows and records from {}", places.target)])
            .collect());
    }
    let mut lines = site.target.remove_everything().await?;
    Remaps::change(&scope.settings.state, |remaps| remaps.all.clear())?;
    let release = |table: &TableName| {
        let (stage, target) = (site.stage.table(table), site.target_name.clone());
        async move { stage.claim(&target, Vec::new()).await }
    };
    side_by_side(site.standings.keys().map(release).collect(), site.window()).try_collect::<()>().await?;
    if let (Some(state), Some(memo)) = (state, &places.memo) {
        state.tables()?.iter().try_for_each(|table| state.forget_table(&table.source))?;
        state.flush()?;
        Choices::default().write(&scope.settings.state)?;
        Memo { finished: true, ..memo.clone() }.write(&scope.settings.state)?;
    }
    lines.extend([
        format!("{} holds nothing of redferry's. The stage, {}, is unchanged.", places.target, places.stage),
        "To point the business back at SQL Server, which redferry has only read:".into(),
        "1. Stop the jobs that write to the target, and take over any rows that they wrote only there.".into(),
        "2. If the SQL Server database was made read-only for the cut-over, run ALTER DATABASE … SET READ_WRITE."
            .into(),
        "3. Turn its loads and SQL Server Agent jobs on again, and let them catch up.".into(),
        "4. Point connection strings, DNS names and reports back at it, and check one known figure in each.".into(),
    ]);
    Ok(lines)
}
