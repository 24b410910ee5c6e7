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
mod lru;
mod queue;
mod router;

use self::admission::Admission;
use self::cache::Cache;
use self::congestion::Congestion;
use self::queue::Queue;
use self::router::Router;
use crate::result::Causes;
use crate::scenario::{Balance, Config, StickyBy};
use crate::units::{Draw, Seed, Time};
use crate::workload::{Request, Traffic};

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

/// Watches a trial. It sees the warm-up and the pings too, in order of attempt.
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
    let seed = Seed::default().child(config.seed).child(trial.into());
    let (mut traffic, mut provider) = (Traffic::new(config, seed), Provider::new(config, seed));
    let (mut request, mut attempts) = (Request::default(), 0_u32);
    while let Some(now) = traffic.next(&mut request) {
        match provider.attempt(&request, now) {
            Ok(outcome) => {
                observer.served(&request, &outcome);
                traffic.finished(&request, request.output_tokens, request.arrival + outcome.total);
            }
            Err(room_at) => {
                let gave_up = request.refusals >= config.deployment.retries;
                observer.refused(&request, now, provider.cache.ceiling(&request), gave_up);
                if gave_up { traffic.finished(&request, 0, now) } else { traffic.retry(&request, room_at) }
            }
        }
        attempts = attempts.wrapping_add(1);
        if attempts % CHECK_EVERY == 0 && observer.cancelled() {
            return;
        }
    }
}

/// Everything on the far side of the API, and the gateway in front of it.
struct Provider<'a> {
    config: &'a Config,
    admissions: Vec<Admission<'a>>,
    router: Router<'a>,
    queues: Vec<Queue>,
    cache: Cache<'a>,
    congestion: Congestion<'a>,
    next_in_turn: u32,
    /// Seconds a token.
    prefill: f64,
    memory_read: f64,
    storage_read: f64,
    decode: f64,
}

impl<'a> Provider<'a> {
    fn new(config: &'a Config, seed: Seed) -> Self {
        let (fleet, deployments) = (&config.fleet, config.gateway.deployments);
        let machines = (fleet.machines * (deployments + u32::from(config.deployment.spillover))) as usize;
        Self {
            config,
            admissions: (0..deployments).map_while(|_| Admission::new(config)).collect(),
            router: Router::new(fleet, seed.named("router")),
            queues: vec![Queue::default(); machines],
            cache: Cache::new(config, machines),
            congestion: Congestion::new(&fleet.congestion, seed.named("congestion")),
            next_in_turn: 0,
            prefill: fleet.prefill_tps.seconds_per_token(),
            memory_read: fleet.cached_tps.seconds_per_token(),
            storage_read: fleet.storage_tps.seconds_per_token(),
            decode: fleet.decode_tps.seconds_per_token(),
        }
    }

    /// Serves `request`, or refuses it with the time at which there will be room.
    #[inline]
    fn attempt(&mut self, request: &Request, now: Time) -> Result<Outcome, Time> {
        let deployment = self.pick_deployment(request);
        let admitted =
            self.admissions.get_mut(deployment as usize).map_or(Ok(()), |admission| admission.admit(now));
        let spilled = match admitted {
            Err(room_at) if !self.config.deployment.spillover => return Err(room_at),
            _ => admitted.is_err(),
        };
        let deployment = if spilled { self.config.gateway.deployments } else { deployment };
        let mut outcome = Outcome { spilled, ..self.serve(request, deployment, now) };
        if let Some(admission) = self.admissions.get_mut(deployment as usize) {
            outcome.capacity_used = admission.charge(request, &outcome);
        }
        Ok(outcome)
    }

    #[inline]
    fn pick_deployment(&mut self, request: &Request) -> u32 {
        let gateway = self.config.gateway;
        if gateway.deployments == 1 {
            return 0;
        }
        let seed = match (gateway.balance, gateway.sticky_by) {
            (Balance::RoundRobin, _) => {
                self.next_in_turn = (self.next_in_turn + 1) % gateway.deployments;
                return self.next_in_turn;
            }
            (Balance::Random, _) => request.seed.child(request.refusals.into()),
            (Balance::Sticky, StickyBy::Conversation) => Seed(request.conversation_id()),
            (Balance::Sticky, StickyBy::Key) => self.router.seed.child(request.key.number()),
        };
        seed.pick(Draw::Gateway, gateway.deployments)
    }

    #[inline]
    fn serve(&mut self, request: &Request, deployment: u32, now: Time) -> Outcome {
        let (fleet, slots, queues) = (&self.config.fleet, self.config.slots, &mut self.queues);
        let route =
            self.router.route(request, deployment, now, |machine| queues[machine as usize].wait(now, slots));
        let queue = &mut queues[route.machine as usize];
        let wait = queue.wait(now, slots);
        let start = now + wait;

        let found = self.cache.look_up(request, route.machine, start);
        let (cached, stored) = (f64::from(found.reuse.cached), f64::from(found.from_storage));
        let uncached = f64::from(request.input_tokens) - cached;
        let prefill = Time::from_secs(
            uncached * self.prefill + (cached - stored) * self.memory_read + stored * self.storage_read,
        );
        let expires = self.cache.write(request, &found, now, start + prefill + fleet.write_delay);
        let decode = Time::from_secs(f64::from(request.output_tokens) * self.decode);
        queue.occupy(start, start + prefill + decode);

        let overhead = fleet.overhead.draw_time(request.seed.stream(Draw::Overhead));
        let ttft = (start - request.arrival) + overhead + self.congestion.delay(request.seed, now) + prefill;
        Outcome {
            admitted: now,
            machine: route.machine,
            overflowed: route.overflowed,
            strayed: route.strayed,
            spilled: false,
            reuse: Reuse { expires, ..found.reuse },
            capacity_used: 0.0,
            wait,
            service: prefill + decode,
            ttft,
            total: ttft + decode,
        }
    }
}
