//! Whether a call in one direction of a descriptor can succeed, and whether it may be tried yet.
//!
//! | State | Meaning | Left by |
//! |---|---|---|
//! | blocked | A call would block | An event makes it *ready* |
//! | ready | A call may succeed, but no poll phase has said so to anybody | A delivery makes it *open* |
//! | open | Any future may call, in any phase | A call that blocks, or takes all that there is |
//!
//! The middle state is what makes data arrive in the poll phase, as in Node. It is delivered only once
//! somebody has *asked*, which means having been told to wait. That is remembered here and not with
//! the waiter, because a `select!` drops its futures and makes new ones long before the poll phase.

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Blocked,
    Ready,
    Open,
}

pub struct Readiness {
    pub state: State,
    /// Somebody has been told to wait, at some time.
    pub was_asked: bool,
    /// The system will send an event when the descriptor is ready.
    pub is_armed: bool,
}

impl Readiness {
    pub fn new(state: State) -> Self {
        Readiness { state, was_asked: false, is_armed: true }
    }

    /// Forgets that it is ready, until the next event.
    #[inline]
    pub fn block(&mut self) {
        self.state = State::Blocked;
    }

    /// Makes a first request wait for the poll phase, even though it is open.
    pub fn close_unless_asked(&mut self) {
        if !self.was_asked {
            self.state = self.state.min(State::Ready);
        }
    }

    /// Notes that somebody was told to wait. Returns whether the caller has to arm the descriptor.
    #[inline]
    pub fn ask(&mut self) -> bool {
        self.was_asked = true;
        self.state == State::Blocked && !std::mem::replace(&mut self.is_armed, true)
    }
}
