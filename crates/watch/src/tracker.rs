//! Keeps the board of a running statement. Time comes in as an argument.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use redferry_core::ShardStatus;
use redferry_throttle::Reading;

use crate::board::Sample;
use crate::{Board, Difference, Ending, Phase, Step, Table};

/// Then pairs of samples become one.
const MOST_SAMPLES: usize = 600;
const MOST_NOTICES: usize = 100;
const MOST_DIFFERENCES: usize = 100;
const LONGEST_VALUE: usize = 1000;
/// After so many seconds, a speed or a step's time has about a third of its weight left.
const MEMORY_SECONDS: f64 = 120.0;

#[derive(Default)]
pub struct Tracker {
    pub board: Board,
    positions: HashMap<String, usize>,
    /// In the tables' sizes, since the last tick.
    size_read: f64,
    /// The size read and the time that it took, and each step's seconds, with the older weighing less.
    recent_speed: (f64, f64),
    recent_steps: BTreeMap<Step, f64>,
    /// The rows read by the last sample, and how many times the samples have been thinned.
    sampled_rows: u64,
    thinnings: u32,
}

impl Tracker {
    /// `earlier` are the tables of the last board. Those that are not chosen now stay as they were.
    pub fn start(&mut self, earlier: Vec<Table>, chosen: &[(String, u64)], now: f64) {
        let unchosen = |table: Table| {
            let phase = if table.phase < Phase::Verified { Phase::Waiting } else { table.phase };
            (table.name.clone(), Table { is_chosen: false, phase, shards: table.shards.replace('r', "p"), ..table })
        };
        let mut tables: BTreeMap<_, _> = earlier.into_iter().map(unchosen).collect();
        for (name, size) in chosen {
            let Table { wave, shards, size: known, .. } = tables.remove(name).unwrap_or_default();
            // Some verbs know no size in bytes.
            let size = if self.board.verb == "rollback" || *size <= 1 { known.max(1) } else { *size };
            tables.insert(
                name.clone(),
                Table { name: name.clone(), size, wave, shards, is_chosen: true, ..Table::default() },
            );
        }
        self.positions = tables.keys().cloned().zip(0..).collect();
        (self.board.tables, self.board.started_at, self.board.written_at) = (tables.into_values().collect(), now, now);
    }

    pub fn has_started(&self) -> bool {
        self.board.started_at > 0.0
    }

    pub fn change(&mut self, table: &str, change: impl FnOnce(&mut Table)) {
        if let Some(&at) = self.positions.get(table) {
            change(&mut self.board.tables[at]);
        }
    }

    /// Negative rows take an attempt back. Rows that were `skipped` say nothing of the speed.
    pub fn count_rows(&mut self, table: &str, rows: i64, skipped: bool) {
        let mut size_read = 0.0;
        self.change(table, |table| {
            let before = table.share_read();
            table.rows = table.rows.saturating_add_signed(rows);
            size_read = (table.share_read() - before) * table.size as f64;
        });
        if !skipped {
            self.board.rows_read += rows.max(0) as u64;
            self.size_read += size_read;
        }
    }

    pub fn set_shard(&mut self, table: &str, shard: usize, status: ShardStatus) {
        self.change(table, |table| {
            if shard < table.shards.len() {
                table.shards.replace_range(shard..=shard, Table::letter(status).encode_utf8(&mut [0]));
            }
        });
    }

    pub fn spend(&mut self, step: Step, time: Duration) {
        *self.board.seconds_in.entry(step).or_default() += time.as_secs_f64();
        *self.recent_steps.entry(step).or_default() += time.as_secs_f64();
    }

    pub fn notice(&mut self, line: &str, now: f64) {
        self.board.notices.truncate(MOST_NOTICES - 1);
        self.board.notices.push_front((now, line.into()));
    }

    pub fn differ(&mut self, row: impl FnOnce() -> Difference) {
        self.board.differing_rows += 1;
        if self.board.differences.len() < MOST_DIFFERENCES {
            let mut row = row();
            for value in row.values.iter_mut().flat_map(|(_, value)| value).filter(|it| it.len() > LONGEST_VALUE) {
                value.replace_range(value.floor_char_boundary(LONGEST_VALUE).., "…");
            }
            self.board.differences.push(row);
        }
    }

    /// Brings the figures that depend on time up to `now`.
    pub fn tick(&mut self, pace: Option<&Reading>, now: f64) {
        let elapsed = (now - std::mem::replace(&mut self.board.written_at, now)).max(0.0);
        let kept = (-elapsed / MEMORY_SECONDS).exp();
        self.recent_steps.values_mut().for_each(|seconds| *seconds *= kept);
        let count = |phase| self.board.tables.iter().filter(|table| table.phase == phase).count();
        let (loading, checking) = (count(Phase::Loading), count(Phase::Checking));
        self.spend(Step::Load, Duration::from_secs_f64(elapsed * loading as f64));
        self.spend(Step::Check, Duration::from_secs_f64(elapsed * checking as f64));
        self.board.bottleneck = self.bottleneck(pace, loading, checking);

        let chosen = || self.board.tables.iter().filter(|table| table.is_chosen);
        let all = chosen().map(|table| table.size as f64).sum::<f64>().max(1.0);
        let read: f64 = chosen().map(|table| table.share_read() * table.size as f64).sum();
        let (size, seconds) = self.recent_speed;
        self.recent_speed = (size * kept + std::mem::take(&mut self.size_read), seconds * kept + elapsed);
        let is_moving = self.recent_speed.0 > 0.0 && read < all && pace.is_none_or(|pace| pace.allowed > 0);
        self.board.seconds_left = is_moving.then(|| (all - read) * self.recent_speed.1 / self.recent_speed.0);
        self.board.progress = read / all;
        self.sample(pace, now);
    }

    /// While reads wait for a connection, it is what holds the connections. Otherwise it is where the tables wait.
    fn bottleneck(&self, pace: Option<&Reading>, loading: usize, checking: usize) -> Option<Step> {
        let (in_use, waiting) = pace.map_or((0, 0), |pace| (pace.in_use, pace.waiting));
        if waiting > 0 && pace.is_some_and(|pace| pace.allowed < pace.limits.connections) {
            Some(Step::Throttle)
        } else if waiting > 0 || in_use > loading + checking {
            let of_shards = self.recent_steps.range(..=Step::ReadBack).filter(|(_, seconds)| **seconds > 0.0);
            Some(of_shards.max_by(|left, right| left.1.total_cmp(right.1)).map_or(Step::Source, |(step, _)| *step))
        } else {
            (loading + checking > 0).then_some(if loading >= checking { Step::Load } else { Step::Check })
        }
    }

    fn sample(&mut self, pace: Option<&Reading>, at: f64) {
        let Board { samples, started_at, rows_read, .. } = &mut self.board;
        let elapsed = at - samples.last().map_or(*started_at, |last| last.at);
        if elapsed < 0.9 * f64::from(1 << self.thinnings) {
            return;
        }
        let rows = *rows_read - std::mem::replace(&mut self.sampled_rows, *rows_read);
        let (reading, allowed) = pace.map_or((0.0, 0.0), |pace| (pace.in_use as f64, pace.allowed as f64));
        samples.push(Sample { at, rows_per_second: (rows as f64 / elapsed).round(), reading, allowed });
        if samples.len() == MOST_SAMPLES {
            let merged = |[first, second]: &[Sample; 2]| Sample {
                at: second.at,
                rows_per_second: first.rows_per_second.midpoint(second.rows_per_second),
                reading: first.reading.midpoint(second.reading),
                allowed: first.allowed.midpoint(second.allowed),
            };
            *samples = samples.as_chunks().0.iter().map(merged).collect();
            self.thinnings += 1;
        }
    }

    pub fn end(&mut self, ending: Ending, now: f64) {
        self.tick(None, now);
        for table in self.board.tables.iter_mut().filter(|table| table.phase < Phase::Ready) {
            (table.phase, table.shards) = (Phase::Waiting, table.shards.replace('r', "p"));
        }
        (self.board.ending, self.board.bottleneck, self.board.seconds_left) = (Some(ending), None, None);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use redferry_throttle::{Limits, Throttle};

    use super::*;

    fn started() -> Tracker {
        let mut tracker = Tracker::default();
        let earlier = Table { name: "old".into(), size: 9000, phase: Phase::Verified, ..Table::default() };
        tracker.start(vec![earlier], &[("big".into(), 900), ("small".into(), 100)], 1000.0);
        tracker.change("big", |table| (table.phase, table.expected_rows) = (Phase::Reading, 90));
        tracker
    }

    #[test]
    fn rows_that_were_staged_earlier_count_as_progress_and_not_as_speed() {
        let mut tracker = started();
        tracker.count_rows("big", 40, true);
        tracker.count_rows("big", 10, false);
        tracker.tick(None, 1010.0);
        assert!((tracker.board.progress - 0.5).abs() < 1e-9);
        assert_eq!(tracker.board.seconds_left.map(f64::round), Some(50.0));
        assert_eq!((tracker.board.samples[0].rows_per_second, tracker.board.tables.len()), (1.0, 3));
    }

    #[test]
    fn the_bottleneck_is_what_holds_the_connections_or_else_the_tables() {
        let (mut tracker, mut pace) = (started(), Throttle::new(Limits::default(), Arc::new(|_| {})).reading());
        let mut found = |tracker: &mut Tracker, (allowed, in_use, waiting)| {
            (pace.allowed, pace.in_use, pace.waiting) = (allowed, in_use, waiting);
            tracker.tick(Some(&pace), 1001.0);
            tracker.board.bottleneck
        };
        tracker.spend(Step::Source, Duration::from_secs(3));
        tracker.spend(Step::Writing, Duration::from_secs(7));
        tracker.change("small", |table| table.phase = Phase::Loading);
        assert_eq!(found(&mut tracker, (16, 16, 4)), Some(Step::Writing));
        assert_eq!(found(&mut tracker, (3, 3, 4)), Some(Step::Throttle));
        assert_eq!(found(&mut tracker, (16, 0, 0)), Some(Step::Load));
    }

    #[test]
    fn a_day_of_samples_stays_small_and_keeps_its_speed() {
        let mut tracker = started();
        for second in 1..=86_400 {
            tracker.count_rows("big", 5, false);
            tracker.tick(None, 1000.0 + f64::from(second));
        }
        assert!((MOST_SAMPLES / 2..MOST_SAMPLES).contains(&tracker.board.samples.len()));
        assert!(tracker.board.samples.iter().all(|sample| sample.rows_per_second == 5.0));
    }
}
