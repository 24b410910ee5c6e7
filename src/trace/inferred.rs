//! The trace of a log that does not show its prompts, inferred from conversation ids, lengths and
//! cached counts. What the requests that open a thread find in the cache tells what they share.

use rustc_hash::FxHashMap;

use super::builder::Builder;
use super::prefixes::Prefixes;
use super::turns::{self, Turns};
use super::{Inference, Node};
use crate::logs::{ModelLog, Request};
use crate::units::Time;

/// A hit on other text, unused for this many minutes, means that one of this many openers wrote it.
const IDLE_MINUTES: i64 = 10;
const RECENT_OPENERS: usize = 64;
/// Each trim adds a node to a thread's prompts. After this many, it starts afresh.
const MAX_DEPTH: usize = 64;

pub(super) fn build(log: &ModelLog, given: Option<u32>) -> Builder {
    let (requests, turns) = (&log.requests[..], Turns::new(log));
    let prefixes = Prefixes::find(requests, &turns, given);
    let earlier = turns.earlier(&prefixes.lengths());

    let builder = Builder::new(log, 1);
    let mut tree = Tree { builder, prefixes: &prefixes, by_text: FxHashMap::default(), growing: Vec::new() };
    let mut conversations = turns::count(&turns.groups) as u32;
    for (index, opening) in openings(requests, &earlier, &prefixes).into_iter().enumerate() {
        let (request, group) = (&requests[index], turns.groups[index]);
        let from = match earlier[index] {
            Some(turn) => tree.end_of_turn(turn, &earlier),
            None => tree.shared_text(request, opening),
        };
        let leaf = tree.grow(from, index as u32, request.input_tokens);
        conversations += u32::from(group == 0 && earlier[index].is_none());
        let joined = earlier[index].map(|turn| tree.builder.trace.requests[turn as usize].conversation);
        tree.builder.send(request, leaf, if group != 0 { group } else { joined.unwrap_or(conversations) });
    }

    let mut builder = tree.builder;
    let (inferred, notes) = (&mut builder.trace.inferred, &mut builder.trace.notes);
    let (inference, note) = prefixes.describe();
    inferred.extend(inference);
    notes.push(note);
    if prefixes.differ_by_key {
        inferred.push(Inference::KeysKeptApart);
        notes.push(Inference::KeysKeptApart.sentence().to_owned());
    }
    let later_turns = earlier.iter().flatten().count();
    let repeats =
        format!("An earlier turn is taken to be repeated in {later_turns} of {} requests", requests.len());
    let has_hits = requests.iter().any(|request| request.cached_tokens() > Some(0));
    match turns.source {
        _ if later_turns == 0 => {
            let shows_nothing = inference == Some(Inference::Openings) && !has_hits;
            inferred.extend(shows_nothing.then_some(Inference::NothingShared));
        }
        Some(source) => notes.push(format!("{repeats}, going by the {source}.")),
        None => {
            inferred.push(Inference::Conversations);
            notes.push(format!(
                "{repeats}, which found its length cached. A later turn that missed looks like a new \
                 conversation, so gains from other keys or retention are understated."
            ));
        }
    }
    builder
}

/// How much shared text each opener starts with. A hit tells. A miss gets the text that a later hit
/// shows it to have written, else its named prefix, else the prefix of its key, else that of the
/// prompts most like it.
fn openings(requests: &[Request], earlier: &[Option<u32>], prefixes: &Prefixes) -> Vec<u32> {
    let openers = || requests.iter().enumerate().filter(|(index, _)| earlier[*index].is_none());
    let mut prefix_of_key = FxHashMap::default();
    for (_, request) in openers().filter(|(_, request)| request.key != 0) {
        if let Some(prefix) = request.cached_tokens().filter(|cached| prefixes.unnamed.contains_key(cached)) {
            prefix_of_key.entry(request.key).or_insert(prefix);
        }
    }
    let mut lengths = vec![0; requests.len()];
    // Each key's openers so far, as a list: its last, and the one before each.
    let (mut last, mut before) = (FxHashMap::default(), vec![None; requests.len()]);
    let mut last_uses = FxHashMap::default();
    for (index, request) in openers() {
        let Request { key, prefix: name, input_tokens: input, arrival, .. } = *request;
        before[index] = last.insert((key, name), index as u32);
        let likely = || {
            let nearest = prefixes.unnamed.range(..=input).min_by_key(|(_, typical)| typical.abs_diff(input));
            prefix_of_key.get(&key).filter(|length| **length <= input).or(nearest.map(|(length, _)| length))
        };
        let known = (name != 0 || prefixes.given.is_some()).then(|| prefixes.within(request, input));
        let found = request.cached_tokens().filter(|cached| *cached > known.unwrap_or(0));
        lengths[index] = found.or(known).or_else(|| likely().copied()).unwrap_or(0);
        if let Some(length) = found.filter(|length| !prefixes.has(request, *length))
            && last_uses
                .insert((key, name, length), arrival)
                .is_none_or(|used| arrival - used > Time::MINUTE * IDLE_MINUTES)
        {
            let recent = std::iter::successors(before[index], |index| before[*index as usize]);
            let could_write = |&index: &usize| {
                (requests[index].cached_tokens().unwrap_or(0) + 1..=requests[index].input_tokens)
                    .contains(&length)
                    && prefixes.has(request, lengths[index])
            };
            let writers = recent.take(RECENT_OPENERS).map(|index| index as usize).filter(could_write);
            if let Some(writer) = writers.min_by_key(|&index| requests[index].input_tokens) {
                lengths[writer] = length;
            }
        }
    }
    lengths
}

/// The tree of prompts as it is put together.
struct Tree<'a> {
    builder: Builder,
    prefixes: &'a Prefixes,
    /// The nodes that threads start from, by key, name of the prefix, and length.
    by_text: FxHashMap<(u32, u32, u32), u32>,
    /// For each node that is the growing end of a thread: the latest request in it.
    growing: Vec<Option<u32>>,
}

impl Tree<'_> {
    /// The node in which the first `length` tokens of an opener end. Text beyond its prefix, such as
    /// a document, belongs to its key.
    fn shared_text(&mut self, request: &Request, length: u32) -> u32 {
        if length == 0 {
            return Node::ROOT;
        }
        let prefix = self.prefixes.within(request, length);
        let is_prefix = prefix == length;
        let is_common = is_prefix && (request.prefix != 0 || !self.prefixes.differ_by_key);
        let text = (if is_common { 0 } else { request.key }, request.prefix, length);
        if let Some(node) = self.by_text.get(&text) {
            return *node;
        }
        let parent = self.shared_text(request, if is_prefix { 0 } else { prefix });
        let node = self.builder.extend(parent, length);
        self.builder.trace.nodes[node as usize].head = is_prefix;
        self.by_text.insert(text, node);
        node
    }

    /// The node that ends with the prompt of request number `turn`. Where its thread has since gone
    /// further, the later turns move to a branch.
    fn end_of_turn(&mut self, turn: u32, earlier: &[Option<u32>]) -> u32 {
        let (mut node, length) = {
            let request = &self.builder.trace.requests[turn as usize];
            (request.leaf, request.input_tokens)
        };
        let latest = self.growing.get(node as usize).copied().flatten();
        if latest == Some(turn) {
            return node;
        }
        if latest.is_some() {
            self.growing[node as usize] = None;
            let end = std::mem::replace(&mut self.builder.trace.nodes[node as usize].end, length);
            let branch = self.builder.extend(node, end);
            self.builder.trace.nodes[branch as usize].ends_prompt = true;
            let turns = std::iter::successors(latest, |later| earlier[*later as usize]);
            for later in turns.take_while(|later| *later != turn) {
                let request = &mut self.builder.trace.requests[later as usize];
                request.leaf = if request.input_tokens > length { branch } else { node };
            }
        }
        let parent = |node: u32| self.builder.trace.nodes.get(node as usize).map(|node| node.parent);
        while self.builder.end(node) > length {
            node = parent(node).unwrap_or(Node::ROOT);
        }
        let is_too_deep = std::iter::successors(Some(node), |node| parent(*node)).nth(MAX_DEPTH).is_some();
        if is_too_deep { Node::ROOT } else { node }
    }

    /// Carries `node` on to the `length` of request number `index`, in place if only its thread sends it.
    fn grow(&mut self, node: u32, index: u32, length: u32) -> u32 {
        if let Some(Some(latest)) = self.growing.get_mut(node as usize) {
            (*latest, self.builder.trace.nodes[node as usize].end) = (index, length);
            return node;
        }
        let leaf = self.builder.extend(node, length);
        if leaf != node {
            self.growing.resize(leaf as usize, None);
            self.growing.push(Some(index));
        }
        leaf
    }
}
