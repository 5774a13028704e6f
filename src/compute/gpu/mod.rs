//! The GPU back end: WGSL kernels, fed through reused mapped buffers with three chunks in flight.

pub mod adapter;
mod butterfly;
pub mod fft;
pub mod program;
pub mod recipe;
pub mod shader;
mod slot;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::{Backend, Recent, Rows, StageTime, Stopwatch};
use super::kernel::{GpuKernel, Kernel};
use super::{Quality, Window};
use crate::{Error, Result};
use adapter::Context;
pub use adapter::{Adapter, AdapterKind, adapters};
use program::{Program, Workspace};
use slot::Slot;

/// About what one thread of the CPU computes in the time that it takes to compile a kernel.
const SAMPLES_WORTH_COMPILING: u64 = 50_000_000;
/// Kernels that may be compiled before they have to pay for themselves.
const FREE_KERNELS: u64 = 8;
/// One chunk is filled while one is computed and one is finished.
const DEPTH: usize = 3;
/// Windows lie along one dimension of the grid, and short ones have records as large as themselves.
const MOST_WINDOWS: usize = 1 << 15;
/// Past this, f32 cannot count samples.
const LONGEST_WINDOW: usize = 1 << 24;

pub struct Gpu {
    context: Context,
    chunk_samples: usize,
    checks: wgpu::ShaderRuntimeChecks,
    /// It fails, so that the CPU takes over, if it spends its time compiling.
    pub may_give_up: bool,
    /// Of warming up.
    deadline: Deadline,
    kernels_compiled: u64,
    samples_computed: u64,
    loaded: Option<Loaded>,
    /// Without their buffers.
    earlier: Recent<Loaded>,
    #[cfg(test)]
    pub faults: Faults,
}

/// When a GPU that is only being tried is given up.
#[derive(Clone, Copy, PartialEq)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub const NONE: Self = Self(None);

    pub fn after(allowed: Duration) -> Self {
        Self(Instant::now().checked_add(allowed))
    }

    pub fn check(self) -> Result<()> {
        let has_passed = self.0.is_some_and(|deadline| Instant::now() > deadline);
        if has_passed { Err(Error::Gpu("it is too slow".into())) } else { Ok(()) }
    }
}

/// Ways in which tests make the device fail.
#[cfg(test)]
#[derive(Clone, Copy, Default)]
pub struct Faults {
    pub memory_for_windows: Option<usize>,
    pub lost_after_chunks: Option<usize>,
}

/// What the device holds for the current kernel.
struct Loaded {
    kernel: Arc<dyn Kernel>,
    program: Program,
    /// The most rows that a chunk may grow to. It falls when memory runs out.
    ceiling: usize,
    workspace: Option<Workspace>,
    idle: Vec<Slot>,
    in_flight: VecDeque<(Slot, wgpu::SubmissionIndex)>,
}

impl Gpu {
    pub fn open(adapter: &Adapter) -> Result<Self> {
        // A chunk must stay far under the two seconds after which a desktop resets its GPU.
        let chunk_samples = match adapter.kind {
            AdapterKind::Discrete | AdapterKind::Virtual => 1 << 24,
            AdapterKind::Integrated => 1 << 22,
            AdapterKind::Software => 1 << 20,
        };
        Ok(Self {
            context: Context::open(adapter)?,
            chunk_samples,
            // Bounds checks and loop counters cost a fifth of the speed on an H100.
            checks: wgpu::ShaderRuntimeChecks::unchecked(),
            may_give_up: false,
            deadline: Deadline::NONE,
            kernels_compiled: 0,
            samples_computed: 0,
            loaded: None,
            earlier: Recent::default(),
            #[cfg(test)]
            faults: Faults::default(),
        })
    }

    #[cfg(test)]
    pub fn with_checks_and_least_limits(mut self) -> Self {
        self.checks = wgpu::ShaderRuntimeChecks::checked();
        self.context.limits.workgroup_bytes = 16 << 10;
        self
    }

    /// Compiles the kernel and runs it on one row, since some drivers compile only then. Fails if that takes too long.
    pub fn warm_up(&mut self, kernel: &Arc<dyn Kernel>, allowed: Duration) -> Result<()> {
        let size = kernel.size();
        let (samples, values) = (vec![0.0_f32; size.samples], &mut vec![0.0; size.values]);
        let (windows, quality) =
            (&vec![Window::from(&samples[..]); size.channels], &mut vec![Quality::default(); size.channels]);
        self.deadline = Deadline::after(allowed);
        let ran =
            self.prepare(&[(kernel.clone(), 1)]).and_then(|_| self.profile(Rows { kernel, windows, values, quality }));
        self.deadline = Deadline::NONE;
        ran.map(drop)
    }

    fn load(&mut self, kernel: &Arc<dyn Kernel>) -> Result<Loaded> {
        let size = kernel.size();
        let too_long =
            || Error::Gpu(format!("a window of {} samples is too long for this adapter", size.all_samples()));
        if size.samples > LONGEST_WINDOW {
            return Err(too_long());
        }
        self.kernels_compiled += 1;
        if self.may_give_up && self.kernels_compiled > FREE_KERNELS + self.samples_computed / SAMPLES_WORTH_COMPILING {
            return Err(Error::Gpu("the windows have too many different lengths and rates".into()));
        }
        let recipe = shaders(kernel)?.recipe(self.context.limits);
        let ceiling =
            (self.chunk_samples / size.all_samples()).max(1).min(MOST_WINDOWS / size.channels).min(recipe.most_rows());
        if ceiling == 0 {
            return Err(too_long());
        }
        let program = self.context.guard(|| Program::compile(&self.context, recipe, self.checks, self.deadline))?;
        Ok(Loaded {
            kernel: kernel.clone(),
            program,
            ceiling,
            workspace: None,
            idle: Vec::new(),
            in_flight: VecDeque::new(),
        })
    }

    /// Makes room for `wanted` rows, or for as many as memory allows.
    fn grow(&self, loaded: &mut Loaded, mut wanted: usize) -> Result<()> {
        while wanted > 0 {
            (loaded.workspace, loaded.idle) = (None, Vec::new());
            let made = self.context.try_allocate(|| {
                let workspace = loaded.program.workspace(&self.context, wanted);
                let slots = (0..DEPTH).map(|_| Slot::new(&self.context, &loaded.program.recipe, wanted));
                (Some(workspace), slots.collect())
            });
            #[cfg(test)]
            let made = made.filter(|_| self.faults.memory_for_windows.is_none_or(|most| wanted <= most));
            if let Some(made) = made {
                (loaded.workspace, loaded.idle) = made;
                return Ok(());
            }
            // Dropped buffers are freed only once the queue has moved on.
            self.context.wait(self.context.submit(|_| {})?)?;
            wanted /= 2;
            loaded.ceiling = wanted.max(1);
        }
        Err(Error::Gpu("there is not enough memory for one window".into()))
    }

    /// The device, and what `prepare` has put on it.
    fn with_loaded<T>(&mut self, work: impl FnOnce(&Context, &mut Loaded) -> Result<T>) -> Result<T> {
        let loaded = self.loaded.as_mut().expect("the engine prepares before it computes");
        self.context.guard(|| work(&self.context, loaded))
    }
}

fn shaders(kernel: &Arc<dyn Kernel>) -> Result<&dyn GpuKernel> {
    kernel.on_gpu().ok_or_else(|| Error::Gpu("this analysis runs only on the CPU".into()))
}

impl Loaded {
    fn workspace(&self) -> &Workspace {
        self.workspace.as_ref().expect("a prepared kernel has a workspace")
    }

    fn filled_slot(&mut self, windows: &[Window]) -> Result<Slot> {
        let mut slot = self.idle.pop().expect("the engine keeps to the depth");
        slot.fill(&self.program.recipe, windows)?;
        Ok(slot)
    }
}

impl Backend for Gpu {
    fn depth(&self) -> usize {
        DEPTH
    }

    fn batch_samples(&self) -> usize {
        self.chunk_samples
    }

    fn can_queue(&self, kernel: &Arc<dyn Kernel>) -> bool {
        self.loaded.as_ref().is_none_or(|loaded| Arc::ptr_eq(&loaded.kernel, kernel))
    }

    fn prepare(&mut self, waiting: &[(Arc<dyn Kernel>, usize)]) -> Result<usize> {
        let (kernel, rows) = &waiting[0];
        let is_wanted = |loaded: &Loaded| Arc::ptr_eq(&loaded.kernel, kernel);
        if let Some(other) = self.loaded.take_if(|loaded| !is_wanted(loaded)) {
            self.earlier.keep(Loaded { workspace: None, idle: Vec::new(), ..other });
        }
        let mut loaded = match self.loaded.take().or_else(|| self.earlier.take(is_wanted)) {
            Some(loaded) => loaded,
            None => self.load(kernel)?,
        };
        let wanted = rows.next_power_of_two().min(loaded.ceiling);
        if loaded.in_flight.is_empty() && loaded.workspace.as_ref().is_none_or(|workspace| workspace.capacity < wanted)
        {
            self.context.guard(|| self.grow(&mut loaded, wanted))?;
        }
        Ok(self.loaded.insert(loaded).workspace().capacity.min(*rows))
    }

    fn submit(&mut self, windows: &[Window]) -> Result<()> {
        #[cfg(test)]
        if let Some(chunks) = &mut self.faults.lost_after_chunks {
            match chunks.checked_sub(1) {
                Some(left) => *chunks = left,
                None => self.context.device.destroy(),
            }
        }
        self.samples_computed += windows.iter().map(|window| window.len() as u64).sum::<u64>();
        self.with_loaded(|context, loaded| {
            let slot = loaded.filled_slot(windows)?;
            let (program, workspace) = (&loaded.program, loaded.workspace());
            let submission = context.submit(|encoder| {
                slot.encode_upload(encoder, &program.recipe, workspace);
                program.clear(encoder, workspace, slot.rows);
                program.dispatch(encoder, workspace, slot.rows, 0..program.recipe.dispatches.len());
                slot.encode_download(encoder, &program.recipe, workspace);
            })?;
            loaded.in_flight.push_back((slot, submission));
            Ok(())
        })
    }

    fn collect(&mut self, chunk: &mut [Rows]) -> Result<()> {
        self.with_loaded(|context, loaded| {
            let (slot, submission) = loaded.in_flight.pop_front().expect("the engine submits before it collects");
            context.wait(submission)?;
            slot.finish(&loaded.program.recipe, shaders(&loaded.kernel)?, &mut chunk[0])?;
            loaded.idle.push(slot);
            Ok(())
        })
    }

    fn abandon(&mut self) {
        self.loaded.take_if(|loaded| !loaded.in_flight.is_empty());
    }

    fn profile(&mut self, mut rows: Rows) -> Result<Vec<StageTime>> {
        let deadline = self.deadline;
        self.with_loaded(|context, loaded| {
            let mut stopwatch = Stopwatch::running();
            let slot = loaded.filled_slot(rows.windows)?;
            stopwatch.lap("condition");
            let (program, workspace) = (&loaded.program, loaded.workspace());
            let mut time = |stage, encode: &dyn Fn(&mut wgpu::CommandEncoder)| {
                deadline.check()?;
                context.wait(context.submit(encode)?).map(|()| stopwatch.lap(stage))
            };
            time("upload", &|encoder| {
                slot.encode_upload(encoder, &program.recipe, workspace);
                program.clear(encoder, workspace, slot.rows);
            })?;
            let mut first = 0;
            for stage in program.recipe.dispatches.chunk_by(|a, b| a.stage == b.stage) {
                time(stage[0].stage, &|encoder| {
                    program.dispatch(encoder, workspace, slot.rows, first..first + stage.len())
                })?;
                first += stage.len();
            }
            time("download", &|encoder| slot.encode_download(encoder, &program.recipe, workspace))?;
            slot.finish(&program.recipe, shaders(&loaded.kernel)?, &mut rows)?;
            stopwatch.lap("finish");
            loaded.idle.push(slot);
            Ok(stopwatch.times)
        })
    }
}

/// The best adapter. With none, the test says that it is skipped, or fails in CI.
#[cfg(test)]
pub fn adapter_or_skip() -> Option<Adapter> {
    use std::io::Write;
    let adapter = adapters().into_iter().next();
    if adapter.is_none() {
        assert!(std::env::var_os("CI").is_none(), "a test may not be skipped in CI: there is no GPU adapter");
        _ = writeln!(std::io::stderr(), "SKIPPED {:?}: there is no GPU adapter", std::thread::current().name());
    }
    adapter
}
