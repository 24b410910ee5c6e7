//! Plans for logs, which must agree with the log before they claim anything.

use serde_json::json;

use super::{bill, number, plan_in, report_of, tried};
use crate::support::{Sandbox, assert_mentions, assert_near};

/// A sandbox with `log.csv`, the requests of one simulated trial.
fn logged(scenario: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", format!("retention = 'in_memory'\ntrials = 1\nduration = '30m'\n{scenario}"));
    sandbox.run(&["run", "s.toml", "--requests", "log.csv", "--no-files"]).exits(0);
    sandbox
}

const JSON: &str = "--trials 4 --json --no-files";

#[test]
fn sharing_across_keys_that_the_log_never_showed_is_not_assumed() {
    let sandbox = logged(
        "model = 'gpt-4o'\nfleet.profile = 'calm'\n\
         workload = { rpm = 40, prefix_tokens = 1500, tenants = 30, tenant_tokens = 10000, key = 'tenant' }",
    );
    let plan = plan_in(&sandbox, &format!("log.csv --model gpt-4o {JSON}")).exits(0).json();
    assert_eq!(plan["recommendation"]["settings"]["workload.key"], "logged");
}

#[test]
fn a_fleet_is_fitted_and_no_target_is_met_on_a_simulation_that_misses_the_log() {
    let sandbox = logged(
        "model = 'gpt-5.2'\nworkload = { rpm = 40, prefix_tokens = 8000, buckets = 4 }\n\
         fleet = { profile = 'calm', machines = 2000, stray = 0.5, overhead = { median = '7s', p95 = '15s' } }",
    );
    let fitted = plan_in(&sandbox, &format!("log.csv --p95 5s --hit-ratio 90% {JSON}")).exits(1).json();
    assert_near(number(&fitted["today"]["hit_ratio"]["value"]), 0.48, 0.06);
    assert_near(number(&fitted["today"]["ttft_s"]["p95"]["value"]), 15.0, 2.0);
    assert_eq!(fitted["observed"]["hit_ratio"]["agrees"], true);
    assert_mentions(&report_of(&fitted), &["Nothing meets the targets", "observed", "simulated"]);

    let calm =
        plan_in(&sandbox, &format!("log.csv --fleet calm --p95 5s --hit-ratio 90% {JSON}")).exits(1).json();
    assert!(number(&calm["nearest"]["hit_ratio"]["value"]) > 0.9 && calm["recipe"].is_null());
    assert_mentions(&report_of(&calm), &["No target can be called met", "in the log against"]);
    let aimless = plan_in(&sandbox, &format!("log.csv --fleet calm {JSON}")).exits(0).json();
    assert_mentions(&report_of(&aimless), &["Change nothing on this evidence"]);

    // The fitted fleet is stored with the plan.
    sandbox.write("results.json", fitted.to_string());
    let again = plan_in(&sandbox, &format!("results.json --p95 5s --hit-ratio 90% {JSON}")).exits(1).json();
    assert_eq!(again["today"]["tokens"], fitted["today"]["tokens"]);
}

#[test]
fn what_was_inferred_is_among_the_assumptions() {
    // Ten conversations take turns, each prompt 300 tokens longer than its last.
    let row = |n: u32| {
        let input = 5000 + n % 10 * 7000 + n / 10 * 300;
        let cached = if n < 10 { 0 } else { (input - 300) / 128 * 128 };
        format!("{},gpt-5.2,{input},{cached},200\n", n * 6)
    };
    let sandbox = Sandbox::new();
    let header = "time_s,model,input_tokens,cached_tokens,output_tokens\n".to_owned();
    sandbox.write("log.csv", header + &(0..200).map(row).collect::<String>());
    let plan = plan_in(&sandbox, &format!("log.csv {JSON}")).exits(0).json();
    assert!(
        plan["assumptions"].as_array().unwrap().iter().any(|known| known["name"] == "trace.conversations")
    );
    assert_mentions(&report_of(&plan), &["also rests on what was inferred from the log"]);
}

/// Half an hour at 30 RPM, with the key that `key` gives each request.
fn log(header: &str, key: impl Fn(u32) -> u32) -> String {
    let row = |n: u32| format!("{},gpt-5.2,secret-{},6100,100\n", n * 2, key(n));
    format!("time_s,model,prompt_cache_key,{header},output_tokens\n") + &(0..900).map(row).collect::<String>()
}

#[test]
fn a_log_is_planned_from_a_file_or_a_pipe() {
    let sandbox = Sandbox::new();
    sandbox.write("uuid.csv", log("input_tokens", |n| n)).write("odd.csv", log("Size", |n| n % 4));
    plan_in(&sandbox, "uuid.csv").refuses(&["uuid.csv", "--prefix-tokens"]);
    let flags = format!("--prefix-tokens 6000 --fleet calm {JSON}");
    let ran = plan_in(&sandbox, &format!("uuid.csv {flags}")).exits(0);
    assert!(!ran.stdout.contains("secret"));
    let plan = ran.json();
    assert_eq!(number(&plan["today"]["hit_ratio"]["value"]), 0.0);
    assert!(number(&plan["recommendation"]["hit_ratio"]["value"]) > 0.9);
    assert!(!tried(&plan, "workload.key").contains(&&json!("logged")), "those are a key for each request");

    let args: Vec<&str> = ["plan", "-"].into_iter().chain(flags.split(' ')).collect();
    let piped = sandbox.pipe(&args, sandbox.read("uuid.csv")).exits(0).json();
    assert_eq!(piped["recommendation"], plan["recommendation"]);

    let odd = plan_in(&sandbox, &format!("odd.csv --column input_tokens=Size {flags}")).exits(0).json();
    assert!(tried(&odd, "workload.key").contains(&&json!("logged")));
    let more = plan_in(&sandbox, &format!("uuid.csv --copies 3 {flags}")).exits(0).json();
    assert!(number(&more["rule_of_thumb"]["minimum_buckets"]) >= 6.0);
    let grown = plan_in(&sandbox, &format!("uuid.csv --growth 1.6 {flags}")).exits(0).json();
    assert_near(bill(&grown["today"]) / bill(&plan["today"]), 1.6, 0.08);
}

#[test]
fn a_usage_export_gives_the_rate_and_the_sizes() {
    let row = |minute: u32| {
        let start = 1_791_190_800 + 60 * minute;
        format!("{start},{},12,gpt-5.4,60000,2400,49152\n", start + 60)
    };
    let header =
        "start_time,end_time,num_model_requests,model,input_tokens,output_tokens,input_cached_tokens\n";
    let sandbox = Sandbox::new();
    sandbox.write("usage.csv", header.to_owned() + &(0..30).map(row).collect::<String>());
    let plan = plan_in(&sandbox, &format!("usage.csv --fleet calm {JSON}")).exits(0).json();
    let workload = &plan["scenario"]["workload"][0];
    let sizes =
        ["rpm", "prefix_tokens", "suffix_tokens", "output_tokens"].map(|field| number(&workload[field]));
    assert_eq!(sizes, [12.0, 4096.0, 904.0, 200.0]);
    assert_eq!(plan["observed"]["hit_ratio"]["agrees"], true);
}
