//! What `replay` says of logs whose faults are known.

use serde_json::{Value, json};

use super::planted::{diagnose, seconds};
use super::traffic::{App, Fault, GPT, HOUR_S, START_S, Traffic};
use super::{number, replay};
use crate::support::{Sandbox, assert_mentions, assert_near};

fn with_log(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", text);
    sandbox
}

/// The only fault of a log, and the terminal text of a whole replay.
fn only_fault(text: &str) -> (Value, String) {
    let sandbox = with_log(text);
    let faults = replay(&sandbox, &["--observed-only"])["diagnosis"].take();
    let [fault] = &faults.as_array().unwrap()[..] else { panic!("not one fault: {faults}") };
    let shown = sandbox.run(&["replay", "log.csv", "--trials", "1", "--no-files"]).exits(0).stdout;
    assert_mentions(&shown, &["no setting is called best", "not ranked"]);
    (fault.clone(), shown)
}

#[test]
fn history_that_is_not_reused_is_named() {
    let (fault, shown) = only_fault(include_str!("cases/history_not_reused.csv"));
    assert_eq!(
        json!([fault["code"], fault["start"], fault["end"]]),
        json!(["history_not_reused", null, null])
    );
    assert_mentions(&shown, &["hits stay at 4,608 tokens", "is 11.7%, where these requests allow 94%"]);
}

#[test]
fn writes_that_are_not_read_cost_more_than_no_cache() {
    let (fault, shown) = only_fault(include_str!("cases/writes_not_read.csv"));
    assert_eq!(fault["code"], "writes_not_read");
    assert_mentions(&shown, &["60 of 60", "$8.09 is above the $6.55 of no cache", "`prefixsim check`"]);
    assert!(!shown.contains("prefixsim fit"), "{shown}");
}

#[test]
fn misses_that_begin_at_a_length_are_named() {
    let (fault, shown) = only_fault(include_str!("cases/large_prompts_miss.csv"));
    assert_eq!(fault["code"], "large_prompts");
    assert_mentions(&shown, &["over 159,000 tokens", "no shorter one did"]);
}

/// Two days of a gateway's spend logs, in which one release of one app has a timestamp at token 6,200.
#[test]
fn a_bad_release_is_dated_named_and_priced() {
    let bot = App {
        name: "support-bot",
        model: GPT,
        prefix: 12_000,
        turns: 3..9,
        rpm: 3.0,
        message_tokens: 900,
        pauses: 0.0,
        misses: 0.08,
    };
    let apps = vec![bot.clone(), App { name: "sales-copilot", prefix: 4000, rpm: 1.0, ..bot }];
    let during = (14.0 + 7.0 / 60.0) * HOUR_S..33.5 * HOUR_S;
    let fault = Fault::PrefixChanged(6200);
    let (table, usd) =
        Traffic { seed: 7, hours: 48.0, apps, fault, during: during.clone(), logs_sessions: true }.log();
    let tuesday = seconds(&Some("2026-12-29T00:00:00Z".into())).unwrap();
    let spend_log = |line: &str| {
        let fields: Vec<&str> = line.split(',').collect();
        let [time, input, cached] = [0, 5, 6].map(|column| fields[column].parse::<f64>().unwrap());
        let (time, app) = (time - START_S, fields[2]);
        let release = match app {
            "support-bot" if during.contains(&time) => "v42",
            "support-bot" if time >= during.end => "v43",
            _ => "v41",
        };
        let usage =
            json!({"prompt_tokens": input as u32, "prompt_tokens_details": {"cached_tokens": cached as u32}});
        let row = json!({
            "call_type": "acompletion", "status": "success", "startTime": tuesday + time, "model": "azure/gpt-5.2",
            "api_key": "secret", "team_id": app, "request_tags": [format!("release:{release}")], "session_id": fields[3],
            "prompt_tokens": input as u32, "completion_tokens": 200, "metadata": {"usage_object": usage},
        });
        format!("{row}\n")
    };
    let result = diagnose(&table.lines().skip(1).map(spend_log).collect::<String>());
    let [fault] = &result.diagnosis[..] else { panic!("{:?}", result.diagnosis) };
    assert_eq!(fault.group.as_deref(), Some("support-bot, release v42"));
    assert_near(seconds(&fault.start).unwrap(), tuesday + during.start, 180.0);
    assert_near(seconds(&fault.end).unwrap(), tuesday + during.end, 180.0);
    assert_near(fault.usd.unwrap(), usd, 0.05 * usd);
    assert_mentions(
        &fault.message,
        &["29 Dec 14:0", "to 30 Dec 09:", "fell from 8", "Hits stop at token 6,144"],
    );
}

/// Conversations of ten turns, each 1,000 tokens longer. `row` gives a turn's pause and how much it finds.
fn conversations(row: impl Fn(u32, u32) -> (u32, u32)) -> String {
    let mut text = "time_s,model,conversation,input_tokens,cached_tokens,output_tokens\n".to_owned();
    let mut time = 0;
    for (conversation, turn) in (0..30).flat_map(|conversation| (0..10).map(move |turn| (conversation, turn)))
    {
        let (pause, cached) = row(conversation, turn);
        time += pause;
        text += &format!("{time},gpt-5.2,c{conversation},{},{cached},100\n", 10_000 + 1000 * turn);
    }
    text
}

#[test]
fn a_cold_cache_that_holds_part_of_the_prefix_is_no_changed_prefix() {
    let log = conversations(|conversation, turn| match turn {
        0 => (20, 8192),
        _ if (10..20).contains(&conversation) && turn % 2 == 0 => (4000, 3072),
        _ => (20, 9000 + 1000 * turn),
    });
    let result = diagnose(&log);
    let [fault] = &result.diagnosis[..] else { panic!("{:?}", result.diagnosis) };
    assert_eq!(json!(fault.code), "expired");
    // Turns 2, 4, 6 and 8 of ten conversations, at $1.575 for a million tokens.
    assert_near(fault.usd.unwrap(), 10.0 * (56_000.0 - 4.0 * 3072.0) * 1.575e-6, 1e-3);
    assert_mentions(&fault.message, &["into the log", "40 of 40"]);
}

#[test]
fn a_cause_worth_under_a_twentieth_of_the_bill_is_in_the_gap_but_raises_no_alarm() {
    let log = conversations(|conversation, turn| match turn {
        0 => (20, 8192),
        1 if conversation % 10 == 0 => (4000, 0),
        _ => (20, 9000 + 1000 * turn),
    });
    let result = diagnose(&log);
    assert_eq!(result.diagnosis, []);
    let gap = result.bill.unwrap().gap;
    assert_eq!(json!([gap.len(), gap[0].code]), json!([1, "expired"]));
    assert_near(gap[0].usd, 3.0 * 10_000.0 * 1.575e-6, 1e-6);
}

#[test]
fn questions_that_are_sent_afresh_in_a_session_have_no_history_to_lose() {
    let rows =
        (0..600).map(|n| format!("{},gpt-5.2,c{},{},4096,100\n", 10 * n, n / 6, 5000 + n * n * 79 % 9000));
    let log = format!(
        "time_s,model,conversation,input_tokens,cached_tokens,output_tokens\n{}",
        rows.collect::<String>()
    );
    let result = diagnose(&log);
    assert_eq!((result.diagnosis, result.bill.unwrap().gap), (vec![], vec![]));
}

#[test]
fn a_log_that_never_hit_is_not_passed_as_healthy() {
    let rows: String = (0..40).map(|n| format!("{},gpt-5.2,6600,0,100\n", 10 * n)).collect();
    let sandbox = with_log(&format!("time_s,model,input_tokens,cached_tokens,output_tokens\n{rows}"));
    let shown = sandbox.run(&["replay", "log.csv", "--observed-only", "--no-files"]).exits(0).stdout;
    assert_mentions(&shown, &["Nothing was ever read", "`prefixsim check`"]);
}

#[test]
fn a_shorter_prompt_is_no_fault() {
    let row = |n: u32| {
        let prefix = if n < 300 { 12_032 } else { 6144 };
        format!("{},gpt-5.2,{},{prefix},100\n", 10 * n, prefix + 100 + n * n * 79 % 900)
    };
    let log = format!(
        "time_s,model,input_tokens,cached_tokens,output_tokens\n{}",
        (0..600).map(row).collect::<String>()
    );
    assert_eq!(diagnose(&log).diagnosis, []);
}

#[test]
fn a_model_with_no_price_is_diagnosed_without_dollars() {
    let result = diagnose(&include_str!("cases/history_not_reused.csv").replace("gpt-5.5", "own-model"));
    assert_eq!(
        json!([result.bill, result.diagnosis[0].code, result.diagnosis[0].usd]),
        json!([null, "history_not_reused", null])
    );
}

#[test]
fn the_tables_and_charts_give_the_same_dollars() {
    let sandbox = with_log(include_str!("cases/history_not_reused.csv"));
    let shown = sandbox.run(&["replay", "log.csv", "--trials", "1", "--out", "out"]).exits(0).stdout;
    let result: Value = serde_json::from_str(&sandbox.read("out/results.json")).unwrap();
    let dollars = |pointer| format!("${:.2}", number(&result, pointer));
    let money = [dollars("/bill/usd"), dollars("/bill/usd_best_reuse"), dollars("/bill/gap/0/usd")];
    let simulated = format!("${:.0}", number(&result, "/cells/0/usd_per_1k_requests/value"));
    for text in [&shown, &sandbox.read("out/cost-by-cause.svg")] {
        assert_mentions(text, &money.each_ref().map(String::as_str));
    }
    for text in [&shown, &sandbox.read("out/hit-and-latency.svg")] {
        assert_mentions(text, &[&simulated]);
    }
    assert!(!sandbox.read("out/report.html").contains("a month"));
    assert_mentions(&shown, &["from 5 Oct 2026", "5 Oct 09:00 to", "observed", "simulated", "kept"]);
    assert!(shown.find("These requests cost") < shown.find("Prompts grow"));
    assert!(shown.find("Prompts grow") < shown.find("What the log shows"));
}
