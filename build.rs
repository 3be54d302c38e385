//! Copies the manual for rustdoc, which cannot follow the links between files that its pages have.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=docs");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    for entry in fs::read_dir("docs")? {
        let entry = entry?;
        if entry.path().extension().is_some_and(|extension| extension == "md") {
            fs::write(out.join(entry.file_name()), relink(&fs::read_to_string(entry.path())?))?;
        }
    }
    Ok(())
}

/// Points each link to another page at that page's module. A picture, or a link to some other file of
/// the repository, becomes its text and that file's path.
fn relink(mut page: &str) -> String {
    let mut done = String::new();
    while let Some((before, rest)) = page.split_once("](") {
        let (before, text) = before.rsplit_once('[').expect("a link has a text");
        let (target, after) = rest.split_once(')').expect("a link has a target");
        done += before.strip_suffix('!').unwrap_or(before);
        done += &match target.split_once(".md") {
            _ if target.starts_with('#') || target.contains("://") => format!("[{text}]({target})"),
            Some((name, anchor)) if !name.contains('/') => {
                format!("[{text}](crate::manual::{}{anchor})", name.replace('-', "_"))
            }
            _ => {
                let path = target.strip_prefix("../").map_or(format!("docs/{target}"), Into::into);
                format!("{text} (`{path}` in the repository)")
            }
        };
        page = after;
    }
    done + page
}
