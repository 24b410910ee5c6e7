//! Quantities that vary from one request to the next.

use std::borrow::Cow;
use std::f64::consts::SQRT_2;

use rand::{Rng, RngExt};
use rand_distr::{Distribution, Exp1, LogNormal};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use statrs::function::erf::erfc;

use super::Time;
use super::spelling::ScalarOr;
use super::time::nearest_whole;

/// The standard normal distribution's 95th percentile.
const Z95: f64 = 1.644_853_626_951_472_2;
const LARGEST: f64 = 1e9;
/// The most that a p95 may exceed its median by. Beyond it the mean is all outliers.
const WIDEST: f64 = 1000.0;

/// What a [`Quantity`] can measure: a count (`f64`) or a [`Time`].
pub trait Amount: Copy {
    /// The count, or the seconds.
    fn number(self) -> f64;
}

impl Amount for f64 {
    fn number(self) -> f64 {
        self
    }
}

impl Amount for Time {
    fn number(self) -> f64 {
        self.secs()
    }
}

/// A constant, `{ min, max }` (uniform), `{ median, p95 }` (log-normal) or `{ mean }` (exponential).
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Quantity<T> {
    written: Written<T>,
    law: Law,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(untagged)]
enum Written<T> {
    Constant(T),
    Uniform { min: T, max: T },
    LogNormal { median: T, p95: T },
    Exponential { mean: T },
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Law {
    Constant(f64),
    Uniform { min: f64, width: f64 },
    LogNormal { mu: f64, sigma: f64, sampler: LogNormal<f64> },
    Exponential { mean: f64 },
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Parameters<T> {
    min: Option<T>,
    max: Option<T>,
    median: Option<T>,
    p95: Option<T>,
    mean: Option<T>,
}

impl<T: Amount> Quantity<T> {
    /// A quantity that does not vary.
    pub fn constant(value: T) -> Self {
        Self { written: Written::Constant(value), law: Law::Constant(value.number()) }
    }

    fn new(written: Written<T>) -> Result<Self, String> {
        let bounded = |value: T| match value.number() {
            number if (0.0..=LARGEST).contains(&number) => Ok(number),
            number => Err(format!("{number} is not between 0 and {LARGEST}")),
        };
        let law = match written {
            Written::Constant(value) => Law::Constant(bounded(value)?),
            Written::Exponential { mean } => Law::Exponential { mean: bounded(mean)? },
            Written::Uniform { min, max } => match (bounded(min)?, bounded(max)?) {
                (min, max) if min > max => return Err("`min` is above `max`".into()),
                (min, max) => Law::Uniform { min, width: max - min },
            },
            Written::LogNormal { median, p95 } => match (bounded(median)?, bounded(p95)?) {
                (median, p95) if median == p95 => Law::Constant(median),
                (median, p95) if p95 < median => return Err("`p95` is below `median`".into()),
                (median, p95) if p95 > WIDEST * median => {
                    return Err(format!("`p95` is over {WIDEST} times `median`"));
                }
                (median, p95) => {
                    let (mu, sigma) = (median.ln(), (p95 / median).ln() / Z95);
                    Law::LogNormal {
                        mu,
                        sigma,
                        sampler: LogNormal::new(mu, sigma).map_err(|e| e.to_string())?,
                    }
                }
            },
        };
        Ok(Self { written, law })
    }

    /// One draw, as a count or in seconds.
    #[inline(always)]
    pub(crate) fn draw(&self, mut stream: impl Rng) -> f64 {
        match self.law {
            Law::Constant(value) => value,
            Law::Uniform { min, width } => min + width * stream.random::<f64>(),
            Law::LogNormal { sampler, .. } => sampler.sample(&mut stream),
            Law::Exponential { mean } => mean * stream.sample::<f64, _>(Exp1),
        }
    }

    /// The mean, as a count or in seconds.
    pub fn mean(&self) -> f64 {
        match self.law {
            Law::Constant(mean) | Law::Exponential { mean } => mean,
            Law::Uniform { min, width } => min + width / 2.0,
            Law::LogNormal { mu, sigma, .. } => (mu + sigma * sigma / 2.0).exp(),
        }
    }

    /// The mean of a draw that is picked in proportion to its size, as the span around a given moment is.
    pub(crate) fn length_biased_mean(&self) -> f64 {
        match self.law {
            Law::Constant(value) | Law::Uniform { min: value, width: 0.0 } => value,
            Law::Uniform { width, .. } => self.mean() + width * width / 12.0 / self.mean(),
            Law::LogNormal { sigma, .. } => self.mean() * (sigma * sigma).exp(),
            Law::Exponential { mean } => 2.0 * mean,
        }
    }

    /// One such draw.
    pub(crate) fn draw_length_biased(&self, mut stream: impl Rng) -> f64 {
        match self.law {
            Law::Constant(value) => value,
            Law::Uniform { min, width } => {
                (min * min + width * (2.0 * min + width) * stream.random::<f64>()).sqrt()
            }
            Law::LogNormal { sigma, .. } => self.draw(stream) * (sigma * sigma).exp(),
            Law::Exponential { .. } => self.draw(&mut stream) + self.draw(&mut stream),
        }
    }

    /// The probability of a draw of at least `bound`, which is above zero.
    pub fn share_from(&self, bound: f64) -> f64 {
        match self.law {
            Law::Constant(value) | Law::Uniform { min: value, width: 0.0 } => f64::from(value >= bound),
            Law::Uniform { min, width } => ((min + width - bound) / width).clamp(0.0, 1.0),
            Law::LogNormal { mu, sigma, .. } => erfc((bound.ln() - mu) / (sigma * SQRT_2)) / 2.0,
            Law::Exponential { mean } => (-bound / mean).exp(),
        }
    }
}

impl Quantity<f64> {
    /// One draw, to the nearest whole number.
    #[inline(always)]
    pub(crate) fn draw_count(&self, stream: impl Rng) -> u32 {
        // The nudge sends a half up, and not to the even side.
        nearest_whole(self.draw(stream) + 1e-9, u32::MAX.into()) as u32
    }
}

impl Quantity<Time> {
    /// One draw.
    #[inline(always)]
    pub(crate) fn draw_time(&self, stream: impl Rng) -> Time {
        Time::span(self.draw(stream))
    }
}

impl<T: Serialize> Serialize for Quantity<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.written.serialize(serializer)
    }
}

impl<'de, T: Amount + Deserialize<'de>> Deserialize<'de> for Quantity<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = match ScalarOr::<Parameters<T>>::deserialize(deserializer)? {
            ScalarOr::Scalar(value) => {
                Written::Constant(T::deserialize(value).map_err(|error| Error::custom(error.message()))?)
            }
            ScalarOr::Table(table) => match (table.min, table.max, table.median, table.p95, table.mean) {
                (Some(min), Some(max), None, None, None) => Written::Uniform { min, max },
                (None, None, Some(median), Some(p95), None) => Written::LogNormal { median, p95 },
                (None, None, None, None, Some(mean)) => Written::Exponential { mean },
                _ => {
                    return Err(Error::custom("write a constant, { min, max }, { median, p95 } or { mean }"));
                }
            },
        };
        Self::new(written).map_err(Error::custom)
    }
}

impl<T: JsonSchema> JsonSchema for Quantity<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Varying_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A constant, { min, max } (uniform), { median, p95 } (log-normal) or { mean } (exponential).",
            "anyOf": [generator.subschema_for::<T>(), generator.subschema_for::<Parameters<T>>()],
        })
    }
}
