//! A text table read whole, with its labels.

use rayon::prelude::*;

use super::cell::Kind;
use super::groups::Group;
use super::layout::Layout;
use super::roles::Sample;
use super::rows::{Position, Role, RowParser, Rows};
use super::{LONG_SAMPLE_BYTES, TextSource, sample_lines};
use crate::io::read::frame::{Categories, Clock, Column, Frame, Values, Wanted, check_size};
use crate::io::read::{Conventions, Reading};

const CHUNK_BYTES: usize = 16 << 20;

pub fn frame(mut source: TextSource, conventions: &Conventions, wanted: Wanted) -> Reading<Frame> {
    let (newline, origin) = (source.newline, source.origin);
    let first = sample_lines(source.peek(LONG_SAMPLE_BYTES)?, newline);
    let layout = Layout::find(&first)?;
    let (preamble, rows) = first.split_at(layout.preamble);
    let sample = Sample::new(&layout, rows, origin, conventions)?;
    let mut parser = RowParser::new(&layout, preamble, newline, sample.mark);
    parser.roles = sample.roles(conventions, false)?.0;
    let utc = sample.is_utc(&parser.roles);
    let mut measured: Vec<_> = parser.roles.iter().map(|role| role.is_signal()).collect();
    // A first column with no name, beside named ones, is an index.
    measured[0] &= layout.names.first().is_none_or(|name| !name.is_empty());
    for ((role, name), kind) in parser.roles.iter_mut().zip(&parser.names).zip(&layout.kinds) {
        match role {
            _ if wanted.is_text(name) => *role = Role::Text,
            Role::Ignored if *kind == Kind::Number => *role = Role::SparseSignal,
            _ => {}
        }
    }

    let (mut pieces, mut position) = (Vec::<Rows>::new(), Position::after(layout.preamble));
    source.consume_lines(layout.preamble);
    while let Some(more) = parser.parse_next(&mut source, CHUNK_BYTES, &mut position)? {
        pieces.extend(more);
        check_size(position.lines_read as u64, (position.lines_read * parser.roles.len()) as u64)?;
    }

    let signals = parser.roles.iter().filter(|role| role.is_signal()).count();
    let join = |index: usize| pieces.iter().map(|rows| &rows.columns[index][..]).collect::<Vec<_>>().concat();
    let mut numbers = (0..signals).into_par_iter().map(join).collect::<Vec<_>>().into_iter();
    let mut texts = (0..).map(|index| Categories::joined(pieces.iter().map(|rows| &rows.texts[index])));
    let mut columns = Vec::new();
    for (index, (role, name)) in parser.roles.iter().zip(&parser.names).enumerate() {
        let values = match role {
            Role::Text => texts.next().map(Values::Text),
            _ if role.is_signal() => numbers.next().map(Values::Numbers),
            Role::Ignored if layout.names.get(index).is_some_and(|name| !name.is_empty()) => Some(Values::Unread),
            _ => None,
        };
        columns.extend(values.map(|values| Column {
            name: name.clone(),
            values,
            measured: measured[index],
            unit: layout.unit(index).map(Into::into),
        }));
    }
    let clock = parser.roles.iter().position(|role| role.is_time()).map(|column| Clock {
        name: parser.names[column].clone(),
        times: pieces.iter().flat_map(|rows| rows.times.iter().copied().map(Some)).collect(),
        dated: Group::plain(parser.roles.clone()).epoch.is_some(),
        utc,
    });
    let mut frame = Frame::new(columns, clock);
    frame.drop_empty_last_rows();
    frame.notes = position.notes();
    Ok(frame)
}
