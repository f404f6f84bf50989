//! Lists and pipelines.

use super::cursor::{Parsed, Parser};
use super::{AndOr, Command, Join, List, Pipeline, Script};
use crate::meter::Meter;

/// `depth` is how deep the text itself is nested in another line.
pub(in crate::shell) fn parse(text: &str, depth: usize, meter: &Meter) -> Parsed<Script> {
    let mut parser = Parser::new(text, depth, meter);
    let list = parser.list()?;
    if parser.peek().is_some() {
        return Err(parser.error("a command"));
    }
    parser.read_here_documents()?;
    Ok(Script { list, needs_bash: parser.needs_bash })
}

impl Parser<'_> {
    /// Stops before whatever closes the construct that the list is in.
    pub(super) fn list(&mut self) -> Parsed<List> {
        let mut list = List::new();
        loop {
            self.skip_lines()?;
            let is_closed = matches!(self.peek(), None | Some(')'))
                || self.ends_case_arm()
                || matches!(
                    self.reserved(),
                    Some("then" | "else" | "elif" | "fi" | "do" | "done" | "esac" | "}")
                );
            if is_closed {
                return Ok(list);
            }
            let mut and_or = self.and_or()?;
            and_or.is_background = self.eat("&");
            let goes_on =
                and_or.is_background || self.sees("\n") || (!self.ends_case_arm() && self.eat(";"));
            list.push(and_or);
            if !goes_on {
                return Ok(list);
            }
        }
    }

    /// A list that must hold a command.
    pub(super) fn body(&mut self) -> Parsed<List> {
        let list = self.list()?;
        if list.is_empty() { Err(self.error("a command")) } else { Ok(list) }
    }

    fn ends_case_arm(&mut self) -> bool {
        self.sees(";;") || self.sees(";&")
    }

    fn and_or(&mut self) -> Parsed<AndOr> {
        let mut and_or = AndOr { first: self.pipeline()?, rest: Vec::new(), is_background: false };
        loop {
            let join = match () {
                () if self.eat("&&") => Join::And,
                () if self.eat("||") => Join::Or,
                () => return Ok(and_or),
            };
            self.skip_lines()?;
            and_or.rest.push((join, self.pipeline()?));
        }
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        let (mut is_negated, mut has_prefix) = (false, false);
        loop {
            if self.eat_word("!") {
                is_negated = !is_negated;
            } else if self.eat_word("time") {
                self.eat_word("-p");
                self.eat_word("--");
                self.skip_blanks();
                // Elsewhere `time` is a program, and this would be its option.
                self.needs_bash |= self.sees("-");
            } else {
                break;
            }
            has_prefix = true;
        }
        let mut commands: Vec<Command> = Vec::new();
        if has_prefix && matches!(self.peek(), None | Some(';' | '\n')) {
            return Ok(Pipeline { is_negated, commands });
        }
        loop {
            commands.push(self.command()?);
            self.skip_blanks();
            if self.sees("||") || !(self.eat_bashism("|&") || self.eat("|")) {
                return Ok(Pipeline { is_negated, commands });
            }
            self.skip_lines()?;
        }
    }

    pub(super) fn command(&mut self) -> Parsed<Command> {
        self.skip_blanks();
        let start = self.rest;
        let mut redirects = Vec::new();
        let form = match self.compound()? {
            Some(form) => {
                while let Some(redirect) = self.redirect()? {
                    redirects.push(redirect);
                }
                form
            }
            None => self.simple(&mut redirects)?,
        };
        Ok(Command { form, redirects, quote: self.quote_from(start) })
    }
}
