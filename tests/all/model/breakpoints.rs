//! Models that cache at breakpoints and bill their writes, worked out on paper.

use super::{first_cached, on_paper};
use crate::support::assert_near;

/// $2 for a million input tokens, and $0.20 for cached ones. A prompt is 2,000 + 500 tokens.
const TERRA: &str =
    "model=gpt-5.6-terra; retention=30m; workload.prefix_tokens=2000; workload.suffix_tokens=500";

fn usd_per_1k(sets: &str) -> f64 {
    on_paper(&format!("{TERRA}; {sets}")).figures.usd_per_1k_requests.value
}

#[test]
fn an_unmarked_prefix_is_never_reused_and_costs_a_quarter_more() {
    let cell = on_paper(TERRA);
    let tokens = cell.figures.tokens;
    assert_eq!((tokens.cached, tokens.written), (0, tokens.input));
    assert_near(cell.usd_per_month.value / cell.usd_per_month_no_cache.value, 1.25, 1e-12);
    assert_near(usd_per_1k("retention=12h"), 2.5 * 2.5 * 2.0, 1e-9);
}

#[test]
fn a_marked_prefix_is_reused_with_no_rounding() {
    assert_eq!(first_cached(&format!("{TERRA}; workload.breakpoints=[prefix]")), [0, 2000]);
    assert_near(usd_per_1k("workload.breakpoints=[prefix]"), 2.0 * 0.2 + 0.5 * 2.0, 1e-9);
    assert_near(usd_per_1k("workload.breakpoints=[prefix,last]"), 2.0 * 0.2 + 0.5 * 2.0 * 1.25, 1e-9);
}

#[test]
fn a_breakpoint_below_the_minimum_writes_nothing() {
    let tokens = on_paper(&format!("{TERRA}; workload.prefix_tokens=1023; workload.breakpoints=[prefix]"))
        .figures
        .tokens;
    assert_eq!((tokens.cached, tokens.written), (0, 0));
}

#[test]
fn a_growing_conversation_reuses_its_previous_turn() {
    let turns = format!("{TERRA}; workload.rpm=3; workload.turns=3; workload.output_tokens=100");
    assert_eq!(first_cached(&turns), [0, 2500, 3100, 0]);
}

#[test]
fn a_read_keeps_an_entry_for_30_more_minutes() {
    let every =
        |minutes: f64| format!("{TERRA}; workload.breakpoints=[prefix]; workload.rpm={}", 1.0 / minutes);
    assert_eq!(first_cached(&every(29.0)), [0, 2000, 2000, 2000]);
    assert_eq!(first_cached(&every(31.0)), [0, 0, 0, 0]);
}

#[test]
fn long_prompts_and_data_zones_cost_more() {
    let plain = "workload.breakpoints=[]; workload.suffix_tokens=0; workload.output_tokens=1000";
    let at = |tokens| usd_per_1k(&format!("{plain}; workload.prefix_tokens={tokens}"));
    assert_near(at(272_000), 272.0 * 2.0 + 12.0, 1e-9);
    assert_near(at(273_000), 273.0 * 2.0 * 2.0 + 12.0 * 1.5, 1e-9);
    assert_near(usd_per_1k("deployment.type=data_zone_standard"), 1.1 * usd_per_1k(""), 1e-9);
}
