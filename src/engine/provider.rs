//! Everything on the far side of the API, and the gateway in front of it.

use rand::RngExt;

use super::Outcome;
use super::admission::Admission;
use super::cache::{Cache, idle_time};
use super::congestion::Congestion;
use super::queue::Queue;
use super::replicas::Machines;
use super::router::{Route, Router};
use super::spec::Spec;
use crate::scenario::{Balance, StickyBy};
use crate::units::{Draw, Seed, Time};
use crate::workload::{Past, Request, Traffic};

/// One attempt at a request, with the draws that every attempt needs.
#[derive(Clone, Default)]
pub(super) struct Attempt {
    pub request: Request,
    pub now: Time,
    /// Uniform from 0 to 1, for the router.
    luck: f64,
    overhead: Time,
    idle: Time,
}

impl Attempt {
    /// Becomes the trial's next attempt, if there is one.
    #[inline]
    pub(super) fn draw(&mut self, traffic: &mut Traffic<'_>, spec: &Spec<'_>) -> Option<()> {
        self.now = traffic.next(&mut self.request)?;
        self.luck = self.request.seed.stream(Draw::Stray).random();
        self.overhead = spec.fleet.overhead.draw_time(self.request.seed.stream(Draw::Overhead));
        self.idle = idle_time(&spec.workloads[self.request.workload as usize].rules, self.request.seed);
        Some(())
    }
}

pub(super) struct Provider<'a> {
    spec: &'a Spec<'a>,
    admissions: Vec<Admission<'a>>,
    router: Router<'a>,
    queues: Vec<Queue>,
    pub cache: Cache<'a>,
    congestion: Congestion<'a>,
    next_in_turn: u32,
    attempts: f64,
    spills: f64,
    /// Seconds a token.
    prefill: f64,
    memory_read: f64,
    storage_read: f64,
    decode: f64,
}

impl<'a> Provider<'a> {
    pub(super) fn new(spec: &'a Spec<'a>, past: Option<Past<'a>>, seed: Seed) -> Self {
        let (fleet, deployments) = (&spec.fleet, spec.gateway.deployments);
        let machines = (fleet.machines * (deployments + u32::from(spec.deployment.spillover))) as usize;
        Self {
            spec,
            admissions: (0..deployments).map_while(|_| Admission::new(spec)).collect(),
            router: Router::new(fleet, seed.named("router")),
            queues: vec![Queue::default(); machines],
            cache: Cache::new(spec, past, machines),
            congestion: Congestion::new(&fleet.congestion, seed.named("congestion")),
            next_in_turn: 0,
            attempts: 0.0,
            spills: 0.0,
            prefill: fleet.prefill_tps.seconds_per_token(),
            memory_read: fleet.cached_tps.seconds_per_token(),
            storage_read: fleet.storage_tps.seconds_per_token(),
            decode: fleet.decode_tps.seconds_per_token(),
        }
    }

    /// Serves a request and fills in `outcome`, or refuses it with the time at which there will be room.
    pub(super) fn attempt(&mut self, attempt: &Attempt, outcome: &mut Outcome) -> Result<(), Time> {
        let Attempt { ref request, now, .. } = *attempt;
        let deployment = self.pick_deployment(request);
        let admitted =
            self.admissions.get_mut(deployment as usize).map_or(Ok(()), |admission| admission.admit(now));
        outcome.spilled = match admitted {
            Err(room_at) if !self.spec.deployment.spillover => return Err(room_at),
            _ => admitted.is_err(),
        };
        let deployment = if outcome.spilled { self.spec.gateway.deployments } else { deployment };
        if let Some(past) = self.cache.past.as_mut().filter(|_| self.spec.deployment.spillover) {
            (self.attempts, self.spills) = (self.attempts + 1.0, self.spills + f64::from(outcome.spilled));
            let spilled = self.spills / self.attempts;
            past.deployment_share = if outcome.spilled { spilled } else { 1.0 - spilled };
        }
        self.serve(attempt, deployment, outcome);
        let admission = self.admissions.get_mut(deployment as usize);
        outcome.capacity_used = admission.map_or(0.0, |admission| admission.charge(request, outcome));
        Ok(())
    }

    #[inline]
    fn pick_deployment(&mut self, request: &Request) -> u32 {
        let gateway = self.spec.gateway;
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
    fn serve(&mut self, attempt: &Attempt, deployment: u32, outcome: &mut Outcome) {
        let Attempt { ref request, now, luck, overhead, idle } = *attempt;
        let fleet = &self.spec.fleet;
        let (key, first) = (request.key.number(), deployment * fleet.machines);
        let machines = DeploymentView { queues: &self.queues, cache: &self.cache, first, key, now };
        let Route { machine, overflowed, strayed } =
            self.router.route(request, deployment, now, luck, &machines);
        (outcome.admitted, outcome.machine) = (now, first + machine);
        (outcome.overflowed, outcome.strayed) = (overflowed, strayed);
        let queue = &mut self.queues[outcome.machine as usize];
        outcome.wait = queue.wait(now);
        let start = now + outcome.wait;

        if let Some(past) = &mut self.cache.past {
            (past.strayed, past.deployment) = (strayed, deployment);
        }
        let found = self.cache.look_up(request, key, outcome.machine, start, &mut outcome.reuse);
        let (cached, stored) = (f64::from(outcome.reuse.cached), f64::from(found.from_storage));
        let uncached = f64::from(request.input_tokens) - cached;
        let prefill = Time::span(
            uncached * self.prefill + (cached - stored) * self.memory_read + stored * self.storage_read,
        );
        outcome.reuse.expires =
            self.cache.write(request, &found, now, start + prefill + fleet.write_delay, idle);
        let decode = Time::span(f64::from(request.output_tokens) * self.decode);
        outcome.service = prefill + decode;
        queue.occupy(start, (start + outcome.service).min(Time::NEVER), self.spec.slots);

        outcome.ttft =
            (start - request.arrival) + overhead + self.congestion.delay(request.seed, now) + prefill;
        outcome.total = outcome.ttft + decode;
    }
}

/// One deployment's queues and caches, as a request with `key` finds them `now`.
struct DeploymentView<'a> {
    queues: &'a [Queue],
    cache: &'a Cache<'a>,
    /// The number of its first machine.
    first: u32,
    key: u64,
    now: Time,
}

impl Machines for DeploymentView<'_> {
    #[inline]
    fn wait(&self, machine: u32) -> Time {
        self.queues[(self.first + machine) as usize].wait(self.now)
    }

    #[inline]
    fn held(&self, machine: u32, request: &Request) -> u32 {
        self.cache.held(request, self.key, self.first + machine, self.now)
    }
}
