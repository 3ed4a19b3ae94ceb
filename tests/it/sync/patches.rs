//! How a round reaches the target, and how it is taken back.

use std::fs;
use std::os::unix::fs::MetadataExt;

use redferry_redshift_double::Fault;
use redferry_testkit::Database;

use super::{Followed, outcome};
use crate::cloud::{Cloud, WIRE};
use crate::harness::{Workdir, database, orders};

const DELETE: &str = "DELETE FROM \"dbo\".\"orders\" USING";
const INSERT: &str = "INSERT INTO \"dbo\".\"orders\"";
const CHANGES: &str = "UPDATE orders SET amount = 0 WHERE id = 150; DELETE orders WHERE id = 160; INSERT orders VALUES (0, N'new', 1), (-1, N'new', 1)";

fn follow<'a>(cloud: &'a Cloud, api: usize, database: &Database, flags: &[&str]) -> Followed<'a> {
    Followed::new(cloud, database, &[&["--target", &cloud.target(api), "--stage", &cloud.stage], flags].concat())
}

fn totals(cloud: &Cloud) -> String {
    cloud.row("SELECT COUNT(*), COUNT(DISTINCT id), SUM(amount) FROM dbo.orders")
}

fn table_id(cloud: &Cloud) -> String {
    cloud.row("SELECT oid FROM pg_class WHERE relname = 'orders'")
}

#[test]
fn a_keyed_table_is_patched_in_place_forwards_and_backwards() {
    for api in [0, WIRE] {
        let (cloud, database) = (Cloud::new(), orders(600));
        let followed = follow(&cloud, api, &database, &[]);
        let (before, id) = (totals(&cloud), table_id(&cloud));
        database.run(CHANGES);
        assert_eq!(outcome(&followed.sync(&[])), "checksums 2 patched");
        let after = totals(&cloud);
        assert!(after.starts_with("601|601|"), "{after}");
        followed.verify();
        cloud.run(&["rollback"]).exits(0);
        assert_eq!(totals(&cloud), before);
        assert_eq!(outcome(&followed.sync(&[])), "checksums 0 patched");
        assert_eq!((totals(&cloud), table_id(&cloud), cloud.tables_in("dbo")), (after, id, 1));
        assert_eq!(cloud.statements_with(DELETE).len(), 3);
    }
}

#[test]
fn a_wave_of_a_patch_and_a_keyless_table_is_one_transaction_that_survives_faults() {
    let (cloud, database) = (Cloud::new(), orders(600));
    database.run(
        "CREATE TABLE events (day int); CREATE CLUSTERED INDEX by_day ON events (day);
         INSERT events SELECT value / 2 FROM GENERATE_SERIES(1, 400); UPDATE STATISTICS events",
    );
    let followed = follow(&cloud, WIRE, &database, &["--wave", "sales"]);
    let seen = || format!("{} {}", cloud.orders(), cloud.row("SELECT COUNT(*) FROM dbo.events"));
    database.run(&format!("{CHANGES}; INSERT events VALUES (7)"));
    cloud.double.inject(Fault::fail("RENAME TO \"events\"", "Disk Full"));
    followed.run("sync", &[]).exits(2).says(&["Disk Full"]);
    assert_eq!((seen().as_str(), cloud.statements_with(DELETE).len()), ("600|600 400", 1));

    // Readers see the old rows between the patch's statements, and after a kill there.
    let hold = cloud.double.hold(INSERT);
    let mut child = followed.spawn("sync", &[]);
    hold.wait_reached();
    assert_eq!(seen(), "600|600 400");
    child.kill().and_then(|()| child.wait()).unwrap();
    drop(hold);

    cloud.double.inject(Fault::lose_reply(INSERT));
    let run = followed.run("sync", &[]).exits(0);
    assert_eq!(outcome(&run.table("dbo.events")), "checksums 0 replaced");
    assert_eq!(seen(), "601|601 401");
    followed.run("verify", &["--wave", "sales"]).exits(0);
    cloud.run(&["rollback", "--wave", "sales"]).exits(0);
    assert_eq!(seen(), "600|600 400");
}

#[test]
fn a_patch_that_does_not_add_up_is_never_committed_and_the_table_is_loaded_whole() {
    let (cloud, database) = (Cloud::new(), orders(600));
    let followed = follow(&cloud, 0, &database, &[]);
    cloud.double.sql("UPDATE dbo.orders SET note = 'tampered' WHERE id = 555");
    database.run(CHANGES);
    let run =
        followed.run("sync", &[]).exits(0).says(&["its totals would be wrong", "loading the whole table instead"]);
    assert_eq!(outcome(&run.table("dbo.orders")), "checksums 2 replaced");
    assert_eq!(cloud.tables_in("dbo"), 2);
    followed.verify();
}

#[test]
fn keys_that_are_equal_only_in_redshift_lose_no_row() {
    // Ten keys share each microsecond, and the cuts fall among them.
    let database = database(
        "CREATE TABLE orders (id datetime2(7) PRIMARY KEY, amount int);
         INSERT orders SELECT CAST(CONCAT('2025-01-01T00:00:00.', 1000004 + value) AS datetime2(7)), value
           FROM GENERATE_SERIES(1, 500); UPDATE STATISTICS orders",
    );
    let cloud = Cloud::new();
    let followed = follow(&cloud, WIRE, &database, &[]);
    database.run("UPDATE orders SET amount = 0 WHERE amount = 250");
    assert_eq!(outcome(&followed.sync(&[])), "checksums 1 replaced");
    assert_eq!(cloud.row("SELECT COUNT(*), MIN(amount) FROM dbo.orders"), "500|0");
}

#[test]
fn a_table_that_was_patched_and_then_replaced_comes_back_without_a_load() {
    let (cloud, database) = (Cloud::new(), orders(400));
    let followed = follow(&cloud, WIRE, &database, &[]);
    database.run("INSERT orders SELECT value, N'new', 1 FROM GENERATE_SERIES(401, 600)");
    assert_eq!(outcome(&followed.sync(&[])), "checksums 3 patched");
    let patched = totals(&cloud);
    database.run("UPDATE orders SET amount = 0");
    assert_eq!(outcome(&followed.sync(&[])), "checksums 6 replaced");
    let copies = cloud.statements_with("COPY").len();
    cloud.run(&["rollback"]).exits(0);
    assert_eq!((totals(&cloud), cloud.statements_with("COPY").len()), (patched, copies));
    cloud.run(&["rollback"]).exits(0);
    assert_eq!(cloud.orders(), "400|400");
}

#[test]
fn a_folder_keeps_its_unchanged_files_but_not_a_damaged_one() {
    let (work, database) = (Workdir::new(), orders(600));
    let followed = Followed::new(&work, &database, &["--keep-generations", "0"]);
    let (before, files) = (work.rows("dbo/orders"), work.files("warehouse/dbo/orders", ".parquet"));
    let inode = files[5].metadata().unwrap().ino();
    fs::write(&files[4], vec![0; files[4].metadata().unwrap().len() as usize]).unwrap();
    database.run(CHANGES);
    assert_eq!(outcome(&followed.sync(&[])), "checksums 2 patched");
    assert_eq!(files[5].metadata().unwrap().ino(), inode);
    followed.verify();
    work.run(&["rollback"]).exits(0);
    assert_eq!(work.rows("dbo/orders"), before);
}
