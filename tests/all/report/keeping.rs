//! No command loses an input, a file that it did not write, or another command's result.

use crate::support::Sandbox;

const SCENARIO: &str =
    "model = 'gpt-5.2'\nretention = 'in_memory'\ntrials = 2\nduration = '30m'\nfleet.profile = 'calm'
                        workload = { rpm = 20, prefix_tokens = 2000 }\n";

/// A folder with `s.toml`, and `log.csv` from its requests.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", SCENARIO).run(&["run", "s.toml", "--requests", "log.csv", "--no-files"]).exits(0);
    sandbox
}

#[track_caller]
fn assert_kept(sandbox: &Sandbox, file: &str, args: &[&str], why: &str) {
    let before = sandbox.read(file);
    sandbox.run(args).refuses(&[why]);
    assert_eq!(sandbox.read(file), before);
}

#[test]
fn requests_replace_only_earlier_requests() {
    let sandbox = sandbox();
    sandbox.write("base.toml", "extends = 'calm'\n").write("fleet.toml", "extends = 'base.toml'\n");
    sandbox.write("notes.csv", "a,b\n1,2\n").write("edited.csv", sandbox.read("log.csv") + "a remark\n");
    sandbox
        .write("played.toml", "model = 'gpt-5.2'\nretention = 'in_memory'\nworkload = { trace = 'log.csv', prefix_tokens = 2000 }\n");
    let cases = [
        ("s.toml", "./s.toml", "an input"),
        ("s.toml", "base.toml", "an input"),
        ("played.toml", "log.csv", "an input"),
        ("s.toml", "notes.csv", "did not write"),
        ("s.toml", "edited.csv", "did not write"),
    ];
    for (scenario, file, why) in cases {
        let args = ["run", scenario, "--set", "fleet.profile=fleet.toml", "--requests", file, "--no-files"];
        assert_kept(&sandbox, file, &args, why);
    }
    let before = sandbox.read("log.csv");
    sandbox.run(&["run", "s.toml", "--requests", "log.csv", "--seed", "2", "--no-files"]).exits(0);
    assert_ne!(sandbox.read("log.csv"), before);
}

#[test]
fn a_fitted_fleet_outlives_other_commands_in_its_folder() {
    let sandbox = sandbox();
    let log = ["log.csv", "--model", "gpt-5.2", "--prefix-tokens", "2000", "--trials", "2", "--out", "mine"];
    sandbox.run(&[&["fit"], &log[..]].concat()).exits(0);
    let replay = [&["replay", "--fleet", "mine/fitted.toml"], &log[..]].concat();
    assert_kept(&sandbox, "mine/fitted.toml", &replay, "a result of `fit`");
    assert_kept(&sandbox, "mine/results.json", &["run", "s.toml", "--out", "mine"], "a result of `fit`");
    let refit = [&["fit", "--set", "fleet.profile=mine/fitted.toml"], &log[..]].concat();
    assert_kept(&sandbox, "mine/fitted.toml", &refit, "an input");
}

#[test]
fn a_repeated_result_is_written_beside_its_input() {
    let sandbox = sandbox();
    sandbox.run(&["run", "s.toml"]).exits(0);
    let (stored, before) = ("output/s/results.json", sandbox.read("output/s/results.json"));
    assert_kept(&sandbox, stored, &["run", stored, "--seed", "2", "--out", "output/s"], "an input");
    sandbox.run(&["run", stored, "--seed", "2"]).exits(0);
    assert!(sandbox.read(stored) == before && sandbox.read("output/s-2/results.json") != before);
}

#[cfg(unix)]
#[test]
fn an_interrupted_run_leaves_no_hidden_file() {
    use std::io::{BufRead, BufReader};
    use std::os::unix::process::ExitStatusExt;
    use std::process::Stdio;

    let sandbox = Sandbox::new();
    sandbox.write("s.toml", format!("remarks = ['ready']\n{SCENARIO}"));
    let long =
        ["run", "s.toml", "--requests", "log.csv", "--set", "duration=30d", "--set", "workload.rpm=1000"];
    let mut child = sandbox.command(&long).stderr(Stdio::piped()).spawn().unwrap();
    // The note comes just before the requests are simulated.
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(100));
    // A job in the background ignores Ctrl-C's signal, so this sends the one that is handled alike.
    std::process::Command::new("sh").arg("-c").arg(format!("kill -TERM {}", child.id())).status().unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 1, "only the scenario is there");
}
