//! Speeds and overhead, from how latency grows with each kind of token.

use super::fitter::{Fitter, Served};
use super::regression::{Held, Row, with_margins, without_margins};
use super::{Field, enough};
use crate::catalog::Fleet;
use crate::logs::Request;
use crate::result::Figure;

/// More rows than this would narrow no interval that matters.
const MOST_ROWS: usize = 40_000;
/// Each speed's place among the terms, and how many times slower than its default it may well be.
/// The hardest to see is given up first.
const SPEEDS: [(usize, Field, f64); 3] =
    [(2, Field::CachedTps, 4.0), (1, Field::PrefillTps, 6.0), (3, Field::DecodeTps, 3.0)];

/// The latency that a log is best read by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Clock {
    FirstToken,
    LastToken,
}

impl Clock {
    pub(super) fn of(requests: &[Request]) -> Self {
        let known = |latency: fn(&Request) -> Option<f64>| requests.iter().filter_map(latency).count();
        if 4 * known(Request::ttft_s) > known(Request::total_s) { Self::FirstToken } else { Self::LastToken }
    }

    fn row(self, request: &Request, served: &Served) -> Row {
        let cached = f64::from(served.cached.unwrap_or(0));
        let (output, latency) = match self {
            Self::FirstToken => (0, served.ttft),
            Self::LastToken => (request.output_tokens, served.total),
        };
        ([1.0, f64::from(request.input_tokens) - cached, cached, output.into()], latency.into())
    }

    /// The latency that tokens do not account for: overhead, queueing and congestion. NaN if unknown.
    pub(super) fn excess(self, request: &Request, served: &Served, fleet: &Fleet) -> f64 {
        let (terms, latency) = self.row(request, served);
        latency - token_time(terms, fleet)
    }
}

/// How long a request holds its slot.
pub(super) fn service(request: &Request, fleet: &Fleet) -> f64 {
    token_time(Clock::LastToken.row(request, &Served::logged(request)).0, fleet)
}

fn token_time([_, uncached, cached, output]: [f64; 4], fleet: &Fleet) -> f64 {
    uncached * fleet.prefill_tps.seconds_per_token()
        + cached * fleet.cached_tps.seconds_per_token()
        + output * fleet.decode_tps.seconds_per_token()
}

/// Fits on some requests: the `calm` ones for decoding, and the `unqueued` among them for the rest.
pub(super) fn fit(fitter: &mut Fitter, clock: Clock, calm: &[&Request], unqueued: &[&Request]) {
    if clock == Clock::FirstToken {
        let streaming = |request: &Request| {
            Some(([0.0, 0.0, 0.0, request.output_tokens.into()], request.total_s()? - request.ttft_s()?))
                .filter(|_| request.output_tokens > 0)
        };
        let (rows, none) = (sample(calm, streaming), Some(0.0));
        fitter.give_up(Field::DecodeTps, "too few requests have a total latency");
        if enough(rows.len()) {
            let evidence = format!("the time from first to last token of {} requests", rows.len());
            regress(fitter, &rows, [none, none, none, None], &evidence);
        }
    }

    // A log with no cached counts at all still shows the overhead, with all input as one term.
    let has_cached = unqueued.iter().any(|request| request.cached_tokens().is_some());
    let rows = sample(unqueued, |request| {
        let (terms, latency) = clock.row(request, &Served::logged(request));
        // A missing count of output tokens is read as 0.
        let is_counted = request.output_tokens > 0 || clock == Clock::FirstToken;
        let is_known = latency.is_finite() && is_counted && request.cached_tokens().is_some() == has_cached;
        is_known.then(|| (terms, latency - request.wait_s().unwrap_or(0.0)))
    });
    let fields = [Field::Overhead, Field::OverheadP95, Field::PrefillTps, Field::CachedTps, Field::DecodeTps];
    for &field in &fields[..if clock == Clock::FirstToken { 4 } else { 5 }] {
        fitter.give_up(field, "too few requests have a latency and token counts");
    }
    if enough(rows.len()) {
        let (latency, output) =
            if clock == Clock::FirstToken { ("TTFT", Some(0.0)) } else { ("total latency", None) };
        let evidence = format!("the {latency} of {} requests", rows.len());
        regress(fitter, &rows, [None, None, None, output], &evidence);
    }
    for field in [Field::PrefillTps, Field::CachedTps].into_iter().filter(|_| !has_cached) {
        fitter.give_up(field, "the log has no cached counts");
    }
}

fn sample(requests: &[&Request], row: impl Fn(&Request) -> Option<Row>) -> Vec<Row> {
    let rows = || requests.iter().filter_map(|request| row(request));
    rows().step_by(rows().count().div_ceil(MOST_ROWS).max(1)).collect()
}

/// Fits the terms that are not `held`. A speed that the rows cannot tell is held at its default, and
/// the doubt about it widens the other intervals.
fn regress(fitter: &mut Fitter, rows: &[Row], mut held: Held, evidence: &str) {
    let (mut doubts, (mut values, mut margins)) = (Vec::new(), with_margins(rows, held));
    for (at, field, slowest) in SPEEDS {
        let default = field.get(fitter.base);
        // Far below zero, the tokens stand for something else, and no speed would do.
        let is_told =
            values[at] > -2.0 * margins[at] && field.is_told_by(speed(values[at], margins[at]), default);
        if held[at].is_none() && !is_told {
            fitter.give_up(field, &format!("its effect is lost in {evidence}"));
            held[at] = Some(1.0 / default);
            doubts.push((
                at,
                ((slowest - 1.0) / default).min((values[at] - 1.0 / default).abs() + margins[at]),
            ));
            (values, margins) = with_margins(rows, held);
        }
    }
    for (at, doubt) in doubts {
        let mut slower = held;
        slower[at] = held[at].map(|cost| cost + doubt);
        for ((margin, value), other) in margins.iter_mut().zip(values).zip(without_margins(rows, slower)) {
            *margin = margin.hypot(other - value);
        }
    }
    for (at, field, _) in SPEEDS.into_iter().filter(|(at, ..)| held[*at].is_none()) {
        fitter.accept(field, speed(values[at], margins[at]), evidence);
    }
    if held[0].is_none() {
        let [median, p95] = [4, 5].map(|at| {
            let [value, low, high] = [0.0, -1.0, 1.0].map(|side| (values[at] + side * margins[at]).max(0.0));
            Figure::new(value, Some(low), Some(high))
        });
        // Tokens that take longer than whole requests did mean that a speed is wrong.
        if values[4] > -0.05 && Field::Overhead.is_told_by(median, Field::Overhead.get(fitter.base)) {
            fitter.accept(Field::Overhead, median, evidence);
            fitter.accept(Field::OverheadP95, p95, evidence);
        } else {
            for field in [Field::Overhead, Field::OverheadP95] {
                fitter.give_up(field, &format!("it cannot be told from the tokens' time in {evidence}"));
            }
        }
    }
}

/// Tokens a second, from seconds a token. A cost that may be nothing leaves the interval open.
fn speed(cost: f64, margin: f64) -> Figure {
    let margin = margin.max(1e-12);
    Figure::new(
        1.0 / cost.max(margin / 2.0),
        Some(1.0 / (cost.max(0.0) + margin)),
        (cost > margin).then(|| 1.0 / (cost - margin)),
    )
}
