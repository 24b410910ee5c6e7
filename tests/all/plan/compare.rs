//! The comparison that `plan`, `replay` and the explorer share.

use prefixsim::compare::{Contrast, SAME_COST, rank, refine};
use prefixsim::sweep;

use crate::support::{run, scenario};

const CHAT: &str = "model = 'gpt-5.2'\nretention = 'in_memory'\nfleet.profile = 'calm'\ntrials = 8\n\
                    workload = { rpm = 30, prefix_tokens = 6000, buckets = 3 }";

#[test]
fn the_cheapest_comes_first_and_the_earlier_wins_between_equals() {
    let cells = run(CHAT, &["sweep.workload.suffix_tokens=[900, 101, 100, 400]"]).cells;
    assert_eq!(rank(&cells), [1, 2, 3, 0]);
}

#[test]
fn no_saving_makes_up_for_a_far_longer_tail_or_for_requests_that_fail() {
    let cases = "case = [{ name = 'slow', workload.output_tokens = 50, fleet.overhead = '9s' }, \
                 { name = 'starved', deployment.ptu = 1 }, { name = 'plain' }]";
    assert_eq!(rank(&run(&format!("{CHAT}\n{cases}"), &[]).cells)[0], 2);
}

#[test]
fn paired_trials_tell_apart_what_their_own_intervals_cannot() {
    let cells = run(CHAT, &["sweep.workload.suffix_tokens=[100, 101, 130]"]).cells;
    let [base, same, dearer] = [0, 1, 2].map(|index| cells[index].usd_per_month);
    assert!(dearer.bounds().0 < base.bounds().1);
    assert_eq!(Contrast::between(&dearer, &base, SAME_COST), Contrast::Higher);
    assert_eq!(Contrast::between(&base, &dearer, SAME_COST), Contrast::Lower);
    assert_eq!(Contrast::between(&same, &base, SAME_COST), Contrast::Negligible);
    let other_traffic = run(CHAT, &["seed=2"]).cells[0].usd_per_month;
    assert_eq!(Contrast::between(&other_traffic, &base, SAME_COST), Contrast::Unclear);
}

#[test]
fn a_rough_answer_is_refined_to_exactly_what_run_gives() {
    let sets = ["workload.rpm=1000", "duration=3h", "trials=2", "sweep.workload.buckets=[80, 100]"];
    let (study, progress) = (scenario(CHAT, &sets).resolve().unwrap(), Default::default());
    let (rough, is_last) = refine(&study, 0, &progress).unwrap();
    assert!(!is_last && rough.cells[0].figures.requests < 70_000);
    let (exact, is_last) = refine(&study, 1, &progress).unwrap();
    assert!(is_last && exact == sweep::run(&study, &progress).unwrap());
    let hit_ratio = |result: &prefixsim::RunResult| result.cells[1].figures.hit_ratio.value;
    assert!((hit_ratio(&rough) - hit_ratio(&exact)).abs() < 0.005);
}
