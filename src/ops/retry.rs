//! Tries work again after a passing fault.

use std::fmt::Display;

use redferry_core::{Result, Retries};

use super::Scope;

impl Scope {
    /// Each wait is announced, so that a stalled run says why it stalls.
    pub(super) async fn retrying<T, F: Future<Output = Result<T>>>(
        &self,
        what: impl Display,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        let mut retries = Retries::new(self.settings.retries);
        loop {
            let error = match attempt().await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let Some(wait) = retries.wait_after(&error) else { return Err(error) };
            self.notice(format_args!("{what}: {}; trying again in {wait:?}", error.message()));
            tokio::time::sleep(wait).await;
        }
    }
}
