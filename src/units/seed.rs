//! Named random streams.
//!
//! Every draw is a function of where it belongs (trial, workload, conversation, turn, purpose) and
//! not of the draws before it. That is what gives all cells of a sweep the same traffic, and makes
//! results independent of threads.

use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::SplitMix64;

/// A well-mixed 64-bit name: the seed of some draws, or the identity of some text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Seed(pub u64);

/// What a stream is for.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Draw {
    Arrivals = 1,
    Prefix,
    Tenant,
    Bucket,
    Turns,
    Document,
    Suffix,
    Output,
    Think,
    Gateway,
    Stray,
    Order,
    Scatter,
    Idle,
    Overhead,
    Congestion,
    History,
    Resume,
    Inherit,
}

impl Seed {
    /// The seed of the numbered part of this one.
    #[inline]
    pub(crate) fn child(self, number: u64) -> Self {
        Self(SplitMix64::seed_from_u64(self.with(number).0).next_u64())
    }

    /// Like [`Seed::child`] but not mixed: enough for a name in a hash table, and not for draws.
    #[inline]
    pub(crate) fn with(self, number: u64) -> Self {
        Self(self.0.wrapping_add(number.wrapping_mul(0xd134_2543_de82_ef95)))
    }

    /// The seed of the named part of this one.
    pub(crate) fn named(self, name: &str) -> Self {
        name.bytes().fold(self.child(u64::MAX), |seed, byte| seed.child(byte.into()))
    }

    /// The stream for one purpose. SplitMix64 costs nothing to start.
    #[inline]
    pub(crate) fn stream(self, purpose: Draw) -> SplitMix64 {
        SplitMix64::seed_from_u64(self.0 ^ (purpose as u64).wrapping_mul(0xa076_1d64_78bd_642f))
    }

    /// One of `count` equally likely numbers, from 0.
    #[inline]
    pub(crate) fn pick(self, purpose: Draw, count: u32) -> u32 {
        if count == 1 { 0 } else { self.stream(purpose).random_range(0..count) }
    }
}
