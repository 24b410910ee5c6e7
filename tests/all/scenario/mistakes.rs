//! Bad input exits 2 with its place, its cause and a fix.

use super::SMALL;
use crate::support::{Ran, Sandbox};

fn run(text: impl AsRef<[u8]>, sets: &[&str]) -> Ran {
    let sets = sets.iter().flat_map(|set| ["--set", set]);
    let args: Vec<&str> = ["run", "s.toml", "--json", "--no-files"].into_iter().chain(sets).collect();
    Sandbox::new().write("s.toml", text).run(&args)
}

#[test]
fn a_mistake_in_a_file_is_named_by_line() {
    let mistakes: [(&str, &str, &[&str]); 11] = [
        ("rpm = 30", "rmp = 30", &["s.toml:8", "rmp", "did you mean `rpm`"]),
        ("rpm = 30", "rpm = -30", &["s.toml:8", "rpm", "-30"]),
        ("rpm = 30", "rpm = nan", &["s.toml:8", "rpm", "NaN"]),
        ("rpm = 30", "rpm = inf", &["s.toml:8", "rpm", "inf"]),
        ("rpm = 30", "rpm = = 30", &["s.toml:8"]),
        ("rpm = 30\n", "", &["s.toml:7", "rpm", "missing"]),
        ("trials = 2", "warmup = \"1h\"", &["s.toml:5", "`warmup` (1h)", "`duration` (30m)"]),
        ("\"30m\"", "\"soon\"", &["s.toml:4", "duration", "soon"]),
        ("gpt-5.2", "gpt5.2", &["s.toml:2", "did you mean `gpt-5.2`"]),
        ("buckets = 3", "key = \"buckit\"", &["s.toml:10", "did you mean `bucket`"]),
        ("buckets = 3", "[sweep]\n\"workload.bucket\" = [1]", &["s.toml:11", "did you mean `buckets`"]),
    ];
    for (right, wrong, words) in mistakes {
        run(SMALL.replace(right, wrong), &[]).refuses(words);
    }
}

#[test]
fn a_mistake_in_a_flag_is_named_by_flag() {
    let mistakes: [(&str, &[&str]); 7] = [
        ("workload.rpm=-1", &["-1"]),
        ("workload.rpm", &["PATH=VALUE"]),
        ("fleet.machine=4", &["did you mean `machines`"]),
        ("fleet.stray=2", &["0 to 1"]),
        ("workload.nobody.rpm=1", &["nobody"]),
        ("workload.output_tokens={median=9,p95=1}", &["`p95` is below `median`"]),
        ("sweep.workload.buckets=[]", &["workload.buckets"]),
    ];
    for (set, words) in mistakes {
        run(SMALL, &[set]).refuses(&[&[&*format!("--set {set}")], words].concat());
    }
}

#[test]
fn a_contradiction_names_both_settings() {
    let contradictions: [(&[&str], &[&str]); 11] = [
        (&["deployment.tpm=100000", "deployment.ptu=50"], &["`tpm`", "`ptu`"]),
        (&["deployment.type=global_standard", "deployment.ptu=50"], &["`ptu`", "global_standard"]),
        (&["deployment.spillover=true"], &["`spillover`", "global_standard"]),
        (&["provider=openai", "deployment.ptu=50"], &["deployment.ptu", "`provider` openai"]),
        (&["workload.breakpoints=[prefix]"], &["`breakpoints`", "`model` gpt-5.2"]),
        (&["workload.key=request", "workload.keep_alive={every='4m',for='1h'}"], &["`keep_alive`", "`key"]),
        (&["workload.prime=true"], &["`prime`", "`fan_out`"]),
        (&["workload.start=9m", "workload.end=5m"], &["`end` (5m)", "`start` (9m)"]),
        (&["workload.volatile={at=7000,changes='1h'}"], &["`volatile.at`", "`prefix_tokens`"]),
        (&["workload.rollout=2h"], &["`rollout`", "`duration`"]),
        (&["workload.trace=log.jsonl"], &["`rpm`", "`trace`"]),
    ];
    for (sets, words) in contradictions {
        run(SMALL, sets).refuses(words);
    }
}

#[test]
fn a_broken_trace_line_is_named() {
    let row = r#"{"timestamp":0,"input_length":600,"output_length":5,"hash_ids":[1,2]}"#;
    let scenario = "model = 'gpt-5.2'\nretention = '24h'\nworkload = { trace = 't.jsonl' }";
    let sandbox = Sandbox::new();
    sandbox
        .write("in/s.toml", scenario)
        .write("in/t.jsonl", format!("{row}\n{row}\n{}\n{row}\n", &row[..30]));
    sandbox.run(&["run", "in/s.toml"]).refuses(&["t.jsonl:3"]);
}

#[test]
fn work_past_a_limit_is_refused_at_once() {
    let axis = |path| format!("sweep.{path}={:?}", Vec::from_iter(1..=200));
    run(SMALL, &[&axis("workload.buckets"), &axis("seed")]).refuses(&["40000 cells", "20000"]);
    run(SMALL, &["workload.rpm=1e7", "duration=300d"]).refuses(&["one trial", "limit"]);
    run(SMALL, &["workload.rpm=1e6", "trials=1000000"]).refuses(&["--set trials", "limit"]);
    run(SMALL, &["fleet.machines=100001"]).refuses(&["100000"]);
    run("#".repeat(5 << 20), &[]).refuses(&["s.toml", "4 MiB"]);
    run(format!("a = {}", "[".repeat(100_000)), &[]).refuses(&["s.toml:1"]);
}

#[test]
fn a_file_as_people_save_it_gives_the_same_result() {
    let cells = |text: Vec<u8>| run(text, &[]).exits(0).json()["cells"].take();
    let clean = cells(SMALL.into());
    let utf16 = format!("\u{feff}{SMALL}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let respelt = SMALL
        .replace("gpt-5.2", "GPT-5.2-2025-12-11")
        .replace("in_memory", "In_Memory")
        .replace("\"30m\"", "\"30 minutes\"")
        .replace("[[workload]]", "[workload]");
    for text in
        [format!("\u{feff}{SMALL}").into(), SMALL.replace('\n', "\r\n\r\n").into(), utf16, respelt.into()]
    {
        assert_eq!(cells(text), clean);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_that_would_not_fit_in_memory_is_refused_with_its_need() {
    let sandbox = Sandbox::new();
    let crowd = "rpm = 1000000, prefix_tokens = 2000, turns = 2, think_time = '1h', key = 'conversation'";
    sandbox.write("s.toml", format!("model = 'gpt-5.2'\nretention = '24h'\nworkload = {{ {crowd} }}"));
    let capped = ["-c", "ulimit -v 2000000 && exec \"$0\" run s.toml", env!("CARGO_BIN_EXE_prefixsim")];
    let ran = std::process::Command::new("sh").args(capped).current_dir(sandbox.path("")).output().unwrap();
    assert_eq!(ran.status.code(), Some(2));
    crate::support::assert_mentions(
        &String::from_utf8_lossy(&ran.stderr),
        &["workload.rpm", "GB of memory", "may have 2.0 GB"],
    );
}
