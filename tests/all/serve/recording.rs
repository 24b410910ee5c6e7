//! The live picture shows the engine's own records.

use serde_json::Value;

use super::Server;
use crate::support::{assert_mentions, assert_near};

fn number(item: &Value, field: &str) -> f64 {
    item[field].as_f64().unwrap()
}

#[test]
fn the_recording_is_what_the_requests_flag_writes() {
    let server = Server::new();
    let recording = server.json("/api/recording?buckets=2");
    let flags = "run --set workload.buckets=2 --trials 1 --no-files --requests r.csv";
    server.sandbox.run(&flags.split(' ').collect::<Vec<_>>()).exits(0);
    let mut rows = csv::Reader::from_path(server.sandbox.path("r.csv")).unwrap();

    let requests = recording["requests"].as_array().unwrap().iter();
    let requests: Vec<_> =
        requests.filter(|request| number(request, "arrives") >= number(&recording, "start_s")).collect();
    assert_eq!(requests.len(), 2000);
    for (request, row) in requests.iter().zip(rows.deserialize::<std::collections::HashMap<String, String>>())
    {
        let row = row.unwrap();
        let logged = |column: &str| row[column].parse::<f64>().unwrap();
        assert_eq!(recording["keys"][number(request, "key") as usize], row["key"]);
        assert_eq!(
            recording["machines"][number(request, "machine") as usize].as_f64(),
            Some(logged("machine"))
        );
        assert_eq!(number(request, "cached_tokens"), logged("cached_tokens"));
        assert_near(number(request, "arrives"), logged("arrival_s"), 1e-6);
        assert_near(number(request, "starts") - number(request, "arrives"), logged("wait_s"), 1e-6);
    }
    assert!(requests.iter().any(|request| request["overflowed"] == true));
}

#[test]
fn a_request_hits_exactly_when_the_picture_shows_its_entry_as_cached() {
    let recording = Server::new().json("/api/recording?buckets=128&fleet=calm");
    let mut expiries = std::collections::HashMap::new();
    let mut seen = [0, 0];
    for request in recording["requests"].as_array().unwrap() {
        let earlier = expiries.insert(request["entry"].as_u64(), number(request, "expires"));
        let is_cached = earlier.is_some_and(|expires| number(request, "starts") < expires);
        // Copies from before the trial are not drawn, and can linger for an hour.
        let may_be_inherited = earlier.is_none() && number(request, "starts") < 3600.0;
        if number(request, "arrives") >= number(&recording, "start_s") && !may_be_inherited {
            assert_eq!(number(request, "cached_tokens") > 0.0, is_cached, "{request}");
            seen[usize::from(is_cached)] += 1;
        }
    }
    assert!(seen[0] > 100 && seen[1] > 100, "{seen:?}");
}

#[test]
fn a_prompt_is_shown_as_stored_only_if_a_later_request_could_hit_it() {
    let server = Server::new();
    for (query, is_stored) in
        [("minimum&prompt=1023", false), ("minimum&prompt=1024", true), ("timestamp&volatile.at=100", false)]
    {
        let recording = server.json(&format!("/api/recording?step={query}"));
        let mut requests = recording["requests"].as_array().unwrap().iter();
        assert_eq!(
            requests.any(|request| number(request, "expires") > number(request, "starts")),
            is_stored,
            "{query}"
        );
        assert_eq!(
            recording["storage"].as_str().unwrap().contains("fewer than 1,024"),
            !is_stored,
            "{query}"
        );
    }
}

#[test]
fn a_copy_that_outlasts_the_documented_minutes_is_explained() {
    let recording = Server::new().json("/api/recording?buckets=512&fleet=calm");
    let requests = recording["requests"].as_array().unwrap();
    for request in requests {
        assert_eq!(
            request["lingers"],
            number(request, "expires") - number(request, "starts") > 600.0,
            "{request}"
        );
    }
    assert!(requests.iter().any(|request| request["lingers"] == true));
    assert_mentions(recording["storage"].as_str().unwrap(), &["5% of copies linger", "1 h"]);
}
