//! A recording that is in memory already. Its samples are not copied, unless they need converting.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use rayon::prelude::*;

use super::arrays::rows_in;
use super::arrow::{Roles, TimeColumns, samples};
use super::axes::MOST_CHANNELS;
use super::number::Float;
use super::time_column::SAMPLE_ROWS;
use super::{Block, Blocks, Channel, Conventions, Opened, Reading, Request, Samples, fault};
use crate::compute::transpose::into_columns;

/// Samples that a thread takes out of interleaved rows at a time.
const PIECE_VALUES: usize = 1 << 15;

struct MemoryBlocks {
    table: RecordBatch,
    /// The column of each channel; empty if they are interleaved in the only one.
    signals: Vec<usize>,
    time: TimeColumns,
    next_row: usize,
}

/// A channel for each numeric column.
/// One column of lists of a fixed size is a matrix, with channels `0`, `1` and so on.
pub fn open(table: &RecordBatch, request: &Request) -> Reading<Opened> {
    let table = table.clone();
    Opened::new(move |request| as_written(&table, &request.conventions), request)
}

fn as_written(table: &RecordBatch, conventions: &Conventions) -> Reading<Opened> {
    let (fields, rows) = (table.schema_ref().fields(), table.num_rows());
    let blocks = |signals, time| MemoryBlocks { table: table.clone(), signals, time, next_row: 0 };
    match &fields[..] {
        _ if rows == 0 => fault!("it has no rows"),
        _ if fields.len() as u64 > MOST_CHANNELS => fault!("it is over the limit of {MOST_CHANNELS} channels"),
        [only] if matches!(only.data_type(), DataType::FixedSizeList(..)) => {
            let mut opened = Roles::default().opened(fields, rows as u64, blocks(Vec::new(), TimeColumns::default()));
            let channels = 0..table.column(0).as_fixed_size_list().value_length();
            opened.recordings[0].channels = channels.map(|channel| Channel::new(channel.to_string(), None)).collect();
            Ok(opened)
        }
        _ => {
            let first_rows = |column| Ok(table.column(column).slice(0, rows.min(SAMPLE_ROWS)));
            let roles = Roles::find(fields, first_rows, conventions, true)?;
            let blocks = blocks(roles.signals.clone(), roles.time.clone());
            Ok(roles.opened(fields, rows as u64, blocks))
        }
    }
}

fn separate<T: Float>(rows: &[T], width: usize, wanted: &[usize]) -> Vec<Samples>
where
    Samples: From<Vec<T>>,
{
    let (step, mut columns) = (PIECE_VALUES.div_ceil(width).next_multiple_of(16), Vec::new());
    columns.resize_with(wanted.len(), || bytemuck::zeroed_vec(rows.len() / width));
    let mut pieces: Vec<_> = rows.chunks(step * width).map(|rows| (rows, Vec::new())).collect();
    for (&channel, column) in wanted.iter().zip(&mut columns) {
        pieces.iter_mut().zip(column.chunks_mut(step)).for_each(|(piece, part)| piece.1.push((channel, part)));
    }
    pieces.into_par_iter().for_each(|(rows, columns)| into_columns(rows, width, columns));
    columns.into_iter().map(Into::into).collect()
}

impl Blocks for MemoryBlocks {
    fn next(&mut self, wanted: &[usize], bytes: usize) -> Reading<Option<Block>> {
        let (first, rows) = (self.next_row, rows_in(bytes, wanted.len()).min(self.table.num_rows() - self.next_row));
        if rows == 0 {
            return Ok(None);
        }
        let column = |index: usize| self.table.column(index).slice(first, rows);
        let columns = match column(0).as_fixed_size_list_opt().filter(|_| self.signals.is_empty()) {
            Some(matrix) => match samples(matrix.values())? {
                Samples::F32(rows) => separate(&rows, matrix.value_length() as usize, wanted),
                Samples::F64(rows) => separate(&rows, matrix.value_length() as usize, wanted),
            },
            None => wanted.iter().map(|&channel| samples(&column(self.signals[channel]))).collect::<Reading<_>>()?,
        };
        let times = (!self.time.is_empty())
            .then(|| self.time.convert(&Vec::from_iter(self.time.columns().into_iter().map(column))))
            .transpose()?;
        self.next_row += rows;
        Ok(Some(Block { columns, times: super::arrow::stamps(times, first)? }))
    }
}
