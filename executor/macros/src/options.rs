//! The options in the attribute's parentheses.

use proc_macro2::{TokenStream as Tokens, TokenTree};
use quote::{ToTokens, quote};
use syn::{Error, Lit};

use crate::function::{generics_length, is_sign};

/// An option of the form `name = value`.
struct Setting {
    name: &'static str,
    /// What the value may be, for the error if it is not.
    takes: &'static str,
    /// Turns the value into a call of a builder's method. The second argument is nodeloop's path.
    call: fn(&Lit, &Tokens) -> Option<Tokens>,
}

const SETTINGS: &[Setting] = &[
    Setting {
        name: "clock",
        takes: r#"`"real"` or `"virtual"`"#,
        call: |value, krate| {
            let clock = one_of(value, [("real", quote!(Real)), ("virtual", quote!(Virtual))])?;
            Some(quote!(clock(#krate::Clock::#clock)))
        },
    },
    Setting {
        name: "compat",
        takes: r#"`"modern"` or `"node10"`"#,
        call: |value, krate| {
            let compat = one_of(value, [("modern", quote!(Modern)), ("node10", quote!(Node10))])?;
            Some(quote!(compat(#krate::Compat::#compat)))
        },
    },
    Setting {
        name: "script",
        takes: r#"`"commonjs"` or `"module"`"#,
        call: |value, _| {
            let on = one_of(value, [("commonjs", quote!(false)), ("module", quote!(true))])?;
            Some(quote!(es_module(#on)))
        },
    },
    Setting {
        name: "pool_size",
        takes: "a number from 1 to 1024",
        call: |value, _| {
            let size = number(value).filter(|size| (1..=1024).contains(size))? as usize;
            Some(quote!(pool_size(#size)))
        },
    },
    Setting {
        name: "grace",
        takes: "a whole number of seconds",
        call: |value, _| {
            let seconds = number(value)?;
            Some(quote!(test_grace(::core::time::Duration::from_secs(#seconds))))
        },
    },
];

const SYNTAX: &str = "write each option as `name` or `name = value`, with commas between them";
const CRATE_TAKES: &str = r#"`crate` takes a path in quotes, as in `crate = "my_loop"`"#;

/// The options of tokio's attributes, and what to write here instead.
const FROM_TOKIO: &[(&str, &str)] = &[
    ("flavor", "a loop always has one thread. Remove it, and write `tokio` to host tokio's crates"),
    (
        "worker_threads",
        "a loop always has one thread. Remove it, and write `tokio` to host tokio's crates. \
         `pool_size` sets the threads of `spawn_blocking`; to use every core, run a loop on each",
    ),
    (
        "start_paused",
        r#"write `clock = "virtual"`. For `tokio::time` to follow that clock, also write `tokio` and turn on nodeloop's feature `tokio-test-util`"#,
    ),
];

pub(crate) struct Options {
    /// The path of nodeloop.
    pub krate: Tokens,
    /// An expression that makes the `Builder`. With an explorer, it begins with a variable `builder`.
    pub builder: Tokens,
    /// An expression that makes the `Explorer`, if the test is to be explored.
    pub explorer: Option<Tokens>,
}

impl Options {
    pub fn parse(tokens: Tokens, is_test: bool) -> syn::Result<Self> {
        let (mut krate, mut hosts_tokio) = (quote!(::nodeloop), false);
        let (mut seen, mut settings) = (Vec::new(), Vec::new());
        // The option `explore`, and its value if it has one.
        let mut explore: Option<(Tokens, Option<Tokens>)> = None;
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        for option in split_at_commas(&tokens) {
            let (name, value) = match option {
                [name] => (name.to_string(), None),
                [name, sign, value @ ..] if is_sign(sign, '=') && !value.is_empty() => {
                    (name.to_string(), Some(quote!(#(#value)*)))
                }
                _ => return Err(Error::new_spanned(quote!(#(#option)*), SYNTAX)),
            };
            let refuse = |message: &str| Error::new_spanned(quote!(#(#option)*), message);
            let literal = || syn::parse2::<Lit>(value.clone()?).ok();
            if seen.contains(&name) {
                return Err(refuse(&format!("`{name}` is set twice: remove one")));
            } else if name == "tokio" {
                if value.is_some() {
                    return Err(refuse("`tokio` takes no value: write it alone, or leave it out"));
                }
                hosts_tokio = true;
            } else if name == "explore" {
                explore = Some((option[0].to_token_stream(), value));
            } else if name == "crate" {
                krate = literal().as_ref().and_then(path).ok_or_else(|| refuse(CRATE_TAKES))?;
            } else if let Some(setting) = SETTINGS.iter().find(|setting| setting.name == name) {
                settings.push((setting, literal().ok_or_else(|| refuse(&setting.complaint()))?));
            } else {
                return Err(refuse(&unknown(&name)));
            }
            seen.push(name);
        }

        if let Some((option, _)) = &explore {
            let is_real = |value: &Lit| matches!(value, Lit::Str(text) if text.value() == "real");
            let conflict = if !is_test {
                Some("`explore` runs a function many times: write it on `#[nodeloop::test]`")
            } else if hosts_tokio {
                Some("an explored loop cannot host tokio: remove `tokio` or `explore`")
            } else if settings.iter().any(|(_, value)| is_real(value)) {
                Some("an explored loop is on the virtual clock: remove `clock` or `explore`")
            } else {
                None
            };
            conflict.map_or(Ok(()), |message| Err(Error::new_spanned(option, message)))?;
        }
        let explorer = explore
            .map(|(_, value)| value.unwrap_or_else(|| quote!(#krate::testing::Explorer::new())));
        let mut builder =
            if explorer.is_some() { quote!(builder) } else { quote!(#krate::Builder::new()) };
        for (setting, value) in settings {
            let call = (setting.call)(&value, &krate);
            let call = call.ok_or_else(|| Error::new_spanned(&value, setting.complaint()))?;
            builder = quote!(#builder.#call);
        }
        if hosts_tokio {
            builder = quote!(#krate::__host_tokio!(#builder));
        }
        Ok(Options { krate, builder, explorer })
    }
}

/// The options, each without its comma. A comma inside the `::<>` of an expression is part of that.
fn split_at_commas(mut tokens: &[TokenTree]) -> Vec<&[TokenTree]> {
    let mut options = Vec::new();
    while !tokens.is_empty() {
        let mut end = 0;
        while tokens.get(end).is_some_and(|token| !is_sign(token, ',')) {
            let follows_colon = is_sign(&tokens[end], ':');
            end += 1;
            end += generics_length(&tokens[end..]).filter(|_| follows_colon).unwrap_or(0);
        }
        options.push(&tokens[..end]);
        tokens = tokens.get(end + 1..).unwrap_or_default();
    }
    options
}

impl Setting {
    fn complaint(&self) -> String {
        format!("`{}` takes {}", self.name, self.takes)
    }
}

fn unknown(name: &str) -> String {
    if let Some((_, cure)) = FROM_TOKIO.iter().find(|(option, _)| *option == name) {
        return format!("`{name}` is an option of tokio's: {cure}");
    }
    let known: String = SETTINGS.iter().map(|setting| format!("`{}`, ", setting.name)).collect();
    format!("unknown option `{name}`: there are {known}`tokio`, `explore` and `crate`")
}

fn one_of(value: &Lit, choices: [(&str, Tokens); 2]) -> Option<Tokens> {
    let Lit::Str(text) = value else { return None };
    choices.into_iter().find(|(name, _)| text.value() == *name).map(|(_, variant)| variant)
}

fn path(value: &Lit) -> Option<Tokens> {
    let Lit::Str(text) = value else { return None };
    let is_part = |token: TokenTree| matches!(token, TokenTree::Ident(_)) || is_sign(&token, ':');
    text.parse::<Tokens>()
        .ok()
        .filter(|path| !path.is_empty() && path.clone().into_iter().all(is_part))
}

fn number(value: &Lit) -> Option<u64> {
    let Lit::Int(number) = value else { return None };
    number.base10_parse().ok()
}
