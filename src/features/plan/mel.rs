use std::ops::Range;

use num_complex::{Complex32, Complex64};
use rustfft::FftPlanner;

use crate::features::Band;
use crate::features::summary::{MEL_FILTERS, Ramps};

/// TSFEL's MFCC sees only this many samples.
pub const HEAD_SAMPLES: usize = 512;
/// The share of the sample before that pre-emphasis takes away.
pub const PRE_EMPHASIS: f64 = 0.97;

type Corners = [f64; MEL_FILTERS + 2];

/// Overlapping triangular filters of height one, as runs of bins between their corners.
#[derive(Debug, Default)]
pub struct MelFilters {
    pub runs: Vec<Range<usize>>,
    /// The weight of the rising filter at the first and last bin of each run.
    rises: Vec<[f64; 2]>,
}

impl MelFilters {
    pub(super) fn across(band: Band, bins: Range<usize>, hertz_per_bin: f64) -> Self {
        Self::new(mel_corners(band).map(|hertz| hertz / hertz_per_bin), bins)
    }

    /// The corners are in bins. The runs cover all of `bins`.
    fn new(corners: Corners, bins: Range<usize>) -> Self {
        let start = |run: usize| match run {
            0..=MEL_FILTERS => (corners[run].ceil() as usize).clamp(bins.start, bins.end),
            _ => bins.end,
        };
        let runs: Vec<_> = (0..=MEL_FILTERS).map(|run| start(run)..start(run + 1)).collect();
        let rises = runs.iter().zip(corners.windows(2)).map(|(run, corners)| {
            let rise = |bin: usize| ((bin as f64 - corners[0]) / (corners[1] - corners[0])).clamp(0.0, 1.0);
            if run.is_empty() { [0.0; 2] } else { [rise(run.start), rise(run.end - 1)] }
        });
        Self { rises: rises.collect(), runs }
    }

    pub fn energies(&self, power: &[Ramps; MEL_FILTERS + 1]) -> [f64; MEL_FILTERS] {
        let weigh = |run: usize, [first, last]: [f64; 2]| first * power[run].falling + last * power[run].rising;
        std::array::from_fn(|m| weigh(m, self.rises[m]) + weigh(m + 1, self.rises[m + 1].map(|rise| 1.0 - rise)))
    }
}

/// TSFEL's mel filters on the first samples.
#[derive(Debug, Default)]
pub struct Head {
    /// How many samples there are before the padding.
    pub samples: usize,
    pub filters: MelFilters,
    /// The factor that gives each filter an area of one.
    pub heights: Vec<f64>,
    /// The spectrum of a pre-emphasised window of ones, with which the mean is put back.
    pub spectrum_of_ones: Vec<Complex32>,
}

impl Head {
    pub(super) fn new(samples: usize, rate: f64) -> Self {
        let samples = samples.min(HEAD_SAMPLES);
        let corners = mel_corners(Band::whole(rate));
        let mut ones = vec![Complex64::ZERO; HEAD_SAMPLES];
        ones[..samples].fill((1.0 - PRE_EMPHASIS).into());
        ones[0] = Complex64::ONE;
        FftPlanner::new().plan_fft_forward(HEAD_SAMPLES).process(&mut ones);
        let in_whole_bins = corners.map(|hertz| ((HEAD_SAMPLES + 1) as f64 * hertz / rate).floor());
        Self {
            samples,
            filters: MelFilters::new(in_whole_bins, 0..HEAD_SAMPLES / 2),
            heights: corners.windows(3).map(|corners| 2.0 / (corners[2] - corners[0])).collect(),
            spectrum_of_ones: ones[..=HEAD_SAMPLES / 2].iter().copied().map(crate::compute::fft::rounded).collect(),
        }
    }
}

/// Evenly spaced on the mel scale, in Hz.
fn mel_corners(band: Band) -> Corners {
    std::array::from_fn(|index| crate::spectra::mel::corner(band, MEL_FILTERS, index))
}
