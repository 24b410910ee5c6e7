//! Scenarios.

use serde_json::Value;

use super::{expect, findings};
use crate::support::{Sandbox, assert_mentions};

const SOUND: &str =
    "model = 'gpt-5.2'\nretention = '24h'\n[[workload]]\nrpm = 30\nprefix_tokens = 6600\nbuckets = 3\n";

#[track_caller]
fn changed(from: &str, to: &str, flags: &[&str]) -> Vec<Value> {
    findings(SOUND.replace(from, to), "s.toml", flags)
}

#[test]
fn each_fault_of_a_scenario_has_its_code() {
    let cases = [
        ("", "", ""),
        ("retention = '24h'", "", "error retention_missing"),
        ("gpt-5.2", "gpt-4o", "error retention_not_offered"),
        ("buckets = 3", "key = 'request'", "error key_entropy"),
        ("buckets = 3", "key = 'conversation'\nturns = 5", ""),
        ("buckets = 3", "buckets = 2", ""),
        ("buckets = 3", "buckets = 1", "warning key_hot"),
        ("buckets = 3", "buckets = 1\nprefixes = 3", ""),
        ("6600", "1024", ""),
        ("6600", "1023", "error prefix_short"),
        ("6600", "6600\nvolatile = { at = 100, changes = 'request' }", "error prefix_diverges"),
        ("6600", "6600\nvolatile = { at = 100, changes = '1h' }", "warning prefix_diverges"),
        ("6600", "6600\nvolatile = { at = 6600, changes = 'request' }", ""),
        ("2'\nretention = '24h'", "6-sol'", "warning breakpoint_missing"),
        ("buckets = 3", "buckets = 3\n[fleet]\noverflow_rpm = 5", "warning key_hot"),
        ("buckets = 3", "buckets = 3\ncurve = { period = '24h', levels = [1, 1, 1, 5] }", "warning key_hot"),
        (
            "5.2'",
            "5.5'\nprovider = 'openai'\nfleet.profile = 'calm'\ncache.min_tokens = 6500",
            "error prefix_short",
        ),
        ("2'\nretention = '24h'\n[[workload]]", "6-sol'\n[[workload]]\nbreakpoints = ['prefix']", ""),
    ];
    cases.into_iter().for_each(|(from, to, expected)| drop(expect(changed(from, to, &[]), expected)));
    expect(changed("", "", &["--cache-residency", "region"]), "error retention_residency");
    expect(changed("", "", &["--cache-residency", "region", "--deployment", "regional_standard"]), "");
}

#[test]
fn claude_needs_a_marker_and_no_buckets() {
    let claude = |more: &str| {
        format!("model = 'claude-sonnet-4-6'\n[[workload]]\nrpm = 300\nprefix_tokens = 6600\n{more}")
    };
    expect(findings(claude(""), "s.toml", &[]), "error breakpoint_missing");
    expect(findings(claude("breakpoints = ['prefix']"), "s.toml", &[]), "");
}

#[test]
fn every_fault_of_every_cell_is_found_and_placed() {
    let swept = SOUND.replace("6600", "900") + "[sweep]\nmodel = ['gpt-5.2', 'gpt-4o', 'gpt-4o-mini']\n";
    let found = findings(swept, "no-extension", &[]);
    assert_eq!((&found[1]["place"], &found[1]["count"]), (&"no-extension:2".into(), &2.into()));
    assert_mentions(found[1]["message"].as_str().unwrap(), &["gpt-4o"]);
    assert_eq!(expect(found, "error prefix_short, error retention_not_offered")["place"], "no-extension:5");
}

#[test]
fn a_scenario_may_be_built_in_or_json_and_a_broken_one_is_bad_input() {
    assert_mentions(
        &Sandbox::new().run(&["check", "uuid-key"]).exits(1).stdout,
        &["error[key_entropy]", "3 cells"],
    );
    let json = r#"{ "model": "gpt-5.2", "workload": [{ "rpm": 5, "prefix_tokens": 2000 }] }"#;
    expect(findings(json, "s.json", &[]), "error retention_missing");
    let misspelt = SOUND.replace("retention = '24h'", "").replace("rpm", "rmp");
    Sandbox::new().write("s.toml", misspelt).run(&["check", "s.toml"]).refuses(&["s.toml:4", "rpm"]);
}
