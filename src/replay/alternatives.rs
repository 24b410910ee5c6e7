//! The settings to try in place of the logged one, as a scenario's cases.

use serde_json::{Value, json};

use crate::result::{Cell, RuleOfThumb};
use crate::scenario::{Breakpoint, Config, KeyStrategy};
use crate::trace::Trace;
use crate::units::Time;

/// Every way to key the requests under every policy: the logged setting first, then in order of
/// how little they change.
pub(super) fn cases(logged: &Config, trace: &Trace) -> Vec<Value> {
    let mut started = rustc_hash::FxHashSet::default();
    let has_turns = trace.requests.iter().any(|request| !started.insert(request.conversation));
    let keys = keys(logged, trace, has_turns);
    let mut cases = Vec::new();
    for (policy, changes) in policies(logged, trace, has_turns) {
        for (key, case) in &keys {
            let mut case = case.clone();
            changes.iter().for_each(|(path, value)| case[*path] = value.clone());
            case["name"] =
                if cases.is_empty() { json!("as logged") } else { json!(format!("{key}, {policy}")) };
            cases.push(case);
        }
    }
    cases
}

/// Each retention that the deployment allows, and a breakpoint after the prefix where that is new.
fn policies(logged: &Config, trace: &Trace, has_turns: bool) -> Vec<(String, Option<(&'static str, Value)>)> {
    let (model, deployment, load) = (&logged.model, &logged.deployment, &logged.loads[0]);
    let mut policies = vec![(load.retention.clone(), None)];
    if takes_breakpoints(logged)
        && !load.workload.breakpoints.contains(&Breakpoint::Prefix)
        && trace.nodes.iter().any(|node| node.shared)
    {
        let marks = if has_turns { json!(["prefix", "last"]) } else { json!(["prefix"]) };
        policies.push((format!("{}, prefix marked", load.retention), Some(("workload.breakpoints", marks))));
    }
    let is_allowed =
        |name: &str| model.policy(Some(name), deployment.kind(), deployment.cache_residency).is_ok();
    let others = model.retentions.iter().filter(|name| **name != load.retention && is_allowed(name));
    policies.extend(others.map(|name| (name.clone(), Some(("workload.retention", json!(name))))));
    policies
}

pub(super) fn takes_breakpoints(config: &Config) -> bool {
    config.model.breakpoints && !config.deployment.kind().is_provisioned()
}

/// A key for each request is never among them.
fn keys(logged: &Config, trace: &Trace, has_turns: bool) -> Vec<(String, Value)> {
    let (load, key) = (&logged.loads[0], logged.loads[0].workload.key());
    let mut keys = vec![("same keys".to_owned(), json!({}))];
    let mut offer = |is_new: bool, name: String, case| keys.extend(is_new.then_some((name, case)));
    let has_several = match key {
        KeyStrategy::Logged => trace.requests.windows(2).any(|pair| pair[0].key != pair[1].key),
        key => key != KeyStrategy::None,
    };
    offer(has_several, "one key for all".into(), json!({ "workload.key": "none" }));
    let rule = logged.rule_of_thumb();
    let for_peak = RuleOfThumb::for_rate(peak_rpm(trace) as f64, load.overflow_rpm).recommended_buckets;
    let mut counts =
        vec![rule.minimum_buckets, rule.recommended_buckets, for_peak.max(2 * rule.recommended_buckets)];
    counts.dedup();
    for buckets in counts {
        let is_logged = key == KeyStrategy::Bucket && load.buckets(|| 1.0) == buckets;
        let case = json!({ "workload.key": "bucket", "workload.buckets": buckets });
        offer(buckets > 1 && !is_logged, format!("{buckets} buckets"), case);
    }
    let is_new = has_turns && key != KeyStrategy::Conversation;
    offer(is_new, "a key per conversation".into(), json!({ "workload.key": "conversation" }));
    keys
}

/// The most requests in any 60 seconds.
fn peak_rpm(trace: &Trace) -> usize {
    let mut oldest = 0;
    let in_window = trace.requests.iter().enumerate().map(|(index, request)| {
        while request.arrival - trace.requests[oldest].arrival >= Time::MINUTE {
            oldest += 1;
        }
        index + 1 - oldest
    });
    in_window.max().unwrap_or(0)
}

/// Adds to a cell's settings what its case's name stands for, as `--set` would spell it.
pub(super) fn spell_out((mut cell, config): (Cell, &Config)) -> Cell {
    let (load, settings) = (&config.loads[0], &mut cell.settings);
    settings.insert("model".into(), config.model.name().into());
    settings.insert("retention".into(), load.retention.as_str().into());
    settings.insert("workload.key".into(), json!(load.workload.key()));
    if load.workload.key() == KeyStrategy::Bucket {
        settings.insert("workload.buckets".into(), load.buckets(|| 1.0).into());
    }
    if config.model.breakpoints {
        settings.insert("workload.breakpoints".into(), json!(load.workload.breakpoints));
    }
    cell
}
