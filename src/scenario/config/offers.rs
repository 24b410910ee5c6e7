//! What a cell's provider and model offer, and the refusal of what they lack.

use super::{Config, Load};
use crate::catalog::{Deployment, DeploymentType, Model, PtuMatching, Rates, Tier};
use crate::scenario::workload::{Breakpoint, KeyStrategy, Workload};
use crate::units::Limit;
use crate::{Error, Result};

/// Something that the provider does not document, and on which a cell's figures depend.
#[derive(Debug, Clone, PartialEq)]
pub struct OpenQuestion {
    /// The scenario path that sets the answer.
    pub path: &'static str,
    /// The value at that path which gives the other answer.
    pub other: toml::Value,
    /// What is unknown, as a sentence.
    pub question: String,
    /// The answer that the cell uses and the other one, as clauses to follow "if".
    pub answers: [&'static str; 2],
}

impl Config {
    /// Whether requests can carry a cache key.
    pub fn takes_key(&self) -> bool {
        self.model.routing.takes_key
    }

    /// Whether a busy key overflows, so that splitting it into buckets can help.
    pub fn buckets_help(&self) -> bool {
        self.takes_key() && self.fleet.overflow_rpm != Limit::None
    }

    /// Whether requests may mark breakpoints.
    pub fn takes_breakpoints(&self) -> bool {
        let is_explicit = self.loads.iter().any(|load| load.policy.explicit);
        !is_explicit && self.model.takes_breakpoints(self.deployment.kind())
    }

    /// Whether the model can be bought by the PTU here.
    pub fn sells_ptus(&self) -> bool {
        self.model.ptu.is_some()
    }

    /// The deployment types on which the provider sells the model.
    pub fn deployment_types(&self) -> Vec<DeploymentType> {
        sold_types(&self.model).collect()
    }

    /// The retention policies that any one workload could change to.
    pub fn retentions(&self) -> Vec<&str> {
        let usable = |name: &&str| {
            let is_explicit = self.model.retention(name).is_some_and(|policy| policy.explicit);
            let mixes = self.loads.len() > 1 && is_explicit != self.loads[0].policy.explicit;
            !mixes && (!is_explicit || self.model.price.storage.is_some())
        };
        self.model.retentions.iter().map(String::as_str).filter(usable).collect()
    }

    /// What each token of one of `load`'s requests costs.
    pub fn rates(&self, load: &Load, prompt_tokens: u32) -> Rates {
        let rates = self.model.rates(prompt_tokens, &load.policy, self.deployment.tier, &self.deployment);
        rates.expect("a tier that is not sold was refused")
    }

    /// Whether the bill rests on a PTU price that nobody has confirmed.
    pub fn ptu_price_is_assumed(&self) -> bool {
        let (kind, billing) = (self.deployment.kind(), self.deployment.ptu_billing);
        let ptu = self.model.ptu.as_ref().filter(|_| kind.is_provisioned());
        ptu.is_some_and(|ptu| self.model.file.is_assumed(&format!("ptu.{}", ptu.price_path(kind, billing))))
    }

    /// The undocumented rules that this cell depends on, unless the scenario has settled them.
    pub fn open_questions(&self) -> Vec<OpenQuestion> {
        let (model, mut questions) = (&self.model, Vec::new());
        if self.ptu_matching_applies() && model.breakpoints && model.file.is_assumed("ptu.matches") {
            questions.push(OpenQuestion {
                path: "ptu.matches",
                other: PtuMatching::AnyPrefix.name().into(),
                question: format!("How {} matches prompts on PTUs is not documented.", model.name()),
                answers: ["it reuses only whole earlier prompts", "it reuses any matching prefix"],
            });
        }
        let leaves_prefix_unmarked = |load: &Load| {
            let has_prefix = load.trace.is_some() || load.workload.shared_tokens() > 0;
            has_prefix && load.workload.breakpoints == [Breakpoint::Last] && !load.rules.reuse_unmarked_prefix
        };
        if model.breakpoints
            && model.file.is_assumed("cache.reuse_unmarked_prefix")
            && self.loads.iter().any(leaves_prefix_unmarked)
        {
            questions.push(OpenQuestion {
                path: "cache.reuse_unmarked_prefix",
                other: true.into(),
                question: format!(
                    "Reports differ on whether {} reuses a shared prefix that is not marked.",
                    model.name()
                ),
                answers: ["it is not reused", "it is reused"],
            });
        }
        questions
    }

    /// Whether `ptu.matches` decides how this cell matches.
    pub(in crate::scenario) fn ptu_matching_applies(&self) -> bool {
        let takes_none = self.model.ptu.as_ref().is_some_and(|ptu| !ptu.explicit_breakpoints);
        takes_none && self.deployment.kind().is_provisioned()
    }

    /// What a reader should know of how the provider was simulated.
    pub fn notes(&self) -> Vec<String> {
        let (model, mut notes) = (&self.model, Vec::new());
        if model.providers.is_empty() && !self.provider.is_file() {
            notes.push(format!(
                "The file of {} names no provider, so it is routed as on {}. Add a line such as \
                 provider = \"anthropic\" to it.",
                model.name(),
                model.title
            ));
        }
        if model.api.needs_marker
            && self.loads.iter().any(|load| load.workload.breakpoints == [Breakpoint::Last])
        {
            notes.push(format!(
                "{} caches nothing until a request is marked. With breakpoints = [\"last\"], the default, \
                 each request marks its latest message; [\"prefix\", \"last\"] marks the shared prefix too.",
                model.name()
            ));
        }
        notes
    }
}

fn sold_types(model: &Model) -> impl Iterator<Item = DeploymentType> {
    model.deployment_types.iter().copied().filter(|kind| !kind.is_provisioned() || model.ptu.is_some())
}

/// Refuses a deployment that the provider does not sell.
pub(super) fn check_deployment(deployment: &Deployment, model: &Model) -> Result<()> {
    let (kind, on) =
        (deployment.kind(), format!("`model` {} on `provider` {}", model.name(), model.provider));
    if kind.is_provisioned() && model.ptu.is_none() {
        let field = if deployment.ptu == Limit::None { "type" } else { "ptu" };
        let help = match model.deployment_types.iter().any(|kind| kind.is_provisioned()) {
            true => "its throughput is not known: give `ptu.input_tpm` and `ptu.output_weight`".to_owned(),
            false => format!("{} sells no PTUs; remove it, or set a rate limit with `tpm`", model.title),
        };
        return Err(Error::field(field, format!("provisioned capacity contradicts {on}")).help(help));
    }
    if !model.deployment_types.contains(&kind) {
        let sold: Vec<_> = sold_types(model).map(DeploymentType::name).collect();
        return Err(Error::field("type", format!("`{kind}` contradicts {on}, which has no such deployment"))
            .help(format!("use {}", sold.join(" or "))));
    }
    let tier = deployment.tier;
    if tier != Tier::Standard && !model.price.tier.contains_key(&tier) {
        return Err(Error::field("tier", format!("no `{tier}` price is known for {on}"))
            .help(format!("remove `tier`, or give its factor, such as price.tier.{tier} = 0.5")));
    }
    if deployment.output_tpm != Limit::None && model.limits.counts_output {
        return Err(Error::field("output_tpm", format!("`output_tpm` contradicts {on}"))
            .help("there, output counts towards `tpm`"));
    }
    Ok(())
}

/// Refuses a key or breakpoints that the model does not take.
pub(super) fn check_workload(workload: &Workload, config: &Config) -> Result<()> {
    let (model, key) = (&config.model, workload.key());
    if !config.takes_key() && key != KeyStrategy::None {
        let field = if key == KeyStrategy::Bucket { "buckets" } else { "key" };
        let message =
            format!("`{field}` contradicts `provider` {}, which takes no cache key", config.provider);
        return Err(Error::field(field, message).help(
            "remove `key` and `buckets`; to compare providers, set key = \"none\" in this one's [[case]]",
        ));
    }
    if workload.breakpoints != [Breakpoint::Last] && !config.takes_breakpoints() {
        let on = format!("`model` {} on a {} deployment", model.name(), config.deployment.kind());
        return Err(Error::field("breakpoints", format!("`breakpoints` contradicts {on}, which takes none"))
            .help("remove `breakpoints`; to compare models, set both in a [[case]]"));
    }
    Ok(())
}
