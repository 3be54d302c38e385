//! A trace's file, which is always whole, and belongs to one process.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use fs4::{FileExt, TryLockError};

/// `error`, with the path that it is about.
pub(super) fn cannot_write(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write the trace to {path:?}: {error}"))
}

/// Whatever its path names is locked, which tells other processes to keep off.
pub(super) struct TraceFile {
    path: PathBuf,
    /// The latest version, and the one before, which somebody may have opened just as it was replaced.
    locked: [Option<File>; 2],
}

impl TraceFile {
    /// Takes `path`, or if another process has that, a name beside it.
    pub fn claim(path: &Path) -> io::Result<Self> {
        let file = File::options().append(true).read(true).create(true).open(path)?;
        let mut path = path.canonicalize()?;
        // A file system with no locks gives another error, and then the path is used as it is.
        if matches!(FileExt::try_lock(&file), Err(TryLockError::WouldBlock)) {
            let extension = path.extension().unwrap_or_default().to_string_lossy();
            path.set_extension(format!("pid{}.{extension}", std::process::id()));
        }
        Ok(TraceFile { path, locked: [Some(file), None] })
    }

    /// Replaces the file in one step with what `write` writes.
    pub fn save(
        &mut self,
        write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut draft = self.path.clone().into_os_string();
        draft.push(".part");
        let save = || {
            let file = File::create(&draft)?;
            let _ = FileExt::try_lock(&file);
            let mut out = BufWriter::with_capacity(1 << 16, &file);
            write(&mut out).and_then(|()| out.flush())?;
            drop(out);
            fs::rename(&draft, &self.path).map(|()| file)
        };
        let file = save().map_err(|error| cannot_write(&self.path, &error))?;
        self.locked = [Some(file), self.locked[0].take()];
        Ok(())
    }
}
