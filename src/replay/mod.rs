//! What a log shows, where its money goes, and what other keys and retention would have done to it.
//!
//! ```
//! use prefixsim::logs::{Log, ReadOptions};
//! use prefixsim::replay::{ReplayOptions, replay};
//!
//! let text = "time_s,model,input_tokens,cached_tokens,output_tokens\n\
//!             0,gpt-5.2,5000,0,50\n9,gpt-5.2,5000,4096,50\n";
//! let log = Log::from_reader("example", text.as_bytes(), &ReadOptions::default())?;
//! let busy = |scenario: &mut prefixsim::Scenario| scenario.set("fleet.profile", "busy");
//! let result = replay(&log, &ReplayOptions::default(), busy, &Default::default())?;
//! assert_eq!(result.observed.totals.tokens.cached, Some(4096));
//! assert_eq!(result.cells[0].settings["case"], "as logged");
//! # Ok::<(), prefixsim::Error>(())
//! ```

pub(crate) mod calendar;
mod diagnosis;
mod observed;
mod over_time;
mod prices;
mod result;
mod simulated;

pub use crate::stats::{Percentiles, Period};
pub use result::{
    Bill, BilledPeriod, Cause, CauseCost, Clock, Comparison, Cost, Diagnosis, Gap, GroupTotals, IdleGap,
    ModelReplay, Observed, ReplayResult, Sharing, TokenSums, Totals,
};

use crate::catalog::{Fleet, is_path};
use crate::compare::{LoggedSetting, unknown_model};
use crate::logs::{Log, ModelLog, Skip};
use crate::result::FORMAT;
use crate::stats::observed_reuse;
use crate::sweep::Progress;
use crate::trace::Inference;
use crate::{Error, Result, Scenario};
use calendar::Calendar;
use diagnosis::Served;
use prices::Prices;

const TURNS_UNKNOWN: &str = "What follow-ups kept or lost, and the hit ratio by turn, are left out: with no \
    conversation ids, only the turns that hit can be linked, so none would seem lost.";

/// What to replay.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ReplayOptions {
    /// The model to simulate, by name or path. Of a log with several, only its requests are taken.
    pub model: Option<String>,
    /// Show what the log holds, and simulate nothing.
    pub observed_only: bool,
    /// Show the log's cache keys by their text, and not by number.
    pub show_keys: bool,
}

/// Replays a log. `adjust` changes the scenario that stands for the logged setting, as `--set`
/// does: its fleet, `retention`, `trials`, `workload.prefix_tokens`, `workload.copies` and so on.
pub fn replay(
    log: &Log,
    options: &ReplayOptions,
    adjust: impl Fn(&mut Scenario) -> Result<()>,
    progress: &Progress,
) -> Result<ReplayResult> {
    let mut notes = log.notes.clone();
    let chosen: Vec<&ModelLog> = match &options.model {
        Some(model) => {
            vec![log.model(if is_path(model) { model.trim_end_matches(".toml") } else { model })?]
        }
        None => log.models.iter().collect(),
    };
    if chosen.len() < log.models.len() {
        let others =
            log.models.iter().map(|model| model.requests.len()).sum::<usize>() - chosen[0].requests.len();
        notes.push(format!("Requests to other models than {} are left out: {others}.", chosen[0].model));
    }
    let setting =
        |log: &&ModelLog| LoggedSetting::new(log, options.model.as_deref(), chosen.len() == 1, &adjust);
    let settings = chosen.iter().map(setting).collect::<Result<Vec<_>>>()?;
    let served: Vec<Served> = (chosen.iter().zip(&settings))
        .map(|(log, setting)| served(log, setting.as_ref(), options.model.is_some()))
        .collect();
    let totals = observed::totals(&chosen);
    let clock = Clock {
        has_dates: chosen.iter().all(|log| log.clock.has_dates),
        is_too_coarse: chosen.iter().any(|log| !log.clock.gives_rates()),
        is_summed: chosen.iter().any(|log| log.clock.is_summed),
        lacks_call_counts: chosen.iter().any(|log| log.lacks_call_counts),
    };
    let is_part = log.skipped.contains_key(&Skip::OutsidePeriod);
    let diagnosed = diagnosis::diagnose(&served, Calendar::new(clock, &totals), options.show_keys, is_part);
    let mut result = ReplayResult {
        format: FORMAT,
        name: log.stem(),
        formats: log.formats.iter().map(|format| format.to_string()).collect(),
        observed: Observed {
            totals,
            skipped: log.skipped.values().sum(),
            skipped_by_reason: log.skipped.clone(),
        },
        clock,
        bill: diagnosed.bill,
        diagnosis: diagnosed.faults,
        groups: diagnosed.groups,
        models: Vec::new(),
        cells: Vec::new(),
        assumptions: Vec::new(),
        notes,
    };
    for ((served, setting), share) in served.iter().zip(&settings).zip(diagnosed.prompt_fault_shares) {
        let log = served.log;
        let totals =
            if chosen.len() == 1 { result.observed.totals.clone() } else { observed::totals(&[log]) };
        let mut model = observed::describe(served, totals, options.show_keys);
        model.prompt_fault_share = share;
        let mut notes = served.prices.notes(log);
        match setting {
            Some(setting) => notes.extend(result.add_reuse(&mut model, log, setting, options, progress)?),
            None => {
                model.not_simulated =
                    Some(log.check_replayable().map_or_else(reason, |()| unknown_model(log)))
            }
        }
        let whose = if chosen.len() > 1 { format!("{}: ", model.name()) } else { String::new() };
        result.notes.extend(notes.iter().map(|note| format!("{whose}{note}")));
        result.models.push(model);
    }
    Ok(result)
}

fn served<'a>(log: &'a ModelLog, setting: Option<&'a LoggedSetting>, is_model_given: bool) -> Served<'a> {
    let config = setting.map(|setting| &setting.config);
    let load = config.map(|config| &config.loads[0]);
    let prices = Prices::new(log, config, is_model_given);
    // A model that the catalogue lacks but that takes keys is held to the documented overflow.
    let documented = || {
        let has_keys = log.requests.iter().any(|request| request.key != 0);
        Fleet::load("calm").ok().filter(|_| has_keys)?.overflow_rpm.get().copied()
    };
    Served {
        log,
        cost: prices.cost(log),
        prices,
        min_tokens: load.map(|load| load.rules.min_tokens),
        step_tokens: load.map_or(0, |load| load.rules.step_tokens),
        overflow_rpm: load.map_or_else(documented, |load| load.overflow_rpm),
    }
}

fn reason(error: Error) -> String {
    [Some(error.message), error.help].into_iter().flatten().collect::<Vec<_>>().join("; ")
}

impl ReplayResult {
    /// Adds what needs to know which requests share text: the shape of reuse, and the simulation.
    fn add_reuse(
        &mut self,
        model: &mut ModelReplay,
        log: &ModelLog,
        setting: &LoggedSetting,
        options: &ReplayOptions,
        progress: &Progress,
    ) -> Result<Vec<String>> {
        let has_own_costs = model.cost.as_ref().is_some_and(|cost| cost.priced_as == prices::THE_LOG);
        let is_used = !(options.observed_only && has_own_costs);
        let mut notes = Vec::from_iter(setting.model_note.clone().filter(|_| is_used));
        match setting.trace(log) {
            Ok(trace) => {
                model.reuse = observed_reuse(log, &trace);
                let links_only_hits = trace.inferred.contains(&Inference::Conversations);
                let first_cell = self.cells.len();
                if !options.observed_only {
                    notes.extend(self.simulate(model, log, setting.clone(), trace, progress)?);
                }
                if links_only_hits {
                    let simulated = self.cells[first_cell..].iter_mut().map(|cell| &mut cell.reuse);
                    for shape in simulated.chain([&mut model.reuse]) {
                        shape.forget_turns();
                    }
                    notes.push(TURNS_UNKNOWN.to_owned());
                }
            }
            Err(_) if options.observed_only => {}
            Err(why) => model.not_simulated = Some(reason(why)),
        }
        Ok(notes)
    }
}
