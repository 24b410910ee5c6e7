//! A trace, played as requests.

use super::generated::Conversation;
use super::{Boundary, Request, Segment};
use crate::scenario::{Breakpoint, Config, Load};
use crate::trace::{Inference, Node, Trace};
use crate::units::{Limit, Seed, Time};

pub(super) struct Player<'a> {
    load: &'a Load,
    trace: &'a Trace,
    index: u32,
    seed: Seed,
    text: Seed,
    played: usize,
    /// Retries or pings may send a node after the trace's last use of it.
    may_repeat: bool,
    marks_prefix: bool,
    marks_last: bool,
    keys_kept_apart: bool,
    /// How far a prompt whose opening the log does not show is taken to be a popular one.
    popular_tokens: u32,
}

impl<'a> Player<'a> {
    pub(super) fn new(config: &'a Config, index: usize, trace: &'a Trace, trial: Seed) -> Self {
        let load = &config.loads[index];
        let seed = trial.named(&load.workload.name);
        let hides_openings =
            [Inference::Openings, Inference::PrefixLength].iter().any(|guess| trace.inferred.contains(guess));
        Self {
            load,
            trace,
            index: index as u32,
            seed,
            text: seed.named("text"),
            played: 0,
            may_repeat: config.deployment.is_limited() || load.workload.keep_alive != Limit::None,
            marks_prefix: load.writes_prefix(),
            marks_last: load.workload.breakpoints.contains(&Breakpoint::Last),
            keys_kept_apart: trace.inferred.contains(&Inference::KeysKeptApart),
            popular_tokens: if hides_openings { load.rules.warm_tokens } else { 0 },
        }
    }

    pub(super) fn next_arrival(&self) -> Time {
        self.trace.requests.get(self.played).map_or(Time::NEVER, |request| request.arrival)
    }

    pub(super) fn write(&mut self, request: &mut Request) {
        let (workload, logged) = (&self.load.workload, self.trace.requests[self.played]);
        let conversation = self.seed.child(logged.conversation.into());
        request.seed = conversation.child(self.played as u64);
        request.conversation = Conversation::traced(conversation, logged.conversation, logged.key);
        (request.conversation.turn, request.previous_tokens) = (logged.turn, logged.previous_tokens);
        request.output_tokens =
            workload.max_tokens.get().map_or(logged.output_tokens, |&cap| logged.output_tokens.min(cap));
        (request.arrival, request.workload) = (logged.arrival, self.index);
        (request.input_tokens, request.seen_tokens) = (logged.input_tokens, logged.seen_tokens);
        (request.refusals, request.ping, request.has_sequel, request.last_of_conversation) =
            (0, false, false, false);

        request.segments.clear();
        let (mut index, mut end) = (logged.leaf, logged.input_tokens);
        let (mut shared_tokens, mut opens_with_head) = (self.popular_tokens.min(end), false);
        request.seen_tokens = request.seen_tokens.max(shared_tokens);
        let mut ends_last_block = true;
        while index != Node::ROOT {
            let node = &self.trace.nodes[index as usize];
            (shared_tokens, opens_with_head) =
                (shared_tokens.max(if node.shared { end } else { 0 }), node.head);
            let start = self.trace.nodes.get(node.parent as usize).map_or(0, |parent| parent.end);
            let writes = (self.marks_prefix && node.shared) || (self.marks_last && ends_last_block);
            // The next turn repeats a prompt of blocks only up to its short last one.
            ends_last_block = index == logged.leaf
                && node.last_use as usize == self.played
                && end - start < self.trace.block_tokens
                && self.trace.nodes.get(node.parent as usize).is_some_and(|parent| parent.ends_prompt);
            request.segments.push(Segment {
                id: self.text.child(index.into()),
                tokens: end - start,
                grain: self.trace.block_tokens.max(1),
                last_use: node.last_use as usize == self.played && !self.may_repeat,
                boundary: Boundary { reads: writes || (self.marks_last && node.ends_prompt), writes },
            });
            (index, end) = (node.parent, start);
        }
        request.segments.reverse();
        (request.shared_tokens, request.routed_by_prefix) =
            (shared_tokens, self.keys_kept_apart && opens_with_head);
        request.prefix = match request.segments.first() {
            Some(first) if request.routed_by_prefix => self.seed.child(u64::MAX - u64::from(first.tokens)),
            first => first.map_or(self.text, |segment| segment.id),
        };
        self.played += 1;
    }
}
