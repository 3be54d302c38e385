//! Two hosts that keep their own loop, and give a nodeloop [`Loop`] a turn whenever it has work.
//!
//! Each returns how many turns that took.

use std::sync::Arc;

use nodeloop::Loop;
use tokio::sync::Notify;

/// Drives `guest` from calloop, through its descriptor, until nothing holds it.
///
/// # Errors
/// If the system refuses a poller.
#[cfg(unix)]
pub fn drive_from_calloop(guest: &Loop) -> calloop::Result<u64> {
    use calloop::generic::Generic;
    use calloop::{EventLoop, Interest, Mode, PostAction};

    let mut host = EventLoop::<()>::try_new()?;
    let source = Generic::new(guest.descriptor()?, Interest::READ, Mode::Level);
    host.handle().insert_source(source, |_, _, _| Ok(PostAction::Continue))?;

    let mut turns = 1;
    while guest.run_nowait() {
        let timeout = guest.next_deadline().map(|at| at.saturating_duration_since(nodeloop::now()));
        host.dispatch(timeout, &mut ())?;
        turns += 1;
    }
    Ok(turns)
}

/// Drives `guest` from a tokio task, through its wake callback, until nothing holds it.
pub async fn drive_from_tokio(guest: &Loop) -> u64 {
    let signal = Arc::new(Notify::new());
    let notifier = Arc::clone(&signal);
    guest.on_wake(move || notifier.notify_one());

    let mut turns = 1;
    while guest.run_nowait() {
        match guest.next_deadline() {
            // tokio's timers would round this up to a millisecond.
            Some(at) if at <= nodeloop::now() => tokio::task::yield_now().await,
            Some(at) => _ = tokio::time::timeout_at(at.into(), signal.notified()).await,
            None => signal.notified().await,
        }
        turns += 1;
    }
    turns
}
