//! The requests that could share a cache, and the rules of their model.

use std::collections::BTreeSet;

use super::pricing::Pricing;
use super::prompt::{Prompt, Role};
use crate::catalog::{CacheRules, Deployment, Model, Profile, PtuMatching, Rates, Residency};
use crate::check::finding::Finding;
use crate::check::options::Options;
use crate::engine::matching::Matching;
use crate::units::Time;
use crate::{Error, Result};

/// The requests to one model or deployment, in the order in which they were sent.
pub(super) struct Traffic {
    pub(super) file: String,
    pub(super) model: Model,
    pub(super) rules: CacheRules,
    pub(super) deployment: Deployment,
    pub(super) requests: Vec<SentRequest>,
}

pub(super) struct SentRequest {
    pub(super) line: u64,
    pub(super) key: Option<String>,
    pub(super) time: Option<Time>,
    pub(super) pricing: Pricing,
    pub(super) prompt: Prompt,
    pub(super) caching: Caching,
    /// A hash of the value of each of [`Traffic::settings`].
    pub(super) settings: Vec<u64>,
}

/// What a request asks of the cache. A retention is an index into the model's `retentions`.
pub(super) struct Caching {
    pub(super) retention: usize,
    /// Its marked breakpoints, in order.
    pub(super) marked: Vec<Marked>,
    /// The provider adds a breakpoint at its end.
    pub(super) implicit: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Marked {
    pub(super) block: usize,
    pub(super) retention: usize,
}

/// Where in a prompt the provider writes a setting. A change of it loses all that follows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Depth {
    Start,
    AfterTools,
    AfterInstructions,
}

impl Depth {
    pub(super) const ALL: [Self; 3] = [Self::Start, Self::AfterTools, Self::AfterInstructions];

    /// How many of a prompt's blocks come before it.
    pub(super) fn blocks(self, prompt: &Prompt) -> usize {
        match self {
            Self::Start => 0,
            Self::AfterTools => prompt.opening_blocks(Role::Tool),
            Self::AfterInstructions => prompt.opening_blocks(Role::Instructions),
        }
    }
}

impl Traffic {
    /// Traffic to the model or the deployment that a request calls `named`.
    pub(super) fn new(file: &str, named: &str, options: &Options) -> Result<Self> {
        let short_name = named.rsplit('/').next().unwrap_or(named);
        let built_in = crate::catalog::built_in_name(named);
        let mapped =
            [Some(named), Some(short_name), built_in].into_iter().find_map(|name| options.models.get(name?));
        let model = match mapped.or(options.model.as_ref()) {
            Some(given) => Model::open(given, options.provider)?,
            None if named.is_empty() => {
                return Err(Error::new("the request names no model").help("say which it is: --model gpt-5.2"));
            }
            // A name in a request never opens a file.
            None if built_in.is_some() => Model::open(named, options.provider)?,
            None => {
                let name: String = named.escape_debug().take(200).collect();
                return Err(Error::new(format!("`{name}` is not a known model")).help(format!(
                    "if it is a deployment, name its model from `prefixsim list`: --model {name}=gpt-5.2"
                )));
            }
        };
        let kind = options.deployment.unwrap_or(model.deployment_types[0]);
        if !model.deployment_types.contains(&kind) {
            let sold: Vec<_> = model.deployment_types.iter().map(|kind| kind.name()).collect();
            return Err(Error::new(format!("{} sells no `{kind}` deployment", model.title))
                .help(format!("give --deployment {}", sold.join(" or "))));
        }
        let (retention, policy) = model
            .policy(Some(&model.default_retention), kind, Residency::None)
            .map_err(|(_, error)| *error)?;
        // A scenario that names no fleet gets these rules too.
        let measured = model.measured_rules(&Profile::open(&model.fleet)?, retention);
        let rules = model.rules(policy, &measured.values(&toml::Table::new()))?;
        Ok(Self {
            file: file.to_owned(),
            model,
            rules,
            deployment: Deployment::standard(kind),
            requests: Vec::new(),
        })
    }

    pub(super) fn takes_breakpoints(&self) -> bool {
        self.model.takes_breakpoints(self.deployment.kind())
    }

    pub(super) fn matching(&self) -> Matching<'_> {
        let matches_any = self.model.ptu.as_ref().is_some_and(|ptu| ptu.matches == PtuMatching::AnyPrefix);
        let at_breakpoints = self.takes_breakpoints() || (self.model.breakpoints && !matches_any);
        Matching { rules: &self.rules, at_breakpoints }
    }

    /// What a match of this length could read, given a breakpoint at its end.
    pub(super) fn usable(&self, tokens: u32) -> u32 {
        self.matching().on_grid(tokens)
    }

    /// Whether a count is too near the minimum to tell on which side the vendor's tokenizer puts it.
    pub(super) fn is_near_minimum(&self, tokens: u32) -> bool {
        let (factor, least) = (1.0 + self.model.api.count_margin, f64::from(self.matching().shortest_read()));
        factor > 1.0
            && (f64::from(self.rules.min_tokens) / factor..least * factor).contains(&f64::from(tokens))
    }

    /// The settings that are part of the hidden prefix, each as a dotted path.
    pub(super) fn settings(&self) -> impl Iterator<Item = (&str, Depth)> {
        let api = &self.model.api;
        let lists = [&api.invalidators, &api.system_invalidators, &api.message_invalidators];
        lists
            .into_iter()
            .zip(Depth::ALL)
            .flat_map(|(paths, depth)| paths.iter().map(move |path| (&**path, depth)))
    }

    /// A request's settings, down to a depth.
    pub(super) fn settings_to<'a>(&self, request: &'a SentRequest, last: Depth) -> &'a [u64] {
        &request.settings[..self.settings().take_while(|(_, depth)| *depth <= last).count()]
    }

    /// The key that separates a request's entries from others'.
    pub(super) fn scope<'a>(&self, request: &'a SentRequest) -> Option<&'a str> {
        request.key.as_deref().filter(|_| !self.rules.share_across_keys)
    }

    /// What each token of a request costs, with its writes under a retention.
    pub(super) fn rates(&self, request: &SentRequest, retention: usize) -> Rates {
        let policy = self.model.retention(&self.model.retentions[retention]);
        let (pricing, tokens) = (&request.pricing, request.prompt.tokens);
        policy
            .and_then(|policy| {
                self.model.rates(tokens, policy, pricing.tier, &pricing.deployment(&self.deployment))
            })
            .expect("a request's tier is one that is sold")
    }

    /// What limits the figures of this traffic, in sentences.
    pub(super) fn caveats(&self) -> Vec<String> {
        let (name, mut caveats) = (self.model.name(), Vec::new());
        if !self.model.api.public_tokenizer {
            caveats.push(format!(
                "The tokenizer of {name} is not public, so its counts and costs are approximate."
            ));
        }
        if self.requests.iter().any(|request| request.prompt.uncountable.is_some()) {
            caveats.push(
                "Images, files, encrypted reasoning and context stored by the provider cannot be counted, \
                 so the figures leave them out."
                    .to_owned(),
            );
        }
        let unpriced = self.requests.iter().flat_map(|request| &request.pricing.unpriced);
        for choice in unpriced.map(|unpriced| &unpriced.choice).collect::<BTreeSet<_>>() {
            caveats.push(format!(
                "The price of {choice} on {name} is not known, so costs are at its usual price."
            ));
        }
        if self.deployment.kind().is_provisioned() {
            caveats.push("Costs are at token prices, which provisioned capacity does not pay.".to_owned());
        }
        if self.model.breakpoints && !self.takes_breakpoints() {
            caveats.push(format!("How {name} matches prompts on provisioned capacity is not documented."));
        }
        caveats
    }

    /// Gives a finding the place of its example.
    pub(super) fn at(&self, line: u64, field: impl ToString, finding: Finding) -> Finding {
        Finding { place: Some(format!("{}:{line}", self.file)), field: Some(field.to_string()), ..finding }
    }
}
