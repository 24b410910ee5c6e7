//! What requests cost, the gate on a baseline, and the forms of its result.

use prefixsim::check::{Options, holds_requests, prompt_sizes};
use serde_json::{Value, json};

use super::{chat, conversations, figure, lines, report, words};
use crate::support::{Ran, Sandbox, assert_mentions, assert_near};

/// Requests to gpt-5.2 under two keys. Each has `shared` tokens and then 31 of its own.
fn sharing(shared: usize) -> Vec<Value> {
    let request = |n: usize| {
        let mut request = chat(&words("system", shared - 7), n);
        request["messages"][1]["content"] = json!(format!("{n}{}", words(n, 30)));
        request["prompt_cache_key"] = json!(format!("support-{}", n % 2));
        request
    };
    (0..6).map(request).collect()
}

fn compare(now: &[Value], flags: &[&str]) -> Ran {
    let scenario = "model = 'gpt-5.2'\nretention = '24h'\nworkload = { rpm = 100, prefix_tokens = 2000 }";
    let sandbox = Sandbox::new();
    sandbox
        .write("main.jsonl", lines(&sharing(2048)))
        .write("new, 2.jsonl", lines(now))
        .write("s.toml", scenario);
    sandbox.run(&[&["check", "new, 2.jsonl", "--baseline", "main.jsonl"], flags].concat())
}

/// At $1.75 and $0.175 a million.
fn warm_usd(shared: f64) -> f64 {
    (shared * 0.175 + 31.0 * 1.75) / 1e6
}

#[test]
fn a_longer_prompt_fails_the_gate_and_is_priced() {
    let flags = ["--max-cost-increase", "5%", "--scenario", "s.toml", "--json"];
    let result = compare(&sharing(3072), &flags).exits(1).json();
    let (change, number) = (&result["change"], |value: &Value| value.as_f64().unwrap());
    assert_eq!(result["findings"][0]["code"], "cost_increase");
    assert_eq!(
        [&change["baseline"]["shared_prefix_tokens"], &result["figures"]["shared_prefix_tokens"]],
        [2048, 3072]
    );
    assert_near(figure(&result, "hit_ratio"), 4.0 * 3072.0 / (6.0 * 3103.0), 1e-9);
    assert_near(figure(&result, "warm_usd_per_1k_requests"), 1000.0 * warm_usd(3072.0), 1e-9);
    assert_near(number(&change["cost_increase"]), warm_usd(3072.0) / warm_usd(2048.0) - 1.0, 1e-9);
    assert_near(number(&change["usd_per_month"]), 100.0 * 60.0 * 730.0 * 1024.0 * 0.175 / 1e6, 1e-3);
    // Each key has the old text already, less the part of a step at its end.
    assert_near(number(&change["cold_start_usd"]), 2.0 * (3072.0 - 1920.0) * (1.75 - 0.175) / 1e6, 1e-9);

    compare(&sharing(3072), &["--max-cost-increase", "50%"]).exits(0);
    compare(&sharing(3072), &["--max-cost-increase", "5%", "--allow", "cost_increase"]).exits(0);
    let same = compare(&sharing(2048), &["--max-cost-increase", "0%", "--json"]).exits(0).json();
    assert_eq!([&same["change"]["cost_increase"], &same["change"]["cold_start_usd"]], [0.0, 0.0]);
}

#[test]
fn a_limit_that_could_not_fail_is_refused() {
    compare(&sharing(2048), &["--max-cost-increase", "5"]).refuses(&["such as 5%"]);
    compare(&sharing(2048), &["--max-cost-increase", "nan%"]).refuses(&["--max-cost-increase"]);
    compare(&sharing(2048), &["--rpm", "0"]).refuses(&["--rpm", "above zero"]);
    let sandbox = Sandbox::new();
    sandbox.write("r.jsonl", lines(&sharing(2048)));
    sandbox.run(&["check", "r.jsonl", "--max-cost-increase", "5%"]).refuses(&["add --baseline"]);
    sandbox.run(&["check", "r.jsonl", "--baseline", "gone.jsonl"]).refuses(&["gone.jsonl"]);
    sandbox.run(&["check", "uuid-key", "--baseline", "r.jsonl"]).refuses(&["--baseline", "request bodies"]);
}

#[test]
fn markdown_and_annotations_keep_a_requests_text_as_text() {
    let mut rows = sharing(3072);
    rows[1]["x`<img src=a>\n::error::"] = json!(words(0, 40));
    let ran = compare(&rows, &["--markdown", "--github", "--rpm", "100"]).exits(1);
    assert_mentions(
        &ran.stdout,
        &[
            "### Prompt cache check failed",
            "| Shared prefix, tokens | 2,048 | 3,072 | +1,024 |",
            "A month at 100 RPM",
            "+\\$785",
        ],
    );
    let outside_code: String = ran.stdout.split('`').step_by(2).collect();
    assert!(!outside_code.replace("\\<", "").contains('<'), "{}", ran.stdout);
    let commands: Vec<_> = ran.stderr.lines().filter(|line| line.starts_with("::")).collect();
    assert!(
        commands[0].starts_with("::error file=new%2C 2.jsonl,line=2,title=prefixsim field_unread::"),
        "{commands:?}"
    );
    assert!(
        commands[1].starts_with("::notice title=prefixsim cost::") && commands.len() == 2,
        "{commands:?}"
    );
}

#[test]
fn each_write_is_priced_at_its_own_lifetime_and_a_batch_at_half() {
    let block = |name: &str, tokens: usize, ttl: &str| json!({ "type": "text", "text": words(name, tokens), "cache_control": { "type": "ephemeral", "ttl": ttl } });
    let content = json!([block("document", 996, "5m"), { "type": "text", "text": words("question", 100) }]);
    let body = json!({
        "model": "claude-sonnet-4-6", "system": [block("system", 1997, "1h")],
        "messages": [{ "role": "user", "content": content }],
    });
    // At $3 a million: 2,000 tokens written at twice that, 1,000 at 1.25 times, and 100 plain.
    let usd_per_1k = (2000.0 * 2.0 + 1000.0 * 1.25 + 100.0) * 3.0 / 1e3;
    let in_batch = json!({ "custom_id": "a", "params": body });
    assert_near(figure(&report(&[body], &[]), "usd_per_1k_requests"), usd_per_1k, 1e-9);
    assert_near(figure(&report(&[in_batch], &[]), "usd_per_1k_requests"), usd_per_1k / 2.0, 1e-9);
}

#[test]
fn a_request_file_gives_a_workloads_sizes() {
    let sandbox = Sandbox::new();
    sandbox.write("r.jsonl", lines(&conversations(&words("system", 1493), 96)));
    sandbox.write("log.jsonl", r#"{"model": "gpt-5.2", "messages": [], "usage": {"prompt_tokens": 9}}"#);
    assert!(holds_requests(&sandbox.path("r.jsonl")) && !holds_requests(&sandbox.path("log.jsonl")));
    let sizes = prompt_sizes(&sandbox.path("r.jsonl"), &Options::default()).unwrap();
    assert_eq!((&*sizes.model, &*sizes.retention, sizes.turns), ("gpt-5.2", "24h", 4.0));
    assert_eq!((sizes.prefix_tokens, sizes.suffix_tokens, sizes.output_tokens), (1500, 100, Some(100)));
}
