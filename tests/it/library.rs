//! redferry's catalogs on a DataFusion context of the caller's.

use std::fs;

use redferry::datafusion::prelude::{SessionConfig, SessionContext};
use redferry::{Session, Settings, Statement};
use redferry_testkit::TdsServer;

use crate::harness::{Workdir, orders, rows_of};

fn settings(work: &Workdir, source: &str) -> Settings {
    let mut settings = Settings::default();
    (settings.state, settings.source) = (work.path(".redferry"), Some(source.into()));
    settings.stage = Some(work.path(".redferry/stage").display().to_string());
    settings.target = Some(work.path("warehouse").display().to_string());
    settings
}

fn session(work: &Workdir, source: &str) -> Session {
    Session::new(settings(work, source))
}

async fn row(context: &SessionContext, query: &str) -> String {
    let batches = context.sql(query).await.unwrap().collect().await.unwrap();
    batches.iter().flat_map(rows_of).map(|row| row.join("|")).collect()
}

/// The runtime has one thread, on which a table function that waited for the server could hang.
#[tokio::test]
async fn a_callers_context_gets_the_catalogs_and_functions_and_keeps_its_own() {
    let (server, work) = (TdsServer::start(&orders(5)), Workdir::new());
    let mut session = session(&work, &server.url());
    let context = SessionContext::new_with_config(SessionConfig::new().with_default_catalog_and_schema("app", "own"));
    row(&context, "CREATE TABLE wanted AS VALUES (4)").await;
    fs::write(work.path("codes.csv"), "id,code\n4,007\n").unwrap();
    let attach = Statement::Attach { location: work.path("codes.csv").display().to_string(), name: "codes".into() };
    session.execute(attach).await.unwrap();
    session.register(&context).await.unwrap();
    assert!(context.sql("SELECT * FROM target.dbo.orders").await.is_err());

    work.migrate(&server.url(), &[]).exits(0);
    session.register(&context).await.unwrap();
    drop(session);
    let joined = "SELECT code, s.note, g.amount, row_hash(s.note) = row_hash(t.note) FROM wanted \
                  JOIN codes ON codes.id = column1 JOIN source.dbo.orders s ON s.id = column1 \
                  JOIN stage.dbo.orders g ON g.id = column1 JOIN target.dbo.orders t ON t.id = column1";
    assert_eq!(row(&context, joined).await, "007|订单 4|1.00|true");
    assert_eq!(row(&context, "SELECT n FROM source_query('select max(id) as N from orders')").await, "5");
    assert_eq!(row(&context, "SELECT count(*) FROM diff('dbo.orders')").await, "0");
    assert_eq!(row(&context, "SELECT sum(row_count) FROM redferry.shard_state").await, "5");
}

#[tokio::test]
async fn completion_knows_aliases_and_takes_any_text() {
    let work = Workdir::new();
    let mut session = session(&work, &work.path(work.bacpac(&orders(1))).display().to_string());
    session.execute(Statement::Sql(r#"CREATE VIEW people AS SELECT 1 AS name, 2 AS "order""#.into())).await.unwrap();
    let tables = "FROM source.dbo.orders o JOIN people AS p ON true";
    let cases = [
        (format!("SELECT n| {tables}"), 7, "name note"),
        (format!("SELECT o.| {tables}"), 9, "amount id note"),
        (format!("SELECT p.| {tables}"), 9, "\"order\" name"),
        ("SELECT * FROM SOURCE.DBO.O|".into(), 25, "orders"),
        ("SELECT * FROM pe|".into(), 14, "people"),
        ("SELECT row_hash_|".into(), 7, "row_hash_utf16("),
        ("SELECT 'pe|".into(), 10, ""),
    ];
    for (text, start, expected) in cases {
        let (at, found) = session.complete(&text.replace('|', ""), text.find('|').unwrap()).await;
        assert_eq!((at, found.join(" ").as_str()), (start, expected), "{text}");
    }
    let odd = "\u{feff}SELECT \"订\"\"单\".é, `a`.1 /* x */ FROM a.b.c.d.. -- y\n'z' $$ \"";
    for cursor in 0..odd.len() + 2 {
        let (start, found) = session.complete(odd, cursor).await;
        assert!(start <= cursor && (found.is_empty() || odd.is_char_boundary(start)), "{cursor}");
    }
}

#[tokio::test]
async fn a_callers_context_pushes_down_as_the_last_session_on_it_says() {
    let (server, work, context) = (TdsServer::start(&orders(5)), Workdir::new(), SessionContext::new());
    for pushdown in [true, false, true] {
        let mut settings = settings(&work, &server.url());
        settings.pushdown = pushdown;
        Session::new(settings).register(&context).await.unwrap();
        if !context.table_exist("late").unwrap() {
            row(&context, "CREATE VIEW late AS SELECT * FROM source.dbo.orders WHERE id > 3").await;
        }
        assert_eq!(row(&context, "SELECT sum(id) FROM late").await, "9");
        let sent = server.statements().pop().unwrap();
        assert_eq!((sent.contains("SUM("), sent.contains("WHERE")), (pushdown, pushdown), "{sent}");
    }
}
