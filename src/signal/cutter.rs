//! Cuts an unbroken stream of blocks into windows. Only windows that straddle two blocks are copied.

use crate::io::read::Block;

/// Windows that start at every `hop` rows of a block.
pub struct Cut {
    pub block: Block,
    /// The block's first row, counted from the start of the stretch.
    pub position: u64,
    pub count: usize,
}

pub struct Cutter {
    window: usize,
    hop: usize,
    /// The rows from the start of the next window, fewer than a window.
    carried: Vec<Block>,
    carried_rows: usize,
    /// Where the next window starts, and how many rows have come.
    next: u64,
    seen: u64,
}

impl Cutter {
    pub fn new(window: usize, hop: usize) -> Self {
        Self { window, hop, carried: Vec::new(), carried_rows: 0, next: 0, seen: 0 }
    }

    pub fn push(&mut self, block: Block, cuts: &mut Vec<Cut>) {
        let (start, rows) = (self.seen, block.rows());
        self.seen += rows as u64;
        if self.carried_rows > 0 {
            if self.carried_rows + rows < self.window {
                self.carried_rows += rows;
                return self.carried.push(block);
            }
            // Enough of the block to finish every window that starts before it.
            let last_start = (self.carried_rows - 1) / self.hop * self.hop;
            let needed = last_start + self.window - self.carried_rows;
            self.carried.push(block.slice(0..needed.min(rows)));
            let seam = Block::concat(&self.carried);
            self.cut(&seam, cuts);
            if self.next < start {
                return;
            }
        }
        (self.carried, self.carried_rows) = (Vec::new(), 0);
        if self.next < self.seen {
            self.cut(&block.slice((self.next - start) as usize..rows), cuts);
        }
    }

    /// `block` starts where the next window does. What is left of it is carried.
    fn cut(&mut self, block: &Block, cuts: &mut Vec<Cut>) {
        let count = block.rows().checked_sub(self.window).map_or(0, |spare| spare / self.hop + 1);
        if count > 0 {
            cuts.push(Cut { block: block.slice(0..(count - 1) * self.hop + self.window), position: self.next, count });
        }
        let used = count.saturating_mul(self.hop);
        self.next = self.next.saturating_add(used as u64);
        self.carried_rows = block.rows().saturating_sub(used);
        self.carried = Vec::from_iter((self.carried_rows > 0).then(|| block.slice(used..block.rows())));
    }

    pub fn next_start(&self) -> u64 {
        self.next
    }

    /// Starts a new stretch, and returns the blocks that were waiting for a window to fill.
    pub fn restart(&mut self) -> Vec<Block> {
        std::mem::replace(self, Self::new(self.window, self.hop)).carried
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::io::read::Times;

    proptest! {
        #![proptest_config(crate::seeded_cases(300))]

        #[test]
        fn windows_do_not_depend_on_how_the_blocks_fall(sizes in prop::collection::vec(1..60usize, 1..20), window in 1..90usize, hop in 1..120usize) {
            let (mut cutter, mut cuts, mut total) = (Cutter::new(window, hop), Vec::new(), 0);
            for size in sizes {
                let ramp: Vec<f64> = (total..total + size).map(|row| row as f64).collect();
                cutter.push(Block { columns: vec![ramp.into()], times: Times::Following }, &mut cuts);
                total += size;
            }
            let mut starts = Vec::new();
            for cut in &cuts {
                for index in 0..cut.count {
                    let (start, samples) = (cut.position as usize + index * hop, cut.block.columns[0].window(index * hop..index * hop + window));
                    prop_assert!((0..window).all(|i| samples.at(i) == (start + i) as f64));
                    starts.push(start);
                }
            }
            prop_assert_eq!(starts, (0..(total + 1).saturating_sub(window)).step_by(hop).collect::<Vec<_>>());
        }
    }
}
