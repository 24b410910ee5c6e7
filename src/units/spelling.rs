//! How durations, and values with a keyword such as `"none"`, are written.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Time;

/// The longest duration that can be written.
const LONGEST: Time = Time(3660 * Time::DAY.0);

impl FromStr for Time {
    type Err = String;

    /// Reads `90s`, `5m`, `1h 30m`, `7d` or a plain number of seconds.
    fn from_str(text: &str) -> Result<Self, String> {
        // In lower case, because humantime reads `5M` as months.
        let spelled = || humantime::parse_duration(&text.to_lowercase()).ok().map(|span| span.as_secs_f64());
        match text.trim().parse::<f64>().ok().or_else(spelled) {
            Some(seconds) if (0.0..=LONGEST.secs()).contains(&seconds) => Ok(Self::from_secs(seconds)),
            Some(_) => Err(format!("`{text}` is not a duration between 0 and {LONGEST}")),
            None => {
                Err(format!("`{text}` is not a duration; write it like \"1.5s\", \"5m\", \"6h\" or \"7d\""))
            }
        }
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse).map_err(Error::custom)
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "description": "Such as \"1.5s\", \"5m\", \"6h\" or \"7d\"; a number is seconds.", "type": ["string", "number"] })
    }
}

/// A single value or a table. Unlike an untagged enum, it keeps errors pointing at the table's key.
pub(super) enum ScalarOr<T> {
    Scalar(toml::Value),
    Table(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ScalarOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScalarOrVisitor(PhantomData))
    }
}

struct ScalarOrVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ScalarOrVisitor<T> {
    type Value = ScalarOr<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, a string or a table")
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self::Value, E> {
        Ok(ScalarOr::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Self::Value, E> {
        Ok(ScalarOr::Scalar(i64::try_from(value).map_or((value as f64).into(), Into::into)))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self::Value, E> {
        Ok(ScalarOr::Scalar(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Self::Value, E> {
        Ok(ScalarOr::Scalar(value.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(ScalarOr::Table)
    }
}

macro_rules! value_or_word {
    ($(#[$meta:meta])* $name:ident, $variant:ident = $word:literal) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
        pub enum $name<T> {
            #[doc = concat!("Written `\"", $word, "\"`.")]
            #[default]
            $variant,
            /// A value.
            Is(T),
        }

        impl<T> $name<T> {
            /// The value, unless the keyword stands in its place.
            #[inline]
            pub fn get(&self) -> Option<&T> {
                match self {
                    Self::$variant => None,
                    Self::Is(value) => Some(value),
                }
            }
        }

        impl<T: Serialize> Serialize for $name<T> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match self {
                    Self::$variant => serializer.serialize_str($word),
                    Self::Is(value) => value.serialize(serializer),
                }
            }
        }

        impl<'de, T: Deserialize<'de>> Deserialize<'de> for $name<T> {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match ScalarOr::deserialize(deserializer)? {
                    ScalarOr::Table(value) => Ok(Self::Is(value)),
                    ScalarOr::Scalar(toml::Value::String(word)) if word.eq_ignore_ascii_case($word) => Ok(Self::$variant),
                    ScalarOr::Scalar(value) => T::deserialize(value)
                        .map(Self::Is)
                        .map_err(|error| Error::custom(format!("{}, or \"{}\"", error.message(), $word))),
                }
            }
        }

        impl<T: JsonSchema> JsonSchema for $name<T> {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                format!("{}_or_{}", T::schema_name(), $word).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                json_schema!({ "anyOf": [generator.subschema_for::<T>(), { "const": $word }] })
            }
        }
    };
}

value_or_word!(/** A limit or a mechanism that can be switched off. */ Limit, None = "none");
value_or_word!(/** Tokens a second. */ Speed, Instant = "instant");
value_or_word!(/** A machine's slots. */ Slots, Tight = "tight");
value_or_word!(/** A count that can be left to the rule of thumb. */ Auto, Auto = "auto");

impl Limit<Time> {
    /// The limit, or [`Time::NEVER`].
    #[inline]
    pub fn or_never(&self) -> Time {
        self.get().copied().unwrap_or(Time::NEVER)
    }
}

impl Speed<f64> {
    /// The seconds that one token takes.
    pub fn seconds_per_token(&self) -> f64 {
        self.get().map_or(0.0, |speed| 1.0 / speed)
    }
}
