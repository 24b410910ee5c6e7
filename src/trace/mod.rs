//! Recorded traffic, in the form that the simulator plays it.
//!
//! Prompts are paths in a tree whose nodes are runs of tokens that are always sent together, so a
//! request costs a few steps however long its prompt is.

mod builder;
mod growth;
mod inference;
mod inferred;
mod logged;
mod prefixes;
mod turns;

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use self::inference::Inference;
use crate::logs::{Log, ModelLog, ReadOptions};
use crate::units::Time;
use crate::{Error, Result};

/// Requests in order of arrival, and the tree of their prompts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    /// In order of arrival, and of the file where that ties. The first arrives at zero.
    pub requests: Vec<TraceRequest>,
    /// The tree of prompts.
    pub nodes: Vec<Node>,
    /// Eviction takes a node's tokens in blocks of this size.
    pub block_tokens: u32,
    /// What the log did not show, so that the trace rests on a guess.
    pub inferred: Vec<Inference>,
    /// What was skipped or inferred, in sentences for the report. They can quote the log, so they
    /// are not serialised.
    #[serde(skip)]
    pub notes: Vec<String>,
}

/// A time as a bare number, which a binary format can hold.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Time")]
struct Microseconds(i64);

/// One recorded request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct TraceRequest {
    /// Since the first request.
    #[serde(with = "Microseconds")]
    pub arrival: Time,
    /// The node in which the prompt ends.
    pub leaf: u32,
    /// The prompt's length. It may stop short of its leaf's end, provided that no earlier request
    /// went further into that leaf: a growing conversation can be one node.
    pub input_tokens: u32,
    /// How many of the leading tokens an earlier request sent too.
    pub seen_tokens: u32,
    /// The answer's length.
    pub output_tokens: u32,
    /// Its conversation, logged or inferred.
    pub conversation: u32,
    /// How many requests of that conversation came before it, since any reset.
    pub turn: u32,
    /// The length of the last of those; 0 for none.
    pub previous_tokens: u32,
    /// Its logged cache key, numbered from 1 so that the text reaches no report; 0 for none.
    pub key: u32,
}

/// A run of tokens that follows its parent's.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// The node before it, or [`Node::ROOT`].
    pub parent: u32,
    /// Tokens from the start of the prompt to the end of this node.
    pub end: u32,
    /// The index of the last request that sends it.
    pub last_use: u32,
    /// Several conversations send it: a `"prefix"` breakpoint marks its end.
    pub shared: bool,
    /// It opens prompts and belongs to no one conversation, so more traffic would send it too.
    pub head: bool,
    /// A prompt ends here, but for a short last block: a `"last"` breakpoint marks its end.
    pub ends_prompt: bool,
}

impl Node {
    /// The parent of a node that opens a prompt.
    pub const ROOT: u32 = u32::MAX;
}

/// How to turn a log into a [`Trace`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct TraceOptions {
    /// The size of a block, where the log has block ids.
    pub block_tokens: u32,
    /// The length of the prefix that all requests share, where the log cannot tell.
    pub prefix_tokens: Option<u32>,
    /// Headers for fields, where the log's own names are not recognised.
    pub columns: BTreeMap<String, String>,
    /// The model whose rows to take from a log that has several.
    pub model: String,
    /// How many copies to overlay, each with conversations of its own.
    pub copies: u32,
}

impl Trace {
    /// The memory that it takes.
    pub(crate) fn bytes(&self) -> f64 {
        (size_of_val(&self.requests[..]) + size_of_val(&self.nodes[..])) as f64
    }

    /// Reads a log in any format that [`crate::logs`] knows.
    pub fn load(path: &Path, options: &TraceOptions) -> Result<Self> {
        let reading = ReadOptions {
            columns: options.columns.clone(),
            block_tokens: options.block_tokens,
            ..ReadOptions::default()
        };
        let log = Log::read(path, &reading)?;
        let requests = log.model(&options.model)?;
        let mut trace = Self::from_log(requests, options.prefix_tokens, options.copies)
            .map_err(|error| error.at(&log.name))?;
        let (count, model) = (requests.requests.len(), &requests.model);
        let choice =
            format!("The log has {} models; these are its {count} requests to {model}.", log.models.len());
        trace.notes.splice(..0, log.notes.iter().cloned().chain((log.models.len() > 1).then_some(choice)));
        Ok(trace)
    }

    /// The trace of a log that is already read, whose own notes it leaves out. `prefix_tokens`
    /// and `copies` are those of [`TraceOptions`].
    pub fn from_log(log: &ModelLog, prefix_tokens: Option<u32>, copies: impl Into<f64>) -> Result<Self> {
        log.check_replayable()?;
        let shows_prompts = log.shows_prompts();
        let mut builder =
            if shows_prompts { logged::build(log) } else { inferred::build(log, prefix_tokens) };
        if shows_prompts && prefix_tokens.is_some() {
            let unused = "The log shows its prompts, so the given prefix length is not used.";
            builder.trace.notes.push(unused.into());
        }
        builder.separate_deployments(log);
        builder.number_turns(log);
        let (trace, copies) = (builder.finish(), copies.into());
        if copies == 1.0 { Ok(trace) } else { trace.scaled(copies) }
    }

    /// Fails if prompts of `min_tokens` or more could have been cached, but the log gives no sign
    /// of what they share. A simulation of it would show no hits, and mean nothing.
    pub fn require_sharing(&self, min_tokens: u32) -> Result<()> {
        let mut cacheable = self.requests.iter().filter(|request| request.input_tokens >= min_tokens);
        if !self.inferred.contains(&Inference::NothingShared) || cacheable.nth(1).is_none() {
            return Ok(());
        }
        let unknown =
            "the log shows no prompts, conversations or cache hits, so what its requests share is unknown";
        Err(Error::new(unknown).help(
            "give the length of their shared prefix: `--prefix-tokens N`, or a workload's `prefix_tokens`",
        ))
    }
}
