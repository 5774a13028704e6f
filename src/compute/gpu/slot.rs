//! The mapped buffers that carry one chunk to the GPU and its records back.

use std::cell::RefCell;

use fearless_simd::Level;
use rayon::prelude::*;
use wgpu::BufferUsages as Use;

use super::adapter::Context;
use super::program::{Workspace, buffer};
use super::recipe::{Buffer, Recipe};
use crate::compute::Window;
use crate::compute::backend::Rows;
use crate::compute::condition::{Conditioned, Levels, condition};
use crate::compute::kernel::GpuKernel;
use crate::{Error, Result};

/// Samples in the least piece of work that is handed to a thread.
const TASK_SAMPLES: usize = 1 << 16;

pub struct Slot {
    /// Mapped whenever the slot is not in flight. It may be the card's own memory, so it is never read.
    upload: wgpu::Buffer,
    download: wgpu::Buffer,
    /// One for each window of the chunk.
    conditioned: Vec<Conditioned>,
    pub rows: usize,
}

impl Slot {
    pub fn new(context: &Context, recipe: &Recipe, capacity: usize) -> Self {
        Self {
            upload: buffer(context, capacity * recipe.channels * recipe.window_bytes(), Use::MAP_WRITE | Use::COPY_SRC),
            download: buffer(context, capacity * 4 * recipe.record_words, Use::MAP_READ | Use::COPY_DST),
            conditioned: Vec::new(),
            rows: 0,
        }
    }

    /// Conditions the windows into the upload buffer, on all threads.
    pub fn fill(&mut self, recipe: &Recipe, windows: &[Window]) -> Result<()> {
        thread_local!(static STAGING: RefCell<Vec<f32>> = const { RefCell::new(Vec::new()) });
        const LEVELS: usize = size_of::<Levels>() / size_of::<f32>();
        let (bytes, rows, level) = (recipe.window_bytes(), TASK_SAMPLES.div_ceil(recipe.samples), Level::new());
        self.rows = windows.len() / recipe.channels;
        self.conditioned.resize(windows.len(), Conditioned::default());
        let mut view = self.upload.get_mapped_range_mut(..(windows.len() * bytes) as u64).map_err(unmapped)?;
        let mut rest = view.slice(..);
        let targets: Vec<_> = windows.chunks(rows).filter_map(|task| rest.split_off(..task.len() * bytes)).collect();
        let tasks = targets.into_par_iter().zip(windows.par_chunks(rows)).zip(self.conditioned.par_chunks_mut(rows));
        tasks.for_each(|((mut target, windows), conditioned)| {
            STAGING.with_borrow_mut(|staging| {
                staging.resize(bytes / size_of::<f32>(), 0.0);
                staging[LEVELS + recipe.samples..].fill(0.0);
                for (row, (&window, conditioned)) in windows.iter().zip(conditioned).enumerate() {
                    let (levels, samples) = staging.split_at_mut(LEVELS);
                    *conditioned = condition(level, window, recipe.histogram, samples);
                    levels.copy_from_slice(bytemuck::cast_slice(&[conditioned.levels]));
                    target.slice(row * bytes..(row + 1) * bytes).copy_from_slice(bytemuck::cast_slice(staging));
                }
            });
        });
        drop(view);
        self.upload.unmap();
        Ok(())
    }

    pub fn encode_upload(&self, encoder: &mut wgpu::CommandEncoder, recipe: &Recipe, workspace: &Workspace) {
        let bytes = (self.conditioned.len() * recipe.window_bytes()) as u64;
        encoder.copy_buffer_to_buffer(&self.upload, 0, &workspace.buffers[&Buffer::Windows], 0, bytes);
    }

    /// Both buffers are mapped again once the encoder's work is done.
    pub fn encode_download(&self, encoder: &mut wgpu::CommandEncoder, recipe: &Recipe, workspace: &Workspace) {
        let bytes = (self.rows * 4 * recipe.record_words) as u64;
        encoder.copy_buffer_to_buffer(&workspace.buffers[&Buffer::Records], 0, &self.download, 0, bytes);
        // A mapping that fails shows when its range is asked for.
        encoder.map_buffer_on_submit(&self.download, wgpu::MapMode::Read, ..bytes, drop);
        encoder.map_buffer_on_submit(&self.upload, wgpu::MapMode::Write, .., drop);
    }

    /// Turns the downloaded records into rows, on all threads.
    pub fn finish(&self, recipe: &Recipe, kernel: &dyn GpuKernel, rows: &mut Rows) -> Result<()> {
        let view = self.download.get_mapped_range(..(self.rows * 4 * recipe.record_words) as u64).map_err(unmapped)?;
        let records = bytemuck::cast_slice::<u8, u32>(&view).par_chunks(recipe.record_words);
        let inputs = rows.windows.par_chunks(recipe.channels).zip(self.conditioned.par_chunks(recipe.channels));
        let each = rows.values.par_chunks_mut(rows.kernel.size().values).zip(records).zip(inputs);
        each.with_min_len(16_usize.div_ceil(recipe.channels)).for_each_init(
            || vec![0.0; recipe.fields],
            |summary, ((values, record), (windows, conditioned))| {
                recipe.summarise(record, summary);
                kernel.finish(windows, conditioned, summary, values);
            },
        );
        rows.quality.iter_mut().zip(&self.conditioned).for_each(|(quality, own)| *quality = own.quality);
        drop(view);
        self.download.unmap();
        Ok(())
    }
}

fn unmapped(cause: wgpu::MapRangeError) -> Error {
    Error::Gpu(format!("a buffer cannot be mapped: {cause}"))
}
