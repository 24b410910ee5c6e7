//! `run`, `list`, `init`, `schema` and `completions`, as a user meets them.

use std::process::Stdio;

use crate::scenario::SMALL;
use crate::support::{Sandbox, assert_mentions};

fn with_scenario() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", SMALL);
    sandbox
}

#[test]
fn with_no_command_it_runs_the_bucket_sweep_to_its_charts() {
    let sandbox = Sandbox::new();
    let ran = sandbox.run(&["--trials=4"]).exits(0);
    assert_mentions(
        &ran.stdout,
        &["hit ratio", "TTFT p50", "p99", "raises TTFT p95", "hypothesis", "`calm`"],
    );
    for chart in ["hit-vs-tail", "hit-and-latency", "uncached-tokens"] {
        assert!(sandbox.read(&format!("output/bucket-sweep/{chart}.svg")).contains("busy"));
        assert!(
            std::fs::read(sandbox.path(format!("output/bucket-sweep/{chart}.png")))
                .unwrap()
                .starts_with(b"\x89PNG")
        );
    }
    assert_eq!(sandbox.read("output/bucket-sweep/results.csv").lines().count(), 1 + 20);
}

#[test]
fn json_is_what_results_json_holds_and_that_file_repeats_the_run() {
    let sandbox = with_scenario();
    let first = sandbox.run(&["run", "s.toml", "--json", "--out=here", "--seed=7"]).exits(0);
    assert_eq!(first.stdout, sandbox.read("here/results.json"));
    assert_eq!(first.stdout, sandbox.run(&["run", "here/results.json", "--json", "--no-files"]).stdout);
    assert!(!sandbox.path("output").exists());
}

#[test]
fn the_requests_file_adds_up_to_the_result() {
    let sandbox = with_scenario();
    let ran =
        sandbox.run(&["run", "s.toml", "--trials=1", "--json", "--no-files", "--requests=r.csv"]).exits(0);
    let (cell, csv) = (&ran.json()["cells"][0], sandbox.read("r.csv"));
    let (header, rows) = csv.split_once('\n').unwrap();
    assert_eq!(
        header,
        "arrival_s,key,machine,input_tokens,cached_tokens,output_tokens,wait_s,ttft_s,total_s"
    );
    let cached: u64 = rows.lines().map(|row| row.split(',').nth(4).unwrap().parse::<u64>().unwrap()).sum();
    assert_eq!(
        (&cell["requests"], &cell["tokens"]["cached"]),
        (&rows.lines().count().into(), &cached.into())
    );
}

#[test]
fn init_writes_a_scenario_that_runs_and_overwrites_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init"]).exits(0);
    sandbox.run(&["run", "scenario.toml", "--trials=2", "--no-files"]).exits(0);
    sandbox.run(&["init", "--from=gateway"]).refuses(&["scenario.toml", "already exists"]);
    assert!(sandbox.run(&["init", "-", "--from=gateway"]).exits(0).stdout.contains("affinity"));
}

#[test]
fn list_schema_and_completions_name_what_there_is() {
    let sandbox = Sandbox::new();
    assert_mentions(
        &sandbox.run(&["list"]).exits(0).stdout,
        &["bucket-sweep", "gpt-5.2", "gpt-6-sol", "busy"],
    );
    assert!(sandbox.run(&["schema"]).json()["definitions"]["Workload"]["properties"]["rpm"].is_object());
    assert_mentions(&sandbox.run(&["completions", "bash"]).exits(0).stdout, &["replay", "--no-files"]);
    sandbox.run(&["run", "bucket-swep"]).refuses(&["did you mean `bucket-sweep`"]);
}

#[test]
fn a_name_cannot_lead_out_of_the_output_folder() {
    let sandbox = with_scenario();
    sandbox.run(&["run", "s.toml", "--set=name=../x"]).exits(0);
    let folders: Vec<_> =
        sandbox.path("output").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(folders.len() == 1 && folders[0].join("report.html").exists() && !sandbox.path("x").exists());
}

#[test]
fn an_interrupted_run_leaves_the_earlier_output_whole() {
    let sandbox = with_scenario();
    let earlier = sandbox.run(&["run", "s.toml", "--json"]).exits(0).stdout;
    // The requests file appears once the scenario has been read, just before hours of work.
    let mut long =
        sandbox.command(&["run", "s.toml", "--trials=9000000", "--requests=started.csv"]).spawn().unwrap();
    while !sandbox.path("started.csv").exists() && long.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    long.kill().unwrap();
    assert!(!long.wait().unwrap().success() && sandbox.path("started.csv").exists());
    assert_eq!(sandbox.read("output/small/results.json"), earlier);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = with_scenario();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = sandbox.command(&["run", "s.toml"]).stdout(writer).stderr(Stdio::null()).status().unwrap();
    assert!(status.success() && sandbox.path("output/small/report.html").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let full = std::fs::File::create("/dev/full").unwrap();
    let output = with_scenario().command(&["run", "s.toml", "--json"]).stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_mentions(&String::from_utf8_lossy(&output.stderr), &["cannot write", "No space left"]);
}
