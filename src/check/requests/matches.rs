//! For each request, the earlier one whose prompt starts most like its own.

use std::collections::BTreeMap;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::pieces::Pieces;
use super::tokens::alike;
use super::traffic::SentRequest;

/// How far a prompt starts like that of another request.
#[derive(Clone, Copy)]
pub(super) struct Match {
    pub(super) other: usize,
    /// The whole pieces that they share.
    pub(super) pieces: usize,
    /// The tokens that they share, which may reach into the next piece.
    pub(super) tokens: u32,
}

/// Only requests of one group match. A group's prompts form a tree, in which each branches off an
/// earlier one.
pub(super) fn longest<'a, G: Hash + Eq>(
    requests: &'a [SentRequest],
    pieces: &Pieces,
    group: impl Fn(&'a SentRequest) -> G,
) -> Vec<Option<Match>> {
    let ids = |request: usize| &requests[request].prompt.pieces;
    let mut roots = FxHashMap::default();
    let mut branches = FxHashMap::default();
    // Among the branches at one place, those that start most like a new one are beside it in this order.
    let mut by_text: FxHashMap<(usize, usize), BTreeMap<String, usize>> = FxHashMap::default();
    let find = |request: usize| {
        let (own, mut same) = (ids(request), 0);
        let mut trunk = *roots.entry(group(&requests[request])).or_insert(request);
        if trunk == request {
            return None;
        }
        loop {
            same += alike(&own[same..], &ids(trunk)[same..]);
            match own.get(same).map(|&id| *branches.entry((trunk, same, id)).or_insert(request)) {
                Some(branch) if branch != request => trunk = branch,
                _ => break,
            }
        }
        let tokens = pieces.tokens(&own[..same]);
        let Some(next) = own.get(same..=same).map(|next| pieces.text(next)) else {
            return Some(Match { other: trunk, pieces: same, tokens });
        };
        let siblings = by_text.entry((trunk, same)).or_default();
        let trunk_text = pieces.text(ids(trunk).get(same..=same).unwrap_or_default());
        let (before, after) =
            (siblings.range(..next.clone()).next_back(), siblings.range(next.clone()..).next());
        let candidates = before.into_iter().chain(after).chain([(&trunk_text, &trunk)]);
        let shared = candidates.map(|(text, &other)| (pieces.counter.count_shared(&next, text), other));
        let (more, other) = shared.max_by_key(|(more, _)| *more)?;
        siblings.insert(next, request);
        Some(Match { other, pieces: same, tokens: tokens + more })
    };
    (0..requests.len()).map(find).collect()
}
