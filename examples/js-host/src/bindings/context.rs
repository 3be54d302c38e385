//! What `js/context.js` needs to follow the script's jobs, as `jobs.rs` explains.

use rquickjs::convert::List;
use rquickjs::function::Func;
use rquickjs::promise::PromiseState;
use rquickjs::{Ctx, Error, Function, Object, Persistent, Promise, Result, Value};

use super::Link;
use crate::engine::site_at;

pub fn bind<'js>(host: &Object<'js>, link: &Link) -> Result<()> {
    host.set("isTraced", link.engine().script.is_traced)?;
    let l = link.clone();
    host.set("followJobs", Func::from(move || l.engine().jobs.are_followed.set(true)))?;

    let l = link.clone();
    let frame = move |ctx: Ctx<'js>| {
        l.engine().jobs.origin.borrow().frame.clone().map(|it| it.restore(&ctx)).transpose()
    };
    host.set("frame", Func::from(frame))?;
    let l = link.clone();
    let set_frame = move |ctx: Ctx<'js>, frame: Value<'js>| {
        let engine = l.engine();
        engine.jobs.add_boundary(&ctx)?;
        engine.jobs.origin.borrow_mut().frame = Some(Persistent::save(&ctx, frame));
        Ok::<_, Error>(())
    };
    host.set("setFrame", Func::from(set_frame))?;

    let l = link.clone();
    let announce = move |ctx: Ctx<'js>, kind: String, frame: Value<'js>, place: Option<_>| {
        let engine = l.engine();
        engine.jobs.was_announcer.set(true);
        engine.jobs.origin.borrow_mut().frame = Some(Persistent::save(&ctx, frame));
        engine.jobs.name(&kind, place.map(site_at));
    };
    host.set("announce", Func::from(announce))?;
    let l = link.clone();
    host.set("jobKind", Func::from(move || l.engine().jobs.kind.get()))?;
    let l = link.clone();
    let job_place = move || {
        let site = l.engine().jobs.origin.borrow().site.clone()?;
        Some(List((site.file.to_string(), site.line)))
    };
    host.set("jobPlace", Func::from(job_place))?;
    let l = link.clone();
    host.set("nameJob", Func::from(move |kind: String| l.engine().jobs.name(&kind, None)))?;

    let l = link.clone();
    let culprit = move |ctx: Ctx<'js>| {
        let (link, culprit, site) = (l.clone(), l.engine().speaker(), l.engine().site(&ctx));
        Function::new(ctx, move || {
            let engine = link.engine();
            let mut origin = engine.jobs.origin.borrow_mut();
            (origin.culprit, origin.site) = (culprit, site.clone());
        })
    };
    host.set("culprit", Func::from(culprit))?;
    host.set("promiseResult", Func::from(promise_result))
}

fn promise_result<'js>(ctx: Ctx<'js>, promise: Promise<'js>) -> Result<Option<Object<'js>>> {
    let Some(result) = promise.result::<Value<'js>>() else { return Ok(None) };
    let object = Object::new(ctx.clone())?;
    // rquickjs throws the reason of a rejection.
    object.set("value", result.unwrap_or_else(|_| ctx.catch()))?;
    object.set("isRejected", promise.state() == PromiseState::Rejected)?;
    Ok(Some(object))
}
