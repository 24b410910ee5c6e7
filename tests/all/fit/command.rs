//! The command, and the file that it writes.

use serde_json::json;

use super::{CHAT, log};
use crate::support::{Sandbox, assert_mentions};

const HEADER: &str = "arrival_s,model,input_tokens,cached_tokens,output_tokens,total_s\n";

#[test]
fn the_fleet_file_gives_other_commands_what_was_fitted() {
    let hidden = ["workload.buckets=100", "cache.idle=3m", "fleet.decode_tps=91", "fleet.stray=0.05"];
    let (sandbox, name) = (Sandbox::new(), "a \"b\" #1.csv");
    sandbox.write(name, log(&hidden, &[])).write("chat.toml", CHAT);
    let ran = sandbox.run(&["fit", name, "--json", "--out", "o", "--set", "fleet.write_delay=2s"]).exits(0);
    assert_mentions(&ran.stderr, &["o/fitted.toml"]);
    let fit = ran.json();
    assert_eq!(fit["fleet_file"], sandbox.read("o/fitted.toml"));
    assert!(fit["unidentified"].as_array().unwrap().contains(&json!("slots")));
    assert_mentions(&sandbox.read("o/report.md"), &["Not identified", "On the rest of the log"]);

    let run = |retention: &str| {
        let args = [
            "run",
            "chat.toml",
            "--json",
            "--no-files",
            "--set",
            "fleet.profile=o/fitted.toml",
            "--set",
            retention,
        ];
        sandbox.run(&args).exits(0).json()
    };
    let result = run("retention=in_memory");
    let (fleet, fitted) =
        (&result["scenario"]["fleet"], |field: &str| fit["fleet"][field]["value"].as_f64().unwrap());
    for field in ["prefill_tps", "decode_tps", "stray", "machines"] {
        assert_eq!(fleet[field].as_f64(), Some(fitted(field)), "{field}");
    }
    assert_eq!(fleet["overhead"]["p95"], format!("{}s", fitted("overhead_p95")));
    assert_eq!((&fleet["slots"], &fleet["write_delay"]), (&json!(32), &json!("2s")));
    let idle =
        result["assumptions"].as_array().unwrap().iter().find(|value| value["name"] == "cache.idle").unwrap();
    let median: prefixsim::units::Time = idle["value"]["median"].as_str().unwrap().parse().unwrap();
    assert_eq!((median.secs(), &idle["basis"]), (fitted("idle"), &json!("measured")));
    assert_eq!(run("retention=24h")["scenario"]["cache"]["idle"], "none");
    sandbox.run(&["replay", name, "--fleet", "o/fitted.toml", "--trials", "1", "--no-files"]).exits(0);
}

#[test]
fn the_result_does_not_depend_on_threads() {
    let (sandbox, text) = (Sandbox::new(), log(&["duration=1h"], &[]));
    let fit =
        |threads| sandbox.pipe(&["fit", "-", "--json", "--no-files", "--threads", threads], text.clone());
    assert_eq!(fit("1").exits(0).stdout, fit("3").exits(0).stdout);
}

#[test]
fn a_log_that_tells_nothing_gives_the_defaults() {
    let sandbox = Sandbox::new();
    let at_once = HEADER.to_owned() + &"5,gpt-5.2,5000,,10,\n".repeat(100);
    let lengths_only = (0..300)
        .fold("time_s,input_tokens,output_tokens\n".to_owned(), |text, n| text + &format!("{n},4000,9\n"));
    for text in [format!("{HEADER}0,gpt-5.2,5000,0,10,2\n"), at_once, lengths_only] {
        let ran = sandbox.pipe(&["fit", "-", "--out", "o"], text).exits(0);
        assert_mentions(&ran.stdout, &["tells nothing about the fleet", "untested"]);
        let path = sandbox.path("o/fitted.toml");
        assert_eq!(
            prefixsim::catalog::Fleet::load(path.to_str().unwrap()),
            prefixsim::catalog::Fleet::load("measured")
        );
    }
}

#[test]
fn one_model_is_fitted_at_a_time() {
    let row = |n: u32| {
        let (model, speed) = if n.is_multiple_of(3) { ("gpt-4o", 100) } else { ("mystery", 25) };
        format!("{},{model},500,0,{},{}\n", n * 60, n % 7 * 100, 1 + n % 7 * 100 / speed)
    };
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", HEADER.to_owned() + &(0..300).map(row).collect::<String>());
    sandbox.run(&["fit", "log.csv"]).refuses(&["log.csv", "`mystery` is not a built-in model", "--model"]);
    let fit = sandbox.run(&["fit", "log.csv", "--model", "gpt-4o", "--json", "--no-files"]).exits(0).json();
    assert_eq!((&fit["requests"], &fit["fleet"]["decode_tps"]["value"]), (&json!(80), &json!(100.0)));
}

#[test]
fn hits_that_the_retention_forbids_are_pointed_out() {
    let row = |n: u32| format!("{},gpt-5.2,5000,4096,10,2\n", n * 7200);
    let text = HEADER.to_owned() + &(0..20).map(row).collect::<String>();
    let notes = |args: &[&str]| {
        Sandbox::new().pipe(&[&["fit", "-", "--no-files"], args].concat(), text.clone()).exits(0).stderr
    };
    assert_mentions(&notes(&[]), &["15 requests hit after idling for over 1h"]);
    assert!(!notes(&["--retention", "24h"]).contains("idling"));
}
