//! Streams the rows of a text as blocks, parsed on all threads.

use std::collections::VecDeque;

use rayon::prelude::*;

use super::TextSource;
use super::groups::Segments;
use super::rows::{Position, Role, RowParser, Rows};
use crate::io::read::calendar::DAY;
use crate::io::read::{Block, Blocks, Reading, Times};

const HOUR: i64 = DAY / 24;

/// Adds up the midnights in times that have no date.
#[derive(Default)]
struct Days {
    passed: i64,
    last: i64,
}

pub struct TextTable {
    source: TextSource,
    parser: RowParser,
    position: Position,
    lvm: Option<Segments>,
    days: Days,
    ready: VecDeque<Block>,
}

impl TextTable {
    /// `source` stands at the first row, after `lines_read` lines.
    pub fn new(source: TextSource, parser: RowParser, lines_read: usize, lvm: Option<Segments>) -> Self {
        Self {
            source,
            parser,
            position: Position::after(lines_read),
            lvm,
            days: Days::default(),
            ready: VecDeque::new(),
        }
    }

    fn parse(&mut self, wanted: &[usize], bytes: usize) -> Reading<Option<Vec<Rows>>> {
        let mut parser = self.parser.clone();
        let signals = parser.roles.iter_mut().filter(|role| role.is_signal()).enumerate();
        signals
            .filter(|(channel, _)| wanted.binary_search(channel).is_err())
            .for_each(|(_, role)| *role = Role::Ignored);
        // A number takes 8 bytes in memory, and as few as 2 in text.
        parser.parse_next(&mut self.source, bytes / 2, &mut self.position)
    }

    fn make_blocks(&mut self, pieces: Vec<Rows>) -> Reading<()> {
        let join =
            |column: usize| pieces.iter().map(|rows| &rows.columns[column][..]).collect::<Vec<_>>().concat().into();
        let columns = (0..pieces[0].columns.len()).into_par_iter().map(join).collect();
        let mut times = pieces.iter().map(|rows| &rows.times[..]).collect::<Vec<_>>().concat();
        if self.parser.roles.iter().all(|role| !role.is_time() || matches!(role, Role::TimeOfDay)) {
            for time in &mut times {
                self.days.passed += match self.days.last - *time {
                    back if back > DAY / 2 => DAY,
                    // Stamps of minutes and seconds start again each hour.
                    back if self.days.last < HOUR && back > HOUR - HOUR / 60 => HOUR,
                    _ => 0,
                };
                (self.days.last, *time) = (*time, time.saturating_add(self.days.passed));
            }
        }
        let block =
            Block { columns, times: if times.is_empty() { Times::Following } else { Times::Each(times.into()) } };
        let (mut done, mut before) = (0, 0);
        let has_segments = self.lvm.is_some();
        for rows in pieces.iter().filter(|_| has_segments) {
            for (row, line) in &rows.headers {
                self.push(block.slice(done..before + row))?;
                done = before + row;
                self.lvm.iter_mut().for_each(|lvm| {
                    lvm.header.read(line);
                    lvm.starting = true;
                });
            }
            before += rows.columns[0].len();
        }
        self.push(block.slice(done..block.rows()))
    }

    fn push(&mut self, mut block: Block) -> Reading<()> {
        if block.rows() > 0 {
            self.lvm.iter_mut().try_for_each(|lvm| lvm.place(&mut block))?;
            self.ready.push_back(block);
        }
        Ok(())
    }
}

impl Blocks for TextTable {
    fn next(&mut self, wanted: &[usize], bytes: usize) -> Reading<Option<Block>> {
        while self.ready.is_empty() {
            let Some(pieces) = self.parse(wanted, bytes)? else { break };
            self.make_blocks(pieces)?;
        }
        Ok(self.ready.pop_front())
    }

    fn notes(&self) -> Vec<String> {
        self.position.notes()
    }
}
