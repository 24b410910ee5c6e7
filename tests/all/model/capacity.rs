//! Quota, provisioned capacity and the bill, worked out on paper.

use prefixsim::result::PtuToBuy;

use super::{on_paper, served};
use crate::support::assert_near;

#[test]
fn microsofts_sizing_example_needs_110_ptus_or_80_with_half_cached() {
    let example = "workload.rpm=1000; workload.prefix_tokens=100; workload.suffix_tokens=100; \
                   workload.output_tokens=20; warmup=1m; duration=5m";
    let uncached = on_paper(example);
    assert_near(uncached.ptu_needed.unwrap().value, 1000.0 * (200.0 + 8.0 * 20.0) / 3400.0, 1e-9);
    assert_eq!(uncached.ptu_to_buy, Some(PtuToBuy { mean: 110, peak: 110, cold_cache: 110 }));
    let half_cached = on_paper(&format!("{example}; cache.min_tokens=100; cache.step_tokens=100"));
    assert_eq!(half_cached.ptu_to_buy, Some(PtuToBuy { mean: 80, peak: 80, cold_cache: 110 }));
}

#[test]
fn gpt_6_weighs_reads_and_writes() {
    let both =
        "model=gpt-6-sol; retention=30m; workload.breakpoints=[prefix,last]; workload.suffix_tokens=400";
    assert_near(
        on_paper(both).ptu_needed.unwrap().value,
        10.0 * (0.1 * 2048.0 + 1.25 * 400.0) / 3000.0,
        1e-9,
    );
}

/// Each request is charged 2,048 + 452 tokens, whatever is cached, so six fit in a minute.
const QUOTA: &str = "deployment.tpm=15000; workload.max_tokens=452; workload.output_tokens=10";

#[test]
fn quota_charges_input_and_max_tokens_with_no_discount() {
    let cell = on_paper(&format!("{QUOTA}; deployment.retries=0"));
    assert_eq!((cell.figures.throttled_share.value, cell.figures.failed_share.value), (0.4, 0.4));
    assert_eq!((cell.figures.requests, cell.utilisation.unwrap().value), (360, 1.0));
}

#[test]
fn a_retry_waits_for_the_next_minute_and_its_latency_shows_it() {
    let served = served(&format!("{QUOTA}; workload.end=1m"));
    let ttft: Vec<f64> = served.iter().map(|(_, outcome)| outcome.ttft.secs()).collect();
    assert_eq!(ttft, [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 24.0, 18.0, 12.0, 6.0]);
}

#[test]
fn quota_limits_requests_too() {
    // 60 RPM allowed is 10 in each 10 s, of the 20 that come.
    let small = "workload.rpm=120; workload.prefix_tokens=1; deployment.retries=0";
    let cell = on_paper(&format!("{small}; deployment.tpm=60000; deployment.rpm_per_1k_tpm=1"));
    assert_eq!(cell.figures.throttled_share.value, 0.5);
}

/// 15 PTUs drain 51,000 tokens a minute, and each request is 6,800 of load: 7.5 of the 10 fit.
const FULL: &str = "deployment.ptu=15; workload.output_tokens=850; deployment.retries=0";

#[test]
fn provisioned_capacity_refuses_what_it_cannot_drain() {
    let cell = on_paper(FULL);
    assert_near(cell.figures.throttled_share.value, 0.25, 0.002);
    assert_near(cell.utilisation.unwrap().value, 1.0, 0.003);
    assert_near(cell.ptu_needed.unwrap().value, 20.0, 1e-9);
    assert_eq!(cell.usd_per_month.value, 15.0 * 730.0);
    assert_eq!(
        on_paper(&format!("{FULL}; deployment.ptu_billing=monthly")).usd_per_month.value,
        15.0 * 260.0
    );
    assert_eq!(on_paper(&format!("{FULL}; deployment.ptu=20")).figures.throttled_share.value, 0.0);
}

#[test]
fn the_bucket_is_a_minute_deep() {
    let burst = "workload.rpm=60000; workload.end=1s; workload.prefix_tokens=1000; workload.output_tokens=500; \
                 warmup=0; deployment.ptu=15; deployment.retries=0";
    // Requests of 5,000 tokens get in until the level passes 51,000, or 102,000.
    assert_eq!(on_paper(burst).figures.requests, 11);
    assert_eq!(on_paper(&format!("{burst}; deployment.bucket_depth=2m")).figures.requests, 21);
}

#[test]
fn unused_max_tokens_are_held_until_the_answer_ends() {
    let generous =
        "deployment.ptu=15; workload.output_tokens=100; workload.max_tokens=8000; deployment.retries=0";
    // 64,000 tokens overfill the bucket. An answer of 1 s gives them back in time, and one of 10 s does not.
    let throttled =
        |speed| on_paper(&format!("{generous}; fleet.decode_tps={speed}")).figures.throttled_share.value;
    assert_eq!([throttled(100), throttled(10)], [0.0, 0.5]);
}

#[test]
fn spillover_serves_the_rest_at_token_prices() {
    let cell = on_paper(&format!("{FULL}; deployment.spillover=true"));
    let spilled = cell.figures.spilled_share.value;
    assert_near(spilled, 0.25, 0.002);
    assert_eq!((cell.figures.requests, cell.figures.failed_share.value), (600, 0.0));
    let each = (2048.0 * 0.175 + 850.0 * 14.0) / 1e6;
    assert_near(cell.usd_per_month.value, 730.0 * (15.0 + 600.0 * spilled * each), 1e-6);
}

#[test]
fn a_month_is_730_hours_of_tokens() {
    let cell = on_paper("workload.suffix_tokens=100; workload.output_tokens=50");
    let millions = 730.0 * 600.0 / 1e6;
    let (cached, new, output) = (millions * 2048.0 * 0.175, millions * 100.0 * 1.75, millions * 50.0 * 14.0);
    assert_near(cell.usd_per_month.value, cached + new + output, 1e-9);
    assert_near(cell.usd_per_month_no_cache.value, 10.0 * cached + new + output, 1e-9);
    let by_cause = cell.usd_by_cause;
    for (part, expected) in
        [(by_cause.cached, cached), (by_cause.uncached.new, new), (by_cause.output, output)]
    {
        assert_near(part, expected, 1e-9);
    }
}
