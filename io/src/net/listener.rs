//! What TCP and Unix listeners have in common.

/// The methods of a listener, for a struct around an `Async` of the standard library's.
macro_rules! listener {
    ($name:ident, $stream:ident, $address:ty) => {
        static ACCEPT: Kind = kind(concat!(stringify!($name), "::accept"));

        impl $name {
            /// Resumes in the poll phase with the next connection: the `connection` event.
            ///
            /// It holds the loop while it waits, and dropping it loses nothing.
            ///
            /// # Errors
            /// An error leaves the listener usable. If the process is out of descriptors, the
            /// connection stays in the backlog and the error repeats, so sleep before trying again.
            #[doc(alias = "connection")]
            #[track_caller]
            pub fn accept(&self) -> impl Future<Output = io::Result<($stream, $address)>> {
                let site = Location::caller();
                self.0.call(Direction::Read, &ACCEPT, move |_| self.take_one(site))
            }

            /// The connections of [`accept`](Self::accept), as a stream that never ends.
            #[track_caller]
            pub fn incoming(&self) -> impl futures::Stream<Item = io::Result<$stream>> + Unpin {
                let site = Location::caller();
                let mut place = self.0.place_as(Direction::Read, Label(&ACCEPT, site)).ticketed();
                futures::stream::poll_fn(move |cx| {
                    place.poll(cx, || Ok(self.take_one(site)?.0)).map(Some)
                })
            }

            /// As [`incoming`](Self::incoming), but the stream owns the listener.
            #[track_caller]
            pub fn into_incoming(self) -> impl futures::Stream<Item = io::Result<$stream>> + Unpin {
                let site = Location::caller();
                futures::stream::poll_fn(move |cx| {
                    let mut place = self.0.place_as(Direction::Read, Label(&ACCEPT, site));
                    place.poll(cx, || Ok(self.take_one(site)?.0)).map(Some)
                })
            }

            fn take_one(&self, site: crate::reactor::Site) -> io::Result<($stream, $address)> {
                let (stream, address) = self.0.get_ref().accept()?;
                Ok(($stream(Async::new_at(stream, site)?), address))
            }

            /// Stops listening now, and resumes as a tick, where an idle server's `close` event
            /// comes in Node. Connections that were accepted stay open.
            #[track_caller]
            pub fn close(self) -> nodeloop_executor::NextTick {
                nodeloop_executor::next_tick()
            }
        }
    };
}
