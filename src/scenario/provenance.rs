//! Which catalogue values a cell uses, and how far each can be trusted.

use toml::Table;

use super::{Config, Load};
use crate::Result;
use crate::catalog::{Deployment, Profile, defaults};
use crate::document::{self, write};
use crate::result::Assumption;
use crate::units::Limit;

pub(super) fn assumptions(config: &Config, profile: &Profile) -> Result<Vec<Assumption>> {
    let mut assumptions = profile.file.assumptions("fleet", &write(&profile.fleet), &write(&config.fleet));
    for load in &config.loads {
        assumptions.extend(of_cache(config, load, profile)?);
        assumptions.extend(of_workload(load));
    }
    assumptions.extend(of_deployment(&config.deployment)?);
    assumptions.extend(of_model(config));
    Ok(assumptions)
}

fn of_cache(config: &Config, load: &Load, profile: &Profile) -> Result<Vec<Assumption>> {
    let (model, none) = (&config.model, Table::new());
    let mut policy = model.file.section(&format!("retention.{}", load.retention));
    let (mut rules, own, measured) =
        (model.file.section("cache"), policy.take("cache"), profile.cache_rules(&load.retention));
    let is_own: Vec<String> = own.values(&none).keys().map(|key| format!("cache.{key}")).collect();
    let standard = write(&model.rules(&load.policy, &measured.values(&none))?);
    rules.overlay(own);
    rules.overlay(measured);

    let mut assumptions = rules.assumptions("cache", &standard, &write(&load.rules));
    let of_policy = policy.assumptions("retention", &none, &none);
    assumptions.extend(of_policy.into_iter().filter(|assumption| assumption.name == "retention.write_price"));
    for assumption in &mut assumptions {
        if is_own.contains(&assumption.name) || assumption.name.starts_with("retention") {
            assumption.of.clone_from(&load.retention);
        }
    }
    Ok(assumptions)
}

fn of_workload(load: &Load) -> Vec<Assumption> {
    let used = serde_json::to_value(load.workload.write()).unwrap_or_default();
    let mut assumptions =
        defaults().section("workload").assumptions("workload", &Table::new(), &Table::new());
    assumptions.retain(|default| {
        let field = default.name.trim_start_matches("workload.");
        used[field] == default.value && (field != "think_time" || load.workload.has_turns())
    });
    assumptions
}

fn of_deployment(deployment: &Deployment) -> Result<Vec<Assumption>> {
    let standard = write(&Deployment::read(&Table::new())?);
    let mut assumptions =
        defaults().section("deployment").assumptions("deployment", &standard, &write(deployment));
    assumptions.retain(|assumption| match assumption.name.trim_start_matches("deployment.") {
        "retries" => deployment.is_limited(),
        "rpm_per_1k_tpm" | "rpm_window" => deployment.tpm != Limit::None,
        "bucket_depth" | "peak_window" | "peak_percentile" | "ptu_billing" => {
            deployment.kind().is_provisioned()
        }
        _ => false,
    });
    Ok(assumptions)
}

fn of_model(config: &Config) -> Vec<Assumption> {
    let kind = config.deployment.kind();
    let scope = kind.name().rsplit_once('_').map_or("", |(scope, _)| scope);
    let mut assumptions = config.model.file.assumptions("", &Table::new(), &Table::new());
    assumptions.retain(|assumption| match document::split(&assumption.name).as_slice() {
        [field] => field == "context_tokens",
        [section, field] if section == "price" && field.ends_with("_factor") => field.starts_with(scope),
        [section, ..] if section == "price" => true,
        [section, field] if section == "ptu" => field.ends_with("_tpm") || field.ends_with("_weight"),
        [section, terms, _] if section == "ptu" => kind.is_provisioned() && terms == scope,
        _ => false,
    });
    assumptions
}
