//! A control: the fields that it sets, and the values that it takes.

use serde::Serialize;

use super::stop::{Scale, Stop};
use crate::Result;

/// The id and the path of the control that chooses among a scenario's cases.
pub(super) const CASE: &str = "case";

/// One setting that the page can change.
#[derive(Clone, Serialize)]
pub(super) struct Control {
    /// Its name in the URL: `buckets` for all workloads, or `buckets@chat` for one.
    pub id: String,
    pub label: String,
    pub hint: String,
    pub scale: Scale,
    /// What it offers, the present value among them.
    pub stops: Vec<Stop>,
    pub value: Stop,
    /// What it takes to have any effect, while it has none.
    pub needs: Option<&'static str>,
    pub chartable: bool,
    /// One path, or one for each workload where it applies to only some.
    #[serde(skip)]
    pub paths: Vec<String>,
    /// The values that the scenario itself sweeps it over, if any.
    #[serde(skip)]
    pub swept: Vec<Stop>,
}

impl Control {
    /// A control that stands at its first stop.
    pub(super) fn new(id: &str, label: &str, hint: &str, scale: Scale, stops: Vec<Stop>) -> Self {
        Self {
            id: id.into(),
            label: label.into(),
            hint: hint.into(),
            scale,
            value: stops.first().cloned().unwrap_or_else(Stop::mixed),
            stops,
            needs: None,
            chartable: false,
            paths: Vec::new(),
            swept: Vec::new(),
        }
    }

    /// A control for a scenario's cases, or for one of its axes.
    pub(super) fn of_axis(path: &str, stops: Vec<Stop>) -> Self {
        let scale = if path == CASE { Scale::Names } else { Scale::of(&stops) };
        let id = path.strip_prefix("workload.").unwrap_or(path);
        let mut label = match id {
            "prefixes" => "different prompts".into(),
            "volatile.at" => "changing text at token".into(),
            "volatile.changes" => "it changes every".into(),
            "deployment.ptu" => "PTUs".into(),
            _ => id.replace(['.', '_'], " "),
        };
        label.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        let control = Self::new(id, &label, "This scenario varies it.", scale, stops.clone());
        Self { paths: vec![path.into()], swept: stops, chartable: true, ..control }
    }

    /// Its id without the workload.
    pub(super) fn kind(&self) -> &str {
        split_id(&self.id).0
    }

    pub(super) fn is_case(&self) -> bool {
        self.id == CASE
    }

    /// Takes on the path and the values of a scenario's axis.
    pub(super) fn sweep(&mut self, axis: &Self) {
        if self.scale != Scale::Names {
            self.stops.clear();
        }
        axis.swept.iter().for_each(|stop| self.offer(stop.clone()));
        self.select(self.value.clone());
        (self.paths, self.swept) = (axis.paths.clone(), axis.swept.clone());
        self.chartable = self.needs.is_none();
    }

    /// Moves to what `text` names or spells.
    pub(super) fn set(&mut self, text: &str) -> Result<()> {
        self.select(self.scale.read(text, &self.stops).map_err(|error| error.at(&self.label))?);
        Ok(())
    }

    pub(super) fn select(&mut self, stop: Stop) {
        self.offer(stop.clone());
        self.value = stop;
    }

    pub(super) fn offer(&mut self, stop: Stop) {
        insert(&mut self.stops, stop, self.scale);
    }

    /// What a chart across it shows: the scenario's own values or else its stops, and the present value.
    pub(super) fn points(&self) -> Vec<Stop> {
        let mut points = if self.swept.is_empty() { self.stops.clone() } else { self.swept.clone() };
        insert(&mut points, self.value.clone(), self.scale);
        points
    }
}

/// A control's kind, and the workload that it is for.
pub(super) fn split_id(id: &str) -> (&str, Option<&str>) {
    id.split_once('@').map_or((id, None), |(kind, workload)| (kind, Some(workload)))
}

fn insert(stops: &mut Vec<Stop>, stop: Stop, scale: Scale) {
    if stops.iter().all(|known| known.id != stop.id) {
        stops.push(stop);
    }
    match scale {
        Scale::Names => stops.sort_by_key(|stop| stop.value.is_some()),
        _ => stops.sort_by(|a, b| a.size().total_cmp(&b.size())),
    }
}
