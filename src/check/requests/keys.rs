//! Keys as they are really used: how often they repeat, and how fast they run.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashSet;

use super::analysis::Analysis;
use super::traffic::Traffic;
use crate::Result;
use crate::catalog::Fleet;
use crate::check::finding::{Cause, Code, Finding, Findings, Severity, count};
use crate::check::key::{STABLE_KEY, entropy, is_random};
use crate::result::RuleOfThumb;
use crate::units::Time;

/// From this many requests, how often keys repeat is enough to go by, whatever their text.
const MANY: usize = 20;
/// Keys are stable if over this share of requests reuse one in a way that no retry would.
const REUSED: f64 = 0.1;
/// They are stable too if over this share repeat one with a new prompt, as retries seldom do.
const REPEATED: f64 = 1.0 / 3.0;
/// The official SDKs send a request at most this often.
const ATTEMPTS: usize = 3;
/// A repeat within this many requests may be a retry whose prompt was built again.
const RETRY_DISTANCE: usize = 5;
/// At random, two thirds of the overflow rate overflows 4% of the time, and all of it 18%.
const OVERFLOWING: f64 = 0.1;

/// A key and the requests that send it.
struct Uses<'a> {
    key: &'a str,
    requests: Vec<usize>,
}

/// Returns the keys that seem new on every call.
pub(super) fn check<'a>(analysis: &Analysis<'a>, findings: &mut Findings) -> Result<FxHashSet<&'a str>> {
    let traffic = analysis.traffic;
    let mut by_key: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (index, request) in traffic.requests.iter().enumerate() {
        request.key.iter().for_each(|key| by_key.entry(key).or_default().push(index));
    }
    let mut keys: Vec<Uses> = by_key.into_iter().map(|(key, requests)| Uses { key, requests }).collect();
    keys.sort_by_key(|uses| uses.requests[0]);
    check_rates(traffic, &keys, findings)?;

    // Keys of one form come from one piece of code, so a sound one cannot hide a broken one.
    let mut by_form: BTreeMap<String, Vec<&Uses>> = BTreeMap::new();
    keys.iter().for_each(|uses| by_form.entry(form(uses.key)).or_default().push(uses));
    let (lone, mut groups): (Vec<_>, Vec<_>) = by_form.into_values().partition(|keys| requests(keys) == 1);
    groups.push(lone.concat());
    let mut per_call = FxHashSet::default();
    for group in groups {
        let sent = requests(&group);
        let suspect = group.iter().take(MANY).find_map(|uses| Some((*uses, entropy(uses.key)?)));
        let (cause, is_stable) = (suspect.map(|(_, cause)| cause), is_stable(analysis, &group));
        let (severity, what) = match cause {
            _ if !is_stable && sent >= MANY && sent > group.len() => {
                (Severity::Error, "the key is new on every call but for what seem to be retries")
            }
            _ if !is_stable && sent >= MANY => (Severity::Error, "the key is new on every call"),
            Some(_) if !is_stable => {
                (Severity::error_if(2 * sent >= traffic.requests.len()), "the key seems new on every call")
            }
            Some(Cause::Timestamp) if group.len() > 2 => {
                (Severity::Warning, "the key changes with the clock")
            }
            _ => continue,
        };
        per_call.extend(group.iter().filter(|_| !is_stable).map(|uses| uses.key));
        let example = suspect.map_or(group[0], |(uses, _)| uses);
        let holding = cause.map(|cause| format!(", with {}", cause.phrase())).unwrap_or_default();
        let message = format!("{what}: {} in {}{holding}", count(group.len(), "key"), count(sent, "request"));
        let finding =
            Finding { cause, count: sent, ..Finding::new(Code::KeyEntropy, severity, message, STABLE_KEY) };
        findings.add((finding.code, severity, cause), || at_first_use(traffic, example, finding));
    }
    Ok(per_call)
}

/// The keys that seem made for one conversation: no key of their form opens a second, and there are
/// several or they hold an id.
pub(super) fn of_one_conversation<'a>(analysis: &Analysis<'a>) -> FxHashSet<&'a str> {
    let traffic = analysis.traffic;
    let mut openings: BTreeMap<&str, usize> = BTreeMap::new();
    for (index, request) in traffic.requests.iter().enumerate() {
        if let Some(key) = traffic.scope(request) {
            *openings.entry(key).or_default() += usize::from(analysis.is_opening(index));
        }
    }
    let mut by_form: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    openings.keys().for_each(|key| by_form.entry(form(key)).or_default().push(key));
    let serve_one = |keys: &Vec<&str>| {
        keys.iter().all(|key| openings[key] <= 1) && (keys.len() > 1 || entropy(keys[0]).is_some())
    };
    by_form.into_values().filter(serve_one).flatten().collect()
}

fn at_first_use(traffic: &Traffic, uses: &Uses, finding: Finding) -> Finding {
    let finding = Finding { text: vec![uses.key.to_owned()], ..finding };
    traffic.at(traffic.requests[uses.requests[0]].line, "prompt_cache_key", finding)
}

/// Whether keys repeat more than retries explain.
fn is_stable(analysis: &Analysis, keys: &[&Uses]) -> bool {
    let (sent, mut reused, mut repeated) = (requests(keys), 0, 0);
    for Uses { requests, .. } in keys {
        for (&previous, &request) in requests.iter().zip(&requests[1..]) {
            let is_copy = analysis.played[request].text.is_some_and(|found| {
                found.other == requests[0] && found.pieces == analysis.prompt(request).pieces.len()
            });
            let may_be_retry = requests.len() <= ATTEMPTS
                && (is_copy || (request - previous <= RETRY_DISTANCE && analysis.is_opening(request)));
            reused += usize::from(!may_be_retry);
            // A small test suite may well send one request twice.
            repeated += usize::from(!(may_be_retry && is_copy) || sent < MANY);
        }
    }
    reused as f64 > REUSED * sent as f64 || repeated as f64 > REPEATED * sent as f64
}

fn requests(keys: &[&Uses]) -> usize {
    keys.iter().map(|uses| uses.requests.len()).sum()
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
    if keys.is_empty() || !traffic.model.routing.overflows {
        return Ok(());
    }
    let Some(&limit) = Fleet::load(&traffic.model.fleet)?.overflow_rpm.get() else { return Ok(()) };
    if traffic.requests.iter().any(|request| request.key.is_some() && request.time.is_none()) {
        findings.note("Requests without a `timestamp` are left out of the keys' rates.");
    }
    let times =
        |uses: &Uses| uses.requests.iter().filter_map(|&index| traffic.requests[index].time).collect();
    let mut hot: Vec<_> =
        keys.iter().filter_map(|uses| Some((uses, hot_peak(times(uses), limit as usize)?))).collect();
    hot.sort_by_key(|(_, peak)| std::cmp::Reverse(*peak));
    let Some(&(busiest, peak)) = hot.first() else { return Ok(()) };
    let message = format!(
        "{} above the {limit} RPM that one machine takes; the busiest reaches {peak} RPM",
        count(hot.len(), "key") + if hot.len() == 1 { " runs" } else { " run" }
    );
    let buckets = RuleOfThumb::for_rate(peak as f64, Some(limit)).recommended_buckets;
    let help = format!("split it into {buckets} buckets, or ask `prefixsim plan`");
    let finding = Finding {
        count: hot.iter().map(|(uses, _)| uses.requests.len()).sum(),
        rpm: Some(peak as f64),
        ..Finding::new(Code::KeyHot, Severity::Warning, message, help)
    };
    findings.list.push(at_first_use(traffic, busiest, finding));
    Ok(())
}

/// The most requests in any minute, if the key is over `limit` by more than chance.
fn hot_peak(mut times: Vec<Time>, limit: usize) -> Option<usize> {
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
