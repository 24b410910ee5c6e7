//! Keys and retention.

use serde_json::json;

use super::{check, conversations, expect, random, requests, uuid, words};
use crate::support::{Sandbox, assert_mentions};

#[test]
fn one_key_is_judged_by_its_looks() {
    let sandbox = Sandbox::new();
    let first = |key: &str, code| {
        sandbox.run(&["check", "--json", "--key", key]).exits(code).json()["findings"][0].clone()
    };
    let stable = [
        "acme:support:en-US:v3:bucket-07",
        "tenant-48213|text2sqlV3|12:07",
        "gpt-5.2-2025-12-11:faq",
        "gpt4o2024:CustomerSupportBot:oauth2client",
        "feature-request-v2:decade1:b0003",
        "고객지원:v1",
        "MyAppV2:FaqBotV1:k8sprod:graphql",
        &"k".repeat(64),
        &"é".repeat(64),
    ];
    stable.iter().for_each(|key| assert!(first(key, 0).is_null(), "{key}"));
    for key in ["chat-1790000000", "chat_1790000000123", "a:2026-09-21T09:00:01Z", "run-20260921-0900"] {
        assert_eq!(first(key, 1)["cause"], "timestamp", "{key}");
    }
    let bare = uuid(2).replace('-', "");
    for key in
        [&uuid(1), &bare, "bot:req_8812", "bot-9f86d081", "bot-x7k2p9", "bot-xKqPzLmA", "bot-0.7234234981"]
    {
        assert_eq!(first(key, 1)["cause"], "id", "{key}");
    }
    assert_eq!(first(&"k".repeat(65), 1)["code"], "key_too_long");
    sandbox.run(&["check", "--key", ""]).refuses(&["--key", "empty"]);
}

#[test]
fn many_keys_are_judged_by_how_they_repeat() {
    let keyed = |count, key: &dyn Fn(usize) -> String| {
        check(&requests(count, |n| json!({ "prompt_cache_key": key(n) })), &[])
    };
    expect(keyed(60, &|n| format!("tenant:{}", uuid(n % 4))), "");
    expect(keyed(60, &|n| uuid(n / 2)), "");
    expect(keyed(8, &|n| format!("bucket-{n}")), "");
    assert_eq!(expect(keyed(60, &uuid), "error key_entropy")["count"], 60);
    expect(keyed(1, &uuid), "error key_entropy");
    expect(keyed(60, &|n| format!("call-{n}")), "error key_entropy");
    let letters = |n| (0..7).map(|at| char::from(b'g' + (random((n, at)) % 20) as u8)).collect::<String>();
    expect(keyed(60, &|n| format!("bot-{}", letters(n))), "error key_entropy");
    expect(keyed(60, &|n| format!("bot-{}", 1_790_000_000 + n / 3)), "warning key_entropy");

    let one_in_four = keyed(100, &|n| if n % 4 == 0 { format!("search:{}", uuid(n)) } else { "faq".into() });
    assert_eq!(expect(one_in_four, "error key_entropy")["count"], 25);
    expect(keyed(3, &|_| "k".repeat(65)), "error key_too_long");
}

#[test]
fn retries_do_not_make_a_key_stable() {
    let mut rebuilt = requests(60, |n| json!({ "prompt_cache_key": uuid(n - usize::from(n % 6 == 1)) }));
    expect(check(&rebuilt, &[]), "error key_entropy");
    rebuilt.dedup_by_key(|row| row["prompt_cache_key"].clone());
    let each_sent_twice = [rebuilt.clone(), rebuilt].concat();
    expect(check(&each_sent_twice, &[]), "error key_entropy");
}

#[test]
fn a_conversation_must_keep_its_key() {
    let keyed = |key: fn(usize) -> usize| {
        let mut rows = conversations(&words("system", 1500), 50);
        (0..).zip(&mut rows).for_each(|(n, row)| row["prompt_cache_key"] = json!(uuid(key(n))));
        check(&rows, &[])
    };
    expect(keyed(|n| n / 4), "");
    assert_eq!(expect(keyed(|n| n / 2), "error key_rotates")["count"], 3);
}

#[test]
fn there_is_no_bucket_advice_where_keys_do_not_route() {
    let rows = requests(40, |n| json!({ "model": "gpt-5.6-sol", "timestamp": 1.79e9 + n as f64 }));
    let is_hot =
        |provider| check(&rows, &["--provider", provider]).iter().any(|finding| finding["code"] == "key_hot");
    assert_eq!([is_hot("azure"), is_hot("openai")], [true, false]);
}

#[test]
fn a_key_is_hot_above_15_rpm() {
    let paced = |rpm: f64, buckets: usize| {
        requests(
            90,
            |n| json!({ "timestamp": 1.79e9 + n as f64 * 60.0 / rpm, "prompt_cache_key": format!("b{}", n % buckets) }),
        )
    };
    expect(check(&paced(15.0, 1), &[]), "");
    expect(check(&paced(60.0, 6), &[]), "");
    assert_eq!(expect(check(&paced(16.0, 1), &[]), "warning key_hot")["rpm"], 16.0);
    let mut newest_first = paced(60.0, 1);
    newest_first.reverse();
    let finding = expect(check(&newest_first, &["--deny", "key_hot"]), "error key_hot");
    assert_mentions(finding["help"].as_str().unwrap(), &["6 buckets"]);

    // Random arrivals at the recommended rate pass 15 in some minutes.
    let gap = |n| -6.0 * (random(n) as f64 / u64::MAX as f64).ln();
    expect(check(&requests(400, |n| json!({ "timestamp": (0..n).map(gap).sum::<f64>() })), &[]), "");
}

#[test]
fn retention_is_judged_by_model_provider_and_residency() {
    let cases = [
        ("gpt-5.2", None, "", "error retention_missing"),
        ("gpt-5.2", None, "--provider openai", ""),
        ("gpt-5.2", None, "--allow retention_missing", "warning retention_missing"),
        ("gpt-5.5", None, "", ""),
        ("gpt-5.2-2025-12-11", Some("in_memory"), "--cache-residency region", ""),
        ("gpt-5.2", Some("in-memory"), "", "error retention_not_offered"),
        ("gpt-4o-mini", None, "", ""),
        ("gpt-5.5", Some("in_memory"), "", "error retention_not_offered"),
        ("gpt-4o", Some("24h"), "", "error retention_not_offered"),
        ("gpt-5.2", Some("24h"), "--cache-residency zone", "error retention_residency"),
        ("gpt-5.5", None, "--cache-residency region", "error retention_residency"),
        ("gpt-5.2", Some("24h"), "--cache-residency zone --deployment data_zone_standard", ""),
        ("prod-chat", Some("24h"), "--model prod-chat=gpt-4o --model gpt-5.2", "error retention_not_offered"),
    ];
    for (model, retention, flags, expected) in cases {
        let rows = requests(3, |_| json!({ "model": model, "prompt_cache_retention": retention }));
        expect(check(&rows, &flags.split_whitespace().collect::<Vec<_>>()), expected);
    }
    let second_omits = requests(3, |n| json!({ "prompt_cache_retention": (n != 1).then_some("24h") }));
    assert_eq!(expect(check(&second_omits, &[]), "error retention_missing")["place"], "requests:2");
}
