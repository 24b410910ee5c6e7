//! A report as terminal text and as Markdown.

use comfy_table::{CellAlignment, ContentArrangement, LineStyle, TableStyle};
use textwrap::core::display_width;

use super::format::{TIE, one_line, tie_units};
use super::{Input, Report, Table};

const WIDTH: usize = 100;
const GAP: usize = 2;
/// A column of words is not squeezed below this.
const NARROWEST: usize = 10;
/// A longer word than this may be broken.
const LONGEST_WORD: usize = 22;

impl Report {
    /// Plain text for 100 columns, ending in a newline.
    pub fn terminal(&self) -> String {
        let mut blocks = vec![[&self.title, &self.subtitle].map(|line| wrap(line, "", "")).join("\n")];
        blocks.extend(self.question.iter().chain(&self.verdict).map(|text| wrap(text, "", "")));
        blocks.extend([inputs(&self.inputs), bullets(&self.sentences)]);
        for table in self.tables.iter().filter(|table| !table.page_only) {
            let parts = [wrap(&table.title, "", ""), grid(table), wrap(&table.full_note(), "", "")];
            blocks.push(parts.join("\n"));
        }
        for snippet in &self.snippets {
            let lines =
                snippet.code.lines().map(|line| format!("    {}", one_line(&line.replace('\t', "    "))));
            let lines: Vec<String> = lines.map(|line| line.trim_end().to_owned()).collect();
            blocks.push(format!("{}\n\n{}", wrap(&snippet.title, "", ""), lines.join("\n")));
        }
        if !self.caveats.is_empty() {
            blocks.push(format!("How far to trust this\n{}", bullets(&self.caveats)));
        }
        paragraphs(&blocks)
    }

    /// A summary for a pull request or a wiki: everything but the charts and the page's detail.
    pub fn markdown(&self) -> String {
        let bullets = |items: &[String]| items.iter().map(|item| format!("- {}\n", escaped(item))).collect();
        let mut blocks = vec![format!("# {}", escaped(&self.title)), escaped(&self.subtitle)];
        blocks.extend(self.question.iter().map(|question| format!("> {}", escaped(question))));
        blocks.extend(self.verdict.iter().map(|verdict| format!("**{}**", escaped(verdict))));
        let input = |input: &Input| format!("- **{}:** {}\n", escaped(&input.name), escaped(&input.value));
        blocks.push(self.inputs.iter().map(input).collect());
        if !self.sentences.is_empty() {
            blocks.extend(["## Findings".into(), bullets(&self.sentences)]);
        }
        for table in self.tables.iter().filter(|table| !table.page_only) {
            blocks.extend((!table.title.is_empty()).then(|| format!("## {}", escaped(&table.title))));
            blocks.extend([pipe_table(table), escaped(&table.full_note())]);
        }
        for snippet in &self.snippets {
            let longest_run = snippet.code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
            let fence = "`".repeat(longest_run.max(2) + 1);
            blocks.push(format!("## {}", escaped(&snippet.title)));
            blocks.push(format!("{fence}{}\n{}\n{fence}", snippet.language, snippet.code.trim_end()));
        }
        for (heading, items) in
            [("How far to trust this", &self.caveats), ("Notes on the input", &self.notes)]
        {
            if !items.is_empty() {
                blocks.extend([format!("## {heading}"), bullets(items)]);
            }
        }
        paragraphs(&blocks)
    }
}

fn paragraphs(blocks: &[String]) -> String {
    let blocks = blocks.iter().map(|block| block.trim_matches('\n')).filter(|block| !block.is_empty());
    blocks.collect::<Vec<_>>().join("\n\n") + "\n"
}

fn wrap(text: &str, first: &str, rest: &str) -> String {
    let options = textwrap::Options::new(WIDTH).word_splitter(textwrap::WordSplitter::NoHyphenation);
    let text = tie_units(&one_line(text));
    textwrap::fill(&text, options.initial_indent(first).subsequent_indent(rest)).replace(TIE, " ")
}

fn inputs(inputs: &[Input]) -> String {
    let width = inputs.iter().map(|input| display_width(&input.name)).max().unwrap_or(0) + GAP;
    let line = |input: &Input| {
        let name = one_line(&input.name) + &" ".repeat(width - display_width(&input.name));
        wrap(&input.value, &name, &" ".repeat(width)) + "\n"
    };
    inputs.iter().map(line).collect()
}

fn bullets(items: &[String]) -> String {
    items.iter().map(|item| wrap(item, "- ", "  ") + "\n").collect()
}

/// A table too wide for the terminal continues below, with its columns of words repeated.
fn grid(table: &Table) -> String {
    let content = |column: usize| {
        let entries = table.rows.iter().filter_map(|row| row.get(column)).map(|entry| entry.text.as_str());
        entries.chain(table.columns[column].title.split(' ')).map(display_width).max().unwrap_or(0).max(1)
    };
    let mut widths: Vec<usize> = (0..table.columns.len()).map(content).collect();
    let (figures, words): (Vec<usize>, Vec<usize>) =
        (0..widths.len()).partition(|&c| table.columns[c].figures);
    let span = |columns: &[usize], widths: &[usize]| columns.iter().map(|&c| widths[c] + GAP).sum::<usize>();

    let room_for_words = WIDTH + GAP - span(&figures, &widths).min(WIDTH * 3 / 4);
    let narrowest = |column: usize| {
        let words =
            table.rows.iter().filter_map(|row| row.get(column)).flat_map(|entry| entry.text.split(' '));
        words.map(display_width).max().unwrap_or(0).clamp(NARROWEST, LONGEST_WORD)
    };
    let narrowest: Vec<usize> = (0..widths.len()).map(narrowest).collect();
    while span(&words, &widths) > room_for_words
        && let Some(&widest) = words.iter().filter(|&&c| widths[c] > narrowest[c]).max_by_key(|&&c| widths[c])
    {
        widths[widest] = (widths[widest] - 1).min(WIDTH);
    }
    let mut parts = vec![words.clone()];
    for column in figures {
        let last = parts.len() - 1;
        if parts[last].len() > words.len() && span(&parts[last], &widths) + widths[column] > WIDTH {
            parts.push(words.clone());
        }
        parts.last_mut().into_iter().for_each(|part| part.push(column));
    }
    let drawn = parts.iter_mut().map(|columns| {
        columns.sort_unstable();
        // Spare room goes to the headings, the cheapest first: two lines each, then one.
        let mut widths = widths.clone();
        for lines in [2, 1] {
            let needs = columns
                .iter()
                .map(|&c| (heading_width(&table.columns[c].title, lines).saturating_sub(widths[c]), c));
            let mut needs: Vec<(usize, usize)> = needs.collect();
            needs.sort_unstable();
            for (extra, column) in needs {
                if span(columns, &widths) + extra <= WIDTH + GAP {
                    widths[column] += extra;
                }
            }
        }
        part(table, columns, &widths)
    });
    drawn.collect::<Vec<_>>().join("\n\n")
}

fn heading_width(title: &str, lines: usize) -> usize {
    let whole = display_width(title);
    let splits = title.match_indices(' ').filter(|_| lines > 1);
    splits
        .map(|(at, _)| display_width(&title[..at]).max(display_width(&title[at + 1..])))
        .fold(whole, usize::min)
}

fn part(table: &Table, columns: &[usize], widths: &[usize]) -> String {
    let fit = |text: &str, column: usize| textwrap::fill(&one_line(text), widths[column]);
    let headings: Vec<String> = columns.iter().map(|&c| fit(&table.columns[c].title, c)).collect();
    let height = headings.iter().map(|heading| heading.lines().count()).max().unwrap_or(0);
    let lowered =
        |heading: &String| "\n".repeat(height.saturating_sub(heading.lines().count().max(1))) + heading;
    let mut grid = comfy_table::Table::new();
    grid.load_style(TableStyle::new().header_separator(LineStyle::none().fill('─')))
        .set_content_arrangement(ContentArrangement::Disabled)
        .set_header(headings.iter().map(lowered));
    for row in &table.rows {
        grid.add_row(
            columns.iter().map(|&c| row.get(c).map(|entry| fit(&entry.text, c)).unwrap_or_default()),
        );
    }
    for (place, (drawn, &column)) in grid.column_iter_mut().zip(columns).enumerate() {
        drawn.set_padding((if place == 0 { 0 } else { GAP as u16 }, 0));
        if table.columns[column].figures {
            drawn.set_cell_alignment(CellAlignment::Right);
        }
    }
    grid.trim_fmt()
}

fn pipe_table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let cell = |text: &str| escaped(text).replace('|', "\\|");
    let mut text = line(table.columns.iter().map(|column| cell(&column.title)).collect());
    text +=
        &line(table.columns.iter().map(|column| if column.figures { "--:" } else { "---" }.into()).collect());
    text.extend(table.rows.iter().map(|row| line(row.iter().map(|entry| cell(&entry.text)).collect())));
    text
}

/// Prose in pieces, each with whether it stood between backticks.
pub(super) fn spans(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let paired = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    let pieces = text.split(move |c| c == '`' && paired);
    pieces.enumerate().map(|(index, piece)| (piece, index % 2 == 1))
}

fn escaped(text: &str) -> String {
    let mut safe = String::new();
    for (piece, code) in spans(&one_line(text)) {
        if code {
            safe += &format!("`{piece}`");
            continue;
        }
        for c in piece.chars() {
            safe.extend("\\`*_[]<>&#$~".contains(c).then_some('\\').into_iter().chain([c]));
        }
    }
    safe
}
