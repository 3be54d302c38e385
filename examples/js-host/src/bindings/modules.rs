//! Finding and compiling modules. `js/resolve.js` decides which, and `js/modules.js` how.

use std::path::Path;
use std::rc::Weak;

use rquickjs::context::EvalOptions;
use rquickjs::function::Func;
use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::{Ctx, Exception, Module, Object, Promise, Result, Value};

use super::Link;
use crate::engine::Engine;
use crate::instrument::Rewritten;

macro_rules! built_in {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../js/", $name, ".js")))),*] };
}

const BUILT_IN: &[(&str, &str)] = built_in! {
    "abort" "assert" "async-hooks" "buffer" "clone" "console" "context" "crypto" "diagnose" "errors"
    "event-target" "event-waits" "events" "fs" "inspect" "messages" "missing" "modules" "net" "node-api"
    "path" "process" "read-stream" "require-esm" "resolve" "resources" "stack" "stream" "string-decoder" "timers" "timers-promises"
    "util"
};

pub fn bind<'js>(host: &Object<'js>, link: &Link) -> Result<()> {
    let built_in =
        |name: String| BUILT_IN.iter().find(|entry| entry.0 == name).map(|entry| entry.1);
    host.set("builtInSource", Func::from(built_in))?;
    let l = link.clone();
    let instrument = move |file, head: String, source: String, tail: String| {
        let rewritten = Rewritten::new(&head, &source, &tail);
        let text = rewritten.text.clone();
        l.engine().sources.borrow_mut().insert(file, rewritten);
        text
    };
    host.set("instrument", Func::from(instrument))?;
    let l = link.clone();
    let column = move |file: String, line: f64, column: f64| {
        l.engine().sources.borrow().get(&file)?.column(line as usize, column as usize)
    };
    host.set("column", Func::from(column))?;
    host.set("evaluate", Func::from(evaluate))?;
    host.set("runModule", Func::from(run_module))?;

    let l = link.clone();
    let find_file = move |folder: String, name: String| {
        let path = l.engine().disk.find_file(&Path::new(&folder).join(name));
        path.map(|path| path.to_string_lossy().into_owned())
    };
    host.set("findFile", Func::from(find_file))?;
    let parent = |path: String| Some(Path::new(&path).parent()?.to_string_lossy().into_owned());
    host.set("parent", Func::from(parent))
}

/// Runs a script in sloppy mode, and returns its value.
pub fn evaluate(ctx: Ctx<'_>, source: String, file: String) -> Result<Value<'_>> {
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(file);
    ctx.eval_with_options(source, options)
}

/// `description` has the `source` and the `meta` of an ES module.
fn declare<'js>(ctx: &Ctx<'js>, name: &str, description: &Object<'js>) -> Result<Module<'js>> {
    let module = Module::declare(ctx.clone(), name, description.get::<_, String>("source")?)?;
    for field in description.get::<_, Object<'js>>("meta")?.props::<String, Value<'js>>() {
        field.and_then(|(name, value)| module.meta()?.set(name, value))?;
    }
    Ok(module)
}

fn run_module<'js>(ctx: Ctx<'js>, name: String, description: Object<'js>) -> Result<Promise<'js>> {
    Ok(declare(&ctx, &name, &description)?.eval()?.1)
}

/// Answers the engine's questions about `import`.
pub struct Imports(pub Weak<Engine>);

impl Imports {
    fn engine(&self, ctx: &Ctx<'_>) -> Result<std::rc::Rc<Engine>> {
        self.0.upgrade().ok_or_else(|| Exception::throw_internal(ctx, "the engine has ended"))
    }
}

impl Resolver for Imports {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        base: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        self.engine(ctx)?.hook(ctx, "resolveImport", (base, name))
    }
}

impl Loader for Imports {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js>> {
        declare(ctx, name, &self.engine(ctx)?.hook(ctx, "describeImport", (name,))?)
    }
}
