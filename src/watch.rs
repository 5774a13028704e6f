//! Following and stopping long work from another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::{Error, Result};

/// A view of work in progress. Clones see the same work.
#[derive(Clone, Debug, Default)]
pub struct Watch(Arc<State>);

#[derive(Debug, Default)]
struct State {
    done: AtomicU64,
    planned: AtomicU64,
    stopped: AtomicBool,
}

impl Watch {
    /// The steps that are done, and all that are known so far.
    pub fn steps(&self) -> (u64, u64) {
        (self.0.done.load(Relaxed), self.0.planned.load(Relaxed))
    }

    /// Makes the work end soon with [`Error::Stopped`].
    pub fn stop(&self) {
        self.0.stopped.store(true, Relaxed);
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.0.stopped.load(Relaxed) { Err(Error::Stopped) } else { Ok(()) }
    }

    pub(crate) fn plan(&self, steps: usize) {
        self.0.planned.fetch_add(steps as u64, Relaxed);
    }

    pub(crate) fn step(&self) -> Result<()> {
        self.0.done.fetch_add(1, Relaxed);
        self.check()
    }
}
