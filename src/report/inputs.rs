//! What a reviewer must know before reading a figure: the traffic, the deployment and the fleet.

use serde_json::Value;

use super::format::{self, Unit, count, distinct, list};
use super::words;
use crate::result::Cell;

/// One line of a report's inputs.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
pub struct Input {
    /// What it is, such as `Traffic`.
    pub name: String,
    /// Its value in words, with units.
    pub value: String,
}

/// More workloads than this are counted and not described.
const MOST_WORKLOADS: usize = 4;

impl Input {
    /// A named value.
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: value.into() }
    }

    /// The traffic, model, deployment, billing, residency and fleet of `cells`, which were run from
    /// `scenario` as a result stores it. A value that differs between the cells is listed or spanned.
    pub fn of_scenario<'a>(scenario: &'a Value, cells: impl IntoIterator<Item = &'a Cell>) -> Vec<Self> {
        let run = Run { scenario, cells: cells.into_iter().collect() };
        if run.cells.is_empty() {
            return Vec::new();
        }
        let workloads = scenario["workload"].as_array().map_or(&[][..], Vec::as_slice);
        let traffic = |workload: &'a Value| {
            let words = run.traffic(workload);
            match workloads.len() {
                1 => Self::new("Traffic", words),
                _ => Self::new("Traffic", format!("{}: {words}", format::value(&workload["name"]))),
            }
        };
        let mut inputs: Vec<Self> = workloads.iter().take(MOST_WORKLOADS).map(traffic).collect();
        if workloads.len() > MOST_WORKLOADS {
            let more = count((workloads.len() - MOST_WORKLOADS) as u64, "more workload");
            inputs.push(Self::new("Traffic", format!("and {more}")));
        }
        inputs.extend([
            Self::new("Model", run.model()),
            Self::new("Deployment", run.deployment()),
            Self::new("Billing", run.billing()),
            Self::new("Residency", run.residency()),
            Self::new("Fleet", run.fleet()),
        ]);
        inputs
    }
}

struct Run<'a> {
    scenario: &'a Value,
    cells: Vec<&'a Cell>,
}

impl<'a> Run<'a> {
    /// A field's value in one cell: from the sweep, else from the cell's case, else from `section`.
    fn field(&self, cell: &'a Cell, table: &str, section: &'a Value, field: &str) -> &'a Value {
        let name = section["name"].as_str().unwrap_or_default();
        let paths = [format!("{table}.{name}.{field}"), format!("{table}.{field}")];
        let mut cases = self.scenario["case"].as_array().into_iter().flatten();
        let case = cases.find(|case| Some(&case["name"]) == cell.settings.get("case"));
        let swept = paths.iter().find_map(|path| cell.settings.get(path));
        swept.or_else(|| paths.iter().find_map(|path| case?.get(path))).unwrap_or(&section[field])
    }

    fn deployment_field(&self, cell: &'a Cell, field: &str) -> &'a Value {
        self.field(cell, "deployment", &self.scenario["deployment"], field)
    }

    /// Each different wording, as alternatives.
    fn each(&self, words: impl Fn(&'a Cell) -> String) -> String {
        let all = distinct(self.cells.iter().map(|cell| words(cell)));
        match &all[..] {
            [first, _, _, .., last] if all.len() > 4 => {
                format!("{} variants, from {first} to {last}", all.len())
            }
            _ => all.join(" or "),
        }
    }

    fn traffic(&self, workload: &'a Value) -> String {
        // The values that a field takes in words, unless it is left at `unused` in every cell.
        let stated = |field: &str, unused: &str| {
            let values = self.cells.iter().map(|cell| self.field(cell, "workload", workload, field));
            let values: Vec<&Value> = values.filter(|value| !value.is_null()).collect();
            let words = span(&values);
            let in_part = if values.len() < self.cells.len() && unused == "0" { "up to " } else { "" };
            (!values.is_empty() && words != unused && words != "none").then(|| format!("{in_part}{words}"))
        };
        let phrase = |field: &str, unused: &str, template: &str| {
            stated(field, unused).map(|words| template.replace("{}", &words))
        };
        if let Some(log) = workload["trace"].as_str() {
            let name = log.rsplit(['/', '\\']).next().unwrap_or(log);
            let rates = self.cells.iter().filter_map(|cell| match &cell.workloads[..] {
                [] => Some(cell.figures.rpm.value),
                all => all.iter().find(|own| workload["name"] == *own.name).map(|own| own.figures.rpm.value),
            });
            let rate = Unit::Number.format(rates.fold(0.0, f64::max));
            let parts = [
                Some(format!("the log {name}, at {rate} requests a minute")),
                phrase("copies", "1", "{} copies overlaid"),
                phrase("prefix_tokens", "0", "a shared prefix of {} tokens"),
            ];
            return parts.into_iter().flatten().collect::<Vec<_>>().join("; ");
        }
        let mean = if stated("curve", "").is_some() { " on average" } else { "" };
        let rate = [
            phrase("rpm", "0", &format!("{{}} requests a minute{mean}")),
            phrase("peak_rpm", "0", "{} requests a minute at the peak"),
            stated("end", "")
                .map(|end| format!("from {} to {end}", stated("start", "").unwrap_or("0s".into()))),
            phrase("every", "", "every {}"),
        ];
        let rate: Vec<String> = rate.into_iter().flatten().collect();
        let prefix = stated("prefix_tokens", "0").map(|tokens| match stated("prefixes", "1") {
            Some(prefixes) => format!("{prefixes} shared prefixes of {tokens} tokens"),
            None => format!("a shared prefix of {tokens} tokens"),
        });
        let tenants = stated("tenants", "1").map(|tenants| {
            format!(
                "{tenants} tenants{}",
                phrase("tenant_tokens", "0", " with {} tokens each").unwrap_or_default()
            )
        });
        let tokens = [phrase("suffix_tokens", "", "{} new input"), phrase("output_tokens", "", "{} output")];
        let tokens: Vec<String> = tokens.into_iter().flatten().collect();
        let parts = [
            (!rate.is_empty()).then(|| rate.join(", ")),
            prefix.or(Some("no shared prefix".into())),
            tenants,
            phrase("document_tokens", "0", "a document of {} tokens"),
            phrase("turns", "1", "{} turns"),
            phrase("rollout", "", "a new version of the prefix after {}"),
            phrase("fan_out", "1", "{} requests in parallel"),
            (!tokens.is_empty()).then(|| format!("{} tokens a request", list(&tokens))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }

    fn model(&self) -> String {
        let models = words::hosted_models(self.cells.iter().map(|cell| &cell.setup));
        match models.len() {
            ..=2 => {
                let retention = self.each(|cell| format!("`{}`", cell.setup.retention));
                format!("{}, with {retention} retention", models.join(" or "))
            }
            3..=10 => list(&models),
            many => format!("{many} models"),
        }
    }

    fn deployment(&self) -> String {
        let kind = self.each(|cell| {
            let billed = if cell.setup.ptu.is_some() { "Provisioned" } else { "Standard" };
            match self.deployment_field(cell, "type").as_str() {
                _ if cell.setup.provider != "azure" => billed.into(),
                Some(kind) => format::deployment_type(kind),
                None => format!("Global {billed}"),
            }
        });
        let stated = |table: &str, field: &str| {
            let values = self.cells.iter().map(|cell| self.field(cell, table, &self.scenario[table], field));
            let values: Vec<&Value> = values.filter(|value| value.is_number()).collect();
            (!values.is_empty()).then(|| span(&values))
        };
        let (ptu, quota) = (stated("deployment", "ptu"), stated("deployment", "tpm"));
        let spillover = ptu.as_ref().map(|_| {
            self.each(|cell| match self.deployment_field(cell, "spillover").as_bool() {
                Some(true) => "with spillover to pay-as-you-go".into(),
                _ => "without spillover".into(),
            })
        });
        let parts = [
            Some(kind),
            ptu.map(|ptu| format!("{ptu} PTUs")),
            spillover,
            quota.map(|tpm| format!("a quota of {tpm} tokens a minute")),
            stated("gateway", "deployments").filter(|n| n != "1").map(|n| format!("{n} behind a gateway")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    fn billing(&self) -> String {
        let billing = self.each(|cell| match self.deployment_field(cell, "ptu_billing").as_str() {
            _ if cell.setup.ptu.is_none() => "pay-as-you-go".into(),
            Some("hourly") | None => "PTUs by the hour".into(),
            Some(term) => format!("PTUs on a {term} reservation"),
        });
        format!("{billing}, in US dollars for a month of 730 hours")
    }

    fn residency(&self) -> String {
        let place = self.each(|cell| match self.deployment_field(cell, "cache_residency").as_str() {
            Some("zone") => "only in the data zone".into(),
            Some("region") => "only in the region".into(),
            _ => "anywhere".into(),
        });
        format!("cached data may be stored {place}")
    }

    fn fleet(&self) -> String {
        let name = |cell: &Cell| {
            let basis = if cell.setup.tight { ", a hypothesis and not a measurement" } else { "" };
            format!("`{}`{basis}", cell.setup.fleet)
        };
        let fleets = distinct(
            self.cells.iter().map(|cell| format!("{}: {}", name(cell), words::fleet_size(&cell.setup))),
        );
        if fleets.len() > 2 {
            distinct(self.cells.iter().map(|cell| name(cell))).join("; ")
        } else {
            fleets.join("; or ")
        }
    }
}

/// `30`, `4 or 8`, `768 to 1,536`, `about 180`.
fn span(values: &[&Value]) -> String {
    let words = distinct(values.iter().map(|value| quantity(value)));
    let numbers: Option<Vec<f64>> = values.iter().map(|value| value.as_f64()).collect();
    if let Some(numbers) = numbers.filter(|_| words.len() > 2) {
        let ends = [f64::min, f64::max].map(|pick| numbers.iter().copied().reduce(pick).unwrap_or_default());
        return format!("{} to {}", format::value(&ends[0].into()), format::value(&ends[1].into()));
    }
    match &words[..] {
        [first, _, _, .., last] => format!("{first} to {last}"),
        _ => words.join(" or "),
    }
}

/// A number, or the middle or the ends of a distribution.
fn quantity(value: &Value) -> String {
    match (value.get("median").or(value.get("mean")), value.get("min").zip(value.get("max"))) {
        (Some(middle), _) => format!("about {}", format::value(middle)),
        (None, Some((min, max))) => format!("{} to {}", format::value(min), format::value(max)),
        (None, None) => format::value(value),
    }
}
