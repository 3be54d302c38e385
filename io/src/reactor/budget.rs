//! How many calls one direction of a descriptor allows in a turn, so that a flood shuts nobody out.

/// How many results a descriptor gives in a turn, as in libuv's `uv__read`.
pub const READS_IN_A_TURN: u16 = 32;
/// How many writes it takes in a turn, so that an endless writer lets timers and signals be heard.
pub const WRITES_IN_A_TURN: u16 = 1024;

pub struct Budget {
    pub limit: u16,
    /// The turn that the other fields speak of. They are reset when it is found to be over, and not by
    /// an event, since a descriptor that has used up its budget would never get one.
    turn: u64,
    used: u16,
    /// The poll phase of that turn has delivered this direction.
    pub was_delivered: bool,
}

impl Budget {
    pub fn new(limit: u16) -> Self {
        Budget { limit, turn: 0, used: 0, was_delivered: false }
    }

    /// Whether another call may be made in `turn`. Ask it before the other methods.
    #[inline]
    pub fn has_room(&mut self, turn: u64) -> bool {
        if self.turn != turn {
            (self.turn, self.used, self.was_delivered) = (turn, 0, false);
        }
        self.used < self.limit
    }

    #[inline]
    pub fn was_used(&self) -> bool {
        self.used > 0
    }

    #[inline]
    pub fn spend_one(&mut self) {
        self.used = self.used.saturating_add(1);
    }

    #[inline]
    pub fn spend_all(&mut self) {
        self.used = self.limit;
    }
}
