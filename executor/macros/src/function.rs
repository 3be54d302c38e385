//! Splitting a function into the parts that the attributes look at.
//!
//! The compiler has checked its syntax, so each part can be found by the tokens around it. The body is
//! passed on as it is, and may use syntax that is newer than this crate.

use proc_macro2::{Delimiter, Group, Ident, TokenStream as Tokens, TokenTree};
use quote::quote;

/// `#front async #qualifiers fn #name #generics #inputs -> #output #bounds { #inner_attributes #block }`
pub(crate) struct Function {
    /// The outer attributes and the visibility.
    pub front: Tokens,
    pub is_async: bool,
    /// Such as `unsafe`.
    pub qualifiers: Tokens,
    pub fn_token: Ident,
    pub name: Ident,
    /// With their angle brackets.
    pub generics: Tokens,
    pub inputs: Group,
    pub output: Option<Tokens>,
    /// The `where` clause.
    pub bounds: Tokens,
    pub inner_attributes: Tokens,
    pub block: Group,
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

pub(crate) fn is_sign(token: &TokenTree, sign: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == sign)
}

/// What comes before the first `word`, and the rest.
fn split_at<'a>(tokens: &'a [TokenTree], word: &str) -> (&'a [TokenTree], &'a [TokenTree]) {
    tokens.split_at(tokens.iter().position(|it| is_word(it, word)).unwrap_or(tokens.len()))
}

/// The token itself, without the invisible group that a `macro_rules!` variable is passed in.
fn unwrapped(token: &TokenTree) -> Option<TokenTree> {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
            unwrapped(&group.stream().into_iter().next()?)
        }
        token => Some(token.clone()),
    }
}

/// How many tokens at the start are generics, if any: up to the `>` that closes the first `<`.
pub(crate) fn generics_length(tokens: &[TokenTree]) -> Option<usize> {
    let (mut depth, mut follows_minus) = (0, false);
    tokens.iter().position(|token| {
        let is_past = depth == 0 && !is_sign(token, '<');
        depth += i32::from(is_sign(token, '<')) - i32::from(is_sign(token, '>') && !follows_minus);
        follows_minus = is_sign(token, '-');
        is_past
    })
}

impl Function {
    /// `None` if `item` is no function with a body.
    pub fn parse(item: Tokens) -> Option<Self> {
        let tokens: Vec<TokenTree> = item.into_iter().collect();
        let (head, [TokenTree::Ident(fn_token), name, rest @ .., body]) = split_at(&tokens, "fn")
        else {
            return None;
        };
        let (generics, [TokenTree::Group(inputs), rest @ ..]) =
            rest.split_at(generics_length(rest)?)
        else {
            return None;
        };
        let (TokenTree::Ident(name), TokenTree::Group(body)) = (unwrapped(name)?, unwrapped(body)?)
        else {
            return None;
        };
        let ((front, from_async), (arrow_and_output, bounds)) =
            (split_at(head, "async"), split_at(rest, "where"));

        // Each inner attribute is three tokens: `#`, `!` and its brackets.
        let statements: Vec<TokenTree> = body.stream().into_iter().collect();
        let is_attribute = |it: &&[TokenTree]| is_sign(&it[0], '#') && is_sign(&it[1], '!');
        let count = statements.chunks_exact(3).take_while(is_attribute).count();
        let (inner_attributes, statements) = statements.split_at(3 * count);
        let mut block = Group::new(Delimiter::Brace, quote!(#(#statements)*));
        block.set_span(body.span());

        let join = |tokens: &[TokenTree]| quote!(#(#tokens)*);
        Some(Function {
            front: join(front),
            is_async: !from_async.is_empty(),
            qualifiers: from_async.get(1..).map(join).unwrap_or_default(),
            fn_token: fn_token.clone(),
            name,
            generics: join(generics),
            inputs: inputs.clone(),
            output: arrow_and_output.get(2..).map(join),
            bounds: join(bounds),
            inner_attributes: join(inner_attributes),
            block,
        })
    }

    /// The brackets of its `#[test]`, if it has one.
    pub fn test_attribute(&self) -> Option<TokenTree> {
        self.front.clone().into_iter().find(|token| {
            matches!(token, TokenTree::Group(group) if group.stream().to_string() == "test")
        })
    }

    /// The function without `async`, and with `body` in place of its block.
    pub fn with_body(&self, body: &Tokens) -> Tokens {
        let Function { front, qualifiers, fn_token, name, generics, inputs, bounds, .. } = self;
        let (output, inner_attributes) = (self.output.iter(), &self.inner_attributes);
        quote! {
            #front #qualifiers #fn_token #name #generics #inputs #(-> #output)* #bounds {
                #inner_attributes
                #body
            }
        }
    }
}
