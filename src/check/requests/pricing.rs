//! The fields of a request that change the price of its tokens.

use super::body::{Body, quoted};
use crate::catalog::{Deployment, DeploymentType, Model, Residency, Tier, Zone};

const TIER_FIELDS: [&str; 3] = ["service_tier", "serviceTier", "serviceTier.type"];
/// Fields that buy a faster answer, at a price that no model file has.
const SPEED_FIELDS: [&str; 2] = ["speed", "performanceConfig.latency"];
/// Values that ask for the usual price.
const USUAL: [&str; 6] = ["auto", "default", "standard", "standard_only", "unspecified", "global"];
/// How the names of Bedrock's inference profiles for one geography start.
const ZONE_PROFILES: [&str; 6] = ["us.", "us-gov.", "eu.", "apac.", "jp.", "au."];

#[derive(Default)]
pub(super) struct Pricing {
    /// A tier that the model has a price for.
    pub(super) tier: Tier,
    /// The data zone that it asks a global deployment to stay in, where the model has a price for that.
    zone: Option<Zone>,
    pub(super) unpriced: Vec<Unpriced>,
}

/// A choice whose price is not in the model's file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Unpriced {
    /// As a message names it.
    pub(super) choice: String,
    pub(super) is_discount: bool,
}

impl Pricing {
    pub(super) fn of(body: &Body, model: &Model, deployment: &Deployment) -> Self {
        let stated = |field: &'static str| {
            let value = body.get(field).as_str()?.to_lowercase();
            let choice = format!("`{field}` = `{}`", quoted(&value));
            (!USUAL.contains(&&*value)).then_some((value, choice))
        };
        let mut pricing = Self::default();
        let mut unpriced = |choice, is_discount| pricing.unpriced.push(Unpriced { choice, is_discount });

        let batch = body.is_batch.then(|| ("batch".to_owned(), "a batch".to_owned()));
        if let Some((name, choice)) = batch.or_else(|| TIER_FIELDS.into_iter().find_map(stated)) {
            match name.parse::<Tier>().ok() {
                Some(tier) if model.price.tier.contains_key(&tier) => pricing.tier = tier,
                tier => unpriced(choice, matches!(tier, Some(Tier::Batch | Tier::Flex))),
            }
        }
        SPEED_FIELDS.into_iter().filter_map(stated).for_each(|(_, choice)| unpriced(choice, false));

        let name = body.model.rsplit('/').next().unwrap_or_default();
        let profile = ZONE_PROFILES.into_iter().find(|start| name.starts_with(start)).map(|start| {
            (start.trim_end_matches('.').to_owned(), format!("the `{start}` inference profile"))
        });
        if let Some((name, choice)) = stated("inference_geo").or(profile)
            && deployment.kind().residency() == Residency::None
        {
            pricing.zone = name.parse().ok().filter(|_| model.price.data_zone_factor.is_some());
            if pricing.zone.is_none() {
                unpriced(choice, false);
            }
        }
        pricing
    }

    /// The deployment whose prices apply to a request that is sent to `given`.
    pub(super) fn deployment(&self, given: &Deployment) -> Deployment {
        match self.zone {
            Some(zone) => Deployment { kind: Some(DeploymentType::DataZoneStandard), zone, ..given.clone() },
            None => given.clone(),
        }
    }
}
