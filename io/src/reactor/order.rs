//! The order of a poll phase, which is that in which libuv would get its events.
//!
//! libuv uses epoll in level mode. Ours come in edge mode, simply as they happened, which spares a
//! system call for each wait. So each thing to serve gets a [`Rank`], and the pass sorts them.

/// Lower ranks are served first, and equal ones in the order of their events.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// It was served in the turn before, at this count. In level mode the kernel looks first at what
    /// it reported last time, in that order.
    Again(u64),
    #[default]
    Ordinary,
    /// It was registered in the turn before, at this count. libuv adds a descriptor only as it begins
    /// to wait, so its event comes behind those that are there already.
    New(u64),
    /// Messages from other threads that came with no event.
    Unannounced,
    /// Children's exits and signals, in the order of this number. libuv keeps its signal watcher to the end.
    Last(u64),
}

/// The rank that a descriptor has earned, and when. `Again` and `New` hold only in the poll phase of
/// the next turn. `Last` holds for good.
#[derive(Clone, Copy, Default)]
pub struct Standing {
    turn: u64,
    rank: Rank,
}

impl Standing {
    #[inline]
    pub fn earn(&mut self, rank: Rank, turn: u64) {
        if self.last().is_none() {
            *self = Standing { turn, rank };
        }
    }

    /// Its rank, if that is `Last`.
    #[inline]
    pub fn last(&self) -> Option<Rank> {
        matches!(self.rank, Rank::Last(_)).then_some(self.rank)
    }

    #[inline]
    pub fn rank_in(&self, turn: u64) -> Rank {
        if self.turn + 1 == turn { self.rank } else { self.last().unwrap_or_default() }
    }
}
