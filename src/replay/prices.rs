//! What each logged request was billed: by the catalogue, or else by the log's own costs.

use std::collections::BTreeMap;

use super::result::Cost;
use crate::catalog::{Model, Rates, Tier};
use crate::logs::{ModelLog, Request};
use crate::scenario::Config;
use crate::units::format::count;

/// What [`Cost::priced_as`] says where the costs are the log's own.
pub(super) const THE_LOG: &str = "the log";

/// Weighs tokens where nothing has a price, so that causes can still be ranked. No dollars come of it.
const UNPRICED: Rates = Rates { input: 1e-6, cached: 1e-7, written: 1e-6, output: 4e-6 };

pub(super) enum Prices<'a> {
    Catalogue {
        config: &'a Config,
        /// The model at its other hosts, for a tier that this provider does not sell.
        elsewhere: Vec<Model>,
    },
    /// With the rates that the costs imply, if they do.
    Logged(Option<Rates>),
    Unknown,
}

impl<'a> Prices<'a> {
    /// A log's own costs are better than those of a model that only stands in for its unnamed one.
    pub(super) fn new(log: &ModelLog, config: Option<&'a Config>, is_model_given: bool) -> Self {
        let has_costs = || log.requests.iter().any(|request| request.cost_usd().is_some());
        match config {
            Some(config) if is_model_given || !log.model.is_empty() || !has_costs() => {
                let model = &config.model;
                let has_tiers = log.requests.iter().any(|request| request.tier != Tier::Standard);
                let hosts = model.providers.iter().filter(|_| has_tiers);
                Self::Catalogue {
                    config,
                    elsewhere: hosts.filter_map(|host| Model::built_in(model.name(), Some(*host))).collect(),
                }
            }
            _ if has_costs() => Self::Logged(implied_rates(log)),
            _ => Self::Unknown,
        }
    }

    /// Whether [`Self::rates`] are dollars.
    pub(super) fn has_rates(&self) -> bool {
        matches!(self, Self::Catalogue { .. } | Self::Logged(Some(_)))
    }

    /// By the request's tier and length. Its writes have the mean price of their lifetimes.
    pub(super) fn rates(&self, log: &ModelLog, request: &Request) -> Rates {
        let (config, elsewhere) = match self {
            Self::Catalogue { config, elsewhere } => (config, elsewhere),
            Self::Logged(rates) => return rates.unwrap_or(UNPRICED),
            Self::Unknown => return UNPRICED,
        };
        let (model, load) = (&*config.model, &config.loads[0]);
        let prompt = if log.lacks_call_counts { 0 } else { request.input_tokens / request.calls.max(1) };
        let tier =
            Some(request.tier).filter(|tier| *tier != Tier::Standard).unwrap_or(config.deployment.tier);
        let under = |retention: Option<&str>| {
            let policy = retention.and_then(|name| model.retention(name)).unwrap_or(&load.policy);
            let rates = |model: &Model, tier| model.rates(prompt, policy, tier, &config.deployment);
            let sold = rates(model, tier).or_else(|| elsewhere.iter().find_map(|host| rates(host, tier)));
            sold.or_else(|| rates(model, Tier::Standard)).unwrap_or_else(|| config.rates(load, prompt))
        };
        let mut rates = under(log.retention(request));
        if log.writes(request).count() > 1 {
            let usd =
                log.writes(request).map(|write| under(write.retention).written * f64::from(write.tokens));
            rates.written = usd.sum::<f64>() / f64::from(request.written_tokens);
        }
        rates
    }

    /// What a request cost at its `rates`, or by the log's word where there are real ones.
    pub(super) fn billed(&self, rates: &Rates, request: &Request) -> f64 {
        let logged = request.cost_usd().filter(|_| matches!(self, Self::Logged(Some(_))));
        logged.unwrap_or_else(|| {
            let [input, cached, written, output] = tokens(request);
            rates.usd(input, cached, written, output)
        })
    }

    pub(super) fn without_cache(rates: &Rates, request: &Request) -> f64 {
        rates.usd(request.input_tokens.into(), 0.0, 0.0, request.output_tokens.into())
    }

    /// The log's own cost needs no cached count.
    fn is_known(&self, request: &Request) -> bool {
        matches!(self, Self::Logged(_)) && request.cost_usd().is_some()
            || self.has_rates() && request.cached_tokens().is_some()
    }

    fn dollars(&self, rates: &Rates, request: &Request) -> f64 {
        if self.has_rates() { self.billed(rates, request) } else { request.cost_usd().unwrap_or(0.0) }
    }

    /// The bill of those of some requests whose cost is known.
    pub(super) fn usd(&self, log: &ModelLog, requests: &[Request]) -> f64 {
        let known = requests.iter().filter(|request| self.is_known(request));
        known.fold(0.0, |usd, request| usd + self.dollars(&self.rates(log, request), request))
    }

    pub(super) fn cost(&self, log: &ModelLog) -> Option<Cost> {
        let (priced_as, write_premium) = match self {
            Self::Catalogue { config, .. } => {
                (config.model.name(), config.loads[0].policy.write_price > Some(1.0))
            }
            Self::Logged(_) => (THE_LOG, false),
            Self::Unknown => return None,
        };
        let is_known = |request: &Request| self.is_known(request);
        let any_is_known = log.requests.iter().any(is_known);
        let (mut calls, mut billed, mut no_cache) = (0.0, 0.0, 0.0);
        for request in log.requests.iter().filter(|request| !any_is_known || is_known(request)) {
            let rates = self.rates(log, request);
            calls += f64::from(request.calls);
            billed += self.dollars(&rates, request);
            no_cache += Self::without_cache(&rates, request);
        }
        let usd = any_is_known.then_some(billed);
        Some(Cost {
            priced_as: priced_as.to_owned(),
            usd,
            usd_per_1k_requests: usd.map(|usd| usd * 1000.0 / calls),
            usd_no_cache: self.has_rates().then_some(no_cache),
            lacks_writes: write_premium && any_is_known && !log.has_writes(),
        })
    }

    /// What was assumed in pricing a log.
    pub(super) fn notes(&self, log: &ModelLog) -> Vec<String> {
        let (config, elsewhere) = match self {
            Self::Catalogue { config, elsewhere } => (config, elsewhere),
            Self::Logged(_) => {
                return vec![
                    "The costs are the log's own, as the catalogue has no price for these requests.".into(),
                ];
            }
            Self::Unknown => return Vec::new(),
        };
        let mut by_tier: BTreeMap<Tier, u64> = BTreeMap::new();
        for request in log.requests.iter().filter(|request| request.tier != Tier::Standard) {
            *by_tier.entry(request.tier).or_default() += u64::from(request.calls);
        }
        let note = |(tier, calls): (Tier, u64)| {
            let (requests, name) = (count(calls, "request"), tier.name());
            let sells =
                |model: &&Model| model.rates(0, &config.loads[0].policy, tier, &config.deployment).is_some();
            match std::iter::once(&*config.model).chain(elsewhere).find(sells) {
                Some(model) => format!("{}'s {name} prices apply to {requests}.", model.title),
                None => format!(
                    "The catalogue has no {name} prices for this model, so standard ones apply to {requests}."
                ),
            }
        };
        by_tier.into_iter().map(note).collect()
    }
}

/// Input, cached, written and output.
fn tokens(request: &Request) -> [f64; 4] {
    let cached = request.cached_tokens().unwrap_or(0);
    [request.input_tokens, cached, request.written_tokens, request.output_tokens].map(f64::from)
}

/// The rates that best give the logged costs, by least squares. `None` unless they are sensible and
/// the rows vary enough to tell a cached token's price from an uncached one's.
fn implied_rates(log: &ModelLog) -> Option<Rates> {
    // The normal equations. Each row ends in its right-hand side.
    let mut equations = [[0.0; 5]; 4];
    for request in log.requests.iter().filter(|request| request.cached_tokens().is_some()) {
        let Some(usd) = request.cost_usd() else { continue };
        let [input, cached, written, output] = tokens(request);
        let terms = [input - cached - written, cached, written, output, usd];
        for (equation, factor) in equations.iter_mut().zip(terms) {
            equation.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
        }
    }
    let sizes: [f64; 4] = std::array::from_fn(|kind| equations[kind][kind]);
    for kind in (0..4).filter(|kind| sizes[*kind] > 0.0) {
        let pivot = equations[kind];
        if pivot[kind] < 1e-6 * sizes[kind] {
            return None;
        }
        for (_, equation) in equations.iter_mut().enumerate().filter(|(other, _)| *other != kind) {
            let factor = equation[kind] / pivot[kind];
            equation.iter_mut().zip(pivot).for_each(|(value, above)| *value -= factor * above);
        }
    }
    let [input, cached, written, output] =
        std::array::from_fn(|kind| (sizes[kind] > 0.0).then(|| equations[kind][4] / equations[kind][kind]));
    let (input, cached) = (input?, cached?);
    let rates = Rates {
        input,
        cached: cached.max(0.0),
        written: written.unwrap_or(input),
        output: output.unwrap_or(0.0),
    };
    (input > 0.0 && (-0.05 * input..input).contains(&cached) && rates.output >= 0.0).then_some(rates)
}
