//! Runs the tool as a user would.

#![cfg(unix)]

use std::fs;
use std::path::Path;

use nodeloop::process::{Command, Stdio};
use nodeloop::signal::Signal;

const OF_NOTHING: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
const OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

fn checksums(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_checksums"));
    command.args(["tree", "sums.gz"]).current_dir(folder).kill_on_drop(true);
    command
}

fn names_in(folder: &Path) -> Vec<String> {
    let name =
        |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string().unwrap();
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().map(name).collect();
    names.sort();
    names
}

#[nodeloop::test]
async fn the_manifest_lists_every_file_in_order() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    let tree = folder.path().join("tree");
    fs::create_dir_all(tree.join("deep/er"))?;
    fs::write(tree.join("two\nlines"), "abc")?;
    std::os::unix::fs::symlink(".", tree.join("a loop"))?;
    let mut expected = String::new();
    for number in 10..60 {
        fs::write(tree.join(format!("deep/er/{number}")), "")?;
        expected += &format!("{OF_NOTHING}  deep/er/{number}\n");
    }
    expected += &format!("\\{OF_ABC}  two\\nlines\n");

    let run = checksums(folder.path()).output().await?;
    assert_eq!((run.status.code(), &run.stderr[..]), (Some(0), &b""[..]));
    let unzipped =
        Command::new("gzip").arg("-dc").arg(folder.path().join("sums.gz")).output().await?;
    assert_eq!(String::from_utf8_lossy(&unzipped.stdout), expected);
    assert_eq!(names_in(folder.path()), ["sums.gz", "tree"]);
    Ok(())
}

#[nodeloop::test]
async fn a_failure_names_its_path_and_keeps_the_old_manifest() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("sums.gz"), "old")?;
    let run = checksums(folder.path()).output().await?;
    assert_eq!(run.status.code(), Some(1));
    assert!(run.stderr.starts_with(b"checksums: tree"), "{run:?}");
    assert_eq!(fs::read(folder.path().join("sums.gz"))?, b"old");
    assert_eq!(names_in(folder.path()), ["sums.gz"]);
    Ok(())
}

#[test]
fn ctrl_c_stops_a_long_file_and_leaves_nothing_behind() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    fs::create_dir(folder.path().join("tree"))?;
    // It is all hole, so it takes no room, but minutes to hash.
    fs::File::create(folder.path().join("tree/huge"))?.set_len(1 << 36)?;
    nodeloop::block_on(async {
        let child = checksums(folder.path()).stderr(Stdio::piped()).spawn()?;
        // The draft is made after the handler of Ctrl-C is in place.
        while !folder.path().join("sums.gz.partial").exists() {
            assert_eq!(child.try_wait()?, None);
            nodeloop::sleep(std::time::Duration::from_millis(5)).await;
        }
        child.signal(Signal::INTERRUPT)?;
        // Its children share its stderr, so the end of that shows that they are gone too.
        let run = child.wait_with_output().await?;
        assert_eq!(
            (run.status.code(), &run.stderr[..]),
            (Some(130), &b"checksums: interrupted\n"[..])
        );
        assert_eq!(names_in(folder.path()), ["tree"]);
        Ok(())
    })
}
