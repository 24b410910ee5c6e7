//! The trace of a log that shows its prompts, as block ids or as text.

use super::Node;
use super::builder::Builder;
use crate::logs::ModelLog;

/// A head is sent by at least this share of requests...
const NEARLY_ALL: f64 = 0.9;
/// ...or has this many different continuations, as each of several system prompts would: fewer
/// if it opens the prompt, where no conversation has many.
const MANY_BRANCHES: u32 = 64;
const MANY_OPENING_BRANCHES: u32 = 8;

const UNSENT: u32 = u32::MAX - 1;

pub(super) fn build(log: &ModelLog) -> Builder {
    let mut builder = tree(log);
    mark_heads(&mut builder);
    let notes = &mut builder.trace.notes;
    if log.prompts.is_text {
        notes.push(
            "Prefixes come from the prompts' text; their lengths in tokens are estimated from its bytes."
                .to_owned(),
        );
    }
    if let hidden @ 1.. = log.without_prompt {
        notes.push(format!(
            "Requests that show no whole prompt are taken to share nothing: {hidden} of {}.",
            log.requests.len()
        ));
    }
    let logged = log.has_conversations();
    let count = join_conversations(&mut builder, logged);
    if !logged {
        builder.trace.notes.push(format!(
            "Conversations are inferred, {count} in all: a request joins the one that introduced the last block that it repeats."
        ));
    }
    builder
}

/// Copies the log's tree in order of first use, with lengths in tokens.
fn tree(log: &ModelLog) -> Builder {
    let prompts = &log.prompts;
    let mut builder = Builder::new(log, if prompts.is_text { 1 } else { prompts.block });
    builder.trace.nodes.reserve(prompts.nodes.len());
    let mut placed = vec![UNSENT; prompts.nodes.len()];
    placed[0] = Node::ROOT;
    let mut unsent = Vec::new();
    for request in &log.requests {
        let mut seen = request.prompt as usize;
        while placed[seen] == UNSENT {
            unsent.push(seen);
            seen = prompts.nodes[seen].parent as usize;
        }
        let mut leaf = placed[seen];
        // Estimates from text can put a shared part beyond the end of a prompt that has it.
        while builder.end(leaf) > request.input_tokens {
            leaf = builder.trace.nodes[leaf as usize].parent;
        }
        // The tokens that are left are spread evenly over the text that is new. With block ids
        // both are the same, and nothing moves.
        let (start, length) = (prompts.nodes[seen].end, prompts.nodes[request.prompt as usize].end);
        let (base, left) = (builder.end(leaf), u64::from(request.input_tokens - builder.end(leaf)));
        let whole = u64::from(length - start);
        while let Some(node) = unsent.pop() {
            let part = u64::from(prompts.nodes[node].end - start);
            let share = if left == whole { part } else { left * part / whole };
            leaf = builder.extend(leaf, base + share as u32);
            placed[node] = leaf;
        }
        leaf = builder.extend(leaf, request.input_tokens);
        builder.send(request, leaf, request.conversation);
        // The next turn repeats this prompt up to its short last block.
        let before = prompts.nodes[request.prompt as usize].parent as usize;
        if before != 0
            && prompts.nodes[before].end == length - length % prompts.block
            && let Some(node) = builder.trace.nodes.get_mut(placed[before] as usize)
        {
            node.ends_prompt = true;
        }
    }
    builder
}

fn mark_heads(builder: &mut Builder) {
    let nodes = &mut builder.trace.nodes;
    let (mut senders, mut branches) = (vec![0_u32; nodes.len()], vec![0_u32; nodes.len()]);
    builder.trace.requests.iter().for_each(|request| senders[request.leaf as usize] += 1);
    let nearly_all = (NEARLY_ALL * builder.trace.requests.len() as f64).max(2.0);
    for index in (0..nodes.len()).rev() {
        let node = nodes[index];
        let many = if node.parent == Node::ROOT { MANY_OPENING_BRANCHES } else { MANY_BRANCHES };
        nodes[index].head |= f64::from(senders[index]) >= nearly_all || branches[index] >= many;
        if node.parent != Node::ROOT {
            let parent = node.parent as usize;
            senders[parent] += senders[index];
            branches[parent] += 1;
            nodes[parent].head |= nodes[index].head;
        }
    }
}

/// Gives a conversation to each request that has no `logged` one, and says how many it started.
fn join_conversations(builder: &mut Builder, logged: bool) -> u32 {
    let requests = &mut builder.trace.requests;
    let first =
        if logged { requests.iter().map(|request| request.conversation).max().unwrap_or(0) + 1 } else { 0 };
    let mut next = first;
    // Nodes are in order of first use, so those that have an owner are those already sent.
    let mut owners: Vec<u32> = Vec::with_capacity(builder.trace.nodes.len());
    for request in requests {
        let mut seen = request.leaf;
        while seen != Node::ROOT && seen as usize >= owners.len() {
            seen = builder.trace.nodes[seen as usize].parent;
        }
        if !logged || request.conversation == 0 {
            let joined =
                owners.get(seen as usize).filter(|_| !builder.trace.nodes[seen as usize].head).copied();
            request.conversation = joined.unwrap_or(next);
            next += u32::from(joined.is_none());
        }
        owners.resize(owners.len().max(request.leaf as usize + 1), request.conversation);
    }
    next - first
}
