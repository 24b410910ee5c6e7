//! What a request that continues no other could have reused, going by the hits of those like it.

use rustc_hash::FxHashMap;

use super::row::{Basis, Outcome, quantile, share};
use super::stretches::Stretches;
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
/// A stretch of the log shows a prefix with this many hits at it, and lost history with this many in all.
const HITS_OF_A_PREFIX: usize = 5;
const HITS_OF_TURNS: usize = 50;
/// So many rows at one end of a usage export show what its ratio can be.
const ROWS_OF_A_RATIO: usize = 3;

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
            let mut hits: Vec<&Request> = hits.iter().map(request).collect();
            hits.sort_by_key(|request| request.arrival);
            if log.clock.is_summed { Openings::of_sums(&hits) } else { Openings::of(&hits, turns.slack) }
        };
        hits.sort_by_cached_key(|index| (apps[*index as usize], request(index).key));
        let mut known = FxHashMap::default();
        for of_app in hits.chunk_by(|a, b| apps[*a as usize] == apps[*b as usize]) {
            let (app, whole) = (apps[of_app[0] as usize], span(of_app));
            let of_all_keys = learn(of_app);
            let stop = of_all_keys.faulty_stop;
            known.insert((app, 0), of_all_keys);
            for of_key in of_app.chunk_by(|a, b| request(a).key == request(b).key) {
                // A key that came with a release must be judged by what went before it.
                let is_lasting = of_key.len() >= HITS_OF_A_KEY && span(of_key) * 2 > whole;
                if let key @ 1.. = request(&of_key[0]).key
                    && is_lasting
                {
                    // One key may have too few healthy hits to show its application's fault.
                    let own = learn(of_key);
                    if own.prefixes.iter().all(|prefix| Some(prefix.tokens) != stop) {
                        known.insert((app, key), own);
                    }
                }
            }
        }
        Self { known }
    }

    pub(super) fn get(&self, app: u32, key: u32) -> &Openings {
        static NO_HITS: Openings =
            Openings { prefixes: Vec::new(), new_tokens: None, usual_ratio: None, faulty_stop: None };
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
    /// The count that hits ended at outside a healthy stretch.
    faulty_stop: Option<u32>,
}

#[derive(Clone, Copy)]
struct Prefix {
    tokens: u32,
    hits: usize,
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

fn cached(request: &Request) -> u32 {
    request.cached_tokens().unwrap_or(0)
}

fn quantile_of(hits: &[&Request], tokens: fn(&Request) -> u32, share: f64) -> u32 {
    quantile(&mut Vec::from_iter(hits.iter().map(|request| tokens(request))), share)
}

impl Prefix {
    /// Of hits that all end at one count.
    fn of(same: &[&Request]) -> Self {
        let [short_input, usual_input] =
            [0.1, 0.5].map(|share| quantile_of(same, |hit| hit.input_tokens, share));
        Self { tokens: cached(same[0]), hits: same.len(), short_input, usual_input }
    }

    /// Prompts of the same lengths whose hits end earlier have the longer prefix, and lost part.
    fn is_cut_from(&self, longer: &Self, slack: u32) -> bool {
        longer.tokens > self.tokens + slack
            && self.short_input >= longer.tokens
            && self.short_input.abs_diff(longer.short_input) <= (longer.tokens - self.tokens) / 2
    }
}

/// Where some hits end.
struct Ends<'a> {
    /// The counts that many end at, shortest first.
    common: Vec<Prefix>,
    others: Vec<&'a Request>,
    hits: usize,
}

impl<'a> Ends<'a> {
    fn of(hits: &[&'a Request], least_hits: usize) -> Self {
        let mut hits = hits.to_vec();
        hits.sort_by_cached_key(|request| cached(request));
        let (mut common, mut others) = (Vec::new(), Vec::new());
        for same in hits.chunk_by(|a, b| cached(a) == cached(b)) {
            if share(same.len() as u64, hits.len() as u64) >= COMMON && same.len() >= least_hits {
                common.push(Prefix::of(same));
            } else {
                others.extend_from_slice(same);
            }
        }
        Self { common, others, hits: hits.len() }
    }

    /// Long conversations have too few first turns for their prefix to be common, but no other count
    /// recurs as often.
    fn most_frequent(&self) -> Option<Prefix> {
        let counts = self.others.chunk_by(|a, b| cached(a) == cached(b));
        counts.rev().max_by_key(|same| same.len()).map(Prefix::of)
    }

    fn openings(&self, slack: u32) -> Openings {
        let prefixes = whole_prefixes(&self.common, slack);
        let is_past =
            |request: &&Request| prefixes.first().is_none_or(|first| cached(request) > first.tokens);
        let later: Vec<&Request> = self.others.iter().copied().filter(is_past).collect();
        let [usual, many] = [0.5, 0.9]
            .map(|share| quantile_of(&later, |hit| hit.input_tokens.saturating_sub(cached(hit)), share));
        let has_turns = share(later.len() as u64, self.hits as u64) >= UNLINKED
            && usual < quantile_of(&later, |hit| hit.input_tokens, 0.5) / 3;
        Openings {
            prefixes,
            new_tokens: has_turns.then_some(NewTokens { usual, many }),
            usual_ratio: None,
            faulty_stop: None,
        }
    }
}

fn whole_prefixes(all: &[Prefix], slack: u32) -> Vec<Prefix> {
    let is_whole = |prefix: &Prefix| !all.iter().any(|longer| prefix.is_cut_from(longer, slack));
    all.iter().copied().filter(is_whole).collect()
}

impl Openings {
    /// `hits` are in order of arrival. A fault that fills most of the log would pass for the rule, so
    /// where there is a healthy stretch, that sets the standard.
    fn of(hits: &[&Request], slack: u32) -> Self {
        let ends = Ends::of(hits, hits.len().min(2));
        let pooled = ends.openings(slack);
        let healthy = ends.common.iter().find_map(|stop| Some((stop, Self::without(stop, hits, slack)?)));
        let Some((stop, mut healthy)) = healthy else { return pooled };
        healthy.prefixes.extend(pooled.prefixes.iter().filter(|prefix| prefix.tokens != stop.tokens));
        healthy.prefixes.sort_by_key(|prefix| prefix.tokens);
        healthy.prefixes.dedup_by_key(|prefix| prefix.tokens);
        Self {
            prefixes: whole_prefixes(&healthy.prefixes, slack),
            new_tokens: healthy.new_tokens.or(pooled.new_tokens),
            usual_ratio: None,
            faulty_stop: Some(stop.tokens),
        }
    }

    /// What hits show before they began to end at `stop`, or after they ceased to, if like prompts
    /// found more then.
    fn without(stop: &Prefix, hits: &[&Request], slack: u32) -> Option<Self> {
        let stops = |request: &Request| cached(request) == stop.tokens;
        let Stretches { seldom, often } = Stretches::of(hits, stops)?;
        let share_of = |hits: &[&Request], test: &dyn Fn(&Request) -> bool| {
            share(hits.iter().filter(|hit| test(hit)).count() as u64, hits.len() as u64)
        };
        let ends = Ends::of(seldom, HITS_OF_A_PREFIX);
        let mut openings = ends.openings(slack);
        let gave_way = |longer: &Prefix| {
            let still = || share_of(often, &|hit| cached(hit) == longer.tokens);
            stop.is_cut_from(longer, slack) && 4.0 * still() < share(longer.hits as u64, seldom.len() as u64)
        };
        if openings.prefixes.iter().any(gave_way) {
            return Some(openings);
        }
        let lost = quantile_of(seldom, cached, 0.5).saturating_sub(stop.tokens);
        let is_as_long = |share| {
            let [one, other] = [seldom, often].map(|hits| quantile_of(hits, |hit| hit.input_tokens, share));
            one.abs_diff(other) <= lost / 2
        };
        let lost_history = openings.has_unlinked_turns()
            && seldom.len() >= HITS_OF_TURNS
            && lost > slack
            && share_of(often, &stops) >= 0.9
            && is_as_long(0.1)
            && is_as_long(0.5);
        if openings.prefixes.is_empty() {
            openings.prefixes.extend(ends.most_frequent());
        }
        lost_history.then_some(openings)
    }

    fn of_sums(rows: &[&Request]) -> Self {
        const PARTS: f64 = 1e6;
        let ratio = |row: &&Request| share(cached(row).into(), row.input_tokens.into());
        let in_order: Vec<u32> = rows.iter().map(|row| (ratio(row) * PARTS) as u32).collect();
        let mut ratios = in_order.clone();
        let mut high = f64::from(quantile(&mut ratios, 0.85));
        // The rows before a fault that was never mended, or after one that was mended late, may be few.
        let ends = [in_order.first_chunk::<ROWS_OF_A_RATIO>(), in_order.last_chunk()];
        let at_an_end = ends.into_iter().flatten().filter_map(|rows| rows.iter().min()).max();
        if let Some(ratio) = at_an_end.filter(|ratio| f64::from(**ratio) > high + 2.0 * LOWER_RATIO * PARTS) {
            high = f64::from(*ratio);
        }
        ratios.retain(|ratio| f64::from(*ratio) >= high - 1.5 * LOWER_RATIO * PARTS);
        let usual_ratio = Some(f64::from(quantile(&mut ratios, 0.5)) / PARTS);
        Self { prefixes: Vec::new(), new_tokens: None, usual_ratio, faulty_stop: None }
    }

    /// Whether later requests read what earlier ones added to the prefix.
    pub(super) fn has_unlinked_turns(&self) -> bool {
        self.new_tokens.is_some()
    }

    pub(super) fn expect(&self, request: &Request, calls: u32, slack: u32) -> Expected {
        let (input, cached) = (request.input_tokens, cached(request));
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
