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
    /// Starts a second, before any shape.
    base_rate: f64,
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
        let mean_level = workload
            .curve
            .get()
            .map_or(1.0, |curve| curve.levels.iter().sum::<f64>() / curve.levels.len() as f64);
        let base_rate = workload.rpm / 60.0 / requests_per_start / mean_level;
        // A paced workload's first start is at once.
        let ticks = if workload.arrivals == Law::Paced { -1.0 } else { 0.0 };
        Self { workload, base_rate, duration, stream, ticks, spell: Spell::default() }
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
        let workload = self.workload;
        let (active, mut until) =
            within_window(from, workload.start, workload.end.or_never(), workload.every.get());
        let mut rate = if active { self.base_rate } else { 0.0 };
        if let Some(spike) = workload.spike.get() {
            let (spiking, change) = within_window(from, spike.at, spike.at + spike.lasts, None);
            (rate, until) = (if spiking { rate * spike.factor } else { rate }, until.min(change));
        }
        if let Some(curve) = workload.curve.get() {
            let (period, steps) = (i128::from(curve.period.0), curve.levels.len() as i128);
            let step = i128::from(from.0) * steps / period;
            let next_step = Time((((step + 1) * period + steps - 1) / steps) as i64);
            (rate, until) = (rate * curve.levels[(step % steps) as usize], until.min(next_step));
        }
        let until = until.min(self.duration);
        Spell { from, until, seconds_per_start: 1.0 / rate, ticks: rate * (until - from).secs() }
    }
}

/// Whether `now` is in the window from `start` to `end`, repeated `every`, and when that changes.
fn within_window(now: Time, start: Time, end: Time, every: Option<&Time>) -> (bool, Time) {
    if now < start {
        return (false, start);
    }
    let (shift, next) = every.map_or((Time::ZERO, Time::NEVER), |&every| {
        let shift = every * ((now - start).0 / every.0);
        (shift, start + shift + every)
    });
    if now < end + shift { (true, end + shift) } else { (false, next) }
}
