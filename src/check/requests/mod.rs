//! Checks of real request bodies.
//!
//! `sample` reads each row's `body`, lays it out as a `prompt` of shared `pieces`, and judges its
//! `fields`. The requests to each model are then `play`ed through the engine's matching rule. `losses`
//! says why they read less than they could, `cost` what they pay, and `baseline` how that has changed.

mod analysis;
mod api;
mod baseline;
mod body;
mod cause;
mod cost;
mod divergence;
mod explain;
mod fields;
mod keys;
mod layout;
mod losses;
mod matches;
mod pieces;
mod play;
mod pricing;
mod prompt;
mod sample;
mod sizes;
mod tokens;
mod traffic;
mod warm;

use std::path::Path;

use self::analysis::Analysis;
use self::baseline::{Basis, Side};
use self::cost::Totals;
use self::pieces::Pieces;
use self::sample::Sample;
pub(super) use self::sample::Source;
pub use self::sizes::{PromptSizes, holds_requests, prompt_sizes};
use self::warm::Warm;
use super::finding::{Code, Finding, Findings, Severity, count};
use super::options::Options;
use super::result::{CacheFigures, Change};
use crate::{Error, Result, Scenario};

/// Gives what was checked, its figures, and their change from the baseline's.
pub(super) fn check(
    source: Source,
    options: &Options,
    findings: &mut Findings,
) -> Result<(String, Option<CacheFigures>, Option<Change>)> {
    let options = &completed(options)?;
    let mut pieces = Pieces::new();
    let sample = sample::read(source, options, &mut pieces, findings)?;
    let (now, warm_reads) = judge(&sample, &pieces, options, findings)?;
    let figures = now.figures.clone();
    let mut change = None;
    if let Some(path) = &options.baseline {
        // The baseline's faults are not this change's, but text that went unread would skew its cost.
        let mut of_baseline = Findings::default();
        let before = sample::read(Source::Path(path), options, &mut pieces, &mut of_baseline)?;
        let (baseline, _) = judge(&before, &pieces, options, &mut of_baseline)?;
        let unread = of_baseline.list.into_iter().filter(|finding| finding.code == Code::FieldUnread);
        findings.list.extend(unread.map(|finding| Finding { severity: Severity::Warning, ..finding }));
        if baseline.figures.requests != figures.requests {
            findings.note(format!(
                "The baseline has {} and this file {}, so part of the change may be in what was sampled.",
                count(baseline.figures.requests, "request"),
                figures.requests
            ));
        }
        let cold_start_usd = cold_start_usd(before, sample, &warm_reads, &pieces);
        change = Some(baseline::compare(baseline, &now, cold_start_usd, options, findings)?);
    }
    pieces.verify()?;
    Ok((count(figures.requests, "request"), Some(figures), change))
}

/// The options, checked, and with what their scenario adds.
fn completed(options: &Options) -> Result<Options> {
    let refuse = |flag: &str, message: &str, help: &str| Err(Error::new(message).at(flag).help(help));
    if options.max_cost_increase.is_some() && options.baseline.is_none() {
        return refuse(
            "--max-cost-increase",
            "there is nothing to compare the cost with",
            "add --baseline FILE",
        );
    }
    if options.max_cost_increase.is_some_and(|share| !(share >= 0.0 && share.is_finite())) {
        return refuse("--max-cost-increase", "it must be zero or more", "give a limit such as 5%");
    }
    if options.rpm.is_some_and(|rpm| !(rpm > 0.0 && rpm <= 1e9)) {
        return refuse(
            "--rpm",
            "it must be above zero, and at most a billion",
            "give the mean requests a minute",
        );
    }
    options.scenario.as_deref().map_or(Ok(options.clone()), |path| with_scenario(options.clone(), path))
}

fn with_scenario(mut options: Options, path: &Path) -> Result<Options> {
    let study = Scenario::open(&path.to_string_lossy())?.resolve()?;
    let (config, rpm) = (&study.cells[0], study.cells[0].offered_rpm());
    if options.rpm.is_none() && study.cells.iter().any(|cell| (cell.offered_rpm() - rpm).abs() > 0.01 * rpm) {
        return Err(Error::new("its cells have different rates")
            .at(path.display())
            .help("choose one with --rpm"));
    }
    options.rpm.get_or_insert(rpm);
    options.provider.get_or_insert(config.provider);
    options.deployment.get_or_insert(config.deployment.kind());
    options.cache_residency.get_or_insert(config.deployment.cache_residency);
    Ok(options)
}

/// Finds a sample's faults. Gives its figures, and each model's warm reads.
fn judge(
    sample: &Sample,
    pieces: &Pieces,
    options: &Options,
    findings: &mut Findings,
) -> Result<(Side, Vec<Vec<u32>>)> {
    let (mut totals, mut basis, mut warm_reads) = (Totals::default(), Basis::default(), Vec::new());
    for traffic in sample.values() {
        let analysis = Analysis::new(traffic, pieces);
        let per_call = keys::check(&analysis, findings)?;
        losses::report(&analysis, &per_call, findings);
        traffic.caveats().iter().for_each(|caveat| findings.note(caveat));
        let warm = Warm::new(&analysis, &per_call);
        if warm.inferred.iter().any(|&request| warm.reads[request] > analysis.played[request].read) {
            findings.note(
                "Where a prompt or a key has only one conversation, the warm figures take its tools and \
                 instructions to be shared.",
            );
        }
        if warm.with_conversation_key > 0 {
            findings.note("Keys that each serve one conversation are taken to start cold every time.");
        }
        totals.add(&analysis, &warm.reads);
        basis.add(&analysis, &warm);
        warm_reads.push(warm.reads);
    }
    Ok((Side { figures: totals.figures(options.rpm), basis }, warm_reads))
}

/// What `sample` pays above its warm cost when it is played after `baseline`.
fn cold_start_usd(mut baseline: Sample, sample: Sample, warm_reads: &[Vec<u32>], pieces: &Pieces) -> f64 {
    let mut usd = 0.0;
    for ((name, mut traffic), warm_reads) in sample.into_iter().zip(warm_reads) {
        let earlier = baseline.remove(&name).map(|before| before.requests).unwrap_or_default();
        let skipped = earlier.len();
        traffic.requests.splice(..0, earlier);
        let played = play::play(&traffic, pieces);
        for ((request, played), &warm) in traffic.requests.iter().zip(&played).skip(skipped).zip(warm_reads) {
            let cost = |read| cost::usd(&traffic, request, played, read);
            usd += cost(played.read.min(warm)) - cost(warm);
        }
    }
    usd
}
