//! Running main: `Loop::block_on`, and how a loop's ending reaches its caller.

use std::cell::Cell;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::process;
use std::task::{Poll, ready};

use crate::api::event_loop::Loop;
use crate::base::context::AsyncContext;
use crate::base::ids::{QueuedWake, TaskId};
use crate::base::panic::{Exited, Payload, STUCK_CODE, Stuck, raise};
use crate::base::platform::Instant;
use crate::base::role::Role;
use crate::base::site::Caller;
use crate::run::turn::{self, Mode};
use crate::run::{context, exit, guard, script, task, tokio};
use crate::state::{Core, current};

/// Keeps a flag set for as long as main exists.
struct Mark<'a>(&'a Cell<bool>);

impl<'a> Mark<'a> {
    fn set(flag: &'a Cell<bool>) -> Self {
        flag.set(true);
        Mark(flag)
    }
}

impl Drop for Mark<'_> {
    fn drop(&mut self) {
        self.0.set(false);
    }
}

/// The last defence of memory safety: main may borrow, so it must not outlive `block_on`.
struct MainIsGone<'a>(&'a Cell<bool>);

impl Drop for MainIsGone<'_> {
    fn drop(&mut self) {
        if self.0.get() {
            eprintln!("nodeloop has a bug: main was not dropped with its loop");
            process::abort();
        }
    }
}

impl Loop {
    /// Runs `main` as the body of a script, and then the loop until nothing holds it.
    ///
    /// # Panics
    /// If main is stuck: it waits, and nothing can wake it. On the process's main thread it waits for
    /// the other threads instead, and then ends the process with code 13.
    #[track_caller]
    pub fn block_on<F: Future>(self, main: F) -> F::Output {
        self.block_on_with_exit_code(main, |_| 0)
    }

    /// As [`block_on`](Loop::block_on), but if `exit_code` makes anything but 0 of main's output, the
    /// loop ends at once with that code.
    #[track_caller]
    pub fn block_on_with_exit_code<F: Future>(
        self,
        main: F,
        exit_code: fn(&F::Output) -> i32,
    ) -> F::Output {
        let (script, site) = (self.script, self.script.site.unwrap_or(Location::caller()));
        let (mut output, on_loop) = (None, Cell::new(false));
        let check = MainIsGone(&on_loop);
        // Bound last, so that unwinding also ends the loop first.
        let this = self;
        let (mut main, mark, place) = (Box::pin(main), Mark::set(&on_loop), &mut output);
        let mut main = Some(poll_fn(move |cx| {
            let (core, _dropped_with_main) = (current(), &mark);
            core.ending.deserted_since.set(None);
            let poll = catch_unwind(AssertUnwindSafe(|| main.as_mut().poll(cx)));
            match poll.map(|poll| poll.map(|value| exit_code(place.insert(value)))) {
                Ok(poll) => after_return(core, ready!(poll), script.is_unstoppable),
                Err(payload) => guard::fail(core, payload),
            }
            Poll::Ready(())
        }));
        let ending = this.run_main(site, &mut |core| {
            let main = main.take().expect("main is started once");
            // SAFETY: `this` is dropped in this function, on every path, and that tears the loop
            // down, which drops every task. `check` makes sure of it.
            let (task, id, first_poll) = unsafe { task::add(core, main, site) };
            task.detach();
            (id, first_poll)
        });
        drop((main, this, check));
        if let Err(payload) = ending {
            report_failure(script.role, payload);
        }
        let has_failed = output.as_ref().is_some_and(|output| exit_code(output) != 0);
        finish(script.role, output, has_failed)
    }

    /// Runs the whole life of the loop. `add_main` makes main's task.
    ///
    /// It is all one visit to tokio's `block_on`, as under tokio's attribute. So main can hold an `enter`
    /// guard across an `.await`, provided that it is also dropped in there.
    #[track_caller]
    fn run_main(
        &self,
        site: Caller,
        add_main: &mut dyn FnMut(&Core) -> (TaskId, QueuedWake),
    ) -> Result<Option<()>, Payload> {
        self.try_drive(|core| {
            let (role, mut main) = (self.script.role, None);
            // Any thread may have a handle of a hosted runtime, and expect it to be served.
            let is_shared = core.tokio.is_hosted() && role == Role::Library;
            core.ending.parks_main.set(role.owns_the_process() || is_shared);
            tokio::insist_on_own_runtime(core);
            tokio::block_on(
                core,
                #[inline(always)]
                async {
                    script::run(core, site, self.script.is_module, &mut || {
                        let (id, first_poll) = add_main(core);
                        core.tasks.mark_main(*main.insert(id));
                        task::run_wake(core, first_poll);
                    });
                    // A callback that has no context must not see that of `block_on`'s caller.
                    let empty = AsyncContext::default();
                    let _outside = context::enter(core, &empty);
                    while turn::run(core, Mode::Default).await {}
                    exit::wind_up(core, 0);
                    main.into_iter().for_each(|id| task::abort(core, id));
                },
            );
        })
    }
}

/// Main has returned an output that stands for `code`.
fn after_return(core: &Core, code: i32, is_unstoppable: Option<fn() -> bool>) {
    core.ending.quiet_since.set(None);
    if code != 0 {
        guard::halt(core, code);
    } else if is_unstoppable.is_some_and(|ask| ask()) {
        core.ending.unstoppable_since.set(Some(Instant::now()));
        core.ending.is_timing.set(true);
    }
}

#[track_caller]
fn report_failure(role: Role, payload: Payload) -> ! {
    let Stuck(message) = *payload.downcast().unwrap_or_else(|payload| raise(payload));
    if role.owns_the_process() {
        eprintln!("error: {message}");
        process::exit(STUCK_CODE);
    }
    panic!("{message}")
}

/// Returns main's output, unless the loop's exit code calls for something else.
#[track_caller]
fn finish<T>(role: Role, output: Option<T>, has_failed: bool) -> T {
    let ending = &current().ending;
    let (code, has_exited) = (ending.exit_code.get(), ending.has_exited.get());
    let Some(output) = output else {
        match role {
            Role::Explored if has_exited => raise(Box::new(Exited)),
            _ if has_exited => panic!(
                "the test called `exit({code})` before its body had returned: return instead, or run \
                 the program in a process of its own"
            ),
            _ => panic!("the loop was ended before main returned: use a `Loop` with `host::end`"),
        }
    };
    match role {
        _ if code == 0 || has_failed => output,
        Role::Test | Role::Recorded if has_exited => panic!("the test has called `exit({code})`"),
        Role::Test => panic!("the test has called `set_exit_code({code})`"),
        Role::Program => {
            drop(output);
            process::exit(code)
        }
        _ => output,
    }
}
