//! Turns a timeline's pieces into runs of windows: it fills gaps, filters, and cuts, and starts anew at each break.

use std::collections::VecDeque;
use std::ops::Range;

use super::cutter::{Cut, Cutter};
use super::fill::{self, Filler};
use super::filters::{Filters, Pipeline, Queue, file_position, resampled_length};
use super::run::{Recorded, Start, WindowRun, judge};
use super::{Lengths, Piece, RowCounts, duration};
use crate::compute::LONGEST_WINDOW;
use crate::io::read::{Block, Reading, Times, fault};

pub struct Windower {
    shape: Lengths,
    /// Channels that were interpolated onto a station's grid. The last columns are these with their nearest samples.
    interpolated: Vec<usize>,
    cutter: Cutter,
    stretch: Stretch,
    pub tally: RowCounts,
}

/// The file's rows since the last break, counted from 0 with those that were inserted in gaps.
#[derive(Default)]
struct Stretch {
    rows: u64,
    /// Rows in some window, and the end of the last one.
    covered: u64,
    covered_to: u64,
    /// From each of these positions on, the file's samples follow each other.
    anchors: VecDeque<(u64, Start)>,
    filler: Option<Filler>,
    pipeline: Option<Pipeline>,
    /// Before the filters, from the start of the next window on.
    recorded: Queue,
}

impl Windower {
    pub fn new(shape: Lengths, interpolated: Vec<usize>) -> Self {
        let (window, hop) = shape.sliding.unwrap_or((usize::MAX, 1));
        let (stretch, tally) = Default::default();
        Self { shape, interpolated, cutter: Cutter::new(window, hop), stretch, tally }
    }

    /// `None` ends the recording.
    pub fn push(&mut self, piece: Option<Piece>) -> Reading<Vec<WindowRun>> {
        let mut runs = Vec::new();
        match piece {
            Some(piece) => self.extend(piece, &mut runs),
            None => self.end_stretch(&mut runs),
        }
        if self.shape.sliding.is_none() && self.stretch.rows > LONGEST_WINDOW as u64 {
            fault!("it is over the limit of {LONGEST_WINDOW} samples for one window: give ‹window› a length");
        }
        self.tally.windows += runs.iter().map(|run| run.starts.len() as u64).sum::<u64>();
        Ok(runs)
    }

    fn extend(&mut self, piece: Piece, runs: &mut Vec<WindowRun>) {
        self.tally.add(&piece);
        let Piece { block, first_row, span, step_before } = piece;
        if let Some(step) = step_before {
            let lost = (step as f64 / 1e9 * self.shape.file_rate).round() - 1.0;
            if (1.0..=self.shape.fill as f64).contains(&lost) {
                self.feed(fill::missing_rows(lost as usize, &block, step), runs);
            } else {
                self.tally.breaks += 1;
                self.end_stretch(runs);
            }
        }
        if self.stretch.rows == 0 || step_before.is_some() || matches!(block.times, Times::From(_)) {
            self.stretch.anchors.push_back((self.stretch.rows, Start { sample: first_row, time: span[0] }));
        }
        self.feed(block, runs);
    }

    fn feed(&mut self, block: Block, runs: &mut Vec<WindowRun>) {
        self.stretch.rows += block.rows() as u64;
        let settled = match self.shape.fill {
            0 => Some(block),
            longest => self.stretch.filler.get_or_insert_with(|| Filler::new(longest, block.columns.len())).push(block),
        };
        self.cut(settled, false, runs);
    }

    fn cut(&mut self, block: Option<Block>, ends: bool, runs: &mut Vec<WindowRun>) {
        let (Lengths { filters, file_rate, sliding, .. }, mut cuts) = (self.shape, Vec::new());
        let channels = block.map(|block| {
            let columns = block.columns[..block.columns.len() - self.interpolated.len()].to_vec();
            self.stretch.recorded.push(block);
            Block { columns, times: Times::Following }
        });
        let pipeline = self.stretch.pipeline.get_or_insert_with(|| Pipeline::new(filters, file_rate));
        pipeline.push(channels, ends).into_iter().for_each(|block| self.cutter.push(block, &mut cuts));
        if let Some((window, hop)) = sliding {
            runs.extend(cuts.into_iter().map(|cut| self.run(cut, window, hop)));
        }
        self.stretch.recorded.drop_before(file_position(self.cutter.next_start(), self.shape.ratio()));
    }

    fn end_stretch(&mut self, runs: &mut Vec<WindowRun>) {
        let length = resampled_length(self.stretch.rows, self.shape.ratio()) as usize;
        if length >= self.shape.shortest() {
            let held = self.stretch.filler.as_mut().and_then(Filler::flush);
            self.cut(held, true, runs);
        }
        let waiting = self.cutter.restart();
        if self.stretch.covered == 0 && self.shape.shortest_whole.is_some_and(|shortest| length >= shortest) {
            runs.push(self.run(Cut { block: Block::concat(&waiting), position: 0, count: 1 }, length, length));
        }
        let Stretch { rows, covered, .. } = std::mem::take(&mut self.stretch);
        self.tally.dropped += rows - covered;
        self.tally.longest_stretch = self.tally.longest_stretch.max(length as u64);
    }

    fn run(&mut self, Cut { block, position, count }: Cut, samples: usize, hop: usize) -> WindowRun {
        let (ratio, channels, stretch) = (self.shape.ratio(), block.columns.len(), &mut self.stretch);
        let (mut starts, mut spans, mut filled) = (Vec::with_capacity(count), Vec::with_capacity(count), Vec::new());
        for first in (0..count).map(|index| position + (index * hop) as u64) {
            let rows = file_position(first, ratio)..file_position(first + samples as u64, ratio).min(stretch.rows);
            let Start { sample, time } = stretch.start_of(rows.start, self.shape.file_rate);
            // A resampled window may start between two of the file's samples.
            let early = duration(rows.start as f64 - first as f64 * ratio, self.shape.file_rate);
            starts.push(Start { sample, time: time.saturating_sub(early) });
            if let Some(filler) = &mut stretch.filler {
                filled.extend((0..channels).map(|channel| filler.count(channel, rows.clone()) as u32));
            }
            stretch.covered += rows.end - rows.start.max(stretch.covered_to);
            stretch.covered_to = rows.end;
            spans.push(rows);
        }
        let (filters, recorded) = (self.shape.filters, self.judge(&spans, channels));
        WindowRun { block, samples, hop, starts, filled, filters, recorded }
    }

    /// For each of the `spans` and each channel; for none if the windows' own samples will tell the same.
    fn judge(&self, spans: &[Range<u64>], channels: usize) -> Vec<Recorded> {
        let is_filtered = self.shape.filters != Filters::default();
        let nearest = self.interpolated.iter().copied().zip(channels..);
        let as_they_are =
            (0..channels).filter(|channel| is_filtered && self.interpolated.binary_search(channel).is_err());
        let columns = Vec::from_iter(as_they_are.map(|channel| (channel, channel)).chain(nearest));
        if columns.is_empty() {
            return Vec::new();
        }
        let window =
            |at: usize| self.stretch.recorded.samples(columns[at % columns.len()].1, spans[at / columns.len()].clone());
        let found = judge(spans.len() * columns.len(), (spans[0].end - spans[0].start) as usize, window);
        let mut recorded = vec![Recorded::default(); spans.len() * channels];
        for (recorded, found) in recorded.chunks_mut(channels).zip(found.chunks(columns.len())) {
            columns.iter().zip(found).for_each(|(&(channel, _), &found)| recorded[channel] = found);
        }
        recorded
    }
}

impl Stretch {
    fn start_of(&mut self, position: u64, rate: f64) -> Start {
        while self.anchors.get(1).is_some_and(|next| next.0 <= position) {
            self.anchors.pop_front();
        }
        let (from, anchor) = self.anchors[0];
        // A window that starts in a filled gap takes the number of the first sample after it.
        let limit = self.anchors.get(1).map_or(u64::MAX, |next| next.1.sample);
        let counted = || anchor.time.saturating_add(duration((position - from) as f64, rate));
        let time = self.recorded.stamp(position).unwrap_or_else(counted);
        Start { sample: (anchor.sample + position - from).min(limit), time }
    }
}
