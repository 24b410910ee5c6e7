//! The gate on samples that differ in size, in price, or in what they show.

use prefixsim::check::{CheckResult, Options, Subject};
use serde_json::{Value, json};

use super::{check, expect, lines, uuid, words};
use crate::support::{Sandbox, assert_mentions, assert_near};

const CLAUDE: &str = "claude-sonnet-4-6";
const GPT: &str = "gpt-5.2";

/// Conversations of `turns` requests. `system` gives each one's instructions.
fn sample(model: &str, conversations: usize, turns: usize, system: impl Fn(usize) -> String) -> Vec<Value> {
    let request = |n: usize| {
        let (conversation, last) = (n / turns, 2 * (n % turns));
        let message = |role: &str, text: String, is_marked: bool| {
            let marker = (is_marked && model == CLAUDE).then(|| json!({ "type": "ephemeral" }));
            json!({ "role": role, "content": [{ "type": "text", "text": text, "cache_control": marker }] })
        };
        let turn = |at: usize| {
            let text = format!("{conversation}{}", words((conversation, at), 60));
            message(["user", "assistant"][at % 2], text, at == last)
        };
        let mut messages: Vec<_> = (0..=last).map(turn).collect();
        let system = message("system", system(conversation), true);
        if model == CLAUDE {
            return json!({ "model": model, "system": system["content"], "messages": messages });
        }
        messages.insert(0, system);
        json!({ "model": model, "prompt_cache_key": "support:v1", "prompt_cache_retention": "24h", "messages": messages })
    };
    (0..conversations * turns).map(request).collect()
}

fn fixed(tokens: usize) -> impl Fn(usize) -> String {
    move |_| words("system", tokens)
}

fn with(rows: &[Value], field: &str, value: impl Fn(usize) -> Value) -> Vec<Value> {
    let mut rows = rows.to_vec();
    rows.iter_mut().enumerate().for_each(|(n, row)| row[field] = value(n));
    rows
}

/// Holds `now` to a rise of 5%, and expects just these findings.
#[track_caller]
fn gate(now: &[Value], baseline: &[Value], expected: &str) -> CheckResult {
    let sandbox = Sandbox::new();
    sandbox.write("main.jsonl", lines(baseline));
    let options = json!({ "baseline": sandbox.path("main.jsonl"), "max_cost_increase": 0.05 });
    let options: Options = serde_json::from_value(options).unwrap();
    let result = prefixsim::check::check(Subject::Requests(&lines(now)), &options).unwrap();
    expect(result.findings.iter().map(|finding| json!(finding)).collect(), expected);
    result
}

fn rise(result: CheckResult) -> f64 {
    result.change.unwrap().cost_increase
}

#[test]
fn the_warm_cost_does_not_depend_on_how_many_conversations_were_sampled() {
    for model in [CLAUDE, GPT] {
        let [one, two] = [1, 2].map(|count| sample(model, count, 3, fixed(3000)));
        assert_near(rise(gate(&one, &two, "")), 0.0, 1e-9);
        assert_near(rise(gate(&two, &one, "")), 0.0, 1e-9);
        let doubled = sample(model, 2, 3, fixed(6000));
        let [unlike, like] = [&one, &two].map(|before| rise(gate(&doubled, before, "error cost_increase")));
        assert_near(unlike, like, 1e-9);
    }
}

#[test]
fn samples_that_cannot_be_compared_do_not_pass() {
    let with_id = |count, tokens| sample(GPT, count, 3, |_| uuid(0) + &words("system", tokens));
    let result = gate(&with_id(2, 6000), &with_id(1, 3000), "error cost_unknown");
    assert_mentions(&result.to_string(), &["only one conversation", "unknown"]);
    gate(&with_id(1, 3000), &with_id(1, 3000), "");

    let result =
        gate(&sample(GPT, 2, 1, fixed(4096)), &sample(GPT, 2, 20, fixed(3072)), "error cost_unknown");
    assert_mentions(&result.findings[0].message, &["1.0 requests here and 20.0 in the baseline"]);
    let result =
        gate(&sample(GPT, 2, 8, fixed(3072)), &sample(GPT, 2, 1, fixed(3072)), "error cost_increase");
    assert_mentions(&result.findings[0].help, &["conversations are longer"]);
}

#[test]
fn a_change_of_price_is_counted_or_called_unknown() {
    let claude = sample(CLAUDE, 2, 2, fixed(3000));
    let in_us = gate(&with(&claude, "inference_geo", |_| json!("us")), &claude, "error cost_increase");
    assert_mentions(&in_us.findings[0].help, &["each token costs more"]);
    assert_near(rise(in_us), 0.1, 1e-9);
    gate(&with(&claude, "inference_geo", |_| json!("global")), &claude, "");
    gate(&with(&claude, "speed", |_| json!("fast")), &claude, "error cost_unknown");

    let gpt = sample(GPT, 2, 2, fixed(3000));
    let unpriced = with(&gpt, "service_tier", |_| json!("ultrafast"));
    assert_mentions(&gate(&unpriced, &gpt, "error cost_unknown").findings[0].message, &["`ultrafast`"]);
    gate(&gpt, &unpriced, "warning cost_unknown");
    assert_mentions(&gate(&unpriced, &unpriced, "").notes.concat(), &["`ultrafast`", "not known"]);
}

#[test]
fn an_id_that_opens_each_conversation_is_an_error() {
    for model in [CLAUDE, GPT] {
        let rows = sample(model, 3, 8, |n| format!("Session {}.{}", uuid(n), words("system", 3000)));
        assert_eq!(expect(check(&rows, &[]), "error prefix_diverges")["cause"], "id");
    }
    let marked_with_it = sample(CLAUDE, 3, 8, |n| words("system", 6000) + &uuid(n));
    expect(check(&marked_with_it, &[]), "error breakpoint_missing");
    let late = sample(GPT, 3, 8, |n| words("system", 6000) + &uuid(n) + &words("end", 500));
    expect(check(&late, &[]), "warning prefix_diverges");
}

#[test]
fn a_cost_that_leaves_text_out_is_not_compared_as_whole() {
    let question = |n| json!({ "model": "gemini-2.5-flash", "contents": format!("{n}{}", words(n, 30)) });
    let questions: Vec<_> = (0..3).map(question).collect();
    let inline = with(&questions, "systemInstruction", |_| json!(words("system", 6000)));
    let stored = with(&questions, "cachedContent", |_| json!("cachedContents/a"));
    for (now, before) in [(&stored, &inline), (&inline, &stored)] {
        let shown = gate(now, before, "error cost_unknown").to_string();
        assert!(shown.contains("without stored context") && !shown.contains("%)"), "{shown}");
    }
    gate(&stored, &stored, "warning cost_unknown");
    let both = with(&inline, "cachedContent", |_| json!("cachedContents/a"));
    assert_eq!(expect(check(&both, &[]), "error request_rejected")["field"], "systemInstruction");

    let text = sample(GPT, 2, 1, fixed(3000));
    let mut pictured = text.clone();
    let image = json!({ "type": "image_url", "image_url": { "url": "https://example.com/a.png" } });
    pictured[1]["messages"][1]["content"].as_array_mut().unwrap().push(image);
    gate(&pictured, &text, "error cost_unknown");
}

#[test]
fn a_key_for_each_conversation_is_named_as_the_cause() {
    let shared = sample(GPT, 3, 3, fixed(3000));
    let keyed = with(&shared, "prompt_cache_key", |n| json!(format!("conv-{}", n / 3)));
    let result = gate(&keyed, &shared, "error cost_increase");
    assert_mentions(&result.findings[0].help, &["its own `prompt_cache_key`"]);
    assert!(rise(gate(&shared, &keyed, "")) < -0.5);
}
