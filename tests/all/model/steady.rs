//! With no run length given, the figures are those of the steady state.

use proptest::prelude::*;
use proptest::sample::select;

use super::on_paper;
use crate::support::{assert_near, cell, run, seeded};

const CALM: &str = "model = 'gpt-5.2'\nretention = '24h'\nfleet.profile = 'calm'\n";

/// An entry lives for a day and is then dead until its next use, so one use in `1 + uses_a_day` misses.
/// A hit is 6,528 of 6,700 tokens, and 1.5% of requests stray.
fn daily_renewal(uses_a_day: f64) -> f64 {
    let at_home = 0.985 * uses_a_day;
    0.985 * at_home / (1.0 + at_home) * 6528.0 / 6700.0
}

#[test]
fn entries_that_live_a_day_are_of_every_age_from_the_start() {
    for (traffic, uses_a_day) in
        [("rpm = 300, prefixes = 30000", 14.4), ("rpm = 1000, tenants = 50000, key = 'tenant'", 28.8)]
    {
        let cell = cell(&format!("{CALM}workload = {{ prefix_tokens = 6600, {traffic} }}"), &[]);
        assert_near(cell.figures.hit_ratio.value, daily_renewal(uses_a_day), 0.003);
        assert!(cell.caveats.iter().all(|caveat| caveat.kind != prefixsim::result::CaveatKind::Drifting));
    }
}

#[test]
fn long_conversations_are_under_way_from_the_start() {
    let text = "workload = { rpm = 30, prefix_tokens = 6600, buckets = 3, turns = { median = 5, p95 = 40 } }";
    // A run of many days gives $9,600.
    assert_near(cell(&format!("{CALM}{text}"), &["retention=in_memory"]).usd_per_month.value, 9600.0, 250.0);
}

#[test]
fn a_conversation_that_outlives_its_entry_writes_it_again() {
    // Ten turns are 7 h apart, so the first, the fifth and the ninth find nothing.
    let text =
        "workload = { rpm = 3, prefix_tokens = 3000, turns = 10, think_time = '7h', key = 'conversation' }";
    assert_near(
        cell(&format!("{CALM}{text}"), &["fleet.stray=0"]).figures.request_hit_ratio.value,
        0.7,
        0.01,
    );
}

#[test]
fn a_cold_start_a_rollout_and_new_traffic_are_still_cold() {
    let text = format!("{CALM}trials = 4\nworkload = {{ rpm = 100, prefix_tokens = 6600, prefixes = 3000 }}");
    let hit_ratio_at = |sets: &[&str], minute: f64| {
        let flat = [sets, &["workload.curve={period='1h',levels=[1]}", "duration=1h"]].concat();
        let timeline = cell(&text, &flat).timeline;
        timeline.iter().find(|step| step.start_s == minute * 60.0).unwrap().hit_ratio.unwrap()
    };
    assert!(hit_ratio_at(&[], 0.0) > 0.9);
    assert!(hit_ratio_at(&["start=cold"], 0.0) < 0.05 && hit_ratio_at(&["warmup=0"], 0.0) < 0.05);
    assert!(hit_ratio_at(&["workload.start=30m"], 30.0) < 0.05);
    assert!(hit_ratio_at(&["workload.rollout=30m"], 29.0) > 0.9);
    assert!(hit_ratio_at(&["workload.rollout=30m"], 30.0) < 0.05);
}

#[test]
fn cells_with_different_histories_record_the_same_requests() {
    let text = format!("{CALM}workload = {{ rpm = 20, prefix_tokens = 6600, buckets = 200 }}");
    let cells = run(&text, &["sweep.retention=[in_memory,24h]", "trials=4"]).cells;
    assert_eq!(cells[0].figures.tokens.output, cells[1].figures.tokens.output);
}

#[test]
fn a_result_repeats_its_steady_start() {
    let first = run(
        &format!("{CALM}trials = 2\nworkload = {{ rpm = 9, prefix_tokens = 2000, prefixes = 900 }}"),
        &[],
    );
    let stored = prefixsim::Scenario::from_json(&serde_json::json!(first), "results.json").unwrap();
    assert_eq!(prefixsim::run(&stored).unwrap().cells, first.cells);
}

#[test]
fn a_workloads_own_warm_up_leaves_the_bill_and_the_capacity_whole() {
    let [whole, part] = ["0s", "100m"]
        .map(|warmup| on_paper(&format!("workload.output_tokens=99; workload.warmup={warmup}")));
    assert_eq!((whole.figures.requests, part.figures.requests), (600, 200));
    assert_near(part.usd_per_month.value, whole.usd_per_month.value, 1e-6);
    assert_eq!((part.ptu_needed, part.figures.rpm), (whole.ptu_needed, whole.figures.rpm));
}

#[test]
fn a_sweep_keeps_one_busy_fleet() {
    let text = "model = 'gpt-5.2'\nretention = 'in_memory'\nfleet.profile = 'busy'\ntrials = 2\n\
                workload = { rpm = 30, prefix_tokens = 6600 }\nsweep = { 'workload.output_tokens' = [195, 200] }";
    let cells = run(text, &[]).cells;
    assert_eq!(cells[0].setup.slots, cells[1].setup.slots);
    assert!(cells[0].figures.total_s.p95.figure.value < cells[1].figures.total_s.p95.figure.value);
}

#[test]
fn bucket_counts_follow_the_peak_and_the_fleets_own_overflow_rate() {
    let peak = "workload.rpm=300; workload.curve={period='1h',levels=[1,3]}; workload.buckets=auto; workload.arrivals=poisson";
    let cell = on_paper(peak);
    assert_eq!((cell.rule_of_thumb.minimum_buckets, cell.rule_of_thumb.recommended_buckets), (30, 45));
    assert!(cell.figures.overflow_share.value < 0.04);
    assert_eq!(on_paper(&format!("{peak}; fleet.overflow_rpm=5")).rule_of_thumb.minimum_buckets, 90);
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn default_figures_equal_those_of_a_far_longer_run(
        cache in select(vec![
            "model = 'gpt-5.2'\nretention = '24h'",
            "model = 'gpt-5.2'\nretention = '24h'\nfleet.profile = 'calm'",
            "model = 'gpt-5.2'\nretention = '24h'\nfleet = { machines = 4, storage_tokens = 1000000 }",
            "model = 'gpt-5.2'\nretention = 'in_memory'",
            "model = 'gpt-5.2'\nprovider = 'openai'",
        ]),
        texts in select(vec!["prefixes = N", "prefixes = N, prefix_skew = 1", "buckets = N", "tenants = N, tenant_tokens = 8000",
            "tenants = N, tenant_tokens = 8000, key = 'tenant', tenant_skew = 0.8"]),
        count in select(vec![10, 100, 1000]),
        turns in select(vec!["1", "4", "{ median = 3, p95 = 12 }, think_time = { median = '1m', p95 = '1h' }",
            "6, think_time = { median = '3h', p95 = '30h' }"]),
        shape in select(vec!["", "", ", curve = { period = '24h', levels = [1, 1, 4, 9, 7, 2] }", ", start = '1h', end = '9h', every = '24h'"]),
    ) {
        let texts = texts.replace('N', &count.to_string());
        let text = format!("{cache}\nworkload = {{ rpm = 2, prefix_tokens = 4000, {texts}, turns = {turns}{shape} }}");
        let (default, long) = (cell(&text, &["trials=40"]), cell(&text, &["warmup=6d", "duration=16d", "trials=4"]));
        let hit_ratio = default.figures.hit_ratio.minus(&long.figures.hit_ratio);
        prop_assert!(hit_ratio.bounds().0 < 0.006 && hit_ratio.bounds().1 > -0.006, "{hit_ratio:?} for {text}");
        let (bill, slack) = (default.usd_per_month.minus(&long.usd_per_month), 0.025 * long.usd_per_month.value);
        prop_assert!(bill.bounds().0 < slack && bill.bounds().1 > -slack, "{bill:?} for {text}");
    }
}
