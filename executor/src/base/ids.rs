//! The numbers that name things. Futures, handles and wakers hold these and no pointers, which is why
//! they can go to any thread, and outlive their loop.
//!
//! | Id | Names | For how long |
//! |---|---|---|
//! | [`LoopId`] | A loop | Until its teardown begins |
//! | [`OpId`] | An op | While it is armed or its `Op` lives. Then its place is used again |
//! | [`TaskId`] | A task | For good |
//! | [`TaskKey`] | A task, and its loop, in 64 bits, for a waker | While it lives. Later it may match another, which costs a spurious poll |
//! | [`QueuedWake`] | One wake of a task | Until the task is next polled, for any reason |

const TAG_BITS: u32 = 22;
const SERIAL_BITS: u32 = u16::BITS;
const INDEX_BITS: u32 = u64::BITS - TAG_BITS - SERIAL_BITS;

/// How many tasks a loop can hold, and how many ops.
pub(crate) const MOST_SLOTS: usize = 1 << INDEX_BITS;

/// Names one loop, so that a key never reaches another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoopId(u32);

impl LoopId {
    pub(crate) const NONE: LoopId = LoopId(0);
    /// The home of a future that was made with no loop.
    pub(crate) const EARLY: LoopId = LoopId(1 << TAG_BITS);

    #[inline(always)]
    pub(crate) fn from_bits(bits: u32) -> Self {
        LoopId(bits)
    }

    #[inline(always)]
    pub(crate) fn bits(self) -> u32 {
        self.0
    }

    /// The part that fits in a waker. It is never 0, and no two live loops agree in it.
    #[inline(always)]
    pub(crate) fn tag(self) -> u32 {
        self.0 & ((1 << TAG_BITS) - 1)
    }
}

/// A source's name for an op: small, dense, and good as an index into a table of its own.
///
/// It is valid on the loop's thread, while the op is armed or its [`Op`](crate::source::Op) lives. Using
/// it later is a bug of the source: a debug build panics, and a release build panics or reaches
/// another op.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OpId(u32);

impl OpId {
    /// Whether ids carry a generation, in the 5 bits above the index. Checking it costs a turn 4 to 5%.
    /// The top bit is never set, since `Op` keeps a flag there.
    pub(crate) const CHECKED: bool = cfg!(debug_assertions);

    #[inline(always)]
    pub(crate) fn new(index: u32, generation: u8) -> Self {
        OpId(if Self::CHECKED { index | u32::from(generation) << INDEX_BITS } else { index })
    }

    #[inline(always)]
    pub(crate) fn from_bits(bits: u32) -> Self {
        OpId(bits)
    }

    #[inline(always)]
    pub(crate) fn bits(self) -> u32 {
        self.0
    }

    /// The op's place in the loop's table.
    #[doc(hidden)]
    #[inline(always)]
    pub fn index(self) -> usize {
        if Self::CHECKED { self.0 as usize % MOST_SLOTS } else { self.0 as usize }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct TaskId {
    pub index: u32,
    pub serial: u32,
}

/// A loop's tag, a slot's index, and the low bits of the serial number of the task in that slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TaskKey(u64);

impl TaskKey {
    pub const NONE: TaskKey = TaskKey(0);
    /// Stands for all of tokio's tasks. Its tag is 0, so it matches no task of any loop.
    pub const TOKIO: TaskKey = TaskKey(u64::MAX >> TAG_BITS);

    #[inline(always)]
    pub fn new(home: LoopId, index: u32, serial: u32) -> Self {
        let place = u64::from(home.tag()) << INDEX_BITS | u64::from(index);
        TaskKey(place << SERIAL_BITS | u64::from(serial as u16))
    }

    #[inline(always)]
    #[cfg(target_pointer_width = "64")]
    pub fn from_bits(bits: u64) -> Self {
        TaskKey(bits)
    }

    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.0
    }

    #[inline(always)]
    pub fn tag(self) -> u32 {
        (self.0 >> (INDEX_BITS + SERIAL_BITS)) as u32
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        (self.0 >> SERIAL_BITS) as usize % MOST_SLOTS
    }

    #[inline(always)]
    pub fn has_serial(self, serial: u32) -> bool {
        self.0 as u16 == serial as u16
    }
}

/// A slot's index and the wake's number, in one word, so that an item is copied in whole words.
#[derive(Clone, Copy)]
pub(crate) struct QueuedWake(u64);

impl QueuedWake {
    #[inline(always)]
    pub fn new(index: u32, number: u32) -> Self {
        QueuedWake(u64::from(number) << 32 | u64::from(index))
    }

    #[inline(always)]
    pub fn index(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    pub fn number(self) -> u32 {
        (self.0 >> 32) as u32
    }
}
