//! Ticks, timers, immediates and messages.

use nodeloop::{Phase, TimerHandle, js_delay};
use rquickjs::function::Func;
use rquickjs::{Ctx, Error, Object, Result};

use super::{Callback, Link};
use crate::ports;

pub fn bind<'js>(host: &Object<'js>, link: &Link) -> Result<()> {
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
    host.set("setImmediate", Func::from(set_immediate))?;

    let l = link.clone();
    let post = move |port, f| l.schedule("postMessage", f, |f| ports::post(port, move || f.call()));
    host.set("openPort", Func::from(ports::open))?;
    host.set("post", Func::from(post))?;

    let l = link.clone();
    let close =
        move |f| l.schedule("close", f, |f| nodeloop::queue_in(Phase::Close, move || f.call()));
    host.set("closeSoon", Func::from(close))
}

fn timer_object(ctx: Ctx<'_>, handle: TimerHandle) -> Result<Object<'_>> {
    let (object, [a, b, c]) = (Object::new(ctx)?, [handle.clone(), handle.clone(), handle]);
    object.set("clear", Func::from(move || a.clear()))?;
    object.set("setRef", Func::from(move |on| b.set_ref(on)))?;
    object.set("refresh", Func::from(move || c.refresh()))?;
    Ok(object)
}
