//! Delimited text, from plain CSV to Campbell's TOA5 and LabVIEW's LVM. The first lines decide the layout.

pub mod cell;
pub mod layout;
mod lvm;
mod roles;
mod rows;
mod source;

use std::collections::VecDeque;
use std::path::Path;

use rayon::prelude::*;

use super::calendar::DAY;
use super::columns::{TimeChoice, name_and_unit};
use super::{Block, Blocks, Channel, Conventions, Reading, Recording, Times, fault};
use cell::Cells;
pub use cell::DecimalMark;
use layout::Layout;
use roles::Sample;
pub use rows::lines;
use rows::{Role, RowParser, Rows};
pub use source::Source;

/// Text that one thread parses at a time.
const PIECE_BYTES: usize = 1 << 18;
/// Text from which the layout is found: usually, and when lines are long or a column starts empty.
const SAMPLE_BYTES: usize = 1 << 16;
const LONG_SAMPLE_BYTES: usize = 1 << 22;

impl Source {
    /// Whether it has too few numbers to be a recording.
    pub fn is_prose(&mut self) -> bool {
        let newline = self.newline;
        let lines: Vec<_> =
            lines(self.peek(0).unwrap_or_default(), newline).filter(|line| !line.trim_ascii().is_empty()).collect();
        let typical = &lines[lines.len().saturating_sub(8)..];
        let letters = typical.iter().flat_map(|line| *line).filter(|byte| byte.is_ascii_alphanumeric()).count();
        lines.len() < 3 || 2 * layout::separator(typical).1 < letters
    }
}

/// The items of a short list with one on each line. Lines that start with `#` are comments.
pub fn list(path: &Path) -> Reading<Vec<String>> {
    let mut source = Source::open(path)?;
    let newline = source.newline;
    let items = lines(source.whole()?, newline).flat_map(|line| Cells::new(line, b',').next()).map(cell::text);
    Ok(items.filter(|item| !item.is_empty() && !item.starts_with('#')).collect())
}

pub fn open(path: &Path, conventions: &Conventions) -> Reading<Vec<Recording>> {
    recordings(|| Source::open(path), conventions)
}

/// `open` is called again for each further group of channels with a clock of its own.
pub fn recordings(open: impl Fn() -> Reading<Source>, conventions: &Conventions) -> Reading<Vec<Recording>> {
    from_sample(&open, SAMPLE_BYTES, conventions)
}

fn from_sample(
    open: &dyn Fn() -> Reading<Source>,
    mut bytes: usize,
    conventions: &Conventions,
) -> Reading<Vec<Recording>> {
    let mut source = open()?;
    let (newline, size) = (source.newline, source.size);
    while lines(source.peek(bytes)?, newline).nth(100).is_none() && !source.ended && bytes < LONG_SAMPLE_BYTES {
        bytes *= 4;
    }
    let complete = source.ended;
    let text = source.peek(bytes)?;
    let lines: Vec<_> = lines(text, newline).collect();
    let layout = Layout::find(&lines)?;
    let (preamble, rows) = lines.split_at(layout.preamble);
    let separator = layout.separator;
    let cells = rows.iter().flat_map(|row| Cells::new(row, separator));
    let mark = conventions.decimal_mark.map_or_else(|| layout::decimal_mark(cells, separator), Ok)?;
    let sample = Sample { layout: &layout, rows, mark, complete };
    let groups = if lvm::is_lvm(lines[0]) {
        lvm_groups(&sample, preamble, conventions)?
    } else {
        vec![Group::plain(sample.roles(conventions)?)]
    };
    let starts_empty = groups.iter().flat_map(|group| &group.roles).any(|role| matches!(role, Role::SparseSignal));
    if starts_empty && !complete && bytes < LONG_SAMPLE_BYTES {
        return from_sample(open, LONG_SAMPLE_BYTES, conventions);
    }

    let name = |column: usize| {
        layout.names.get(column).filter(|name| !name.is_empty()).cloned().unwrap_or_else(|| column.to_string())
    };
    let header_starts = preamble.iter().filter_map(|line| Cells::new(line, separator).next()).map(<[u8]>::to_vec);
    let parser = RowParser {
        newline,
        separator,
        mark,
        roles: Vec::new(),
        names: (0..layout.kinds.len()).map(name).collect(),
        widest: layout.kinds.len().max(layout.names.len()),
        header_starts: header_starts
            .filter(|start| !start.is_empty() && cell::kind(start) == cell::Kind::Text)
            .collect(),
    };
    let length = size * rows.len() as u64 / text.len() as u64;
    let mut first_source = Some(source);
    let recording = |group: Group| {
        let mut source = first_source.take().map_or_else(open, Ok)?;
        source.peek(bytes)?;
        source.consume_lines(layout.preamble);
        let channel = |column: usize| {
            let stated = group
                .lvm
                .as_ref()
                .map_or(layout.units.get(column).map(String::as_str), |lvm| lvm.header.value("Y_Unit_Label", column));
            Channel::new(&parser.names[column], stated.or(name_and_unit(&parser.names[column]).1))
        };
        let channels = (0..group.roles.len()).filter(|&column| group.roles[column].is_signal()).map(channel).collect();
        let stamped = group.roles.iter().any(|role| role.is_time());
        let parser = RowParser { roles: group.roles, ..parser.clone() };
        let table = Table {
            source,
            parser,
            lines_read: layout.preamble,
            lvm: group.lvm,
            days: Days::default(),
            ready: VecDeque::new(),
        };
        Ok(Recording {
            channels,
            rate: group.rate,
            stamped,
            epoch: group.epoch,
            length,
            note: None,
            blocks: Box::new(table),
        })
    };
    groups.into_iter().map(recording).collect()
}

/// Columns that share a clock.
struct Group {
    roles: Vec<Role>,
    rate: Option<f64>,
    epoch: Option<i64>,
    lvm: Option<Segments>,
}

/// An LVM file's latest segment header.
struct Segments {
    header: lvm::Header,
    /// The column whose header values apply.
    column: usize,
    /// The next row is a segment's first.
    starting: bool,
}

impl Group {
    fn plain(roles: Vec<Role>) -> Self {
        let dated = roles
            .iter()
            .any(|role| matches!(role, Role::Date(_)) || matches!(role, Role::Elapsed(scale) if scale.dated));
        Self { roles, rate: None, epoch: dated.then_some(0), lvm: None }
    }
}

/// Each X column starts a group. Without X values, channels are grouped by their stated rate.
fn lvm_groups(sample: &Sample, preamble: &[&[u8]], conventions: &Conventions) -> Reading<Vec<Group>> {
    let mut header = lvm::Header::new(sample.layout.separator);
    preamble.iter().for_each(|line| header.read(line));
    let (names, signals) = (&sample.layout.names, sample.signals());
    let has_x = header.value("X_Columns", 1) != Some("No")
        && !matches!(TimeChoice::among(names, conventions)?, TimeChoice::None);
    let mut groups: Vec<(usize, Group)> = Vec::new();
    let mut x_column = 0;
    for (column, &role) in signals.iter().enumerate() {
        match names.get(column).map(String::as_str) {
            Some("X_Value") => x_column = column,
            Some("Comment") => {}
            _ if role.is_signal() && header.value("Samples", column) != Some("0") => {
                let (rate, start) = (header.rate(column), header.start(column));
                let alike = |(_, group): &(usize, Group)| {
                    group
                        .lvm
                        .as_ref()
                        .is_some_and(|lvm| (lvm.header.rate(lvm.column), lvm.header.start(lvm.column)) == (rate, start))
                };
                let at = groups.iter().position(|group| (has_x && group.0 == x_column) || alike(group)).unwrap_or_else(
                    || {
                        let mut roles = vec![Role::Ignored; signals.len()];
                        if has_x {
                            roles[x_column] = sample.elapsed(x_column);
                        }
                        let epoch = if has_x { header.date(column) } else { start.map(|_| 0) };
                        let lvm = Some(Segments { header: header.clone(), column, starting: true });
                        groups.push((x_column, Group { roles, rate: rate.filter(|_| !has_x), epoch, lvm }));
                        groups.len() - 1
                    },
                );
                groups[at].1.roles[column] = role;
            }
            _ => {}
        }
    }
    Ok(groups.into_iter().map(|(_, group)| group).collect())
}

/// Counts the midnights in times that have no date.
#[derive(Default)]
struct Days {
    passed: i64,
    last: i64,
}

struct Table {
    source: Source,
    parser: RowParser,
    lines_read: usize,
    lvm: Option<Segments>,
    days: Days,
    ready: VecDeque<Block>,
}

impl Table {
    fn parse(&mut self, wanted: &[usize], bytes: usize) -> Reading<Option<Vec<Rows>>> {
        let mut parser = self.parser.clone();
        let signals = parser.roles.iter_mut().filter(|role| role.is_signal()).enumerate();
        signals
            .filter(|(channel, _)| wanted.binary_search(channel).is_err())
            .for_each(|(_, role)| *role = Role::Ignored);
        // A number takes 8 bytes in memory, and as few as 2 in text.
        let text = self.source.peek(bytes / 2)?;
        let mut rest = text;
        let pieces: Vec<_> = std::iter::from_fn(|| {
            let from = PIECE_BYTES.min(rest.len().checked_sub(1)?);
            rest.split_off(..memchr::memchr(parser.newline, &rest[from..]).map_or(rest.len(), |end| from + end + 1))
        })
        .collect();
        let mut parsed = Vec::new();
        for piece in pieces.par_iter().map(|piece| parser.parse(piece)).collect::<Vec<_>>() {
            match piece {
                Ok(rows) => {
                    self.lines_read += rows.lines;
                    parsed.push(rows);
                }
                Err((lines, cause)) => fault!("line {}: {cause}", self.lines_read + lines + 1),
            }
        }
        let used = text.len();
        self.source.consume(used);
        Ok((used > 0).then_some(parsed))
    }

    fn make_blocks(&mut self, pieces: Vec<Rows>) {
        let join =
            |column: usize| pieces.iter().map(|rows| &rows.columns[column][..]).collect::<Vec<_>>().concat().into();
        let columns = (0..pieces[0].columns.len()).into_par_iter().map(join).collect();
        let mut times = pieces.iter().map(|rows| &rows.times[..]).collect::<Vec<_>>().concat();
        if self.parser.roles.iter().all(|role| !role.is_time() || matches!(role, Role::TimeOfDay)) {
            for time in &mut times {
                self.days.passed += i64::from(*time < self.days.last - DAY / 2);
                (self.days.last, *time) = (*time, *time + self.days.passed * DAY);
            }
        }
        let block =
            Block { columns, times: if times.is_empty() { Times::Following } else { Times::Each(times.into()) } };
        let (mut done, mut before) = (0, 0);
        for rows in pieces.iter().filter(|_| self.lvm.is_some()).collect::<Vec<_>>() {
            for (row, line) in &rows.headers {
                self.push(block.slice(done..before + row));
                done = before + row;
                self.lvm.iter_mut().for_each(|lvm| {
                    lvm.header.read(line);
                    lvm.starting = true;
                });
            }
            before += rows.columns[0].len();
        }
        self.push(block.slice(done..block.rows()));
    }

    fn push(&mut self, mut block: Block) {
        if block.rows() == 0 {
            return;
        }
        if let (Some(lvm), Times::Following) = (&mut self.lvm, &block.times)
            && std::mem::take(&mut lvm.starting)
        {
            block.times = lvm.header.start(lvm.column).map_or(Times::Following, Times::From);
        }
        self.ready.push_back(block);
    }
}

impl Blocks for Table {
    fn next(&mut self, wanted: &[usize], bytes: usize) -> Reading<Option<Block>> {
        while self.ready.is_empty() {
            let Some(pieces) = self.parse(wanted, bytes)? else { break };
            self.make_blocks(pieces);
        }
        Ok(self.ready.pop_front())
    }
}
