//! The scenario that stands for a log's own setting.

use std::sync::Arc;

use serde_json::json;

use super::alternatives;
use crate::catalog::{Model, Provider};
use crate::logs::ModelLog;
use crate::scenario::{Config, Study, Table, Value};
use crate::trace::Trace;
use crate::{Error, Result, Scenario};

/// Whose rules and prices apply to a log that names no model.
const STAND_IN: &str = "gpt-5.2";
/// Left out, `trials` spends about this many requests on each setting.
const CELL_BUDGET: usize = 200_000;
const MOST_TRIALS: usize = 40;

/// The names under which the scenario finds its traces. No file can be mistaken for them.
const LOG: &str = "<log>";
const COPIES: &str = "<copies>";

/// A model's logged setting.
pub(crate) struct Setting {
    pub(crate) scenario: Scenario,
    /// The scenario resolved, with no traffic yet.
    pub(crate) config: Config,
    /// Says whose rules and prices apply, unless the log's own model's do.
    pub(crate) model_note: Option<String>,
    pub(crate) retention_note: Option<String>,
}

impl Setting {
    /// `None` if there is no model to simulate. A log that names none, and is `alone`, has a stand-in.
    pub(crate) fn new(
        log: &ModelLog,
        given: Option<&str>,
        alone: bool,
        adjust: impl Fn(&mut Scenario) -> Result<()>,
    ) -> Result<Option<Self>> {
        let mut scenario =
            Scenario::parse(&format!("workload = {{ name = 'log', trace = '{LOG}' }}"), "replay")?;
        scenario.provide_trace(LOG, Arc::default());
        given.map_or(Ok(()), |model| scenario.set_from("--model", "model", model))?;
        adjust(&mut scenario)?;
        let stated = scenario.to_table();
        refuse_misplaced(&stated)?;

        if !stated.contains_key("model") {
            let name =
                if log.model.is_empty() && alone { STAND_IN } else { log.model.trim_end_matches("-latest") };
            // A name in a log is never a path to read.
            if crate::catalog::is_path(name) || Model::load(name, Provider::Azure).is_err() {
                return Ok(None);
            }
            scenario.set("model", name)?;
        }
        let retention_note =
            if stated.contains_key("retention") { None } else { set_retention(&mut scenario, log)? };
        let config = scenario.resolve()?.cells.remove(0);
        let model_note = match (&*log.model, config.model.name()) {
            ("", name) if !stated.contains_key("model") => Some(format!(
                "The log names no model, so {name}'s rules and prices stand in; `--model` chooses another."
            )),
            (logged, name) if logged.is_empty() || logged == name => None,
            (logged, name) => Some(format!("The log's `{logged}` is priced and simulated as {name}.")),
        };
        Ok(Some(Self { scenario, config, model_note, retention_note }))
    }

    /// Fails only where the log does not tell what its prompts share.
    pub(crate) fn trace(&self, log: &ModelLog) -> Result<Trace> {
        Trace::from_log(log, self.config.loads[0].workload.prefix_tokens, 1)
    }

    /// The logged setting first. With copies, it comes again at their rate, as all the others do.
    pub(super) fn study(mut self, log: &ModelLog, trace: Trace) -> Result<Study> {
        let copies = self.config.loads[0].workload.copies;
        let (stated, mut notes) = (self.scenario.to_table(), Vec::from_iter(self.retention_note));
        if alternatives::takes_breakpoints(&self.config)
            && stated["workload"][0].get("breakpoints").is_none()
            && let Some(marks) = logged_breakpoints(log, &trace)
        {
            notes.push(format!(
                "New conversations hit the cache, so the breakpoints are taken as `[{}]`; \
                 `--set workload.breakpoints=[...]` says otherwise.",
                marks.join(",")
            ));
            self.scenario.set("workload.breakpoints", marks)?;
        }
        let mut cases = Vec::new();
        let mut ranked = Arc::new(trace);
        self.scenario.provide_trace(LOG, ranked.clone());
        if copies > 1 {
            ranked = Arc::new(Trace::from_log(log, self.config.loads[0].workload.prefix_tokens, copies)?);
            self.scenario.provide_trace(COPIES, ranked.clone());
            self.scenario.set("workload.trace", COPIES)?;
            cases.push(json!({ "name": "as logged, one copy", "workload.trace": LOG }));
        }
        if !stated.contains_key("trials") {
            self.scenario
                .set("trials", (CELL_BUDGET / ranked.requests.len()).clamp(1, MOST_TRIALS) as u32)?;
        }
        cases.extend(alternatives::cases(&self.scenario.resolve()?.cells[0], &ranked));
        self.scenario.set("case", Value::try_from(cases).map_err(Error::new)?)?;
        let mut study = self.scenario.resolve()?;
        study.notes.splice(..0, notes);
        Ok(study)
    }
}

pub(crate) fn unknown_model(log: &ModelLog) -> String {
    match &*log.model {
        "" => "these rows name no model".to_owned(),
        name => format!(
            "`{name}` is not a built-in model; name one like it, or a file of its rules, with `--model`"
        ),
    }
}

fn refuse_misplaced(stated: &Table) -> Result<()> {
    let workloads = stated.get("workload").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let [workload] = workloads else {
        return Err(Error::new("a replay has one workload, the log").at("--set"));
    };
    if workload.get("trace").and_then(Value::as_str) != Some(LOG)
        || ["sweep", "case"].iter().any(|key| stated.contains_key(*key))
    {
        return Err(Error::new("a replay chooses its own trace and settings")
            .at("--set")
            .help("to sweep others, name the log as a scenario's `trace` and use `prefixsim run`"));
    }
    match ["columns", "block_tokens"].into_iter().find(|field| workload.get(field).is_some()) {
        Some(field) => {
            Err(Error::new(format!("`workload.{field}` comes too late, since the log is already read"))
                .at("--set")
                .help("use `--column` or `--block-tokens`"))
        }
        None => Ok(()),
    }
}

/// Takes the policy that most requests ran under, and gives a note if that is in any doubt.
fn set_retention(scenario: &mut Scenario, log: &ModelLog) -> Result<Option<String>> {
    let stated = scenario.to_table();
    let provider =
        stated.get("provider").and_then(|name| name.clone().try_into().ok()).unwrap_or(Provider::Azure);
    let name = stated.get("model").and_then(Value::as_str).unwrap_or_default();
    // Resolving the scenario will say what is wrong with the model, and where.
    let Ok(model) = Model::load(name, provider) else { return Ok(None) };
    let named =
        |policy: &str| log.requests.iter().filter(|request| log.retention(request) == Some(policy)).count();
    let unnamed = log.requests.len() - model.retentions.iter().map(|policy| named(policy)).sum::<usize>();
    let by_default = |policy: &str| if policy == model.default_retention { unnamed } else { 0 };
    let tally = model.retentions.iter().map(|policy| (named(policy) + by_default(policy), policy));
    let (count, policy) =
        tally.rev().max_by_key(|(count, _)| *count).unwrap_or((0, &model.default_retention));
    scenario.set("retention", policy.as_str())?;
    Ok(if unnamed == log.requests.len() && model.retentions.len() > 1 {
        Some(format!(
            "The log names no retention, so it is taken as `{policy}`, the default on {provider}; \
             `--retention` and `--provider` say otherwise."
        ))
    } else {
        (count < log.requests.len()).then(|| {
            format!("The log mixes retention policies. All of it is simulated under `{policy}`, which {count} requests had.")
        })
    })
}

/// The breakpoints that the log shows, where they are not the default. Only a marked prefix lets
/// a conversation's first request hit, and a hit writes nothing unless its end is marked too.
pub(crate) fn logged_breakpoints(log: &ModelLog, trace: &Trace) -> Option<Vec<&'static str>> {
    let mut started = rustc_hash::FxHashSet::default();
    let (mut repeats, mut hits, mut writes) = (0_u64, 0_u64, 0_u64);
    for (logged, request) in log.requests.iter().zip(&trace.requests) {
        if started.insert(request.conversation) && request.seen_tokens > 0 {
            let is_hit = logged.cached_tokens().unwrap_or(0) > 0;
            repeats += 1;
            hits += u64::from(is_hit);
            writes += u64::from(is_hit && logged.written_tokens > 0);
        }
    }
    let marks_last = 2 * writes > hits || !log.has_writes();
    (5 * hits > repeats).then(|| if marks_last { vec!["prefix", "last"] } else { vec!["prefix"] })
}
