//! Which provider hosts a model, and their two files as one.

use std::path::Path;

use toml::{Table, Value};

use super::built_in::{Kind, built_in_name, is_path};
use super::file::Sourced;
use super::provider::Provider;
use crate::{Error, Result};

/// The values of the model `name` on a provider. The model's file goes over the provider's, and its
/// `[provider.NAME]` table over both.
pub(super) fn combine(name: &str, stated: Option<Provider>) -> Result<Sourced> {
    let mut file = Sourced::load(Kind::Model, name)?;
    let providers = providers(&mut file).map_err(|error| file.locate(error))?;
    let implied = || providers.iter().copied().find(|&provider| is_named_in(name, provider));
    let provider = stated.or_else(implied).or(providers.first().copied()).unwrap_or(Provider::Other);

    // A provider of the user's own can host any model, and so can the stand-in.
    if !(providers.is_empty()
        || providers.contains(&provider)
        || provider.is_file()
        || provider == Provider::Other)
    {
        let hosts: Vec<_> = providers.iter().map(|host| format!("\"{host}\"")).collect();
        return Err(Error::field("provider", format!("`{provider}` does not host {}", file.name))
            .help(format!("leave `provider` out, or use {}", hosts.join(" or "))));
    }
    let mut host = Sourced::load(Kind::Provider, provider.name())
        .map_err(|error| if error.place.is_none() { error.under("provider") } else { error })?;
    host.remove("prefixes");
    let by_provider = file.take("provider");
    check_sections(&by_provider, &providers, provider).map_err(|error| file.locate(error))?;
    for known in host.built_in_names().rev().chain([&*host.name]) {
        file.overlay(by_provider.section(known));
    }
    if file.get("api.model").is_none() {
        // A discount on a built-in model is still called by that model's name.
        let extended = file.built_in_names().find_map(built_in_name);
        extended.into_iter().for_each(|model| file.insert("api.model", model));
    }
    host.insert("title", provider.title_in(&host));
    file.extend(host);
    file.insert("provider", provider.name());
    file.insert("providers", providers.iter().map(|provider| provider.name()).collect::<Vec<_>>());
    Ok(file)
}

/// Refuses a `[provider.NAME]` table that no provider would ever use.
fn check_sections(by_provider: &Sourced, hosts: &[Provider], stated: Provider) -> Result<()> {
    let all = [Provider::all(), hosts.to_vec(), vec![stated]].concat();
    let names: Vec<_> =
        all.iter().filter_map(|provider| Path::new(provider.name()).file_stem()?.to_str()).collect();
    match by_provider.values(&Table::new()).keys().find(|name| !names.contains(&name.as_str())) {
        Some(name) => Err(Error::field(format!("provider.{name}"), "is not a provider").suggest(name, names)),
        None => Ok(()),
    }
}

/// Who can host the model, the usual one first.
fn providers(file: &mut Sourced) -> Result<Vec<Provider>> {
    let invalid = |field, cause: toml::de::Error| Error::field(field, cause.message());
    let mut providers: Vec<Provider> = match file.remove("providers") {
        Some(list) => list.try_into().map_err(|cause| invalid("providers", cause))?,
        // Values for one of these two show that the file is of a model that they host.
        None if file.has_section("ptu")
            || file.has_section("provider.azure")
            || file.has_section("provider.openai") =>
        {
            vec![Provider::Azure, Provider::OpenAi]
        }
        None => vec![],
    };
    if let Some(usual) = file.remove("provider") {
        let usual: Provider = usual.try_into().map_err(|cause| invalid("provider", cause))?;
        providers.retain(|&other| other != usual);
        providers.insert(0, usual);
    }
    Ok(providers)
}

/// Whether a gateway's name for a model says that `provider` serves it.
fn is_named_in(name: &str, provider: Provider) -> bool {
    if is_path(name) || Kind::Model.names().any(|known| known == name) {
        return false;
    }
    let (name, file) =
        (name.to_lowercase(), Sourced::load(Kind::Provider, provider.name()).unwrap_or_default());
    let prefixes = file.get("prefixes").and_then(Value::as_array).into_iter().flatten();
    prefixes.filter_map(Value::as_str).any(|prefix| name.contains(prefix))
}
