//! Results that queueing and renewal theory give exactly.

use prefixsim::result::{Cell, RuleOfThumb};

use super::{first_cached, on_paper};
use crate::support::assert_agrees;

fn poisson(sets: &str) -> Cell {
    on_paper(&format!("workload.arrivals=poisson; trials=20; {sets}"))
}

fn erlang_b(servers: u32, load: f64) -> f64 {
    (1..=servers).fold(1.0, |blocked, server| load * blocked / (f64::from(server) + load * blocked))
}

/// The chance that a Poisson gap at `rate` a minute is shorter than an idle time of 5 to 10 minutes.
pub(super) fn idle_hit_ratio(rate: f64) -> f64 {
    1.0 - ((-5.0 * rate).exp() - (-10.0 * rate).exp()) / (5.0 * rate)
}

#[test]
fn a_warm_prefix_counts_from_1024_in_steps_of_128() {
    for (prefix, cached) in [(1023, 0), (1024, 1024), (1151, 1024), (1152, 1152), (6600, 6528)] {
        let sets = format!("workload.prefix_tokens={prefix}; workload.suffix_tokens=87");
        assert_eq!(first_cached(&sets), [0, cached, cached], "{prefix}");
    }
}

#[test]
fn poisson_overflow_is_erlang_b() {
    for (rpm, published) in [(10, 0.0365), (15, 0.1803), (30, 0.5272)] {
        let exact = erlang_b(15, rpm.into());
        assert!((exact - published).abs() < 5e-5);
        assert_agrees(
            poisson(&format!("workload.rpm={rpm}; duration=9h")).figures.overflow_share,
            exact,
            0.005,
        );
    }
}

#[test]
fn paced_overflow_is_what_exceeds_15_rpm() {
    assert_eq!(on_paper("workload.rpm=15").figures.overflow_share.value, 0.0);
    assert_eq!(on_paper("workload.rpm=30").figures.overflow_share.value, 0.5);
}

#[test]
fn idle_expiry_follows_the_renewal_formula() {
    for rpm in [0.05, 0.2, 0.5] {
        let cell = poisson(&format!("fleet.machines=1; workload.rpm={rpm}; duration=20d"));
        assert_agrees(cell.figures.request_hit_ratio, idle_hit_ratio(rpm), 0.008);
    }
}

#[test]
fn a_maximum_age_costs_one_miss_a_lifetime() {
    let cell = poisson("fleet.machines=1; retention=24h; workload.rpm=0.002; warmup=9d; duration=900d");
    let requests_a_lifetime = 0.002 * 24.0 * 60.0;
    assert_agrees(cell.figures.request_hit_ratio, requests_a_lifetime / (1.0 + requests_a_lifetime), 0.005);
}

#[test]
fn nothing_lingers_past_the_hour() {
    let hits = |gap: f64| {
        let cell = on_paper(&format!("cache.linger=1; workload.rpm={}; duration=60d", 1.0 / gap));
        cell.figures.request_hit_ratio.value
    };
    assert_eq!(hits(61.0), 0.0);
    assert!(hits(55.0) > 0.05, "just inside the cap, some entries are still there");
}

#[test]
fn a_small_cache_hits_in_proportion_to_what_fits() {
    let sets =
        "fleet.machines=1; fleet.memory_tokens=6144; workload.prefixes=8; cache.idle=none; duration=9h";
    let cell = poisson(sets);
    assert_agrees(cell.figures.request_hit_ratio, 3.0 / 8.0, 0.005);
    assert_eq!(cell.figures.uncached_tokens.evicted, cell.figures.tokens.input - cell.figures.tokens.cached);
}

const ONE_QUEUE: &str = "fleet.machines=1; fleet.max_wait=none; fleet.decode_tps=1000; duration=30h";

#[test]
fn one_slot_waits_as_pollaczek_and_khinchine_say() {
    let cell = poisson(&format!("{ONE_QUEUE}; fleet.slots=1; workload.output_tokens={{min=1000,max=6000}}"));
    let (rate, mean, variance) = (10.0 / 60.0, 3.5, 25.0 / 12.0);
    let wait = rate * (variance + mean * mean) / (2.0 * (1.0 - rate * mean));
    assert_agrees(cell.figures.wait_s.mean, wait, 0.08);
}

#[test]
fn several_slots_wait_as_erlang_c_says() {
    let cell = poisson(&format!("{ONE_QUEUE}; fleet.slots=3; workload.output_tokens={{mean=12000}}"));
    let (load, blocked) = (2.0, erlang_b(3, 2.0));
    let waits = 3.0 * blocked / (3.0 - load * (1.0 - blocked));
    assert_agrees(cell.figures.wait_s.mean, waits * 12.0 / (3.0 - load), 0.25);
}

#[test]
fn a_fresh_key_hits_only_if_keys_share_entries() {
    let fresh = "workload.key=request; fleet.machines=50; duration=9h";
    assert_eq!(poisson(fresh).figures.tokens.cached, 0);
    let shared = poisson(&format!("{fresh}; cache.share_across_keys=true"));
    assert_agrees(shared.figures.request_hit_ratio, idle_hit_ratio(10.0 / 50.0), 0.005);
}

#[test]
fn the_rule_of_thumb_at_84_rpm_is_6_and_9() {
    let expected = RuleOfThumb { prefix_rpm: 84.0, minimum_buckets: 6, recommended_buckets: 9 };
    assert_eq!(on_paper("workload.rpm=84").rule_of_thumb, expected);
}
