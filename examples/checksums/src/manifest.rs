//! Writing the manifest through `sort | gzip`. It gets its name only once it is whole.

use std::io;
use std::path::Path;

use nodeloop::process::{ChildStdin, Command, Stdio};
use nodeloop::{AbortSignal, fs};

/// Makes `target` from the lines that `produce` writes.
pub async fn write(
    target: &Path,
    stop: &AbortSignal,
    produce: impl AsyncFnOnce(&mut ChildStdin) -> io::Result<()>,
) -> io::Result<()> {
    let mut draft = target.as_os_str().to_owned();
    draft.push(".partial");
    let about_draft = |error| crate::tree::about(draft.as_ref(), error);
    let file =
        fs::File::options().write(true).create(true).open(&draft).await.map_err(about_draft)?;
    if !file.try_lock().await? {
        return Err(about_draft(io::Error::other("another run is writing it")));
    }
    // `file` stays open, and so locked, until the draft is gone.
    let fill = async {
        file.set_len(0).await?;
        pipe(file.try_clone().await?, produce).await?;
        file.sync_all().await
    };
    match stop.race(fill).await.unwrap_or_else(|reason| Err(reason.into())) {
        Ok(()) => fs::rename(&draft, target).await,
        Err(error) => fs::remove_file(&draft).await.and(Err(error)),
    }
}

/// Runs `produce | sort | gzip > file`. Dropping the future kills the children.
async fn pipe(
    file: fs::File,
    produce: impl AsyncFnOnce(&mut ChildStdin) -> io::Result<()>,
) -> io::Result<()> {
    // In groups of their own they do not hear the terminal's Ctrl-C, so we alone decide what it does.
    let command = |program| {
        let mut command = Command::new(program);
        command.env("LC_ALL", "C").process_group(0).kill_on_drop(true);
        command
    };
    let mut sort =
        command("sort").arg("-k2").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut gzip = command("gzip").stdin(sort.stdout.take().unwrap()).stdout(file).spawn()?;

    produce(sort.stdin.as_mut().unwrap()).await?;
    for (name, child) in [("sort", &mut sort), ("gzip", &mut gzip)] {
        let status = child.wait().await?;
        if !status.success() {
            return Err(io::Error::other(format!("`{name}` ended with {status}")));
        }
    }
    Ok(())
}
