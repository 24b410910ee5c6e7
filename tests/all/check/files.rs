//! Requests as users save them, and files that hold something else.

use std::io::Write;

use serde_json::{Value, json};

use super::{expect, findings, lines, requests, words};
use crate::support::Sandbox;

#[test]
fn every_way_of_saving_requests_gives_the_same_findings() {
    let rows = requests(3, |_| json!({ "prompt_cache_retention": null }));
    let each = |wrap: fn(&Value) -> Value| lines(&rows.iter().map(wrap).collect::<Vec<_>>()).into_bytes();
    let pretty = |value: &Value| serde_json::to_string_pretty(value).unwrap();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(lines(&rows).as_bytes()).unwrap();
    let files = [
        pretty(&json!(rows)).into_bytes(),
        json!({ "requests": rows }).to_string().into_bytes(),
        rows.iter().map(pretty).collect::<String>().into_bytes(),
        format!("\u{feff}{}", lines(&rows).replace('\n', "\r\n\r\n")).into_bytes(),
        format!("\u{feff}{}", lines(&rows)).encode_utf16().flat_map(u16::to_le_bytes).collect(),
        gzip.finish().unwrap(),
        each(
            |body| json!({ "custom_id": "1", "method": "POST", "url": "/v1/chat/completions", "body": body }),
        ),
        each(|body| json!({ "time": "2026-09-21 09:00:00", "request": { "body": body.to_string() } })),
        each(
            |body| json!({ "model": "gpt-5.2", "instructions": words(0, 1100), "input": body["messages"][1]["content"] }),
        ),
    ];
    for file in files {
        assert_eq!(expect(findings(file, "saved", &[]), "error retention_missing")["count"], 3);
    }
    expect(
        findings(
            each(
                |body| json!({ "model": "gpt-5.2", "messages": body["messages"], "extra_body": { "prompt_cache_retention": "24h" } }),
            ),
            "saved",
            &[],
        ),
        "",
    );
}

#[test]
fn what_cannot_be_read_is_refused_and_never_passes() {
    let second = |change: Value| lines(&requests(2, |n| if n == 1 { change.clone() } else { json!({}) }));
    let sound = second(json!({}));
    let cases: [(String, &[&str]); 12] = [
        (String::new(), &["empty"]),
        ("[]".into(), &["no requests"]),
        ("name,size\na,1\n".into(), &["neither a scenario nor JSON"]),
        ("time,input_tokens,output_tokens\n1,2,3\n".into(), &["prefixsim replay"]),
        (sound[..sound.len() - 9].into(), &["f:2", "cut short"]),
        (format!("{sound}{{\"input\":{}{}}}", "[".repeat(200), "]".repeat(200)), &["f:3", "128 deep"]),
        (second(json!({ "messages": null })), &["f:2", "no `messages` or `input`"]),
        (second(json!({ "messages": ["hello"] })), &["f:2", "messages[0]", "must be an object"]),
        (second(json!({ "prompt_cache_key": 7 })), &["f:2", "prompt_cache_key", "string"]),
        (second(json!({ "timestamp": "3/4/2026 09:00" })), &["f:2", "timestamp"]),
        (second(json!({ "model": "prod-chat" })), &["f:2", "--model prod-chat="]),
        (second(json!({ "model": "f.toml" })), &["f:2", "not a known model"]),
    ];
    for (file, words) in cases {
        Sandbox::new().write("f", file).run(&["check", "f"]).refuses(words);
    }
    Sandbox::new().run(&["check", "gone.jsonl"]).refuses(&["gone.jsonl"]);
}

#[test]
fn empty_and_odd_prompts_give_figures_that_are_numbers() {
    let odd = [
        json!([]),
        json!([{}]),
        json!([{ "role": "user", "content": [null, 7, [], { "cache_control": 1 }] }]),
    ];
    for model in ["gpt-5.5", "gpt-5.6-sol", "claude-opus-5"] {
        let rows: Vec<_> =
            odd.iter().chain(&odd).map(|messages| json!({ "model": model, "messages": messages })).collect();
        for rows in [&rows[..1], &rows] {
            assert_eq!(super::figure(&super::report(rows, &[]), "warm_hit_ratio"), 0.0);
        }
    }
}
