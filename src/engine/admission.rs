//! Standard quota and provisioned capacity: which requests get a 429.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Outcome;
use crate::catalog::Ptu;
use crate::scenario::Config;
use crate::units::Time;
use crate::workload::Request;

pub(super) struct Admission<'a> {
    config: &'a Config,
    rule: Rule<'a>,
}

enum Rule<'a> {
    Quota { tokens: Counter, requests: Counter },
    Provisioned(LeakyBucket<'a>),
}

/// A count that resets at the end of each window.
struct Counter {
    limit: f64,
    window: Time,
    used: f64,
    resets: Time,
}

/// Work in weighted tokens, which drains at the rate that the PTUs carry.
struct LeakyBucket<'a> {
    ptu: &'a Ptu,
    drain_per_second: f64,
    depth: f64,
    level: f64,
    as_of: Time,
    /// When requests end, and by how many tokens their output fell short of `max_tokens`.
    refunds: BinaryHeap<Reverse<(Time, u32)>>,
}

impl<'a> Admission<'a> {
    /// `None` for a deployment that refuses nothing.
    pub(super) fn new(config: &'a Config) -> Option<Self> {
        let deployment = &config.deployment;
        let rule = if let Some(&tpm) = deployment.tpm.get() {
            let counter = |limit, window| Counter { limit, window, used: 0.0, resets: Time::ZERO };
            let rpm = tpm as f64 / 1000.0 * deployment.rpm_per_1k_tpm;
            Rule::Quota {
                tokens: counter(tpm as f64, Time::MINUTE),
                requests: counter(rpm * deployment.rpm_window.minutes() - 1e-9, deployment.rpm_window),
            }
        } else {
            let ptu = config.model.ptu.as_ref()?;
            let drain_per_second = f64::from(*deployment.ptu.get()?) * ptu.input_tpm / 60.0;
            let depth = drain_per_second * deployment.bucket_depth.secs();
            let refunds = BinaryHeap::new();
            Rule::Provisioned(LeakyBucket {
                ptu,
                drain_per_second,
                depth,
                level: 0.0,
                as_of: Time::ZERO,
                refunds,
            })
        };
        Some(Self { config, rule })
    }

    /// Lets a request in, or says when there will be room.
    pub(super) fn admit(&mut self, now: Time) -> Result<(), Time> {
        match &mut self.rule {
            Rule::Quota { tokens, requests } => tokens.full_until(now).max(requests.full_until(now)),
            Rule::Provisioned(bucket) => bucket.full_until(now),
        }
        .map_or(Ok(()), Err)
    }

    /// Charges a request that was just admitted, and returns what it uses in the end.
    pub(super) fn charge(&mut self, request: &Request, outcome: &Outcome) -> f64 {
        let max_tokens = self.config.loads[request.workload as usize].workload.max_tokens;
        let reserved = max_tokens.get().copied().filter(|_| !request.ping).unwrap_or(request.output_tokens);
        let input = f64::from(request.input_tokens);
        match &mut self.rule {
            Rule::Quota { tokens, requests } => {
                requests.used += 1.0;
                tokens.used += input + f64::from(reserved);
                input + f64::from(reserved)
            }
            Rule::Provisioned(bucket) => {
                let (cached, written) = (outcome.reuse.cached.into(), outcome.reuse.written.into());
                bucket.level += bucket.ptu.load(input, cached, written, reserved.into());
                if reserved > request.output_tokens {
                    bucket
                        .refunds
                        .push(Reverse((request.arrival + outcome.total, reserved - request.output_tokens)));
                }
                bucket.ptu.load(input, cached, written, request.output_tokens.into())
            }
        }
    }
}

impl Counter {
    fn full_until(&mut self, now: Time) -> Option<Time> {
        if now >= self.resets {
            (self.used, self.resets) = (0.0, self.window * (now.0 / self.window.0 + 1));
        }
        (self.used >= self.limit).then_some(self.resets)
    }
}

impl LeakyBucket<'_> {
    fn full_until(&mut self, now: Time) -> Option<Time> {
        while let Some(&Reverse((at, unused))) = self.refunds.peek().filter(|Reverse((at, _))| *at <= now) {
            self.refunds.pop();
            self.drain(at, f64::from(unused) * self.ptu.output_weight);
        }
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
