//! The fleet file: the default fleet, with what was fitted or given in its place.

use toml::{Table, Value};

use super::Field;
use super::fitter::Fitter;
use crate::Result;
use crate::catalog::{CacheRules, Fleet, Profile};
use crate::document::{read, write};
use crate::logs::ModelLog;
use crate::result::Figure;
use crate::scenario::Config;

/// Rules that were seen on one model, and rules that hold under every retention policy. The other
/// cache rules belong to the log's own policy.
const OF_THE_MODEL: [&str; 4] = ["min_tokens", "step_tokens", "step_offset", "off_grid_share"];
const OF_EVERY_POLICY: [&str; 2] = ["share_across_keys", "warm_tokens"];

pub(super) fn text(fitter: &Fitter, log: &ModelLog, name: &str) -> Result<String> {
    let (config, load) = (&fitter.config, &fitter.config.loads[0]);
    let values =
        |config: &Config| write(&config.fleet).into_iter().chain(rules(&config.loads[0].rules)).collect();
    let date = jiff::Timestamp::from_microsecond(log.start.0).ok().filter(|_| log.clock.has_dates);
    let date = date.map_or("undated".to_owned(), |date| date.strftime("%F").to_string());
    let measured = |field: Field, key: &str, value: &Value| {
        let end = |side: fn(&Figure) -> Option<f64>| {
            let mut config = config.clone();
            // `overhead_p95` goes with `overhead`.
            for (part, estimate) in fitter.fitted.iter().filter(|(part, _)| part.name().starts_with(key)) {
                part.set(&mut config, side(estimate)?);
            }
            Table::remove(&mut values(&config), key)
        };
        let range =
            end(|estimate| estimate.low).zip(end(|estimate| estimate.high)).filter(|(low, high)| low != high);
        let range = range.map(|(low, high)| format!(" range = [{low}, {high}],")).unwrap_or_default();
        let source = Value::from(format!("fitted to {name}: {}", fitter.evidence[&field]));
        format!(
            "{key} = {{ value = {value}, basis = \"measured\",{range} source = {source}, date = \"{date}\" }}\n"
        )
    };
    let lines = |used: Table, standard: Table| -> String {
        let line =
            |(key, value): (&String, &Value)| match fitter.fitted.keys().find(|field| field.name() == *key) {
                Some(&field) => Some(measured(field, key, value)),
                None => (standard.get(key) != Some(value)).then(|| format!("{key} = {value}\n")),
            };
        used.iter().filter_map(line).collect()
    };

    // A user's own fleet may not be where this file is read, so its values are written out instead.
    let parent = Profile::open(&config.fleet_name).or_else(|_| Profile::open("calm"))?;
    let (about, extends) = (Value::from(format!("Fitted to {name}")), Value::from(parent.file.name.as_str()));
    let mut text = format!(
        "# Written by `prefixsim fit`. A range holds the values that fit the log about as well.\nabout = {about}\nextends = {extends}\n\n"
    );
    let standard: Fleet = read(config.model.fleet_file(&parent).values(&Table::new()), "fleet")?;
    text += &lines(write(&config.fleet), write(&standard));
    let inherited = config.model.measured_rules(&parent, &load.retention);
    let standard = rules(&config.model.rules(&load.policy, &inherited.values(&Table::new()))?);
    let mut of_policy = rules(&load.rules);
    let mut take =
        |fields: &[&str]| fields.iter().filter_map(|field| of_policy.remove_entry(*field)).collect();
    let sections = [
        ("cache".to_owned(), take(&OF_EVERY_POLICY)),
        (format!("model.{}.cache", Value::from(config.model.name())), take(&OF_THE_MODEL)),
        (format!("retention.{}.cache", Value::from(load.retention.as_str())), of_policy),
    ];
    for (section, table) in sections {
        let lines = lines(table, standard.clone());
        if !lines.is_empty() {
            text += &format!("\n[{section}]\n{lines}");
        }
    }
    let unknown = fitter.evidence.iter().filter(|(field, _)| !fitter.fitted.contains_key(field));
    let unknown: String = unknown.map(|(field, why)| format!("#   {}: {why}\n", field.name())).collect();
    Ok(if unknown.is_empty() {
        text
    } else {
        format!("{text}\n# Not identified, so left at the default:\n{unknown}")
    })
}

/// Cache rules as a table, with the zeros that a scenario leaves out: they may replace other values.
fn rules(rules: &CacheRules) -> Table {
    let mut table = write(rules);
    for field in ["step_offset", "off_grid_share", "warm_tokens"] {
        table.entry(field).or_insert(0.into());
    }
    table
}
