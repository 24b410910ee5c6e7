//! Agents' sessions, where one line is not one request.

use prefixsim::logs::{Event, Log, ReadOptions};
use serde_json::{Value, json};

use super::{assert_noted, read, totals};
use crate::support::Sandbox;

fn at(second: f64) -> String {
    format!("2026-10-05T09:{:02}:{:06.3}Z", second as u32 / 60, second % 60.0)
}

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

/// Each call's start, total latency, conversation and event.
fn calls(log: &Log) -> Vec<(f64, Option<f64>, u32, Event)> {
    log.models[0].requests.iter().map(|r| (r.arrival.secs(), r.total_s(), r.conversation, r.event)).collect()
}

fn claude(second: f64, kind: &str, more: Value) -> Value {
    let mut line = json!({"parentUuid": null, "isSidechain": false, "type": kind, "sessionId": "s", "timestamp": at(second), "cwd": "/home/secret"});
    line.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    line
}

fn answer(id: &str, [cached, written, output]: [u32; 3]) -> Value {
    let usage = json!({"input_tokens": 2, "cache_read_input_tokens": cached, "cache_creation_input_tokens": written, "output_tokens": output});
    json!({"message": {"id": id, "model": "claude-opus-4-5-20251101", "role": "assistant", "usage": usage}})
}

fn claude_session() -> Vec<Value> {
    let tool_result = || json!({"toolUseResult": {"usage": {"input_tokens": 99}}});
    vec![
        json!({"type": "summary", "summary": "secret", "leafUuid": "u"}),
        claude(0.0, "user", json!({})),
        claude(2.0, "assistant", answer("a", [0, 5000, 3])),
        claude(3.0, "user", tool_result()),
        claude(4.0, "assistant", answer("a", [0, 5000, 80])),
        claude(5.0, "user", tool_result()),
        claude(8.0, "assistant", answer("b", [5000, 300, 20])),
        claude(20.0, "system", json!({"subtype": "compact_boundary"})),
        claude(21.0, "user", json!({})),
        claude(22.0, "assistant", answer("c", [3000, 700, 10])),
    ]
}

#[test]
fn claude_code_writes_one_call_on_several_lines() {
    let log = read(lines(&claude_session()));
    assert_eq!(totals(&log), [3, 5002 + 5302 + 3702, 8000, 6000]);
    assert_eq!(log.models[0].requests[0].output_tokens, 80);
    assert_eq!(
        calls(&log),
        [
            (0.0, Some(4.0), 1, Event::User),
            (5.0, Some(3.0), 1, Event::Tool),
            (21.0, Some(1.0), 2, Event::Reset)
        ]
    );
}

#[test]
fn a_folder_of_claude_projects_counts_each_call_once() {
    let as_agent = |mut line: Value| {
        (line["isSidechain"], line["agentId"]) = (true.into(), "x".into());
        line
    };
    let agent =
        [claude(6.0, "user", json!({})), claude(7.0, "assistant", answer("d", [0, 2000, 1]))].map(as_agent);
    let sandbox = Sandbox::new();
    sandbox
        .write(".claude/projects/p/s.jsonl", lines(&claude_session()))
        .write(".claude/projects/p/resumed.jsonl", lines(&claude_session()[..7]) + r#"{"parentUuid":"u","ty"#)
        .write(".claude/projects/p/s/subagents/agent-x.jsonl", lines(&agent))
        .write(".claude/projects/p/s/tool-results/out.json", "[\"secret\", 2]")
        .write(".claude/projects/p/memory/notes.md", "secret")
        .write(".claude/projects/p/empty.jsonl", "");
    let log = Log::read(&sandbox.path(".claude/projects"), &ReadOptions::default()).unwrap();
    assert_eq!(totals(&log), [4, 5002 + 5302 + 3702 + 2002, 8000, 8000]);
    assert_eq!(calls(&log).iter().map(|call| call.2).collect::<Vec<_>>(), [1, 1, 2, 3]);
    assert_noted(&log, "No request was found in 2 of 5 files");
    assert!(!format!("{:?}{:?}", log.notes, log.models[0].groups).contains("secret"));
}

fn codex(second: f64, kind: &str, payload: Value) -> Value {
    json!({"timestamp": at(second), "type": kind, "payload": payload})
}

fn count(second: f64, so_far: u32, input: u32, cached: u32) -> Value {
    let last = json!({"input_tokens": input, "cached_input_tokens": cached, "output_tokens": 40});
    let info = json!({"total_token_usage": {"input_tokens": so_far}, "last_token_usage": last});
    codex(second, "event_msg", json!({"type": "token_count", "info": info}))
}

fn item(second: f64, kind: &str) -> Value {
    codex(second, "response_item", json!({"type": kind, "role": (kind == "message").then_some("user")}))
}

fn rollout() -> Vec<Value> {
    vec![
        codex(
            0.0,
            "session_meta",
            json!({"id": "parent", "model_provider": "openai", "cwd": "/home/secret"}),
        ),
        codex(0.5, "turn_context", json!({"model": "gpt-5.5"})),
        item(1.0, "message"),
        codex(1.5, "event_msg", json!({"type": "token_count", "info": null})),
        item(3.0, "reasoning"),
        item(5.0, "function_call"),
        item(6.0, "function_call_output"),
        count(6.0, 9000, 9000, 0),
        count(6.5, 9000, 9000, 0),
        item(9.0, "function_call"),
        count(9.0, 19_000, 10_000, 8960),
    ]
}

#[test]
fn codex_calls_start_at_their_input_and_repeated_counts_are_one() {
    let log = read(lines(&rollout()));
    assert_eq!(totals(&log), [2, 19_000, 8960, 0]);
    assert_eq!(calls(&log), [(0.0, Some(4.0), 1, Event::User), (5.0, Some(3.0), 1, Event::Tool)]);
    let model = &log.models[0];
    assert_eq!((&*model.model, model.provider.as_deref()), ("gpt-5.5", Some("openai")));
    assert!(model.requests.iter().all(|request| request.key == 1));
}

#[test]
fn a_fork_does_not_count_its_parents_calls_again() {
    for (is_restamped, name) in [(true, "a.jsonl"), (true, "z.jsonl"), (false, "a.jsonl"), (false, "z.jsonl")]
    {
        let mut fork = vec![codex(60.0, "session_meta", json!({"id": "child", "forked_from_id": "parent"}))];
        for mut line in rollout() {
            line["timestamp"] = if is_restamped { at(60.001).into() } else { line["timestamp"].take() };
            fork.push(line);
        }
        fork.extend([item(70.0, "message"), item(72.0, "reasoning"), count(72.0, 30_000, 11_000, 9984)]);
        let sandbox = Sandbox::new();
        sandbox
            .write("sessions/parent.jsonl", lines(&rollout()))
            .write(&format!("sessions/{name}"), lines(&fork));
        let log = Log::read(&sandbox.path("sessions"), &ReadOptions::default()).unwrap();
        assert_eq!(totals(&log), [3, 30_000, 8960 + 9984, 0]);
        assert_eq!(calls(&log).iter().map(|call| call.0).collect::<Vec<_>>(), [0.0, 5.0, 69.0]);
    }
}

#[test]
fn a_trajectory_is_one_conversation() {
    let turn = |created: u32, input: u32, cached: u32| {
        let usage = json!({"prompt_tokens": input, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": cached}});
        json!({"role": "assistant", "content": "x", "extra": {"response": {"created": created, "model": "gpt-5.2", "usage": usage}}})
    };
    let trajectory = |start: u32| {
        let messages =
            [json!({"role": "user", "content": "x"}), turn(start, 1400, 0), turn(start + 7, 1600, 1280)];
        format!(
            "{:#}\n",
            json!({"info": {"mini_version": "1"}, "messages": messages, "trajectory_format": "mini-swe-agent-1"})
        )
    };
    let log = read(trajectory(1_800_000_000) + &trajectory(1_800_000_001));
    assert_eq!(totals(&log), [4, 6000, 2560, 0]);
    assert_eq!(calls(&log).iter().map(|call| call.2).collect::<Vec<_>>(), [1, 2, 1, 2]);
}
