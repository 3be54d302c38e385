//! The errors for misused attributes. They are read from the expansion, so no compiler lays them out.

use quote::quote;

use crate::expand;

#[track_caller]
fn assert_refused(name: &str, options: &str, item: &str, words: &str) {
    let expansion = expand(name, options.parse().unwrap(), item.parse().unwrap()).to_string();
    assert_eq!(expansion.matches("compile_error").count(), 1, "{expansion}");
    assert!(expansion.replace('\\', "").contains(words), "{expansion}");
}

#[test]
fn a_bad_option_is_told_what_to_write() {
    for (options, words) in [
        ("colour = 1", "unknown option `colour`: there are `clock`, `compat`,"),
        (r#"clock = "fake""#, r#"`clock` takes `"real"` or `"virtual"`"#),
        ("compat", r#"`compat` takes `"modern"` or `"node10"`"#),
        ("pool_size = 0", "`pool_size` takes a number from 1 to 1024"),
        (r#"clock = "real", clock = "virtual""#, "`clock` is set twice: remove one"),
        ("crate = my_loop", "`crate` takes a path in quotes"),
        ("explore", "write it on `#[nodeloop::test]`"),
        ("tokio explore", "with commas between them"),
        ("pool_size = 1 + 1", "`pool_size` takes a number"),
        (r#"crate = "a b()""#, "`crate` takes a path in quotes"),
        ("tokio = true", "`tokio` takes no value"),
        (r#"flavor = "current_thread""#, "Remove it, and write `tokio`"),
        ("worker_threads = 4", "`pool_size` sets the threads"),
        ("start_paused = true", r#"write `clock = "virtual"`"#),
    ] {
        assert_refused("main", options, "async fn main() {}", words);
    }
}

#[test]
fn an_option_that_rules_out_exploring_is_named() {
    assert_refused("test", "explore, tokio", "async fn it() {}", "remove `tokio` or `explore`");
    assert_refused("test", r#"clock = "real", explore"#, "async fn it() {}", "remove `clock` or");
}

#[test]
fn a_bad_signature_is_told_what_to_change() {
    for (name, item, words) in [
        ("main", "fn main() {}", "needs an `async fn`: add `async` before `fn`"),
        ("test", "fn it() {}", "replace a `use nodeloop::*`"),
        ("main", "struct Main;", "goes on an `async fn` with a body"),
        ("main", "async fn main();", "goes on an `async fn` with a body"),
        ("main", "const F: fn() -> u8 = || { 1 };", "goes on an `async fn` with a body"),
        ("main", "async fn main(_: u8) {}", "takes no arguments: remove them"),
        ("main", "async fn main<T>() {}", "cannot be generic: remove the parameters"),
        ("test", "#[test] async fn it() {}", "remove `#[test]`"),
    ] {
        assert_refused(name, "", item, words);
    }
}

#[test]
fn good_options_are_taken_in_any_order() {
    let options = quote!(tokio, clock = "virtual", crate = "my_loop");
    let expansion = expand(
        "main",
        options,
        quote!(
            async fn main() {}
        ),
    )
    .to_string()
    .replace(' ', "");
    assert!(expansion.contains("my_loop::__host_tokio!(my_loop::Builder::new().clock(my_loop::"));
}

#[test]
fn a_comma_in_an_explorers_expression_does_not_end_it() {
    let options = quote!(explore = make::<u8, fn() -> u8>(1, 2).runs(3), compat = "node10",);
    let item = "async fn it() {}".parse().unwrap();
    let expansion = expand("test", options, item).to_string().replace(' ', "");
    assert!(expansion.contains("(make::<u8,fn()->u8>(1,2).runs(3),|builder|builder.compat("));
}
