//! Comparisons and the cut-over's gate, as people read them.

use std::time::Duration;

use indicatif::{HumanCount, HumanDuration};
use redferry::{Comparison, Gate, Round, WaveResult};

use super::output::one_line;
use super::summary::{counted, grid};

const ROUNDS_SHOWN: usize = 10;

pub(super) fn comparisons(comparisons: &[Comparison]) -> String {
    let mut lines = Vec::new();
    for Comparison { name, source_rows, only_in_source, only_in_target, examples, error, .. } in comparisons {
        lines.push(match error {
            Some(error) => format!("error: {name}: {error}"),
            None if only_in_source + only_in_target == 0 => {
                format!("{name}: equal, {}", counted(*source_rows as usize, "row"))
            }
            None => {
                let only_in_source = counted(*only_in_source as usize, "row");
                format!(
                    "{name}: different, {only_in_source} only in the source and {only_in_target} only in the target"
                )
            }
        });
        lines.extend(examples.iter().map(|example| format!("  {example}")));
    }
    lines.iter().map(one_line).collect::<Vec<_>>().join("\n")
}

pub(super) fn gate(gate: &Gate) -> String {
    let row = |(at, round): (usize, &Round)| {
        let result = match (round.is_clean, round.source_moved) {
            (true, false) => "clean",
            (true, true) => "clean; the source moved on",
            (false, _) => "not clean",
        };
        let (rows, kind) = (HumanCount(round.rows_exported).to_string(), if round.is_final { "final, " } else { "" });
        vec![
            (at + 1).to_string(),
            round.started_at.clone(),
            rows,
            format!("{:.1}", round.seconds),
            format!("{kind}{result}"),
        ]
    };
    let rows = gate.rounds.iter().enumerate().skip(gate.rounds.len().saturating_sub(ROUNDS_SHOWN)).map(row);
    let mut lines = vec![grid(&["round", "started", "rows exported", "seconds", "result"], 2..4, rows), String::new()];
    lines.extend(gate.rounds.last().into_iter().flat_map(|round| &round.waves).map(|each| one_line(wave(each))));
    let Gate { clean_in_a_row, needed, .. } = gate;
    let was_final = gate.rounds.last().is_some_and(|round| round.is_final && round.source_moved);
    lines.push(match gate.predicted_seconds.filter(|_| gate.is_open) {
        _ if gate.is_complete => {
            "The source did not move during the final round, and the target equals it. Switch the readers over.".into()
        }
        _ if was_final => "The source moved during the final round. Stop every write, and run it again.".into(),
        Some(seconds) => format!(
            "The gate is open after {}. Stop the writes, then run the same command with --final; expect about {}.",
            counted(*clean_in_a_row as usize, "clean round"),
            HumanDuration(Duration::from_secs_f64(seconds.ceil()))
        ),
        None if *clean_in_a_row == 0 && gate.rounds.last().is_some_and(|round| round.is_clean) => {
            "The gate is closed: the target, a table's query or a pair has changed since these rounds.".into()
        }
        None => format!("The gate is closed: {clean_in_a_row} of {needed} rounds in a row are clean."),
    });
    lines.join("\n")
}

fn wave(wave: &WaveResult) -> String {
    let name = wave.name.as_ref().map_or("no wave".into(), |name| format!("wave {name}"));
    let result = match (wave.faults.as_slice(), wave.rolled_back) {
        ([], _) => "clean".into(),
        ([first, ..], 0) => format!("failed: {first}"),
        ([first, ..], tables) => format!("failed, and {} rolled back: {first}", counted(tables, "table")),
    };
    format!("{name}, {}: {result}", counted(wave.tables, "table"))
}
