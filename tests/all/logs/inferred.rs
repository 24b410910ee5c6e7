//! Traces from logs that show only ids, lengths and cached counts.

use prefixsim::trace::Trace;
use proptest::prelude::*;

use super::{assert_playable, conversations, read, seen, trace};

/// Rows of conversation, key, input and cached tokens, a second apart.
fn csv<S: AsRef<str>>(rows: &[S]) -> String {
    let rows = rows.iter().enumerate().map(|(at, row)| format!("{at},10,{}\n", row.as_ref()));
    format!("time_s,output_tokens,session_id,key,input_tokens,cached_tokens\n{}", rows.collect::<String>())
}

#[test]
fn first_turns_give_the_prefix_and_later_turns_repeat_their_conversation() {
    let trace = trace(&csv(&["a,,3000,0", "b,,3100,2048", "a,,4000,2944", "b,,5000,0", "a,,2500,2048"]));
    // The last is shorter than its conversation, which was therefore compacted.
    assert_eq!(seen(&trace), [0, 2048, 3000, 3100, 2048]);
    assert_eq!(conversations(&trace), [0, 1, 0, 1, 0]);
    assert!(trace.notes[0].contains("2048 tokens is inferred"), "{:?}", trace.notes);
}

#[test]
fn without_ids_a_cached_count_points_to_the_turn_before() {
    // Ids that never repeat were made up for each call.
    let trace = trace(&csv(&["a,,3000,0", "b,,3300,2048", "c,,4000,2944", "d,,4400,3200", "e,,5000,3968"]));
    assert_eq!(seen(&trace), [0, 2048, 3000, 3300, 4000]);
    assert_eq!(conversations(&trace), [0, 1, 0, 1, 0]);
}

#[test]
fn a_key_under_which_prompts_only_grow_is_a_conversation() {
    let rows: Vec<_> = (0..8).map(|n| format!(",k{},{},0", n % 2, 2000 + 500 * n)).collect();
    assert_eq!(seen(&trace(&csv(&rows))), [0, 0, 2000, 2500, 3000, 3500, 4000, 4500]);
}

#[test]
fn a_session_whose_hits_never_pass_the_prefix_does_not_resend_its_history() {
    let rows: Vec<_> = (0..40).map(|n| format!("s{},,{},2048", n % 4, 4000 + 100 * n)).collect();
    assert_eq!(seen(&trace(&csv(&rows)))[1..], [2048; 39]);
}

#[test]
fn a_miss_is_given_the_prefix_of_its_key() {
    let trace = trace(&csv(&[",x,9000,0", ",y,9000,0", ",x,9000,2048", ",y,9000,6528"]));
    assert_eq!(seen(&trace), [0, 0, 2048, 6528]);
}

#[test]
fn a_hit_on_a_document_shows_which_request_wrote_it() {
    let rows = (0..60).flat_map(|n| {
        let (document, input) = (2048 + 128 * n, 2100 + 128 * n);
        [format!(",k{n},{input},0"), format!(",k{n},{input},{document}")]
    });
    let expected: Vec<u32> = (0..60).flat_map(|n| [0, 2048 + 128 * n]).collect();
    assert_eq!(seen(&trace(&csv(&rows.collect::<Vec<_>>()))), expected);
}

#[test]
fn after_compaction_a_turn_follows_the_thread_that_it_found_cached() {
    let trace = trace(&csv(&["a,,6000,0", "a,,3000,0", "a,,7000,2944"]));
    assert_eq!(seen(&trace), [0, 0, 3000]);
}

#[test]
fn with_nothing_to_go_on_the_prefix_must_be_given() {
    let log = read(csv(&[",,3000,", ",,900,", ",,2500,"]));
    assert!(
        Trace::from_log(&log.models[0], None, 1)
            .unwrap()
            .require_sharing(1024)
            .unwrap_err()
            .to_string()
            .contains("--prefix-tokens")
    );
    assert_eq!(seen(&Trace::from_log(&log.models[0], Some(2000), 1).unwrap()), [0, 0, 2000]);
}

#[test]
fn copies_keep_common_keys_and_get_private_ones_of_their_own() {
    let log = read(csv(&["a,common,3000,0", "b,common,3000,2048", "c,own,3000,2048", "c,own,4000,2944"]));
    let mut keys: Vec<_> =
        Trace::from_log(&log.models[0], None, 3).unwrap().requests.iter().map(|r| r.key).collect();
    keys.sort_unstable();
    assert_eq!(keys.chunk_by(|a, b| a == b).map(<[u32]>::len).collect::<Vec<_>>(), [6, 2, 2, 2]);
    assert!(Trace::from_log(&log.models[0], None, u32::MAX).unwrap_err().message.contains("limit"));
}

fn row() -> impl Strategy<Value = String> {
    let label = || prop::sample::select(vec!["", "", "a", "b", "c"]);
    (label(), label(), 1..12_u32, prop_oneof![Just(0), 0..512_u32], prop::option::of(0..12_u32)).prop_map(
        |(conversation, key, blocks, extra, cached)| {
            let cached = cached.map_or(String::new(), |cached| (cached.min(blocks) * 512).to_string());
            format!("{conversation},{key},{},{cached}", blocks * 512 + extra)
        },
    )
}

proptest! {
    #![proptest_config(crate::support::seeded(200))]

    #[test]
    fn any_counts_give_a_trace_that_can_be_played(
        rows in prop::collection::vec(row(), 1..120),
        prefix in prop::option::of(prop_oneof![Just(0), Just(1024), 1..4000_u32]),
        copies in 1..3_u32,
    ) {
        match Trace::from_log(&read(csv(&rows)).models[0], prefix, copies) {
            Ok(trace) => assert_playable(&trace),
            Err(error) => prop_assert!(prefix.is_none() && error.to_string().contains("--prefix-tokens")),
        }
    }
}
