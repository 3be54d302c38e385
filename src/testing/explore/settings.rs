//! An explorer and its settings.

use std::time::Duration;

use super::faults::Faults;
use super::token::MOST_SLACK;
use crate::{Builder, Compat};

/// Runs a program many times on the virtual clock, and varies what a real machine varies: where the
/// millisecond boundaries fall, when the pool's results arrive, when and in what pieces the loop's sockets
/// hear from each other, and in what order file operations take effect. It can also inject [`Faults`].
///
/// The program must do the same whenever those are the same, so it has to make its state afresh on each
/// run. A panic, an exit code, a wait that never ends and a task left unfinished are part of an order.
/// Children, other threads and peers outside the loop are not varied, and the result
/// [says so](super::Orders::unvaried).
///
/// ```
/// use futures::{AsyncReadExt, AsyncWriteExt};
/// use nodeloop::net::{TcpListener, TcpStream};
/// use nodeloop::testing::Explorer;
///
/// let orders = Explorer::new().stop_at_failure().explore(async |_| {
///     let listener = TcpListener::bind(([127, 0, 0, 1], 0).into()).unwrap();
///     let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
///     client.write_all(b"ping").await.unwrap();
///     let (mut server, _) = listener.accept().await.unwrap();
///     assert_eq!(server.read(&mut [0; 4]).await.unwrap(), 4);
/// });
/// assert!(orders.failure().unwrap().causes[0].ends_with("was cut after 1 of 4 bytes"));
/// ```
#[derive(Clone, Debug)]
#[must_use = "an explorer does nothing until `explore` or `replay` is called"]
pub struct Explorer {
    pub(super) builder: Builder,
    /// In milliseconds.
    pub(super) slack: u32,
    pub(super) delays: usize,
    pub(super) faults: Faults,
    pub(super) stops_at_failure: bool,
    pub(super) max_runs: usize,
    pub(super) max_callbacks: u64,
    /// If it samples.
    pub(super) seed: Option<u64>,
}

impl Default for Explorer {
    fn default() -> Self {
        Explorer {
            builder: Builder::new(),
            slack: 5,
            delays: 2,
            faults: Faults::new(),
            stops_at_failure: false,
            max_runs: 50_000,
            max_callbacks: 1_000_000,
            seed: None,
        }
    }
}

/// An explorer whose loops have these options, but always the virtual clock. Only a replay is traced.
impl From<Builder> for Explorer {
    fn from(builder: Builder) -> Self {
        Explorer { builder, ..Explorer::default() }
    }
}

impl Explorer {
    /// Today's Node, 5 ms of slack, two delays, no faults, and at most 50,000 runs and a million callbacks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the Node to follow.
    pub fn compat(mut self, compat: Compat) -> Self {
        self.builder = self.builder.compat(compat);
        self
    }

    /// Sets how slow the machine may be, rounded up to whole milliseconds.
    ///
    /// The loop's thread may lose this much time over a whole run, and may sleep this long for each
    /// pool job besides. More slack finds more orders, and takes many more runs.
    ///
    /// # Panics
    /// If `slack` is above a second.
    #[track_caller]
    pub fn slack(mut self, slack: Duration) -> Self {
        let millis = slack.as_nanos().div_ceil(1_000_000);
        assert!(
            millis <= MOST_SLACK.into(),
            "a slack of {slack:?} is too much to search: give at most {MOST_SLACK} ms, and model a \
             longer stall with `busy_wait`"
        );
        self.slack = millis as u32;
        self
    }

    /// Sets how many delays one run may have. A delay is an arrival at a socket that is late or out of
    /// order, a read that is cut short, or a file operation that takes effect out of call order.
    ///
    /// Most bugs need one or two. Each one more multiplies the number of runs.
    pub fn delays(mut self, most: usize) -> Self {
        self.delays = most;
        self
    }

    /// Sets the faults to inject. A replay needs no setting: its token has them.
    pub fn faults(mut self, faults: Faults) -> Self {
        self.faults = faults;
        self
    }

    /// Has the search stop at the first [failure](super::Order::is_failure), and shrink that.
    pub fn stop_at_failure(mut self) -> Self {
        self.stops_at_failure = true;
        self
    }

    /// Sets after how many runs the search stops short. The first always takes place.
    pub fn max_runs(mut self, runs: usize) -> Self {
        self.max_runs = runs;
        self
    }

    /// Sets after how many callbacks, over all runs, the search stops short. This also stops a
    /// program that never ends.
    pub fn max_callbacks(mut self, callbacks: u64) -> Self {
        self.max_callbacks = callbacks;
        self
    }

    /// Has it make random runs until a limit is reached, in place of all that matter. It favours runs
    /// with few delays, and the same `seed` gives the same ones. [`Shortfall::Sampled`](super::Shortfall::Sampled) says what they
    /// covered, and [`assert_fixed`](super::Orders::assert_fixed) takes that for enough.
    pub fn sample(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }
}
