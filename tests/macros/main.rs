//! `#[nodeloop::main]` and `#[nodeloop::test]`.

#[path = "../support/compile.rs"]
mod compile;

use std::process::{ExitCode, Termination};
use std::time::Duration;

use nodeloop::testing::Log;
use nodeloop::{Compat, Phase, now, on_exit, phase, set_immediate, sleep, source, spawn_blocking};

#[nodeloop::test]
async fn the_body_is_the_script() {
    assert_eq!((phase(), source::compat()), (Phase::Main, Compat::Modern));
}

#[nodeloop::test(clock = "virtual", compat = "node10", pool_size = 1)]
async fn options_reach_the_builder() {
    let (start, year) = (now(), Duration::from_secs(365 * 24 * 3600));
    sleep(year).await;
    assert_eq!((now() - start, source::compat()), (year, Compat::Node10));
    let thread = || {
        spawn_blocking(|| {
            (std::thread::sleep(Duration::from_millis(5)), std::thread::current().id()).1
        })
    };
    let (first, second) = futures::join!(thread(), thread());
    assert_eq!(first, second);
}

#[nodeloop::test]
#[should_panic = "boom"]
async fn other_attributes_are_kept_and_the_loop_outlasts_the_body() {
    set_immediate(|| panic!("boom"));
}

mod renamed {
    use ::nodeloop as my_loop;

    #[my_loop::test(crate = "my_loop", clock = "real")]
    async fn the_crate_can_have_another_name() {
        assert_eq!(my_loop::phase(), my_loop::Phase::Main);
    }
}

#[nodeloop::main]
async fn parse(text: &str, log: Log) -> Result<ExitCode, Box<dyn std::error::Error>> {
    set_immediate(log.later("immediate"));
    on_exit(move |code| log.push(code));
    Ok(text.parse::<u8>()?.into())
}

#[test]
fn a_failure_ends_the_loop_at_once_and_a_success_does_not() {
    for (text, wanted) in [("0", &["immediate", "0"][..]), ("3", &["3"]), ("x", &["1"])] {
        let log = Log::new();
        assert_eq!(parse(text, log.clone()).is_ok(), text != "x");
        assert_eq!(log.lines(), wanted);
    }
}

#[nodeloop::main]
async fn never() -> ! {
    panic!("it ran");
}

#[test]
#[should_panic = "it ran"]
fn main_may_never_return() {
    never();
}

#[nodeloop::main]
async fn count(text: &str, log: Log) -> Result<u32, std::num::ParseIntError> {
    set_immediate(log.later("immediate"));
    text.parse()
}

#[nodeloop::main]
async fn echo<T>(value: T) -> T {
    value
}

#[nodeloop::main]
async fn first_word(text: &str) -> Option<&str> {
    Some(text.split_once(' ')?.0)
}

#[nodeloop::main]
async fn opaque(log: Log) -> Result<impl std::fmt::Debug, &'static str> {
    set_immediate(log.later("immediate"));
    Err::<u8, _>("failed")
}

#[test]
fn any_type_can_be_returned_and_any_err_is_a_failure() {
    assert_eq!((echo("a".to_owned()), first_word("a b")), ("a".to_owned(), Some("a")));
    let log = Log::new();
    assert!(count("x", log.clone()).is_err() && opaque(log.clone()).is_err());
    assert!(log.lines().is_empty());
    assert_eq!((count("7", log.clone()), log.lines().len()), (Ok(7), 1));
}

struct Base(u8);

impl Base {
    /// It has every part that a signature can have.
    #[nodeloop::main]
    #[must_use]
    pub(crate) async unsafe fn add<'a, F: Fn(u8) -> Vec<u8>, const N: usize>(
        &'a self,
        make: F,
        more: fn() -> [u8; N],
    ) -> (&'a u8, Vec<u8>)
    where
        Self: Sized,
    {
        #![allow(unused_variables)]
        //! An inner comment.
        let unused = phase();
        (&self.0, [make(self.0), more().to_vec()].concat())
    }
}

macro_rules! define {
    ($(#[$attribute:meta])* $visibility:vis $name:ident -> $output:ty $body:block) => {
        #[nodeloop::main]
        $(#[$attribute])*
        $visibility async fn $name() -> $output $body
    };
    ($item:item) => {
        #[nodeloop::main]
        $item
    };
}

define!(#[inline] from_parts -> Phase { phase() });
define!(pub(crate) never_from_parts -> ! { panic!("it ran") });
define!(
    async fn from_an_item() -> Phase {
        phase()
    }
);

#[test]
fn any_signature_is_kept_also_from_a_macro() {
    // SAFETY: it asks for nothing.
    assert_eq!(unsafe { Base(1).add(|it| vec![it], || [2, 3]) }, (&1, vec![1, 2, 3]));
    assert_eq!([from_parts(), from_an_item()], [Phase::Main; 2]);
    assert!(std::panic::catch_unwind(|| never_from_parts()).is_err());
}

struct Report;

impl Termination for Report {
    fn report(self) -> ExitCode {
        ExitCode::SUCCESS
    }
}

#[nodeloop::test]
async fn a_test_may_return_any_termination() -> Result<Report, String> {
    assert_eq!(phase(), Phase::Main);
    Ok(Report)
}

/// The attributes' own errors are tested in their crate.
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the messages are the same everywhere")]
fn mistakes_get_helpful_compile_errors() {
    let programs: &[(&str, &[&str])] = &[
        (
            "fn main() { nodeloop::Promise::ok(1).then(async |n: i32| n + 1); }",
            &["Promise::from_async"],
        ),
        (
            "fn all(_: impl Future) {} fn main() { all(nodeloop::Promise::ok(1)); }",
            &["CallIntoFutureOrUsePromiseAll"],
        ),
        ("#[nodeloop::main(tokio)] async fn main() {}", &["needs nodeloop's feature of that name"]),
    ];
    let options = r#"default-features = false, features = ["macros"]"#;
    compile::assert_refused(env!("CARGO_MANIFEST_DIR").as_ref(), options, "", programs);
}
