//! What played requests cost, from an empty cache and from a warm one.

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
    partial: bool,
}

impl Totals {
    pub(super) fn add(&mut self, analysis: &Analysis, warm_reads: &[u32]) {
        let traffic = analysis.traffic;
        for ((request, played), &warm) in traffic.requests.iter().zip(&analysis.played).zip(warm_reads) {
            let is_priced = |retention: usize| {
                let policy = traffic.model.retention(&traffic.model.retentions[retention]);
                policy.is_some_and(|policy| policy.write_price.is_some())
            };
            let stored = played.writes.iter().rfind(|write| is_priced(write.retention));
            self.requests += 1;
            self.partial |= request.prompt.is_partial;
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
            partial: self.partial,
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
