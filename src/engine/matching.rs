//! What matches what: the one rule that the engine and `check` share.

use crate::catalog::CacheRules;
use crate::workload::Boundary;

/// How much of a prompt a cache stores, and how much of a match it counts.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Matching<'a> {
    pub rules: &'a CacheRules,
    /// Entries are written and read only at breakpoints.
    pub at_breakpoints: bool,
}

impl Matching<'_> {
    /// The tokens that are stored of a prompt with these parts, each a length and its boundary.
    #[inline]
    pub(crate) fn stored(self, input_tokens: u32, parts: impl Iterator<Item = (u32, Boundary)>) -> u32 {
        let marked = self.up_to(input_tokens, parts.map(|(tokens, boundary)| (tokens, boundary.writes)));
        if marked < self.rules.min_tokens { 0 } else { marked }
    }

    /// The tokens that are read when the cache holds the first `held`. Each part is a length, and whether
    /// the request reads at its end and finds an entry that was written there.
    #[inline]
    pub(crate) fn read(self, held: u32, parts: impl Iterator<Item = (u32, bool)>) -> u32 {
        self.on_grid(self.up_to(held, parts))
    }

    /// What counts of a match: whole steps, from the minimum.
    #[inline]
    pub(crate) fn on_grid(self, tokens: u32) -> u32 {
        let CacheRules { min_tokens, step_tokens, step_offset, .. } = *self.rules;
        let past_offset = tokens.checked_sub(step_offset);
        let on_grid = past_offset.map_or(0, |tokens| step_offset + tokens - tokens % step_tokens);
        if on_grid < min_tokens { 0 } else { on_grid }
    }

    /// The shortest match of which anything counts.
    pub(crate) fn shortest_read(self) -> u32 {
        let CacheRules { min_tokens, step_tokens, step_offset, .. } = *self.rules;
        let steps = min_tokens.max(1).saturating_sub(step_offset).div_ceil(step_tokens);
        steps.saturating_mul(step_tokens).saturating_add(step_offset)
    }

    /// The deepest chosen boundary in the first `tokens`. A part that has grown had one at each old end.
    #[inline]
    fn up_to(self, tokens: u32, parts: impl Iterator<Item = (u32, bool)>) -> u32 {
        if !self.at_breakpoints {
            return tokens;
        }
        let (mut offset, mut deepest) = (0, 0);
        for (length, is_chosen) in parts {
            if is_chosen && offset < tokens {
                deepest = tokens.min(offset + length);
            }
            offset += length;
        }
        deepest
    }
}

/// The breakpoints of a real request, by the index of the block that each follows.
#[cfg(feature = "tokenizer")]
pub(crate) struct Breakpoints {
    /// For each block of the prompt, whether it is the last of a message.
    pub ends_message: Vec<bool>,
    /// Those that the request marks, in order.
    pub marked: Vec<usize>,
    /// The provider adds one after the last block.
    pub implicit: bool,
    /// The last block of the opening instructions.
    pub instructions_end: Option<usize>,
}

#[cfg(feature = "tokenizer")]
impl Breakpoints {
    /// What the request does at the end of each block.
    pub(crate) fn boundaries(&self, rules: &CacheRules, api: &crate::catalog::Api) -> Vec<Boundary> {
        let or_all = |limit: Option<&u32>| limit.map_or(usize::MAX, |&limit| limit as usize);
        let (marked, look_back) = (&self.marked, or_all(rules.look_back.get()));
        let mut boundaries = vec![Boundary::default(); self.ends_message.len()];

        let room = or_all(rules.max_breakpoints.get()).saturating_sub(self.implicit.into());
        marked.iter().rev().take(room).for_each(|&block| boundaries[block].writes = true);
        let first = marked.iter().take(or_all(api.first_breakpoints_read.as_ref()));
        let latest = marked.iter().rev().take(or_all(api.latest_breakpoints_read.as_ref()));
        for &block in first.chain(latest) {
            // Where there is an implicit breakpoint to be had, only that one looks back.
            let start = if api.needs_marker { block.saturating_sub(look_back) } else { block };
            boundaries[start..=block].iter_mut().for_each(|boundary| boundary.reads = true);
        }

        if let Some(last) = boundaries.len().checked_sub(1).filter(|_| self.implicit) {
            boundaries[last] = Boundary::breakpoint(true);
            let message_ends = (0..last).rev().filter(|&block| self.ends_message[block]).take(look_back);
            message_ends.chain(self.instructions_end).for_each(|block| boundaries[block].reads = true);
            if let Some(block) =
                self.instructions_end.filter(|_| rules.reuse_unmarked_prefix && marked.is_empty())
            {
                boundaries[block].writes = true;
            }
        }
        boundaries
    }
}
