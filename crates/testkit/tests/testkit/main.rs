//! The doubles are tested against published vectors and documented behaviour, never against redferry.

mod bacpac;
mod catalog;
mod checksum;
mod client;
mod expressions;
mod load;
mod protocol;
mod queries;
#[cfg(feature = "s3")]
mod s3;
mod tracking;

use redferry_testkit::Database;

const NEWEST: u8 = 17;

fn database(script: &str) -> Database {
    let database = Database::new("shop");
    database.run(script);
    database
}

/// The rows as `a, b; c, d`, or the error as `error 207`.
fn answer_as(database: &Database, user: &str, major_version: u8, sql: &str) -> String {
    match database.query_as(user, major_version, sql) {
        Ok(rows) => rows.iter().map(|row| row.join(", ")).collect::<Vec<_>>().join("; "),
        Err(error) => format!("error {}", error.number),
    }
}

#[track_caller]
fn check_as(database: &Database, user: &str, major_version: u8, cases: &[(&str, &str)]) {
    let answers = cases.iter().map(|(sql, expected)| (sql, expected, answer_as(database, user, major_version, sql)));
    let wrong: Vec<String> = answers
        .filter(|(_, expected, answer)| answer != *expected)
        .map(|(sql, expected, answer)| format!("{sql}\n  expected {expected}\n  got      {answer}"))
        .collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[track_caller]
fn check(database: &Database, cases: &[(&str, &str)]) {
    check_as(database, "sa", NEWEST, cases);
}
