//! The cross-spectral matrix of a window, by Welch's method: Hann-tapered frames that overlap by half.

use std::ops::Range;

pub use super::cross_cpu::CpuCrossSpectra;

/// Frames whose products are added in f32, before the sum moves to f64.
pub(super) const FRAMES_IN_A_SUM: usize = 256;

/// For each pair (a, b) and band, the sum of `A * conj(B)` over the frames and the band's bins. A and B are the
/// transforms of the conditioned channels, less their means over the window.
///
/// The sums are laid out by pair, then the real and perhaps the imaginary parts, then by band.
pub struct CrossSpectra {
    pub channels: usize,
    pub samples: usize,
    /// The samples in a frame: even, and at most `samples`.
    pub segment: usize,
    /// A whole number of bands.
    pub bins: Range<usize>,
    pub bins_in_a_band: usize,
    pub pairs: Vec<[usize; 2]>,
    /// Without it there is only the real part, the co-spectrum.
    pub imaginary: bool,
}

impl CrossSpectra {
    pub fn frames(&self) -> usize {
        self.samples / (self.segment / 2) - 1
    }

    pub fn bands(&self) -> usize {
        self.bins.len() / self.bins_in_a_band
    }

    /// The number of sums.
    pub fn values(&self) -> usize {
        self.pairs.len() * (1 + usize::from(self.imaginary)) * self.bands()
    }

    pub fn taper(&self) -> Vec<f32> {
        super::hann(self.segment)
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;
    use std::sync::Arc;

    use fearless_simd::Level;
    use num_complex::Complex64;
    use rand::RngExt;

    use super::*;
    use crate::compute::condition::Conditioned;
    use crate::compute::engine::Engine;
    use crate::compute::fft::Planners;
    use crate::compute::gpu::recipe::{Limits, Recipe};
    use crate::compute::kernel::{CpuKernel, GpuKernel, Kernel, RowSize, Thread};
    use crate::compute::{Quality, Window, stats};

    impl Kernel for CrossSpectra {
        fn size(&self) -> RowSize {
            RowSize { channels: self.channels, samples: self.samples, values: self.values() }
        }

        fn on_cpu(self: Arc<Self>, level: Level, planners: &Arc<Planners>) -> Box<dyn CpuKernel> {
            Box::new((CpuCrossSpectra::new(&self, level, planners), self))
        }

        fn on_gpu(&self) -> Option<&dyn GpuKernel> {
            Some(self)
        }
    }

    impl CpuKernel for (CpuCrossSpectra, Arc<CrossSpectra>) {
        fn run(&self, channels: &[Window], values: &mut [f64], _: &mut [Quality], thread: &mut Thread) {
            values.copy_from_slice(self.0.run(&self.1, channels, thread).1);
        }
    }

    impl GpuKernel for CrossSpectra {
        fn recipe(&self, limits: Limits) -> Recipe {
            CrossSpectra::recipe(self, limits)
        }

        fn finish(&self, _: &[Window], _: &[Conditioned], summary: &[f64], values: &mut [f64]) {
            values.copy_from_slice(summary);
        }
    }

    /// From the definition, with a plain DFT.
    fn defined(plan: &CrossSpectra, channels: &[Vec<f64>]) -> Vec<f64> {
        let (taper, means) =
            (plan.taper(), Vec::from_iter(channels.iter().map(|own| stats::mean(own.iter().copied()))));
        let bin = |channel: usize, frame: usize, bin: usize| -> Complex64 {
            let samples = channels[channel][frame * plan.segment / 2..].iter().zip(&taper).enumerate();
            let turn = |i: usize| Complex64::cis(-TAU * (i * bin) as f64 / plan.segment as f64);
            samples.map(|(i, (sample, &weight))| turn(i) * (sample - means[channel]) * f64::from(weight)).sum()
        };
        let of_pair = |&[a, b]: &[usize; 2]| {
            let of_bin = |k| (0..plan.frames()).map(|frame| bin(a, frame, k) * bin(b, frame, k).conj()).sum();
            let bins: Vec<Complex64> = plan.bins.clone().map(of_bin).collect();
            let bands = bins.chunks(plan.bins_in_a_band).map(|band| band.iter().sum::<Complex64>());
            Vec::from_iter(bands.clone().map(|sum| sum.re).chain(bands.map(|sum| sum.im)))
        };
        plan.pairs.iter().flat_map(of_pair).collect()
    }

    #[test]
    fn both_devices_give_the_complex_matrix_of_the_definition() {
        let mut random = stats::random(3);
        let has_gpu = crate::compute::gpu::adapter_or_skip().is_some();
        // The second has a prime factor that needs Bluestein's method, and the third over one sum's frames.
        for (samples, segment, bins, bins_in_a_band) in [(700, 128, 0..65, 1), (500, 94, 3..45, 3), (2500, 16, 1..9, 2)]
        {
            // A range from 1 to 2 is not scaled by conditioning.
            let noise = |_| Vec::from_iter((0..samples).map(|_| 1.9 * random.random::<f64>() - 0.5));
            let channels = Vec::from_iter((0..6).map(noise));
            let pairs = vec![[0, 0], [0, 2], [2, 1]];
            let plan =
                Arc::new(CrossSpectra { channels: 3, samples, segment, bins, bins_in_a_band, pairs, imaginary: true });
            let expected = Vec::from_iter(channels.chunks(3).flat_map(|row| defined(&plan, row)));
            let windows = Vec::from_iter(channels.iter().map(|samples| Window::F64(samples)));
            for device in [crate::Device::Cpu].into_iter().chain(has_gpu.then_some(crate::Device::Gpu)) {
                let found = Engine::new(device, None).unwrap().compute(plan.clone(), &windows).unwrap().values;
                let worst = found.iter().zip(&expected).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
                assert!(found.len() == expected.len() && worst < 1e-5 * expected[1], "{device} {segment}: {worst}");
            }
        }
    }
}
