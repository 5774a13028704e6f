//! The CPU back end: SIMD kernels, a window at a time on each thread, or a long one on several.

mod correlation;
mod distinct;
mod frames;
mod ricker;
mod select;
mod shape;
mod spectrum;
mod time;
mod worker;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use fearless_simd::Level;
use rayon::prelude::*;

use crate::Result;
use crate::compute::backend::{Backend, StageTime, Stopwatch};
use crate::compute::fft::{self, Planners};
use crate::compute::simd::room;
use crate::features::{Plan, Quality, Window};
use spectrum::Transforms;
use worker::{Recipe, Worker};

/// Samples in the least piece of work that is handed to a thread.
const TASK_SAMPLES: usize = 1 << 15;
/// Scratch memory runs to about 60 bytes a sample, so only a few of the longest windows run at once.
const SAMPLES_AT_ONCE: usize = 1 << 26;

/// Threads share one window from the first length if there are too few windows, and from the second in any case.
const SHARED_FROM: [usize; 2] = [1 << 14, 1 << 18];
/// Transforms are kept between calls that have up to this many plans.
const KEPT_PLANS: usize = 4;

pub struct Cpu {
    level: Level,
    planners: Arc<Planners>,
    prepared: Option<Arc<Plan>>,
    /// Those of the latest call.
    kept: Vec<(Arc<Plan>, Transforms)>,
    idle: Mutex<Vec<Worker>>,
}

/// Windows of one plan, and where their rows go.
pub struct Part<'a> {
    pub plan: &'a Arc<Plan>,
    pub windows: &'a [Window<'a>],
    pub values: &'a mut [f64],
    pub quality: &'a mut [Quality],
}

impl Cpu {
    pub fn new(level: Level) -> Self {
        Self { level, planners: Arc::new(Planners::new()), prepared: None, kept: Vec::new(), idle: Mutex::default() }
    }

    /// All at once, so that files with a length or a rate of their own keep every thread busy.
    pub fn compute(&mut self, parts: Vec<Part>) {
        let too_few = parts.iter().map(|part| part.windows.len()).sum::<usize>() < rayon::current_num_threads();
        let (mut groups, mut places) = (Vec::new(), HashMap::new());
        for part in parts {
            let place = *places.entry(Arc::as_ptr(part.plan)).or_insert(groups.len());
            if place == groups.len() {
                let kept = self.kept.extract_if(.., |(plan, _)| Arc::ptr_eq(plan, part.plan)).next();
                groups.push((part.plan, kept.map(|kept| kept.1), Vec::new()));
            }
            groups[place].2.push(part);
        }
        self.kept.clear();
        let keep = groups.len() <= KEPT_PLANS;
        let computed = groups.into_par_iter().with_max_len(1).filter_map(|(plan, kept, parts)| {
            let transforms = kept.unwrap_or_else(|| Transforms::new(plan, &self.planners));
            let shared = plan.samples >= SHARED_FROM[usize::from(!too_few)];
            let recipe = Recipe { level: self.level, plan, transforms: &transforms, shared };
            let (rows, width) = (TASK_SAMPLES.div_ceil(plan.samples), plan.selection.columns().len());
            let tasks = parts.into_par_iter().flat_map(|Part { windows, values, quality, .. }| {
                (windows.par_chunks(rows), values.par_chunks_mut(rows * width), quality.par_chunks_mut(rows))
                    .into_par_iter()
                    .with_max_len(1)
            });
            tasks.for_each(|task| self.run(recipe, task, &mut Stopwatch::default()));
            keep.then(|| (plan.clone(), transforms))
        });
        self.kept = computed.collect();
    }

    fn prepared(&self) -> Arc<Plan> {
        self.prepared.clone().expect("the engine prepares before it computes")
    }

    /// On this thread.
    fn run(&self, recipe: Recipe, task: (&[Window], &mut [f64], &mut [Quality]), stopwatch: &mut Stopwatch) {
        let ((windows, values, quality), width) = (task, recipe.plan.selection.columns().len());
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let mut worker = idle().pop().unwrap_or_default();
        for ((&window, row), quality) in windows.iter().zip(values.chunks_mut(width)).zip(quality) {
            *quality = worker.run(recipe, window, row, stopwatch);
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
        self.prepared = Some(plan.clone());
        let fit = SAMPLES_AT_ONCE / plan.samples;
        Ok(if fit < rayon::current_num_threads() { fit.max(1) } else { usize::MAX })
    }

    fn submit(&mut self, _: &[Window]) -> Result<()> {
        Ok(())
    }

    fn collect(&mut self, windows: &[Window], values: &mut [f64], quality: &mut [Quality]) -> Result<()> {
        self.compute(vec![Part { plan: &self.prepared(), windows, values, quality }]);
        Ok(())
    }

    fn abandon(&mut self) {}

    fn profile(&mut self, windows: &[Window], values: &mut [f64], quality: &mut [Quality]) -> Result<Vec<StageTime>> {
        let plan = &self.prepared();
        let transforms = &Transforms::new(plan, &self.planners);
        let (recipe, mut stopwatch) =
            (Recipe { level: self.level, plan, transforms, shared: false }, Stopwatch::running());
        self.run(recipe, (windows, values, quality), &mut stopwatch);
        Ok(stopwatch.times)
    }
}
