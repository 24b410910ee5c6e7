//! Each claim is made where the figures bear it out, and not where they do not.

use prefixsim::report::Report;
use prefixsim::result::{CalmCheck, Cell, Figure, PtuToBuy, RunResult, TenantFigures};
use serde_json::json;

use super::made_up::{about, bucket_sweep, cell, latency, run};

fn said(result: &RunResult) -> String {
    let report = Report::of_run(result);
    [report.sentences, report.caveats].concat().join("\n")
}

fn said_of(cells: impl Into<Vec<Cell>>) -> String {
    said(&run("test", cells.into()))
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[track_caller]
fn assert_silent(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} in:\n{text}");
    }
}

#[test]
fn a_p99_that_trials_do_not_settle_is_pointed_out() {
    let mut result = bucket_sweep();
    assert_silent(&said(&result), &["only known"]);
    result.cells[0].figures.ttft_s.p99.figure = Figure::new(35.0, Some(18.0), Some(90.0));
    assert_says(&said(&result), &["1 bucket and `in_memory`, TTFT p99 is only known to be 18.0–90.0 s"]);
}

#[test]
fn a_bucket_sweep_tells_both_failures() {
    let mut result = bucket_sweep();
    result.on_calm_fleet = Some(CalmCheck { cell: 0, ttft_s: latency(2.0), ..Default::default() });
    let parts = [
        "hides a bad tail on the `busy` fleet",
        "96.0–96.2% from 1 bucket to 32 buckets, yet TTFT p95 is 18.0 s with 1 bucket and 2.50 s with 32 buckets",
        "falls from 96.2% to 36.0% at 512 buckets, where a key is used once in 17 min. There `24h` still holds 96.3%",
        "Retention cannot matter",
        "From 1 bucket to 32 buckets, even the quietest key is used once in 64 s",
        "100.0% of the uncached tokens had expired",
        "2 buckets at least, 3 recommended",
        "`busy` fleet is a hypothesis",
        "A `calm` fleet shows no such tail",
        "`24h` is a best case",
        "cover sampling error, not",
    ];
    assert_says(&said(&result), &parts);
}

#[test]
fn a_calm_fleet_is_not_said_to_help_when_it_does_not() {
    let mut result = bucket_sweep();
    result.on_calm_fleet = Some(CalmCheck { cell: 0, ttft_s: latency(17.9), ..Default::default() });
    assert_silent(&said(&result), &["no such tail"]);
}

#[test]
fn a_difference_within_the_intervals_is_not_claimed() {
    let pair = |noise: f64| {
        [("none", 0.7, 6.0), ("bucket", 0.9, 3.0)].map(|(key, hit_ratio, p95)| {
            let mut cell = cell(json!({ "workload.key": key }), hit_ratio, p95);
            cell.figures.hit_ratio = about(hit_ratio, noise);
            cell.figures.ttft_s.p95.figure = about(p95, noise);
            cell.usd_per_month = about(cell.usd_per_month.value, noise);
            cell.figures.usd_per_1k_requests = about(cell.figures.usd_per_1k_requests.value, noise);
            cell
        })
    };
    let sure = said_of(pair(0.01));
    assert_says(
        &sure,
        &[
            "raises the hit ratio from 70.0% to 90.0%, and lowers TTFT p95 from 6.00 s to 3.00 s",
            "cheapest is `key = bucket`",
        ],
    );
    let noisy = said_of(pair(0.4));
    assert_says(&noisy, &["no clear difference"]);
    assert_silent(&noisy, &["raises", "lowers", "cheapest"]);
}

#[test]
fn long_retention_is_a_best_case_only_where_it_gains() {
    let pair = |hit_ratio| {
        [
            cell(json!({ "retention": "in_memory" }), hit_ratio, 2.0),
            cell(json!({ "retention": "24h" }), 0.96, 2.0),
        ]
    };
    assert_says(&said_of(pair(0.8)), &["best case"]);
    assert_silent(&said_of(pair(0.96)), &["best case"]);
    assert_says(&said_of([cell(json!({ "retention": "24h" }), 0.96, 2.0)]), &["best case"]);
}

#[test]
fn retention_is_not_dismissed_where_it_changes_the_figures() {
    let pair = [("in_memory", 0.8), ("24h", 0.96)];
    let text = said_of(pair.map(|(retention, hit_ratio)| {
        cell(json!({ "retention": retention, "workload.buckets": 2 }), hit_ratio, 2.0)
    }));
    assert_silent(&text, &["cannot matter"]);
}

#[test]
fn the_tail_jumps_only_across_five_percent_of_misses() {
    let sweep = |hit_ratios: [f64; 2]| {
        said_of(
            [("2m", hit_ratios[0], 2.2), ("3m", hit_ratios[1], 4.4)]
                .map(|(gap, hit_ratio, p95)| cell(json!({ "workload.think_time": gap }), hit_ratio, p95)),
        )
    };
    assert_says(
        &sweep([0.97, 0.93]),
        &["misses pass 5%", "misses from 3.0% to 7.0%", "TTFT p95 from 2.20 s to 4.40 s"],
    );
    assert_silent(&sweep([0.93, 0.89]), &["misses pass 5%"]);
}

#[test]
fn opposite_answers_are_both_given() {
    let cells = [
        ("small head", "bucket", 0.5),
        ("small head", "conversation", 0.9),
        ("big head", "bucket", 0.95),
        ("big head", "conversation", 0.6),
    ];
    let text = said_of(cells.map(|(case, key, hit_ratio)| {
        let mut cell = cell(json!({ "case": case, "workload.key": key }), hit_ratio, 2.0);
        cell.figures.requests /= if case == "big head" { 3 } else { 1 };
        cell
    }));
    assert_says(
        &text,
        &[
            "raises the hit ratio from 50.0% to 90.0%",
            "The opposite can hold",
            "lowers the hit ratio from 95.0% to 60.0%",
        ],
    );
    assert_silent(&text, &["going from “", "cheapest"]);
}

#[test]
fn a_cliff_is_located() {
    let cells = [(512, 0.0), (1023, 0.0), (1024, 0.9), (2048, 0.95)];
    let text = said_of(
        cells.map(|(tokens, hit_ratio)| cell(json!({ "workload.prefix_tokens": tokens }), hit_ratio, 2.0)),
    );
    assert_says(&text, &["0.0% at 1,023 and 90.0% at 1,024"]);
}

#[test]
fn warnings_follow_the_cell() {
    let mut one = cell(json!({}), 0.9, 10.0);
    let warnings =
        ["One benchmark run", "still drift", "worst tenant", "PTUs", "more than with no cache", "One trial"];
    assert_silent(&said_of([one.clone()]), &warnings);

    (one.figures.ttft_s.p95.trial_low, one.figures.ttft_s.p95.trial_high, one.drifting) = (2.0, 90.0, true);
    let (hit_ratio, ttft_p95_s) = (about(0.4, 0.01), Figure::default());
    one.worst_tenant = Some(TenantFigures {
        workload: "chat".into(),
        tenant: 9,
        last_tenant: 9,
        requests: 900,
        hit_ratio,
        ttft_p95_s,
    });
    (one.setup.ptu, one.ptu_to_buy) = (Some(50), Some(PtuToBuy { mean: 40, peak: 60, cold_cache: 140 }));
    one.usd_per_month = about(22_500.0, 0.001);
    let parts = [
        "from 2.00 s to 90.0 s",
        "still drift",
        "40.0% for the tenant ranked 9",
        "60 for the peak and 140",
        "25% more than with no cache",
    ];
    assert_says(&said_of([one.clone()]), &parts);
    assert_says(&said_of([Cell { trials: 1, ..one }]), &["One trial gives no intervals"]);
}

#[test]
fn a_run_without_requests_says_so_and_draws_nothing() {
    let report = Report::of_run(&run("empty", vec![Cell::default()]));
    assert_says(&report.terminal(), &["no requests", "No request was served"]);
    assert!(report.charts.is_empty());
    assert!(Report::of_run(&run("no cells", vec![])).sentences.is_empty());
}
