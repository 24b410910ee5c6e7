//! A fleet estimated from a log.
//!
//! Speeds and overhead come from a regression. For the rest, the engine plays the log's own requests,
//! and a field takes the values at which it misses or waits as often as the log does.
//!
//! ```
//! use prefixsim::fit::{Field, fit};
//! use prefixsim::logs::{Log, ReadOptions};
//!
//! let row = |n: u32| format!("{},500,0,{},1,{}\n", 10 * n, 40 * n, 1 + n);
//! let header = "arrival_s,input_tokens,cached_tokens,output_tokens,ttft_s,total_s\n".to_owned();
//! let text = header + &(1..60).map(row).collect::<String>();
//! let log = Log::from_reader("example", text.as_bytes(), &ReadOptions::default())?;
//! let result = fit(&log, None, |_| Ok(()), &Default::default())?;
//! assert_eq!(result.fleet[&Field::DecodeTps].value, 40.0);
//! assert!(result.unidentified.contains(&Field::Stray), "prompts this short are never cached");
//! # Ok::<(), prefixsim::Error>(())
//! ```

mod bench;
mod congestion;
mod field;
mod file;
mod holdout;
mod lifetime;
mod queues;
mod regression;
mod result;
mod reuse;
mod routing;
mod timing;

use std::path::Path;
use std::sync::Arc;

pub use field::Field;
pub use result::{FitResult, Holdout, Prediction, SlowSpell};

use self::bench::{Bench, Seen};
use self::timing::Clock;
use crate::logs::{Log, ModelLog, Request};
use crate::replay::observed::timeline;
use crate::replay::settings::{Setting, unknown_model};
use crate::result::FORMAT;
use crate::scenario::Config;
use crate::sweep::Progress;
use crate::trace::Trace;
use crate::units::{Limit, Time};
use crate::{Error, Result, Scenario};

/// The share of a log's requests that it is fitted on.
const EARLIER: f64 = 0.8;
/// The engine plays the log some hundred times, so only this much of it.
const MOST_PLAYED: usize = 100_000;

/// Whether so many requests can support an estimate.
fn enough(requests: usize) -> bool {
    requests >= 20
}

/// Fits a fleet to a log's requests to `model`, or to its busiest model. `adjust` changes the scenario
/// that stands for the logged setting, as in [`crate::replay::replay`]; its fleet gives the defaults.
pub fn fit(
    log: &Log,
    model: Option<&str>,
    adjust: impl Fn(&mut Scenario) -> Result<()>,
    progress: &Progress,
) -> Result<FitResult> {
    let chosen = model.map_or(Ok(&log.models[0]), |model| log.model(model.trim_end_matches(".toml")))?;
    let mut notes = log.notes.clone();
    if log.models.len() > 1 {
        let (models, model) = (log.models.len(), &chosen.model);
        notes.push(format!(
            "The log has {models} models. This fit is of `{model}`; `--model` chooses another."
        ));
    }
    let setting = Setting::new(chosen, model, true, adjust)?;
    let setting = setting.ok_or_else(|| Error::new(unknown_model(chosen)).at(&log.name))?;
    // A log that does not tell what its prompts share still has latencies.
    let trace = Arc::new(setting.trace(chosen).or_else(|_| Trace::from_log(chosen, Some(0), 1))?);
    notes.extend(setting.model_note.into_iter().chain(setting.retention_note));
    if setting.config.loads[0].workload.prefix_tokens.is_some()
        || chosen.requests.iter().any(|r| r.cached_tokens() > Some(0))
    {
        notes.extend(trace.notes.iter().cloned());
    }
    let (stated, mut base) = (setting.scenario.to_table(), as_served(setting.config, chosen, &trace));
    if !stated.contains_key("trials") {
        base.trials = (MOST_PLAYED / chosen.requests.len()).clamp(1, 20) as u32;
    }

    let requests = &chosen.requests[..];
    let up_to =
        |count: usize| &requests[..requests.partition_point(|r| r.arrival <= requests[count - 1].arrival)];
    let earlier = up_to((EARLIER * requests.len() as f64).ceil() as usize);
    let played = up_to(earlier.len().min(MOST_PLAYED));
    let mut bench = Bench {
        requests: played,
        logged: played.iter().map(Seen::logged).collect(),
        trace: &trace,
        base: &base,
        config: Config { duration: played[played.len() - 1].arrival + Time(1), ..base.clone() },
        fitted: Default::default(),
        evidence: Default::default(),
        is_size_given: stated.get("fleet").is_some_and(|fleet| fleet.get("machines").is_some()),
        progress,
    };
    if bench.names_machines() {
        routing::count_machines(&mut bench);
    }
    let congestion = fit_latency(&mut bench, requests, earlier, &mut notes);
    fit_cache(&mut bench, chosen, &mut notes);
    progress.check()?;

    let file = Path::new(&log.name).file_name().unwrap_or_default().to_string_lossy();
    let fitted = Config { duration: base.duration, ..bench.config.clone() };
    let fields = || bench.evidence.keys().copied();
    Ok(FitResult {
        format: FORMAT,
        name: log.stem(),
        model: base.model.name().to_owned(),
        retention: base.loads[0].retention.clone(),
        requests: earlier.len() as u64,
        unidentified: fields().filter(|field| !bench.fitted.contains_key(field)).collect(),
        defaults: fields()
            .map(|field| (field, Some(field.get(&base)).filter(|value| value.is_finite())))
            .collect(),
        holdout: holdout::judge(requests, earlier.len(), [&fitted, &base], &congestion),
        congestion,
        timeline: timeline(chosen),
        fleet_file: file::text(&bench, chosen, &file)?,
        fleet: bench.fitted,
        evidence: bench.evidence,
        notes,
    })
}

/// The logged setting, made to play each request once and when it was logged: a log holds the
/// requests that were admitted, pings and all.
fn as_served(mut config: Config, log: &ModelLog, trace: &Arc<Trace>) -> Config {
    (config.deployment.tpm, config.deployment.ptu) = (Limit::None, Limit::None);
    (config.loads[0].trace, config.loads[0].workload.keep_alive) = (Some(trace.clone()), Limit::None);
    config.fleet.congestion.clear();
    Config { duration: log.span() + Time(1), ..config }
}

/// A rough fit shows which requests were congested or queued, and a second one leaves them out.
fn fit_latency(
    bench: &mut Bench,
    all: &[Request],
    earlier: &[Request],
    notes: &mut Vec<String>,
) -> Vec<SlowSpell> {
    let clock = Clock::of(all);
    let mut calm: Vec<&Request> = earlier.iter().collect();
    timing::fit(bench, clock, &calm, &calm);

    let rivals = queues::rivals(bench, clock);
    let excess = |request: &Request| {
        clock.excess(request, &Seen::logged(request), &bench.config.fleet) - request.wait_s().unwrap_or(0.0)
    };
    let points = all.iter().map(|request| (request.arrival.secs(), excess(request)));
    let points: Vec<_> = points.filter(|point| point.1.is_finite()).collect();
    // The log's own queues come and go in minutes.
    let spells = congestion::find(&points, if rivals.is_some() { 600.0 } else { 30.0 });
    let is_calm = |request: &Request| !SlowSpell::any_holds(&spells, request.arrival.secs());
    calm.retain(|request| is_calm(request));

    if let Some(rivals) = &rivals {
        let mut ranked: Vec<_> =
            rivals.iter().zip(bench.requests).filter(|(_, request)| is_calm(request)).collect();
        ranked.sort_by_key(|(rivals, _)| **rivals);
        let most = ranked.get(ranked.len().min(100).saturating_sub(1)).map_or(0, |(rivals, _)| **rivals);
        let quiet = ranked.into_iter().take_while(|(rivals, _)| **rivals <= most).map(|(_, request)| request);
        timing::fit(bench, clock, &calm, &quiet.collect::<Vec<_>>());
        notes.push(
            "Latency rises with the log's own load, so overhead is fitted on its least crowded requests."
                .into(),
        );
        // Another key on the same machine makes a queue that the log does not show.
        let has_tail = Field::OverheadP95.get(&bench.config) > 3.0 * Field::Overhead.get(&bench.config);
        let fields = [Field::OverheadP95, Field::Overhead, Field::PrefillTps, Field::CachedTps];
        for &field in &fields[..if most > 0 { fields.len() } else { usize::from(has_tail) }] {
            bench.give_up(field, "too many requests may have queued, and the log gives no waits");
        }
    } else if !spells.is_empty() {
        timing::fit(bench, clock, &calm, &calm);
    }
    queues::slots(bench, clock, rivals.is_some(), &spells);
    spells
}

/// Strays are first judged by the shortest gaps, then by all that the idle lifetime leaves safe.
fn fit_cache(bench: &mut Bench, log: &ModelLog, notes: &mut Vec<String>) {
    let (reuses, strangers) = (reuse::find(bench, log), routing::strangers(bench));
    routing::sharing(bench, &strangers);
    let spared = lifetime::memory(bench, &reuses);

    let mut gaps: Vec<f64> =
        reuses.iter().flatten().filter(|reuse| reuse.is_witness).map(|reuse| reuse.gap).collect();
    gaps.sort_unstable_by(f64::total_cmp);
    let soon = gaps.get(gaps.len() / 4).map_or(0.0, |gap| gap.ceil()).clamp(20.0, 240.0);
    routing::stray(bench, &reuses, soon);
    lifetime::idle(bench, &reuses, &spared, soon);
    if !bench.names_machines() {
        routing::size_by_sharing(bench, &strangers);
        let safe = (Field::Idle.get(&bench.config) / 3.0).min(600.0).round();
        routing::stray(bench, &reuses, soon.max(safe));
    }

    let load = &bench.base.loads[0];
    let cap = load.rules.idle_cap.or_never();
    let late = reuse::misses(&reuses, &bench.logged, |_, reuse| reuse.gap > cap.secs());
    let hits = late.iter().filter(|missed| **missed == Some(false)).count();
    if hits >= 5 && !bench.config.loads[0].rules.share_across_keys {
        notes.push(format!(
            "{hits} requests hit after idling for over {cap}, which `{}` does not allow; `--retention` names another policy.",
            load.retention
        ));
    }
}
