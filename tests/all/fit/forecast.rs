//! Replicas, the grid and a warm prefix are recovered, and the score of the forecast is honest.

use prefixsim::fit::Field::*;
use prefixsim::fit::{FitResult, fit_config};
use prefixsim::logs::{Log, ReadOptions};

use super::hidden::{INSIDE, assert_recovers, assert_unidentified, fit_text, fitted};
use super::log;
use crate::support::{assert_mentions, assert_near};

const AGENTS: [&str; 7] = [
    "workload.turns=12",
    "workload.prefix_tokens=3000",
    "workload.suffix_tokens={ min = 300, max = 3000 }",
    "workload.think_time=5s",
    "workload.key=conversation",
    "duration=150m",
    "fleet.stray=0",
];
const REPLICAS: [&str; 3] = ["fleet.replicas=3", "fleet.move_chance=0.6", "fleet.move_tokens=16000"];

/// Rewrites the cached count of each row, given its place in the log from 0 to 1.
fn with_cached(text: &str, cached: impl Fn(f64, u32) -> u32) -> String {
    let (header, rows) = text.split_once('\n').unwrap();
    let (column, count) =
        (header.split(',').position(|name| name == "cached_tokens").unwrap(), rows.lines().count());
    let row = |(index, row): (usize, &str)| {
        let mut cells: Vec<String> = row.split(',').map(str::to_owned).collect();
        cells[column] = cached(index as f64 / count as f64, cells[column].parse().unwrap()).to_string();
        cells.join(",") + "\n"
    };
    format!("{header}\n{}", rows.lines().enumerate().map(row).collect::<String>())
}

#[test]
fn replicas_are_recovered_and_forecast_the_shape() {
    let result = fitted(&[&AGENTS, &REPLICAS], INSIDE);
    assert_recovers(&result, &[(Replicas, 3.0)]);
    assert_near(result.fleet[&MoveChance].value, 0.6, 0.15);
    let (low, high) = result.fleet[&MoveTokens].bounds();
    assert!((low..=high).contains(&16_000.0), "{low} to {high}");
    for field in [Replicas, MoveChance, MoveTokens, Stray] {
        let (low, high) = result.fleet[&field].bounds();
        assert!(low < high, "a search in steps cannot give {field:?} exactly");
    }
    for share in [result.holdout.hit_ratio, result.holdout.kept, result.holdout.lost] {
        assert!(share.unwrap().error.abs() < 0.04, "{share:?}");
    }
}

#[test]
fn strays_on_one_machine_are_not_taken_for_replicas() {
    let result = fitted(&[&AGENTS, &["fleet.stray=0.1"]], INSIDE);
    assert_recovers(&result, &[(Replicas, 1.0), (Stray, 0.1)]);
    assert_unidentified(&result, &[MoveChance, MoveTokens, WarmTokens]);
}

#[test]
fn the_grid_the_minimum_and_a_warm_prefix_are_recovered() {
    let grid = ["cache.step_tokens=512", "cache.step_offset=384"];
    let result = fitted(&[&AGENTS, &grid, &["cache.warm_tokens=2500"]], INSIDE);
    let values = [StepTokens, StepOffset, WarmTokens].map(|field| result.fleet[&field].value);
    assert_eq!(values, [512.0, 384.0, 2432.0]);
    let file: toml::Table = result.fleet_file.parse().unwrap();
    assert_eq!(file["model"]["gpt-5.2"]["cache"]["step_offset"]["value"].as_integer(), Some(384));
    assert_eq!(file["cache"]["warm_tokens"]["value"].as_integer(), Some(2432));
    assert!(result.holdout.hit_ratio.unwrap().error.abs() < 0.01);

    let coarse = ["cache.min_tokens=5120", "cache.step_tokens=1024", "cache.off_grid_share=0.2"];
    assert_recovers(&fitted(&[&AGENTS, &coarse], INSIDE), &[(MinTokens, 5120.0), (OffGridShare, 0.2)]);
}

#[test]
fn hits_that_go_part_of_the_way_past_the_grid_count_in_part() {
    // Each previous prompt ends 512 past the grid. Of four hits, one reads 384 of those and one
    // stops 128 short, which is an eighth in all.
    let row = |n: u32| {
        let cached = if n == 0 { 0 } else { 1024 * (n + 1) - 128 + [512, 128, 0, 128][n as usize % 4] };
        format!("{},a,{},{cached},100\n", 10 * n, 1024 * (n + 2) + 512)
    };
    let header = "arrival_s,conversation,input_tokens,cached_tokens,output_tokens\n".to_owned();
    let log = header + &(0..120).map(row).collect::<String>();
    let log = Log::from_reader("log.csv", log.as_bytes(), &ReadOptions::default()).unwrap();
    let coarse = |scenario: &mut prefixsim::Scenario| scenario.set("cache.step_tokens", 1024);
    let result = prefixsim::fit::fit(&log, None, coarse, &Default::default()).unwrap();
    assert_near(result.fleet[&OffGridShare].value, 0.125, 0.01);
}

#[test]
fn the_cached_counts_of_the_hold_out_shape_neither_the_fit_nor_its_forecast() {
    let text = log(&[&AGENTS[..], &["workload.key=bucket", "duration=90m"]].concat(), INSIDE);
    let changed = with_cached(&text, |at, cached| if at > 0.801 { cached / 1024 * 512 } else { cached });
    let [real, changed] = [text, changed].map(|text| fit_text(&text));
    let forecast = |of: &FitResult| {
        (of.fleet_file.clone(), of.holdout.reuse.fitted.clone(), of.holdout.reuse.default.clone())
    };
    assert_eq!(forecast(&real), forecast(&changed));
    assert_ne!(real.holdout.reuse.observed, changed.holdout.reuse.observed);
}

#[test]
fn a_fit_that_forecasts_worse_than_the_default_is_not_used() {
    // Every other request misses for the first half of the log, and then the service recovers.
    let text = log(&AGENTS, INSIDE);
    let misses = |at: f64| at < 0.55 && ((at * 1e6) as u32).wrapping_mul(2_654_435_761) >> 31 == 0;
    let result = fit_text(&with_cached(&text, |at, cached| if misses(at) { 0 } else { cached }));
    assert_unidentified(&result, &[Replicas, Stray]);
    assert_mentions(&result.notes.join(" "), &["forecast the hits", "the default's values are kept"]);
    let hits = result.holdout.hit_ratio.unwrap();
    assert_eq!(hits.fitted, hits.default);
    assert_recovers(&result, &[(DecodeTps, 54.0)]);
}

#[test]
fn a_fit_on_the_way_to_another_answer_changes_the_setting_s_fleet() {
    let text = log(&[&AGENTS[..], &["fleet.stray=0.2", "fleet.decode_tps=20"]].concat(), INSIDE);
    let log = Log::from_reader("log.csv", text.as_bytes(), &ReadOptions::default()).unwrap();
    let setting =
        prefixsim::compare::LoggedSetting::new(&log.models[0], None, true, |_| Ok(())).unwrap().unwrap();
    let fleet = fit_config(&log.models[0], &setting.config, &Default::default()).unwrap().config.fleet;
    assert_eq!((fleet.replicas, fleet.decode_tps.get()), (1, Some(&20.0)));
    assert_near(fleet.stray, 0.2, 0.03);
}
