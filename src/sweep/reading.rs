//! Reads several files at once, and hands on their windows in the order of the files.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::Scope;

use rayon::ThreadPool;

use super::discover::Source;
use super::file::{Context, Event};
use super::open_file::OpenFile;
use crate::io::read::contain_panics;
use crate::signal::Staging;

/// More files at once gain nothing: each is read by all threads.
pub const MOST_READERS: usize = 8;
/// Files that each reader may be ahead by, and blocks that each file may be.
const FILES_AHEAD: usize = 3;
const BLOCKS_AHEAD: usize = 1;

#[derive(Clone, Copy)]
pub struct Readers<'a> {
    pub context: Context<'a>,
    pub pool: &'a ThreadPool,
    pub staging: &'a Staging,
}

/// The groups of files that are being read, each by its first file.
#[derive(Default)]
struct InProgress(Mutex<BTreeSet<usize>>, Condvar);

impl InProgress {
    fn groups(&self) -> MutexGuard<'_, BTreeSet<usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn finish(&self, group: usize) {
        self.groups().remove(&group);
        self.1.notify_all();
    }

    fn wait_for_earlier(&self, group: usize) {
        drop(self.1.wait_while(self.groups(), |groups| groups.first() != Some(&group)));
    }
}

impl<'a> Readers<'a> {
    /// The readers stop when the iterator is dropped.
    pub fn start(self, scope: &'a Scope<'a, '_>) -> impl Iterator<Item = Event> + use<> {
        let count = self.pool.current_num_threads().min(MOST_READERS).min(self.context.sources.len());
        let blocks_alive = (count * FILES_AHEAD).min(self.context.sources.len()).max(1) * (BLOCKS_AHEAD + 2);
        let block_bytes =
            (self.context.job.memory / 4 / blocks_alive).clamp(1 << 16, self.pool.current_num_threads() << 21);
        let (queue, files) = sync_channel::<Receiver<Vec<Event>>>(count * (FILES_AHEAD - 1));
        let next = Arc::new(Mutex::new((0..self.context.sources.len(), queue)));
        for (next, in_progress) in vec![(next, Arc::new(InProgress::default())); count] {
            scope.spawn(move || {
                // A file takes its place in the queue under the lock, so the queue is in order.
                let claim = || {
                    let (left, queue) = &mut *next.lock().ok()?;
                    let (group, (sender, events)) = (self.next_group(left, block_bytes)?, sync_channel(BLOCKS_AHEAD));
                    queue.send(events).ok()?;
                    in_progress.groups().insert(group.start);
                    Some((group, sender))
                };
                while let Some((group, sender)) = claim() {
                    let (first, send) = (group.start, |events| sender.send(events).is_ok());
                    self.send_group(group, block_bytes, send, || in_progress.wait_for_earlier(first));
                    in_progress.finish(first);
                }
            });
        }
        files.into_iter().flatten().flatten()
    }

    /// All events at once, read on the pool.
    pub fn all(self) -> impl Iterator<Item = Event> + use<> {
        let mut events = Vec::new();
        let keep = |more| {
            events.extend(more);
            true
        };
        self.send_group(0..self.context.sources.len(), 1 << 22, keep, || {});
        events.into_iter()
    }

    /// Takes the next file from `left`, and more while they are too small to be worth a turn each.
    fn next_group(self, left: &mut Range<usize>, block_bytes: usize) -> Option<Range<usize>> {
        let (first, mut bytes) = (left.next()?, 0);
        // Compressed files grow in memory.
        let is_small = |source: &&Source| {
            bytes += source.bytes() + 4096;
            bytes < block_bytes as u64 / 8
        };
        left.start = left.start.max(first + self.context.sources[first..].iter().take_while(is_small).count());
        Some(first..left.start)
    }

    /// All work is done on the pool, so that `threads` holds, and all waiting off it.
    /// A file whose reader needs much memory waits for the files before it, so that only one such is unpacked at a time.
    fn send_group(
        self,
        mut group: Range<usize>,
        block_bytes: usize,
        mut send: impl FnMut(Vec<Event>) -> bool,
        wait_for_earlier: impl Fn(),
    ) {
        let is_large = |file: &OpenFile| file.working_bytes > (self.context.job.memory / 4 / MOST_READERS) as u64;
        let mut file = None;
        while !group.is_empty() {
            let mut events = Vec::new();
            self.pool.install(|| {
                while !group.is_empty() {
                    let step = contain_panics(|| match &mut file {
                        None => match file.insert(OpenFile::new(self.context, self.staging, group.start, block_bytes)?)
                        {
                            large if is_large(large) => Ok(None),
                            small => small.advance(&mut events),
                        },
                        Some(file) => file.advance(&mut events),
                    });
                    let Some(outcome) = step.transpose() else { break };
                    events.push(Event::End(group.start, outcome.map(Box::new)));
                    (file, group.start) = (None, group.start + 1);
                }
            });
            if !send(events) {
                return;
            }
            if file.as_ref().is_some_and(is_large) {
                wait_for_earlier();
            }
        }
    }
}
