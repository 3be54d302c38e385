//! What QuickJS does not tell of its jobs: who queued each, for which line, and in which context.
//!
//! Its queue is first in, first out, so jobs of our own can carry the news, and change no order:
//! - An *announcer* is attached to a promise just before each of the script's reactions. So it runs just
//!   before that, and says what it is. The two run as one callback.
//! - A *boundary* is queued after each callback, and whenever the context changes. The jobs before it
//!   were queued by that callback, in that context.
//!
//! Only a trace and `AsyncLocalStorage` need either, so a script with neither has none.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use nodeloop::observe::{self, Moment, Site};
use rquickjs::{Context, Ctx, Error, Function, Persistent, Result, Runtime, Value, qjs};

/// The kinds of job that a trace tells apart. `js/context.js` says what each is.
const KINDS: [&str; 13] = [
    "then",
    "catch",
    "finally",
    "finally hop",
    "await",
    "for await",
    "queueMicrotask",
    "adopt",
    "adopted",
    "Promise.all",
    "Promise.allSettled",
    "Promise.any",
    "Promise.race",
];

/// What some JavaScript takes from the code that scheduled it.
#[derive(Clone, Default)]
pub struct Origin {
    /// The stores of the script's `AsyncLocalStorage`s.
    pub frame: Option<Persistent<Value<'static>>>,
    /// In a trace, the line that scheduled it.
    pub site: Option<Site>,
    /// In a trace, the callback that it speaks for, if that is an earlier one, which threw or rejected.
    pub culprit: Option<Moment>,
}

pub struct Jobs {
    /// That of the running code.
    pub origin: RefCell<Origin>,
    /// The kind that the running job was announced with.
    pub kind: Cell<Option<&'static str>>,
    /// Set by an announcer, so that the job after it runs in the same callback.
    pub was_announcer: Cell<bool>,
    /// Whether boundaries are queued.
    pub are_followed: Cell<bool>,
    /// For each boundary in the queue, when it was put there, and the origin of the code before it.
    boundaries: RefCell<VecDeque<(Option<Moment>, Origin)>>,
    /// The `queueMicrotask` and the `Object` of `marker`. A boundary is the one, called with the other.
    functions: [Persistent<Function<'static>>; 2],
    /// A context that queues nothing but boundaries, by which they are known.
    marker: Context,
}

impl Jobs {
    pub fn new(runtime: &Runtime, is_traced: bool) -> Result<Self> {
        let marker = Context::base(runtime)?;
        let functions = marker.with(|ctx| {
            let get =
                |name| ctx.globals().get(name).map(|it: Function<'_>| Persistent::save(&ctx, it));
            Ok::<_, Error>([get("queueMicrotask")?, get("Object")?])
        })?;
        let (origin, kind, was_announcer, boundaries) = Default::default();
        let are_followed = Cell::new(is_traced);
        Ok(Jobs { origin, kind, was_announcer, are_followed, boundaries, functions, marker })
    }

    /// Says what kind of job is running, and for a trace at which line, if that is known.
    pub fn name(&self, kind: &str, site: Option<Site>) {
        self.kind.set(KINDS.into_iter().find(|known| *known == kind));
        let site = site.or(self.origin.borrow_mut().site.take());
        self.origin.borrow_mut().site.clone_from(&site);
        if let Some(site) = site {
            observe::rename(self.kind.get().unwrap_or("job"), site);
        }
    }

    /// The origin of the next job, until an announcer says better.
    pub fn next_origin(&self) -> Origin {
        self.boundaries.borrow().front().map(|(_, origin)| origin.clone()).unwrap_or_default()
    }

    /// When the next job was queued.
    pub fn queued(&self) -> Option<Moment> {
        self.boundaries.borrow().front()?.0
    }

    /// Runs the script's next job.
    pub fn run_next(&self, ctx: &Ctx<'_>) -> Result<()> {
        execute(ctx)?;
        if self.was_announcer.take() { execute(ctx) } else { Ok(()) }
    }

    /// Marks the jobs so far as those of the running code.
    pub fn add_boundary(&self, ctx: &Ctx<'_>) -> Result<()> {
        if self.are_followed.get() {
            let [enqueue, job] = self.functions.clone();
            enqueue.restore(ctx)?.call::<_, ()>((job.restore(ctx)?,))?;
            let origin = Origin { culprit: None, ..self.origin.borrow().clone() };
            self.boundaries.borrow_mut().push_back((observe::moment(), origin));
        }
        Ok(())
    }

    /// Takes the boundaries off the front of the queue.
    pub fn skip_boundaries(&self) {
        if !self.are_followed.get() {
            return;
        }
        self.marker.with(|ctx| {
            let own = ctx.as_raw().as_ptr();
            // SAFETY: the context and its runtime live, and `with` has locked them. rquickjs has no way
            // to look at the next job.
            while unsafe { qjs::JS_GetPendingJobContext(qjs::JS_GetRuntime(own)) } == own {
                let _cannot_fail = execute(&ctx);
                self.boundaries.borrow_mut().pop_front();
            }
        });
    }
}

/// Runs one job. rquickjs can run only all of them, or else one with the context unlocked.
fn execute(ctx: &Ctx<'_>) -> Result<()> {
    let mut its_context = std::ptr::null_mut();
    // SAFETY: a `Ctx` shows that its runtime lives, and is locked.
    let status = unsafe {
        qjs::JS_ExecutePendingJob(qjs::JS_GetRuntime(ctx.as_raw().as_ptr()), &mut its_context)
    };
    if status < 0 { Err(Error::Exception) } else { Ok(()) }
}
