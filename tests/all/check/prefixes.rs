//! What prompts share. A message is framed by three tokens before its text and one after.

use serde_json::{Value, json};

use super::{chat, check, expect, lines, requests, uuid, words};
use crate::support::{Sandbox, assert_mentions, assert_near};

fn with_system(count: usize, system: impl Fn(usize) -> String) -> Vec<Value> {
    (0..count).map(|n| chat(&system(n), n)).collect()
}

fn clock(n: usize) -> String {
    format!(" It is 2026-09-21T09:{:02}:{:02}Z.", n / 60, n % 60)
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

#[test]
fn sound_prompts_pass() {
    let system = words("system", 1500);
    let mut tenants = with_system(6, |n| format!("Tenant {}.{system}", uuid(n % 3)));
    (0..)
        .zip(&mut tenants)
        .for_each(|(n, request)| request["prompt_cache_key"] = json!(format!("t{}", n % 3)));
    let sound = [
        with_system(1, |_| system.clone()),
        with_system(30, |n| system.clone() + &clock(n)),
        with_system(30, |n| words(("app", n % 3), 1200)),
        with_system(30, |n| format!("{system}{}{}", words(("document", n), 900), words("footer", 60))),
        conversations(&system, 400),
        tenants,
    ];
    sound.iter().for_each(|rows| drop(expect(check(rows, &[]), "")));
}

#[test]
fn the_minimum_is_counted_in_real_tokens() {
    let sharing = |tokens: usize| check(&with_system(3, |_| words("system", tokens - 7)), &[]);
    expect(sharing(1024), "");
    let finding = expect(sharing(1023), "error prefix_short");
    assert_eq!((&finding["token_offset"], &finding["field"]), (&json!(1023), &json!("messages[1]")));

    // Four characters to a token would get both of these wrong.
    expect(check(&with_system(3, |_| " information".repeat(900)), &[]), "error prefix_short");
    expect(check(&with_system(3, |_| "7 ".repeat(600)), &[]), "");
    expect(check(&with_system(3, |n| words(("own", n), 1500)), &[]), "error prefix_short");
    expect(check(&conversations("Be brief.", 600), &[]), "warning prefix_short");
}

#[test]
fn what_cannot_be_counted_is_not_called_short() {
    let image = json!({ "type": "image_url", "image_url": { "url": "data:image/png;base64,AAAA" } });
    let shown = |n| json!({ "messages": [{ "role": "user", "content": [image, { "type": "text", "text": words(n, 9) }] }] });
    expect(check(&requests(3, shown), &[]), "");
    let stored =
        |n| json!({ "messages": null, "input": words(n, 9), "previous_response_id": format!("resp_{n}") });
    expect(check(&requests(3, stored), &[]), "");
}

#[test]
fn a_divergence_has_its_place_cause_and_loss() {
    let spliced = |before, change: &dyn Fn(usize) -> String, after| {
        check(&with_system(12, |n| words("before", before) + &change(n) + &words("after", after)), &[])
    };
    let figures =
        |finding: &Value| ["token_offset", "tokens_lost"].map(|name| finding[name].as_f64().unwrap());

    let early = expect(spliced(100, &clock, 3000), "error prefix_diverges");
    assert_eq!(
        [&early["cause"], &early["field"], &early["place"]],
        ["timestamp", "messages[0]", "requests.jsonl:2"]
    );
    assert_near(figures(&early)[0], 112.0, 9.0);
    assert_eq!(figures(&early)[1], 3072.0);

    let late = expect(spliced(2000, &|n| format!(" Trace {}.", uuid(n)), 1500), "error prefix_diverges");
    assert_eq!(late["cause"], "id");
    assert_near(figures(&late)[0], 2005.0, 2.0);
    assert_eq!(figures(&late)[1], 3456.0 - 1920.0);

    let daily =
        expect(spliced(5, &|n| format!(" Today is May {}.", 9 + n / 6), 2000), "warning prefix_diverges");
    assert_eq!((&daily["cause"], &daily["count"]), (&json!("timestamp"), &json!(1)));
    assert_eq!(expect(spliced(5, &|n| " ".repeat(n), 2000), "error prefix_diverges")["cause"], "whitespace");
    assert_eq!(expect(spliced(5, &|n| words(n, 9), 2000), "error prefix_diverges")["cause"], "text");
    expect(spliced(2000, &clock, 500), "error prefix_diverges");
    expect(spliced(2000, &|n| words(n, 9), 2000), "warning prefix_diverges");
}

#[test]
fn a_divergence_is_found_among_sound_traffic_and_in_repetitive_text() {
    let system = |n| match n % 5 {
        0 => clock(n) + &"You are a helpful assistant. ".repeat(300),
        _ => words("system", 1500),
    };
    assert_eq!(expect(check(&with_system(40, system), &[]), "error prefix_diverges")["count"], 7);
    let korean = |n| {
        clock(n)
            + &(0..150).map(|rule| format!("규칙 {rule}: 고객에게 정중하게 답하세요。")).collect::<String>()
    };
    assert_eq!(expect(check(&with_system(4, korean), &[]), "error prefix_diverges")["cause"], "timestamp");
}

#[test]
fn tools_must_keep_their_order() {
    let tool = |name: usize, fields: [&str; 2]| {
        let parameters = json!({ "properties": { fields[0]: {}, fields[1]: {} } });
        json!({ "type": "function", "function": { "name": format!("f{name}"), "description": words(name, 50), "parameters": parameters } })
    };
    let with_tools = |usual: &Value, odd: Value| {
        check(&requests(20, |n| json!({ "tools": if n % 2 == 0 { usual } else { &odd } })), &[])
    };
    let tools = |names: &[usize]| names.iter().map(|&name| tool(name, ["a", "b"])).collect::<Value>();
    let usual = tools(&[0, 1, 2]);
    expect(with_tools(&usual, usual.clone()), "");
    let swapped = expect(with_tools(&usual, tools(&[0, 2, 1])), "error prefix_diverges");
    assert_eq!([&swapped["cause"], &swapped["field"]], ["reordered_tools", "tools[1]"]);
    let fields = json!([usual[0], usual[1], tool(2, ["b", "a"])]);
    assert_eq!(expect(with_tools(&usual, fields), "error prefix_diverges")["cause"], "reordered_fields");
    assert_eq!(
        expect(with_tools(&usual, tools(&[0, 1])), "warning prefix_diverges")["cause"],
        "changed_tools"
    );
}

#[test]
fn newer_models_need_a_breakpoint_on_the_shared_prefix() {
    let marked = |mark: Value, options: Value| {
        requests(4, |n| {
            let block = json!({ "type": "input_text", "text": words("system", 1500), "prompt_cache_breakpoint": mark });
            json!({
                "model": "gpt-5.6-sol", "messages": null, "prompt_cache_retention": null, "prompt_cache_options": options,
                "input": [{ "role": "developer", "content": [block] }, { "role": "user", "content": words(n, 20) }],
            })
        })
    };
    let (explicit, none) = (|| json!({ "mode": "explicit" }), || Value::Null);
    expect(check(&marked(explicit(), json!({ "mode": "explicit", "ttl": "12h" })), &[]), "");
    let finding = expect(check(&marked(none(), none()), &[]), "error breakpoint_missing");
    assert_eq!(finding["field"], "input[0]");
    assert_near(finding["tokens_lost"].as_f64().unwrap(), 1507.0, 1.0);
    expect(check(&marked(explicit(), json!({ "ttl": "24h" })), &[]), "error retention_not_offered");
    expect(
        check(&marked(json!({ "mode": "explicit", "ttl": "5m" }), none()), &[]),
        "error retention_not_offered",
    );
    expect(check(&marked(explicit(), none()), &["--model", "gpt-5.5"]), "error breakpoint_not_offered");
    expect(
        check(&marked(explicit(), none()), &["--deployment", "global_provisioned"]),
        "error breakpoint_not_offered",
    );

    // A growing conversation reuses its last turn unmarked; only its first turn loses the prefix.
    let mut turns = conversations(&words("system", 1500), 50);
    expect(
        check(&turns, &["--model", "gpt-5.6-sol"]),
        "error retention_not_offered, warning breakpoint_missing",
    );
    turns.iter_mut().for_each(|turn| turn["prompt_cache_retention"] = none());
    expect(check(&turns[..4], &["--model", "gpt-5.6-sol"]), "");
}

#[test]
fn prompts_and_keys_are_shown_only_when_asked() {
    let mut rows =
        with_system(3, |n| format!("Patient Zebulon\u{1b}[2J{}{}", clock(n), words("system", 1500)));
    (0..)
        .zip(&mut rows)
        .for_each(|(n, row)| row["prompt_cache_key"] = json!(format!("zebulon-{}-{}", uuid(n), uuid(9))));
    let shown = |flags: &[&str]| {
        let ran = Sandbox::new().pipe(&[&["check", "-"], flags].concat(), lines(&rows)).exits(1);
        (ran.stdout + &ran.stderr).to_lowercase()
    };
    let plain = shown(&[]);
    assert_mentions(
        &plain,
        &["error[key_too_long]", "error[key_entropy]", "at: stdin:2, messages[0]", "3 errors"],
    );
    assert!(!(plain + &shown(&["--json"])).contains("zebulon"));
    let asked = shown(&["--show-text"]);
    assert_mentions(&asked, &["patient zebulon", &uuid(0)]);
    assert!(!asked.contains('\u{1b}'));
}
