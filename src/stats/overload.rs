//! Whether any machine was given more work than it can do.

use super::rare::{MachineUse, RareEvents};
use super::tally::Whole;
use crate::engine::Outcome;
use crate::scenario::Config;
use crate::units::Time;

#[derive(Debug, Clone, Copy, Default)]
struct Machine {
    requests: u64,
    work: Time,
    last_wait: Time,
}

/// The work that each machine was given in the recorded part of one trial.
#[derive(Default)]
pub(super) struct MachineLoads(Vec<Machine>);

impl MachineLoads {
    #[inline]
    pub(super) fn add(&mut self, outcome: &Outcome) {
        let index = outcome.machine as usize;
        if index >= self.0.len() {
            self.0.resize(index + 1, Machine::default());
        }
        let machine = &mut self.0[index];
        *machine = Machine {
            requests: machine.requests + 1,
            work: (machine.work + outcome.service).min(Time::NEVER),
            last_wait: outcome.wait,
        };
    }

    /// A machine is overloaded when its work exceeds its slots by more than chance would, and it
    /// ends with a long queue that passing it over has not held down.
    pub(super) fn judge(&self, config: &Config, whole: &mut Whole) {
        let (span, slots) = ((config.duration - config.warmup).secs(), f64::from(config.slots));
        let held_down = config.fleet.max_wait.get().map_or(Time::ZERO, |&max_wait| max_wait * 2);
        let overloaded = |machine: &Machine| {
            let (work, requests) = (machine.work.secs(), machine.requests as f64);
            work > slots * span * (1.0 + 2.0 / requests.sqrt())
                && machine.last_wait > held_down
                && machine.last_wait.secs() > 10.0 * work / requests / slots
        };
        let busy = self.0.iter().map(|machine| machine.work.secs() / span);
        (whole.busy_slots, whole.slots_of_busiest) = (busy.clone().sum(), busy.fold(0.0, f64::max));
        let (requests, peak) =
            (self.0.iter().map(|machine| machine.requests).sum::<u64>(), config.peak_factor());
        let used = self.0.iter().filter(|machine| machine.requests > 0).map(|machine| MachineUse {
            share: machine.requests as f64 / requests as f64,
            utilisation: peak * machine.work.secs() / span / slots,
            service_s: machine.work.secs() / machine.requests as f64,
        });
        whole.shared_machines = RareEvents::of_shared_machines(used.collect(), config);
        whole.overloaded_trials = self.0.iter().any(overloaded).into();
    }
}
