//! What replaces a scenario's settings when the chosen model lacks them, so that no model is a dead end.

use toml::Value;

use super::changes::{Assignment, Changes};
use crate::Result;
use crate::catalog::Model;

/// A replacement, and the note that says so.
pub(super) struct StandIn {
    pub assignment: Assignment,
    pub note: Option<String>,
}

/// Moves `changes` to the provider that was `asked` for, and replaces what the model lacks there, whichever
/// case needs it. If the chosen case itself sets what the model lacks, the first that can run takes its place.
pub(super) fn add(changes: &mut Changes, asked: Option<&str>) -> Result<Vec<StandIn>> {
    let written = changes.written("model");
    let name = changes.locate_file("model", written.clone().unwrap_or("".into()));
    let model = Model::open(name.as_str().unwrap_or_default(), None)?;
    let with_stand_ins = |mut changes: Changes| {
        let stand_ins = add_for_chosen_case(&mut changes, &model, asked);
        (changes, stand_ins)
    };
    let (adapted, for_adapted) =
        with_stand_ins(Changes { adapted_case: changes.case.clone(), ..changes.clone() });

    let (mut stand_ins, mut able) = (Vec::new(), Vec::new());
    for case in changes.case_names() {
        let other = Changes { case: Some(case.clone()), ..changes.clone() };
        if other.written("model") != written {
            continue;
        }
        let (other, more) = with_stand_ins(other);
        if other.config().is_ok() {
            changes.moves = other.moves;
            stand_ins.extend(more);
            able.push(case);
        }
    }
    if changes.case.as_ref().is_some_and(|chosen| able.contains(chosen)) {
        return Ok(stand_ins);
    }
    // Where stand-ins do not help the chosen case either, its error is the one to show.
    if able.is_empty() || adapted.config().is_err() {
        *changes = adapted;
        return Ok(for_adapted);
    }
    changes.case = able.into_iter().next();
    Ok(stand_ins)
}

fn add_for_chosen_case(changes: &mut Changes, model: &Model, asked: Option<&str>) -> Vec<StandIn> {
    let host = provider(changes, model, asked).filter(|new| !changes.moves.contains(&new.assignment));
    let mut stand_ins = Vec::from_iter(host);
    changes.moves.extend(stand_ins.iter().map(|stand_in| stand_in.assignment.clone()));

    while let Err(error) = changes.config() {
        let stand_in = for_field(error.field.as_deref().unwrap_or_default(), model);
        let Some(stand_in) = stand_in.filter(|new| !changes.moves.contains(&new.assignment)) else { break };
        changes.moves.push(stand_in.assignment.clone());
        stand_ins.push(stand_in);
    }
    stand_ins
}

/// The provider to set, unless the scenario's own will do.
fn provider(changes: &Changes, model: &Model, asked: Option<&str>) -> Option<StandIn> {
    let hosts = |name: &str| model.providers.iter().any(|host| host.to_string().eq_ignore_ascii_case(name));
    let written = changes.written("provider");
    let wanted = asked.or(written.as_ref().and_then(Value::as_str).filter(|name| !hosts(name)));
    let (wanted, usual) = (wanted?, model.provider.to_string());
    Some(match hosts(wanted) {
        true => stand_in("provider", "provider", changes.locate_file("provider", wanted.into()), None),
        false => {
            let note = format!("`{wanted}` does not host {}, so this is `{usual}`.", model.name());
            stand_in("provider", "provider", usual.into(), Some(note))
        }
    })
}

/// What answers an error about `field`, if anything does.
fn for_field(field: &str, model: &Model) -> Option<StandIn> {
    let note = |words: &str| Some(format!("{} {words}.", model.name()));
    Some(match field.rsplit('.').next()? {
        "retention" => {
            let instead = model.default_retention.as_str();
            let words = format!("lacks the scenario's retention, so `{instead}` stands in for it");
            stand_in("retention", field, instead.into(), note(&words))
        }
        "key" | "buckets" => {
            stand_in("key", "workload.key", "none".into(), note("takes no cache key here, so none is sent"))
        }
        "breakpoints" => {
            let words = "takes no breakpoints here, so none is marked";
            stand_in("breakpoints", "workload.breakpoints", vec!["last"].into(), note(words))
        }
        _ => return None,
    })
}

fn stand_in(control: &str, path: &str, value: Value, note: Option<String>) -> StandIn {
    // Only the provider that was asked for has no note, and it holds in every case.
    let is_stand_in = note.is_some();
    StandIn {
        assignment: Assignment { control: control.into(), path: path.into(), value, is_stand_in },
        note,
    }
}
