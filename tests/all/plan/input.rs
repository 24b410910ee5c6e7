//! What `plan` takes: flags, scenarios and logs.

use serde_json::json;

use super::{CHAT, QUICK, number, plan_in, text, tried};
use crate::support::{Sandbox, assert_mentions};

#[test]
fn bad_flags_name_the_flag_and_the_fix() {
    text("").refuses(&["--model, --rpm, --prefix-tokens", "for example"]);
    text("--model gpt-5.2 --rpm 84").refuses(&["needs --prefix-tokens"]);
    text("--model gpt-52 --rpm 84 --prefix-tokens 6000").refuses(&["--model", "gpt-5.2"]);
    text("--model gpt-5.2 --rpm -1 --prefix-tokens 6000").refuses(&["--rpm", "out of range"]);
    text("--model gpt-5.2 --rpm nan --prefix-tokens 6000").refuses(&["--rpm"]);
    text("--model gpt-5.2 --rpm 0 --prefix-tokens 6000").refuses(&["nothing to plan for", "`rpm`"]);
    text("--model gpt-4o --rpm 1 --prefix-tokens 200000").refuses(&["--prefix-tokens", "128000"]);
    text("nowhere.csv").refuses(&["nowhere.csv"]);
    for (flags, words) in [
        ("--p95 soon", ["--p95", "not a duration"]),
        ("--hit-ratio 90", ["--hit-ratio", "90%"]),
        ("--throttled few", ["--throttled", "0.9 or 90%"]),
        ("--cache-residency regoin", ["--cache-residency", "`region`"]),
        ("--retention 12h", ["--retention", "does not offer"]),
        ("--ptu 50 --provider openai", ["--ptu", "sells no PTUs"]),
        ("--growth 0", ["--growth", "1.6"]),
        ("--compare gpt-52", ["--compare", "gpt-5.2"]),
        ("--compare gpt-5.2@nobody", ["--compare", "nobody"]),
        ("--commitment yearly", ["--commitment", "monthly"]),
        (
            "--allow-deployment global_provisioned --provider openai",
            ["--allow-deployment", "global_standard"],
        ),
        ("--column time=ts", ["--column", "for a log"]),
    ] {
        text(&format!("{CHAT} {flags}")).refuses(&words);
    }
}

#[test]
fn a_scenario_is_todays_setting_and_flags_change_it() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init", "starter.toml"]).exits(0);
    let ran = plan_in(&sandbox, &format!("starter.toml --rpm 45 {QUICK} --json --no-files")).exits(0);
    assert_mentions(&ran.stderr, &["the sweep and the cases are left out"]);
    let plan = ran.json();
    assert_eq!(
        plan["today"]["settings"],
        json!({ "workload.key": "bucket", "workload.buckets": 3, "retention": "in_memory" })
    );
    assert_eq!(plan["rule_of_thumb"]["recommended_buckets"], 5);

    sandbox.write("broken.toml", "model = 'gpt-5.2'\n[[workload]]\nrpm = 5\nprefix_tokns = 9\n");
    plan_in(&sandbox, "broken.toml").refuses(&["broken.toml:4", "prefix_tokens"]);
}

#[test]
fn a_scenario_that_needs_its_cases_is_planned_from_the_first() {
    let ran = text("agent-keys --rpm 5 --trials 2 --json").exits(0);
    assert_mentions(&ran.stderr, &["first cell"]);
    assert_eq!(ran.json()["scenario"]["workload"][0]["prefix_tokens"], 10_000);
}

#[test]
fn the_result_of_a_run_plans_as_its_scenario_does() {
    let sandbox = Sandbox::new();
    let scenario = "model = 'gpt-5.2'\nretention = 'in_memory'\ntrials = 8\nwarmup = '1d'\nduration = '2d'\n\
                    workload = { rpm = 0.1, prefix_tokens = 20000 }";
    sandbox.write("s.toml", scenario);
    sandbox.write("results.json", sandbox.run(&["run", "s.toml", "--json", "--no-files"]).exits(0).stdout);
    let [direct, through] = ["s.toml", "results.json"]
        .map(|file| plan_in(&sandbox, &format!("{file} --json --no-files")).exits(0).json());
    assert_eq!(direct["recommendation"]["settings"]["retention"], "24h");
    assert_eq!(direct["recommendation"], through["recommendation"]);
}

#[test]
fn each_workload_gets_a_setting_of_its_own() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "two.toml",
        "model = 'gpt-4o'\n[[workload]]\nname = 'faq'\nrpm = 30\nprefix_tokens = 8000\n\
         [[workload]]\nname = 'agent'\nrpm = 20\nprefix_tokens = 0\ndocument_tokens = 50000\nturns = 20\nthink_time = '5s'",
    );
    let plan = plan_in(&sandbox, &format!("two.toml {QUICK} --json --no-files")).exits(0).json();
    let (settings, workloads) = (&plan["recommendation"]["settings"], &plan["recommendation"]["workloads"]);
    assert_eq!(settings["workload.faq.key"], "bucket");
    assert!(number(&settings["workload.faq.buckets"]) < 8.0);
    assert!(tried(&plan, "workload.agent.key").contains(&&json!("conversation")));
    assert!(number(&workloads[1]["hit_ratio"]["value"]) > 0.9);
}

#[test]
fn request_bodies_give_the_model_and_the_prompt_sizes() {
    let policy: String = (0..500).map(|rule| format!("Rule {rule} applies. ")).collect();
    let body = |n: u32| {
        let messages =
            json!([{ "role": "system", "content": policy }, { "role": "user", "content": format!("{n}?") }]);
        json!({ "model": "gpt-4o", "messages": messages }).to_string() + "\n"
    };
    let sandbox = Sandbox::new();
    sandbox.write("bodies.jsonl", (0..5).map(body).collect::<String>());
    plan_in(&sandbox, "bodies.jsonl").refuses(&["bodies.jsonl", "--rpm"]);
    let plan = plan_in(&sandbox, &format!("bodies.jsonl --rpm 20 {QUICK} --json --no-files")).exits(0).json();
    assert_eq!(plan["today"]["setup"]["model"], "gpt-4o");
    // Each rule is five tokens.
    assert!((2500.0..2530.0).contains(&number(&plan["scenario"]["workload"][0]["prefix_tokens"])));
}
