//! The result of a check, for a terminal, a pull request and GitHub annotations.

use std::fmt::{self, Display};

use crate::check::{CacheFigures, CheckResult, Finding, Severity};
use crate::units::format::{Unit, count, one_line};

const HEADING: &str = "On one perfect cache, input only";
const PARTIAL_HEADING: &str = "On one perfect cache, without stored context";

/// The findings as a compiler would print them, the figures, and a last line that sums up.
impl Display for CheckResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for finding in &self.findings {
            writeln!(f, "{}[{}]: {}", finding.severity, finding.code, finding.message)?;
            location(finding).iter().try_for_each(|location| writeln!(f, "  at: {location}"))?;
            finding.text.iter().try_for_each(|text| writeln!(f, "  text: {text:?}"))?;
            writeln!(f, "  help: {}\n", finding.help)?;
        }
        let rows = self.rows();
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        for row in &rows {
            let figures = (1..row.len()).map(|column| format!("  {:>1$}", row[column], width(column)));
            writeln!(f, "{}", format!("{:1$}{2}", row[0], width(0), figures.collect::<String>()).trim_end())?;
        }
        writeln!(f, "{}{}", if rows.is_empty() { "" } else { "\n" }, self.summary())
    }
}

impl CheckResult {
    /// The result as Markdown, for a pull request's comment or a job's summary.
    pub fn markdown(&self) -> String {
        let verdict = if self.passed() { "passed" } else { "failed" };
        let mut lines = vec![format!("### Prompt cache check {verdict}\n"), self.summary() + "\n"];
        for (index, row) in self.rows().iter().enumerate() {
            // Two dollar signs on a line can start a formula.
            lines.push(format!("| {} |", row.join(" | ").replace('$', "\\$")));
            if index == 0 {
                lines.push(format!("|---|{}", "--:|".repeat(row.len() - 1)));
            }
        }
        lines.push(String::new());
        for finding in &self.findings {
            lines.push(format!(
                "- **{}** `{}`: {}",
                finding.severity,
                finding.code,
                escaped(&finding.message)
            ));
            lines.extend(location(finding).map(|location| format!("  - At {}", code_span(&location))));
            lines.extend(
                finding.text.iter().map(|text| format!("  - Text: {}", code_span(&format!("{text:?}")))),
            );
            lines.push(format!("  - Fix: {}", escaped(&finding.help)));
        }
        lines.extend(self.notes.iter().map(|note| format!("\nNote: {}", escaped(note))));
        lines.join("\n").trim_end().to_owned() + "\n"
    }

    /// A GitHub Actions workflow command for each finding, and one for the change in cost.
    pub fn annotations(&self) -> String {
        let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
        let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
        let mut commands = String::new();
        for finding in &self.findings {
            let place = finding.place.as_deref().and_then(|place| place.rsplit_once(':'));
            let place = place.filter(|(_, line)| line.parse::<u64>().is_ok());
            let file =
                place.map(|(file, line)| format!("file={},line={line},", property(file))).unwrap_or_default();
            let at = location(finding).map(|location| format!("\nat: {location}")).unwrap_or_default();
            let text = data(&format!("{}{at}\nhelp: {}", finding.message, finding.help));
            commands += &format!("::{} {file}title=prefixsim {}::{text}\n", finding.severity, finding.code);
        }
        if self.change.is_some() {
            let rows = self.rows();
            let changed = rows[1..]
                .iter()
                .filter(|row| !row[3].is_empty())
                .map(|row| format!("{}: {}", row[0], row[3]));
            commands += &format!(
                "::notice title=prefixsim cost::{}\n",
                data(&changed.collect::<Vec<_>>().join("\n"))
            );
        }
        commands
    }

    fn summary(&self) -> String {
        let [errors, warnings] = [Severity::Error, Severity::Warning]
            .map(|severity| count(self.count(severity) as u64, severity.name()));
        format!("Checked {}: {errors}, {warnings}.", self.checked)
    }

    /// The table of figures, with its header; empty if there are none.
    fn rows(&self) -> Vec<Vec<String>> {
        let Some(now) = &self.figures else { return Vec::new() };
        let baseline = self.change.as_ref().map(|change| &change.baseline);
        let is_comparable = self.change.as_ref().is_none_or(|change| change.comparable);
        let change_in = |unit: Unit, value: f64| match is_comparable {
            true => difference(unit, value),
            false => "unknown".to_owned(),
        };
        let row = |label: &str, unit: Unit, figure: fn(&CacheFigures) -> f64| match baseline {
            Some(before) => {
                let (before, now) = (figure(before), figure(now));
                vec![label.to_owned(), unit.format(before), unit.format(now), change_in(unit, now - before)]
            }
            None => vec![label.to_owned(), unit.format(figure(now))],
        };
        let is_partial = now.partial || baseline.is_some_and(|before| before.partial);
        let heading = if is_partial { PARTIAL_HEADING } else { HEADING };
        let header: &[&str] =
            if baseline.is_some() { &[heading, "baseline", "now", "change"] } else { &[heading, ""] };
        let about = if now.approximate { "approximate " } else { "" };
        let mut warm_cost =
            row("1,000 requests, once warm", Unit::Usd, |figures| figures.warm_usd_per_1k_requests);
        if let Some(change) = self.change.as_ref().filter(|_| is_comparable) {
            let sign = if change.cost_increase < 0.0 { "" } else { "+" };
            warm_cost[3] += &format!(" ({sign}{:.1}%)", 100.0 * change.cost_increase);
        }
        let mut rows = vec![
            header.iter().map(|&title| title.to_owned()).collect(),
            row(&format!("Shared prefix, {about}tokens"), Unit::Number, |figures| {
                figures.shared_prefix_tokens.into()
            }),
            row("Hit ratio, from empty", Unit::Share, |figures| figures.hit_ratio),
            row("Hit ratio, once warm", Unit::Share, |figures| figures.warm_hit_ratio),
            row("1,000 requests, with no cache", Unit::Usd, |figures| figures.uncached_usd_per_1k_requests),
            row("1,000 requests, from empty", Unit::Usd, |figures| figures.usd_per_1k_requests),
            warm_cost,
        ];
        if let Some(rpm) = now.rpm {
            let label = format!("A month at {} RPM", Unit::Number.format(rpm));
            rows.push(row(&label, Unit::Usd, |figures| figures.usd_per_month.unwrap_or_default()));
        }
        let label = "Cold start of these keys, once";
        match &self.change {
            Some(change) => {
                rows.push(
                    [label, "", "", &change_in(Unit::Usd, change.cold_start_usd)].map(str::to_owned).into(),
                );
            }
            None if now.rpm.is_some() => rows.push(row(label, Unit::Usd, |figures| figures.cold_start_usd)),
            None => {}
        }
        rows
    }
}

fn difference(unit: Unit, value: f64) -> String {
    match unit {
        _ if value.abs() < 1e-9 => "none".to_owned(),
        Unit::Share if value.abs() < 0.0005 => "under 0.1 points".to_owned(),
        Unit::Share => format!("{:+.1} points", 100.0 * value),
        _ => format!("{}{}", if value > 0.0 { "+" } else { "" }, unit.format(value)),
    }
}

/// Where a finding's example is, how many more there are, and what they lose together.
fn location(finding: &Finding) -> Option<String> {
    let parts: Vec<&str> =
        [&finding.place, &finding.field].into_iter().flatten().map(|part| &**part).collect();
    let lost =
        finding.total_tokens_lost.map(|lost| format!(", {} tokens in all", Unit::Number.format(lost as f64)));
    let more = match finding.count {
        ..=1 => String::new(),
        count => format!(" (and {} more{})", count - 1, lost.unwrap_or_default()),
    };
    (!parts.is_empty()).then(|| one_line(&parts.join(", ")) + &more)
}

/// A message as Markdown. Its names in backticks stay code, and nothing else in it is markup.
fn escaped(message: &str) -> String {
    let plain = |text: &str| {
        let is_markup = |c: &char| "\\*_[]<>&|~$#@!".contains(*c);
        text.chars().flat_map(|c| [Some('\\').filter(|_| is_markup(&c)), Some(c)]).flatten().collect()
    };
    let message = one_line(message);
    let parts = message.split('`').enumerate();
    parts
        .map(|(index, text)| if index % 2 == 1 && !text.is_empty() { code_span(text) } else { plain(text) })
        .collect()
}

fn code_span(text: &str) -> String {
    format!("`{}`", text.replace('`', "'"))
}
