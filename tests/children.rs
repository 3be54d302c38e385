//! Child processes on every system. The children are this program itself, since no shell is everywhere.

use std::io::{self, ErrorKind, Read, Write};
use std::time::Duration;

use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};
use libtest_mimic::{Arguments, Trial};
use nodeloop::process::{Child, Command, Stdio};
use nodeloop::{Builder, Phase, immediate, phase, spawn, timeout};

const LONG: usize = 300_000;

fn child(role: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env("ROLE", role);
    command
}

fn cat() -> io::Result<Child> {
    child("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
}

/// What a child does.
fn play(role: &str) -> io::Result<()> {
    match role {
        "cat" => loop {
            let mut bytes = [0; 8192];
            let count @ 1.. = io::stdin().read(&mut bytes)? else { return Ok(()) };
            io::stdout().write_all(&bytes[..count]).and_then(|()| io::stdout().flush())?;
        },
        "loud" => io::stderr().write_all(&[1; LONG]).and(io::stdout().write_all(&[2; LONG])),
        "parent" => {
            // It waits to be told, so that it is in its group by then.
            io::stdin().read_exact(&mut [0])?;
            child("sleeper").as_std_mut().spawn().map(drop)
        }
        "sleeper" => {
            std::thread::sleep(Duration::from_secs(60));
            Ok(())
        }
        code => std::process::exit(code.parse().unwrap()),
    }
}

async fn the_exit_comes_in_the_poll_phase() -> io::Result<()> {
    assert_eq!((child("3").status().await?.code(), phase()), (Some(3), Phase::Poll));
    Ok(())
}

async fn output_drains_both_pipes_and_ends_in_poll_or_close() -> io::Result<()> {
    let output = child("loud").output().await?;
    assert!(matches!(phase(), Phase::Poll | Phase::Close));
    assert!(output.stderr == [1; LONG] && output.stdout == [2; LONG] && output.status.success());
    Ok(())
}

async fn a_read_resumes_in_poll_and_one_that_is_given_up_loses_nothing() -> io::Result<()> {
    let mut cat = cat()?;
    let (input, output) = (cat.stdin.as_mut().unwrap(), cat.stdout.as_mut().unwrap());
    for byte in 0..3 {
        assert!(timeout(Duration::from_millis(5), output.read(&mut [0])).await.is_err());
        assert_eq!(input.write(&[byte]).now_or_never().unwrap()?, 1);
        let mut echo = [9];
        output.read_exact(&mut echo).await?;
        assert_eq!((echo, phase()), ([byte], Phase::Poll));
    }
    assert!(cat.wait().await?.success());
    Ok(())
}

async fn a_pipeline_carries_more_than_its_pipes_hold() -> io::Result<()> {
    let (first, bytes) = (cat()?, Vec::from_iter((0..LONG).map(|index| (index % 251) as u8)));
    let (mut input, sent) = (first.stdin.unwrap(), bytes.clone());
    let output = child("cat").stdin(first.stdout.unwrap()).output();
    let writer = spawn(async move { input.write_all(&sent).await });
    assert!(output.await?.stdout == bytes);
    writer.await
}

async fn a_child_can_be_killed_during_a_wait_and_then_takes_no_input() -> io::Result<()> {
    let mut cat = cat()?;
    let exit = spawn(cat.exited());
    immediate().await;
    assert_eq!(cat.try_wait()?, None);
    cat.kill()?;
    assert!(!exit.await?.success());
    let error = cat.stdin.as_mut().unwrap().write_all(&[0; LONG]).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BrokenPipe);
    cat.kill()
}

async fn a_group_is_killed_after_its_leader_has_exited() -> io::Result<()> {
    let mut command = child("parent");
    let mut leader =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn()?;
    leader.stdin.as_mut().unwrap().write_all(b"!").await?;
    assert!(leader.wait().await?.success());
    leader.kill_group()?;
    // The sleeper has the pipe open for as long as it lives.
    timeout(Duration::from_secs(30), leader.wait_with_output()).await?.map(drop)
}

async fn a_missing_program_is_named() -> io::Result<()> {
    let error = Command::new("no-such-program").status().await.unwrap_err();
    assert!(error.kind() == ErrorKind::NotFound && error.to_string().contains("no-such-program"));
    Ok(())
}

macro_rules! trials {
    ($($test:ident),*) => {
        vec![$(Trial::test(stringify!($test), || Ok(Builder::new().run_test($test())?))),*]
    };
}

fn main() -> io::Result<()> {
    if let Ok(role) = std::env::var("ROLE") {
        return play(&role);
    }
    let trials = trials![
        the_exit_comes_in_the_poll_phase,
        output_drains_both_pipes_and_ends_in_poll_or_close,
        a_read_resumes_in_poll_and_one_that_is_given_up_loses_nothing,
        a_pipeline_carries_more_than_its_pipes_hold,
        a_child_can_be_killed_during_a_wait_and_then_takes_no_input,
        a_group_is_killed_after_its_leader_has_exited,
        a_missing_program_is_named
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
