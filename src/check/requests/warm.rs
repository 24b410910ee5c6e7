//! What each request would read from a warm cache.
//!
//! A sample starts cold for each key and family, as production does only once. So the first request of
//! each is given what later conversations read as they opened or, with none to go by, what they would.

use rustc_hash::{FxHashMap, FxHashSet};

use super::analysis::Analysis;
use super::cost::mean;
use super::prompt::Role;
use super::{cause, keys};
use crate::check::key::UUID;

/// The tokens that open a message, before its text.
const FRAME_TOKENS: u32 = 4;

pub(super) struct Warm {
    pub(super) reads: Vec<u32>,
    /// The requests that open the only conversation of a key and family, so that their reads are inferred.
    pub(super) inferred: Vec<usize>,
    /// How many requests have a key that serves one conversation.
    pub(super) with_conversation_key: usize,
}

impl Warm {
    /// `per_call` are the keys that are new on every call.
    pub(super) fn new(analysis: &Analysis, per_call: &FxHashSet<&str>) -> Self {
        let traffic = analysis.traffic;
        let key = |request: usize| traffic.scope(&traffic.requests[request]);
        let mut groups: FxHashMap<_, (usize, Vec<u32>)> = FxHashMap::default();
        let mut family_reads: FxHashMap<usize, Vec<u32>> = FxHashMap::default();
        for request in analysis.requests().filter(|&at| !key(at).is_some_and(|key| per_call.contains(key))) {
            let (family, read) = (analysis.family[request], analysis.played[request].read);
            let (first, later_reads) = groups.entry((key(request), family)).or_insert((request, Vec::new()));
            if request != *first && analysis.is_opening(request) {
                later_reads.push(read);
                family_reads.entry(family).or_default().push(read);
            }
        }
        let family_means: FxHashMap<_, _> =
            family_reads.into_iter().map(|(family, reads)| (family, mean(&reads))).collect();
        // Several prompts that each appear once under a key may well be made anew for each conversation.
        let mut unrepeated_prompts: FxHashMap<Option<&str>, usize> = FxHashMap::default();
        for (key, _) in groups.keys().filter(|(_, family)| !family_means.contains_key(family)) {
            *unrepeated_prompts.entry(*key).or_default() += 1;
        }

        let conversation_keys = keys::of_one_conversation(analysis);
        let is_conversation_key = |key: Option<&str>| key.is_some_and(|key| conversation_keys.contains(key));
        let mut reads: Vec<u32> = analysis.played.iter().map(|played| played.read).collect();
        let mut inferred = Vec::new();
        for ((key, family), (first, later_reads)) in groups {
            let read = match family_means.get(&family) {
                _ if !later_reads.is_empty() => mean(&later_reads),
                _ if is_conversation_key(key) => 0,
                Some(&under_other_keys) => under_other_keys,
                None if unrepeated_prompts[&key] > 1 => 0,
                None => read_of(analysis, first, fixed_tokens(analysis, first)),
            };
            reads[first] = read.min(traffic.usable(analysis.prompt(first).tokens)).max(reads[first]);
            inferred.extend(later_reads.is_empty().then_some(first));
        }
        let with_conversation_key = analysis.requests().filter(|&at| is_conversation_key(key(at))).count();
        Self { reads, inferred, with_conversation_key }
    }

    /// What a request would read if every conversation shared all that comes before its question.
    pub(super) fn read_at_best(&self, analysis: &Analysis, request: usize) -> u32 {
        if !analysis.is_opening(request) {
            return self.reads[request];
        }
        let shared = analysis.prompt(request).tokens_in(analysis.intended_blocks(request));
        read_of(analysis, request, shared + FRAME_TOKENS).max(self.reads[request])
    }
}

/// What another conversation would read if it shared this many of a request's tokens.
fn read_of(analysis: &Analysis, request: usize, shared: u32) -> u32 {
    let (traffic, prompt) = (analysis.traffic, analysis.prompt(request));
    if !traffic.matching().at_breakpoints || prompt.is_partial {
        return traffic.usable(shared.min(prompt.tokens));
    }
    let entry = analysis.played[request].writes.iter().rfind(|write| write.end_tokens <= shared);
    traffic.usable(entry.map_or(0, |write| write.end_tokens))
}

/// The length of the tools and instructions that open a request, up to a time or a UUID in the latter.
fn fixed_tokens(analysis: &Analysis, request: usize) -> u32 {
    let prompt = analysis.prompt(request);
    let end = prompt.opening_blocks(Role::Instructions);
    let suspect = (prompt.opening_blocks(Role::Tool)..end).find_map(|block| {
        let text = analysis.pieces.text(&prompt.pieces[prompt.pieces_in(block)..prompt.pieces_in(block + 1)]);
        let time = cause::present_time(&text).map(|(at, _)| at);
        let at = time.into_iter().chain(UUID.find(&text).map(|id| id.start())).min()?;
        Some(prompt.tokens_in(block) + analysis.pieces.counter.count(&text[..at]))
    });
    suspect.unwrap_or(prompt.tokens_in(end) + FRAME_TOKENS)
}
