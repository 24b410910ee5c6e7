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
        let CacheRules { min_tokens, step_tokens, step_offset, .. } = *self.rules;
        let past_offset = self.up_to(held, parts).checked_sub(step_offset);
        let on_grid = past_offset.map_or(0, |tokens| step_offset + tokens - tokens % step_tokens);
        if on_grid < min_tokens { 0 } else { on_grid }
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
