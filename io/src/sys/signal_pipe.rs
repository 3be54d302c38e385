//! The pipes through which the signal handler wakes each loop that listens. Each byte is the number
//! of one signal, so a loop also learns their order.
//!
//! Pipes are used again and never freed. The handler cannot take a lock, and so could not know that a
//! descriptor is still open.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::descriptor::{Descriptor, descriptor};

#[cfg(unix)]
type End = std::os::fd::OwnedFd;
/// Only sockets can be polled here.
#[cfg(windows)]
type End = std::net::UdpSocket;

/// A link of the list of all pipes.
#[derive(Debug)]
struct Pipe {
    /// Whether a loop has it.
    is_taken: AtomicBool,
    reader: End,
    writer: End,
    next: OnceLock<&'static Pipe>,
}

static FIRST: OnceLock<&'static Pipe> = OnceLock::new();

fn pipes() -> impl Iterator<Item = &'static Pipe> {
    std::iter::successors(FIRST.get().copied(), |pipe| pipe.next.get().copied())
}

/// Tells every listening loop of `signal`. A signal handler may call it.
pub fn announce(signal: i32) {
    for pipe in pipes().filter(|pipe| pipe.is_taken.load(SeqCst)) {
        // If the pipe is full, its loop is going to wake already.
        let _ = rustix::io::write(&pipe.writer, &[signal as u8]);
    }
}

/// A pipe that one loop has taken.
#[derive(Debug)]
pub struct Receiver(&'static Pipe);

impl Receiver {
    /// Takes an empty pipe.
    pub fn take() -> io::Result<Self> {
        if let Some(pipe) = pipes().find(|pipe| !pipe.is_taken.swap(true, SeqCst)) {
            let receiver = Receiver(pipe);
            while receiver.read(&mut [0; 256]).is_ok() {}
            return Ok(receiver);
        }
        let (reader, writer) = open()?;
        let pipe = Pipe { is_taken: AtomicBool::new(true), reader, writer, next: OnceLock::new() };
        let (pipe, mut link): (&Pipe, _) = (Box::leak(Box::new(pipe)), &FIRST);
        loop {
            match *link.get_or_init(|| pipe) {
                last if std::ptr::eq(last, pipe) => return Ok(Receiver(pipe)),
                other => link = &other.next,
            }
        }
    }

    /// It is never closed.
    pub fn descriptor(&self) -> Descriptor<'static> {
        descriptor(&self.0.reader)
    }

    /// Reads signals' numbers, or fails with `WouldBlock`.
    pub fn read(&self, signals: &mut [u8]) -> io::Result<usize> {
        Ok(rustix::io::read(&self.0.reader, signals)?)
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.0.is_taken.store(false, SeqCst);
    }
}

#[cfg(all(unix, not(target_vendor = "apple")))]
fn open() -> io::Result<(End, End)> {
    use rustix::pipe::{PipeFlags, pipe_with};
    Ok(pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?)
}

#[cfg(target_vendor = "apple")]
fn open() -> io::Result<(End, End)> {
    let (reader, writer) = rustix::pipe::pipe()?;
    for end in [&reader, &writer] {
        rustix::io::ioctl_fioclex(end)?;
        rustix::io::ioctl_fionbio(end, true)?;
    }
    Ok((reader, writer))
}

/// One socket that is connected to itself, so that it hears nobody else.
#[cfg(windows)]
fn open() -> io::Result<(End, End)> {
    let socket = End::bind((std::net::Ipv4Addr::LOCALHOST, 0))?;
    socket.connect(socket.local_addr()?)?;
    socket.set_nonblocking(true)?;
    Ok((socket.try_clone()?, socket))
}
