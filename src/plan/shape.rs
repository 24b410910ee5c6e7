//! Whether the input shows how traffic rises and falls over a day, which decides if PTUs pay.

use super::result::UnknownShape;
use crate::logs::ModelLog;
use crate::scenario::{Config, Load};
use crate::units::Time;

/// A day's log starts a little after midnight and ends a little before it.
const NEARLY_A_DAY: Time = Time(23 * Time::HOUR.0);

/// Why the daily shape of some workload is unknown. `log` is what the scenario was made from, if anything.
pub(super) fn unknown(config: &Config, log: Option<&ModelLog>) -> Option<UnknownShape> {
    let short = |span: Time| (span < NEARLY_A_DAY).then(|| UnknownShape::ShortLog { span_s: span.secs() });
    let of_load = |Load { workload, trace, .. }: &Load| match (trace, log) {
        _ if workload.period().is_some() => None,
        (Some(_), Some(log)) => short(log.span()),
        (Some(trace), None) => short(trace.requests.last()?.arrival),
        (None, _) if workload.peak_rpm.is_some() => Some(UnknownShape::PeakOnly),
        // A usage export with hours, and a day of them, has been given a curve.
        (None, Some(export)) if export.span() < Time::DAY => {
            Some(UnknownShape::ShortLog { span_s: export.span().secs() })
        }
        (None, Some(_)) => Some(UnknownShape::NoHours),
        (None, None) => None,
    };
    config.loads.iter().find_map(of_load)
}
