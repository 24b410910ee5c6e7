//! A report as one printable page that needs no other file.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::format::one_line;
use super::text::spans;
use super::{Chart, Report, Table};

impl Report {
    /// A whole HTML document, with the charts inline and no script.
    pub fn html(&self) -> String {
        let (detail, main): (Vec<_>, Vec<_>) = self.tables.iter().partition(|table| table.page_only);
        let (lead_chart, other_charts) = self.charts.split_at(self.charts.len().min(1));
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (one_line(&self.title)) " · prefixsim" }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    header {
                        p.brand { "prefixsim" }
                        h1 { (one_line(&self.title)) }
                        p.subtitle { (prose(&self.subtitle)) }
                        @if let Some(question) = &self.question { p.question { (prose(question)) } }
                    }
                    main {
                        @if let Some(verdict) = &self.verdict { p.verdict { (prose(verdict)) } }
                        @if !self.inputs.is_empty() {
                            dl.inputs { @for input in &self.inputs { dt { (input.name) } dd { (prose(&input.value)) } } }
                        }
                        @for chart in lead_chart { (figure(chart)) }
                        (list("findings", "Findings", &self.sentences))
                        (list("caveats", "How far to trust this", &self.caveats))
                        @for shown in main { (table("results", shown)) }
                        @for chart in other_charts { (figure(chart)) }
                        @for snippet in &self.snippets {
                            section { h2 { (prose(&snippet.title)) } pre { code { (snippet.code) } } }
                        }
                        @for shown in detail { (table("results", shown)) }
                        (list("notes", "Notes on the input", &self.notes))
                        @if !self.assumptions.is_empty() {
                            (table("assumptions", &Table::of_assumptions(&self.assumptions)))
                        }
                    }
                    footer { "Made by prefixsim " (env!("CARGO_PKG_VERSION")) "." }
                }
            }
        };
        page.into_string()
    }
}

fn prose(text: &str) -> Markup {
    html! {
        @for (piece, is_code) in spans(&one_line(text)) {
            @if is_code { code { (piece) } } @else { (piece) }
        }
    }
}

/// The style sheet shows the drawing that suits the screen.
fn figure(chart: &Chart) -> Markup {
    html! { figure { div.wide { (PreEscaped(chart.svg())) } div.narrow { (PreEscaped(chart.narrow_svg())) } } }
}

fn list(class: &str, heading: &str, items: &[String]) -> Markup {
    html! {
        @if !items.is_empty() {
            section class=(class) { h2 { (heading) } ul { @for item in items { li { (prose(item)) } } } }
        }
    }
}

fn table(class: &str, table: &Table) -> Markup {
    html! {
        section class=(class) {
            h2 { @if table.title.is_empty() { "Figures" } @else { (prose(&table.title)) } }
            div.scroll {
                table.stacks[table.columns.len() > 3] {
                    thead { tr {
                        @for column in &table.columns { th.figure[column.figures] scope="col" { (column.title) } }
                    } }
                    tbody {
                        @for row in &table.rows { tr {
                            @for (entry, column) in row.iter().zip(&table.columns) {
                                td.figure[column.figures] data-label=(column.title) {
                                    (prose(&entry.text))
                                    @if !entry.detail.is_empty() { small { (entry.detail) } }
                                }
                            }
                        } }
                    }
                }
            }
            @let note = table.full_note();
            @if !note.is_empty() { p.note { (prose(&note)) } }
        }
    }
}
