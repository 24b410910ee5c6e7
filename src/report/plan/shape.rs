//! What a plan took the day's traffic to look like, where its input does not show that.

use crate::plan::{Plan, UnknownShape};
use crate::report::format::Unit;

const CURVE: &str = "`--set 'workload.curve={period=\"24h\",levels=[1,1,4,6,5,2]}'` with your own levels";

/// What every bill takes for granted, as a clause.
pub(super) fn assumed(shape: UnknownShape) -> String {
    match shape {
        UnknownShape::PeakOnly => "the peak rate lasts all 730 hours of a month".into(),
        UnknownShape::ShortLog { span_s } => {
            format!("the {} that the log covers repeats all month", Unit::Duration.format(span_s))
        }
        UnknownShape::NoHours => "the export's mean rate holds day and night".into(),
    }
}

/// Whether PTUs were kept out of the choice for want of the shape.
pub(super) fn bars_ptus(plan: &Plan) -> bool {
    let has_ptus = plan.today.setup.ptu.is_some() || plan.chosen().setup.ptu.is_some();
    plan.unknown_shape.is_some() && plan.capacity.is_some() && !has_ptus
}

/// What was assumed, what follows from it, and how to give the shape.
pub(super) fn sentence(plan: &Plan) -> Option<String> {
    let shape = plan.unknown_shape?;
    let consequence = match plan.capacity {
        Some(_) if bars_ptus(plan) => " PTUs are paid for in quiet hours too, so no move to them is advised.",
        Some(_) => " PTUs are paid for in quiet hours too, so another count, or none, may be cheaper.",
        None => "",
    };
    let remedy = match shape {
        UnknownShape::PeakOnly => format!("add {CURVE}; if the rate really is steady, give it as `rpm`"),
        UnknownShape::ShortLog { .. } => {
            "plan on a log of a day or more, or on a scenario whose workload has a `curve`".into()
        }
        UnknownShape::NoHours => format!("export usage by the hour, or add {CURVE}"),
    };
    Some(format!(
        "The daily shape of the traffic is unknown, so every bill assumes that {}.{consequence} To give the \
         shape, {remedy}.",
        assumed(shape)
    ))
}
