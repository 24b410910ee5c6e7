//! How a model's requests relate: which continue a conversation, and which use the same prompt.

use rustc_hash::FxHashMap;

use super::cause;
use super::divergence::{self, Divergence};
use super::matches::Match;
use super::pieces::Pieces;
use super::play::{Played, play};
use super::prompt::{Prompt, Role};
use super::traffic::Traffic;
use crate::check::finding::Cause;

/// A model's traffic, played and compared.
pub(super) struct Analysis<'a> {
    pub(super) traffic: &'a Traffic,
    pub(super) pieces: &'a Pieces,
    pub(super) played: Vec<Played>,
    pub(super) divergences: Vec<Option<(Divergence, Cause)>>,
    /// For each request, the first of its family: those that share a prefix, or ought to.
    pub(super) family: Vec<usize>,
}

impl<'a> Analysis<'a> {
    pub(super) fn new(traffic: &'a Traffic, pieces: &'a Pieces) -> Self {
        let played = play(traffic, pieces);
        let found = divergence::find(traffic, pieces, played.iter().map(|played| played.text));
        let mut analysis = Self { traffic, pieces, played, divergences: Vec::new(), family: Vec::new() };
        for (request, divergence) in found.into_iter().enumerate() {
            let shared = analysis.played[request].text.filter(|found| traffic.usable(found.tokens) > 0);
            let relative = divergence.map(|divergence| divergence.from).or(shared);
            analysis.family.push(relative.map_or(request, |found| analysis.family[found.other]));
            let cause = |found: Divergence| {
                cause::of(pieces, [request, found.from.other].map(|at| analysis.prompt(at)))
            };
            analysis.divergences.push(divergence.map(|found| (found, cause(found))));
        }
        analysis
    }

    pub(super) fn requests(&self) -> std::ops::Range<usize> {
        0..self.played.len()
    }

    pub(super) fn prompt(&self, request: usize) -> &'a Prompt {
        &self.traffic.requests[request].prompt
    }

    /// The turn before this one, if the request repeats all of it and adds its answer.
    pub(super) fn previous_turn(&self, request: usize) -> Option<usize> {
        let Match { other, pieces, .. } = self.played[request].text?;
        let (own, earlier) = (self.prompt(request), self.prompt(other));
        let has_question = earlier.blocks.last().is_some_and(|block| block.role >= Role::User);
        (pieces == earlier.pieces.len() && has_question && own.has_answer_after(pieces)).then_some(other)
    }

    /// Whether a request is the first of its conversation in the sample. A later one repeats an earlier
    /// request's question, and then adds an answer.
    pub(super) fn is_opening(&self, request: usize) -> bool {
        let (Some(found), prompt) = (self.played[request].text, self.prompt(request)) else { return true };
        let question = prompt.blocks.iter().find(|block| block.role == Role::User);
        !(question.is_some_and(|block| block.end_pieces <= found.pieces)
            && prompt.has_answer_after(found.pieces))
    }

    /// What a request seems meant to share, in blocks, where no other shows it: all but its last
    /// message, or up to its last marker.
    pub(super) fn intended_blocks(&self, request: usize) -> usize {
        let prompt = self.prompt(request);
        let marked = self.traffic.requests[request].caching.marked.iter().map(|marked| marked.block + 1);
        let inner = marked.filter(|&blocks| blocks < prompt.blocks.len());
        inner.fold(prompt.blocks_before_last_message(), usize::max)
    }

    /// For each conversation, the tokens that its opening shares with an earlier one. The first of a
    /// family is left out if others follow it.
    pub(super) fn shared_prefixes(&self) -> Vec<u32> {
        let mut by_family: FxHashMap<usize, Vec<u32>> = FxHashMap::default();
        let mut unrelated = Vec::new();
        for request in self.requests().filter(|&request| self.is_opening(request)) {
            let (Some(found), prompt) = (self.played[request].text, self.prompt(request)) else { continue };
            // A test that sends one question twice does not show that questions are shared.
            let is_repeat = found.pieces == prompt.pieces.len();
            let tokens =
                if is_repeat { prompt.tokens_in(self.intended_blocks(request)) } else { found.tokens };
            match self.family[request] {
                first if first == request => unrelated.push(tokens),
                first => by_family.entry(first).or_default().push(tokens),
            }
        }
        if by_family.is_empty() {
            if unrelated.is_empty() {
                unrelated.push(self.prompt(0).tokens_in(self.intended_blocks(0)));
            }
            by_family.insert(0, unrelated);
        }
        // Questions often start alike by chance, so each family counts at its median.
        let at_median = |mut tokens: Vec<u32>| {
            tokens.sort_unstable();
            vec![tokens[(tokens.len() - 1) / 2]; tokens.len()]
        };
        by_family.into_values().flat_map(at_median).collect()
    }
}
