//! When conversations start.
//!
//! Arrivals are laid out on a clock that ticks once for each expected start, and mapped onto real
//! time through the rate, which is constant between changes. So one mechanism serves a steady rate,
//! a curve, a spike and a batch, whether Poisson or paced.

use rand::RngExt;
use rand_distr::Exp1;
use rand_xoshiro::SplitMix64;

use crate::scenario::{Arrivals as Law, Workload};
use crate::units::Time;

pub(super) struct Arrivals<'a> {
    workload: &'a Workload,
    requests_per_start: f64,
    duration: Time,
    stream: SplitMix64,
    /// Expected starts from the beginning of the current spell to the next start.
    ticks: f64,
    spell: Spell,
}

/// A span of constant rate.
#[derive(Default)]
struct Spell {
    from: Time,
    until: Time,
    seconds_per_start: f64,
    ticks: f64,
}

impl<'a> Arrivals<'a> {
    pub(super) fn new(
        workload: &'a Workload,
        requests_per_start: f64,
        duration: Time,
        stream: SplitMix64,
    ) -> Self {
        // A paced workload's first start is at once.
        let ticks = if workload.arrivals == Law::Paced { -1.0 } else { 0.0 };
        Self { workload, requests_per_start, duration, stream, ticks, spell: Spell::default() }
    }

    /// The next start, or [`Time::NEVER`].
    #[inline]
    pub(super) fn next(&mut self) -> Time {
        self.ticks += match self.workload.arrivals {
            Law::Poisson => self.stream.sample(Exp1),
            Law::Paced => 1.0,
        };
        // The allowance keeps a paced start that falls on a spell's end out of that spell.
        while self.ticks > self.spell.ticks - 1e-7 {
            if self.spell.until >= self.duration {
                return Time::NEVER;
            }
            self.ticks = (self.ticks - self.spell.ticks).max(0.0);
            self.spell = self.spell_from(self.spell.until);
        }
        self.spell.from + Time::from_secs(self.ticks * self.spell.seconds_per_start)
    }

    #[cold]
    fn spell_from(&self, from: Time) -> Spell {
        let (rpm, until) = self.workload.rate_at(from);
        let (rate, until) = (rpm / 60.0 / self.requests_per_start, until.min(self.duration));
        Spell { from, until, seconds_per_start: 1.0 / rate, ticks: rate * (until - from).secs() }
    }
}
