//! How a statement's queries read from servers, and the wait for the files of their UNLOADs to be removed.

use std::time::Duration;

use redferry_core::Result;

use super::places::Places;
use super::{Scope, Session};
use crate::engine::{Notify, Reads, Unloading};
use crate::location::Location;

/// A longer wait is explained.
const SHORT_WAIT: Duration = Duration::from_secs(2);

impl Scope {
    pub(super) async fn reads(&self, places: &Places) -> Result<Reads> {
        let unloading = matches!(places.stage, Location::S3 { .. }).then(|| Unloading {
            rows: self.settings.unload_rows,
            stage: places.stage.clone(),
            aws: places.aws.clone(),
            tasks: self.tasks.clone(),
            notify: Notify(self.notifier()),
        });
        Ok(Reads { pushdown: self.settings.pushdown, unloading, cluster: self.cluster(places).await? })
    }
}

impl Session {
    /// Waits until the files are removed that Redshift unloaded for queries which ended early, and until their jobs on a
    /// cluster are cancelled. Drop their rows first.
    pub async fn close(self) {
        let Self { scope, .. } = self;
        scope.tasks.close();
        if tokio::time::timeout(SHORT_WAIT, scope.tasks.wait()).await.is_err() {
            scope.notice(
                "waiting to remove the files of an UNLOAD; if that is cut short, `redferry clean` removes them",
            );
            scope.tasks.wait().await;
        }
    }
}
