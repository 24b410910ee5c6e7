//! The trace of a log that shows its prompts, as block ids or as text.

use super::Node;
use super::draft::Draft;
use crate::logs::ModelLog;

/// A head is sent by at least this share of requests...
const NEARLY_ALL: f64 = 0.9;
/// ...or has this many different continuations, as each of several system prompts would: fewer
/// if it opens the prompt, where no conversation has many.
const MANY_BRANCHES: u32 = 64;
const MANY_OPENING_BRANCHES: u32 = 8;

const UNSENT: u32 = u32::MAX - 1;

pub(super) fn draft(log: &ModelLog) -> Draft {
    let mut draft = tree(log);
    mark_heads(&mut draft);
    let notes = &mut draft.trace.notes;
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
    let count = join_conversations(&mut draft, logged);
    if !logged {
        draft.trace.notes.push(format!(
            "Conversations are inferred, {count} in all: a request joins the one that introduced the last block that it repeats."
        ));
    }
    draft
}

/// Copies the log's tree in order of first use, with lengths in tokens.
fn tree(log: &ModelLog) -> Draft {
    let prompts = &log.prompts;
    let mut draft = Draft::new(log, if prompts.is_text { 128 } else { prompts.block });
    draft.trace.nodes.reserve(prompts.nodes.len());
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
        while draft.end(leaf) > request.input_tokens {
            leaf = draft.trace.nodes[leaf as usize].parent;
        }
        // The tokens that are left are spread evenly over the text that is new. With block ids
        // both are the same, and nothing moves.
        let (start, length) = (prompts.nodes[seen].end, prompts.nodes[request.prompt as usize].end);
        let (base, left) = (draft.end(leaf), u64::from(request.input_tokens - draft.end(leaf)));
        let whole = u64::from(length - start);
        while let Some(node) = unsent.pop() {
            let part = u64::from(prompts.nodes[node].end - start);
            let share = if left == whole { part } else { left * part / whole };
            leaf = draft.extend(leaf, base + share as u32);
            placed[node] = leaf;
        }
        leaf = draft.extend(leaf, request.input_tokens);
        draft.send(request, leaf, request.conversation);
        // The next turn repeats this prompt up to its short last block.
        let before = prompts.nodes[request.prompt as usize].parent as usize;
        if before != 0
            && prompts.nodes[before].end == length - length % prompts.block
            && let Some(node) = draft.trace.nodes.get_mut(placed[before] as usize)
        {
            node.ends_prompt = true;
        }
    }
    draft
}

fn mark_heads(draft: &mut Draft) {
    let nodes = &draft.trace.nodes;
    let (mut senders, mut branches) = (vec![0_u32; nodes.len()], vec![0_u32; nodes.len()]);
    draft.trace.requests.iter().for_each(|request| senders[request.leaf as usize] += 1);
    let nearly_all = (NEARLY_ALL * draft.trace.requests.len() as f64).max(2.0);
    for (index, node) in nodes.iter().enumerate().rev() {
        let many = if node.parent == Node::ROOT { MANY_OPENING_BRANCHES } else { MANY_BRANCHES };
        draft.heads[index] |= f64::from(senders[index]) >= nearly_all || branches[index] >= many;
        if node.parent != Node::ROOT {
            let parent = node.parent as usize;
            senders[parent] += senders[index];
            branches[parent] += 1;
            draft.heads[parent] |= draft.heads[index];
        }
    }
}

/// Gives a conversation to each request that has no `logged` one, and says how many it started.
fn join_conversations(draft: &mut Draft, logged: bool) -> u32 {
    let requests = &mut draft.trace.requests;
    let first =
        if logged { requests.iter().map(|request| request.conversation).max().unwrap_or(0) + 1 } else { 0 };
    let mut next = first;
    // Nodes are in order of first use, so those that have an owner are those already sent.
    let mut owners: Vec<u32> = Vec::with_capacity(draft.trace.nodes.len());
    for request in requests {
        let mut seen = request.leaf;
        while seen != Node::ROOT && seen as usize >= owners.len() {
            seen = draft.trace.nodes[seen as usize].parent;
        }
        if !logged || request.conversation == 0 {
            let joined = owners.get(seen as usize).filter(|_| !draft.heads[seen as usize]).copied();
            request.conversation = joined.unwrap_or(next);
            next += u32::from(joined.is_none());
        }
        owners.resize(owners.len().max(request.leaf as usize + 1), request.conversation);
    }
    next - first
}
