//! Files, and other work for the pool.

use std::collections::BTreeSet;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use nodeloop::{fs, sleep, spawn_blocking};
use ring::pbkdf2;
use rquickjs::function::Func;
use rquickjs::{Ctx, Function, IntoJs, Object, Result, TypedArray, Value};

use super::process::millis_since_1970;
use super::{Bytes, Link, outcome};
use crate::disk::{Disk, Place, Use};

/// What Node takes for one iteration of PBKDF2, about.
const ITERATION: Duration = Duration::from_nanos(400);

enum Reply {
    Nothing,
    Bytes(Vec<u8>),
    Names(Vec<String>),
    Metadata(fs::Metadata),
}

impl<'js> IntoJs<'js> for Reply {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        match self {
            Reply::Nothing => ().into_js(ctx),
            Reply::Bytes(bytes) => Bytes(bytes).into_js(ctx),
            Reply::Names(names) => names.into_js(ctx),
            Reply::Metadata(metadata) => {
                let object = Object::new(ctx.clone())?;
                object.set("size", metadata.len())?;
                object.set("mtimeMs", metadata.modified().map_or(f64::NAN, millis_since_1970))?;
                object.set("isFile", metadata.is_file())?;
                object.set("isDirectory", metadata.is_dir())?;
                Ok(object.into_value())
            }
        }
    }
}

/// The `FileRequest` of `host.d.ts`.
struct Request {
    action: String,
    place: io::Result<Place>,
    bytes: Vec<u8>,
    start: u64,
    length: u64,
}

impl Request {
    fn read(object: &Object<'_>, disk: &Disk) -> Result<Self> {
        let number = |name| object.get(name).map(Option::unwrap_or_default);
        let (action, path): (String, String) = (object.get("action")?, object.get("path")?);
        let purpose = match action.as_str() {
            "read" | "chunk" | "stat" | "nothing" => Use::Read,
            "readdir" => Use::List,
            "write" | "append" | "mkdirs" => Use::Write,
            _ => Use::Name,
        };
        Ok(Request {
            action,
            place: disk.locate(Path::new(&path), purpose),
            bytes: object.get::<_, Option<_>>("bytes")?.as_ref().map_or(Vec::new(), Bytes::of),
            start: number("start")?,
            length: number("length")?,
        })
    }

    fn perform(self) -> io::Result<Reply> {
        let Request { action, place, bytes, start, length } = self;
        let Place { path, other_names } = place?;
        match action.as_str() {
            "read" => return std::fs::read(path).map(Reply::Bytes),
            "stat" => return std::fs::metadata(path).map(Reply::Metadata),
            "readdir" => {
                let mut names = BTreeSet::from_iter(other_names);
                for entry in std::fs::read_dir(path)? {
                    names.insert(entry?.file_name().to_string_lossy().into());
                }
                return Ok(Reply::Names(names.into_iter().collect()));
            }
            "chunk" => {
                let (mut file, mut bytes) = (std::fs::File::open(path)?, bytes);
                file.seek(SeekFrom::Start(start))?;
                return file.take(length).read_to_end(&mut bytes).map(|_| Reply::Bytes(bytes));
            }
            "write" => std::fs::write(path, bytes),
            "append" => {
                std::fs::File::options().append(true).create(true).open(path)?.write_all(&bytes)
            }
            "create" => std::fs::File::create_new(path)?.write_all(&bytes),
            "unlink" => std::fs::remove_file(path),
            "mkdir" => std::fs::create_dir(path),
            "mkdirs" => std::fs::create_dir_all(path),
            _ => Ok(()),
        }
        .map(|()| Reply::Nothing)
    }
}

pub fn bind<'js>(host: &Object<'js>, link: &Link) -> Result<()> {
    let l = link.clone();
    let file = move |request: Object<'js>, f| {
        let request = Request::read(&request, &l.engine().disk)?;
        let path = request.place.as_ref().ok().map(|place| place.path.clone());
        // A whole file takes Node several steps, which `fs` knows of.
        match (request.action.as_str(), path) {
            ("read", Some(path)) => {
                l.schedule("fs.readFile", f, |f| f.after(async { fs::read(path).await.map(Bytes) }))
            }
            ("write", Some(path)) => {
                l.schedule("fs.writeFile", f, |f| f.after(fs::write(path, request.bytes)))
            }
            ("stat", Some(path)) => l.schedule("fs.stat", f, |f| {
                f.after(async { fs::metadata(path).await.map(Reply::Metadata) })
            }),
            _ => l.schedule("fs", f, |f| f.after(spawn_blocking(|| request.perform()))),
        }
        Ok::<_, rquickjs::Error>(())
    };
    host.set("file", Func::from(file))?;
    let l = link.clone();
    let file_sync = move |ctx: Ctx<'js>, request: Object<'js>| {
        outcome(&ctx, Request::read(&request, &l.engine().disk)?.perform())
    };
    host.set("fileSync", Func::from(file_sync))?;

    let l = link.clone();
    let pbkdf2 = move |request: Object<'js>, f: Option<Function<'js>>| {
        let (derive, takes) = derivation(&request)?;
        // The virtual clock gives a job no time, but a script counts on this one being slow.
        let takes = l.engine().script.virtual_epoch.map(|_| takes);
        let Some(f) = f else {
            takes.into_iter().for_each(nodeloop::testing::busy_wait);
            return Ok(Some(derive()));
        };
        let work = async move {
            if let Some(takes) = takes.filter(|takes| takes.as_millis() > 0) {
                sleep(takes).await;
            }
            Ok(spawn_blocking(derive).await)
        };
        l.schedule("crypto.pbkdf2", f, |f| f.after(work));
        Ok::<_, rquickjs::Error>(None)
    };
    host.set("pbkdf2", Func::from(pbkdf2))?;

    let decode =
        |bytes: TypedArray<'js, u8>| String::from_utf8_lossy(&Bytes::of(&bytes)).into_owned();
    host.set("decode", Func::from(decode))?;
    host.set("encode", Func::from(|text: String| Bytes(text.into_bytes())))
}

/// The work of a `KeyRequest`, and how long that takes on Node.
fn derivation(request: &Object<'_>) -> Result<(impl FnOnce() -> Bytes + use<>, Duration)> {
    let (secret, salt) = (Bytes::of(&request.get("password")?), Bytes::of(&request.get("salt")?));
    let iterations = NonZeroU32::new(request.get("iterations")?).unwrap_or(NonZeroU32::MIN);
    let (algorithm, block) = match request.get::<_, String>("digest")?.as_str() {
        "sha1" => (pbkdf2::PBKDF2_HMAC_SHA1, 20),
        "sha256" => (pbkdf2::PBKDF2_HMAC_SHA256, 32),
        _ => (pbkdf2::PBKDF2_HMAC_SHA512, 64),
    };
    let length: u32 = request.get("length")?;
    let derive = move || {
        let mut key = vec![0; length as usize];
        pbkdf2::derive(algorithm, iterations, &salt, &secret, &mut key);
        Bytes(key)
    };
    Ok((derive, ITERATION * iterations.get() * length.div_ceil(block)))
}
