//! Replicas, the grid's offset, a warm prefix and the shape of reuse, worked out on paper.

use std::collections::BTreeSet;

use prefixsim::result::FollowUps;

use super::{first_cached, on_paper, served};
use crate::support::assert_near;

/// Conversations with a key each, whose prompts have 4,096 tokens, then 8,192 and so on.
const TURNS: &str =
    "workload.prefix_tokens=0; workload.suffix_tokens=4096; workload.key=conversation; duration=20h";

fn follow_ups(sets: &str) -> FollowUps {
    on_paper(&format!("{TURNS}; {sets}")).reuse.follow_ups.unwrap()
}

#[test]
fn replicas_change_nothing_until_requests_move() {
    let turns = format!("{TURNS}; workload.turns=4; duration=3h");
    assert_eq!(on_paper(&format!("{turns}; fleet.replicas=5")).figures, on_paper(&turns).figures);
}

#[test]
fn a_request_that_always_moves_finds_the_turn_before_last() {
    let sets = format!("{TURNS}; workload.turns=5; fleet.replicas=2; fleet.move_chance=1");
    assert_eq!(first_cached(&sets), [0, 0, 4096, 8192, 12288]);
}

#[test]
fn a_move_is_taken_less_often_the_more_it_would_lose() {
    // The second turn is offered an empty cache half the time, where it would lose 4,096 tokens.
    let sets = "workload.turns=2; fleet.replicas=3; fleet.move_chance=0.5";
    for (scale, taken) in [("none", 1.0), ("4096", (-1.0_f64).exp()), ("2048", (-2.0_f64).exp())] {
        assert_near(follow_ups(&format!("{sets}; fleet.move_tokens={scale}")).lost, 0.5 * taken, 0.02);
    }
}

/// With a move three times in four, each of four replicas is equally likely, and the nth turn finds
/// none of its history with probability (3/4)^(n-1). bolna-ai/bolna#1024 reports this of a real pool.
#[test]
fn with_no_affinity_a_conversation_warms_its_replicas_one_by_one() {
    let sets = format!("{TURNS}; workload.turns=4; fleet.replicas=4; fleet.move_chance=0.75");
    let served = served(&sets);
    for turn in 0..4 {
        let cached: Vec<u32> = served
            .iter()
            .filter(|(request, _)| request.turn() == turn)
            .map(|(_, at)| at.reuse.cached)
            .collect();
        let cold = cached.iter().filter(|cached| **cached == 0).count() as f64 / cached.len() as f64;
        assert_near(cold, 0.75_f64.powi(turn as i32), 0.03);
    }
}

#[test]
fn a_key_overflows_at_its_own_rate_and_each_place_has_its_replicas() {
    let sets = "fleet.replicas=3; fleet.move_chance=0.5; fleet.machines=100000";
    for (rpm, overflow, machines) in [(15, 0.0, 3), (30, 0.5, 6)] {
        let sets = format!("{sets}; workload.rpm={rpm}");
        assert_eq!(on_paper(&sets).figures.overflow_share.value, overflow);
        assert_eq!(served(&sets).iter().map(|(_, at)| at.machine).collect::<BTreeSet<_>>().len(), machines);
    }
}

#[test]
fn a_small_fleet_has_no_more_replicas_than_machines() {
    let served = served("fleet.replicas=9; fleet.move_chance=1; fleet.machines=2");
    assert_eq!(served.iter().map(|(_, at)| at.machine).collect::<BTreeSet<_>>(), [0, 1].into());
}

#[test]
fn no_request_moves_to_a_replica_whose_queue_is_too_long() {
    // A request every 6 s holds the only slot for 14 s, so three replicas always have one free.
    let sets = "fleet.slots=1; fleet.decode_tps=10; workload.output_tokens=140; fleet.max_wait=0s; \
                fleet.replicas=3; fleet.move_chance=1";
    assert_eq!(on_paper(sets).figures.wait_s.mean.value, 0.0);
}

#[test]
fn cached_lengths_lie_on_a_grid_with_an_offset() {
    let cached = |tokens: u32| {
        first_cached::<2>(&format!(
            "cache.step_tokens=1024; cache.step_offset=768; workload.prefix_tokens={tokens}"
        ))[1]
    };
    // 768 is on the grid, but under the minimum.
    assert_eq!([1791, 1792, 2815, 2816].map(cached), [0, 1792, 1792, 2816]);

    let sets = "cache.step_tokens=1024; workload.prefix_tokens=3000; cache.off_grid_share=0.25; duration=20h";
    assert_near(on_paper(sets).figures.hit_ratio.value, (0.25 * 3000.0 + 0.75 * 2048.0) / 3000.0, 0.005);
}

#[test]
fn a_popular_prefix_is_warm_under_a_new_key_but_a_conversation_s_own_text_is_not() {
    let sets = "workload.key=request; workload.suffix_tokens=5000";
    assert_eq!(first_cached(sets), [0, 0, 0]);
    assert_eq!(served(&format!("{sets}; cache.warm_tokens=1536"))[9].1.reuse.cached, 1536);
    let (_, outcome) = served(&format!("{sets}; cache.warm_tokens=6000"))[9];
    assert_eq!((outcome.reuse.cached, outcome.reuse.uncached.new), (2048, 5000));
    let stamped = format!("{sets}; cache.warm_tokens=6000; workload.volatile={{at=0,changes='request'}}");
    assert_eq!(on_paper(&stamped).figures.tokens.cached, 0);
}

#[test]
fn the_shape_of_reuse_counts_each_turn_once() {
    // The five turns find 0, 0, 1, 2 and 3 of their 1 to 5 parts: a half is partly kept, and not lost.
    let sets = format!("{TURNS}; workload.turns=5; fleet.replicas=2; fleet.move_chance=1; duration=2h");
    let shape = on_paper(&sets).reuse;
    let turns = shape.follow_ups.unwrap();
    assert_eq!((turns.kept, turns.partly_kept, turns.lost), (0.0, 0.75, 0.25));
    assert_eq!(turns.hit_ratio, 6.0 / 14.0);
    let by_turn: Vec<_> = shape.by_turn.iter().map(|band| (band.from, band.to, band.hit_ratio)).collect();
    assert_eq!(by_turn, [(1, Some(1), 0.0), (2, Some(2), 0.0), (3, Some(4), 3.0 / 7.0), (5, Some(8), 0.6)]);
    let by_length: Vec<_> = shape.by_length.iter().map(|band| (band.from, band.hit_ratio)).collect();
    assert_eq!(by_length, [(4000, 0.0), (8000, 0.2), (16_000, 5.0 / 9.0)]);
    assert_eq!(on_paper("").reuse.follow_ups, None);
}
