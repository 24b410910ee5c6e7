//! What the server refuses, and that it keeps answering.

use std::net::TcpListener;

use super::{Server, current};
use crate::support::{Sandbox, assert_mentions};

#[test]
fn it_answers_this_machine_only() {
    let server = Server::new();
    assert!(server.url.starts_with("http://127.0.0.1:"));
    let own_origin = format!("Origin: http://{}\r\n", server.host);
    for headers in ["", "Host: localhost:9\r\n", &own_origin, "Sec-Fetch-Site: cross-site\r\n"] {
        assert_eq!(server.get_with("/", headers).status, 200, "{headers}");
    }
    for (headers, word) in [
        ("Host: other.example\r\n", "Host"),
        ("Host: localhost.other.example:80\r\n", "Host"),
        ("Origin: http://other.example\r\n", "Origin"),
        ("Origin: http://127.0.0.1:9\r\n", "Origin"),
        ("Origin: null\r\n", "Origin"),
        ("Sec-Fetch-Site: cross-site\r\n", "another site"),
    ] {
        let reply = server.get_with("/api/run", headers);
        assert_eq!(reply.status, 403, "{headers}");
        assert_mentions(&reply.text(), &[word]);
    }
}

#[test]
fn the_whole_page_is_embedded_and_may_load_nothing_else() {
    let server = Server::new();
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/serve/page")).unwrap() {
        let file = file.unwrap();
        let reply = server.get(&format!("/{}", file.file_name().display()).replace("index.html", ""));
        assert_eq!(reply.body, std::fs::read(file.path()).unwrap(), "{file:?}");
        assert_mentions(&reply.head, &["content-security-policy: default-src 'self'"]);
    }
}

#[test]
fn a_request_cannot_name_a_file() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init", "mine.toml"]).exits(0);
    sandbox.write("fleet.toml", "extends = 'calm'");
    let server = Server::start(sandbox, &[]);
    assert_eq!(server.get("/mine.toml").status, 404);
    server.refuses("experiment=mine.toml", &["no experiment `mine.toml`"]);
    server.refuses("fleet=fleet.toml", &["Fleet", "not on offer"]);
    server.refuses("model=fleet.toml", &["Model", "not on offer"]);
    assert_eq!(current(&server.run("provider=fleet.toml"))["setup"]["provider"], "azure");
    server.refuses("trace=mine.toml", &["no control `trace`"]);
}

#[test]
fn bad_and_oversized_settings_are_refused_with_the_cause() {
    let server = Server::new();
    server.refuses("rate=100000", &["Requests a minute", "too large for the page"]);
    server.refuses("rate=1,5", &["Requests a minute", "`1,5` is not a number"]);
    server.refuses("rate=nan", &["not a number"]);
    server.refuses("buckets=0", &["Buckets"]);
    server.refuses("prompt=9000000", &["Prompt length", "is over the"]);
    server.refuses("turns=2&idle=soon", &["Idle gaps"]);
    server.refuses("bukets=2", &["did you mean `buckets`"]);
    server.refuses("across=colour", &["cannot run across `colour`"]);
    server.refuses("workload=nobody", &["Workload", "not on offer"]);
    server.refuses(&"rate=1&".repeat(100), &["too long"]);
    assert!(current(&server.run("rate=1"))["requests"].as_u64() > Some(0));
}

#[test]
fn long_runs_hold_up_no_first_answer_and_stop_when_the_page_hangs_up() {
    let server = Server::new();
    let long = [310, 320, 330].map(|rate| server.send(&format!("/api/run?rate={rate}&round=99"), ""));
    assert_eq!(server.run("")["round"], 0);
    drop(long);
    // This needs the place of one of the three. Had that one run to its end, it would be remembered.
    server.run("experiment=uuid-key&round=1");
    for rate in [310, 320, 330] {
        assert_eq!(server.run(&format!("rate={rate}"))["round"], 0);
    }
}

#[test]
fn a_busy_port_and_a_bad_scenario_stop_it_at_the_start() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let sandbox = Sandbox::new();
    sandbox.run(&["serve", "--no-open", "--port", &port]).refuses(&[&port, "already in use", "--port 0"]);
    sandbox.run(&["serve", "--no-open", "--port", &port, "uuid-keys"]).refuses(&["did you mean `uuid-key`"]);
}
