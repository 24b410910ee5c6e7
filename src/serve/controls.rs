//! A control: the field that it sets, and the values that it takes.
//!
//! Text from a request only ever picks a stop or spells a number or a duration, so it cannot name a file.

use std::path::Path;

use serde::Serialize;
use toml::Value;

use crate::catalog::is_path;
use crate::report::format;
use crate::units::Time;
use crate::{Error, Result};

/// One setting that the page can change.
#[derive(Serialize)]
pub(super) struct Control {
    /// Its name in the URL.
    pub id: String,
    pub label: String,
    pub hint: &'static str,
    pub scale: Scale,
    /// What it offers, the present value among them.
    pub stops: Vec<Stop>,
    pub value: Stop,
    /// What it takes to have any effect, while it has none.
    pub needs: Option<&'static str>,
    pub chartable: bool,
    #[serde(skip)]
    pub path: String,
    /// The values that the experiment itself sweeps it over, if any.
    #[serde(skip)]
    pub swept: Vec<Stop>,
    /// The scenario must be told its value.
    #[serde(skip)]
    pub stated: bool,
}

/// Numbers and durations have a slider, and any value can be typed.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Scale {
    Number,
    Duration,
    Names,
}

/// One value of a control.
#[derive(Clone, Serialize)]
pub(super) struct Stop {
    /// As the URL spells it.
    pub id: String,
    pub label: String,
    #[serde(skip)]
    pub value: Value,
}

impl Stop {
    pub(super) fn new(value: impl Into<Value>) -> Self {
        let value = match value.into() {
            Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => (number as i64).into(),
            value => value,
        };
        let id = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Self { id, label: format::value(&serde_json::to_value(&value).unwrap_or_default()), value }
    }

    /// Where it stands on a slider; a word such as `auto` stands last.
    fn size(&self) -> f64 {
        let typical = ["median", "mean", "min"].iter().find_map(|field| self.value.get(field));
        match typical.unwrap_or(&self.value) {
            Value::Integer(number) => *number as f64,
            Value::Float(number) => *number,
            other => other.as_str().and_then(|text| text.parse().ok()).map_or(f64::INFINITY, Time::secs),
        }
    }
}

impl Control {
    pub(super) fn new(id: &str, path: &str, label: &str, scale: Scale, stops: Vec<Stop>) -> Self {
        Self {
            id: id.into(),
            label: label.into(),
            hint: "This experiment varies it.",
            scale,
            value: stops[0].clone(),
            stops,
            needs: None,
            chartable: true,
            path: path.into(),
            swept: Vec::new(),
            stated: false,
        }
    }

    /// A control for an experiment's cases, or for one of its axes.
    pub(super) fn of_axis(path: &str, stops: Vec<Stop>) -> Self {
        let scale = match () {
            () if path == "case" || stops.iter().any(|stop| stop.size().is_infinite()) => Scale::Names,
            () if stops.iter().all(|stop| stop.value.is_integer() || stop.value.is_float()) => Scale::Number,
            () if stops.iter().all(|stop| stop.value.is_str()) => Scale::Duration,
            () => Scale::Names,
        };
        let id = path.strip_prefix("workload.").filter(|field| *field != "retention").unwrap_or(path);
        let mut label = match id {
            "prefixes" => "different prompts".into(),
            "volatile.at" => "changing text at token".into(),
            "volatile.changes" => "it changes every".into(),
            "deployment.ptu" => "PTUs".into(),
            _ => id.replace(['.', '_'], " "),
        };
        label.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        Self { swept: stops.clone(), stated: true, ..Self::new(id, path, &label, scale, stops) }
    }

    pub(super) fn is_case(&self) -> bool {
        self.path == "case"
    }

    /// Takes on the values of an experiment's axis.
    pub(super) fn sweep(&mut self, swept: Vec<Stop>) {
        if self.scale == Scale::Names {
            let more = swept.iter().filter(|stop| self.stops.iter().all(|known| known.id != stop.id));
            self.stops.extend(more.cloned().collect::<Vec<_>>());
        } else {
            self.stops = self.with_value(&swept);
        }
        (self.swept, self.stated) = (swept, true);
    }

    /// The scenario's files are relative to its `folder`, but those in a `--set` are not.
    pub(super) fn find_files(&mut self, folder: Option<&str>) {
        let field = self.path.rsplit('.').next().unwrap_or_default();
        let is_file = |id: &str| field == "trace" || (["model", "profile"].contains(&field) && is_path(id));
        let stops = self.stops.iter_mut().chain(&mut self.swept).chain([&mut self.value]);
        for stop in stops.filter(|stop| is_file(&stop.id)) {
            stop.value = Path::new(folder.unwrap_or_default()).join(&stop.id).display().to_string().into();
        }
    }

    /// Moves to the stop that `text` names, or else to the number or duration that it spells.
    pub(super) fn set(&mut self, text: &str) -> Result<()> {
        let named = |text: &str| self.stops.iter().find(|stop| stop.id == text || stop.label == text);
        let stop = match (named(text).or(named(text.trim())), self.scale) {
            (Some(stop), _) => Ok(stop.clone()),
            (None, Scale::Number) => number(text.trim()).map(Stop::new).ok_or_else(|| {
                Error::new(format!("`{text}` is not a number")).help("write it like 84, 0.5 or 6,600")
            }),
            (None, Scale::Duration) => {
                text.trim().parse::<Time>().map(|time| Stop::new(time.to_string())).map_err(Error::new)
            }
            (None, Scale::Names) => Err(Error::new(format!("`{text}` is not on offer"))
                .suggest(text, self.stops.iter().map(|stop| &stop.id))),
        };
        self.select(stop.map_err(|error| error.at(&self.label))?);
        self.stated = true;
        Ok(())
    }

    pub(super) fn select(&mut self, stop: Stop) {
        self.value = stop;
        self.stops = self.with_value(&self.stops);
    }

    /// `stops` with the present value in its place among them.
    pub(super) fn with_value(&self, stops: &[Stop]) -> Vec<Stop> {
        let mut stops = stops.to_vec();
        if !stops.iter().any(|stop| stop.id == self.value.id) {
            stops.push(self.value.clone());
        }
        if self.scale != Scale::Names {
            stops.sort_by(|a, b| a.size().total_cmp(&b.size()));
        }
        stops
    }

    /// The `PATH=VALUE` of the `--set` that moves it to `stop`.
    pub(super) fn assignment(&self, stop: &Stop) -> String {
        let is_bare = |word: &str| word.parse::<Value>().is_err() && !word.starts_with(['[', '{']);
        match &stop.value {
            case if self.is_case() => format!("case=[{case}]"),
            Value::String(word) if is_bare(word) => format!("{}={word}", self.path),
            value => format!("{}={value}", self.path),
        }
    }
}

/// A comma counts only between thousands, so that `1,5` is not read as 15.
fn number(text: &str) -> Option<f64> {
    let grouped = text.split('.').next()?.split(',').skip(1).all(|group| group.len() == 3);
    let number: f64 = text.replace(',', "").parse().ok()?;
    (grouped && !text.starts_with("0,") && number.is_finite()).then_some(number)
}
