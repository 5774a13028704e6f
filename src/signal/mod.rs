//! Recordings to windows: the rate, the breaks, the stations, the cuts, and the labels.

mod align;
mod band;
mod clock;
mod cutter;
mod fill;
mod interpolation;
mod intervals;
mod label_table;
mod labels;
mod length;
mod sensor_names;
mod staged;
mod stations;
mod time_fit;
mod timeline;

use std::collections::VecDeque;
use std::ops::Range;

use crate::compute::condition::condition;
use crate::compute::{LONGEST_WINDOW, Window};
use crate::io::read::{Block, Reading, Times, fault};
pub use align::{Aligner, Member};
pub use band::Band;
use cutter::{Cut, Cutter};
use fill::Filler;
pub use intervals::{Label, SourceLabels};
pub use labels::{Labeller, Labels};
pub use length::Length;
pub use staged::{Staged, Staging};
pub use stations::{Station, Stations, Trace};
pub use timeline::{Piece, Timeline, duration};

/// The lengths in samples at one rate.
#[derive(Clone, Copy, Debug)]
pub struct Lengths {
    pub rate: f64,
    /// The window and the hop; `None` for whole stretches.
    pub sliding: Option<(usize, usize)>,
    /// The longest gap that is filled.
    pub fill: usize,
    /// An unbroken stretch that no sliding window fits in is a window of its own, from this length on.
    pub shortest_whole: Option<usize>,
}

impl Lengths {
    /// Of any window.
    pub fn shortest(self) -> usize {
        self.sliding.map(|(window, _)| window).into_iter().chain(self.shortest_whole).min().unwrap_or(1)
    }
}

/// Evenly spaced windows of every wanted channel. Its rows are by window, then by channel.
pub struct WindowRun {
    block: Block,
    pub samples: usize,
    pub hop: usize,
    pub starts: Vec<Start>,
    /// Interpolated samples in each row; empty if gaps are not filled.
    pub filled: Vec<u32>,
    /// For each row, whether it was clipped before it was resampled; empty if none was resampled.
    pub clipped: Vec<bool>,
}

#[derive(Clone, Copy)]
pub struct Start {
    /// The file's number for the sample, from 0.
    pub sample: u64,
    /// In nanoseconds from the recording's epoch.
    pub time: i64,
}

impl WindowRun {
    pub fn channels(&self) -> usize {
        self.block.columns.len()
    }

    pub fn rows(&self) -> usize {
        self.starts.len() * self.channels()
    }

    pub fn window(&self, row: usize) -> Window<'_> {
        let start = row / self.channels() * self.hop;
        self.block.columns[row % self.channels()].window(start..start + self.samples)
    }

    /// Resampling rounds off a clipped peak. The last columns are these channels before it: they are judged, and go.
    pub fn judge_clipping(&mut self, resampled: &[usize]) {
        if resampled.is_empty() {
            return;
        }
        let (all, level) = (self.channels(), fearless_simd::Level::new());
        let (channels, mut scratch) = (all - resampled.len(), vec![0.0; self.samples]);
        self.clipped = vec![false; self.starts.len() * channels];
        for window in 0..self.starts.len() {
            for (column, channel) in (channels..).zip(resampled) {
                self.clipped[window * channels + channel] =
                    condition(level, self.window(window * all + column), false, &mut scratch).quality.clipped;
            }
        }
        self.block.columns.truncate(channels);
        self.filled = self.filled.chunks(all).flat_map(|filled| &filled[..channels]).copied().collect();
    }
}

/// What became of a recording's rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct RowCounts {
    pub rows: u64,
    pub windows: u64,
    pub breaks: u64,
    /// Rows in no window.
    pub dropped: u64,
    pub longest_stretch: u64,
    /// The earliest and the latest time.
    pub span: Option<[i64; 2]>,
}

impl RowCounts {
    pub fn add(&mut self, Piece { block, span, .. }: &Piece) {
        self.rows += block.rows() as u64;
        self.span = Some(self.span.map_or(*span, |[first, last]| [first.min(span[0]), last.max(span[1])]));
    }
}

/// Turns a timeline's pieces into runs of windows.
pub struct Windower {
    shape: Lengths,
    cutter: Cutter,
    stretch: Stretch,
    pub tally: RowCounts,
}

/// The rows since the last break, counted from 0 with those that were inserted in gaps.
#[derive(Default)]
struct Stretch {
    rows: u64,
    /// Rows in some window, and the end of the last one.
    covered: u64,
    covered_to: u64,
    /// From each of these positions on, the file's samples follow each other.
    anchors: VecDeque<(u64, Start)>,
    filler: Option<Filler>,
}

impl Windower {
    pub fn new(shape: Lengths) -> Self {
        let (window, hop) = shape.sliding.unwrap_or((usize::MAX, 1));
        Self { shape, cutter: Cutter::new(window, hop), stretch: Stretch::default(), tally: RowCounts::default() }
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
            let lost = (step as f64 / 1e9 * self.shape.rate).round() - 1.0;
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
        self.cut(settled, runs);
    }

    fn cut(&mut self, block: Option<Block>, runs: &mut Vec<WindowRun>) {
        let mut cuts = Vec::new();
        block.into_iter().for_each(|block| self.cutter.push(block, &mut cuts));
        if let Some((window, hop)) = self.shape.sliding {
            runs.extend(cuts.into_iter().map(|cut| self.stretch.run(cut, window, hop, self.shape.rate)));
        }
    }

    fn end_stretch(&mut self, runs: &mut Vec<WindowRun>) {
        let held = self.stretch.filler.as_mut().and_then(Filler::flush);
        self.cut(held, runs);
        let waiting = self.cutter.restart();
        if self.stretch.covered == 0
            && self.shape.shortest_whole.is_some_and(|shortest| self.stretch.rows >= shortest as u64)
        {
            let (block, rows) = (Block::concat(&waiting), self.stretch.rows as usize);
            runs.push(self.stretch.run(Cut { block, position: 0, count: 1 }, rows, rows, self.shape.rate));
        }
        let Stretch { rows, covered, .. } = std::mem::take(&mut self.stretch);
        self.tally.dropped += rows - covered;
        self.tally.longest_stretch = self.tally.longest_stretch.max(rows);
    }
}

impl Stretch {
    fn run(&mut self, cut: Cut, samples: usize, hop: usize, rate: f64) -> WindowRun {
        let (mut starts, mut filled) = (Vec::with_capacity(cut.count), Vec::new());
        for offset in (0..cut.count).map(|index| index * hop) {
            let rows = cut.position + offset as u64..cut.position + (offset + samples) as u64;
            let start = self.start_of(rows.start, rate);
            starts.push(if let Times::Each(times) = &cut.block.times {
                Start { time: times[offset], ..start }
            } else {
                start
            });
            if let Some(filler) = &mut self.filler {
                filled.extend((0..cut.block.columns.len()).map(|channel| filler.count(channel, rows.clone()) as u32));
            }
            self.cover(rows);
        }
        WindowRun {
            block: Block { times: Times::Following, ..cut.block },
            samples,
            hop,
            starts,
            filled,
            clipped: Vec::new(),
        }
    }

    fn start_of(&mut self, position: u64, rate: f64) -> Start {
        while self.anchors.get(1).is_some_and(|next| next.0 <= position) {
            self.anchors.pop_front();
        }
        let (from, anchor) = self.anchors[0];
        // A window that starts in a filled gap takes the number of the first sample after it.
        let limit = self.anchors.get(1).map_or(u64::MAX, |next| next.1.sample);
        let time = anchor.time.saturating_add(duration((position - from) as f64, rate));
        Start { sample: (anchor.sample + position - from).min(limit), time }
    }

    fn cover(&mut self, rows: Range<u64>) {
        self.covered += rows.end - rows.start.max(self.covered_to);
        self.covered_to = rows.end;
    }
}
