//! Each vendor's bodies: healthy traffic, and the caching fields that its API refuses.

use serde_json::{Value, json};

use super::{check, expect, figure, report, words};
use crate::support::assert_mentions;

const CLAUDE: &str = "claude-sonnet-4-6";

/// A form of body, given the system prompt and the turns so far.
type Form = fn(&str, &[Turn]) -> Value;

/// A question with an image in the second turn, then a call of a tool, its result and an answer.
struct Turn {
    question: String,
    image: Option<String>,
    call: String,
    result: String,
    answer: String,
}

/// Three interleaved conversations of twelve turns.
fn traffic(form: Form, system: impl Fn(usize) -> String) -> Vec<Value> {
    let request = |n: usize| {
        let turn = |turn: usize| Turn {
            question: words((n % 3, turn, "question"), 30),
            image: (turn == 1).then(|| format!("iVBORw0KGgo{}", n % 3).repeat(50)),
            call: format!("call_{}_{turn}", n % 3),
            result: words((n % 3, turn, "result"), 120),
            answer: words((n % 3, turn, "answer"), 40),
        };
        form(&system(n), &(0..=n / 3).map(turn).collect::<Vec<_>>())
    };
    (0..36).map(request).collect()
}

/// Each turn's messages, of which the last turn has only the first.
fn history(turns: &[Turn], messages: impl Fn(&Turn) -> [Value; 4]) -> Vec<Value> {
    turns.iter().flat_map(messages).take(4 * turns.len() - 3).collect()
}

fn blocks(text: Value, image: Option<Value>) -> Value {
    image.into_iter().chain([text]).collect()
}

fn schema() -> Value {
    json!({ "type": "object", "properties": { "id": { "type": "string", "description": words("id", 300) } } })
}

fn chat(system: &str, turns: &[Turn]) -> Value {
    let mut messages = history(turns, |turn| {
        let image =
            turn.image.as_ref().map(|data| json!({ "type": "image_url", "image_url": { "url": data } }));
        let call =
            json!({ "id": turn.call, "type": "function", "function": { "name": "find", "arguments": "{}" } });
        [
            json!({ "role": "user", "content": blocks(json!({ "type": "text", "text": turn.question }), image) }),
            json!({ "role": "assistant", "content": null, "tool_calls": [call] }),
            json!({ "role": "tool", "tool_call_id": turn.call, "content": turn.result }),
            json!({ "role": "assistant", "content": turn.answer }),
        ]
    });
    messages.insert(0, json!({ "role": "system", "content": system }));
    let tool = json!({ "type": "function", "function": { "name": "find", "parameters": schema() } });
    json!({ "model": "gpt-5.2", "prompt_cache_retention": "24h", "tools": [tool], "messages": messages })
}

fn responses(system: &str, turns: &[Turn]) -> Value {
    let mut input = history(turns, |turn| {
        let image = turn.image.as_ref().map(|data| json!({ "type": "input_image", "image_url": data }));
        [
            json!({ "role": "user", "content": blocks(json!({ "type": "input_text", "text": turn.question }), image) }),
            json!({ "type": "function_call", "call_id": turn.call, "name": "find", "arguments": "{}" }),
            json!({ "type": "function_call_output", "call_id": turn.call, "output": turn.result }),
            json!({ "role": "assistant", "content": [{ "type": "output_text", "text": turn.answer, "annotations": [] }] }),
        ]
    });
    let block =
        json!({ "type": "input_text", "text": system, "prompt_cache_breakpoint": { "mode": "explicit" } });
    input.insert(0, json!({ "role": "developer", "content": [block] }));
    let tool = json!({ "type": "function", "name": "find", "parameters": schema() });
    json!({ "model": "gpt-5.6-terra", "reasoning": { "effort": "low" }, "tools": [tool], "input": input })
}

fn messages(system: &str, turns: &[Turn]) -> Value {
    let mut messages = history(turns, |turn| {
        let image = turn
            .image
            .as_ref()
            .map(|data| json!({ "type": "image", "source": { "type": "base64", "data": data } }));
        let thinking = json!({ "type": "thinking", "thinking": "Look it up.", "signature": turn.call });
        [
            json!({ "role": "user", "content": blocks(json!({ "type": "text", "text": turn.question }), image) }),
            json!({ "role": "assistant", "content": [thinking, { "type": "tool_use", "id": turn.call, "name": "find", "input": {} }] }),
            json!({ "role": "user", "content": [{ "type": "tool_result", "tool_use_id": turn.call, "content": turn.result }] }),
            json!({ "role": "assistant", "content": turn.answer }),
        ]
    });
    let last = messages.last_mut().unwrap()["content"].as_array_mut().unwrap().last_mut().unwrap();
    last["cache_control"] = json!({ "type": "ephemeral" });
    let system =
        json!([{ "type": "text", "text": system, "cache_control": { "type": "ephemeral", "ttl": "1h" } }]);
    let tool = json!({ "name": "find", "input_schema": schema() });
    json!({ "model": CLAUDE, "max_tokens": 900, "tools": [tool], "system": system, "messages": messages })
}

fn converse(system: &str, turns: &[Turn]) -> Value {
    let mut messages = history(turns, |turn| {
        let image = turn
            .image
            .as_ref()
            .map(|data| json!({ "image": { "format": "png", "source": { "bytes": data } } }));
        [
            json!({ "role": "user", "content": blocks(json!({ "text": turn.question }), image) }),
            json!({ "role": "assistant", "content": [{ "toolUse": { "toolUseId": turn.call, "name": "find", "input": {} } }] }),
            json!({ "role": "user", "content": [{ "toolResult": { "toolUseId": turn.call, "content": [{ "text": turn.result }] } }] }),
            json!({ "role": "assistant", "content": [{ "text": turn.answer }] }),
        ]
    });
    let point = json!({ "cachePoint": { "type": "default" } });
    messages.last_mut().unwrap()["content"].as_array_mut().unwrap().push(point.clone());
    let tool = json!({ "toolSpec": { "name": "find", "inputSchema": { "json": schema() } } });
    json!({
        "modelId": "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "toolConfig": { "tools": [tool, point] },
        "system": [{ "text": system }, point], "messages": messages,
    })
}

fn gemini(system: &str, turns: &[Turn]) -> Value {
    let contents = history(turns, |turn| {
        let image = turn
            .image
            .as_ref()
            .map(|data| json!({ "inlineData": { "mimeType": "image/png", "data": data } }));
        [
            json!({ "role": "user", "parts": blocks(json!({ "text": turn.question }), image) }),
            json!({ "role": "model", "parts": [{ "functionCall": { "name": "find", "args": {} }, "thoughtSignature": turn.call }] }),
            json!({ "role": "user", "parts": [{ "functionResponse": { "name": "find", "response": { "text": turn.result } } }] }),
            json!({ "role": "model", "parts": [{ "text": turn.answer }] }),
        ]
    });
    let tools = json!([{ "functionDeclarations": [{ "name": "find", "parameters": schema() }] }]);
    let body = json!({ "systemInstruction": { "parts": [{ "text": system }] }, "tools": tools, "contents": contents });
    json!({ "url": "https://example.com/v1beta/models/gemini-3.5-flash:generateContent", "body": body })
}

/// The arguments of the Python SDK's `generate_content`.
fn gemini_arguments(system: &str, turns: &[Turn]) -> Value {
    let body = &gemini(system, turns)["body"];
    let config = json!({ "system_instruction": system, "tools": body["tools"], "temperature": 0 });
    json!({ "model": "gemini-3.5-flash", "contents": body["contents"], "config": config })
}

const FORMS: [Form; 6] = [chat, responses, messages, converse, gemini, gemini_arguments];

#[test]
fn healthy_traffic_of_each_vendor_passes_and_hits() {
    let system = words("system", 8000);
    for (index, form) in FORMS.into_iter().enumerate() {
        let result = report(&traffic(form, |_| system.clone()), &[]);
        assert_eq!(result["findings"], json!([]), "form {index}");
        assert!(figure(&result, "warm_hit_ratio") > 0.8, "form {index}: {result}");
        assert!(
            (8300.0..8400.0).contains(&figure(&result, "shared_prefix_tokens")),
            "form {index}: {result}"
        );
        assert_eq!(result["figures"]["approximate"], index >= 2);
    }
}

#[test]
fn a_clock_in_each_vendors_system_prompt_is_found() {
    let system = words("system", 6000);
    for form in FORMS {
        let rows = traffic(form, |n| format!("Current time: 2026-12-29T14:{n:02}:00Z\n{system}"));
        assert_eq!(expect(check(&rows[..9], &[]), "error prefix_diverges")["cause"], "timestamp");
    }
}

fn claude(count: usize, system_words: usize, change: impl Fn(usize, &mut Value)) -> Vec<Value> {
    let system = json!([{ "type": "text", "text": words("system", system_words), "cache_control": { "type": "ephemeral" } }]);
    let request = |n| {
        let question = json!({ "role": "user", "content": [{ "type": "text", "text": words(n, 20) }] });
        let mut request =
            json!({ "model": CLAUDE, "max_tokens": 900, "system": system, "messages": [question] });
        change(n, &mut request);
        request
    };
    (0..count).map(request).collect()
}

#[test]
fn claude_caches_nothing_until_it_is_marked() {
    let unmark = |request: &mut Value| request["system"] = request["system"][0]["text"].take();
    expect(check(&claude(4, 2000, |_, _| ()), &[]), "");
    let finding =
        expect(check(&claude(4, 2000, |_, request| unmark(request)), &[]), "error breakpoint_missing");
    assert_mentions(finding["message"].as_str().unwrap(), &["no `cache_control`"]);
    expect(check(&claude(1, 2000, |_, request| unmark(request)), &[]), "warning breakpoint_missing");

    // A marker at the top goes on the question, which no other request has.
    let automatic = claude(4, 2000, |_, request| {
        unmark(request);
        request["cache_control"] = json!({ "type": "ephemeral" });
    });
    assert_eq!(expect(check(&automatic, &[]), "error breakpoint_missing")["field"], "system");
    assert_eq!(check(&automatic, &["--provider", "bedrock"])[0]["code"], "request_rejected");
}

#[test]
fn claude_looks_back_twenty_positions_its_own_included() {
    let cached_after = |added: usize| {
        let rows = claude(2, 2000, |n, request| {
            let mut content: Vec<_> =
                (0..=n * added).map(|at| json!({ "type": "text", "text": words(at, 5) })).collect();
            content[n * added]["cache_control"] = json!({ "type": "ephemeral" });
            request["system"][0]["cache_control"].take();
            request["messages"][0]["content"] = content.into();
        });
        figure(&report(&rows, &[]), "cached_tokens")
    };
    assert_eq!([cached_after(19), cached_after(20)], [2012.0, 0.0]);
}

#[test]
fn a_setting_on_claude_loses_only_what_follows_it() {
    let cached_with = |field: &str, value: Value| {
        let mut rows = claude(2, 2000, |_, request| {
            let document = json!({ "type": "text", "text": words("document", 997), "cache_control": { "type": "ephemeral" } });
            request["messages"][0]["content"].as_array_mut().unwrap().insert(0, document);
        });
        rows[1][field] = value;
        figure(&report(&rows, &[]), "cached_tokens")
    };
    assert_eq!(cached_with("tool_choice", json!({ "type": "auto" })), 3004.0);
    assert_eq!(cached_with("tool_choice", json!({ "type": "any" })), 2003.0);
    assert_eq!(cached_with("speed", json!("fast")), 0.0);
}

#[test]
fn an_approximate_count_leaves_a_margin_at_the_minimum() {
    for (system_words, expected) in [
        (600, "error prefix_short"),
        (950, "warning prefix_short"),
        (1100, "warning prefix_short"),
        (1400, ""),
    ] {
        expect(check(&claude(3, system_words, |_, _| ()), &[]), expected);
    }
}

#[test]
fn claudes_caching_fields_are_validated() {
    let mark = |ttl: &str| json!({ "type": "text", "text": "Well?", "cache_control": { "type": "ephemeral", "ttl": ttl } });
    let marked = |block: Value| json!([{ "type": "text", "text": "So." }, block]);
    let cases = [
        ("/system/0/cache_control/type", json!("persistent"), "request_rejected"),
        ("/system/0/cache_control", json!(true), "request_rejected"),
        ("/messages/0/content", json!([mark("30m")]), "retention_not_offered"),
        ("/messages/0/content", json!([mark("1h")]), "request_rejected"),
        ("/messages/0/content", json!(vec![mark("5m"); 4]), "request_rejected"),
        (
            "/messages/0/content",
            marked(json!({ "type": "text", "text": "", "cache_control": { "type": "ephemeral" } })),
            "request_rejected",
        ),
        (
            "/messages/0",
            json!({ "role": "user", "content": "Well?", "cache_control": { "type": "ephemeral" } }),
            "request_rejected",
        ),
        (
            "/messages/0/content",
            marked(json!({ "type": "text", "text": "A", "prompt_cache_breakpoint": { "mode": "explicit" } })),
            "breakpoint_not_offered",
        ),
    ];
    for (pointer, value, code) in cases {
        let rows = claude(2, 2000, |_, request| *request.pointer_mut(pointer).unwrap() = value.clone());
        expect(check(&rows, &[]), &format!("error {code}"));
    }
    expect(
        check(&claude(2, 2000, |_, request| request["prompt_cache_key"] = json!("a")), &[]),
        "error request_rejected",
    );
}

#[test]
fn other_vendors_caching_fields_are_validated() {
    let changed = |form: Form, change: fn(&mut Value)| {
        let mut row = traffic(form, |_| words("system", 2000)).swap_remove(0);
        change(&mut row);
        check(&[row], &[]).swap_remove(0)["code"].take()
    };
    let codes = [
        changed(converse, |row| row["system"][1]["cachePoint"]["type"] = json!("ephemeral")),
        changed(converse, |row| row["system"][1]["text"] = json!("Be brief.")),
        changed(gemini, |row| row["body"]["cached_content"] = json!({ "ttl": "1h" })),
        changed(gemini, |row| row["body"]["prompt_cache_key"] = json!("a")),
        changed(chat, |row| row["prompt_cache_retension"] = json!("24h")),
    ];
    assert_eq!(codes, ["request_rejected"; 5]);
}

#[test]
fn text_that_was_not_read_is_an_error() {
    let with = |field: &str, value: Value| check(&super::requests(2, |_| json!({ field: value })), &[]);
    assert_eq!(expect(with("system", json!("Be brief.")), "error field_unread")["field"], "system");
    expect(with("instructions", json!("Be brief.")), "error field_unread");
    expect(with("documents", json!([{ "text": words(1, 40) }])), "error field_unread");
    expect(with("extra_body", json!({ "context": words(1, 40) })), "error field_unread");
    expect(with("metadata", json!({ "about": words(1, 40) })), "");
    expect(with("new_option", json!("on")), "");
}
