use std::collections::VecDeque;
use std::ops::Range;

use crate::io::read::{Block, Samples, Times};

/// The latest rows of a stretch, which are numbered from its start.
#[derive(Default)]
pub struct Queue {
    /// Each with the number of its first row.
    blocks: VecDeque<(u64, Block)>,
    end: u64,
    channels: usize,
}

impl Queue {
    pub fn push(&mut self, block: Block) {
        let first = self.end;
        (self.end, self.channels) = (first + block.rows() as u64, block.columns.len());
        self.blocks.push_back((first, block));
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn channels(&self) -> usize {
        self.channels
    }

    pub fn drop_before(&mut self, row: u64) {
        while self.blocks.pop_front_if(|(first, block)| *first + block.rows() as u64 <= row).is_some() {}
    }

    fn block_of(&self, row: u64) -> usize {
        self.blocks.partition_point(|block| block.0 <= row) - 1
    }

    /// The `rows` are held, and not empty.
    pub fn samples(&self, channel: usize, rows: Range<u64>) -> Samples {
        let part = |(first, block): &(u64, Block)| {
            let end = (rows.end - first).min(block.rows() as u64);
            block.columns[channel].slice(rows.start.saturating_sub(*first) as usize..end as usize)
        };
        let mut parts =
            Vec::from_iter(self.blocks.range(self.block_of(rows.start)..=self.block_of(rows.end - 1)).map(part));
        if parts.len() == 1 { parts.swap_remove(0) } else { Samples::concat(parts.iter()) }
    }

    /// That of a row that is held, if it has one of its own.
    pub fn stamp(&self, row: u64) -> Option<i64> {
        let (first, block) = &self.blocks[self.block_of(row)];
        if let Times::Each(times) = &block.times { Some(times[(row - first) as usize]) } else { None }
    }
}
