//! The measured fleets, and the range over them.

use prefixsim::catalog::Fleet;
use prefixsim::sweep::add_fleet_ranges;

use crate::support::{Sandbox, cell, run, scenario};

const AGENTS: &str = r#"
model = "gpt-5.2"
retention = "in_memory"
duration = "1h"
trials = 4
workload = { rpm = 20, turns = 8, prefix_tokens = 3000, suffix_tokens = 1500, key = "conversation", think_time = "5s" }
"#;

#[test]
fn a_run_of_one_cell_gives_the_range_with_a_gateway_s_fleet_apart() {
    let result = run(AGENTS, &[]);
    assert_eq!(result.cells[0].setup.fleet, "measured");
    let [range] = &result.fleet_ranges[..] else { panic!("{:?}", result.fleet_ranges) };
    let (low, high) = range.span(|on| on.hit_ratio.value).unwrap();
    assert!(low < high && (low..=high).contains(&result.cells[0].figures.hit_ratio.value));
    let gateways: Vec<_> = range.gateways().collect();
    assert!(gateways.len() == 1 && gateways[0].hit_ratio.value < low - 0.1, "{range:?}");
}

#[test]
fn each_figure_of_a_range_is_that_of_a_run_on_its_fleet_and_keeps_what_the_scenario_set() {
    let sets = ["fleet.stray=0.2", "cache.step_tokens=256", "provider=openai", "model=gpt-5-mini"];
    for on in &run(AGENTS, &sets).fleet_ranges[0].fleets {
        let alone = cell(AGENTS, &[&sets[..], &[&format!("fleet.profile={}", on.fleet)]].concat());
        assert_eq!(on.hit_ratio.value, alone.figures.hit_ratio.value, "{}", on.fleet);
    }
}

#[test]
fn a_sweep_gives_ranges_on_request_and_a_user_s_own_fleet_gives_none() {
    let sweep = ["sweep.workload.rpm=[5, 10]"];
    let mut result = run(AGENTS, &sweep);
    assert_eq!(result.fleet_ranges, []);
    add_fleet_ranges(&scenario(AGENTS, &sweep).resolve().unwrap(), &mut result, &Default::default()).unwrap();
    assert_eq!(result.fleet_ranges.iter().map(|range| range.cell).collect::<Vec<_>>(), [0, 1]);

    let sandbox = Sandbox::new();
    sandbox.write("mine.toml", "extends = 'measured'");
    let own = format!("fleet.profile={}", sandbox.path("mine.toml").display());
    assert_eq!(run(AGENTS, &[&own]).fleet_ranges, []);
}

#[test]
fn a_run_on_the_busy_fleet_has_the_measured_fleet_s_figure_beside_it() {
    let result = run(AGENTS, &["fleet.profile=busy"]);
    let (beside, measured) = (result.on_measured_fleet.unwrap(), cell(AGENTS, &[]).figures);
    assert_eq!(beside.hit_ratio.unwrap().value, measured.hit_ratio.value);
    assert!(beside.ttft_s.p95.figure.value > result.on_calm_fleet.unwrap().ttft_s.p95.figure.value);
}

#[test]
fn a_fleet_s_cache_rules_hold_only_for_the_provider_model_and_policy_that_they_name() {
    let rules = |sets: &[&str]| scenario(AGENTS, sets).resolve().unwrap().cells[0].loads[0].rules.clone();
    let grid = |sets: &[&str]| (rules(sets).step_tokens, rules(sets).step_offset);
    assert_eq!(grid(&["model=gpt-5-mini", "provider=openai"]), (1024, 768));
    assert_eq!(grid(&["model=gpt-5-mini", "provider=azure"]), (128, 0));
    assert_eq!(grid(&["model=gpt-5-mini", "provider=openai", "fleet.profile=calm"]), (128, 0));
    assert_eq!(grid(&["provider=openai"]), (128, 0));
    let idle = |fleet: &str, provider: &str| {
        rules(&["retention=24h", &format!("fleet.profile={fleet}"), &format!("provider={provider}")]).idle
    };
    assert_ne!(idle("measured", "openai"), idle("calm", "openai"));
    assert_eq!(idle("measured", "azure"), idle("calm", "azure"));
}

#[test]
fn no_provider_is_given_another_s_fleets() {
    let names =
        |provider| Fleet::measured_on(provider).into_iter().map(|fleet| fleet.name).collect::<Vec<_>>();
    assert_eq!(names("anthropic"), ["claude"]);
    assert_eq!(names("google"), ["gemini", "gemini-gateway"]);
    assert!(names("mistral").is_empty());
    let on_vertex = scenario(
        "model = 'claude-sonnet-4-6'\nprovider = 'vertex'\nworkload = { rpm = 1, prefix_tokens = 5000 }",
        &[],
    );
    assert_eq!(
        on_vertex.resolve().unwrap().cells[0].model.measured_fleets(),
        Fleet::measured_on("anthropic")
    );
}
