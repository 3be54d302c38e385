//! What is `Send + Sync`, and what is small. This file is a test by compiling.

#![allow(dead_code, reason = "older compilers do not count a use in an unnamed constant")]

use std::rc::Rc;

use nodeloop::{AbortController, AbortListener, AbortSignal, JoinSet, Race, Scope};

use crate::support::*;

const fn shareable<T: Send + Sync + Unpin + std::fmt::Debug + 'static>() {}

const _: () = {
    shareable::<(Sleep, Interval, Tick<'static>, Timeout<Sleep>, TimerHandle, Elapsed)>();
    shareable::<(Immediate, ImmediateHandle, NextTick, Microtask)>();
    shareable::<(JoinHandle<String>, Blocking<String>, Remote, KeepAlive, Stopper, Builder)>();
    shareable::<(fs::File, fs::ReadDir, fs::DirEntry, fs::OpenOptions, fs::Operation<fs::File>)>();
    shareable::<(AbortController, AbortSignal, AbortListener, Race<Sleep>, JoinSet<String>)>();
    shareable::<Scope<Sleep>>();
    shareable::<(source::Op, source::Completer<String>, source::Completion<String>)>();
};

/// A `Send` type has both impls, and then `_` below cannot be inferred.
trait NotSend<Which> {
    const CHECK: () = ();
}
impl<T> NotSend<()> for T {}
impl<T: Send> NotSend<u8> for T {}

const _: () = <JoinHandle<Rc<()>> as NotSend<_>>::CHECK;
const _: () = <Scope<std::future::Ready<Rc<()>>> as NotSend<_>>::CHECK;
const _: () = <Loop as NotSend<_>>::CHECK;

/// A million tasks may each hold one.
const _: () = assert!(size_of::<Option<Sleep>>() == 8 && size_of::<Immediate>() == 8);
