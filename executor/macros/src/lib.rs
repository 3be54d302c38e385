//! The `main` and `test` attributes of nodeloop, which re-exports them.

mod function;
mod options;
#[cfg(test)]
mod tests;

use proc_macro::TokenStream;
use proc_macro2::{Delimiter, Group, TokenStream as Tokens, TokenTree};
use quote::{format_ident, quote, quote_spanned};
use syn::Error;

use function::Function;
use options::Options;

/// Runs an `async fn` as the body of a Node script, and then the loop until nothing holds it.
///
/// The function may return any type. If it returns a failure, such as an `Err` or an `ExitCode` other
/// than 0, the loop ends at once, as it does for a thrown error in Node.
///
/// | Option | Values |
/// | --- | --- |
/// | `clock` | `"real"` (the default) or `"virtual"` |
/// | `compat` | `"modern"` (the default) or `"node10"` |
/// | `script` | `"commonjs"` (the default), or `"module"` for the order of an ES module |
/// | `pool_size` | 1 to 1024; 4 by default |
/// | `tokio` | none: the loop hosts a tokio runtime. It needs the feature `tokio` |
/// | `crate` | the path of `nodeloop`, as a string, if you have renamed it |
///
/// ```
/// #[nodeloop::main(clock = "virtual")]
/// async fn main() -> Result<(), nodeloop::Elapsed> {
///     let hour = std::time::Duration::from_secs(3600);
///     nodeloop::timeout(2 * hour, nodeloop::sleep(hour)).await?;
///     Ok(())
/// }
/// ```
#[proc_macro_attribute]
pub fn main(options: TokenStream, item: TokenStream) -> TokenStream {
    expand("main", options.into(), item.into()).into()
}

/// Makes an `async fn` a test with a loop of its own. It takes the options of [`macro@main`].
///
/// If the loop is still held 30 s after the body has returned, the test fails and lists what holds it.
/// The option `grace = SECONDS` changes that limit, and so does the variable `NODELOOP_TEST_GRACE`.
///
/// With the option `explore`, the body runs many times on the virtual clock, in every order that a real
/// machine could give, and a failure is shrunk and explained: see `testing::Explorer::check`. To set
/// limits or faults, write `explore = ` and an `Explorer`.
///
/// ```test_harness
/// #[nodeloop::test(explore)]
/// async fn a_file_is_read_in_time() -> Result<(), Box<dyn std::error::Error>> {
///     nodeloop::timeout(std::time::Duration::from_secs(1), nodeloop::fs::metadata(".")).await??;
///     Ok(())
/// }
///
/// #[nodeloop::test(clock = "virtual")]
/// async fn a_day_takes_no_time() {
///     nodeloop::sleep(std::time::Duration::from_secs(86_400)).await;
/// }
/// ```
#[proc_macro_attribute]
pub fn test(options: TokenStream, item: TokenStream) -> TokenStream {
    expand("test", options.into(), item.into()).into()
}

fn expand(name: &str, options: Tokens, item: Tokens) -> Tokens {
    let Some(mut function) = Function::parse(item.clone()) else {
        let message = format!("`#[nodeloop::{name}]` goes on an `async fn` with a body");
        let error = Error::new_spanned(&item, message).into_compile_error();
        return quote!(#error #item);
    };
    let body = match check(name, &function).and_then(|()| Options::parse(options, name == "test")) {
        Ok(Options { krate, builder, explorer: Some(explorer) }) => {
            explored_body(&mut function, &krate, &builder, &explorer)
        }
        Ok(options) => body(name, &function, &options),
        // The function stays, so that this is the only error that the user sees.
        Err(error) => {
            function.inputs = Group::new(Delimiter::Parenthesis, Tokens::new());
            (function.generics, function.bounds) = Default::default();
            error.into_compile_error()
        }
    };
    let test = (name == "test").then(|| quote!(#[::core::prelude::v1::test]));
    let function = function.with_body(&body);
    quote!(#test #function)
}

fn check(name: &str, function: &Function) -> syn::Result<()> {
    let is_entry = name == "test" || function.name == "main";
    if !function.is_async {
        let mut message =
            format!("`#[nodeloop::{name}]` needs an `async fn`: add `async` before `fn`");
        if name == "test" {
            message += ", or replace a `use nodeloop::*` that hides Rust's own `#[test]`";
        }
        return Err(Error::new_spanned(&function.fn_token, message));
    }
    if is_entry && !function.inputs.stream().is_empty() {
        let message = format!("a `{name}` function takes no arguments: remove them");
        return Err(Error::new_spanned(function.inputs.stream(), message));
    }
    if is_entry && !function.generics.is_empty() {
        let message = format!("a `{name}` function cannot be generic: remove the parameters");
        return Err(Error::new_spanned(&function.generics, message));
    }
    match function.test_attribute() {
        Some(attr) if name == "test" => {
            Err(Error::new_spanned(attr, "`#[nodeloop::test]` makes it a test: remove `#[test]`"))
        }
        _ => Ok(()),
    }
}

fn body(name: &str, function: &Function, Options { krate, builder, .. }: &Options) -> Tokens {
    let (block, run) = (&function.block, format_ident!("__run_{name}"));
    // Naming the output lets `?` and coercions in the body infer as they do in a function.
    let (output, result) = match &function.output {
        None => (quote!(()), quote!(output)),
        // `!` cannot be named as a type argument on stable Rust.
        Some(output) if output.to_string() == "!" => {
            // Older compilers know that the call cannot return, and would warn of what follows it.
            (
                quote!(::core::convert::Infallible),
                quote!(
                    #[allow(unreachable_code)]
                    match output {}
                ),
            )
        }
        // Nor can `impl Trait`, so then the type is inferred.
        Some(output) if is_opaque(output.clone()) => (quote!(_), quote!(output)),
        Some(output) => (quote!(#output), quote!(output)),
    };
    let call = quote_spanned! {function.name.span()=>
        #krate::Builder::#run::<#output>(#builder, async move #block, #krate::__exit_code!())
    };
    // Through a variable, the type is inferred from the body, and not from an opaque return type.
    quote!(let output = #call; #result)
}

/// The explorer judges the output of each run, so the test itself returns nothing.
fn explored_body(
    function: &mut Function,
    krate: &Tokens,
    builder: &Tokens,
    explorer: &Tokens,
) -> Tokens {
    let output = function.output.take().into_iter();
    let (block, configure) = (&function.block, quote!(|builder| #builder));
    quote_spanned! {function.name.span()=>
        async fn __body() #(-> #output)* #block
        #krate::testing::Explorer::__configure(#explorer, #configure).check(__body);
    }
}

/// Whether a type has an `impl Trait` anywhere in it.
fn is_opaque(tokens: Tokens) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(word) => word == "impl",
        TokenTree::Group(group) => is_opaque(group.stream()),
        _ => false,
    })
}
