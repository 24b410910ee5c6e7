//! A scenario from a few flags, or from a log.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::logs::{Log, ReadOptions};
use crate::replay::settings::{Setting, logged_breakpoints, unknown_model};
use crate::scenario::{Table, Value};
use crate::trace::Trace;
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
    copies: u32 as "N" => "workload.copies",
    /// azure or openai [default: azure]
    provider: String as "NAME" => "provider",
    /// global_, data_zone_ or regional_, then standard or provisioned [default: global_standard]
    deployment: String as "TYPE" => "deployment.type",
    /// Where policy lets cached data be stored: none, zone or region [default: none]
    cache_residency: String as "RULE" => "deployment.cache_residency",
    /// A fleet from `prefixsim list`, or a file from `prefixsim fit` [default: calm]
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
            ("--rpm", self.rpm.is_some()),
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

    /// The scenario that plays a log as it ran: the requests to `model`, or else to its busiest.
    pub fn scenario_of_log(&self, log: &Log, reading: &ReadOptions) -> Result<Scenario> {
        let requests = self.model.as_deref().map_or(Ok(&log.models[0]), |model| log.model(model))?;
        // The logged retention may well be one that the residency rule forbids.
        let as_logged = Self { cache_residency: None, ..self.clone() };
        let setting = Setting::new(requests, None, log.models.len() == 1, |s| as_logged.apply(s))?;
        let setting = setting.ok_or_else(|| Error::new(unknown_model(requests)).at(&log.name))?;
        let Setting { mut scenario, config, model_note, retention_note } = setting;
        let mut remarks: Vec<String> = model_note.into_iter().chain(retention_note).collect();
        let trace = |copies| {
            Trace::from_log(requests, self.prefix_tokens, copies).map_err(|error| error.at(&log.name))
        };
        self.apply(&mut scenario)?;
        if config.model.takes_breakpoints(config.deployment.kind())
            && let Some(marks) = logged_breakpoints(requests, &trace(1)?)
        {
            remarks.push("New conversations hit the cache, so today's prefix is taken as marked.".into());
            scenario.set("workload.breakpoints", marks)?;
        }

        scenario.set("name", log.stem())?;
        if Path::new(&log.name).is_file() {
            // Named as a file, the log can be overlaid to try growth, and the plan can be repeated.
            let columns =
                reading.columns.iter().map(|(field, header)| (field.clone(), header.as_str().into()));
            scenario.set("workload.columns", Value::Table(columns.collect::<Table>()))?;
            scenario.set("workload.block_tokens", reading.block_tokens)?;
            scenario.set("workload.trace", log.name.as_str())?;
        } else {
            scenario.provide_trace("<stream>", Arc::new(trace(self.copies.unwrap_or(1))?));
            scenario.set("workload.trace", "<stream>")?;
            remarks.extend(log.notes.iter().cloned());
        }
        scenario.set("remarks", remarks).map(|()| scenario)
    }
}
