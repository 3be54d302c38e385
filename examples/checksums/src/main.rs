//! `checksums FOLDER MANIFEST.gz` hashes every file of a tree, several at a time, and writes a sorted,
//! compressed manifest. To verify the tree later, run `zcat MANIFEST.gz | sha256sum --check` in it.
//!
//! It shows its progress on a terminal. After Ctrl-C or an error it leaves no child and no half-written
//! manifest. It uses nodeloop's API alone, with no `futures`.

#[cfg(unix)]
mod manifest;
#[cfg(unix)]
mod tree;

use std::process::ExitCode;

#[cfg(unix)]
#[nodeloop::main]
async fn main() -> ExitCode {
    use nodeloop::{AbortController, signal, spawn};

    let arguments: Vec<std::path::PathBuf> = std::env::args_os().skip(1).map(Into::into).collect();
    let [folder, target] = &arguments[..] else {
        eprintln!("usage: checksums FOLDER MANIFEST.gz");
        return ExitCode::from(2);
    };

    // Waiting for Ctrl-C does not hold the loop, so this task needs no cleaning up.
    let (controller, ctrl_c) = (AbortController::new(), signal::ctrl_c());
    let stop = controller.signal();
    spawn({
        let controller = controller.clone();
        async move { ctrl_c.await.map(|()| controller.abort_with("interrupted")) }
    });

    let work = manifest::write(target, &stop, async |lines| tree::hash(folder, lines, &stop).await);
    let Err(error) = work.await else { return ExitCode::SUCCESS };
    eprintln!("checksums: {error}");
    let code = if stop.is_aborted() { 130 } else { 1 };
    // Pool jobs cannot be dropped, and would otherwise hash their files to the end.
    controller.abort();
    ExitCode::from(code)
}

#[cfg(not(unix))]
fn main() -> ExitCode {
    eprintln!("checksums needs Unix, for its child processes");
    ExitCode::FAILURE
}
