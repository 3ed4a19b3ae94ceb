//! Tables and columns that come and go between rounds.

use super::{Followed, outcome};
use crate::harness::{Workdir, orders};

#[test]
fn an_added_column_and_an_added_table_arrive() {
    let (work, database) = (Workdir::new(), orders(200));
    let followed = Followed::new(&work, &database, &["--exclude", "tmp_*"]);
    database.run(
        "ALTER TABLE orders ADD rank int NOT NULL DEFAULT 7;
         CREATE TABLE refunds (id int); INSERT refunds VALUES (1); CREATE TABLE tmp_1 (id int)",
    );
    let run = followed.run("sync", &[]).exits(0).says(&["column rank was added"]);
    assert_eq!(outcome(&run.table("dbo.orders")), "afresh 2 replaced");
    assert!(work.rows("dbo/orders").iter().all(|row| row[3] == "7"));
    assert_eq!((work.rows("dbo/refunds").len(), work.path("warehouse/dbo/tmp_1").exists()), (1, false));
    work.run(&["rollback", "--tables", "orders"]).exits(0);
    assert_eq!(work.columns("dbo/orders"), ["id", "note", "amount"]);
}

#[test]
fn other_changes_are_named_and_leave_the_target_alone() {
    let (work, database) = (Workdir::new(), orders(10));
    database.run("CREATE TABLE old (id int)");
    let followed = Followed::new(&work, &database, &[]);
    let before = work.contents("warehouse/dbo");
    database.run("DROP TABLE old; DROP TABLE orders; CREATE TABLE orders (id bigint PRIMARY KEY, amount decimal(9,2))");
    followed.run("sync", &[]).exits(1).says(&[
        "column id was int and is bigint",
        "column note is gone",
        "migrate --restart --tables 'dbo.orders'",
        "the table is gone from the source",
    ]);
    assert!(work.contents("warehouse/dbo") == before);
    followed.run("migrate", &["--restart", "--tables", "dbo.orders"]).exits(0);
    assert_eq!(outcome(&followed.sync(&[])), "checksums 0 nothing");
}
