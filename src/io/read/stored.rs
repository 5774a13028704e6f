//! Channels of plain numbers at known places in a file: the body of most binary formats.

use std::ops::Range;

use rayon::prelude::*;

use super::arrays::Matrix;
use super::axes::Axes;
use super::number::{Float, Number};
use super::store::Store;
use super::{Reading, Samples, fault};
use crate::compute::transpose::into_columns;

/// Bytes that one thread reads at a time: few enough to still be in its cache when they are sorted into channels.
const PIECE_BYTES: u64 = 1 << 18;
/// Numbers that are decoded at a time, in the nearest cache.
const TILE_VALUES: usize = 1 << 12;

pub struct Stored {
    pub store: Store,
    pub columns: Vec<Column>,
}

pub struct Column {
    pub number: Number,
    /// In the order of their rows.
    pub extents: Vec<Extent>,
}

/// `chunks` runs of `rows` numbers each. The strides are in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub first_row: u64,
    pub offset: u64,
    pub rows: u64,
    pub stride: u64,
    pub chunks: u64,
    pub chunk_stride: u64,
}

/// Evenly spaced numbers to read into `out`.
struct Task<'a, T> {
    offset: u64,
    stride: usize,
    number: Number,
    out: &'a mut [T],
}

impl Stored {
    /// One array in the `available` bytes from `offset`.
    pub fn array(store: Store, offset: u64, available: u64, number: Number, axes: &Axes) -> Reading<Self> {
        let (size, channels, rows) = (number.bytes as u64, axes.channels() as u64, axes.rows());
        let needed = axes.numbers().saturating_mul(size);
        if needed > available {
            fault!(
                "it is cut short or damaged: its header promises {rows} by {channels} numbers, but only {available} bytes follow"
            );
        }
        store.check(offset, needed)?;
        let [stride, apart, chunk_stride] =
            [Some(axes.along), axes.across, axes.between].map(|axis| size * axis.map_or(0, |axis| axes.stride(axis)));
        let extent = |channel| Extent {
            first_row: 0,
            offset: offset + channel * apart,
            rows,
            stride,
            chunks: axes.slices(),
            chunk_stride,
        };
        Ok(Self {
            store,
            columns: (0..channels).map(|channel| Column { number, extents: vec![extent(channel)] }).collect(),
        })
    }

    fn gather<T: Float>(&self, wanted: &[usize], rows: Range<u64>) -> Reading<Vec<T>> {
        let count = (rows.end - rows.start) as usize;
        let mut all = bytemuck::zeroed_vec(wanted.len() * count);
        let mut tasks = Vec::new();
        for (out, &channel) in all.chunks_mut(count).zip(wanted) {
            self.columns[channel].plan(rows.start, out, &mut tasks);
        }
        tasks.sort_unstable_by_key(|task| task.offset);
        // Tasks that start close together, such as the channels of interleaved rows, share one read.
        let mut groups = Vec::new();
        let mut rest = &mut tasks[..];
        while let Some(first) = rest.first() {
            let near = |task: &&Task<T>| task.offset < first.end() || task.end() <= first.offset + PIECE_BYTES;
            groups.extend(rest.split_off_mut(..rest.iter().take_while(near).count()));
        }
        // Threads take the groups in order, which keeps the system reading ahead.
        groups.into_iter().par_bridge().try_for_each(|group| match group {
            [only] if only.stride == size_of::<T>() && only.number.is_native::<T>() => {
                Ok(self.store.read_at(only.offset, bytemuck::cast_slice_mut(only.out))?)
            }
            _ => {
                let (start, end) = (group[0].offset, group.iter().map(Task::end).max().unwrap_or(0));
                self.store.with_bytes(start, (end - start) as usize, |bytes| decode(bytes, group))
            }
        })?;
        Ok(all)
    }
}

/// `bytes` start where the first of the tasks does.
fn decode<T: Float>(bytes: &[u8], tasks: &mut [Task<T>]) {
    let start = tasks[0].offset;
    let share_rows = |a: &Task<T>, b: &Task<T>| (a.number, a.stride, a.out.len()) == (b.number, b.stride, b.out.len());
    for tasks in tasks.chunk_by_mut(share_rows) {
        let Task { offset, stride, number, .. } = tasks[0];
        let rows = tasks[0].out.len();
        let (width, within) = (stride / number.bytes, |task: &Task<T>| (task.offset - offset) as usize);
        let is_matrix = stride.is_multiple_of(number.bytes)
            && tasks.iter().all(|task| within(task) < stride && within(task).is_multiple_of(number.bytes));
        let bytes = &bytes[(offset - start) as usize..];
        // Decoding whole rows takes vectors, and is quicker unless most of their numbers are not wanted.
        if !(is_matrix && (2..=3 * tasks.len()).contains(&width)) {
            tasks.iter_mut().for_each(|task| number.decode(&bytes[within(task)..], stride, task.out));
            continue;
        }
        let step = (TILE_VALUES / width).max(1).next_multiple_of(16);
        let places: Vec<_> = tasks.iter().map(|task| within(task) / number.bytes).collect();
        let mut tile = vec![T::default(); step.min(rows) * width];
        for first in (0..rows).step_by(step) {
            let (part, bytes) = (first..rows.min(first + step), &bytes[first * stride..]);
            let columns = places.iter().copied().zip(tasks.iter_mut().map(|task| &mut task.out[part.clone()]));
            let native = bytemuck::try_cast_slice(bytes).ok().filter(|_| number.is_native::<T>());
            let values = native.unwrap_or_else(|| {
                number.decode(bytes, number.bytes, &mut tile);
                &tile
            });
            into_columns(values, width, columns);
        }
    }
}

impl<T> Task<'_, T> {
    fn end(&self) -> u64 {
        self.offset + ((self.out.len() - 1) * self.stride + self.number.bytes) as u64
    }
}

impl Column {
    pub fn rows(&self) -> u64 {
        self.extents.last().map_or(0, |last| last.first_row + last.rows * last.chunks)
    }

    fn plan<'a, T>(&self, mut row: u64, mut out: &'a mut [T], tasks: &mut Vec<Task<'a, T>>) {
        while !out.is_empty() {
            let extent = self.extents[self.extents.partition_point(|extent| extent.first_row <= row) - 1];
            let (chunk, within) = ((row - extent.first_row) / extent.rows, (row - extent.first_row) % extent.rows);
            let count = (extent.rows - within).min((PIECE_BYTES / extent.stride).max(16)).min(out.len() as u64);
            let offset = extent.offset + chunk * extent.chunk_stride + within * extent.stride;
            tasks.extend(out.split_off_mut(..count as usize).map(|out| Task {
                offset,
                stride: extent.stride as usize,
                number: self.number,
                out,
            }));
            row += count;
        }
    }
}

impl Matrix for Stored {
    fn read(&self, wanted: &[usize], rows: Range<u64>) -> Reading<Vec<Samples>> {
        let single = wanted.iter().all(|&channel| self.columns[channel].number.fits_f32());
        let all: Samples =
            if single { self.gather::<f32>(wanted, rows)?.into() } else { self.gather::<f64>(wanted, rows)?.into() };
        let count = all.len() / wanted.len();
        Ok((0..wanted.len()).map(|index| all.slice(index * count..(index + 1) * count)).collect())
    }
}
