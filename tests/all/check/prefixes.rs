//! What prompts share. Three tokens frame the first message, and four each later one.

use serde_json::{Value, json};

use super::{chat, check, conversations, expect, figure, lines, random, report, requests, uuid, words};
use crate::support::{Sandbox, assert_mentions, assert_near};

fn with_system(count: usize, system: impl Fn(usize) -> String) -> Vec<Value> {
    (0..count).map(|n| chat(&system(n), n)).collect()
}

fn clock(n: usize) -> String {
    format!(" It is 2026-09-21T09:{:02}:{:02}Z.", n / 60, n % 60)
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
        ["timestamp", "messages[0]", "requests:2"]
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
    expect(spliced(2000, &|n| words(n, 9), 2000), "error prefix_diverges");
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
fn the_minimum_is_the_first_step_that_the_provider_caches() {
    let rows = with_system(3, |_| words("system", 1200));
    expect(check(&rows, &[]), "");
    let on_openai = report(&rows, &["--model", "gpt-5.5", "--provider", "openai"]);
    let scenario =
        "model = 'gpt-5.5'\nprovider = 'openai'\ntrials = 1\nworkload = { rpm = 5, prefix_tokens = 1207 }";
    assert_eq!(
        [figure(&on_openai, "hit_ratio"), crate::support::cell(scenario, &[]).figures.hit_ratio.value],
        [0.0; 2]
    );
    expect(on_openai["findings"].as_array().unwrap().clone(), "error prefix_short");
}

#[test]
fn severity_follows_the_tokens_that_are_lost() {
    let names = ["Anna", "Bob", "Chen", "Dara", "Emil", "Femi"];
    let naming = |before, after| {
        check(
            &with_system(6, |n| format!("{} You serve {}.{}", words(0, before), names[n], words(1, after))),
            &[],
        )
    };
    let finding = expect(naming(2400, 9150), "error prefix_diverges");
    assert_eq!([&finding["tokens_lost"], &finding["total_tokens_lost"]], [11520 - 2304, 5 * (11520 - 2304)]);
    expect(naming(9000, 800), "warning prefix_diverges");

    // Retrieved documents come again by chance, and no other order would cache them.
    let documents = |n| (0..3).map(|rank| words(random((n, rank)) % 12, 500)).collect::<String>();
    let retrieving = check(&with_system(24, |n| words("system", 1200) + &documents(n)), &[]);
    expect(retrieving, "warning prefix_diverges");
}

#[test]
fn a_time_is_found_though_it_never_changes_in_the_sample() {
    let opening = |text: &str| check(&with_system(3, |_| format!("{text}\n{}", words("system", 1500))), &[]);
    for text in
        ["Today is 2026-12-29 14:07.", "Be kind.\nCurrent date: December 29, 2026", "2026-12-29T14:07:00Z"]
    {
        assert_eq!(expect(opening(text), "warning prefix_has_time")["cause"], "timestamp");
    }
    expect(opening("This policy is from 2026-03-01. Shops open at 9:00."), "");
    expect(check(&with_system(3, |_| words("system", 1500) + " Today is 2026-12-29 14:07."), &[]), "");
}

#[test]
fn a_pruned_history_is_named() {
    let turn = |last: usize| {
        let mut request = chat(&words("system", 1500), 0);
        for n in 0..=last {
            let result = if n + 2 < last { format!("[removed {n}]") } else { words(n, 900) };
            let call = json!({ "role": "assistant", "content": format!("Reading file {n}.") });
            request["messages"]
                .as_array_mut()
                .unwrap()
                .extend([call, json!({ "role": "tool", "content": result })]);
        }
        request
    };
    let finding = expect(check(&(0..7).map(turn).collect::<Vec<_>>(), &[]), "error prefix_diverges");
    assert_eq!(finding["cause"], "rewritten_history");
    assert_mentions(finding["message"].as_str().unwrap(), &["an earlier turn was rewritten"]);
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
