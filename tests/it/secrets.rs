//! A password in every kind of address and setting, and everything that redferry then writes.

use std::fs;

use redferry_redshift_double::Double;
use redferry_testkit::{SA_PASSWORD, TdsServer};

use crate::cloud::{Cloud, WIRE};
use crate::harness::orders;
use crate::watching::Page;

const OTHER: &str = "Xq9-never-shown";

#[test]
fn no_password_reaches_a_log_the_state_a_report_an_error_or_a_plan_output() {
    let (server, mut cloud) = (TdsServer::start(&orders(20)), Cloud::new());
    cloud.work.set("REDFERRY_UI_TOKEN", "Xq9nevershownXq9nevershown");
    let (port, target, stage) = (server.port(), cloud.target(WIRE), cloud.stage.clone());
    let trusting = "trustServerCertificate=true";
    let sources = [
        server.url(),
        format!("Server=127.0.0.1,{port};Database=shop;User Id=sa;Password={SA_PASSWORD};{trusting}"),
        format!("jdbc:sqlserver://127.0.0.1:{port};databaseName=shop;user=sa;password={SA_PASSWORD};{trusting}"),
    ];
    let plan = format!(
        "-- the password is {OTHER}
         SET redferry.source = '{}'; SET redferry.target = '${{TARGET}}'; SET redferry.var = 'SA_PASSWORD={OTHER}';
         ATTACH '{}' AS again;
         MIGRATE /* {OTHER} */ INTO target.dw.twice AS SELECT id FROM again.dbo.orders;
         EXPLAIN MIGRATE source.dbo.orders;
         EXPLAIN SELECT * FROM source.dbo.orders JOIN again.dbo.orders USING (id) JOIN target.dbo.orders USING (id)",
        sources[1], sources[0]
    );
    fs::write(cloud.path("plan.sql"), plan).unwrap();

    let mut written = Vec::new();
    let mut run = |code, arguments: &[&str]| {
        let run = cloud.run(&[arguments, &["--log-file", "run.log", "--ui"]].concat()).exits(code);
        written.extend([run.stdout, run.stderr]);
    };
    for source in &sources {
        run(0, &["migrate", source, &target, "--stage", &stage]);
        run(0, &["migrate", source, &target, "--dry-run"]);
        run(2, &["migrate", &source.replace(SA_PASSWORD, OTHER), &target, "--json"]);
    }
    run(0, &["run", "plan.sql", "--set", &format!("TARGET={target}")]);
    let login = format!("user:{OTHER}@127.0.0.1:{port}");
    for (flag, address) in [
        ("--target", target.replace(Double::PASSWORD, OTHER)),
        ("--target", format!("redshift-data://{login}/db")),
        ("--stage", format!("s3://{login}/stage")),
        ("--source", format!("msql://{login}/shop")),
        ("--cluster", login.clone()),
        ("--metrics", login.clone()),
    ] {
        let given = [("--source", &sources[0]), ("--target", &target)].into_iter().filter(|given| given.0 != flag);
        let given = given.flat_map(|(flag, value)| [flag, value]);
        run(2, &Vec::from_iter(["migrate", "--retries", "0", flag, &address].into_iter().chain(given)));
    }
    run(2, &["sql", &format!("ATTACH 'postgres://{login}/crm' AS crm")]);
    for file in ["r.html", "r.md", "r.json", "r.csv"] {
        run(0, &["report", "--out", file, "--rows", "--source", &sources[0], "--target", &target]);
    }
    let markdown = fs::read_to_string(cloud.path("r.md")).unwrap();
    assert!(markdown.contains("    MIGRATE INTO target.dw.twice AS SELECT id FROM again.dbo.orders;"), "{markdown}");

    let (page, _ui) = Page::served_in(&cloud, &[]);
    written.push(page.view(false).to_string());
    fs::remove_file(cloud.path("plan.sql")).unwrap();
    let files = cloud.files("", "").into_iter().filter_map(|path| Some((fs::read(&path).ok()?, path)));
    written.extend(files.map(|(bytes, path)| format!("{}: {}", path.display(), String::from_utf8_lossy(&bytes))));
    for secret in [SA_PASSWORD, Double::PASSWORD, "Xq9"] {
        let found = written.iter().find(|text| text.contains(secret));
        assert!(found.is_none(), "{secret} is in {found:?}");
    }
}
