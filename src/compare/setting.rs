//! A setting: all that a team can change about how it calls a model and pays for it.

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::catalog::{Billing, Deployment, DeploymentType};
use crate::scenario::{Breakpoint, BucketBy, Config, KeepAlive, KeyStrategy, Load, Table};
use crate::units::{Auto, Limit};
use crate::{Result, Scenario, document};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Setting {
    /// One for each workload.
    pub workloads: Vec<Caching>,
    pub purchase: Purchase,
}

/// How one workload uses the cache. The fields have their names in a scenario.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct Caching {
    pub key: KeyStrategy,
    /// 1 where the key has no buckets.
    pub buckets: Auto<u32>,
    pub bucket_by: BucketBy,
    pub retention: String,
    pub breakpoints: Vec<Breakpoint>,
    pub keep_alive: Limit<KeepAlive>,
    pub prime: bool,
}

/// What is bought from the provider. The fields have their names in a scenario's `[deployment]`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub(crate) struct Purchase {
    #[serde(rename = "type")]
    pub kind: DeploymentType,
    /// Provisioned capacity refuses nothing until it has a size.
    pub ptu: Limit<u32>,
    pub spillover: bool,
    pub ptu_billing: Billing,
}

impl Caching {
    pub(crate) fn of(Load { workload, retention, policy, trace, .. }: &Load) -> Self {
        let logs_keys = || trace.iter().flat_map(|trace| &trace.requests).any(|request| request.key != 0);
        let key = match workload.key() {
            KeyStrategy::Logged if !logs_keys() => KeyStrategy::None,
            key => key,
        };
        Self {
            key,
            buckets: workload.buckets.filter(|_| has_buckets(key)).unwrap_or(Auto::Is(1)),
            bucket_by: workload.bucket_by,
            retention: retention.clone(),
            // An explicit cache sets its own, and a scenario may state none beside it.
            breakpoints: if policy.explicit { vec![Breakpoint::Last] } else { workload.breakpoints.clone() },
            keep_alive: workload.keep_alive,
            prime: workload.prime,
        }
    }

    pub(crate) fn has_buckets(&self) -> bool {
        has_buckets(self.key)
    }

    pub(crate) fn with_key(&self, key: KeyStrategy, buckets: Auto<u32>) -> Self {
        Self { key, buckets, ..self.clone() }
    }

    /// The fields to write into a workload that has `before`. The others are left out, since a
    /// provider refuses those that it lacks.
    pub(crate) fn changes_from(&self, before: &Self) -> Table {
        let (mut changes, old) = (document::write(self), document::write(before));
        let is_rekeyed = (self.key, self.buckets) != (before.key, before.buckets);
        changes.retain(|field, value| match field {
            "key" => is_rekeyed,
            "buckets" => is_rekeyed && self.has_buckets(),
            _ => old.get(field) != Some(value),
        });
        changes
    }
}

fn has_buckets(key: KeyStrategy) -> bool {
    matches!(key, KeyStrategy::Bucket | KeyStrategy::Tenant)
}

impl Purchase {
    /// The same billing on `kind`, with no limit on capacity.
    pub(crate) fn unlimited(self, kind: DeploymentType) -> Self {
        Self { kind, ptu: Limit::None, spillover: false, ..self }
    }

    pub(crate) fn with_ptu(self, ptu: u32) -> Self {
        Self { ptu: Limit::Is(ptu), ..self }
    }

    /// The PTUs of each deployment; 0 for pay-as-you-go.
    pub(crate) fn ptu_count(self) -> u32 {
        self.ptu.get().copied().unwrap_or(0)
    }
}

impl Setting {
    pub(crate) fn of(config: &Config) -> Self {
        let deployment = &config.deployment;
        Self {
            workloads: config.loads.iter().map(Caching::of).collect(),
            purchase: Purchase {
                kind: deployment.kind(),
                ptu: deployment.ptu,
                spillover: deployment.spillover,
                ptu_billing: deployment.ptu_billing,
            },
        }
    }

    pub(crate) fn with_workload(&self, index: usize, caching: Caching) -> Self {
        let mut setting = self.clone();
        setting.workloads[index] = caching;
        setting
    }

    pub(crate) fn with_purchase(&self, purchase: Purchase) -> Self {
        Self { purchase, ..self.clone() }
    }

    /// With `factor` times the buckets, wherever they have a count.
    pub(crate) fn with_more_buckets(&self, factor: u32) -> Self {
        let mut setting = self.clone();
        for caching in setting.workloads.iter_mut().filter(|caching| caching.has_buckets()) {
            caching.buckets = caching.buckets.get().map_or(Auto::Auto, |count| Auto::Is(count * factor));
        }
        setting
    }

    /// Writes this setting into a scenario whose own setting is `today`, and which resolves to `config`.
    pub(crate) fn write_into(&self, scenario: &mut Scenario, today: &Self, config: &Config) -> Result<()> {
        let written = scenario.to_table();
        let tables = written.get("workload").and_then(|list| list.clone().try_into().ok());
        let mut tables: Vec<Table> = tables.unwrap_or_default();
        for ((table, caching), before) in tables.iter_mut().zip(&self.workloads).zip(&today.workloads) {
            table.extend(caching.changes_from(before));
        }
        scenario.set("workload", tables)?;
        if self.purchase != today.purchase {
            for (field, value) in document::write(&self.purchase) {
                scenario.set(&format!("deployment.{field}"), value)?;
            }
            for field in self.dropped_quotas(config) {
                scenario.set(&format!("deployment.{field}"), "none")?;
            }
        }
        Ok(())
    }

    /// A quota belongs to pay-as-you-go, so it ends with a move to PTUs.
    fn dropped_quotas(&self, today: &Config) -> impl Iterator<Item = &'static str> {
        let Deployment { tpm, rpm, output_tpm, .. } = today.deployment;
        let quotas = [
            ("tpm", tpm.get().is_some()),
            ("rpm", rpm.get().is_some()),
            ("output_tpm", output_tpm.get().is_some()),
        ];
        let is_provisioned = self.purchase.kind.is_provisioned();
        quotas.into_iter().filter_map(move |(field, is_set)| (is_set && is_provisioned).then_some(field))
    }

    /// The setting as `--set` would spell it, without what neither it nor `today` uses. `is_marked`
    /// says whether its deployment type takes breakpoints.
    pub(crate) fn paths(&self, today: &Self, config: &Config, is_marked: bool) -> Map<String, Value> {
        let mut paths = Map::new();
        let (purchase, retention) = (self.purchase, &self.workloads[0].retention);
        let has_one_retention = self.workloads.iter().all(|caching| caching.retention == *retention)
            && config.loads.iter().all(|load| load.workload.retention.is_none());
        for ((caching, before), load) in self.workloads.iter().zip(&today.workloads).zip(&config.loads) {
            let name =
                if config.loads.len() > 1 { format!("{}.", load.workload.name) } else { String::new() };

            let fields = [
                ("key", config.takes_key()),
                ("buckets", caching.has_buckets()),
                ("bucket_by", caching.has_buckets() && caching.bucket_by != BucketBy::Random),
                ("retention", !has_one_retention),
                ("breakpoints", is_marked || caching.breakpoints != before.breakpoints),
                ("keep_alive", caching.keep_alive != Limit::None || before.keep_alive != Limit::None),
                ("prime", caching.prime || before.prime),
            ];
            for (field, _) in fields.into_iter().filter(|(_, is_used)| *is_used) {
                paths.insert(format!("workload.{name}{field}"), json!(caching)[field].take());
            }
        }
        paths.extend(has_one_retention.then(|| ("retention".into(), json!(retention))));

        let (before, is_provisioned) = (today.purchase, purchase.kind.is_provisioned());
        let fields = [
            ("type", purchase.kind != before.kind),
            ("ptu", is_provisioned || before.ptu != Limit::None),
            ("spillover", purchase.spillover || before.spillover),
            ("ptu_billing", is_provisioned),
        ];
        for (field, _) in fields.into_iter().filter(|(_, is_used)| *is_used) {
            paths.insert(format!("deployment.{field}"), json!(purchase)[field].take());
        }
        paths.extend(self.dropped_quotas(config).map(|field| (format!("deployment.{field}"), "none".into())));
        paths
    }
}
