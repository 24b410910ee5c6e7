//! Cuts requests in two at the time when something became common among them, or ceased to be.

use crate::logs::Request;

/// The chi-squared that a cut needs. It is high because the best of all cuts is taken.
const EVIDENCE: f64 = 25.0;
/// It happens at least this many times as often on one side as on the other.
const MORE_OFTEN: f64 = 1.5;

pub(super) struct Stretches<'a, 'r> {
    pub seldom: &'a [&'r Request],
    pub often: &'a [&'r Request],
}

impl<'a, 'r> Stretches<'a, 'r> {
    /// `requests` are in order of arrival.
    pub(super) fn of(requests: &'a [&'r Request], happens: impl Fn(&Request) -> bool) -> Option<Self> {
        let all = requests.len() as f64;
        let times = requests.iter().filter(|request| happens(request)).count() as f64;
        let rate = times / all;
        let mut so_far = 0.0;
        let cuts = (1..requests.len()).map(|cut| {
            so_far += f64::from(happens(requests[cut - 1]));
            let before = cut as f64;
            let variance = rate * (1.0 - rate) * before * (all - before) / all;
            ((so_far - rate * before).powi(2) / variance, cut, so_far)
        });
        let (_, cut, times_before) =
            cuts.filter(|(evidence, ..)| *evidence >= EVIDENCE).max_by(|a, b| a.0.total_cmp(&b.0))?;
        let (before, after) = requests.split_at(cut);
        let (rate_before, rate_after) =
            (times_before / before.len() as f64, (times - times_before) / after.len() as f64);
        if rate_after >= MORE_OFTEN * rate_before {
            return Some(Self { seldom: before, often: after });
        }
        (rate_before >= MORE_OFTEN * rate_after).then_some(Self { seldom: after, often: before })
    }
}
