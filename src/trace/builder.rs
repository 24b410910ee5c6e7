//! A trace under construction: its tree and requests are known, but not yet who sent what first.

use rustc_hash::FxHashMap;

use super::{Node, Trace, TraceRequest};
use crate::logs::{Event, ModelLog, Request};

pub(super) struct Builder {
    /// A parent comes before its children.
    pub(super) trace: Trace,
}

impl Builder {
    pub(super) fn new(log: &ModelLog, block_tokens: u32) -> Self {
        let requests = Vec::with_capacity(log.requests.len());
        Self { trace: Trace { requests, block_tokens, ..Trace::default() } }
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
        self.trace.nodes.push(Node {
            parent,
            end,
            last_use: 0,
            shared: false,
            head: false,
            ends_prompt: false,
        });
        self.trace.nodes.len() as u32 - 1
    }

    #[inline]
    pub(super) fn send(&mut self, request: &Request, leaf: u32, conversation: u32) {
        let Request { arrival, input_tokens, output_tokens, key, .. } = *request;
        self.trace.nodes[leaf as usize].ends_prompt = true;
        self.trace.requests.push(TraceRequest {
            arrival,
            leaf,
            input_tokens,
            output_tokens,
            conversation,
            key,
            ..TraceRequest::default()
        });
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

    /// Numbers the turns of each conversation. A reset starts the count again.
    pub(super) fn number_turns(&mut self, log: &ModelLog) {
        let most = self.trace.requests.iter().map(|request| request.conversation).max().unwrap_or(0);
        // For each conversation: the number of its next turn, and the length of its latest.
        let mut latest = vec![(0, 0); most as usize + 1];
        for (request, logged) in self.trace.requests.iter_mut().zip(&log.requests) {
            let latest = &mut latest[request.conversation as usize];
            (request.turn, request.previous_tokens) =
                if logged.event == Event::Reset { (0, 0) } else { *latest };
            *latest = (request.turn + 1, request.input_tokens);
        }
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
