//! Keys as they are really used: how often they repeat, and how fast they run.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashSet;

use super::{Request, Traffic};
use crate::Result;
use crate::catalog::Fleet;
use crate::check::finding::count;
use crate::check::key::{STABLE_KEY, entropy, is_random};
use crate::check::{Cause, Code, Finding, Findings, Severity};
use crate::result::RuleOfThumb;
use crate::units::Time;

/// With this many requests, a key's looks no longer matter.
const MANY: usize = 20;
/// Retries alone can repeat this share of keys.
const RETRIED: f64 = 0.1;
/// Random arrivals at the recommended 10 RPM overflow 4% of the time, and at 15 RPM 18%.
const OVERFLOWING: f64 = 0.1;

/// A key and the requests that send it.
type Uses<'a> = (&'a str, Vec<&'a Request>);

/// Returns the keys that seem new on every call.
pub(super) fn check<'a>(traffic: &'a Traffic, findings: &mut Findings) -> Result<FxHashSet<&'a str>> {
    let mut by_key: BTreeMap<&str, Vec<&Request>> = BTreeMap::new();
    for request in &traffic.requests {
        request.key.iter().for_each(|key| by_key.entry(key).or_default().push(request));
    }
    let mut keys: Vec<Uses> = by_key.into_iter().collect();
    keys.sort_by_key(|(_, requests)| requests[0].line);
    check_rates(traffic, &keys, findings)?;

    // Keys of one form come from one piece of code, so a sound one cannot hide a broken one.
    let mut by_form: BTreeMap<String, Vec<&Uses>> = BTreeMap::new();
    keys.iter().for_each(|uses| by_form.entry(form(uses.0)).or_default().push(uses));
    let (lone, mut groups): (Vec<_>, Vec<_>) = by_form.into_values().partition(|keys| requests(keys) == 1);
    groups.push(lone.concat());
    let mut per_call = FxHashSet::default();
    for group in groups {
        let sent = requests(&group);
        let looks = group.iter().take(MANY).find_map(|uses| Some((*uses, entropy(uses.0)?)));
        let cause = looks.map(|(_, cause)| cause);
        let repeats = (sent - group.len()) as f64 > RETRIED * sent as f64;
        let (severity, what) = match cause {
            _ if !repeats && sent >= MANY => (Severity::Error, "the key is new on every call"),
            Some(_) if !repeats => {
                (Severity::error_if(2 * sent >= traffic.requests.len()), "the key seems new on every call")
            }
            Some(Cause::Timestamp) if group.len() > 2 => {
                (Severity::Warning, "the key changes with the clock")
            }
            _ => continue,
        };
        per_call.extend(group.iter().filter(|_| !repeats).map(|(key, _)| *key));
        let (key, uses) = looks.map_or(group[0], |(uses, _)| uses);
        let holding = cause.map(|cause| format!(", with {}", cause.phrase())).unwrap_or_default();
        let message = format!("{what}: {} in {}{holding}", count(group.len(), "key"), count(sent, "request"));
        let finding = Finding {
            cause,
            count: sent,
            text: vec![key.to_string()],
            ..Finding::new(Code::KeyEntropy, severity, message, STABLE_KEY)
        };
        findings.add((finding.code, severity, cause), || traffic.at(uses[0], "prompt_cache_key", finding));
    }
    Ok(per_call)
}

fn requests(keys: &[&Uses]) -> usize {
    keys.iter().map(|(_, requests)| requests.len()).sum()
}

/// The words of a key, without its numbers and ids.
fn form(key: &str) -> String {
    let varies = |word: &&str| {
        word.contains(|c: char| c.is_ascii_digit())
            || word.chars().all(|c| c.is_ascii_hexdigit())
            || is_random(word)
    };
    let words = key.split(|c: char| !c.is_alphanumeric());
    words.map(|word| if varies(&word) { "#" } else { word }).collect::<Vec<_>>().join(" ")
}

fn check_rates(traffic: &Traffic, keys: &[Uses], findings: &mut Findings) -> Result<()> {
    if keys.iter().flat_map(|(_, requests)| requests).any(|request| request.time.is_none()) {
        findings.note("Requests without a `timestamp` are left out of the keys' rates.");
    }
    let Some(&limit) = Fleet::load("calm")?.overflow_rpm.get() else { return Ok(()) };
    let mut hot: Vec<_> =
        keys.iter().filter_map(|uses| Some((uses, hot_peak(&uses.1, limit as usize)?))).collect();
    hot.sort_by_key(|(_, peak)| std::cmp::Reverse(*peak));
    let Some(&((key, uses), peak)) = hot.first() else { return Ok(()) };
    let message = format!(
        "{} above the {limit} RPM that one machine takes; the busiest reaches {peak} RPM",
        count(hot.len(), "key") + if hot.len() == 1 { " runs" } else { " run" }
    );
    let buckets = RuleOfThumb::for_rate(peak as f64, Some(limit)).recommended_buckets;
    let help = format!("split it into {buckets} buckets, or ask `prefixsim plan`");
    let finding = Finding {
        count: hot.iter().map(|((_, uses), _)| uses.len()).sum(),
        rpm: Some(peak as f64),
        text: vec![key.to_string()],
        ..Finding::new(Code::KeyHot, Severity::Warning, message, help)
    };
    findings.list.push(traffic.at(uses[0], "prompt_cache_key", finding));
    Ok(())
}

/// The most requests in any minute, if the key is over `limit` by more than chance.
fn hot_peak(requests: &[&Request], limit: usize) -> Option<usize> {
    let mut times: Vec<Time> = requests.iter().filter_map(|request| request.time).collect();
    times.sort_unstable();
    let (mut taken, mut overflows, mut peak) = (VecDeque::new(), 0, 0);
    for (index, &time) in times.iter().enumerate() {
        let is_old = |earlier: &Time| time - *earlier >= Time::MINUTE;
        peak = peak.max(index + 1 - times.partition_point(is_old));
        taken.drain(..taken.partition_point(is_old));
        if taken.len() < limit { taken.push_back(time) } else { overflows += 1 }
    }
    let mean = (times.len() as f64 - 1.0) / (*times.last()? - times[0]).minutes();
    (peak > limit && (mean > limit as f64 || f64::from(overflows) > OVERFLOWING * times.len() as f64))
        .then_some(peak)
}
