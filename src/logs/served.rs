//! The requests that one model served.

use std::sync::Arc;

use super::groups::Groups;
use super::prompts::Prompts;
use super::request::{CacheWrite, Request};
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

    fn retention_named(&self, number: u16) -> Option<&str> {
        self.retentions.get(usize::from(number).checked_sub(1)?).map(String::as_str)
    }
}
