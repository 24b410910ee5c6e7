//! Files that a release wrote or read keep working. `format-1/` is never edited; a new format gets a new folder.

use prefixsim::{RunResult, Scenario};
use serde_json::{Value, json};

use super::SMALL;
use crate::support::{Sandbox, assert_mentions, run, scenario};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/all/scenario/format-1");

/// Every stored value is still there. Fields that were added since may stand beside them.
fn assert_holds(opened: &Value, stored: &Value) {
    match stored {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| assert_holds(&opened[name], value)),
        Value::Array(items) => {
            assert_eq!(opened.as_array().map(Vec::len), Some(items.len()));
            items.iter().enumerate().for_each(|(index, item)| assert_holds(&opened[index], item));
        }
        _ => assert_eq!(opened, stored),
    }
}

#[test]
fn a_format_1_result_opens_whole_and_its_scenario_gives_the_same_cells() {
    let text = std::fs::read_to_string(format!("{FOLDER}/results.json")).unwrap();
    let mut json: Value = serde_json::from_str(&text).unwrap();
    let stored: RunResult = serde_json::from_value(json.clone()).unwrap();
    assert_holds(&serde_json::to_value(&stored).unwrap(), &json);

    json["scenario"]["folder"] = FOLDER.into();
    let from_result = prefixsim::run(&Scenario::from_json(&json, "results.json").unwrap()).unwrap();
    let from_files = prefixsim::run(&Scenario::open(&format!("{FOLDER}/scenario.toml")).unwrap()).unwrap();
    assert_eq!(from_result.cells, from_files.cells);
    let counts = |result: &RunResult| {
        let figures = &result.cells[0].figures;
        (result.cells[0].setup.clone(), figures.requests, figures.tokens, figures.uncached_tokens)
    };
    assert_eq!(counts(&from_files), counts(&stored));
}

#[test]
fn a_format_1_fitted_fleet_gives_its_values_and_its_cache_rule() {
    let mut scenario = Scenario::open("bucket-sweep").unwrap();
    scenario.set("fleet.profile", format!("{FOLDER}/fitted.toml")).unwrap();
    let cell = &scenario.resolve().unwrap().cells[0];
    assert_eq!((cell.fleet.machines, cell.fleet.stray), (284, 0.0132));
    assert!((cell.loads[0].rules.idle.get().unwrap().share_from(447.0) - 0.5).abs() < 1e-9);
}

#[test]
fn a_result_of_a_later_format_is_refused() {
    let error =
        Scenario::from_json(&serde_json::json!({ "format": 99, "scenario": {} }), "r.json").unwrap_err();
    assert!(error.to_string().contains("upgrade"));
}

fn reopen(result: &Value, sets: &[&str]) -> Scenario {
    let mut scenario = Scenario::from_json(result, "results.json").unwrap();
    sets.iter().for_each(|assignment| scenario.set_flag(assignment).unwrap());
    scenario
}

#[test]
fn a_what_if_on_a_result_runs_as_it_does_on_the_scenario() {
    let gemini = ["model=gemini-2.5-pro", "retention=implicit", "workload.key=none"];
    let cases: [(&[&str], &[&str]); 7] = [
        (&[], &[]),
        (&[], &["sweep.retention=[in_memory,24h]"]),
        (&[], &["fleet.profile=calm"]),
        (&["fleet.profile=calm"], &["fleet.profile=busy"]),
        (&["fleet.stray=0.2", "cache.min_tokens=2048"], &["fleet.profile=busy", "workload.retention=24h"]),
        (&[], &["model=gpt-5-mini"]),
        (&gemini, &["retention=explicit"]),
    ];
    for (before, what_if) in cases {
        let stored = json!(run(SMALL, before));
        let direct = scenario(SMALL, &[before, what_if].concat());
        let values = |scenario: Scenario| -> Vec<_> {
            let cells = scenario.resolve().unwrap().cells.into_iter();
            cells.map(|cell| (json!(cell.fleet), cell.loads[0].rules.clone())).collect()
        };
        assert_eq!(values(reopen(&stored, what_if)), values(direct), "{before:?}, then {what_if:?}");
    }
}

#[test]
fn a_default_that_has_changed_since_stays_with_its_own_cells_through_further_results() {
    let mut stored = json!(run(SMALL, &[]));
    stored["scenario"]["cache"]["idle"] = "7s".into();
    let swept = prefixsim::run(&reopen(&stored, &["sweep.retention=[in_memory,24h]"])).unwrap();
    let hits: Vec<f64> = swept.cells.iter().map(|cell| cell.figures.hit_ratio.value).collect();
    assert!(hits[0] < 0.7 && hits[1] > 0.9, "{hits:?}");
    assert!(swept.assumptions.iter().any(|it| it.name == "cache.idle" && it.source == "the stored result"));
    assert_eq!(prefixsim::run(&reopen(&json!(swept), &[])).unwrap().cells, swept.cells);

    let repeated = json!(prefixsim::run(&reopen(&stored, &[])).unwrap());
    let longer = reopen(&repeated, &["retention=24h"]).resolve().unwrap();
    assert!(longer.cells[0].loads[0].rules.idle.get().is_none());
}

#[test]
fn a_result_that_names_no_fleet_or_provider_runs_on_those_of_its_cells() {
    let setup =
        |fleet| json!({ "setup": { "fleet": fleet, "provider": "openai", "retention": "in_memory" } });
    let ran_on = |result: Value| -> Vec<String> {
        let cells = reopen(&result, &[]).resolve().unwrap().cells;
        cells.iter().map(|cell| format!("{} {}", cell.provider, cell.fleet_name)).collect()
    };
    let mut written = json!(scenario(SMALL, &[]).to_table());
    assert_eq!(ran_on(json!({ "scenario": written, "today": setup("calm") })), ["openai calm"]);
    written["case"] = json!([{ "name": "a", "fleet.profile": "busy" }, { "name": "b" }]);
    let cells = [setup("busy"), setup("calm")];
    assert_eq!(ran_on(json!({ "scenario": written, "cells": cells })), ["openai busy", "openai calm"]);
}

#[test]
fn a_plan_stores_its_fleet_and_provider() {
    let small = scenario(SMALL, &["workload.rpm=2"]);
    let plan = prefixsim::plan::run(&small, &Default::default(), &Default::default()).unwrap();
    assert_eq!(plan.scenario["fleet"]["profile"], "measured");
    assert_eq!(plan.scenario["provider"], "azure");
}

#[test]
fn a_result_without_a_scenario_is_named_for_what_it_is() {
    let sandbox = Sandbox::new();
    for (field, command) in [("fleet_file", "`prefixsim fit`"), ("observed", "`prefixsim replay`")] {
        let mut result = json!({ "format": 1, field: "", "notes": [] });
        assert_mentions(&Scenario::from_json(&result, "r.json").unwrap_err().to_string(), &[command]);
        result["scenario"] = Value::Null;
        sandbox.write("results.json", result.to_string());
        sandbox.run(&["run", "results.json"]).refuses(&[command, "no scenario"]);
        sandbox.run(&["plan", "results.json"]).refuses(&[command, "no scenario"]);
    }
}
