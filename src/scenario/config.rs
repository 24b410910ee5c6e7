//! One cell of a scenario, checked and with every default filled in.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Map;
use toml::{Table, Value};

use super::fields::Fields;
use super::files::{self, Files};
use super::{Breakpoint, Gateway, Workload, provenance, sizing};
use crate::catalog::{
    CacheRules, Deployment, DeploymentType, Fleet, Model, Policy, Profile, Provider, Residency,
    RetentionFault, is_path,
};
use crate::document::{self, under, within};
use crate::result::Assumption;
use crate::trace::{Trace, TraceOptions};
use crate::units::{Limit, Time};
use crate::{Error, Result};

const MAX_WORKLOADS: usize = 100;
const MAX_MACHINES: u64 = 1_000_000;

/// All that a trial needs. It can be serialised for another process, all but its traces.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Config {
    /// The value of each axis of the sweep.
    pub settings: Map<String, serde_json::Value>,
    /// The model.
    #[serde(serialize_with = "write_model", deserialize_with = "read_model")]
    pub model: Arc<Model>,
    /// Who hosts it.
    pub provider: Provider,
    /// The longest prompt that the model takes on this deployment.
    pub context_tokens: u32,
    /// The fleet profile's name.
    pub fleet_name: String,
    /// The machines behind each deployment.
    pub fleet: Fleet,
    /// Each machine's slots, with `"tight"` worked out.
    pub slots: u32,
    /// Each deployment.
    pub deployment: Deployment,
    /// What stands in front of the deployments.
    pub gateway: Gateway,
    /// The traffic.
    pub loads: Vec<Load>,
    /// The start of a trial, which is not recorded.
    pub warmup: Time,
    /// The length of a trial.
    pub duration: Time,
    /// How many trials to run.
    pub trials: u32,
    /// The seed of all their draws.
    pub seed: u64,
}

fn write_model<S: Serializer>(model: &Model, serializer: S) -> Result<S::Ok, S::Error> {
    model.serialize(serializer)
}

fn read_model<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Model>, D::Error> {
    Model::deserialize(deserializer).map(Arc::new)
}

/// A workload, with the retention that it runs under.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Load {
    /// As written, with defaults.
    pub workload: Workload,
    /// The retention policy's name.
    pub retention: String,
    /// The policy.
    pub policy: Policy,
    /// The cache rules under it.
    pub rules: CacheRules,
    /// The log that it plays, if any.
    #[serde(skip)]
    pub trace: Option<Arc<Trace>>,
    /// The rate of its shared prefix: over all variants, and all workloads that share it.
    pub prefix_rpm: f64,
    /// The mean number of turns that a conversation sets out to have.
    pub mean_turns: f64,
    /// Its `key_group` as a number; 0 for none.
    pub key_group: u8,
}

/// A cell, and what a result says about where its values came from.
pub(super) struct Resolved {
    pub config: Config,
    pub filled: Table,
    pub assumptions: Vec<Assumption>,
    /// The folder that its files are relative to, if it names any.
    pub reads_from: Option<String>,
    /// Retentions that cannot be used. The model's default stands in, so that a check can go on.
    pub faults: Faults,
}

pub(crate) type Faults = Vec<(RetentionFault, Error)>;

pub(super) fn resolve(table: Table, files: &Files) -> Result<Resolved> {
    let mut fields: Fields = document::read(table, "")?;
    let mut files = files.clone();
    files.folder.extend(&fields.folder);

    let provider = *fields.provider.get_or_insert(Provider::Azure);
    let model = files.model(&fields.model, provider)?;
    let (profile_name, profile, fleet) = read_fleet(&fields, &files)?;
    let deployment = read_deployment(&fields, &model, provider)?;
    let most_deployments = 1000.min(MAX_MACHINES / u64::from(fleet.machines)) as u32;
    within("gateway.deployments", fields.gateway.deployments, 1..=most_deployments)?;

    let provisioned = model.ptu.as_ref().filter(|_| deployment.kind().is_provisioned());
    let mut config = Config {
        settings: Map::new(),
        context_tokens: provisioned.and_then(|ptu| ptu.context_tokens).unwrap_or(model.context_tokens),
        model,
        provider,
        fleet_name: profile.file.name.clone(),
        fleet,
        slots: 1,
        deployment,
        gateway: fields.gateway,
        loads: Vec::new(),
        warmup: Time::ZERO,
        duration: Time::ZERO,
        trials: 1,
        seed: *fields.seed.get_or_insert(1),
    };
    if !(1..=MAX_WORKLOADS).contains(&fields.workload.len()) {
        return Err(Error::field(
            "workload",
            format!("a scenario has from 1 to {MAX_WORKLOADS} [[workload]] tables"),
        ));
    }
    let mut faults = Faults::new();
    for index in 0..fields.workload.len() {
        let load = read_load(&fields, index, &config, &profile, &files, &mut faults)?;
        config.loads.push(load);
    }
    sizing::complete(&mut config, &fields)?;
    let assumptions = provenance::assumptions(&config, &profile)?;

    let reads_files = is_path(&fields.model)
        || is_path(&profile_name)
        || config.loads.iter().any(|load| load.trace.is_some());
    let reads_from = reads_files.then(|| files::absolute(&files.folder));
    Ok(Resolved { filled: fill(fields, profile_name, &config), config, assumptions, reads_from, faults })
}

fn read_fleet(fields: &Fields, files: &Files) -> Result<(String, Arc<Profile>, Fleet)> {
    let mut overrides = fields.fleet.clone();
    let name = match overrides.remove("profile") {
        None => "calm".to_owned(),
        Some(Value::String(name)) => name,
        Some(_) => return Err(Error::field("fleet.profile", "expected a fleet's name or path, in quotes")),
    };
    let profile = files.fleet(&name)?;
    let fleet: Fleet =
        document::read(profile.file.values(&overrides), "fleet").map_err(|error| match &error.field {
            Some(field) if strsim::jaro(field, "fleet.profile") > 0.92 => {
                error.help("did you mean `profile`?")
            }
            _ => error,
        })?;
    under("fleet", fleet.check())?;
    Ok((name, profile, fleet))
}

fn read_deployment(fields: &Fields, model: &Model, provider: Provider) -> Result<Deployment> {
    let mut deployment = Deployment::read(&fields.deployment)?;
    let kind = deployment.kind();
    if kind.is_provisioned() && model.ptu.is_none() {
        let field = if deployment.ptu == Limit::None { "deployment.type" } else { "deployment.ptu" };
        let message =
            format!("provisioned capacity contradicts `model` {} on `provider` {provider}", model.name());
        return Err(Error::field(field, message)
            .help("only Azure sells PTUs, and the model's file must give `ptu.input_tpm`"));
    }
    deployment.kind = Some(kind);
    Ok(deployment)
}

fn read_load(
    fields: &Fields,
    index: usize,
    config: &Config,
    profile: &Profile,
    files: &Files,
    faults: &mut Faults,
) -> Result<Load> {
    let (path, model, deployment) = (format!("workload.{index}"), &config.model, &config.deployment);
    let workload = under(&path, Workload::read(&fields.workload[index], index))?;
    under(&path, check_fit(&workload, config))?;

    let stated = workload.retention.as_deref().or(fields.retention.as_deref());
    let (retention, policy) = model
        .policy(stated, deployment.kind(), deployment.cache_residency)
        .or_else(|(fault, error)| {
            faults.push((fault, error.under(if workload.retention.is_some() { &path } else { "" })));
            model.policy(Some(&model.default_retention), deployment.kind(), Residency::None)
        })
        .map_err(|(_, error)| *error)?;
    let rules = model.rules(policy, &profile.cache_rules(retention).values(&fields.cache))?;
    let same_group = |load: &Load| load.workload.key_group == workload.key_group;
    let key_group = match workload.key_group {
        None => 0,
        Some(_) => 1 + config.loads.iter().position(same_group).unwrap_or(index) as u8,
    };

    let options = TraceOptions {
        block_tokens: workload.block_tokens,
        prefix_tokens: workload.prefix_tokens,
        columns: workload.columns.clone(),
        model: model.name().to_owned(),
        copies: workload.copies,
    };
    let trace = workload.trace.as_ref().map(|name| files.trace(name, options)).transpose();
    let trace = trace.map_err(|error| if error.place.is_none() { error.under(&path) } else { error })?;
    Ok(Load {
        workload,
        retention: retention.to_owned(),
        policy: policy.clone(),
        rules,
        trace,
        prefix_rpm: 0.0,
        mean_turns: 1.0,
        key_group,
    })
}

impl Model {
    /// Whether requests may mark breakpoints on this type of deployment.
    pub(crate) fn takes_breakpoints(&self, kind: DeploymentType) -> bool {
        let barred = kind.is_provisioned() && self.ptu.as_ref().is_some_and(|ptu| !ptu.explicit_breakpoints);
        self.breakpoints && !barred
    }
}

/// Checks a workload against the model, the deployment and the workloads before it.
fn check_fit(workload: &Workload, config: &Config) -> Result<()> {
    let (model, limit) = (&config.model, config.context_tokens);
    let on = format!("`model` {} on a {} deployment", model.name(), config.deployment.kind());
    let first_prompt =
        f64::from(workload.shared_tokens()) + workload.document_tokens.mean() + workload.suffix_tokens.mean();
    if workload.trace.is_none() && first_prompt > f64::from(limit) {
        let message =
            format!("a first prompt of {first_prompt:.0} tokens is over the {limit} that {on} takes");
        return Err(
            Error::field("prefix_tokens", message).help("shorten the prompt, or choose another model")
        );
    }
    if let Some(compact) = workload.compact.get().filter(|compact| compact.at > limit) {
        let message = format!("`compact.at` ({}) is over the {limit} tokens that {on} takes", compact.at);
        return Err(Error::field("compact.at", message).help("compact earlier"));
    }
    if workload.breakpoints != [Breakpoint::Last] && !model.takes_breakpoints(config.deployment.kind()) {
        return Err(Error::field("breakpoints", format!("`breakpoints` contradicts {on}, which takes none"))
            .help("remove `breakpoints`; to compare models, set both in a [[case]]"));
    }
    for other in config.loads.iter().map(|load| &load.workload) {
        if other.name == workload.name {
            return Err(
                Error::field("name", format!("two workloads are named `{}`", other.name)).help("rename one")
            );
        }
        if workload.prefix.is_none() || other.prefix != workload.prefix {
            continue;
        }
        let (mine, theirs) = (workload.write(), other.write());
        let of_the_prefix = ["prefix_tokens", "prefixes", "prefix_skew", "volatile", "rollout"];
        if let Some(field) = of_the_prefix.into_iter().find(|&field| mine.get(field) != theirs.get(field)) {
            let message =
                format!("`{}` and `{}` share a `prefix` but differ in `{field}`", other.name, workload.name);
            return Err(Error::field(field, message)
                .help("make them agree; `tenant_tokens` adds text of a workload's own"));
        }
    }
    Ok(())
}

/// The scenario that would give `config` with no default left to apply.
fn fill(mut fields: Fields, profile: String, config: &Config) -> Table {
    if config.loads.iter().all(|load| load.retention == config.loads[0].retention) {
        fields.retention.get_or_insert_with(|| config.loads[0].retention.clone());
    }
    (fields.warmup, fields.duration, fields.trials) =
        (Some(config.warmup), Some(config.duration), Some(config.trials));
    fields.workload = config.loads.iter().map(|load| load.workload.write()).collect();
    fields.fleet =
        [("profile".to_owned(), profile.into())].into_iter().chain(document::write(&config.fleet)).collect();
    fields.deployment = document::write(&config.deployment);
    fields.cache = document::write(&config.loads[0].rules);
    for rules in config.loads.iter().map(|load| document::write(&load.rules)) {
        fields.cache.retain(|field, value| rules.get(field) == Some(value));
    }
    document::write(&fields)
}
