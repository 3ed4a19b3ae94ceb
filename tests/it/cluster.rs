//! A scheduler and executors, each a process of its own.

use redferry_testkit::{Fault, SA_PASSWORD, TdsServer};
use serde_json::{Value, json};

use crate::cloud::Cloud;
use crate::harness::{Run, Service, Workdir, await_line, database, orders, wait_until};

struct Cluster {
    address: String,
    executors: Vec<Service>,
    _scheduler: Service,
}

impl Cluster {
    fn start(work: &Workdir) -> Self {
        let mut scheduler = Service(work.spawn(&["scheduler", "--port", "0"]));
        let address = await_line(&mut scheduler.0, "listens on 127.0.0.1:").rsplit(' ').next().unwrap().into();
        Self { address, executors: Vec::new(), _scheduler: scheduler }
    }

    /// It has the source's password, and a folder of its own.
    fn with_executor(mut self, work: &Workdir, flags: &[&str]) -> Self {
        let folder = work.path(&format!("executor-{}", self.executors.len()));
        std::fs::create_dir_all(&folder).unwrap();
        let mut command = work.command(env!("CARGO_BIN_EXE_redferry"));
        command.current_dir(&folder).env("TMPDIR", &folder).env("REDFERRY_SOURCE_PASSWORD", SA_PASSWORD);
        self.executors
            .push(Service(command.args(["executor", "--scheduler", &self.address]).args(flags).spawn().unwrap()));
        self
    }

    fn run(&self, work: &Workdir, arguments: &[&str]) -> Run {
        work.run(&[arguments, &["--cluster", &self.address]].concat())
    }
}

fn figures(run: &Run) -> Value {
    let table = run.table("dbo.orders");
    json!([table["status"], table["rows"], table["checksum"]])
}

#[test]
fn an_executor_that_is_killed_costs_only_its_running_shard() {
    let (server, alone, work) = (TdsServer::start(&orders(1200)), Workdir::new(), Workdir::new());
    let expected = figures(&alone.migrate(&server.url(), &["--shard-rows", "100"]).exits(0));
    let exports =
        || server.statements().iter().filter(|sql| sql.contains("[note]") && !sql.contains("HASHBYTES")).count();
    let (of_one_process, one_slot) = (exports(), ["--slots", "1"]);
    let mut cluster = Cluster::start(&work).with_executor(&work, &one_slot).with_executor(&work, &one_slot);
    let stalls = [5, 6].map(|nth| server.inject(Fault::stall_after(50).matching("[note]").nth(nth)));
    let flags = ["--shard-rows", "100", "--cluster", &cluster.address, "--allow-source-changes", "--json"];
    let child = work.spawn(&[&["migrate", &server.url()], &flags[..]].concat());
    // Each executor has one slot, so each is now in the middle of a shard.
    stalls.iter().for_each(|stall| stall.wait_until_fired());
    cluster.executors.pop();
    stalls.iter().for_each(|stall| stall.release());
    assert_eq!(figures(&Run::of(child).exits(0)), expected);
    assert_eq!(work.rows("dbo/orders"), alone.rows("dbo/orders"));
    assert_eq!(exports() - of_one_process, of_one_process + 1, "only the lost shard is read again");
    assert_eq!(figures(&cluster.run(&work, &["verify", "--source", &server.url(), "--json"]).exits(0)), expected);
}

#[test]
fn the_limit_on_connections_holds_over_all_executors_and_redshift_loads_their_files() {
    let (server, cloud) = (TdsServer::start(&orders(1000)), Cloud::new());
    let cluster = Cluster::start(&cloud).with_executor(&cloud, &[]).with_executor(&cloud, &[]);
    let stalls = server.inject(Fault::stall_after(10).matching("[note]").every());
    let limits = ["--connections", "3", "--max-source-load", "100", "--shard-rows", "100"];
    let child = cloud.start(&server.url(), 0, &[&limits[..], &["--cluster", &cluster.address]].concat());
    wait_until(|| stalls.fired() >= 3);
    assert!(cloud.run(&["status"]).stdout.contains("3 reading"));
    assert_eq!((stalls.fired(), server.open_connections()), (3, 3));
    stalls.release();
    Run::of(child).exits(0);
    assert_eq!(cloud.orders(), "1000|1000");
    wait_until(|| server.open_connections() == 0);
    cluster.run(&cloud, &["verify", "--source", &server.url()]).exits(0);
}

#[test]
fn an_interrupted_run_takes_its_jobs_back() {
    let (server, work) = (TdsServer::start(&orders(200)), Workdir::new());
    let cluster = Cluster::start(&work).with_executor(&work, &["--slots", "1"]);
    let stall = server.inject(Fault::stall_after(10).matching("[note]"));
    let child = work.spawn(&["migrate", &server.url(), "--cluster", &cluster.address]);
    stall.wait_until_fired();
    Run::of(work.command("/bin/kill").args(["-INT", &child.id().to_string()]).spawn().unwrap()).exits(0);
    Run::of(child).exits(2);
    // The one slot's job is over once another has run in it.
    cluster.run(&work, &["sql", "SELECT 1"]).exits(0);
    stall.release();
    wait_until(|| server.open_connections() == 0);
    assert!(work.files(".redferry/stage", ".parquet").is_empty());
}

#[test]
fn queries_and_archives_give_what_one_process_gives() {
    let (work, source) = (Workdir::new(), orders(500));
    source.run(
        "CREATE TABLE events (id int PRIMARY KEY, at datetime2(7));
         INSERT events SELECT value, DATEADD(hour, value, CONVERT(datetime2, '2020-01-01 00:00:00.0000001'))
         FROM GENERATE_SERIES(0, 95)
         GO
         CREATE VIEW converted AS SELECT id, amount / 3 AS third, SUBSTRING(note, 0, 3) AS start FROM orders",
    );
    let cluster = Cluster::start(&work).with_executor(&work, &[]);
    cluster.run(&work, &["migrate", work.bacpac(&source), "--shard-rows", "100"]).exits(0);
    for query in [
        "SELECT count(*) AS n, sum(CAST(row_hash(id, note, amount) AS DECIMAL(20))) AS sum FROM source.dbo.orders",
        "SELECT id % 3 AS k, avg(amount) AS a, count(DISTINCT note) AS d FROM target.dbo.orders WHERE id > 7 GROUP BY 1 ORDER BY 1",
        "SELECT count(*) AS n FROM stage.dbo.orders o JOIN source.dbo.events e USING (id) WHERE upper(note) LIKE '%1%'",
        "SELECT id FROM target.dbo.orders WHERE amount > (SELECT max(amount) - 1 FROM stage.dbo.orders) ORDER BY id DESC LIMIT 3",
        "SELECT count(*) AS n FROM (SELECT * FROM source.dbo.orders UNION ALL SELECT * FROM target.dbo.orders)",
        "SELECT * FROM target.dbo.converted ORDER BY id LIMIT 9",
        "SELECT count(*) AS n FROM stage.dbo.orders",
    ] {
        assert_eq!(cluster.run(&work, &["sql", query, "--json"]).exits(0).json(), work.query(query), "{query}");
    }
    let explained = "EXPLAIN SELECT sum(row_hash(id)) FROM target.dbo.orders WHERE id % 2 = 0";
    cluster
        .run(&work, &["sql", explained, "--json"])
        .says(&["OnCluster: jobs=", "then FilterExec, then AggregateExec"]);
    cluster.run(&work, &["sql", "SELECT max(at) FROM source.dbo.events"]).says(&["values cut from 100 ns"]);
    let mistaken = cluster.run(&work, &["sql", "SELECT 1 / (id - 9) FROM target.dbo.orders"]);
    assert!(!mistaken.exits(2).says(&["DivideByZero"]).stderr.contains("scheduler"));

    let archive = "ARCHIVE target.dbo.events WHERE at < DATE '2020-01-03' INTO target.cold.events
                   PARTITION BY CAST(at AS DATE) AS _dt LOCATION 'lake' WITH (delete = true)";
    std::fs::write(work.path("archive.sql"), archive).unwrap();
    assert_eq!(cluster.run(&work, &["run", "archive.sql", "--json"]).exits(0).json()["archive"]["rows_deleted"], 48);
    cluster.run(&work, &["verify"]).exits(0);
}

#[test]
fn what_goes_wrong_in_an_executor_is_told_as_on_one_machine() {
    let source = database(
        "CREATE TABLE t (id int PRIMARY KEY, text nvarchar(max)); INSERT t VALUES (7, REPLICATE(CONVERT(nvarchar(max), N'长'), 30000))",
    );
    let (server, work) = (TdsServer::start(&source), Workdir::new());
    let cluster = Cluster::start(&work).with_executor(&work, &["--source", &server.url()]);
    let error = cluster.run(&work, &["migrate", &server.url(), "--json"]).exits(2).table("dbo.t")["error"].clone();
    assert_eq!(error, Workdir::new().migrate(&server.url(), &[]).table("dbo.t")["error"]);
    assert_eq!(error["kind"], "unfit");

    let other = Workdir::new();
    cluster
        .run(&other, &["migrate", other.bacpac(&orders(5))])
        .exits(2)
        .says(&["an executor: it serves only mssql://"]);
    let address = cluster.address.clone();
    drop(cluster);
    work.run(&["migrate", &server.url(), "--cluster", &address]).refuses(&["no scheduler answers at", &address]);
    work.run(&["migrate", &server.url(), "--cluster", "nowhere"]).refuses(&["HOST:PORT"]);
    work.run(&["scheduler", "--host", "0.0.0.0"]).refuses(&["Give --host"]);
}
