//! What a log shows, and what other keys and retention would have done to it.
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

mod alternatives;
pub(crate) mod observed;
mod ranking;
mod result;
pub(crate) mod settings;

pub use result::{
    Comparison, Cost, Gap, IdleGap, ModelReplay, Observed, Percentiles, ReplayResult, Sharing, Step,
    TokenSums, Totals,
};

use crate::catalog::is_path;
use crate::logs::{Log, ModelLog};
use crate::result::FORMAT;
use crate::sweep::{self, Progress};
use crate::trace::Trace;
use crate::{Result, Scenario};
use settings::Setting;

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
    let mut result = ReplayResult {
        format: FORMAT,
        name: log.stem(),
        formats: log.formats.iter().map(|format| format.to_string()).collect(),
        observed: Observed {
            totals: observed::totals(&chosen),
            skipped: log.skipped.values().sum(),
            skipped_by_reason: log.skipped.clone(),
        },
        models: Vec::new(),
        cells: Vec::new(),
        assumptions: Vec::new(),
        notes,
    };
    for requests in &chosen {
        let totals =
            if chosen.len() == 1 { result.observed.totals.clone() } else { observed::totals(&[requests]) };
        let setting = Setting::new(requests, options.model.as_deref(), chosen.len() == 1, &adjust)?;
        let config = setting.as_ref().map(|setting| &setting.config);
        let mut model = observed::describe(requests, totals, config, options.show_keys);
        let mut notes = Vec::from_iter(setting.as_ref().and_then(|setting| setting.model_note.clone()));
        match setting {
            None => model.not_simulated = Some(settings::unknown_model(requests)),
            Some(_) if options.observed_only => {}
            Some(setting) => match setting.trace(requests) {
                Ok(trace) => notes.extend(result.simulate(&mut model, requests, setting, trace, progress)?),
                Err(why) => {
                    model.not_simulated = Some(format!("{}; {}", why.message, why.help.unwrap_or_default()))
                }
            },
        }
        let whose = if chosen.len() > 1 { format!("{}: ", model.name()) } else { String::new() };
        result.notes.extend(notes.iter().map(|note| format!("{whose}{note}")));
        result.models.push(model);
    }
    Ok(result)
}

impl ReplayResult {
    /// Adds one model's cells and their comparison, and gives the notes on them.
    fn simulate(
        &mut self,
        model: &mut ModelReplay,
        log: &ModelLog,
        setting: Setting,
        trace: Trace,
        progress: &Progress,
    ) -> Result<Vec<String>> {
        let workload = &setting.config.loads[0].workload;
        let sharing = match workload.prefix_tokens {
            _ if log.shows_prompts() => Sharing::Logged,
            Some(_) => Sharing::Given,
            None if trace.nodes.iter().any(|node| node.shared) => Sharing::Inferred,
            None => Sharing::Unknown,
        };
        let copies = workload.copies;
        let study = setting.study(log, trace)?;
        let mut run = sweep::run(&study, progress)?;
        model.comparison = Some(ranking::compare(model, &run.cells, copies, sharing, self.cells.len()));
        self.cells.extend(run.cells.into_iter().zip(&study.cells).map(alternatives::spell_out));
        run.assumptions.retain(|new| !self.assumptions.contains(new));
        self.assumptions.extend(run.assumptions);
        Ok(study.notes)
    }
}
