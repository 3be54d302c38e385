//! Failing a test whose loop is still held long after its body has returned.

use std::io::ErrorKind;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::Duration;

use crate::source::{HelperThread, LoopId, uncaught_error};
use crate::{active_resources, host};

const VARIABLE: &str = "NODELOOP_TEST_GRACE";
const DEFAULT_GRACE: Duration = Duration::from_secs(30);

/// A thread counts the time, since a loop on the virtual clock may turn without end, and never sleep.
/// Dropping this stops it.
pub(crate) struct Watchdog {
    _stop: Sender<()>,
}

impl Watchdog {
    /// The grace of a test that sets none.
    pub fn default_grace() -> Duration {
        let Ok(seconds) = std::env::var(VARIABLE) else { return DEFAULT_GRACE };
        let Ok(seconds) = seconds.parse() else {
            panic!("{VARIABLE} is {seconds:?}: set it to a whole number of seconds")
        };
        Duration::from_secs(seconds)
    }

    pub fn start(grace: Duration) -> Self {
        let (home, (_stop, stopped)) = (LoopId::current().expect("a test has a loop"), channel());
        let started = thread::Builder::new().spawn(move || {
            let _helper = HelperThread::enter();
            if stopped.recv_timeout(grace) == Err(RecvTimeoutError::Timeout) {
                home.run(move || fail(grace));
            }
        });
        // WebAssembly has no threads, and so no limit on the time after the body.
        if let Some(error) = started.err().filter(|it| it.kind() != ErrorKind::Unsupported) {
            panic!("cannot start the thread that times the test: {error}");
        }
        Watchdog { _stop }
    }
}

fn fail(grace: Duration) {
    let resources = active_resources();
    if !resources.holding.is_empty() {
        host::fail(uncaught_error(format_args!(
            "the test's body returned {grace:?} ago, and its loop is still held:\n{resources}End that \
             work or call `set_ref(false)` on it. To allow more time, write \
             `#[nodeloop::test(grace = SECONDS)]` or set {VARIABLE}."
        )));
    }
}
