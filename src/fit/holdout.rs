//! The later part of a log against the engine's prediction of it.

use rayon::prelude::*;

use super::bench::{Seen, play};
use super::{Holdout, Prediction, SlowSpell};
use crate::logs::Request;
use crate::replay::observed::percentiles;
use crate::scenario::Config;

/// Every trial's requests are kept, and more trials would not move the figures.
const MOST_TRIALS: u32 = 20;

/// Plays the whole log on the `[fitted, default]` fleets, and judges them by the requests from `first`.
pub(super) fn judge(
    requests: &[Request],
    first: usize,
    fleets: [&Config; 2],
    spells: &[SlowSpell],
) -> Holdout {
    let is_calm = |index: &usize| !SlowSpell::any_holds(spells, requests[*index].arrival.secs());
    let judged: Vec<usize> = (first..requests.len()).filter(is_calm).collect();
    let logged: Vec<Seen> = judged.iter().map(|&index| Seen::logged(&requests[index])).collect();
    // A run holds the judged requests of each trial in turn. What the log lacks is left out of it too.
    let figures = |run: &[Seen]| {
        let pairs = || run.iter().zip(logged.iter().zip(&judged).cycle());
        let (cached, input) = pairs().filter(|(_, (logged, _))| logged.cached.is_some()).fold(
            (0.0, 0.0),
            |(cached, input), (seen, (_, &index))| {
                (
                    cached + f64::from(seen.cached.unwrap_or(0)),
                    input + f64::from(requests[index].input_tokens),
                )
            },
        );
        let latency = |of: fn(&Seen) -> f32| {
            let known = pairs().filter(|(_, (logged, _))| of(logged).is_finite());
            percentiles(known.map(|(seen, _)| of(seen).into())).map(|at| (at.p50, at.p95)).unzip()
        };
        let (ttft, total) = (latency(|seen| seen.ttft), latency(|seen| seen.total));
        [(input > 0.0).then(|| cached / input), ttft.0, ttft.1, total.0, total.1]
    };

    let [fitted, default] = fleets.map(|config| {
        let trial = |trial| {
            let seen = play(config, trial);
            judged.iter().map(move |&index| seen[index])
        };
        figures(&(0..config.trials.min(MOST_TRIALS)).into_par_iter().flat_map_iter(trial).collect::<Vec<_>>())
    });
    let observed = figures(&logged);
    let [hit_ratio, ttft_p50_s, ttft_p95_s, total_p50_s, total_p95_s] = std::array::from_fn(|at| {
        let (observed, fitted) = (observed[at]?, fitted[at]?);
        Some(Prediction { observed, fitted, default: default[at]?, error: fitted - observed })
    });
    Holdout {
        start_s: requests[first.min(requests.len() - 1)].arrival.secs(),
        requests: judged.len() as u64,
        hit_ratio,
        ttft_p50_s,
        ttft_p95_s,
        total_p50_s,
        total_p95_s,
    }
}
