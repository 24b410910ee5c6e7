//! The controls that every experiment has.

use toml::Value;

use super::controls::{Control, Scale, Stop};
use crate::catalog::Kind;
use crate::document;
use crate::scenario::Study;

/// Set as in the study's first cell.
pub(super) fn controls(study: &Study) -> Vec<Control> {
    let (config, written) = (&study.cells[0], &study.scenario);
    let (load, workload) = (&config.loads[0], document::write(&config.loads[0].workload));
    let mut controls = offered(&config.model.retentions);
    if config.loads.iter().any(|load| load.trace.is_some()) {
        controls.retain(|control| !["rate", "prompt", "turns", "idle"].contains(&control.id.as_str()));
    }
    for control in &mut controls {
        let value = match control.id.as_str() {
            "retention" => load.retention.as_str().into(),
            "model" => written["model"].as_str().unwrap_or_default().into(),
            "fleet" => written["fleet"]["profile"].as_str().unwrap_or_default().into(),
            _ => workload.get(control.path.trim_start_matches("workload.")).cloned().unwrap_or("auto".into()),
        };
        control.select(Stop::new(value));
    }
    controls
}

fn offered(retentions: &[String]) -> Vec<Control> {
    use Scale::{Duration, Names, Number};
    let built_in = |kind: Kind| stops(kind.built_in().into_iter().map(|listing| listing.name));
    let all = [
        (
            ["rate", "workload.rpm", "Requests a minute"],
            "How often the application calls the model.",
            Number,
            stops([1, 2, 5, 10, 15, 20, 30, 60, 120, 250, 500]),
        ),
        (
            ["key", "workload.key", "Key strategy"],
            "What is sent as `prompt_cache_key`: nothing, one of a few buckets, or a new key for each \
             conversation or request.",
            Names,
            stops(["none", "bucket", "conversation", "request"]),
        ),
        (
            ["buckets", "workload.buckets", "Buckets"],
            "How many keys the traffic is spread over. The same key and prompt go to the same machine.",
            Number,
            stops([1, 2, 3, 4, 8, 16, 32, 64, 128, 512]),
        ),
        (
            ["retention", "retention", "Retention"],
            "How long the provider keeps a prompt that is not being used.",
            Names,
            stops(retentions.iter().cloned()),
        ),
        (
            ["prompt", "workload.prefix_tokens", "Prompt length"],
            "The tokens of opening text that requests share.",
            Number,
            stops([512, 1024, 2048, 4096, 10_000, 30_000, 60_000, 100_000]),
        ),
        (
            ["turns", "workload.turns", "Turns"],
            "Requests in one conversation. Each carries all that came before it.",
            Number,
            stops([1, 2, 3, 5, 10, 20, 50]),
        ),
        (
            ["idle", "workload.think_time", "Idle gaps"],
            "The pause between an answer and the conversation's next turn.",
            Duration,
            stops(["5s", "30s", "2m", "5m", "7m", "10m", "20m", "1h"]),
        ),
        (
            ["model", "model", "Model"],
            "It sets the caching rules and the prices.",
            Names,
            built_in(Kind::Model),
        ),
        (
            ["fleet", "fleet.profile", "Fleet"],
            "The provider's machines. `calm` ones have room to spare; `busy` is the hypothesis that they \
             have next to none.",
            Names,
            built_in(Kind::Fleet),
        ),
    ];
    all.map(|([id, path, label], hint, scale, stops)| Control {
        hint,
        ..Control::new(id, path, label, scale, stops)
    })
    .into()
}

fn stops(values: impl IntoIterator<Item = impl Into<Value>>) -> Vec<Stop> {
    values.into_iter().map(Stop::new).collect()
}
