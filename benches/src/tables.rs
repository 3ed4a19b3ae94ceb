//! The two tables that the benchmarks read.

use redferry_testkit::Database;

pub const TABLES: [&str; 2] = ["sales", "prescriptions"];

/// `sales` is mostly numbers and dates, and `prescriptions` mostly Chinese text. Both draw on the scrambled `n`, so
/// that no codec finds a short cycle.
const SCRIPT: &str = "
    CREATE TABLE sales (
        id bigint NOT NULL, product int NOT NULL, store smallint NOT NULL, quantity int NOT NULL,
        price decimal(15,2) NOT NULL, total money NOT NULL, weight float NOT NULL, is_returned bit NOT NULL,
        sold_on date NOT NULL, shipped_at datetime2(3), channel char(2) NOT NULL, reference varchar(24) NOT NULL);
    CREATE CLUSTERED INDEX by_id ON sales (id);
    INSERT sales
    SELECT value, n % 200000, n % 397, n % 50 + 1, n % 99991 * 0.01, n % 9999991 * 0.01, n % 100003 / 7e0, n % 11 / 10,
        DATEADD(day, value / 500, CONVERT(date, '20200101')),
        CASE WHEN n % 10 > 0 THEN DATEADD(second, n % 90000000, CONVERT(datetime2(3), '20200101')) END,
        CONCAT('C', n % 7), CONCAT('INV-', n, '-', n % 89)
    FROM $NUMBERS;

    CREATE TABLE prescriptions (
        id nvarchar(20) NOT NULL, row_guid uniqueidentifier NOT NULL, written_at datetime NOT NULL,
        patient nvarchar(10), drug nvarchar(40), department varchar(20) COLLATE Chinese_PRC_CI_AS,
        directions nvarchar(100), quantity int, amount money);
    INSERT prescriptions
    SELECT CONCAT(N'RX', 1000000000 + value), NEWID(), DATEADD(second, value * 3, CONVERT(datetime, '20240101')),
        NCHAR(20000 + n % 101) + NCHAR(22000 + n % 1009) + NCHAR(26000 + n % 997),
        CONCAT(N'阿莫西林胶囊 ', n % 211, N' 毫克'), CONCAT(N'内科第', n % 13, N'病区'),
        CASE WHEN n % 5 > 0 THEN CONCAT(N'饭后口服,每日 ', n % 3 + 1, N' 次,连续服用 ', n % 29 + 1, N' 天') END,
        n % 20 + 1, n % 49999 * 0.01
    FROM $NUMBERS";

const NUMBERS: &str =
    "(SELECT value, CONVERT(int, CONVERT(bigint, value) * 48271 % 2147483647 * (value + 7919) % 2147483647) AS n
    FROM GENERATE_SERIES(1, $ROWS)) AS numbers";

pub fn database(rows: usize) -> Database {
    let database = Database::new("bench");
    database.run(&SCRIPT.replace("$NUMBERS", NUMBERS).replace("$ROWS", &rows.to_string()));
    database.run("UPDATE STATISTICS sales; UPDATE STATISTICS prescriptions");
    database
}
