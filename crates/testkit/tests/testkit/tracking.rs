//! Row versions and Change Tracking, with a transaction that commits late.

use super::{NEWEST, check, check_as, database};

#[test]
fn a_row_version_is_taken_at_the_write_and_is_active_until_the_commit() {
    let database = database("CREATE TABLE t (id int PRIMARY KEY, v rowversion); INSERT t VALUES (1)");
    let (lowest, rows) = ("SELECT CONVERT(bigint, MIN_ACTIVE_ROWVERSION())", "SELECT id, CONVERT(bigint, v) FROM t");
    let open = database.begin("INSERT t VALUES (2)");
    database.run("INSERT t VALUES (3)");
    check(&database, &[(lowest, "2002"), (rows, "1, 2001; 3, 2003")]);
    open.commit();
    check(&database, &[(lowest, "2004"), (rows, "1, 2001; 2, 2002; 3, 2003")]);
}

#[test]
fn change_tracking_gives_each_keys_net_change_in_the_order_of_commits() {
    let database = database(
        "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT t VALUES (1, 0), (2, 0), (3, 0); CREATE TABLE heap (n int);
         CREATE USER reader WITH PASSWORD = 'secret'; GRANT SELECT TO reader",
    );
    let enable = "ALTER TABLE t ENABLE CHANGE_TRACKING";
    let changes = "SELECT id, SYS_CHANGE_OPERATION, SYS_CHANGE_VERSION FROM CHANGETABLE(CHANGES t, 0) AS c";
    let versions = "SELECT CHANGE_TRACKING_MIN_VALID_VERSION(OBJECT_ID('t')), CHANGE_TRACKING_CURRENT_VERSION()";
    check(&database, &[(enable, "error 1718"), (changes, "error 22105"), (versions, "NULL, NULL")]);
    database.run(&format!("ALTER DATABASE CURRENT SET CHANGE_TRACKING = ON; {enable}"));
    let open = database.begin("UPDATE t SET n = 1 WHERE id = 1");
    database.run("UPDATE t SET id = 4 WHERE id = 2; UPDATE t SET n = 1 WHERE id = 4");
    open.commit();
    check(
        &database,
        &[
            (changes, "1, U, 3; 2, D, 1; 4, I, 2"),
            ("SELECT id FROM CHANGETABLE(CHANGES dbo.t, 2) AS c", "1"),
            ("SELECT n FROM CHANGETABLE(CHANGES t, 0) AS c", "error 207"),
            ("ALTER TABLE heap ENABLE CHANGE_TRACKING", "error 4997"),
            (versions, "0, 3"),
        ],
    );
    check_as(&database, "reader", NEWEST, &[(changes, "error 229")]);
    database.expire_changes();
    check(&database, &[(changes, ""), (versions, "3, 3")]);
}
