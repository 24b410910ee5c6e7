//! Reads a file of requests, and sorts them by model.

use std::collections::BTreeMap;

use std::fs::File;
use std::hash::BuildHasher;
use std::io::Read;
use std::path::Path;

use rustc_hash::FxBuildHasher;
use serde_json::Value;

use super::body::{Body, EXPECTED};
use super::fields;
use super::layout::{Layout, lay_out};
use super::pieces::Pieces;
use super::pricing::Pricing;
use super::traffic::{SentRequest, Traffic};
use crate::catalog::{Provider, built_in_name};
use crate::check::finding::Findings;
use crate::check::options::Options;
use crate::logs::each_json_row;
use crate::{Error, Result};

/// Values that mean the same as leaving a setting out.
const DEFAULTS: [&str; 5] = ["auto", "default", "standard", "standard_only", "disabled"];

/// Where requests come from.
#[derive(Clone, Copy)]
pub(in crate::check) enum Source<'a> {
    /// A file, or `-` for standard input.
    Path(&'a Path),
    Text(&'a str),
}

/// The traffic to each model or deployment, at each provider.
pub(super) type Sample = BTreeMap<(String, Provider), Traffic>;

/// Also reports what is wrong with each request, whatever the others hold.
pub(super) fn read(
    source: Source,
    options: &Options,
    pieces: &mut Pieces,
    findings: &mut Findings,
) -> Result<Sample> {
    let (file, bytes): (String, Box<dyn Read>) = match source {
        Source::Text(text) => ("requests".into(), Box::new(text.as_bytes())),
        Source::Path(path) if path == "-" => ("stdin".into(), Box::new(std::io::stdin())),
        Source::Path(path) => {
            let file = File::open(path).map_err(|cause| Error::io("read", path, cause))?;
            (path.to_string_lossy().into(), Box::new(file))
        }
    };
    let mut sample = Sample::new();
    // Aliases and dated names reach one model.
    let mut targets = BTreeMap::new();
    let mut add = |line: u64, row: &str| {
        let Some(body) = Body::find(row)? else {
            findings.note("Requests for embeddings or token counts, which use no cache, are left out.");
            return Ok(());
        };
        if !targets.contains_key(&body.model) {
            let traffic = Traffic::new(&file, &body.model, options)?;
            let name = built_in_name(&body.model).unwrap_or(&body.model).to_owned();
            targets.insert(body.model.clone(), (name, traffic.model.provider));
            sample.entry(targets[&body.model].clone()).or_insert(traffic);
        }
        let traffic = sample.get_mut(&targets[&body.model]).expect("it was added with its name");
        let layout = lay_out(&body, pieces)?;
        let caching = fields::check(traffic, &body, &layout, line, options, findings)?;
        let key =
            body.text("prompt_cache_key")?.filter(|key| !key.is_empty() && traffic.model.routing.takes_key);
        let settings = traffic.settings().map(|(path, _)| setting(&body, &layout, path)).collect();
        let pricing = Pricing::of(&body, &traffic.model, &traffic.deployment);
        traffic.requests.push(SentRequest {
            line,
            key: key.map(str::to_owned),
            time: body.time,
            pricing,
            prompt: layout.prompt,
            caching,
            settings,
        });
        Ok(())
    };
    each_json_row(bytes, |line, row| add(line, row).map_err(|error: Error| error.at(line))).map_err(
        |mut error| {
            // The reader of rows knows the line, and not the file.
            error.place = Some(error.place.map_or(file.clone(), |line| format!("{file}:{line}")));
            if error.message == "it is not JSON" {
                error.message = "it is neither a scenario nor JSON".to_owned();
            }
            error.help.get_or_insert_with(|| EXPECTED.to_owned());
            error
        },
    )?;
    if sample.is_empty() {
        return Err(Error::new("it holds no requests").at(file).help(EXPECTED));
    }
    for Traffic { requests, .. } in sample.values_mut() {
        // Exports often put the newest first.
        if requests.iter().all(|request| request.time.is_some()) {
            requests.sort_by_key(|request| request.time);
        }
    }
    Ok(sample)
}

/// A hash of a setting's value. `images` and `citations` are read from the content.
fn setting(body: &Body, layout: &Layout, path: &str) -> u64 {
    let value = body.get(path);
    let is_default = |value: &Value| value.as_str().is_some_and(|text| DEFAULTS.contains(&text));
    match path {
        "images" => layout.has_images.into(),
        "citations" => layout.has_citations.into(),
        _ if value.is_null()
            || is_default(value)
            || is_default(&value["type"])
            || value["auto"].is_object() =>
        {
            0
        }
        _ => FxBuildHasher.hash_one(value),
    }
}
