//! The scenario that stands for a log's own setting, and the settings to try in its place.

use std::sync::Arc;

use serde_json::json;

use super::candidates::Candidates;
use super::effort::Effort;
use super::setting::Caching;
use crate::catalog::{Model, Provider};
use crate::logs::ModelLog;
use crate::scenario::{Breakpoint, Config, KeyStrategy, Study, Table, Value};
use crate::trace::Trace;
use crate::{Error, Result, Scenario};

/// Whose rules and prices apply to a log that names no model.
const STAND_IN: &str = "gpt-5.2";
/// Left out, `trials` spends about this many requests on each setting.
const REQUESTS_EACH: f64 = 200e3;
const MOST_TRIALS: u32 = 40;

/// The names under which the scenario finds its traces. No file can be mistaken for them.
const LOG: &str = "<log>";
const COPIES: &str = "<copies>";

/// A model's logged setting.
#[derive(Debug, Clone)]
pub struct LoggedSetting {
    /// It names a trace that is still empty.
    pub scenario: Scenario,
    /// The scenario resolved, with no traffic yet.
    pub config: Config,
    /// Says whose rules and prices apply, unless the log's own model's do.
    pub model_note: Option<String>,
    /// Says which retention was taken, where the log leaves that in doubt.
    pub retention_note: Option<String>,
}

impl LoggedSetting {
    /// `None` if there is no model to simulate. A log that names none, and is `alone`, has a stand-in.
    pub fn new(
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
            let name = if log.model.is_empty() && alone { STAND_IN } else { &log.model };
            let Some(model) = Model::built_in(name, None) else { return Ok(None) };
            scenario.set("model", model.name())?;
            if !stated.contains_key("provider") {
                let logged = log.provider.as_ref().and_then(|name| name.parse::<Provider>().ok());
                let provider = logged.filter(|provider| model.providers.contains(provider));
                scenario.set("provider", provider.unwrap_or(model.provider).name())?;
            }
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

    /// Fails where the log has no single requests, or does not tell what its prompts share.
    pub fn trace(&self, log: &ModelLog) -> Result<Trace> {
        let load = &self.config.loads[0];
        let trace = Trace::from_log(log, load.workload.prefix_tokens, 1)?;
        trace.require_sharing(load.rules.min_tokens).map(|()| trace)
    }

    /// A cell for each setting to compare: the logged one first, then in order of how little they change.
    /// With copies, the logged one comes again at their rate, as all the others do.
    pub fn study(mut self, log: &ModelLog, trace: Trace) -> Result<Study> {
        let copies = self.config.loads[0].workload.scale;
        let (stated, mut notes) = (self.scenario.to_table(), Vec::from_iter(self.retention_note));
        if self.config.takes_breakpoints()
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
        if copies != 1.0 {
            ranked = Arc::new(ranked.scaled(copies)?);
            self.scenario.provide_trace(COPIES, ranked.clone());
            self.scenario.set("workload.trace", COPIES)?;
            cases.push(json!({ "name": "as logged, one copy", "workload.trace": LOG }));
        }
        let logged = self.scenario.cell(0)?;
        if !stated.contains_key("trials") {
            self.scenario.set("trials", Effort::whole(&logged, REQUESTS_EACH, 1..=MOST_TRIALS).trials)?;
        }
        cases.extend(alternatives(&logged));
        self.scenario.set("case", Value::try_from(cases).map_err(Error::new)?)?;
        let mut study = self.scenario.resolve()?;
        study.notes.splice(..0, notes);
        study.cells.iter_mut().for_each(spell_out);
        Ok(study)
    }
}

/// Every way to key the requests under every policy, as a scenario's cases.
fn alternatives(logged: &Config) -> Vec<serde_json::Value> {
    let candidates = Candidates::new(logged, logged.deployment.cache_residency, true);
    let today = Caching::of(&logged.loads[0]);
    let mut keys = vec![today.clone()];
    keys.extend(candidates.usual_keys(0, &today).into_iter().filter(|other| *other != today));

    let mut policies = vec![today.clone()];
    let has_shared_text = logged.loads[0].trace.iter().flat_map(|trace| &trace.nodes).any(|node| node.shared);
    if has_shared_text && !today.breakpoints.contains(&Breakpoint::Prefix) {
        let breakpoints = candidates.usual_breakpoints(0, logged.deployment.kind());
        policies.extend(breakpoints.map(|breakpoints| Caching { breakpoints, ..today.clone() }));
    }
    let others = candidates.retentions(logged.deployment.kind()).filter(|name| *name != today.retention);
    policies.extend(others.map(|name| Caching { retention: name.to_owned(), ..today.clone() }));

    let case = |policy: &Caching, keyed: &Caching| {
        let caching = policy.with_key(keyed.key, keyed.buckets);
        let keys = match (keyed.key, keyed.buckets) {
            _ if *keyed == today => "same keys".to_owned(),
            (KeyStrategy::None, _) => "one key for all".to_owned(),
            (KeyStrategy::Conversation, _) => "a key per conversation".to_owned(),
            (_, count) => format!("{} buckets", json!(count)),
        };
        let marked = if policy.breakpoints == today.breakpoints { "" } else { ", prefix marked" };
        let name = match caching == today {
            true => "as logged".to_owned(),
            false => format!("{keys}, {}{marked}", policy.retention),
        };
        let mut case = json!({ "name": name });
        for (field, value) in caching.changes_from(&today) {
            case[format!("workload.{field}")] = json!(value);
        }
        case
    };
    policies.iter().flat_map(|policy| keys.iter().map(|keyed| case(policy, keyed))).collect()
}

/// Adds to a cell's settings what its case's name stands for, as `--set` would spell it.
fn spell_out(config: &mut Config) {
    let (load, settings) = (&config.loads[0], &mut config.settings);
    settings.insert("model".into(), config.model.name().into());
    settings.insert("retention".into(), load.retention.as_str().into());
    settings.insert("workload.key".into(), json!(load.workload.key()));
    if load.workload.key() == KeyStrategy::Bucket {
        settings.insert("workload.buckets".into(), load.buckets(|| 1.0).into());
    }
    if config.model.breakpoints {
        settings.insert("workload.breakpoints".into(), json!(load.workload.breakpoints));
    }
}

/// Why a log's requests cannot be simulated, and what to do about it.
pub fn unknown_model(log: &ModelLog) -> String {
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
        return Err(Error::new("the log is the only workload").at("--set"));
    };
    if workload.get("trace").and_then(Value::as_str) != Some(LOG)
        || ["sweep", "case"].iter().any(|key| stated.contains_key(*key))
    {
        return Err(Error::new("the log is the trace, and its settings are not swept")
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
    let provider = stated.get("provider").and_then(|name| name.clone().try_into().ok());
    let name = stated.get("model").and_then(Value::as_str).unwrap_or_default();
    // Resolving the scenario will say what is wrong with the model, and where.
    let Ok(model) = Model::open(name, provider) else { return Ok(None) };
    let provider = model.provider;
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
pub fn logged_breakpoints(log: &ModelLog, trace: &Trace) -> Option<Vec<&'static str>> {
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
