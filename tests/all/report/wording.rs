//! Names, rankings and headings say what was run.

use prefixsim::report::Report;
use prefixsim::result::Cell;
use serde_json::json;

use super::made_up::{self, about, cell};
use crate::support::{Sandbox, assert_mentions, assert_near, run};

#[test]
fn a_provider_file_is_called_by_its_title_and_its_slots_have_no_limit() {
    let sandbox = Sandbox::new();
    sandbox.write("own/host.toml", "extends = 'other'\ntitle = 'Zeta'");
    sandbox.write("own/model.toml", "extends = 'gpt-4o'\nprovider = 'host.toml'");
    sandbox.write(
        "own/s.toml",
        "model = 'model.toml'\ntrials = 2\nworkload = { rpm = 5, prefix_tokens = 3200 }",
    );
    sandbox.run(&["run", "own/s.toml", "--out", "out"]).exits(0);
    let report = sandbox.read("out/report.html");
    assert_mentions(&report, &["model on Zeta", "no limit"]);
    assert!(!report.contains("1,000,000 requests"), "{report}");
}

/// A model's cell, with its bill known to within a share of it.
fn billed(model: &str, bill: f64, margin: f64) -> Cell {
    let mut cell = cell(json!({ "case": model }), 0.9, 3.0);
    cell.setup.model = model.into();
    cell.usd_per_month = about(bill, margin);
    cell.figures.usd_per_1k_requests = about(bill / 1314.0, margin);
    cell
}

fn verdict(cells: Vec<Cell>) -> String {
    Report::of_run(&made_up::run("models", cells)).verdict.unwrap()
}

#[test]
fn a_dear_model_with_a_wide_interval_is_not_among_the_cheapest() {
    let bills =
        [("a", 80.0, 0.01), ("b", 150.0, 0.9), ("c", 90.0, 0.01), ("d", 300.0, 0.01), ("e", 80.1, 0.01)];
    let answer = verdict(bills.map(|(model, bill, margin)| billed(model, bill, margin)).into());
    assert_mentions(&answer, &["lowest with “a”", "and “e”", "next lowest is “c”", "more trials"]);
    assert!(!answer.contains("“b”"), "{answer}");
}

#[test]
fn models_that_served_different_rates_are_compared_by_the_request() {
    for (rpm, words) in
        [(30.3, "“b” raises the monthly bill"), (31.5, "“b” raises the cost of 1,000 requests")]
    {
        let mut cells = vec![billed("a", 80.0, 0.01), billed("b", 150.0, 0.01), billed("c", 300.0, 0.01)];
        cells[1].figures.rpm = about(rpm, 0.001);
        assert_mentions(&verdict(cells), &[words]);
    }
}

#[test]
fn under_tenant_keys_the_rule_of_thumb_is_for_the_busiest_tenant() {
    let text = "model = 'gpt-4o'\ntrials = 2\nduration = '10m'
                workload = { rpm = 80, prefix_tokens = 6600, tenants = 50, key = 'tenant' }";
    let quiet = run(text, &[]);
    assert_near(quiet.cells[0].rule_of_thumb.prefix_rpm, 1.6, 1e-9);
    assert!(!Report::of_run(&quiet).terminal().contains("rule of thumb"));
    let busy = Report::of_run(&run(text, &["workload.tenants=2"])).sentences.join(" ");
    assert_mentions(&busy, &["40 times a minute by the busiest tenant", "at least 3 buckets"]);
}

#[test]
fn a_capacity_chart_is_headed_refusals_only_if_it_shows_some() {
    for (refused, heading) in [(0.0, "Cost and latency"), (0.2, "Refused requests and cost")] {
        let mut cells = [30, 60, 120, 200].map(|ptu| cell(json!({ "deployment.ptu": ptu }), 0.9, 3.0));
        cells[0].figures.throttled_share = about(refused, 0.01);
        assert_mentions(&Report::of_run(&made_up::run("sizes", cells.into())).charts[0].title, &[heading]);
    }
}
