//! Delimited text, from plain CSV to Campbell's TOA5 and LabVIEW's LVM. The first lines decide the layout.

mod catman;
pub mod cell;
mod groups;
mod header;
mod last_line;
mod layout;
mod lvm;
mod one_series;
mod quotes;
mod roles;
mod rows;
mod source;
mod table;
mod whole;

use std::path::Path;

use super::{Channel, Conventions, Input, Opened, Reading, Recording, fault, wrapped};
use cell::Cells;
pub use cell::DecimalMark;
use groups::{Group, lvm_groups};
use layout::Layout;
use roles::Sample;
use rows::{Role, RowParser};
pub use rows::{lines, pieces};
pub use source::TextSource;
use table::TextTable;
pub use whole::frame;

/// Text from which the layout is found: usually, and when lines are long or a column starts empty.
const SAMPLE_BYTES: usize = 1 << 16;
const LONG_SAMPLE_BYTES: usize = 1 << 22;

impl TextSource {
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
    let mut source = TextSource::open(&Input::file(path))?;
    let newline = source.newline;
    let items = lines(source.whole()?, newline).flat_map(|line| Cells::new(line, b',').next()).map(cell::text);
    Ok(items.filter(|item| !item.is_empty() && !item.starts_with('#')).collect())
}

pub fn open(input: &Input, conventions: &Conventions) -> Reading<Opened> {
    let mut first = TextSource::open(input)?;
    let known =
        conventions.format.is_none().then(|| wrapped::open_known(first.peek(0).unwrap_or_default(), || input.store()));
    let first = std::cell::Cell::new(Some(first));
    known
        .flatten()
        .unwrap_or_else(|| recordings(|| first.take().map_or_else(|| TextSource::open(input), Ok), conventions))
}

/// `open` is called again for each further group of channels with a clock of its own.
pub fn recordings(open: impl Fn() -> Reading<TextSource>, conventions: &Conventions) -> Reading<Opened> {
    from_sample(&open, SAMPLE_BYTES, conventions)
}

fn from_sample(open: &dyn Fn() -> Reading<TextSource>, mut bytes: usize, conventions: &Conventions) -> Reading<Opened> {
    let mut source = open()?;
    let (newline, size, origin) = (source.newline, source.size, source.origin);
    while lines(source.peek(bytes)?, newline).nth(100).is_none() && !source.ended && bytes < LONG_SAMPLE_BYTES {
        bytes *= 4;
    }
    let complete = source.ended;
    let text = source.peek(bytes)?;
    let lines = sample_lines(text, newline);
    let is_guarded = conventions.format.is_none();
    if is_guarded && one_series::has_fused_numbers(&lines) {
        fault!("it is a fixed-width record, {}", wrapped::WAY_OUT);
    }
    let mut layout = Layout::find(&lines)?;
    if catman::is_catman(lines[0]) {
        catman::read_header(&mut layout, &lines)?;
    }
    let (preamble, rows) = lines.split_at(layout.preamble);
    let sample = Sample::new(&layout, rows, origin, conventions)?;
    let (groups, mut left_out) = match lines[0] {
        first if lvm::is_lvm(first) => (lvm_groups(&sample, preamble, conventions)?, Vec::new()),
        first if catman::is_catman(first) => (catman::groups(&sample, preamble), Vec::new()),
        _ => sample.roles(conventions, true).map(|(roles, clocks)| (vec![Group::plain(roles)], clocks))?,
    };
    let starts_empty = groups.iter().flat_map(|group| &group.roles).any(|role| matches!(role, Role::SparseSignal));
    // The start of the second segment tells a rate that the header has rounded.
    let is_rounded = |group: &Group| {
        group.rate.and(group.lvm.as_ref()).is_some_and(|lvm| lvm.header.rounding(lvm.column) > super::CLOCK_DRIFT)
    };
    if (starts_empty || groups.iter().any(is_rounded)) && !complete && bytes < LONG_SAMPLE_BYTES {
        return from_sample(open, LONG_SAMPLE_BYTES, conventions);
    }
    let length = if complete { rows.len() as u64 } else { size * rows.len() as u64 / text.len() as u64 };
    let has_clock = groups.iter().any(|group| group.rate.is_some() || group.roles.iter().any(|role| role.is_time()));
    if is_guarded && !has_clock && sample.is_one_series(preamble, length) {
        fault!("it seems to be a record {}. If its columns are channels, give ‹format› text", wrapped::WAY_OUT);
    }

    let parser = RowParser::new(&layout, preamble, newline, sample.mark);
    let has_role =
        |column: &usize| groups.iter().any(|group| !matches!(group.roles.get(*column), None | Some(Role::Ignored)));
    left_out.extend((0..parser.widest).filter(|column| !has_role(column)).filter_map(|column| sample.left_out(column)));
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
        (parser.roles, parser.ends_early) = (group.roles, group.ends_early);
        let table = TextTable::new(source, parser, layout.preamble, group.lvm);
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
    Ok(Opened { recordings: groups.into_iter().map(recording).collect::<Reading<_>>()?, left_out, notes: Vec::new() })
}

/// The lines that show the layout. A last one with no line end may be half written, so it counts only among few.
fn sample_lines(text: &[u8], newline: u8) -> Vec<&[u8]> {
    let mut lines: Vec<_> = lines(text, newline).collect();
    lines.truncate(lines.len() - usize::from(lines.len() > 3 && !text.ends_with(&[newline])));
    lines
}
