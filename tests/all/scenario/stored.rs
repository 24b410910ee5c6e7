//! Files that a release wrote or read keep working. `format-1/` is never edited; a new format gets a new folder.

use prefixsim::{RunResult, Scenario};
use serde_json::Value;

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
