//! What docs/validation.md says of the public measurements, misfits included.

use std::sync::LazyLock;

use prefixsim::report::Report;
use prefixsim::{RunResult, Scenario};

use crate::support::{assert_mentions, assert_near, cell};

const CALM: usize = 0;
const BUSY: usize = 1;
const EPISODE: usize = 2;

fn source_run(sets: &[&str]) -> RunResult {
    let mut scenario = Scenario::open("source-run").unwrap();
    ["trials=40"].iter().chain(sets).for_each(|set| scenario.set_flag(set).unwrap());
    prefixsim::run(&scenario).unwrap()
}

static RESULT: LazyLock<RunResult> = LazyLock::new(|| source_run(&[]));

/// Each of the eight cells' simulated figure, and the measured one.
fn pairs(case: usize, field: &str) -> Vec<(f64, f64)> {
    let pair = |(index, workload): (usize, &prefixsim::result::WorkloadFigures)| {
        let figures = &workload.figures;
        let simulated = if field == "hit_ratio" { figures.hit_ratio } else { figures.total_s.p95.figure };
        (simulated.value, RESULT.scenario["workload"][index]["measured"][field].as_f64().unwrap())
    };
    RESULT.cells[case].workloads.iter().enumerate().map(pair).collect()
}

fn has_tail(case: usize) -> Vec<bool> {
    pairs(case, "total_p95_s").iter().map(|(simulated, _)| *simulated > 30.0).collect()
}

#[test]
fn the_cells_have_the_requests_and_tokens_of_the_source() {
    let cell = &RESULT.cells[CALM];
    let requests: Vec<u64> = cell.workloads.iter().map(|workload| workload.figures.requests / 40).collect();
    assert_eq!(requests, [60, 60, 60, 60, 390, 390, 390, 390]);
    assert_eq!(cell.figures.tokens.input, 6687 * cell.figures.requests);
    assert_near(cell.figures.tokens.output as f64 / cell.figures.requests as f64, 213.0, 2.0);
}

#[test]
fn a_hot_bucket_slows_the_cells_with_one_key_and_an_episode_those_that_were_slow() {
    assert_eq!(has_tail(CALM), [false; 8]);
    assert_eq!(has_tail(BUSY), [true, false].repeat(4));
    let measured: Vec<bool> =
        pairs(EPISODE, "total_p95_s").iter().map(|(_, measured)| *measured > 30.0).collect();
    assert_eq!(has_tail(EPISODE), measured);
}

#[test]
fn a_hot_bucket_can_be_made_to_give_the_quoted_pair_but_then_slows_the_fastest_cell_too() {
    let result = source_run(&["fleet.max_wait=none", "fleet.decode_tps=50"]);
    let p95 = |index: usize| result.cells[BUSY].workloads[index].figures.total_s.p95.figure.value;
    assert!(p95(4) > 80.0 && p95(5) < 17.0 && p95(6) > 80.0, "{:?}", [4, 5, 6].map(p95));
}

#[test]
fn the_long_cells_hit_as_simulated_and_the_short_ones_do_not() {
    let errors: Vec<f64> =
        pairs(EPISODE, "hit_ratio").iter().map(|(simulated, measured)| simulated - measured).collect();
    assert!(errors[5..].iter().all(|error| error.abs() < 0.01), "{errors:?}");
    assert!(errors[0] > 0.1 && errors[1] < -0.02 && errors[3] < -0.1, "{errors:?}");
}

#[test]
fn the_default_s_calm_tail_is_within_the_measured_ones_and_the_calm_fleet_s_is_below_them_all() {
    let (default, calm) = (pairs(EPISODE, "total_p95_s"), pairs(CALM, "total_p95_s"));
    assert!(default[5..].iter().all(|(simulated, _)| (9.9..16.6).contains(simulated)), "{default:?}");
    assert!(calm[5..].iter().all(|(simulated, measured)| 1.2 * simulated < *measured));
}

#[test]
fn the_report_says_what_it_is() {
    let text = Report::of_run(&RESULT).markdown();
    let words = [
        "reconstruction, not a prediction",
        "Set by hand",
        "“congestion episode” comes closest",
        "better than a constant",
    ];
    assert_mentions(&text, &words);
}

/// OpenAI's cookbook, Prompt Caching 201, from 14k to 188k tokens.
#[test]
fn ttft_follows_the_cookbook_s_lines() {
    let text = "fleet.profile = 'calm'\nmodel = 'gpt-5.2'\nretention = 'in_memory'\ntrials = 4\nduration = '2h'\nwarmup = '10m'\nworkload.rpm = 5";
    for thousands in [14.0, 50.0, 100.0, 188.0] {
        let prefix = format!("workload.prefix_tokens={}", thousands * 1000.0);
        for (key, line) in [("request", 1.10 + 0.0201 * thousands), ("none", 1.32 + 0.0019 * thousands)] {
            let ttft = cell(text, &[&prefix, &format!("workload.key={key}")]).figures.ttft_s.p50.figure.value;
            assert_near(ttft, line, 0.15);
        }
    }
}
