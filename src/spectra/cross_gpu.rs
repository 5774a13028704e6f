//! The host's side of the shaders for cross-spectra.

use super::cross::{CrossSpectra, FRAMES_IN_A_SUM};
use crate::compute::gpu::fft::{self, FftInput, Point, Transform};
use crate::compute::gpu::recipe::{Buffer, Dispatch, Limits, MOST_THREADS, Recipe};

impl CrossSpectra {
    /// Its summary is the sums.
    pub fn recipe(&self, limits: Limits) -> Recipe {
        let mut recipe = Recipe::empty(self.samples, self.channels, self.values(), limits);
        let (half, frames, count) = (self.segment / 2, self.frames(), self.bins.len());
        let source = FftInput::FramePairs { taper: recipe.table(&self.taper()) };
        let (points, _) =
            fft::add_any(&mut recipe, Transform { count: frames, ..Transform::new("fft", half) }, source, half);

        let spectra = recipe.reserve::<Point>(Buffer::Scratch("frames"), frames * count);
        let separate = Dispatch::new("fft", "frame_bins.wgsl", (frames * count).div_ceil(MOST_THREADS), MOST_THREADS)
            .reads("source", points)
            .reads("roots", fft::half_circle(&mut recipe, half))
            .writes("spectra", spectra)
            .constant("POINTS", half)
            .constant("FRAMES", frames)
            .constant("FIRST_BIN", self.bins.start)
            .constant("BINS", count);

        const THREADS: usize = 64;
        let runs = frames.div_ceil(FRAMES_IN_A_SUM);
        let groups = (runs * self.pairs.len() * self.bands()).div_ceil(THREADS);
        let pairs = Vec::from_iter(self.pairs.iter().map(|pair| pair.map(|channel| channel as u32)));
        let multiply = Dispatch::new("cross-spectra", "cross.wgsl", groups, THREADS)
            .reads("spectra", spectra)
            .reads("pairs", recipe.table(&pairs))
            .records_from(recipe.array(runs, 0..self.values()))
            .constant("PAIRS", pairs.len())
            .constant("FRAMES", frames)
            .constant("RUNS", runs)
            .constant("RUN_FRAMES", FRAMES_IN_A_SUM)
            .constant("BANDS", self.bands())
            .constant("BAND_BINS", self.bins_in_a_band)
            .constant("PARTS", 1 + usize::from(self.imaginary));
        recipe.dispatches.extend([separate, Dispatch { per_row: true, ..multiply }]);
        recipe
    }
}
