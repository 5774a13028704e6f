//! The CPU back end: SIMD kernels, a window at a time on each thread.

mod correlation;
mod distinct;
mod frames;
mod ricker;
mod select;
mod shape;
mod spectrum;
mod time;
mod worker;

use std::sync::{Arc, Mutex, PoisonError};

use fearless_simd::Level;
use rayon::prelude::*;

use crate::Result;
use crate::backend::{Backend, StageTime, Stopwatch};
use crate::features::{Plan, Quality, Window};
use spectrum::Transforms;
use worker::Worker;

/// Samples in the least piece of work that is handed to a thread.
const TASK_SAMPLES: usize = 1 << 15;
/// Scratch memory runs to about 60 bytes a sample, so only a few of the longest windows run at once.
const SAMPLES_AT_ONCE: usize = 1 << 26;

pub struct Cpu {
    level: Level,
    prepared: Option<Prepared>,
}

struct Prepared {
    plan: Arc<Plan>,
    transforms: Transforms,
    idle: Mutex<Vec<Worker>>,
}

impl Cpu {
    pub fn new(level: Level) -> Self {
        Self { level, prepared: None }
    }

    fn prepared(&self) -> &Prepared {
        self.prepared.as_ref().expect("the engine prepares before it computes")
    }

    /// On this thread.
    fn run(&self, windows: &[Window], values: &mut [f64], quality: &mut [Quality], stopwatch: &mut Stopwatch) {
        let Prepared { plan, transforms, idle } = self.prepared();
        let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
        let mut worker = idle().pop().unwrap_or_default();
        for ((&window, row), quality) in
            windows.iter().zip(values.chunks_mut(plan.selection.columns().len())).zip(quality)
        {
            *quality = worker.run(self.level, plan, transforms, window, row, stopwatch);
        }
        idle().push(worker);
    }
}

impl Backend for Cpu {
    fn depth(&self) -> usize {
        1
    }

    fn batch_samples(&self) -> usize {
        (rayon::current_num_threads() << 20).min(1 << 24)
    }

    fn prepare(&mut self, plan: &Arc<Plan>, _: usize) -> Result<usize> {
        if !self.prepared.as_ref().is_some_and(|prepared| Arc::ptr_eq(&prepared.plan, plan)) {
            let idle = self.prepared.take().map(|prepared| prepared.idle).unwrap_or_default();
            self.prepared = Some(Prepared { plan: plan.clone(), transforms: Transforms::new(plan), idle });
        }
        let fit = SAMPLES_AT_ONCE / plan.samples;
        Ok(if fit < rayon::current_num_threads() { fit.max(1) } else { usize::MAX })
    }

    fn submit(&mut self, _: &[Window]) -> Result<()> {
        Ok(())
    }

    fn collect(&mut self, windows: &[Window], values: &mut [f64], quality: &mut [Quality]) -> Result<()> {
        let prepared = self.prepared();
        let (rows, width) = (TASK_SAMPLES.div_ceil(prepared.plan.samples), prepared.plan.selection.columns().len());
        let tasks = windows.par_chunks(rows).zip(values.par_chunks_mut(rows * width)).zip(quality.par_chunks_mut(rows));
        tasks.for_each(|((windows, values), quality)| self.run(windows, values, quality, &mut Stopwatch::default()));
        Ok(())
    }

    fn abandon(&mut self) {}

    fn profile(&mut self, windows: &[Window], values: &mut [f64], quality: &mut [Quality]) -> Result<Vec<StageTime>> {
        let mut stopwatch = Stopwatch::running();
        self.run(windows, values, quality, &mut stopwatch);
        Ok(stopwatch.times)
    }
}

/// Room past the data for a vector load at the furthest shift that a kernel uses.
const PADDING: usize = 2 * crate::simd::WIDEST;

/// A buffer of `len` values and the [`PADDING`]. It allocates only when it grows.
fn room<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    if buffer.len() < len + PADDING {
        buffer.resize(len + PADDING, T::default());
    }
    &mut buffer[..len + PADDING]
}
