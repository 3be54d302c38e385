//! Children that are joined by pipes and files, and process groups.

use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;

use futures::{AsyncReadExt, AsyncWriteExt};
use nodeloop::fs::{self, File};
use nodeloop::process::{Child, Command, Stdio};
use nodeloop::signal::Signal;

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).stdout(Stdio::piped());
    command
}

/// `cat` fails if a pipe that it is given does not block, and this is more than a pipe holds.
#[nodeloop::test]
async fn a_pipeline_needs_no_pumping_from_either_end() -> io::Result<()> {
    let counter = shell("wc -c").stdin(Stdio::piped()).spawn()?;
    let (source, mut counter) = (shell("head -c 3000000 /dev/zero").spawn()?, counter);
    let mut middle =
        shell("cat").stdin(source.stdout.unwrap()).stdout(counter.stdin.take().unwrap()).spawn()?;
    let counted = counter.wait_with_output().await?.stdout;
    assert_eq!(String::from_utf8_lossy(&counted).trim(), "3000000");
    assert!(middle.wait().await?.success());
    Ok(())
}

#[nodeloop::test]
async fn a_child_goes_on_in_a_file_where_we_left_off() -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let [from, to] = ["from", "to"].map(|name| folder.path().join(name));
    fs::write(&from, "skipped, copied").await?;
    let (mut input, mut output) = (File::open(from).await?, File::create(&to).await?);
    input.read_exact(&mut [0; 9]).await?;
    assert!(futures::poll!(input.read(&mut [0; 4])).is_pending());
    AsyncWriteExt::write_all(&mut output, &[b'-'; 2_000_000]).await?;
    assert!(shell("cat").stdin(input).stdout(output).status().await?.success());
    assert!(fs::read_to_string(to).await? == "-".repeat(2_000_000) + "copied");
    Ok(())
}

/// A leader whose own child has its stdout open. So the end of that shows that both are gone.
async fn family(last: &str, kill_on_drop: bool) -> io::Result<Child> {
    let mut command = shell(&format!("sleep 600 & echo; {last}"));
    let mut child = command.process_group(0).kill_on_drop(kill_on_drop).spawn()?;
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).await?;
    Ok(child)
}

#[nodeloop::test]
async fn a_group_is_signalled_whole_before_or_after_its_leader_has_exited() -> io::Result<()> {
    let running = family("wait", false).await?;
    running.signal_group(Signal::KILL)?;
    assert_eq!(running.wait_with_output().await?.status.signal(), Some(Signal::KILL.as_raw()));

    let mut exited = family("exit 3", false).await?;
    assert_eq!(exited.wait().await?.code(), Some(3));
    exited.kill_group()?;
    exited.stdout.take().unwrap().read_to_end(&mut Vec::new()).await?;
    exited.kill_group()?;
    assert_eq!(exited.try_wait()?.and_then(|status| status.code()), Some(3));
    let id = rustix::process::Pid::from_raw(exited.id() as i32).unwrap();
    assert!(rustix::process::test_kill_process(id).is_ok(), "its id is still ours");
    drop(exited);
    assert!(rustix::process::test_kill_process(id).is_err(), "it has been reaped");
    Ok(())
}

#[nodeloop::test]
async fn dropping_kills_a_leader_s_group_and_only_a_leader_has_one() -> io::Result<()> {
    let mut child = family("wait", true).await?;
    let mut stdout = child.stdout.take().unwrap();
    drop(child);
    assert_eq!(stdout.read(&mut [0]).await?, 0);
    assert_eq!(shell("true").spawn()?.kill_group().unwrap_err().kind(), ErrorKind::InvalidInput);
    Ok(())
}
