//! Walking a tree, and hashing its files on the pool.

use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nodeloop::io::{AsyncWriteExt, stderr};
use nodeloop::process::ChildStdin;
use nodeloop::{AbortSignal, JoinSet, fs, spawn_blocking, timeout};
use sha2::{Digest, Sha256};

/// As many as the pool has threads.
const AT_ONCE: usize = 4;
const REDRAW: Duration = Duration::from_millis(100);

/// Writes a line for each file under `root`, in the order in which they are finished.
pub async fn hash(root: &Path, lines: &mut ChildStdin, stop: &AbortSignal) -> io::Result<()> {
    let files = list(root).await?;
    let mut progress = Progress::new(files.len());
    let mut jobs = files.into_iter().map(|name| {
        let (path, stop) = (root.join(&name), stop.clone());
        spawn_blocking(move || {
            digest(&path, &stop).map_err(|it| about(&path, it)).map(|it| line(&it, &name))
        })
    });
    let mut running: JoinSet<_> = jobs.by_ref().take(AT_ONCE).collect();
    while !running.is_empty() {
        // The time limit only keeps the progress moving while large files are read.
        if let Ok(Some(Ok(line))) = timeout(REDRAW, running.join_next()).await {
            running.extend(jobs.next());
            lines.write_all(&line?).await?;
            progress.done += 1;
        }
        progress.draw();
    }
    Ok(())
}

/// The regular files under `root`, relative to it. Symbolic links are not followed.
async fn list(root: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        let path = root.join(&folder);
        let mut entries = fs::read_dir(&path).await.map_err(|error| about(&path, error))?;
        while let Some(entry) = entries.next_entry().await? {
            match entry.file_type().await? {
                kind if kind.is_dir() => folders.push(folder.join(entry.file_name())),
                kind if kind.is_file() => files.push(folder.join(entry.file_name())),
                _ => {}
            }
        }
    }
    Ok(files)
}

/// It runs on the pool, where blocking is allowed.
fn digest(path: &Path, stop: &AbortSignal) -> io::Result<String> {
    let (mut file, mut hasher, mut chunk) =
        (std::fs::File::open(path)?, Sha256::new(), [0; 1 << 16]);
    loop {
        stop.check()?;
        match file.read(&mut chunk)? {
            0 => return Ok(format!("{:x}", hasher.finalize())),
            count => hasher.update(&chunk[..count]),
        }
    }
}

/// A line as `sha256sum` prints it: one whose name has escapes begins with a backslash.
fn line(digest: &str, name: &Path) -> Vec<u8> {
    let name = name.as_os_str().as_bytes();
    let escape = |byte| match byte {
        &b'\\' => br"\\",
        b'\n' => br"\n",
        b'\r' => br"\r",
        _ => std::slice::from_ref(byte),
    };
    let escaped: Vec<u8> = name.iter().flat_map(escape).copied().collect();
    let mark = if escaped == name { "" } else { "\\" };
    [format!("{mark}{digest}  ").as_bytes(), &escaped, b"\n"].concat()
}

pub fn about(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// A line on the terminal, which is wiped when this is dropped.
struct Progress {
    done: usize,
    total: usize,
    began: std::time::Instant,
    /// When it was last drawn, or `None` if stderr is no terminal.
    drawn: Option<std::time::Instant>,
}

impl Progress {
    fn new(total: usize) -> Self {
        let began = nodeloop::now();
        Progress { done: 0, total, began, drawn: stderr().is_terminal().then_some(began) }
    }

    fn draw(&mut self) {
        let now = nodeloop::now();
        if let Some(drawn) = self.drawn.as_mut().filter(|drawn| now - **drawn >= REDRAW) {
            *drawn = now;
            eprint!("\r{} of {} files, {:.1?}\x1b[K", self.done, self.total, now - self.began);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawn.is_some() {
            eprint!("\r\x1b[K");
        }
    }
}
