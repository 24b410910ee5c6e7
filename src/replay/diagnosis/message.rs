//! A fault in words: when, whose, the evidence, the cost and the next step.

use super::faults::Fault;
use super::labels::{Labels, Role};
use super::row::{Basis, Outcome, Row, Sums, quantile, share};
use crate::replay::calendar::Calendar;
use crate::replay::result::{Cause, Diagnosis};
use crate::units::Time;
use crate::units::format::{Unit, count, distinct};

/// A fault that lasts as long as its group is dated if the group covers less of the log than this.
const MOST_OF_THE_LOG: f64 = 0.75;

/// The time that the requests cover.
#[derive(Clone, Copy)]
pub(super) struct Coverage {
    pub length: Time,
    /// `--since` or `--until` left some of the log out.
    pub is_part: bool,
}

pub(super) fn describe(fault: &Fault, labels: &Labels, calendar: Calendar, coverage: Coverage) -> Diagnosis {
    let rows = fault.rows();
    let sums = Sums::of(rows.iter().copied());
    let dates = fault.period.as_ref().map(|period| (period.start, period.end)).or_else(|| {
        let times = || rows.iter().map(|row| row.time);
        let (first, last) = (times().min()?, times().max()?);
        ((last - first).secs() < MOST_OF_THE_LOG * coverage.length.secs()).then_some((first, last))
    });
    let group = group(fault, &rows, labels);
    let when = dates.map(|(start, end)| match fault.period.as_ref().map_or(1, |period| period.times) {
        1 => calendar.period(start, end),
        times => format!("{times} times from {}", calendar.period(start, end)),
    });
    let subject = [when, group.clone()].into_iter().flatten().collect::<Vec<_>>().join(", ");
    let whole = if coverage.is_part { "the chosen period" } else { "the log" };
    let ratio = percent(sums.hit_ratio());
    let change = match &fault.period {
        Some(period) if period.is_from_first => {
            format!("the hit ratio was {ratio}, against {} later", percent(period.usual.hit_ratio()))
        }
        Some(period) if period.usual.hit_ratio() > sums.hit_ratio() + 0.01 => {
            let outcome = if period.is_until_last {
                format!(", and had not recovered when {whole} ends")
            } else {
                String::new()
            };
            format!("the hit ratio fell from {} to {ratio}{outcome}", percent(period.usual.hit_ratio()))
        }
        _ if sums.best_hit_ratio() > sums.hit_ratio() + 0.01 => format!(
            "the hit ratio is {}, where these requests allow {}",
            Unit::Share.format(sums.hit_ratio()),
            percent(sums.best_hit_ratio())
        ),
        _ => format!("the hit ratio is {ratio}"),
    };
    let usd = fault.is_priced.then_some(fault.charge.usd);
    let cost = usd.map_or("The model has no price, so the extra cost is unknown.".to_owned(), |usd| {
        format!("Extra cost: {}, {} of these requests' bill.", Unit::Usd.format(usd), percent(usd / sums.usd))
    });
    let (evidence, next_step) = explain(fault, &rows, &sums, labels);
    let subject = match labels.share_of_log(rows.len()) {
        _ if !subject.is_empty() => subject,
        0.9.. => format!("Throughout {whole}"),
        share => format!("In {} of {whole}", percent(share)),
    };
    Diagnosis {
        code: fault.charge.cause,
        usd,
        start: dates.map(|(start, _)| Calendar::rfc_3339(start)),
        end: dates.map(|(_, end)| Calendar::rfc_3339(end)),
        group,
        models: distinct(fault.parts.iter().map(|rows| labels.model(rows[0]).to_owned())),
        message: format!("{subject}: {change}. {evidence} {cost} {next_step}"),
    }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

fn tokens(tokens: impl Into<f64>) -> String {
    Unit::Number.format(tokens.into())
}

/// Such as `12 of 14 (86%)`.
fn part_of(part: u64, whole: u64) -> String {
    format!("{} of {} ({})", tokens(part as f64), tokens(whole as f64), percent(share(part, whole)))
}

fn missed(sums: &Sums) -> String {
    part_of(sums.misses, sums.count)
}

fn group(fault: &Fault, rows: &[&Row], labels: &Labels) -> Option<String> {
    let usual = fault.period.iter().flat_map(|period| &period.sample);
    let mut names = labels.name(&Vec::from_iter(rows.iter().chain(usual).copied()));
    for name in fault.period.iter().flat_map(|period| labels.of_misses(rows, &period.sample)) {
        if !names.iter().any(|known| known.contains(&name)) {
            names.push(name);
        }
    }
    (!names.is_empty()).then(|| names.join(", "))
}

/// The evidence and the next step.
fn explain(fault: &Fault, rows: &[&Row], sums: &Sums, labels: &Labels) -> (String, &'static str) {
    const CHECK: &str = "Run `prefixsim check` on its requests.";
    let with = |outcome| rows.iter().filter(|row| row.outcome == outcome).count() as u64;
    let follow_ups = Sums::of_those(rows, |row| row.basis == Basis::FollowUp);
    let partial = with(Outcome::InsidePrefix) + with(Outcome::AtPrefix) + with(Outcome::Elsewhere);
    let what = if rows[0].basis == Basis::Summed { "rows" } else { "requests" };
    let reads_nothing = with(Outcome::Nothing) > partial;
    let nothing = || format!("Nothing was cached for {} {what}", part_of(with(Outcome::Nothing), sums.count));
    match fault.charge.cause {
        Cause::PrefixChanged if rows[0].basis == Basis::Summed => (
            "Less of each prompt was read from the cache; an export's sums cannot show why.".to_owned(),
            "Replay a log of single requests from that time, or run `prefixsim check` on them.",
        ),
        Cause::PrefixChanged if reads_nothing => {
            let new_keys = rows.iter().filter(|row| row.has_new_key).count() as u64;
            let why = match share(new_keys, sums.count) >= 0.9 {
                true => "each came under a new key",
                false => "as when the prompt changes near its start",
            };
            (format!("{}, {why}.", nothing()), CHECK)
        }
        Cause::PrefixChanged => match fault.stop() {
            Some(stop) => {
                (format!("Hits stop at token {}, so the prompt changes there.", tokens(stop)), CHECK)
            }
            None => {
                ("Hits stop inside the prefix that is otherwise reused, at no one token.".to_owned(), CHECK)
            }
        },
        Cause::HistoryNotReused => {
            let mut inputs: Vec<u32> = rows.iter().filter(|row| row.is_miss()).map(|row| row.input).collect();
            let hits = match fault.stop() {
                _ if reads_nothing => "next to nothing is read from the cache".to_owned(),
                Some(stop) if with(Outcome::AtPrefix) > with(Outcome::Elsewhere) => {
                    format!("hits stay at {} tokens", tokens(stop))
                }
                _ => "hits stop short of the turn before".to_owned(),
            };
            (
                format!(
                    "Prompts grow, to a median of {} tokens, while {hits}.",
                    tokens(quantile(&mut inputs, 0.5))
                ),
                "Run `prefixsim check` on consecutive requests, to see what changes ahead of the history.",
            )
        }
        Cause::WritesNotRead => {
            let wasted = rows.iter().filter(|row| row.pays_for_writes && (row.cached == 0 || row.unread > 0));
            let above = match fault.is_priced && sums.usd > sums.usd_no_cache {
                true => format!(
                    ", so the bill of {} is above the {} of no cache at all",
                    Unit::Usd.format(sums.usd),
                    Unit::Usd.format(sums.usd_no_cache)
                ),
                false => String::new(),
            };
            let writers = part_of(wasted.count() as u64, rows.len() as u64);
            (format!("{writers} {what} paid for writes that were not read{above}."), CHECK)
        }
        Cause::Expired | Cause::ColdStart => (
            pauses(rows, fault.charge.threshold),
            "Compare a longer retention, or keep-alive requests, with what they would cost.",
        ),
        Cause::HotKey => {
            (hot_key(fault, rows), "Spread the key over more buckets; `prefixsim plan` says how many.")
        }
        Cause::Scattered => (
            format!(
                "Of {}, {} missed part of their history, and {} of those hits end at an earlier turn, as when \
                 requests move between caches.{}",
                count(follow_ups.count, "follow-up"),
                percent(follow_ups.miss_rate()),
                percent(share(with(Outcome::AtEarlierTurn), follow_ups.misses)),
                moves(rows, labels).unwrap_or_default()
            ),
            match rows.iter().any(|row| row.key != 0) {
                true => {
                    "If a gateway is in between, pin each conversation to one deployment; if not, this is the provider's routing."
                }
                false => {
                    "Pin each conversation to one deployment or backend, and send a cache key if the provider takes one."
                }
            },
        ),
        Cause::LargePrompts => {
            let threshold = fault.charge.threshold;
            let usual = fault.period.iter().flat_map(|period| &period.sample);
            let all: Vec<&Row> =
                rows.iter().chain(usual).copied().filter(|row| row.basis == Basis::FollowUp).collect();
            let large = Sums::of_those(&all, |row| row.input as f32 >= threshold);
            let small = Sums::of_those(&all, |row| (row.input as f32) < threshold);
            let round = tokens(((threshold - 1.0) / 1000.0).floor() * 1000.0);
            let shorter = match small.misses {
                0 => "no shorter one did".to_owned(),
                _ => format!("{} of shorter ones did", percent(small.miss_rate())),
            };
            (
                format!(
                    "Of the follow-ups with a prompt over {round} tokens, {} missed, and {shorter}.",
                    missed(&large)
                ),
                "Compact conversations before that length, and ask the provider about it.",
            )
        }
        Cause::Unexplained => {
            let new_keys = rows.iter().filter(|row| row.has_new_key && row.is_miss()).count() as u64;
            let pattern = match share(new_keys, sums.misses) >= 0.75 {
                true => ", most of them under a key that was new",
                false => ", in no pattern of pauses, rates or lengths",
            };
            (
                format!("{} {what} missed what they could have reused{pattern}.", missed(sums)),
                "Run `prefixsim check` on its requests; if they pass, look at the gateway's routing.",
            )
        }
    }
}

fn pauses(rows: &[&Row], threshold: f32) -> String {
    let is_paused = |row: &Row| row.pause_s >= threshold;
    // A follow-up's pause is its conversation's, and any other request's is its prefix's.
    let lost = |wanted: bool| {
        Sums::of_those(rows, |row| is_paused(row) && (row.basis == Basis::FollowUp) == wanted).extra_usd
    };
    let of_follow_ups = lost(true) >= lost(false);
    let counts = |row: &Row| (row.basis == Basis::FollowUp) == of_follow_ups;
    let paused = Sums::of_those(rows, |row| counts(row) && is_paused(row));
    let others = Sums::of_those(rows, |row| counts(row) && row.pause_s < threshold);
    let what = if of_follow_ups { "follow-ups missed their history" } else { "requests missed their prefix" };
    let against = match others.count {
        0 => String::new(),
        _ => format!(", against {} after shorter ones", percent(others.miss_rate())),
    };
    let pause = Unit::Duration.format(threshold.into());
    format!("After pauses of {pause} or more, {} {what}{against}.", missed(&paused))
}

fn hot_key(fault: &Fault, rows: &[&Row]) -> String {
    let hottest = rows.iter().max_by_key(|row| row.key_rpm);
    let (key, peak) = hottest.map_or((0, 0), |row| (row.key, row.key_rpm));
    let subject = if key == 0 { "With no key logged, the traffic" } else { "The hottest key" };
    let usual = fault.period.as_ref().map_or(rows, |period| &period.sample);
    let cool =
        [Sums::of_those(usual, |row| !row.is_hot), fault.cool].into_iter().find(|cool| cool.count >= 20);
    format!(
        "{subject} reaches {peak} requests in 60 s. Above the overflow rate of {}, {} requests missed{}.",
        fault.overflow_rpm.unwrap_or_default(),
        missed(&Sums::of_those(rows, |row| row.is_hot)),
        cool.map(|cool| format!(", against {} below it", percent(cool.miss_rate()))).unwrap_or_default()
    )
}

/// The label, such as a backend, whose change between two turns best foretells a miss.
fn moves(rows: &[&Row], labels: &Labels) -> Option<String> {
    let contrasts = labels.columns.iter().filter(|column| column.role == Role::Logged).filter_map(|column| {
        let moved = |row: &Row| column.value(row.labels) != column.value(row.labels_before);
        let [moving, staying] = [true, false]
            .map(|wanted| Sums::of_those(rows, |row| row.basis == Basis::FollowUp && moved(row) == wanted));
        (moving.count >= 20 && staying.count >= 20 && moving.miss_rate() > 2.0 * staying.miss_rate())
            .then(|| (&column.name, moving.miss_rate(), staying.miss_rate()))
    });
    let (name, moving, staying) = contrasts.max_by(|a, b| (a.1 - a.2).total_cmp(&(b.1 - b.2)))?;
    Some(format!(
        " They missed {} of the time when `{name}` changed, and {} when it did not.",
        percent(moving),
        percent(staying)
    ))
}
