//! `sync`: what it exports, how it changes the target, and what it survives.

mod patches;
mod rounds;
mod schema;
mod seeded;
mod trackers;

use redferry_testkit::{Database, TdsServer};
use serde_json::Value;

use crate::harness::{Run, Workdir};

/// A live database that has been migrated in shards of 100 rows.
struct Followed<'a> {
    work: &'a Workdir,
    server: TdsServer,
}

impl<'a> Followed<'a> {
    fn new(work: &'a Workdir, database: &Database, flags: &[&str]) -> Self {
        let server = TdsServer::start(database);
        work.migrate(&server.url(), &[&["--shard-rows", "100"], flags].concat()).exits(0);
        Self { work, server }
    }

    fn spawn(&self, verb: &str, flags: &[&str]) -> std::process::Child {
        self.work.spawn(&[&[verb, "--source", &self.server.url(), "--json"], flags].concat())
    }

    fn run(&self, verb: &str, flags: &[&str]) -> Run {
        Run::of(self.spawn(verb, flags))
    }

    /// The report on `dbo.orders` of a sync that succeeds.
    #[track_caller]
    fn sync(&self, flags: &[&str]) -> Value {
        self.run("sync", flags).exits(0).table("dbo.orders")
    }

    #[track_caller]
    fn verify(&self) {
        self.run("verify", &[]).exits(0);
    }
}

/// How the changes were found, the shards exported, and what happened to the target.
fn outcome(table: &Value) -> String {
    let text = |name: &str| table["sync"][name].as_str().unwrap();
    format!("{} {} {}", text("found_by"), table["shards"]["exported"], text("applied"))
}
