//! Prompts that should match and do not: after their first difference, much is the same again.

use rustc_hash::FxHashMap;

use super::matches::Match;
use super::pieces::{PieceId, Pieces};
use super::tokens::{alike, common_end, common_start};
use super::traffic::Traffic;
use crate::check::finding::LEAST_LOSS;

/// A piece with this many tokens is not repeated by chance.
const TELLING_TOKENS: u32 = 8;
/// After a difference, two prompts have the same pieces again within this many.
const EDGE_PIECES: usize = 6;

#[derive(Clone, Copy)]
pub(super) struct Divergence {
    /// The earlier request, and where the two part.
    pub(super) from: Match,
    /// The cached tokens that the repeated text would have added.
    pub(super) lost: u32,
    /// A piece from the middle of the repeated text.
    pub(super) repeated_piece: PieceId,
}

/// Each request's divergence, given its longest match.
pub(super) fn find(
    traffic: &Traffic,
    pieces: &Pieces,
    matches: impl Iterator<Item = Option<Match>>,
) -> Vec<Option<Divergence>> {
    let ids = |request: usize| &traffic.requests[request].prompt.pieces;
    // The last request that sent each piece, counted from 1.
    let mut senders = vec![0_u32; pieces.count()];
    let diverge = |request: usize, longest: Match, senders: &[u32]| {
        let (shared, rest) = ids(request).split_at(longest.pieces);
        let is_seen = |id: &&PieceId| senders[**id as usize] > 0 && pieces.tokens(&[**id]) >= TELLING_TOKENS;
        let seen: Vec<PieceId> = rest.iter().filter(is_seen).copied().collect();
        let repeated_piece = *seen.get(seen.len() / 2)?;
        let past_pieces = longest.tokens - pieces.tokens(shared);
        let compare = |other: usize| {
            let other_rest = ids(other).strip_prefix(shared)?;
            Some((repeated_tokens(pieces, rest, other_rest, past_pieces), other))
        };
        let mut candidates = vec![senders[repeated_piece as usize] as usize - 1, longest.other];
        candidates.dedup();
        let (repeated, other) =
            candidates.into_iter().filter_map(compare).max_by_key(|(tokens, _)| *tokens)?;
        let lost = traffic.usable(longest.tokens + repeated) - traffic.usable(longest.tokens);
        let from = Match { other, ..longest };
        (repeated.min(lost) >= LEAST_LOSS).then_some(Divergence { from, lost, repeated_piece })
    };
    let each = |(request, longest): (usize, Option<Match>)| {
        let found = longest.and_then(|longest| diverge(request, longest, &senders));
        ids(request).iter().for_each(|&id| senders[id as usize] = request as u32 + 1);
        found
    };
    matches.enumerate().map(each).collect()
}

/// How many tokens of `own` are also in `other`, leaving out the first `matched`, with which both start.
fn repeated_tokens(pieces: &Pieces, own: &[PieceId], other: &[PieceId], matched: u32) -> u32 {
    let mut positions = FxHashMap::default();
    for (position, &id) in other.iter().enumerate().filter(|(_, id)| pieces.tokens(&[**id]) >= TELLING_TOKENS)
    {
        positions.entry(id).or_insert(position);
    }
    let first_text = |ids: &[PieceId]| pieces.text(&ids[..ids.len().min(EDGE_PIECES)]);
    let last_text = |ids: &[PieceId]| pieces.text(&ids[ids.len().saturating_sub(EDGE_PIECES)..]);
    // Runs of pieces are the same in both. Each is extended into the gaps beside it, as far as their text agrees.
    let (mut repeated, mut gap_start, mut counted_in_gap) = (0, 0, matched);
    while let Some((start, other_start)) =
        (gap_start..own.len()).find_map(|at| Some((at, *positions.get(&own[at])?)))
    {
        let gap = &own[gap_start..start];
        let before = pieces.counter.count(common_end(&last_text(gap), &last_text(&other[..other_start])));
        let length = alike(&own[start..], &other[other_start..]);
        repeated += before.min(pieces.tokens(gap).saturating_sub(counted_in_gap));
        gap_start = start + length;
        let next_gap = own[gap_start..].iter().take_while(|id| !positions.contains_key(id)).count();
        let after = first_text(&own[gap_start..gap_start + next_gap]);
        counted_in_gap =
            pieces.counter.count(common_start(&after, &first_text(&other[other_start + length..])));
        repeated += pieces.tokens(&own[start..gap_start]) + counted_in_gap;
    }
    repeated.min(pieces.tokens(other).saturating_sub(matched))
}
