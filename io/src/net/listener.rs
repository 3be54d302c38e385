//! What TCP and Unix listeners have in common.

/// The methods of a listener, for a struct around an `Async` of the standard library's.
macro_rules! listener {
    ($name:ident, $stream:ident, $address:ty) => {
        // A scope of its own, so that it needs no import of its caller's.
        const _: () = {
            use std::io;
            use std::task::{Context, Poll};

            use futures::future::FusedFuture;
            use nodeloop_executor::source::Kind;
            use $crate::op::{Label, wait_kind};
            use $crate::reactor::IoWait;
            use $crate::sys::Direction;

            static ACCEPT: Kind = wait_kind(concat!(stringify!($name), "::accept"));

            impl $name {
                /// The next connection: the `connection` event. A wait resumes in the poll phase.
                ///
                /// It holds the loop while it waits, and dropping it loses nothing.
                ///
                /// # Errors
                /// An error leaves the listener usable. If the process is out of descriptors, the
                /// connection stays in the backlog and the error repeats, once in each turn. macOS
                /// closes that connection instead.
                #[doc(alias = "connection")]
                #[track_caller]
                pub fn accept(&self) -> impl FusedFuture<Output = io::Result<($stream, $address)>> {
                    let label = Label::here(&ACCEPT);
                    self.0.call(Direction::Read, label, move |_| self.take_one(label))
                }

                /// [`accept`](Self::accept), for a future that is written by hand.
                ///
                /// Like `AsyncRead`, it cannot tell that its caller has given up: the wait lasts until a
                /// connection comes, the listener is dropped or the task ends.
                #[track_caller]
                pub fn poll_accept(
                    &self,
                    cx: &mut Context<'_>,
                ) -> Poll<io::Result<($stream, $address)>> {
                    let label = Label::here(&ACCEPT);
                    let mut wait = self.0.registration.anonymous(Direction::Read, label);
                    wait.poll(cx, || self.take_one(label))
                }

                /// The connections of [`accept`](Self::accept), as a stream that never ends.
                #[track_caller]
                pub fn incoming(&self) -> impl futures::Stream<Item = io::Result<$stream>> + Unpin {
                    let label = Label::here(&ACCEPT);
                    let mut wait = IoWait::new(&self.0.registration, Direction::Read, label);
                    futures::stream::poll_fn(move |cx| {
                        wait.poll(cx, || Ok(self.take_one(label)?.0)).map(Some)
                    })
                }

                /// As [`incoming`](Self::incoming), but the stream owns the listener.
                #[track_caller]
                pub fn into_incoming(
                    self,
                ) -> impl futures::Stream<Item = io::Result<$stream>> + Unpin {
                    let label = Label::here(&ACCEPT);
                    futures::stream::poll_fn(move |cx| {
                        let mut wait = self.0.registration.anonymous(Direction::Read, label);
                        wait.poll(cx, || Ok(self.take_one(label)?.0)).map(Some)
                    })
                }

                /// Lets it give up to 32 connections in a turn, as Node did before version 20. By
                /// default it gives one, which leaves a burst waiting on a busy loop.
                ///
                /// # Panics
                /// On another thread than its loop's.
                #[track_caller]
                pub fn accept_in_batches(&self) {
                    self.0.registration.set_read_budget($crate::reactor::READS_IN_A_TURN);
                }

                /// Since libuv 1.45, Node accepts one connection in a turn.
                fn one_in_a_turn(self) -> Self {
                    if nodeloop_executor::source::compat() != nodeloop_executor::Compat::Node10 {
                        self.0.registration.set_read_budget(1);
                    }
                    self
                }

                fn take_one(&self, label: Label) -> io::Result<($stream, $address)> {
                    let (stream, address) = self.0.get_ref().accept()?;
                    let stream = $crate::stream::Async::new_at(stream, label.1)?;
                    let stream = stream.tapped($stream::KIND, None);
                    if let (Some(tap), Some(streams)) = (&self.0.tap, &stream.tap) {
                        tap.accepted(streams);
                    }
                    Ok(($stream(stream), address))
                }

                /// Stops listening now, and resumes as a tick, where an idle server's `close` event
                /// comes in Node. Connections that were accepted stay open.
                #[track_caller]
                pub fn close(self) -> $crate::net::Stopped {
                    $crate::net::Stopped::new()
                }
            }
        };
    };
}
