//! Rows that line up on a terminal, and are tab-separated in a pipe.

use console::{Alignment, Style, measure_text_width, pad_str, truncate_str};
use pegboard::text::one_line;

/// A last column narrower than this says nothing, so it moves to a line of its own.
const NARROWEST: usize = 24;
const CELL_CHARS: usize = 2000;

/// One line of text, made safe to show.
pub(crate) struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub(crate) fn new(text: &str, style: Style) -> Self {
        Self { text: one_line(text, CELL_CHARS), style }
    }

    pub(crate) fn plain(text: &str) -> Self {
        Self::new(text, Style::new())
    }

    pub(crate) fn name(text: &str) -> Self {
        Self::new(text, Style::new().cyan())
    }

    /// The start of a description: its first sentence, of its first paragraph.
    pub(crate) fn summary(description: &str) -> Self {
        let paragraph = description.trim().split("\n\n").next().unwrap_or_default();
        let line = one_line(paragraph, 200);
        let is_sentence_end =
            |(at, _): &(usize, &str)| line[at + 2..].starts_with(char::is_uppercase);
        let end =
            line.match_indices(". ").find(is_sentence_end).map_or(line.len(), |(at, _)| at + 1);
        Self::plain(&line[..end])
    }
}

#[derive(Default)]
pub(crate) struct Table {
    heading: &'static [&'static str],
    rows: Vec<Vec<Cell>>,
}

impl Table {
    /// Only a terminal gets the heading.
    pub(crate) fn with_heading(self, heading: &'static [&'static str]) -> Self {
        Self { heading, ..self }
    }

    pub(crate) fn render(&self, terminal_width: Option<usize>) -> String {
        let Some(terminal_width) = terminal_width else {
            let line = |row: &Vec<Cell>| {
                row.iter().map(|cell| &*cell.text).collect::<Vec<_>>().join("\t") + "\n"
            };
            return self.rows.iter().map(line).collect();
        };
        let heading: Vec<_> =
            self.heading.iter().map(|title| Cell::new(title, Style::new().dim())).collect();
        let mut rows: Vec<_> = self.rows.iter().collect();
        if !heading.is_empty() && !rows.is_empty() {
            rows.insert(0, &heading);
        }
        let padded_columns = self.rows.first().map_or(0, |row| row.len().saturating_sub(1));
        // One very long cell must not push every row's last column off the screen.
        let widest = |column: usize| {
            let widths = rows.iter().map(|row| measure_text_width(&row[column].text));
            widths.filter(|width| *width <= terminal_width * 3 / 5).max().unwrap_or(0)
        };
        let widths: Vec<usize> = (0..padded_columns).map(widest).collect();
        rows.iter().map(|row| aligned(row, &widths, terminal_width)).collect()
    }
}

fn aligned(row: &[Cell], widths: &[usize], terminal_width: usize) -> String {
    let mut line = String::new();
    for (cell, width) in row.iter().zip(widths) {
        line +=
            &pad_str(&cell.style.apply_to(&cell.text).to_string(), *width, Alignment::Left, None);
        line += "  ";
    }
    let Some(last) = row.last().filter(|last| !last.text.is_empty()) else {
        return line.trim_end().to_owned() + "\n";
    };
    let mut room = terminal_width.saturating_sub(measure_text_width(&line));
    if room < NARROWEST.min(measure_text_width(&last.text)) {
        line = line.trim_end().to_owned() + "\n    ";
        room = terminal_width.saturating_sub(4);
    }
    format!("{line}{}\n", last.style.apply_to(truncate_str(&last.text, room, "…")))
}

impl<const COLUMNS: usize> FromIterator<[Cell; COLUMNS]> for Table {
    fn from_iter<Rows: IntoIterator<Item = [Cell; COLUMNS]>>(rows: Rows) -> Self {
        Self { heading: &[], rows: rows.into_iter().map(Vec::from).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_gets_columns_and_a_pipe_gets_tabs() {
        let rows = [
            ("搜索", "Find it, e.g. by name. More."),
            ("list_all", "x\ty\x1b[2J"),
            ("cut", &"z".repeat(60)),
        ];
        let table: Table = rows
            .into_iter()
            .map(|(name, about)| [Cell::plain(name), Cell::summary(about)])
            .collect();
        let table = table.with_heading(&["TOOL", "ABOUT"]);
        let cut = format!("cut       {}…", "z".repeat(29));
        let shown = table.render(Some(40));
        let lines = [
            "TOOL      ABOUT",
            "搜索      Find it, e.g. by name.",
            r"list_all  x y\u{1b}[2J",
            &cut,
        ];
        assert_eq!(console::strip_ansi_codes(&shown).lines().collect::<Vec<_>>(), lines);
        assert!(table.render(None).starts_with("搜索\tFind it, e.g. by name.\nlist_all\tx y"));
    }
}
