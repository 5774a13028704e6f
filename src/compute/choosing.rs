//! How `auto` chooses for a job: the CPU starts, a GPU is opened meanwhile, and both are timed on the same windows.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Backend, Rows};
use super::device::{Devices, Opening, is_worth_opening};
use super::gpu::Gpu;
use super::kernel::Kernel;
use super::{Quality, Window, thread_pool};
use crate::Result;

/// The job's length is judged from this much of it.
const FIRST_LOOK: Duration = Duration::from_millis(250);
/// Of the processor time of the whole job, which compiling the shaders may take.
const SHARE_FOR_COMPILING: f64 = 0.05;
/// A GPU must save this share of the time left. Within it, the timings are too rough to tell.
const LEAST_GAIN: f64 = 0.1;

/// The choice for one job, while it is open.
pub struct Choosing {
    started: Instant,
    /// The time that the CPU has computed for.
    busy: f64,
    /// The GPU, and the kernel that it compiles.
    opening: Option<(Opening<Gpu>, Arc<dyn Kernel>)>,
}

/// What the CPU has just computed.
pub struct Step<'a> {
    pub kernel: &'a Arc<dyn Kernel>,
    pub windows: &'a [Window<'a>],
    pub seconds: f64,
    /// Of the job, with these windows.
    pub share_done: f64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Choice {
    Open,
    Cpu,
    /// The job is to start again, so that all its rows come from one device.
    Gpu,
}

impl Choosing {
    pub fn new() -> Self {
        Self { started: Instant::now(), busy: 0.0, opening: None }
    }

    /// Runs on the pool.
    pub fn after(&mut self, step: &Step, cpu: &mut dyn Backend, devices: &Devices<Gpu>) -> Choice {
        self.busy += step.seconds;
        let (elapsed, whole) = (self.started.elapsed(), self.busy / step.share_done.clamp(1e-9, 1.0));
        let threads = rayon::current_num_threads();
        if self.opening.is_none() && elapsed >= FIRST_LOOK {
            if step.kernel.on_gpu().is_none() || !is_worth_opening(whole - self.busy, threads) {
                return Choice::Cpu;
            }
            let (kernel, compilers) = (step.kernel.clone(), threads.div_ceil(4));
            let allowed = Duration::from_secs_f64(SHARE_FOR_COMPILING * whole * threads as f64 / compilers as f64);
            let warm_up = move |gpu: &mut Gpu| thread_pool(Some(compilers))?.install(|| gpu.warm_up(&kernel, allowed));
            self.opening = Some((devices.start_opening(warm_up), step.kernel.clone()));
        }
        let Some((opening, kernel)) = self.opening.take_if(|(opening, _)| opening.is_finished()) else {
            return Choice::Open;
        };
        let Some((adapter, mut gpu)) = opening.finish() else { return Choice::Cpu };
        // Files may take turns at a few rates, and then this kernel is compiled here.
        if !Arc::ptr_eq(&kernel, step.kernel) && gpu.warm_up(step.kernel, elapsed).is_err() {
            return Choice::Cpu;
        }
        // Starting again also repeats all that was not computing.
        let allowed = (1.0 - LEAST_GAIN) * (whole - self.busy) - (elapsed.as_secs_f64() - self.busy).max(0.0);
        if is_faster(&mut gpu, cpu, step, allowed / whole).unwrap_or(false) {
            devices.adopt(adapter, gpu);
            return Choice::Gpu;
        }
        Choice::Cpu
    }
}

/// Whether `gpu` takes less than `ratio` of the CPU's time. It gets more and more of the windows, and is given up as soon
/// as it has lost, so that a slow one costs little.
fn is_faster(gpu: &mut dyn Backend, cpu: &mut dyn Backend, step: &Step, ratio: f64) -> Result<bool> {
    let rows = step.windows.len() / step.kernel.size().channels;
    let allowed = ratio * seconds(cpu, step, rows)?;
    for part in [64, 16, 4, 1] {
        // The first run at a size also makes its buffers.
        let mut timed = || seconds(gpu, step, rows.div_ceil(part));
        if timed()? > allowed && timed()? > allowed {
            return Ok(false);
        }
    }
    Ok(true)
}

/// For the first `rows` of the step, without the time to prepare.
fn seconds(backend: &mut dyn Backend, Step { kernel, windows, .. }: &Step, mut rows: usize) -> Result<f64> {
    let (size, mut windows, mut seconds) = (kernel.size(), *windows, 0.0);
    while rows > 0 {
        let taken = backend.prepare(&[(Arc::clone(kernel), rows)])?;
        let chunk;
        (chunk, windows) = windows.split_at(taken * size.channels);
        let (values, quality) = (&mut vec![0.0; taken * size.values], &mut vec![Quality::default(); chunk.len()]);
        let started = Instant::now();
        backend.submit(chunk)?;
        backend.collect(&mut [Rows { kernel, windows: chunk, values, quality }])?;
        (seconds, rows) = (seconds + started.elapsed().as_secs_f64(), rows - taken);
    }
    Ok(seconds)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::backend::StageTime;
    use crate::features::FeatureAnalysis;
    use crate::sweep::Analysis;

    /// A device that only takes its time.
    struct Sleeper {
        per_chunk: Duration,
        per_row: Duration,
        rows: usize,
    }

    impl Backend for Sleeper {
        fn depth(&self) -> usize {
            1
        }
        fn batch_samples(&self) -> usize {
            1
        }
        fn can_queue(&self, _: &Arc<dyn Kernel>) -> bool {
            true
        }
        fn prepare(&mut self, waiting: &[(Arc<dyn Kernel>, usize)]) -> Result<usize> {
            Ok(waiting[0].1)
        }
        fn submit(&mut self, windows: &[Window]) -> Result<()> {
            self.rows += windows.len();
            std::thread::sleep(self.per_chunk + self.per_row * windows.len() as u32);
            Ok(())
        }
        fn collect(&mut self, _: &mut [Rows]) -> Result<()> {
            Ok(())
        }
        fn abandon(&mut self) {}
        fn profile(&mut self, _: Rows) -> Result<Vec<StageTime>> {
            Ok(Vec::new())
        }
    }

    #[test]
    fn a_fast_device_wins_in_spite_of_its_latency_and_a_slow_one_is_given_up_early() {
        let analysis = FeatureAnalysis::new(crate::FeatureSet::Shm.into(), None).unwrap();
        let (kernel, samples) = (analysis.kernel(1024, 100.0, &["0".into()]).unwrap(), [0.0_f32; 1024]);
        let windows = vec![Window::from(&samples[..]); 256];
        let step = Step { kernel: &kernel, windows: &windows, seconds: 0.0, share_done: 0.0 };
        let device = |per_chunk, per_row| {
            let [per_chunk, per_row] = [per_chunk, per_row].map(Duration::from_millis);
            Sleeper { per_chunk, per_row, rows: 0 }
        };
        let (mut cpu, mut fast, mut slow) = (device(0, 1), device(10, 0), device(0, 200));
        assert!(is_faster(&mut fast, &mut cpu, &step, 0.9).unwrap());
        assert!(!is_faster(&mut slow, &mut cpu, &step, 0.9).unwrap());
        assert!(slow.rows < 64, "{}", slow.rows);
    }
}
