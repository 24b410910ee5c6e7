//! A 95% interval covers the long-run value, also where rare events make the tail.

use prefixsim::result::{Cell, Figure};
use proptest::prelude::*;

use crate::support::{cell, seeded};

/// Three buckets, of which two share a machine, and overload it, in about one trial in 85.
const SHARED_MACHINE: &str = "model = 'gpt-5.2'\nretention = 'in_memory'\nfleet.profile = 'busy'\n\
    workload = { rpm = 30, prefix_tokens = 6600, suffix_tokens = 87, buckets = 3 }\nwarmup = '10m'\nduration = '40m'";
/// One minute in 73 is congested.
const RARE_CONGESTION: &str = "model = 'gpt-5.2'\nretention = 'in_memory'\nfleet.profile = 'calm'\n\
    workload = { rpm = 10, prefix_tokens = 6600 }\n\
    fleet.congestion = [{ mean_gap = '12h', lasts = { mean = '10m' }, delay = { median = '5s', p95 = '40s' } }]";

fn latencies(cell: &Cell) -> [Figure; 4] {
    let ttft = cell.figures.ttft_s;
    [ttft.mean, ttft.p50.figure, ttft.p95.figure, ttft.p99.figure]
}

/// For each of [`latencies`], the share of `runs` runs of so many trials whose interval covers `long`'s value.
fn coverage(text: &str, long: &Cell, trials: u32, runs: u32) -> [f64; 4] {
    let mut covered = [0.0; 4];
    for seed in 100..100 + runs {
        let short = cell(text, &[&format!("seed={seed}"), &format!("trials={trials}")]);
        for ((count, figure), exact) in covered.iter_mut().zip(latencies(&short)).zip(latencies(long)) {
            *count += f64::from((figure.bounds().0..=figure.bounds().1).contains(&exact.value));
        }
    }
    covered.map(|count| count / f64::from(runs))
}

#[test]
fn intervals_cover_at_any_trial_count_and_are_useful_at_the_default() {
    for text in [SHARED_MACHINE, RARE_CONGESTION] {
        let long = cell(text, &["trials=3000"]);
        for trials in [2, 5, 20] {
            let covered = coverage(text, &long, trials, 60);
            assert!(covered.iter().all(|&share| share >= 0.88), "{covered:?} with {trials} trials of {text}");
        }
        let p95 = cell(text, &[]).figures.ttft_s.p95.figure;
        assert!(p95.bounds().0 > 0.75 * p95.value && p95.bounds().1 < 1.25 * p95.value, "{p95:?}");
    }
}

#[test]
fn a_tail_that_no_trial_has_seen_has_no_upper_end() {
    let p99 = cell(RARE_CONGESTION, &["trials=2", "duration=5m"]).figures.ttft_s.p99.figure;
    assert!(p99.low.is_some() && p99.high.is_none(), "{p99:?}");
}

#[test]
fn a_paired_difference_is_sharper_than_either_figure_and_covers_its_exact_value() {
    let text = "model = 'gpt-5.2'\nretention = 'in_memory'\ntrials = 10\nworkload = { rpm = 5, prefix_tokens = 2000 }";
    let [slow, fast] = ["3s", "1s"].map(|delay| {
        let episode = format!("fleet.congestion=[{{start=0,lasts='9h',delay='{delay}'}}]");
        cell(text, &[&episode, "duration=1h"]).figures.ttft_s.mean
    });
    let difference = slow.minus(&fast);
    assert!(difference.is_clear() && (difference.value - 2.0).abs() < 1e-6);
    assert!(difference.bounds().1 - difference.bounds().0 < (slow.bounds().1 - slow.bounds().0) / 100.0);
}

proptest! {
    #![proptest_config(seeded(5))]

    #[test]
    fn intervals_cover_with_queues_and_congestion(
        buckets in 2..6_u32,
        load in 0.3..0.7_f64,
        machines in 16..400_u32,
        gap_hours in 1..30_u32,
        trials in 3..12_u32,
    ) {
        let text = format!(
            "model = 'gpt-5.2'\nretention = 'in_memory'\nduration = '30m'\n\
             workload = {{ rpm = {}, prefix_tokens = 4000, buckets = {buckets}, output_tokens = {{ mean = {} }} }}\n\
             [fleet]\nprofile = 'calm'\nslots = 1\nmachines = {machines}\n\
             congestion = [{{ mean_gap = '{gap_hours}h', lasts = {{ mean = '8m' }}, delay = {{ mean = '30s' }} }}]",
            3 * buckets,
            load * 20.0 * 54.0,
        );
        let covered = coverage(&text, &cell(&text, &["trials=2000"]), trials, 40);
        prop_assert!(covered.iter().all(|&share| share >= 0.85), "{covered:?} with {trials} trials of {text}");
    }
}
