//! Keeps runs on one folder apart. The locks are the system's, so a killed run holds none.
//! Their files are empty, which is what lets Polars read the folder.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::job::Shard;
use crate::io::destination::LOCKS;

pub struct Locks {
    folder: PathBuf,
    /// Held for as long as the run lasts.
    claim: Option<File>,
}

impl Locks {
    pub fn new(output: &Path) -> io::Result<Self> {
        let folder = output.join(LOCKS);
        std::fs::create_dir_all(&folder)?;
        Ok(Self { folder, claim: None })
    }

    fn open(&self, name: impl AsRef<Path>) -> io::Result<File> {
        File::options().create(true).append(true).read(true).open(self.folder.join(name))
    }

    /// Waits its turn to look at or change the parts, which lasts until the result is dropped.
    pub fn turn(&self) -> io::Result<File> {
        let file = self.open("turn")?;
        file.lock().map(|()| file)
    }

    /// During a turn. Only other shards of the same split, with the same settings, may be running.
    pub fn claim(&mut self, shard: Shard, settings: u32) -> io::Result<()> {
        let (own, team) = (format!("{shard}-{settings:08x}"), format!("-of-{}-{settings:08x}", shard.count));
        for entry in std::fs::read_dir(&self.folder)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if name == "turn" || (name != own && name.ends_with(&team)) {
                continue;
            }
            match self.open(&name)?.try_lock() {
                Ok(()) => std::fs::remove_file(self.folder.join(name))?,
                Err(TryLockError::WouldBlock) if name == own => {
                    return Err(io::Error::other("another run is writing to it"));
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(io::Error::other("another run, with other settings or shards, is writing to it"));
                }
                Err(TryLockError::Error(cause)) => return Err(cause),
            }
        }
        self.claim.insert(self.open(own)?).lock()
    }
}
