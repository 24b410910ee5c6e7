//! A request, as the provider sees it.

use std::fmt::{self, Display};

use super::generated::Conversation;
use crate::scenario::{BucketBy, KeyStrategy, Load};
use crate::units::{Draw, Seed, Time};

/// A run of a prompt's tokens. Its identity covers all that comes before it too.
///
/// A conversation's history is one segment that grows, so a turn costs the same however many came
/// before it. Text under one identity is the same as far as the shorter of two segments goes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Segment {
    pub id: Seed,
    pub tokens: u32,
    /// What eviction leaves of it counts in multiples of this.
    pub grain: u32,
    /// No later request will send it.
    pub last_use: bool,
    /// On a model with breakpoints: one stands at its end.
    pub breakpoint: bool,
}

impl Segment {
    /// The grain of a segment that is held whole or not at all.
    pub(crate) const WHOLE: u32 = u32::MAX;
}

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
    /// The key of the conversation that is number `serial` of its workload; `share` is the part of
    /// the prefix's traffic that its buckets are for.
    #[inline]
    pub(super) fn of_conversation(
        load: &Load,
        seed: Seed,
        serial: u64,
        tenant: u32,
        share: impl FnOnce() -> f64,
    ) -> Self {
        let bucket = || match (load.workload.bucket_by, load.buckets(share)) {
            (BucketBy::Random, buckets) => seed.pick(Draw::Bucket, buckets),
            (BucketBy::RoundRobin, buckets) => (serial % u64::from(buckets)) as u32,
        };
        match load.workload.key() {
            KeyStrategy::None | KeyStrategy::Logged => Self::None,
            KeyStrategy::Bucket => Self::Bucket { group: load.key_group, tenant: None, bucket: bucket() },
            KeyStrategy::Tenant => {
                Self::Bucket { group: load.key_group, tenant: Some(tenant), bucket: bucket() }
            }
            KeyStrategy::Conversation | KeyStrategy::Request => Self::Unique(seed.0),
        }
    }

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

/// One request, over all its attempts.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// When it was first attempted.
    pub arrival: Time,
    /// The index of its workload.
    pub workload: u32,
    /// Its cache key.
    pub key: Key,
    /// The prompt's length.
    pub input_tokens: u32,
    /// The answer's length.
    pub output_tokens: u32,
    /// How often it has been refused so far.
    pub refusals: u32,
    /// It is a keep-alive ping.
    pub ping: bool,
    pub(crate) segments: Vec<Segment>,
    /// How many of its leading tokens an earlier request sent too.
    pub(crate) seen_tokens: u32,
    /// No later request will send its key.
    pub(crate) last_of_key: bool,
    /// Its end may set off another turn, or a fan-out.
    pub(super) has_sequel: bool,
    /// Its shared prefix, whatever version of it is live.
    pub(crate) prefix: Seed,
    /// The seed of the provider's draws for it.
    pub(crate) seed: Seed,
    pub(super) conversation: Conversation,
}

impl Request {
    /// A number that the turns and branches of one conversation share.
    pub fn conversation_id(&self) -> u64 {
        self.conversation.seed.0
    }

    /// Its tenant's rank in popularity, from 0.
    pub fn tenant(&self) -> u32 {
        self.conversation.tenant
    }

    /// Its prefix variant's rank in popularity, from 0.
    pub fn variant(&self) -> u32 {
        self.conversation.variant
    }
}
