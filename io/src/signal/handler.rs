//! The signal handler, which sends a byte to a socket, and putting the old action back.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;
use std::sync::Mutex;

use signal_hook_registry::{FORBIDDEN, SigId};

use crate::bell::lock;
pub use system::Socket;
use system::{Action, exchange, socket_pair};

/// signal-hook-registry installs its handler once and for good, which would leave a signal ignored
/// after its last listener. So we take that handler out, and put it back for the next listener.
static SIGNALS: Mutex<BTreeMap<i32, Slot>> = Mutex::new(BTreeMap::new());

struct Slot {
    listeners: usize,
    /// The action that is not in force: with listeners the original one, and else the registry's.
    spare: Action,
}

impl Slot {
    fn swap(&mut self, signal: i32) {
        // It fails only for a signal that could not have been registered.
        self.spare = exchange(signal, Some(&self.spare)).unwrap_or(self.spare);
    }
}

#[derive(Debug)]
pub struct Handler {
    signal: i32,
    id: SigId,
}

impl Handler {
    /// Returns the socket that gets a message for each signal.
    pub fn install(signal: i32) -> io::Result<(Handler, Socket)> {
        let refuse = || {
            let message = format!("signal {signal} does not exist, or cannot be listened for");
            io::Error::new(io::ErrorKind::InvalidInput, message)
        };
        if FORBIDDEN.contains(&signal) {
            return Err(refuse());
        }
        let (sender, receiver) = socket_pair()?;
        sender.set_nonblocking(true)?;

        let mut signals = lock(&SIGNALS);
        let original = exchange(signal, None).map_err(|_| refuse())?;
        // If the socket is full, its listener has signals to hear already.
        let send = move || _ = sender.send(&[0]);
        // SAFETY: the action is one `send` call, which is async-signal-safe, and neither it nor its
        // error allocates, locks or panics.
        let id = unsafe { signal_hook_registry::register(signal, send) }.map_err(|_| refuse())?;
        match signals.entry(signal) {
            Entry::Vacant(place) => _ = place.insert(Slot { listeners: 1, spare: original }),
            Entry::Occupied(slot) => {
                let slot = slot.into_mut();
                slot.listeners += 1;
                if slot.listeners == 1 {
                    slot.swap(signal);
                }
            }
        }
        Ok((Handler { signal, id }, receiver))
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        if let Some(slot) = lock(&SIGNALS).get_mut(&self.signal) {
            slot.listeners -= 1;
            if slot.listeners == 0 {
                slot.swap(self.signal);
            }
        }
        signal_hook_registry::unregister(self.id);
    }
}

#[cfg(unix)]
mod system {
    use std::mem::MaybeUninit;
    pub use std::os::unix::net::UnixDatagram as Socket;
    use std::{io, ptr};

    pub type Action = libc::sigaction;

    pub fn socket_pair() -> io::Result<(Socket, Socket)> {
        Socket::pair()
    }

    /// Returns the signal's action, and replaces it with one that it has had before.
    pub fn exchange(signal: i32, new: Option<&Action>) -> io::Result<Action> {
        let mut old = MaybeUninit::zeroed();
        // SAFETY: both pointers are valid or null, and `new` came from this function.
        if unsafe {
            libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), old.as_mut_ptr())
        } != 0
        {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: all zeroes is a valid `sigaction`, and so is what the call wrote over them.
        Ok(unsafe { old.assume_init() })
    }
}

#[cfg(windows)]
mod system {
    use std::io;
    use std::net::Ipv4Addr;
    pub use std::net::UdpSocket as Socket;

    pub type Action = libc::sighandler_t;

    /// One socket that is connected to itself, so that it hears nobody else.
    pub fn socket_pair() -> io::Result<(Socket, Socket)> {
        let socket = Socket::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.connect(socket.local_addr()?)?;
        Ok((socket.try_clone()?, socket))
    }

    /// Returns the signal's action, and replaces it with one that it has had before.
    pub fn exchange(signal: i32, new: Option<&Action>) -> io::Result<Action> {
        // SAFETY: `new` came from this function, and `SIG_GET` changes nothing.
        match unsafe { libc::signal(signal, new.copied().unwrap_or(libc::SIG_GET)) } {
            old if old == libc::SIG_ERR as Action => Err(io::Error::last_os_error()),
            old => Ok(old),
        }
    }
}
