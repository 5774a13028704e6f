//! Notes on files. An archive of like files has the same note on each, so it is given once.

use std::path::{Path, PathBuf};

use crate::prose::count;

const MOST_NOTES: usize = 30;

#[derive(Default)]
pub struct Notes {
    /// Each with the first file that has it, and the number of others.
    distinct: Vec<(String, PathBuf, usize)>,
    unlisted: usize,
}

impl Notes {
    pub fn add(&mut self, file: &Path, note: &str) {
        match self.distinct.iter().position(|(known, ..)| known == note) {
            Some(at) => self.distinct[at].2 += 1,
            None if self.distinct.len() < MOST_NOTES => self.distinct.push((note.into(), file.into(), 0)),
            None => self.unlisted += 1,
        }
    }

    pub fn lines(self) -> impl Iterator<Item = String> {
        let line = |(note, file, others): (String, PathBuf, usize)| match others {
            0 => format!("{}: {note}", file.display()),
            _ => format!("{} and {}: {note}", file.display(), count(others, "more file")),
        };
        let unlisted = (self.unlisted > 0).then(|| {
            format!("{}; `spanwise info` shows those about reading the files", count(self.unlisted, "more note"))
        });
        self.distinct.into_iter().map(line).chain(unlisted)
    }
}
