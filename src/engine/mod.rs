//! One trial: the life of each request.
//!
//! ```text
//! gateway -> admission -> route -> queue -> look up -> prefill and write -> decode
//! ```
//!
//! A machine serves in order of arrival and has a cache of its own, so all that happens to a request
//! is known the moment that it is routed. Arrivals are therefore the only events. The engine does no
//! I/O, and a trial depends on its [`Config`] and its number alone.

mod admission;
mod cache;
mod congestion;
mod entry;
mod lru;
pub(crate) mod matching;
mod provider;
mod queue;
mod replicas;
mod router;
mod spec;

use self::provider::{Attempt, Provider};
use self::spec::Spec;
use crate::result::Causes;
use crate::scenario::Config;
use crate::units::{Seed, Time};
use crate::workload::{Keys, Past, Request, Traffic};

/// What happened to a request that was served.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Outcome {
    /// When it was admitted: its arrival, unless it had to be retried.
    pub admitted: Time,
    /// Its machine, numbered on through the deployments.
    pub machine: u32,
    /// It went past the first machine of its prefix and key.
    pub overflowed: bool,
    /// It went to a random machine.
    pub strayed: bool,
    /// The spillover deployment served it.
    pub spilled: bool,
    /// Its tokens in the cache.
    pub reuse: Reuse,
    /// What it used of `tpm` or `ptu`, in tokens.
    pub capacity_used: f64,
    /// Its time in the queue.
    pub wait: Time,
    /// How long it held its slot.
    pub service: Time,
    /// From its first attempt to its first token.
    pub ttft: Time,
    /// From its first attempt to its last token.
    pub total: Time,
}

/// What the cache did for a request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Reuse {
    /// Input tokens read from the cache.
    pub cached: u32,
    /// Input tokens billed as writes.
    pub written: u32,
    /// What one instant machine that ignores keys and forgets nothing would have read.
    pub ceiling: u32,
    /// Why the other input tokens were not read.
    pub uncached: Causes<u32>,
    /// When the head of its prompt expires on its machine, unless it is used again.
    pub expires: Time,
}

/// Watches a trial. It sees the warm-up and the pings too, in order of attempt, but not the history
/// before time zero.
pub trait Observer {
    /// A request was served.
    fn served(&mut self, request: &Request, outcome: &Outcome);

    /// An attempt got a 429. `ceiling` is the most of it that could have been cached.
    fn refused(&mut self, _request: &Request, _at: Time, _ceiling: u32, _gave_up: bool) {}

    /// Whether to abandon the trial; asked every few thousand requests.
    fn cancelled(&mut self) -> bool {
        false
    }
}

impl<F: FnMut(&Request, &Outcome)> Observer for F {
    fn served(&mut self, request: &Request, outcome: &Outcome) {
        self(request, outcome);
    }
}

/// How many attempts pass between two calls of [`Observer::cancelled`].
pub const CHECK_EVERY: u32 = 4096;
/// How many requests are drawn at a time for cells that run together. It divides [`CHECK_EVERY`].
const DRAWN_AHEAD: usize = 2048;

/// Runs trial number `trial` of a cell.
///
/// ```
/// use prefixsim::engine::{Outcome, simulate};
/// use prefixsim::workload::Request;
///
/// let study = prefixsim::Scenario::open("bucket-sweep")?.resolve()?;
/// let mut overflows = 0;
/// simulate(&study.cells[0], 0, &mut |_: &Request, outcome: &Outcome| overflows += u32::from(outcome.overflowed));
/// assert!(overflows > 0);
/// # Ok::<(), prefixsim::Error>(())
/// ```
pub fn simulate(config: &Config, trial: u32, observer: &mut impl Observer) {
    simulate_together(std::slice::from_ref(config), trial, std::slice::from_mut(observer));
}

/// Runs a trial of cells that each [share their traffic](Config::shares_traffic_with) with the first,
/// and draws it only once. Each observer sees what [`simulate`] would have shown it.
pub(crate) fn simulate_together(configs: &[Config], trial: u32, observers: &mut [impl Observer]) {
    let first = &configs[0];
    let seed = Seed::default().child(first.seed).child(trial.into());
    let mut traffic = Traffic::new(first, seed);
    let specs: Vec<Spec> = configs.iter().map(Spec::of).collect();
    let mut cells: Vec<_> = configs
        .iter()
        .zip(&specs)
        .map(|(config, spec)| (Keys::new(config), Provider::new(spec, Past::new(config), seed)))
        .collect();
    // Taking turns by the request would keep pushing each cell's state out of the processor's cache.
    let mut drawn = vec![Attempt::default(); if configs.len() > 1 { DRAWN_AHEAD } else { 1 }];
    let (mut outcome, mut unchecked) = (Outcome::default(), 0);
    loop {
        let count = drawn.iter_mut().map_while(|attempt| attempt.draw(&mut traffic, &specs[0])).count();
        for (index, ((keys, provider), observer)) in cells.iter_mut().zip(&mut *observers).enumerate() {
            for attempt in &mut drawn[..count] {
                if index > 0 {
                    keys.assign(&mut attempt.request);
                }
                let Attempt { ref request, now, .. } = *attempt;
                match provider.attempt(attempt, &mut outcome) {
                    Ok(()) => {
                        if request.arrival >= Time::ZERO {
                            observer.served(request, &outcome);
                        }
                        traffic.finished(request, request.output_tokens, request.arrival + outcome.total);
                    }
                    Err(room_at) => {
                        let gave_up = request.refusals >= first.deployment.retries;
                        if request.arrival >= Time::ZERO {
                            observer.refused(request, now, provider.cache.ceiling(request), gave_up);
                        }
                        if gave_up {
                            traffic.finished(request, 0, now)
                        } else {
                            traffic.retry(request, room_at)
                        }
                    }
                }
            }
        }
        unchecked = (unchecked + count as u32) % CHECK_EVERY;
        if count < drawn.len() || (unchecked == 0 && observers.iter_mut().any(Observer::cancelled)) {
            return;
        }
    }
}
