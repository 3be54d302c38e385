//! The functions that take paths.

use std::fs::{Metadata, Permissions};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use nodeloop_executor::source::Steps;

use super::access::{Access, Course};
use super::operation::{Fault, Operation};
use crate::chance::disk;
use crate::op::{Label, Watch, pool_job};
use crate::sys::{file, into_bytes};

/// Reads a whole file. As in Node 24, it finishes no sooner than the second poll phase from now, unless
/// the file cannot be opened.
///
/// ```
/// let bytes = nodeloop::block_on(nodeloop::fs::read("Cargo.toml"))?;
/// assert!(bytes.starts_with(b"["));
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "readFile")]
#[track_caller]
pub fn read(path: impl AsRef<Path>) -> Operation<Vec<u8>> {
    read_whole(pool_job!("fs::read"), path.as_ref(), |file, bytes| file::read_rest(file, bytes))
}

/// Like [`read`], for a file in UTF-8.
#[doc(alias = "readFile")]
#[track_caller]
pub fn read_to_string(path: impl AsRef<Path>) -> Operation<String> {
    read_whole(pool_job!("fs::read_to_string"), path.as_ref(), std::fs::File::read_to_string)
}

fn read_whole<T: Default + Send + 'static>(
    label: Label,
    path: &Path,
    read: fn(&mut std::fs::File, &mut T) -> io::Result<usize>,
) -> Operation<T> {
    let (path, mut contents) = (path.to_owned(), T::default());
    let access = Access::query().in_steps(Steps::SeveralOrOne).going(Course::OpensAndReads);
    Operation::query(label, access, move || {
        let mut file = std::fs::File::open(path).map_err(Fault::at_open)?;
        disk::pause();
        read(&mut file, &mut contents)?;
        Ok::<T, Fault>(contents)
    })
}

/// Makes or replaces a file. It finishes no sooner than the second poll phase from now, unless the
/// file cannot be opened. A `Vec<u8>` or a `String` moves to the pool, and anything else is copied.
///
/// ```
/// use nodeloop::fs;
///
/// #[nodeloop::main]
/// async fn main() -> std::io::Result<()> {
///     let folder = tempfile::tempdir()?;
///     let path = folder.path().join("notes.txt");
///     fs::write(&path, "one").await?;
///     fs::append(&path, ", two").await?;
///     assert_eq!(fs::read_to_string(&path).await?, "one, two");
///     Ok(())
/// }
/// ```
#[doc(alias = "writeFile")]
#[track_caller]
pub fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Operation<()> {
    write_whole(pool_job!("fs::write"), path.as_ref(), into_bytes(contents), false)
}

/// Adds to the end of a file, and makes it if it is missing. Otherwise it is as [`write()`].
///
/// Appends that are not awaited run side by side, as in Node: each lands whole, but in any order. To
/// keep their order, write to one [`File`](super::File) that is opened to append.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("notes.txt");
/// use nodeloop::fs;
///
/// nodeloop::block_on(async {
///     fs::append(&path, "one ").await?;
///     fs::append(&path, "two").await?;
///     assert_eq!(fs::read(&path).await?, b"one two");
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "appendFile")]
#[track_caller]
pub fn append(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Operation<()> {
    write_whole(pool_job!("fs::append"), path.as_ref(), into_bytes(contents), true)
}

fn write_whole(label: Label, path: &Path, contents: Vec<u8>, appends: bool) -> Operation<()> {
    let path = path.to_owned();
    let access = Access::opening([&path]).in_steps(Steps::Several).going(Course::OpensAndWrites);
    Operation::change(label, access, move || {
        let mut options = std::fs::File::options();
        options.write(true).create(true).append(appends).truncate(!appends);
        let file = options.open(path).map_err(Fault::at_open)?;
        disk::write_all(&file, &contents).map_err(|error| Fault::in_write(error, file.metadata()))
    })
}

/// Sets the permissions of a file or directory.
#[doc(alias = "chmod")]
#[track_caller]
pub fn set_permissions(path: impl AsRef<Path>, permissions: Permissions) -> Operation<()> {
    let path = path.as_ref().to_owned();
    let set = move || std::fs::set_permissions(path, permissions);
    Operation::change(
        pool_job!("fs::set_permissions"),
        Access::change().going(Course::NeedsNoSpace),
        set,
    )
}

/// Copies a file with its permissions, and returns its length. As in Node, a copy onto the same
/// file, under any of its names, leaves it as it is. It refuses an incomplete file, as [`rename`] does.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("notes.txt");
/// use nodeloop::fs;
///
/// nodeloop::block_on(async {
///     let length = fs::copy("Cargo.toml", &path).await?;
///     assert_eq!(fs::metadata(&path).await?.len(), length);
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "copyFile")]
#[track_caller]
pub fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Operation<u64> {
    let (from, to, watch) = (from.as_ref().to_owned(), to.as_ref().to_owned(), Watch::new());
    Operation::change(pool_job!("fs::copy"), Access::opening([&from, &to]), move || {
        watch.check(&from)?;
        // Windows refuses such a copy by itself.
        #[cfg(unix)]
        match to.metadata() {
            Ok(target) => {
                let source = from.metadata()?;
                if source.is_file() && file::FileId::of(&source) == file::FileId::of(&target) {
                    return Ok(source.len());
                }
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            // The target may be the source, which copying would empty.
            Err(error) => return Err(error.into()),
        }
        std::fs::copy(from, &to).map_err(|error| Fault::in_write(error, to.metadata()))
    })
}

/// Renames a file or directory, replacing `to`.
///
/// ```
/// # let folder = std::env::temp_dir().join(format!("nodeloop-rename-{}", std::process::id()));
/// # std::fs::create_dir_all(&folder)?;
/// use nodeloop::fs;
///
/// // Readers see the old settings or the new, and never a part.
/// nodeloop::block_on(async {
///     fs::write(folder.join("settings.new"), "volume = 7").await?;
///     fs::rename(folder.join("settings.new"), folder.join("settings")).await
/// })?;
/// assert_eq!(std::fs::read(folder.join("settings"))?, b"volume = 7");
/// # std::fs::remove_dir_all(folder)?;
/// # std::io::Result::Ok(())
/// ```
///
/// # Errors
/// Beside those of the system: if a write to `from` has failed, and nobody had heard of that when this
/// was called. So an incomplete file never replaces a good one. For a directory, and on Windows, such
/// a write to any file counts. The write's own error still goes to its file.
#[track_caller]
pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Operation<()> {
    give_name(pool_job!("fs::rename"), from.as_ref(), to.as_ref(), std::fs::rename)
}

/// Makes a hard link. It refuses an incomplete file, as [`rename`] does.
#[doc(alias = "link")]
#[track_caller]
pub fn hard_link(original: impl AsRef<Path>, link: impl AsRef<Path>) -> Operation<()> {
    give_name(pool_job!("fs::hard_link"), original.as_ref(), link.as_ref(), std::fs::hard_link)
}

/// Makes `call`, which gives `from` the name `to`, unless `from` may be incomplete.
fn give_name(
    label: Label,
    from: &Path,
    to: &Path,
    call: fn(PathBuf, PathBuf) -> io::Result<()>,
) -> Operation<()> {
    let (from, to, watch) = (from.to_owned(), to.to_owned(), Watch::new());
    Operation::change(label, Access::change(), move || {
        watch.check(&from).and_then(|()| call(from, to))
    })
}

/// Defines functions that take only paths, and call their namesakes in `std` on the pool.
macro_rules! on_paths {
    ($($(#[$doc:meta])* $how:ident $(($course:ident))? $name:ident($($path:ident),+) -> $output:ty = $call:path;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name($($path: impl AsRef<Path>),+) -> Operation<$output> {
            $(let $path = $path.as_ref().to_owned();)+
            let label = pool_job!(concat!("fs::", stringify!($name)));
            Operation::$how(label, Access::$how()$(.going(Course::$course))?, move || $call($($path),+))
        }
    )*};
}

on_paths! {
    /// The metadata of a file, following symbolic links.
    #[doc(alias = "stat")]
    query metadata(path) -> Metadata = std::fs::metadata;
    /// The metadata of a file, without following symbolic links.
    #[doc(alias = "lstat")]
    query symlink_metadata(path) -> Metadata = std::fs::symlink_metadata;
    /// Whether a path names something; an error if that cannot be told.
    #[doc(alias = "access", alias = "try_exists")]
    query exists(path) -> bool = std::fs::exists;
    /// The absolute form of a path, with symbolic links resolved.
    #[doc(alias = "realpath")]
    query canonicalize(path) -> PathBuf = std::fs::canonicalize;
    /// Where a symbolic link points.
    #[doc(alias = "readlink")]
    query read_link(path) -> PathBuf = std::fs::read_link;
    /// Makes a directory.
    #[doc(alias = "mkdir")]
    change create_dir(path) -> () = std::fs::create_dir;
    /// Makes a directory and its missing parents.
    change create_dir_all(path) -> () = std::fs::create_dir_all;
    /// Removes a file.
    #[doc(alias = "unlink")]
    change(NeedsNoSpace) remove_file(path) -> () = std::fs::remove_file;
    /// Removes an empty directory.
    #[doc(alias = "rmdir")]
    change(NeedsNoSpace) remove_dir(path) -> () = std::fs::remove_dir;
    /// Removes a directory and all that is in it.
    #[doc(alias = "rm")]
    change(NeedsNoSpace) remove_dir_all(path) -> () = std::fs::remove_dir_all;
    /// Makes a symbolic link.
    #[cfg(unix)]
    change symlink(original, link) -> () = std::os::unix::fs::symlink;
}
