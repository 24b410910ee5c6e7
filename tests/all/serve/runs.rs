//! Controls become scenarios, whose results are the command line's.

use serde_json::{Value, json};

use super::{Server, control, current, texts};
use crate::support::{Sandbox, assert_mentions};

/// Runs both exports as a user would, and expects the result that the page was sent.
#[track_caller]
fn assert_exports_repeat(server: &Server, answer: &Value) {
    server.sandbox.write("saved/scenario.toml", answer["toml"].as_str().unwrap());
    let from_file =
        server.sandbox.run(&["run", "saved/scenario.toml", "--json", "--no-files"]).exits(0).json();
    assert_eq!(from_file["cells"], answer["result"]["cells"], "{}", answer["toml"]);
    assert_eq!(server.shell(answer["command"].as_str().unwrap()), answer["result"]);
}

#[test]
fn each_control_reaches_the_scenario_and_the_exports_repeat_it() {
    let server = Server::new();
    let answer = server.last(
        "experiment=minimum-prefix&across=buckets&rate=2.5&key=bucket&buckets=5&retention=24h&prompt=3,000&turns=4&idle=90+s&model=gpt-4.1&fleet=calm",
    );
    let (cell, workload) = (current(&answer), &answer["result"]["scenario"]["workload"][0]);
    assert_eq!(cell["settings"]["workload.buckets"], 5);
    assert_eq!(["model", "retention", "fleet"].map(|name| &cell["setup"][name]), ["gpt-4.1", "24h", "calm"]);
    assert_eq!(
        ["rpm", "prefix_tokens", "turns"].map(|name| workload[name].as_f64()),
        [2.5, 3e3, 4.0].map(Some)
    );
    assert_eq!(workload["think_time"].as_str().unwrap().parse(), "90s".parse::<prefixsim::units::Time>());
    assert_exports_repeat(&server, &answer);
    assert_exports_repeat(&server, &server.last("experiment=uuid-key&case=UUID+key&across=retention"));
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
    assert_eq!(server.run("key=request&across=buckets")["across"], "retention", "buckets mean nothing there");
}

#[test]
fn answers_are_refined_until_they_have_all_trials_and_are_then_remembered() {
    let server = Server::new();
    let mut answer = server.run("experiment=timestamp");
    assert_mentions(answer["progress"].as_str().unwrap(), &["Refining", "of 40 trials"]);
    while !answer["progress"].is_null() {
        let next =
            server.run(&format!("experiment=timestamp&round={}", answer["round"].as_u64().unwrap() + 1));
        assert!(current(&next)["requests"].as_u64() > current(&answer)["requests"].as_u64());
        answer = next;
    }
    assert_eq!(current(&answer)["trials"], 40);
    assert_eq!(server.run("experiment=timestamp&volatile.at=5000")["progress"], Value::Null);
}

#[test]
fn the_first_answer_of_a_large_run_has_the_chosen_point_and_little_else() {
    let answer = Server::new().run("rate=1k&buckets=64&retention=24h");
    assert_eq!(current(&answer)["settings"], json!({ "retention": "24h", "workload.buckets": 64 }));
    let cells = answer["result"]["cells"].as_array().unwrap();
    assert!(cells.iter().map(|cell| cell["requests"].as_u64().unwrap()).sum::<u64>() < 150_000);
    assert!(answer["progress"].is_string() && answer["lines"][0]["readings"][0].is_null());
}

#[test]
fn a_pin_compares_five_figures_and_the_saved_chart_has_it_with_the_inputs() {
    let server = Server::new();
    let query = "experiment=uuid-key&prompt=2000&pin=experiment%3Duuid-key";
    let (answer, pinned) = (server.last(query), server.last("experiment=uuid-key"));
    let reference = &answer["reference"];
    assert_eq!(reference["settings"], "Prompt length 6,600");
    assert_eq!(reference["reading"], pinned["reading"]);
    let labels = texts(&reference["differences"], "label");
    assert_eq!(labels, ["Hit ratio", "TTFT p95", "Median", "Overflow", "Cost per 1,000"]);
    let [now, was] = [&answer, &pinned].map(|answer| current(answer)["hit_ratio"]["value"].as_f64().unwrap());
    let change = format!("−{:.1} points", (was - now) * 100.0);
    assert_mentions(texts(&reference["differences"], "change")[0], &[&change]);

    let chart = |file: &str| server.get(&format!("/api/chart?{query}&chart={file}"));
    assert!(chart("explorer.png").body.starts_with(b"\x89PNG"));
    assert_mentions(
        &chart("explorer.svg").text(),
        &["Chosen: Case stable key", "pinned", "6,600", "2,000", "gpt-5.2"],
    );
    assert_mentions(
        &chart(&format!("{}.svg", texts(&answer["charts"], "id")[1])).text(),
        &["<svg", "UUID key"],
    );
    assert_eq!(chart("heat-map.svg").status, 400);

    let lost = server.last("experiment=uuid-key&pin=experiment%3Dgone");
    assert_mentions(&lost["notes"].to_string(), &["The pin is dropped", "`gone`"]);
}

#[test]
fn every_caveat_of_the_result_is_shown() {
    let answer = Server::new().run("retention=24h&rate=2");
    let caveats = current(&answer)["caveats"].as_array().unwrap();
    assert!(caveats.len() >= 2, "{caveats:?}");
    for caveat in caveats {
        let message = caveat["message"].as_str().unwrap();
        let shown = answer["caveats"].as_array().unwrap();
        assert!(
            shown.iter().any(|text| text.as_str().unwrap().contains(&message[1..])),
            "{message} in {shown:?}"
        );
    }
}

#[test]
fn the_advice_is_what_plan_chooses_and_the_controls_can_follow_it() {
    let sandbox = Sandbox::new();
    let workload = "workload = { rpm = 40, prefix_tokens = 6000, key = 'request' }";
    sandbox.write(
        "mine.toml",
        format!(
            "model = 'gpt-4o'\nprovider = 'openai'\ntrials = 4\nduration = '1h'\nwarmup = '10m'\n{workload}"
        ),
    );
    let server = Server::start(sandbox, &["mine.toml"]);
    let advice = server.json("/api/plan?rate=50");
    let chosen = &server.shell(advice["command"].as_str().unwrap())["recommendation"]["settings"];
    let buckets = chosen["workload.buckets"].to_string();
    assert_mentions(advice["verdict"].as_str().unwrap(), &[&format!("{buckets} buckets")]);

    let settings = advice["settings"].as_object().unwrap().iter();
    let query: String = settings.map(|(id, text)| format!("&{id}={}", text.as_str().unwrap())).collect();
    let followed = server.last(&format!("rate=50{query}"));
    assert_eq!(control(&followed, "buckets")["value"]["id"], buckets);
    assert_eq!(control(&followed, "key")["value"]["id"], "bucket");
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
    let answer = server.last(&format!("{query}&across=fleet"));
    assert_eq!(current(&answer)["setup"]["machines"], 7);
    assert!(
        ["busy", "calm", "fitted.toml"].iter().all(|fleet| texts(&answer["points"], "id").contains(fleet))
    );
    assert!(!texts(&answer["controls"], "id").contains(&"rate"), "the log sets the rate");
    assert_exports_repeat(&server, &answer);
}
