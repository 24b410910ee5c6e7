//! What follows from a workload's fields: its rate, its shares and its keys.

use super::{Breakpoint, KeyStrategy, Load, Workload};
use crate::result::RuleOfThumb;
use crate::units::{Auto, Limit, Time};

impl Load {
    /// Its mean rate while active.
    pub fn rpm(&self) -> f64 {
        let traced = |trace: &crate::trace::Trace| {
            trace.requests.len() as f64 / self.trace_end().max(Time::MINUTE).minutes()
        };
        self.trace.as_deref().map_or(self.workload.rpm, traced)
    }

    /// The share of its conversations that use the prefix variant of `rank`, from 0.
    pub fn prefix_share(&self, rank: u32) -> f64 {
        zipf_share(rank, self.workload.prefixes, self.workload.prefix_skew)
    }

    /// The share of its conversations that belong to the tenant of `rank`, from 0.
    pub fn tenant_share(&self, rank: u32) -> f64 {
        zipf_share(rank, self.workload.tenants, self.workload.tenant_skew)
    }

    /// The buckets for a prefix, or a tenant's use of it, that has `share` of the traffic.
    #[inline]
    pub fn buckets(&self, share: impl FnOnce() -> f64) -> u32 {
        match self.workload.buckets {
            None => 1,
            Some(Auto::Is(buckets)) => buckets,
            Some(Auto::Auto) => {
                RuleOfThumb::for_rate(self.peak_prefix_rpm * share(), self.overflow_rpm).recommended_buckets
            }
        }
    }

    /// Whether its requests write a breakpoint at the end of the text that they share.
    pub(crate) fn writes_prefix(&self) -> bool {
        let marks = |breakpoint| self.workload.breakpoints.contains(&breakpoint);
        marks(Breakpoint::Prefix) || (marks(Breakpoint::Last) && self.rules.reuse_unmarked_prefix)
    }

    /// Whether both send the same prefix under the same keys, at the same time.
    pub(super) fn shares_keys_with(&self, other: &Self) -> bool {
        let (mine, theirs) = (&self.workload, &other.workload);
        let is_over_before = |first: &Workload, second: &Workload| {
            first.every == Limit::None && first.end.or_never() <= second.start
        };
        mine.prefix.is_some()
            && (&mine.prefix, self.key_group) == (&theirs.prefix, other.key_group)
            && !(is_over_before(mine, theirs) || is_over_before(theirs, mine))
    }

    /// Just after the trace's last request; zero without a trace.
    pub(super) fn trace_end(&self) -> Time {
        let last = self.trace.as_ref().and_then(|trace| trace.requests.last());
        last.map_or(Time::ZERO, |request| request.arrival + Time(1))
    }

    /// How many shared texts it has.
    pub(super) fn population(&self) -> f64 {
        f64::from(self.workload.prefixes) * f64::from(self.workload.tenants)
    }

    /// The most pairs of a shared text and a key that it can send.
    pub(super) fn keyed_texts(&self) -> f64 {
        self.population() * f64::from(self.buckets(|| 1.0))
    }

    /// The mean gap, in minutes, between uses of its rarest shared text under one key.
    pub(crate) fn rarest_gap(&self) -> f64 {
        let workload = &self.workload;
        let mut share = self.prefix_share(workload.prefixes - 1);
        if workload.tenant_tokens > 0 || workload.key() == KeyStrategy::Tenant {
            share *= self.tenant_share(workload.tenants - 1);
        }
        let buckets = match workload.key() {
            KeyStrategy::Conversation | KeyStrategy::Request if !self.rules.share_across_keys => return 0.0,
            KeyStrategy::Bucket | KeyStrategy::Tenant => self.buckets(|| share),
            _ => 1,
        };
        f64::from(buckets) * self.mean_turns * f64::from(workload.fan_out) / (self.prefix_rpm * share)
    }
}

fn zipf_share(rank: u32, count: u32, skew: f64) -> f64 {
    // Past the first thousand ranks the sum is as good as its integral.
    let summed = count.min(1000);
    let head: f64 = (1..=summed).map(|rank| f64::from(rank).powf(-skew)).sum();
    let area = |rank: u32| match f64::from(rank) + 0.5 {
        edge if (skew - 1.0).abs() < 1e-9 => edge.ln(),
        edge => edge.powf(1.0 - skew) / (1.0 - skew),
    };
    f64::from(rank + 1).powf(-skew) / (head + area(count) - area(summed))
}
