//! Cache keys, and the strategies that choose them.

use std::fmt::{self, Display};

use super::Request;
use super::generated::Conversation;
use crate::scenario::{BucketBy, Config, KeyStrategy, Load};
use crate::units::{Auto, Draw};

/// A `prompt_cache_key`. It never holds a user's text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Key {
    /// The request sends none.
    #[default]
    None,
    /// One of a fixed set. Tenants and buckets count from 0.
    Bucket {
        /// The workload's `key_group`; 0 for none.
        group: u8,
        /// The tenant's rank, where each has keys of its own.
        tenant: Option<u32>,
        /// The bucket.
        bucket: u32,
    },
    /// A conversation's or a request's own.
    Unique(u64),
    /// A logged key's number.
    Logged(u32),
}

impl Key {
    /// A number that differs between keys.
    #[inline]
    pub(crate) fn number(self) -> u64 {
        match self {
            Self::None => 0,
            Self::Bucket { group, tenant, bucket } => {
                1 << 63
                    | u64::from(group) << 56
                    | tenant.map_or(0, |tenant| u64::from(tenant) + 1) << 30
                    | u64::from(bucket)
            }
            Self::Logged(number) => number.into(),
            Self::Unique(id) => id,
        }
    }
}

/// Empty for no key; otherwise counted from 1, as people do.
impl Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::None => Ok(()),
            Self::Bucket { group, tenant, bucket } => {
                if group > 0 {
                    write!(f, "group {group} ")?;
                }
                tenant.iter().try_for_each(|tenant| write!(f, "tenant {} ", tenant + 1))?;
                write!(f, "bucket {}", bucket + 1)
            }
            Self::Unique(id) => write!(f, "id-{id:016x}"),
            Self::Logged(number) => write!(f, "key {number}"),
        }
    }
}

/// The key strategies of a cell's workloads.
pub(crate) struct Keys<'a>(Vec<Rule<'a>>);

struct Rule<'a> {
    load: &'a Load,
    strategy: KeyStrategy,
    /// The share of the traffic that the busiest set of buckets is for.
    top_share: f64,
    /// The size of every set, unless it depends on a prefix's or a tenant's own rate.
    buckets: Option<u32>,
}

impl<'a> Keys<'a> {
    pub(crate) fn new(config: &'a Config) -> Self {
        let rule = |load: &'a Load| {
            let (workload, strategy) = (&load.workload, load.workload.key());
            let by_tenant = strategy == KeyStrategy::Tenant;
            let top_share = load.prefix_share(0) * if by_tenant { load.tenant_share(0) } else { 1.0 };
            let skewed = workload.prefix_skew > 0.0 || (by_tenant && workload.tenant_skew > 0.0);
            let varies = skewed && workload.buckets == Some(Auto::Auto);
            Rule { load, strategy, top_share, buckets: (!varies).then(|| load.buckets(|| top_share)) }
        };
        Self(config.loads.iter().map(rule).collect())
    }

    /// Gives `request` its key.
    #[inline(always)]
    pub(crate) fn assign(&self, request: &mut Request) {
        let (rule, conversation) = (&self.0[request.workload as usize], &request.conversation);
        (request.key, request.last_of_key) = match rule.strategy {
            KeyStrategy::Logged if conversation.logged_key > 0 => {
                (Key::Logged(conversation.logged_key), false)
            }
            KeyStrategy::None | KeyStrategy::Logged => (Key::None, false),
            KeyStrategy::Bucket | KeyStrategy::Tenant => (rule.bucket(conversation), false),
            KeyStrategy::Conversation => (Key::Unique(conversation.seed.0), request.last_of_conversation),
            KeyStrategy::Request => (Key::Unique(request.seed.0), true),
        };
    }
}

impl Rule<'_> {
    #[inline(always)]
    fn bucket(&self, conversation: &Conversation) -> Key {
        let workload = &self.load.workload;
        let tenant = (self.strategy == KeyStrategy::Tenant).then_some(conversation.tenant);
        let buckets = self.buckets.unwrap_or_else(|| {
            let of_top = |rank: u32, skew: f64| f64::from(rank + 1).powf(-skew);
            let prefix = of_top(conversation.variant, workload.prefix_skew);
            self.load.buckets(|| self.top_share * prefix * of_top(tenant.unwrap_or(0), workload.tenant_skew))
        });
        let bucket = match workload.bucket_by {
            BucketBy::Random => conversation.seed.pick(Draw::Bucket, buckets),
            BucketBy::RoundRobin => (conversation.serial % u64::from(buckets)) as u32,
        };
        Key::Bucket { group: self.load.key_group, tenant, bucket }
    }
}
