//! `check` against the engine: simulated traffic, written out as request bodies, gets the same hits.

use std::collections::HashMap;

use prefixsim::check::{Options, Subject, check};
use prefixsim::engine::{Outcome, simulate};
use prefixsim::workload::Request;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{lines, words};
use crate::support::{scenario, seeded};

/// One machine that answers at once and forgets nothing.
const PERFECT_CACHE: &str = r#"
    duration = "4m"
    warmup = "0s"
    trials = 1
    cache = { idle = "none", idle_cap = "none", max_age = "none" }
    fleet = { machines = 1, replicas = 1, overflow_rpm = "none", stray = 0, write_delay = "0s" }
    [[workload]]
    rpm = 4
    arrivals = "paced"
    think_time = "7s"
    output_tokens = 40
"#;

#[derive(Debug, Clone)]
struct Traffic {
    model: (&'static str, &'static str),
    prefix_tokens: usize,
    prefixes: u32,
    suffix_tokens: usize,
    turns: u32,
    key: &'static str,
    breakpoints: &'static [&'static str],
}

fn traffic() -> impl Strategy<Value = Traffic> {
    use prop::sample::select;
    let models = [
        ("gpt-5.2", "azure"),
        ("gpt-5.5", "openai"),
        ("gpt-5.6-terra", "azure"),
        ("claude-sonnet-4-6", "anthropic"),
        ("claude-opus-4-7", "anthropic"),
    ];
    let breakpoints: [&[&str]; 3] = [&["last"], &["prefix"], &["prefix", "last"]];
    let keys = ["none", "bucket", "conversation", "request"];
    (
        select(models.to_vec()),
        600..2600_usize,
        1..3_u32,
        10..500_usize,
        1..5_u32,
        select(keys.to_vec()),
        select(breakpoints.to_vec()),
    )
        .prop_map(|(model, prefix_tokens, prefixes, suffix_tokens, turns, key, breakpoints)| Traffic {
            model,
            prefix_tokens,
            prefixes,
            suffix_tokens,
            turns,
            key: if model.1 == "anthropic" { "none" } else { key },
            breakpoints: if ["gpt-5.2", "gpt-5.5"].contains(&model.0) { &["last"] } else { breakpoints },
        })
}

/// Text of `tokens` tokens, whose first is a number that tells it from its neighbours.
fn text(number: usize, tokens: usize) -> String {
    format!("{number}{}", words(number, tokens - 1))
}

/// The body of a conversation's turn. The prefix and the first question are blocks of one message,
/// since the engine has no tokens that frame a message and that conversations would share.
fn body(traffic: &Traffic, request: &Request, conversation: usize, turn: usize) -> Value {
    let is_claude = traffic.model.1 == "anthropic";
    let marks = |place| traffic.breakpoints.contains(&place);
    let block = |text: String, is_marked: bool| match (is_marked, is_claude) {
        (false, _) => json!({ "type": "text", "text": text }),
        (true, true) => json!({ "type": "text", "text": text, "cache_control": { "type": "ephemeral" } }),
        (true, false) => {
            json!({ "type": "text", "text": text, "prompt_cache_breakpoint": { "mode": "explicit" } })
        }
    };
    let prefix = block(text(900 + request.variant() as usize, traffic.prefix_tokens - 3), marks("prefix"));
    let question = |at: usize, frame: usize| {
        block(text(conversation, traffic.suffix_tokens - frame), is_claude && marks("last") && at == turn)
    };
    let mut messages = vec![json!({ "role": "user", "content": [prefix, question(0, 0)] })];
    for at in 1..=turn {
        messages.push(json!({ "role": "assistant", "content": text(at, 40 - 4) }));
        messages.push(json!({ "role": "user", "content": [question(at, 4)] }));
    }
    let key = Some(request.key.to_string()).filter(|key| !key.is_empty());
    let options = (!is_claude && !marks("last")).then(|| json!({ "mode": "explicit" }));
    json!({ "model": traffic.model.0, "prompt_cache_key": key, "prompt_cache_options": options, "messages": messages })
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn check_expects_the_tokens_that_the_engine_caches(traffic in traffic()) {
        let Traffic { model: (model, provider), prefix_tokens, prefixes, suffix_tokens, turns, key, breakpoints } = traffic;
        let retention = if model == "gpt-5.2" { "retention = '24h'" } else { "" };
        let buckets = if key == "bucket" { "buckets = 2" } else { "" };
        let text = format!(
            "model = '{model}'\nprovider = '{provider}'\n{retention}{PERFECT_CACHE}prefix_tokens = {prefix_tokens}\n\
             prefixes = {prefixes}\nsuffix_tokens = {suffix_tokens}\nturns = {turns}\nkey = '{key}'\n{buckets}\n\
             breakpoints = {breakpoints:?}"
        );
        let study = scenario(&text, &[]).resolve().unwrap();
        let (mut rows, mut conversations, mut engine) = (Vec::new(), HashMap::new(), [0_u64; 3]);
        simulate(&study.cells[0], 0, &mut |request: &Request, outcome: &Outcome| {
            let next = conversations.len();
            let (conversation, turn) = conversations.entry(request.conversation_id()).or_insert((next, 0));
            rows.push(body(&traffic, request, *conversation, *turn));
            *turn += 1;
            let tokens = [request.input_tokens, outcome.reuse.cached, outcome.reuse.written];
            engine.iter_mut().zip(tokens).for_each(|(sum, tokens)| *sum += u64::from(tokens));
        });
        let options = Options { provider: provider.parse().ok(), ..Options::default() };
        let figures = check(Subject::Requests(&lines(&rows)), &options).unwrap().figures.unwrap();
        prop_assert_eq!([figures.input_tokens, figures.cached_tokens, figures.written_tokens], engine);
    }
}
