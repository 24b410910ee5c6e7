//! How many machines serve a key, and how readily its requests move between them.
//!
//! Many routings give the same hit ratio, so the engine must match the log's shape: how often a
//! repeat keeps or loses its text, by how often that was sent before and by its length.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::Field;
use super::fitter::{Fitter, Served, play};
use super::repeats::Repeat;
use crate::result::Figure;
use crate::scenario::Config;
use crate::trace::Inference;
use crate::units::Time;

/// The search plays the log some hundred times, so at most this much of it.
const MOST_PLAYED: usize = 30_000;
const LEAST_REPEATS: usize = 200;

const REPLICAS: [f64; 14] = [1., 2., 3., 4., 5., 6., 8., 10., 12., 14., 16., 20., 28., 40.];
/// The last is as good as no limit.
const MOVE_TOKENS: [f64; 12] = [1e3, 2e3, 4e3, 7e3, 11e3, 16e3, 24e3, 36e3, 60e3, 100e3, 250e3, 1e6];
const STRAYS: [f64; 19] = [
    0., 0.005, 0.015, 0.025, 0.04, 0.06, 0.08, 0.11, 0.14, 0.16, 0.175, 0.19, 0.21, 0.23, 0.25, 0.28, 0.32,
    0.36, 0.4,
];
/// Beyond this, prompts that were only inferred to be the same more likely differ.
const MOST_STRAYS_ON_A_GUESS: f64 = 0.2;
/// `move_chance` is tried in this many steps.
const CHANCES: usize = 50;

const BANDS: usize = 8;
/// The totals are what a forecast is judged by, so they weigh more than any one band.
const WEIGHT_OF_TOTALS: f64 = 4.0;
/// Turns of one conversation are not independent, so chance alone gives about this misfit for each term.
const MISFIT_BY_CHANCE: f64 = 2.5;
/// Misfits that are less than this apart cannot be told from each other.
const TELLING: f64 = 25.0;

/// A routing, as a place in each list of values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Routing {
    replicas: usize,
    chance: usize,
    tokens: usize,
    stray: usize,
}

impl Routing {
    fn nearest_to(config: &Config) -> Self {
        let place = |values: &[f64], field: Field| {
            let value = field.get(config).min(values[values.len() - 1]);
            (0..values.len())
                .min_by(|a, b| (values[*a] - value).abs().total_cmp(&(values[*b] - value).abs()))
                .unwrap_or(0)
        };
        Self {
            replicas: place(&REPLICAS, Field::Replicas),
            chance: (config.fleet.move_chance * CHANCES as f64).round() as usize,
            tokens: place(&MOVE_TOKENS, Field::MoveTokens),
            stray: place(&STRAYS, Field::Stray),
        }
    }

    fn values(self) -> [(Field, f64); 4] {
        [
            (Field::Replicas, REPLICAS[self.replicas]),
            (Field::MoveChance, self.chance as f64 / CHANCES as f64),
            (Field::MoveTokens, MOVE_TOKENS[self.tokens]),
            (Field::Stray, STRAYS[self.stray]),
        ]
    }

    fn with_other_strays(self) -> Vec<Self> {
        beside(self.stray, 1, STRAYS.len()).map(|stray| Self { stray, ..self }).collect()
    }

    /// Each field makes up for a change in the chance, so every step is also tried along with one of that.
    fn neighbours(self, stride: usize) -> Vec<Self> {
        let replicas = beside(self.replicas, 1, REPLICAS.len()).filter(|place| *place > 0);
        let steps = replicas
            .map(|replicas| Self { replicas, ..self })
            .chain(beside(self.tokens, 1, MOVE_TOKENS.len()).map(|tokens| Self { tokens, ..self }))
            .chain(self.with_other_strays())
            .chain([self]);
        let chances = || beside(self.chance, stride, CHANCES + 1).chain([self.chance]);
        steps.flat_map(|step| chances().map(move |chance| Self { chance, ..step })).collect()
    }
}

/// The places that are `stride` from `place` in a list of `count`.
fn beside(place: usize, stride: usize, count: usize) -> impl Iterator<Item = usize> {
    place.checked_sub(stride).into_iter().chain(Some(place + stride).filter(|next| *next < count))
}

/// What became of some repeats.
#[derive(Debug, Clone, Copy, Default)]
struct Band {
    repeats: f64,
    kept: f64,
    lost: f64,
    tokens: f64,
    cached: f64,
}

/// All repeats, then those in each band of earlier uses, then in each band of length.
type Shape = [Band; 1 + 2 * BANDS];

/// A search for the routing whose shape is nearest the log's.
struct Search<'a> {
    fitter: &'a Fitter<'a>,
    config: Config,
    /// The requests that count, by index.
    repeats: Vec<(usize, Repeat)>,
    logged: Shape,
    misfits: BTreeMap<Routing, f64>,
}

fn shape(repeats: &[(usize, Repeat)], runs: &[Vec<Served>]) -> Shape {
    let band = |number: u32| (number.max(1).ilog2() as usize).min(BANDS - 1);
    let mut shape = Shape::default();
    for (run, (index, repeat)) in runs.iter().flat_map(|run| repeats.iter().map(move |repeat| (run, repeat)))
    {
        let (cached, tokens) =
            (f64::from(run[*index].cached.unwrap_or(0).min(repeat.to)), f64::from(repeat.to));
        for place in [0, 1 + band(repeat.uses), 1 + BANDS + band(repeat.to / 1000)] {
            let band = &mut shape[place];
            band.repeats += 1.0;
            band.kept += f64::from(cached >= 0.9 * tokens);
            band.lost += f64::from(cached < 0.5 * tokens);
            (band.tokens, band.cached) = (band.tokens + tokens, band.cached + cached);
        }
    }
    shape
}

impl Search<'_> {
    fn simulate(&self, routing: Routing) -> Shape {
        let mut config = self.config.clone();
        routing.values().into_iter().for_each(|(field, value)| field.set(&mut config, value));
        let played = self.repeats.last().map_or(1, |(index, _)| index + 1);
        let trials = (0..(MOST_PLAYED / played).clamp(1, 6) as u32)
            .take_while(|_| self.fitter.progress.check().is_ok());
        shape(&self.repeats, &trials.map(|trial| play(&config, trial)).collect::<Vec<_>>())
    }

    /// A chi-squared statistic. The arcsine of a share's square root has the same variance whatever the share.
    fn misfit(&self, simulated: &Shape) -> f64 {
        let shares = |band: &Band| {
            [band.kept / band.repeats, band.lost / band.repeats, band.cached / band.tokens]
                .map(|share| share.sqrt().asin())
        };
        let of_band = |(place, (logged, simulated)): (usize, (&Band, &Band))| {
            let squares: f64 =
                shares(logged).into_iter().zip(shares(simulated)).map(|(a, b)| (a - b).powi(2)).sum();
            4.0 * logged.repeats * squares * if place == 0 { WEIGHT_OF_TOTALS } else { 1.0 }
        };
        self.logged
            .iter()
            .zip(simulated)
            .enumerate()
            .filter(|(_, (_, band))| band.repeats > 0.0)
            .map(of_band)
            .sum()
    }

    /// The misfit that a true routing would have.
    fn by_chance(&self) -> f64 {
        let bands = self.logged[1..].iter().filter(|band| band.repeats > 0.0).count() as f64;
        MISFIT_BY_CHANCE * 3.0 * (bands + WEIGHT_OF_TOTALS)
    }

    /// The largest misfit that cannot be told from `least`. Where even that is large, the model is not
    /// the whole truth, and the doubt is that much greater.
    fn as_good_as(&self, least: f64) -> f64 {
        least + TELLING * (least / self.by_chance()).max(1.0)
    }

    /// The best of some routings, and its misfit.
    fn best_of(&mut self, mut routings: Vec<Routing>) -> (Routing, f64) {
        routings.sort_unstable();
        routings.dedup();
        let untried = routings.par_iter().filter(|routing| !self.misfits.contains_key(routing));
        let tried: Vec<_> =
            untried.map(|routing| (*routing, self.misfit(&self.simulate(*routing)))).collect();
        self.misfits.extend(tried);
        let scored = routings.into_iter().map(|routing| (routing, self.misfits[&routing]));
        scored.min_by(|a, b| a.1.total_cmp(&b.1)).expect("a search starts from some routing")
    }

    /// Steps to the best neighbour for as long as that gains more than noise.
    fn descend(&mut self, start: Routing, neighbours: impl Fn(Routing) -> Vec<Routing>) -> (Routing, f64) {
        let mut best = self.best_of(vec![start]);
        loop {
            let next = self.best_of(neighbours(best.0));
            if next.1 > 0.995 * best.1 - 0.5 {
                return best;
            }
            best = next;
        }
    }

    /// The best routing with several replicas, from a start that minds the caches or one that does not.
    fn best_with_replicas(&mut self, known: Routing) -> (Routing, f64) {
        let start = |replicas, chance, tokens| Routing { replicas, chance, tokens, stray: 2 };
        let mut starts =
            vec![start(1, 8, 5), start(3, 18, 5), start(5, 30, 7), start(3, 15, 11), start(8, 32, 11)];
        starts.extend((known.replicas > 0).then_some(known));
        let start = self.best_of(starts).0;
        let mut rough = self.descend(start, |routing| routing.neighbours(4));
        // Another count of replicas may only win once all the other fields have followed it.
        let counts = beside(rough.0.replicas, 1, REPLICAS.len()).filter(|replicas| *replicas > 0);
        for start in counts.map(|replicas| Routing { replicas, ..rough.0 }).collect::<Vec<_>>() {
            let other = self.descend(start, |routing| {
                routing.neighbours(4).into_iter().filter(|next| next.replicas == start.replicas).collect()
            });
            rough = if other.1 < rough.1 { other } else { rough };
        }
        self.descend(rough.0, |routing| routing.neighbours(1))
    }

    /// Each field of `best`, with the range of the routings that fit about as well. The search only
    /// shows that the next values fit worse, so the range runs up to those.
    fn figures(&self, best: Routing) -> [(Field, Figure); 4] {
        let limit = self.as_good_as(self.misfits[&best]);
        let as_good =
            self.misfits.iter().filter(|(routing, misfit)| routing.replicas > 0 && **misfit <= limit);
        let near: Vec<Routing> = as_good.flat_map(|(routing, _)| routing.neighbours(1)).collect();
        std::array::from_fn(|at| {
            let values = || near.iter().map(|routing| routing.values()[at].1);
            let (field, value) = best.values()[at];
            (field, Figure::new(value, values().reduce(f64::min), values().reduce(f64::max)))
        })
    }
}

/// Fits the routing to the repeats that come within `soon` seconds, which cannot have expired.
/// Returns whether that has settled the stray share too.
pub(super) fn fit(fitter: &mut Fitter, repeats: &[Option<Repeat>], soon: f64) -> bool {
    let give_up = |fitter: &mut Fitter, why: &str| {
        [Field::Replicas, Field::MoveChance, Field::MoveTokens]
            .into_iter()
            .for_each(|field| fitter.give_up(field, why));
        false
    };
    let counts = |(index, repeat): (usize, &Option<Repeat>)| {
        Some((index, repeat.filter(|repeat| repeat.gap <= soon && fitter.logged[index].cached.is_some())?))
    };
    let mut repeats: Vec<_> = repeats.iter().take(MOST_PLAYED).enumerate().filter_map(counts).collect();
    // A conversation's own history is known, where a shared prefix may only be inferred.
    let is_own = |(_, repeat): &(usize, Repeat)| !fitter.trace.nodes[repeat.node as usize].shared;
    let is_guessed = fitter.trace.inferred.contains(&Inference::PrefixLength);
    let rests_on_guess = is_guessed && repeats.iter().filter(|repeat| is_own(repeat)).count() < LEAST_REPEATS;
    repeats.retain(|repeat| !is_guessed || rests_on_guess || is_own(repeat));
    let Some(&(last, _)) = repeats.last().filter(|_| repeats.len() >= LEAST_REPEATS) else {
        return give_up(fitter, "too few requests with a cached count soon repeat a prompt under its key");
    };
    let proviso = if rests_on_guess { ", if prompts that look alike share their prefix" } else { "" };
    let evidence = format!("what {} repeats within {soon} s kept and lost{proviso}", repeats.len());
    let config = Config { duration: fitter.requests[last].arrival + Time(1), ..fitter.config.clone() };
    let logged = shape(&repeats, std::slice::from_ref(&fitter.logged));
    let mut search = Search { fitter, config, repeats, logged, misfits: BTreeMap::new() };

    // The simplest accounts come first: one machine for a key, or the default, each with any stray share.
    let (default, known) = (Routing::nearest_to(fitter.base), Routing::nearest_to(&fitter.config));
    let (_, on_one) = search.descend(Routing { replicas: 0, chance: 0, ..known }, Routing::with_other_strays);
    let (like_default, on_default) = match default.replicas {
        0 => (default, on_one),
        _ => search.descend(default, Routing::with_other_strays),
    };
    let simplest = on_one.min(on_default);
    if simplest > search.by_chance() {
        let (best, misfit) = search.best_with_replicas(known);
        if rests_on_guess && STRAYS[best.stray] > MOST_STRAYS_ON_A_GUESS {
            return give_up(
                fitter,
                "more requests miss than routing explains: the prompts may differ more than the log shows",
            );
        }
        // Where the default is about as good, the best is still the better forecast.
        if search.as_good_as(misfit) < on_one && misfit < on_default {
            for (field, figure) in search.figures(best) {
                fitter.accept(field, figure, &evidence);
            }
            return true;
        }
    }
    if default.replicas > 0 && on_default < on_one + TELLING {
        // Where moves lose much text, strays stand out only in the shape, so they are settled here.
        let [all, ..] = search.simulate(Routing { stray: 0, ..default });
        let settles_strays =
            all.lost > 0.04 * all.repeats && search.best_of(vec![default]).1 > on_default + TELLING;
        give_up(fitter, &format!("the default explains {evidence}"));
        if settles_strays {
            let (low, high) = (like_default.stray.saturating_sub(1), like_default.stray + 1);
            let share = Figure::new(STRAYS[like_default.stray], Some(STRAYS[low]), STRAYS.get(high).copied());
            fitter.accept(Field::Stray, share, &evidence);
        }
        return settles_strays;
    }
    give_up(fitter, "a key has one machine, so no request moves");
    fitter.accept(Field::Replicas, Figure::new(1.0, Some(1.0), Some(1.0)), &evidence);
    false
}
