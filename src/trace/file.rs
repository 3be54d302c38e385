//! A trace's file, which is always whole, and belongs to one process.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use claim::Claim;

/// `error`, with the path that it is about.
pub(super) fn cannot_write(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write the trace to {path:?}: {error}"))
}

pub(super) struct TraceFile {
    path: PathBuf,
    claim: Claim,
}

impl TraceFile {
    /// Takes `path`, or if another process has that, a name beside it.
    pub fn claim(path: &Path) -> io::Result<Self> {
        let file = File::options().append(true).read(true).create(true).open(path)?;
        let (mut path, mut claim) = (path.canonicalize()?, Claim::default());
        if !claim.take(&path, file) {
            let extension = path.extension().unwrap_or_default().to_string_lossy();
            path.set_extension(format!("pid{}.{extension}", std::process::id()));
        }
        Ok(TraceFile { path, claim })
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
            let mut out = BufWriter::with_capacity(1 << 16, &file);
            write(&mut out).and_then(|()| out.flush())?;
            drop(out);
            self.claim.extend_to(file);
            fs::rename(&draft, &self.path)
        };
        save().map_err(|error| cannot_write(&self.path, &error))
    }
}

/// Telling other processes to keep off, by a lock on whichever file the path names.
#[cfg(not(windows))]
mod claim {
    use std::{fs::File, path::Path};

    use fs4::{FileExt, TryLockError};

    /// The latest version, and the one before, which somebody may have opened just as it was replaced.
    #[derive(Default)]
    pub struct Claim([Option<File>; 2]);

    impl Claim {
        /// Returns false if another process has the path.
        pub fn take(&mut self, _: &Path, file: File) -> bool {
            // A file system with no locks gives another error, and then the path is used as it is.
            let is_ours = !matches!(FileExt::try_lock(&file), Err(TryLockError::WouldBlock));
            self.0[0] = Some(file);
            is_ours
        }

        /// `file` is about to get the path.
        pub fn extend_to(&mut self, file: File) {
            let _ = FileExt::try_lock(&file);
            self.0 = [Some(file), self.0[0].take()];
        }
    }
}

/// The same, by a file beside the trace. A lock of Windows's would keep readers out too, and a file that
/// is open cannot always be replaced.
#[cfg(windows)]
mod claim {
    use std::os::windows::fs::OpenOptionsExt;
    use std::{fs::File, path::Path};

    const FILE_FLAG_DELETE_ON_CLOSE: u32 = 0x0400_0000;
    const ERROR_SHARING_VIOLATION: i32 = 32;

    #[derive(Default)]
    pub struct Claim(Option<File>);

    impl Claim {
        pub fn take(&mut self, path: &Path, _: File) -> bool {
            let mut name = path.as_os_str().to_owned();
            name.push(".lock");
            let mut options = File::options();
            options.append(true).create(true).share_mode(0).custom_flags(FILE_FLAG_DELETE_ON_CLOSE);
            let opened = options.open(name).map(|file| self.0 = Some(file));
            opened.err().and_then(|error| error.raw_os_error()) != Some(ERROR_SHARING_VIOLATION)
        }

        pub fn extend_to(&mut self, _: File) {}
    }
}
