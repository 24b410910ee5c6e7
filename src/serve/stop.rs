//! The values of a control, and how typed text becomes one.
//!
//! Text from a request only ever picks a stop or spells a number or a duration, so it cannot name a file.

use serde::Serialize;
use toml::Value;

use crate::report::format;
use crate::units::Time;
use crate::{Error, Result};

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
    /// None leaves each workload its own value.
    #[serde(skip)]
    pub value: Option<Value>,
}

impl Stop {
    pub(super) fn new(value: impl Into<Value>) -> Self {
        let value = match value.into() {
            Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => (number as i64).into(),
            value => value,
        };
        let id = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        // A number that was worked out, such as the mean rate under a peak, has more digits than anyone types.
        let is_long = id.split_once('.').is_some_and(|(_, decimals)| decimals.len() > 6);
        let label = match value.as_float().filter(|number| is_long && *number > 0.001) {
            Some(number) => format::Unit::Number.format(number),
            None => format::value(&serde_json::to_value(&value).unwrap_or_default()),
        };
        Self { id, label, value: Some(value) }
    }

    pub(super) fn all(values: impl IntoIterator<Item = impl Into<Value>>) -> Vec<Self> {
        values.into_iter().map(Self::new).collect()
    }

    /// The value of a control whose workloads differ.
    pub(super) fn mixed() -> Self {
        Self { id: String::new(), label: "each its own".into(), value: None }
    }

    /// Where it stands on a slider. A word such as `auto` stands last.
    pub(super) fn size(&self) -> f64 {
        let Some(value) = &self.value else { return f64::NEG_INFINITY };
        match ["median", "mean", "min"].iter().find_map(|field| value.get(field)).unwrap_or(value) {
            Value::Integer(number) => *number as f64,
            Value::Float(number) => *number,
            other => other.as_str().and_then(|text| text.parse().ok()).map_or(f64::INFINITY, Time::secs),
        }
    }
}

impl Scale {
    /// The scale that suits the values of an axis.
    pub(super) fn of(stops: &[Stop]) -> Self {
        let values = || stops.iter().filter_map(|stop| stop.value.as_ref());
        if values().all(|value| value.is_integer() || value.is_float()) {
            Self::Number
        } else if values().all(Value::is_str) && stops.iter().all(|stop| stop.size().is_finite()) {
            Self::Duration
        } else {
            Self::Names
        }
    }

    /// The stop that `text` names, or else the number or duration that it spells.
    pub(super) fn read(self, text: &str, stops: &[Stop]) -> Result<Stop> {
        let named = |text: &str| stops.iter().find(|stop| stop.id == text || stop.label == text);
        match (named(text).or(named(text.trim())), self) {
            (Some(stop), _) => Ok(stop.clone()),
            (None, Self::Number) => number(text.trim()).map(Stop::new).ok_or_else(|| {
                Error::new(format!("`{text}` is not a number")).help("write it like 84, 0.5, 6,600 or 6k")
            }),
            (None, Self::Duration) => {
                text.trim().parse::<Time>().map(|time| Stop::new(time.to_string())).map_err(Error::new)
            }
            (None, Self::Names) => Err(Error::new(format!("`{text}` is not on offer"))
                .suggest(text, stops.iter().map(|stop| &stop.id))),
        }
    }
}

/// Reads `84`, `6,600`, `6_600`, `6k` and `1.2M`. A comma counts only between thousands, so that `1,5` is
/// not read as 15.
fn number(text: &str) -> Option<f64> {
    let (digits, exponent) = match text.strip_suffix(['k', 'K']) {
        Some(digits) => (digits, "e3"),
        None => text.strip_suffix(['m', 'M']).map_or((text, ""), |digits| (digits, "e6")),
    };
    let digits = digits.trim_end();
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let is_grouped = whole.split(',').skip(1).all(|group| group.len() == 3) && !fraction.contains(',');
    let number: f64 = (digits.replace([',', '_'], "") + exponent).parse().ok()?;
    (is_grouped && !digits.starts_with("0,") && number.is_finite()).then_some(number)
}
