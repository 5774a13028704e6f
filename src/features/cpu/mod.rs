//! The features' stages on the CPU, in SIMD kernels.

mod correlation;
mod distinct;
mod frames;
mod ricker;
mod select;
mod shape;
mod spectrum;
mod time;
mod worker;

use std::sync::Arc;

use fearless_simd::Level;

use super::Plan;
use crate::compute::fft::{self, Planners};
use crate::compute::kernel::{CpuKernel, GpuKernel, Kernel, RowSize, Thread};
use crate::compute::simd::room;
use crate::compute::{Quality, Window};
use spectrum::Transforms;
use worker::Worker;

/// What the windows of one plan share.
struct Prepared {
    level: Level,
    plan: Arc<Plan>,
    transforms: Transforms,
}

impl Kernel for Plan {
    fn size(&self) -> RowSize {
        RowSize { channels: 1, samples: self.samples, values: self.selection.columns().len() }
    }

    fn on_cpu(self: Arc<Self>, level: Level, planners: &Arc<Planners>) -> Box<dyn CpuKernel> {
        Box::new(Prepared { level, transforms: Transforms::new(&self, planners), plan: self })
    }

    fn on_gpu(&self) -> Option<&dyn GpuKernel> {
        Some(self)
    }
}

impl CpuKernel for Prepared {
    fn run(&self, channels: &[Window], values: &mut [f64], quality: &mut [Quality], thread: &mut Thread) {
        quality[0] =
            thread.scratch.get::<Worker>().run(self, thread.shared, channels[0], values, &mut thread.stopwatch);
    }
}
