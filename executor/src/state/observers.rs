//! The observers, and where each scheduled callback came from.
//!
//! Origins are kept here and not in the queues, so that those stay small when nobody watches.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use crate::base::event::{Callback, Moment, Observer};
use crate::base::ids::OpId;
use crate::base::site::{Caller, Resource, Site};
use crate::state::clock::LoopClock;
use crate::state::ring::DrainQueue;

/// What makes a callback run.
#[derive(Clone)]
pub(crate) enum Trigger {
    /// A tick or a microtask, by its place.
    Item(DrainQueue, u64),
    Op(OpId),
    EngineJob(Option<Site>, Option<Moment>),
    /// Anything else, which was never in one of the loop's queues.
    Foreign(&'static str, Option<Site>),
}

/// Where a scheduled callback came from.
pub(crate) struct Origin {
    pub kind: &'static str,
    pub site: Option<Site>,
    /// When it was scheduled, and by whom.
    pub moment: Moment,
    pub due: Option<Duration>,
}

/// The kind and the line that `observe::attribute` has given to what is scheduled now.
type Label = (&'static str, Site);

pub(crate) struct Observers {
    list: RefCell<Vec<Rc<dyn Observer>>>,
    /// The origin of each scheduled op, by the op's index.
    ops: RefCell<Vec<Option<Origin>>>,
    /// For each queue of the drain, its places and their origins, in order.
    items: [RefCell<VecDeque<(u64, Origin)>>; 2],
    /// The callbacks that are running. There are two only when `exit` runs its hooks.
    running: RefCell<Vec<Callback>>,
    label: RefCell<Option<Label>>,
    /// How many callbacks have begun.
    count: Cell<u64>,
}

impl Observers {
    pub const fn new() -> Self {
        Observers {
            list: RefCell::new(Vec::new()),
            ops: RefCell::new(Vec::new()),
            items: [const { RefCell::new(VecDeque::new()) }; 2],
            running: RefCell::new(Vec::new()),
            label: RefCell::new(None),
            count: Cell::new(0),
        }
    }

    pub fn add(&self, observer: Rc<dyn Observer>) {
        self.list.borrow_mut().push(observer);
    }

    /// It borrows nothing between two observers, so one may add another.
    pub fn each(&self) -> impl Iterator<Item = Rc<dyn Observer>> {
        (0..).map_while(|index: usize| self.list.borrow().get(index).cloned())
    }

    pub fn replace_label(&self, label: Option<Label>) -> Option<Label> {
        self.label.replace(label)
    }

    /// Notes that the running callback has scheduled `trigger`.
    #[cold]
    pub fn remember(&self, trigger: Trigger, kind: &'static str, site: Caller, clock: &LoopClock) {
        // An op that is armed again keeps the name that it was given.
        let (kind, site) = match (self.forget(&trigger), self.label.borrow().clone()) {
            (Some(origin), _) => (origin.kind, origin.site),
            (None, Some((kind, site))) => (kind, Some(site)),
            (None, None) => (kind, Some(site.into())),
        };
        self.set_origin(&trigger, Origin { kind, site, moment: self.moment(clock), due: None });
    }

    pub fn moment(&self, clock: &LoopClock) -> Moment {
        Moment { callback: self.running.borrow().last().map(|it| it.number), at: clock.elapsed() }
    }

    pub fn set_origin(&self, trigger: &Trigger, origin: Origin) {
        match *trigger {
            Trigger::Item(queue, place) => {
                self.items[queue as usize].borrow_mut().push_back((place, origin))
            }
            Trigger::Op(id) => {
                let mut ops = self.ops.borrow_mut();
                let length = ops.len().max(id.index() + 1);
                ops.resize_with(length, || None);
                ops[id.index()] = Some(origin);
            }
            _ => {}
        }
    }

    /// What observers call the op at this index. It differs from its own name after `observe::attribute`.
    pub fn name_of(&self, index: usize) -> Option<Resource> {
        let ops = self.ops.borrow();
        let origin = ops.get(index)?.as_ref()?;
        Some(Resource { kind: origin.kind, site: origin.site.clone()? })
    }

    #[cold]
    pub fn set_due(&self, id: OpId, due: Duration) {
        if let Some(Some(origin)) = self.ops.borrow_mut().get_mut(id.index()) {
            origin.due = Some(due);
        }
    }

    #[cold]
    pub fn forget(&self, trigger: &Trigger) -> Option<Origin> {
        match *trigger {
            Trigger::Item(queue, place) => {
                // Items leave their queue in order.
                let mut items = self.items[queue as usize].borrow_mut();
                items.front().filter(|(first, _)| *first == place)?;
                Some(items.pop_front()?.1)
            }
            Trigger::Op(id) => self.ops.borrow_mut().get_mut(id.index())?.take(),
            _ => None,
        }
    }

    /// The number of the callback that is about to begin.
    pub fn next_number(&self) -> u64 {
        self.count.set(self.count.get() + 1);
        self.count.get()
    }

    pub fn push_running(&self, callback: Callback) {
        self.running.borrow_mut().push(callback);
    }

    pub fn pop_running(&self) -> Option<Callback> {
        self.running.borrow_mut().pop()
    }

    /// Empties everything, and hands over the observers.
    pub fn reset(&self) -> Vec<Rc<dyn Observer>> {
        self.ops.take();
        self.items.iter().for_each(|items| drop(items.take()));
        self.running.take();
        self.count.set(0);
        self.list.take()
    }
}
