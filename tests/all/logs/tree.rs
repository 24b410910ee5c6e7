//! Traces from logs that show their prompts.

use prefixsim::trace::Trace;
use proptest::prelude::*;
use serde_json::json;

use super::{assert_playable, conversations, read, seen, trace};

/// Milliseconds, tokens and block ids.
type Row = (u32, u32, Vec<u64>);

fn mooncake(rows: &[Row]) -> String {
    let line = |(at, tokens, ids): &Row| json!({"timestamp": at, "input_length": tokens, "output_length": 9, "hash_ids": ids});
    rows.iter().map(|row| format!("{}\n", line(row))).collect()
}

fn rows() -> impl Strategy<Value = Vec<Row>> {
    let id = prop_oneof![4 => 0..2_u64, 1 => 0..9_u64, 1 => (1..3_u64).prop_map(|high| high << 40)];
    let row = (0..30_u32, prop::collection::vec(id, 1..7), prop_oneof![Just(0), Just(100), 0..512_u32]);
    prop::collection::vec(row.prop_map(|(at, ids, short)| (at, ids.len() as u32 * 512 - short, ids)), 1..80)
}

proptest! {
    #![proptest_config(crate::support::seeded(100))]

    #[test]
    fn seen_tokens_are_the_longest_prefix_shared_with_an_earlier_row(mut rows in rows(), copies in 2..4_u32) {
        let log = read(mooncake(&rows));
        rows.sort_by_key(|row| row.0);
        let shared = |a: &Row, b: &Row| (a.2.iter().zip(&b.2).take_while(|(a, b)| a == b).count() as u32 * 512).min(a.1).min(b.1);
        let longest = |index: usize| rows[..index].iter().map(|earlier| shared(earlier, &rows[index])).max().unwrap_or(0);
        let trace = Trace::from_log(&log.models[0], None, 1).unwrap();
        prop_assert_eq!(seen(&trace), (0..rows.len()).map(longest).collect::<Vec<_>>());
        assert_playable(&trace);
        assert_playable(&Trace::from_log(&log.models[0], None, copies).unwrap());
    }
}

/// Two conversations under the head `[0, 1]`, and a stranger.
fn chats() -> Vec<Row> {
    vec![
        (0, 2000, vec![0, 1, 2, 3]),
        (1000, 1900, vec![0, 1, 4, 5]),
        (2000, 2500, vec![0, 1, 2, 6, 7]),
        (3000, 1100, vec![0, 1, 8]),
        (4000, 2100, vec![0, 1, 4, 9, 10]),
        (5000, 3000, vec![0, 1, 2, 6, 11, 12]),
    ]
}

#[test]
fn a_request_joins_the_conversation_of_its_deepest_seen_block_beyond_the_head() {
    let trace = trace(&mooncake(&chats()));
    assert_eq!(conversations(&trace), [0, 1, 0, 2, 1, 0]);
    assert_eq!(seen(&trace), [0, 1024, 1536, 1024, 1536, 2048]);
    let ends_prompt = |end| trace.nodes.iter().filter(|node| node.end == end).all(|node| node.ends_prompt);
    assert!(ends_prompt(1536) && ends_prompt(2048), "a turn ends there, but for its short block");
}

#[test]
fn each_of_several_system_prompts_is_a_head() {
    let rows: Vec<Row> = (0..30).map(|n| (n, 1024, vec![u64::from(n % 3), u64::from(n) + 10])).collect();
    assert_eq!(conversations(&trace(&mooncake(&rows))), (0..30).collect::<Vec<_>>());
}

#[test]
fn copies_share_the_head_and_nothing_else() {
    let trace = Trace::from_log(&read(mooncake(&chats())).models[0], None, 3).unwrap();
    assert_eq!(conversations(&trace).into_iter().max(), Some(8));
    // Each copy repeats what the log does, and the first request of the later two finds the head.
    assert_eq!(seen(&trace).iter().sum::<u32>(), 3 * 7168 + 2 * 1024);
    let of_first =
        trace.requests.iter().filter(|request| request.conversation == trace.requests[1].conversation);
    let arrivals: Vec<_> =
        of_first.map(|request| (request.arrival - trace.requests[1].arrival).secs()).collect();
    assert_eq!(arrivals, [0.0, 2.0, 5.0], "a copy keeps its gaps");
}

#[test]
fn a_long_trace_in_reverse_is_the_same_trace() {
    let mut rows: Vec<Row> =
        (0..60_000).map(|n| (n, 1500, vec![0, u64::from(n / 3) + 1, u64::from(n) << 20])).collect();
    let forward = trace(&mooncake(&rows));
    assert_eq!(seen(&forward).iter().sum::<u32>(), 19_999 * 512 + 40_000 * 1024);
    rows.reverse();
    assert!(forward == trace(&mooncake(&rows)));
}

fn chat(at: u32, tokens: u32, messages: &[&str]) -> String {
    let messages: Vec<_> = messages.iter().map(|text| json!({"role": "user", "content": text})).collect();
    let usage = json!({"prompt_tokens": tokens, "completion_tokens": 5});
    format!("{}\n", json!({"request": {"messages": messages}, "response": {"created": at, "usage": usage}}))
}

#[test]
fn prompt_text_gives_the_shared_part_to_within_a_block() {
    let [system, a, b, c] =
        [("rule ", 1600), ("aaaa", 1000), ("bbbb", 1000), ("cccc", 500)].map(|(word, n)| word.repeat(n));
    let log =
        [chat(1, 3000, &[&system, &a]), chat(2, 3000, &[&system, &b]), chat(3, 3500, &[&system, &a, &c])];
    let trace = trace(&log.concat());
    assert!(matches!(seen(&trace)[..], [0, 1960..=2010, 2960..=3000]), "{:?}", seen(&trace));
    assert_eq!(conversations(&trace), [0, 1, 0]);
    assert_playable(&trace);
}

#[test]
fn text_that_was_cut_short_is_not_taken_for_the_prompt() {
    let cut = "x".repeat(2048);
    let log = read([chat(1, 9000, &[&cut]), chat(2, 9000, &[&cut])].concat());
    assert!(
        Trace::from_log(&log.models[0], None, 1)
            .unwrap()
            .require_sharing(1024)
            .unwrap_err()
            .to_string()
            .contains("--prefix-tokens")
    );
}
