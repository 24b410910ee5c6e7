//! The scenario that stands for a log's own setting, and the settings to try in its place.

use std::sync::Arc;

use serde_json::json;

use crate::catalog::{Model, Provider};
use crate::logs::ModelLog;
use crate::result::Cell;
use crate::scenario::{Breakpoint, Config, KeyStrategy, Study, Table, Value};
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

        let mut model_note = None;
        if !stated.contains_key("model") {
            let name =
                if log.model.is_empty() && alone { STAND_IN } else { log.model.trim_end_matches("-latest") };
            // A name in a log is never a path to read.
            if crate::catalog::is_path(name) || Model::load(name, Provider::Azure).is_err() {
                return Ok(None);
            }
            scenario.set("model", name)?;
            model_note = log.model.is_empty().then(|| {
                format!("The log names no model, so {STAND_IN}'s rules and prices stand in; `--model` chooses another.")
            });
        }
        let retention_note =
            if stated.contains_key("retention") { None } else { set_retention(&mut scenario, log)? };
        let config = scenario.resolve()?.cells.remove(0);
        Ok(Some(Self { scenario, config, model_note, retention_note }))
    }

    pub(super) fn copies(&self) -> u32 {
        self.config.loads[0].workload.copies
    }

    /// Fails only where the log does not tell what its prompts share.
    pub(crate) fn trace(&self, log: &ModelLog) -> Result<Trace> {
        Trace::from_log(log, self.config.loads[0].workload.prefix_tokens, 1)
    }

    /// The logged setting first. With copies, it comes again at their rate, as all the others do.
    pub(super) fn study(mut self, log: &ModelLog, trace: Trace) -> Result<Study> {
        let copies = self.copies();
        let mut cases = Vec::new();
        let mut ranked = Arc::new(trace);
        self.scenario.provide_trace(LOG, ranked.clone());
        if copies > 1 {
            ranked = Arc::new(Trace::from_log(log, self.config.loads[0].workload.prefix_tokens, copies)?);
            self.scenario.provide_trace(COPIES, ranked.clone());
            self.scenario.set("workload.trace", COPIES)?;
            cases.push(json!({ "name": "as logged, one copy", "workload.trace": LOG }));
        }
        if !self.scenario.to_table().contains_key("trials") {
            self.scenario
                .set("trials", (CELL_BUDGET / ranked.requests.len()).clamp(1, MOST_TRIALS) as u32)?;
        }
        let logged = self.scenario.resolve()?.cells.remove(0);
        let (model, deployment) = (&logged.model, &logged.deployment);
        let is_allowed =
            |name: &&String| model.policy(Some(name), deployment.kind(), deployment.cache_residency).is_ok();
        let others =
            model.retentions.iter().filter(is_allowed).filter(|name| **name != logged.loads[0].retention);
        for retention in [None].into_iter().chain(others.map(Some)) {
            for (name, mut case) in keys(&logged, &ranked) {
                case["name"] = match (name, retention) {
                    (None, None) => "as logged".to_owned(),
                    (name, _) => {
                        let name = name.as_deref().unwrap_or("same keys");
                        format!("{name}, {}", retention.unwrap_or(&logged.loads[0].retention))
                    }
                }
                .into();
                retention.into_iter().for_each(|retention| case["workload.retention"] = json!(retention));
                cases.push(case);
            }
        }
        self.scenario.set("case", Value::try_from(cases).map_err(Error::new)?)?;
        let mut study = self.scenario.resolve()?;
        study.notes.splice(..0, self.model_note.into_iter().chain(self.retention_note));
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
    let counts: Vec<usize> = model.retentions.iter().map(|policy| named(policy)).collect();
    let unnamed = log.requests.len() - counts.iter().sum::<usize>();
    let with_default = |(policy, count): (&String, &usize)| {
        count + if *policy == model.default_retention { unnamed } else { 0 }
    };
    let tally = model.retentions.iter().zip(&counts).map(|pair| (with_default(pair), pair.0));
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

/// Each way to key the requests, with its name; first the logged one, which has none. A key for
/// each request is never among them.
fn keys(logged: &Config, trace: &Trace) -> Vec<(Option<String>, serde_json::Value)> {
    let workload = &logged.loads[0].workload;
    let mut keys = vec![(None, json!({}))];
    let mut offer = |is_new: bool, name: String, case| keys.extend(is_new.then_some((Some(name), case)));
    let has_keys = match workload.key() {
        KeyStrategy::Logged => trace.requests.iter().any(|request| request.key != 0),
        key => key != KeyStrategy::None,
    };
    offer(has_keys, "one key for all".into(), json!({ "workload.key": "none" }));
    let rule = logged.rule_of_thumb();
    let mut counts = vec![rule.minimum_buckets, rule.recommended_buckets, 2 * rule.recommended_buckets];
    counts.dedup();
    for buckets in counts {
        let is_logged = workload.key() == KeyStrategy::Bucket && logged.loads[0].buckets(|| 1.0) == buckets;
        let case = json!({ "workload.key": "bucket", "workload.buckets": buckets });
        offer(buckets > 1 && !is_logged, format!("{buckets} buckets"), case);
    }
    let mut started = rustc_hash::FxHashSet::default();
    let has_turns = trace.requests.iter().any(|request| !started.insert(request.conversation));
    let is_new = has_turns && workload.key() != KeyStrategy::Conversation;
    offer(is_new, "a key per conversation".into(), json!({ "workload.key": "conversation" }));
    let can_mark = logged.model.breakpoints && !logged.deployment.kind().is_provisioned();
    let is_new = can_mark && !workload.breakpoints.contains(&Breakpoint::Prefix);
    offer(is_new, "same keys, prefix marked".into(), json!({ "workload.breakpoints": ["prefix", "last"] }));
    keys
}

/// Adds to a cell's settings what its case's name stands for, as `--set` would spell it.
pub(super) fn spell_out((mut cell, config): (Cell, &Config)) -> Cell {
    let (load, settings) = (&config.loads[0], &mut cell.settings);
    settings.insert("model".into(), config.model.name().into());
    settings.insert("retention".into(), load.retention.as_str().into());
    settings.insert("workload.key".into(), json!(load.workload.key()));
    if load.workload.key() == KeyStrategy::Bucket {
        settings.insert("workload.buckets".into(), load.buckets(|| 1.0).into());
    }
    if config.model.breakpoints {
        settings.insert("workload.breakpoints".into(), json!(load.workload.breakpoints));
    }
    cell
}
