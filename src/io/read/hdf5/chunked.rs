//! A data set that the library unpacks: in tiles of whole chunks, on all threads.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use hdf5_pure::{Dataset, MaxExtent};
use rayon::prelude::*;

use crate::io::read::arrays::Matrix;
use crate::io::read::axes::Axes;
use crate::io::read::number::Number;
use crate::io::read::store::Store;
use crate::io::read::stored::Stored;
use crate::io::read::{Fault, Reading, Samples, fault};

/// Bytes that one thread unpacks at a time, at the least.
const TILE_BYTES: u64 = 1 << 18;

/// A tile's slice, and its place down the rows and across the channels.
type Tile = (u64, u64, usize);

pub struct Chunked {
    dataset: Dataset,
    axes: Axes,
    number: Number,
    tile_rows: u64,
    tile_channels: usize,
    /// Unpacked. A chunk may be larger than its data set.
    chunk_bytes: u64,
    memory: u64,
    /// The tiles in which the last read ended, which the next one starts in.
    kept: Mutex<HashMap<Tile, Stored>>,
}

impl Chunked {
    pub fn new(dataset: Dataset, chunk: &[u64], axes: Axes, number: Number, memory: u64) -> Self {
        let extent = |axis: usize| chunk.get(axis).map_or(1, |&length| length.clamp(1, axes.shape[axis]));
        let tile_channels = axes.across.map_or(1, extent) as usize;
        let tile_rows =
            (TILE_BYTES / (tile_channels * number.bytes) as u64).max(1).next_multiple_of(extent(axes.along));
        let chunk_bytes = chunk.iter().fold(number.bytes as u64, |bytes, &length| bytes.saturating_mul(length));
        Self { dataset, axes, number, tile_rows, tile_channels, chunk_bytes, memory, kept: Mutex::default() }
    }

    fn unpack(&self, (slice, down, across): Tile) -> Reading<Stored> {
        let (mut start, mut tile) = (vec![0; self.axes.shape.len()], self.axes.clone());
        let parts = [
            (Some(tile.along), down * self.tile_rows, self.tile_rows),
            (tile.across, (across * self.tile_channels) as u64, self.tile_channels as u64),
            (tile.between, slice, 1),
        ];
        for (axis, first, length) in parts.into_iter().filter_map(|(axis, first, length)| Some((axis?, first, length)))
        {
            (start[axis], tile.shape[axis]) = (first, length.min(tile.shape[axis] - first));
        }
        let bytes = self.dataset.read_raw_region(&start, &tile.shape);
        let unlimited = || {
            self.dataset.maxshape().ok().flatten().into_iter().flatten().filter(|most| *most == MaxExtent::Unlimited)
        };
        if bytes.is_err() && unlimited().count() > 1 {
            fault!(
                "it is damaged, or compressed with two unlimited axes in the newest layout of HDF5 2.0; \
                 write it with one unlimited axis, or with h5py's default `libver`"
            );
        }
        let store = Store::memory(bytes?);
        Stored::array(store.clone(), 0, store.size(), self.number, &tile)
    }

    /// `rows` count within the slice.
    fn read_tile(&self, tile: Tile, channels: &[usize], rows: &Range<u64>) -> Reading<Vec<Samples>> {
        let kept = || self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = kept().remove(&tile);
        let (stored, start) = (earlier.map_or_else(|| self.unpack(tile), Ok)?, tile.1 * self.tile_rows);
        let within: Vec<_> = channels.iter().map(|channel| channel % self.tile_channels).collect();
        let columns = stored.read(&within, rows.start.max(start) - start..(rows.end - start).min(self.tile_rows));
        if rows.end < (start + self.tile_rows).min(self.axes.rows()) {
            kept().insert(tile, stored);
        }
        columns
    }
}

impl Matrix for Chunked {
    fn read(&self, wanted: &[usize], rows: Range<u64>) -> Reading<Vec<Samples>> {
        crate::limits::check_chunks(self.working_bytes(wanted), self.memory).map_err(Fault::new)?;
        let (slice, first) = (rows.start / self.axes.rows(), rows.start % self.axes.rows());
        let rows = first..first + (rows.end - rows.start);
        let stripes = wanted.par_chunk_by(|a, b| a / self.tile_channels == b / self.tile_channels).map(|channels| {
            let tiles = (rows.start / self.tile_rows..=(rows.end - 1) / self.tile_rows).into_par_iter();
            let tiles =
                tiles.map(|down| self.read_tile((slice, down, channels[0] / self.tile_channels), channels, &rows));
            let tiles = tiles.collect::<Reading<Vec<_>>>()?;
            Ok((0..channels.len()).map(|column| Samples::concat(tiles.iter().map(|tile| &tile[column]))).collect())
        });
        Ok(stripes.collect::<Reading<Vec<Vec<_>>>>()?.concat())
    }

    /// A tile is kept for each stripe of channels, and a chunk that is being unpacked is there twice more.
    fn working_bytes(&self, wanted: &[usize]) -> u64 {
        let stripes = wanted.chunk_by(|a, b| a / self.tile_channels == b / self.tile_channels).count() as u64;
        let tile_bytes =
            self.tile_rows.min(self.axes.rows()).saturating_mul((self.tile_channels * self.number.bytes) as u64);
        let unpacking = stripes.min(rayon::current_num_threads() as u64);
        tile_bytes.saturating_mul(stripes).saturating_add(self.chunk_bytes.saturating_mul(2 * unpacking))
    }
}
