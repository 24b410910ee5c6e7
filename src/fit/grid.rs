//! The lengths at which a service caches. A follow-up that hits in full finds the previous prompt
//! rounded down to the grid, so the right grid foretells many cached counts almost exactly.

use rustc_hash::FxHashMap;

use super::fitter::Fitter;
use super::{Field, enough};
use crate::result::Figure;

const FIELDS: [Field; 4] = [Field::StepTokens, Field::StepOffset, Field::OffGridShare, Field::MinTokens];
/// Steps up to 2 to this power are tried, each with its few commonest offsets.
const MOST_DOUBLINGS: u32 = 13;
const OFFSETS: usize = 4;
/// A count this far from the one foretold scores nothing, and an exact one scores 1.
const TOLERANCE: f64 = 256.0;
/// A grid must score this much a hit, and this much more than the model's own to replace it.
const LEAST_SCORE: f64 = 0.15;
const LEAST_GAIN: f64 = 0.05;
const MOST_HITS: usize = 20_000;

#[derive(Debug, Clone, Copy, PartialEq)]
struct Grid {
    step: u32,
    offset: u32,
}

/// A follow-up's cached count, and the length of the prompt before it.
#[derive(Clone, Copy)]
struct FollowUp {
    previous: u32,
    cached: u32,
}

impl Grid {
    fn round(self, tokens: u32) -> u32 {
        tokens.checked_sub(self.offset).map_or(0, |past| tokens - past % self.step)
    }

    fn score(self, hits: &[FollowUp]) -> f64 {
        let nearness = |hit: &FollowUp| {
            (1.0 - f64::from(self.round(hit.previous).abs_diff(hit.cached)) / TOLERANCE).max(0.0)
        };
        hits.iter().map(nearness).sum::<f64>() / hits.len() as f64
    }
}

pub(super) fn fit(fitter: &mut Fitter) {
    let follow_ups = fitter.trace.requests.iter().zip(&fitter.logged).filter_map(|(request, served)| {
        let grew = (1..=request.input_tokens).contains(&request.previous_tokens);
        Some(FollowUp { previous: request.previous_tokens, cached: served.cached.filter(|_| grew)? })
    });
    let follow_ups: Vec<FollowUp> = follow_ups.collect();
    let hits: Vec<FollowUp> =
        follow_ups.iter().copied().filter(|turn| turn.cached > 0).take(MOST_HITS).collect();
    // A few counts, such as those of a shared prefix, lie on many grids.
    if !enough(commonest(&hits, u32::MAX).len()) {
        let why = "too few later turns hit at different lengths";
        return FIELDS.into_iter().for_each(|field| fitter.give_up(field, why));
    }
    let rules = &fitter.base.loads[0].rules;
    let own = Grid { step: rules.step_tokens, offset: rules.step_offset };
    let candidates = (0..=MOST_DOUBLINGS).map(|doublings| 1 << doublings).flat_map(|step| {
        commonest(&hits, step).into_iter().take(OFFSETS).chain([0]).map(move |offset| Grid { step, offset })
    });
    let scored =
        candidates.map(|grid| (grid.score(&hits), grid)).chain([(own.score(&hits) + LEAST_GAIN, own)]);
    let grid = scored.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(own, |(_, grid)| grid);
    if grid.score(&hits) < LEAST_SCORE {
        let why = "the hits of later turns do not follow the length of the turn before";
        return FIELDS.into_iter().for_each(|field| fitter.give_up(field, why));
    }
    let evidence = format!("where the hits of {} later turns end", hits.len());
    fitter.accept(Field::StepTokens, exact(grid.step), &evidence);
    fitter.accept(Field::StepOffset, exact(grid.offset), &evidence);
    off_grid_share(fitter, grid, &hits);
    minimum(fitter, grid, &follow_ups);
}

/// How much of the text between the grid and the end of the previous prompt the full hits read. Some
/// stop part of the way, so a count of those that reach the end would leave tokens out.
fn off_grid_share(fitter: &mut Fitter, grid: Grid, hits: &[FollowUp]) {
    let least = fitter.base.loads[0].rules.min_tokens;
    let share_read = |hit: &FollowUp| {
        let on_grid = grid.round(hit.previous);
        let past = f64::from(hit.previous - on_grid);
        // Counts may scatter round the grid, so those just short of it must offset those just past it.
        let read = f64::from(hit.cached) - f64::from(on_grid);
        // Under the minimum, only a request that goes past the grid hits at all.
        let can_tell = on_grid >= least && read > -TOLERANCE && past >= TOLERANCE;
        can_tell.then(|| (read / past).min(1.0))
    };
    let shares: Vec<f64> = hits.iter().filter_map(share_read).collect();
    let count = shares.len();
    if !enough(count) {
        return fitter.give_up(Field::OffGridShare, "the grid is too fine for it to matter");
    }
    let share = (shares.iter().sum::<f64>() / count as f64).max(0.0);
    let margin = 2.0 * (share * (1.0 - share) / count as f64).sqrt();
    let estimate = Figure::new(share, Some((share - margin).max(0.0)), Some((share + margin).min(1.0)));
    fitter.accept(Field::OffGridShare, estimate, &format!("how far {count} hits go past the grid"));
}

/// The minimum is the shortest hit, if hits fall below the model's or turns well above it never hit.
fn minimum(fitter: &mut Fitter, grid: Grid, follow_ups: &[FollowUp]) {
    let own = fitter.base.loads[0].rules.min_tokens;
    let hits = || fitter.logged.iter().filter_map(|served| served.cached).filter(|cached| *cached > 0);
    let least = hits().min().unwrap_or(own);
    let too_short = hits().filter(|cached| *cached < own).count();
    let never_hit =
        follow_ups.iter().filter(|turn| (own..least).contains(&grid.round(turn.previous))).count();
    if enough(too_short) {
        fitter.accept(Field::MinTokens, exact(least), &format!("{too_short} hits under the model's minimum"));
    } else if enough(never_hit) {
        fitter.accept(Field::MinTokens, exact(least), &format!("{never_hit} shorter turns that never hit"));
    } else {
        fitter.give_up(Field::MinTokens, "no hit or miss contradicts the model's minimum");
    }
}

/// The remainders that the hits leave when divided by `step`, commonest first.
fn commonest(hits: &[FollowUp], step: u32) -> Vec<u32> {
    let mut counts: FxHashMap<u32, u32> = FxHashMap::default();
    hits.iter().for_each(|hit| *counts.entry(hit.cached % step).or_default() += 1);
    let mut remainders: Vec<u32> = counts.keys().copied().collect();
    remainders.sort_unstable_by_key(|remainder| (std::cmp::Reverse(counts[remainder]), *remainder));
    remainders
}

fn exact(tokens: u32) -> Figure {
    let value = f64::from(tokens);
    Figure::new(value, Some(value), Some(value))
}
