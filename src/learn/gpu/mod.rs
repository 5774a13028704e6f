//! The GPU's share of learning: shortlists of near rows, and permutation trials.

mod layout;
mod neighbours;
mod trees;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytemuck::Pod;
use wgpu::BufferUsages as Use;

use crate::compute::gpu::adapter::{Adapter, AdapterKind, Context};
use crate::compute::gpu::program::{bind_group, buffer, pipeline, upload};
use crate::compute::gpu::recipe::{Access, Buffer, Dispatch};
use crate::compute::gpu::{Deadline, shader};
use crate::{Error, Result};
pub use layout::{Candidate, TILE, Tiles, Trials};
pub use neighbours::{LONGEST_LIST, References};
pub use trees::Trees;

/// An open adapter, and the shaders that were compiled for it.
#[derive(Clone)]
pub struct Accelerator {
    context: Arc<Context>,
    deadline: Deadline,
    /// The multiply-adds of one dispatch, at most.
    most_work: u64,
    pipelines: Arc<Mutex<HashMap<String, wgpu::ComputePipeline>>>,
}

/// A shader with the names of its buffers, of which the last is written. `sizes`, a uniform, comes before them.
fn dispatch(
    shader: &'static str,
    threads: usize,
    constants: &[(&'static str, usize)],
    buffers: &[&'static str],
) -> Dispatch {
    let mut dispatch = Dispatch::new("learning", shader, 1, threads).bind("sizes", Access::Uniform, Buffer::Table(0));
    dispatch.constants.extend(constants.iter().copied());
    for (index, &name) in buffers.iter().enumerate() {
        dispatch = dispatch.bind(
            name,
            if index + 1 < buffers.len() { Access::Read } else { Access::Write },
            Buffer::Scratch(name),
        );
    }
    dispatch
}

impl Accelerator {
    pub fn open(adapter: &Adapter) -> Result<Self> {
        // A tenth of a second on a weak GPU of its kind. Windows resets one that is busy for two seconds.
        let most_work = if adapter.kind == AdapterKind::Discrete { 1 << 35 } else { 1 << 32 };
        Ok(Self {
            context: Context::open(adapter)?.into(),
            deadline: Deadline::NONE,
            most_work,
            pipelines: Arc::default(),
        })
    }

    /// The same GPU, whose work fails at the first dispatch that ends after this time.
    pub fn within(&self, allowed: Duration) -> Self {
        Self { deadline: Deadline::after(allowed), ..self.clone() }
    }

    /// Runs `work`, and fails if the device has.
    pub fn guard<T>(&self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        self.context.guard(|| work(self))
    }

    /// How many pieces of this much work fit in one dispatch; at least one.
    fn at_once(&self, work: usize) -> usize {
        (self.most_work / work as u64).clamp(1, u32::MAX.into()) as usize
    }

    fn zeros(&self, bytes: usize) -> wgpu::Buffer {
        buffer(&self.context, bytes.max(16), Use::STORAGE | Use::UNIFORM | Use::COPY_SRC | Use::COPY_DST)
    }

    fn upload<T: Pod>(&self, values: &[T]) -> wgpu::Buffer {
        let buffer = self.zeros(size_of_val(values));
        upload(&self.context, &buffer, bytemuck::cast_slice(values));
        buffer
    }

    /// Each run is a submission of its own, so that none is long enough for a display's watchdog.
    fn run(
        &self,
        dispatch: &Dispatch,
        sizes: [usize; 4],
        buffers: &[&wgpu::Buffer],
        [across, down]: [usize; 2],
    ) -> Result<()> {
        let pipeline = (self.pipelines.lock().unwrap_or_else(PoisonError::into_inner))
            .entry(format!("{} {:?}", dispatch.shader, dispatch.constants))
            .or_insert_with(|| {
                pipeline(
                    &self.context.device,
                    dispatch,
                    shader::render_alone(dispatch),
                    wgpu::ShaderRuntimeChecks::checked(),
                )
            })
            .clone();
        let sizes = self.upload(&sizes.map(|size| size as u32));
        let bind_group = bind_group(&self.context, &pipeline, std::iter::once(&sizes).chain(buffers.iter().copied()));
        let submitted = self.context.submit(|encoder| {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &bind_group, &[]);
            pass.dispatch_workgroups(across as u32, down as u32, 1);
        });
        if self.deadline == Deadline::NONE {
            return submitted.map(drop);
        }
        self.context.wait(submitted?).and_then(|()| self.deadline.check())
    }

    fn download<T: Pod>(&self, source: &wgpu::Buffer, count: usize) -> Result<Vec<T>> {
        let bytes = count * size_of::<T>();
        let mapped = buffer(&self.context, bytes, Use::MAP_READ | Use::COPY_DST);
        self.context.wait(self.context.submit(|encoder| {
            encoder.copy_buffer_to_buffer(source, 0, &mapped, 0, bytes as u64);
            encoder.map_buffer_on_submit(&mapped, wgpu::MapMode::Read, .., drop);
        })?)?;
        let view = mapped.get_mapped_range(..).map_err(|cause| Error::Gpu(cause.to_string()))?;
        Ok(bytemuck::cast_slice(&view).to_vec())
    }

    /// The rows and donors of some trials, which are uploaded once.
    fn trial_buffers<'a>(&self, trials: &'a Trials) -> &'a [wgpu::Buffer; 2] {
        trials.uploaded.get_or_init(|| [self.upload(&trials.rows), self.upload(&trials.donors)])
    }
}

#[cfg(test)]
pub fn all_dispatches() -> [Dispatch; 4] {
    let [walk, count] = trees::dispatches();
    [neighbours::products(14), neighbours::trials(7), walk, count]
}
