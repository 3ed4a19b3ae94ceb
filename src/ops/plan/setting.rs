//! `SET redferry.name = value` and `WITH (name = value)`: the flags that steer a run, by their names in a plan.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use redferry_core::{Error, Result};

use super::syntax::{At, Place};
use crate::ops::Settings;
use crate::suggest::nearest;

type Apply = fn(&mut Settings, &str) -> Result<()>;

/// They hold for a whole plan or a stretch of it, and never for one statement.
const PLACES: [&str; 6] = ["source", "target", "stage", "state", "encoding", "var"];

#[rustfmt::skip]
const SETTINGS: &[(&str, Apply)] = &[
    ("source", |settings, text| filled(text).map(|text| settings.source = Some(text))),
    ("target", |settings, text| filled(text).map(|text| settings.target = Some(text))),
    ("stage", |settings, text| filled(text).map(|text| settings.stage = Some(text))),
    ("state", |settings, text| filled(text).map(|text| settings.state = text.into())),
    ("encoding", |settings, text| filled(text).map(|name| settings.encoding = Some(name))),
    ("var", |settings, text| filled(text).map(|variable| settings.variables.push(variable))),
    ("tables", |settings, text| list(text).map(|globs| settings.tables = globs)),
    ("exclude", |settings, text| list(text).map(|globs| settings.exclude = globs)),
    ("shard_rows", |settings, text| whole(text).map(|rows| settings.shard_rows = rows)),
    ("connections", |settings, text| whole(text).map(|count| settings.connections = count)),
    ("cluster", |settings, text| filled(text).map(|address| settings.cluster = Some(address))),
    ("min_connections", |settings, text| whole(text).map(|count| settings.min_connections = count)),
    ("max_source_load", |settings, text| whole(text).map(|percent| settings.max_source_load = percent)),
    ("max_rate", |settings, text| fraction(text).map(|rate| settings.max_rate = Some(rate))),
    ("max_memory", |settings, text| whole(text).map(|megabytes| settings.max_memory = Some(megabytes))),
    ("hours", |settings, text| list(text).map(|windows| settings.hours = windows)),
    ("uploads", |settings, text| whole(text).map(|count| settings.uploads = count)),
    ("copies", |settings, text| whole(text).map(|count| settings.copies = count)),
    ("kms_key", |settings, text| filled(text).map(|key| settings.kms_key = Some(key))),
    ("keep_generations", |settings, text| whole(text).map(|count| settings.keep_generations = Some(count))),
    ("wave", |settings, text| filled(text).map(|name| settings.wave = Some(name))),
    ("snapshot", |settings, text| flag(text).map(|on| settings.snapshot = on)),
    ("from_snapshot", |settings, text| flag(text).map(|on| settings.from_snapshot = on)),
    ("replace", |settings, text| flag(text).map(|on| settings.replace = on)),
    ("vacuum", |settings, text| flag(text).map(|on| settings.vacuum = on)),
    ("lock_wait", |settings, text| whole(text).map(|wait| settings.lock_wait = Duration::from_secs(wait))),
    ("transaction_wait", |settings, text| whole(text).map(|wait| settings.transaction_wait = Duration::from_secs(wait))),
    ("compression", |settings, text| text.parse().map(|codec| settings.compression = Some(codec))),
    ("on_unfit", |settings, text| text.parse().map(|policy| settings.on_unfit = Some(policy))),
    ("collation", |settings, text| text.parse().map(|whose| settings.collation = Some(whose))),
    ("widths", |settings, text| text.parse().map(|rule| settings.widths = Some(rule))),
    ("retries", |settings, text| whole(text).map(|count| settings.retries = count)),
    ("restart", |settings, text| flag(text).map(|on| settings.restart = on)),
    ("allow_source_changes", |settings, text| flag(text).map(|on| settings.allow_source_changes = on)),
    ("watermark", |settings, text| list(text).map(|columns| settings.watermark = columns)),
    ("pushdown", |settings, text| flag(text).map(|on| settings.pushdown = on)),
    ("views", |settings, text| flag(text).map(|on| settings.views = Some(on))),
    ("unload_rows", |settings, text| whole(text).map(|rows| settings.unload_rows = rows)),
    ("full_check", |settings, text| flag(text).map(|on| settings.full_check = on)),
    ("sample_rows", |settings, text| whole(text).map(|rows| settings.sample_rows = rows)),
    ("rows", |settings, text| flag(text).map(|on| settings.list_rows = on)),
    ("clean_rounds", |settings, text| whole(text).map(|count| settings.clean_rounds = Some(count))),
    ("final", |settings, text| flag(text).map(|on| settings.final_round = on)),
];

/// One setting and its value, which is known to have the right form.
#[derive(Clone)]
pub struct Setting {
    pub(super) name: &'static str,
    pub(super) value: String,
    pub(super) place: Place,
    apply: Apply,
}

impl Setting {
    pub(super) fn new(name: At<String>, value: At<String>) -> Result<Self> {
        let Some(&(known, apply)) = SETTINGS.iter().find(|(known, _)| *known == name.value) else {
            let hint = match nearest(&name.value, SETTINGS.iter().map(|&(known, _)| known)) {
                Some(near) => format!("The nearest name is {near}"),
                None => {
                    "Settings have the names of the flags, with _ for -; those for output and watching are only flags"
                        .into()
                }
            };
            return Err(name.place.fault(format_args!("there is no setting {}", name.value)).with_hint(hint));
        };
        apply(&mut Settings::default(), &value.value).map_err(|error| error.within(known).within(value.place))?;
        Ok(Self { name: known, value: value.value, place: name.place, apply })
    }

    pub(in crate::ops) fn apply(&self, settings: &mut Settings) -> Result<()> {
        (self.apply)(settings, &self.value)
    }

    /// An address may hold a password, and so may a script's variable.
    pub(super) fn may_be_secret(&self) -> bool {
        PLACES.contains(&self.name)
    }

    pub(super) fn flag(text: &str) -> Result<bool> {
        flag(text)
    }

    pub(super) fn check_is_option(&self) -> Result<()> {
        if PLACES.contains(&self.name) {
            let hint = format!("Put SET redferry.{} before the statement", self.name);
            return Err(self.place.fault(format_args!("WITH cannot change the {}", self.name)).with_hint(hint));
        }
        Ok(())
    }

    /// Whether the caller has named this place. That wins over a plan, so that the plan can be rehearsed elsewhere.
    pub(super) fn is_given_in(&self, settings: &Settings) -> bool {
        match self.name {
            "source" => settings.source.is_some(),
            "target" => settings.target.is_some(),
            "stage" => settings.stage.is_some(),
            "encoding" => settings.encoding.is_some(),
            "state" => settings.state != Settings::default().state,
            _ => false,
        }
    }
}

impl PartialEq for Setting {
    fn eq(&self, other: &Self) -> bool {
        (self.name, &self.value) == (other.name, &other.value)
    }
}

impl fmt::Debug for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {}", self.name, if self.may_be_secret() { "…" } else { &self.value })
    }
}

fn filled(text: &str) -> Result<String> {
    if text.trim().is_empty() { Err(Error::usage("the value is empty")) } else { Ok(text.into()) }
}

fn list(text: &str) -> Result<Vec<String>> {
    Ok(text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect())
}

fn whole<T: FromStr>(text: &str) -> Result<T> {
    text.trim().replace('_', "").parse().map_err(|_| Error::usage("give a whole number within its range"))
}

fn fraction(text: &str) -> Result<f64> {
    text.trim().parse().map_err(|_| Error::usage("give a number"))
}

fn flag(text: &str) -> Result<bool> {
    match text.trim().to_lowercase().as_str() {
        "true" | "on" => Ok(true),
        "false" | "off" => Ok(false),
        _ => Err(Error::usage("give true or false")),
    }
}
