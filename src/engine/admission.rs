//! Standard quota and provisioned capacity: which requests get a 429.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Outcome;
use super::spec::Spec;
use crate::catalog::Ptu;
use crate::units::Time;
use crate::workload::Request;

pub(super) struct Admission<'a> {
    spec: &'a Spec<'a>,
    rule: Rule<'a>,
}

enum Rule<'a> {
    Quota(Quota),
    Provisioned(Provisioned<'a>),
}

/// The rate limits of a Standard deployment.
struct Quota {
    tokens: Option<Meter>,
    output: Option<Meter>,
    requests: Option<Meter>,
}

/// One rate limit.
enum Meter {
    Resets(Counter),
    Refills(LeakyBucket),
}

/// A count that resets at the end of each window.
struct Counter {
    limit: f64,
    window: Time,
    used: f64,
    resets: Time,
}

/// Work that drains steadily. It takes no more while it is full.
struct LeakyBucket {
    drain_per_second: f64,
    depth: f64,
    level: f64,
    as_of: Time,
}

/// Work in weighted tokens, which drains at the rate that the PTUs carry.
struct Provisioned<'a> {
    ptu: &'a Ptu,
    bucket: LeakyBucket,
    /// When requests end, and by how many tokens their output fell short of `max_tokens`.
    refunds: BinaryHeap<Reverse<(Time, u32)>>,
}

impl<'a> Admission<'a> {
    /// `None` for a deployment that refuses nothing.
    pub(super) fn new(spec: &'a Spec<'a>) -> Option<Self> {
        let deployment = &spec.deployment;
        let rule = if let Some(&count) = deployment.ptu.get() {
            let ptu = spec.ptu?;
            let bucket = LeakyBucket::new(f64::from(count) * ptu.input_tpm, deployment.bucket_depth);
            Rule::Provisioned(Provisioned { ptu, bucket, refunds: BinaryHeap::new() })
        } else if deployment.is_limited() {
            let meter = |per_minute, window| Meter::new(per_minute, window, spec.limits.refills);
            Rule::Quota(Quota {
                tokens: deployment.tpm.get().map(|&tpm| meter(tpm as f64, Time::MINUTE)),
                output: deployment.output_tpm.get().map(|&tpm| meter(tpm as f64, Time::MINUTE)),
                requests: deployment.request_limit().map(|rpm| meter(rpm, deployment.rpm_window)),
            })
        } else {
            return None;
        };
        Some(Self { spec, rule })
    }

    /// Lets a request in, or says when there will be room.
    pub(super) fn admit(&mut self, now: Time) -> Result<(), Time> {
        match &mut self.rule {
            Rule::Quota(Quota { tokens, output, requests }) => [tokens, output, requests]
                .into_iter()
                .flatten()
                .filter_map(|meter| meter.full_until(now))
                .max(),
            Rule::Provisioned(provisioned) => provisioned.full_until(now),
        }
        .map_or(Ok(()), Err)
    }

    /// Charges a request that was just admitted, and returns what it uses in the end.
    pub(super) fn charge(&mut self, request: &Request, outcome: &Outcome) -> f64 {
        let max_tokens = self.spec.workloads[request.workload as usize].max_tokens;
        let reserved = max_tokens.get().copied().filter(|_| !request.ping).unwrap_or(request.output_tokens);
        let (input, cached) = (f64::from(request.input_tokens), f64::from(outcome.reuse.cached));
        match &mut self.rule {
            Rule::Quota(Quota { tokens, output, requests }) => {
                let limits = self.spec.limits;
                let counted = if limits.counts_cached { input } else { input - cached }
                    + if limits.counts_output { f64::from(reserved) } else { 0.0 };
                for (meter, amount) in
                    [(tokens, counted), (output, request.output_tokens.into()), (requests, 1.0)]
                {
                    meter.iter_mut().for_each(|meter| meter.add(amount));
                }
                counted
            }
            Rule::Provisioned(Provisioned { ptu, bucket, refunds }) => {
                let written = outcome.reuse.written.into();
                bucket.level += ptu.load(input, cached, written, reserved.into());
                if reserved > request.output_tokens {
                    refunds
                        .push(Reverse((request.arrival + outcome.total, reserved - request.output_tokens)));
                }
                ptu.load(input, cached, written, request.output_tokens.into())
            }
        }
    }
}

impl Meter {
    /// A limit that refills holds a minute's worth; one that resets is checked over `window`.
    fn new(per_minute: f64, window: Time, refills: bool) -> Self {
        if refills {
            return Self::Refills(LeakyBucket::new(per_minute, Time::MINUTE));
        }
        // The margin keeps a rounding error from letting one more request in.
        let limit = per_minute * window.minutes() - 1e-9;
        Self::Resets(Counter { limit, window, used: 0.0, resets: Time::ALWAYS })
    }

    fn add(&mut self, amount: f64) {
        match self {
            Self::Resets(counter) => counter.used += amount,
            Self::Refills(bucket) => bucket.level += amount,
        }
    }

    fn full_until(&mut self, now: Time) -> Option<Time> {
        match self {
            Self::Resets(counter) => counter.full_until(now),
            Self::Refills(bucket) => bucket.full_until(now),
        }
    }
}

impl Counter {
    fn full_until(&mut self, now: Time) -> Option<Time> {
        if now >= self.resets {
            (self.used, self.resets) = (0.0, self.window * (now.0.div_euclid(self.window.0) + 1));
        }
        (self.used >= self.limit).then_some(self.resets)
    }
}

impl LeakyBucket {
    /// `depth` is the time that it takes to drain when full.
    fn new(per_minute: f64, depth: Time) -> Self {
        let drain_per_second = per_minute / 60.0;
        Self { drain_per_second, depth: drain_per_second * depth.secs(), level: 0.0, as_of: Time::ALWAYS }
    }

    fn full_until(&mut self, now: Time) -> Option<Time> {
        self.drain(now, 0.0);
        // The wait is given in whole milliseconds, and is long enough for there to be room.
        let wait = Time::from_secs((self.level - self.depth).max(0.0) / self.drain_per_second);
        (self.level >= self.depth).then(|| now + Time((wait.0 / 1000 + 1) * 1000))
    }

    fn drain(&mut self, until: Time, refund: f64) {
        self.level = (self.level - (until - self.as_of).secs() * self.drain_per_second - refund).max(0.0);
        self.as_of = until;
    }
}

impl Provisioned<'_> {
    fn full_until(&mut self, now: Time) -> Option<Time> {
        while let Some(&Reverse((at, unused))) = self.refunds.peek().filter(|Reverse((at, _))| *at <= now) {
            self.refunds.pop();
            self.bucket.drain(at, f64::from(unused) * self.ptu.output_weight);
        }
        self.bucket.full_until(now)
    }
}
