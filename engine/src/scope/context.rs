//! Keeps what the rules share while they are matched against one effect.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Circumstances, Doubted, Effect, EffectTarget};
use crate::action::BuiltInAction;
use crate::json::Json;
use crate::language::Language;
use crate::meter::WorkMeter;
use crate::pattern::web_address::WebAddress;
use crate::pattern::{PathSegments, Prefilter};
use crate::request::PathExtent;
use crate::request::paths::{PathResolver, ResolvedPath};
use crate::shell::{self, ShellEffect};

type ParseCache<T> = RefCell<BTreeMap<String, Rc<T>>>;

/// Holds one effect while rules are matched against it. Only a rule can say that an argument is a
/// path, a URL or a shell line, so those are parsed on first use, and once for all rules.
pub(crate) struct MatchContext<'a> {
    pub effect: &'a Effect<'a>,
    pub folded_action: String,
    pub built_in: Option<BuiltInAction>,
    pub prefilter: Prefilter,
    pub language: Language,
    pub meter: &'a WorkMeter,
    pub circumstances: &'a dyn Circumstances,
    place: &'a PathResolver,
    argument: Option<&'a Json>,
    listed: OnceCell<Option<Vec<PathSegments>>>,
    paths: ParseCache<Vec<ResolvedPath>>,
    lines: ParseCache<Vec<ShellEffect>>,
    urls: ParseCache<Result<WebAddress, &'static str>>,
}

impl<'a> MatchContext<'a> {
    pub fn new(
        effect: &'a Effect<'a>,
        place: &'a PathResolver,
        language: Language,
        meter: &'a WorkMeter,
    ) -> Self {
        Self {
            effect,
            folded_action: effect.action.as_str().to_ascii_lowercase(),
            built_in: effect.built_in(),
            prefilter: prefilter_of_effect(&effect.target, effect.members().len()),
            language,
            meter,
            circumstances: &Doubted,
            place,
            argument: effect.subject(),
            listed: OnceCell::new(),
            paths: ParseCache::default(),
            lines: ParseCache::default(),
            urls: ParseCache::default(),
        }
    }

    /// Has `circumstances` say whether conditions hold. Until then, all are in doubt.
    #[must_use]
    pub fn under(self, circumstances: &'a dyn Circumstances) -> Self {
        Self { circumstances, ..self }
    }

    /// Returns what is known of `value`, which is one of the effect's arguments or a part of one.
    pub fn target(&self, value: &Json) -> &'a EffectTarget {
        let is_the_argument = self.argument.is_some_and(|argument| std::ptr::eq(argument, value));
        if is_the_argument { &self.effect.target } else { &EffectTarget::AsGiven }
    }

    /// Calls `then` with every file that the string `value` may be.
    pub fn with_locations<T>(&self, value: &Json, then: impl FnOnce(&[ResolvedPath]) -> T) -> T {
        if let EffectTarget::File(location, _) = self.target(value) {
            return then(std::slice::from_ref(location));
        }
        let path = value.as_str().unwrap_or_default();
        then(&self.cached(&self.paths, path, || {
            self.place.locate(path, self.place.cwd.as_deref(), self.meter)
        }))
    }

    /// Returns whether the caller listed the files that this effect stands for, and none passes
    /// `test`.
    pub fn has_no_listed_file(&self, test: impl Fn(&MatchContext) -> bool) -> bool {
        let EffectTarget::File(location, extent) = &self.effect.target else { return false };
        let listed =
            self.listed.get_or_init(|| self.place.listings.members(location.known()?, self.meter));
        listed.as_ref().is_some_and(|paths| {
            !paths.iter().any(|path| {
                let effect = self.effect.for_file(path.clone(), *extent);
                let file = MatchContext::new(&effect, self.place, self.language, self.meter);
                test(&file.under(self.circumstances))
            })
        })
    }

    pub fn leaves_sandbox(&self) -> bool {
        self.place.leaves_sandbox
    }

    pub fn is_file(&self) -> bool {
        matches!(self.built_in, Some(BuiltInAction::Read | BuiltInAction::Write))
    }

    pub fn line(&self, text: &str) -> Rc<Vec<ShellEffect>> {
        self.cached(&self.lines, text, || {
            shell::analyse(text, self.place, self.language, self.meter)
        })
    }

    pub fn url(&self, text: &str) -> Rc<Result<WebAddress, &'static str>> {
        self.cached(&self.urls, text, || {
            self.meter.spend(64 + text.len());
            WebAddress::parse(text)
        })
    }

    fn cached<T>(&self, cache: &ParseCache<T>, text: &str, make: impl FnOnce() -> T) -> Rc<T> {
        self.meter.scan(text.len());
        if let Some(known) = cache.borrow().get(text) {
            return known.clone();
        }
        let made = Rc::new(make());
        cache.borrow_mut().insert(text.to_owned(), made.clone());
        made
    }
}

/// Anything less than one plain path or command rules nothing out.
fn prefilter_of_effect(target: &EffectTarget, arguments: usize) -> Prefilter {
    match target {
        _ if arguments != 1 => None,
        EffectTarget::File(location, PathExtent::Name | PathExtent::Listing) => {
            location.known().map(|path| path.prefilter())
        }
        EffectTarget::Command(command) if !command.needs_no_rule => command
            .words
            .first()
            .and_then(|word| word.as_literal())
            .map(|_| Prefilter::of(command.spellings().map(|one| one.program.as_str()))),
        _ => None,
    }
    .unwrap_or(Prefilter::EVERY_NAME)
}
