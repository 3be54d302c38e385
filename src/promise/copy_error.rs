//! Copying an error when nothing says that its type is `Clone`.
//!
//! Stable Rust cannot ask, inside a generic function, whether a type is `Clone`. It can ask whether it
//! is one particular type, so the usual errors are listed here.

use std::any::Any;
use std::borrow::Cow;
use std::error::Error;
use std::rc::Rc;
use std::sync::Arc;
use std::{char, fmt, io, net, num, str, string};

use crate::{AbortReason, Aborted, Elapsed};

/// A copy of `error`, if its type is a known one. Of those that are not `Clone`, an `io::Error` keeps
/// its kind and message, and a boxed error its message.
pub fn copy_error<E: 'static>(error: &E) -> Option<E> {
    copy_any(error)?.downcast().ok().map(|copy| *copy)
}

fn copy_any(error: &dyn Any) -> Option<Box<dyn Any>> {
    macro_rules! try_clone {
        ($($type:ty),*) => {$(
            if let Some(error) = error.downcast_ref::<$type>() {
                return Some(Box::new(<$type>::clone(error)));
            }
        )*};
    }
    try_clone!(String, &'static str, Cow<'static, str>, Box<str>, Rc<str>, Arc<str>, Vec<String>);
    try_clone!((), bool, char, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
    try_clone!(Rc<dyn Error>, Arc<dyn Error + Send + Sync>, Rc<io::Error>, Arc<io::Error>);
    try_clone!(io::ErrorKind, fmt::Error, net::AddrParseError, char::ParseCharError);
    try_clone!(num::ParseIntError, num::ParseFloatError, num::TryFromIntError);
    try_clone!(str::ParseBoolError, str::Utf8Error, string::FromUtf8Error);
    try_clone!(AbortReason, Aborted, Elapsed);

    Some(if let Some(error) = error.downcast_ref::<io::Error>() {
        let by_text = || io::Error::new(error.kind(), error.to_string());
        Box::new(error.raw_os_error().map_or_else(by_text, io::Error::from_raw_os_error))
    } else if let Some(error) = error.downcast_ref::<Box<dyn Error>>() {
        Box::new(Box::<dyn Error>::from(error.to_string()))
    } else {
        let error = error.downcast_ref::<Box<dyn Error + Send + Sync>>()?;
        Box::new(Box::<dyn Error + Send + Sync>::from(error.to_string()))
    })
}
