//! Everything that starts with `$` or a backquote.

use super::cursor::{Parsed, Parser, SyntaxError, is_metacharacter};
use super::words::Quoting;
use super::{Expansion, List, Part, Variable, Word, bare, not_understood, parse, push_char};

const SPECIAL_PARAMETERS: &str = "@*#?-$!";

impl Parser<'_> {
    /// Reads an expansion into `word`, if one comes next.
    pub(super) fn expansion(&mut self, word: &mut Word, quoting: Quoting) -> Parsed<bool> {
        let is_quoted = quoting != Quoting::None;
        let what = match self.next_if(|c| c == '$' || c == '`') {
            None => return Ok(false),
            Some('`') => self.backquoted(quoting)?,
            _ if self.sees("(") => self.dollar_parenthesis()?,
            _ if self.eat("{") => self.nested(|parser| parser.braced_variable(quoting))?,
            _ if self.eat_bashism("[") => Expansion::Arithmetic(self.subscript()?),
            _ if !is_quoted && self.eat_bashism("'") => {
                word.push(self.ansi_c_quoted()?);
                return Ok(true);
            }
            _ if !is_quoted && self.sees("\"") => {
                self.needs_bash = true;
                return self.double_quoted(word).map(|()| true);
            }
            _ => match self
                .next_if(|c| c.is_ascii_digit() || SPECIAL_PARAMETERS.contains(c))
                .map_or_else(|| self.name(), String::from)
            {
                name if name.is_empty() => {
                    push_char(word, '$', is_quoted);
                    return Ok(true);
                }
                name => Expansion::Variable(Box::new(Variable {
                    is_list: name == "@",
                    name,
                    ..Variable::default()
                })),
            },
        };
        word.push(Part::Expansion { what, is_quoted });
        Ok(true)
    }

    /// The commands up to `)`. Here-documents opened outside wait until it is closed.
    pub(super) fn substitution(&mut self) -> Parsed<List> {
        let outer = (
            std::mem::take(&mut self.pending),
            std::mem::replace(&mut self.is_in_substitution, true),
        );
        let list = self.nested(Self::list);
        let is_finished = self.pending.is_empty();
        (self.pending, self.is_in_substitution) = outer;
        let list = list?;
        if !is_finished {
            return Err(self.error("the here-document's body"));
        }
        self.expect(")", "`)`")?;
        Ok(list)
    }

    /// `((…))`, or `None` with nothing read.
    pub(super) fn double_parenthesised(&mut self) -> Parsed<Option<Word>> {
        let start = self.rest;
        if self.eat("((") {
            let expression = self.arithmetic('(', ')')?;
            if self.eat(")") {
                return Ok(Some(expression));
            }
        }
        self.rest = start;
        Ok(None)
    }

    /// Arithmetic up to `]`. Whether spaces and operators end it depends on where it stands.
    pub(super) fn subscript(&mut self) -> Parsed<Word> {
        let mut subscript = self.nested(|parser| parser.arithmetic('[', ']'))?;
        let is_delicate = |part: &Part| matches!(part, Part::Bare(text) if text.contains(|c| is_metacharacter(c) || c == '#'));
        subscript.extend(subscript.iter().any(is_delicate).then(not_understood));
        Ok(subscript)
    }

    fn dollar_parenthesis(&mut self) -> Parsed<Expansion> {
        let is_doubled = self.sees("((");
        if let Some(expression) =
            if is_doubled { self.nested(Self::double_parenthesised)? } else { None }
        {
            return Ok(Expansion::Arithmetic(expression));
        }
        self.eat("(");
        let list = self.substitution()?;
        // Bash finds the end of `$((…) …)` by counting parentheses, and decides later what it is.
        Ok(if is_doubled {
            Expansion::Arithmetic(vec![Part::Expansion {
                what: Expansion::Commands(list),
                is_quoted: true,
            }])
        } else {
            Expansion::Commands(list)
        })
    }

    /// Reads past the `close` that matches.
    fn arithmetic(&mut self, open: char, close: char) -> Parsed<Word> {
        let (mut expression, mut depth) = (Word::new(), 0_usize);
        loop {
            match self.peek() {
                None => return Err(self.error(if close == ')' { "`))`" } else { "`]`" })),
                Some('"') => self.double_quoted(&mut expression)?,
                // These hide a closing bracket, yet do not stop an expansion.
                Some('\'') => expression.push(self.single_quoted().map(|_| not_understood())?),
                Some('\\') => {
                    self.next();
                    self.next_raw();
                    expression.push(not_understood());
                }
                Some(_) if self.expansion(&mut expression, Quoting::Implied)? => {}
                Some(c) => {
                    self.next();
                    match depth.checked_sub(usize::from(c == close)) {
                        Some(left) => depth = left + usize::from(c == open),
                        None => return Ok(expression),
                    }
                    push_char(&mut expression, c, false);
                }
            }
        }
    }

    fn braced_variable(&mut self, quoting: Quoting) -> Parsed<Expansion> {
        let is_length = !self.sees("#}") && self.eat("#");
        // An indirect name can hold a subscript, which can run commands.
        let is_indirect = !self.sees("!}") && self.eat("!");
        let name = match self.next_if(|c| SPECIAL_PARAMETERS.contains(c) && c != '$') {
            Some(special) => special.to_string(),
            None if self.sees("$}") && self.eat("$") => "$".to_owned(),
            None => self.take_while(|c| c.is_ascii_alphanumeric() || c == '_'),
        };
        let mut variable =
            Variable { is_list: name == "@", name, is_length, ..Variable::default() };
        if self.eat_bashism("[") {
            variable.arithmetic = self.subscript()?;
            variable.is_list = bare(&variable.arithmetic) == Some("@");
        }
        let has_colon = self.eat(":");
        let operator = self.peek().unwrap_or('}');
        variable.assigns = operator == '=';
        let operand = self.variable_operand(quoting)?;
        let is_known = match operator {
            '-' | '=' | '?' | '+' => true,
            _ if has_colon => {
                variable.arithmetic.push(Part::Bare(" ".to_owned()));
                variable.arithmetic.extend(operand);
                return Ok(known_variable(variable, !is_indirect));
            }
            // `@P` expands the value as a prompt, which runs commands.
            '@' => !super::unquoted(&operand).is_none_or(|text| text.contains('P')),
            _ => "}#%/^,".contains(operator),
        };
        variable.operand = operand;
        Ok(known_variable(variable, is_known && !is_indirect))
    }

    /// Reads past the closing brace.
    fn variable_operand(&mut self, quoting: Quoting) -> Parsed<Word> {
        let mut operand = Word::new();
        while !self.eat("}") {
            let is_quoted = quoting != Quoting::None;
            match self.peek() {
                None => return Err(self.error("`}`")),
                // Here single quotes hide a brace for some operators, and stop expansions for some.
                Some('\'') if is_quoted => {
                    let text = self.single_quoted()?;
                    operand.push(if text.contains(['$', '`', '"', '}', '\\']) {
                        not_understood()
                    } else {
                        Part::Quoted(text)
                    });
                }
                Some('<' | '>') if is_quoted && (self.eat("<(") || self.eat(">(")) => {
                    operand.push(not_understood())
                }
                Some('$') if is_quoted && self.sees("$\"") && self.eat("$") => {
                    operand.push(not_understood())
                }
                Some('$' | '`') if is_quoted => {
                    self.expansion(&mut operand, Quoting::Implied)?;
                }
                Some('"') if is_quoted => {
                    let start = self.rest;
                    self.double_quoted(&mut operand)?;
                    // Bash strips these inner quotes first, and then expands what they held.
                    let held = start.get(..start.len() - self.rest.len()).unwrap_or_default();
                    let is_plain = self.meter.scan(held.len())
                        && !held.contains('\\')
                        && !held.ends_with("$\"");
                    operand.extend((!is_plain).then(not_understood));
                }
                Some(_) if self.unquoted_special(&mut operand)? => {}
                Some(c) => {
                    self.next();
                    push_char(&mut operand, c, false);
                }
            }
        }
        Ok(operand)
    }

    /// Bash parses the inside only when it runs, so a mistake there is not one of the line.
    fn backquoted(&mut self, quoting: Quoting) -> Parsed<Expansion> {
        let (mut text, mut is_certain) = (String::new(), true);
        loop {
            match self.next().ok_or_else(|| self.error("a closing backquote"))? {
                '`' => break,
                '\\' => match self.next_raw() {
                    Some(c @ ('$' | '`' | '\\')) => text.push(c),
                    Some('"') if quoting != Quoting::None => {
                        is_certain &= quoting == Quoting::Double;
                        text.push('"');
                    }
                    other => text.extend(['\\'].into_iter().chain(other)),
                },
                c => text.push(c),
            }
        }
        match self.nested(|parser| parse(&text, parser.depth, parser.meter)) {
            Ok(script) if is_certain => {
                self.needs_bash |= script.needs_bash;
                Ok(Expansion::Commands(script.list))
            }
            Err(SyntaxError::TooDeep) => Err(SyntaxError::TooDeep),
            _ => Ok(Expansion::NotUnderstood),
        }
    }
}

fn known_variable(mut variable: Variable, is_known: bool) -> Expansion {
    variable.operand.extend((!is_known || variable.name.is_empty()).then(not_understood));
    Expansion::Variable(Box::new(variable))
}
