//! Takes the place of `mod.rs` without the feature `tokio`: a loop that never hosts a runtime.

use crate::state::clock::LoopClock;

pub(crate) struct Tokio;

impl Tokio {
    pub const fn new() -> Self {
        Tokio
    }

    pub fn start(&self, _hosted: bool) {}

    pub fn is_hosted(&self) -> bool {
        false
    }

    pub fn is_inside(&self) -> bool {
        false
    }

    pub fn is_due(&self) -> bool {
        false
    }

    pub fn may_have_work(&self) -> bool {
        false
    }

    pub fn has_runtime(&self) -> bool {
        false
    }

    pub fn has_tasks(&self) -> bool {
        false
    }

    pub fn note_foreign_wake(&self) {}

    pub fn own_budget(&self) -> impl Sized + use<> {
        Tokio
    }

    pub fn share_with<T, F: FnOnce() -> T>(&self, job: F) -> impl FnOnce() -> T + use<T, F> {
        job
    }

    pub fn follow_clock(&self, _: &LoopClock) {}

    pub fn push_clock(&self, _: &LoopClock) {}
}
