//! A table of values on which SQL Server, Redshift and DataFusion disagree, and seeded queries about them.

use redferry_testkit::Database;

use crate::harness::database;

const ROWS: usize = 60;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Exact,
    Float,
    Moment,
    Text,
    Flag,
}

pub struct Column {
    pub name: &'static str,
    sql_type: &'static str,
    kind: Kind,
    /// T-SQL constants, separated by `|`. Queries use them too.
    stored: &'static str,
    /// Constants that lie between or beyond those.
    near: &'static str,
}

const fn column(name: &'static str, sql_type: &'static str, kind: Kind, values: [&'static str; 2]) -> Column {
    Column { name, sql_type, kind, stored: values[0], near: values[1] }
}

impl Column {
    /// The plainest query about it.
    pub fn lookup(&self, table: &str) -> String {
        let value = match self.kind {
            Kind::Flag => Some("true"),
            Kind::Text => self.stored.split('|').next(),
            _ => self.stored.split('|').next_back(),
        };
        format!("SELECT id FROM {table} WHERE {} = {} ORDER BY id", self.name, value.unwrap())
    }
}

const WORDS: &str = "'abc'|'ABC'|'abc '|'Abc  '|''|' '|'é'|'e'|'É'|'it''s'|'a\\b'|'a%'|'?'";

#[rustfmt::skip]
pub static COLUMNS: [Column; 24] = [
    column("flag", "bit", Kind::Flag, ["0|1", "2"]),
    column("tiny", "tinyint", Kind::Exact, ["0|1|128|255", "-1|256|0.5|254.9"]),
    column("whole", "int", Kind::Exact, ["-2147483648|-1|0|7|2147483647", "2147483648|-3000000000|6.5|7.0|1e30"]),
    column("big", "bigint", Kind::Exact, [
        "-9223372036854775807|9007199254740992|9007199254740993|9223372036854775807|3",
        "9007199254740992.0|9223372036854775808|2.5",
    ]),
    column("price", "decimal(9,2)", Kind::Exact, ["-9999999.99|-0.01|0|0.1|1.25|1.26", "1.255|1|10000000|-0.005"]),
    column("wide", "decimal(28,6)", Kind::Exact, ["1234567890123456789012.000001|-0.000001|5", "1.234567890123456789e21|0"]),
    column("cash", "money", Kind::Exact, ["922337203685477.5807|-922337203685477.5807|0.0001|12.5", "0.00005|12|922337203685478"]),
    column("single", "real", Kind::Float, ["0.1|-0.1|0|16777216|1.5", "16777217|1e39|0.10000000149011612"]),
    column("twice", "float", Kind::Float, ["0.1|0.30000000000000004|0|-1e300|1e-300", "0.3|-0.0|'NaN'::DOUBLE|'inf'::DOUBLE"]),
    column("born", "date", Kind::Moment, [
        "'1900-01-01'|'1969-12-31'|'2024-02-29'|'2200-12-31'",
        "'0001-01-01'|'9999-12-31'|TIMESTAMP '2024-02-29 00:00:01'|TIMESTAMP '1969-12-31 12:00:00'",
    ]),
    column("ticks", "datetime", Kind::Moment, [
        "'2024-01-01T00:00:00.003'|'2024-01-01T00:00:00.007'|'2024-01-01T23:59:59.997'|'2024-01-02T00:00:00'|'1753-01-01T00:00:00'",
        "'2024-01-01T00:00:00.002'|'2024-01-01T00:00:00.003333'|'2024-01-01T23:59:59.999'|'1700-01-01T00:00:00'|DATE '2024-01-02'",
    ]),
    column("minutes", "smalldatetime", Kind::Moment, [
        "'2024-01-01T10:00:00'|'2024-01-01T10:01:00'|'2079-06-06T23:59:00'",
        "'2024-01-01T10:00:29'|'2024-01-01T10:00:31'|'2100-01-01T00:00:00'|'1899-12-31T00:00:00'",
    ]),
    column("fine", "datetime2(7)", Kind::Moment, [
        "'2024-01-01T00:00:00.0000010'|'2024-01-01T00:00:00.0000019'|'2024-01-01T00:00:00.0000020'|'1969-12-31T23:59:59.9999999'",
        "'2024-01-01T00:00:00.000001'|'1969-12-31T23:59:59.999999'|TIMESTAMP '2024-01-01 00:00:00.0000015'",
    ]),
    column("coarse", "datetime2(1)", Kind::Moment, [
        "'2024-01-01T00:00:00.1'|'2024-01-01T00:00:00.2'|'1960-01-01T00:00:00.9'",
        "'2024-01-01T00:00:00.14'|'2024-01-01T00:00:00.16'|'1960-01-01T00:00:00.95'",
    ]),
    column("zoned", "datetimeoffset(7)", Kind::Moment, [
        "'2024-03-01T07:30:00+08:00'|'2024-02-29T23:30:00+00:00'|'2024-02-29T20:00:00.0000005-05:00'",
        "'2024-03-01T01:00:00Z'|TIMESTAMP '2024-02-29 23:30:00'",
    ]),
    column("clock", "time(7)", Kind::Moment, [
        "'00:00:00'|'13:45:30.1234567'|'13:45:30.1234561'|'23:59:59.9999999'",
        "'13:45:30.123456'|'00:00:00.000000'|'13:45:30.123457'",
    ]),
    column("latin", "varchar(8)", Kind::Text, [WORDS, "'中'|'abc      and more'"]),
    column("padded", "char(6)", Kind::Text, [WORDS, "'abc   '"]),
    column("unicode", "nvarchar(8) COLLATE Latin1_General_100_CI_AS_SC", Kind::Text, [WORDS, "'😀'|'ａｂｃ'"]),
    column("strict", "nvarchar(8) COLLATE Latin1_General_BIN2", Kind::Text, [WORDS, "'ab'"]),
    column("chinese", "varchar(8) COLLATE Chinese_PRC_CI_AS", Kind::Text, ["'处方'|'处方 '|'ａ'|'a'|'A'", "'😀'"]),
    column("long", "nvarchar(max)", Kind::Text, [WORDS, "'x'"]),
    column("legacy", "text", Kind::Text, [WORDS, "'x'"]),
    column("guid", "uniqueidentifier", Kind::Text, [
        "'1A2B3C4D-5E6F-7081-92A3-B4C5D6E7F809'|'FFFFFFFF-0000-0000-0000-000000000001'",
        "'1a2b3c4d-5e6f-7081-92a3-b4c5d6e7f809'|'no guid'",
    ]),
];

pub struct Random(pub u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    /// One of the parts between the `|` signs.
    fn pick<'a>(&mut self, choices: &'a str) -> &'a str {
        choices.split('|').nth(self.below(choices.split('|').count())).unwrap()
    }

    fn column(&mut self) -> &'static Column {
        &COLUMNS[self.below(COLUMNS.len())]
    }

    fn constant(&mut self, column: &Column) -> &'static str {
        match self.below(20) {
            0 => "NULL",
            1..8 => self.pick(column.near),
            _ => self.pick(column.stored),
        }
    }

    fn test(&mut self, column: &Column) -> String {
        let (name, not) = (column.name, self.pick("||NOT "));
        let (one, two) = (self.constant(column), self.constant(column));
        match (self.below(10), column.kind) {
            (0, _) => format!("{name} IS {not}NULL"),
            (_, Kind::Flag) => format!("{not}{name}{}", self.pick("| = false| IS TRUE| IS NOT FALSE")),
            (1, _) => format!("{name} {not}BETWEEN {one} AND {two}"),
            (2, _) => {
                format!("{name} {not}IN ({one}, {two}, {}, {})", self.pick(column.stored), self.pick(column.stored))
            }
            (3, Kind::Text) => format!("{name} {not}LIKE {}", self.pick("'abc'|'a%'|'_'")),
            (3, Kind::Exact) => format!("CAST({name} AS DOUBLE) {} {one}", self.pick("=|<|>=")),
            (3, Kind::Moment) if name != "clock" => {
                format!(
                    "CAST({name} AS DATE) {} {}",
                    self.pick("=|<|>|<>"),
                    self.pick("'2024-01-01'|'2024-02-29'|'1969-12-31'")
                )
            }
            (4, _) => format!("{one} {} {name}", self.pick("=|<|>=")),
            (5..8, Kind::Text) => format!("{name} = {one}"),
            _ => format!("{name} {} {one}", self.pick("=|=|<>|<|<=|>|>=")),
        }
    }

    fn filter(&mut self, column: &Column, depth: usize) -> String {
        let other = self.column();
        match self.below(if depth < 2 { 8 } else { 1 }) {
            0..5 => self.test(column),
            5 => format!("NOT ({})", self.filter(column, depth + 1)),
            _ => format!(
                "(({}) {} ({}))",
                self.filter(column, depth + 1),
                self.pick("AND|OR"),
                self.filter(other, depth + 1)
            ),
        }
    }

    fn total(&mut self) -> String {
        let Column { name, kind, .. } = self.column();
        // An average of big floats, like their sum, may differ between two runs of any one plan.
        let functions = match kind {
            Kind::Exact if *name == "big" => "sum|min|max",
            Kind::Exact => "sum|sum|avg|avg|min|max",
            Kind::Moment => "min|max",
            Kind::Text | Kind::Float | Kind::Flag => "count|count|count|count|min",
        };
        format!("{}({name})", self.pick(functions))
    }

    /// A query that is mostly about `column`, and whose rows have one right order.
    pub fn query(&mut self, table: &str, column: &Column) -> String {
        let (name, filter) = (column.name, self.filter(column, 0));
        let totals = format!("count(*) AS n, {} AS a, {} AS b", self.total(), self.total());
        match self.below(8) {
            0 => format!("SELECT {totals} FROM {table} WHERE {filter}"),
            1 => format!("SELECT {name}, {name} IS NULL, {totals} FROM {table} GROUP BY 1 ORDER BY 1"),
            2 => {
                let key = self.column().name;
                format!("SELECT {key}, {key} IS NULL, {totals} FROM {table} WHERE {filter} GROUP BY 1 ORDER BY 1")
            }
            3 => format!("SELECT count(*) FROM (SELECT id FROM {table} WHERE {filter} LIMIT {})", 1 + self.below(30)),
            4 => format!("SELECT count(DISTINCT {name}) FROM {table} WHERE id > {}", self.below(ROWS)),
            _ => format!("SELECT id, {name} FROM {table} WHERE {filter} ORDER BY id"),
        }
    }
}

/// The table `dbo.traps`.
pub fn traps() -> Database {
    let mut random = Random(1);
    let mut value = |column: &Column| match (random.below(8), column.kind) {
        (0, _) => "NULL".to_owned(),
        (_, Kind::Text) => format!("N{}", random.pick(column.stored)),
        _ => random.pick(column.stored).to_owned(),
    };
    let insert = |id| format!("INSERT traps VALUES ({id}, {});", COLUMNS.each_ref().map(&mut value).join(", "));
    let columns = COLUMNS.each_ref().map(|column| format!("{} {}", column.name, column.sql_type)).join(", ");
    database(&format!(
        "CREATE TABLE traps (id int PRIMARY KEY, {columns}); {}",
        (1..=ROWS).map(insert).collect::<String>()
    ))
}
