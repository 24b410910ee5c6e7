//! A trace under construction: its tree and requests are known, but not yet who sent what first.

use rustc_hash::FxHashMap;

use super::{Node, Trace, TraceRequest};
use crate::logs::{ModelLog, Request};
use crate::units::Time;
use crate::{Error, Result};

const MAX_REQUESTS: u64 = 50_000_000;

pub(super) struct Draft {
    /// A parent comes before its children.
    pub(super) trace: Trace,
    /// Whether each node is part of a head: a prompt's opening that belongs to no one conversation.
    pub(super) heads: Vec<bool>,
}

impl Draft {
    pub(super) fn new(log: &ModelLog, block_tokens: u32) -> Self {
        let requests = Vec::with_capacity(log.requests.len());
        Self { trace: Trace { requests, block_tokens, ..Trace::default() }, heads: Vec::new() }
    }

    /// Tokens from the start of a prompt to the end of a node; 0 for the root.
    #[inline]
    pub(super) fn end(&self, node: u32) -> u32 {
        self.trace.nodes.get(node as usize).map_or(0, |node| node.end)
    }

    /// The node that carries `parent` on to `end`, which is `parent` itself if it gets there.
    #[inline]
    pub(super) fn extend(&mut self, parent: u32, end: u32) -> u32 {
        if end <= self.end(parent) {
            return parent;
        }
        self.trace.nodes.push(Node { parent, end, last_use: 0, shared: false, ends_prompt: false });
        self.heads.push(false);
        self.trace.nodes.len() as u32 - 1
    }

    #[inline]
    pub(super) fn send(&mut self, request: &Request, leaf: u32, conversation: u32) {
        let Request { arrival, input_tokens, output_tokens, key, .. } = *request;
        self.trace.nodes[leaf as usize].ends_prompt = true;
        let request =
            TraceRequest { arrival, leaf, input_tokens, seen_tokens: 0, output_tokens, conversation, key };
        self.trace.requests.push(request);
    }

    /// Deployments share no cache, and neither do keys: each pair of the two becomes a logged key.
    pub(super) fn separate_deployments(&mut self, log: &ModelLog) {
        let deployments = log.requests.iter().map(|request| request.deployment).max().unwrap_or(0);
        if deployments < 2 {
            return;
        }
        let mut keys = FxHashMap::default();
        for (request, logged) in self.trace.requests.iter_mut().zip(&log.requests) {
            let next = keys.len() as u32 + 1;
            request.key = *keys.entry((logged.key, logged.deployment)).or_insert(next);
        }
        self.trace.notes.push(format!(
            "The log has {deployments} deployments. The logged keys keep their caches apart; \
             any other key is simulated as if they were one."
        ));
    }

    /// Multiplies the traffic. Each copy has the same heads, and the same keys where conversations
    /// share them; the rest is its own. It is shifted by under a minute, which keeps peaks as
    /// peaks and idle gaps as they were.
    pub(super) fn overlay(&mut self, copies: u32) -> Result<()> {
        if copies <= 1 {
            return Ok(());
        }
        let originals = self.trace.requests.clone();
        if originals.len() as u64 * u64::from(copies) > MAX_REQUESTS {
            let message =
                format!("{copies} copies of {} requests are over the limit of 50 million", originals.len());
            return Err(Error::new(message).help("take fewer copies, or a shorter log"));
        }
        let count = |number: fn(&TraceRequest) -> u32| originals.iter().map(number).max().unwrap_or(0) + 1;
        let (conversations, keys) = (count(|request| request.conversation), count(|request| request.key));
        let mut owners = vec![None; keys as usize];
        let mut is_common = vec![false; keys as usize];
        for request in &originals {
            let owner = *owners[request.key as usize].get_or_insert(request.conversation);
            is_common[request.key as usize] |= request.key == 0 || owner != request.conversation;
        }
        let span = originals.last().map_or(Time::ZERO, |last| last.arrival);
        let nodes = self.trace.nodes.len();
        for copy in 1..copies {
            let mut twins: Vec<u32> = Vec::with_capacity(nodes);
            for index in 0..nodes {
                let node = self.trace.nodes[index];
                twins.push(if self.heads[index] { index } else { self.trace.nodes.len() } as u32);
                if !self.heads[index] {
                    let parent = twins.get(node.parent as usize).copied().unwrap_or(Node::ROOT);
                    self.trace.nodes.push(Node { parent, ..node });
                }
            }
            // Steps of the golden ratio never line copies up, even in paced traffic.
            let shift = Time::from_secs(
                (f64::from(copy) * 0.618_033_988_75).fract() * (span.secs() / 20.0).min(60.0),
            );
            self.trace.requests.extend(originals.iter().map(|request| TraceRequest {
                arrival: request.arrival + shift,
                leaf: twins[request.leaf as usize],
                conversation: request.conversation + copy * conversations,
                key: request.key + if is_common[request.key as usize] { 0 } else { copy * keys },
                ..*request
            }));
        }
        self.trace.requests.sort_by_key(|request| request.arrival);
        self.trace
            .notes
            .push(format!("{copies} copies of the log are overlaid, each with conversations of its own."));
        Ok(())
    }

    /// Works out what each request repeats, and who uses each node.
    pub(super) fn finish(self) -> Trace {
        let mut trace = self.trace;
        let nodes = &mut trace.nodes;
        // For each node: how far it has been sent, and by which conversation first.
        let mut sent = vec![(0, 0); nodes.len()];
        for (index, request) in trace.requests.iter_mut().enumerate() {
            nodes[request.leaf as usize].last_use = index as u32;
            let mut at = request.leaf as usize;
            while let Some(first @ (0, _)) = sent.get_mut(at) {
                *first = (nodes[at].end.min(request.input_tokens), request.conversation);
                at = nodes[at].parent as usize;
            }
            let Some((reach, owner)) = sent.get_mut(at) else { continue };
            request.seen_tokens = request.input_tokens.min(*reach);
            *reach = nodes[at].end.min(request.input_tokens).max(*reach);
            if *owner != request.conversation {
                while let Some(node) = nodes.get_mut(at).filter(|node| !node.shared) {
                    node.shared = true;
                    at = node.parent as usize;
                }
            }
        }
        for index in (0..nodes.len()).rev() {
            let Node { parent, last_use, .. } = nodes[index];
            if let Some(parent) = nodes.get_mut(parent as usize) {
                parent.last_use = parent.last_use.max(last_use);
            }
        }
        trace
    }
}
