//! From the gathered rows to a [`Log`], with notes on all that was concluded or left out.

use std::path::Path;
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::collect::{Collector, Tally, in_file};
use super::formats::FORMATS;
use super::input::{Input, NAME_COLUMNS};
use super::log::Log;
use super::meaning::Conclusions;
use super::period::Period;
use super::served::ModelLog;
use super::skip::Skip;
use super::stamp::civil;
use crate::units::Time;
use crate::{Error, Result};

/// No hosted model gives a first token this soon, so such a time is that of an empty first event.
const TOO_SOON_S: f64 = 0.05;

pub(super) fn finish(
    mut collector: Collector,
    name: &str,
    inputs: &[Input],
    zone: Option<&TimeZone>,
    period: &Period,
) -> Result<Log> {
    collector.forget_ids();
    let Collector { mut tally, models, owners, clock, grouping, .. } = collector;
    if models.is_empty() {
        return Err(no_requests(&tally, inputs));
    }
    let mut notes = Vec::new();
    let (times, clock) = clock.settle(inputs, zone, tally.summed_rows > 0, &mut notes)?;
    let (groups, group_numbers) = grouping.finish()?;
    let (groups, mut conclusions) = (Arc::new(groups), Conclusions::default());
    let mut models: Vec<_> = models
        .into_iter()
        .map(|builder| {
            let has_first_events = builder.has_first_events;
            let mut model = ModelLog { clock, groups: groups.clone(), ..builder.finish(&mut conclusions) };
            tally.first_events += if has_first_events { drop_instant_ttft(&mut model) } else { 0 };
            model
        })
        .collect();
    let mut requests: Vec<_> = models.iter_mut().map(|model| model.requests.iter_mut()).collect();
    for (owner, time) in owners.iter().zip(&times) {
        if let Some(request) = requests[usize::from(*owner)].next() {
            (request.arrival, request.group) = (*time, group_numbers[request.group as usize]);
        }
    }
    keep_period(&mut models, &times, period, &mut tally)?;
    drop((owners, times));

    notes.extend(conclusions.notes());
    notes.extend(drop_false_ttft(&mut models));
    notes.extend(notes_on_fields(&tally, &models));
    let formats =
        || FORMATS.into_iter().zip(tally.formats).filter(|(_, used)| *used).map(|(format, _)| format);
    let caveats = formats().map(|format| format.caveat.to_owned()).filter(|caveat| !caveat.is_empty());
    notes.splice(..0, notes_on_rows(&tally, inputs).into_iter().chain(caveats));

    models.iter_mut().for_each(ModelLog::put_in_order);
    models.sort_by_cached_key(|model| (std::cmp::Reverse(model.calls()), model.model.clone()));
    Ok(Log {
        name: name.to_owned(),
        files: inputs.iter().filter_map(|input| input.path.clone()).collect(),
        formats: formats().map(|format| format.name).collect(),
        models,
        skipped: tally.skipped,
        notes,
    })
}

fn skipped(tally: &Tally) -> String {
    let reasons: Vec<_> =
        tally.skipped.iter().map(|(skip, rows)| format!("{rows} {}", skip.phrase())).collect();
    format!("{} of {} rows: {}", tally.skipped.values().sum::<u64>(), tally.rows, reasons.join(", "))
}

fn no_requests(tally: &Tally, inputs: &[Input]) -> Error {
    let fault = tally.passed_over.iter().find_map(|(file, error)| Some((*file, error.clone()?)));
    match tally.first_broken.clone().or(fault) {
        Some((file, error)) => in_file(error, &inputs[file]),
        None if tally.rows == 0 => Error::new("it holds no rows"),
        None => Error::new(format!("it holds no requests; skipped {}", skipped(tally))).help(NAME_COLUMNS),
    }
}

fn keep_period(models: &mut Vec<ModelLog>, times: &[Time], period: &Period, tally: &mut Tally) -> Result<()> {
    let has_dates = models[0].clock.has_dates;
    let [first, last] =
        [times.iter().min(), times.iter().max()].map(|time| time.copied().unwrap_or_default());
    let Some(range) = period.range(last, has_dates)? else { return Ok(()) };
    models.iter_mut().for_each(|model| model.retain(|request| range.contains(&request.arrival)));
    models.retain(|model| !model.requests.is_empty());
    if models.is_empty() {
        let [first, last] = [first, last].map(|time| match has_dates {
            true => civil(time).strftime("%Y-%m-%d %H:%M UTC").to_string(),
            false => time.to_string(),
        });
        return Err(Error::new("no request is in the period that `--since` and `--until` give")
            .help(format!("the log runs from {first} to {last}")));
    }
    let left_out = times.len() - models.iter().map(|model| model.requests.len()).sum::<usize>();
    tally.skipped.extend((left_out > 0).then_some((Skip::OutsidePeriod, left_out as u64)));
    Ok(())
}

fn notes_on_rows(tally: &Tally, inputs: &[Input]) -> Vec<String> {
    // A folder's name may be that of a person or a project.
    let file_name = |file: usize| Path::new(&inputs[file].name).file_name().unwrap_or_default().display();
    let mut notes = Vec::new();
    if !tally.skipped.is_empty() {
        notes.push(format!("Skipped {}.", skipped(tally)));
    }
    if tally.skipped.contains_key(&Skip::Unfinished) {
        notes.push(
            "A last line is cut short, as in a file that is still being written, so it is left out."
                .to_owned(),
        );
    }
    if let Some((file, error)) = &tally.first_broken {
        let line = error.place.as_deref().unwrap_or_default();
        notes.push(format!("The first broken row is {}:{line}: {}.", file_name(*file), error.message));
    }
    let unreadable = tally.passed_over.iter().find(|(_, error)| error.is_some());
    if let Some((file, error)) = unreadable.or(tally.passed_over.first()) {
        let cause = error.as_ref().map_or(String::new(), |error| format!(" ({})", error.message));
        let (count, all) = (tally.passed_over.len(), inputs.len());
        notes.push(format!(
            "No request was found in {count} of {all} files, such as {}{cause}.",
            file_name(*file)
        ));
    }
    notes
}

fn notes_on_fields(tally: &Tally, models: &[ModelLog]) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(name) = tally.bare_latency.map(|name| &name.spelling) {
        notes.push(format!(
            "`{name}` has no unit, so it was left out. To use it, say what it is: \
             `--column ttft_ms={name}`, or `ttft_s`, `total_ms` or `total_s`."
        ));
    }
    let has_no_hits =
        |model: &ModelLog| model.requests.iter().all(|request| request.cached_tokens().unwrap_or(0) == 0);
    if let Some(name) = tally.unread_cached.as_ref().filter(|_| models.iter().any(has_no_hits)) {
        notes.push(format!(
            "`{name}` looks like a count of cached tokens, but was not read. If it is one, add \
             `--column 'cached_tokens={name}'`."
        ));
    }
    if let rows @ 1.. = tally.without_output {
        notes.push(format!(
            "Output tokens are taken as 0 where a row has no count ({rows} in all); \
             `--column output_tokens=HEADER` names the column."
        ));
    }
    if let rows @ 1.. = tally.first_events {
        notes.push(format!(
            "The first-token time is left out where it is that of the stream's first event, which comes \
             before any token ({rows} in all)."
        ));
    }
    if let rows @ 1.. = tally.unknown_tiers {
        notes.push(format!(
            "A tier other than standard, flex, batch and priority is priced as standard ({rows} in all)."
        ));
    }
    if models.iter().any(|model| model.lacks_call_counts) {
        notes.push(
            "The export does not say how many calls its rows sum, so it gives no count or rate of requests."
                .to_owned(),
        );
    }
    notes
}

/// Forgets first-token times, most of which are too soon to be real. Says how many there were.
fn drop_instant_ttft(model: &mut ModelLog) -> u64 {
    let times = || model.requests.iter().filter_map(|request| request.ttft_s());
    let count = times().count();
    if 2 * times().filter(|ttft| *ttft < TOO_SOON_S).count() <= count {
        return 0;
    }
    model.requests.iter_mut().for_each(|request| request.ttft_s = f32::NAN);
    count as u64
}

/// Calls that were not streamed are often logged with their whole time as the time to first token.
fn drop_false_ttft(models: &mut [ModelLog]) -> Option<String> {
    let requests = models.iter().flat_map(|log| &log.requests);
    let mut pairs = requests.filter_map(|request| request.ttft_s().zip(request.total_s())).peekable();
    if pairs.peek().is_none() || pairs.any(|(ttft, total)| ttft != total) {
        return None;
    }
    for request in models.iter_mut().flat_map(|log| &mut log.requests) {
        request.total_s = request.total_s.max(std::mem::replace(&mut request.ttft_s, f32::NAN));
    }
    Some("First-token latency equals total latency in every row, so it is read as total latency.".to_owned())
}
