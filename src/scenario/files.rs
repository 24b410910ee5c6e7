//! The models, providers, fleets and traces that a scenario names, each read once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use toml::{Table, Value};

use crate::catalog::{Kind, Model, Profile, Provider, Sourced, is_path};
use crate::trace::{Trace, TraceOptions};
use crate::{Error, Result};

type Memo<K, V> = Arc<Mutex<BTreeMap<K, Arc<V>>>>;

#[derive(Debug, Clone, Default)]
pub(super) struct Files {
    /// Where relative paths start.
    pub folder: PathBuf,
    pub forbidden: bool,
    pub provided: BTreeMap<String, Arc<Trace>>,
    models: Memo<(String, Option<Provider>), Model>,
    fleets: Memo<String, Profile>,
    traces: Memo<(PathBuf, TraceOptions, u64), Trace>,
}

impl Files {
    pub(super) fn model(&self, name: &str, provider: Option<Provider>) -> Result<Arc<Model>> {
        let name = self.catalog_name(name).map_err(|error| error.under("model"))?;
        let find = |provider: Provider| self.catalog_name(provider.name())?.parse().map_err(Error::new);
        let provider = provider.map(find).transpose().map_err(|error| error.under("provider"))?;
        remember(&self.models, (name.clone(), provider), "model", || Model::open(&name, provider))
    }

    pub(super) fn fleet(&self, name: &str) -> Result<Arc<Profile>> {
        let name = self.catalog_name(name).map_err(|error| error.under("fleet.profile"))?;
        remember(&self.fleets, name.clone(), "fleet.profile", || Profile::open(&name))
    }

    /// A fleet file's contents, written in the scenario itself.
    pub(super) fn inline_fleet(&self, mut contents: Table) -> Result<Arc<Profile>> {
        if let Some(Value::String(parent)) = contents.get_mut("extends") {
            *parent = self.catalog_name(parent).map_err(|error| error.under("fleet.profile"))?;
        }
        let text = contents.to_string();
        let load = || Profile::new(Sourced::inline(Kind::Fleet, "fitted", text.clone())?);
        remember(&self.fleets, text.clone(), "fleet.profile", load)
    }

    /// A log, played `scale` times over. One that was provided is played as it is.
    pub(super) fn trace(&self, name: &str, options: TraceOptions, scale: f64) -> Result<Arc<Trace>> {
        if let Some(trace) = self.provided.get(name) {
            return Ok(trace.clone());
        }
        let path = self.path(name).map_err(|error| error.under("trace"))?;
        let key = |scale: f64| (path.clone(), options.clone(), scale.to_bits());
        let whole = remember(&self.traces, key(1.0), "trace", || Trace::load(&path, &options))?;
        remember(&self.traces, key(scale), "copies", || whole.scaled(scale))
    }

    /// Every file that has been read, with those that it extends.
    pub(super) fn read(&self) -> Vec<PathBuf> {
        let mut paths: Vec<PathBuf> = lock(&self.traces).keys().map(|(path, ..)| path.clone()).collect();
        paths.extend(lock(&self.models).values().flat_map(|model| model.file.paths()));
        paths.extend(lock(&self.fleets).values().flat_map(|profile| profile.file.paths()));
        paths
    }

    fn catalog_name(&self, name: &str) -> Result<String> {
        Ok(if is_path(name) { self.path(name)?.display().to_string() } else { name.to_owned() })
    }

    fn path(&self, name: &str) -> Result<PathBuf> {
        if self.forbidden {
            return Err(
                Error::new("files cannot be read here").help("use a built-in name, or the command line")
            );
        }
        Ok(self.folder.join(name))
    }
}

fn lock<T>(memo: &Mutex<T>) -> MutexGuard<'_, T> {
    memo.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An error that has no place in the file itself is about the `field` that names the file.
fn remember<K: Ord, V>(
    memo: &Memo<K, V>,
    key: K,
    field: &str,
    load: impl FnOnce() -> Result<V>,
) -> Result<Arc<V>> {
    // The lock is not held while loading, which runs on the same threads as its callers.
    if let Some(known) = lock(memo).get(&key) {
        return Ok(known.clone());
    }
    let loaded = load().map_err(|error| match (&error.place, error.field.as_deref()) {
        (Some(_), _) | (None, Some("provider")) => error,
        (None, _) => error.under(field),
    })?;
    Ok(lock(memo).entry(key).or_insert(Arc::new(loaded)).clone())
}

/// Makes a file that is named outside the scenario, as in a flag, relative to the working folder.
pub(super) fn anchor(path: &str, value: &mut Value) {
    let field = path.rsplit('.').next().unwrap_or_default();
    match value {
        Value::Array(values) => values.iter_mut().for_each(|value| anchor(path, value)),
        Value::String(name)
            if (field == "trace" && Path::new(name).exists())
                || (["model", "provider", "profile"].contains(&field) && is_path(name)) =>
        {
            *name = absolute(Path::new(name));
        }
        _ => {}
    }
}

pub(super) fn absolute(path: &Path) -> String {
    std::path::absolute(Path::new(".").join(path)).as_deref().unwrap_or(path).display().to_string()
}
