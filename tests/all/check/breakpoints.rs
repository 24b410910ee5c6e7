//! The breakpoints, options and settings of gpt-5.6 and later.

use serde_json::{Value, json};

use super::{check, expect, figure, report, words};
use crate::support::assert_mentions;

fn message(role: &str, text: String, is_marked: bool) -> Value {
    let marker = is_marked.then(|| json!({ "mode": "explicit" }));
    json!({ "role": role, "content": [{ "type": "input_text", "text": text, "prompt_cache_breakpoint": marker }] })
}

fn developer(is_marked: bool) -> Value {
    message("developer", words("system", 1500), is_marked)
}

fn request(options: Value, input: Vec<Value>) -> Value {
    json!({ "model": "gpt-5.6-terra", "prompt_cache_key": "app:v1", "prompt_cache_options": options, "input": input })
}

fn questions(options: Value, is_marked: impl Fn(usize) -> bool) -> Vec<Value> {
    let ask =
        |n| request(options.clone(), vec![developer(is_marked(n)), message("user", words(n, 20), false)]);
    (0..6).map(ask).collect()
}

/// Five turns. `is_marked` is given a user message's distance from the latest.
fn conversation(options: Value, is_marked: fn(usize) -> bool) -> Vec<Value> {
    let turn = |last: usize| {
        let exchange = |n: usize| {
            [
                message("user", words(n, 300), is_marked(last - n)),
                json!({ "role": "assistant", "content": words((n, 1), 50) }),
            ]
        };
        let history = (0..=last).flat_map(exchange).take(2 * last + 1);
        request(options.clone(), [developer(false)].into_iter().chain(history).collect())
    };
    (0..5).map(turn).collect()
}

fn explicit() -> Value {
    json!({ "mode": "explicit" })
}

#[track_caller]
fn assert_reads_nothing(rows: &[Value], expected: &str, reason: &str) {
    let result = report(rows, &[]);
    assert_eq!(figure(&result, "cached_tokens"), 0.0);
    let finding = expect(result["findings"].as_array().unwrap().clone(), expected);
    assert_mentions(finding["message"].as_str().unwrap(), &[reason]);
}

#[test]
fn a_marker_that_moves_is_not_looked_up_again() {
    assert_reads_nothing(
        &conversation(explicit(), |back| back == 0),
        "error breakpoint_missing",
        "does not look",
    );
    expect(check(&conversation(explicit(), |back| back <= 1), &[]), "");
    expect(check(&conversation(Value::Null, |back| back == 0), &[]), "");
}

#[test]
fn explicit_mode_reads_only_at_a_requests_own_markers() {
    assert_reads_nothing(
        &questions(explicit(), |n| n == 0),
        "error breakpoint_missing",
        "no `prompt_cache_breakpoint`",
    );
    assert_eq!(figure(&report(&questions(explicit(), |_| true), &[]), "cached_tokens"), 5.0 * 1503.0);
}

#[test]
fn only_the_latest_four_breakpoints_are_written() {
    let with_markers = |options: Value, count: usize| -> Vec<Value> {
        let input = |n: usize| {
            let parts = (1..count).map(|part| message("user", words((n, part), 30), true));
            [developer(true)].into_iter().chain(parts).collect()
        };
        (0..4).map(|n| request(options.clone(), input(n))).collect()
    };
    assert_reads_nothing(&with_markers(Value::Null, 5), "error breakpoint_missing", "latest breakpoints");
    assert_reads_nothing(&with_markers(Value::Null, 4), "error breakpoint_missing", "latest breakpoints");
    expect(check(&with_markers(Value::Null, 3), &[]), "");
    expect(check(&with_markers(explicit(), 4), &[]), "");
}

#[test]
fn the_implicit_breakpoint_looks_back_twenty_messages() {
    let cached_after = |added: usize| {
        let input = |count: usize| {
            [developer(false)].into_iter().chain((0..=count).map(|n| message("user", words(n, 6), false)))
        };
        let rows = [0, added].map(|count| request(Value::Null, input(count).collect()));
        figure(&report(&rows, &[]), "cached_tokens")
    };
    assert_eq!([cached_after(20), cached_after(21)], [1513.0, 0.0]);
}

#[test]
fn an_unmarked_developer_block_is_a_warning_unless_it_was_warmed() {
    let mut rows = questions(Value::Null, |_| false);
    assert_reads_nothing(&rows, "warning breakpoint_missing", "the evidence conflicts");
    rows.insert(0, request(json!({ "prewarm": true }), vec![developer(false)]));
    let result = report(&rows, &[]);
    assert_eq!((&result["findings"], figure(&result, "cached_tokens")), (&json!([]), 6.0 * 1503.0));
}

#[test]
fn a_setting_that_changes_in_a_conversation_loses_the_prefix() {
    let mut rows = conversation(Value::Null, |_| false);
    for (row, effort) in rows.iter_mut().zip(["none", "low", "medium", "high", "xhigh"]) {
        row["reasoning"] = json!({ "effort": effort });
    }
    assert_reads_nothing(&rows, "error setting_changes", "`reasoning.effort`");

    // Between conversations, each value starts cold only once.
    let mut rows = questions(Value::Null, |_| true);
    rows.iter_mut().step_by(2).for_each(|row| row["text"] = json!({ "verbosity": "low" }));
    assert_eq!(expect(check(&rows, &[]), "warning setting_changes")["count"], 1);
}

#[test]
fn options_are_held_to_the_sdks_types() {
    let cases = [
        (json!({ "mode": "explicit", "ttl": "12h", "prewarm": false }), ""),
        (json!({ "mode": "auto" }), "error request_rejected"),
        (json!({ "prewarm": "yes" }), "error request_rejected"),
        (json!({ "retention": "30m" }), "error request_rejected"),
        (json!("explicit"), "error request_rejected"),
        (json!({ "ttl": "24h" }), "error retention_not_offered"),
        (json!({ "ttl": "30M" }), "error retention_not_offered"),
    ];
    for (options, expected) in cases {
        expect(check(&questions(options, |_| true)[..2], &[]), expected);
    }
    let sound = questions(Value::Null, |_| true).remove(0);
    let changed = |pointer: &str, value: Value| {
        let mut row = sound.clone();
        row["prompt_cache_retention"] = Value::Null;
        *row.pointer_mut(pointer).unwrap() = value;
        check(&[row], &[])
    };
    let marker = "/input/0/content/0/prompt_cache_breakpoint";
    expect(changed(marker, json!(true)), "error request_rejected");
    expect(changed(marker, json!({ "mode": "explicit", "ttl": "5m" })), "error retention_not_offered");
    expect(changed("/prompt_cache_retention", json!("24h")), "");
    expect(changed("/prompt_cache_retention", json!("in-memory")), "error retention_not_offered");
}

#[test]
fn what_a_model_or_an_api_does_not_take_is_an_error() {
    let (unmarked, marked) = (questions(explicit(), |_| false), questions(Value::Null, |_| true));
    expect(check(&unmarked, &["--model", "gpt-5.2", "--provider", "openai"]), "error request_rejected");
    expect(check(&marked, &["--model", "gpt-5.5"]), "error breakpoint_not_offered");
    assert_eq!(check(&marked, &["--deployment", "global_provisioned"])[0]["code"], "breakpoint_not_offered");

    let mut chat = questions(json!({ "ttl": "12h" }), |_| true);
    chat.iter_mut().for_each(|row| row["messages"] = row["input"].take());
    let finding = expect(check(&chat, &[]), "error retention_not_offered");
    assert_mentions(finding["message"].as_str().unwrap(), &["Chat Completions"]);
}
