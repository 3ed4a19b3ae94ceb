//! Seeded damage, one kind to a table: `diff` lists exactly the rows that a model of the tables says it must.

use std::collections::BTreeMap;
use std::fs;

use redferry_testkit::{Database, TdsServer};
use serde_json::{Map, Value, json};

use crate::cloud::{Cloud, WIRE};
use crate::harness::{Workdir, database};

/// A column's name and type, and values that lie close together, each as T-SQL and as `diff` shows it.
type Column = (&'static str, &'static str, &'static [(&'static str, &'static str)]);

const WORDS: &[(&str, &str)] =
    &[("N'ab'", "ab"), ("N'Ab'", "Ab"), ("N'ab '", "ab "), ("N''", ""), ("N'中|😀'", "中|😀")];
const COLUMNS: [Column; 16] = [
    ("word", "nvarchar(9)", WORDS),
    ("twin", "nvarchar(max)", WORDS),
    ("flag", "bit", &[("0", "false"), ("1", "true")]),
    ("tiny", "tinyint", &[("0", "0"), ("255", "255")]),
    ("whole", "int", &[("-1", "-1"), ("1", "1")]),
    ("big", "bigint", &[("9007199254740992", "9007199254740992"), ("9007199254740993", "9007199254740993")]),
    ("amount", "decimal(9,3)", &[("-0.001", "-0.001"), ("0", "0.000")]),
    ("cash", "money", &[("1.0001", "1.0001"), ("1.0002", "1.0002")]),
    ("short", "real", &[("0.5", "0.5"), ("0.50000006", "0.50000006")]),
    ("long", "float", &[("0.1e0", "0.1"), ("0.10000000000000002e0", "0.10000000000000002")]),
    ("day", "date", &[("'0001-01-01'", "0001-01-01"), ("'0001-01-02'", "0001-01-02")]),
    ("clock", "time(6)", &[("'00:00'", "00:00:00"), ("'00:00:00.000001'", "00:00:00.000001")]),
    (
        "moment",
        "datetime2(6)",
        &[("'1969-12-31 23:59:59.999999'", "1969-12-31T23:59:59.999999"), ("'1970-01-01'", "1970-01-01T00:00:00")],
    ),
    (
        "zoned",
        "datetimeoffset(0)",
        &[("'2020-01-01 08:00 +08:00'", "2020-01-01T00:00:00Z"), ("'2020-01-01 08:00 +00:00'", "2020-01-01T08:00:00Z")],
    ),
    ("bytes", "varbinary(4)", &[("0x", ""), ("0x00", "00"), ("0x0000", "0000")]),
    (
        "guid",
        "uniqueidentifier",
        &[
            ("'00000000-0000-0000-0000-00000000000a'", "00000000-0000-0000-0000-00000000000A"),
            ("'0a000000-0000-0000-0000-000000000000'", "0A000000-0000-0000-0000-000000000000"),
        ],
    ),
];
const ROWS: usize = 12;

/// Each value is a position among its column's.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    id: usize,
    values: [Option<usize>; COLUMNS.len()],
}

#[derive(Clone, Copy)]
enum Damage {
    None,
    /// A column, and its value before and after.
    Value(usize, Option<usize>, Option<usize>),
    SwappedRows,
    SwappedColumns,
    Doubled,
    LostAndDoubled,
}

struct Case {
    name: String,
    has_key: bool,
    sound: Vec<Row>,
    damaged: Vec<Row>,
}

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }
}

fn cases(seed: u64) -> Vec<Case> {
    let random = &mut Random(seed);
    let mut damages = vec![Damage::None, Damage::SwappedRows, Damage::SwappedColumns];
    damages.extend([Damage::Doubled, Damage::LostAndDoubled]);
    // NULL for '', a change of letter case, and a trailing blank.
    damages.extend([Damage::Value(0, Some(3), None), Damage::Value(0, Some(0), Some(1))]);
    damages.push(Damage::Value(1, Some(0), Some(2)));
    for (column, (_, _, values)) in COLUMNS.iter().enumerate() {
        let before = random.below(values.len());
        damages.push(Damage::Value(column, Some(before), Some((before + 1) % values.len())));
    }
    let case =
        |(at, damage)| Case::new(format!("t{seed}_{at:02}"), (at as u64 + seed).is_multiple_of(2), damage, random);
    damages.into_iter().enumerate().map(case).collect()
}

impl Case {
    fn new(name: String, has_key: bool, damage: Damage, random: &mut Random) -> Self {
        let row = |id| Row { id, values: COLUMNS.map(|(_, _, values)| random.below(values.len() + 1).checked_sub(1)) };
        let mut sound: Vec<_> = (0..ROWS).map(row).collect();
        let one = random.below(ROWS);
        let other = (one + 1 + random.below(ROWS - 1)) % ROWS;
        let column = random.below(COLUMNS.len());
        match damage {
            Damage::Value(column, before, _) => sound[one].values[column] = before,
            Damage::SwappedRows => (sound[one].values[column], sound[other].values[column]) = (Some(0), Some(1)),
            Damage::SwappedColumns => sound[one].values[..2].copy_from_slice(&[Some(0), Some(4)]),
            _ => {}
        }
        if !has_key {
            sound.extend([one, one, random.below(ROWS)].map(|row| sound[row].clone()));
        }
        let mut damaged = sound.clone();
        match damage {
            Damage::None => {}
            Damage::Value(column, _, after) => damaged[one].values[column] = after,
            Damage::SwappedRows => (damaged[one].values[column], damaged[other].values[column]) = (Some(1), Some(0)),
            Damage::SwappedColumns => damaged[one].values.swap(0, 1),
            Damage::Doubled => damaged.push(sound[one].clone()),
            Damage::LostAndDoubled => damaged[other] = sound[one].clone(),
        }
        assert_eq!(damaged == sound, matches!(damage, Damage::None));
        damaged.rotate_left(random.below(ROWS));
        Self { name, has_key, sound, damaged }
    }

    fn script(&self, rows: &[Row], key: &str) -> String {
        let columns = COLUMNS.map(|(name, sql_type, _)| format!("[{name}] {sql_type}")).join(", ");
        let insert = |row: &Row| {
            let values = COLUMNS.iter().zip(row.values).map(|(column, at)| at.map_or("NULL", |at| column.2[at].0));
            format!("INSERT {} VALUES ({}, {});", self.name, row.id, values.collect::<Vec<_>>().join(", "))
        };
        format!(
            "CREATE TABLE {} (id int NOT NULL {key}, {columns}); {}",
            self.name,
            rows.iter().map(insert).collect::<String>()
        )
    }

    fn expected(&self, leg: &str) -> Vec<Value> {
        let mut surplus: BTreeMap<&Row, i64> = BTreeMap::new();
        self.sound.iter().for_each(|row| *surplus.entry(row).or_default() += 1);
        self.damaged.iter().for_each(|row| *surplus.entry(row).or_default() -= 1);
        let partner = |row: &Row, times: i64| {
            let found = surplus.iter().find(|(other, count)| self.has_key && other.id == row.id && **count * times < 0);
            found.map(|(other, _)| *other)
        };
        let line = |(&row, &times): (&&Row, &i64)| {
            let (difference, source, target) = match (times.signum(), partner(row, times)) {
                (1, Some(other)) => ("changed", Some(row), Some(other)),
                (1, None) => ("missing", Some(row), None),
                (-1, None) => ("extra", None, Some(row)),
                _ => return None,
            };
            let columns = source.zip(target).map(|(source, target)| {
                let changed = (0..COLUMNS.len()).filter(|&at| source.values[at] != target.values[at]);
                changed.map(|at| COLUMNS[at].0).collect::<Vec<_>>().join(", ")
            });
            Some(json!({
                "source_table": format!("dbo.{}", self.name), "difference": difference, "leg": leg, "times": times.abs(),
                "key": self.has_key.then(|| json!({"id": row.id.to_string()})), "columns": columns,
                "source_row": source.map(shown), "target_row": target.map(shown),
            }))
        };
        surplus.iter().filter_map(line).collect()
    }
}

fn shown(row: &Row) -> Value {
    let values = COLUMNS.iter().zip(row.values).map(|(of, at)| (of.0.to_owned(), json!(at.map(|at| of.2[at].1))));
    values.chain([("id".into(), json!(row.id.to_string()))]).collect::<Map<_, _>>().into()
}

fn sound(cases: &[Case]) -> Database {
    let script = |case: &Case| case.script(&case.sound, if case.has_key { "PRIMARY KEY" } else { "" });
    database(&cases.iter().map(script).collect::<String>())
}

fn damaged(cases: &[Case]) -> Database {
    database(&cases.iter().map(|case| case.script(&case.damaged, "")).collect::<String>())
}

/// `diff` and `reconcile` find exactly the damage of `cases`, and nothing in any other table.
#[track_caller]
fn assert_found(work: &Workdir, source: &str, cases: &[Case], leg: &str) {
    let query = |sql| work.run(&["sql", sql, "--format", "json", "--source", source]).exits(0).json();
    let mut found = query("SELECT * EXCEPT (target_table, stage_row) FROM diff('*')").as_array().unwrap().clone();
    for row in &mut found {
        for object in ["key", "source_row", "target_row"] {
            row[object] = row[object].as_str().map_or(Value::Null, |text| serde_json::from_str(text).unwrap());
        }
    }
    let expected: Vec<_> = cases.iter().flat_map(|case| case.expected(leg)).collect();
    let lacking =
        |rows: &[Value], from: &[Value]| json!(rows.iter().filter(|row| !from.contains(row)).collect::<Vec<_>>());
    assert_eq!((lacking(&expected, &found), lacking(&found, &expected)), (json!([]), json!([])));
    assert_eq!(found.len(), expected.len());

    let differing = cases.iter().filter(|case| !case.expected(leg).is_empty());
    let line = |case: &Case| json!({"source_table": format!("dbo.{}", case.name), "status": "different", "leg": leg});
    let expected: Vec<_> = differing.map(line).collect();
    assert_eq!(query("SELECT source_table, status, leg FROM reconcile('*') WHERE status <> 'equal'"), json!(expected));
}

#[test]
fn seeded_damage_to_the_warehouse_is_listed_exactly() {
    let cases: Vec<_> = [1, 2].into_iter().flat_map(cases).collect();
    let (work, other) = (Workdir::new(), Workdir::new());
    let source = work.bacpac(&sound(&cases));
    work.migrate(source, &[]).exits(0);
    assert_found(&work, source, &[], "");

    other.migrate(other.bacpac(&damaged(&cases)), &[]).exits(0);
    work.files("warehouse/dbo", ".parquet").iter().for_each(|file| fs::remove_file(file).unwrap());
    for file in other.files("warehouse/dbo", ".parquet") {
        fs::copy(&file, work.path("").join(file.strip_prefix(other.path("")).unwrap())).unwrap();
    }
    assert_found(&work, source, &cases, "stage to target");
    // Without its record, a folder is another tool's.
    work.files("warehouse/dbo", "_redferry.json").iter().for_each(|file| fs::remove_file(file).unwrap());
    assert_found(&work, source, &cases, "source to target");
}

#[test]
fn seeded_damage_is_listed_exactly_where_both_servers_do_the_hashing() {
    let (cases, cloud) = (cases(3), Cloud::new());
    let (before, after) = (TdsServer::start(&damaged(&cases)), TdsServer::start(&sound(&cases)));
    cloud.load(&before.url(), WIRE, &[]).exits(0);
    assert_found(&cloud, &before.url(), &[], "");
    assert_found(&cloud, &after.url(), &cases, "source to stage");
}

#[test]
fn the_profiles_of_every_type_are_the_same_wherever_they_are_computed() {
    let (cases, cloud) = (cases(4), Cloud::new());
    let database = sound(&cases[..2]);
    let server = TdsServer::start(&database);
    cloud.load(&server.url(), WIRE, &[]).exits(0);
    let sql = "SELECT status, count(*) AS columns FROM reconcile('*', 'profiles') GROUP BY status";
    for source in [server.url().as_str(), cloud.bacpac(&database)] {
        let found = cloud.run(&["sql", sql, "--format", "json", "--source", source]).exits(0).json();
        assert_eq!(found, json!([{"status": "equal", "columns": 2 * (COLUMNS.len() + 1)}]), "{source}");
    }
    assert!(server.statements().iter().any(|sql| sql.contains("MIN(CONVERT(decimal")));
    assert!(!cloud.statements_with("AS measured").is_empty());
}
