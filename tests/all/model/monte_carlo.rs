//! Intervals, percentiles, and what a result may depend on.

use prefixsim::result::Figure;
use prefixsim::stats::Histogram;
use proptest::prelude::*;

use super::theory::idle_hit_ratio;
use super::{PAPER, on_paper, served};
use crate::support::{Sandbox, assert_near, run, seeded};

#[test]
fn intervals_cover_an_exact_value_about_95_times_in_100() {
    let world = "workload.arrivals=poisson; fleet.machines=1; workload.rpm=0.2; duration=17h; trials=20; \
                 fleet.overhead={median='1s',p95='2s'}";
    let cells: Vec<_> = (0..400).map(|seed| on_paper(&format!("{world}; seed={seed}")).figures).collect();
    let covered = |figures: &mut dyn Iterator<Item = Figure>, exact: f64| {
        figures.filter(|figure| (figure.bounds().0..=figure.bounds().1).contains(&exact)).count()
    };
    // 380 are expected, with a standard deviation of 4.4.
    let hit_ratio = covered(&mut cells.iter().map(|cell| cell.request_hit_ratio), idle_hit_ratio(0.2));
    assert!((367..=393).contains(&hit_ratio), "{hit_ratio} of 400");
    // A jackknife is rougher for a percentile, most of all from so few requests.
    let p95 = covered(&mut cells.iter().map(|cell| cell.ttft_s.p95.figure), 2.0);
    assert!((352..=393).contains(&p95), "{p95} of 400");
}

#[test]
fn one_trial_has_no_interval() {
    assert_eq!(on_paper("").figures.hit_ratio, Figure::new(1.0, None, None));
}

#[test]
fn single_trials_spread_as_order_statistics_say() {
    let sets = "fleet.overhead={min=0,max=1}; duration=70m; trials=400";
    let median = on_paper(sets).figures.ttft_s.p50;
    // The median of 100 uniform draws is nearly normal, with a standard deviation of 0.05.
    assert_near(median.trial_low, 0.5 - 1.645 * 0.05, 0.015);
    assert_near(median.trial_high, 0.5 + 1.645 * 0.05, 0.015);
}

#[test]
fn the_output_is_the_same_bytes_on_any_number_of_threads() {
    let output = |threads| {
        let args = ["run", "nightly-batch", "--trials=3", "--json", "--no-files", "--threads", threads];
        Sandbox::new().run(&args).exits(0).stdout
    };
    assert_eq!(output("1"), output("5"));
}

#[test]
fn a_cell_does_not_depend_on_the_other_cells() {
    let random =
        ["workload.arrivals=poisson", "fleet.stray=0.1", "trials=20", "workload.output_tokens={mean=99}"];
    let last = |axis| run(PAPER, &[&random[..], &[axis]].concat()).cells.pop();
    assert_eq!(last("sweep.workload.buckets=[1,2,40]"), last("sweep.workload.buckets=[40]"));
}

#[test]
fn cells_share_each_conversations_draws() {
    let traffic = "workload.arrivals=poisson; workload.turns={mean=4}; workload.output_tokens={mean=200}; \
                   workload.suffix_tokens={mean=300}; workload.end=1h; fleet.decode_tps=50";
    let turns = |more: &str| {
        let turn = |(request, _): (prefixsim::workload::Request, _)| {
            (request.conversation_id(), request.input_tokens, request.output_tokens)
        };
        let mut turns: Vec<_> = served(&format!("{traffic}; {more}")).into_iter().map(turn).collect();
        turns.sort_unstable();
        turns
    };
    assert_eq!(turns("fleet.slots=1"), turns("workload.buckets=9; retention=24h"));
    assert_ne!(turns(""), turns("seed=2"));
}

#[test]
fn a_cold_start_is_called_drifting() {
    let rare = "workload.arrivals=poisson; workload.prefixes=300; retention=24h; trials=20";
    assert!(on_paper(&format!("{rare}; warmup=0")).drifting);
    assert!(!on_paper(&format!("{rare}; warmup=5h; duration=6h")).drifting);
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn percentiles_are_within_one_percent(mut values in prop::collection::vec(1e-4..1e4_f64, 1..400), share in 0.01..1.0_f64) {
        let mut histogram = Histogram::default();
        values.iter().for_each(|&value| histogram.record(value));
        values.sort_by(f64::total_cmp);
        let exact = values[(share * values.len() as f64).ceil() as usize - 1];
        assert_near(histogram.quantile(share), exact, exact / 100.0);
    }
}
