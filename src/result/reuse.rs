//! The shape of reuse. Two fleets can give the same hit ratio and differ in all of this.

use serde::{Deserialize, Serialize};

/// Which requests hit, and how much of their history follow-ups found.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ReuseShape {
    /// By the number of the turn in its conversation, from 1. Empty bands are left out.
    pub by_turn: Vec<ReuseBand>,
    /// By the length of the prompt in tokens.
    pub by_length: Vec<ReuseBand>,
    /// Null where every request is the first of its conversation.
    pub follow_ups: Option<FollowUps>,
}

/// The requests in a range of turns or of lengths.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ReuseBand {
    /// The lowest value in it.
    pub from: u32,
    /// The highest; null for no limit.
    pub to: Option<u32>,
    /// How many requests it has.
    pub requests: u64,
    /// Their cached tokens over their input tokens.
    pub hit_ratio: f64,
}

/// The later turns of conversations whose prompt did not shrink. The three shares add up to 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct FollowUps {
    /// How many there are.
    pub requests: u64,
    /// Their cached tokens over their input tokens.
    pub hit_ratio: f64,
    /// The share that found at least 90% of the previous prompt cached.
    pub kept: f64,
    /// The share that found less than that, but at least half.
    pub partly_kept: f64,
    /// The share that found less than half.
    pub lost: f64,
}

impl ReuseShape {
    /// Drops what depends on knowing the turns. Where only a hit shows one, every turn seems to have hit.
    pub(crate) fn forget_turns(&mut self) {
        (self.by_turn, self.follow_ups) = (Vec::new(), None);
    }
}
