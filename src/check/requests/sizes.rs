//! A workload's sizes, measured from request bodies.

use std::fs::File;
use std::path::Path;

use rustc_hash::FxHashSet;

use super::analysis::Analysis;
use super::body::Body;
use super::cost::mean;
use super::pieces::Pieces;
use super::prompt::Role;
use super::sample::{self, Source};
use crate::catalog::Provider;
use crate::check::finding::{Findings, count};
use crate::check::options::Options;
use crate::logs::each_json_row;
use crate::{Error, Result};

/// The requests to one model, in the terms of a scenario's `[[workload]]`.
#[derive(Debug, Clone, PartialEq)]
pub struct PromptSizes {
    /// The model's name, or the path that the options gave for it.
    pub model: String,
    /// Who hosts it.
    pub provider: Provider,
    /// What conversations share.
    pub prefix_tokens: u32,
    /// How many such prefixes there are.
    pub prefixes: u32,
    /// What a conversation's first request has beyond the prefix and one suffix.
    pub document_tokens: u32,
    /// The mean new input of a turn.
    pub suffix_tokens: u32,
    /// The mean length of the answers that later turns carry, if there are any.
    pub output_tokens: Option<u32>,
    /// The mean number of requests in a conversation.
    pub turns: f64,
    /// The retention that the first request gets.
    pub retention: String,
    /// Most requests mark a breakpoint before their end.
    pub marks_prefix: bool,
    /// What was measured and left out, in sentences.
    pub notes: Vec<String>,
}

/// Whether a file's first row is a request body and no more: a log's row also has its usage.
pub fn holds_requests(path: &Path) -> bool {
    let mut is_request = false;
    let read_first = |_, row: &str| {
        let has_usage = ["usage", "usageMetadata", "prompt_tokens", "input_tokens", "inputTokenCount"]
            .iter()
            .any(|name| row.contains(&format!("\"{name}\":")));
        is_request = !has_usage && matches!(Body::find(row), Ok(Some(_)));
        Err(Error::new("one row is enough"))
    };
    // A pipe can be read only once.
    if let Some(Ok(file)) = path.is_file().then(|| File::open(path)) {
        drop(each_json_row(file, read_first));
    }
    is_request
}

/// Measures the requests in a file to the model that has the most.
pub fn prompt_sizes(path: &Path, options: &Options) -> Result<PromptSizes> {
    let mut pieces = Pieces::new();
    let sample = sample::read(Source::Path(path), options, &mut pieces, &mut Findings::default())?;
    let ((named, _), traffic) =
        sample.iter().max_by_key(|(_, traffic)| traffic.requests.len()).expect("an empty sample is refused");
    let analysis = Analysis::new(traffic, &pieces);
    let prefix_tokens = mean(&analysis.shared_prefixes());

    let (mut openings, mut suffixes, mut answers) = (Vec::new(), Vec::new(), Vec::new());
    let (mut families, mut marking) = (FxHashSet::default(), 0);
    for request in analysis.requests() {
        let prompt = analysis.prompt(request);
        if analysis.is_opening(request) {
            openings.push(prompt.tokens.saturating_sub(prefix_tokens));
            families.extend(Some(analysis.family[request]).filter(|&first| first != request));
        } else {
            // The latest answer is the last run of the assistant's blocks, and the new input follows it.
            let end =
                prompt.blocks.iter().rposition(|block| block.role == Role::Assistant).map_or(0, |at| at + 1);
            let start = prompt.blocks[..end]
                .iter()
                .rposition(|block| block.role != Role::Assistant)
                .map_or(0, |at| at + 1);
            answers.push(prompt.tokens_in(end) - prompt.tokens_in(start));
            suffixes.push(prompt.tokens - prompt.tokens_in(end));
        }
        let first_marked = traffic.requests[request].caching.marked.first();
        marking += usize::from(first_marked.is_some_and(|marked| marked.block + 1 < prompt.blocks.len()));
    }
    let suffix_tokens = mean(if suffixes.is_empty() { &openings } else { &suffixes });

    let (model, first, requests) = (&traffic.model, &traffic.requests[0], traffic.requests.len());
    let mut notes = vec![format!(
        "The prompt sizes come from {} to {} in {}: a shared prefix of {prefix_tokens} tokens, and \
         {suffix_tokens} new in each turn.",
        count(requests, "request"),
        model.name(),
        traffic.file
    )];
    notes.extend(traffic.caveats());
    if analysis.divergences.iter().flatten().next().is_some() {
        notes
            .push("Some of these prompts share less than they could; `prefixsim check` says why.".to_owned());
    }
    pieces.verify()?;
    Ok(PromptSizes {
        model: options
            .models
            .get(named)
            .or(options.model.as_ref())
            .map_or(model.name(), |given| given)
            .to_owned(),
        provider: model.provider,
        prefix_tokens,
        prefixes: families.len().max(1) as u32,
        document_tokens: mean(&openings).saturating_sub(suffix_tokens),
        suffix_tokens,
        output_tokens: (!answers.is_empty()).then(|| mean(&answers)),
        turns: requests as f64 / openings.len() as f64,
        retention: model.retentions
            [first.caching.marked.first().map_or(first.caching.retention, |marked| marked.retention)]
        .clone(),
        marks_prefix: 2 * marking > requests,
        notes,
    })
}
