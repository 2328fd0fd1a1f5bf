//! The board as its own file, and as a page of the manual.

use pgcurve_experiment::base::files::ron_file;
use pgcurve_experiment::base::text_table::TextTable;

use super::{Board, Figure, Section};

const OPENING: &str = "# Scoreboard

Each figure of the model's accuracy, for seed 1. `make scoreboard` recomputes them and writes this page from
[scoreboard.ron](../lab/scoreboard.ron). *Ideal* is the published value, or what a perfect model would give. Misses are in
bold, and [Accuracy](accuracy.md) discusses them.
";

pub(super) fn file_text(board: &Board) -> String {
    let comment = "Add figures by hand. `make scoreboard` fills in `value` and `noise`.";
    ron_file(&[comment], "Board", board, 5)
}

pub(super) fn markdown(board: &Board) -> String {
    let section = |Section { title, about, figures, is_quick }: &Section| {
        let header = ["", "ideal", "target", "found", "noise"];
        let table = TextTable::new(&header, figures.iter().map(cells), 1..5);
        let table = table.narrowed(header.len() - usize::from(!is_quick));
        format!("\n## {title}\n\n{about}\n\n{}", table.markdown())
    };
    OPENING.to_owned() + &board.sections.iter().map(section).collect::<String>()
}

fn cells(Figure { name, ideal, target, value, noise, .. }: &Figure) -> Vec<String> {
    let is_missed = target.is_some_and(|(low, high)| !(low..=high).contains(value));
    vec![
        name.clone(),
        ideal.to_string(),
        target.map(|(low, high)| format!("{low} to {high}")).unwrap_or_default(),
        if is_missed { format!("**{value}**") } else { value.to_string() },
        noise.map(|noise| noise.to_string()).unwrap_or_default(),
    ]
}
