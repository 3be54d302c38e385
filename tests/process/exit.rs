//! What an exit owes to files, and what a failed write stops.

use std::io::{self, Write};
use std::path::Path;

use futures::{AsyncWriteExt, FutureExt};
use nodeloop::fs::{self, File};
use nodeloop::{block_on, exit, on_uncaught, sleep, spawn_blocking};
use tempfile::{TempDir, tempdir};

use crate::support::*;

/// Runs `main` in a process and a folder of its own. Gives its exit code, its stderr and the folder.
fn run(main: impl Future<Output = io::Result<()>>) -> (Option<i32>, String, TempDir) {
    let (mut command, folder) = (rerun(|| block_on(main).unwrap()), tempdir().unwrap());
    let output = command.current_dir(&folder).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap(), folder)
}

/// A file whose write has been accepted, while the pool will never get to it.
async fn behind_a_stuck_pool() -> io::Result<File> {
    let mut file = File::options().create(true).append(true).open("log").await?;
    (0..4).for_each(|_| drop(spawn_blocking(|| std::thread::sleep(ms(60_000)))));
    AsyncWriteExt::write_all(&mut file, b"entry").await?;
    Ok(file)
}

/// A file whose write has been accepted, and is going to fail since it is open only for reading.
async fn doomed(path: impl AsRef<Path>) -> io::Result<File> {
    std::fs::write(&path, "a part")?;
    let mut file = File::open(path).await?;
    AsyncWriteExt::write_all(&mut file, b"the rest").await?;
    Ok(file)
}

#[test]
fn an_exit_on_another_thread_finishes_accepted_writes_and_called_changes() {
    let (code, _, folder) = run(async {
        let _file = behind_a_stuck_pool().await?;
        drop(fs::copy("log", "backup"));
        std::thread::spawn(|| std::process::exit(5));
        std::future::pending().await
    });
    let texts = ["log", "backup"].map(|name| std::fs::read(folder.path().join(name)).unwrap());
    assert_eq!((code, texts), (Some(5), [b"entry".to_vec(), b"entry".to_vec()]));
}

#[test]
fn a_forked_child_that_exits_repeats_no_write() {
    unsafe extern "C" {
        fn fork() -> i32;
    }
    let (code, _, folder) = run(async {
        let _file = behind_a_stuck_pool().await?;
        // SAFETY: the child only exits.
        if unsafe { fork() } != 0 {
            rustix::process::wait(rustix::process::WaitOptions::empty())?;
        }
        exit(0)
    });
    assert_eq!(
        (code, &*std::fs::read(folder.path().join("log")).unwrap()),
        (Some(0), &b"entry"[..])
    );
}

#[test]
fn a_failed_write_to_a_file_that_is_never_dropped_fails_the_process() {
    let (code, said, _) = run(async { doomed("ledger.csv").await.map(std::mem::forget) });
    assert_eq!(code, Some(101));
    assert!(said.contains("ledger.csv") && said.contains("Bad file descriptor"), "{said}");
}

#[test]
fn so_does_a_change_that_nobody_polled_before_exit() {
    let (code, said, _) = run(async {
        drop(fs::remove_file("missing"));
        exit(0)
    });
    assert_eq!(code, Some(101));
    assert!(said.contains(concat!("`fs::remove_file` at ", file!())), "{said}");
}

#[test]
fn a_failure_that_was_heard_or_given_up_leaves_the_code_alone() {
    let (code, said, _) = run(async {
        doomed("flushed").await?.flush().await.unwrap_err();
        assert!(fs::remove_file("missing").now_or_never().is_none());
        on_uncaught(|_| exit(4));
        drop(doomed("dropped").await?);
        sleep(ms(60_000)).await;
        Ok(())
    });
    assert_eq!((code, &*said), (Some(4), ""));
}

#[test]
fn an_incomplete_file_gets_no_new_name_until_its_failure_is_heard() {
    let (code, said, _) = run(async {
        std::fs::create_dir("draft").and_then(|()| std::fs::write("other", "whole"))?;
        let mut file = doomed("draft/page").await?;
        for refused in [
            fs::rename("draft/page", "page").await,
            fs::hard_link("draft/page", "page").await,
            fs::copy("draft/page", "page").await.map(drop),
            fs::rename("draft", "page").await,
        ] {
            assert!(refused.unwrap_err().to_string().contains("may be incomplete"));
        }
        fs::rename("other", "another").await?;

        // The failure is heard between this call and its result.
        let too_early = fs::rename("draft/page", "page");
        file.flush().await.unwrap_err();
        too_early.await.unwrap_err();
        fs::rename("draft/page", "page").await
    });
    assert_eq!((code, &*said), (Some(0), ""));
}

#[test]
fn a_failed_write_to_stdout_that_nobody_polled_is_uncaught() {
    let (code, said, _) = run(async {
        io::stdout().flush()?;
        rustix::stdio::dup2_stdout(std::fs::File::open("/dev/null")?)?;
        nodeloop::io::stdout().write_all(b"heard").await.unwrap_err();
        drop(nodeloop::io::stdout().write_all(b"unheard"));
        Ok(())
    });
    assert_eq!((code, said.matches("nobody waited: Bad file descriptor").count()), (Some(101), 1));
}
