//! A run's cells seen as a grid, and the words for a place in it.

use std::ops::Deref;

use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::report::format::{self, Unit, capitalised, count, distinct, list};
use crate::report::words;
use crate::result::{Causes, Cell, Figures, RunResult, WorkloadFigures};

/// A setting that takes more than one value.
pub(super) struct SweepAxis {
    pub index: usize,
    path: String,
    /// The path, less the parts that go without saying.
    pub name: String,
    pub labels: Vec<String>,
    /// Where every value is a number or a duration.
    pub numbers: Option<(Vec<f64>, Unit)>,
}

/// A cell, and which value of each axis it has.
pub(super) struct Setting<'a> {
    pub cell: &'a Cell,
    /// The cell's place in the result.
    pub index: usize,
    /// Names the workload where the figures are only its own.
    pub workload: Option<&'a str>,
    figures: &'a Figures,
    pub at: Vec<usize>,
}

/// Cells that differ along one axis only, in its order.
pub(super) type Line<'a> = Vec<&'a Setting<'a>>;

pub(super) struct Sweep<'a> {
    pub axes: Vec<SweepAxis>,
    pub settings: Vec<Setting<'a>>,
    pub question: Option<&'a str>,
    cases: &'a Value,
    /// The cells send requests of about one size, so they are choices and not different workloads.
    pub is_like_for_like: bool,
}

impl SweepAxis {
    fn new(index: usize, path: &str, values: &[&Value]) -> Self {
        let short =
            ["workload.", "deployment.", "gateway."].iter().find_map(|table| path.strip_prefix(table));
        let name = format::one_line(short.filter(|field| *field != "type").unwrap_or(path));
        let name = name.strip_suffix(".profile").unwrap_or(&name).to_owned();
        let labels = values.iter().map(|value| format::value(value)).collect();
        let mut axis = Self { index, path: path.to_owned(), name, labels, numbers: None };
        let seconds = |value: &&Value| {
            let duration = value.as_str().and_then(|text| humantime::parse_duration(text).ok());
            duration.map(|duration| duration.as_secs_f64()).or(value.as_f64())
        };
        if !axis.is("retention") && !axis.is("case") {
            let unit =
                if values.iter().all(|value| value.is_number()) { Unit::Number } else { Unit::Duration };
            axis.numbers = values.iter().map(seconds).collect::<Option<_>>().map(|numbers| (numbers, unit));
        }
        axis
    }

    /// Whether it sets this field, for one workload or for all.
    pub(super) fn is(&self, field: &str) -> bool {
        self.name.rsplit('.').next() == Some(field)
    }

    /// Enough numbers to draw a curve through.
    pub(super) fn is_curve(&self) -> bool {
        self.numbers.is_some() && self.labels.len() >= 3
    }

    /// What it varies, in words.
    pub(super) fn noun(&self) -> String {
        match self.name.as_str() {
            "buckets" => "cache-key buckets".into(),
            "rpm" => "requests a minute".into(),
            "ptu" => "PTUs".into(),
            "tpm" => "quota in tokens a minute".into(),
            "fan_out" => "fan-out".into(),
            "think_time" => "pause between turns".into(),
            "volatile.at" => "token offset of the volatile text".into(),
            name if name.contains('.') => format!("`{name}`"),
            name => name.replace('_', " "),
        }
    }

    pub(super) fn title(&self) -> String {
        bare(&capitalised(&self.noun()))
    }

    pub(super) fn label(&self, setting: &Setting) -> &str {
        &self.labels[setting.at[self.index]]
    }

    pub(super) fn number(&self, setting: &Setting) -> f64 {
        let place = setting.at[self.index];
        self.numbers.as_ref().map_or(place as f64, |(numbers, _)| numbers[place])
    }

    /// A setting's value as a noun phrase: `8 buckets`, `` `24h` ``, `` `key = tenant` ``.
    pub(super) fn phrase(&self, setting: &Setting) -> String {
        let label = self.label(setting).replace('`', "'");
        let is_number = label.starts_with(|c: char| c.is_ascii_digit());
        match self.name.as_str() {
            "buckets" | "deployments" | "turns" | "tenants" | "prefixes" if is_number => {
                let singular = self.name.trim_end_matches('s').replace("prefixe", "prefix");
                format!("{label} {}", if label == "1" { &singular } else { &self.name })
            }
            "prefix_tokens" if is_number => format!("a {label}-token prefix"),
            "rpm" => format!("{label} RPM"),
            "think_time" if is_number => format!("pauses of {label}"),
            "ptu" if is_number => format!("{label} PTUs"),
            "fleet" => format!("the `{label}` fleet"),
            "case" => format!("“{label}”"),
            "retention" | "model" | "provider" => format!("`{label}`"),
            name => format!("`{name} = {label}`"),
        }
    }
}

impl<'a> Sweep<'a> {
    pub(super) fn new(result: &'a RunResult) -> Self {
        let cells = &result.cells;
        let mut settings: Vec<Setting> = cells
            .iter()
            .enumerate()
            .map(|(index, cell)| Setting {
                cell,
                index,
                workload: None,
                figures: &cell.figures,
                at: Vec::new(),
            })
            .collect();
        let mut axes = Vec::new();
        for path in distinct(cells.iter().flat_map(|cell| cell.settings.keys().cloned())) {
            let (mut values, mut places) = (Vec::new(), FxHashMap::default());
            let at = cells.iter().map(|cell| {
                let value = cell.settings.get(&path).unwrap_or(&Value::Null);
                *places.entry(value).or_insert_with(|| {
                    values.push(value);
                    values.len() - 1
                })
            });
            let at: Vec<usize> = at.collect();
            if values.len() > 1 {
                axes.push(SweepAxis::new(axes.len(), &path, &values));
                settings.iter_mut().zip(at).for_each(|(setting, place)| setting.at.push(place));
            }
        }
        let served = settings.iter().filter(|setting| setting.requests > 0);
        let sizes = served.map(Setting::mean_input);
        let is_like_for_like =
            sizes.clone().fold(0.0, f64::max) <= 1.25 * sizes.fold(f64::INFINITY, f64::min);
        Self {
            axes,
            settings,
            question: result.question(),
            cases: &result.scenario["case"],
            is_like_for_like,
        }
    }

    /// The axis that charts run along: bucket counts, or else the longest curve, or the longest.
    pub(super) fn main(&self) -> Option<&SweepAxis> {
        highest(&self.axes, |axis| match axis.is_curve() {
            true if axis.is("buckets") => f64::INFINITY,
            true => 1e9 + axis.labels.len() as f64,
            false if self.is_context(axis) => 0.0,
            false => axis.labels.len() as f64 + f64::from(axis.is("case")),
        })
    }

    /// Cases that are different workloads, within each of which another axis is the choice.
    pub(super) fn is_context(&self, axis: &SweepAxis) -> bool {
        axis.is("case") && self.axes.len() > 1 && !self.is_like_for_like
    }

    /// The paths that a setting's value of an axis sets: the axis's own, or all of its case's.
    fn paths<'s>(&'s self, axis: &'s SweepAxis, setting: &Setting) -> Vec<&'s str> {
        let mut cases = self.cases.as_array().into_iter().flatten().filter_map(Value::as_object);
        match cases.find(|case| axis.path == "case" && case.get("name") == setting.cell.settings.get("case"))
        {
            Some(case) => case.keys().map(String::as_str).filter(|path| *path != "name").collect(),
            None => vec![&axis.path],
        }
    }

    /// Whether that value leaves the model, the deployment and the fleet as they are.
    pub(super) fn changes_only_traffic(&self, axis: &SweepAxis, setting: &Setting) -> bool {
        let tables = ["workload", "retention", "cache", "gateway"];
        self.paths(axis, setting).iter().all(|path| tables.iter().any(|table| path.starts_with(table)))
    }

    /// Whether that value is an assumption about the provider, which no team can choose.
    pub(super) fn changes_fleet(&self, axis: &SweepAxis, setting: &Setting) -> bool {
        self.paths(axis, setting)
            .iter()
            .any(|path| ["fleet", "cache", "ptu."].iter().any(|table| path.starts_with(table)))
    }

    /// At most `most` lines. Where there are more, they differ in one axis only, the longest.
    pub(super) fn some_lines(&self, along: &SweepAxis, most: usize) -> Vec<Line<'_>> {
        let mut lines = self.lines(along);
        let others = || self.axes.iter().filter(|axis| axis.index != along.index);
        if lines.len() > most
            && let Some(longest) = highest(others(), |axis| axis.labels.len() as f64)
        {
            lines.retain(|line| {
                others().all(|axis| axis.index == longest.index || line[0].at[axis.index] == 0)
            });
        }
        spread(&lines, most)
    }

    pub(super) fn lines(&self, along: &SweepAxis) -> Vec<Line<'_>> {
        let (mut lines, mut places): (Vec<Line>, _) = (Vec::new(), FxHashMap::default());
        for setting in &self.settings {
            let mut others = setting.at.clone();
            others.remove(along.index);
            let place = *places.entry(others).or_insert(lines.len());
            lines.resize_with(lines.len().max(place + 1), Vec::new);
            lines[place].push(setting);
        }
        lines.iter_mut().for_each(|line| line.sort_by(|a, b| along.number(a).total_cmp(&along.number(b))));
        lines
    }

    /// The settings in which a request was served.
    pub(super) fn served(&self) -> impl Iterator<Item = &Setting<'a>> {
        self.settings.iter().filter(|setting| setting.requests > 0)
    }

    /// A setting in words for a sentence, leaving out the axis that the sentence runs along.
    pub(super) fn phrase(&self, setting: &Setting, except: Option<&SweepAxis>) -> String {
        list(&self.phrases(setting, except))
    }

    /// The same for a chart, without quotes.
    pub(super) fn name(&self, setting: &Setting, except: Option<&SweepAxis>) -> String {
        bare(&self.phrases(setting, except).join(", "))
    }

    fn phrases(&self, setting: &Setting, except: Option<&SweepAxis>) -> Vec<String> {
        let axes = self.axes.iter().filter(|axis| except.is_none_or(|except| except.index != axis.index));
        axes.map(|axis| axis.phrase(setting)).collect()
    }

    /// `with 8 buckets, CLAUSE`, or the clause alone where there is nothing to tell apart.
    pub(super) fn with(&self, setting: &Setting, except: Option<&SweepAxis>, clause: &str) -> String {
        let phrase = self.phrase(setting, except);
        if phrase.is_empty() { clause.to_owned() } else { format!("with {phrase}, {clause}") }
    }

    /// Each different value of something, or just how many there are.
    fn each(&self, plural: &str, of: impl Fn(&Cell) -> String) -> String {
        let values = distinct(self.settings.iter().map(|setting| of(setting.cell)));
        if values.len() > 3 { format!("{} {plural}", values.len()) } else { list(&values) }
    }

    fn range(&self, of: impl Fn(&Cell) -> u32, noun: &str) -> String {
        let values = || self.settings.iter().map(|setting| u64::from(of(setting.cell)));
        let (least, most) = (values().min().unwrap_or(0), values().max().unwrap_or(0));
        if least == most { count(most, noun) } else { format!("{least}–{}", count(most, noun)) }
    }

    /// `` the `busy` fleet ``.
    pub(super) fn fleet(&self) -> String {
        let several =
            self.settings.iter().any(|setting| setting.cell.setup.fleet != self.settings[0].cell.setup.fleet);
        let names = self.each("different", |cell| format!("`{}`", cell.setup.fleet));
        if names.starts_with('`') {
            format!("the {names} fleet{}", if several { "s" } else { "" })
        } else {
            format!("{names} fleets")
        }
    }

    pub(super) fn trials(&self) -> String {
        let length = self.each("lengths", |cell| Unit::Duration.format(cell.setup.duration_s));
        format!("{} of {length}", self.range(|cell| cell.trials, "trial"))
    }

    /// What was run, in a line.
    fn setup(&self) -> String {
        let setups = || self.settings.iter().map(|setting| &setting.cell.setup);
        let models = words::hosted_models(setups());
        let models = if models.len() > 3 { count(models.len() as u64, "model") } else { list(&models) };
        let retention = match &distinct(setups().map(|setup| setup.retention.clone()))[..] {
            [only] => format!(", `{only}`"),
            _ => String::new(),
        };
        let size = match &distinct(setups().map(words::fleet_size))[..] {
            [only] => format!(" ({only})"),
            _ => String::new(),
        };
        format!("{models}{retention}; {}{size}; {}", self.fleet(), self.trials())
    }

    /// Says so where a chart has room for only some of what was run.
    pub(super) fn left_out(&self, shown: usize) -> String {
        match self.settings.len() {
            all if shown < all => format!("Shows {shown} of {all} settings; results.json has them all. "),
            _ => String::new(),
        }
    }

    /// What a chart must say to stand alone, after any remarks of its own.
    pub(super) fn footnote(&self, remarks: &str) -> String {
        let mut text = format!("{remarks} Simulated by prefixsim: {}.", self.setup());
        if let Some(setting) = self.settings.iter().find(|setting| setting.cell.setup.tight) {
            text += &format!(" The {} fleet is a hypothesis, not a measurement.", setting.cell.setup.fleet);
        }
        if let Some(setting) = self.settings.iter().find(|setting| setting.cell.setup.retention_is_best_case)
        {
            text += &format!(" {} is a best case.", setting.best_case_policy());
        }
        bare(&text)
    }
}

impl<'a> Setting<'a> {
    /// The same cell with each workload's own figures; none where there is only one.
    pub(super) fn workloads(&self) -> impl Iterator<Item = Self> {
        let own = |own: &'a WorkloadFigures| Self {
            workload: Some(&own.name),
            figures: &own.figures,
            at: self.at.clone(),
            ..*self
        };
        self.cell.workloads.iter().map(own)
    }

    /// The input tokens of a request, on average.
    pub(super) fn mean_input(&self) -> f64 {
        self.tokens.input as f64 / self.requests as f64
    }

    /// The share of input tokens that each cause left uncached.
    pub(super) fn uncached_shares(&self) -> Causes<f64> {
        self.uncached_tokens
            .zip(self.uncached_tokens, |tokens, _| tokens as f64 / self.tokens.input.max(1) as f64)
    }

    /// Requests were served, and their latency means something.
    pub(super) fn is_timed(&self) -> bool {
        self.requests > 0 && !self.cell.saturated
    }

    /// The word that stands in place of a figure that the cell does not have.
    pub(super) fn absence(&self) -> &'static str {
        match self.requests {
            0 => "no requests",
            _ if self.cell.saturated => "overloaded",
            _ => "-",
        }
    }

    /// The policy that is taken at its best, or all that are in use where they are several.
    fn best_case_policy(&self) -> &str {
        let policies = &self.cell.setup.retention;
        policies.split(" + ").find(|policy| *policy == "24h").unwrap_or(policies)
    }
}

impl Deref for Setting<'_> {
    type Target = Figures;
    fn deref(&self) -> &Figures {
        self.figures
    }
}

/// Without the quotes and code marks that a sentence needs.
pub(super) fn bare(text: &str) -> String {
    text.replace(['`', '“', '”'], "")
}

/// The item with the highest score; the first of equals.
pub(super) fn highest<T>(items: impl IntoIterator<Item = T>, score: impl Fn(&T) -> f64) -> Option<T> {
    items.into_iter().min_by(|a, b| score(b).total_cmp(&score(a)))
}

/// At most `most` items, evenly spaced from the first to the last.
pub(super) fn spread<T: Clone>(items: &[T], most: usize) -> Vec<T> {
    let count = items.len().min(most);
    (0..count).map(|n| items[n * (items.len() - 1) / (count - 1).max(1)].clone()).collect()
}
