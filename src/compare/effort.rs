//! How much to simulate: how many trials, and how much of each is recorded.
//!
//! A short run still starts in the steady state, so it is less exact than a long one but measures the same thing.

use std::ops::RangeInclusive;

use crate::Result;
use crate::result::RunResult;
use crate::scenario::{Config, Load, Study};
use crate::sweep::{self, Progress};
use crate::units::{Limit, Time};

/// No trial records less than this, so that rates a minute mean something.
const SHORTEST_SPAN: Time = Time(2 * Time::MINUTE.0);
/// A daily curve may be played faster until each of its steps is this short.
const SHORTEST_STEP: Time = Time(5 * Time::MINUTE.0);
/// The part of a search's trial that may go on the time before it.
const HISTORY_SHARE: f64 = 0.3;
/// The requests behind the first answer of [`refine`], and how many times more each later one has.
const FIRST_ANSWER: f64 = 120e3;
const REFINEMENT: f64 = 5.0;

/// The size of a run. Settings that are run with the same effort and seed see the same traffic.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Effort {
    pub trials: u32,
    /// What each trial records after its warm-up; `None` leaves the scenario's own length.
    pub span: Option<Time>,
    /// Curves and batches repeat this many times faster, so a short trial still sees all of their period.
    pub speedup: i64,
    /// The most requests simulated before time zero, which makes for a rougher start; `None` for no limit.
    pub history: Option<u32>,
}

impl Effort {
    /// Trials of the scenario's own length, as many as `requests` pay for.
    pub(crate) fn whole(config: &Config, requests: f64, trials: RangeInclusive<u32>) -> Self {
        let affordable = (requests / config.work_per_trial()) as u32;
        Self {
            trials: affordable.min(*trials.end()).max(*trials.start()),
            span: None,
            speedup: 1,
            history: None,
        }
    }

    /// About `requests` in all. Where even the fewest trials cost more, each records less.
    pub(crate) fn within(config: &Config, requests: f64, trials: RangeInclusive<u32>) -> Self {
        let whole = Self::whole(config, requests, trials);
        if has_single_event(config) {
            return whole;
        }
        let (span, each) = (config.duration - config.warmup, requests / f64::from(whole.trials));
        let recorded = (config.offered_rpm() * span.minutes()).max(1.0);
        let warmup_work = (config.work_per_trial() - recorded).max(0.0);
        let share = ((each - warmup_work).max(each / 2.0) / recorded).min(1.0);
        let wanted = (Time::MINUTE * (span.minutes() * share).ceil() as i64).max(SHORTEST_SPAN).min(span);

        let has_trace = config.loads.iter().any(|load| load.trace.is_some());
        match config.loads.iter().filter_map(|load| load.workload.period()).max() {
            None if has_trace => Self { span: (share < 1.0).then(|| first_part(config, share)), ..whole },
            None => Self { span: Some(wanted), ..whole },
            Some(period) if has_trace || period > span => whole,
            Some(period) if wanted >= period => Self { span: Some(period * (wanted.0 / period.0)), ..whole },
            Some(period) => {
                let speedup = (period.0 / wanted.0).min(shortest_step(config).0 / SHORTEST_STEP.0).max(1);
                Self { span: Some(Time(period.0 / speedup)), speedup, ..whole }
            }
        }
    }

    /// The same for a search, which can make do with a rougher start.
    pub(crate) fn brief(config: &Config, requests: f64, trials: RangeInclusive<u32>) -> Self {
        let history = requests / f64::from(*trials.start()) * HISTORY_SHARE;
        let mut config = config.clone();
        config.settle_within(history);
        Self { history: Some(history as u32), ..Self::within(&config, requests, trials) }
    }

    /// `config`, sized by this effort.
    pub(crate) fn apply(self, mut config: Config) -> Config {
        config.trials = self.trials;
        if let Some(requests) = self.history {
            config.settle_within(requests.into());
        }
        if let Some(span) = self.span {
            config.duration = config.warmup + span;
        }
        let faster = |time: &mut Time| time.0 /= self.speedup;
        for Load { workload, .. } in &mut config.loads {
            if let Limit::Is(curve) = &mut workload.curve {
                faster(&mut curve.period);
            }
            if let (Limit::Is(every), Limit::Is(end)) = (&mut workload.every, &mut workload.end) {
                [every, end, &mut workload.start].into_iter().for_each(faster);
            }
        }
        config
    }
}

/// Something happens once, at a stated time, so no part of the run can stand for the rest.
fn has_single_event(config: &Config) -> bool {
    let in_load = |Load { workload, .. }: &Load| {
        let starts_or_ends = workload.start > Time::ZERO || workload.end != Limit::None;
        workload.spike != Limit::None
            || workload.rollout != Limit::None
            || workload.warmup > Time::ZERO
            || (starts_or_ends && workload.every == Limit::None)
    };
    config.loads.iter().any(in_load) || config.fleet.congestion.iter().any(|episode| episode.start.is_some())
}

/// The shortest step of any curve, or the shortest batch.
fn shortest_step(config: &Config) -> Time {
    let steps = |Load { workload, .. }: &Load| {
        [
            workload.curve.get().map(|curve| Time(curve.period.0 / curve.levels.len() as i64)),
            workload.every.get().map(|_| workload.end.or_never() - workload.start),
        ]
    };
    config.loads.iter().flat_map(steps).flatten().min().unwrap_or(Time::NEVER)
}

/// The span after the warm-up that holds `share` of the logged requests. A log's rate is uneven, so
/// this goes by their count.
fn first_part(config: &Config, share: f64) -> Time {
    let end_of_part = |load: &Load| {
        let requests = &load.trace.as_ref()?.requests;
        let first = requests.partition_point(|request| request.arrival < config.warmup);
        let last = first + ((requests.len() - first) as f64 * share) as usize;
        Some(requests.get(last)?.arrival)
    };
    let end = config.loads.iter().filter_map(end_of_part).max().unwrap_or(config.duration);
    (end - config.warmup).max(SHORTEST_SPAN).min(config.duration - config.warmup)
}

/// Runs a study in steps, for a page that must answer at once. Step 0 is rough and quick, and each
/// later step is about five times the work. The flag marks the last step, whose result is exactly
/// that of [`sweep::run`].
pub fn refine(study: &Study, step: u32, progress: &Progress) -> Result<(RunResult, bool)> {
    let requests = FIRST_ANSWER * REFINEMENT.powi(step.min(100) as i32);
    let one_trial_of_each: f64 = study.cells.iter().map(Config::work_per_trial).sum();
    let sized = |config: &Config| {
        let own_share = requests * config.work_per_trial() / one_trial_of_each;
        // A timeline is drawn against the clock, so a run that has one keeps its length.
        let size = if config.varies() { Effort::whole } else { Effort::within };
        size(config, own_share, 1..=config.trials).apply(config.clone())
    };
    let rough = Study { cells: study.cells.iter().map(sized).collect(), ..study.clone() };
    let is_last = 2.0 * rough.work() >= study.work();
    Ok((sweep::run(if is_last { study } else { &rough }, progress)?, is_last))
}
