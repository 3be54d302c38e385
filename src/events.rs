//! Node's `EventEmitter`, with one typed emitter for each kind of event.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll, ready};

use futures_core::{FusedFuture, FusedStream, Stream};

use crate::source::SerialMap;
use crate::{Promise, Resolver, Settled};

/// Node's `EventEmitter`, for one kind of event. Clones share their listeners.
///
/// Listeners run inside [`emit`](Self::emit), and so in its phase. They may emit, add and remove:
/// as in Node, an emit calls the listeners that were there when it began. An emitter does not hold
/// the loop, and dropping the last clone drops the listeners.
///
/// ```
/// use nodeloop::{EventEmitter, set_immediate, testing::Log};
///
/// let order = Log::record(async |log| {
///     let data = EventEmitter::new();
///     let (sender, seen) = (data.clone(), log.clone());
///     data.on(move |chunk| seen.push(format_args!("listener {chunk}")));
///     set_immediate(move || _ = sender.emit("a"));
///     log.push(format_args!("task {}", data.next_event().await));
/// });
/// assert_eq!(order, ["listener a", "task a"]);
/// ```
pub struct EventEmitter<T>(Rc<Listeners<T>>);

/// The listeners by their ids, and so oldest first. An emit holds the `Rc` while it calls them, so a
/// listener that adds or removes one changes a copy of the map.
struct Listeners<T>(RefCell<Rc<SerialMap<Listener<T>>>>);

type Listener<T> = Rc<dyn Fn(&T)>;

/// Names a listener, for [`EventEmitter::off`]. Dropping it does not remove the listener.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ListenerId(u64);

impl ListenerId {
    /// Ids are unique in the process, so that one given to the wrong emitter removes nothing.
    fn next() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        ListenerId(COUNT.fetch_add(1, Ordering::Relaxed))
    }
}

impl<T> Listeners<T> {
    fn insert(&self, id: ListenerId, listener: Listener<T>) {
        Rc::make_mut(&mut self.0.borrow_mut()).insert(id.0, listener);
    }

    fn remove(&self, id: ListenerId) -> bool {
        // Bound, so that the listener is dropped with nothing borrowed.
        let listener = Rc::make_mut(&mut self.0.borrow_mut()).remove(id.0);
        listener.is_some()
    }
}

/// Removes a listener when it is dropped.
struct Subscription<T> {
    listeners: Weak<Listeners<T>>,
    id: ListenerId,
}

impl<T> Drop for Subscription<T> {
    fn drop(&mut self) {
        if let Some(listeners) = self.listeners.upgrade() {
            listeners.remove(self.id);
        }
    }
}

impl<T> EventEmitter<T> {
    /// An emitter with no listeners. It needs no loop.
    pub fn new() -> Self {
        EventEmitter(Rc::new(Listeners(RefCell::default())))
    }

    /// Adds a listener for every event from now on.
    ///
    /// It is `Fn` because a listener that emits is called again while it runs. Keep what it changes
    /// in a `Cell` or a `RefCell`.
    #[doc(alias = "addListener")]
    pub fn on(&self, listener: impl Fn(&T) + 'static) -> ListenerId {
        let id = ListenerId::next();
        self.0.insert(id, Rc::new(listener));
        id
    }

    /// Removes a listener, and says whether it was there. An emit that has begun still calls it.
    #[doc(alias = "removeListener")]
    pub fn off(&self, id: ListenerId) -> bool {
        self.0.remove(id)
    }

    /// Removes every listener. An emit that has begun still calls them.
    ///
    /// Each [`stream`](Self::stream) ends after the events that it has, and each
    /// [`next_event`](Self::next_event) stays pending.
    #[doc(alias = "removeAllListeners")]
    pub fn clear(&self) {
        drop(self.0.0.take());
    }

    /// A handle that does not keep the emitter or its listeners alive.
    pub fn downgrade(&self) -> WeakEmitter<T> {
        WeakEmitter(Rc::downgrade(&self.0))
    }

    /// Calls each listener now, oldest first, and says whether there was any.
    ///
    /// # Panics
    /// A listener's panic unwinds into the caller, and skips the remaining listeners, as in Node.
    pub fn emit(&self, event: T) -> bool {
        let listeners = Rc::clone(&self.0.0.borrow());
        listeners.values().for_each(|listener| listener(&event));
        !listeners.is_empty()
    }

    /// How many listeners there are, counting the futures and streams that wait.
    #[doc(alias = "listenerCount")]
    pub fn listener_count(&self) -> usize {
        self.0.0.borrow().len()
    }

    fn subscription(&self, id: ListenerId) -> Subscription<T> {
        Subscription { listeners: Rc::downgrade(&self.0), id }
    }
}

impl<T: 'static> EventEmitter<T> {
    /// Adds a listener for the next event. It is removed just before it is called.
    pub fn once(&self, listener: impl FnOnce(&T) + 'static) -> ListenerId {
        let id = ListenerId::next();
        let armed = Cell::new(Some((self.subscription(id), listener)));
        let call = move |event: &T| {
            if let Some((subscription, listener)) = armed.take() {
                drop(subscription);
                listener(event);
            }
        };
        self.0.insert(id, Rc::new(call));
        id
    }
}

impl<T: Clone + 'static> EventEmitter<T> {
    /// Waits for the next event after this call: `events.once`.
    ///
    /// It resumes as an awaited [`Promise`] that the emit settles: in a microtask, in the phase of the
    /// emit. It does not hold the loop, and dropping it removes its listener. If the emitter is
    /// dropped first, it stays pending.
    ///
    /// # Panics
    /// The future panics as [`Settled`] does.
    #[doc(alias = "events.once")]
    #[track_caller]
    pub fn next_event(&self) -> NextEvent<T> {
        let (promise, resolver) = Promise::with_resolvers();
        let id = self.once(move |event| resolver.resolve(event.clone()));
        NextEvent { event: promise.into_future(), _subscription: self.subscription(id) }
    }

    /// Every event after this call, as a stream: `events.on`.
    ///
    /// Events wait in a buffer with no limit, and one that is there is handed out at once; otherwise
    /// the task resumes as in [`next_event`](Self::next_event). The stream ends when the emitter's
    /// last clone is dropped. It does not hold the loop, and dropping it removes its listener.
    ///
    /// ```
    /// use futures::StreamExt;
    ///
    /// let lines = nodeloop::EventEmitter::new();
    /// let stream = lines.stream();
    /// lines.emit("one");
    /// lines.emit("two");
    /// drop(lines);
    /// assert_eq!(nodeloop::block_on(stream.collect::<Vec<_>>()), ["one", "two"]);
    /// ```
    ///
    /// # Panics
    /// The stream panics as [`Settled`] does.
    #[doc(alias = "events.on")]
    pub fn stream(&self) -> Events<T> {
        let buffer = Rc::new(Buffer {
            events: RefCell::new(VecDeque::new()),
            reader: Cell::new(None),
            closed: Cell::new(false),
        });
        let writer = Writer(Rc::clone(&buffer));
        let id = self.on(move |event| writer.push(event.clone()));
        Events { arrival: None, buffer, _subscription: self.subscription(id) }
    }
}

impl<T> Default for EventEmitter<T> {
    fn default() -> Self {
        EventEmitter::new()
    }
}

impl<T> Clone for EventEmitter<T> {
    fn clone(&self) -> Self {
        EventEmitter(Rc::clone(&self.0))
    }
}

impl<T> fmt::Debug for EventEmitter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventEmitter").field("listeners", &self.listener_count()).finish()
    }
}

/// A handle of an [`EventEmitter`] that does not keep it alive.
///
/// Two emitters whose listeners own each other are never freed, since there is no garbage collector.
/// Let the listener that points back own one of these.
///
/// ```
/// use nodeloop::EventEmitter;
///
/// let (source, sink) = (EventEmitter::<u32>::new(), EventEmitter::<u32>::new());
/// let (forward, back) = (sink.clone(), source.downgrade());
/// source.on(move |chunk| _ = forward.emit(*chunk));
/// // The sink has had enough after one chunk.
/// sink.on(move |_| back.upgrade().iter().for_each(EventEmitter::clear));
/// assert!(source.emit(1));
/// assert!(!source.emit(2));
/// ```
pub struct WeakEmitter<T>(Weak<Listeners<T>>);

impl<T> WeakEmitter<T> {
    /// The emitter, unless its last clone has been dropped.
    pub fn upgrade(&self) -> Option<EventEmitter<T>> {
        self.0.upgrade().map(EventEmitter)
    }
}

impl<T> Clone for WeakEmitter<T> {
    fn clone(&self) -> Self {
        WeakEmitter(Weak::clone(&self.0))
    }
}

impl<T> fmt::Debug for WeakEmitter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WeakEmitter").field(&self.upgrade()).finish()
    }
}

/// The future of [`EventEmitter::next_event`].
#[must_use = "dropping it removes its listener; await it, or use `once`"]
pub struct NextEvent<T> {
    event: Settled<T, Infallible>,
    _subscription: Subscription<T>,
}

impl<T: Clone + 'static> Future for NextEvent<T> {
    type Output = T;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let Ok(event) = ready!(Pin::new(&mut self.event).poll(cx));
        Poll::Ready(event)
    }
}

impl<T: Clone + 'static> FusedFuture for NextEvent<T> {
    fn is_terminated(&self) -> bool {
        self.event.is_terminated()
    }
}

impl<T> fmt::Debug for NextEvent<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NextEvent").finish_non_exhaustive()
    }
}

/// The events that a stream has not handed out yet.
struct Buffer<T> {
    events: RefCell<VecDeque<T>>,
    /// Resumes the stream's task, if that waits.
    reader: Cell<Option<Resolver<()>>>,
    /// The listener is gone, so no more events can come.
    closed: Cell<bool>,
}

/// The listener's end of a buffer.
struct Writer<T>(Rc<Buffer<T>>);

impl<T> Writer<T> {
    fn push(&self, event: T) {
        self.0.events.borrow_mut().push_back(event);
        self.signal();
    }

    fn signal(&self) {
        if let Some(reader) = self.0.reader.take() {
            reader.resolve(());
        }
    }
}

impl<T> Drop for Writer<T> {
    fn drop(&mut self) {
        self.0.closed.set(true);
        self.signal();
    }
}

/// The stream of [`EventEmitter::stream`].
#[must_use = "dropping it removes its listener; read it, or use `on`"]
pub struct Events<T> {
    /// Settles with the next event. It is there while the stream waits on an empty buffer.
    arrival: Option<Settled<(), Infallible>>,
    buffer: Rc<Buffer<T>>,
    _subscription: Subscription<T>,
}

impl<T> Stream for Events<T> {
    type Item = T;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        if self.arrival.is_none() && self.size_hint() == (0, None) {
            let (promise, resolver) = Promise::with_resolvers();
            self.buffer.reader.set(Some(resolver));
            self.arrival = Some(promise.into_future());
        }
        if let Some(arrival) = &mut self.arrival {
            let Ok(()) = ready!(Pin::new(arrival).poll(cx));
            self.arrival = None;
        }
        Poll::Ready(self.buffer.events.borrow_mut().pop_front())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let waiting = self.buffer.events.borrow().len();
        (waiting, self.buffer.closed.get().then_some(waiting))
    }
}

impl<T> FusedStream for Events<T> {
    fn is_terminated(&self) -> bool {
        self.arrival.is_none() && self.size_hint() == (0, Some(0))
    }
}

impl<T> fmt::Debug for Events<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").field("waiting", &self.size_hint().0).finish_non_exhaustive()
    }
}
