//! Plays requests, in order, through one cache that forgets nothing.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::matches::{self, Match};
use super::pieces::Pieces;
use super::prompt::Role;
use super::traffic::{Depth, SentRequest, Traffic};
use crate::engine::matching::Breakpoints;

/// What one request gets. Each of its matches is held to more than the last, so none is longer.
#[derive(Default)]
pub(super) struct Played {
    /// Its longest match with any earlier prompt.
    pub(super) text: Option<Match>,
    /// The tokens that match among requests with its settings.
    pub(super) same_settings: u32,
    /// The tokens that match among those with its key too.
    pub(super) same_key: u32,
    /// The tokens that it reads from the cache.
    pub(super) read: u32,
    /// Where its entries end, in order.
    pub(super) writes: Vec<Write>,
    /// The longest entry of its prompt that was there, whether or not it looked for it.
    pub(super) longest_entry: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Write {
    pub(super) end_tokens: u32,
    pub(super) retention: usize,
}

pub(super) fn play(traffic: &Traffic, pieces: &Pieces) -> Vec<Played> {
    let requests = &traffic.requests;
    let text = matches::longest(requests, pieces, |_| ());
    let text_tokens = lengths(&text);
    let same_settings = under_settings(traffic, pieces, &text_tokens, |_| ());
    let same_key = if varies(requests, |request| traffic.scope(request)) {
        let by_key = lengths(&matches::longest(requests, pieces, |request| traffic.scope(request)));
        under_settings(traffic, pieces, &by_key, |request| traffic.scope(request))
    } else {
        same_settings.clone()
    };
    let mut entries = FxHashSet::default();
    let serve = |(index, request): (usize, &SentRequest)| {
        let mut played = Played {
            text: text[index],
            same_settings: same_settings[index],
            same_key: same_key[index],
            ..Played::default()
        };
        // The breakpoints of a partial prompt are with the provider, so it is given the benefit of the doubt.
        if traffic.matching().at_breakpoints && !request.prompt.is_partial {
            serve_at_breakpoints(traffic, request, &mut entries, &mut played);
        } else {
            let mut matching = traffic.matching();
            matching.at_breakpoints = false;
            played.read = matching.read(played.same_key, std::iter::empty());
            let end_tokens = matching.stored(request.prompt.tokens, std::iter::empty());
            played.writes.push(Write { end_tokens, retention: request.caching.retention });
        }
        played
    };
    requests.iter().enumerate().map(serve).collect()
}

fn lengths(matches: &[Option<Match>]) -> Vec<u32> {
    matches.iter().map(|found| found.map_or(0, |found| found.tokens)).collect()
}

fn varies<'a, T: PartialEq>(requests: &'a [SentRequest], value: impl Fn(&'a SentRequest) -> T) -> bool {
    requests.iter().any(|request| value(request) != value(&requests[0]))
}

/// Shortens each group's `longest` matches, so that none runs past a setting that differs.
fn under_settings<'a, G: Hash + Eq>(
    traffic: &'a Traffic,
    pieces: &Pieces,
    longest: &[u32],
    group: impl Fn(&'a SentRequest) -> G,
) -> Vec<u32> {
    let (requests, mut longest) = (&traffic.requests, longest.to_vec());
    for depth in Depth::ALL {
        if !varies(requests, |request| traffic.settings_to(request, depth)) {
            continue;
        }
        let agreeing = matches::longest(requests, pieces, |request| {
            (group(request), traffic.settings_to(request, depth))
        });
        for ((tokens, agreeing), SentRequest { prompt, .. }) in
            longest.iter_mut().zip(lengths(&agreeing)).zip(requests)
        {
            *tokens = (*tokens).min(prompt.tokens_in(depth.blocks(prompt))).max(agreeing);
        }
    }
    longest
}

fn serve_at_breakpoints(
    traffic: &Traffic,
    request: &SentRequest,
    entries: &mut FxHashSet<u64>,
    played: &mut Played,
) {
    let (matching, prompt, caching) = (traffic.matching(), &request.prompt, &request.caching);
    let breakpoints = Breakpoints {
        ends_message: prompt.blocks.iter().map(|block| block.ends_message).collect(),
        marked: caching.marked.iter().map(|marked| marked.block).collect(),
        implicit: caching.implicit,
        instructions_end: prompt.opening_blocks(Role::Instructions).checked_sub(1),
    };
    let boundaries = breakpoints.boundaries(&traffic.rules, &traffic.model.api);
    let names = entry_names(traffic, request);
    let length = |block: usize| prompt.tokens_in(block + 1) - prompt.tokens_in(block);
    let blocks = 0..prompt.blocks.len();

    let is_held = |block: usize| entries.contains(&names[block]);
    played.longest_entry =
        blocks.clone().rfind(|&block| is_held(block)).map_or(0, |block| prompt.tokens_in(block + 1));
    let found = blocks.clone().map(|block| (length(block), boundaries[block].reads && is_held(block)));
    played.read = matching.read(played.longest_entry, found);

    for block in blocks.filter(|&block| boundaries[block].writes) {
        let end_tokens = prompt.tokens_in(block + 1);
        if matching.stored(end_tokens, std::iter::once((end_tokens, boundaries[block]))) > 0 {
            let marked = caching.marked.iter().rfind(|marked| marked.block == block);
            let retention = marked.map_or(caching.retention, |marked| marked.retention);
            played.writes.push(Write { end_tokens, retention });
            entries.insert(names[block]);
        }
    }
}

/// For each block, a hash of all that an entry which ends there must match: key, settings and text.
fn entry_names(traffic: &Traffic, request: &SentRequest) -> Vec<u64> {
    let prompt = &request.prompt;
    let settings = Depth::ALL.map(|depth| (depth.blocks(prompt), traffic.settings_to(request, depth)));
    let (mut text, mut start) = (FxBuildHasher.hash_one(traffic.scope(request)), 0);
    let name = |(index, end): (usize, usize)| {
        let ids = &prompt.pieces[std::mem::replace(&mut start, end)..end];
        text = ids.iter().fold(text, |text, id| FxBuildHasher.hash_one((text, id)));
        FxBuildHasher
            .hash_one((text, settings.iter().rfind(|(before, _)| *before <= index).map(|(_, values)| values)))
    };
    prompt.blocks.iter().map(|block| block.end_pieces).enumerate().map(name).collect()
}
