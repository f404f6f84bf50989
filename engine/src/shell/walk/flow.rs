//! Lists and compound commands, and the directories that each command may run in.

use std::rc::Rc;

use super::variables::Setting;
use super::{At, Walker};
use crate::shell::Word;
use crate::shell::syntax::{AndOr, Command, Form, Join, List, Pipeline, unquoted};

const MAX_DIRS: usize = 16;

/// The directories that the shell may be in. `None` is one that is not known, and there are none
/// at all after `exit`.
#[derive(Clone, Default)]
pub(super) struct Dirs(Vec<Option<Rc<str>>>);

impl Dirs {
    pub fn only(dir: Option<&str>) -> Self {
        Self(vec![dir.map(Rc::from)])
    }

    pub fn unknown() -> Self {
        Self::only(None)
    }

    pub fn iter(&self) -> impl Iterator<Item = Option<&str>> {
        self.0.iter().map(Option::as_deref)
    }

    #[must_use]
    pub fn or(mut self, other: &Self) -> Self {
        for dir in &other.0 {
            let dir = if self.0.len() < MAX_DIRS { dir } else { &None };
            if !self.0.contains(dir) {
                self.0.push(dir.clone());
            }
        }
        self
    }
}

/// Where the shell may be after a command, by how the command ended.
#[derive(Clone, Default)]
pub(super) struct Flow {
    pub succeeded: Dirs,
    pub failed: Dirs,
}

impl Flow {
    pub fn staying(dirs: &Dirs) -> Self {
        Self { succeeded: dirs.clone(), failed: dirs.clone() }
    }

    fn either_way(self) -> Dirs {
        self.succeeded.or(&self.failed)
    }

    fn or(self, other: &Self) -> Self {
        Self {
            succeeded: self.succeeded.or(&other.succeeded),
            failed: self.failed.or(&other.failed),
        }
    }
}

impl Walker<'_> {
    pub(super) fn list(&mut self, list: &List, dirs: Dirs) -> Flow {
        let mut flow = Flow::staying(&dirs);
        for and_or in list.iter().take_while(|_| self.meter.spend(1)) {
            let dirs = flow.either_way();
            flow = if and_or.is_background {
                self.in_subshell(|walker| walker.and_or(and_or, &dirs));
                Flow::staying(&dirs)
            } else {
                self.and_or(and_or, &dirs)
            };
        }
        flow
    }

    fn and_or(&mut self, and_or: &AndOr, dirs: &Dirs) -> Flow {
        let mut flow = self.pipeline(&and_or.first, dirs);
        for (join, pipeline) in &and_or.rest {
            let reached = std::mem::take(match join {
                Join::And => &mut flow.succeeded,
                Join::Or => &mut flow.failed,
            });
            flow = flow.or(&self.pipeline(pipeline, &reached));
        }
        flow
    }

    fn pipeline(&mut self, pipeline: &Pipeline, dirs: &Dirs) -> Flow {
        let Some((last, earlier)) = pipeline.commands.split_last() else {
            return Flow::staying(dirs);
        };
        for command in earlier {
            self.in_subshell(|walker| walker.command(command, dirs));
        }
        let flow = self.command(last, dirs);
        match (earlier, pipeline.is_negated) {
            ([], false) => flow,
            ([], true) => Flow { succeeded: flow.failed, failed: flow.succeeded },
            // Whether the last command has a subshell of its own is a setting.
            _ => Flow::staying(&flow.either_way().or(dirs)),
        }
    }

    fn command(&mut self, command: &Command, dirs: &Dirs) -> Flow {
        let dirs = match dirs.0.as_slice() {
            _ if self.known.deferred_code && self.known.directory => Dirs::unknown(),
            // What follows `exit` never runs, and is checked all the same.
            [] => Dirs::only(self.place.cwd.as_deref()),
            _ => dirs.clone(),
        };
        let mut at = At { dirs, quote: command.quote.clone(), input: None };
        let flow = match &command.form {
            Form::Simple { assignments, words } => {
                let words = self.expand_command(words, &at);
                assignments.iter().for_each(|assignment| self.assignment(assignment, &at));
                at.input = self.redirects(&command.redirects, &at);
                self.run(&words, &at)
            }
            compound => {
                self.redirects(&command.redirects, &at);
                self.deeper(&at, |walker| walker.compound(compound, &at))
            }
        };
        // If a redirection fails, the command does not run.
        if command.redirects.is_empty() {
            flow
        } else {
            Flow { failed: flow.failed.or(&at.dirs), ..flow }
        }
    }

    fn compound(&mut self, form: &Form, at: &At) -> Flow {
        let dirs = &at.dirs;
        match form {
            Form::Group(list) => return self.list(list, dirs.clone()),
            Form::If { arms, otherwise } => {
                let (mut after, mut untaken) = (Dirs::default(), dirs.clone());
                for (condition, body) in arms {
                    let tested = self.list(condition, untaken);
                    after = after.or(&self.list(body, tested.succeeded).either_way());
                    untaken = tested.failed;
                }
                return Flow::staying(&after.or(&self.list(otherwise, untaken).either_way()));
            }
            Form::Case { words, arms } => {
                words.iter().for_each(|word| drop(self.expand_whole(word, at)));
                // An arm may fall through into the next.
                return Flow::staying(&arms.iter().fold(dirs.clone(), |dirs, arm| {
                    self.list(arm, dirs.clone()).either_way().or(&dirs)
                }));
            }
            Form::While { condition, body } => return self.repeated(&[condition, body], dirs),
            Form::Each { name, words, body } => {
                let values = words.as_ref().map(|words| {
                    words.iter().flat_map(|word| self.expand(word, at)).collect::<Vec<_>>()
                });
                let is_counter =
                    values.is_some_and(|values| values.iter().all(super::variables::is_number));
                self.set_variable(name, Setting::Incidental { is_number: is_counter }, at);
                return self.repeated(&[body], dirs);
            }
            Form::Counting { header, body } => {
                self.arithmetic(header, at);
                return self.repeated(&[body], dirs);
            }
            Form::Subshell(list) => {
                drop(self.in_subshell(|walker| walker.list(list, dirs.clone())))
            }
            Form::Arithmetic(expression) => self.arithmetic(expression, at),
            Form::Test(words) => self.conditional(words, at),
            Form::Function { name, body } => {
                // A function can stand in for a command that needs no rule, so defining one needs a rule.
                self.found.deferred_code = true;
                let name = unquoted(name).map_or_else(|| Word::anything("…"), Word::literal);
                self.note_run(vec![Word::literal("function"), name], None, false, at);
                self.command(body, dirs);
            }
            Form::Coprocess(body) => {
                self.unknown_code("coprocesses are not understood", at);
                self.in_subshell(|walker| walker.command(body, dirs));
            }
            Form::Simple { .. } => {}
        }
        Flow::staying(dirs)
    }

    /// A loop that changes directory may do so any number of times.
    fn repeated(&mut self, lists: &[&List], dirs: &Dirs) -> Flow {
        let once = |walker: &mut Self, dirs: &Dirs| {
            lists.iter().fold(dirs.clone(), |dirs, list| walker.list(list, dirs).either_way())
        };
        let moves = self.moves;
        once(self, dirs);
        if self.moves == moves {
            return Flow::staying(dirs);
        }
        if dirs.iter().all(|dir| dir.is_some()) {
            once(self, &Dirs::unknown());
        }
        Flow::staying(&Dirs::unknown().or(dirs))
    }
}
