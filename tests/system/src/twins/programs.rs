//! The programs that `twins.js` has in JavaScript, under the same names.

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use futures::{AsyncReadExt, FutureExt, StreamExt};
use nodeloop::net::UdpSocket;
use nodeloop::process::Command;
use nodeloop::signal::{Signal, listen};
use nodeloop::testing::busy_wait;
use nodeloop::{
    Builder, immediate, queue_tick, set_immediate, set_timeout, sleep, spawn_eager, timeout,
};
use rustix::process::Signal as System;

use crate::support::raise;

pub struct Program {
    pub name: &'static str,
    main: fn() -> LocalBoxFuture<'static, io::Result<()>>,
    /// What is typed or piped before it starts, up to the end. With `None`, the input stays open.
    pub input: Option<&'static str>,
}

macro_rules! program {
    ($name:ident) => {
        Program { name: stringify!($name), main: || $name().boxed_local(), input: None }
    };
}

pub const PROGRAMS: [Program; 10] = [
    Program { input: Some("a line\n"), ..program!(echo) },
    program!(listening_for_keys),
    program!(flood),
    program!(exit_from_a_hook),
    program!(signals_in_order),
    program!(hung_up),
    program!(captured_child),
    program!(missing_child),
    program!(children_in_order),
    program!(datagram),
];

pub fn run(name: &str) -> ExitCode {
    let program = PROGRAMS.iter().find(|program| program.name == name).unwrap();
    Builder::new().run_main((program.main)()).unwrap();
    ExitCode::SUCCESS
}

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Blocks the loop until the process has exited, and reaps nothing.
fn block_until_exited(id: u32) -> io::Result<()> {
    while !std::fs::read_to_string(format!("/proc/{id}/stat"))?.contains(") Z ") {
        std::thread::sleep(ms(1));
    }
    Ok(())
}

async fn echo() -> io::Result<()> {
    let (mut input, mut buffer) = (nodeloop::io::stdin(), [0; 64]);
    while let count @ 1.. = input.read(&mut buffer).await? {
        print!("{}", String::from_utf8_lossy(&buffer[..count]).to_uppercase());
        set_immediate(|| println!("immediate"));
    }
    println!("end");
    Ok(())
}

async fn listening_for_keys() -> io::Result<()> {
    let _ = timeout(ms(100), nodeloop::io::stdin().read(&mut [0; 64])).await;
    println!("done");
    Ok(())
}

async fn flood() -> io::Result<()> {
    for number in 0..5000 {
        drop(nodeloop::io::stdout().write_all(format!("{number:39}\n").as_bytes()));
    }
    Ok(())
}

async fn exit_from_a_hook() -> io::Result<()> {
    nodeloop::on_exit(|code| {
        println!("exit {code}");
        nodeloop::set_exit_code(4);
    });
    nodeloop::exit(3)
}

async fn signals_in_order() -> io::Result<()> {
    let (heard, signals) = futures::channel::mpsc::unbounded();
    for (signal, name) in [(Signal::HANGUP, "hup"), (Signal::USER2, "usr2")] {
        let heard = heard.clone();
        spawn_eager(listen(signal)?.map(move |_| Ok(name)).forward(heard));
    }
    [System::USR2, System::HUP, System::USR2, System::USR2].into_iter().try_for_each(raise)?;
    signals.take(4).for_each(async |name| println!("{name}")).await;
    Ok(())
}

async fn hung_up() -> io::Result<()> {
    raise(System::HUP)?;
    sleep(ms(1)).await;
    println!("survived");
    Ok(())
}

async fn captured_child() -> io::Result<()> {
    let piped = nodeloop::process::Stdio::piped;
    let mut command = Command::new("sh");
    let child =
        command.args(["-c", "echo text; exit 7"]).stdout(piped()).stderr(piped()).spawn()?;
    block_until_exited(child.id())?;
    let output = child.wait_with_output().await?;
    print!("{} {}", output.status.code().unwrap(), String::from_utf8_lossy(&output.stdout));
    set_timeout(ms(1), || println!("timeout"));
    set_immediate(|| println!("immediate"));
    busy_wait(ms(5));
    Ok(())
}

async fn missing_child() -> io::Result<()> {
    immediate().await;
    queue_tick(|| println!("earlier tick"));
    spawn_eager(Command::new("./missing").output().map(|_| println!("output failed")));
    spawn_eager(Command::new("./missing").status().map(|_| println!("status failed")));
    queue_tick(|| println!("later tick"));
    println!("caller");
    Ok(())
}

async fn children_in_order() -> io::Result<()> {
    let mut children = Vec::new();
    for number in 0..3 {
        let child = Command::new("sleep").arg("15").spawn()?;
        spawn_eager(child.exited().map(move |_| println!("exit {number}")));
        children.push(child);
    }
    sleep(ms(5)).await;
    children
        .iter()
        .rev()
        .try_for_each(|child| child.kill().and_then(|()| block_until_exited(child.id())))
}

async fn datagram() -> io::Result<()> {
    let socket = UdpSocket::bind(([127, 0, 0, 1], 0).into())?;
    immediate().await;
    let sent = socket.send_to(b"x", socket.local_addr()?);
    queue_tick(|| {
        println!("first tick");
        queue_tick(|| println!("second tick"));
    });
    sent.await?;
    println!("sent");
    Ok(())
}
