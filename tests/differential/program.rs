//! The language that both interpreters run. `README.md` describes its statements.

use std::fmt;
use std::rc::Rc;

#[derive(Clone, Debug)]
pub struct Statement {
    pub word: String,
    pub numbers: Vec<u32>,
    pub body: Block,
}

#[derive(Clone, Debug, Default)]
pub struct Block(pub Rc<[Statement]>);

impl Block {
    pub fn parse(text: &str) -> Block {
        Block::read(&mut text.split_whitespace())
    }

    fn read<'a>(words: &mut impl Iterator<Item = &'a str>) -> Block {
        let mut list: Vec<Statement> = Vec::new();
        while let Some(word) = words.next().filter(|word| *word != "}") {
            match (list.last_mut(), word.parse()) {
                (Some(last), Ok(number)) => last.numbers.push(number),
                (Some(last), _) if word == "{" => last.body = Block::read(words),
                _ => list.push(Statement {
                    word: word.into(),
                    numbers: Vec::new(),
                    body: Block::default(),
                }),
            }
        }
        Block(list.into())
    }

    /// Each program that lacks one of this one's statements, at any depth.
    pub fn simpler(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        for (index, statement) in self.0.iter().enumerate() {
            let changed = statement.body.simpler().into_iter();
            let changed = changed.map(|body| Some(Statement { body, ..statement.clone() }));
            for replacement in changed.chain([None]) {
                let mut list = self.0.to_vec();
                list.splice(index..=index, replacement);
                blocks.push(Block(list.into()));
            }
        }
        blocks
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Statement { word, numbers, body }) in self.0.iter().enumerate() {
            write!(f, "{}{word}", if index == 0 { "" } else { " " })?;
            numbers.iter().try_for_each(|number| write!(f, " {number}"))?;
            if !body.0.is_empty() {
                write!(f, " {{ {body} }}")?;
            }
        }
        Ok(())
    }
}
