//! Plays an archive's life against a plain model of it. After each sweep, no row is lost or doubled.

use std::collections::BTreeMap;
use std::fs;
use std::process::Stdio;
use std::time::Duration;

use proptest::prelude::*;

use crate::common::command::{Sandbox, parquet_files, recording};

const SWEEP: &str = "extract archive --window 10 --features min --labels labels.csv --device cpu --threads 2 -o out";
/// A recording's samples count up from its number times this, so that a window's minimum says which it is.
const SPACING: usize = 10_000;

#[derive(Clone, Copy, Debug)]
enum Event {
    /// Under a name that may be in use.
    Add {
        name: usize,
        dated: bool,
        samples: usize,
    },
    /// The last line may be left half written.
    Grow {
        samples: usize,
        unfinished: usize,
    },
    Cut,
    Rename(usize),
    Gzip,
    Delete,
    ChangeLabels,
    Sweep,
    SweepInShards,
    KillAfter {
        milliseconds: u64,
    },
    /// New parts are in place, and no old one has been touched.
    KillBeforeRemoving,
}

#[derive(Clone)]
struct File {
    number: usize,
    dated: bool,
    samples: usize,
    /// Since the last sweep.
    resized: bool,
    renamed: bool,
}

struct Life {
    sandbox: Sandbox,
    files: BTreeMap<String, File>,
    /// For each recording, the most windows that a sweep has seen of it.
    windows: Vec<usize>,
    labels: usize,
}

fn name(number: usize) -> String {
    format!("archive/{}/{}.csv", ["north", "south"][number % 2], number / 2)
}

impl Life {
    fn write(&mut self, path: String, file: File, unfinished: usize) {
        let day = if file.dated { 1 + file.number } else { 0 };
        let [whole, longer] = [0, 1].map(|more| recording(day, file.number * SPACING, file.samples + more));
        self.sandbox.write_text(&path, &longer[..(whole.len() + unfinished).min(longer.len() - 2)]);
        self.files.insert(path, file);
    }

    fn write_labels(&self) {
        self.sandbox.write("labels.csv", format!("source,label\nnorth/*,north{}\nsouth/*,south\n", self.labels));
    }

    fn play(&mut self, event: Event, pick: usize) {
        let path = self.files.keys().nth(pick % self.files.len()).unwrap().clone();
        // Without dates, a file that changes both its name and its length is in doubt, and so is kept twice.
        let is_in_doubt = |file: &File| match event {
            Event::Grow { .. } | Event::Cut => file.renamed,
            Event::Rename(_) | Event::Gzip => file.resized,
            _ => false,
        };
        if !self.files[&path].dated && is_in_doubt(&self.files[&path]) {
            self.sweep();
        }
        let file = self.files[&path].clone();
        match event {
            Event::Add { name: number, dated, samples } => self.add(number, dated, samples),
            Event::Grow { samples, unfinished } => {
                self.write(path, File { samples: file.samples + samples, resized: true, ..file }, unfinished);
            }
            Event::Cut => self.write(path, File { samples: (file.samples / 2).max(12), resized: true, ..file }, 0),
            Event::Rename(number) => {
                let to = name(number) + if path.ends_with(".gz") { ".gz" } else { "" };
                self.sandbox.rename(&path, &to);
                self.files.remove(&path);
                self.files.insert(to, File { renamed: true, ..file });
            }
            Event::Gzip if !path.ends_with(".gz") => {
                self.sandbox.remove(&path);
                self.files.remove(&path);
                self.write(path + ".gz", File { renamed: true, ..file }, 0);
            }
            Event::Delete if self.files.len() > 1 => {
                self.sandbox.remove(&path);
                self.files.remove(&path);
            }
            Event::Gzip | Event::Delete => {}
            Event::ChangeLabels => {
                self.labels += 1;
                self.write_labels();
            }
            Event::Sweep => self.sweep(),
            Event::SweepInShards => {
                let start = |shard| {
                    self.sandbox.command(&format!("{SWEEP} -q --shard {shard}/2")).stderr(Stdio::null()).spawn()
                };
                assert!([0, 1].map(start).into_iter().all(|shard| shard.unwrap().wait().unwrap().success()));
                self.check();
            }
            Event::KillAfter { milliseconds } => {
                let mut run = self.sandbox.command(&format!("{SWEEP} -q")).stderr(Stdio::null()).spawn().unwrap();
                std::thread::sleep(Duration::from_millis(milliseconds));
                run.kill().and_then(|()| run.wait()).unwrap();
                self.sweep();
            }
            Event::KillBeforeRemoving => {
                let parts =
                    parquet_files(&self.sandbox.path("out")).into_iter().map(|part| (fs::read(&part).unwrap(), part));
                let parts: Vec<_> = parts.collect();
                self.sandbox.run(SWEEP, 0);
                parts.into_iter().for_each(|(content, part)| fs::write(part, content).unwrap());
                self.sweep();
            }
        }
    }

    fn add(&mut self, number: usize, dated: bool, samples: usize) {
        self.write(
            name(number),
            File { number: self.windows.len(), dated, samples, resized: false, renamed: false },
            0,
        );
        self.windows.push(0);
    }

    fn sweep(&mut self) {
        self.sandbox.run(SWEEP, 0);
        self.check();
    }

    fn check(&mut self) {
        for file in self.files.values_mut() {
            self.windows[file.number] = self.windows[file.number].max(file.samples / 10);
            (file.resized, file.renamed) = (false, false);
        }
        let table = self.sandbox.table("out");
        let mut rows: Vec<_> = table.numbers("min").into_iter().map(|min| min as usize).zip(0..).collect();
        rows.sort_unstable();
        let expected = self
            .windows
            .iter()
            .enumerate()
            .flat_map(|(number, &count)| (0..count).map(move |at| number * SPACING + 10 * at));
        assert_eq!(Vec::from_iter(rows.iter().map(|row| row.0)), expected.collect::<Vec<_>>());

        let mut of_source = BTreeMap::new();
        for &(min, row) in &rows {
            assert_eq!(*of_source.entry(&table["source"][row]).or_insert(min / SPACING), min / SPACING);
        }
        // The rows of a file that was cut short stay as they were.
        for (path, file) in self.files.iter().filter(|(_, file)| file.samples / 10 == self.windows[file.number]) {
            let row = rows.iter().find(|row| row.0 == file.number * SPACING).unwrap().1;
            let label = if path.contains("north") { format!("north{}", self.labels) } else { "south".into() };
            assert!(path.ends_with(table["source"][row].split('#').next().unwrap()), "{path}");
            assert_eq!(table["label"][row], label, "{path}");
        }
    }
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        3 => (0..4usize, any::<bool>(), 12..60usize).prop_map(|(name, dated, samples)| Event::Add { name, dated, samples }),
        3 => (1..30usize, 0..30usize).prop_map(|(samples, unfinished)| Event::Grow { samples, unfinished }),
        1 => Just(Event::Cut),
        2 => (0..6usize).prop_map(Event::Rename),
        1 => Just(Event::Gzip),
        1 => Just(Event::Delete),
        1 => Just(Event::ChangeLabels),
        3 => Just(Event::Sweep),
        1 => Just(Event::SweepInShards),
        1 => (2..25u64).prop_map(|milliseconds| Event::KillAfter { milliseconds }),
        1 => Just(Event::KillBeforeRemoving),
    ]
}

fn cases() -> u32 {
    std::env::var("SPANWISE_FUZZ_CASES").map_or(24, |cases| cases.parse().unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 200, ..crate::common::seeded_cases(cases()) })]

    #[test]
    fn no_row_is_lost_or_doubled(events in prop::collection::vec((event(), 0..8usize), 1..30)) {
        let mut life = Life { sandbox: Sandbox::new(), files: BTreeMap::new(), windows: Vec::new(), labels: 0 };
        life.write_labels();
        life.add(0, true, 35);
        life.add(1, false, 35);
        events.into_iter().for_each(|(event, pick)| life.play(event, pick));
        life.sweep();
        prop_assert_eq!(&life.sandbox.json(SWEEP, 0)["unchanged_files"], life.files.len());
    }
}
