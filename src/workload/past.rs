//! What the caches hold from before a trial that starts in the steady state.
//!
//! An entry's state is drawn when a request first looks for it, from how often its text is sent to that
//! machine in the long run. Text that nobody asks for costs nothing, and takes no room: in LRU order it
//! is older than all that the trial writes, so it pushes none of that out.

use rand::RngExt;
use rand_distr::Exp1;
use rustc_hash::FxHashSet;

use super::generated::Resumed;
use super::request::{Request, Segment};
use crate::scenario::{Balance, Changes, Config, KeyStrategy, Load, Spread, StickyBy, Workload};
use crate::units::{Draw, Seed, Time};

/// An entry from before the trial, which may have expired since.
pub(crate) struct Inherited {
    pub tokens: u32,
    pub written_at: Time,
    pub last_used: Time,
    /// The seed of the draws for that use.
    pub seed: Seed,
}

pub(crate) struct Past<'a> {
    config: &'a Config,
    /// When the trial's own history begins.
    since: Time,
    /// For each workload, the share of the most popular prefix and of the largest tenant.
    top_shares: Vec<(f64, f64)>,
    clocks: Vec<TrafficClock>,
    /// The texts, under their keys, that have been looked for on the first machine of that key.
    placed: FxHashSet<u64>,
    /// The request in hand went to a random machine.
    pub strayed: bool,
    /// The deployment that it went to.
    pub deployment: u32,
    /// The share of requests so far that went to its kind of deployment: provisioned, or spillover.
    pub deployment_share: f64,
}

impl<'a> Past<'a> {
    /// `None` for a cold start.
    pub(crate) fn new(config: &'a Config) -> Option<Self> {
        (config.history > Time::ZERO).then(|| Self {
            config,
            since: Time::ZERO - config.history,
            top_shares: config
                .loads
                .iter()
                .map(|load| (load.prefix_share(0), load.tenant_share(0)))
                .collect(),
            clocks: config
                .loads
                .iter()
                .map(|load| TrafficClock::new(&load.workload, Time::ZERO - config.history))
                .collect(),
            placed: FxHashSet::default(),
            strayed: false,
            deployment: 0,
            deployment_share: 1.0,
        })
    }

    /// What the machine and key of `scope` held of the segment at `offset` in a request, if anything.
    pub(crate) fn entry(
        &mut self,
        request: &Request,
        segment: &Segment,
        offset: u32,
        scope: u64,
    ) -> Option<Inherited> {
        let load = &self.config.loads[request.workload as usize];
        let tokens = request.seen_tokens.saturating_sub(offset).min(segment.tokens);
        if tokens == 0 || !load.has_past() || request.arrival >= load.workload.rollout.or_never() {
            return None;
        }
        // Parts that are always sent together are always written together.
        let is_sent_alone = matches!(load.workload.key(), KeyStrategy::None | KeyStrategy::Bucket);
        let seed = if is_sent_alone { segment.id } else { request.prefix }.child(scope);
        let resumed = request.conversation.resumed.filter(|_| !self.strayed);
        let Some((per_minute, live_since)) = self.rate(request, load, segment, offset) else {
            return resumed.map(|Resumed { last_used, written_at }| Inherited {
                tokens,
                written_at,
                last_used,
                seed,
            });
        };
        let resumed = resumed.map(|resumed| resumed.last_used);
        let mut stream = seed.stream(Draw::Inherit);
        let gap_s = 60.0 / per_minute;
        let ago = |seconds| self.since - self.clocks[request.workload as usize].span_of(seconds);
        let last_used = ago(gap_s * stream.sample::<f64, _>(Exp1)).max(resumed.unwrap_or(Time::ALWAYS));
        let written_at = match (load.rules.idle.get(), load.rules.max_age.get()) {
            (None, Some(&max_age)) => {
                // It was last evicted in the latest gap between uses that was long enough.
                let evicted_s = load.evicted_after(self.config.turnover).secs();
                let kept_for_s = (gap_s * (evicted_s / gap_s).min(50.0).exp_m1() - evicted_s).max(0.0);
                let kept_for = Time::span(kept_for_s * stream.sample::<f64, _>(Exp1));
                // Since then it has lived for `max_age`, and been dead until its next use, in turn.
                let in_that_cycle = ago((max_age.secs() + gap_s) * stream.random::<f64>());
                if kept_for < max_age { last_used - kept_for } else { in_that_cycle }
            }
            _ => last_used,
        };
        let had_expired = |used: &Time| written_at + load.rules.max_age.or_never() <= *used;
        let written_at = resumed.filter(had_expired).unwrap_or(written_at);
        let (written_at, last_used) = (written_at.max(live_since), last_used.max(written_at));
        (last_used >= live_since).then_some(Inherited { tokens, written_at, last_used, seed })
    }

    /// How many times a minute other conversations send a segment to this machine under this key, and
    /// since when. `None` if they do not.
    fn rate(
        &mut self,
        request: &Request,
        load: &Load,
        segment: &Segment,
        offset: u32,
    ) -> Option<(f64, Time)> {
        let (config, workload, key) = (self.config, &load.workload, load.workload.key());
        if offset >= workload.shared_tokens()
            || matches!(key, KeyStrategy::Conversation | KeyStrategy::Request)
        {
            return None;
        }
        let live_since =
            match workload.volatile.get().filter(|volatile| offset >= volatile.at).map(|text| text.changes) {
                None => Time::ALWAYS,
                Some(Changes::Every(period)) => Time(request.arrival.0.div_euclid(period.0) * period.0),
                Some(Changes::Request | Changes::Conversation) => return None,
            };
        let (top_prefix, top_tenant) = self.top_shares[request.workload as usize];
        let prefix = top_prefix * f64::from(request.variant() + 1).powf(-workload.prefix_skew);
        let tenant = top_tenant * f64::from(request.tenant() + 1).powf(-workload.tenant_skew);
        let key_share = prefix * if key == KeyStrategy::Tenant { tenant } else { 1.0 };
        let buckets = if key == KeyStrategy::None { 1.0 } else { load.buckets(|| key_share).into() };
        let key_rpm = load.prefix_rpm * workload.duty() * key_share / buckets;
        let is_tenants = offset >= workload.prefix_tokens.unwrap_or(0) && key != KeyStrategy::Tenant;
        let text_rpm = key_rpm * self.deployment_share * if is_tenants { tenant } else { 1.0 };

        let rpm = match (config.gateway.balance, config.gateway.sticky_by) {
            (Balance::Sticky, StickyBy::Key) => text_rpm,
            _ => text_rpm / f64::from(config.gateway.deployments),
        };
        let per_minute = if self.strayed {
            rpm * config.fleet.stray / f64::from(config.fleet.machines)
        } else {
            // A conversation's turns come close together, so they count as one use.
            let starts = text_rpm / load.requests_per_start();
            let is_first =
                self.placed.insert(segment.id.child(request.key.number()).with(self.deployment.into()).0);
            let Spread { first, further, .. } = config.spread(load, key_rpm);
            starts.min(rpm * if is_first { first } else { further })
        };
        (per_minute > 0.0 && live_since < self.since).then_some((per_minute, live_since))
    }
}

/// Counts time back from a moment by the traffic that was sent, so that uses and writes fall in the busy
/// hours. Each step of one period, latest first, has how long ago it began and the requests since then.
struct TrafficClock(Vec<(Time, f64)>);

impl TrafficClock {
    fn new(workload: &Workload, until: Time) -> Self {
        let (mut steps, mut from) = (Vec::new(), until - workload.period().unwrap_or_default());
        while from < until {
            let (rpm, change) = workload.rate_at(from);
            steps.push((until - from, rpm * (change.min(until) - from).minutes()));
            from = change;
        }
        let sums = steps.into_iter().rev().scan(0.0, |sum, (ago, requests)| {
            *sum += requests;
            Some((ago, *sum))
        });
        Self(sums.collect())
    }

    /// The span that held as much traffic as so many `seconds` at the mean rate.
    fn span_of(&self, seconds: f64) -> Time {
        let Some(&(period, whole)) = self.0.last().filter(|last| last.1 > 0.0) else {
            return Time::span(seconds);
        };
        let periods = seconds / period.secs();
        let requests = periods.fract() * whole;
        let step = self.0.partition_point(|step| step.1 <= requests).min(self.0.len() - 1);
        let (end, start) =
            (step.checked_sub(1).map_or((Time::ZERO, 0.0), |later| self.0[later]), self.0[step]);
        let within = (start.0 - end.0).secs() * (requests - end.1) / (start.1 - end.1).max(f64::MIN_POSITIVE);
        Time::span(periods.floor() * period.secs() + end.0.secs() + within)
    }
}
