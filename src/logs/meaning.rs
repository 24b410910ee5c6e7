//! What only the rest of a log can tell about a row's counts: whether its input includes the cached
//! and written tokens, and whether a missing cached count is 0.

use super::counts::{Counts, Scope};
use super::request::Request;

/// If one hit in this many has more cached tokens than input, the others leave them out too.
const HITS_PER_EXCESS: u64 = 10;
/// With fewer hits than this, it says nothing that no count is 0.
const MIN_HITS_WITHOUT_ZERO: u64 = 2;
/// With fewer hits than this, it says nothing that the input is never below the cached count.
const MIN_HITS_TO_DOUBT: u64 = 5;

/// One model's rows in one format, which one logger wrote in one way.
#[derive(Default)]
struct Evidence {
    format: usize,
    is_named_exclusive: bool,
    hits: u64,
    zeros: u64,
    writes: u64,
    /// Rows with more cached tokens than input.
    reads_above: u64,
    /// Rows with more written tokens than input, and with more written and cached tokens together.
    writes_above: u64,
    both_above: u64,
    totalled_inclusive: u64,
    totalled_exclusive: u64,
    /// Rows whose total adds up without cached tokens that cannot be part of the input.
    misleading_totals: u64,
}

/// What is kept of a row until the log is read.
#[derive(Clone, Copy)]
struct Clue {
    evidence: u8,
    totalled: Option<Scope>,
    /// The row could have had a cached count. One of a table with no such column could not.
    could_show_cached: bool,
}

/// How many rows were read otherwise than their names suggest.
#[derive(Default)]
pub(super) struct Conclusions {
    included_by_total: u64,
    excluded_by_total: u64,
    reads_added: u64,
    writes_added: u64,
    zeros: u64,
    in_doubt: bool,
}

/// The evidence on one model's counts.
#[derive(Default)]
pub(super) struct CountMeaning {
    evidence: Vec<Evidence>,
    clues: Vec<Clue>,
}

impl CountMeaning {
    /// Notes the counts of the model's next request.
    #[inline]
    pub(super) fn push(&mut self, counts: &Counts, format: usize, could_show_cached: bool) {
        let is_named_exclusive = counts.named == Scope::Exclusive;
        let is_same =
            |known: &Evidence| known.format == format && known.is_named_exclusive == is_named_exclusive;
        let index = self.evidence.iter().position(is_same).unwrap_or(self.evidence.len());
        if index == self.evidence.len() {
            self.evidence.push(Evidence { format, is_named_exclusive, ..Evidence::default() });
        }
        let Counts { input, written, totalled, .. } = *counts;
        let (evidence, cached) = (&mut self.evidence[index], counts.cached.unwrap_or(0));
        evidence.hits += u64::from(cached > 0);
        evidence.zeros += u64::from(counts.cached == Some(0));
        evidence.writes += u64::from(written > 0);
        evidence.reads_above += u64::from(cached > input);
        evidence.writes_above += u64::from(written > input);
        evidence.both_above += u64::from(written > 0 && cached + written > input);
        evidence.totalled_inclusive += u64::from(totalled == Some(Scope::Inclusive));
        evidence.totalled_exclusive += u64::from(totalled == Some(Scope::Exclusive));
        evidence.misleading_totals +=
            u64::from(totalled == Some(Scope::Inclusive) && cached.max(written) > input);
        self.clues.push(Clue { evidence: index as u8, totalled, could_show_cached });
    }

    /// Makes each request's input all its input. OpenAI's count of writes is "unadjusted", and
    /// `writes_may_overlap` with what was read; Claude's cannot.
    pub(super) fn settle(&self, requests: &mut [Request], writes_may_overlap: bool, found: &mut Conclusions) {
        for (request, clue) in requests.iter_mut().zip(&self.clues) {
            let evidence = &self.evidence[usize::from(clue.evidence)];
            if request.cached_tokens().is_none() && clue.could_show_cached && evidence.omits_zero() {
                request.cached_tokens = 0;
                found.zeros += 1;
            }
            let (input, written) = (request.input_tokens, request.written_tokens);
            let cached = request.cached_tokens().unwrap_or(0);
            if cached + written == 0 {
                continue;
            }
            let totalled = evidence.scope_by_total(clue.totalled);
            if totalled == Some(Scope::Exclusive) || (totalled.is_none() && evidence.is_named_exclusive) {
                request.input_tokens += cached + written;
                found.excluded_by_total += u64::from(!evidence.is_named_exclusive);
            } else if cached > input || (totalled.is_none() && evidence.leaves_out_reads()) {
                request.input_tokens += cached + written;
                found.reads_added += 1;
            } else if written > input || (written > 0 && evidence.leaves_out_writes(writes_may_overlap)) {
                request.input_tokens += written;
                found.writes_added += 1;
            } else {
                request.written_tokens = written.min(input - cached);
                found.included_by_total += u64::from(evidence.is_named_exclusive);
            }
        }
        found.in_doubt |= self.evidence.iter().any(Evidence::is_in_doubt);
    }
}

impl Evidence {
    fn omits_zero(&self) -> bool {
        self.zeros == 0 && self.hits >= MIN_HITS_WITHOUT_ZERO
    }

    /// What a row's own total shows or, if it has none, what all the other totals do.
    fn scope_by_total(&self, own: Option<Scope>) -> Option<Scope> {
        let common = match (self.totalled_inclusive, self.totalled_exclusive) {
            (1.., 0) => Some(Scope::Inclusive),
            (0, 1..) => Some(Scope::Exclusive),
            _ => None,
        };
        // Some loggers' totals are only input plus output, whatever the input leaves out.
        let totals_mislead = HITS_PER_EXCESS * self.misleading_totals >= self.totalled_inclusive;
        own.or(common).filter(|scope| *scope == Scope::Exclusive || !totals_mislead)
    }

    fn leaves_out_reads(&self) -> bool {
        self.reads_above > 0 && HITS_PER_EXCESS * self.reads_above >= self.hits
    }

    fn leaves_out_writes(&self, writes_may_overlap: bool) -> bool {
        (self.writes_above > 0 || !writes_may_overlap) && 2 * self.both_above >= self.writes
    }

    /// Input that leaves out the cached tokens is mostly smaller than they are.
    fn is_in_doubt(&self) -> bool {
        let is_untested =
            self.totalled_inclusive + self.totalled_exclusive + self.reads_above + self.both_above == 0;
        self.is_named_exclusive && is_untested && self.hits >= MIN_HITS_TO_DOUBT
    }
}

impl Conclusions {
    pub(super) fn notes(&self) -> impl Iterator<Item = String> {
        let counted = [
            (
                self.included_by_total,
                "The totals show that the input count already includes the cached tokens",
            ),
            (
                self.excluded_by_total,
                "The totals show that the input count leaves out cached and written tokens, so they are added",
            ),
            (
                self.reads_added,
                "Rows have more cached tokens than input, so cached and written tokens are added to the input",
            ),
            (
                self.writes_added,
                "Rows have more written tokens than the input has room for, so written tokens are added to it",
            ),
            (self.zeros, "No row has a cached count of 0, so the rows with no count are taken as misses"),
        ];
        let doubt = "Cached tokens are added to the input count, whose name says that it leaves them out, \
                     though it is never below them. If it includes them, add `--column input_tokens=HEADER`.";
        counted
            .into_iter()
            .filter(|(rows, _)| *rows > 0)
            .map(|(rows, sentence)| format!("{sentence} ({rows} in all)."))
            .chain(self.in_doubt.then(|| doubt.to_owned()))
    }
}
