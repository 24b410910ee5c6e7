//! The one error type: where, why, and how to fix it.

use std::fmt::{self, Display};
use std::path::Path;

/// The result of anything that reads users' input.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Bad input, or a file that cannot be read or written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    /// A file and line, or a flag.
    pub place: Option<String>,
    /// The dotted path of the field at fault, from which the place is found.
    pub field: Option<String>,
    /// The cause.
    pub message: String,
    /// The fix.
    pub help: Option<String>,
}

impl Error {
    /// An error with a cause, and as yet no place or fix.
    pub fn new(message: impl Display) -> Self {
        Self { place: None, field: None, message: message.to_string(), help: None }
    }

    /// An error about the field at a dotted path.
    pub fn field(path: impl Display, message: impl Display) -> Self {
        Self { field: Some(path.to_string()), ..Self::new(message) }
    }

    /// A file that could not be read or written; `action` is the verb.
    pub fn io(action: &str, path: &Path, cause: impl Display) -> Self {
        Self::new(format!("cannot {action} {}: {cause}", path.display()))
    }

    /// Names the place, unless a more exact one is already known.
    pub fn at(mut self, place: impl Display) -> Self {
        self.place.get_or_insert_with(|| place.to_string());
        self
    }

    /// Says how to fix it.
    pub fn help(mut self, help: impl Display) -> Self {
        self.help = Some(help.to_string());
        self
    }

    /// Suggests the choice nearest to what was typed, or else lists them all.
    pub fn suggest<S: AsRef<str>>(self, typed: &str, choices: impl IntoIterator<Item = S>) -> Self {
        self.help(suggestion(typed, choices))
    }
}

pub(crate) fn suggestion<S: AsRef<str>>(typed: &str, choices: impl IntoIterator<Item = S>) -> String {
    let choices: Vec<String> = choices.into_iter().map(|choice| choice.as_ref().to_owned()).collect();
    let typed: String = typed.to_lowercase().chars().take(100).collect();
    // Jaro-Winkler misses a swap of two letters in a short word.
    let likeness = |choice: &str| {
        let choice = choice.to_lowercase();
        strsim::jaro_winkler(&typed, &choice) + f64::from(strsim::osa_distance(&typed, &choice) <= 1)
    };
    match choices.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) > 0.8 => format!("did you mean `{nearest}`?"),
        _ => format!("the choices are {}", choices.join(", ")),
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for context in [&self.place, &self.field].into_iter().flatten() {
            write!(f, "{context}: ")?;
        }
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "\n  help: {help}"))
    }
}

impl std::error::Error for Error {}
