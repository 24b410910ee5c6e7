//! The PTUs for the peak, and the bill with no cache, against simulations of what they stand for.

use super::on_paper;
use crate::support::{assert_near, cell, run};

const DAY: &str = "model = 'gpt-5.2'\nretention = 'in_memory'\ntrials = 8\n\
    workload = { rpm = 60, prefix_tokens = 9000, buckets = 12, max_tokens = 2000, turns = 3, \
    curve = { period = '3h', levels = [1, 2, 6] } }";

#[test]
fn a_spike_fills_the_bucket_and_its_drain() {
    // Each request is 3,400 tokens of load, so a request a minute takes a PTU. A minute at 100 RPM just
    // fits a minute's drain and a minute's depth of 50 PTUs.
    let spike =
        "fleet.machines=1; workload.output_tokens=425; workload.spike={at='90m',lasts='1m',factor=10}";
    let to_buy = |more: &str| on_paper(&format!("{spike}; {more}")).ptu_to_buy.unwrap();
    assert_eq!((to_buy("").mean, to_buy("").peak), (15, 50));
    assert_eq!(to_buy("deployment.bucket_depth=4m").peak, 20);
}

#[test]
fn the_count_for_the_peak_meets_the_target_and_15_percent_fewer_do_not() {
    let peak = cell(DAY, &[]).ptu_to_buy.unwrap().peak;
    let throttled = |ptus: u64| cell(DAY, &[&format!("deployment.ptu={ptus}")]).figures.throttled_share.value;
    assert!(throttled(peak) <= 0.0125, "{} at {peak}", throttled(peak));
    assert!(throttled(peak * 17 / 20) > 0.0125, "{} below {peak}", throttled(peak * 17 / 20));
}

#[test]
fn the_count_for_the_peak_does_not_depend_on_how_many_were_bought() {
    let cells = run(DAY, &["sweep.deployment.ptu=[15,60,'none']"]).cells;
    assert!(cells.iter().all(|cell| cell.ptu_to_buy == cells[2].ptu_to_buy));
}

#[test]
fn the_bill_with_no_cache_is_what_turning_the_cache_off_costs_with_spillover() {
    let spilling = ["deployment.ptu=100", "deployment.spillover=true", "deployment.ptu_billing=monthly"];
    let off = cell(DAY, &[&spilling[..], &["cache.min_tokens=1000000"]].concat());
    let estimate = cell(DAY, &spilling).usd_per_month_no_cache.value;
    assert_near(estimate / off.usd_per_month.value, 1.0, 0.02);
    assert!(off.figures.spilled_share.value > 0.2 && off.figures.throttled_share.value == 0.0);
}
