//! The shape of reuse: which requests hit, and how much of its history a follow-up found.

use serde::{Deserialize, Serialize};

use super::{Merge, merge_by_field, ratio};
use crate::logs::ModelLog;
use crate::result::{FollowUps, ReuseBand, ReuseShape};
use crate::trace::Trace;

/// Turns 1, 2, 3-4, 5-8 and so on, up to 65 and later.
const TURN_BANDS: usize = 8;
/// Prompts under 2,000 tokens, then under 4,000 and so on, up to 128,000 and longer.
const LENGTH_BANDS: usize = 8;
const SHORTEST_BAND: u32 = 2000;

/// A request, as far as the shape of reuse goes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Turn {
    /// How many turns of its conversation came before it.
    pub earlier_turns: u32,
    /// The length of the last of them; 0 for none.
    pub previous_tokens: u32,
    pub input_tokens: u32,
    pub cached_tokens: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Sums {
    requests: u64,
    input: u64,
    cached: u64,
}

/// The counts behind a [`ReuseShape`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ReuseTally {
    by_turn: [Sums; TURN_BANDS],
    by_length: [Sums; LENGTH_BANDS],
    follow_ups: Sums,
    kept: u64,
    lost: u64,
}

merge_by_field! {
    Sums { requests, input, cached }
    ReuseTally { by_turn, by_length, follow_ups, kept, lost }
}

impl Sums {
    #[inline]
    fn add(&mut self, turn: Turn) {
        self.requests += 1;
        self.input += u64::from(turn.input_tokens);
        self.cached += u64::from(turn.cached_tokens);
    }

    fn hit_ratio(&self) -> f64 {
        ratio(self.cached as f64, self.input as f64)
    }
}

/// The band of a number: 0, then 1, then 2-3, then 4-7 and so on.
#[inline]
fn band(number: u32, bands: usize) -> usize {
    ((u32::BITS - number.leading_zeros()) as usize).min(bands - 1)
}

impl ReuseTally {
    #[inline]
    pub(crate) fn add(&mut self, turn: Turn) {
        self.by_turn[band(turn.earlier_turns, TURN_BANDS)].add(turn);
        self.by_length[band(turn.input_tokens / SHORTEST_BAND, LENGTH_BANDS)].add(turn);
        if turn.previous_tokens > 0 && turn.previous_tokens <= turn.input_tokens {
            let (cached, previous) = (u64::from(turn.cached_tokens), u64::from(turn.previous_tokens));
            self.follow_ups.add(turn);
            self.kept += u64::from(10 * cached >= 9 * previous);
            self.lost += u64::from(2 * cached < previous);
        }
    }

    pub(crate) fn shape(&self) -> ReuseShape {
        let bands = |sums: &[Sums], start: fn(usize) -> u32| {
            let band = |(index, band): (usize, &Sums)| ReuseBand {
                from: start(index),
                to: (index + 1 < sums.len()).then(|| start(index + 1) - 1),
                requests: band.requests,
                hit_ratio: band.hit_ratio(),
            };
            sums.iter().enumerate().filter(|(_, band)| band.requests > 0).map(band).collect()
        };
        let requests = self.follow_ups.requests;
        let share = |count: u64| ratio(count as f64, requests as f64);
        ReuseShape {
            by_turn: bands(&self.by_turn, |index| (1 << index) / 2 + 1),
            by_length: bands(&self.by_length, |index| (1 << index) / 2 * SHORTEST_BAND),
            follow_ups: (requests > 0).then(|| FollowUps {
                requests,
                hit_ratio: self.follow_ups.hit_ratio(),
                kept: share(self.kept),
                partly_kept: share(requests - self.kept - self.lost),
                lost: share(self.lost),
            }),
        }
    }
}

impl Turn {
    /// A request of a trace, of which `cached_tokens` were read from the cache.
    pub(crate) fn of(request: &crate::trace::TraceRequest, cached_tokens: u32) -> Self {
        let (previous_tokens, input_tokens) = (request.previous_tokens, request.input_tokens);
        Self { earlier_turns: request.turn, previous_tokens, input_tokens, cached_tokens }
    }
}

/// The shape of reuse in the requests of `log` that have a cached count. `trace` is that of one copy of it.
pub fn observed_reuse(log: &ModelLog, trace: &Trace) -> ReuseShape {
    let mut tally = ReuseTally::default();
    for (logged, request) in log.requests.iter().zip(&trace.requests) {
        logged.cached_tokens().into_iter().for_each(|cached| tally.add(Turn::of(request, cached)));
    }
    tally.shape()
}
