//! Child processes.

use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;

use futures::future::try_join_all;
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, poll};
use nodeloop::process::{Child, Command, Stdio};
use nodeloop::signal::Signal;
use nodeloop::{Phase, block_on, immediate, phase, sleep, spawn};
use rustix::process::{Pid, test_kill_process};

use crate::support::*;

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

/// Runs until its input ends.
fn cat() -> Child {
    Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
}

#[nodeloop::test]
async fn the_exit_comes_in_the_poll_phase_and_can_be_asked_for_again() -> io::Result<()> {
    let mut child = shell("exit 3").spawn()?;
    for resumes_in in [Phase::Poll, Phase::Check] {
        immediate().await;
        assert_eq!((child.wait().await?.code(), phase()), (Some(3), resumes_in));
    }
    assert_eq!(child.try_wait()?.unwrap().code(), Some(3));
    child.kill()
}

#[nodeloop::test]
async fn arguments_stay_text_and_the_environment_is_passed_on() -> io::Result<()> {
    let mut command = shell(r#"printf '%s %s %s' "$0" "$NAME" "$PWD""#);
    command.arg("$HOME; two words").env("NAME", "value").current_dir("/");
    assert_eq!(command.output().await?.stdout, b"$HOME; two words value /");
    assert_eq!(command.stdout(Stdio::null()).output().await?.stdout, b"");
    Ok(())
}

#[nodeloop::test]
async fn output_drains_both_pipes_together() -> io::Result<()> {
    let output = shell("head -c 1000000 /dev/zero >&2; head -c 500000 /dev/zero").output().await?;
    assert_eq!((output.stdout.len(), output.stderr.len()), (500_000, 1_000_000));
    Ok(())
}

#[nodeloop::test]
async fn piped_streams_carry_more_than_a_pipe_holds() -> io::Result<()> {
    let mut child = cat();
    let mut stdin = child.stdin.take().unwrap();
    let writer = spawn(async move {
        stdin.write_all(&vec![7; 1 << 20]).await?;
        stdin.close().await?;
        assert_eq!(stdin.write(b"x").await.unwrap_err().kind(), ErrorKind::BrokenPipe);
        io::Result::Ok(stdin)
    });
    assert!(child.wait_with_output().await?.stdout == vec![7; 1 << 20]);
    writer.await.map(drop)
}

#[nodeloop::test]
async fn a_child_can_be_killed_during_a_wait() -> io::Result<()> {
    for signal in [Signal::KILL, Signal::TERMINATE] {
        let mut child = cat();
        let mut stdin = child.stdin.take().unwrap();
        let exit = spawn(child.wait());
        immediate().await;
        assert_eq!((holding(), child.try_wait()?), (vec!["Child::wait"], None));
        child.signal(signal)?;
        assert_eq!(exit.await?.signal(), Some(signal.as_raw()));
        assert_eq!(child.stdout.unwrap().read(&mut [0]).await?, 0);
        // A child that another test is starting may have the pipe open for a moment.
        assert_eq!(
            stdin.write_all(&vec![0; 1 << 20]).await.unwrap_err().kind(),
            ErrorKind::BrokenPipe
        );
    }
    Ok(())
}

#[nodeloop::test]
async fn a_wait_that_is_given_up_holds_nothing() {
    let mut child = cat();
    let _stdin = child.stdin.take();
    assert!(poll!(Box::pin(child.wait())).is_pending());
    assert!(holding().is_empty());
}

#[nodeloop::test]
async fn fifty_children_exit_together_and_somebody_elses_is_left_alone() -> io::Result<()> {
    let mut foreign = std::process::Command::new("true").spawn()?;
    let start = |code| shell(&format!("read _; exit {code}")).stdin(Stdio::piped()).spawn();
    let mut children = (0..50).map(start).collect::<io::Result<Vec<_>>>()?;
    let exits = try_join_all(children.iter_mut().map(Child::wait)).await?;
    assert!(exits.iter().map(|exit| exit.code().unwrap()).eq(0..50));
    assert!(foreign.wait()?.success());
    Ok(())
}

#[test]
fn a_dropped_child_is_reaped_even_after_its_loop() {
    let (id, stdin) = block_on(async {
        let mut child = cat();
        (Pid::from_raw(child.id() as i32).unwrap(), child.stdin.take())
    });
    // Signal 0 only asks whether the process is there, and a zombie is.
    assert!(test_kill_process(id).is_ok());
    drop(stdin);
    assert!((0..2000).any(|_| (block_on(sleep(ms(5))), test_kill_process(id)).1.is_err()));
}

#[nodeloop::test]
async fn a_missing_program_is_named() {
    let error = Command::new("/no/such/program").status().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert!(error.to_string().starts_with("cannot start \"/no/such/program\""), "{error}");
}

#[nodeloop::test]
async fn a_worker_that_looks_only_between_its_jobs_sees_the_exit() -> io::Result<()> {
    let mut child = shell("exit 3").spawn()?;
    assert_eq!(between_jobs(|| child.wait().now_or_never()).await?.code(), Some(3));
    Ok(())
}

#[nodeloop::test]
async fn output_reads_from_its_call_on() -> io::Result<()> {
    let mark = tempfile::tempdir()?;
    let mut command = shell("head -c 1000000 /dev/zero; touch done");
    let output = command.current_dir(&mark).output();
    between_jobs(|| mark.path().join("done").exists().then_some(())).await;
    assert_eq!(output.await?.stdout.len(), 1_000_000);
    Ok(())
}

#[nodeloop::test]
async fn kill_on_drop_ends_the_program() -> io::Result<()> {
    let mut command = Command::new("cat");
    let mut child = command.stdin(Stdio::piped()).kill_on_drop(true).spawn()?;
    let (_stdin, exit) = (child.stdin.take(), child.wait());
    drop(child);
    assert_eq!(exit.await?.signal(), Some(Signal::KILL.as_raw()));
    Ok(())
}

#[cfg(all(target_os = "linux", not(nodeloop_portable)))]
#[test]
fn waiting_for_children_takes_no_thread() {
    alone(|| {
        block_on(async {
            let (before, mut children) = (status("Threads"), [(); 20].map(|()| cat()));
            let inputs = children.each_mut().map(|child| child.stdin.take());
            let mut exits = try_join_all(children.each_mut().map(Child::wait));
            assert!(poll!(&mut exits).is_pending());
            assert_eq!(status("Threads"), before);
            drop(inputs);
            exits.await.unwrap();
        });
    });
}

#[test]
fn a_program_that_cannot_start_fails_in_a_tick() {
    let order = record(async |log| {
        immediate().await;
        let (output, status) = (log.later("output"), log.later("status"));
        nodeloop::spawn_eager(Command::new("/no/such").output().map(move |_| output()));
        nodeloop::spawn_eager(Command::new("/no/such").status().map(move |_| status()));
        nodeloop::queue_tick(log.later("later tick"));
        log.push("caller");
        Ok(())
    });
    assert_eq!(order, ["caller", "output", "status", "later tick"]);
}

#[nodeloop::test]
async fn output_resumes_in_the_close_phase_unless_the_exit_comes_later() -> io::Result<()> {
    // Its pipe outlasts it, since the `cat` has that until our end of the input is dropped.
    let mut command = shell("exec 3<&0; cat <&3 &");
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    child.exited().await?;
    child.wait_with_output().await?;
    assert_eq!(phase(), Phase::Close);
    shell("exit").stdout(Stdio::null()).stderr(Stdio::null()).output().await?;
    assert_eq!(phase(), Phase::Poll);
    Ok(())
}

/// Elsewhere each child has a thread, and those race.
#[cfg(all(target_os = "linux", not(nodeloop_portable)))]
#[test]
fn children_that_have_exited_together_report_in_the_order_of_their_start() {
    let order = record(async |log| {
        let children = [cat(), cat(), cat()];
        for (number, child) in children.iter().enumerate().rev() {
            let report = log.later(number.to_string());
            spawn(child.exited().map(move |_| report()));
        }
        turns(3).await;
        for child in [&children[1], &children[2], &children[0]] {
            child.kill()?;
            while child.try_wait()?.is_none() {
                std::thread::sleep(ms(1));
            }
        }
        Ok(())
    });
    assert_eq!(order, ["0", "1", "2"]);
}
