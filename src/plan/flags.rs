//! A scenario from a few flags, or from request bodies.

use serde::{Deserialize, Serialize};

use crate::{Error, Result, Scenario};

macro_rules! flags {
    ($($(#[$doc:meta])* $field:ident: $kind:ty as $hint:literal => $path:literal,)+) => {
        /// The traffic and today's setting. Each field is short for one path of a scenario.
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(feature = "cli", derive(clap::Args))]
        #[serde(default, deny_unknown_fields)]
        pub struct Flags {
            $($(#[$doc])*
            #[cfg_attr(feature = "cli", arg(long, value_name = $hint, allow_negative_numbers = true))]
            pub $field: Option<$kind>,)+
        }

        impl Flags {
            /// Sets in a scenario each field that is given.
            pub fn apply(&self, scenario: &mut Scenario) -> Result<()> {
                $(if let Some(value) = self.$field.clone() {
                    scenario.set_from(&format!("--{}", stringify!($field).replace('_', "-")), $path, value)?;
                })+
                Ok(())
            }
        }
    };
}

flags! {
    /// A model from `prefixsim list`, or a file
    model: String as "MODEL" => "model",
    /// Requests a minute, over all turns
    rpm: f64 as "RPM" => "workload.rpm",
    /// The same at the busiest time, in place of --rpm
    peak_rpm: f64 as "RPM" => "workload.peak_rpm",
    /// The length of the prefix that requests share
    prefix_tokens: u32 as "N" => "workload.prefix_tokens",
    /// Variants of that prefix [default: 1]
    prefixes: u32 as "N" => "workload.prefixes",
    /// New input in each turn [default: 100]
    suffix_tokens: u32 as "N" => "workload.suffix_tokens",
    /// Output in each turn [default: median 180, p95 340]
    output_tokens: u32 as "N" => "workload.output_tokens",
    /// Requests in a conversation [default: 1]
    turns: u32 as "N" => "workload.turns",
    /// From an answer to the next turn [default: median 10s, p95 461s]
    think_time: String as "TIME" => "workload.think_time",
    /// Multiply a log's traffic, by overlaying this many copies
    copies: f64 as "N" => "workload.copies",
    /// A provider from `prefixsim list` [default: the model's usual one]
    provider: String as "NAME" => "provider",
    /// global_, data_zone_ or regional_, then standard or provisioned [default: global_standard]
    deployment: String as "TYPE" => "deployment.type",
    /// Where policy lets cached data be stored: none, zone or region [default: none]
    cache_residency: String as "RULE" => "deployment.cache_residency",
    /// A fleet from `prefixsim list`, or a file from `prefixsim fit` [default: the provider's, or fitted to the log]
    fleet: String as "FLEET" => "fleet.profile",
    /// Today's key: none, bucket, tenant, conversation or request [default: none, or the logged one]
    key: String as "KEY" => "workload.key",
    /// Today's bucket count
    buckets: u32 as "N" => "workload.buckets",
    /// Today's retention [default: the model's]
    retention: String as "POLICY" => "retention",
    /// Today's PTUs
    ptu: u32 as "N" => "deployment.ptu",
}

impl Flags {
    /// The scenario that they describe alone.
    pub fn scenario(&self) -> Result<Scenario> {
        let given = [
            ("--model", self.model.is_some()),
            ("--rpm", self.rpm.or(self.peak_rpm).is_some()),
            ("--prefix-tokens", self.prefix_tokens.is_some()),
        ];
        let missing: Vec<&str> = given.iter().filter(|flag| !flag.1).map(|flag| flag.0).collect();
        if !missing.is_empty() {
            return Err(Error::new(format!(
                "without a scenario or a log, `plan` needs {}",
                missing.join(", ")
            ))
            .help("for example: prefixsim plan --model gpt-5.2 --rpm 84 --prefix-tokens 6000 --p95 5s"));
        }
        let mut scenario = Scenario::parse("workload = { name = 'app' }", "plan")?;
        self.apply(&mut scenario).map(|()| scenario)
    }

    /// The scenario of a file of request bodies, which gives the model and the prompts' sizes. The
    /// flags give the rate, and replace whatever else they name.
    #[cfg(feature = "tokenizer")]
    pub fn scenario_of_requests(&self, path: &std::path::Path) -> Result<Scenario> {
        if self.rpm.or(self.peak_rpm).is_none() {
            return Err(Error::new(
                "request bodies give the prompts' sizes, but not how often they are sent",
            )
            .at(path.display().to_string())
            .help("add `--rpm N`"));
        }
        let sizes = crate::check::prompt_sizes(path, &Default::default())?;
        let mut scenario = Scenario::parse("workload = { name = 'app' }", "plan")?;
        scenario.set("name", path.file_stem().unwrap_or_default().to_string_lossy().as_ref())?;
        scenario.set("workload.prefix_tokens", sizes.prefix_tokens)?;
        scenario.set("workload.prefixes", sizes.prefixes)?;
        scenario.set("workload.document_tokens", sizes.document_tokens)?;
        scenario.set("workload.suffix_tokens", sizes.suffix_tokens)?;
        scenario.set("workload.turns", sizes.turns.round().max(1.0) as u32)?;
        sizes.output_tokens.map_or(Ok(()), |tokens| scenario.set("workload.output_tokens", tokens))?;
        scenario.set("remarks", sizes.notes)?;
        // Another model has retentions and breakpoints of its own.
        if self.model.is_none() {
            scenario.set("model", sizes.model)?;
            scenario.set("provider", sizes.provider.name())?;
            scenario.set("retention", sizes.retention)?;
            if sizes.marks_prefix && self.ptu.is_none() {
                scenario.set("workload.breakpoints", vec!["prefix", "last"])?;
            }
        }
        self.apply(&mut scenario).map(|()| scenario)
    }
}
