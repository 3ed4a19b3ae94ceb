//! The live page's server, the metrics and the log. `tests/outside/test_pages.py` has the page in a browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use redferry_testkit::{Fault, TdsServer};
use serde_json::{Value, json};

use crate::harness::{Run, Service, Workdir, await_line, orders, read, wait_until, write};

pub struct Page {
    address: String,
    token: String,
}

impl Page {
    fn at(line: &str) -> Self {
        let (address, token) = line.split_once("http://").unwrap().1.trim().split_once('/').unwrap();
        Self { address: address.into(), token: token.replace("#token=", "Authorization: Bearer ") }
    }

    pub fn served_in(work: &Workdir, flags: &[&str]) -> (Self, Service) {
        let (mut ui, mut line) = (Service(work.spawn(&[&["ui"], flags].concat())), String::new());
        BufReader::new(ui.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        (Self::at(&line), ui)
    }

    /// The status, and the rest of the answer.
    fn ask(&self, request: &str, headers: &[&str], body: &str) -> (u16, String) {
        let own_host = format!("Host: {}", self.address);
        let host = Some(own_host.as_str()).filter(|_| !headers.iter().any(|header| header.starts_with("Host")));
        let headers: String = headers.iter().copied().chain(host).map(|header| format!("{header}\r\n")).collect();
        let (mut socket, mut answer) = (TcpStream::connect(&self.address).unwrap(), String::new());
        let length = body.len();
        let request =
            format!("{request} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {length}\r\n\r\n{body}");
        socket.write_all(request.as_bytes()).and_then(|()| socket.read_to_string(&mut answer)).unwrap();
        (answer[9..12].parse().unwrap(), answer)
    }

    pub fn view(&self, has_token: bool) -> Value {
        let (_, answer) = self.ask("GET /api/board", &[self.token.as_str()][..usize::from(has_token)], "");
        serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap()
    }
}

#[test]
fn a_live_run_is_shown_to_all_on_loopback_and_steered_only_with_the_token() {
    let (server, work) = (TdsServer::start(&orders(600)), Workdir::new());
    let stall = server.inject(Fault::stall_after(50).matching("[note]").nth(3));
    let watching = ["--ui", "--metrics", "127.0.0.1:0", "--wave", "first"];
    let mut child =
        work.spawn(&[&["migrate", &server.url(), "--shard-rows", "100", "--connections", "1"], &watching[..]].concat());
    let page = Page::at(&await_line(&mut child, "live page"));
    let metrics = Page::at(&await_line(&mut child, "metrics"));
    stall.wait_until_fired();
    wait_until(|| page.view(false)["board"]["tables"][0]["shards"] == "ddrppp");
    let view = page.view(false);
    let table = &view["board"]["tables"][0];
    assert_eq!(
        json!([view["is_live"], table["phase"], table["wave"], view["board"]["bottleneck"].is_string()]),
        json!([true, "reading", "first", true])
    );
    let (_, text) = metrics.ask("GET /metrics", &["Host: prometheus"], "");
    for line in ["redferry_running 1", "redferry_shards{state=\"done\"} 2", "redferry_rows_read_total 200"] {
        assert!(text.contains(line), "{text}");
    }
    assert_eq!(metrics.ask("GET /api/board", &[], "").0, 404);

    let (pause, own_origin) = (r#""pause""#, format!("Origin: http://{}", page.address));
    let steer = |headers: &[&str], order| page.ask("POST /api/steer", headers, order).0;
    assert_eq!(page.ask("GET /", &["Host: rebound.example"], "").0, 403);
    assert_eq!(page.ask("GET /metrics", &["Host: localhost.example:80"], "").0, 403);
    assert_eq!(page.ask("GET /", &["Host: localhost:8000"], "").0, 200);
    assert_eq!(steer(&[&page.token, "Origin: http://other.example"], pause), 403);
    assert_eq!([steer(&[], pause), steer(&["Authorization: Bearer "], pause)], [401, 401]);
    assert_eq!(steer(&[&format!("Authorization: Bearer {}", "0".repeat(32))], pause), 401);
    assert_eq!([steer(&[&page.token], "stop"), steer(&[&page.token], r#"{"limit":{"connections":5000}}"#)], [400, 409]);
    assert_eq!(page.view(true)["pace"]["paused"], false);
    assert_eq!(steer(&[&page.token, &own_origin], pause), 204);
    work.run(&["status"]).says(&["paused"]);

    let (beside, _ui) = Page::served_in(&work, &[]);
    assert_eq!(beside.ask("POST /api/steer", &[&beside.token], r#""resume""#).0, 204);
    stall.release();
    Run::of(child).exits(0);
    let view = beside.view(false);
    assert_eq!(
        json!([view["is_live"], view["board"]["ending"]["ok"], view["board"]["progress"]]),
        json!([false, true, 1.0])
    );
    work.run(&["ui", "--port", beside.address.rsplit(':').next().unwrap()]).refuses(&["cannot listen on"]);
}

#[test]
fn the_values_of_differing_rows_take_the_token() {
    let work = Workdir::new();
    let (page, _ui) = Page::served_in(&work, &[]);
    assert_eq!((&page.view(true)["board"]["verb"], work.path(".redferry").exists()), (&json!(""), false));
    work.migrate(work.bacpac(&orders(10)), &[]).exits(0);
    let file = &work.files("warehouse", ".parquet")[0];
    write(file, &read(file).slice(1, 9));
    work.run(&["verify", "--rows"]).exits(1);
    let values = |has_token| page.view(has_token)["board"]["differences"][0]["values"].clone();
    assert_eq!(
        [values(false), values(true)],
        [json!([]), json!([["id", "1"], ["note", "订单 1"], ["amount", "0.25"]])]
    );
    assert_eq!(page.view(false)["board"]["tables"][0]["phase"], "different");
}

#[test]
fn the_log_has_spans_from_the_run_to_the_shard() {
    let (server, work) = (TdsServer::start(&orders(200)), Workdir::new());
    let run = work.run(&["migrate", &server.url(), "--shard-rows", "100", "--log-file", "-"]).exits(0);
    let lines: Vec<Value> = run.stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let spans = json!([{"name": "run", "verb": "migrate"}, {"name": "table", "table": "dbo.orders"}, {"name": "shard", "shard": 1}]);
    assert!(lines.iter().any(|line| line["spans"] == spans && line["rows"] == 100), "{}", run.stderr);
    assert!(lines.iter().any(|line| line["message"] == "close" && line["span"]["name"] == "shard"), "{}", run.stderr);
    work.run(&["verify", "--tables", "missing", "--log-file", "run.log"]).exits(2);
    assert!(std::fs::read_to_string(work.path("run.log")).unwrap().contains(r#""level":"ERROR""#));
    work.run(&["status", "--log-file", "nowhere/run.log"]).refuses(&["cannot write the log nowhere/run.log"]);
}
