//! The controls that every scenario has, as far as its provider and its workloads give them a meaning.

use toml::Value;

use super::controls::{Control, split_id};
use super::stop::{Scale, Stop};
use crate::catalog::{Fleet, Kind};
use crate::document;
use crate::scenario::{Config, KeyStrategy, Load};

/// A standard control, before it is set against a scenario.
struct Standard {
    kind: &'static str,
    path: &'static str,
    label: &'static str,
    hint: &'static str,
    scale: Scale,
}

/// In the order of the page.
const STANDARD: [Standard; 11] = [
    Standard {
        kind: "rate",
        path: "workload.rpm",
        label: "Requests a minute",
        hint: "How often the application calls the model.",
        scale: Scale::Number,
    },
    Standard {
        kind: "key",
        path: "workload.key",
        label: "Key strategy",
        hint: "What is sent as the cache key: nothing, one of a few buckets, or a new key for each \
               conversation or request.",
        scale: Scale::Names,
    },
    Standard {
        kind: "buckets",
        path: "workload.buckets",
        label: "Buckets",
        hint: "How many keys the traffic is spread over. The key and the prompt decide where a request goes.",
        scale: Scale::Number,
    },
    Standard {
        kind: "breakpoints",
        path: "workload.breakpoints",
        label: "Breakpoints",
        hint: "Where a request marks its prompt to be cached: at the end of the shared prefix, at its last \
               message, or at both.",
        scale: Scale::Names,
    },
    Standard {
        kind: "retention",
        path: "retention",
        label: "Retention",
        hint: "How long the provider keeps a prompt that is not being used.",
        scale: Scale::Names,
    },
    Standard {
        kind: "prompt",
        path: "workload.prefix_tokens",
        label: "Prompt length",
        hint: "The tokens of opening text that requests share.",
        scale: Scale::Number,
    },
    Standard {
        kind: "turns",
        path: "workload.turns",
        label: "Turns",
        hint: "Requests in one conversation. Each carries all that came before it.",
        scale: Scale::Number,
    },
    Standard {
        kind: "idle",
        path: "workload.think_time",
        label: "Idle gaps",
        hint: "The pause between an answer and the conversation's next turn.",
        scale: Scale::Duration,
    },
    Standard {
        kind: "model",
        path: "model",
        label: "Model",
        hint: "It sets the caching rules and the prices.",
        scale: Scale::Names,
    },
    Standard {
        kind: "provider",
        path: "provider",
        label: "Provider",
        hint: "Who hosts the model.",
        scale: Scale::Names,
    },
    Standard {
        kind: "fleet",
        path: "fleet.profile",
        label: "Fleet",
        hint: "The provider's machines. `calm` is the documented rules alone, `busy` is the hypothesis that \
               machines have no room to spare, and the others are measured from public logs.",
        scale: Scale::Names,
    },
];

pub(super) fn kinds() -> impl Iterator<Item = &'static str> {
    STANDARD.iter().map(|standard| standard.kind)
}

/// Whether a control of this kind can be set for one workload alone.
pub(super) fn is_per_workload(kind: &str) -> bool {
    kinds().any(|known| known == kind) && !["model", "provider", "fleet"].contains(&kind)
}

/// The id of the standard control that sets `path`, if there is one.
pub(super) fn id_of(path: &str) -> Option<String> {
    let kind =
        |path: &str| STANDARD.iter().find(|standard| standard.path == path).map(|standard| standard.kind);
    match path.split('.').collect::<Vec<_>>()[..] {
        ["workload", "retention"] => Some("retention".into()),
        ["workload", workload, "retention"] => Some(format!("retention@{workload}")),
        ["workload", workload, field] => Some(format!("{}@{workload}", kind(&format!("workload.{field}"))?)),
        _ => kind(path).map(str::to_owned),
    }
}

/// The control with this id as it stands in `config`, unless it has no meaning there. `written` gives the
/// text of the `model` and `fleet.profile` fields, which may be paths.
pub(super) fn control(id: &str, config: &Config, written: impl Fn(&str) -> Option<Value>) -> Option<Control> {
    let (kind, workload) = split_id(id);
    let standard = STANDARD.iter().find(|standard| standard.kind == kind)?;
    let mut loads: Vec<&Load> = config.loads.iter().collect();
    loads.retain(|load| workload.is_none_or(|name| load.workload.name == name) && exists(kind, load, config));
    if loads.is_empty() || (workload.is_some() && !is_per_workload(kind)) {
        return None;
    }
    let mut control =
        Control::new(id, standard.label, standard.hint, standard.scale, stops(kind, config, &loads));
    if loads.iter().all(|load| needs(kind, load).is_some()) {
        control.needs = needs(kind, loads[0]);
    } else {
        loads.retain(|load| needs(kind, load).is_none());
    }
    // Models and providers differ in what they offer, so only a scenario can line them up.
    control.chartable = control.needs.is_none() && control.stops.len() > 1;
    control.chartable &= !["model", "provider"].contains(&kind);

    let field = standard.path.trim_start_matches("workload.");
    control.paths = if workload.is_some() || loads.len() < config.loads.len() {
        loads.iter().map(|load| format!("workload.{}.{field}", load.workload.name)).collect()
    } else if kind == "retention" && loads.iter().any(|load| load.workload.retention.is_some()) {
        vec!["workload.retention".into()]
    } else {
        vec![standard.path.into()]
    };
    let value = |load: &Load| {
        Stop::new(match kind {
            "retention" => load.retention.as_str().into(),
            "model" => written(standard.path).unwrap_or(config.model.name().into()),
            "provider" => config.provider.name().into(),
            "fleet" => written(standard.path).unwrap_or(config.fleet_name.as_str().into()),
            // Only `buckets` can be missing, and then there is one.
            _ => document::write(&load.workload).remove(field).unwrap_or(1.into()),
        })
    };
    let first = value(loads[0]);
    let is_shared = loads[1..].iter().all(|load| value(load).id == first.id);
    control.select(if is_shared { first } else { Stop::mixed() });
    Some(control)
}

fn exists(kind: &str, load: &Load, config: &Config) -> bool {
    match kind {
        "rate" | "prompt" | "turns" | "idle" => load.trace.is_none(),
        "key" | "buckets" => config.takes_key(),
        "breakpoints" => config.takes_breakpoints(),
        _ => true,
    }
}

fn needs(kind: &str, load: &Load) -> Option<&'static str> {
    let has_buckets = matches!(load.workload.key(), KeyStrategy::Bucket | KeyStrategy::Tenant);
    match kind {
        "buckets" if !has_buckets => Some("needs bucket keys"),
        "idle" if !load.workload.has_turns() => Some("needs turns"),
        _ => None,
    }
}

fn stops(kind: &str, config: &Config, loads: &[&Load]) -> Vec<Stop> {
    match kind {
        "rate" => Stop::all([1, 2, 5, 10, 15, 20, 30, 60, 120, 250, 500]),
        "key" => {
            let tenant = loads.iter().all(|load| load.workload.tenants > 1).then_some("tenant");
            let logged = loads.iter().all(|load| load.trace.is_some()).then_some("logged");
            Stop::all(["none", "bucket", "conversation", "request"].into_iter().chain(tenant).chain(logged))
        }
        "buckets" => Stop::all([1, 2, 3, 4, 8, 16, 32, 64, 128, 512]),
        "breakpoints" => Stop::all([vec!["last"], vec!["prefix"], vec!["prefix", "last"]]),
        "retention" => Stop::all(config.retentions()),
        "prompt" => Stop::all([512, 1024, 2048, 4096, 10_000, 30_000, 60_000, 100_000]),
        "turns" => Stop::all([1, 2, 3, 5, 10, 20, 50]),
        "idle" => Stop::all(["5s", "30s", "2m", "5m", "7m", "10m", "20m", "1h"]),
        "model" => Stop::all(Kind::Model.built_in().into_iter().map(|listing| listing.name)),
        "provider" => Stop::all(config.model.providers.iter().map(ToString::to_string)),
        _ => {
            let measured = Fleet::measured_on(config.provider.name()).into_iter().map(|fleet| fleet.name);
            let busy = config.buckets_help().then(|| "busy".to_owned());
            let mut names: Vec<String> =
                ["calm".to_owned()].into_iter().chain(busy).chain(measured).collect();
            names.extend(Some(config.model.fleet.clone()).filter(|usual| !names.contains(usual)));
            Stop::all(names)
        }
    }
}
