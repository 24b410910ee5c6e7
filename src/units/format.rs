//! Numbers and names as a reader wants them.

use serde_json::Value;

/// What a number measures, and so how it is written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Unit {
    /// A count or a rate: `6,600`, `0.25`.
    #[default]
    Number,
    /// A share of one: `96.2%`.
    Share,
    /// A latency in seconds: `2.51 s`.
    Seconds,
    /// A longer span, given in seconds: `17 min`, `6 h`.
    Duration,
    /// US dollars: `$5,240`.
    Usd,
    /// A moment in UTC, given in seconds since 1970: `29 Dec 14:00`.
    Date,
}

impl Unit {
    /// To about three digits.
    pub fn format(self, value: f64) -> String {
        match self {
            _ if !value.is_finite() => "-".into(),
            Self::Date => date(value, "%-d %b %H:%M"),
            _ if value < 0.0 => format!("-{}", self.format(-value)),
            Self::Number => trimmed(value, decimals(value)),
            Self::Share if value > 0.0 && value < 0.0005 => "<0.1%".into(),
            Self::Share => format!("{}%", grouped(value * 100.0, 1)),
            Self::Seconds => {
                format!("{} s", grouped(value, decimals(value).min(if value < 0.1 { 3 } else { 2 })))
            }
            Self::Duration => {
                let (size, name) = if value == 3600.0 { (value, "h") } else { time_unit(value) };
                format!("{} {name}", trimmed(value / size, decimals(value / size).saturating_sub(1)))
            }
            Self::Usd if value >= 100.0 || value == 0.0 => format!("${}", grouped(value, 0)),
            Self::Usd => format!("${}", grouped(value, decimals(value).max(2))),
        }
    }

    /// Two values with the unit written once, or one value if they read the same.
    pub fn range(self, low: f64, high: f64) -> String {
        let (low, high) = (self.format(low), self.format(high));
        match self {
            _ if low == high => low,
            Self::Share | Self::Seconds => format!("{}–{high}", low.trim_end_matches(['%', 's', ' '])),
            _ => format!("{low}–{high}"),
        }
    }
}

/// Seconds since 1970 in a `strftime` pattern, in UTC.
pub(crate) fn date(seconds: f64, pattern: &str) -> String {
    let moment = jiff::Timestamp::from_second(seconds.round() as i64);
    moment.map_or("-".into(), |moment| moment.strftime(pattern).to_string())
}

/// The seconds in the unit that suits a span, and its name.
pub(crate) fn time_unit(seconds: f64) -> (f64, &'static str) {
    let units = [(172_800.0, 86_400.0, "d"), (7200.0, 3600.0, "h"), (120.0, 60.0, "min")];
    units.iter().find(|(least, ..)| seconds >= *least).map_or((1.0, "s"), |&(_, size, name)| (size, name))
}

/// The decimals that give three significant digits.
fn decimals(value: f64) -> usize {
    if value == 0.0 { 2 } else { (2.0 - (value.abs() * 1.0005).log10().floor()).clamp(0.0, 6.0) as usize }
}

/// With commas between thousands.
fn grouped(value: f64, decimals: usize) -> String {
    let mut text = format!("{value:.decimals$}");
    let mut at = text.find('.').unwrap_or(text.len());
    while at > 3 + usize::from(value < 0.0) {
        at -= 3;
        text.insert(at, ',');
    }
    text
}

/// With at most so many decimals, and no trailing zeros.
pub(crate) fn trimmed(value: f64, decimals: usize) -> String {
    let text = grouped(value, decimals);
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').to_owned() }
}

/// A setting's value: `24h`, `6,600`, `prefix + last`, `median 10s, p95 7m`.
pub fn value(setting: &Value) -> String {
    match setting {
        Value::Null => "none".into(),
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) => trimmed(number.as_f64().unwrap_or_default(), 9),
        Value::String(text) => one_line(text),
        Value::Array(items) if items.is_empty() => "none".into(),
        Value::Array(items) => items.iter().map(value).collect::<Vec<_>>().join(" + "),
        Value::Object(fields) if fields.is_empty() => "none".into(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, field)| format!("{} {}", one_line(name), value(field)));
            fields.collect::<Vec<_>>().join(", ")
        }
    }
}

/// `1 trial`, `200 trials`.
pub fn count(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as f64, 0), if count == 1 { "" } else { "s" })
}

/// `a`, `a and b`, `a, b and c`.
pub fn list(items: &[String]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => items.concat(),
    }
}

/// Each text once, in the order first seen.
pub(crate) fn distinct(texts: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut seen = rustc_hash::FxHashSet::default();
    texts.into_iter().filter(|text| seen.insert(text.clone())).collect()
}

/// With a capital first letter.
pub(crate) fn capitalised(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// A provider as it writes its own name: `Azure`, `OpenAI`.
pub fn provider(name: &str) -> String {
    if name == "openai" { "OpenAI".into() } else { capitalised(name) }
}

/// A deployment type as the vendor writes it: `Data Zone Provisioned`.
pub fn deployment_type(name: &str) -> String {
    name.split('_').map(capitalised).collect::<Vec<_>>().join(" ")
}

/// The space at which no line breaks.
pub(crate) const TIE: &str = "\u{a0}";

/// Ties each number to the short word after it, so that `17 min` stays on one line.
pub(crate) fn tie_units(text: &str) -> String {
    let words: Vec<&str> = text.split(' ').collect();
    let is_unit = |word: &str| {
        ["s", "min", "h", "d", "RPM", "PTUs", "slot", "slots"]
            .contains(&word.trim_end_matches(['.', ',', ':', ';']))
    };
    let joints = words.windows(2).flat_map(|pair| {
        [if pair[0].ends_with(|c: char| c.is_ascii_digit()) && is_unit(pair[1]) { TIE } else { " " }, pair[1]]
    });
    [words[0]].into_iter().chain(joints).collect()
}

/// Without the characters that would steer a terminal or that XML forbids.
pub(crate) fn one_line(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}
