//! Counts that mean something else than their names say, and prices by tier and lifetime.

use prefixsim::logs::{CacheWrite, Tier};

use super::{assert_noted, case, observed, read, read_with, totals};
use crate::support::assert_near;

#[test]
fn each_service_gives_its_totals_with_no_flag() {
    // Requests, then input, cached and written tokens.
    for (name, format, expected) in [
        ("anthropic_columns.csv", "Anthropic Messages", [3, 120_912, 120_000, 900]),
        ("apim.csv", "Azure API Management LLM log", [3, 15_000, 12_288, 0]),
        ("apim.jsonl", "Azure API Management LLM log", [3, 15_000, 12_288, 0]),
        ("azure_storage.jsonl", "Azure OpenAI request usage", [3, 15_000, 12_288, 0]),
        ("bedrock.jsonl", "Bedrock Converse", [3, 15_000, 12_288, 2400]),
        ("deepseek.jsonl", "OpenAI Chat Completions", [3, 15_000, 12_288, 0]),
        ("gemini.jsonl", "Gemini", [3, 27_000, 24_000, 0]),
        ("langfuse_cache_read.jsonl", "Langfuse observations", [3, 15_000, 12_288, 0]),
        ("litellm_claude_writes.jsonl", "LiteLLM", [3, 62_062, 40_779, 21_283]),
        ("openinference.json", "OpenInference spans", [3, 15_000, 12_288, 0]),
        ("openrouter.csv", "OpenRouter activity", [4, 20_000, 12_288, 0]),
        ("stream.sse", "OpenAI Chat Completions", [1, 5000, 4096, 0]),
    ] {
        let log = read(case(name));
        assert_eq!((&log.formats[..], totals(&log)), (&[format][..], expected), "{name}");
    }
}

#[test]
fn what_a_log_shows_about_its_counts_is_concluded_and_said() {
    for (name, expected, note) in [
        ("langfuse_inclusive.jsonl", [3, 300_000, 294_912, 0], "already includes the cached"),
        ("otel_zero_omitted.json", [8, 40_000, 8192, 0], "taken as misses (6 in all)"),
        ("litellm_writes_outside.jsonl", [2, 2560, 1250, 1250], "written tokens are added"),
    ] {
        let log = read(case(name));
        assert_eq!(totals(&log), expected, "{name}");
        assert_noted(&log, note);
        assert!(log.models[0].requests.iter().all(|request| request.cached_tokens().is_some()));
    }
}

#[test]
fn a_total_can_show_that_input_leaves_out_the_cache_or_output_the_reasoning() {
    let log = read(
        "time_s,input_tokens,cached_tokens,output_tokens,total_tokens\n0,904,4096,50,5050\n1,3000,2000,50,\n",
    );
    assert_eq!(totals(&log), [2, 10_000, 6096, 0]);
    assert_noted(&log, "leaves out cached");

    let log = read(
        "time_s,input_tokens,output_tokens,reasoning_tokens,total_tokens\n0,100,50,30,150\n1,100,50,30,180\n",
    );
    assert_eq!(
        log.models[0].requests.iter().map(|request| request.output_tokens).collect::<Vec<_>>(),
        [50, 80]
    );
}

#[test]
fn a_total_that_ignores_the_cache_is_not_believed() {
    let log = read(
        "time_s,input_tokens,cache_creation_input_tokens,cache_read_input_tokens,output_tokens,total_tokens\n\
         0,5000,2000,0,10,5010\n1,4,300,7000,10,14\n",
    );
    assert_eq!(totals(&log), [2, 7000 + 7304, 7000, 2300]);
}

#[test]
fn one_span_with_more_cached_than_input_speaks_for_its_model_alone() {
    let span = |model: &str, input: u32, cached: u32| {
        format!(
            "{{\"startTimeUnixNano\":1,\"gen_ai.request.model\":\"{model}\",\"gen_ai.usage.input_tokens\":{input},\
             \"gen_ai.usage.cache_read.input_tokens\":{cached}}}\n"
        )
    };
    let log = read([span("a", 10, 4000), span("a", 3000, 2000), span("b", 3000, 2000)].concat());
    let inputs: Vec<_> =
        log.models.iter().flat_map(|model| &model.requests).map(|r| r.input_tokens).collect();
    assert_eq!(inputs, [4010, 5000, 3000]);
}

#[test]
fn a_missing_count_stays_unknown_where_another_row_has_a_zero() {
    let log = read("time_s,input_tokens,cached_tokens\n0,5000,0\n1,5000,4096\n2,5000,4096\n3,5000,\n");
    assert_eq!(log.models[0].requests[3].cached_tokens(), None);
}

#[test]
fn a_column_that_looks_like_a_cached_count_is_named() {
    for (text, name) in [
        ("time_s,input_tokens,cache_hit,Tokens From Cache\n0,5000,1,4096\n", "Tokens From Cache"),
        (
            r#"{"created":1,"usage":{"prompt_tokens":5000,"extra_details":{"cached":4096}}}"#,
            "usage.extra_details.cached",
        ),
    ] {
        assert_noted(&read(text), &format!("--column 'cached_tokens={name}'"));
        assert_eq!(totals(&read_with(text, &[("cached_tokens", name)]).unwrap()), [1, 5000, 4096, 0]);
    }
}

#[test]
fn a_plain_row_is_not_taken_for_a_wrapper_whose_names_it_shares() {
    for more in [
        r#""type":"call","payload":{}"#,
        r#""type":"call","session_id":"s","message":{"role":"x"}"#,
        r#""end_time":9,"results":[]"#,
    ] {
        let log = read(format!(r#"{{"timestamp":1,"start_time":1,"input_tokens":5000,{more}}}"#));
        assert_eq!((&log.formats[..], totals(&log)), (&["plain columns"][..], [1, 5000, 0, 0]));
    }
}

#[test]
fn a_stream_is_one_call() {
    let chunk = |second: u32, usage: &str| {
        format!(
            "data: {{\"createTime\":{second},\"responseId\":\"r\",\"usageMetadata\":{{\"promptTokenCount\":9000,{usage}}}}}\n\n"
        )
    };
    let gemini = chunk(1, "\"candidatesTokenCount\":3")
        + &chunk(2, "\"candidatesTokenCount\":50,\"thoughtsTokenCount\":20,\"cachedContentTokenCount\":8000");
    let claude = r#"{"time_s":1,"type":"message_start","message":{"id":"m","usage":{"input_tokens":1000,"cache_read_input_tokens":8000,"output_tokens":1}}}
        {"time_s":2,"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":1000,"cache_read_input_tokens":8000,"output_tokens":70}}"#;
    for log in [read(gemini), read(claude)] {
        assert_eq!((totals(&log), log.models[0].requests[0].output_tokens), ([1, 9000, 8000, 0], 70));
    }
}

#[test]
fn bedrock_invocation_logs() {
    let log = read(
        r#"{"schemaType":"ModelInvocationLog","timestamp":"2026-10-05T09:00:00Z","requestId":"a","modelId":"us.anthropic.claude-opus-4-5-20251101-v1:0","input":{"inputContentType":"application/json","inputTokenCount":4,"cacheReadInputTokenCount":4096,"cacheWriteInputTokenCount":900},"output":{"outputTokenCount":38}}
           {"schemaType":"ModelInvocationLog","timestamp":"2026-10-05T09:00:01Z","requestId":"b","errorCode":"ThrottlingException","input":{"inputContentType":"application/json"}}"#,
    );
    assert_eq!(totals(&log), [1, 5000, 4096, 900]);
    assert_eq!(
        (&*log.models[0].model, log.models[0].provider.as_deref()),
        ("claude-opus-4-5", Some("bedrock"))
    );
}

#[test]
fn the_first_event_of_a_response_is_not_its_first_token() {
    let row = |call_type: &str, first: f64| {
        format!(
            "{{\"call_type\":\"{call_type}\",\"stream\":true,\"startTime\":1800000000,\"completionStartTime\":{},\
             \"endTime\":1800000002,\"prompt_tokens\":5000,\"completion_tokens\":50}}\n",
            1.8e9 + first
        )
    };
    for (text, ttft) in [
        (row("aresponses", 0.25), None),
        (row("acompletion", 0.015), None),
        (row("acompletion", 0.25), Some(0.25)),
    ] {
        let log = read(text);
        assert_eq!(
            (log.models[0].requests[0].ttft_s(), log.models[0].requests[0].total_s()),
            (ttft, Some(2.0))
        );
        assert_eq!(log.notes.iter().any(|note| note.contains("first event")), ttft.is_none());
    }
}

#[test]
fn each_row_is_priced_by_its_tier_and_lifetime() {
    for (name, usd) in
        [("tier_flex.jsonl", 0.001275 / 2.0), ("tier_batch.jsonl", 0.0015 / 2.0), ("mixed_ttl.jsonl", 3.5)]
    {
        assert_near(observed(case(name))["models"][0]["cost"]["usd"].as_f64().unwrap(), usd, 1e-9);
    }
}

#[test]
fn one_call_may_write_for_two_lifetimes() {
    let log = read(
        r#"{"time_s":0,"usage":{"input_tokens":1,"cache_read_input_tokens":0,"cache_creation_input_tokens":900,"service_tier":"priority","cache_creation":{"ephemeral_5m_input_tokens":200,"ephemeral_1h_input_tokens":700}},"cost":0.25}"#,
    );
    let (model, request) = (&log.models[0], &log.models[0].requests[0]);
    let write = |retention, tokens| CacheWrite { retention: Some(retention), tokens };
    assert_eq!(model.writes(request).collect::<Vec<_>>(), [write("1h", 700), write("5m", 200)]);
    assert_eq!((request.tier, request.cost_usd()), (Tier::Priority, Some(0.25)));
}
