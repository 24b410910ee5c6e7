//! What played requests cost, from an empty cache and from a warm one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::analysis::Analysis;
use super::play::Played;
use super::traffic::{SentRequest, Traffic};
use crate::catalog::Ptu;
use crate::check::result::CacheFigures;

/// Sums over requests.
#[derive(Default)]
pub(super) struct Totals {
    requests: usize,
    input: u64,
    cached: u64,
    warm_cached: u64,
    written: u64,
    usd: f64,
    warm_usd: f64,
    uncached_usd: f64,
    shared_prefixes: Vec<u32>,
    approximate: bool,
}

impl Totals {
    /// `warm_reads` are those of [`warm_reads`].
    pub(super) fn add(&mut self, analysis: &Analysis, warm_reads: &[u32]) {
        let traffic = analysis.traffic;
        for ((request, played), &warm) in traffic.requests.iter().zip(&analysis.played).zip(warm_reads) {
            let is_priced = |retention: usize| {
                let policy = traffic.model.retention(&traffic.model.retentions[retention]);
                policy.is_some_and(|policy| policy.write_price.is_some())
            };
            let stored = played.writes.iter().rfind(|write| is_priced(write.retention));
            self.requests += 1;
            self.input += u64::from(request.prompt.tokens);
            self.cached += u64::from(played.read);
            self.warm_cached += u64::from(warm);
            self.written += u64::from(stored.map_or(0, |write| write.end_tokens.saturating_sub(played.read)));
            self.usd += usd(traffic, request, played, played.read);
            self.warm_usd += usd(traffic, request, played, warm);
            self.uncached_usd += usd(traffic, request, &Played::default(), 0);
        }
        self.shared_prefixes.extend(analysis.shared_prefixes());
        self.approximate |= !traffic.model.api.public_tokenizer;
    }

    pub(super) fn figures(&self, rpm: Option<f64>) -> CacheFigures {
        let share = |tokens: u64| tokens as f64 / self.input.max(1) as f64;
        let each = |usd: f64| usd / self.requests as f64;
        CacheFigures {
            requests: self.requests,
            input_tokens: self.input,
            cached_tokens: self.cached,
            written_tokens: self.written,
            shared_prefix_tokens: mean(&self.shared_prefixes),
            hit_ratio: share(self.cached),
            usd_per_1k_requests: 1000.0 * each(self.usd),
            warm_hit_ratio: share(self.warm_cached),
            warm_usd_per_1k_requests: 1000.0 * each(self.warm_usd),
            uncached_usd_per_1k_requests: 1000.0 * each(self.uncached_usd),
            rpm,
            usd_per_month: rpm.map(|rpm| rpm * 60.0 * Ptu::HOURS_A_MONTH * each(self.warm_usd)),
            cold_start_usd: self.usd - self.warm_usd,
            approximate: self.approximate,
        }
    }
}

pub(super) fn mean(tokens: &[u32]) -> u32 {
    (tokens.iter().map(|&tokens| f64::from(tokens)).sum::<f64>() / tokens.len().max(1) as f64).round() as u32
}

/// The cost of a request's input if it reads `read` tokens.
pub(super) fn usd(traffic: &Traffic, request: &SentRequest, played: &Played, read: u32) -> f64 {
    let rates = traffic.rates(request, request.caching.retention);
    let mut usd = rates.usd(request.prompt.tokens.into(), read.into(), 0.0, 0.0);
    // A token is written once, at the price of the longest-lived entry that holds it.
    let mut retention = 0;
    for (index, write) in played.writes.iter().enumerate().rev() {
        let start = played.writes[..index].last().map_or(0, |before| before.end_tokens).max(read);
        retention = write.retention.max(retention);
        let premium = traffic.rates(request, retention).written - rates.input;
        usd += f64::from(write.end_tokens.saturating_sub(start)) * premium;
    }
    usd
}

/// What each request would read from a warm cache.
///
/// A sample starts cold for each key and family, as production does only once. So the first request of
/// each is given the mean of what the later conversations of that key and family read as they opened.
pub(super) fn warm_reads(analysis: &Analysis, per_call: &FxHashSet<&str>) -> Vec<u32> {
    let traffic = analysis.traffic;
    let mut groups: FxHashMap<_, (usize, Vec<u32>)> = FxHashMap::default();
    for (index, request) in traffic.requests.iter().enumerate() {
        let key = traffic.scope(request);
        if !key.is_some_and(|key| per_call.contains(key)) {
            let (first, later_reads) =
                groups.entry((key, analysis.family[index])).or_insert((index, Vec::new()));
            if index != *first && analysis.is_opening(index) {
                later_reads.push(analysis.played[index].read);
            }
        }
    }
    let mut reads: Vec<u32> = analysis.played.iter().map(|played| played.read).collect();
    for (first, later_reads) in groups.into_values() {
        reads[first] =
            mean(&later_reads).min(traffic.usable(analysis.prompt(first).tokens)).max(reads[first]);
    }
    reads
}
