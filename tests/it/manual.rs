//! The commands that the README and `--help` show.

use std::fs;

use redferry_testkit::{BakOptions, PagesOptions, SA_PASSWORD, TdsServer};

use crate::cloud::Cloud;
use crate::harness::{Run, Workdir, orders};
use crate::watching::Page;

/// A reader's own server, cluster and bucket are the stand-ins. `scripts/check-install` runs what starts with `cargo`.
#[test]
fn the_readme_runs_as_it_is_written() {
    let (readme, shop) = (include_str!("../../README.md"), orders(30));
    let server = TdsServer::start(&shop);
    let blocks = readme.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let mut ran = 0;
    for block in blocks {
        let cloud = Cloud::new();
        fs::write(cloud.path("sales.bak"), &shop.pages(&PagesOptions::default()).backup(&BakOptions::default())[0])
            .unwrap();
        for line in block.lines().filter(|line| line.starts_with("redferry ")) {
            let line = line
                .replace(
                    "mssql://reader@host/sales",
                    &format!("'{}'", server.url().replace(&format!(":{SA_PASSWORD}"), "")),
                )
                .replace("redshift-data://cluster/db", &format!("'{}'", cloud.target(0)))
                .replace("s3://bucket/prefix", &cloud.stage)
                .replace("redferry demo", "redferry demo --rows 2000");
            ran += 1;
            if line.starts_with("redferry ui ") {
                assert_eq!(Page::served_in(&cloud, &[]).0.view(true)["board"]["ending"]["ok"], true);
                continue;
            }
            let script = format!("redferry() {{ '{}' \"$@\"; }}\n{line}", env!("CARGO_BIN_EXE_redferry"));
            let mut shell = cloud.command("/bin/sh");
            Run::of(shell.env("REDFERRY_SOURCE_PASSWORD", SA_PASSWORD).args(["-c", &script]).spawn().unwrap()).exits(0);
        }
    }
    assert!(ran >= 10, "only {ran} commands were found");
}

#[test]
fn every_verb_has_an_example_and_a_completion() {
    let work = Workdir::new();
    let (help, completions) = (work.run(&["--help"]).stdout, work.run(&["completions", "bash"]).exits(0).stdout);
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let verbs = Vec::from_iter(listed.filter_map(|line| line.split_whitespace().next()).filter(|&verb| verb != "help"));
    assert!(verbs.len() > 20, "{help}");
    for verb in verbs {
        let own = work.run(&[verb, "--help"]).exits(0).stdout;
        assert!(
            own.split_once("\nExample").is_some_and(|(_, rest)| rest.contains(&format!("redferry {verb}"))),
            "{own}"
        );
        assert!(completions.contains(&format!("redferry,{verb})")), "{verb}");
    }
}
