//! The change in cost from a baseline: whether it can be known, and what is behind it.

use std::collections::{BTreeMap, BTreeSet};

use super::analysis::Analysis;
use super::cost;
use super::pricing::Unpriced;
use super::warm::Warm;
use crate::check::finding::{Code, Finding, Findings, Severity};
use crate::check::options::Options;
use crate::check::result::{CacheFigures, Change};
use crate::{Error, Result};

/// A smaller difference, as a share, is put down to what was sampled.
const NOTICEABLE: f64 = 0.05;
/// Conversations differ in length, or requests in their media, from this ratio.
const UNLIKE: f64 = 1.5;

const SAMPLE_ALIKE: &str =
    "capture the same tests on both sides, with two conversations or more for each prompt and key";

/// Sums over a sample's requests, of what its figures assume or leave out.
#[derive(Default)]
pub(super) struct Basis {
    requests: usize,
    conversations: usize,
    with_stored_context: usize,
    with_conversation_key: usize,
    media: usize,
    unpriced: BTreeMap<Unpriced, usize>,
    warm_usd: f64,
    /// The warm cost of the requests that open a conversation.
    openings_usd: f64,
    /// The warm cost if every conversation shared all that comes before its question.
    best_usd: f64,
    /// The most by which the inferred reads can change the warm cost.
    inferred_usd: f64,
}

impl Basis {
    pub(super) fn add(&mut self, analysis: &Analysis, warm: &Warm) {
        let traffic = analysis.traffic;
        let usd = |at: usize, read| cost::usd(traffic, &traffic.requests[at], &analysis.played[at], read);
        let best_usd = |at: usize| usd(at, warm.read_at_best(analysis, at));
        for (at, request) in traffic.requests.iter().enumerate() {
            let warm_usd = usd(at, warm.reads[at]);
            self.requests += 1;
            self.with_stored_context += usize::from(request.prompt.is_partial);
            self.media += request.prompt.media;
            self.warm_usd += warm_usd;
            self.best_usd += best_usd(at);
            if analysis.is_opening(at) {
                self.conversations += 1;
                self.openings_usd += warm_usd;
            }
            for choice in &request.pricing.unpriced {
                *self.unpriced.entry(choice.clone()).or_default() += 1;
            }
        }
        self.with_conversation_key += warm.with_conversation_key;
        self.inferred_usd +=
            warm.inferred.iter().map(|&at| usd(at, analysis.played[at].read) - best_usd(at)).sum::<f64>();
    }

    fn per_request(&self, count: usize) -> f64 {
        count as f64 / self.requests as f64
    }

    fn turns(&self) -> f64 {
        1.0 / self.per_request(self.conversations)
    }

    fn rests_on_inference(&self) -> bool {
        self.inferred_usd > NOTICEABLE * self.warm_usd
    }
}

/// A sample's figures, and what they rest on.
pub(super) struct Side {
    pub(super) figures: CacheFigures,
    pub(super) basis: Basis,
}

/// A reason why the figures do not show the whole change.
struct Gap {
    message: String,
    help: &'static str,
    /// The change may be a rise past the limit.
    may_hide_rise: bool,
}

pub(super) fn compare(
    before: Side,
    after: &Side,
    cold_start_usd: f64,
    options: &Options,
    findings: &mut Findings,
) -> Result<Change> {
    if before.figures.warm_usd_per_1k_requests <= 0.0 {
        return Err(Error::new("its requests cost nothing, so no rise can be a share of that")
            .at("--baseline")
            .help("give requests that have prompts, to a model that has prices"));
    }
    let cost_increase =
        after.figures.warm_usd_per_1k_requests / before.figures.warm_usd_per_1k_requests - 1.0;
    let bases = [&before.basis, &after.basis];
    let limit = options.max_cost_increase;
    // The same requests in another order can differ by a rounding error.
    let is_over = |rise: f64| rise > limit.unwrap_or(NOTICEABLE) + 1e-9;

    let mut gaps = unknown_prices(bases);
    gaps.extend(stored_context(bases).into_iter().chain(more_media(bases)));
    if !is_over(cost_increase) {
        gaps.extend(unlike_samples(bases, is_over));
    }
    // Text that moves out of the provider's store is newly counted, and may not be new.
    let is_newly_counted = growth(bases, |basis| basis.with_stored_context) < -NOTICEABLE;
    let comparable = !is_newly_counted && !gaps.iter().any(|gap| gap.may_hide_rise);
    if let Some(limit) = limit.filter(|_| is_over(cost_increase) && !is_newly_counted) {
        let [rise, limit] = [cost_increase, limit].map(percent);
        let message = format!(
            "the input of a request costs {rise}% more than in the baseline, over the limit of {limit}%"
        );
        let help =
            format!("{}; if the rise is meant, pass --allow cost_increase", advice(&before, after, is_over));
        findings.list.push(Finding::new(Code::CostIncrease, Severity::Error, message, help));
    }
    for Gap { message, help, may_hide_rise } in gaps {
        let fails = may_hide_rise && limit.is_some();
        let waiver = if fails { "; to accept the risk, pass --allow cost_unknown" } else { "" };
        let help = format!("{help}{waiver}");
        findings.list.push(Finding::new(Code::CostUnknown, Severity::error_if(fails), message, help));
    }
    let baseline = before.figures;
    let usd_per_month =
        after.figures.usd_per_month.zip(baseline.usd_per_month).map(|(after, before)| after - before);
    Ok(Change { baseline, cost_increase, comparable, usd_per_month, cold_start_usd })
}

fn percent(share: f64) -> f64 {
    (share * 1e4).round() / 100.0
}

/// The rise in the share of requests that `count` counts.
fn growth([before, after]: [&Basis; 2], count: impl Fn(&Basis) -> usize) -> f64 {
    after.per_request(count(after)) - before.per_request(count(before))
}

/// The fix for the likeliest cause of a rise.
fn advice(before: &Side, after: &Side, is_over: impl Fn(f64) -> bool) -> &'static str {
    let token_price = |Side { figures, .. }: &Side| {
        figures.uncached_usd_per_1k_requests * figures.requests as f64 / figures.input_tokens as f64
    };
    let bases = [&before.basis, &after.basis];
    if growth(bases, |basis| basis.with_conversation_key) > NOTICEABLE {
        "each conversation now has its own `prompt_cache_key`, so none reads what another cached: share a key \
         among the conversations with one prompt; if production does, sample two conversations for each key"
    } else if is_over(token_price(after) / token_price(before) - 1.0) {
        "each token costs more: look at the model, the service tier, the region and the price of long prompts"
    } else if after.basis.rests_on_inference() && !is_over(best_increase(bases)) {
        "no second conversation shows that the prompt is shared, and it would be within the limit if it were: \
         sample two conversations for each prompt and key, and move any time or id to the end"
    } else if after.basis.turns() >= UNLIKE * before.basis.turns() && !is_over(opening_increase(bases)) {
        "conversations are longer than the baseline's, and their first requests are within the limit: capture \
         the same tests on both sides"
    } else {
        "shorten the prompt or mend any other finding"
    }
}

fn opening_increase(bases: [&Basis; 2]) -> f64 {
    let [before, after] = bases.map(|basis| basis.openings_usd / basis.conversations as f64);
    after / before - 1.0
}

fn best_increase([before, after]: [&Basis; 2]) -> f64 {
    (after.best_usd / after.requests as f64) / (before.best_usd / before.requests as f64) - 1.0
}

fn unknown_prices(bases: [&Basis; 2]) -> Vec<Gap> {
    let choices: BTreeSet<_> = bases.iter().flat_map(|basis| basis.unpriced.keys()).collect();
    let gap = |unpriced: &Unpriced| {
        let count = |basis: &Basis| basis.unpriced.get(unpriced).copied().unwrap_or(0);
        let (growth, [before, after]) = (growth(bases, count), bases.map(count));
        (growth.abs() > NOTICEABLE || before.min(after) == 0).then(|| Gap {
            message: format!(
                "the price of {} is not known, and it is in {after} of these requests and {before} of the \
                 baseline's",
                unpriced.choice
            ),
            help: "look up the provider's price; that of a tier or a zone can go in a model file, for --model",
            may_hide_rise: (growth > 0.0) != unpriced.is_discount,
        })
    };
    choices.into_iter().filter_map(gap).collect()
}

fn stored_context(bases: [&Basis; 2]) -> Option<Gap> {
    let [before, after] = bases.map(|basis| basis.with_stored_context);
    (before + after > 0).then(|| Gap {
        message: format!(
            "the cost leaves out context that the provider stores, which is in {after} of these requests and \
             {before} of the baseline's"
        ),
        help: "capture both sides with that text in the request, or compare their usage with `prefixsim replay`",
        may_hide_rise: growth(bases, |basis| basis.with_stored_context).abs() > NOTICEABLE
            || before.min(after) == 0,
    })
}

fn more_media(bases: [&Basis; 2]) -> Option<Gap> {
    let [before, after] = bases.map(|basis| basis.per_request(basis.media));
    (after > UNLIKE * before).then(|| Gap {
        message: format!(
            "the cost leaves out images, audio and files, and a request has {after:.2} of them on average, \
             up from {before:.2}"
        ),
        help: "compare the usage of both sides with `prefixsim replay`",
        may_hide_rise: true,
    })
}

/// A rise that a difference between the samples may hide.
fn unlike_samples(bases: [&Basis; 2], is_over: impl Fn(f64) -> bool) -> Option<Gap> {
    let [turns_before, turns] = bases.map(Basis::turns);
    let (opening_increase, best_increase) = (opening_increase(bases), best_increase(bases));
    let message = if (turns / turns_before).max(turns_before / turns) >= UNLIKE && is_over(opening_increase) {
        format!(
            "the samples cannot be compared: a conversation has {turns:.1} requests here and {turns_before:.1} \
             in the baseline, and its first costs {}% more",
            percent(opening_increase)
        )
    } else if bases.iter().any(|basis| basis.rests_on_inference()) && is_over(best_increase) {
        format!(
            "the samples cannot be compared: a prompt or a key has only one conversation, so what conversations \
             share is not seen; if they share all before their question, the cost rises by {}%",
            percent(best_increase)
        )
    } else {
        return None;
    };
    Some(Gap { message, help: SAMPLE_ALIKE, may_hide_rise: true })
}
