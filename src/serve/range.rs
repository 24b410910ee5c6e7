//! The numbers that a box really takes, which depend on the model, the page's limits and the other controls.

use std::sync::Arc;

use super::controls::Control;
use super::library::Experiment;
use super::panel::Panel;
use super::settings::Settings;
use super::stop::{Scale, Stop};
use crate::Error;
use crate::report::format::Unit;

/// No field takes more.
const LARGEST: i64 = 1 << 32;

/// Where the number in one box causes `error`, says instead what that box takes.
pub(super) fn explain(error: Error, experiment: &Arc<Experiment>, settings: &Settings) -> Error {
    let panel = |id: &str, text: Option<String>| Panel::new(experiment.clone(), settings.with(id, text));
    let explained = settings.pairs().iter().rev().find_map(|(id, text)| {
        let without = panel(id, None).ok()?;
        let control = without.control(id).filter(|control| control.scale == Scale::Number)?;
        let is_blamed = |other: &Control| error.place.as_ref() == Some(&other.label);
        if !is_blamed(&control) && without.controls.iter().any(is_blamed) {
            return None;
        }
        let typed = control.scale.read(text, &[]).ok()?.size();
        let takes = |number: f64| panel(id, Some(number.to_string())).is_ok();
        let sizes = [&control.value].into_iter().chain(&control.stops).map(Stop::size);
        let good = sizes.filter(|size| size.is_finite()).map(f64::round).find(|&size| takes(size))? as i64;
        let [least, most] =
            [-1, LARGEST].map(|bad| last_taken(good, bad, |number| takes(number as f64)) as f64);
        let kind = if takes(least + 0.5) { "a number" } else { "a whole number" };
        let range = format!("{kind} from {} to {}", Unit::Number.format(least), Unit::Number.format(most));

        // The scenario's own message for a bad number is about types and about a wider range.
        let is_about_range = error.message.contains("out of range") || error.message.starts_with("invalid");
        let cause = (typed > most && !is_about_range).then(|| error.message.clone());
        let message = format!("`{}` is not {range}", text.trim());
        Some(Error { help: cause, ..Error::new(message).at(&control.label) })
    });
    explained.unwrap_or(error)
}

/// By bisection, the last number that is taken on the way from `good` to `bad`.
fn last_taken(mut good: i64, mut bad: i64, takes: impl Fn(i64) -> bool) -> i64 {
    while (good - bad).abs() > 1 {
        let middle = good.midpoint(bad);
        if takes(middle) { good = middle } else { bad = middle }
    }
    good
}
