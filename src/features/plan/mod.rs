//! Everything about a job that does not depend on the samples, worked out once and in f64.

mod frames;
mod mel;
mod wavelets;

use std::ops::Range;
use std::sync::Arc;

use super::condition::Conditioned;
use super::measured::Measured;
use super::summary::{BAND_BINS, FRAME_BINS};
use super::{Band, LONGEST_WINDOW, Selection, Stages, Summary, Window};
use crate::{Error, Result};
pub use frames::FrameBank;
pub use mel::{HEAD_SAMPLES, Head, MelFilters, PRE_EMPHASIS};
pub use wavelets::{Morlet, RICKER_REACH, ricker_filters};

/// The length of TSFEL's spectrogram frames.
pub const SPECTROGRAM_FRAME: usize = 2 * FRAME_BINS - 2;
/// The longest STFT frame, whose table takes 64 MB.
const LONGEST_FRAME: usize = 1 << 19;

/// The work for one selection, window length, rate and band. Parts of unplanned stages are empty.
#[derive(Debug)]
pub struct Plan {
    pub selection: Selection,
    pub samples: usize,
    pub rate: f64,
    pub stages: Stages,
    /// Rising, without repeats.
    pub ranks: Vec<usize>,
    pub band_bins: Range<usize>,
    pub human_range: Vec<Range<usize>>,
    pub subbands: Vec<Range<usize>>,
    pub mel: MelFilters,
    pub head: Arc<Head>,
    pub spectrogram: FrameBank,
    pub stft: FrameBank,
    pub morlet: Vec<Morlet>,
}

impl Plan {
    /// `reuse_from` differs only in its length, and lends the tables that do not depend on that.
    pub fn new(
        selection: &Selection,
        samples: usize,
        rate: f64,
        band: Option<Band>,
        reuse_from: Option<&Self>,
    ) -> Result<Self> {
        Self::check(selection, samples, rate, band)?;
        let stages = selection.stages();
        let band = band.unwrap_or(Band::whole(rate));
        let band_bins = bins_between(band.low, band.high, samples, rate);
        let mut ranks: Vec<_> = selection.features().flat_map(|feature| (feature.ranks)(samples)).collect();
        ranks.sort_unstable();
        ranks.dedup();
        Ok(Self {
            selection: selection.clone(),
            samples,
            rate,
            stages,
            ranks,
            human_range: for_stage(stages, Stages::HUMAN_RANGE, || {
                std::iter::once(nearest_bin(0.6, samples, rate)..nearest_bin(2.5, samples, rate)).collect()
            }),
            subbands: for_stage(stages, Stages::SUBBANDS, || split_evenly(band_bins.clone(), BAND_BINS)),
            mel: for_stage(stages, Stages::MEL, || MelFilters::across(band, band_bins.clone(), rate / samples as f64)),
            head: for_stage(stages, Stages::HEAD_MEL, || match reuse_from {
                Some(reuse_from) if reuse_from.head.samples == samples.min(HEAD_SAMPLES) => reuse_from.head.clone(),
                _ => Head::new(samples, rate).into(),
            }),
            spectrogram: for_stage(stages, Stages::SPECTROGRAM, || match reuse_from {
                Some(reuse_from) => reuse_from.spectrogram.resized(samples),
                None => FrameBank::new(samples, SPECTROGRAM_FRAME, 0..FRAME_BINS),
            }),
            stft: for_stage(stages, Stages::STFT, || match (reuse_from, band_frame(rate, band)) {
                (Some(reuse_from), _) => reuse_from.stft.resized(samples),
                (None, (length, bins)) => FrameBank::new(samples, length, bins),
            }),
            morlet: for_stage(stages, Stages::MORLET, || Morlet::bank(band, samples, rate)),
            band_bins,
        })
    }

    /// Says why no plan can be made, without making one.
    pub fn check(selection: &Selection, samples: usize, rate: f64, band: Option<Band>) -> Result<()> {
        let refuse = |message| Err(Error::Settings(message));
        if !(rate.is_finite() && rate > 0.0) {
            return refuse(format!("the rate must be a positive number of Hz, not {rate}"));
        }
        if samples > LONGEST_WINDOW {
            return refuse(format!(
                "a window of {samples} samples is over the limit of {LONGEST_WINDOW}: shorten ‹window›"
            ));
        }
        let band = band.filter(|_| selection.uses_band());
        if let Some(band) = band {
            if band.high > rate / 2.0 {
                return refuse(format!("‹band› {band} reaches above {} Hz, half of the rate", rate / 2.0));
            }
            if selection.stages().contains(Stages::STFT) && band_frame_span(rate, band) > LONGEST_FRAME as f64 {
                let narrowest = BAND_BINS as f64 * rate / LONGEST_FRAME as f64;
                return refuse(format!("‹band› {band} is too narrow: at {rate} Hz it must span {narrowest:.3e} Hz"));
            }
        }
        let (feature, needed) = selection.most_demanding(rate, band);
        if samples < needed {
            let or_features = if selection.is_coupling() { "" } else { " or choose ‹features›" };
            let or_band = if band.is_some() && feature.uses_band() { ", widen ‹band›" } else { "" };
            return refuse(format!(
                "a window of {samples} samples is too short: {} needs {needed}. Lengthen ‹window›{or_band}{or_features}",
                feature.name()
            ));
        }
        Ok(())
    }

    /// Bins of the one-sided spectrum.
    pub fn bins(&self) -> usize {
        self.samples / 2 + 1
    }

    pub fn has(&self, stages: Stages) -> bool {
        self.stages.intersects(stages)
    }

    /// Where the summary holds a planned rank.
    pub fn rank_slot(&self, rank: usize) -> usize {
        self.ranks.partition_point(|&planned| planned < rank)
    }

    /// The last lag that the search for decorrelation tries.
    pub fn last_lag(&self) -> usize {
        self.samples / 3
    }

    /// Turns one window's summary into its row. NaN stands for undefined.
    pub fn finish(&self, window: Window, conditioned: &Conditioned, summary: &Summary, row: &mut [f64]) {
        if conditioned.quality.missing_samples > 0 {
            row.fill(f64::NAN);
        } else {
            self.selection.evaluate(&Measured { plan: self, window, conditioned, summary }, row);
        }
    }
}

fn for_stage<T: Default>(planned: Stages, stage: Stages, make: impl FnOnce() -> T) -> T {
    if planned.contains(stage) { make() } else { T::default() }
}

/// The two middle ranks of `count` values; the same one twice if `count` is odd.
pub fn middle_ranks(count: usize) -> [usize; 2] {
    [(count - 1) / 2, count / 2]
}

/// The samples that it takes to put [`BAND_BINS`] bins in the band.
pub fn band_frame_span(rate: f64, band: Band) -> f64 {
    BAND_BINS as f64 * rate / (band.high - band.low)
}

/// The length of the STFT's frames, and their bins in the band.
pub fn band_frame(rate: f64, band: Band) -> (usize, Range<usize>) {
    let length = (band_frame_span(rate, band) - 1e-9).ceil() as usize;
    let end = last_bin(band.high, length, rate) + 1;
    (length, end.saturating_sub(BAND_BINS)..end)
}

/// The last bin of a `length`-point transform at or below `hertz`.
fn last_bin(hertz: f64, length: usize, rate: f64) -> usize {
    ((hertz * length as f64 / rate + 1e-9) as usize).min(length / 2)
}

fn bins_between(above: f64, up_to: f64, length: usize, rate: f64) -> Range<usize> {
    last_bin(above, length, rate) + 1..last_bin(up_to, length, rate) + 1
}

/// The spacing is rounded as NumPy rounds it, which settles ties the way TSFEL does.
fn nearest_bin(hertz: f64, length: usize, rate: f64) -> usize {
    let spacing = 1.0 / (length as f64 * (1.0 / rate));
    let below = ((hertz / spacing) as usize).min(length / 2);
    let distance = |bin: usize| (bin as f64 * spacing - hertz).abs();
    if below < length / 2 && distance(below + 1) < distance(below) { below + 1 } else { below }
}

/// The longer parts come first.
fn split_evenly(bins: Range<usize>, parts: usize) -> Vec<Range<usize>> {
    let start = |part: usize| bins.start + part * (bins.len() / parts) + part.min(bins.len() % parts);
    (0..parts).map(|part| start(part)..start(part + 1)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::features::FeatureSet;
    use crate::features::summary::MOST_RANKS;

    fn refusal(set: FeatureSet, samples: usize, band: Option<&str>) -> String {
        Plan::new(&set.into(), samples, 100.0, band.map(|band| band.parse().unwrap()), None)
            .unwrap_err()
            .text()
            .to_owned()
    }

    #[test]
    fn impossible_jobs_are_refused_with_the_reason() {
        assert!(refusal(FeatureSet::Tsfel, 8, None).contains("spectrogram_mean_coefficient needs 62"));
        assert!(refusal(FeatureSet::Shm, 119, None).contains("band_centroid needs 120"));
        assert!(refusal(FeatureSet::Shm, 500, Some("0:10")).contains("needs 600. Lengthen ‹window›, widen ‹band›"));
        assert!(refusal(FeatureSet::Shm, 500, Some("0:60")).contains("above 50 Hz"));
        assert!(refusal(FeatureSet::Shm, 1 << 22, Some("1:1.001")).contains("too narrow"));
        assert!(refusal(FeatureSet::Shm, LONGEST_WINDOW + 1, None).contains("over the limit"));
    }

    #[test]
    fn a_band_of_30_hz_has_bins_of_1_hz() {
        let plan = Plan::new(&FeatureSet::Shm.into(), 30_000, 500.0, Some("0:30".parse().unwrap()), None).unwrap();
        assert_eq!((plan.stft.length, plan.stft.hop, plan.stft.frames), (500, 438, 68));
        assert_eq!(plan.band_bins, 1..1801);
        assert_eq!(plan.subbands[29], 1741..1801);
    }

    #[test]
    fn the_summary_has_room_for_every_rank() {
        let everything = Selection::named(FeatureSet::ALL.into_iter().flat_map(FeatureSet::names)).unwrap();
        for samples in 120..160 {
            assert!(Plan::new(&everything, samples, 1.0, None, None).unwrap().ranks.len() <= MOST_RANKS);
        }
    }

    #[test]
    fn smooth_lengths_are_the_least_possible() {
        let is_smooth = |mut n: usize| {
            for prime in [2, 3, 5] {
                while n.is_multiple_of(prime) {
                    n /= prime;
                }
            }
            n == 1
        };
        for n in 1..3000 {
            assert_eq!(Some(crate::compute::fft::smooth_length(n)), (n..).find(|&m| is_smooth(m)));
        }
    }
}
