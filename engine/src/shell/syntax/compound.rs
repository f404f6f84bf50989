//! Commands that hold other commands.

use super::cursor::{Parsed, Parser};
use super::words::Mode;
use super::{Form, List, Word, bare};

impl Parser<'_> {
    /// `None` if a simple command comes next.
    pub(super) fn compound(&mut self) -> Parsed<Option<Form>> {
        if self.sees("(") {
            return self.nested(Self::parenthesised).map(Some);
        }
        let parse: fn(&mut Self) -> Parsed<Form> = match self.reserved() {
            None | Some("time") => return Ok(None),
            Some("{") => |parser| parser.braced().map(Form::Group),
            Some("if") => Self::conditional,
            Some("while" | "until") => Self::while_loop,
            Some("for" | "select") => Self::for_loop,
            Some("case") => Self::case,
            Some("[[") => Self::test,
            Some("function") => Self::named_function,
            Some("coproc") => Self::coprocess,
            Some(_) => return Err(self.error("a command")),
        };
        self.nested(parse).map(Some)
    }

    /// What follows a function's name and parentheses.
    pub(super) fn function_body(&mut self, name: Word) -> Parsed<Form> {
        self.skip_lines()?;
        if !self.sees_compound() {
            return Err(self.error("the function's body"));
        }
        Ok(Form::Function { name, body: Box::new(self.command()?) })
    }

    fn sees_compound(&mut self) -> bool {
        matches!(
            self.reserved(),
            Some("{" | "if" | "while" | "until" | "for" | "select" | "case" | "[[")
        ) || self.sees("(")
    }

    /// `((` starts arithmetic only with no space inside it, and only if `))` ends it.
    fn parenthesised(&mut self) -> Parsed<Form> {
        if let Some(expression) = self.double_parenthesised()? {
            self.needs_bash = true;
            return Ok(Form::Arithmetic(expression));
        }
        self.eat("(");
        let list = self.body()?;
        self.expect(")", "`)`")?;
        Ok(Form::Subshell(list))
    }

    fn braced(&mut self) -> Parsed<List> {
        self.eat("{");
        let list = self.body()?;
        self.expect_word("}", "`}`")?;
        Ok(list)
    }

    fn conditional(&mut self) -> Parsed<Form> {
        let mut arms = Vec::new();
        while self.eat_word(if arms.is_empty() { "if" } else { "elif" }) {
            let condition = self.body()?;
            self.expect_word("then", "`then`")?;
            arms.push((condition, self.body()?));
        }
        let otherwise = if self.eat_word("else") { self.body()? } else { List::new() };
        self.expect_word("fi", "`fi`")?;
        Ok(Form::If { arms, otherwise })
    }

    fn while_loop(&mut self) -> Parsed<Form> {
        self.name();
        Ok(Form::While { condition: self.body()?, body: self.do_group()? })
    }

    fn for_loop(&mut self) -> Parsed<Form> {
        self.needs_bash |= self.name() == "select";
        self.skip_blanks();
        if let Some(header) = self.double_parenthesised()? {
            self.needs_bash = true;
            return Ok(Form::Counting { header, body: self.loop_body()? });
        }
        let name = bare(&self.required_word("a variable's name")?).unwrap_or_default().to_owned();
        self.skip_lines()?;
        let mut words = self.eat_word("in").then(Vec::new);
        if let Some(words) = &mut words {
            while let Some(word) = self.optional_word()? {
                words.push(word);
            }
        }
        Ok(Form::Each { name, words, body: self.loop_body()? })
    }

    fn loop_body(&mut self) -> Parsed<List> {
        self.skip_blanks();
        self.eat(";");
        self.skip_lines()?;
        if self.reserved() == Some("{") { self.braced() } else { self.do_group() }
    }

    fn do_group(&mut self) -> Parsed<List> {
        self.expect_word("do", "`do`")?;
        let body = self.body()?;
        self.expect_word("done", "`done`")?;
        Ok(body)
    }

    fn case(&mut self) -> Parsed<Form> {
        self.name();
        let (mut words, mut arms) = (vec![self.required_word("a word")?], Vec::new());
        self.skip_lines()?;
        self.expect_word("in", "`in`")?;
        loop {
            self.skip_lines()?;
            if self.reserved() == Some("esac") {
                break;
            }
            self.eat("(");
            loop {
                words.push(self.required_word("a pattern")?);
                self.skip_blanks();
                if !self.eat("|") {
                    break;
                }
            }
            self.expect(")", "`)`")?;
            arms.push(self.list()?);
            if !(self.eat(";;&") || self.eat(";;") || self.eat(";&")) {
                break;
            }
        }
        self.expect_word("esac", "`esac`")?;
        Ok(Form::Case { words, arms })
    }

    fn test(&mut self) -> Parsed<Form> {
        self.eat_bashism("[[");
        let mut words: Vec<Word> = Vec::new();
        loop {
            self.skip_lines()?;
            if self.eat_word("]]") && !words.is_empty() {
                return Ok(Form::Test(words));
            }
            let mode = match words.last().and_then(|word| bare(word)) {
                Some("=~") => Mode::Regex,
                Some("=" | "==" | "!=") => Mode::Pattern,
                _ => Mode::Plain,
            };
            let word = self.word(mode)?;
            if word.is_empty()
                && !["&&", "||", "(", ")", "<", ">"].iter().any(|connective| self.eat(connective))
            {
                return Err(self.error("`]]`"));
            }
            words.push(word);
        }
    }

    fn named_function(&mut self) -> Parsed<Form> {
        self.eat_bashism("function");
        let name = self.required_word("the function's name")?;
        self.skip_blanks();
        let start = self.rest;
        if !self.eat_empty_parentheses() {
            self.rest = start;
        }
        self.function_body(name)
    }

    pub(super) fn eat_empty_parentheses(&mut self) -> bool {
        self.eat("(") && {
            self.skip_blanks();
            self.eat(")")
        }
    }

    fn coprocess(&mut self) -> Parsed<Form> {
        self.eat_bashism("coproc");
        if !self.sees_compound() {
            let start = self.rest;
            self.name();
            if !self.sees_compound() {
                self.rest = start;
            }
        }
        Ok(Form::Coprocess(Box::new(self.command()?)))
    }
}
