//! A recipe turned into wgpu objects.

use std::collections::BTreeMap;

use rayon::prelude::*;
use wgpu::BufferUsages as Use;

use super::adapter::Context;
use super::recipe::{Access, Buffer, Dispatch, Recipe};
use super::{Deadline, shader};
use crate::Result;

/// The compiled shaders of a recipe.
pub struct Program {
    pub recipe: Recipe,
    pipelines: Vec<wgpu::ComputePipeline>,
}

/// The buffers for chunks of up to `capacity` rows. The queue runs chunks in turn, so they share all of these.
pub struct Workspace {
    pub capacity: usize,
    pub buffers: BTreeMap<Buffer, wgpu::Buffer>,
    bind_groups: Vec<wgpu::BindGroup>,
}

impl Program {
    pub(super) fn compile(
        context: &Context,
        recipe: Recipe,
        checks: wgpu::ShaderRuntimeChecks,
        deadline: Deadline,
    ) -> Result<Self> {
        let compile = |dispatch| {
            deadline.check().map(|()| pipeline(&context.device, dispatch, shader::render(&recipe, dispatch), checks))
        };
        Ok(Self { pipelines: recipe.dispatches.par_iter().map(compile).collect::<Result<_>>()?, recipe })
    }

    pub fn workspace(&self, context: &Context, capacity: usize) -> Workspace {
        let usage = Use::STORAGE | Use::COPY_SRC | Use::COPY_DST;
        let mut buffers: BTreeMap<_, _> =
            self.recipe.per_row().map(|(name, bytes)| (name, buffer(context, capacity * bytes, usage))).collect();
        for (index, bytes) in self.recipe.tables.iter().enumerate() {
            let table = buffer(context, bytes.len(), usage | Use::UNIFORM);
            upload(context, &table, bytes);
            buffers.insert(Buffer::Table(index), table);
        }
        let bind_groups = self.recipe.dispatches.iter().zip(&self.pipelines).map(|(dispatch, pipeline)| {
            bind_group(context, pipeline, dispatch.bindings.iter().map(|(_, _, name)| &buffers[name]))
        });
        Workspace { capacity, bind_groups: bind_groups.collect(), buffers }
    }

    pub fn clear(&self, encoder: &mut wgpu::CommandEncoder, workspace: &Workspace, rows: usize) {
        for (name, bytes) in self.recipe.per_row() {
            if matches!(name, Buffer::Records | Buffer::Zeroed(_)) {
                encoder.clear_buffer(&workspace.buffers[&name], 0, Some((rows * bytes) as u64));
            }
        }
    }

    /// Encodes the dispatches with these indices.
    pub fn dispatch(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        workspace: &Workspace,
        rows: usize,
        which: std::ops::Range<usize>,
    ) {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        for index in which {
            pass.set_pipeline(&self.pipelines[index]);
            pass.set_bind_group(0, &workspace.bind_groups[index], &[]);
            let Dispatch { groups, per_row, .. } = self.recipe.dispatches[index];
            let down = if per_row { rows } else { rows * self.recipe.channels };
            pass.dispatch_workgroups(groups as u32, down as u32, 1);
        }
    }
}

pub fn buffer(context: &Context, bytes: usize, usage: Use) -> wgpu::Buffer {
    let mapped_at_creation = usage.contains(Use::MAP_WRITE);
    context.device.create_buffer(&wgpu::BufferDescriptor { label: None, size: bytes as u64, usage, mapped_at_creation })
}

/// Without resizable BAR, a card lets the host see only 256 MB, and `write_buffer` loses the device if that is full.
/// So this holds one piece at a time, and a lack of memory is an error like any other of the device.
pub fn upload(context: &Context, target: &wgpu::Buffer, bytes: &[u8]) {
    const PIECE_BYTES: usize = 8 << 20;
    /// Smaller pieces are not waited for.
    const TRIFLE_BYTES: usize = 1 << 10;
    for (piece, offset) in bytes.chunks(PIECE_BYTES).zip((0..).step_by(PIECE_BYTES)) {
        let staging = buffer(context, piece.len(), Use::MAP_WRITE | Use::COPY_SRC);
        let Ok(()) = staging.get_mapped_range_mut(..).map(|mut view| view.copy_from_slice(piece)) else { return };
        staging.unmap();
        let copy =
            context.submit(|encoder| encoder.copy_buffer_to_buffer(&staging, 0, target, offset, piece.len() as u64));
        if piece.len() > TRIFLE_BYTES {
            _ = copy.and_then(|copy| context.wait(copy));
        }
    }
}

pub fn bind_group<'a>(
    context: &Context,
    pipeline: &wgpu::ComputePipeline,
    buffers: impl Iterator<Item = &'a wgpu::Buffer>,
) -> wgpu::BindGroup {
    let entry = |(buffer, binding): (&'a wgpu::Buffer, _)| wgpu::BindGroupEntry {
        binding,
        resource: buffer.as_entire_binding(),
    };
    let (layout, entries) = (&pipeline.get_bind_group_layout(0), &buffers.zip(0..).map(entry).collect::<Vec<_>>());
    context.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
}

pub fn pipeline(
    device: &wgpu::Device,
    dispatch: &Dispatch,
    source: String,
    checks: wgpu::ShaderRuntimeChecks,
) -> wgpu::ComputePipeline {
    let label = Some(dispatch.shader);
    let source = wgpu::ShaderSource::Wgsl(source.into());
    // SAFETY: the shaders are this crate's own. Their loops end and their indices are in bounds
    // whatever the samples are, and a test compares their results with the checks on and off.
    let module = unsafe { device.create_shader_module_trusted(wgpu::ShaderModuleDescriptor { label, source }, checks) };
    let entry = |(&(_, access, _), binding)| {
        let ty = match access {
            Access::Uniform => wgpu::BufferBindingType::Uniform,
            _ => wgpu::BufferBindingType::Storage { read_only: access == Access::Read },
        };
        let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
        wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
    };
    let entries: Vec<_> = dispatch.bindings.iter().zip(0..).map(entry).collect();
    let bindings = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
    let layout = wgpu::PipelineLayoutDescriptor { label, bind_group_layouts: &[Some(&bindings)], immediate_size: 0 };
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: Some(&device.create_pipeline_layout(&layout)),
        module: &module,
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    })
}
