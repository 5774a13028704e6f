//! Delimited text, from plain CSV to Campbell's TOA5 and LabVIEW's LVM. The first lines decide the layout.

pub mod cell;
mod groups;
mod header;
mod last_line;
mod layout;
mod lvm;
mod quotes;
mod roles;
mod rows;
mod source;
mod table;
mod whole;

use std::path::Path;

use super::{Channel, Conventions, Opened, Reading, Recording};
use cell::Cells;
pub use cell::DecimalMark;
use groups::{Group, lvm_groups};
use layout::Layout;
use roles::Sample;
pub use roles::holds_text;
use rows::{Role, RowParser};
pub use rows::{lines, words_are_missing};
pub use source::Source;
use table::Table;
pub use whole::frame;

/// Text from which the layout is found: usually, and when lines are long or a column starts empty.
const SAMPLE_BYTES: usize = 1 << 16;
const LONG_SAMPLE_BYTES: usize = 1 << 22;

impl Source {
    /// Whether it has too few numbers to be a recording.
    pub fn is_prose(&mut self) -> bool {
        let newline = self.newline;
        let lines: Vec<_> =
            lines(self.peek(0).unwrap_or_default(), newline).filter(|line| !line.trim_ascii().is_empty()).collect();
        // Rows may have long remarks, so a steady count of cells speaks for a table too.
        let (separator, share_of_values) = layout::separator(&lines);
        let widths: Vec<_> = lines.iter().rev().take(8).map(|line| Cells::new(line, separator).count()).collect();
        let steady = widths.len() == 8 && widths.iter().all(|&width| width == widths[0]);
        lines.len() < 3 || share_of_values < if steady { 0.1 } else { 0.5 }
    }
}

/// The names, with each `@FILE` among them replaced by the lines of that file.
pub fn with_lists(items: &[String]) -> crate::Result<Vec<String>> {
    let names = |item: &String| match item.strip_prefix('@').map(Path::new) {
        Some(path) => list(path).map_err(|fault| crate::Error::input(path, fault.0)),
        None => Ok(vec![item.clone()]),
    };
    Ok(items.iter().map(names).collect::<crate::Result<Vec<_>>>()?.concat())
}

/// The items of a short list with one on each line. Lines that start with `#` are comments.
fn list(path: &Path) -> Reading<Vec<String>> {
    let mut source = Source::open(path)?;
    let newline = source.newline;
    let items = lines(source.whole()?, newline).flat_map(|line| Cells::new(line, b',').next()).map(cell::text);
    Ok(items.filter(|item| !item.is_empty() && !item.starts_with('#')).collect())
}

pub fn open(path: &Path, conventions: &Conventions) -> Reading<Opened> {
    recordings(|| Source::open(path), conventions)
}

/// `open` is called again for each further group of channels with a clock of its own.
pub fn recordings(open: impl Fn() -> Reading<Source>, conventions: &Conventions) -> Reading<Opened> {
    from_sample(&open, SAMPLE_BYTES, conventions)
}

fn from_sample(open: &dyn Fn() -> Reading<Source>, mut bytes: usize, conventions: &Conventions) -> Reading<Opened> {
    let mut source = open()?;
    let (newline, size) = (source.newline, source.size);
    while lines(source.peek(bytes)?, newline).nth(100).is_none() && !source.ended && bytes < LONG_SAMPLE_BYTES {
        bytes *= 4;
    }
    let complete = source.ended;
    let text = source.peek(bytes)?;
    let lines = sample_lines(text, newline);
    let layout = Layout::find(&lines)?;
    let (preamble, rows) = lines.split_at(layout.preamble);
    let sample = Sample::new(&layout, rows, conventions)?;
    let groups = if lvm::is_lvm(lines[0]) {
        lvm_groups(&sample, preamble, conventions)?
    } else {
        vec![Group::plain(sample.roles(conventions, true)?)]
    };
    let starts_empty = groups.iter().flat_map(|group| &group.roles).any(|role| matches!(role, Role::SparseSignal));
    if starts_empty && !complete && bytes < LONG_SAMPLE_BYTES {
        return from_sample(open, LONG_SAMPLE_BYTES, conventions);
    }

    let parser = RowParser::new(&layout, preamble, newline, sample.mark);
    let length = size * rows.len() as u64 / text.len() as u64;
    let has_role =
        |column: &usize| groups.iter().any(|group| !matches!(group.roles.get(*column), None | Some(Role::Ignored)));
    let left_out =
        (0..parser.widest).filter(|column| !has_role(column)).filter_map(|column| sample.left_out(column)).collect();
    let groups: Vec<_> = groups.into_iter().map(|group| (sample.is_utc(&group.roles), group)).collect();
    let mut first_source = Some(source);
    let recording = |(utc, group): (bool, Group)| {
        let mut source = first_source.take().map_or_else(open, Ok)?;
        source.peek(bytes)?;
        source.consume_lines(layout.preamble);
        let channel = |column: usize| {
            let stated = group.lvm.as_ref().and_then(|lvm| lvm.header.value("Y_Unit_Label", column));
            Channel::new(&parser.names[column], stated.or(layout.unit(column)))
        };
        let channels = (0..group.roles.len()).filter(|&column| group.roles[column].is_signal()).map(channel).collect();
        let stamped = group.roles.iter().any(|role| role.is_time());
        let mut parser = parser.clone();
        parser.roles = group.roles;
        let table = Table::new(source, parser, layout.preamble, group.lvm);
        Ok(Recording {
            channels,
            rate: group.rate,
            stamped,
            epoch: group.epoch,
            utc,
            length,
            note: None,
            blocks: Box::new(table),
        })
    };
    Ok(Opened { recordings: groups.into_iter().map(recording).collect::<Reading<_>>()?, left_out })
}

/// The lines that show the layout. A last one with no line end may be half written, so it counts only among few.
fn sample_lines(text: &[u8], newline: u8) -> Vec<&[u8]> {
    let mut lines: Vec<_> = lines(text, newline).collect();
    lines.truncate(lines.len() - usize::from(lines.len() > 3 && !text.ends_with(&[newline])));
    lines
}
