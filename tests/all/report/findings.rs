//! Each claim is made where the run bears it out, and not where it does not.

use prefixsim::report::chart::Plot;
use prefixsim::report::{Explained, Finding, FindingKind, Report};
use prefixsim::result::{Cell, Figure, RunResult};
use serde_json::json;

use super::made_up::{self, about, cell};
use crate::support::{assert_mentions, assert_near, run};

const CALM: &str = "model = 'gpt-5.2'\nretention = 'in_memory'\ntrials = 10\nfleet.profile = 'calm'\n";

fn simulate(rest: &str) -> RunResult {
    run(&format!("{CALM}{rest}"), &[])
}

fn findings(result: &RunResult) -> Vec<Finding> {
    Explained::new(result).findings
}

fn causes(result: &RunResult) -> Vec<&'static str> {
    findings(result).into_iter().flat_map(|finding| finding.causes).collect()
}

/// Everything that the report says in words, chart titles included.
fn said(result: &RunResult) -> String {
    let report = Report::of_run(result);
    report.terminal() + &report.charts.iter().map(|chart| chart.title.as_str()).collect::<String>()
}

#[test]
fn overhead_is_not_blamed_on_misses() {
    let result = simulate(
        "workload = { rpm = 10, prefix_tokens = 2000 }
         case = [{ name = 'a', 'fleet.stray' = 0.03 }, { name = 'b', 'fleet.stray' = 0.07, 'fleet.overhead' = '5s' }]",
    );
    assert_mentions(&findings(&result)[0].message, &["raises TTFT p95"]);
    assert_eq!(causes(&result), ["elsewhere"]);
}

#[test]
fn idle_tenant_keys_are_said_to_expire_and_no_gap_between_uses_is_guessed() {
    let result = simulate(
        "workload = { rpm = 30, prefix_tokens = 6600, tenants = 50, key = 'tenant' }
         sweep = { 'workload.buckets' = [1, 4, 16] }",
    );
    assert_mentions(&findings(&result)[0].message, &["Use 1 bucket."]);
    assert_eq!(causes(&result), ["expired"]);
    assert!(!said(&result).contains("32 s"));
}

#[test]
fn eviction_is_called_eviction() {
    let result = simulate(
        "fleet.machines = 4\nfleet.memory_tokens = 200000\nduration = '20m'
         workload = { rpm = 600, prefix_tokens = 20000 }
         sweep = { 'workload.buckets' = [10, 40, 120] }",
    );
    assert_eq!(causes(&result), ["evicted"]);
    let text = said(&result);
    assert!(
        text.contains("evicted from a full cache") && !text.contains("cold") && !text.contains("expire"),
        "{text}"
    );
}

#[test]
fn a_gap_in_cost_is_stated_where_the_tail_is_level() {
    let sets = ["trials=10", "workload.prefixes=7"];
    let result = run(prefixsim::Scenario::built_in_text("retention-tail").unwrap(), &sets);
    let answer = &findings(&result)[0];
    assert_eq!(answer.kind, FindingKind::Change);
    assert_mentions(&answer.message, &["lowers the monthly bill", "leaves TTFT p95 at about"]);
}

fn two_tails(before: Figure, after: Figure) -> Finding {
    let cells = [("none", before), ("bucket", after)].map(|(key, p95)| {
        let mut cell = cell(json!({ "workload.key": key }), 0.9, p95.value);
        cell.figures.ttft_s.p95.figure = p95;
        cell
    });
    findings(&made_up::run("test", cells.into())).remove(0)
}

#[test]
fn too_few_trials_is_not_no_difference() {
    let unsure = two_tails(Figure::new(24.0, Some(2.0), None), about(4.7, 0.1));
    assert_eq!(unsure.kind, FindingKind::TooFewTrials);
    assert_mentions(&unsure.message, &["from 24.0 s to 4.70 s, but the trials are too few to tell"]);
    assert_eq!(two_tails(about(24.0, 0.1), about(4.7, 0.1)).kind, FindingKind::Change);
    assert_eq!(two_tails(about(4.75, 0.01), about(4.7, 0.01)).kind, FindingKind::NoDifference);
}

#[test]
fn one_trial_proves_no_difference() {
    let finding = two_tails(Figure::new(24.0, None, None), Figure::new(4.7, None, None));
    assert_eq!(finding.kind, FindingKind::TooFewTrials);
}

#[test]
fn common_traffic_shows_a_difference_that_overlapping_intervals_would_hide() {
    let result = simulate(
        "duration = '30m'\nworkload = { rpm = 5, prefix_tokens = 6600, output_tokens = 200, key = 'none' }
         sweep = { 'workload.output_tokens' = [200, 206] }",
    );
    let [before, after] = [0, 1].map(|cell| result.cells[cell].usd_per_month.bounds());
    assert!(after.0 < before.1, "the intervals overlap");
    let json = serde_json::to_value(Explained::new(&result)).unwrap();
    let finding = &json["findings"][0];
    assert_eq!((&finding["kind"], &finding["cells"]), (&json!("change"), &json!([0, 1])));
    let bill =
        finding["evidence"].as_array().unwrap().iter().find(|it| it["figure"] == "usd_per_month").unwrap();
    assert!(bill["difference"]["low"].as_f64().unwrap() > 0.0, "{bill}");
    assert_eq!(serde_json::from_value::<RunResult>(json).unwrap(), result);
}

#[test]
fn a_cliff_is_located() {
    let cells = [(512, 0.0), (1023, 0.0), (1024, 0.9), (2048, 0.95)];
    let cells =
        cells.map(|(tokens, hit_ratio)| cell(json!({ "workload.prefix_tokens": tokens }), hit_ratio, 2.0));
    assert_eq!(findings(&made_up::run("test", cells.into()))[0].cells, [1, 2]);
}

#[test]
fn the_tail_jumps_only_across_five_percent_of_misses() {
    let jumps = |path: &str, hit_ratios: [f64; 2]| {
        let cells = [(2, hit_ratios[0], 2.2), (3, hit_ratios[1], 4.4)];
        let cells = cells.map(|(value, hit_ratio, p95)| cell(json!({ path: value }), hit_ratio, p95));
        findings(&made_up::run("test", cells.into()))
            .iter()
            .any(|finding| finding.kind == FindingKind::TailJump)
    };
    assert!(jumps("workload.prefixes", [0.97, 0.93]));
    assert!(!jumps("workload.prefixes", [0.93, 0.89]) && !jumps("fleet.prefill_tps", [0.97, 0.93]));
}

#[test]
fn a_report_opens_with_its_answer_and_then_its_inputs() {
    let text = said(&simulate(
        "workload = { rpm = 100, prefix_tokens = 8000 }\nduration = '20m'
         deployment = { type = 'data_zone_provisioned', ptu = 15, cache_residency = 'zone', ptu_billing = 'monthly' }",
    ));
    let order =
        ["of input tokens are cached", "Traffic", "Data Zone Provisioned, 15 PTUs", "Fleet", "TTFT p50"];
    assert!(order.map(|words| text.find(words).expect(words)).is_sorted(), "{text}");
    assert_mentions(
        &text,
        &["100 requests a minute", "8,000 tokens", "monthly reservation", "only in the data zone"],
    );
}

#[test]
fn a_caveat_names_the_settings_that_it_applies_to() {
    let sweep = "workload = { rpm = 5, prefix_tokens = 2000 }\nsweep = { 'fleet.slots' = [32, 'tight'] }";
    let caveats = Report::of_run(&simulate(sweep)).caveats.concat();
    assert_mentions(&caveats, &["hypothesis", "(With `fleet.slots = tight`.)"]);
}

#[test]
fn an_interval_with_no_upper_end_shows_in_the_table() {
    let mut one = cell(json!({}), 0.9, 2.0);
    one.figures.ttft_s.p99.figure = Figure::new(9.0, Some(3.0), None);
    let report = Report::of_run(&made_up::run("test", vec![one]));
    assert_mentions(&report.terminal(), &["9.00 s (+)", "too few to put an upper end"]);
    assert!(report.tables[0].rows[0].iter().any(|entry| entry.detail == "3.00 s or more"));
}

#[test]
fn a_run_without_requests_claims_nothing_and_draws_nothing() {
    let report = Report::of_run(&made_up::run("empty", vec![Cell::default()]));
    assert!(
        report.terminal().contains("no requests") && report.charts.is_empty() && report.verdict.is_none()
    );
    assert!(Report::of_run(&made_up::run("no cells", vec![])).sentences.is_empty());
}

#[test]
fn both_answers_to_an_undocumented_rule_are_given() {
    let ptus = "model = 'gpt-5.6-terra'\ntrials = 2\nduration = '30m'\nfleet.profile = 'calm'
                workload = { rpm = 10, prefix_tokens = 6000 }\ndeployment.ptu = 100";
    let found = findings(&run(ptus, &[]));
    let open = found.iter().find(|finding| finding.kind == FindingKind::OpenQuestion).unwrap();
    assert_mentions(
        &open.message,
        &["not documented", "as assumed here, the hit ratio is 0.0%", "prefix, the hit ratio is 9"],
    );
}

#[test]
fn the_chart_of_cost_shows_the_bill_on_ptus_too() {
    let result = simulate(
        "workload = { rpm = 60, prefix_tokens = 6000, buckets = 6 }\nduration = '20m'
         deployment.spillover = true\nsweep = { 'deployment.ptu' = [15, 200] }",
    );
    let report = Report::of_run(&result);
    let Plot::Bars(bars) = &report.chart("cost-by-cause").unwrap().plot else { panic!("not bars") };
    for (row, cell) in bars.rows.iter().zip(&result.cells) {
        assert_near(row.bars[0].spans.last().unwrap().2, cell.usd_per_month.value, 0.01);
    }
}
