//! A request, as the provider sees it.

use super::Key;
use super::generated::Conversation;
use crate::units::{Seed, Time};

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
    pub boundary: Boundary,
}

impl Segment {
    /// The grain of a segment that is held whole or not at all.
    pub(crate) const WHOLE: u32 = u32::MAX;
}

/// What a request does at the end of a part of its prompt, on a model with breakpoints.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Boundary {
    /// It looks there for an entry that an earlier request wrote.
    pub reads: bool,
    /// It writes an entry that ends there.
    pub writes: bool,
}

impl Boundary {
    /// A breakpoint if `marked`, and else nothing.
    #[inline]
    pub(crate) fn breakpoint(marked: bool) -> Self {
        Self { reads: marked, writes: marked }
    }
}

/// One request, over all its attempts.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// When it was first attempted, or when the priming request that it waited for was.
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
    /// How many of its leading tokens other conversations send too.
    pub(crate) shared_tokens: u32,
    /// The length of its conversation's previous prompt; 0 for none.
    pub(crate) previous_tokens: u32,
    /// It is routed by its `prefix`, since it opens like prompts with which it shares no segment.
    pub(crate) routed_by_prefix: bool,
    /// No later request will send its key.
    pub(crate) last_of_key: bool,
    /// No later request or ping belongs to its conversation.
    pub(super) last_of_conversation: bool,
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

    /// How many turns of its conversation came before it.
    pub fn turn(&self) -> u32 {
        self.conversation.turn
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
