//! What the arguments ask for: settings, and a statement or a plan.

use redferry::{Error, Plan, Result, Rollback, Settings, Statement};

use super::arguments::{Arguments, Verb};

/// One value for a setting that has both a position and a flag.
fn either(name: &str, positional: &Option<String>, flag: Option<String>) -> Result<Option<String>> {
    match (positional, flag) {
        (Some(first), Some(second)) if *first != second => {
            Err(Error::usage(format!("the {name} is given twice")).with_hint(format!("Leave out --{name}")))
        }
        (first, second) => Ok(first.clone().or(second)),
    }
}

impl Arguments {
    pub(super) fn settings(&self) -> Result<Settings> {
        let mut settings = self.flags.settings();
        match &self.verb {
            Verb::Init { from, .. } | Verb::Convert { from, .. } => {
                settings.source = either("source", from, settings.source)?;
            }
            Verb::Assess { from, sample_rows, full_check } => {
                settings.source = either("source", from, settings.source)?;
                (settings.sample_rows, settings.full_check) =
                    (sample_rows.unwrap_or(settings.sample_rows), *full_check);
            }
            Verb::Run { restart, allow_source_changes, .. } => {
                (settings.restart, settings.allow_source_changes) = (*restart, *allow_source_changes);
            }
            Verb::Cutover { rounds, is_final, allow_source_changes, .. } => {
                (settings.clean_rounds, settings.final_round) = (*rounds, *is_final);
                settings.allow_source_changes = *allow_source_changes;
            }
            Verb::Demo { rows } => settings.demo_rows = rows.unwrap_or(settings.demo_rows),
            Verb::Migrate { from, into, restart, allow_source_changes, wave, snapshot, replace } => {
                (settings.wave, settings.snapshot, settings.replace) = (wave.clone(), *snapshot, *replace);
                settings.source = either("source", from, settings.source)?;
                settings.target = either("target", into, settings.target)?;
                (settings.restart, settings.allow_source_changes) = (*restart, *allow_source_changes);
            }
            Verb::Sync { wave, watermark, full_check, allow_source_changes, snapshot, restart } => {
                (settings.wave, settings.snapshot) = (wave.clone(), *snapshot);
                (settings.watermark, settings.full_check) = (watermark.clone(), *full_check);
                (settings.restart, settings.allow_source_changes) = (*restart, *allow_source_changes);
            }
            Verb::Verify { rows, wave, .. } => (settings.list_rows, settings.wave) = (*rows, wave.clone()),
            Verb::Rollback { wave, from_snapshot, .. } => {
                (settings.wave, settings.from_snapshot) = (wave.clone(), *from_snapshot)
            }
            Verb::Report { rows, .. } => settings.list_rows = *rows,
            Verb::Ui { .. } | Verb::Scheduler { .. } | Verb::Executor { .. } | Verb::Completions { .. } => {}
            Verb::Restore(_) | Verb::Archive(_) | Verb::Unarchive(_) | Verb::Remap(_) => {}
            Verb::Sql { .. } | Verb::Status | Verb::Clean | Verb::Pause | Verb::Resume | Verb::Limit => {}
        }
        Ok(settings)
    }

    pub(super) fn plan(&self) -> Result<Option<Plan>> {
        let (Verb::Run { plan, parameters, .. } | Verb::Cutover { plan: Some(plan), parameters, .. }) = &self.verb
        else {
            return Ok(None);
        };
        // No value is echoed, because it may be a password.
        let split = |text: &String| text.split_once('=').map(|(name, value)| (name.trim().into(), value.into()));
        let parameters: Option<_> = parameters.iter().map(split).collect();
        let plan = Plan::read(plan, &parameters.ok_or_else(|| Error::usage("--set takes NAME=VALUE"))?)?;
        Ok(Some(if matches!(self.verb, Verb::Cutover { .. }) { plan.into_cutover() } else { plan }))
    }

    /// For `sql`, whose text may hold any number of statements, see `shell`.
    pub(super) fn statement(&self) -> Result<Statement> {
        Ok(match self.verb {
            Verb::Demo { .. } => Statement::Demo,
            Verb::Init { ref out, .. } => Statement::Init(out.clone()),
            Verb::Convert { ref out, .. } => Statement::Convert(out.clone()),
            Verb::Assess { .. } => Statement::Assess,
            Verb::Restore(ref flags) => flags.statement(),
            Verb::Cutover { .. } => Statement::Cutover,
            Verb::Run { .. } | Verb::Ui { .. } | Verb::Completions { .. } => {
                return Err(Error::internal("the verb is no one statement"));
            }
            Verb::Report { ref out, .. } => Statement::Report(out.clone()),
            Verb::Scheduler { host, port } => Statement::Scheduler((host, port).into()),
            Verb::Executor { ref scheduler, host, port, slots } => {
                Statement::Executor { scheduler: scheduler.clone(), address: (host, port.unwrap_or(0)).into(), slots }
            }
            Verb::Migrate { .. } => Statement::Migrate,
            Verb::Sync { .. } => Statement::Sync,
            Verb::Verify { views: true, .. } => {
                Statement::VerifyViews { patterns: self.flags.tables.clone(), except: self.flags.exclude.clone() }
            }
            Verb::Verify { .. } => Statement::Verify,
            Verb::Sql { ref query, .. } => Statement::Sql(query.clone().unwrap_or_default()),
            Verb::Status => Statement::Status,
            Verb::Rollback { to_round: Some(round), .. } => Statement::Rollback(Rollback::ToRound(round)),
            Verb::Rollback { reload: true, .. } => Statement::Rollback(Rollback::Reload),
            Verb::Rollback { everything: true, .. } => Statement::Rollback(Rollback::Everything),
            Verb::Rollback { .. } => Statement::Rollback(Rollback::Previous),
            Verb::Archive(ref flags) => flags.statement()?,
            Verb::Unarchive(ref flags) => flags.statement()?,
            Verb::Remap(ref flags) => flags.statement()?,
            Verb::Clean => Statement::Clean,
            Verb::Pause => Statement::Pause,
            Verb::Resume => Statement::Resume,
            Verb::Limit => self.flags.limit()?,
        })
    }
}
