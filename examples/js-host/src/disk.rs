//! The files that a script sees: the real ones, or the real ones under an overlay.
//!
//! `--explore` runs a script many times, and each run has to find the disk as it was. So a run gets a
//! temporary folder, its *overlay*, which mirrors the paths that it changes. Before the first change
//! to a path, what is there is *copied up* into the overlay, and from then on the overlay alone stands
//! for that path. A call is given the path to use, and is otherwise the same call as in a plain run.

use std::cell::{OnceCell, RefCell};
use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

/// How many symbolic links one path may lead through, as on Linux.
const MOST_LINKS: u32 = 40;

/// What a call does with its path.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    List,
    Write,
    /// Makes or removes the name itself, and so does not follow a symbolic link at its end.
    Name,
}

/// Where a call is to be made.
pub struct Place {
    pub path: PathBuf,
    /// For a listing, the entries of the real folder that are not in the overlay's.
    pub other_names: Vec<String>,
}

pub enum Disk {
    Real,
    Overlaid(Overlay),
}

impl Disk {
    pub fn locate(&self, path: &Path, purpose: Use) -> io::Result<Place> {
        match self {
            Disk::Overlaid(overlay) if !path.as_os_str().is_empty() => {
                overlay.locate(path, purpose)
            }
            _ => Ok(Place::at(path)),
        }
    }

    /// The path by which the script knows a file, with no symbolic link in it. `None` if it is no file.
    pub fn find_file(&self, path: &Path) -> Option<PathBuf> {
        self.locate(path, Use::Read).ok().filter(|place| place.path.is_file())?;
        match self {
            Disk::Real => path.canonicalize().ok(),
            Disk::Overlaid(overlay) => overlay.resolve(path, true).ok(),
        }
    }
}

impl Place {
    fn at(path: impl Into<PathBuf>) -> Self {
        Place { path: path.into(), other_names: Vec::new() }
    }
}

#[derive(Default)]
pub struct Overlay {
    /// Made at its first use, and removed with the overlay. It never has a symbolic link in it.
    folder: OnceCell<TempDir>,
    /// The real paths for which the overlay stands, each with all that is beneath it. No real folder is
    /// among them, since a script has no call that removes or renames one.
    covered: RefCell<HashSet<PathBuf>>,
}

impl Overlay {
    fn locate(&self, path: &Path, purpose: Use) -> io::Result<Place> {
        let real = self.resolve(path, purpose != Use::Name)?;
        let is_covered = self.covers(&real);
        let mut other_names = Vec::new();
        match purpose {
            _ if is_covered => {}
            // Only the system can follow a link such as `/dev/stdin`.
            Use::Read if !real.exists() => return Ok(Place::at(path)),
            Use::Read => return Ok(Place::at(real)),
            Use::List if !real.is_dir() => return Ok(Place::at(real)),
            Use::List => {
                for entry in fs::read_dir(&real)? {
                    let entry = entry?;
                    if !self.covers(&entry.path()) {
                        other_names.push(entry.file_name().to_string_lossy().into());
                    }
                }
                self.copy_up(&real)?;
            }
            Use::Write if real == Path::new("/dev/null") => return Ok(Place::at(real)),
            Use::Write if path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir()) => {
                let reason = "--explore and --replay write to no device or pipe";
                return Err(io::Error::new(io::ErrorKind::PermissionDenied, reason));
            }
            Use::Write | Use::Name => self.copy_up(&real)?,
        }
        Ok(Place { path: self.mirror(&real)?, other_names })
    }

    fn covers(&self, real: &Path) -> bool {
        real.ancestors().any(|path| self.covered.borrow().contains(path))
    }

    /// Makes a path absolute, with no `..`, and follows the symbolic links that the run has not removed.
    fn resolve(&self, path: &Path, follows_last: bool) -> io::Result<PathBuf> {
        let mut path = std::path::absolute(path)?;
        'links: for _ in 0..MOST_LINKS {
            let (mut done, mut rest) = (PathBuf::new(), path.components());
            while let Some(component) = rest.next() {
                if component == Component::ParentDir {
                    done.pop();
                    continue;
                }
                done.push(component);
                let follows = follows_last || rest.clone().next().is_some();
                if follows && done.is_symlink() && !self.covers(&done) {
                    path = done.with_file_name(done.read_link()?).join(rest);
                    continue 'links;
                }
            }
            return Ok(done);
        }
        Err(io::Error::other("too many levels of symbolic links"))
    }

    /// Where a resolved path is in the overlay.
    fn mirror(&self, real: &Path) -> io::Result<PathBuf> {
        if self.folder.get().is_none() {
            let made = TempDir::with_prefix("js-host-")?;
            self.folder.get_or_init(|| made);
        }
        let mut mirror = self.folder.get().expect("it was just made").path().to_owned();
        for component in real.components() {
            match component {
                Component::Normal(name) => mirror.push(name),
                Component::Prefix(drive) => mirror.push(
                    drive
                        .as_os_str()
                        .to_string_lossy()
                        .replace(|it: char| !it.is_alphanumeric(), "_"),
                ),
                _ => {}
            }
        }
        Ok(mirror)
    }

    /// Mirrors the folders that lead to `real`, and covers the first thing that is not a folder.
    fn copy_up(&self, real: &Path) -> io::Result<()> {
        for path in real.ancestors().collect::<Vec<_>>().into_iter().rev() {
            let mirror = self.mirror(path)?;
            match path.symlink_metadata() {
                Ok(found) if found.is_dir() => {
                    fs::create_dir_all(mirror)?;
                    continue;
                }
                Ok(found) if found.is_file() => {
                    let mut copy = fs::File::create(mirror)?;
                    io::copy(&mut fs::File::open(path)?, &mut copy)?;
                    copy.set_modified(found.modified()?)?;
                    copy.set_permissions(found.permissions())?;
                }
                // A link or a device, of which only the name matters.
                Ok(_) => fs::write(mirror, "")?,
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
            self.covered.borrow_mut().insert(path.to_owned());
            break;
        }
        Ok(())
    }
}
