//! `prefixsim fit` on logs that the simulator wrote with hidden values, and the validation.

mod command;
mod forecast;
mod hidden;
mod measured;
mod survey;
mod traces;
mod validation;

use crate::support::Sandbox;

/// Six keys that are never idle, on prompts of many lengths.
const CHAT: &str = r#"
model = "gpt-5.2"
retention = "in_memory"
duration = "3h"
warmup = "30m"
trials = 1
fleet.profile = "calm"

[[workload]]
rpm = 30
prefix_tokens = 12000
suffix_tokens = { min = 100, max = 20000 }
buckets = 6
"#;

/// What `run --requests` writes for [`CHAT`] with some changes, less some columns.
fn log(sets: &[&str], without: &[&str]) -> String {
    let sandbox = Sandbox::new();
    let mut args = vec!["run", "chat.toml", "--no-files", "--json", "--requests", "log.csv"];
    args.extend(sets.iter().flat_map(|set| ["--set", set]));
    sandbox.write("chat.toml", CHAT).run(&args).exits(0);
    let text = sandbox.read("log.csv");
    let header: Vec<&str> = text.lines().next().unwrap().split(',').collect();
    let line = |line: &str| {
        let kept = line.split(',').zip(&header).filter(|(_, name)| !without.contains(name));
        kept.map(|(value, _)| value).collect::<Vec<_>>().join(",") + "\n"
    };
    text.lines().map(line).collect()
}
