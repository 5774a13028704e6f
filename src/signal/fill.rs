//! Draws straight lines across short runs of missing samples.

use std::collections::VecDeque;
use std::ops::Range;

use crate::io::read::{Block, Samples, Times};

pub struct Filler {
    /// The longest run that is filled.
    pub longest: usize,
    /// The latest rows, which may hold the start of a run whose end has not come.
    held: Option<Block>,
    /// Of the first held row, from the start of the stretch.
    position: u64,
    /// For each channel, the runs that were filled.
    filled: Vec<VecDeque<Range<u64>>>,
}

impl Filler {
    pub fn new(longest: usize, channels: usize) -> Self {
        Self { longest, held: None, position: 0, filled: vec![VecDeque::new(); channels] }
    }

    /// Returns the rows that are final.
    pub fn push(&mut self, block: Block) -> Option<Block> {
        let mut block = Block::concat(&Vec::from_iter(self.held.take().into_iter().chain([block])));
        for (column, filled) in block.columns.iter_mut().zip(&mut self.filled) {
            let runs = interpolate(column, self.longest);
            filled.extend(runs.into_iter().map(|run| self.position + run.start as u64..self.position + run.end as u64));
        }
        let open_run = |column: &Samples| {
            let samples = column.window(0..column.len());
            Some((0..column.len()).rev().take_while(|&row| !samples.at(row).is_finite()).count())
                .filter(|&run| run <= self.longest)
        };
        let settled = block.rows().saturating_sub(block.columns.iter().filter_map(open_run).max().unwrap_or(0) + 1);
        self.held = Some(block.slice(settled..block.rows()));
        self.position += settled as u64;
        (settled > 0).then(|| block.slice(0..settled))
    }

    /// The last rows of the stretch.
    pub fn flush(&mut self) -> Option<Block> {
        self.held.take()
    }

    /// How many of `rows` were filled in a channel. Each call must start no earlier than the last.
    pub fn count(&mut self, channel: usize, rows: Range<u64>) -> u64 {
        let filled = &mut self.filled[channel];
        while filled.pop_front_if(|run| run.end <= rows.start).is_some() {}
        filled
            .iter()
            .take_while(|run| run.start < rows.end)
            .map(|run| run.end.min(rows.end) - run.start.max(rows.start))
            .sum()
    }
}

/// Missing rows to stand in a gap that `step` nanoseconds span, just before `next`.
pub fn missing_rows(rows: usize, next: &Block, step: i64) -> Block {
    let times = match &next.times {
        Times::Each(times) => Times::Each(
            (1..=rows).rev().map(|back| times[0] - (step as f64 * back as f64 / (rows + 1) as f64) as i64).collect(),
        ),
        _ => Times::Following,
    };
    Block { columns: vec![vec![f32::NAN; rows].into(); next.columns.len()], times }
}

/// Fills the runs of up to `longest` that have a sample on both sides, and returns them.
fn interpolate(column: &mut Samples, longest: usize) -> Vec<Range<usize>> {
    let samples = column.window(0..column.len());
    let (mut runs, mut last_present) = (Vec::new(), None);
    for row in (0..column.len()).filter(|&row| samples.at(row).is_finite()) {
        runs.extend(
            last_present.replace(row).map(|before| before + 1..row).filter(|run| (1..=longest).contains(&run.len())),
        );
    }
    if !runs.is_empty() {
        let mut values = column.to_f64();
        for run in &runs {
            let (before, after) = (values[run.start - 1], values[run.end]);
            for (value, step) in values[run.clone()].iter_mut().zip(1..) {
                *value = before + (after - before) * f64::from(step) / (run.len() + 1) as f64;
            }
        }
        *column = values.into();
    }
    runs
}
