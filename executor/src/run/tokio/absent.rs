//! Takes the place of `mod.rs` without the feature `tokio`: a loop that never lends its thread.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use crate::state::Core;

#[derive(Default)]
pub(crate) struct Lender(());

impl Lender {
    pub async fn wait(&mut self, _: &Core, _may_block: bool) {}

    pub async fn run_woken_tasks(&mut self, _: &Core) {}
}

#[inline(always)]
pub(crate) fn block_on<T>(_: &Core, future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => unreachable!("only a loan to tokio waits"),
    }
}

pub(crate) fn insist_on_own_runtime(_: &Core) {}

pub(crate) fn tear_down(_: &Core, f: impl FnOnce(&mut dyn FnMut() -> bool)) {
    f(&mut || false);
}
