//! From a cell's table to its [`Config`].

use std::sync::Arc;

use serde_json::Map;
use toml::{Table, Value};

use super::{Config, Load, offers};
use crate::catalog::{
    Deployment, Fleet, Model, Profile, PtuMatching, Residency, RetentionFault, Sourced, defaults, is_path,
};
use crate::document::{self, under, within};
use crate::result::Assumption;
use crate::scenario::fields::Fields;
use crate::scenario::files::{self, Files};
use crate::scenario::stored::{Choices, StoredDefaults};
use crate::scenario::{Breakpoint, KeyStrategy, Start, Turnover, Workload, provenance, sizing};
use crate::trace::TraceOptions;
use crate::units::{Limit, Time};
use crate::{Error, Result};

const MAX_WORKLOADS: usize = 100;
const MAX_MACHINES: u64 = 1_000_000;

/// A cell, and what a result says about where its values came from.
pub(in crate::scenario) struct Resolved {
    pub config: Config,
    pub filled: Table,
    pub assumptions: Vec<Assumption>,
    /// The folder that its files are relative to, if it names any.
    pub reads_from: Option<String>,
    /// Retentions that cannot be used. The model's default stands in, so that a check can go on.
    pub faults: Faults,
}

pub(crate) type Faults = Vec<(RetentionFault, Error)>;

pub(in crate::scenario) fn resolve(table: Table, files: &Files, stored: &StoredDefaults) -> Result<Resolved> {
    let choices = Choices::of(&table);
    let mut fields: Fields = document::read(table, "")?;
    let mut files = files.clone();
    files.folder.extend(&fields.folder);

    let mut model = files.model(&fields.model, fields.provider)?;
    if !(fields.price.is_empty() && fields.ptu.is_empty()) {
        let sections = [("price", &fields.price), ("ptu", &fields.ptu)];
        let overrides = sections.map(|(name, table)| (name.to_owned(), table.clone().into()));
        model = Arc::new(model.with(Table::from_iter(overrides))?);
    }
    let (written_profile, profile) = open_fleet(&fields, &model, &files)?;
    let mut fleet_file = model.fleet_file(&profile);
    let fleet = read_fleet(&fields, &model, &fleet_file, stored.fleet(&choices, &model, false))?;
    let deployment = read_deployment(&fields, &model)?;
    let most_deployments = 1000.min(MAX_MACHINES / u64::from(fleet.machines)) as u32;
    within("gateway.deployments", fields.gateway.deployments, 1..=most_deployments)?;

    let provisioned = model.ptu.as_ref().filter(|_| deployment.kind().is_provisioned());
    let mut config = Config {
        settings: Map::new(),
        context_tokens: provisioned.and_then(|ptu| ptu.context_tokens).unwrap_or(model.context_tokens),
        provider: model.provider,
        model,
        fleet_name: profile.file.name.clone(),
        fleet,
        slots: 1,
        deployment,
        gateway: fields.gateway,
        loads: Vec::new(),
        start: *fields.start.get_or_insert(if fields.warmup.is_some() { Start::Cold } else { Start::Steady }),
        history: Time::ZERO,
        turnover: Turnover::default(),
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
    let cache_under = |retention: &str| {
        let mut overrides = stored.cache(&choices, retention);
        overrides.extend(fields.cache.clone());
        overrides
    };
    for index in 0..fields.workload.len() {
        let load = read_load(&fields, index, &config, &profile, &cache_under, &files, &mut faults)?;
        config.loads.push(load);
    }
    if config.loads.iter().any(|load| load.policy.explicit) {
        fleet_file.overlay(defaults().section("explicit_cache"));
        config.fleet =
            read_fleet(&fields, &config.model, &fleet_file, stored.fleet(&choices, &config.model, true))?;
    }
    let filled_workloads = config.loads.iter().map(|load| load.workload.write()).collect();
    settle_matching(&mut config)?;
    sizing::complete(&mut config, &fields)?;
    let mut assumptions = provenance::assumptions(&config, &profile, &fleet_file)?;
    stored.label(&mut assumptions, &fields.fleet, &fields.cache);
    fields.workload = filled_workloads;

    let reads_files = is_path(&fields.model)
        || config.provider.is_file()
        || written_profile.get("extends").unwrap_or(&written_profile).as_str().is_some_and(is_path)
        || config.loads.iter().any(|load| load.trace.is_some());
    let reads_from = reads_files.then(|| files::absolute(&files.folder));
    Ok(Resolved { filled: fill(fields, written_profile, &config), config, assumptions, reads_from, faults })
}

/// The fleet that the scenario names, or else its provider's.
fn open_fleet(fields: &Fields, model: &Model, files: &Files) -> Result<(Value, Arc<Profile>)> {
    let written = fields.fleet.get("profile").cloned().unwrap_or_else(|| model.fleet.clone().into());
    let profile = match &written {
        Value::String(name) => files.fleet(name)?,
        Value::Table(contents) => files.inline_fleet(contents.clone())?,
        _ => return Err(Error::field("fleet.profile", "expected a fleet's name or path, in quotes")),
    };
    Ok((written, profile))
}

fn read_fleet(fields: &Fields, model: &Model, file: &Sourced, stored: Table) -> Result<Fleet> {
    let mut overrides = stored;
    overrides.extend(fields.fleet.clone());
    overrides.remove("profile");
    // Tight slots are sized from the overflow rate, so they mean nothing where the provider has none.
    let has_no_overflow =
        file.get("overflow_rpm").and_then(Value::as_str) == Some("none") && !model.routing.overflows;
    if has_no_overflow && !fields.fleet.contains_key("overflow_rpm") {
        overrides.retain(|field, value| field != "slots" || value.as_str() != Some("tight"));
    }
    let fleet: Fleet =
        document::read(file.values(&overrides), "fleet").map_err(|error| match &error.field {
            Some(field) if strsim::jaro(field, "fleet.profile") > 0.92 => {
                error.help("did you mean `profile`?")
            }
            _ => error,
        })?;
    under("fleet", fleet.check()).map(|()| fleet)
}

fn read_deployment(fields: &Fields, model: &Model) -> Result<Deployment> {
    let mut deployment = Deployment::read(&model.deployment_defaults(), &fields.deployment)?;
    if deployment.ptu == Limit::None {
        deployment.kind.get_or_insert(model.deployment_types[0]);
    }
    deployment.kind = Some(deployment.kind());
    under("deployment", offers::check_deployment(&deployment, model)).map(|()| deployment)
}

/// Gives the model the way of matching that the deployment or an explicit cache imposes.
fn settle_matching(config: &mut Config) -> Result<()> {
    let any_prefix = config.model.ptu.as_ref().is_some_and(|ptu| ptu.matches == PtuMatching::AnyPrefix);
    if any_prefix && config.ptu_matching_applies() {
        Arc::make_mut(&mut config.model).breakpoints = false;
    }
    let Some(explicit) = config.loads.iter().find(|load| load.policy.explicit) else { return Ok(()) };
    let name = &explicit.retention;
    if let Some(index) = config.loads.iter().position(|load| !load.policy.explicit) {
        let message = format!("`{}` cannot be simulated beside `{name}`", config.loads[index].retention);
        return Err(Error::field(format!("workload.{index}.retention"), message)
            .help("give all workloads one retention, or put them in separate scenarios"));
    }
    if config.model.price.storage.is_none() {
        let message = format!("`{name}` pays for storage, and no price is known for {}", config.model.name());
        return Err(Error::field("retention", message).help(
            "set `price.storage`, in US dollars per million tokens an hour, from the provider's price list",
        ));
    }
    for load in &mut config.loads {
        load.policy.stored_for = *load.rules.max_age.get().ok_or_else(|| {
            Error::field("cache.max_age", "an explicit cache needs a lifetime")
                .help("give one, such as \"1h\"")
        })?;
        load.workload.breakpoints = vec![Breakpoint::Prefix];
    }
    Arc::make_mut(&mut config.model).breakpoints = true;
    Ok(())
}

fn read_load(
    fields: &Fields,
    index: usize,
    config: &Config,
    profile: &Profile,
    cache_under: &dyn Fn(&str) -> Table,
    files: &Files,
    faults: &mut Faults,
) -> Result<Load> {
    let (path, model, deployment) = (format!("workload.{index}"), &config.model, &config.deployment);
    let mut workload = under(&path, Workload::read(&fields.workload[index], index))?;
    if !config.takes_key() && workload.key() == KeyStrategy::Logged {
        workload.key = Some(KeyStrategy::None);
    }
    under(&path, check_fit(&workload, config))?;

    let stated = workload.retention.as_deref().or(fields.retention.as_deref());
    let (retention, policy) = model
        .policy(stated, deployment.kind(), deployment.cache_residency)
        .or_else(|(fault, error)| {
            faults.push((fault, error.under(if workload.retention.is_some() { &path } else { "" })));
            model.policy(Some(&model.default_retention), deployment.kind(), Residency::None)
        })
        .map_err(|(_, error)| *error)?;
    let rules =
        model.rules(policy, &model.measured_rules(profile, retention).values(&cache_under(retention)))?;
    if !(policy.explicit
        && workload.breakpoints == [Breakpoint::Prefix]
        && workload.key() == KeyStrategy::None)
    {
        under(&path, offers::check_workload(&workload, config))?;
    }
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
        copies: 1,
    };
    let trace = workload.trace.as_ref().map(|name| files.trace(name, options, workload.scale)).transpose();
    let trace = trace.and_then(|trace| {
        trace.iter().try_for_each(|trace| trace.require_sharing(rules.min_tokens)).map(|()| trace)
    });
    let trace = trace.map_err(|error| if error.place.is_none() { error.under(&path) } else { error })?;
    Ok(Load {
        workload,
        retention: retention.to_owned(),
        policy: policy.clone(),
        rules,
        trace,
        prefix_rpm: 0.0,
        peak_prefix_rpm: 0.0,
        overflow_rpm: None,
        mean_turns: 1.0,
        key_group,
    })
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
fn fill(mut fields: Fields, profile: Value, config: &Config) -> Table {
    if config.loads.iter().all(|load| load.retention == config.loads[0].retention) {
        fields.retention.get_or_insert_with(|| config.loads[0].retention.clone());
    }
    (fields.warmup, fields.duration, fields.trials) =
        (Some(config.warmup), Some(config.duration), Some(config.trials));
    if !config.provider.is_file() {
        fields.provider = Some(config.provider);
    }
    fields.fleet =
        [("profile".to_owned(), profile)].into_iter().chain(document::write(&config.fleet)).collect();
    fields.deployment = document::write(&config.deployment);
    fields.cache = document::write(&config.loads[0].rules);
    for rules in config.loads.iter().map(|load| document::write(&load.rules)) {
        fields.cache.retain(|field, value| rules.get(field) == Some(value));
    }
    document::write(&fields)
}
