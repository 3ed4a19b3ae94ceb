//! Joins the limits, the orders and the rules' verdicts into the number of reads allowed, and tells when that changes.

use std::time::Duration;

use chrono::Local;
use redferry_core::{LoadSample, Result};

use crate::gate::Gate;
use crate::limits::MEGABYTE;
use crate::rate::Rate;
use crate::rule::{MemoryRule, SourceRule, Verdict};
use crate::{Limits, Order, Reading};

/// The rules change their verdicts all the time, and `status` has the latest.
const QUIET_BETWEEN_VERDICTS: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(crate) struct State {
    pub(crate) gate: Gate,
    pub(crate) rate: Rate,
    /// Keeps reads at their minimum, so that the first sample shows the source as it is without them.
    pub(crate) awaits_first_sample: bool,
    /// For the operator, to be passed on once the lock is released.
    pub(crate) notices: Vec<String>,
    pub(crate) limits: Limits,
    paused: bool,
    outside_hours: bool,
    source: SourceRule,
    memory: MemoryRule,
    sampling_fault: Option<&'static str>,
    next_verdict_notice: Duration,
}

impl State {
    pub(crate) fn new(limits: Limits) -> Self {
        let mut state = Self::default();
        state.set_limits(limits, Duration::ZERO);
        state
    }

    pub(crate) fn watches_source(&self) -> bool {
        self.limits.watches_source()
    }

    fn set_limits(&mut self, limits: Limits, now: Duration) {
        self.rate.set(limits.mb_per_second.map(|rate| rate * MEGABYTE), now);
        if !limits.watches_source() {
            (self.source, self.sampling_fault) = Default::default();
        }
        self.limits = limits;
    }

    pub(crate) fn steer(&mut self, order: &Order, now: Duration) -> Result<()> {
        let notice = match *order {
            Order::Pause | Order::Resume if self.paused == (*order == Order::Pause) => return Ok(()),
            Order::Pause => {
                self.paused = true;
                "paused: running reads end, and no new one starts until `redferry resume`".into()
            }
            Order::Resume => {
                self.paused = false;
                "resumed".into()
            }
            Order::Limit { connections, source_load, mb_per_second } => {
                self.set_limits(self.limits.changed(connections, source_load, mb_per_second)?, now);
                let Limits { connections, source_load, mb_per_second, .. } = self.limits;
                let rate = mb_per_second.map(|rate| format!(" --max-rate {rate}")).unwrap_or_default();
                format!("new limits: --connections {connections} --max-source-load {source_load}{rate}")
            }
        };
        self.notices.push(notice);
        Ok(())
    }

    pub(crate) fn judge_source(&mut self, sample: Result<Option<LoadSample>>, now: Duration) {
        // An order may have turned sampling off while this sample was taken.
        if !self.watches_source() {
            return;
        }
        let fault = match &sample {
            Ok(Some(LoadSample::Latency { refusal, .. })) => Some(("going by query latency", refusal.clone())),
            Ok(_) => None,
            Err(error) => Some(("cannot sample the source's load", error.message().into())),
        };
        if let Some((fault, cause)) = fault.as_ref().filter(|(fault, _)| self.sampling_fault != Some(*fault)) {
            self.notices.push(format!("{fault}: {cause}"));
        }
        self.sampling_fault = fault.map(|(fault, _)| fault);
        if let Ok(Some(sample)) = sample {
            self.source.judge(&sample, self.gate.work(), &self.limits, now);
        }
    }

    pub(crate) fn judge_memory(&mut self, resident_bytes: u64) {
        self.memory.judge(resident_bytes, self.gate.in_use(), &self.limits);
    }

    /// Lets through whoever may go after a change.
    pub(crate) fn settle(&mut self, now: Duration) {
        self.check_hours();
        let source = self.source.verdict().filter(|verdict| verdict.slows_running_reads);
        let most_moving = self.limits.fit(source.map_or(usize::MAX, |verdict| verdict.reads));
        self.gate.call(self.allowed(), most_moving);
        let is_felt = self.gate.in_use() + self.gate.waiting() > self.allowed() && !self.paused && !self.outside_hours;
        if let Some(verdict) = self.strictest_verdict().filter(|_| is_felt && now >= self.next_verdict_notice) {
            let (allowed, all) = (self.allowed(), self.limits.connections);
            self.notices.push(format!("using {allowed} of {all} connections: {}", verdict.reason));
            self.next_verdict_notice = now + QUIET_BETWEEN_VERDICTS;
        }
    }

    fn check_hours(&mut self) {
        let hours = &self.limits.hours;
        let is_outside = !hours.is_empty() && !hours.iter().any(|window| window.contains(Local::now().naive_local()));
        if is_outside != self.outside_hours {
            self.outside_hours = is_outside;
            self.notices.push(if is_outside { self.waiting_for_hours() } else { "the hours for reading began".into() });
        }
    }

    fn waiting_for_hours(&self) -> String {
        let hours: Vec<_> = self.limits.hours.iter().map(ToString::to_string).collect();
        format!("reads start only in the hours {}, local time", hours.join(" and "))
    }

    fn strictest_verdict(&self) -> Option<&Verdict> {
        let verdicts = self.source.verdict().into_iter().chain(self.memory.verdict());
        verdicts.filter(|verdict| verdict.reads < self.limits.connections).min_by_key(|verdict| verdict.reads)
    }

    fn allowed(&self) -> usize {
        match self.strictest_verdict() {
            _ if self.paused || self.outside_hours => 0,
            _ if self.awaits_first_sample => self.limits.fit(0),
            verdict => self.limits.fit(verdict.map_or(usize::MAX, |verdict| verdict.reads)),
        }
    }

    pub(crate) fn reading(&self) -> Reading {
        let reason = match self.strictest_verdict() {
            _ if self.paused => Some("paused until `redferry resume`".into()),
            _ if self.outside_hours => Some(self.waiting_for_hours()),
            _ if self.awaits_first_sample => Some("taking a first sample of the source's load".into()),
            verdict => verdict.map(|verdict| verdict.reason.clone()),
        };
        Reading {
            paused: self.paused,
            allowed: self.allowed(),
            in_use: self.gate.in_use(),
            waiting: self.gate.waiting(),
            limits: self.limits.clone(),
            reason,
            sampling_fault: self.sampling_fault.map(String::from),
        }
    }
}
