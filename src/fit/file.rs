//! The fleet file: `calm`, with what was fitted or given in its place.

use toml::{Table, Value};

use super::Field;
use super::bench::Bench;
use crate::Result;
use crate::catalog::Fleet;
use crate::document::write;
use crate::logs::ModelLog;
use crate::result::Figure;
use crate::scenario::Config;
use crate::units::Time;

/// A clock that reads later than this counts from 1970, and not from the start of a run.
const DATED: Time = Time(30 * 365 * Time::DAY.0);

pub(super) fn text(bench: &Bench, log: &ModelLog, name: &str) -> Result<String> {
    let (config, load) = (&bench.config, &bench.config.loads[0]);
    let values =
        |config: &Config| write(&config.fleet).into_iter().chain(write(&config.loads[0].rules)).collect();
    let date = jiff::Timestamp::from_microsecond(log.start.0).ok().filter(|_| log.start > DATED);
    let date = date.map_or("undated".to_owned(), |date| date.strftime("%F").to_string());
    let measured = |field: Field, key: &str, value: &Value| {
        let end = |side: fn(&Figure) -> Option<f64>| {
            let mut config = config.clone();
            // `overhead_p95` goes with `overhead`.
            for (part, estimate) in bench.fitted.iter().filter(|(part, _)| part.name().starts_with(key)) {
                part.set(&mut config, side(estimate)?);
            }
            Table::remove(&mut values(&config), key)
        };
        let range =
            end(|estimate| estimate.low).zip(end(|estimate| estimate.high)).filter(|(low, high)| low != high);
        let range = range.map(|(low, high)| format!(" range = [{low}, {high}],")).unwrap_or_default();
        let source = Value::from(format!("fitted to {name}: {}", bench.evidence[&field]));
        format!(
            "{key} = {{ value = {value}, basis = \"measured\",{range} source = {source}, date = \"{date}\" }}\n"
        )
    };
    let lines = |used: Table, standard: Table| -> String {
        let line =
            |(key, value): (&String, &Value)| match bench.fitted.keys().find(|field| field.name() == *key) {
                Some(&field) => Some(measured(field, key, value)),
                None => (standard.get(key) != Some(value)).then(|| format!("{key} = {value}\n")),
            };
        used.iter().filter_map(line).collect()
    };

    let about = Value::from(format!("Fitted to {name}"));
    let mut text = format!(
        "# Written by `prefixsim fit`. A range is a 95% interval.\nabout = {about}\nextends = \"calm\"\n\n"
    );
    text += &lines(write(&config.fleet), write(&Fleet::load("calm")?));
    // Only sharing holds under every retention.
    let (mut rules, standard) =
        (write(&load.rules), write(&config.model.rules(&load.policy, &Table::new())?));
    let sharing = rules.remove_entry("share_across_keys").into_iter().collect();
    let retention = format!("retention.{}.cache", Value::from(load.retention.as_str()));
    for (section, table) in [("cache", sharing), (&retention, rules)] {
        let lines = lines(table, standard.clone());
        if !lines.is_empty() {
            text += &format!("\n[{section}]\n{lines}");
        }
    }
    let unknown = bench.evidence.iter().filter(|(field, _)| !bench.fitted.contains_key(field));
    let unknown: String = unknown.map(|(field, why)| format!("#   {}: {why}\n", field.name())).collect();
    Ok(if unknown.is_empty() {
        text
    } else {
        format!("{text}\n# Not identified, so left at the default:\n{unknown}")
    })
}
