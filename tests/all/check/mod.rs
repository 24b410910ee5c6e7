//! `prefixsim check`.

mod baseline;
mod breakpoints;
mod costs;
mod engine;
mod files;
mod keys;
mod prefixes;
mod scenarios;
mod vendors;

use std::hash::{DefaultHasher, Hash, Hasher};

use prefixsim::check::Subject;
use serde_json::{Value, json};

use crate::support::Sandbox;

fn random(seed: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    hasher.finish()
}

/// Text that differs for each seed, in which every word is one token.
fn words(seed: impl Hash + Copy, count: usize) -> String {
    let all: Vec<_> = "the order ship refund policy answer customer account never always check help with \
                       before after price item return store day week team note rule"
        .split(' ')
        .collect();
    (0..count).map(|index| format!(" {}", all[random((seed, index)) as usize % all.len()])).collect()
}

fn uuid(seed: usize) -> String {
    let hex = format!("{:016x}{:016x}", random((seed, 0)), random((seed, 1)));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// A sound request, if `system` is long and stable. The question differs for each `index`.
fn chat(system: &str, index: usize) -> Value {
    json!({
        "model": "gpt-5.2",
        "prompt_cache_key": "support:v3:bucket-0",
        "prompt_cache_retention": "24h",
        "messages": [
            { "role": "system", "content": system },
            { "role": "user", "content": format!("{}{}", ["Why", "How", "When"][index % 3], words(index, 30)) },
        ],
    })
}

/// Sound requests, each with the fields that `change` gives. A null stands for a field left out.
fn requests(count: usize, change: impl Fn(usize) -> Value) -> Vec<Value> {
    let system = words("system", 1500);
    let changed = |index| {
        let mut request = chat(&system, index);
        request.as_object_mut().unwrap().extend(change(index).as_object().unwrap().clone());
        request
    };
    (0..count).map(changed).collect()
}

/// Four turns of each of three conversations.
fn conversations(system: &str, turn_words: usize) -> Vec<Value> {
    let turn = |n: usize| {
        let mut request = chat(system, n / 4);
        for (index, role) in ["assistant", "user"].repeat(n % 4).into_iter().enumerate() {
            let message = json!({ "role": role, "content": words((n / 4, index), turn_words) });
            request["messages"].as_array_mut().unwrap().push(message);
        }
        request
    };
    (0..12).map(turn).collect()
}

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

/// The findings, having checked that the exit status agrees with them.
#[track_caller]
fn findings(file: impl Into<Vec<u8>>, name: &str, flags: &[&str]) -> Vec<Value> {
    let ran = Sandbox::new().write(name, file.into()).run(&[&["check", name, "--json"], flags].concat());
    let findings = ran.json()["findings"].as_array().unwrap().clone();
    ran.exits(findings.iter().any(|finding| finding["severity"] == "error").into());
    findings
}

/// The JSON result for some requests. It calls the library, which loads the tokenizer only once;
/// `flags` are pairs such as `--model`, `gpt-5.2`.
#[track_caller]
fn report(rows: &[Value], flags: &[&str]) -> Value {
    let mut options = json!({});
    for pair in flags.chunks(2) {
        match (&*pair[0][2..].replace('-', "_"), pair[1].split_once('=')) {
            (name @ ("allow" | "deny"), _) => options[name] = json!([pair[1]]),
            (_, Some((deployment, model))) => options["models"][deployment] = json!(model),
            (name, None) => options[name] = json!(pair[1]),
        }
    }
    let options = serde_json::from_value(options).unwrap();
    json!(prefixsim::check::check(Subject::Requests(&lines(rows)), &options).unwrap())
}

#[track_caller]
fn check(rows: &[Value], flags: &[&str]) -> Vec<Value> {
    report(rows, flags)["findings"].as_array().unwrap().clone()
}

#[track_caller]
fn figure(report: &Value, name: &str) -> f64 {
    report["figures"][name].as_f64().unwrap()
}

/// The findings are just these, as in `error key_entropy, warning key_hot`. Gives the first.
#[track_caller]
fn expect(findings: Vec<Value>, expected: &str) -> Value {
    let brief = |finding: &Value| ["severity", "code"].map(|name| finding[name].as_str().unwrap()).join(" ");
    assert_eq!(findings.iter().map(brief).collect::<Vec<_>>().join(", "), expected, "{findings:#?}");
    findings.into_iter().next().unwrap_or_default()
}
