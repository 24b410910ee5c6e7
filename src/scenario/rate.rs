//! A workload's rate over time, and its peak.

use super::{Changes, Load, Workload};
use crate::units::{Limit, Time};

/// The most changes of rate that are searched for a peak.
const MOST_CHANGES: usize = 200_000;

impl Workload {
    /// The requests a minute of the conversations that start `now`, and when that rate next changes.
    /// Before time zero, only what repeats or is always on is running.
    pub(crate) fn rate_at(&self, now: Time) -> (f64, Time) {
        let (is_active, mut until) = match (self.every.get(), self.end.or_never()) {
            (Some(&every), end) if self.start < every || now >= self.start => {
                let shift = Time(every.0 * (now - self.start).0.div_euclid(every.0));
                if now < end + shift { (true, end + shift) } else { (false, self.start + shift + every) }
            }
            (_, Time::NEVER) if self.start == Time::ZERO => (true, Time::NEVER),
            (_, end) => within(now, self.start, end),
        };
        let mut rpm = if is_active { self.rpm } else { 0.0 };
        if let Some(spike) = self.spike.get() {
            let (is_spiking, change) = within(now, spike.at, spike.at + spike.lasts);
            (rpm, until) = (if is_spiking { rpm * spike.factor } else { rpm }, until.min(change));
        }
        if let Some(curve) = self.curve.get() {
            let (period, steps) = (i128::from(curve.period.0), curve.levels.len() as i128);
            let step = (i128::from(now.0) * steps).div_euclid(period);
            let next_step = Time(((step + 1) * period + steps - 1).div_euclid(steps) as i64);
            let mean_level = curve.levels.iter().sum::<f64>() / steps as f64;
            rpm *= curve.levels[step.rem_euclid(steps) as usize] / mean_level;
            until = until.min(next_step);
        }
        (rpm, until)
    }

    /// The longest period in which its rate repeats, if it does.
    pub(crate) fn period(&self) -> Option<Time> {
        self.curve.get().map(|curve| curve.period).max(self.every.get().copied())
    }

    /// The period with which text in its prefix changes, if it does.
    pub(super) fn volatile_period(&self) -> Option<Time> {
        match self.volatile.get()?.changes {
            Changes::Every(period) => Some(period),
            Changes::Request | Changes::Conversation => None,
        }
    }

    /// The one-off times at which its traffic changes.
    pub(crate) fn events(&self) -> impl Iterator<Item = Time> {
        let spike = self.spike.get().into_iter().flat_map(|spike| [spike.at, spike.at + spike.lasts]);
        let all = spike.chain([self.start, self.end.or_never(), self.rollout.or_never()]);
        all.filter(|&time| time > Time::ZERO && time < Time::NEVER)
    }

    /// The share of the time for which it runs, if it is a batch; else 1.
    pub(crate) fn duty(&self) -> f64 {
        match self.every {
            Limit::Is(every) => (self.end.or_never() - self.start).secs() / every.secs(),
            Limit::None => 1.0,
        }
    }
}

impl Load {
    /// How many requests it sets out to send in a span of time.
    pub(crate) fn requests_between(&self, mut from: Time, until: Time) -> f64 {
        if let Some(trace) = &self.trace {
            let before = |time| trace.requests.partition_point(|request| request.arrival < time);
            return (before(until) - before(from)) as f64;
        }
        let mut requests = 0.0;
        for _ in 0..MOST_CHANGES {
            let (rpm, change) = self.workload.rate_at(from);
            requests += rpm * (change.min(until) - from).minutes();
            if change >= until {
                return requests;
            }
            from = change;
        }
        requests + self.workload.rpm * self.workload.duty() * (until - from).minutes()
    }
}

/// Whether `now` is in the span from `start` to `end`, and when that changes.
fn within(now: Time, start: Time, end: Time) -> (bool, Time) {
    match now {
        _ if now < start => (false, start),
        _ if now < end => (true, end),
        _ => (false, Time::NEVER),
    }
}

/// The highest rate that some loads reach together. A log's is that of its busiest hour.
pub(super) fn peak_rpm(loads: &[&Load]) -> f64 {
    let workloads = || loads.iter().filter(|load| load.trace.is_none()).map(|load| &load.workload);
    let last_event = workloads().flat_map(Workload::events).max().unwrap_or_default();
    let end = last_event + workloads().filter_map(Workload::period).max().unwrap_or_default();
    let rates_at = |now: Time| {
        let each = workloads().map(|workload| workload.rate_at(now));
        each.fold((0.0, Time::NEVER), |(sum, soonest), (rpm, until)| (sum + rpm, soonest.min(until)))
    };
    let spans =
        std::iter::successors(Some(rates_at(Time::ZERO)), |&(_, next)| (next <= end).then(|| rates_at(next)));
    let generated = spans.take(MOST_CHANGES).map(|(rpm, _)| rpm).fold(0.0, f64::max);
    generated + loads.iter().map(|load| busiest_hour_rpm(load)).sum::<f64>()
}

fn busiest_hour_rpm(load: &Load) -> f64 {
    let Some(trace) = &load.trace else { return 0.0 };
    let (mut rest, mut most) = (&trace.requests[..], 0);
    while let Some(first) = rest.first() {
        let hour_ends = Time::HOUR * (first.arrival.0 / Time::HOUR.0 + 1);
        let count = rest.partition_point(|request| request.arrival < hour_ends);
        (rest, most) = (&rest[count..], most.max(count));
    }
    (most as f64 / 60.0).max(load.rpm())
}
