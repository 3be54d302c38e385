//! What each phase has to run, and the values that live as long as the loop.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use crate::base::ids::OpId;
use crate::base::phase::Phase;
use crate::base::slots::KEPT_CAPACITY;
use crate::base::traits::Source;

type Sources = Vec<(Phase, Rc<dyn Source>)>;
type Locals = Vec<(TypeId, Rc<dyn Any>)>;

pub(crate) struct Phases {
    /// For each phase, the ops that are queued for it, oldest first.
    queues: [RefCell<VecDeque<OpId>>; Phase::COUNT],
    /// One bit for each phase that has ops for its next pass.
    queued: Cell<u8>,
    sources: RefCell<Sources>,
    /// One bit for each phase that has a source.
    sourced: Cell<u8>,
    /// The values of `source::local`.
    locals: RefCell<Locals>,
    /// The loop has turned since it last ran dry.
    pub begun: Cell<bool>,
    /// Main or a host's closure has run since the loop last ran dry.
    pub entered: Cell<bool>,
    /// The run has to return at the end of this turn.
    pub stop: Cell<bool>,
}

impl Phases {
    pub const fn new() -> Self {
        Phases {
            queues: [const { RefCell::new(VecDeque::new()) }; Phase::COUNT],
            queued: Cell::new(0),
            sources: RefCell::new(Vec::new()),
            sourced: Cell::new(0),
            locals: RefCell::new(Vec::new()),
            begun: Cell::new(false),
            entered: Cell::new(false),
            stop: Cell::new(false),
        }
    }

    #[inline(always)]
    pub fn push(&self, phase: Phase, id: OpId) {
        self.queues[phase as usize].borrow_mut().push_back(id);
        self.queued.set(self.queued.get() | phase.bit());
    }

    /// Returns how many ops this pass has to fire. What is queued from now on waits for the next.
    #[inline(always)]
    pub fn begin_pass(&self, phase: Phase) -> usize {
        self.queued.set(self.queued.get() & !phase.bit());
        self.queues[phase as usize].borrow().len()
    }

    #[inline(always)]
    pub fn pop(&self, phase: Phase) -> Option<OpId> {
        self.queues[phase as usize].borrow_mut().pop_front()
    }

    #[inline(always)]
    pub fn has_queued(&self, phase: Phase) -> bool {
        self.queued.get() & phase.bit() != 0
    }

    #[inline(always)]
    pub fn has_sources(&self, phase: Phase) -> bool {
        self.sourced.get() & phase.bit() != 0
    }

    #[inline(always)]
    pub fn has_work(&self, phases: &[Phase]) -> bool {
        let bits = phases.iter().fold(0, |bits, phase| bits | phase.bit());
        (self.queued.get() | self.sourced.get()) & bits != 0
    }

    pub fn add_source(&self, phase: Phase, source: Rc<dyn Source>) {
        self.sources.borrow_mut().push((phase, source));
        self.sourced.set(self.sourced.get() | phase.bit());
    }

    pub fn any_source_acts_alone(&self) -> bool {
        self.sources.borrow().iter().any(|(_, source)| source.acts_alone())
    }

    /// Frees what a burst has left.
    pub fn shrink(&self) {
        self.queues.iter().for_each(|queue| queue.borrow_mut().shrink_to(KEPT_CAPACITY));
        self.sources.borrow().iter().for_each(|(_, source)| source.shrink());
    }

    pub fn sources(&self) -> Sources {
        self.sources.borrow().clone()
    }

    /// The first source of `phase`, from the index `next` on, whose deadline `may_be_due`; and that
    /// deadline. It moves `next` past the source.
    #[inline(always)]
    pub fn next_source(
        &self,
        phase: Phase,
        next: &mut usize,
        may_be_due: impl Fn(&Duration) -> bool,
    ) -> Option<(Rc<dyn Source>, Duration)> {
        let sources = self.sources.borrow();
        loop {
            let (of, source) = sources.get(*next)?;
            *next += 1;
            if let Some(deadline) =
                (*of == phase).then(|| source.deadline()).flatten().filter(&may_be_due)
            {
                return Some((Rc::clone(source), deadline));
            }
        }
    }

    /// Calls `f` with the earliest deadline of any source, and that source.
    #[inline(always)]
    pub fn with_first_deadline<R>(&self, f: impl FnOnce(Duration, &dyn Source) -> R) -> Option<R> {
        let sources = self.sources.borrow();
        let deadlines = sources.iter().filter_map(|(_, source)| Some((source.deadline()?, source)));
        let (deadline, source) = deadlines.min_by_key(|(deadline, _)| *deadline)?;
        Some(f(deadline, &**source))
    }

    #[inline]
    pub fn local<T: 'static>(&self) -> Option<Rc<T>> {
        let locals = self.locals.borrow();
        let (_, value) = locals.iter().find(|(of, _)| *of == TypeId::of::<T>())?;
        // SAFETY: `add_local` has stored it under the id of its own type, which is `T`. A checked
        // `downcast` would ask again through the vtable, at every read and write of a socket.
        Some(unsafe { Rc::from_raw(Rc::into_raw(Rc::clone(value)).cast::<T>()) })
    }

    pub fn add_local<T: 'static>(&self, value: Rc<T>) {
        self.locals.borrow_mut().push((TypeId::of::<T>(), value));
    }

    /// Empties everything, and hands over the sources and the values.
    pub fn reset(&self) -> (Sources, Locals) {
        self.queues.iter().for_each(|queue| drop(queue.take()));
        self.queued.set(0);
        self.sourced.set(0);
        self.begun.set(false);
        self.entered.set(false);
        self.stop.set(false);
        (self.sources.take(), self.locals.take())
    }
}
