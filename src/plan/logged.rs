//! The scenario that stands for a log, and how well its simulation agrees with the log.

use std::sync::Arc;

use super::flags::Flags;
use super::today::Today;
use crate::compare::{Agreement, LoggedSetting, Run, logged_breakpoints, unknown_model};
use crate::logs::{Log, ModelLog, ReadOptions, Request};
use crate::scenario::{Table, Value};
use crate::sweep::Progress;
use crate::units::Time;
use crate::{Error, Result, Scenario, fit};

/// The name of a trace that is no file which a scenario could read again.
const IN_MEMORY: &str = "<stream>";

pub(super) struct LoggedTraffic<'a> {
    pub scenario: Scenario,
    /// The same at the log's own rate, whatever the flags say.
    as_logged: Scenario,
    pub requests: &'a ModelLog,
}

impl<'a> LoggedTraffic<'a> {
    /// Takes the requests to the model that `flags` name, or else to the log's busiest.
    pub(super) fn new(
        log: &'a Log,
        reading: &ReadOptions,
        flags: &Flags,
        adjust: impl Fn(&mut Scenario) -> Result<()>,
        progress: &Progress,
    ) -> Result<Self> {
        let requests = flags.model.as_deref().map_or(Ok(&log.models[0]), |model| log.model(model))?;
        let apply =
            |flags: &Flags, scenario: &mut Scenario| flags.apply(scenario).and_then(|()| adjust(scenario));
        // The logged retention may well be one that the residency rule forbids.
        let as_logged = Flags { cache_residency: None, rpm: None, peak_rpm: None, ..flags.clone() };
        let setting = LoggedSetting::new(requests, None, log.models.len() == 1, |scenario| {
            apply(&as_logged, scenario)
        })?;
        let setting = setting.ok_or_else(|| Error::new(unknown_model(requests)).at(&log.name))?;

        let mut remarks = log.notes.clone();
        remarks.extend(setting.model_note.iter().chain(&setting.retention_note).cloned());
        if log.models.len() > 1 {
            let (models, model) = (log.models.len(), &requests.model);
            remarks.push(format!("The log has {models} models; this plan is for its requests to {model}."));
        }
        let mut scenario = setting.scenario.clone();
        scenario.set("name", log.stem())?;
        let as_logged = if requests.clock.is_summed {
            let workload = summed_workload(requests, flags.rpm, &setting, &mut remarks)
                .map_err(|error| error.at(&log.name))?;
            scenario.set("workload", vec![workload])?;
            let as_logged = scenario.clone();
            apply(flags, &mut scenario)?;
            as_logged
        } else {
            let trace = Arc::new(setting.trace(requests).map_err(|error| error.at(&log.name))?);
            if setting.config.takes_breakpoints()
                && scenario.to_table()["workload"][0].get("breakpoints").is_none()
                && let Some(marks) = logged_breakpoints(requests, &trace)
            {
                remarks.push("New conversations hit the cache, so today's prefix is taken as marked.".into());
                scenario.set("workload.breakpoints", marks)?;
            }
            let name = name_the_log(&mut scenario, log, reading)?;
            scenario.provide_trace(&name, trace.clone());
            let copies = setting.config.loads[0].workload.scale;
            remarks.extend(fit_fleet(&mut scenario, requests, progress)?);
            let as_logged = scenario.clone();
            if copies != 1.0 {
                scenario.provide_trace(&name, Arc::new(trace.scaled(copies)?));
            }
            flags.apply(&mut scenario)?;
            as_logged
        };
        scenario.set("remarks", remarks)?;
        Ok(Self { scenario, as_logged, requests })
    }

    /// The log against the simulation of its own setting, which is `today` unless the traffic was changed.
    pub(super) fn agreement(&self, today: &Run, progress: &Progress) -> Result<Agreement> {
        let load = &today.config.loads[0];
        if load.trace.is_some() && load.workload.scale == 1.0 {
            return Ok(Agreement::of(self.requests, &today.cell));
        }
        Agreement::simulated(self.requests, Today::of(&self.as_logged, None)?.config(), progress)
    }
}

/// Names the log's file where a scenario can read it again, so that the plan can be repeated.
fn name_the_log(scenario: &mut Scenario, log: &Log, reading: &ReadOptions) -> Result<String> {
    let name = match &log.files[..] {
        [file] if file.is_file() && reading.fits_a_scenario() => {
            let columns =
                reading.columns.iter().map(|(field, header)| (field.clone(), header.as_str().into()));
            scenario.set("workload.columns", Value::Table(columns.collect::<Table>()))?;
            scenario.set("workload.block_tokens", reading.block_tokens)?;
            file.display().to_string()
        }
        _ => IN_MEMORY.to_owned(),
    };
    scenario.set("workload.trace", name)?;
    // Setting it has made a file's path absolute.
    Ok(scenario.to_table()["workload"][0]["trace"].as_str().unwrap_or_default().to_owned())
}

/// Puts the log's own fleet into the scenario, unless that names one. Returns a remark on it.
fn fit_fleet(scenario: &mut Scenario, log: &ModelLog, progress: &Progress) -> Result<Option<String>> {
    let names_a_fleet = scenario.to_table().get("fleet").is_some_and(|fleet| fleet.get("profile").is_some());
    if names_a_fleet {
        return Ok(None);
    }
    match fit::fit_config(log, &scenario.cell(0)?, progress) {
        Ok(fitted) => {
            scenario.set("fleet.profile", fitted.fleet_file.parse::<Table>().map_err(Error::new)?)?;
            Ok(None)
        }
        Err(why) => {
            progress.check().map(|()| Some(format!("No fleet was fitted to the log: {}.", why.message)))
        }
    }
}

/// A usage export sums many calls in a row, so it gives a rate and mean sizes, but no requests to play.
fn summed_workload(
    log: &ModelLog,
    given_rpm: Option<f64>,
    setting: &LoggedSetting,
    remarks: &mut Vec<String>,
) -> Result<Table> {
    let minutes = log.span().max(Time::MINUTE).minutes();
    let calls = match given_rpm.filter(|&rpm| rpm > 0.0) {
        _ if !log.lacks_call_counts => log.calls() as f64,
        Some(rpm) => rpm * minutes,
        None => {
            return Err(Error::new("the export counts tokens but not requests, so their sizes are unknown")
                .help("give the mean rate over its period with `--rpm N`"));
        }
    };
    let mean = |tokens: &dyn Fn(&Request) -> u32| {
        (log.requests.iter().map(|row| f64::from(tokens(row))).sum::<f64>() / calls).round() as u32
    };
    let (input, cached) = (mean(&|row| row.input_tokens), mean(&|row| row.cached_tokens().unwrap_or(0)));
    let load = &setting.config.loads[0];
    let shown = (cached > 0).then(|| cached.max(load.rules.min_tokens).min(input));
    let Some(prefix) = load.workload.prefix_tokens.or(shown).or((input < load.rules.min_tokens).then_some(0))
    else {
        return Err(Error::new("the export shows no cached tokens, so what its requests share is unknown")
            .help("give the length of their shared prefix with `--prefix-tokens N`"));
    };
    if load.workload.prefix_tokens.is_none() {
        remarks.push(format!(
            "The export shows no prompts, so the shared prefix is taken as {prefix} tokens, from its cached \
             counts; `--prefix-tokens` gives the real length."
        ));
    }
    remarks.push(
        "A usage export gives only the rate and the mean sizes, so each request is taken as one turn.".into(),
    );

    let mut workload = setting.scenario.to_table()["workload"][0].as_table().cloned().unwrap_or_default();
    workload.remove("trace");
    workload.insert("rpm".into(), (calls / minutes).into());
    workload.insert("prefix_tokens".into(), prefix.into());
    workload.entry("suffix_tokens").or_insert(input.saturating_sub(prefix).max(1).into());
    workload.entry("output_tokens").or_insert(mean(&|row| row.output_tokens).max(1).into());
    if let Some(levels) = daily_curve(log) {
        let curve =
            Table::from_iter([("period".to_owned(), "24h".into()), ("levels".to_owned(), levels.into())]);
        workload.entry("curve").or_insert(curve.into());
    }
    Ok(workload)
}

/// The mean input in each hour of the day, where the export has hours and covers a day.
fn daily_curve(log: &ModelLog) -> Option<Vec<f64>> {
    let hour_of_day = |hours: i64| (hours % 24) as usize;
    let (mut input, mut days) = (vec![0.0; 24], [0.0; 24]);
    log.requests
        .iter()
        .for_each(|row| input[hour_of_day(row.arrival.0 / Time::HOUR.0)] += f64::from(row.input_tokens));
    (0..(log.span().minutes() / 60.0).ceil() as i64).for_each(|hours| days[hour_of_day(hours)] += 1.0);
    let has_days = log.clock.tick <= Time::HOUR && log.span() >= Time::DAY;
    has_days.then(|| input.iter().zip(days).map(|(input, days)| input / days).collect())
}
