//! Keep-alive pings.
//!
//! The client cannot know that a conversation is over, so it pings until its patience runs out.

use rustc_hash::FxHashMap;

use super::{Request, Segment};
use crate::scenario::KeepAlive;
use crate::units::{Seed, Time};

/// A prompt that is being kept warm.
struct Watch {
    ping: Request,
    every: Time,
    due: Time,
    last_due: Time,
}

#[derive(Default)]
pub(super) struct Pinger(FxHashMap<Seed, Watch>);

impl Pinger {
    /// Notes a real request. Returns what it should be woken for, unless that is already arranged.
    ///
    /// What is kept warm is the part of the prompt that can be sent again. That is the whole of a
    /// conversation's, or else the shared prefix under this key.
    pub(super) fn note(&mut self, request: &Request, pings: KeepAlive) -> Option<Seed> {
        let mut ping = Request { output_tokens: 1, ping: true, has_sequel: false, ..request.clone() };
        ping.segments.retain(|segment| !segment.last_use);
        ping.input_tokens = ping.segments.iter().map(|segment| segment.tokens).sum();
        ping.seen_tokens = ping.input_tokens;
        let deepest = ping.segments.last()?;
        // A conversation's latest prompt replaces its earlier ones.
        let owner = if deepest.grain == Segment::WHOLE { deepest.id } else { request.conversation.thread() };
        let target = owner.child(request.key.number());
        let (due, last_due) = (request.arrival + pings.every, request.arrival + pings.patience);
        self.0.insert(target, Watch { ping, every: pings.every, due, last_due }).is_none().then_some(target)
    }

    /// Whether a ping is due, which it writes into `request`, and when to be woken next.
    pub(super) fn wake(&mut self, target: Seed, now: Time, request: &mut Request) -> (bool, Option<Time>) {
        let Some(watch) = self.0.get_mut(&target) else { return (false, None) };
        let send = now >= watch.due;
        if send {
            watch.ping.seed = watch.ping.seed.child(1);
            *request = Request { arrival: now, ..watch.ping.clone() };
            watch.due = now + watch.every;
        }
        let again = Some(watch.due).filter(|&due| due <= watch.last_due);
        if again.is_none() {
            self.0.remove(&target);
        }
        (send, again)
    }
}
