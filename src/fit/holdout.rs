//! The later part of a log against the engine's prediction of it.

use rayon::prelude::*;

use super::fitter::{Served, play};
use super::{Holdout, Prediction, Shapes, SlowSpell};
use crate::logs::Request;
use crate::result::{FollowUps, ReuseShape};
use crate::scenario::Config;
use crate::stats::Percentiles;
use crate::stats::observed::percentiles;
use crate::stats::{ReuseTally, Turn};
use crate::trace::{Inference, Trace};

/// Every trial's requests are kept, and more trials would not move the figures.
const MOST_TRIALS: u32 = 20;

/// What some requests came to, in the log or in a simulation. What the log lacks is left out of both.
struct Outcomes {
    hit_ratio: Option<f64>,
    reuse: ReuseShape,
    ttft: Option<Percentiles>,
    total: Option<Percentiles>,
}

/// Plays the whole log on the `[fitted, default]` fleets, and judges them by the requests from `first`.
pub(super) fn judge(
    requests: &[Request],
    trace: &Trace,
    first: usize,
    fleets: [&Config; 2],
    spells: &[SlowSpell],
) -> Holdout {
    let logged: Vec<Served> = requests[first..].iter().map(Served::logged).collect();
    let traced = &trace.requests[first..requests.len()];
    let is_calm: Vec<bool> =
        traced.iter().map(|request| !SlowSpell::any_holds(spells, request.arrival.secs())).collect();
    // A run holds the judged requests of each trial in turn.
    let outcomes = |run: &[Served]| {
        let indexed = || run.iter().zip((0..logged.len()).cycle());
        let (mut tally, mut cached, mut input) = (ReuseTally::default(), 0.0, 0.0);
        for (served, index) in indexed().filter(|(_, index)| logged[*index].cached.is_some()) {
            let turn = Turn::of(&traced[index], served.cached.unwrap_or(0));
            tally.add(turn);
            (cached, input) = (cached + f64::from(turn.cached_tokens), input + f64::from(turn.input_tokens));
        }
        let latency = |of: fn(&Served) -> f32| {
            let known = indexed().filter(|(_, index)| is_calm[*index] && of(&logged[*index]).is_finite());
            percentiles(known.map(|(served, _)| of(served).into()))
        };
        let mut reuse = tally.shape();
        if trace.inferred.contains(&Inference::Conversations) {
            reuse.forget_turns();
        }
        Outcomes {
            hit_ratio: (input > 0.0).then(|| cached / input),
            reuse,
            ttft: latency(|served| served.ttft),
            total: latency(|served| served.total),
        }
    };
    let [fitted, default] = fleets.map(|config| {
        let trial = |trial| play(config, trial).into_iter().skip(first).take(logged.len());
        outcomes(
            &(0..config.trials.min(MOST_TRIALS)).into_par_iter().flat_map_iter(trial).collect::<Vec<_>>(),
        )
    });
    let observed = outcomes(&logged);
    let predict = |figure: &dyn Fn(&Outcomes) -> Option<f64>| {
        let (observed, fitted) = (figure(&observed)?, figure(&fitted)?);
        Some(Prediction { observed, fitted, default: figure(&default)?, error: fitted - observed })
    };
    let of_follow_ups = |figure: fn(FollowUps) -> f64| predict(&|of| of.reuse.follow_ups.map(figure));
    Holdout {
        start_s: requests[first.min(requests.len() - 1)].arrival.secs(),
        requests: is_calm.iter().filter(|is_calm| **is_calm).count() as u64,
        hit_ratio: predict(&|of| of.hit_ratio),
        follow_up_hit_ratio: of_follow_ups(|turns| turns.hit_ratio),
        kept: of_follow_ups(|turns| turns.kept),
        lost: of_follow_ups(|turns| turns.lost),
        ttft_p50_s: predict(&|of| Some(of.ttft?.p50)),
        ttft_p95_s: predict(&|of| Some(of.ttft?.p95)),
        total_p50_s: predict(&|of| Some(of.total?.p50)),
        total_p95_s: predict(&|of| Some(of.total?.p95)),
        reuse: Shapes { observed: observed.reuse, fitted: fitted.reuse, default: default.reuse },
    }
}
