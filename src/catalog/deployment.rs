//! What a team buys from the provider, and where its cached data may be stored.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Table;

use super::file::{Sourced, defaults};
use crate::document::{self, under, within};
use crate::units::{Limit, Time, choice};
use crate::{Error, Result};

choice! {
    /// How soon requests are served, which sets their price.
    #[derive(Default, PartialOrd, Ord)]
    Tier {
        /// As usual.
        #[default]
        Standard = "standard",
        /// Within a day.
        Batch = "batch",
        /// When there is room.
        Flex = "flex",
        /// Before others.
        Priority = "priority",
    }
}

choice! {
    /// Where a Data Zone or Regional deployment is, which can change its price.
    #[derive(Default)]
    Zone {
        /// The United States.
        #[default]
        Us = "us",
        /// The European Union.
        Eu = "eu",
    }
}

choice! {
    /// Where cached data may be stored, from the loosest rule to the strictest.
    #[derive(PartialOrd, Ord)]
    Residency {
        /// Anywhere.
        None = "none",
        /// In the data zone.
        Zone = "zone",
        /// In the region.
        Region = "region",
    }
}

choice! {
    /// Deployment types, by Azure's names.
    DeploymentType {
        /// Billed by the token, worldwide.
        GlobalStandard = "global_standard",
        /// Billed by the token, in a data zone.
        DataZoneStandard = "data_zone_standard",
        /// Billed by the token, in a region.
        RegionalStandard = "regional_standard",
        /// Billed by the PTU, worldwide.
        GlobalProvisioned = "global_provisioned",
        /// Billed by the PTU, in a data zone.
        DataZoneProvisioned = "data_zone_provisioned",
        /// Billed by the PTU, in a region.
        RegionalProvisioned = "regional_provisioned",
    }
}

choice! {
    /// How PTUs are paid for.
    Billing {
        /// By the hour.
        Hourly = "hourly",
        /// By a monthly reservation.
        Monthly = "monthly",
    }
}

impl DeploymentType {
    /// Whether it is billed by the PTU.
    pub fn is_provisioned(self) -> bool {
        matches!(self, Self::GlobalProvisioned | Self::DataZoneProvisioned | Self::RegionalProvisioned)
    }

    /// Where it keeps the cached data of an extended retention.
    pub fn residency(self) -> Residency {
        match self {
            Self::GlobalStandard | Self::GlobalProvisioned => Residency::None,
            Self::DataZoneStandard | Self::DataZoneProvisioned => Residency::Zone,
            Self::RegionalStandard | Self::RegionalProvisioned => Residency::Region,
        }
    }

    /// `"global"`, `"data_zone"` or `"regional"`.
    pub(crate) fn scope(self) -> &'static str {
        self.name().rsplit_once('_').map_or("", |(scope, _)| scope)
    }

    /// The least restrictive type that is billed like this one and gives `residency`.
    pub fn giving(self, residency: Residency) -> Self {
        let fits =
            |kind: &&Self| kind.is_provisioned() == self.is_provisioned() && kind.residency() >= residency;
        Self::ALL.iter().find(fits).copied().unwrap_or(self)
    }
}

/// One deployment; behind a gateway, each of them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Deployment {
    /// `global_standard` if left out, or `global_provisioned` with `ptu`.
    #[serde(rename = "type")]
    pub kind: Option<DeploymentType>,
    /// Where policy lets cached data be stored.
    pub cache_residency: Residency,
    /// Where a Data Zone or Regional deployment is.
    #[serde(default)]
    pub zone: Zone,
    /// The tier that tokens are priced at.
    #[serde(default)]
    pub tier: Tier,
    /// Standard quota, in tokens a minute.
    #[serde(default)]
    pub tpm: Limit<u64>,
    /// Output tokens a minute, where the provider limits those apart.
    #[serde(default)]
    pub output_tpm: Limit<u64>,
    /// Requests a minute, in place of what `rpm_per_1k_tpm` gives.
    #[serde(default)]
    pub rpm: Limit<u64>,
    /// Provisioned capacity.
    #[serde(default)]
    pub ptu: Limit<u32>,
    /// Send what provisioned capacity refuses to a Standard deployment, at token prices.
    #[serde(default)]
    pub spillover: bool,
    /// How often a client tries again after a 429.
    pub retries: u32,
    /// Requests a minute that Standard quota allows for each 1,000 of `tpm`.
    pub rpm_per_1k_tpm: Option<f64>,
    /// The span over which that rate is checked.
    pub rpm_window: Time,
    /// How much work the provisioned leaky bucket holds, as the time that it takes to drain.
    pub bucket_depth: Time,
    /// In sizing PTUs for the peak, load is taken as even within spans of this length.
    pub peak_window: Time,
    /// The PTUs for the peak let this percentage of requests in with no 429.
    pub peak_percentile: f64,
    /// How PTUs are paid for.
    pub ptu_billing: Billing,
}

impl Deployment {
    /// The type, stated or implied.
    pub fn kind(&self) -> DeploymentType {
        self.kind.unwrap_or(match self.ptu {
            Limit::None => DeploymentType::GlobalStandard,
            Limit::Is(_) => DeploymentType::GlobalProvisioned,
        })
    }

    /// Whether it can refuse a request.
    pub fn is_limited(&self) -> bool {
        self.quota().is_some() || self.ptu != Limit::None
    }

    /// The requests a minute that Standard quota allows.
    pub fn request_limit(&self) -> Option<f64> {
        let from_tokens = || Some(*self.tpm.get()? as f64 / 1000.0 * self.rpm_per_1k_tpm?);
        self.rpm.get().map(|&rpm| rpm as f64).or_else(from_tokens)
    }

    /// A deployment of this type with no limits.
    pub fn standard(kind: DeploymentType) -> Self {
        let plain = Self::read(&defaults().section("deployment"), &Table::new());
        Self { kind: Some(kind), ..plain.expect("a test loads every built-in file") }
    }

    /// The first field that sets a Standard quota.
    fn quota(&self) -> Option<&'static str> {
        let limits = [("tpm", self.tpm), ("output_tpm", self.output_tpm), ("rpm", self.rpm)];
        limits.into_iter().find(|(_, limit)| *limit != Limit::None).map(|(field, _)| field)
    }

    /// A scenario's `[deployment]`, over its defaults.
    pub(crate) fn read(defaults: &Sourced, written: &Table) -> Result<Self> {
        let deployment: Self = document::read(defaults.values(written), "deployment")?;
        under("deployment", deployment.check()).map(|()| deployment)
    }

    fn check(&self) -> Result<()> {
        self.tpm.get().map_or(Ok(()), |&tpm| within("tpm", tpm, 1000..=1_000_000_000_000))?;
        for (field, limit) in [("output_tpm", self.output_tpm), ("rpm", self.rpm)] {
            limit.get().map_or(Ok(()), |&limit| within(field, limit, 1..=1_000_000_000_000))?;
        }
        self.ptu.get().map_or(Ok(()), |&ptu| within("ptu", ptu, 1..=10_000_000))?;
        within("retries", self.retries, 0..=20)?;
        within("rpm_per_1k_tpm", self.rpm_per_1k_tpm.unwrap_or(1.0), 0.001..=1e6)?;
        within("peak_percentile", self.peak_percentile, 1.0..=100.0)?;
        let spans = [
            ("rpm_window", self.rpm_window),
            ("bucket_depth", self.bucket_depth),
            ("peak_window", self.peak_window),
        ];
        spans.into_iter().try_for_each(|(name, span)| within(name, span, Time::SECOND..=Time::DAY))?;

        let (kind, has_ptu) = (self.kind(), self.ptu != Limit::None);
        let (field, other) = match self.quota() {
            Some(quota) if has_ptu => (quota, "`ptu`".to_owned()),
            Some(quota) if kind.is_provisioned() => (quota, format!("`type = \"{kind}\"`")),
            _ if has_ptu && !kind.is_provisioned() => ("ptu", format!("`type = \"{kind}\"`")),
            _ if self.spillover && !kind.is_provisioned() => ("spillover", format!("`type = \"{kind}\"`")),
            _ if self.tier != Tier::Standard && kind.is_provisioned() => {
                ("tier", format!("`type = \"{kind}\"`"))
            }
            _ => return Ok(()),
        };
        Err(Error::field(field, format!("`{field}` contradicts {other}")).help(
            "a Standard deployment takes `tpm` and `tier`; a provisioned one takes `ptu` and `spillover`",
        ))
    }
}
