//! `prefixsim replay`, through the command line.

mod diagnosis;
pub(crate) mod formats;
mod lasting;
mod observed;
mod planted;
mod traffic;

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_mentions, assert_near};

fn replay(sandbox: &Sandbox, flags: &[&str]) -> Value {
    sandbox.run(&[&["replay", "log.csv", "--json", "--no-files"], flags].concat()).exits(0).json()
}

fn number(value: &Value, pointer: &str) -> f64 {
    value.pointer(pointer).and_then(Value::as_f64).unwrap_or_else(|| panic!("no number at {pointer}"))
}

/// The cases of the first model, best first.
fn ranked(result: &Value) -> Vec<&str> {
    let ranking = result["models"][0]["comparison"]["ranking"].as_array().unwrap();
    ranking
        .iter()
        .map(|cell| result["cells"][cell.as_u64().unwrap() as usize]["settings"]["case"].as_str().unwrap())
        .collect()
}

/// Rows of seconds, key and cached tokens, each of 5,000 tokens in and 100 out.
fn logged(rows: impl IntoIterator<Item = (u32, &'static str, u32)>) -> Sandbox {
    let rows = rows
        .into_iter()
        .map(|(at, key, cached)| format!("{at},gpt-5.2,{key},5000,{cached},100,{}\n", at % 100 + 1));
    let sandbox = Sandbox::new();
    sandbox.write(
        "log.csv",
        format!(
            "time_s,model,key,input_tokens,cached_tokens,output_tokens,ttft_s\n{}",
            rows.collect::<String>()
        ),
    );
    sandbox
}

/// Pairs of requests half a minute apart, of which the first finds the cache cold after 20 minutes.
fn cooling() -> Sandbox {
    logged((0..60).flat_map(|pair| [(pair * 1230, "secret-key", 0), (pair * 1230 + 30, "secret-key", 4096)]))
}

#[test]
fn rates_gaps_latency_and_cost_are_as_on_paper() {
    // One key every 2 s for 100 s, and another twice, exactly 5 minutes apart.
    let hot = (0..50).map(|n| (2 * n, "hot", if n == 0 { 0 } else { 4096 }));
    let result = replay(&logged(hot.chain([(0, "cold", 0), (300, "cold", 1024)])), &["--observed-only"]);
    let model = &result["models"][0];
    assert_eq!(model["key_rates"][0], json!({"label": "key 1", "mean_rpm": 10.0, "peak_rpm": 30}));
    assert_eq!(number(model, "/over_rate_share"), 35.0 / 52.0);
    let gaps: Vec<_> = model["idle_gaps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|gap| json!([gap["label"], gap["requests"], gap["hit_ratio"]]))
        .collect();
    assert_eq!(
        json!(gaps),
        json!([["first use", 2, 0.0], ["under 1 min", 49, 0.8192], ["5-10 min", 1, 0.2048]])
    );
    // 1, 1, 1, 3, 5 ... 99: the 26th, the 50th and the 52nd.
    assert_eq!(model["observed"]["ttft_s"], json!({"requests": 52, "p50": 47.0, "p95": 95.0, "p99": 99.0}));
    let cached = 49.0 * 4096.0 + 1024.0;
    assert_near(
        number(model, "/cost/usd"),
        ((260_000.0 - cached) * 1.75 + cached * 0.175 + 5200.0 * 14.0) / 1e6,
        1e-9,
    );
    assert_near(number(model, "/cost/usd_no_cache"), (260_000.0 * 1.75 + 5200.0 * 14.0) / 1e6, 1e-9);
    assert_eq!(result["cells"], json!([]));
}

#[test]
fn longer_retention_ranks_first_where_the_cache_goes_cold_unless_policy_forbids_it() {
    let (sandbox, exact) =
        (cooling(), ["--fleet", "calm", "--set", "fleet.stray=0", "--set", "cache.linger=0"]);
    let result = replay(&sandbox, &exact);
    assert_eq!(ranked(&result)[0], "same keys, 24h");
    assert_eq!(number(&result, "/models/0/comparison/gap/hit_ratio"), 0.0);
    assert_near(number(&result, "/models/0/comparison/gap/usd_per_1k_requests"), 0.0, 1e-9);
    let best = &result["cells"][number(&result, "/models/0/comparison/ranking/0") as usize];
    assert_near(number(best, "/hit_ratio/value"), 119.0 * 4096.0 / 600_000.0, 1e-9);

    let result = replay(&sandbox, &[&exact[..], &["--set", "deployment.cache_residency=region"]].concat());
    assert_eq!(ranked(&result)[0], "as logged");
    assert!(ranked(&result).iter().all(|case| !case.contains("24h")));
    assert_eq!(replay(&sandbox, &["--retention", "24h"])["cells"][0]["setup"]["retention"], "24h");
}

/// A sandbox with the log that the simulator writes for these workloads, and the result of that run.
fn simulated(model: &str, retention: &str, workloads: &str, flags: &[&str]) -> (Sandbox, Value) {
    let sandbox = Sandbox::new();
    let scenario =
        format!("model = '{model}'\nretention = '{retention}'\nwarmup = '0s'\nduration = '2h'\ntrials = 1");
    sandbox.write("hidden.toml", format!("{scenario}\nfleet.profile = 'calm'\nworkload = [{workloads}]"));
    let run = [&["run", "hidden.toml", "--requests", "log.csv", "--json", "--no-files"], flags].concat();
    let run = sandbox.run(&run).exits(0).json();
    (sandbox, run)
}

#[test]
fn a_log_that_the_simulator_wrote_is_simulated_back() {
    let turns = "rpm = 20, prefix_tokens = 3000, turns = 6, suffix_tokens = { median = 400, p95 = 2000 }";
    let tenants: String =
        (1..=12).map(|n| format!("{{ name = 'w{n}', rpm = {n}, prefix_tokens = {n}500 }},")).collect();
    let (old, new) = (("gpt-5.2", "in_memory"), ("gpt-5.6-sol", "30m"));
    for ((model, retention), workloads) in [
        (old, "{ rpm = 40, prefix_tokens = 6600, buckets = 64 }".to_owned()),
        (old, tenants),
        (old, format!("{{ {turns}, key = 'conversation' }}")),
        (old, format!("{{ {turns}, think_time = {{ median = '1m', p95 = '20m' }}, buckets = 4 }}")),
        (old, "{ rpm = 30, prefix_tokens = 9000, turns = 50, suffix_tokens = { median = 1500, p95 = 8000 }, compact = { at = 60000, to = 4000 }, key = 'conversation' }".to_owned()),
        (new, "{ rpm = 20, prefix_tokens = 3000, suffix_tokens = 900, breakpoints = ['prefix'] }".to_owned()),
        (new, format!("{{ {turns}, buckets = 3, breakpoints = ['prefix', 'last'] }}")),
    ] {
        let (sandbox, run) = simulated(model, retention, &workloads, &[]);
        let result = replay(&sandbox, &["--model", model, "--fleet", "calm", "--seed", "7", "--trials", "2"]);
        for tokens in ["input", "cached", "output"] {
            assert_eq!(result["observed"]["tokens"][tokens], run["cells"][0]["tokens"][tokens]);
        }
        let usd = number(&run, "/cells/0/usd_per_1k_requests/value");
        assert_near(number(&result, "/models/0/cost/usd_per_1k_requests"), usd, 1e-6);
        for (gap, tolerance) in [("hit_ratio", 0.015), ("ttft_p95_s", 0.1), ("usd_per_1k_requests", 0.03 * usd)] {
            let gap = number(&result, &format!("/models/0/comparison/gap/{gap}"));
            assert!(gap.abs() < tolerance, "{gap} for {workloads}");
        }
    }
}

#[test]
fn a_saving_does_not_outrank_a_bad_tail() {
    let workload = "{ rpm = 30, prefix_tokens = 6600, turns = 3, buckets = 1 }";
    let (sandbox, _) = simulated("gpt-5.2", "in_memory", workload, &["--set", "fleet.profile=busy"]);
    let ran = sandbox.run(&["replay", "log.csv", "--fleet", "busy", "--trials", "2", "--no-files"]).exits(0);
    assert_mentions(&ran.stdout, &["1. a key per conversation", "will do, \"", "costs only"]);
}

#[test]
fn a_prefix_that_was_not_marked_is_tried_with_a_breakpoint() {
    let (sandbox, _) = simulated("gpt-5.6-sol", "30m", "{ rpm = 10, prefix_tokens = 6600 }", &[]);
    let result = replay(&sandbox, &["--model", "gpt-5.6-sol", "--prefix-tokens", "6600", "--trials", "1"]);
    assert_eq!(number(&result, "/cells/0/hit_ratio/value"), 0.0);
    assert_eq!(ranked(&result)[0], "same keys, 30m, prefix marked");
}

#[test]
fn the_order_of_the_rows_changes_nothing() {
    let (sandbox, _) =
        simulated("gpt-5.2", "in_memory", "{ rpm = 5, prefix_tokens = 3000, turns = 4, buckets = 9 }", &[]);
    let flags = ["--trials", "1", "--show-keys"];
    let (forward, text) = (replay(&sandbox, &flags), sandbox.read("log.csv"));
    let mut lines: Vec<_> = text.lines().collect();
    lines[1..].reverse();
    sandbox.write("log.csv", lines.join("\n"));
    assert!(replay(&sandbox, &flags) == forward);
    assert!(forward["models"][0]["key_rates"][0]["label"].as_str().unwrap().starts_with("bucket "));
}

#[test]
fn a_tail_that_moves_under_a_steady_hit_ratio_is_pointed_out() {
    let rows: String =
        (0..=240).map(|n| format!("{},k,5000,4096,9,{}\n", 15 * n, if n > 200 { 40 } else { 2 })).collect();
    let log = format!("time_s,key,input_tokens,cached_tokens,output_tokens,ttft_s\n{rows}");
    let ran = Sandbox::new().pipe(&["replay", "-", "--observed-only", "--no-files"], log).exits(0);
    let rows = ["0–10 min 4 81.9% 2.00 s", "key 1 4.02 4"];
    assert_mentions(
        &ran.stdout,
        &[&rows[..], &["no fall in the hit ratio: TTFT p95 is 40.0 s at 50–60 min"]].concat(),
    );
}

#[test]
fn copies_multiply_the_traffic_but_the_log_is_checked_at_its_own_rate() {
    let result = replay(&cooling(), &["--copies", "5", "--trials", "1"]);
    let comparison = &result["models"][0]["comparison"];
    let requests = |cell: &Value| &result["cells"][cell.as_u64().unwrap() as usize]["requests"];
    assert_eq!([requests(&comparison["as_logged"]), requests(&comparison["baseline"])], [120, 600]);
    assert!(comparison["ranking"].as_array().unwrap().iter().all(|cell| requests(cell) == 600));
}

const MIXED: &str = "time_s,model,input_tokens,cached_tokens,output_tokens\n\
                     0,gpt-4o-2024-08-06,2000,0,1\n5,GPT-4o,2000,1920,2\n9,azure/gpt-5.2,3000,2048,3\n12,</script>,100,0,4\n";

#[test]
fn a_log_is_split_by_model() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", MIXED);
    let result = replay(&sandbox, &[]);
    let models: Vec<_> = (0..3)
        .map(|n| &result["models"][n])
        .map(|m| json!([m["model"], m["observed"]["requests"], m["comparison"].is_object()]))
        .collect();
    assert_eq!(json!(models), json!([["gpt-4o", 2, true], ["gpt-5.2", 1, true], ["script>", 1, false]]));
    assert_eq!(result["observed"]["tokens"], json!({"input": 7100, "cached": 3968, "output": 10}));
    assert_eq!(replay(&sandbox, &["--model", "gpt-4o"])["observed"]["requests"], 2);
    sandbox.run(&["replay", "log.csv", "--model", "gpt-5.4"]).refuses(&["several models", "gpt-5.2"]);
    sandbox.run(&["replay", "log.csv"]).exits(0);
    assert!(sandbox.path("output/replay-log/model-2-key-rates.png").exists());

    sandbox.write(
        "s.toml",
        "model = 'gpt-4o'\nretention = 'in_memory'\ntrials = 1\nworkload = { trace = 'log.csv' }",
    );
    let run = sandbox.run(&["run", "s.toml", "--json", "--no-files"]).exits(0);
    assert_eq!(run.json()["cells"][0]["tokens"]["input"], 4000);
    assert_mentions(&run.stderr, &["3 models", "1920 tokens is inferred"]);
}

#[test]
fn with_no_sign_of_a_prefix_it_shows_the_log_and_asks() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", "Stamp,In,Out\n0,3000,5\n20000,3100,5\n");
    let columns = ["--column", "time_ms=Stamp", "--column", "input=In", "--column", "output=Out"];
    let asked = sandbox.run(&[&["replay", "log.csv", "--no-files"], &columns[..]].concat()).exits(0);
    assert_mentions(&asked.stdout, &["2 requests over 20 s", "hit ratio is unknown", "--prefix-tokens"]);
    let result = replay(
        &sandbox,
        &[&columns[..], &["--prefix-tokens", "2048", "--fleet", "calm", "--set", "fleet.stray=0"]].concat(),
    );
    assert_near(number(&result, "/cells/0/hit_ratio/value"), 2048.0 / 6100.0, 1e-9);
    assert_eq!(result["observed"]["hit_ratio"], Value::Null);
}

#[test]
fn the_report_tells_the_story_and_keeps_keys_out() {
    let sandbox = cooling();
    let ran = sandbox.run(&["replay", "log.csv", "--out", "out"]).exits(0);
    assert_mentions(
        &ran.stdout,
        &[
            "After pauses of 20 min or more",
            "observed simulated gap",
            "same keys, 24h",
            "Extended retention is taken at its best",
            "misses the log",
        ],
    );
    assert_mentions(&ran.stderr, &["4096 tokens is inferred", "names no retention"]);
    let files = [
        "report.html",
        "results.json",
        "results.csv",
        "over-time.svg",
        "key-rates.svg",
        "idle-gaps.svg",
        "hit-and-latency.svg",
    ];
    assert!(files.iter().all(|file| !sandbox.read(&format!("out/{file}")).contains("secret")));
    let result: prefixsim::replay::ReplayResult =
        serde_json::from_str(&sandbox.read("out/results.json")).unwrap();
    assert_eq!(json!(result), replay(&sandbox, &["--threads", "1"]));
}

#[test]
fn bad_flags_are_named() {
    let sandbox = cooling();
    for (flags, words) in [
        (["--column", "time"], &["--column time", "FIELD=HEADER"][..]),
        (["--model", "gpt-52"], &["--model", "did you mean"]),
        (["--retention", "1h"], &["--retention", "in_memory"]),
        (["--fleet", "bussy"], &["--fleet", "busy"]),
        (["--copies", "0"], &["--copies"]),
        (["--set", "sweep.workload.buckets=[1,2]"], &["prefixsim run"]),
        (["--set", "workload.block_tokens=16"], &["--block-tokens"]),
    ] {
        sandbox.run(&[&["replay", "log.csv"], &flags[..]].concat()).refuses(words);
    }
    sandbox.run(&["replay", "missing.csv"]).refuses(&["cannot read missing.csv"]);
    assert!(!sandbox.path("output").exists());
}
