//! Rejections that nobody handles, or only too late: Node's `processPromiseRejections`.

use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::rc::Rc;

use super::rejection::Caller;
use super::sweep::push_sweeping;
use crate::AsyncContext;
use crate::host::{self, DrainHook};
use crate::observe::Site;
use crate::source::{self, LoopId, uncaught_error};

/// A promise that was rejected while it had no handler.
pub trait Rejected {
    fn is_unhandled(&self) -> bool;

    /// Notes that it is being reported, and returns the line that rejected it, and its error.
    fn mark_reported(&self) -> Option<(Caller, &dyn Debug)>;
}

/// A promise that was rejected in this drain while it had no handler.
struct Suspect {
    promise: Box<dyn Rejected>,
    /// That of the code that rejected it.
    context: AsyncContext,
    /// The callback that rejected it, if the loop is observed.
    #[cfg(feature = "trace")]
    moment: Option<crate::observe::Moment>,
}

impl Suspect {
    fn report(&self) {
        let Some((site, error)) = self.promise.mark_reported() else { return };
        let message = format!("unhandled rejection at {site}: {error:?}");
        #[cfg(feature = "trace")]
        if let Some(moment) = self.moment {
            crate::trace::note_from(&message, Some(site.into()), moment);
        }
        host::throw(uncaught_error(format_args!(
            "{message}; `catch` or `.await` the promise before the microtasks run out"
        )));
    }
}

type Hook = Rc<dyn Fn(&Site)>;

#[derive(Default)]
struct Watch {
    rejected: Cell<Vec<Suspect>>,
    /// For each reported promise that has got a handler in this drain, the line that rejected it.
    handled_late: RefCell<Vec<Caller>>,
    hooks: RefCell<Vec<Hook>>,
}

impl Watch {
    /// The drain hook is installed only when it is first needed, since any hook slows every drain.
    #[track_caller]
    fn of_this_loop() -> Rc<Watch> {
        source::local(|| {
            let watch = Rc::<Watch>::default();
            host::add_drain_hook(watch.clone());
            watch
        })
    }
}

/// Reports `promise` when this drain ends, unless it has a handler by then.
#[cold]
pub fn watch(promise: Box<dyn Rejected>) {
    let Some(watch) = LoopId::current().map(|_| Watch::of_this_loop()) else { return };
    let mut rejected = watch.rejected.take();
    let suspect = Suspect {
        promise,
        context: AsyncContext::current(),
        #[cfg(feature = "trace")]
        moment: crate::observe::moment(),
    };
    push_sweeping(&mut rejected, suspect, |it| it.promise.is_unhandled());
    // The destructor of an error that was swept may have rejected more.
    rejected.append(&mut watch.rejected.take());
    watch.rejected.set(rejected);
}

#[cold]
pub fn note_handled(site: Option<Caller>) {
    Watch::of_this_loop().handled_late.borrow_mut().extend(site);
}

/// Calls `hook` when a rejection that went to [`on_uncaught`](crate::on_uncaught) gets a handler after
/// all: `process.on('rejectionHandled')`.
///
/// It runs when that drain ends, and gets the line that rejected the promise.
///
/// ```
/// use nodeloop::{Promise, immediate, on_rejection_handled, on_uncaught, testing::Log};
///
/// let order = Log::record(async |log| {
///     let (unhandled, handled) = (log.clone(), log.clone());
///     on_uncaught(move |_| unhandled.push("unhandled"));
///     on_rejection_handled(move |_| handled.push("handled after all"));
///     let failed = Promise::<(), _>::reject("no");
///     immediate().await;
///     failed.catch(|_| ());
/// });
/// assert_eq!(order, ["unhandled", "handled after all"]);
/// ```
///
/// # Panics
/// On a thread with no loop.
#[doc(alias = "rejectionHandled")]
#[track_caller]
pub fn on_rejection_handled(hook: impl Fn(&Site) + 'static) {
    Watch::of_this_loop().hooks.borrow_mut().push(Rc::new(hook));
}

impl DrainHook for Watch {
    fn drain_ended(&self) {
        for site in self.handled_late.take() {
            let hooks = self.hooks.borrow().clone();
            hooks.iter().for_each(|hook| hook(&site.into()));
        }
        for suspect in self.rejected.take().iter().filter(|it| it.promise.is_unhandled()) {
            suspect.context.run(|| suspect.report());
        }
    }
}
