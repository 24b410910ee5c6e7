//! A fleet estimated from a log.
//!
//! Speeds and overhead come from a regression, and the grid from the cached counts. For the rest, the
//! engine plays the log's own requests, and a field takes the values at which it misses or waits as
//! the log does.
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

mod congestion;
mod estimate;
mod field;
mod file;
mod fitter;
mod grid;
mod holdout;
mod lifetime;
mod new_keys;
mod queues;
mod regression;
mod repeats;
mod replicas;
mod result;
mod routing;
mod timing;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub use field::Field;
pub use result::{FitResult, Holdout, Prediction, Shapes, SlowSpell};

use self::estimate::Inputs;
use crate::catalog::Fleet;
use crate::compare::{LoggedSetting, unknown_model};
use crate::logs::{Log, ModelLog, Request};
use crate::result::{FORMAT, Figure};
use crate::scenario::Config;
use crate::stats::observed::timeline;
use crate::sweep::Progress;
use crate::trace::{Inference, Trace};
use crate::units::{Limit, Time};
use crate::{Error, Result, Scenario};

/// The share of a log's requests that it is fitted on.
const EARLIER: f64 = 0.8;
/// The engine plays the log some hundred times, so only this much of it.
const MOST_PLAYED: usize = 100_000;
/// The same for a fit on the way to another answer.
const MOST_PLAYED_IN_PASSING: usize = 20_000;

/// Whether so many requests can support an estimate.
fn enough(requests: usize) -> bool {
    requests >= 20
}

/// Fits a fleet to a log's requests to `model`, or to its busiest model. `adjust` changes the scenario
/// that stands for the logged setting, as for `replay`; its fleet gives the defaults.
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
    let setting = LoggedSetting::new(chosen, model, true, adjust)?;
    let setting = setting.ok_or_else(|| Error::new(unknown_model(chosen)).at(&log.name))?;
    let (stated, config) = (setting.scenario.to_table(), setting.config);
    notes.extend(setting.model_note.into_iter().chain(setting.retention_note));

    // From here on, nothing but the final score sees the cached counts of the later requests.
    let earlier = count_up_to(&chosen.requests, (EARLIER * chosen.requests.len() as f64).ceil() as usize);
    let mut known = chosen.clone();
    known.requests[earlier..].iter_mut().for_each(|request| *request = request.without_cached_tokens());
    let trace = Trace::from_log(&known, config.loads[0].workload.prefix_tokens, 1);
    let trace = Arc::new(trace.map_err(|error| error.at(&log.name))?);
    if !trace.inferred.contains(&Inference::NothingShared) {
        notes.extend(trace.notes.iter().cloned());
    }
    if trace.inferred.contains(&Inference::Conversations) {
        notes.push(
            "The forecast of the last fifth may not use its cached counts, so it finds no later turns there, \
             and its hit ratio is too low. Log a conversation id to test the fleet."
                .into(),
        );
    }
    let mut base = as_served(config, &known, &trace);
    if !stated.contains_key("trials") {
        base.trials = (MOST_PLAYED / chosen.requests.len()).clamp(1, 20) as u32;
    }
    let is_size_given = stated.get("fleet").is_some_and(|fleet| fleet.get("machines").is_some());
    let inputs = Inputs {
        requests: &known.requests,
        trace: &trace,
        base: &base,
        most_played: MOST_PLAYED,
        is_size_given,
        progress,
    };
    let (fitter, congestion) = inputs.estimate(earlier, &mut notes)?;

    let file = Path::new(&log.name).file_name().unwrap_or_default().to_string_lossy();
    let fitted = Config { duration: base.duration, ..fitter.config.clone() };
    let fields = || fitter.evidence.keys().copied();
    Ok(FitResult {
        format: FORMAT,
        name: log.stem(),
        model: base.model.name().to_owned(),
        retention: base.loads[0].retention.clone(),
        requests: earlier as u64,
        provider: base.provider.to_string(),
        default_fleet: base.fleet_name.clone(),
        unidentified: fields().filter(|field| !fitter.fitted.contains_key(field)).collect(),
        defaults: fields()
            .map(|field| (field, Some(field.get(&base)).filter(|value| value.is_finite())))
            .collect(),
        holdout: holdout::judge(&chosen.requests, &trace, earlier, [&fitted, &base], &congestion),
        congestion,
        timeline: timeline(chosen),
        fleet_file: file::text(&fitter, chosen, &file)?,
        fleet: fitter.fitted,
        evidence: fitter.evidence,
        notes,
    })
}

/// A fleet fitted on the way to another answer.
#[derive(Debug, Clone)]
pub struct Fitted {
    /// The setting that was given, on the fitted fleet.
    pub config: Config,
    /// The fleet file's text.
    pub fleet_file: String,
    /// What the log told. If it is empty, the fleet is the one that was given.
    pub fields: BTreeMap<Field, Figure>,
}

/// Fits a fleet to the first requests of a log, at little cost and with no hold-out. `config` is the
/// logged setting, with the log as its only workload, and its fleet gives the defaults.
pub fn fit_config(log: &ModelLog, config: &Config, progress: &Progress) -> Result<Fitted> {
    let count = count_up_to(&log.requests, log.requests.len().min(MOST_PLAYED_IN_PASSING));
    let trace = Arc::new(Trace::from_log(log, config.loads[0].workload.prefix_tokens, 1)?);
    let mut base = as_served(config.clone(), log, &trace);
    if trace.inferred.contains(&Inference::Conversations) {
        // A turn that missed is already a new conversation in this trace, and must not miss a second time.
        (base.fleet.replicas, base.fleet.stray) = (1, 0.0);
    }
    let inputs = Inputs {
        requests: &log.requests[..count],
        trace: &trace,
        base: &base,
        most_played: count,
        is_size_given: false,
        progress,
    };
    let (fitter, _) = inputs.estimate(count, &mut Vec::new())?;

    let mut config = Config { fleet_name: "fitted".into(), slots: fitter.config.slots, ..config.clone() };
    config.fleet = Fleet { congestion: config.fleet.congestion, ..fitter.config.fleet.clone() };
    config.loads[0].rules = fitter.config.loads[0].rules.clone();
    Ok(Fitted { config, fleet_file: file::text(&fitter, log, "the log")?, fields: fitter.fitted })
}

/// `count`, and any further requests that arrive at the same instant as the last of those.
fn count_up_to(requests: &[Request], count: usize) -> usize {
    requests.partition_point(|request| request.arrival <= requests[count.max(1) - 1].arrival)
}

/// The logged setting, made to play each request once and when it was logged: a log holds the
/// requests that were admitted, pings and all.
fn as_served(mut config: Config, log: &ModelLog, trace: &Arc<Trace>) -> Config {
    let deployment = &mut config.deployment;
    (deployment.tpm, deployment.ptu) = (Limit::None, Limit::None);
    (deployment.rpm, deployment.output_tpm) = (Limit::None, Limit::None);
    (config.loads[0].trace, config.loads[0].workload.keep_alive) = (Some(trace.clone()), Limit::None);
    config.fleet.congestion.clear();
    Config { duration: log.span() + Time(1), ..config }
}
