//! Imports flow one way, between modules and between the files of one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// Each module may import only from those before it.
const ORDER: &[&str] = &[
    "error", "text", "memory", "units", "result", "document", "catalog", "logs", "trace", "scenario",
    "workload", "engine", "stats", "sweep", "compare", "fit", "check", "plan", "replay", "report", "serve",
    "cli",
];
/// Commands that are neighbours in that order, and still share nothing.
const APART: [(&str, &str); 2] = [("replay", "plan"), ("replay", "check")];

/// Each source file under `src`, with its code less its comments.
fn sources() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        let code: Vec<&str> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        (path.strip_prefix(&root).unwrap().with_extension(""), code.join("\n"))
    };
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).map(read).collect()
}

/// The modules that `code` names after `root::`, alone or in braces.
fn named_after(root: &str, code: &str) -> BTreeSet<String> {
    let paths = Regex::new(&format!(r"(?:^|[^:\w]){root}::(\w+|\{{[^;]*\}})")).unwrap();
    let first_names = Regex::new(r"(?:^\{?|,)\s*([a-z_]+)\b").unwrap();
    let inner_braces = Regex::new(r"::\{[^{}]*\}").unwrap();
    let mut names = BTreeSet::new();
    for path in paths.captures_iter(code) {
        let list = inner_braces.replace_all(&path[1], "");
        names.extend(first_names.captures_iter(&list).map(|name| name[1].to_owned()));
    }
    names
}

#[test]
fn no_module_imports_from_a_later_one() {
    let place = |module: &str| ORDER.iter().position(|known| *known == module);
    let mut faults = Vec::new();
    for (path, code) in sources() {
        let module = path.iter().next().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let own = place(module).unwrap_or_else(|| panic!("`{module}` has no place in the order"));
        for used in named_after("crate", &code) {
            if place(&used).is_some_and(|used| used > own) || APART.contains(&(module, &used)) {
                faults.push(format!("{} imports {used}", path.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_files_of_a_module_import_in_no_circle() {
    let mut imports: BTreeMap<PathBuf, BTreeSet<PathBuf>> = BTreeMap::new();
    for (path, code) in sources() {
        let file = if path.ends_with("mod") { path.parent().unwrap() } else { &path };
        let siblings = named_after("super", &code).into_iter().map(|name| file.with_file_name(name));
        imports.entry(file.to_owned()).or_default().extend(siblings.filter(|sibling| sibling != file));
    }
    assert!(imports[Path::new("engine/provider")].contains(Path::new("engine/cache")));
    // A file is in no circle once all that it imports, or all that import it, are known to be in none.
    loop {
        let left = imports.clone();
        imports.retain(|file, used| {
            used.iter().any(|used| left.contains_key(used))
                && left.values().any(|theirs| theirs.contains(file))
        });
        if imports.len() == left.len() {
            break;
        }
    }
    assert!(imports.is_empty(), "{:#?}", imports.keys());
}
