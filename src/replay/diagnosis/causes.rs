//! Divides the extra cost of some requests among the causes that their misses show.
//!
//! A cause that only some requests are exposed to, such as a pause, is charged with what they lost
//! above the others.

use super::changes::cost;
use super::row::{Basis, Outcome, Row, Sums, share};
use crate::replay::result::Cause;

/// A fault is worth over this share of its group's bill in its period.
pub(super) const WORTH_TELLING: f64 = 0.05;
/// What also happens by itself, such as cold starts in a quiet hour, is a fault only at this share.
pub(super) const COSTLY: f64 = 0.2;
/// Misses with no pattern are a fault only at this rate.
pub(super) const MANY_MISSES: f64 = 0.25;
/// Fewer requests than this show no rate.
const FEW: u64 = 20;
/// Pauses of this length are known to end entries, so little evidence is needed...
const KNOWN_PAUSE_S: f32 = 300.0;
const SOME_EVIDENCE: f64 = 4.5;
/// ...and those down to this length are believed on strong evidence. Both are log-likelihood ratios.
const SHORTEST_PAUSE_S: f32 = 45.0;
const STRONG_EVIDENCE: f64 = 15.0;
/// Exposed requests must miss more often than the others by this share of requests.
const MORE_MISSES: f64 = 0.25;
const SOME_MORE_MISSES: f64 = 0.1;
/// A rate at which misses are the rule.
const MOSTLY: f64 = 0.75;
/// Healthy services miss up to about this share of requests at random.
const ORDINARY_MISSES: f64 = 0.1;
/// By this turn a scattered conversation has met most of its caches.
const LATE_TURN: u16 = 8;

/// One cause's part of the extra cost.
#[derive(Debug, Clone, Copy)]
pub(super) struct Charge {
    pub cause: Cause,
    pub usd: f64,
    /// The pause in seconds, or the prompt's length, from which requests are exposed to it.
    pub threshold: f32,
    /// For what is unexplained: how many requests surely missed something, for no known cause.
    pub misses: u64,
}

impl Charge {
    /// Whether a cause that lasts through all of these rows is worth telling.
    pub(super) fn is_fault(&self, rows: &[&Row]) -> bool {
        let sums = Sums::of(rows.iter().copied());
        let is_told = match self.cause {
            Cause::ColdStart => {
                let openings = Sums::of_those(rows, |row| row.basis == Basis::Opening);
                let is_single_turn = 2 * openings.count > sums.count && openings.miss_rate() >= MANY_MISSES;
                self.threshold > 0.0 && (is_single_turn || self.usd > COSTLY * sums.usd)
            }
            Cause::Unexplained => self.misses >= 20 && share(self.misses, sums.count) >= MANY_MISSES,
            _ => true,
        };
        is_told && sums.misses > 1 && self.usd > WORTH_TELLING * sums.usd
    }
}

/// What requests are compared with.
#[derive(Clone, Copy)]
pub(super) struct Reference<'a> {
    /// If they are a period with more misses: a sample of their group at other times.
    pub usual: Option<&'a [&'a Row]>,
    /// Their model's requests that were under the overflow rate.
    pub cool: Sums,
}

/// Every part that is not zero. Together they are the whole extra cost.
pub(super) fn charges(rows: &[&Row], reference: Reference) -> Vec<Charge> {
    let mut left = Unexplained {
        rows: rows.iter().copied().filter(|row| row.is_evidence()).collect(),
        reference,
        charges: Vec::new(),
    };
    left.unread_writes();

    left.pauses(Cause::Expired, |row| row.basis == Basis::FollowUp);
    left.pauses(Cause::ColdStart, |row| row.basis != Basis::FollowUp);
    left.cut_prefix();
    left.hot_keys();
    left.large_prompts();
    if !left.scattered() {
        left.stuck();
    }
    left.charge_those(Cause::ColdStart, |row| row.has_new_key && row.basis == Basis::Opening);
    let explained: f64 = left.charges.iter().map(|charge| charge.usd).sum();
    left.charge(Cause::Unexplained, Sums::of(rows.iter().copied()).extra_usd - explained, 0.0);
    let misses = left.count(|row| match row.basis {
        Basis::FollowUp => row.is_miss(),
        Basis::Opening => row.outcome == Outcome::Nothing,
        Basis::Similar | Basis::Summed => false,
    });
    if let Some(last) = left.charges.last_mut().filter(|last| last.cause == Cause::Unexplained) {
        last.misses = misses;
    }
    left.charges
}

struct Unexplained<'a> {
    rows: Vec<&'a Row>,
    reference: Reference<'a>,
    charges: Vec<Charge>,
}

impl Unexplained<'_> {
    fn charge(&mut self, cause: Cause, usd: f64, threshold: f32) {
        match self.charges.iter_mut().find(|charge| charge.cause == cause) {
            Some(charge) => charge.usd += usd,
            None if usd > 0.0 => self.charges.push(Charge { cause, usd, threshold, misses: 0 }),
            None => {}
        }
    }

    /// Charges a cause with all that some rows lost.
    fn charge_those(&mut self, cause: Cause, is_due: impl Fn(&Row) -> bool) {
        self.charge(cause, self.sums(&is_due).extra_usd, 0.0);
        self.rows.retain(|row| !is_due(row));
    }

    /// Charges a cause with what the exposed rows lost above the `others`.
    fn charge_excess(
        &mut self,
        cause: Cause,
        threshold: f32,
        others: Sums,
        is_exposed: impl Fn(&Row) -> bool,
    ) {
        self.charge(cause, self.sums(&is_exposed).extra_usd_over(&others), threshold);
        self.rows.retain(|row| !is_exposed(row));
    }

    fn sums(&self, keep: impl Fn(&Row) -> bool) -> Sums {
        Sums::of_those(&self.rows, keep)
    }

    fn count(&self, keep: impl Fn(&Row) -> bool) -> u64 {
        self.rows.iter().filter(|row| keep(row)).count() as u64
    }

    /// The share of some rows that had an outcome.
    fn rate(&self, outcome: Outcome, among: impl Fn(&Row) -> bool) -> f64 {
        share(self.count(|row| among(row) && row.outcome == outcome), self.count(&among))
    }

    fn is_period(&self) -> bool {
        self.reference.usual.is_some()
    }

    fn unread_writes(&mut self) {
        self.charge_those(Cause::WritesNotRead, |row| row.outcome == Outcome::Unread);
    }

    /// A changed prefix cuts short every request that has it. A hit that is short now and then met a
    /// cold cache that held the opening; and with no change in time, it may be another prompt's.
    fn cut_prefix(&mut self) {
        let rate = |among: fn(&Row) -> bool| self.rate(Outcome::InsidePrefix, among);
        let is_most = rate(|_| true) >= if self.is_period() { 0.5 } else { MOSTLY };
        let is_cut = match self.is_period() {
            true if self.count(|row| row.follows_a_miss) >= FEW => {
                is_most || rate(|row| row.follows_a_miss) >= 0.6
            }
            true => is_most || rate(|row| row.basis != Basis::FollowUp) >= SOME_MORE_MISSES,
            false => {
                is_most && self.count(|row| row.basis == Basis::Summed) == 0
                    || rate(|row| row.basis == Basis::FollowUp) >= MOSTLY
            }
        };
        if is_cut {
            self.charge_those(Cause::PrefixChanged, |row| row.outcome == Outcome::InsidePrefix);
            // What else missed would be all that is left, and look like a fault of its own.
            self.rows.retain(|_| !is_most);
        }
    }

    fn pauses(&mut self, cause: Cause, among: fn(&Row) -> bool) {
        let is_timed = |row: &Row| among(row) && !row.pause_s.is_nan();
        let is_long = |row: &Row| is_timed(row) && row.pause_s >= KNOWN_PAUSE_S;
        let usual = self.reference.usual.unwrap_or_default();
        let timed = self.rows.iter().copied().filter(|row| is_timed(row));
        let contrast = Contrast::best(
            timed,
            |row| row.pause_s,
            SHORTEST_PAUSE_S,
            |contrast| {
                let needed =
                    if contrast.threshold >= KNOWN_PAUSE_S { SOME_EVIDENCE } else { STRONG_EVIDENCE };
                contrast.evidence >= needed && contrast.above >= contrast.below + MORE_MISSES
            },
        );
        // Where every request follows a long pause, there is nothing in these rows to compare with.
        let always_paused = || {
            let (long, usually) = (self.sums(is_long), Sums::of_those(usual, is_long));
            let used_to_hit = usually.count >= FEW && usually.miss_rate() < 0.5;
            let is_all = long.count > 2 && share(long.count, self.count(is_timed)) >= 0.95;
            let is_lost = self.rate(Outcome::AtEarlierTurn, is_long) < 0.1;
            (is_all && is_lost && long.miss_rate() >= MOSTLY && !used_to_hit).then_some(KNOWN_PAUSE_S)
        };
        if let Some(threshold) = contrast.map(|contrast| contrast.threshold).or_else(always_paused) {
            let mut others = self.sums(|row| is_timed(row) && row.pause_s < threshold);
            if contrast.is_none() {
                others = Sums::default();
            }
            self.charge_excess(cause, threshold, others, |row| is_timed(row) && row.pause_s >= threshold);
        }
    }

    fn hot_keys(&mut self) {
        let hot = self.sums(|row| row.is_hot);
        // The machine that a key overflows from still serves its share, so some requests hit.
        if hot.count < FEW || hot.miss_rate() > 0.97 {
            return;
        }
        let has_keys = 2 * self.count(|row| row.is_hot && row.key != 0) > hot.count;
        let usual = self.reference.usual.unwrap_or_default();
        let own = self.sums(|row| !row.is_hot);
        let candidates = [Sums::of_those(usual, |row| !row.is_hot), own];
        let cool = candidates
            .into_iter()
            .chain(has_keys.then_some(self.reference.cool))
            .find(|cool| cool.count >= FEW);
        let mean_rpm = |rows: &[&Row]| {
            let rates = rows.iter().filter(|row| row.is_hot).map(|row| u64::from(row.key_rpm));
            share(rates.clone().sum(), rates.count() as u64)
        };
        // A key that ran as fast at other times, and hit then, is not what changed.
        let was_as_hot = Sums::of_those(usual, |row| row.is_hot).count >= FEW
            && mean_rpm(usual) >= 0.75 * mean_rpm(&self.rows);
        let suffers = match cool {
            Some(cool) => {
                let contrast = Contrast::between(&cool, &hot);
                // In a period, requests under the rate that miss as often show another cause.
                let all_suffer =
                    own.count >= hot.count / 2 && own.miss_rate() + SOME_MORE_MISSES > hot.miss_rate();
                contrast.above >= contrast.below + SOME_MORE_MISSES
                    && contrast.evidence >= SOME_EVIDENCE
                    && !all_suffer
            }
            None => {
                has_keys && hot.miss_rate() >= MORE_MISSES && self.rate(Outcome::AtPrefix, |_| true) < MOSTLY
            }
        };
        if suffers && !was_as_hot && (has_keys || !self.is_scattered()) {
            self.charge_excess(Cause::HotKey, 0.0, cool.unwrap_or_default(), |row| row.is_hot);
        }
    }

    fn large_prompts(&mut self) {
        let usual = self.reference.usual.unwrap_or_default();
        let all = self.rows.iter().chain(usual).copied().filter(|row| row.basis == Basis::FollowUp);
        let Some(contrast) = Contrast::best(all.clone(), |row| row.input as f32, 0.0, |_| true) else {
            return;
        };
        let is_large = |row: &Row| row.basis == Basis::FollowUp && row.input as f32 >= contrast.threshold;
        let small = Sums::of(all.filter(|row| !is_large(row)));
        // In one growing conversation, a change in time is also a change in length. It is taken
        // for the length only where some large prompts still hit.
        let follow_ups = |rows: &[&Row]| Sums::of_those(rows, |row| row.basis == Basis::FollowUp);
        let in_time = Contrast::between(&follow_ups(usual), &follow_ups(&self.rows)).evidence;
        let beats_time =
            contrast.evidence > 1.1 * in_time || contrast.evidence >= 0.95 * in_time && contrast.above < 0.95;
        let found_nothing = share(
            self.count(|row| is_large(row) && row.outcome == Outcome::Nothing),
            self.sums(is_large).misses,
        );
        if contrast.evidence >= STRONG_EVIDENCE
            && contrast.above >= (contrast.below + MORE_MISSES).max(4.0 * contrast.below)
            && found_nothing >= MOSTLY
            && beats_time
        {
            self.charge_excess(Cause::LargePrompts, contrast.threshold, small, is_large);
        }
    }

    fn is_scattered(&self) -> bool {
        let count = |outcome| self.count(|row| row.basis == Basis::FollowUp && row.outcome == outcome);
        let (follow_ups, earlier) =
            (self.sums(|row| row.basis == Basis::FollowUp), count(Outcome::AtEarlierTurn));
        earlier >= 5
            && earlier > count(Outcome::Elsewhere)
            && share(earlier, follow_ups.count) >= 0.03
            && share(earlier, follow_ups.misses) >= 0.08
    }

    /// A scattered conversation also meets caches that hold only the shared prefix, or nothing.
    fn scattered(&mut self) -> bool {
        if !self.is_scattered() {
            return false;
        }
        let is_late = |row: &Row| row.turn >= LATE_TURN;
        let nothing = self.rate(Outcome::Nothing, |_| true);
        let late = self.count(is_late);
        let new_caches_hold_prefix = self.rate(Outcome::AtPrefix, |_| true) >= nothing / 2.0;
        let random = if late >= 5 * FEW {
            // Only a clearly lower rate in late turns shows that early ones met empty caches.
            let rate = self.rate(Outcome::Nothing, is_late);
            if rate < nothing - 2.5 * (nothing / late as f64).sqrt() { rate } else { nothing }
        } else if new_caches_hold_prefix {
            nothing
        } else {
            0.0
        };
        let random_share = if nothing > 0.0 { (random.min(ORDINARY_MISSES) / nothing).min(1.0) } else { 0.0 };
        let random_share = match self.share_that_stayed().filter(|_| !new_caches_hold_prefix) {
            Some(stayed) => random_share.min(stayed),
            None => random_share,
        };
        let random_usd = random_share * self.sums(|row| row.outcome == Outcome::Nothing).extra_usd;
        self.charge(Cause::Scattered, self.sums(|_| true).extra_usd - random_usd, 0.0);
        self.rows.clear();
        true
    }

    /// The share of the cost of whole misses that is not due to moves. A move leaves the turn before in the old
    /// cache, where a later hit may end. Hits at earlier turns are all moves, and show how often one does.
    fn share_that_stayed(&self) -> Option<f64> {
        let counts = |outcome| {
            let has_it = |row: &Row| row.basis == Basis::FollowUp && row.outcome == outcome;
            (self.count(|row| has_it(row) && row.is_known_move), self.count(has_it))
        };
        let ((known_moves, moves), (known_misses, misses)) =
            (counts(Outcome::AtEarlierTurn), counts(Outcome::Nothing));
        if known_moves < FEW / 2 || misses < FEW {
            return None;
        }
        let moved = share(known_misses, misses) / share(known_moves, moves);
        // A request that misses by chance may also have moved, as often as any other.
        let all = self.sums(|row| row.basis == Basis::FollowUp);
        let by_chance = misses as f64 * (1.0 - moved) / (1.0 - all.miss_rate()).max(f64::EPSILON);
        // Chance strikes any turn, while new caches are met early, when prompts are short.
        let lost = self.sums(|row| row.basis == Basis::FollowUp && row.outcome == Outcome::Nothing).reusable;
        Some((by_chance * share(all.reusable, all.count) / lost.max(1) as f64).clamp(0.0, 1.0))
    }

    /// Misses that are the rule, or that a conversation never recovers from, are not chance.
    fn stuck(&mut self) {
        let is_period = self.is_period();
        let is_sure = move |row: &Row| is_period || row.basis == Basis::FollowUp;
        let is_stuck = |left: &Self, outcome| {
            left.rate(outcome, is_sure) >= MOSTLY
                || left.rate(outcome, |row| row.basis == Basis::FollowUp) >= MOSTLY
                || left.count(|row| row.follows_a_miss) >= FEW / 2
                    && left.rate(outcome, |row| row.follows_a_miss) >= 0.7
        };
        let stays = is_stuck(self, Outcome::AtPrefix)
            || is_period && self.rate(Outcome::AtPrefix, |row| row.basis != Basis::Opening) >= 0.3;
        let reads_nothing = is_stuck(self, Outcome::Nothing);
        let is_rewritten = is_stuck(self, Outcome::Elsewhere);
        if stays || is_rewritten {
            self.charge_those(Cause::HistoryNotReused, |row| {
                matches!(row.outcome, Outcome::AtPrefix | Outcome::Elsewhere)
            });
        }
        if reads_nothing {
            let is_nothing = |row: &Row| row.outcome == Outcome::Nothing;
            self.charge_those(Cause::WritesNotRead, |row| is_nothing(row) && row.pays_for_writes);
            self.charge_those(
                if is_period { Cause::PrefixChanged } else { Cause::HistoryNotReused },
                is_nothing,
            );
        }
    }
}

/// The miss rates on both sides of a threshold.
#[derive(Debug, Clone, Copy)]
struct Contrast {
    threshold: f32,
    below: f64,
    above: f64,
    /// The log-likelihood ratio of two rates against one.
    evidence: f64,
}

impl Contrast {
    fn of_counts(threshold: f32, [below_misses, below]: [f64; 2], [above_misses, above]: [f64; 2]) -> Self {
        let cost = |misses: f64, all: f64| cost([misses, all - misses]);
        Self {
            threshold,
            below: below_misses / below.max(1.0),
            above: above_misses / above.max(1.0),
            evidence: cost(below_misses + above_misses, below + above)
                - cost(below_misses, below)
                - cost(above_misses, above),
        }
    }

    fn between(below: &Sums, above: &Sums) -> Self {
        let counts = |sums: &Sums| [sums.misses as f64, sums.count as f64];
        Self::of_counts(0.0, counts(below), counts(above))
    }

    /// The threshold, from `least` up, that best tells more misses above it from fewer below.
    fn best<'a>(
        rows: impl Iterator<Item = &'a Row>,
        measure: fn(&Row) -> f32,
        least: f32,
        is_enough: fn(&Self) -> bool,
    ) -> Option<Self> {
        let mut points: Vec<(f32, bool)> =
            rows.filter(|row| row.is_evidence()).map(|row| (measure(row), row.is_miss())).collect();
        let (all, all_misses) =
            (points.len() as f64, points.iter().filter(|(_, is_miss)| *is_miss).count() as f64);
        points.retain(|(value, _)| *value >= least);
        points.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let (mut above, mut misses) = (0.0, 0.0);
        let contrasts = points.chunk_by(|a, b| a.0 == b.0).filter_map(|same| {
            let new_misses = same.iter().filter(|(_, is_miss)| *is_miss).count();
            above += same.len() as f64;
            misses += new_misses as f64;
            (new_misses > 0)
                .then(|| Self::of_counts(same[0].0, [all_misses - misses, all - above], [misses, above]))
        });
        contrasts
            .filter(|contrast| contrast.above > contrast.below && is_enough(contrast))
            .max_by(|a, b| a.evidence.total_cmp(&b.evidence))
    }
}
