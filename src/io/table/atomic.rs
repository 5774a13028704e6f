//! Files that appear whole or not at all.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use crate::{Error, Result};

/// The start of the name of a file that is being put in place.
pub const TEMPORARY_PREFIX: &str = ".spanwise-";

/// The folder that holds `path`.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A file with no name, on the disk that `path` will be on. However the process ends, it leaves nothing behind.
pub fn draft(path: &Path) -> Result<File> {
    let folder = folder_of(path);
    std::fs::create_dir_all(folder)
        .and_then(|()| tempfile::tempfile_in(folder))
        .map_err(|cause| Error::output(path, cause))
}

/// A hidden folder in which several files are written before any is put in place.
pub struct DraftFolder {
    // The lock's file is closed before the folder is removed.
    _lock: File,
    folder: tempfile::TempDir,
}

impl DraftFolder {
    /// Removes those that killed runs have left in `parent`.
    pub fn new(parent: &Path) -> io::Result<Self> {
        const LOCK: &str = ".lock";
        std::fs::create_dir_all(parent)?;
        let is_draft = |entry: &std::fs::DirEntry| entry.file_name().to_string_lossy().starts_with(TEMPORARY_PREFIX);
        for draft in std::fs::read_dir(parent)?.flatten().filter(is_draft).map(|entry| entry.path()) {
            // Windows locks no file that is open only for appending.
            if File::options().read(true).append(true).open(draft.join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok())
            {
                _ = std::fs::remove_dir_all(draft);
            }
        }
        let folder = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir_in(parent)?;
        let lock = File::create(folder.path().join(LOCK))?;
        // Where the file system has no locks, no draft is ever taken for abandoned.
        _ = lock.try_lock();
        Ok(Self { _lock: lock, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Writes a whole small file.
pub fn write(path: &Path, bytes: &[u8], overwrite: bool) -> Result<()> {
    let mut file = draft(path)?;
    io::Write::write_all(&mut file, bytes).map_err(|cause| Error::output(path, cause))?;
    publish(file, path, overwrite)
}

/// Gives a finished draft its name.
pub fn publish(mut draft: File, path: &Path, overwrite: bool) -> Result<()> {
    let mut place = || -> io::Result<()> {
        let mut builder = tempfile::Builder::new();
        // As for any new file, the umask then applies.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let mut named = builder.prefix(TEMPORARY_PREFIX).tempfile_in(folder_of(path))?;
        draft.set_permissions(named.as_file().metadata()?.permissions()).ok();
        let named = match builder.make_in(folder_of(path), |name| link(&draft, name)) {
            Ok(linked) => draft.sync_all().map(|()| linked.into_temp_path())?,
            Err(_) => {
                draft.rewind()?;
                io::copy(&mut draft, named.as_file_mut())?;
                named.as_file().sync_all().map(|()| named.into_temp_path())?
            }
        };
        Ok(if overwrite { named.persist(path) } else { named.persist_noclobber(path) }?)
    };
    place().map_err(|cause| Error::output(path, cause))
}

/// Most of Linux's file systems can name a nameless file, which saves a copy.
#[cfg(target_os = "linux")]
fn link(draft: &File, name: &Path) -> io::Result<()> {
    use rustix::fs::{AtFlags, CWD, linkat};
    let open = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(draft));
    Ok(linkat(CWD, open, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
}

#[cfg(not(target_os = "linux"))]
fn link(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Has the disk take what is written so far while the work goes on, so that little is left for the end.
pub fn start_writing_out(_draft: &File) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(_draft, 0, None, rustix::fs::Advice::DontNeed);
}
