//! One cell on each of a provider's measured fleets. Services differ by more than sampling error.

use serde::{Deserialize, Serialize};

use super::Figure;

/// A cell run again on each fleet that was measured on its provider.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FleetRange {
    /// The index of the cell.
    pub cell: usize,
    /// Its figures on each fleet.
    pub fleets: Vec<OnFleet>,
}

/// A cell's main figures on one fleet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OnFleet {
    /// The fleet's name.
    pub fleet: String,
    /// It was measured through a gateway, so it says as much about the gateway as about the provider.
    pub gateway: bool,
    /// Cached tokens over input tokens.
    pub hit_ratio: Figure,
    /// The 95th percentile of TTFT.
    pub ttft_p95_s: Figure,
    /// The bill for 730 hours.
    pub usd_per_month: Figure,
    /// PTUs for the mean load; null for a model or provider without PTUs.
    pub ptu_needed: Option<Figure>,
}

impl FleetRange {
    /// The lowest and the highest of a figure over the fleets that are not a gateway's.
    pub fn span(&self, figure: impl Fn(&OnFleet) -> f64) -> Option<(f64, f64)> {
        let values = self.fleets.iter().filter(|on| !on.gateway).map(figure);
        values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }

    /// The fleets that are a gateway's.
    pub fn gateways(&self) -> impl Iterator<Item = &OnFleet> {
        self.fleets.iter().filter(|on| on.gateway)
    }
}
