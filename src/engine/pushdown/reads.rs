//! The settings that say how a query reads from servers. They travel with a context and not with its tables, so that a
//! change holds for the next statement, even through a view.

use std::any::Any;
use std::sync::Arc;

use datafusion::common::config::{ConfigEntry, ConfigExtension, ConfigOptions, ExtensionOptions};
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::optimizer::OptimizerRule;
use datafusion::prelude::SessionContext;

use super::Unloading;
use super::aggregate::PushDownAggregate;
use crate::engine::Cluster;

#[derive(Debug, Clone)]
pub(crate) struct Reads {
    pub(crate) pushdown: bool,
    /// Without it, every read from Redshift goes over the connection.
    pub(crate) unloading: Option<Unloading>,
    pub(crate) cluster: Option<Cluster>,
}

impl Reads {
    /// Makes these the context's settings, and gives it the rule for aggregates. It may be called again.
    pub(crate) fn install(self, context: &SessionContext) {
        context.remove_optimizer_rule(PushDownAggregate.name());
        context.add_optimizer_rule(Arc::new(PushDownAggregate));
        context.state_ref().write().config_mut().options_mut().extensions.insert(self);
    }

    pub(in crate::engine) fn of(options: &ConfigOptions) -> &Self {
        static PLAIN: Reads = Reads { pushdown: true, unloading: None, cluster: None };
        options.extensions.get().unwrap_or(&PLAIN)
    }
}

impl ConfigExtension for Reads {
    const PREFIX: &'static str = "redferry";
}

impl ExtensionOptions for Reads {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, key: &str, _: &str) -> Result<()> {
        plan_err!("redferry.{key} cannot be set through DataFusion; change it in redferry's Settings")
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        Vec::new()
    }
}
