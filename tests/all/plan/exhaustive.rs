//! The search against `run`, swept over a grid that is far finer than the search's own.

use prefixsim::catalog::DeploymentType;
use prefixsim::plan::{self, Options, Targets};
use prefixsim::result::Cell;
use serde_json::json;

use crate::support::{run, scenario};

const BOTH: &str = "retention=[in_memory, 24h]";

/// Plans for a scenario, then sweeps `axes` on the seeds that confirmed the plan.
#[track_caller]
fn within_one_percent(text: &str, targets: serde_json::Value, axes: &[&str]) {
    let targets: Targets = serde_json::from_value(targets).unwrap();
    let text = format!("trials = 10\n{text}");
    let text = if text.contains("fleet.") { text } else { format!("fleet.profile = 'calm'\n{text}") };
    let today = scenario(&text, &[]);
    let kind = if text.contains("provisioned") {
        DeploymentType::GlobalProvisioned
    } else {
        DeploymentType::GlobalStandard
    };
    let options = Options { allow_deployment: vec![kind], ..Options::default() };
    let plan = plan::run_with(&today, &targets, &options, &Default::default()).unwrap();
    let chosen = plan.recommendation.as_ref().expect("the targets can be met");

    let sweep: Vec<String> = axes.iter().map(|axis| format!("sweep.{axis}")).collect();
    let cells = run(&text, &sweep.iter().map(String::as_str).collect::<Vec<_>>()).cells;
    let meets = |cell: &&Cell| {
        let (figures, targets) = (&cell.figures, &plan.targets);
        !cell.saturated
            && targets.p95.is_none_or(|most| figures.ttft_s.p95.figure.bounds().1 <= most.secs())
            && targets.hit_ratio.is_none_or(|least| figures.hit_ratio.bounds().0 >= least)
            && targets.throttled.is_none_or(|most| figures.throttled_share.bounds().1 <= most)
    };
    assert!(meets(&chosen));
    let bill = |cell: &Cell| cell.usd_per_month.value;
    let best = cells.iter().filter(meets).min_by(|a, b| bill(a).total_cmp(&bill(b))).unwrap();
    let dearest = cells.iter().map(bill).fold(0.0, f64::max);
    assert!(dearest > bill(best) * 1.03, "any choice would pass");
    let excess = bill(chosen) / bill(best) - 1.0;
    println!("{:+.2}% against the best of {}", excess * 100.0, cells.len());
    assert!(excess <= 0.01, "{:?} costs {excess} more than {:?}", chosen.settings, best.settings);
}

/// Every count from the least that is allowed, in steps of an eighth.
fn buckets(least: u32, most: u32) -> String {
    let counts = std::iter::successors(Some(least), |count| Some(count + count.div_ceil(8)));
    format!("workload.buckets={:?}", counts.take_while(|&count| count <= most).collect::<Vec<_>>())
}

const PINGS: &str = "workload.keep_alive=['none', {every='5m',for='5m'}, {every='5m',for='15m'}, \
    {every='5m',for='30m'}, {every='5m',for='1h'}, {every='5m',for='3h'}, \
    {every='4m',for='32m'}, {every='6m',for='30m'}]";

#[test]
fn chat() {
    let text = "model = 'gpt-5.2'\nduration = '30m'\nworkload = { rpm = 84, prefix_tokens = 6000 }";
    within_one_percent(text, json!({ "p95": "5s" }), &[BOTH, &buckets(6, 200)]);
}

#[test]
fn a_tail_target_on_a_busy_fleet() {
    let text = "model = 'gpt-4.1'\nduration = '2h'\nfleet.profile = 'busy'\n\
                workload = { rpm = 30, prefix_tokens = 6600 }";
    within_one_percent(text, json!({ "p95": "5.5s" }), &[BOTH, &buckets(2, 100)]);
}

#[test]
fn sparse_traffic_with_only_pings_to_help() {
    let text = "model = 'gpt-5-mini'\nretention = 'in_memory'\nduration = '90h'\n\
                workload = { rpm = 0.15, prefix_tokens = 30000 }";
    within_one_percent(text, json!({}), &[&buckets(1, 3), PINGS]);
}

#[test]
fn agents_with_long_histories() {
    let text = "model = 'gpt-5.2'\nduration = '2h'\nworkload = { rpm = 30, prefix_tokens = 3000, \
                document_tokens = 40000, suffix_tokens = 1000, turns = 15, think_time = { mean = '20s' } }";
    within_one_percent(text, json!({}), &[BOTH, "workload.key=[bucket, conversation]", &buckets(2, 40)]);
}

#[test]
fn conversations_that_pause_under_a_residency_rule() {
    let text = "model = 'gpt-5.2'\nretention = 'in_memory'\nduration = '8h'\n\
                deployment.cache_residency = 'region'\nworkload = { rpm = 3, prefix_tokens = 2000, \
                document_tokens = 60000, turns = 12, think_time = { median = '2m', p95 = '15m' } }";
    within_one_percent(text, json!({}), &["workload.key=[bucket, conversation]", &buckets(1, 3), PINGS]);
}

#[test]
fn skewed_tenants() {
    let text = "model = 'gpt-5.4'\nduration = '1h'\nworkload = { rpm = 45, prefix_tokens = 1500, \
                tenants = 40, tenant_skew = 1.2, tenant_tokens = 12000 }";
    within_one_percent(
        text,
        json!({}),
        &[BOTH, "workload.key=[bucket, tenant]", "workload.buckets=[3, 4, 5, 6, 8, 12, 20, auto]"],
    );
}

#[test]
fn many_prefixes_and_a_hit_target() {
    let text = "model = 'gpt-5.1'\nprovider = 'openai'\nduration = '1h'\n\
                workload = { rpm = 60, prefix_tokens = 10000, prefixes = 50, prefix_skew = 1.3 }";
    within_one_percent(
        text,
        json!({ "hit_ratio": 0.9 }),
        &[BOTH, "workload.buckets=[2, 3, 4, 5, 6, 8, 12, auto]"],
    );
}

#[test]
fn breakpoints_and_priced_writes() {
    let text = "model = 'gpt-5.6-terra'\nduration = '2h'\n\
                workload = { rpm = 20, prefix_tokens = 5000, suffix_tokens = 800, turns = 3 }";
    let marks = "workload.breakpoints=[[], ['last'], ['prefix'], ['prefix', 'last']]";
    within_one_percent(text, json!({}), &["retention=[30m, 12h]", marks, &buckets(2, 8)]);
}

#[test]
fn rare_prompts_that_repay_the_dearer_write() {
    let text = "model = 'gpt-6-sol'\nduration = '2d'\n\
                workload = { rpm = 0.5, prefix_tokens = 20000, prefixes = 40 }";
    let marks = "workload.breakpoints=[[], ['last'], ['prefix'], ['prefix', 'last']]";
    let pings = "workload.keep_alive=['none', {every='29m',for='2h'}, {every='29m',for='6h'}, {every='29m',for='1d'}]";
    within_one_percent(text, json!({}), &["retention=[30m, 12h]", marks, pings]);
}

#[test]
fn provisioned_capacity() {
    let text = "model = 'gpt-5.5'\nduration = '30m'\ndeployment.type = 'global_provisioned'\n\
                workload = { rpm = 90, prefix_tokens = 20000, output_tokens = 400 }";
    let sizes = format!("deployment.ptu={:?}", (190..=260).step_by(5).collect::<Vec<_>>());
    within_one_percent(text, json!({}), &["workload.buckets=[6, 7, 9, 12, 18]", &sizes]);
}
