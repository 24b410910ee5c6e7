//! A query string's names and values, which anyone may have written.

use crate::{Error, Result};

const MOST_SETTINGS: usize = 80;
const LONGEST_TEXT: usize = 4000;

#[derive(Clone)]
pub(super) struct Settings(Vec<(String, String)>);

impl Settings {
    pub(super) fn new(pairs: Vec<(String, String)>) -> Result<Self> {
        let longest = pairs.iter().map(|(name, text)| name.len().max(text.len())).max();
        if pairs.len() > MOST_SETTINGS || longest > Some(LONGEST_TEXT) {
            let limits = format!("{MOST_SETTINGS} settings of {LONGEST_TEXT} characters each");
            return Err(Error::new(format!("the address is too long: the limit is {limits}")));
        }
        Ok(Self(pairs))
    }

    pub(super) fn parse(query: &str) -> Result<Self> {
        Self::new(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    pub(super) fn pairs(&self) -> &[(String, String)] {
        &self.0
    }

    /// The same, but for the text of one setting, or without it.
    pub(super) fn with(&self, name: &str, text: Option<String>) -> Self {
        let others = self.0.iter().filter(|pair| pair.0 != name).cloned();
        Self(others.chain(text.map(|text| (name.to_owned(), text))).collect())
    }

    /// Removes a setting. If it is given twice, the last counts.
    pub(super) fn take(&mut self, name: &str) -> Option<String> {
        self.0.extract_if(.., |pair| pair.0 == name).last().map(|(_, text)| text)
    }

    /// Refuses what nothing has taken.
    pub(super) fn finish(self, known: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        let Some((name, _)) = self.0.first() else { return Ok(()) };
        Err(Error::new(format!("there is no control `{name}` here")).suggest(name, known))
    }
}
