//! Puts the windows of all sensors in the order of time, by a merge sort that keeps most of them on disk.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use bytemuck::{Pod, Zeroable};

use super::measures::Measures;

/// One window of one sensor.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Record {
    /// In nanoseconds on the archive's axis, as the `length` is.
    pub time: i64,
    pub length: i64,
    pub start_sample: i64,
    pub sensor: u32,
    pub file: u32,
    pub missing_samples: u32,
    pub clipped: u32,
    pub measures: Measures,
}

pub struct Sorter {
    /// The most records in memory.
    capacity: usize,
    held: Vec<Record>,
    file: File,
    /// The records that the file has, in sorted runs.
    runs: Vec<Range<usize>>,
}

impl Record {
    fn order(&self) -> (i64, u32, u32) {
        (self.time, self.sensor, self.file)
    }

    pub fn end(&self) -> i64 {
        self.time.saturating_add(self.length)
    }
}

impl Sorter {
    pub fn new(folder: &Path, bytes: usize) -> io::Result<Self> {
        let capacity = (bytes / size_of::<Record>()).max(1);
        Ok(Self { capacity, held: Vec::new(), file: tempfile::tempfile_in(folder)?, runs: Vec::new() })
    }

    pub fn push(&mut self, record: Record) -> io::Result<()> {
        self.held.push(record);
        if self.held.len() == self.capacity { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        self.held.sort_unstable_by_key(Record::order);
        self.file.write_all(bytemuck::cast_slice(&self.held))?;
        let start = self.runs.last().map_or(0, |run| run.end);
        self.runs.push(start..start + self.held.len());
        self.held.clear();
        Ok(())
    }

    /// Shows the records to `see`, earliest first, while it returns true.
    pub fn drain(mut self, mut see: impl FnMut(Record) -> bool) -> io::Result<()> {
        self.spill()?;
        let Self { capacity, mut file, runs, .. } = self;
        let (count, share) = (runs.len(), (capacity / runs.len()).max(16));
        let mut runs = Vec::from_iter(runs.into_iter().map(|unread| (unread, Vec::new().into_iter())));
        let mut next = |run: usize| -> io::Result<Option<Record>> {
            let (unread, buffer) = &mut runs[run];
            if buffer.len() == 0 && !Range::is_empty(unread) {
                let mut records = vec![Record::default(); share.min(unread.len())];
                file.seek(SeekFrom::Start((unread.start * size_of::<Record>()) as u64))?;
                file.read_exact(bytemuck::cast_slice_mut(&mut records))?;
                (unread.start, *buffer) = (unread.start + records.len(), records.into_iter());
            }
            Ok(buffer.next())
        };
        let (mut heads, mut queue) = (Vec::new(), BinaryHeap::new());
        for run in 0..count {
            heads.push(next(run)?);
            queue.extend(heads[run].map(|head| Reverse((head.order(), run))));
        }
        while let Some(Reverse((_, run))) = queue.pop() {
            if !std::mem::replace(&mut heads[run], next(run)?).is_some_and(&mut see) {
                break;
            }
            queue.extend(heads[run].map(|head| Reverse((head.order(), run))));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(40))]

        #[test]
        fn any_memory_gives_the_order_of_a_plain_sort(mut times in prop::collection::vec(-50..50_i64, 0..300), room in 1..100_usize) {
            let mut sorter = Sorter::new(&std::env::temp_dir(), room * size_of::<Record>()).unwrap();
            times.iter().for_each(|&time| sorter.push(Record { time, ..Record::default() }).unwrap());
            let mut found = Vec::new();
            sorter.drain(|record| { found.push(record.time); true }).unwrap();
            times.sort_unstable();
            prop_assert_eq!(found, times);
        }
    }
}
