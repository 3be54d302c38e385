//! The `host` object of the built-in modules. `js/host.d.ts` describes it.

use std::io::{self, Write};
use std::path::Path;
use std::rc::{Rc, Weak};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use nodeloop::observe::attribute;
use nodeloop::testing::busy_wait;
use nodeloop::{TimerHandle, fs, js_delay, now, trace};
use rquickjs::context::EvalOptions;
use rquickjs::function::Func;
use rquickjs::{
    Ctx, Error, Exception, Function, IntoJs, Object, Persistent, Result, TypedArray, Undefined,
    Value,
};

use crate::engine::Engine;

const BUILT_IN: [(&str, &str); 10] = [
    ("abort", include_str!("../js/abort.js")),
    ("assert", include_str!("../js/assert.js")),
    ("errors", include_str!("../js/errors.js")),
    ("events", include_str!("../js/events.js")),
    ("fs", include_str!("../js/fs.js")),
    ("modules", include_str!("../js/modules.js")),
    ("process", include_str!("../js/process.js")),
    ("timers", include_str!("../js/timers.js")),
    ("timers-promises", include_str!("../js/timers-promises.js")),
    ("util", include_str!("../js/util.js")),
];

/// A script that reads the clock more often than this in one callback is waiting for it to move.
const PATIENCE: u32 = 1000;

/// Runs `js/main.js`, and returns what it exports.
pub fn boot<'js>(ctx: &Ctx<'js>, engine: &Rc<Engine>) -> Result<Object<'js>> {
    let host = Object::new(ctx.clone())?;
    let link = Link(Rc::downgrade(engine));
    bind_scheduling(&host, &link)?;
    bind_files(&host, &link)?;
    bind_process(&host, &link)?;
    bind_modules(&host)?;

    let module = Object::new(ctx.clone())?;
    let main = compile(
        ctx.clone(),
        "module, host".into(),
        include_str!("../js/main.js").into(),
        "js-host:main".into(),
    )?;
    main.call::<_, ()>((module.clone(), host))?;
    module.get("exports")
}

/// A function's way to the engine that owns it.
#[derive(Clone)]
struct Link(Weak<Engine>);

impl Link {
    fn engine(&self) -> Rc<Engine> {
        self.0.upgrade().expect("JavaScript runs only while its engine lives")
    }

    /// Gives `start` a callback for the loop, and has traces put that down to the script's line.
    fn schedule<'js, R>(
        &self,
        kind: &'static str,
        function: Function<'js>,
        start: impl FnOnce(Callback) -> R,
    ) -> R {
        let (ctx, engine) = (function.ctx().clone(), self.engine());
        let callback =
            Callback { function: Persistent::save(&ctx, function), engine: engine.clone() };
        attribute(kind, || engine.site(&ctx), || start(callback))
    }
}

struct Callback {
    function: Persistent<Function<'static>>,
    engine: Rc<Engine>,
}

impl Callback {
    fn call(&self) {
        self.call_with(|ctx| Undefined.into_js(ctx));
    }

    fn call_with(&self, argument: impl for<'js> FnOnce(&Ctx<'js>) -> Result<Value<'js>>) {
        self.engine.call(|ctx| self.function.clone().restore(ctx)?.call((argument(ctx)?,)));
    }
}

fn bind_scheduling<'js>(host: &Object<'js>, link: &Link) -> Result<()> {
    let l = link.clone();
    let next_tick = move |f| l.schedule("nextTick", f, |f| nodeloop::queue_tick(move || f.call()));
    host.set("nextTick", Func::from(next_tick))?;

    let l = link.clone();
    let set_timeout = move |ctx: Ctx<'js>, f, delay| {
        let start = |f: Callback| nodeloop::set_timeout(js_delay(delay), move || f.call());
        timer_object(ctx, l.schedule("setTimeout", f, start))
    };
    host.set("setTimeout", Func::from(set_timeout))?;

    let l = link.clone();
    let set_interval = move |ctx: Ctx<'js>, f, period| {
        let start = |f: Callback| nodeloop::set_interval(js_delay(period), move || f.call());
        timer_object(ctx, l.schedule("setInterval", f, start))
    };
    host.set("setInterval", Func::from(set_interval))?;

    let l = link.clone();
    let set_immediate = move |ctx: Ctx<'js>, f| {
        let handle = l.schedule("setImmediate", f, |f| nodeloop::set_immediate(move || f.call()));
        let (object, [a, b, c]) = (Object::new(ctx)?, [handle.clone(), handle.clone(), handle]);
        object.set("clear", Func::from(move || a.clear()))?;
        object.set("setRef", Func::from(move |on| b.set_ref(on)))?;
        object.set("hasRef", Func::from(move || c.has_ref()))?;
        Ok::<_, Error>(object)
    };
    host.set("setImmediate", Func::from(set_immediate))
}

fn timer_object(ctx: Ctx<'_>, handle: TimerHandle) -> Result<Object<'_>> {
    let (object, [a, b, c]) = (Object::new(ctx)?, [handle.clone(), handle.clone(), handle]);
    object.set("clear", Func::from(move || a.clear()))?;
    object.set("setRef", Func::from(move |on| b.set_ref(on)))?;
    object.set("refresh", Func::from(move || c.refresh()))?;
    Ok(object)
}

fn bind_files<'js>(host: &Object<'js>, link: &Link) -> Result<()> {
    let l = link.clone();
    let read_file = move |path: String, f| {
        l.schedule("fs.readFile", f, |f| {
            deliver(fs::read(path), f, |object, bytes| {
                object.set("bytes", TypedArray::new(object.ctx().clone(), bytes)?)
            });
        });
    };
    host.set("readFile", Func::from(read_file))?;

    let l = link.clone();
    let stat = move |path: String, f| {
        l.schedule("fs.stat", f, |f| {
            deliver(fs::metadata(path), f, |object, metadata| {
                object.set("size", metadata.len())?;
                object.set("mtimeMs", metadata.modified().map_or(f64::NAN, millis_since_1970))?;
                object.set("isFile", metadata.is_file())?;
                object.set("isDirectory", metadata.is_dir())
            });
        });
    };
    host.set("stat", Func::from(stat))?;

    let decode = |bytes: TypedArray<'js, u8>| {
        String::from_utf8_lossy(bytes.as_bytes().unwrap_or_default()).into_owned()
    };
    host.set("decode", Func::from(decode))
}

/// Calls back in the poll phase, with an object that has the result's fields or the error's.
fn deliver<T: 'static>(
    operation: fs::Operation<T>,
    callback: Callback,
    describe: fn(&Object<'_>, T) -> Result<()>,
) {
    nodeloop::spawn_eager(async move {
        let result = operation.await;
        callback.call_with(|ctx| {
            let object = Object::new(ctx.clone())?;
            match result {
                Ok(value) => describe(&object, value)?,
                Err(error) => object
                    .set("error", [format!("{:?}", error.kind()), error.to_string()].to_vec())?,
            }
            Ok(object.into_value())
        });
    });
}

fn millis_since_1970(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).map_or(0.0, |since| since.as_secs_f64() * 1000.0)
}

fn bind_process<'js>(host: &Object<'js>, link: &Link) -> Result<()> {
    let script = link.engine().script.clone();
    host.set("argv", script.argv)?;
    host.set("virtualEpoch", script.virtual_epoch.map(millis_since_1970))?;

    let l = link.clone();
    host.set("exit", Func::from(move |code| l.engine().exit(code)))?;
    let l = link.clone();
    let throw = move |ctx: Ctx<'js>, reason| l.engine().throw(&ctx, reason, true);
    host.set("throwRejection", Func::from(throw))?;
    let l = link.clone();
    host.set(
        "print",
        Func::from(move |line: String, is_error| print(&l.engine(), &line, is_error)),
    )?;
    let l = link.clone();
    host.set("now", Func::from(move || read_clock(&l.engine())))
}

fn print(engine: &Engine, line: &str, is_error: bool) {
    match &engine.log {
        _ if engine.has_exited() => {}
        Some(log) => log.push(line),
        None => {
            trace::note(line);
            let out: &mut dyn Write = if is_error { &mut io::stderr() } else { &mut io::stdout() };
            if writeln!(out, "{line}").is_err() {
                engine.exit(1);
            }
        }
    }
}

/// The milliseconds since the start.
fn read_clock(engine: &Engine) -> f64 {
    engine.clock_reads.set(engine.clock_reads.get().saturating_add(1));
    if engine.script.virtual_epoch.is_some() && engine.clock_reads.get() > PATIENCE {
        busy_wait(Duration::from_millis(1));
    }
    (now() - engine.began).as_nanos() as f64 / 1e6
}

fn bind_modules<'js>(host: &Object<'js>) -> Result<()> {
    let built_in =
        |name: String| BUILT_IN.iter().find(|entry| entry.0 == name).map(|entry| entry.1);
    host.set("builtInSource", Func::from(built_in))?;
    host.set("compile", Func::from(compile))?;

    let find_file = |folder: String, name: String| {
        let path = Path::new(&folder).join(name).canonicalize().ok().filter(|path| path.is_file());
        path.map(|path| path.to_string_lossy().into_owned())
    };
    host.set("findFile", Func::from(find_file))?;
    let parent = |path: String| Some(Path::new(&path).parent()?.to_string_lossy().into_owned());
    host.set("parent", Func::from(parent))?;

    let read_source = |ctx: Ctx<'js>, path: String| match std::fs::read(&path) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(error) => {
            Err(Exception::throw_message(&ctx, &format!("Cannot read '{path}': {error}")))
        }
    };
    host.set("readSource", Func::from(read_source))
}

/// Makes a function of a module's source. The first line stays the first.
fn compile(ctx: Ctx<'_>, parameters: String, source: String, file: String) -> Result<Function<'_>> {
    if source.contains('\0') {
        let message = format!("'{file}' has a NUL character: save it as UTF-8 text");
        return Err(Exception::throw_syntax(&ctx, &message));
    }
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(file);
    ctx.eval_with_options(format!("(function ({parameters}) {{ {source}\n}})"), options)
}
