//! `prefixsim plan`, through the command line.

mod cases;
mod compare;
mod exhaustive;
mod input;
mod logs;
mod property;
mod purchase;
mod review;
mod risks;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, assert_mentions, assert_near};

/// Short trials, and few: the budget of a whole plan follows from them.
const QUICK: &str = "--trials 6 --set duration=30m --set fleet.profile=calm";
const CHAT: &str = "--model gpt-5.2 --rpm 84 --prefix-tokens 6000";
/// A request every ten minutes, which `in_memory` forgets more often than not.
const SPARSE: &str = "--rpm 0.1 --prefix-tokens 20000 --trials 12 --set duration=2d --fleet calm";

fn plan_in(sandbox: &Sandbox, flags: &str) -> Ran {
    sandbox.run(&["plan"].into_iter().chain(flags.split_whitespace()).collect::<Vec<_>>())
}

fn text(flags: &str) -> Ran {
    plan_in(&Sandbox::new(), &format!("{flags} --no-files"))
}

/// The result and the terminal's text.
#[track_caller]
fn plan(flags: &str, code: i32) -> (Value, String) {
    let json = text(&format!("{flags} --json")).exits(code).json();
    let report = report_of(&json);
    (json, report)
}

/// The same for a scenario's text.
#[track_caller]
fn plan_of(scenario: &str, flags: &str, code: i32) -> (Value, String) {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", scenario);
    let json = plan_in(&sandbox, &format!("s.toml {flags} --json --no-files")).exits(code).json();
    let report = report_of(&json);
    (json, report)
}

fn report_of(plan: &Value) -> String {
    prefixsim::report::Report::of_plan(&serde_json::from_value(plan.clone()).unwrap()).terminal()
}

fn bill(cell: &Value) -> f64 {
    number(&cell["usd_per_month"]["value"])
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

fn tried<'a>(plan: &'a Value, path: &str) -> Vec<&'a Value> {
    plan["cells"].as_array().unwrap().iter().filter_map(|cell| cell["settings"].get(path)).collect()
}

fn variation(plan: &Value, name: &str, value: Value) -> Value {
    let mut all = plan["sensitivity"].as_array().unwrap().iter();
    let found = all.find(|variation| variation["name"] == name && variation["value"] == value);
    found.unwrap_or_else(|| panic!("{name} was not tried at {value}")).clone()
}

#[test]
fn among_equals_it_takes_the_rule_of_thumb_and_the_shorter_retention() {
    // On one machine, and with keys this busy, every choice hits alike.
    let (plan, text) = plan(&format!("{CHAT} {QUICK} --p95 5s --set fleet.machines=1"), 0);
    assert_eq!(plan["format"], 1);
    assert_eq!(
        (&plan["rule_of_thumb"]["minimum_buckets"], &plan["rule_of_thumb"]["recommended_buckets"]),
        (&json!(6), &json!(9))
    );
    assert_eq!(
        plan["recommendation"]["settings"],
        json!({ "workload.key": "bucket", "workload.buckets": 9, "retention": "in_memory" })
    );
    assert!(number(&plan["recommendation"]["ttft_s"]["p95"]["high"]) <= 5.0);
    assert_mentions(
        &text,
        &["6 buckets at least, 9 recommended", "Use 9 buckets, `in_memory`", "not your deployment's own"],
    );
}

#[test]
fn it_offers_no_key_per_request_and_no_hot_bucket_unless_asked() {
    // On one shared machine a key for each request would do as well as any.
    let flags =
        format!("{CHAT} {QUICK} --key request --set cache.share_across_keys=true --set fleet.machines=1");
    let (result, _) = plan(&flags, 0);
    assert!(tried(&result, "workload.key").iter().all(|key| *key == "bucket"));
    let fewest =
        |plan: &Value| tried(plan, "workload.buckets").into_iter().map(number).fold(f64::MAX, f64::min);
    assert_eq!(fewest(&result), 6.0);
    let (asked, _) = plan(&format!("{CHAT} {QUICK} --allow-overflow"), 0);
    assert!(tried(&asked, "workload.key").contains(&&json!("none")));
    // At the top of this curve the rate is half as high again: 126 RPM.
    let curve = "--set workload.curve={period='30m',levels=[1,3]}";
    assert_eq!(fewest(&plan(&format!("{CHAT} {QUICK} {curve}"), 0).0), 9.0);
}

#[test]
fn the_recommendation_is_what_run_gives_on_seeds_that_the_search_did_not_see() {
    let (plan, _) = plan(&format!("{CHAT} {QUICK} --seed 7"), 0);
    let (chosen, sandbox) = (&plan["recommendation"], Sandbox::new());
    sandbox.write("results.json", plan.to_string());
    let mut run = vec!["run".to_owned(), "results.json".into(), "--json".into(), "--no-files".into()];
    run.extend(
        chosen["settings"].as_object().unwrap().iter().map(|(path, value)| format!("--set={path}={value}")),
    );
    let ran = sandbox.run(&run.iter().map(String::as_str).collect::<Vec<_>>()).exits(0).json();
    assert_eq!(ran["cells"][0]["tokens"], chosen["tokens"]);
    assert_eq!(ran["cells"][0]["ttft_s"], chosen["ttft_s"]);

    let cells = plan["cells"].as_array().unwrap();
    assert!(cells.iter().all(|cell| cell["tokens"]["output"] != chosen["tokens"]["output"]));
    assert_eq!(plan_in(&sandbox, "results.json --json --no-files").exits(0).json(), plan);
}

#[test]
fn threads_do_not_change_the_plan() {
    let on = |threads| text(&format!("{CHAT} {QUICK} --turns 3 --json --threads {threads}"));
    assert_eq!(on(1).exits(0).stdout, on(5).stdout);
}

#[test]
fn a_tail_target_on_a_busy_fleet_buys_more_buckets() {
    let flags = format!("--model gpt-5.2 --rpm 30 --prefix-tokens 6000 {QUICK} --set fleet.profile=busy");
    let (free, _) = plan(&flags, 0);
    let (bound, _) = plan(&format!("{flags} --p95 6s"), 0);
    assert!(number(&free["recommendation"]["ttft_s"]["p95"]["value"]) > 6.0);
    assert!(number(&bound["recommendation"]["ttft_s"]["p95"]["high"]) <= 6.0);
    let buckets = |plan: &Value| number(&plan["recommendation"]["settings"]["workload.buckets"]);
    assert!(buckets(&bound) > buckets(&free));
}

#[test]
fn a_target_out_of_reach_says_what_is_in_the_way_and_exits_1() {
    let (result, text) = plan(&format!("{CHAT} {QUICK} --p95 1s"), 1);
    assert!(result["recommendation"].is_null() && result["recipe"].is_null());
    assert!(number(&result["nearest"]["ttft_s"]["p95"]["value"]) > 1.0);
    assert_mentions(&text, &["Nothing meets", "nearest choice", "in the way: TTFT p95", "overhead"]);

    assert_mentions(
        &plan(&format!("{CHAT} {QUICK} --hit-ratio 99%"), 1).1,
        &["in the way: hit ratio", "perfect cache would hit only 96.5%"],
    );
    assert_mentions(
        &plan(&format!("{CHAT} {QUICK} --set deployment.tpm=300000 --allow-deployment global_standard"), 1).1,
        &["in the way: 429s", "`deployment.tpm`"],
    );
    let tiny = "--set fleet.machines=2 --set fleet.slots=1 --trials 2";
    assert_mentions(&plan(&format!("{CHAT} --fleet calm {tiny}"), 1).1, &["the fleet, which is overloaded"]);
}

#[test]
fn a_target_inside_the_interval_is_not_met() {
    let flags = format!("--model gpt-4o --rpm 5 --prefix-tokens 6000 {QUICK} --set fleet.machines=1");
    let tail = plan(&flags, 0).0["recommendation"]["ttft_s"]["p99"].clone();
    let (value, high) = (number(&tail["value"]), number(&tail["high"]));
    assert_mentions(
        &plan(&format!("{flags} --p99 {}", value + (high - value) / 2.0), 1).1,
        &["not wholly within"],
    );
    plan(&format!("{flags} --p99 {}", high + 0.001), 0);
}

#[test]
fn residency_rules_out_24h_and_says_what_that_costs() {
    let flags = format!("--model gpt-5.2 {SPARSE}");
    let (free, _) = plan(&flags, 0);
    assert_eq!(
        (&free["recommendation"]["settings"]["retention"], &free["ruled_out"]),
        (&json!("24h"), &Value::Null)
    );

    let (ruled, text) = plan(&format!("{flags} --retention 24h --cache-residency region"), 0);
    assert!(tried(&ruled, "retention").iter().all(|name| *name == "in_memory"));
    assert_eq!(ruled["recommendation"]["settings"]["workload.keep_alive"]["every"], "5m");
    assert_mentions(
        &text,
        &["rules out `24h`", "today's setting breaks", "That costs $", "Regional Standard would allow it"],
    );
    let [here, moved] = ["here", "moved"].map(|on| number(&ruled["ruled_out"][on]["usd_per_month"]));
    assert_near(here / number(&free["recommendation"]["usd_per_month"]["value"]), 1.0, 0.1);
    assert_near(moved / here, 1.1, 1e-9);

    let (regional, _) = plan(&format!("{flags} --cache-residency region --deployment regional_standard"), 0);
    assert_eq!(regional["recommendation"]["settings"]["retention"], "24h");
}

#[test]
fn a_model_with_no_allowed_retention_names_the_deployment_that_has_one() {
    let (plan, text) = plan(&format!("--model gpt-5.5 {SPARSE} --cache-residency zone"), 1);
    assert_eq!(plan["nearest"]["settings"]["deployment.type"], "data_zone_standard");
    assert_mentions(&text, &["in the way: the residency requirement", "offers nothing else"]);
}

#[test]
fn newer_models_get_the_breakpoints_that_pay() {
    let marks = |flags: &str| plan(flags, 0).0["recommendation"]["settings"]["workload.breakpoints"].clone();
    let flags = format!("--model gpt-5.6-terra --rpm 10 --prefix-tokens 6000 --suffix-tokens 1000 {QUICK}");
    assert_eq!(marks(&flags), json!(["prefix"]));
    assert_eq!(marks(&format!("{flags} --turns 8")), json!(["prefix", "last"]));
    // A write that is never read is only a surcharge.
    assert_eq!(marks(&format!("{flags} --prefixes 1000000")), json!([]));
}

#[test]
fn it_tries_each_assumption_and_names_the_one_that_overturns_the_choice() {
    let (plan, text) = plan(&format!("{CHAT} {QUICK} --p95 5s"), 0);
    for assumption in plan["assumptions"].as_array().unwrap() {
        if !["fleet.", "cache."].iter().any(|table| assumption["name"].as_str().unwrap().starts_with(table)) {
            continue;
        }
        for end in
            assumption["range"].as_array().into_iter().flatten().filter(|end| **end != assumption["value"])
        {
            variation(&plan, assumption["name"].as_str().unwrap(), end.clone());
        }
    }
    let hit = |name, value| number(&variation(&plan, name, value)["hit_ratio"]);
    assert!(hit("fleet.stray", json!(0)) > hit("fleet.stray", json!(0.05)) + 0.005);
    assert!(hit("cache.share_across_keys", json!(true)) > hit("fleet.overflow", json!("scatter")));
    let busy = variation(&plan, "fleet.slots", json!("tight"));
    assert_eq!(busy["missed"], json!(["p95"]));
    assert_mentions(
        &text,
        &["alter", "no room to spare (the `busy` hypothesis)", "the busiest key reaches 15 RPM"],
    );
    let buckets = number(&plan["recommendation"]["settings"]["workload.buckets"]);
    assert_near(number(&plan["growth"]["overflows_at"]), 15.0 / (84.0 / buckets), 1e-9);
}

#[test]
fn a_gain_from_24h_shrinks_if_it_lasts_only_half_an_hour() {
    let (plan, text) = plan(&format!("--model gpt-5.2 {SPARSE} --hit-ratio 0.95"), 0);
    let short = variation(&plan, "cache.idle", json!("30m"));
    let saving = number(&plan["today"]["usd_per_month"]["value"])
        - number(&plan["recommendation"]["usd_per_month"]["value"]);
    assert!(
        (saving * 0.7..saving * 0.99).contains(&number(&short["saving_usd_per_month"])),
        "{short} of {saving}"
    );
    assert_eq!(short["missed"], json!(["hit_ratio"]));
    assert_mentions(&text, &["`24h` entry lasts only 30m", "taken at its best"]);
}

#[test]
fn a_fitted_fleet_lifts_the_warning_about_timings() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "ours.toml",
        "extends = 'calm'\noverhead = { value = '0.4s', basis = 'measured', range = ['0.3s', '0.5s'] }",
    );
    let text = plan_in(&sandbox, &format!("{CHAT} --trials 4 --p95 1s --fleet ours.toml --no-files"))
        .exits(0)
        .stdout;
    assert!(!text.contains("not your deployment"), "{text}");
}
