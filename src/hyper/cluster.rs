//! A loop for each core, behind one listener: Node's `cluster`, with threads.
//!
//! As in Node, the loop that has the listener accepts, and hands each connection to a worker. That
//! works for any listener on any system. With a listener for each worker (`SO_REUSEPORT`), the kernel
//! would go on giving connections to a worker that is blocked or full.

use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, io, thread};

use futures::channel::{mpsc, oneshot};
use futures::future::{LocalBoxFuture, select};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use super::accepted::{Accepted, Detached};
use super::capacity::{Capacity, Place};
use super::listener::{AcceptWarning, Listener, SocketListener, Source, Streams};
use crate::{Builder, KeepAlive, spawn, timeout};

/// How many connections may be on their way to one worker: what a server accepts in a turn.
const MOST_QUEUED: usize = 32;
/// How long the other workers have to finish their requests when one has failed.
const GRACE_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// Runs `main` on a loop for each core when it is awaited, and shares out the connections of
/// `listener` among them: Node's `cluster`, with threads.
///
/// `main` is called on each worker's thread, so nothing that it makes need be `Send`. It gives its
/// [`Worker`] to [`serve`](super::serve) in place of a listener, and that server shuts down gracefully
/// when the cluster does. The cluster holds its own loop, and finishes when every worker's loop has ended.
/// Dropping it stops those loops at the end of their turns.
///
/// ```
/// use axum::{Router, routing::get};
/// use nodeloop::hyper::{cluster, serve};
/// use nodeloop::{net::TcpListener, sleep};
///
/// #[nodeloop::main]
/// async fn main() -> std::io::Result<()> {
///     let listener = TcpListener::bind(([127, 0, 0, 1], 0).into())?;
///     let servers = cluster(listener, async |worker| {
///         serve(worker, Router::new().route("/", get(async || "hello"))).await;
///         Ok(())
///     });
///     servers.with_graceful_shutdown(sleep(std::time::Duration::from_millis(10))).await
/// }
/// ```
///
/// # Errors
/// With the first error that a `main` returns, or if a thread cannot be started. The other workers
/// are first shut down, and stopped if that takes more than five seconds.
///
/// # Panics
/// In the same way, with a panic that ends a worker's loop.
#[doc(alias = "fork", alias = "every_core")]
#[track_caller]
pub fn cluster<F>(listener: impl SocketListener, main: F) -> Cluster<F>
where
    F: AsyncFn(Worker) -> io::Result<()> + Send + Sync + 'static,
{
    Cluster {
        streams: listener.into_streams(),
        main,
        workers: thread::available_parallelism().map_or(1, usize::from),
        builder: Arc::new(Builder::new),
        shutdown: pending().boxed_local(),
    }
}

/// The workers of [`cluster`].
#[must_use = "a cluster does nothing until it is awaited"]
pub struct Cluster<F> {
    streams: Streams,
    main: F,
    workers: usize,
    builder: MakeBuilder,
    shutdown: LocalBoxFuture<'static, ()>,
}

type MakeBuilder = Arc<dyn Fn() -> Builder + Send + Sync>;

impl<F> Cluster<F> {
    /// When `signal` finishes, with any output, stops listening and shuts down every worker's server,
    /// as [`Serve::with_graceful_shutdown`](super::Serve::with_graceful_shutdown) does for one.
    #[doc(alias = "disconnect")]
    pub fn with_graceful_shutdown(self, signal: impl Future + 'static) -> Self {
        Cluster { shutdown: signal.map(drop).boxed_local(), ..self }
    }

    /// Sets how many workers there are. By default there is one for each core.
    ///
    /// # Panics
    /// If `count` is 0.
    #[track_caller]
    pub fn workers(self, count: usize) -> Self {
        assert!(count > 0, "a cluster of 0 workers would serve nobody: give `workers` 1 or more");
        Cluster { workers: count, ..self }
    }

    /// Sets the options of the workers' loops, such as the size of each one's pool.
    pub fn builder(self, make: impl Fn() -> Builder + Send + Sync + 'static) -> Self {
        Cluster { builder: Arc::new(make), ..self }
    }
}

impl<F> IntoFuture for Cluster<F>
where
    F: AsyncFn(Worker) -> io::Result<()> + Send + Sync + 'static,
{
    type Output = io::Result<()>;
    type IntoFuture = LocalBoxFuture<'static, io::Result<()>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let Cluster { streams, main, workers, builder, shutdown } = self;
            // While the workers start or finish, this loop waits only for their threads.
            let _alive = KeepAlive::new();
            let main = Arc::new(main);
            let (mut queues, mut stops, mut ends) =
                (Vec::new(), Vec::new(), FuturesUnordered::new());
            for index in 0..workers {
                let ((queue, worker), (stop, stopped)) = (Queue::new(index), oneshot::channel());
                ends.push(start_thread(worker, Arc::clone(&main), Arc::clone(&builder), stopped));
                queues.push(queue);
                stops.push(stop);
            }

            let failure = {
                // When this is dropped, the listener closes and the workers' connections end.
                let serving = select(shutdown, share_out(streams, queues)).map(drop);
                let mut serving = pin!(serving.fuse());
                let mut failure = pin!(first_failure(&mut ends));
                poll_fn(|cx| {
                    let _ = serving.poll_unpin(cx);
                    failure.poll_unpin(cx)
                })
                .await
            };
            let Some(failure) = failure else { return Ok(()) };
            let _ = timeout(GRACE_AFTER_FAILURE, ends.by_ref().count()).await;
            drop(stops);
            failure.unwrap_or_else(|payload| resume_unwind(payload))
        })
    }
}

impl<F> fmt::Debug for Cluster<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("workers", &self.workers).finish_non_exhaustive()
    }
}

/// How a worker has ended: with what its `main` returned, or with a panic.
type End = thread::Result<io::Result<()>>;

/// `None` if every worker ends well.
async fn first_failure(ends: &mut (impl StreamExt<Item = End> + Unpin)) -> Option<End> {
    ends.filter(|end| std::future::ready(!matches!(end, Ok(Ok(()))))).next().await
}

/// Starts a worker, whose loop is stopped when the sender of `stopped` is dropped.
fn start_thread<F>(
    worker: Worker,
    main: Arc<F>,
    builder: MakeBuilder,
    stopped: oneshot::Receiver<()>,
) -> impl Future<Output = End>
where
    F: AsyncFn(Worker) -> io::Result<()> + Send + Sync + 'static,
{
    let (report, end) = oneshot::channel();
    let started =
        thread::Builder::new().name(format!("worker {}", worker.index)).spawn(move || {
            let run = AssertUnwindSafe(|| {
                run_loop(builder(), async move { main(worker).await }, stopped)
            });
            let _ = report.send(catch_unwind(run));
        });
    async move {
        match started {
            Ok(_) => end.await.expect("a worker reports how it has ended"),
            Err(error) => {
                let message = format!("a worker's thread cannot be started: {error}");
                Ok(Err(io::Error::new(error.kind(), message)))
            }
        }
    }
}

/// Runs a worker's loop until nothing holds it, `main` fails, or it is stopped.
fn run_loop(
    builder: Builder,
    main: impl Future<Output = io::Result<()>> + 'static,
    stopped: oneshot::Receiver<()>,
) -> io::Result<()> {
    let event_loop = builder.build();
    let (stopper, end) = (event_loop.stopper(), Rc::new(std::cell::Cell::new(None)));
    let report = Rc::clone(&end);
    event_loop.enter(|| {
        spawn(stopped.map(move |_| stopper.stop())).set_ref(false);
        spawn(async move {
            // It waits for connections from another thread.
            let _alive = KeepAlive::new();
            // A panic here is a panic in main, which `on_uncaught` must not get.
            let end = AssertUnwindSafe(main).catch_unwind().await;
            if !matches!(end, Ok(Ok(()))) {
                stopper.stop();
            }
            report.set(Some(end));
        });
    });
    event_loop.run();
    drop(event_loop);
    end.take().map_or(Ok(()), |end| end.unwrap_or_else(|payload| resume_unwind(payload)))
}

/// A connection on its way to a worker.
struct Handoff {
    stream: Detached,
    /// Its place under the worker's `max_connections`.
    place: Place,
    /// Its place in the worker's queue.
    _queued: Place,
}

/// The accepting loop's side of a worker.
struct Queue {
    sender: mpsc::UnboundedSender<Handoff>,
    /// The connections that the worker has not taken yet.
    queued: Arc<Capacity>,
    /// All the connections of the worker's server. It has no places until that has started.
    open: Arc<Capacity>,
}

impl Queue {
    fn new(index: usize) -> (Queue, Worker) {
        let (sender, receiver) = mpsc::unbounded();
        let queue = Queue { sender, queued: Arc::default(), open: Arc::default() };
        queue.queued.set_cap(MOST_QUEUED);
        let worker = Worker { index, receiver, capacity: Arc::clone(&queue.open) };
        (queue, worker)
    }

    fn has_room(&self, cx: &mut Context<'_>) -> bool {
        !self.sender.is_closed()
            && self.open.poll_free(cx).is_ready()
            && self.queued.poll_free(cx).is_ready()
    }
}

/// Accepts while some worker has room, and never finishes. The workers take turns, but one that has
/// not taken its last connection yet, being busy, comes after those that have.
fn share_out(
    Streams(mut streams): Streams,
    queues: Vec<Queue>,
) -> impl Future<Output = ()> + Unpin {
    let mut next = 0;
    // A connection whose worker stopped serving just as it was handed over.
    let mut returned = None;
    poll_fn(move |cx| {
        loop {
            let in_turn = (next..queues.len()).chain(0..next);
            let with_room = in_turn.filter(|index| queues[*index].has_room(cx));
            let Some(index) = with_room.min_by_key(|index| queues[*index].queued.taken()) else {
                return Poll::Pending;
            };
            let stream = match returned.take() {
                Some(stream) => stream,
                None => {
                    ready!(streams.poll_next_unpin(cx)).expect("a listener never ends").detach()
                }
            };
            let Queue { sender, queued, open } = &queues[index];
            let handoff = Handoff { stream, place: open.take(), _queued: queued.take() };
            returned = sender.unbounded_send(handoff).err().map(|error| error.into_inner().stream);
            next = index + 1;
        }
    })
}

/// One worker's share of a [`cluster`]'s connections. Give it to [`serve`](super::serve) as the listener.
pub struct Worker {
    index: usize,
    receiver: mpsc::UnboundedReceiver<Handoff>,
    capacity: Arc<Capacity>,
}

impl Worker {
    /// Which worker this is, counted from 0.
    #[doc(alias = "id")]
    pub fn index(&self) -> usize {
        self.index
    }
}

impl Listener for Worker {
    fn into_source(self) -> Source {
        let mut warning = AcceptWarning::default();
        let connections = self.receiver.filter_map(move |Handoff { stream, place, .. }| {
            let stream = stream.attach().inspect_err(|error| warning.give(error));
            std::future::ready(stream.ok().map(|stream| Accepted::new(stream, place)))
        });
        Source { connections: connections.boxed_local(), capacity: self.capacity }
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("index", &self.index).finish_non_exhaustive()
    }
}
