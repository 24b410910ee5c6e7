//! When conversations start.
//!
//! Arrivals are laid out on a clock that ticks once for each expected start, and mapped onto real
//! time through the rate, which is constant between changes. So one mechanism serves a steady rate,
//! a curve, a spike and a batch, whether Poisson or paced.

use std::ops::Range;

use rand::RngExt;
use rand_distr::Exp1;
use rand_xoshiro::SplitMix64;

use crate::scenario::{Arrivals as Law, Load, Workload};
use crate::units::Time;

pub(super) struct Arrivals<'a> {
    workload: &'a Workload,
    requests_per_start: f64,
    end: Time,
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
    /// The starts within `span`.
    pub(super) fn new(load: &'a Load, span: Range<Time>, stream: SplitMix64) -> Self {
        let (workload, requests_per_start) = (&load.workload, load.requests_per_start());
        // Paced starts keep time with one at zero.
        let before_zero = load.requests_between(span.start, Time::ZERO) / requests_per_start;
        let ticks = if workload.arrivals == Law::Paced {
            ((before_zero + 1e-9).fract() - 1e-9).max(0.0) - 1.0
        } else {
            0.0
        };
        let spell = Spell { until: span.start, ..Spell::default() };
        Self { workload, requests_per_start, end: span.end, stream, ticks, spell }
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
            if self.spell.until >= self.end {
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
        let (rate, until) = (rpm / 60.0 / self.requests_per_start, until.min(self.end));
        Spell { from, until, seconds_per_start: 1.0 / rate, ticks: rate * (until - from).secs() }
    }
}
