//! A row's token counts, and what the row itself shows about their meaning.

use super::fields::Fields;
use super::formats::{Field, WRITES_BY_LIFETIME};
use crate::{Error, Result};

/// More than any model's context, and small enough that sums of a few fit in 32 bits.
pub(super) const MAX_TOKENS: u64 = 100_000_000;

/// Whether a count of input includes the tokens that were read from the cache and written to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    Inclusive,
    Exclusive,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Counts {
    /// As logged; see `named` and `totalled`.
    pub(super) input: u64,
    pub(super) cached: Option<u64>,
    pub(super) written: u64,
    /// With its reasoning.
    pub(super) output: Option<u64>,
    /// The scope that the input's name implies.
    pub(super) named: Scope,
    /// The scope that the row's total shows, if it has one that tells.
    pub(super) totalled: Option<Scope>,
}

/// Written tokens of one lifetime.
#[derive(Clone, Copy)]
pub(super) struct Lifetime {
    pub(super) retention: &'static str,
    pub(super) tokens: u64,
}

/// The two lifetimes with the most written tokens, largest first. No provider has more.
pub(super) type Lifetimes = [Option<Lifetime>; 2];

impl Counts {
    /// `None` if the row has no input. The limit on a count is for each of `calls`.
    #[inline]
    pub(super) fn read(fields: &Fields, calls: u64) -> Result<Option<(Self, Lifetimes)>> {
        let (lifetimes, written_by_lifetime) = lifetimes(fields)?;
        let written = fields.count(Field::Written)?.unwrap_or(0).max(written_by_lifetime);
        let rank = |field| fields.get(field).map_or(u32::MAX, |value| value.meaning.rank);
        let (field, named) = match rank(Field::UncachedInput) < rank(Field::Input) {
            true => (Field::UncachedInput, Scope::Exclusive),
            false => (Field::Input, Scope::Inclusive),
        };
        let Some(input) = fields.count(field)? else { return Ok(None) };
        let mut cached = fields.count(Field::Cached)?;
        if cached.is_none() && named == Scope::Inclusive {
            cached = fields
                .count(Field::UncachedInput)?
                .and_then(|uncached| input.checked_sub(uncached + written));
        }
        let cached = cached.or(fields.has(Field::CachedOmitsZero).then_some(0));
        let in_cache = cached.unwrap_or(0) + written;
        if input + in_cache == 0 {
            return Ok(None);
        }

        let (answer, apart) = (fields.count(Field::Output)?, fields.count(Field::Reasoning)?);
        let reasoning = apart.or(fields.count(Field::IncludedReasoning)?).unwrap_or(0);
        let (without, with) = (answer.unwrap_or(0), answer.unwrap_or(0) + reasoning);
        let outputs = if apart.is_some() { [with, without] } else { [without, with] };
        let (mut output, mut totalled) = (outputs[0], None);
        if let Some(total) = fields.count(Field::TotalTokens)? {
            let scopes = [(Scope::Inclusive, input), (Scope::Exclusive, input + in_cache)];
            let mut sums =
                outputs.into_iter().flat_map(|output| scopes.map(|(scope, input)| (scope, input, output)));
            if let Some((scope, _, counted)) = sums.find(|(_, input, output)| input + output == total) {
                (output, totalled) = (counted, (in_cache > 0).then_some(scope));
            }
        }

        if input.max(in_cache).max(output) > MAX_TOKENS.saturating_mul(calls) {
            return Err(Error::new("a count is over the limit of 100 million tokens for one request")
                .help("if the row sums many requests, name their number: `--column calls=HEADER`"));
        }
        let may_be_exclusive =
            named == Scope::Exclusive || totalled == Some(Scope::Exclusive) || fields.format().relays_counts;
        if let Some(cached) = cached.filter(|cached| *cached > input && !may_be_exclusive) {
            return Err(Error::new(format!("{cached} tokens are cached, of only {input} input tokens"))
                .help("if the input count leaves them out, say so: `--column uncached_tokens=HEADER`"));
        }
        let output = (answer.is_some() || reasoning > 0).then_some(output);
        Ok(Some((Self { input, cached, written, output, named, totalled }, lifetimes)))
    }

    /// All input, as far as the row alone can tell. The rest of the log may correct it.
    pub(super) fn whole_input(&self) -> u64 {
        let cached = self.cached.unwrap_or(0);
        match self.totalled.unwrap_or(self.named) {
            Scope::Inclusive if cached <= self.input && self.written <= self.input => self.input,
            Scope::Inclusive if cached <= self.input && self.named == Scope::Inclusive => {
                self.input + self.written
            }
            _ => self.input + cached + self.written,
        }
    }
}

#[inline]
fn lifetimes(fields: &Fields) -> Result<(Lifetimes, u64)> {
    let (mut largest, mut sum): (Lifetimes, u64) = ([None; 2], 0);
    for (field, retention) in WRITES_BY_LIFETIME {
        let Some(tokens @ 1..) = fields.count(field)? else { continue };
        let this = Some(Lifetime { retention, tokens });
        sum += tokens;
        largest = match largest {
            [Some(first), second] if first.tokens >= tokens => [Some(first), second.or(this)],
            [first, _] => [this, first],
        };
    }
    Ok((largest, sum))
}
