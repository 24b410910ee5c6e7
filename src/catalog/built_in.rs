//! The files that are built into the binary, and the names that lead to them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use include_dir::{Dir, File, include_dir};
use regex_lite::Regex;
use serde::Serialize;
use toml::{Table, Value};

use crate::document::Document;
use crate::{Error, Result};

static MODELS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/models");

/// What a catalogue file describes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A model: its caching rules, prices and capacity.
    Model,
    /// A fleet: the provider's machines.
    Fleet,
    /// A provider: its routing, limits, deployment types and API.
    Provider,
}

/// A built-in file, for `prefixsim list`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Listing {
    /// The name to use it by.
    pub name: String,
    /// What it is, in a line.
    pub about: String,
}

impl Listing {
    /// The TOML files in `folder` by name, each with the text of its field `about_field`.
    pub(crate) fn of(folder: &Dir<'_>, about_field: &str) -> Vec<Self> {
        let listing = |file| {
            let about = parse(file).get(about_field)?.as_str()?.to_owned();
            Some(Self { name: stem(file).to_owned(), about })
        };
        let mut listings: Vec<Self> = folder.files().filter_map(listing).collect();
        listings.sort_by(|a, b| a.name.cmp(&b.name));
        listings
    }
}

impl Kind {
    /// The built-in files of this kind.
    pub fn built_in(self) -> Vec<Listing> {
        Listing::of(self.folder(), "about")
    }

    fn folder(self) -> &'static Dir<'static> {
        let inside = |name| MODELS.get_dir(name).expect("the folder is built in");
        match self {
            Self::Model => &MODELS,
            Self::Fleet => inside("fleets"),
            Self::Provider => inside("providers"),
        }
    }

    /// The names of its built-in files.
    pub(super) fn names(self) -> impl Iterator<Item = &'static str> {
        self.folder().files().map(stem)
    }

    /// The built-in file that `name` means.
    pub(super) fn find(self, name: &str) -> Result<Document> {
        let lower = name.trim().to_lowercase();
        let known = if self == Self::Model { built_in_name(name) } else { Some(&*lower) };
        let file = self.folder().files().find(|file| Some(stem(file)) == known);
        file.map(document).ok_or_else(|| {
            let unknown = |kind| {
                Error::new(format!("`{name}` is not a built-in {kind}, nor a path that ends in .toml"))
            };
            match self {
                Self::Model => unknown("model").help(model_suggestion(name)),
                Self::Fleet => unknown("fleet").suggest(name, self.names()),
                Self::Provider => unknown("provider").suggest(name, self.names()),
            }
        })
    }
}

/// A file of `models/rules/`, which models extend.
pub(super) fn rules(name: &str) -> Option<Document> {
    MODELS.get_file(format!("rules/{}.toml", name.trim().to_lowercase())).map(document)
}

/// A template of `models/recipes/`.
pub(crate) fn template(name: &str) -> Option<&'static str> {
    MODELS.get_file(format!("recipes/{name}"))?.contents_utf8()
}

fn stem<'a>(file: &File<'a>) -> &'a str {
    file.path().file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

fn parse(file: &File<'_>) -> Table {
    file.contents_utf8().and_then(|text| text.parse().ok()).unwrap_or_default()
}

fn document(file: &File<'_>) -> Document {
    let text = file.contents_utf8().unwrap_or_default().to_owned();
    Document { name: format!("models/{}", file.path().display()), text }
}

/// Whether `name` means a file of the user's. A slash alone does not, since gateways write
/// `openai/gpt-5.2`.
pub(crate) fn is_path(name: &str) -> bool {
    name.to_lowercase().ends_with(".toml") || name.starts_with(['.', '/']) || name.contains('\\')
}

/// The built-in model that an API, a gateway or a log calls `name`.
///
/// ```
/// use prefixsim::catalog::built_in_name;
///
/// assert_eq!(built_in_name("openai/gpt-5.2-20251211"), Some("gpt-5.2"));
/// assert_eq!(built_in_name("us.anthropic.claude-opus-4-5-20251101-v1:0"), Some("claude-opus-4-5"));
/// assert_eq!(built_in_name("gpt-5.2-mini"), None);
/// ```
pub fn built_in_name(name: &str) -> Option<&'static str> {
    static SPELLINGS: LazyLock<BTreeMap<String, &'static str>> = LazyLock::new(|| {
        let mut spellings = BTreeMap::new();
        for file in MODELS.files() {
            let table = parse(file);
            let aliases = table.get("aliases").and_then(Value::as_array).into_iter().flatten();
            let names = aliases.filter_map(Value::as_str).chain([stem(file)]);
            spellings.extend(names.map(|name| (bare(name), stem(file))));
        }
        spellings
    });
    let exact = Kind::Model.names().find(|&known| known == name);
    exact.or_else(|| SPELLINGS.get(&bare(name)).copied().filter(|_| !is_path(name)))
}

/// A model's name without its gateway, region, vendor, date or version, and with hyphens for dots.
fn bare(name: &str) -> String {
    static DECORATION: LazyLock<Regex> = LazyLock::new(|| {
        let before = r"^(.*/|[a-z_-]+:)?([a-z-]+\.)*";
        let after = r"(-20\d\d-?\d\d-?\d\d|-latest)?(-v\d+(:\d+)?|@\w+)?(\[\w+\])?$";
        Regex::new(&format!("{before}(?<name>.+?){after}")).expect("the pattern is valid")
    });
    let lower = name.trim().to_lowercase();
    DECORATION.captures(&lower).map_or_else(String::new, |parts| parts["name"].replace('.', "-"))
}

/// Another version or size of a model may cache by other rules, so only a slip of spelling is mended.
fn model_suggestion(name: &str) -> String {
    let typed: String = bare(name).chars().take(100).collect();
    let digits = |name: &str| name.chars().filter(char::is_ascii_digit).collect::<String>();
    let distance = |known: &&str| strsim::osa_distance(&typed, &bare(known));
    let nearest = Kind::Model.names().filter(|known| digits(known) == digits(&typed)).min_by_key(distance);
    match nearest.filter(|known| distance(known) <= 2) {
        Some(known) => format!("did you mean `{known}`?"),
        None => "`prefixsim list` names the built-in models; another needs a model file of its own".into(),
    }
}
