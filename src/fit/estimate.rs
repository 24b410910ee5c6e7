//! The steps of a fit in order, and the test that it must pass to replace the default.

use super::fitter::{Fitter, Served};
use super::timing::{self, Clock};
use super::{Field, Holdout, Prediction, SlowSpell};
use super::{congestion, count_up_to, grid, holdout, lifetime, new_keys, queues, repeats, replicas, routing};
use crate::Result;
use crate::logs::Request;
use crate::scenario::Config;
use crate::sweep::Progress;
use crate::trace::Trace;
use crate::units::Time;

/// The latest part of the fitting data, on which a fit of the rest is tried against the default.
const SET_ASIDE: f64 = 0.25;
/// Fewer requests than this cannot tell two fleets apart.
const LEAST_SET_ASIDE: usize = 100;
/// A fit may do this much worse by chance: in shares summed over the figures, and in relative latency.
const CHANCE_IN_HITS: f64 = 0.01;
const CHANCE_IN_LATENCY: f64 = 0.1;

/// What a fit works from.
pub(super) struct Inputs<'a> {
    /// The whole log, with the cached counts that the fit may see.
    pub requests: &'a [Request],
    pub trace: &'a Trace,
    /// The logged setting on the default fleet.
    pub base: &'a Config,
    pub most_played: usize,
    /// The user has stated `fleet.machines`.
    pub is_size_given: bool,
    pub progress: &'a Progress,
}

impl<'a> Inputs<'a> {
    /// Fits on the first `count` requests. Where a fit on most of them forecasts the hits or the
    /// latency of the rest worse than the default does, those fields keep their defaults.
    pub(super) fn estimate(
        &self,
        count: usize,
        notes: &mut Vec<String>,
    ) -> Result<(Fitter<'a>, Vec<SlowSpell>)> {
        let (mut fitter, spells) = self.fit_first(count, notes);
        let end = fitter.requests.len();
        let rest = count_up_to(self.requests, ((1.0 - SET_ASIDE) * end as f64) as usize);
        if end - rest >= LEAST_SET_ASIDE && !fitter.fitted.is_empty() {
            let duration = fitter.config.duration;
            let [trial, default] =
                [&self.fit_first(rest, &mut Vec::new()).0.config, self.base].map(|config| Config {
                    duration,
                    trials: (100_000 / end).clamp(1, 8) as u32,
                    ..config.clone()
                });
            let score = holdout::judge(fitter.requests, self.trace, rest, [&trial, &default], &spells);
            for (of_latency, what) in [(false, "hits"), (true, "latency")] {
                if is_worse(&score, of_latency) {
                    keep_defaults(&mut fitter, of_latency);
                    notes.push(format!(
                        "A trial fit forecast the {what} of {} requests that it had set aside worse than the default \
                         fleet did, so the default's values are kept. The service may have changed during the log.",
                        end - rest
                    ));
                }
            }
        }
        self.progress.check().map(|()| (fitter, spells))
    }

    fn fit_first(&self, count: usize, notes: &mut Vec<String>) -> (Fitter<'a>, Vec<SlowSpell>) {
        let played = &self.requests[..count_up_to(self.requests, count.min(self.most_played))];
        let mut fitter = Fitter {
            requests: played,
            logged: played.iter().map(Served::logged).collect(),
            trace: self.trace,
            base: self.base,
            config: Config { duration: played[played.len() - 1].arrival + Time(1), ..self.base.clone() },
            fitted: Default::default(),
            evidence: Default::default(),
            is_size_given: self.is_size_given,
            progress: self.progress,
        };
        if fitter.names_machines() {
            routing::count_machines(&mut fitter);
        }
        let Delays { spells, shows_queues } =
            fit_latency(&mut fitter, self.requests, &self.requests[..count], notes);
        fit_cache(&mut fitter, notes);
        // Who waits depends on who shares a machine, so the slots come last.
        queues::slots(&mut fitter, Clock::of(self.requests), shows_queues, &spells);
        (fitter, spells)
    }
}

fn is_worse(score: &Holdout, of_latency: bool) -> bool {
    let worse_by = |at: &Prediction| at.error.abs() - (at.default - at.observed).abs();
    if of_latency {
        let latencies = [score.ttft_p50_s, score.ttft_p95_s, score.total_p50_s, score.total_p95_s];
        let relative = latencies.iter().flatten().map(|at| worse_by(at) / at.observed.max(0.1));
        return relative.sum::<f64>() > CHANCE_IN_LATENCY;
    }
    // The hit ratio is what the bill follows, so it counts as much as the other two.
    let shares = [score.hit_ratio, score.hit_ratio, score.kept, score.lost];
    shares.iter().flatten().map(worse_by).sum::<f64>() > CHANCE_IN_HITS + 1.0 / (score.requests as f64).sqrt()
}

fn keep_defaults(fitter: &mut Fitter, of_latency: bool) {
    let fields: Vec<Field> =
        fitter.fitted.keys().copied().filter(|field| field.is_of_latency() == of_latency).collect();
    for field in fields {
        fitter.give_up(field, "a trial fit did worse than the default on requests that it had set aside");
    }
}

/// What a log's latencies show besides the speeds.
struct Delays {
    spells: Vec<SlowSpell>,
    shows_queues: bool,
}

/// A rough fit shows which requests were congested or queued, and a second one leaves them out.
fn fit_latency(fitter: &mut Fitter, all: &[Request], earlier: &[Request], notes: &mut Vec<String>) -> Delays {
    let clock = Clock::of(all);
    let mut calm: Vec<&Request> = earlier.iter().collect();
    timing::fit(fitter, clock, &calm, &calm);

    let rivals = queues::rivals(fitter, clock);
    let usual = Field::Overhead.get(&fitter.config);
    let excess = |index: usize, request: &Request| {
        let with = |cached: Option<u32>| {
            let served = Served { cached, ..Served::logged(request) };
            clock.excess(request, &served, &fitter.config.fleet) - request.wait_s().unwrap_or(0.0)
        };
        let is_hidden = index >= earlier.len()
            && earlier[0].cached_tokens().is_some()
            && request.cached_tokens().is_none();
        if !is_hidden {
            return with(request.cached_tokens());
        }
        // It hit or missed, whichever explains its latency better. A run of misses is no congestion.
        let [hit, miss] = [fitter.trace.requests[index].seen_tokens, 0].map(|cached| with(Some(cached)));
        if (miss - usual).abs() < (hit - usual).abs() { miss } else { hit }
    };
    let points =
        all.iter().enumerate().map(|(index, request)| (request.arrival.secs(), excess(index, request)));
    let points: Vec<_> = points.filter(|point| point.1.is_finite()).collect();
    // The log's own queues come and go in minutes.
    let spells = congestion::find(&points, if rivals.is_some() { 600.0 } else { 30.0 });
    let is_calm = |request: &Request| !SlowSpell::any_holds(&spells, request.arrival.secs());
    calm.retain(|request| is_calm(request));

    if let Some(rivals) = &rivals {
        let mut ranked: Vec<_> =
            rivals.iter().zip(fitter.requests).filter(|(_, request)| is_calm(request)).collect();
        ranked.sort_by_key(|(rivals, _)| **rivals);
        let most = ranked.get(ranked.len().min(100).saturating_sub(1)).map_or(0, |(rivals, _)| **rivals);
        let quiet = ranked.into_iter().take_while(|(rivals, _)| **rivals <= most).map(|(_, request)| request);
        timing::fit(fitter, clock, &calm, &quiet.collect::<Vec<_>>());
        notes.push(
            "Latency rises with the log's own load, so overhead is fitted on its least crowded requests."
                .into(),
        );
        // Another key on the same machine makes a queue that the log does not show.
        let has_tail = Field::OverheadP95.get(&fitter.config) > 3.0 * Field::Overhead.get(&fitter.config);
        let fields = [Field::OverheadP95, Field::Overhead, Field::PrefillTps, Field::CachedTps];
        for &field in &fields[..if most > 0 { fields.len() } else { usize::from(has_tail) }] {
            fitter.give_up(field, "too many requests may have queued, and the log gives no waits");
        }
    } else if !spells.is_empty() {
        timing::fit(fitter, clock, &calm, &calm);
    }
    Delays { spells, shows_queues: rivals.is_some() }
}

/// Routing is first judged by the shortest gaps, then by all that the idle lifetime leaves safe.
fn fit_cache(fitter: &mut Fitter, notes: &mut Vec<String>) {
    grid::fit(fitter);
    let (repeats, new_keys) = (repeats::find(fitter), new_keys::fit(fitter));
    let mut gaps: Vec<f64> =
        repeats.iter().flatten().filter(|repeat| repeat.is_evidence).map(|repeat| repeat.gap).collect();
    gaps.sort_unstable_by(f64::total_cmp);
    let soon = gaps.get(gaps.len() / 4).map_or(0.0, |gap| gap.ceil()).clamp(20.0, 240.0);

    let fit_routing = |fitter: &mut Fitter, soon: f64| {
        if !replicas::fit(fitter, &repeats, soon) {
            routing::stray(fitter, &repeats, soon);
        }
    };
    fit_routing(fitter, soon);
    let spared = lifetime::memory(fitter, &repeats);
    lifetime::idle(fitter, &repeats, &spared, soon);
    if !fitter.names_machines() {
        new_keys::size_by_sharing(fitter, &new_keys);
        let safe = (Field::Idle.get(&fitter.config) / 3.0).min(600.0).round();
        fit_routing(fitter, soon.max(safe));
    }

    let load = &fitter.base.loads[0];
    let cap = load.rules.idle_cap.or_never();
    let late = repeats::misses(&repeats, &fitter.logged, |_, repeat| repeat.gap > cap.secs());
    let hits = late.iter().filter(|missed| **missed == Some(false)).count();
    if hits >= 5 && !fitter.config.loads[0].rules.share_across_keys {
        notes.push(format!(
            "{hits} requests hit after idling for over {cap}, which `{}` does not allow; `--retention` names another policy.",
            load.retention
        ));
    }
}
