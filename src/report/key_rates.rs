//! The chart of each key's rate, simulated or logged.

use super::chart::{Axis, Bar, Bars, Chart, Colour, LegendKey, Mark, Plot, Row, Spacing, exact};
use super::format::Unit;
use crate::result::KeyRate;

/// `keys` come with the name of their group, and `limit` is the overflow rate.
pub(super) fn chart<'a>(
    keys: impl Iterator<Item = (String, &'a KeyRate)>,
    limit: u32,
    footnote: String,
) -> Chart {
    let row = |(group, key): (String, &KeyRate)| {
        let mean = match key.mean_rpm > f64::from(limit) {
            true => LegendKey::new("mean, over the line", Colour::RED),
            false => LegendKey::new("mean", Colour::BLUE),
        };
        let mut bar = Bar::of(mean, exact(key.mean_rpm), Unit::Number);
        if key.mean_rpm >= 1.0 {
            bar.text = format!("{:.1}", key.mean_rpm);
        }
        bar.dots.push((LegendKey::new("busiest 60 seconds", Colour::INK), exact(key.peak_rpm.into())));
        Row { group, label: key.label.clone(), bars: vec![bar] }
    };
    let axis = Axis::new("Requests a minute", Unit::Number, Spacing::FromZero);
    let line = Mark::new(limit.into(), format!("overflow at {limit}"));
    Chart {
        name: "key-rates".into(),
        title: "Each key's rate against the overflow line".into(),
        subtitle: format!(
            "Past {limit} requests in 60 seconds, one prefix and key spills onto further machines."
        ),
        footnote,
        plot: Plot::Bars(Bars { columns: vec![(axis, vec![line])], rows: keys.map(row).collect() }),
    }
}
