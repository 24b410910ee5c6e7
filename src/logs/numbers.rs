//! Numbers as programs and spreadsheets write them.

/// What a file's separator says about a lone comma or point in a number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Locale {
    /// JSON or commas: a point is decimal.
    #[default]
    Point,
    /// Semicolons: a spreadsheet chooses them where the comma is decimal.
    Comma,
    /// Tabs or bars.
    Unknown,
}

/// Why a value cannot be read, as it follows the value.
pub(super) type Problem = &'static str;

pub(super) const NOT_A_NUMBER: Problem = "is not a number";
pub(super) const AMBIGUOUS: Problem =
    "could have a decimal or a thousands separator; save the file without thousands separators";

/// More than any row of a usage export sums, and exact as a float.
const MAX_COUNT: u64 = 10_000_000_000_000;

/// A count of tokens or calls. Azure's are lists, which are summed; an empty list is unknown.
#[inline]
pub(super) fn count(text: &str, locale: Locale) -> Result<Option<u64>, Problem> {
    match text.parse() {
        Ok(count) if count <= MAX_COUNT => Ok(Some(count)),
        _ => spelt_count(text, locale),
    }
}

fn spelt_count(text: &str, locale: Locale) -> Result<Option<u64>, Problem> {
    let count = match text.strip_prefix('[').and_then(|list| list.strip_suffix(']')).map(str::trim) {
        Some("" | "null") => return Ok(None),
        Some(list) => list.split(',').map(|item| plain(item.trim_ascii())).sum::<Result<_, _>>()?,
        None if is_grouped(text) && (locale == Locale::Comma || !text.contains('.')) => digits(text)?,
        None => decimal(text, locale, false)?,
    };
    if count.fract() != 0.0 || count < 0.0 {
        return Err("is not a whole number, 0 or more");
    }
    if count > MAX_COUNT as f64 { Err("is over the limit of 10 trillion") } else { Ok(Some(count as u64)) }
}

/// A number that may have a fraction. Thousands are likely in a `large` one, such as milliseconds.
pub(super) fn decimal(text: &str, locale: Locale, large: bool) -> Result<f64, Problem> {
    if let (Locale::Point, Ok(number)) = (locale, plain(text)) {
        return Ok(number);
    }
    let lone = text.bytes().filter(|byte| !byte.is_ascii_digit()).count() == 1;
    if lone && is_grouped(text) {
        match (text.contains('.'), text.contains(','), locale) {
            (true, _, Locale::Comma) if large => return Err(AMBIGUOUS),
            (_, true, Locale::Unknown) => return Err(AMBIGUOUS),
            (true, _, _) | (_, true, Locale::Comma) => {}
            _ => return digits(text),
        }
    } else if is_grouped(text) {
        return digits(text);
    }
    plain(text).or_else(|_| {
        let (whole, fraction) = text.rsplit_once(['.', ',']).ok_or(NOT_A_NUMBER)?;
        let whole = if is_grouped(whole) { digits(whole)?.to_string() } else { whole.to_owned() };
        plain(&format!("{whole}.{fraction}"))
    })
}

fn plain(text: &str) -> Result<f64, Problem> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or(NOT_A_NUMBER)
}

fn digits(text: &str) -> Result<f64, Problem> {
    plain(&text.chars().filter(char::is_ascii_digit).collect::<String>())
}

/// Digits in threes with one kind of separator: `6,687`, `1.200.000`, `5 000`.
fn is_grouped(text: &str) -> bool {
    let Some(separator) = text.chars().find(|c| !c.is_ascii_digit()) else { return false };
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let mut groups = text.split(separator);
    ",. '’_\u{a0}\u{202f}".contains(separator)
        && groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'))
        && groups.all(|group| group.len() == 3 && is_digits(group))
}

/// How programs and people write that there is no value.
#[inline]
pub(super) fn is_blank(text: &str) -> bool {
    text.is_empty()
        || (text.len() <= 4
            && !text.as_bytes()[0].is_ascii_digit()
            && ["null", "none", "nan", "nat", "na", "n/a", "#n/a", "<na>", "-", "\\N"]
                .iter()
                .any(|word| word.eq_ignore_ascii_case(text)))
}
