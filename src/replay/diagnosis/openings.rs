//! What a request that continues no other could have reused, going by the hits of those like it.

use rustc_hash::FxHashMap;

use super::row::{Basis, Outcome, quantile, share};
use super::turns::Turns;
use crate::logs::{ModelLog, Request};
use crate::units::Time;

/// A cached count is a shared prefix if this share of the hits end there.
const COMMON: f64 = 0.05;
/// If this share of the hits go past the prefixes, the log has turns that it does not link.
const UNLINKED: f64 = 0.25;
/// It takes this many hits to learn a key's own prefix.
const HITS_OF_A_KEY: usize = 3;
/// A row of a usage export has lost hits if its ratio is this far below the usual one.
const LOWER_RATIO: f64 = 0.1;

/// What one request could have reused.
#[derive(Debug, Clone, Copy)]
pub(super) struct Expected {
    pub reusable: u32,
    /// The shared prefix that it opens with; 0 if none is known.
    pub prefix: u32,
    pub basis: Basis,
    pub outcome: Outcome,
}

/// The openings of every application, and of each lasting key, which may be one tenant's.
pub(super) struct AllOpenings {
    /// By application and key; key 0 stands for all of the application.
    known: FxHashMap<(u32, u32), Openings>,
}

impl AllOpenings {
    pub(super) fn new(log: &ModelLog, apps: &[u32], turns: &Turns) -> Self {
        let is_opening_hit = |index: &u32| {
            turns.earlier(*index as usize).is_none()
                && log.requests[*index as usize].cached_tokens() > Some(0)
        };
        let mut hits: Vec<u32> = (0..apps.len() as u32).filter(is_opening_hit).collect();
        let request = |index: &u32| &log.requests[*index as usize];
        let span = |hits: &[u32]| {
            let times = || hits.iter().map(|index| request(index).arrival);
            times().max().unwrap_or(Time::ZERO) - times().min().unwrap_or(Time::ZERO)
        };
        let learn = |hits: &[u32]| {
            let hits: Vec<&Request> = hits.iter().map(request).collect();
            if log.clock.is_summed { Openings::of_sums(&hits) } else { Openings::of(hits, turns.slack) }
        };
        hits.sort_by_cached_key(|index| (apps[*index as usize], request(index).key));
        let mut known = FxHashMap::default();
        for of_app in hits.chunk_by(|a, b| apps[*a as usize] == apps[*b as usize]) {
            let (app, whole) = (apps[of_app[0] as usize], span(of_app));
            known.insert((app, 0), learn(of_app));
            for of_key in of_app.chunk_by(|a, b| request(a).key == request(b).key) {
                // A key that came with a release must be judged by what went before it.
                let is_lasting = of_key.len() >= HITS_OF_A_KEY && span(of_key) * 2 > whole;
                if let key @ 1.. = request(&of_key[0]).key
                    && is_lasting
                {
                    known.insert((app, key), learn(of_key));
                }
            }
        }
        Self { known }
    }

    pub(super) fn get(&self, app: u32, key: u32) -> &Openings {
        static NO_HITS: Openings = Openings { prefixes: Vec::new(), new_tokens: None, usual_ratio: None };
        self.known.get(&(app, key)).or_else(|| self.known.get(&(app, 0))).unwrap_or(&NO_HITS)
    }
}

/// What the hits of some requests show.
pub(super) struct Openings {
    prefixes: Vec<Prefix>,
    /// Where hits vary with the prompt's length: how much of a prompt is new.
    new_tokens: Option<NewTokens>,
    /// In a usage export: the hit ratio of a good row.
    usual_ratio: Option<f64>,
}

#[derive(Clone, Copy)]
struct Prefix {
    tokens: u32,
    /// The tenth and the fiftieth percentile of the prompts that open with it.
    short_input: u32,
    usual_input: u32,
}

#[derive(Clone, Copy)]
struct NewTokens {
    usual: u32,
    /// The ninetieth percentile.
    many: u32,
}

impl Openings {
    fn of(mut hits: Vec<&Request>, slack: u32) -> Self {
        let cached = |request: &Request| request.cached_tokens().unwrap_or(0);
        hits.sort_by_cached_key(|request| cached(request));
        let (mut common, mut others) = (Vec::new(), Vec::new());
        for same in hits.chunk_by(|a, b| cached(a) == cached(b)) {
            if share(same.len() as u64, hits.len() as u64) >= COMMON && (same.len() > 1 || hits.len() == 1) {
                let mut inputs: Vec<u32> = same.iter().map(|request| request.input_tokens).collect();
                let [short_input, usual_input] = [0.1, 0.5].map(|share| quantile(&mut inputs, share));
                common.push(Prefix { tokens: cached(same[0]), short_input, usual_input });
            } else {
                others.extend_from_slice(same);
            }
        }
        // Prompts of the same lengths whose hits end earlier have the longer prefix, and lost part.
        let is_cut_short = |prefix: &Prefix| {
            common.iter().any(|longer| {
                longer.tokens > prefix.tokens + slack
                    && prefix.short_input >= longer.tokens
                    && prefix.short_input.abs_diff(longer.short_input) <= (longer.tokens - prefix.tokens) / 2
            })
        };
        let prefixes: Vec<Prefix> = common.iter().copied().filter(|prefix| !is_cut_short(prefix)).collect();
        others.retain(|request| prefixes.first().is_none_or(|first| cached(request) > first.tokens));
        let mut new: Vec<u32> =
            others.iter().map(|request| request.input_tokens.saturating_sub(cached(request))).collect();
        let mut inputs: Vec<u32> = others.iter().map(|request| request.input_tokens).collect();
        let new_tokens = NewTokens { usual: quantile(&mut new, 0.5), many: quantile(&mut new, 0.9) };
        let has_turns = share(others.len() as u64, hits.len() as u64) >= UNLINKED
            && new_tokens.usual < quantile(&mut inputs, 0.5) / 3;
        Self { prefixes, new_tokens: has_turns.then_some(new_tokens), usual_ratio: None }
    }

    fn of_sums(rows: &[&Request]) -> Self {
        const PARTS: f64 = 1e6;
        let ratio = |row: &&Request| share(row.cached_tokens().unwrap_or(0).into(), row.input_tokens.into());
        let mut ratios: Vec<u32> = rows.iter().map(|row| (ratio(row) * PARTS) as u32).collect();
        let high = f64::from(quantile(&mut ratios, 0.85));
        ratios.retain(|ratio| f64::from(*ratio) >= high - 1.5 * LOWER_RATIO * PARTS);
        let usual_ratio = Some(f64::from(quantile(&mut ratios, 0.5)) / PARTS);
        Self { prefixes: Vec::new(), new_tokens: None, usual_ratio }
    }

    /// Whether later requests read what earlier ones added to the prefix.
    pub(super) fn has_unlinked_turns(&self) -> bool {
        self.new_tokens.is_some()
    }

    pub(super) fn expect(&self, request: &Request, calls: u32, slack: u32) -> Expected {
        let (input, cached) = (request.input_tokens, request.cached_tokens().unwrap_or(0));
        let fitting = || self.prefixes.iter().filter(|prefix| prefix.tokens <= input);
        let found = fitting().find(|prefix| prefix.tokens == cached);
        let nearest = || fitting().min_by_key(|prefix| prefix.usual_input.abs_diff(input));
        let prefix = found.or_else(nearest).map_or(0, |prefix| prefix.tokens);
        let (basis, reusable, is_miss) = match (self.usual_ratio, self.new_tokens) {
            (Some(ratio), _) => {
                // A few calls can all miss by chance.
                let margin = LOWER_RATIO.max(ratio / f64::from(calls).sqrt());
                let is_low = share(cached.into(), input.into()) < ratio - margin;
                (Basis::Summed, (ratio * f64::from(input)) as u32, is_low)
            }
            (_, Some(new)) => {
                let allowed = if cached <= prefix { new.many } else { 3 * new.many };
                let is_short = input.saturating_sub(cached) > allowed.max(new.usual + slack);
                (Basis::Similar, input.saturating_sub(new.usual).max(prefix), is_short)
            }
            _ => (Basis::Opening, prefix, prefix > 0 && (cached == 0 || cached + slack < prefix)),
        };
        let outcome = match cached {
            _ if !is_miss => Outcome::Hit,
            0 => Outcome::Nothing,
            _ if basis == Basis::Summed || cached + slack < prefix => Outcome::InsidePrefix,
            _ if cached <= prefix => Outcome::AtPrefix,
            _ => Outcome::Elsewhere,
        };
        Expected { reusable: if is_miss { reusable.max(cached) } else { cached }, prefix, basis, outcome }
    }
}
