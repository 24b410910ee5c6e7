//! The faults that a scenario's own fields show, without simulating it.

use super::finding::{Code, Finding, Findings, LEAST_LOSS, NO_BREAKPOINTS_ON_PTUS, Severity, count};
use super::key::STABLE_KEY;
use super::options::Options;
use crate::engine::matching::Matching;
use crate::result::RuleOfThumb;
use crate::scenario::{Breakpoint, Changes, Config, KeyStrategy, Load};
use crate::{Error, Result, Scenario};

pub(super) fn check(mut scenario: Scenario, options: &Options, findings: &mut Findings) -> Result<String> {
    let changes = [
        ("--model", "model", options.model.as_deref()),
        ("--provider", "provider", options.provider.map(|provider| provider.name())),
        ("--deployment", "deployment.type", options.deployment.map(|kind| kind.name())),
        ("--cache-residency", "deployment.cache_residency", options.cache_residency.map(|area| area.name())),
    ];
    for (flag, path, value) in changes {
        value.map_or(Ok(()), |value| scenario.set_from(flag, path, value))?;
    }
    let mut cells = 0;
    scenario.survey(|config, faults, locate| {
        cells += 1;
        let mut found: Vec<_> = faults.into_iter().map(|(fault, error)| Finding::of_retention(fault, error)).collect();
        found.dedup();
        for (index, load) in config.loads.iter().enumerate() {
            if load.trace.is_some() {
                findings.note("A trace's own keys and prefixes are not checked; `prefixsim replay` shows what they give.");
            }
            let faults = [key_entropy, key_hot, prefix_short, prefix_diverges, breakpoint_missing];
            let applying = &faults[..if load.trace.is_some() { 1 } else { faults.len() }];
            for (field, finding) in applying.iter().filter_map(|fault| fault(load, config)) {
                found.push(Finding { field: Some(format!("workload.{index}.{field}")), ..finding });
            }
        }
        for finding in found {
            let path = finding.field.clone().unwrap_or_default();
            findings.add((finding.code, finding.severity, &path), || {
                let Error { place, field, .. } = locate(Error::field(&path, ""));
                let settings: Vec<_> = config.settings.iter().map(|(path, value)| format!("{path} = {value}")).collect();
                let cell = if settings.is_empty() { String::new() } else { format!("with {}: ", settings.join(", ")) };
                Finding { place, field, message: cell + &finding.message, ..finding }
            });
        }
    })?;
    Ok(format!("{} of a scenario", count(cells, "cell")))
}

/// A finding, and the workload's field that it is about.
type Fault = Option<(&'static str, Finding)>;

fn key_entropy(load: &Load, _: &Config) -> Fault {
    let message = "the key is new on every call, so no request finds another's entry";
    (load.workload.key() == KeyStrategy::Request)
        .then(|| ("key", Finding::new(Code::KeyEntropy, Severity::Error, message, STABLE_KEY)))
}

fn key_hot(load: &Load, config: &Config) -> Fault {
    let (key, limit) = (load.workload.key(), load.overflow_rpm.filter(|_| config.buckets_help())?);
    let (share, what) = match key {
        KeyStrategy::None => (load.prefix_share(0), "with no key, the busiest prefix"),
        KeyStrategy::Bucket => (load.prefix_share(0), "the busiest key"),
        KeyStrategy::Tenant => (load.prefix_share(0) * load.tenant_share(0), "the busiest tenant's key"),
        _ => return None,
    };
    let buckets = if key == KeyStrategy::None { 1 } else { load.buckets(|| share) };
    let all = load.peak_prefix_rpm * share / f64::from(config.gateway.deployments);
    let rpm = Some(all / f64::from(buckets)).filter(|rpm| *rpm > f64::from(limit) + 1e-9)?;
    let message = format!("{what} peaks at {rpm:.1} RPM, above the {limit} that one machine takes");
    let help = format!(
        "use {} buckets, or ask `prefixsim plan`",
        RuleOfThumb::for_rate(all, load.overflow_rpm).recommended_buckets
    );
    Some((
        "buckets",
        Finding { rpm: Some(rpm), ..Finding::new(Code::KeyHot, Severity::Warning, message, help) },
    ))
}

/// Whether a request can reuse more than the shared prefix: an earlier turn, or a branch's document.
fn has_other_reuse(load: &Load) -> bool {
    load.workload.has_turns() || load.workload.fan_out > 1
}

fn matching<'a>(load: &'a Load, config: &Config) -> Matching<'a> {
    Matching { rules: &load.rules, at_breakpoints: config.model.breakpoints }
}

fn prefix_short(load: &Load, config: &Config) -> Fault {
    let (shared, least) = (load.workload.shared_tokens(), matching(load, config).shortest_read());
    let message = format!("the shared prefix has {shared} tokens, under the {least} that caching needs");
    let help = "put more of what requests share at the start of the prompt";
    let finding = Finding::new(Code::PrefixShort, Severity::error_if(!has_other_reuse(load)), message, help);
    (shared < least).then_some(("prefix_tokens", Finding { token_offset: Some(shared as usize), ..finding }))
}

fn prefix_diverges(load: &Load, config: &Config) -> Fault {
    let volatile = load.workload.volatile.get()?;
    let (at, matching) = (volatile.at as usize, matching(load, config));
    let lost = matching.on_grid(load.workload.shared_tokens()) - matching.on_grid(volatile.at);
    let lost = (lost >= LEAST_LOSS).then_some(lost as usize)?;
    let (when, always) = match volatile.changes {
        Changes::Request => ("request".to_owned(), true),
        Changes::Conversation => ("conversation".to_owned(), !has_other_reuse(load)),
        Changes::Every(period) => (period.to_string(), false),
    };
    let message =
        format!("text at token {at} changes every {when}, which loses {lost} cached tokens each time");
    let severity = Severity::error_if(always);
    let finding = Finding::new(Code::PrefixDiverges, severity, message, "move it after the shared text");
    Some(("volatile", Finding { token_offset: Some(at), tokens_lost: Some(lost), ..finding }))
}

fn breakpoint_missing(load: &Load, config: &Config) -> Fault {
    let shared = load.workload.shared_tokens() as usize;
    let lost = matching(load, config).on_grid(shared as u32) as usize;
    if !config.model.breakpoints || lost == 0 || load.writes_prefix() {
        return None;
    }
    let can_mark = config.model.takes_breakpoints(config.deployment.kind());
    let is_certain = config.model.api.needs_marker || !load.workload.breakpoints.contains(&Breakpoint::Last);
    let reuse = if is_certain { "reuses none of it" } else { "may reuse none of it; the evidence conflicts" };
    let message =
        format!("no breakpoint marks the shared prefix of {shared} tokens, so a new conversation {reuse}");
    let help = if can_mark { "add \"prefix\" to `breakpoints`" } else { NO_BREAKPOINTS_ON_PTUS };
    let severity = Severity::error_if(can_mark && is_certain && !load.workload.has_turns());
    let finding = Finding::new(Code::BreakpointMissing, severity, message, help);
    Some(("breakpoints", Finding { token_offset: Some(shared), tokens_lost: Some(lost), ..finding }))
}
