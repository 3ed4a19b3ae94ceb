//! Seeded rounds of inserts, updates, moves and deletes, on a table that is cut by text with NULLs and duplicates.

use super::Followed;
use crate::harness::{Workdir, database};

/// Knuth's linear congruential generator.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % limit
    }

    fn depot(&mut self) -> String {
        match self.below(6) {
            0 => "NULL".into(),
            case => format!("N'{}{}'", ["d", "D"][case as usize % 2], self.below(14)),
        }
    }

    fn change(&mut self, tick: u64) -> String {
        let (id, depot) = (self.below(600), self.depot());
        match self.below(4) {
            0 => format!("UPDATE orders SET tick = {tick} WHERE id = {id}"),
            1 => format!("UPDATE orders SET depot = {depot}, tick = {tick} WHERE id = {id}"),
            2 => format!("DELETE orders WHERE id = {id}"),
            _ => format!(
                "INSERT orders (id, depot, tick) SELECT {tick} * 1000 + value, {depot}, {tick} FROM GENERATE_SERIES(1, {})",
                1 + self.below(200)
            ),
        }
    }
}

#[test]
fn after_each_round_the_target_has_the_sources_rows_and_each_round_can_be_undone() {
    let ways = [
        ("", "checksums"),
        ("", "watermark"),
        ("ALTER TABLE orders ADD version rowversion", "rowversion"),
        (
            "ALTER DATABASE CURRENT SET CHANGE_TRACKING = ON; ALTER TABLE orders ENABLE CHANGE_TRACKING",
            "change_tracking",
        ),
    ];
    for (seed, (setup, way)) in (1..).zip(ways) {
        let database = database(&format!(
            "CREATE TABLE orders (id int PRIMARY KEY NONCLUSTERED, depot nvarchar(9), tick int NOT NULL);
             CREATE CLUSTERED INDEX by_depot ON orders (depot);
             INSERT orders SELECT value, CONCAT(N'd', value % 12), -value FROM GENERATE_SERIES(1, 600);
             UPDATE STATISTICS orders; {setup}"
        ));
        let (work, mut dice) = (Workdir::new(), Dice(seed));
        let followed = Followed::new(&work, &database, &[]);
        if way == "watermark" {
            followed.sync(&["--watermark", "tick"]);
        }
        let arrived = || work.rows("dbo/orders").into_iter().map(|row| row[..3].to_vec()).collect::<Vec<_>>();
        let first = arrived();
        for round in 1..=4 {
            let changes: Vec<_> = (0..3).map(|step| dice.change(round * 3 + step)).collect();
            database.run(&changes.join("; "));
            assert_eq!(followed.sync(&[])["sync"]["found_by"], way);
            let mut rows = database.query("SELECT id, depot, tick FROM orders").unwrap();
            rows.sort();
            assert!(arrived() == rows, "{way}, after {changes:?}");
        }
        work.run(&["rollback", "--to-round", "1"]).exits(0);
        assert!(arrived() == first, "{way}");
    }
}
