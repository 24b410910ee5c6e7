//! Rare events that slow many requests at once, and that a few trials may all miss.
//!
//! A jackknife knows only what the trials met. But the chance of these events is known, so an interval
//! can allow for those that should have come and did not.

use serde::{Deserialize, Serialize};

use super::{Merge, merge_by_field, ratio};
use crate::scenario::Config;

/// What one kind of event is expected to do, summed over trials.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct RareEvents {
    /// The share of a trial's requests that they slow, and its variance.
    share: f64,
    variance: f64,
    /// What they add to a trial's mean latency, in seconds.
    mean_delay_s: f64,
}

merge_by_field! { RareEvents { share, variance, mean_delay_s } }

/// The most by which a run may fall short of what rare events do in the long run.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Unseen {
    pub share: f64,
    pub mean_delay_s: f64,
}

/// What one machine was given in a trial.
#[derive(Debug, Clone, Copy)]
pub(super) struct MachineUse {
    /// Its share of the requests.
    pub share: f64,
    /// The share of its slots in use when traffic peaks.
    pub utilisation: f64,
    /// The seconds of slot that its mean request takes.
    pub service_s: f64,
}

/// With more busy machines than this, keys share one in most trials, and the jackknife sees it.
const BUSIEST: usize = 24;

/// Once a run can expect this many events, its own spread shows more and more of their effect.
const ENOUGH_EVENTS: f64 = 10.0;

impl RareEvents {
    /// Random congestion episodes, in one trial.
    pub(super) fn of_congestion(config: &Config) -> Self {
        let span_s = (config.duration - config.warmup).secs() / config.peak_factor();
        let mut all = Self::default();
        for episode in &config.fleet.congestion {
            let Some(gap) = episode.mean_gap else { continue };
            let share = episode.lasts.mean() / (episode.lasts.mean() + gap.secs());
            let variance = share * (episode.lasts.length_biased_mean() / span_s).min(1.0 - share);
            all.merge(&Self { share, variance, mean_delay_s: share * episode.delay.mean() });
        }
        all
    }

    /// Two busy keys on one machine. Any two of a trial's `machines` could have had their loads on one.
    pub(super) fn of_shared_machines(mut machines: Vec<MachineUse>, config: &Config) -> Self {
        let (chance, slots) = (1.0 / f64::from(config.fleet.machines), f64::from(config.slots));
        // Sakasegawa's approximation to the chance of waiting in a queue with several slots.
        let waits = |utilisation: f64| utilisation.min(1.0).powf((2.0 * (slots + 1.0)).sqrt() - 1.0);
        let longest_wait = config.fleet.max_wait.or_never().min(config.duration).secs();
        if machines.len() > BUSIEST {
            machines.select_nth_unstable_by(BUSIEST, |a, b| b.utilisation.total_cmp(&a.utilisation));
            machines.truncate(BUSIEST);
        }
        let alone: Vec<f64> = machines.iter().map(|machine| waits(machine.utilisation)).collect();
        let mut all = Self::default();
        for (one, first) in machines.iter().enumerate() {
            for (other, second) in machines[..one].iter().enumerate() {
                let utilisation = first.utilisation + second.utilisation;
                let together = waits(utilisation);
                let newly_waiting = |alone: f64| ratio(together - alone, 1.0 - alone);
                let share =
                    first.share * newly_waiting(alone[one]) + second.share * newly_waiting(alone[other]);
                let wait_s = (first.service_s / slots / (1.0 - utilisation).max(1e-9)).min(longest_wait);
                let (variance, share) = (chance * share * share, chance * share);
                all.merge(&Self { share, variance, mean_delay_s: share * wait_s });
            }
        }
        all
    }

    /// A run falls short by no more than all of it, and seldom by over two standard deviations.
    pub(super) fn unseen(&self, trials: u32) -> Unseen {
        let events = ratio(self.share * self.share, self.variance);
        let part =
            ratio(2.0, events.sqrt()).min(1.0) * ratio(ENOUGH_EVENTS, events).min(1.0) / f64::from(trials);
        Unseen { share: part * self.share, mean_delay_s: part * self.mean_delay_s }
    }
}
