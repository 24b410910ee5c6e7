//! Tests the model against a folder of logs, and writes the tables and the chart of docs/validation.md.
//!
//!     cargo run --example validate -- FOLDER [OUTPUT]
//!
//! Each log's conversations are split in two by when they began. A fleet is fitted to the earlier
//! half, and the later half is simulated without its cached counts. It fails if a log that
//! `logs.toml` knows is forecast worse than that file allows.

mod forecast;
mod report;

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use self::forecast::{Figures, Halves};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// A log, or the part of one that ran under one retention policy.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: String,
    file: String,
    provider: Option<String>,
    retention: Option<String>,
    /// The default fleet's routing was chosen with this log, so it is scored with that of the others.
    shaped_default: bool,
    /// The largest errors allowed, by forecast.
    limits: BTreeMap<String, Limits>,
}

/// In points, and for latency in percent.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct Limits {
    hit_ratio: f64,
    kept_and_lost: f64,
    latency: Option<f64>,
}

#[derive(Deserialize)]
struct Cases {
    log: Vec<Case>,
}

/// A case's later half as observed, and as forecast on each fleet.
struct Scored {
    case: Case,
    observed: Figures,
    forecasts: Vec<(&'static str, Figures)>,
}

fn main() -> Outcome<()> {
    let mut args = std::env::args_os().skip(1).map(PathBuf::from);
    let folder = args.next().ok_or("name a folder of logs, and optionally one for the report")?;
    let output = args.next().unwrap_or_else(|| "output/validation".into());

    let mut halves = Vec::new();
    for case in cases(&folder)? {
        halves.push((Halves::read(&folder, &case)?, case));
    }
    let shaping = halves.iter().filter(|(_, case)| case.shaped_default);
    let routings =
        shaping.map(|(halves, case)| Ok((&case.name, halves.fit_whole()?))).collect::<Outcome<Vec<_>>>()?;

    let (mut scored, mut files) = (Vec::new(), Vec::new());
    for (halves, case) in &halves {
        let others: Vec<_> =
            routings.iter().filter(|(name, _)| **name != case.name).map(|(_, fit)| fit).collect();
        let default = (case.shaped_default && !others.is_empty()).then(|| forecast::default_from(&others));
        let fitted = halves.fit_earlier()?.fleet_file;
        let forecasts = vec![
            ("calm", halves.forecast(Some("extends = 'calm'"))?),
            ("default", halves.forecast(default.as_deref())?),
            ("fitted", halves.forecast(Some(&fitted))?),
        ];
        files.push((format!("{}-earlier-half.toml", case.name.replace([' ', ','], "_")), fitted));
        scored.push(Scored { case: case.clone(), observed: halves.observed()?, forecasts });
    }
    files.extend(routings.iter().map(|(name, fit)| (format!("{name}-whole.toml"), fit.fleet_file.clone())));
    let report = prefixsim::report::Report { files, ..report::of(&scored) };
    println!("{}", report.terminal());
    report.write(&output)?;

    let failures: Vec<String> = scored.iter().flat_map(failures).collect();
    if failures.is_empty() {
        Ok(())
    } else {
        Err(format!("worse than logs.toml allows: {}", failures.join("; ")).into())
    }
}

/// The known logs that are in the folder, then its other files.
fn cases(folder: &Path) -> Outcome<Vec<Case>> {
    let mut known = toml::from_str::<Cases>(include_str!("logs.toml"))?.log;
    let mut files = Vec::new();
    for entry in
        std::fs::read_dir(folder).map_err(|cause| format!("cannot read {}: {cause}", folder.display()))?
    {
        files.push(entry?.file_name().to_string_lossy().into_owned());
    }
    files.sort();
    known.retain(|case| files.contains(&case.file));
    files.retain(|file| known.iter().all(|case| case.file != *file));
    let logs =
        files.into_iter().filter(|file| [".csv", ".jsonl", ".gz"].iter().any(|end| file.ends_with(end)));
    known.extend(logs.map(|file| Case { name: file.clone(), file, ..Case::default() }));
    if known.is_empty() { Err(format!("{} holds no log", folder.display()).into()) } else { Ok(known) }
}

fn failures(scored: &Scored) -> Vec<String> {
    let mut failures = Vec::new();
    for (fleet, forecast) in &scored.forecasts {
        let Some(limits) = scored.case.limits.get(*fleet) else { continue };
        let errors = forecast.less(&scored.observed);
        let figures = [
            ("hit ratio", Some(errors.hit_ratio), Some(limits.hit_ratio)),
            ("kept", Some(errors.kept), Some(limits.kept_and_lost)),
            ("lost", Some(errors.lost), Some(limits.kept_and_lost)),
            ("p50", errors.total_p50, limits.latency),
            ("p95", errors.total_p95, limits.latency),
        ];
        for (figure, error, limit) in figures {
            if let Some((error, limit)) =
                error.zip(limit).filter(|(error, limit)| 100.0 * error.abs() > *limit)
            {
                let name = &scored.case.name;
                failures
                    .push(format!("{name}, {fleet}: {figure} is off by {:.1}, over {limit}", 100.0 * error));
            }
        }
    }
    failures
}
