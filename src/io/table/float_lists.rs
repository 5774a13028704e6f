//! A column of lists of float32 as Parquet pages.
//!
//! The library works out two levels for every item and then compresses them, which takes several times as long as
//! the disk does. Here a list's levels are written as the two runs that they are, and its items are not copied.

use std::collections::VecDeque;
use std::io::{self, Read};

use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::Buffer;
use arrow_schema::{DataType, Field};
use parquet::basic::Encoding;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ColumnChunkMetaData, OffsetIndexBuilder};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::ColumnDescPtr;

/// A page ends with the list that brings it to so many items.
const PAGE_ITEMS: usize = 1 << 18;
/// The definition levels of a null list, an empty list and an item.
const NULL: u8 = 0;
const EMPTY: u8 = 1;
const ITEM: u8 = 3;

/// The bytes of a column's chunk, in pieces.
#[derive(Clone, Default)]
pub struct Pages(VecDeque<Buffer>);

/// Whether [`encode`] takes the column.
pub fn is_plain(field: &Field, column: &ArrayRef) -> bool {
    let of_floats = |item: &Field| item.data_type() == &DataType::Float32 && item.is_nullable();
    let is_list = matches!(field.data_type(), DataType::List(item) if of_floats(item)) && field.is_nullable();
    is_list && cfg!(target_endian = "little") && {
        let lists = column.as_list::<i32>();
        let is_hollow = |(row, length)| length == 0 || lists.is_valid(row);
        lists.values().null_count() == 0 && lists.offsets().lengths().enumerate().all(is_hollow)
    }
}

pub fn encode(column: &ArrayRef, descriptor: ColumnDescPtr) -> Result<(Pages, ColumnCloseResult)> {
    let lists = column.as_list::<i32>();
    let (items, offset) = (lists.values().as_primitive::<Float32Type>().values(), |row| lists.offsets()[row] as usize);
    let (mut pages, mut index) = (Pages::default(), OffsetIndexBuilder::new());
    let (mut row, mut bytes, mut all_entries) = (0, 0, 0);
    while row < lists.len() {
        let (first, mut entries, mut repetitions, mut definitions) = (row, 0, Vec::new(), Vec::new());
        while row < lists.len() && entries < PAGE_ITEMS {
            let length = offset(row + 1) - offset(row);
            let level = if length > 0 { ITEM } else { [NULL, EMPTY][usize::from(lists.is_valid(row))] };
            put_run(&mut repetitions, 1, 0);
            put_run(&mut repetitions, length.saturating_sub(1), 1);
            put_run(&mut definitions, length.max(1), level);
            (row, entries) = (row + 1, entries + length.max(1));
        }
        let body = items.slice(offset(first), offset(row) - offset(first)).into_inner();
        let with_length = |levels: Vec<u8>| (levels.len() as u32).to_le_bytes().into_iter().chain(levels);
        let levels = Vec::from_iter(with_length(repetitions).chain(with_length(definitions)));
        let head = [header(levels.len() + body.len(), entries), levels].concat();
        index.append_row_count((row - first) as i64);
        index.append_offset_and_size(bytes as i64, (head.len() + body.len()) as i32);
        (bytes, all_entries) = (bytes + head.len() + body.len(), all_entries + entries);
        pages.0.extend([Buffer::from_vec(head), body]);
    }
    let metadata = ColumnChunkMetaData::builder(descriptor)
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE])
        .set_total_compressed_size(bytes as i64)
        .set_total_uncompressed_size(bytes as i64)
        .set_num_values(all_entries as i64)
        .set_data_page_offset(0)
        .build()?;
    let (bytes_written, rows_written, offset_index) = (bytes as u64, lists.len() as u64, Some(index.build()));
    let closed = ColumnCloseResult {
        bytes_written,
        rows_written,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index,
    };
    Ok((pages, closed))
}

/// Both Thrift's signed integers and the lengths of runs are doubled, and then written seven bits at a time.
fn put_doubled(out: &mut Vec<u8>, number: usize) {
    let mut rest = 2 * number;
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

fn put_run(out: &mut Vec<u8>, length: usize, level: u8) {
    if length > 0 {
        put_doubled(out, length);
        out.push(level);
    }
}

/// That of a data page of version 1, in Thrift's compact protocol.
fn header(bytes: usize, entries: usize) -> Vec<u8> {
    // The next field is an integer; the one after the next is a struct; and a struct ends.
    const INTEGER: u8 = 0x15;
    const STRUCT: u8 = 0x2c;
    const END: u8 = 0;
    const DATA_PAGE: usize = 0;
    const PLAIN: usize = 0;
    const RLE: usize = 3;
    let mut out = Vec::new();
    for (fields, after) in [(&[DATA_PAGE, bytes, bytes][..], &[STRUCT][..]), (&[entries, PLAIN, RLE, RLE], &[END, END])]
    {
        for &field in fields {
            out.push(INTEGER);
            put_doubled(&mut out, field);
        }
        out.extend(after);
    }
    out
}

impl Read for Pages {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.0.pop_front_if(|piece| piece.is_empty()).is_some() {}
        let Some(piece) = self.0.front_mut() else { return Ok(0) };
        piece.as_slice().read(out).inspect(|&count| piece.advance(count))
    }
}

impl Length for Pages {
    fn len(&self) -> u64 {
        self.0.iter().map(|piece| piece.len() as u64).sum()
    }
}

impl ChunkReader for Pages {
    type T = Self;

    fn get_read(&self, start: u64) -> Result<Self> {
        let mut rest = self.clone();
        io::copy(&mut rest.by_ref().take(start), &mut io::sink())?;
        Ok(rest)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<bytes::Bytes> {
        let mut bytes = vec![0; length];
        self.get_read(start)?.read_exact(&mut bytes).map(|()| bytes.into()).map_err(ParquetError::from)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::Float32Array;
    use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
    use proptest::prelude::*;

    use crate::io::table::columns::{lists, table};
    use crate::io::table::write_table;

    proptest! {
        #![proptest_config(crate::seeded_cases(20))]

        #[test]
        fn the_library_reads_back_what_was_written(
            lengths in prop::collection::vec(prop_oneof![0..3usize, 60..70usize, 100_000..200_000usize], 1..12)
        ) {
            let items = Float32Array::from_iter_values((0..lengths.iter().sum::<usize>()).map(|at| at as f32));
            let (folder, written) = (tempfile::tempdir()?, table([("values", lists(lengths, Arc::new(items)))]));
            write_table(&folder.path().join("a.parquet"), &written, false)?;
            let file = std::fs::File::open(folder.path().join("a.parquet"))?;
            let read = ParquetRecordBatchReaderBuilder::try_new(file)?.build()?.next().unwrap()?;
            prop_assert!(read == written);
        }
    }
}
