//! The live loops of the process, so that a key finds its loop from any thread.

use std::sync::{Arc, PoisonError, RwLock};

use crate::base::ids::LoopId;
use crate::base::serial_map::SerialMap;
use crate::state::inbox::{Inbox, Message};

struct Registry {
    /// By tag. A loop in its teardown has no inbox here, but keeps a tag to itself: if it shared one
    /// with a live loop, it would take that one's wakers for its own.
    loops: SerialMap<(LoopId, Option<Arc<Inbox>>)>,
    last_id: u32,
}

static REGISTRY: RwLock<Registry> = RwLock::new(Registry { loops: SerialMap::new(), last_id: 0 });

/// Gives out an id. With no inbox, no other thread can reach it.
pub(crate) fn register(inbox: Option<&Arc<Inbox>>) -> LoopId {
    let registry = &mut *REGISTRY.write().unwrap_or_else(PoisonError::into_inner);
    loop {
        registry.last_id = registry.last_id.wrapping_add(1);
        let id = LoopId::from_bits(registry.last_id);
        if id.tag() != 0 && registry.loops.get(id.tag().into()).is_none() {
            registry.loops.insert(id.tag().into(), (id, inbox.cloned()));
            return id;
        }
    }
}

pub(crate) fn unregister(id: LoopId) {
    let entry =
        REGISTRY.write().unwrap_or_else(PoisonError::into_inner).loops.remove(id.tag().into());
    drop(entry);
}

/// The live loop with this tag.
pub(crate) fn find(tag: u32) -> Option<(LoopId, Arc<Inbox>)> {
    let registry = REGISTRY.read().unwrap_or_else(PoisonError::into_inner);
    let (id, inbox) = registry.loops.get(tag.into())?;
    Some((*id, inbox.clone()?))
}

pub(crate) fn inbox_of(id: LoopId) -> Option<Arc<Inbox>> {
    find(id.tag()).and_then(|(found, inbox)| (found == id).then_some(inbox))
}

/// If the loop has ended, the message is dropped.
#[cold]
pub(crate) fn post(id: LoopId, message: Message) {
    if let Some(inbox) = inbox_of(id) {
        inbox.post(message);
    }
}
