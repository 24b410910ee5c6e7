//! The requests that one model served.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::groups::Groups;
use super::labels::printable;
use super::prompts::Prompts;
use super::request::{CacheWrite, Request};
use crate::catalog;
use crate::units::Time;
use crate::{Error, Result};

/// The requests to one model.
#[derive(Debug, Clone, Default)]
pub struct ModelLog {
    /// The model without its provider or date, such as `gpt-5.2`; empty where the log names none.
    pub model: String,
    /// Who served most of them, where the log tells: `azure`, `openai`, `anthropic`, `bedrock`,
    /// `vertex`, `google`, or a gateway's own word for another.
    pub provider: Option<String>,
    /// The first arrival on the log's own clock: since 1970, where it has dates.
    pub start: Time,
    /// What its times can tell.
    pub clock: LogClock,
    /// It is a usage export that does not say how many calls its rows sum. Each has `calls` of 1.
    pub lacks_call_counts: bool,
    /// In order of arrival, and of the file where that ties. Never empty.
    pub requests: Vec<Request>,
    /// The retention policies that requests name; see [`ModelLog::retention`].
    pub retentions: Vec<String>,
    /// The labels of the whole log, which all its models share.
    pub groups: Arc<Groups>,
    /// See [`ModelLog::key_text`].
    pub(super) key_texts: Vec<String>,
    pub(crate) prompts: Prompts,
    /// How many requests do not show their whole prompt.
    pub(crate) without_prompt: usize,
}

/// What a log's times can tell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LogClock {
    /// They are calendar dates in UTC, not times since some start.
    pub has_dates: bool,
    /// What they were rounded to, or the period that a row of a usage export sums. Zero if they
    /// are exact. Requests that were rounded to a minute or less have been spread within their tick.
    pub tick: Time,
    /// Each row sums the calls of one tick.
    pub is_summed: bool,
}

impl LogClock {
    /// Whether the times give a rate. If not, the log gives only totals.
    pub fn gives_rates(&self) -> bool {
        self.is_summed || self.tick <= Time::MINUTE
    }
}

impl ModelLog {
    /// From the first arrival to the last or, in a usage export, to the end of the last period.
    pub fn span(&self) -> Time {
        let last = self.requests.last().map_or(Time::ZERO, |last| last.arrival);
        if self.clock.is_summed { last + self.clock.tick } else { last }
    }

    /// How many calls were made. In a usage export that is more than the number of `requests`.
    pub fn calls(&self) -> u64 {
        self.requests.iter().map(|request| u64::from(request.calls)).sum()
    }

    /// Says why its requests cannot be simulated one by one, if they cannot.
    pub fn check_replayable(&self) -> Result<()> {
        if self.clock.is_summed {
            return Err(Error::new("each row sums many calls, so there are no single requests to simulate")
                .help("`prefixsim plan` takes the rate and the sizes from such an export"));
        }
        if !self.clock.gives_rates() {
            let tick = self.clock.tick;
            return Err(Error::new(format!(
                "the times are rounded to {tick}, which is too coarse for a rate or a simulation"
            ))
            .help("export the log again with times to the second"));
        }
        Ok(())
    }

    /// Whether its conversation ids join any requests. A gateway may make one up for each call.
    pub fn has_conversations(&self) -> bool {
        let ids = || self.requests.iter().map(|request| request.conversation).filter(|id| *id != 0);
        ids().count() > ids().max().unwrap_or(0) as usize
    }

    /// Whether any request is billed for a cache write.
    pub fn has_writes(&self) -> bool {
        self.requests.iter().any(|request| request.written_tokens > 0)
    }

    /// Whether nine requests in ten show their prompts, as block ids or as whole text.
    pub fn shows_prompts(&self) -> bool {
        10 * self.without_prompt <= self.requests.len()
    }

    /// The text of a [`Request::key`], if it is among the first 10,000 in the file. It may be
    /// confidential, so show it only when asked to.
    pub fn key_text(&self, key: u32) -> Option<&str> {
        self.key_texts.get((key as usize).checked_sub(1)?).map(String::as_str).filter(|text| !text.is_empty())
    }

    /// The retention policy that one of these requests names, or else the lifetime of most of
    /// what it wrote.
    pub fn retention(&self, request: &Request) -> Option<&str> {
        self.retention_named(request.retention)
    }

    /// What one of these requests wrote to the cache, by lifetime.
    pub fn writes(&self, request: &Request) -> impl Iterator<Item = CacheWrite<'_>> {
        let other = request.other_written_tokens.min(request.written_tokens);
        [(request.retention, request.written_tokens - other), (request.other_retention, other)]
            .into_iter()
            .filter(|(_, tokens)| *tokens > 0)
            .map(|(retention, tokens)| CacheWrite { retention: self.retention_named(retention), tokens })
    }

    /// Some of its requests, as a log of their own. At least one must be kept.
    pub fn filtered(&self, mut keep: impl FnMut(usize, &Request) -> bool) -> Self {
        let (mut log, mut indices) = (self.clone(), 0..);
        log.retain(|request| indices.next().is_some_and(|index| keep(index, request)));
        log.count_from_first();
        log
    }

    pub(super) fn retain(&mut self, keep: impl FnMut(&Request) -> bool) {
        self.requests.retain(keep);
        self.without_prompt = self.requests.iter().filter(|request| request.prompt == 0).count();
        self.renumber();
    }

    /// Sorts the requests by arrival, counted from the first.
    pub(super) fn put_in_order(&mut self) {
        if !self.requests.is_sorted_by_key(|request| request.arrival) {
            self.requests.sort_by_cached_key(|request| request.arrival);
            self.renumber();
        }
        self.count_from_first();
    }

    fn count_from_first(&mut self) {
        let first = self.requests.first().map_or(Time::ZERO, |first| first.arrival);
        self.requests.iter_mut().for_each(|request| request.arrival = request.arrival - first);
        self.start += first;
    }

    /// A key's number decides its machines, which must not depend on the order of the rows.
    fn renumber(&mut self) {
        let mut numbers = [(); 5].map(|()| FxHashMap::from_iter([(0, 0)]));
        for request in &mut self.requests {
            for (label, numbers) in
                request.labels().into_iter().zip(&mut numbers).filter(|(label, _)| **label != 0)
            {
                let next = numbers.len() as u32;
                *label = *numbers.entry(*label).or_insert(next);
            }
        }
        let [keys, ..] = numbers;
        let texts = std::mem::replace(&mut self.key_texts, vec![String::new(); keys.len() - 1]);
        for (old, text) in (1..).zip(texts) {
            if let Some(new) = keys.get(&old) {
                self.key_texts[*new as usize - 1] = text;
            }
        }
    }

    fn retention_named(&self, number: u16) -> Option<&str> {
        self.retentions.get(usize::from(number).checked_sub(1)?).map(String::as_str)
    }
}

/// A model's name in the catalogue or, if it is not there, without its gateway and its date.
pub(super) fn model_name(logged: &str) -> String {
    if let Some(name) = catalog::built_in_name(logged) {
        return name.to_owned();
    }
    let name = logged.rsplit('/').next().unwrap_or(logged);
    let is_date = |date: &str| date.starts_with('-') && date[1..].parse::<jiff::civil::Date>().is_ok();
    let undated = name.split_at_checked(name.len().saturating_sub(11)).filter(|(_, date)| is_date(date));
    printable(undated.map_or(name, |(name, _)| name), 80).to_lowercase()
}

/// The provider that a model's prefix names, as in `bedrock/claude-opus-4-6`; empty if it has none.
pub(super) fn implied_provider(logged: &str) -> &'static str {
    let has_prefix = logged.contains('/') || logged.contains("anthropic.");
    has_prefix
        .then(|| catalog::Model::built_in(logged, None))
        .flatten()
        .map_or("", |model| model.provider.name())
}
