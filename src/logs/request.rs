//! One logged request.

use crate::catalog::Tier;
use crate::units::Time;

/// One request that was served or, in a usage export, the sum of several [`calls`](Self::calls).
///
/// Keys, conversations, deployments, machines and prefixes are numbered from 1 in order of arrival,
/// so that their text reaches no report; 0 means that none was logged.
#[derive(Debug, Clone, Copy)]
pub struct Request {
    /// Since the model's first request.
    pub arrival: Time,
    /// How many calls the token counts and the cost sum: 1, except in a usage export.
    pub calls: u32,
    /// All input, cached or not.
    pub input_tokens: u32,
    /// Input billed as cache writes; [`ModelLog::writes`](super::ModelLog::writes) splits it by lifetime.
    pub written_tokens: u32,
    /// Output, reasoning included.
    pub output_tokens: u32,
    /// Its `prompt_cache_key`.
    pub key: u32,
    /// Its conversation or session.
    pub conversation: u32,
    /// The deployment that served it.
    pub deployment: u32,
    /// The machine that served it, which only a simulator's log can tell.
    pub machine: u32,
    /// The opening of its prompt, where the log has a name for it.
    pub prefix: u32,
    /// Its app, team, tags and the like, as one of the log's [`Groups`](super::Groups).
    pub group: u32,
    /// What led to it.
    pub event: Event,
    /// The price list that it was billed by.
    pub tier: Tier,
    // Options would make a request a quarter larger, so these are `u32::MAX` or NaN when unknown.
    pub(super) cached_tokens: u32,
    pub(super) ttft_s: f32,
    pub(super) total_s: f32,
    pub(super) wait_s: f32,
    pub(super) cost_usd: f32,
    /// Counts from 1 in the model's retention policies; 0 for none.
    pub(super) retention: u16,
    /// The part of the written tokens that has another lifetime than `retention`, and that lifetime.
    pub(super) other_written_tokens: u32,
    pub(super) other_retention: u16,
    /// The node of the model's prompts in which its prompt ends; the root if it was not logged.
    pub(crate) prompt: u32,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            arrival: Time::ZERO,
            calls: 1,
            input_tokens: 0,
            written_tokens: 0,
            output_tokens: 0,
            key: 0,
            conversation: 0,
            deployment: 0,
            machine: 0,
            prefix: 0,
            group: 0,
            event: Event::Unknown,
            tier: Tier::Standard,
            cached_tokens: u32::MAX,
            ttft_s: f32::NAN,
            total_s: f32::NAN,
            wait_s: f32::NAN,
            cost_usd: f32::NAN,
            retention: 0,
            other_written_tokens: 0,
            other_retention: 0,
            prompt: 0,
        }
    }
}

impl Request {
    pub(super) fn labels(&mut self) -> [&mut u32; 5] {
        [&mut self.key, &mut self.conversation, &mut self.deployment, &mut self.machine, &mut self.prefix]
    }

    /// Input read from the cache, where the log says.
    pub fn cached_tokens(&self) -> Option<u32> {
        (self.cached_tokens != u32::MAX).then_some(self.cached_tokens)
    }

    /// The same request with what it read and wrote hidden, as a forecast must see it.
    pub fn without_cached_tokens(self) -> Self {
        Self { cached_tokens: u32::MAX, written_tokens: 0, ..self }
    }

    /// Seconds to the first token, where the log says.
    pub fn ttft_s(&self) -> Option<f64> {
        known(self.ttft_s)
    }

    /// Seconds to the last token, where the log says.
    pub fn total_s(&self) -> Option<f64> {
        known(self.total_s)
    }

    /// Seconds in a machine's queue, where the log says.
    pub fn wait_s(&self) -> Option<f64> {
        known(self.wait_s)
    }

    /// What the log says that it cost, in dollars.
    pub fn cost_usd(&self) -> Option<f64> {
        known(self.cost_usd)
    }
}

fn known(number: f32) -> Option<f64> {
    (!number.is_nan()).then_some(f64::from(number))
}

/// What led to a request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Event {
    /// The log does not say.
    #[default]
    Unknown,
    /// A person's message.
    User,
    /// A tool's result.
    Tool,
    /// A compaction or a change of model: the prompt does not continue the one before.
    Reset,
}

/// Tokens that a request wrote to the cache for one lifetime.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CacheWrite<'a> {
    /// The retention policy, such as `5m` or `1h`, where the log says.
    pub retention: Option<&'a str>,
    /// How many tokens.
    pub tokens: u32,
}
