//! A recording's blocks, cut wherever its clock breaks.

use std::collections::VecDeque;

use super::clock::Clock;
use crate::io::read::calendar::SECOND;
use crate::io::read::{Block, Blocks, Fault, Reading, Recording, Times, fault};

/// Stamps from which the rate is estimated. A fixed number, so that the size of blocks cannot change it.
const PROBE_ROWS: usize = 1 << 17;
const GLANCE_ROWS: usize = 1 << 10;
const PROBE_SAMPLES: usize = 1 << 23;

/// Rows with no break among them.
pub struct Piece {
    pub block: Block,
    /// The file's number for the first row, from 0.
    pub first_row: u64,
    /// The times of the first and the last row, in nanoseconds from the recording's epoch.
    pub span: [i64; 2],
    /// If there is a break before it, the time since the row before.
    pub step_before: Option<i64>,
}

pub struct Timeline {
    /// `None` if neither the file nor the user has given one.
    pub rate: Option<f64>,
    blocks: Box<dyn Blocks>,
    wanted: Vec<usize>,
    block_bytes: usize,
    clock: Option<Clock>,
    pieces: VecDeque<Piece>,
    rows: u64,
    /// The latest row whose time the file has stated, and that time.
    anchor: (u64, i64),
}

impl Timeline {
    /// A `given` rate must agree with the file's.
    pub fn open(recording: Recording, wanted: Vec<usize>, block_bytes: usize, given: Option<f64>) -> Reading<Self> {
        Self::probing(recording, wanted, block_bytes, given, usize::MAX)
    }

    /// The same for a look at its start, with a rate that may be less exact.
    pub fn glance(recording: Recording, wanted: Vec<usize>, block_bytes: usize, given: Option<f64>) -> Reading<Self> {
        Self::probing(recording, wanted, block_bytes, given, GLANCE_ROWS)
    }

    /// `few` stamps are enough if no two of them are equal.
    fn probing(
        recording: Recording,
        wanted: Vec<usize>,
        block_bytes: usize,
        given: Option<f64>,
        few: usize,
    ) -> Reading<Self> {
        let Recording { mut blocks, rate: stated, .. } = recording;
        let (mut probe, mut stamps) = (Vec::new(), Vec::new());
        let enough = PROBE_ROWS.min(PROBE_SAMPLES / wanted.len());
        while let Some(block) = blocks.next(&wanted, block_bytes)? {
            if let Times::Each(times) = &block.times {
                stamps.extend(times.iter().take(enough - stamps.len()));
            }
            probe.push(block);
            if stamps.is_empty()
                || stamps.len() == enough
                || (stamps.len() >= few && stamps[..few].is_sorted_by(|a, b| a < b))
            {
                break;
            }
        }
        let clock = (stamps.len() > 1).then(|| Clock::estimate(&stamps)).transpose()?;
        let own = clock.as_ref().map(Clock::nominal_rate).or(stated);
        match (own, given) {
            (Some(own), _) if !(own.is_finite() && own > 0.0) => fault!("its rate of {own} Hz is impossible"),
            (Some(own), Some(given)) if (given / own - 1.0).abs() > 0.01 => {
                let is_unit =
                    clock.is_some() && [1e3, 1e6, 1e9].iter().any(|factor| (given / own / factor - 1.0).abs() < 0.01);
                fault!(
                    "‹rate› {given} differs from its own {own} Hz{}",
                    if is_unit { "; if its times are not in seconds, give ‹time_unit›" } else { "" }
                )
            }
            _ => {}
        }
        let mut timeline = Self {
            rate: given.or(own),
            blocks,
            wanted,
            block_bytes,
            clock,
            pieces: VecDeque::new(),
            rows: 0,
            anchor: (0, 0),
        };
        probe.into_iter().try_for_each(|block| timeline.cut(block))?;
        Ok(timeline)
    }

    /// What the user should know of the rows read so far.
    pub fn notes(&self) -> Vec<String> {
        self.blocks.notes()
    }

    /// Before any piece is taken.
    pub fn first_time(&self) -> i64 {
        self.pieces.front().map_or(0, |piece| piece.span[0])
    }

    pub fn next(&mut self) -> Reading<Option<Piece>> {
        if self.pieces.is_empty() {
            match (self.blocks.next(&self.wanted, self.block_bytes)?, &mut self.clock) {
                (Some(block), _) => self.cut(block)?,
                (None, Some(clock)) => clock.check_pace(self.anchor.1)?,
                (None, None) => {}
            }
        }
        Ok(self.pieces.pop_front())
    }

    fn time_of(&self, row: u64) -> i64 {
        self.anchor.1.saturating_add(self.rate.map_or(0, |rate| duration(row as f64 - self.anchor.0 as f64, rate)))
    }

    fn cut(&mut self, block: Block) -> Reading<()> {
        let (first_row, rows) = (self.rows, block.rows());
        self.rows += rows as u64;
        let Times::Each(times) = &block.times else {
            let mut step_before = None;
            if let Times::From(start) = block.times {
                let period = self.rate.map_or(0, |rate| duration(1.0, rate));
                let late = start.saturating_sub(self.time_of(first_row));
                step_before =
                    (first_row > 0 && late.saturating_abs() > period / 2).then_some(late.saturating_add(period));
                self.anchor = (first_row, start);
            }
            let span = [self.time_of(first_row), self.time_of(self.rows - 1)];
            self.pieces.push_back(Piece { block, first_row, span, step_before });
            return Ok(());
        };
        let mut starts = vec![(0, None)];
        let mut row = 0;
        while let Some(clock) = &mut self.clock {
            row += clock.take_steady(&times[row..]);
            let Some(&time) = times.get(row) else { break };
            if clock
                .breaks_at(time)
                .map_err(|fault| Fault(fault.0.at(format_args!("before row {}", first_row + row as u64 + 1))))?
            {
                starts.push((row, Some(time - row.checked_sub(1).map_or(self.anchor.1, |before| times[before]))));
            }
            row += 1;
        }
        let ends = starts.iter().skip(1).map(|start| start.0).chain([rows]);
        for (&(start, step_before), end) in starts.iter().zip(ends).filter(|(start, end)| start.0 < *end) {
            let span = [times[start], times[end - 1]];
            self.pieces.push_back(Piece {
                block: block.slice(start..end),
                first_row: first_row + start as u64,
                span,
                step_before,
            });
        }
        self.anchor = (self.rows - 1, times[rows - 1]);
        Ok(())
    }
}

/// In nanoseconds.
pub fn duration(samples: f64, rate: f64) -> i64 {
    (samples * SECOND as f64 / rate).round() as i64
}
