//! What follows a callback from where it was scheduled to where it runs.

use std::any::Any;
use std::rc::Rc;

/// The number of an `AsyncLocalStorage`, and its value.
type Value = (u64, Rc<dyn Any>);

/// The value of each `AsyncLocalStorage` that has one.
#[derive(Clone, Default)]
pub(crate) struct Values {
    /// The value that was set last. Most programs have one storage, and so allocate no list.
    latest: Option<Value>,
    others: Option<Rc<[Value]>>,
}

impl Values {
    #[inline]
    fn iter(&self) -> impl Iterator<Item = &Value> {
        self.latest.iter().chain(self.others.as_deref().unwrap_or_default())
    }

    #[inline]
    pub fn get(&self, storage: u64) -> Option<&Rc<dyn Any>> {
        let is_its = |(of, _): &&Value| *of == storage;
        let found = self
            .latest
            .as_ref()
            .filter(is_its)
            .or_else(|| self.others.as_deref()?.iter().find(is_its));
        found.map(|(_, value)| value)
    }

    /// These values, with that of `storage` replaced or removed.
    ///
    /// It is a copy and not a chain, so scopes that are nested without end take no more memory than one.
    #[inline]
    pub fn with(&self, storage: u64, value: Option<Rc<dyn Any>>) -> Values {
        let others = match &self.latest {
            Some((of, _)) if *of == storage => self.others.clone(),
            None if self.others.is_none() => None,
            _ => Some(self.iter().filter(|(of, _)| *of != storage).cloned().collect()),
        };
        Values { latest: value.map(|value| (storage, value)), others }
    }
}

/// The contents of a context. They never change, so capturing them only clones an `Rc`.
#[derive(Default)]
pub(crate) struct Frame {
    pub values: Values,
    #[cfg(feature = "tracing")]
    pub span: Option<tracing::Span>,
}

/// The values of every `AsyncLocalStorage` at one moment, and with the feature `tracing`, the current
/// span: Node's `AsyncLocalStorage.snapshot`.
///
/// The loop carries them through its own tasks and callbacks. A library that queues closures itself
/// captures one with each, and runs the closure in it. The default context has no value and no span:
/// start in it whatever outlives a request, such as a pooled connection.
///
/// ```
/// use nodeloop::{AsyncContext, AsyncLocalStorage};
///
/// static USER: AsyncLocalStorage<&str> = AsyncLocalStorage::new();
///
/// let captured = USER.run("guest", AsyncContext::current);
/// USER.run("admin", || {
///     assert_eq!(captured.run(|| USER.get()).as_deref(), Some(&"guest"));
///     assert_eq!(AsyncContext::default().run(|| USER.get()), None);
/// });
/// ```
#[derive(Clone, Default)]
pub struct AsyncContext(pub(crate) Option<Rc<Frame>>);

impl std::fmt::Debug for AsyncContext {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AsyncContext").finish_non_exhaustive()
    }
}
