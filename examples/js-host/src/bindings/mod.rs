//! The `host` object of the built-in modules. `js/host.d.ts` describes it.

mod context;
mod files;
mod modules;
mod net;
mod process;
mod scheduling;

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::rc::{Rc, Weak};

use nodeloop::JoinHandle;
use nodeloop::observe::{Site, attribute};
use rquickjs::{Ctx, Function, IntoJs, Object, Persistent, Result, TypedArray, Undefined, Value};

use crate::engine::Engine;
use crate::jobs::Origin;
pub use modules::Imports;

/// Runs `js/main.js`, and returns what it exports.
pub fn boot<'js>(ctx: &Ctx<'js>, engine: &Rc<Engine>) -> Result<Object<'js>> {
    let host = Object::new(ctx.clone())?;
    let link = Link(Rc::downgrade(engine));
    scheduling::bind(&host, &link)?;
    context::bind(&host, &link)?;
    files::bind(&host, &link)?;
    net::bind(&host, &link)?;
    process::bind(&host, &link)?;
    modules::bind(&host, &link)?;

    let source = concat!("(function (module, host) {", include_str!("../../js/main.js"), "})");
    let main = modules::evaluate(ctx.clone(), source.into(), "js-host:main".into())?;
    let module = Object::new(ctx.clone())?;
    main.get::<Function<'js>>()?.call::<_, ()>((module.clone(), host))?;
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
    fn schedule<R>(
        &self,
        kind: &'static str,
        function: Function<'_>,
        start: impl FnOnce(Callback) -> R,
    ) -> R {
        let (ctx, engine) = (function.ctx().clone(), self.engine());
        let (function, number) =
            (Persistent::save(&ctx, function), engine.output.number_callback());
        let (frame, site) = (engine.jobs.origin.borrow().frame.clone(), engine.site(&ctx));
        let origin = Origin { frame, site: site.clone(), culprit: None };
        let callback = Callback { function, number, kind, origin, engine };
        attribute_to(kind, &site, || start(callback))
    }
}

/// Only a traced script has a `site`.
fn attribute_to<R>(kind: &'static str, site: &Option<Site>, schedule: impl FnOnce() -> R) -> R {
    match site {
        Some(site) => attribute(kind, || site.clone(), schedule),
        None => schedule(),
    }
}

/// A function of the script's that the loop is to call.
#[derive(Clone)]
struct Callback {
    function: Persistent<Function<'static>>,
    number: u64,
    /// What a trace calls it.
    kind: &'static str,
    origin: Origin,
    engine: Rc<Engine>,
}

impl Callback {
    fn call(&self) {
        self.call_with(|ctx| Undefined.into_js(ctx));
    }

    fn call_with(&self, argument: impl for<'js> FnOnce(&Ctx<'js>) -> Result<Value<'js>>) {
        self.engine.output.callback.set(self.number);
        self.engine.call_from(self.origin.clone(), |ctx| {
            self.function.clone().restore(ctx)?.call((argument(ctx)?,))
        });
    }

    /// Calls back where `operation` resumes.
    fn after<T: for<'js> IntoJs<'js>>(
        self,
        operation: impl Future<Output = io::Result<T>> + 'static,
    ) {
        self.spawn(async move |callback| {
            let result = operation.await;
            callback.call_with(|ctx| outcome(ctx, result));
        });
    }

    /// Runs `work` as a task. A trace puts all that it waits for down to the script's line.
    fn spawn(self, work: impl AsyncFnOnce(Callback) + 'static) -> JoinHandle<()> {
        let (kind, site) = (self.kind, self.origin.site.clone());
        nodeloop::spawn_eager(async move {
            let mut work = pin!(work(self));
            poll_fn(|cx| attribute_to(kind, &site, || work.as_mut().poll(cx))).await;
        })
    }
}

/// An object with the `value`, or the `error`.
fn outcome<'js>(ctx: &Ctx<'js>, result: io::Result<impl IntoJs<'js>>) -> Result<Value<'js>> {
    let object = Object::new(ctx.clone())?;
    match result {
        Ok(value) => object.set("value", value)?,
        Err(error) => {
            object.set("error", vec![format!("{:?}", error.kind()), error.to_string()])?
        }
    }
    Ok(object.into_value())
}

/// Becomes a `Uint8Array`.
struct Bytes(Vec<u8>);

impl Bytes {
    fn of(array: &TypedArray<'_, u8>) -> Vec<u8> {
        // SAFETY: no JavaScript runs before the bytes are copied.
        unsafe { array.as_bytes() }.unwrap_or_default().to_vec()
    }
}

impl<'js> IntoJs<'js> for Bytes {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        TypedArray::new(ctx.clone(), self.0).map(TypedArray::into_value)
    }
}
