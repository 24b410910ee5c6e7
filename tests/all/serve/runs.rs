//! Controls become scenarios, whose results are the command line's.

use serde_json::Value;

use super::{Server, current, texts};
use crate::support::{Sandbox, assert_mentions};

/// Runs both exports as a user would, and expects the result that the page was sent.
#[track_caller]
fn assert_exports_repeat(server: &Server, answer: &Value) {
    server.sandbox.write("saved/scenario.toml", answer["toml"].as_str().unwrap());
    let from_file =
        server.sandbox.run(&["run", "saved/scenario.toml", "--json", "--no-files"]).exits(0).json();
    assert_eq!(from_file["cells"], answer["result"]["cells"], "{}", answer["toml"]);
    if cfg!(unix) {
        let command = answer["command"].as_str().unwrap().replacen("prefixsim", "\"$0\"", 1);
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &format!("{command} --json --no-files"), env!("CARGO_BIN_EXE_prefixsim")]);
        let output = shell.current_dir(server.sandbox.path("")).output().unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap(), answer["result"], "{command}");
    }
}

#[test]
fn each_control_reaches_the_scenario_and_the_exports_repeat_it() {
    let server = Server::new();
    let answer = server.run(
        "rate=12.5&key=bucket&buckets=5&retention=24h&prompt=3,000&turns=4&idle=90+s&model=gpt-4.1&fleet=calm",
    );
    let (cell, workload) = (current(&answer), &answer["result"]["scenario"]["workload"][0]);
    assert_eq!(cell["settings"]["workload.buckets"], 5);
    assert_eq!(["model", "retention", "fleet"].map(|name| &cell["setup"][name]), ["gpt-4.1", "24h", "calm"]);
    assert_eq!(
        ["rpm", "prefix_tokens", "turns"].map(|name| workload[name].as_f64()),
        [12.5, 3e3, 4.0].map(Some)
    );
    assert_eq!(workload["think_time"].as_str().unwrap().parse(), "90s".parse::<prefixsim::units::Time>());
    assert_exports_repeat(&server, &answer);
    assert_exports_repeat(&server, &server.run("experiment=uuid-key&case=UUID+key&across=fleet"));
}

#[test]
fn every_experiment_opens_with_a_cell_for_each_point() {
    let server = Server::new();
    for name in prefixsim::Scenario::built_in().into_iter().map(|listing| listing.name) {
        let answer = server.run(&format!("experiment={name}"));
        assert_eq!(texts(&answer["points"], "id").len(), answer["result"]["cells"].as_array().unwrap().len());
        assert!(current(&answer)["requests"].as_u64() > Some(0), "{name}");
        assert!(texts(&answer["charts"], "id").contains(&"hit-and-latency"), "{name}");
    }
}

#[test]
fn the_charts_run_across_any_control() {
    let server = Server::new();
    for across in ["rate", "key", "buckets", "retention", "prompt", "turns", "idle", "fleet"] {
        let answer = server.run(&format!("experiment=uuid-key&turns=2&across={across}"));
        assert_eq!(answer["across"], across);
        let cells = answer["result"]["cells"].as_array().unwrap();
        assert!(cells.iter().any(|cell| cell["ttft_s"] != cells[0]["ttft_s"]), "{across} changes nothing");
    }
    assert_eq!(server.run("key=request")["across"], "key", "buckets mean nothing there");
}

#[test]
fn answers_gain_trials_until_they_have_them_all_and_are_then_remembered() {
    let server = Server::new();
    let first = server.run("experiment=uuid-key");
    let (mut seen, all) = (first["trials"].as_u64().unwrap(), first["all_trials"].as_u64().unwrap());
    assert!(seen < all);
    while seen < all {
        let trials = server.run(&format!("experiment=uuid-key&seen={seen}"))["trials"].as_u64().unwrap();
        assert!(trials > seen);
        seen = trials;
    }
    assert_eq!(server.run("experiment=uuid-key&case=UUID+key")["trials"], all);

    let chart = |file: &str| server.get(&format!("/api/chart?experiment=uuid-key&chart={file}"));
    assert!(chart("hit-and-latency.png").body.starts_with(b"\x89PNG"));
    assert_mentions(&chart("hit-and-latency.svg").text(), &["<svg", "UUID key"]);
    assert_eq!(chart("heat-map.svg").status, 400);
}

#[test]
fn a_model_without_the_chosen_retention_says_what_it_uses() {
    let answer = Server::new().run("model=gpt-5.6-terra&retention=in_memory");
    assert_eq!(current(&answer)["setup"]["retention"], "30m");
    assert_mentions(&answer["notes"].to_string(), &["does not offer `in_memory`", "`30m`"]);
}

#[test]
fn it_starts_from_a_users_file_with_its_own_fleet_and_log() {
    let sandbox = Sandbox::new();
    sandbox.run(&["run", "uuid-key", "--trials", "1", "--no-files", "--requests", "log.csv"]).exits(0);
    sandbox.write("team's/log.csv", sandbox.read("log.csv"));
    sandbox.write("team's/fitted.toml", "extends = 'calm'\nmachines = 7");
    let scenario = "model = 'gpt-5.2'\nretention = 'in_memory'\ntrials = 2\n\
                    workload = { trace = 'log.csv' }\nfleet = { profile = 'fitted.toml' }";
    sandbox.write("team's/our app.toml", scenario);
    let server = Server::start(sandbox, &["team's/our app.toml"]);

    let query = server.url.split_once('?').unwrap().1;
    let answer = server.run(&format!("{query}&across=fleet"));
    assert_eq!(current(&answer)["setup"]["machines"], 7);
    assert_eq!(texts(&answer["points"], "id"), ["busy", "calm", "fitted.toml"]);
    assert!(!texts(&answer["controls"], "id").contains(&"rate"), "the log sets the rate");
    assert_exports_repeat(&server, &answer);
}
