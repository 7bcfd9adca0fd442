//! Lines of text in aligned columns.

use crate::report::text::printable;

/// Nothing in a cell can steer the terminal.
pub fn columns(lines: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    table.add_rows(lines.into_iter().map(|line| Vec::from_iter(line.iter().map(|cell| printable(cell)))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt() + "\n"
}
