//! Against the real servers of `scripts/with-postgres` and `scripts/with-mysql`.

use arrow_array::RecordBatch;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use futures::TryStreamExt;
use r2d2_mysql::mysql::prelude::Queryable;
use r2d2_mysql::mysql::{Conn, Opts};
use redferry_core::Result;
use redferry_lookup::{Address, Table};

fn server(variable: &str) -> url::Url {
    let url = std::env::var(variable);
    url.unwrap_or_else(|_| panic!("{variable} is not set; see docs/sql.md for the command")).parse().unwrap()
}

fn address(url: &url::Url) -> Address {
    Address::parse(url.as_str()).unwrap().unwrap()
}

async fn postgres(database: &str, script: &str) -> url::Url {
    let mut url = server("REDFERRY_TEST_POSTGRES");
    for script in [&format!("CREATE DATABASE {database}"), script] {
        let (client, connection) = tokio_postgres::connect(url.as_str(), tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        client.batch_execute(script).await.unwrap();
        url.set_path(database);
    }
    url
}

fn mysql(database: &str, script: &str) -> url::Url {
    let mut url = server("REDFERRY_TEST_MYSQL");
    let mut connection = Conn::new(Opts::from_url(&format!("{url}?prefer_socket=false")).unwrap()).unwrap();
    for statement in format!("CREATE DATABASE {database} CHARSET utf8mb4; USE {database}; {script}").split("; ") {
        connection.query_drop(statement).unwrap();
    }
    url.set_path(database);
    url
}

async fn table(url: &url::Url, name: &str) -> Table {
    let catalog = address(url).catalog().await.unwrap();
    let schema = catalog.default_schema.unwrap();
    catalog.tables.into_iter().find(|table| table.name.schema == schema && table.name.name == name).unwrap()
}

async fn read(url: &url::Url, table: &Table, limit: Option<usize>) -> Result<Vec<RecordBatch>> {
    address(url).read(table, limit).try_collect().await
}

/// A declared type, a value in the server's SQL, the Arrow type, and the value as Arrow prints it.
type Case = (&'static str, &'static str, &'static str, &'static str);

fn one_row_and_nulls(cases: &[Case]) -> String {
    let list = |item: fn((usize, &Case)) -> String| cases.iter().enumerate().map(item).collect::<Vec<_>>().join(", ");
    let (columns, values) = (list(|(at, case)| format!("c{at} {} NULL", case.0)), list(|(_, case)| case.1.into()));
    format!("CREATE TABLE t ({columns}); INSERT INTO t VALUES ({values}), ({})", list(|_| "NULL".into()))
}

async fn assert_arrive(url: &url::Url, cases: &[Case]) {
    let batches = read(url, &table(url, "t").await, None).await.unwrap();
    assert_eq!((batches[0].num_rows(), batches[0].num_columns()), (2, cases.len()));
    for (column, (declared, _, data_type, shown)) in batches[0].columns().iter().zip(cases) {
        // Arrow needs a database of zones to print one by its name.
        let plain = match column.data_type() {
            arrow_schema::DataType::Timestamp(unit, _) => arrow_schema::DataType::Timestamp(*unit, None),
            other => other.clone(),
        };
        let values = arrow_array::make_array(column.to_data().into_builder().data_type(plain).build().unwrap());
        let values = ArrayFormatter::try_new(&values, &FormatOptions::new()).unwrap();
        let arrived = (column.data_type().to_string(), values.value(0).to_string(), column.is_null(1));
        assert_eq!(arrived, (data_type.to_string(), shown.to_string(), true), "{declared}");
    }
}

const DIGITS_38: &str = "1234567890123456789012345678.9012345678";

#[tokio::test]
async fn postgres_values_arrive_exactly() {
    let cases = [
        ("boolean", "true", "Boolean", "true"),
        ("smallint", "-32768", "Int16", "-32768"),
        ("bigint", "9223372036854775807", "Int64", "9223372036854775807"),
        ("login", "7", "Int32", "7"),
        ("real", "1.2345678", "Float32", "1.2345678"),
        ("float8", "0.30000000000000004", "Float64", "0.30000000000000004"),
        ("float8", "'-Infinity'", "Float64", "-inf"),
        ("numeric(38,10)", DIGITS_38, "Decimal128(38, 10)", DIGITS_38),
        ("numeric", "1.50", "Utf8", "1.50"),
        ("money", "12.5", "Utf8", "12.50"),
        ("date", "'0001-01-01'", "Date32", "0001-01-01"),
        ("time", "'23:59:59.999999'", "Time64(µs)", "23:59:59.999999"),
        ("timestamp(6)", "'9999-12-31 23:59:59.999999'", "Timestamp(µs)", "9999-12-31T23:59:59.999999"),
        ("timestamptz", "'2024-01-01 08:00+08'", "Timestamp(µs, \"UTC\")", "2024-01-01T00:00:00"),
        ("char(3)", "'药'", "Utf8", "药  "),
        ("text", "''", "Utf8", ""),
        ("bytea", "'\\x00ff'", "Binary", "00ff"),
        ("jsonb", "'{\"a\":1}'", "Utf8", "{\"a\": 1}"),
        ("int[]", "'{1,NULL}'", "Utf8", "{1,NULL}"),
        ("interval", "'1 day'", "Utf8", "1 day"),
    ];
    // Its own settings would print dates and floats in other ways.
    let settings = "ALTER DATABASE types SET datestyle = German; ALTER DATABASE types SET extra_float_digits = -3";
    let url =
        postgres("types", &format!("{settings}; CREATE DOMAIN login AS int; {}", one_row_and_nulls(&cases))).await;
    assert_arrive(&url, &cases).await;
}

#[tokio::test]
async fn mysql_values_arrive_exactly() {
    let cases = [
        ("tinyint unsigned", "255", "Int16", "255"),
        ("int unsigned", "4294967295", "Int64", "4294967295"),
        ("int(5) zerofill", "42", "Int64", "42"),
        ("bigint unsigned", "18446744073709551615", "Decimal128(20, 0)", "18446744073709551615"),
        ("bit(3)", "b'101'", "Decimal128(20, 0)", "5"),
        ("float", "1.2345678", "Float32", "1.2345678"),
        ("double", "0.30000000000000004", "Float64", "0.30000000000000004"),
        ("decimal(38,10)", DIGITS_38, "Decimal128(38, 10)", DIGITS_38),
        ("decimal(65,0)", "1", "Utf8", "1"),
        ("date", "'1000-01-01'", "Date32", "1000-01-01"),
        ("time", "'838:59:59'", "Utf8", "838:59:59"),
        ("datetime(6)", "'9999-12-31 23:59:59.999999'", "Timestamp(µs)", "9999-12-31T23:59:59.999999"),
        ("timestamp", "'2024-01-01 08:00:00'", "Timestamp(µs, \"UTC\")", "2024-01-01T00:00:00"),
        ("varchar(9) CHARSET latin1", "'Zoë '", "Utf8", "Zoë "),
        ("longtext COLLATE utf8mb4_bin", "'药🙂'", "Utf8", "药🙂"),
        ("varbinary(2)", "x'00ff'", "Binary", "00ff"),
        ("enum('unsigned','b')", "'b'", "Utf8", "b"),
        ("point", "point(0, 0)", "Binary", "010100000000000000000000000000000000000000"),
    ];
    assert_arrive(&mysql("types", &format!("SET time_zone = '+08:00'; {}", one_row_and_nulls(&cases))), &cases).await;
}

#[tokio::test]
async fn long_tables_with_odd_names_come_whole_or_up_to_a_limit() {
    let in_postgres = r#"CREATE TABLE "a`""; B" AS SELECT generate_series(1, 4096) AS "it's ""x""""#;
    let in_mysql = "CREATE TABLE d (n int); INSERT d VALUES (0), (1), (2), (3), (4), (5), (6), (7); \
        CREATE TABLE `a``\";B` AS SELECT 1 AS `it's ``x``` FROM d, d e, d f, d g";
    for (url, name) in [(postgres("sizes", in_postgres).await, "a`\"; B"), (mysql("sizes", in_mysql), "a`\";B")] {
        let whole = table(&url, name).await;
        let no_columns = Table { columns: Vec::new(), ..whole.clone() };
        for (table, limit, rows) in [(&whole, None, 4096), (&whole, Some(3), 3), (&no_columns, None, 4096)] {
            let batches = read(&url, table, limit).await.unwrap();
            assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), rows);
        }
    }
}

#[tokio::test]
async fn a_value_that_its_type_cannot_hold_is_an_error_and_not_null() {
    let in_postgres = postgres("unfit", "CREATE TABLE t AS SELECT 'infinity'::date AS due").await;
    let in_mysql = mysql("unfit", "SET sql_mode = ''; CREATE TABLE t (due date); INSERT t VALUES ('0000-00-00')");
    for (url, value) in [(in_postgres, "infinity"), (in_mysql, "0000-00-00")] {
        let error = read(&url, &table(&url, "t").await, None).await.unwrap_err();
        assert!(error.message().contains(&format!("t: column due holds {value}")), "{error}");
    }
}

#[tokio::test]
async fn a_read_that_fails_midway_is_an_error_and_not_a_short_table() {
    let in_postgres = "CREATE VIEW t AS SELECT 1 / (5000 - n) AS n FROM generate_series(1, 6000) n";
    let in_mysql = "CREATE TABLE d (n int); INSERT d VALUES (1), (2), (2); \
        CREATE VIEW t AS SELECT (SELECT e.n FROM d e WHERE e.n = d.n) AS n FROM d";
    for (url, cause) in [(postgres("midway", in_postgres).await, "zero"), (mysql("midway", in_mysql), "than 1 row")] {
        let error = read(&url, &table(&url, "t").await, None).await.unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn rows_that_a_policy_would_hide_are_an_error() {
    let script = "CREATE TABLE t AS SELECT 1 AS n; ALTER TABLE t ENABLE ROW LEVEL SECURITY; \
        CREATE TABLE hidden (n int); CREATE USER clerk; GRANT SELECT ON t TO clerk";
    let mut url = postgres("policies", script).await;
    url.set_username("clerk").unwrap();
    assert_eq!(address(&url).catalog().await.unwrap().tables.len(), 1);
    let error = read(&url, &table(&url, "t").await, None).await.unwrap_err();
    assert!(error.message().contains("row-level security"), "{error}");
}

#[tokio::test]
async fn a_refused_login_names_the_user_and_not_the_password() {
    for mut url in ["REDFERRY_TEST_POSTGRES", "REDFERRY_TEST_MYSQL"].map(server) {
        url.set_username("stranger").and(url.set_password(Some("s3cret"))).unwrap();
        let error = address(&url).catalog().await.unwrap_err().to_string();
        assert!(error.matches("stranger").count() > 1 && !error.contains("s3cret"), "{error}");
    }
}

#[tokio::test]
async fn a_password_may_hold_any_sign() {
    let mut url =
        mysql("logins", "CREATE TABLE t (n int); CREATE USER ann IDENTIFIED BY 'p@/#%41'; GRANT SELECT ON t TO ann");
    url.set_username("ann").and(url.set_password(Some("p%40%2F%23%2541"))).unwrap();
    assert_eq!(table(&url, "t").await.columns.len(), 1);
}
