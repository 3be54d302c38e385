//! Joins a JavaScript engine to the loop: its jobs, its exceptions and the process events.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::rc::Rc;
use std::time::SystemTime;

use nodeloop::host::{self, DrainHook};
use nodeloop::observe::{self, Moment, Site};
use nodeloop::{Loop, on_before_exit, on_exit, on_uncaught, trace};
use rquickjs::convert::List;
use rquickjs::function::IntoArgs;
use rquickjs::{
    CatchResultExt, Context, Ctx, Error, FromJs, Function, Object, Persistent, Result, Runtime,
    Value,
};

use crate::bindings::{self, Imports};
use crate::disk::{Disk, Overlay};
use crate::instrument::Rewritten;
use crate::jobs::{Jobs, Origin};
use crate::output::{Capture, Output};
use crate::pace::Pace;

/// How much of the thread's stack a script may use. A main thread has 8 MiB on Unix, and 1 on Windows.
const STACK: usize = if cfg!(unix) { 6 << 20 } else { 768 << 10 };

#[derive(Clone)]
pub struct Script {
    /// Its path, or `[eval]` or `[stdin]`, and then its arguments.
    pub argv: Vec<String>,
    /// Its text, if it has no file.
    pub source: Option<String>,
    /// On the virtual clock, the date at which that starts.
    pub virtual_epoch: Option<SystemTime>,
    /// Its code takes about as long as on Node.
    pub is_typical: bool,
    /// What it writes goes to an overlay, and is gone when the run ends.
    pub is_overlaid: bool,
    pub is_traced: bool,
}

impl Script {
    /// Runs the script and the loop to their end, and returns the exit code.
    pub fn run(&self, event_loop: Loop, capture: Option<Capture>) -> i32 {
        let engine = Engine::new(self.clone(), capture);
        // Bound after the engine, so that the loop's callbacks go first even on a panic.
        let event_loop = event_loop;
        // If it cannot even be read, `main` says so.
        let is_module = engine
            .context
            .with(|ctx| engine.hook(&ctx, "isModule", ()).catch(&ctx).unwrap_or(false));
        let main = || {
            engine.join_loop();
            trace::set_program(&self.argv[0]);
            engine.call_hook("main");
        };
        if is_module {
            event_loop.enter_module(main)
        } else {
            event_loop.enter(main)
        };
        engine.pace.script_ended();
        event_loop.run();
        drop(event_loop);
        engine.call(|ctx| engine.hook(ctx, "exitCode", ()).map(|code| engine.code.set(Some(code))));
        engine.code.get().unwrap_or(1)
    }

    /// The script's first line.
    fn top(&self) -> Site {
        let path = Path::new(&self.argv[0]);
        let path = path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_default();
        Site::new(path.to_string_lossy().into_owned(), 1)
    }
}

/// A file and a line, as JavaScript has them.
pub fn site_at(List((file, line)): List<(String, u32)>) -> Site {
    Site::new(file, line)
}

/// The payload of an uncaught exception. Its value is not `Send`, and waits in [`Engine::thrown`].
struct Thrown;

/// Fields are dropped in this order, and values have to go before their context.
pub struct Engine {
    /// The functions that `js/main.js` exports.
    hooks: OnceCell<Persistent<Object<'static>>>,
    /// Each uncaught value, whether it is a rejection's, and the code that threw it.
    thrown: RefCell<VecDeque<(Persistent<Value<'static>>, bool, Origin)>>,
    pub jobs: Jobs,
    context: Context,
    pub script: Script,
    /// Each file that has been compiled, by its path.
    pub sources: RefCell<HashMap<String, Rewritten>>,
    pub disk: Disk,
    pub output: Output,
    pub pace: Pace,
    /// The engine has told of a rejection, or of a handler for one, in this drain.
    rejected: Cell<bool>,
    /// Set once the script has exited, after which nothing that it does counts.
    code: Cell<Option<i32>>,
}

impl Engine {
    fn new(script: Script, capture: Option<Capture>) -> Rc<Engine> {
        let parts = Runtime::new()
            .and_then(|it| Ok((Jobs::new(&it, script.is_traced)?, Context::full(&it)?)));
        let (jobs, context) = parts.expect("there is memory for an engine");
        let engine = Rc::new(Engine {
            hooks: OnceCell::new(),
            thrown: RefCell::default(),
            sources: RefCell::default(),
            jobs,
            context,
            disk: if script.is_overlaid { Disk::Overlaid(Overlay::default()) } else { Disk::Real },
            output: Output::new(capture),
            pace: Pace::new(script.virtual_epoch.is_some(), script.is_typical),
            script,
            rejected: Cell::new(false),
            code: Cell::new(None),
        });
        engine.context.with(|ctx| {
            let hooks =
                bindings::boot(&ctx, &engine).catch(&ctx).expect("the built-in modules load");
            engine.hooks.get_or_init(|| Persistent::save(&ctx, hooks));
        });

        let (runtime, weak) = (engine.context.runtime(), Rc::downgrade(&engine));
        runtime.set_max_stack_size(STACK);
        runtime.set_loader(Imports(weak.clone()), Imports(weak.clone()));
        runtime.set_host_promise_rejection_tracker(Some(Box::new(
            move |ctx, promise, reason, handled| {
                let Some(engine) = weak.upgrade() else { return };
                engine.rejected.set(true);
                engine
                    .report(&ctx, engine.hook(&ctx, "trackRejection", (promise, reason, handled)));
            },
        )));
        // An interrupt is the one exception that a script cannot catch.
        let weak = Rc::downgrade(&engine);
        let interrupt = move || {
            weak.upgrade().inspect(|it| it.pace.interrupted()).is_some_and(|it| it.has_exited())
        };
        runtime.set_interrupt_handler(Some(Box::new(interrupt)));
        engine
    }

    fn join_loop(self: &Rc<Self>) {
        host::add_drain_hook(self.clone());
        let engine = self.clone();
        on_uncaught(move |panic| {
            assert!(panic.is::<Thrown>(), "{panic}");
            let (value, is_rejection, origin) =
                engine.thrown.borrow_mut().pop_front().expect("it is queued");
            engine.call_from(origin, |ctx| {
                engine.hook(ctx, "uncaught", (value.restore(ctx)?, is_rejection))
            });
        });
        let engine = self.clone();
        on_before_exit(move || engine.call_hook("beforeExit"));
        let engine = self.clone();
        on_exit(move |_| engine.call_hook("exit"));
    }

    /// Runs a hook as a whole callback, which a trace puts down to the script and not to this file.
    fn call_hook(&self, name: &'static str) {
        let site = self.script.is_traced.then(|| self.script.top());
        site.iter().for_each(|site| observe::rename(name, site.clone()));
        self.call_from(Origin { site, ..Origin::default() }, |ctx| self.hook(ctx, name, ()));
    }

    /// Runs JavaScript that nothing in the script has scheduled.
    fn call(&self, f: impl for<'js> FnOnce(&Ctx<'js>) -> Result<()>) {
        self.call_from(Origin::default(), f);
    }

    /// Runs JavaScript as one of the loop's callbacks.
    pub fn call_from(&self, origin: Origin, f: impl for<'js> FnOnce(&Ctx<'js>) -> Result<()>) {
        if !self.has_exited() {
            self.context.with(|ctx| {
                self.jobs.origin.replace(origin);
                self.report(&ctx, f(&ctx));
                self.report(&ctx, self.jobs.add_boundary(&ctx));
                self.jobs.origin.take();
                self.jobs.kind.take();
            });
        }
    }

    fn report(&self, ctx: &Ctx<'_>, result: Result<()>) {
        match result {
            Ok(()) => {}
            Err(Error::Exception) => self.throw(ctx, ctx.catch(), false),
            Err(other) => panic!("the engine failed: {other}"),
        }
    }

    /// Has the loop call `on_uncaught` once this callback has returned.
    pub fn throw<'js>(&self, ctx: &Ctx<'js>, value: Value<'js>, is_rejection: bool) {
        if !self.has_exited() {
            let mut origin =
                Origin { culprit: self.speaker(), ..self.jobs.origin.borrow().clone() };
            if self.script.is_traced {
                let place =
                    self.hook(ctx, "thrownAt", (&value,)).inspect_err(|_| drop(ctx.catch()));
                origin.site = place.ok().flatten().map(site_at).or(origin.site);
            }
            let value = Persistent::save(ctx, value);
            self.thrown.borrow_mut().push_back((value, is_rejection, origin));
            host::throw(Box::new(Thrown));
        }
    }

    /// Ends the loop but not the process, which may be exploring or have a trace to write.
    pub fn exit(&self, code: i32) {
        if !self.has_exited() {
            self.code.set(Some(code));
            host::end(code);
        }
    }

    pub fn has_exited(&self) -> bool {
        self.code.get().is_some()
    }

    /// In a trace, the callback that the running code speaks for.
    pub fn speaker(&self) -> Option<Moment> {
        self.jobs.origin.borrow().culprit.or_else(observe::moment)
    }

    /// In a trace, the line of the script that is running. If only built-in code is, it is the line
    /// that scheduled that.
    pub fn site(&self, ctx: &Ctx<'_>) -> Option<Site> {
        if !self.script.is_traced {
            return None;
        }
        let place = self.hook(ctx, "site", ()).inspect_err(|_| drop(ctx.catch())).ok().flatten();
        place.map(site_at).or_else(|| self.jobs.origin.borrow().site.clone())
    }

    /// Calls one of the functions that `js/main.js` exports.
    pub fn hook<'js, R: FromJs<'js>>(
        &self,
        ctx: &Ctx<'js>,
        name: &str,
        arguments: impl IntoArgs<'js>,
    ) -> Result<R> {
        let hooks = self.hooks.get().expect("the engine has booted").clone().restore(ctx)?;
        hooks.get::<_, Function<'js>>(name)?.call(arguments)
    }
}

/// Promise reactions and `queueMicrotask` callbacks share the engine's queue, as they do in V8.
impl DrainHook for Engine {
    fn has_job(&self) -> bool {
        self.jobs.skip_boundaries();
        !self.has_exited() && self.context.runtime().is_job_pending()
    }

    fn run_job(&self) {
        self.call_from(self.jobs.next_origin(), |ctx| self.jobs.run_next(ctx));
    }

    fn job_site(&self) -> Option<Site> {
        self.jobs.next_origin().site
    }

    fn job_queued(&self) -> Option<Moment> {
        self.jobs.queued()
    }

    fn drain_ended(&self) {
        self.pace.drain_ended();
        if self.rejected.take() {
            self.call(|ctx| self.hook(ctx, "reportRejections", ()));
        }
    }
}
