//! Recordings to windows: the rate, the breaks, the stations, the filters, the cuts, and the labels.

mod align;
mod band;
mod clock;
mod cutter;
mod fill;
mod filters;
mod interpolation;
mod intervals;
mod label_table;
mod labels;
mod length;
mod run;
mod sensor_names;
mod staged;
mod stations;
mod time_fit;
mod timeline;
mod windower;

pub use align::{Aligner, Member};
pub use band::Band;
pub use filters::{Filters, Passband, resampled_length};
pub use intervals::{Label, SourceLabels};
pub use labels::{Labeller, Labels};
pub use length::Length;
pub use run::WindowRun;
pub use staged::{Staged, Staging};
pub use stations::{Station, Stations, Trace};
pub use timeline::{Piece, Timeline, duration};
pub use windower::Windower;

/// The lengths in samples at one rate.
#[derive(Clone, Copy, Debug)]
pub struct Lengths {
    /// That of the windows.
    pub rate: f64,
    pub file_rate: f64,
    pub filters: Filters,
    /// The window and the hop; `None` for whole stretches.
    pub sliding: Option<(usize, usize)>,
    /// The longest gap that is filled, in the file's samples.
    pub fill: usize,
    /// An unbroken stretch that no sliding window fits in is a window of its own, from this length on.
    pub shortest_whole: Option<usize>,
}

impl Lengths {
    /// Of any window.
    pub fn shortest(self) -> usize {
        self.sliding.map(|(window, _)| window).into_iter().chain(self.shortest_whole).min().unwrap_or(1)
    }

    /// The file's samples for each of a window's.
    pub fn ratio(self) -> f64 {
        self.filters.ratio(self.file_rate)
    }

    /// The same durations in the file's samples.
    pub fn in_file(self) -> Self {
        let length = |samples: usize| filters::file_position(samples as u64, self.ratio()) as usize;
        let sliding = self.sliding.map(|(window, hop)| (length(window), length(hop)));
        let shortest_whole = self.shortest_whole.map(length);
        Self { rate: self.file_rate, filters: Filters::default(), sliding, shortest_whole, ..self }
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
    /// After any resampling.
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
