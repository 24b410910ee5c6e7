//! Which catalogue values a cell uses, and how far each can be trusted.

use toml::Table;

use super::{Config, Load};
use crate::Result;
use crate::catalog::{Billing, Deployment, Fleet, Profile, Sourced, defaults};
use crate::document::{self, write};
use crate::result::Assumption;
use crate::units::Limit;

/// `fleet_file` is the profile's file, with the values that the provider's routing replaces.
pub(super) fn assumptions(
    config: &Config,
    profile: &Profile,
    fleet_file: &Sourced,
) -> Result<Vec<Assumption>> {
    let standard: Fleet = document::read(fleet_file.values(&Table::new()), "fleet")?;
    let mut assumptions = fleet_file.assumptions("fleet", &write(&standard), &write(&config.fleet));
    for load in &config.loads {
        assumptions.extend(of_cache(config, load, profile)?);
        assumptions.extend(of_workload(load));
        assumptions.extend(load.trace.iter().flat_map(|trace| trace.assumptions()));
    }
    assumptions.extend(of_deployment(config)?);
    assumptions.extend(of_model(config));
    Ok(assumptions)
}

fn of_cache(config: &Config, load: &Load, profile: &Profile) -> Result<Vec<Assumption>> {
    let (model, none) = (&config.model, Table::new());
    let mut policy = model.file.section(&format!("retention.{}", load.retention));
    let (mut rules, own, measured) =
        (model.file.section("cache"), policy.take("cache"), model.measured_rules(profile, &load.retention));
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

fn of_deployment(config: &Config) -> Result<Vec<Assumption>> {
    let (deployment, file) = (&config.deployment, config.model.deployment_defaults());
    let standard = write(&Deployment::read(&file, &Table::new())?);
    let mut assumptions = file.assumptions("deployment", &standard, &write(deployment));
    assumptions.retain(|assumption| match assumption.name.trim_start_matches("deployment.") {
        "retries" => deployment.is_limited(),
        "rpm_per_1k_tpm" => deployment.tpm != Limit::None && deployment.rpm == Limit::None,
        "rpm_window" => deployment.request_limit().is_some() && !config.model.limits.refills,
        "bucket_depth" | "peak_window" | "peak_percentile" | "ptu_billing" => {
            deployment.kind().is_provisioned()
        }
        _ => false,
    });
    Ok(assumptions)
}

fn of_model(config: &Config) -> Vec<Assumption> {
    let (model, deployment, kind) = (&config.model, &config.deployment, config.deployment.kind());
    let place_factor = model.price.place_factor(deployment).map(|(name, _)| name);
    let is_used = |name: &str| match (name.split('.').collect::<Vec<_>>().as_slice(), &model.ptu) {
        (["context_tokens"] | ["routing", "overflows"], _) => true,
        (["limits", _], _) => deployment.is_limited() && !kind.is_provisioned(),
        (["price", "storage"], _) => config.loads.iter().any(|load| load.policy.explicit),
        (["price", "tier" | "tier_cached", tier], _) => *tier == deployment.tier.name(),
        (["price", field], _) if field.ends_with("_factor") => Some(*field) == place_factor,
        (["price", ..], _) => true,
        (["ptu", "matches"], Some(_)) => config.ptu_matching_applies(),
        (["ptu", field], Some(_)) if field.ends_with("_tpm") || field.ends_with("_weight") => true,
        (["ptu", scope, "minimum" | "step"], Some(_)) => kind.is_provisioned() && *scope == kind.scope(),
        (["ptu", path @ ..], Some(ptu)) => {
            let is_price = |&billing| ptu.price_path(kind, billing) == path.join(".");
            kind.is_provisioned() && Billing::ALL.iter().any(is_price)
        }
        _ => false,
    };
    let mut assumptions = model.file.assumptions("", &Table::new(), &Table::new());
    assumptions.retain(|assumption| is_used(&assumption.name));
    assumptions
}
