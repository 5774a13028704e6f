//! Keeps a back end supplied with chunks, and hands on each batch's rows in order.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::backend::Rows;
use super::choosing::Step;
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

/// Of the engine, when rows are delivered.
#[derive(Clone, Copy)]
pub struct DeviceState {
    pub on_gpu: bool,
    /// The job may yet start again on another device.
    pub is_provisional: bool,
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
    /// Takes a batch and its rows.
    deliver: F,
    /// Of the job, with the batches so far.
    share_done: f64,
    /// The batches with chunks in flight, and those chunks with their shares done, oldest first.
    open: VecDeque<(B, Results)>,
    chunks: VecDeque<(Chunk, f64)>,
}

impl<'a, B: Batch, F: FnMut(B, Results, DeviceState) -> Result<()>> Stream<'a, B, F> {
    pub fn new(engine: &'a mut Engine, deliver: F) -> Self {
        engine.backend().abandon();
        Self { engine, deliver, share_done: 0.0, open: VecDeque::new(), chunks: VecDeque::new() }
    }

    /// Starts on a batch, with which this share of the job is done. Earlier ones may be delivered meanwhile.
    pub fn push(&mut self, batch: B, share_done: f64) -> Result<()> {
        let before = std::mem::replace(&mut self.share_done, share_done);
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
            let share_done = before + (share_done - before) * done[0] as f64 / windows.end as f64;
            let windows =
                self.open.back().expect("the batch is open until its last chunk").0.windows(chunk.windows.clone());
            self.engine.attempt(|backend| backend.submit(&windows))?;
            self.chunks.push_back((chunk, share_done));
            while self.chunks.len() >= self.engine.backend().depth() {
                self.collect_oldest()?;
            }
        }
        Ok(())
    }

    fn collect_oldest(&mut self) -> Result<()> {
        let (Some((chunk, share_done)), Some((batch, results))) = (self.chunks.pop_front(), self.open.front_mut())
        else {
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
        let (mut rows, started) = (Vec::from_iter(rows), Instant::now());
        self.engine.attempt(|backend| backend.collect(&mut rows))?;
        if let Some(&Rows { kernel, windows, .. }) = rows.iter().max_by_key(|rows| rows.windows.len()) {
            self.engine.after(&Step { kernel, windows, seconds: started.elapsed().as_secs_f64(), share_done })?;
        }
        let state = self.state();
        match self.open.pop_front_if(|(_, results)| chunk.windows.end == results.quality.len()) {
            Some((batch, results)) => (self.deliver)(batch, results, state),
            None => Ok(()),
        }
    }

    pub fn state(&self) -> DeviceState {
        DeviceState { on_gpu: self.engine.adapter().is_some(), is_provisional: self.engine.is_choosing() }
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
