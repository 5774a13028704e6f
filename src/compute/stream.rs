//! Keeps a back end supplied with chunks, and hands on each batch's rows in order.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::backend::Rows;
use super::engine::Engine;
use super::kernel::Kernel;
use super::{Quality, Window};
use crate::Result;

/// So many rows of each kernel in turn.
pub type Runs = Vec<(Arc<dyn Kernel>, usize)>;

/// Windows in storage that the batch keeps alive until their rows are done.
pub trait Batch {
    /// There is at least one, and none is empty.
    fn runs(&self) -> Runs;
    /// Of one channel each, numbered by row and then by channel.
    fn windows(&self, numbers: Range<usize>) -> Vec<Window<'_>>;
}

/// Of a batch.
#[derive(Default)]
pub struct Results {
    /// Row after row.
    pub values: Vec<f64>,
    /// By row and channel.
    pub quality: Vec<Quality>,
}

/// Rows that are submitted together, and their places in their batch's results.
struct Chunk {
    runs: Runs,
    windows: Range<usize>,
    values: Range<usize>,
}

impl Chunk {
    fn new(runs: Runs, [first_window, first_value]: [usize; 2]) -> Self {
        let windows = runs.iter().map(|(kernel, rows)| rows * kernel.size().channels).sum::<usize>();
        let values = runs.iter().map(|(kernel, rows)| rows * kernel.size().values).sum::<usize>();
        Self { runs, windows: first_window..first_window + windows, values: first_value..first_value + values }
    }
}

pub struct Stream<'a, B, F> {
    engine: &'a mut Engine,
    /// Takes a batch, its rows, and whether the GPU is in use.
    deliver: F,
    /// The batches with chunks in flight, and those chunks, oldest first.
    open: VecDeque<(B, Results)>,
    chunks: VecDeque<Chunk>,
}

impl<'a, B: Batch, F: FnMut(B, Results, bool) -> Result<()>> Stream<'a, B, F> {
    pub fn new(engine: &'a mut Engine, deliver: F) -> Self {
        engine.backend().abandon();
        Self { engine, deliver, open: VecDeque::new(), chunks: VecDeque::new() }
    }

    /// Starts on a batch. Earlier ones may be delivered meanwhile.
    pub fn push(&mut self, batch: B) -> Result<()> {
        let Chunk { runs: mut waiting, windows, values } = Chunk::new(batch.runs(), [0, 0]);
        let results = Results { values: vec![0.0; values.end], quality: vec![Quality::default(); windows.end] };
        self.open.push_back((batch, results));
        let mut done = [0, 0];
        while let Some((kernel, _)) = waiting.first() {
            if !self.engine.backend().can_queue(kernel) {
                self.flush()?;
            }
            let rows = self.engine.attempt(|backend| backend.prepare(&waiting))?;
            self.engine.watch.check()?;
            let chunk = Chunk::new(take_rows(&mut waiting, rows), done);
            done = [chunk.windows.end, chunk.values.end];
            let windows =
                self.open.back().expect("the batch is open until its last chunk").0.windows(chunk.windows.clone());
            self.engine.attempt(|backend| backend.submit(&windows))?;
            self.chunks.push_back(chunk);
            while self.chunks.len() >= self.engine.backend().depth() {
                self.collect_oldest()?;
            }
        }
        Ok(())
    }

    fn collect_oldest(&mut self) -> Result<()> {
        let (Some(chunk), Some((batch, results))) = (self.chunks.pop_front(), self.open.front_mut()) else {
            return Ok(());
        };
        let all_windows = batch.windows(chunk.windows.clone());
        let (mut windows, mut values, mut quality) =
            (&all_windows[..], &mut results.values[chunk.values.clone()], &mut results.quality[chunk.windows.clone()]);
        let rows = chunk.runs.iter().filter_map(|(kernel, rows)| {
            let (inputs, outputs) = (..rows * kernel.size().channels, ..rows * kernel.size().values);
            let (values, quality) = (values.split_off_mut(outputs)?, quality.split_off_mut(inputs)?);
            Some(Rows { kernel, windows: windows.split_off(inputs)?, values, quality })
        });
        let mut rows = Vec::from_iter(rows);
        self.engine.attempt(|backend| backend.collect(&mut rows))?;
        match self.open.pop_front_if(|(_, results)| chunk.windows.end == results.quality.len()) {
            Some((batch, results)) => (self.deliver)(batch, results, self.engine.adapter().is_some()),
            None => Ok(()),
        }
    }

    pub fn on_gpu(&self) -> bool {
        self.engine.adapter().is_some()
    }

    /// Delivers every batch whose chunks are all submitted.
    pub fn flush(&mut self) -> Result<()> {
        while !self.chunks.is_empty() {
            self.collect_oldest()?;
        }
        Ok(())
    }
}

fn take_rows(waiting: &mut Runs, mut rows: usize) -> Runs {
    let whole = waiting.iter().take_while(|run| rows.checked_sub(run.1).map(|left| rows = left).is_some()).count();
    let mut taken = Vec::from_iter(waiting.drain(..whole));
    if let Some((kernel, left)) = waiting.first_mut().filter(|_| rows > 0) {
        taken.push((kernel.clone(), rows));
        *left -= rows;
    }
    taken
}
