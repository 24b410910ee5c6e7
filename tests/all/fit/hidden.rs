//! Each field is recovered where the log tells it, and left alone where it does not.

use prefixsim::fit::Field::{self, *};
use prefixsim::fit::{FitResult, fit};
use prefixsim::logs::{Log, ReadOptions};

use super::log;
use crate::support::{assert_mentions, assert_near};

/// What no provider's log has.
pub(super) const INSIDE: &[&str] = &["machine", "wait_s"];
const HIDDEN: [&str; 4] = [
    "fleet.prefill_tps=14000",
    "fleet.decode_tps=91",
    "fleet.overhead={ median = '0.7s', p95 = '1.3s' }",
    "fleet.stray=0.08",
];
const TRUTH: [(Field, f64); 5] =
    [(PrefillTps, 14_000.0), (DecodeTps, 91.0), (Overhead, 0.7), (OverheadP95, 1.3), (Stray, 0.08)];
const AGENTS: [&str; 4] = [
    "workload.turns=10",
    "workload.suffix_tokens=900",
    "workload.think_time={ median = '1m', p95 = '15m' }",
    "workload.key=conversation",
];

pub(super) fn fit_text(text: &str) -> FitResult {
    let log = Log::from_reader("log.csv", text.as_bytes(), &ReadOptions::default()).unwrap();
    fit(&log, None, |_| Ok(()), &Default::default()).unwrap()
}

pub(super) fn fitted(sets: &[&[&str]], without: &[&str]) -> FitResult {
    fit_text(&log(&sets.concat(), without))
}

#[track_caller]
pub(super) fn assert_recovers(result: &FitResult, truth: &[(Field, f64)]) {
    for (field, truth) in truth {
        let estimate =
            result.fleet.get(field).unwrap_or_else(|| panic!("{field:?}: {}", result.evidence[field]));
        assert!((estimate.value - truth).abs() <= 0.15 * truth, "{field:?} is {truth}, not {estimate:?}");
    }
}

#[track_caller]
pub(super) fn assert_unidentified(result: &FitResult, fields: &[Field]) {
    for field in fields {
        assert!(result.unidentified.contains(field), "{field:?} is {:?}", result.fleet[field]);
        assert!(!result.fleet_file.contains(&format!("\n{} =", field.name())), "{}", result.fleet_file);
    }
}

#[test]
fn speeds_overhead_and_strays_are_recovered_from_any_latency() {
    for without in [&[], INSIDE, &["machine", "wait_s", "ttft_s"]] {
        let result = fitted(&[&HIDDEN], without);
        assert_recovers(&result, &TRUTH);
        assert_unidentified(&result, &[Idle, Slots, MemoryTokens, ShareAcrossKeys]);
        assert_eq!(result.congestion, []);
        let p95 = result.holdout.total_p95_s.unwrap();
        assert!(p95.error.abs() < 0.05 * p95.observed && p95.default > 1.2 * p95.observed, "{p95:?}");
    }
}

#[test]
fn intervals_hold_the_truth_about_19_times_in_20() {
    let mut held = Vec::new();
    for seed in 1..=12 {
        let result =
            fitted(&[&HIDDEN, &[&format!("seed={seed}"), "duration=80m", "fleet.machines=100"]], &[]);
        for (field, truth) in
            TRUTH.into_iter().chain([(Machines, 100.0)]).filter(|(field, _)| *field != DecodeTps)
        {
            let (low, high) = result.fleet[&field].bounds();
            assert!(high < 2.5 * low, "{field:?} is too wide to test: {low} to {high}");
            held.push((low..=high).contains(&truth));
        }
    }
    // Of 60 true 95% intervals, 53 or more hold it 99 times in 100.
    assert!(held.iter().filter(|held| **held).count() >= 53, "{held:?}");
}

#[test]
fn prompts_of_one_length_do_not_tell_the_cached_speed_from_overhead() {
    let result = fitted(&[&HIDDEN, &["workload.suffix_tokens=100"]], INSIDE);
    assert_recovers(&result, &TRUTH);
    assert_unidentified(&result, &[CachedTps, Machines]);
}

#[test]
fn prompts_that_never_hit_do_not_tell_prefill_from_overhead() {
    let result = fitted(&[&HIDDEN, &["workload.suffix_tokens=9000", "workload.key=request"]], INSIDE);
    assert_unidentified(&result, &[Overhead, PrefillTps, CachedTps, Stray]);
}

#[test]
fn conversations_tell_the_idle_lifetime_and_the_cached_speed() {
    let hidden = [
        "cache.idle={ min = '2m', max = '4m' }",
        "fleet.cached_tps=60000",
        "fleet.stray=0.08",
        "duration=8h",
    ];
    let result = fitted(&[&AGENTS, &hidden], INSIDE);
    assert_recovers(&result, &[(Idle, 180.0), (CachedTps, 60_000.0), (Stray, 0.08)]);
    let hits = result.holdout.hit_ratio.unwrap();
    assert!(hits.error.abs() < 0.03 && hits.default > hits.observed + 0.05, "{hits:?}");
}

#[test]
fn turns_that_are_only_known_by_their_hits_say_nothing_of_misses() {
    let result = fitted(&[&AGENTS[..3]], &["machine", "wait_s", "conversation"]);
    assert_unidentified(&result, &[Stray, Idle]);
}

#[test]
fn eviction_is_not_taken_for_expiry() {
    let hidden = [
        "workload.key=bucket",
        "workload.document_tokens={ min = 5000, max = 30000 }",
        "fleet.memory_tokens=200000",
    ];
    let result = fitted(&[&AGENTS, &hidden], &[]);
    assert_recovers(&result, &[(MemoryTokens, 200_000.0)]);
    assert!(result.fleet.get(&Idle).is_none_or(|idle| idle.bounds().1 >= 450.0), "{:?}", result.fleet);
}

#[test]
fn queues_tell_the_slots_and_stay_out_of_the_overhead() {
    let busy = ["fleet.slots=2", "fleet.decode_tps=30", "workload.buckets=3"];
    for without in [&[], INSIDE] {
        assert_recovers(&fitted(&[&busy], without), &[(Slots, 2.0), (Overhead, 1.2), (DecodeTps, 30.0)]);
    }
}

#[test]
fn new_keys_tell_whether_keys_share_and_then_the_size_of_the_fleet() {
    let text = log(&["workload.key=request", "cache.share_across_keys=true", "fleet.machines=600"], INSIDE);
    let one_replica = |scenario: &mut prefixsim::Scenario| scenario.set("fleet.profile", "calm");
    let read = Log::from_reader("log.csv", text.as_bytes(), &ReadOptions::default()).unwrap();
    let shared = fit(&read, None, one_replica, &Default::default()).unwrap();
    assert_recovers(&shared, &[(ShareAcrossKeys, 1.0), (Machines, 600.0)]);
    assert_unidentified(&shared, &[Stray]);
    // Only a prefix that is known to be the same under every key can show that keys do not share it.
    let text = log(&["workload.buckets=4000", "duration=4h"], INSIDE);
    assert_unidentified(&fit_text(&text), &[ShareAcrossKeys]);
    let log = Log::from_reader("log.csv", text.as_bytes(), &ReadOptions::default()).unwrap();
    let given = |scenario: &mut prefixsim::Scenario| scenario.set("workload.prefix_tokens", 12_000);
    let separate = fit(&log, None, given, &Default::default()).unwrap();
    assert_recovers(&separate, &[(ShareAcrossKeys, 0.0)]);
}

#[test]
fn prompts_that_only_look_alike_are_not_taken_for_strays() {
    for without in [&[], INSIDE] {
        assert_unidentified(
            &fitted(&[&["workload.prefixes=500", "workload.buckets=1"]], without),
            &[Stray, Idle],
        );
    }
}

#[test]
fn most_requests_can_be_strays_where_the_log_names_machines() {
    let result = fitted(&[&["fleet.stray=0.6", "fleet.machines=2000", "duration=90m"]], &[]);
    assert_recovers(&result, &[(Stray, 0.6)]);
}

#[test]
fn congestion_is_found_and_left_out() {
    let episodes = "fleet.congestion=[{ start = '1h', lasts = '50m', delay = { median = '6s', p95 = '40s' } }, \
                    { start = '160m', lasts = '10m', delay = '3s' }]";
    let result = fitted(&[&HIDDEN, &[episodes]], INSIDE);
    assert_recovers(&result, &TRUTH[..4]);
    let [long, short] = result.congestion[..] else { panic!("{:?}", result.congestion) };
    // The log starts after the 30 minutes of warm-up.
    for (found, minute) in
        [(long.start_s, 30.0), (long.end_s, 80.0), (short.start_s, 130.0), (short.end_s, 140.0)]
    {
        assert_near(found / 60.0, minute, 1.0);
    }
    assert_near(long.delay_p50_s, 6.0, 0.9);
    let p95 = result.holdout.ttft_p95_s.unwrap();
    assert!(p95.error.abs() < 0.1 * p95.observed, "{p95:?}");
}

#[test]
fn a_run_of_misses_in_the_last_fifth_is_not_congestion() {
    let row = |n: u32| {
        let cached = if n.is_multiple_of(12) || (450..480).contains(&n) { 0 } else { 40_000 };
        let ttft = 1.0 + f64::from(n * 37 % 10) / 50.0 + f64::from(40_100 - cached) / 10_000.0;
        format!("{},40100,{cached},100,{ttft},{}\n", n * 10, ttft + 2.0)
    };
    let header = "arrival_s,input_tokens,cached_tokens,output_tokens,ttft_s,total_s\n".to_owned();
    let result = fit_text(&(header + &(0..500).map(row).collect::<String>()));
    assert_recovers(&result, &[(PrefillTps, 10_000.0)]);
    assert_eq!(result.congestion, []);
}

#[test]
fn the_last_fifth_is_not_fitted_on_and_a_change_in_it_is_reported() {
    let row = |n: u32| {
        let (output, speed) = (50 + n * 37 % 400, if n < 400 { 50.0 } else { 20.0 });
        format!("{},500,0,{output},1,{}\n", n * 10, 1.0 + f64::from(output) / speed)
    };
    let header = "arrival_s,input_tokens,cached_tokens,output_tokens,ttft_s,total_s\n".to_owned();
    let result = fit_text(&(header + &(0..500).map(row).collect::<String>()));
    assert_eq!((result.requests, result.holdout.requests, result.holdout.start_s), (400, 100, 4000.0));
    assert_eq!(result.fleet[&DecodeTps].value, 50.0);
    let p50 = result.holdout.total_p50_s.unwrap();
    assert_near(p50.fitted, 1.0 + (p50.observed - 1.0) * 20.0 / 50.0, 0.05);
    assert_mentions(
        &prefixsim::report::Report::of_fit(&result).terminal(),
        &["the fleet misses total p50 (-5"],
    );
}
