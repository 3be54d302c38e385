//! In every crate, imports go one way: down its layers, and never in a circle.
//!
//! It reads the source as text. A module imports another if it names one of its items by a path, also
//! through a re-export, or calls a method that the other has added to a type from elsewhere.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Each crate's folder, and its layers from the bottom up. What is in no layer is above them all.
const CRATES: [(&str, &[&str]); 5] = [
    ("src", &["base", "state", "run", "api"]),
    ("macros/src", &[]),
    ("../io/src", &["sys", "op", "chance", "pool", "reactor", "stream"]),
    ("../timers/src", &[]),
    ("../src", &[]),
];

/// The names that the code gives to values of a type, by which a call of its method is recognised.
const RECEIVERS: [(&str, &str); 3] = [("OpId", "id"), ("LoopId", "home"), ("Pass", "pass")];

struct Module {
    /// Its code on one line, with no comments, tests or re-exports.
    code: String,
    /// The paths of its `pub use` items.
    exports: Vec<String>,
}

/// By their paths, such as `crate::run::turn`.
type Modules = BTreeMap<String, Module>;
type Imports = BTreeMap<String, BTreeSet<String>>;

fn read_modules(folder: &Path, parent: &str, all: &mut Modules) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = match path.file_stem().unwrap().to_str().unwrap() {
            "mod" | "lib" => parent.to_owned(),
            name => format!("{parent}::{name}"),
        };
        if path.is_dir() {
            read_modules(&path, &name, all);
        } else if path.extension().is_some_and(|it| it == "rs") {
            all.insert(name, parse(&fs::read_to_string(&path).unwrap()));
        }
    }
}

fn parse(text: &str) -> Module {
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    let lines: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
    let text =
        lines.join(" ").replace("pub(crate) use", "pub use").replace("pub(super) use", "pub use");
    let mut pieces = text.split("pub use ");
    let mut module = Module { code: pieces.next().unwrap().to_owned(), exports: Vec::new() };
    for (export, rest) in pieces.map(|piece| piece.split_once(';').unwrap()) {
        module.exports.extend(expand(export).0);
        module.code += rest;
    }
    module
}

fn is_in_a_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The paths at the start of `text`, and the rest. `a::{b, c::{d}}` gives `a::b` and `a::c::d`.
fn expand(text: &str) -> (Vec<String>, &str) {
    let end = text.find(|c| !is_in_a_name(c) && !":*".contains(c)).unwrap_or(text.len());
    let (prefix, rest) = text.split_at(end);
    let Some(mut rest) = rest.strip_prefix('{') else { return (vec![prefix.to_owned()], rest) };
    let mut paths = Vec::new();
    while !rest.trim_start().starts_with('}') {
        let (items, after) = expand(rest.trim_start());
        paths.extend(items.iter().map(|item| format!("{prefix}{item}")));
        rest = after[after.find([',', '}']).unwrap()..].trim_start_matches(',');
    }
    (paths, &rest.trim_start()[1..])
}

/// The places in `code` where `word` begins a name.
fn find_word<'a>(code: &'a str, word: &'a str) -> impl Iterator<Item = usize> + 'a {
    let begins_a_name = |at: &usize| !code[..*at].ends_with(|c| is_in_a_name(c) || c == ':');
    code.match_indices(word).map(|(at, _)| at).filter(begins_a_name)
}

/// The module that defines what `path` names in module `from`. `None` if that is in another crate.
fn resolve(modules: &Modules, from: &str, path: &str) -> Option<String> {
    let (name, rest) = path.split_once("::").unwrap_or((path, ""));
    let child = format!("{from}::{name}");
    match name {
        "" | "self" | "*" => return Some(from.to_owned()),
        "crate" => return resolve(modules, "crate", rest),
        "super" => return resolve(modules, from.rsplit_once("::")?.0, rest),
        _ if modules.contains_key(&child) => return resolve(modules, &child, rest),
        _ => {}
    }
    let module = &modules[from];
    let definitions = ["fn", "struct", "enum", "trait", "type", "const", "static", "macro_rules!"];
    let defines = |keyword| {
        let words = format!("{keyword} {name}");
        find_word(&module.code, &words)
            .any(|at| !module.code[at + words.len()..].starts_with(is_in_a_name))
    };
    if definitions.into_iter().any(defines) {
        return Some(from.to_owned());
    }
    let export =
        |ending: &str| module.exports.iter().find(|it| it.ends_with(&format!("::{ending}")));
    match export(name) {
        Some(export) => resolve(modules, from, &format!("{export}::{rest}")),
        None => resolve(modules, from, &export("*")?.replace('*', path)),
    }
}

/// The modules that `name` imports by a path.
fn imported_by_path(modules: &Modules, name: &str) -> BTreeSet<String> {
    let code = &modules[name].code;
    let paths_from = |start: &str| -> Vec<String> {
        find_word(code, &format!("{start}::")).flat_map(|at| expand(&code[at..]).0).collect()
    };
    let mut paths = [paths_from("crate"), paths_from("super")].concat();
    // After `use crate::run`, and in a folder's own `mod.rs`, a path can begin with another module.
    let mut known: Vec<String> =
        paths.iter().map(|it| it.trim_end_matches("::self").into()).collect();
    known.extend(
        modules.keys().filter(|it| it.rsplit_once("::").is_some_and(|it| it.0 == name)).cloned(),
    );
    for (prefix, last) in known.iter().filter_map(|path| path.rsplit_once("::")) {
        paths.extend(paths_from(last).iter().map(|path| format!("{prefix}::{path}")));
    }
    paths.iter().filter_map(|path| resolve(modules, name, path)).collect()
}

/// Whether `code` calls a method that `other` has added to a type of [`RECEIVERS`].
fn calls_added_method(code: &str, other: &str) -> bool {
    RECEIVERS.iter().any(|(ty, receiver)| {
        let Some((_, block)) = other.split_once(&format!("impl {ty}")) else { return false };
        // On one line, only the block's own closing brace has no indentation before it.
        let block = block.split("} }").next().unwrap();
        block.split("pub fn ").skip(1).any(|rest| {
            let method = rest.split(|c| !is_in_a_name(c)).next().unwrap();
            let calls = [format!("{receiver}.{method}("), format!("{ty}::{method}(")];
            let is_chained = |at: usize| {
                code[at..]
                    .split_once(')')
                    .is_some_and(|it| it.1.starts_with(&format!(".{method}(")))
            };
            calls.iter().any(|call| find_word(code, call).next().is_some())
                || find_word(code, &format!("{ty}::")).any(is_chained)
        })
    })
}

fn imports(folder: &str) -> Imports {
    let mut modules = Modules::new();
    read_modules(Path::new(folder), "crate", &mut modules);
    let of_module = |(name, module): (&String, &Module)| {
        let mut imports = imported_by_path(&modules, name);
        let adders =
            modules.iter().filter(|(_, other)| calls_added_method(&module.code, &other.code));
        imports.extend(adders.map(|(other, _)| other.clone()));
        imports.remove(name);
        (name.clone(), imports)
    };
    modules.iter().map(of_module).collect()
}

#[test]
fn imports_are_found_in_each_form() {
    for (folder, module, import) in [
        ("src", "run::turn", "run::poll"),
        ("src", "api::source::completion", "api::source::home"),
        ("../io/src", "fs::job", "fs::journal"),
        ("../io/src", "fs::job", "pool::blocking"),
        ("../io/src", "signal", "signal::hub"),
    ] {
        let found = &imports(folder)[&format!("crate::{module}")];
        assert!(found.contains(&format!("crate::{import}")), "{module} imports only {found:?}");
    }
}

#[test]
fn no_import_goes_up() {
    let mut upward = Vec::new();
    for (folder, layers) in CRATES {
        let level = |module: &str| {
            layers
                .iter()
                .position(|it| module.split("::").nth(1) == Some(it))
                .unwrap_or(layers.len())
        };
        for (module, imports) in imports(folder) {
            let above = imports.iter().filter(|import| level(import) > level(&module));
            upward.extend(above.map(|import| format!("{folder}: {module} imports {import}")));
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn no_imports_form_a_circle() {
    let mut circles = BTreeMap::new();
    for (folder, _) in CRATES {
        // A module is in no circle if it imports none of those that are left, or none of them imports it.
        let mut left = imports(folder);
        let is_outside = |name: &String, left: &Imports| {
            left[name].iter().all(|import| !left.contains_key(import))
                || left.values().all(|imports| !imports.contains(name))
        };
        while let Some(name) = left.keys().find(|name| is_outside(name, &left)).cloned() {
            left.remove(&name);
        }
        for (name, imports) in &left {
            let within: Vec<_> = imports.iter().filter(|it| left.contains_key(*it)).collect();
            circles.insert(format!("{folder}: {name}"), format!("{within:?}"));
        }
    }
    assert!(circles.is_empty(), "these import each other: {circles:#?}");
}
