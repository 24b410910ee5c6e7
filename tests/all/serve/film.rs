//! The live picture shows the engine's own records.

use serde_json::Value;

use super::Server;
use crate::support::assert_near;

fn number(item: &Value, field: &str) -> f64 {
    item[field].as_f64().unwrap()
}

#[test]
fn the_film_is_what_the_requests_flag_writes() {
    let server = Server::new();
    let film = server.json("/api/film?buckets=2");
    let flags = "run --set workload.buckets=2 --trials 1 --no-files --requests r.csv";
    server.sandbox.run(&flags.split(' ').collect::<Vec<_>>()).exits(0);
    let mut rows = csv::Reader::from_path(server.sandbox.path("r.csv")).unwrap();

    let shots = film["shots"].as_array().unwrap().iter();
    let shots: Vec<_> = shots.filter(|shot| number(shot, "arrives") >= number(&film, "start_s")).collect();
    assert_eq!(shots.len(), 2000);
    for (shot, row) in shots.iter().zip(rows.deserialize::<std::collections::HashMap<String, String>>()) {
        let row = row.unwrap();
        let logged = |column: &str| row[column].parse::<f64>().unwrap();
        assert_eq!(film["keys"][number(shot, "key") as usize], row["key"]);
        assert_eq!(film["machines"][number(shot, "machine") as usize].as_f64(), Some(logged("machine")));
        assert_eq!(number(shot, "cached_tokens"), logged("cached_tokens"));
        assert_near(number(shot, "arrives"), logged("arrival_s"), 1e-6);
        assert_near(number(shot, "starts") - number(shot, "arrives"), logged("wait_s"), 1e-6);
    }
    assert!(shots.iter().any(|shot| shot["overflowed"] == true));
}

#[test]
fn a_request_hits_exactly_when_the_picture_shows_its_entry_as_cached() {
    let film = Server::new().json("/api/film?buckets=128&fleet=calm");
    let mut expiries = std::collections::HashMap::new();
    let mut seen = [0, 0];
    for shot in film["shots"].as_array().unwrap() {
        let earlier = expiries.insert(shot["entry"].as_u64(), number(shot, "expires"));
        let is_cached = earlier.is_some_and(|expires| number(shot, "starts") < expires);
        if number(shot, "arrives") >= number(&film, "start_s") {
            assert_eq!(number(shot, "cached_tokens") > 0.0, is_cached, "{shot}");
            seen[usize::from(is_cached)] += 1;
        }
    }
    assert!(seen[0] > 100 && seen[1] > 100, "{seen:?}");
}
