//! What a scenario may leave to be worked out: slots, warm-up, duration and trials.

use super::fields::Fields;
use super::workload::MAX_TURNS;
use super::{Config, Load, Start, Workload, rate};
use crate::document::within;
use crate::units::{Slots, Time};
use crate::{Error, Result};

/// Left out, `trials` spends about this many requests on a cell.
const CELL_BUDGET: f64 = 2e6;
/// The most requests in one trial.
const MAX_TRIAL_REQUESTS: f64 = 5e9;
/// The share of its slots that a `"tight"` machine uses at most.
const TIGHT: f64 = 0.95;

pub(super) fn complete(config: &mut Config, fields: &Fields) -> Result<()> {
    for index in 0..config.loads.len() {
        let load = &config.loads[index];
        let sharers =
            config.loads.iter().filter(|other| std::ptr::eq(load, *other) || load.shares_keys_with(other));
        let sharers: Vec<&Load> = sharers.collect();
        let (mean, peak) = (sharers.iter().map(|load| load.rpm()).sum(), rate::peak_rpm(&sharers));
        let load = &mut config.loads[index];
        (load.prefix_rpm, load.peak_prefix_rpm, load.mean_turns) =
            (mean, peak, reached(&load.workload).sum());
        load.overflow_rpm = config.fleet.overflow_rpm.get().copied();
    }
    config.slots = match config.fleet.slots {
        Slots::Is(slots) => slots,
        Slots::Tight => tight_slots(config),
    };

    config.settle();
    let warmup = fields.warmup.unwrap_or_default();
    let duration = fields.duration.unwrap_or_else(|| natural_end(config, warmup));
    within("duration", duration, Time(1)..=Time::DAY * 3660)?;
    if warmup >= duration {
        return Err(Error::field(
            "warmup",
            format!("`warmup` ({warmup}) is not shorter than `duration` ({duration})"),
        )
        .help("`duration` includes the warm-up: lengthen it, or shorten the warm-up"));
    }
    (config.warmup, config.duration) = (warmup, duration);
    for (index, Load { workload, .. }) in config.loads.iter().enumerate() {
        let times = [
            ("start", Some(workload.start)),
            ("rollout", workload.rollout.get().copied()),
            ("spike.at", workload.spike.get().map(|spike| spike.at)),
        ];
        if let Some((field, Some(time))) =
            times.into_iter().find(|(_, time)| time.is_some_and(|time| time >= duration))
        {
            let message = format!("`{field}` ({time}) is not within `duration` ({duration})");
            return Err(Error::field(format!("workload.{index}.{field}"), message).help("lengthen the run"));
        }
    }

    let requests = config.requests_per_trial();
    if requests > MAX_TRIAL_REQUESTS {
        let message =
            format!("one trial would be {requests:.1e} requests, over the limit of {MAX_TRIAL_REQUESTS:.0e}");
        return Err(Error::field("duration", message).help("shorten `duration`, or lower `rpm`"));
    }
    config.check_memory()?;
    // A tail that rare events make takes many more trials to settle.
    let has_rare_events = config.fleet.slots == Slots::Tight || !config.fleet.congestion.is_empty();
    let most = if has_rare_events { 1000.0 } else { 200.0 };
    // The history is only estimated here, so that cells with the same traffic get the same trials.
    let recorded: f64 = config.loads.iter().map(|load| load.requests_between(Time::ZERO, duration)).sum();
    let rarest = config.loads.iter().filter(|load| load.has_past()).map(Load::population).sum::<f64>();
    let cost =
        recorded + if config.start == Start::Steady { (recorded / 4.0).max(4.0 * rarest) } else { 0.0 };
    config.trials = fields.trials.unwrap_or((CELL_BUDGET / cost).clamp(4.0, most) as u32);
    within("trials", config.trials, 1..=10_000_000)
}

/// The probability that a conversation sets out to reach each turn, while that is worth counting.
fn reached(workload: &Workload) -> impl Iterator<Item = f64> {
    let later = (2..=MAX_TURNS).map(|turn| workload.turns.share_from(f64::from(turn) - 0.5));
    std::iter::once(1.0).chain(later.take_while(|&share| share > 1e-7))
}

/// The seconds of slot that a load's average request takes, uncached.
fn mean_service(load: &Load, config: &Config) -> f64 {
    let (workload, fleet) = (&load.workload, &config.fleet);
    let service = |input: f64, output: f64| {
        input * fleet.prefill_tps.seconds_per_token() + output * fleet.decode_tps.seconds_per_token()
    };
    if let Some(trace) = &load.trace {
        let each = trace
            .requests
            .iter()
            .map(|request| service(request.input_tokens.into(), request.output_tokens.into()));
        return each.sum::<f64>() / trace.requests.len().max(1) as f64;
    }
    let output =
        workload.output_tokens.mean().min(workload.max_tokens.get().map_or(f64::MAX, |&cap| cap.into()));
    let (shared, suffix) = (f64::from(workload.shared_tokens()), workload.suffix_tokens.mean());
    let (mut input, mut inputs, mut requests) = (shared + workload.document_tokens.mean() + suffix, 0.0, 0.0);
    for share in reached(workload) {
        (inputs, requests) = (inputs + share * input, requests + share);
        input += output * (1.0 - workload.reasoning_share) + suffix;
        match workload.compact.get() {
            Some(compact) if input > compact.at.into() => input = shared + f64::from(compact.to) + suffix,
            _ if input > config.context_tokens.into() => break,
            _ => {}
        }
    }
    service(inputs / requests, output)
}

fn tight_slots(config: &Config) -> u32 {
    let work: f64 = config.loads.iter().map(|load| load.rpm() * mean_service(load, config)).sum();
    let service = work / total_rpm(config);
    let busy = f64::from(config.fleet.overflow_rpm.get().copied().unwrap_or(0)) / 60.0 * service;
    ((busy / TIGHT) as u32).saturating_add(1)
}

fn total_rpm(config: &Config) -> f64 {
    config.loads.iter().map(Load::rpm).sum::<f64>().max(1e-9)
}

/// The minutes in which the scenario sends `requests`, as a time.
fn time_for(requests: f64, config: &Config) -> Time {
    whole_minutes(requests / total_rpm(config))
}

fn whole_minutes(minutes: f64) -> Time {
    Time::from_secs(minutes.ceil() * 60.0)
}

/// The end of the traces, or else a fair span after the warm-up: whole periods, and all events.
fn natural_end(config: &Config, warmup: Time) -> Time {
    if let Some(end) = config.loads.iter().map(Load::trace_end).max().filter(|&end| end > Time::ZERO) {
        return end;
    }
    let workloads = config.loads.iter().map(|load| &load.workload);
    let period = workloads.filter_map(|workload| workload.period().max(workload.volatile_period())).max();
    let hour = Time::HOUR.min(time_for(250_000.0, config).max(Time::MINUTE * 5));
    let span = warmup.min(time_for(250_000.0, config)).max(hour);
    let span = if config.varies() { span } else { span.max(time_for(100.0, config).min(Time::DAY * 30)) };
    match period {
        Some(period) => {
            let end = config.events().fold(warmup + span, Time::max);
            warmup + period * (((end - warmup).0 - 1) / period.0 + 1)
        }
        None => config.events().map(|event| event + hour).fold(warmup + span, Time::max),
    }
}
