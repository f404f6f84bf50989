use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::action::BuiltIn;
use crate::effect::Effect;
use crate::meter::Meter;
use crate::place::{Location, Place};
use crate::web_address::WebAddress;

type Memo<T> = RefCell<BTreeMap<String, T>>;
type ParsedUrl = Rc<Result<WebAddress, &'static str>>;

/// One effect while rules are matched against it. Its paths and URLs are parsed once for all rules.
///
/// Only a rule can say that an argument is a path, so other spellings of a path come to light
/// during matching. [`Subject::each_spelling`] then repeats the matching for each of them.
pub(crate) struct Subject<'a> {
    pub effect: &'a Effect,
    pub folded_action: String,
    pub meter: &'a Meter,
    place: &'a Place,
    is_file: bool,
    spelling: Cell<usize>,
    spellings_seen: Cell<usize>,
    paths: Memo<Vec<Rc<Location>>>,
    urls: Memo<ParsedUrl>,
}

impl<'a> Subject<'a> {
    pub fn new(effect: &'a Effect, place: &'a Place, meter: &'a Meter) -> Self {
        Self {
            effect,
            folded_action: effect.action.as_str().to_ascii_lowercase(),
            meter,
            place,
            is_file: matches!(effect.built_in(), Some(BuiltIn::Read | BuiltIn::Write)),
            spelling: Cell::new(0),
            spellings_seen: Cell::new(1),
            paths: Memo::default(),
            urls: Memo::default(),
        }
    }

    pub fn each_spelling(&self, mut judge: impl FnMut()) {
        self.spelling.set(0);
        while self.spelling.get() < self.spellings_seen.get() {
            judge();
            self.spelling.set(self.spelling.get() + 1);
        }
    }

    /// Where `path` leads in the current spelling.
    pub fn location(&self, path: &str) -> Rc<Location> {
        self.meter.scan(path.len());
        let mut paths = self.paths.borrow_mut();
        if !paths.contains_key(path) {
            self.meter.spend(32 + self.place.cost_of(path));
            let all =
                [self.place.locate(path)].into_iter().chain(self.place.aliases(path, self.meter));
            paths.insert(path.to_owned(), all.map(Rc::new).collect());
        }
        let spellings = paths.get(path).map_or(&[][..], Vec::as_slice);
        self.spellings_seen.set(self.spellings_seen.get().max(spellings.len()));
        let current = spellings.get(self.spelling.get()).or(spellings.last());
        current.cloned().unwrap_or_else(|| Rc::new(Location::Unknown("the path has no spelling")))
    }

    /// The other spelling that stands in for a file's path, so that operators on plain text
    /// cannot be led past a link either.
    pub fn stand_in(&self, text: &str) -> Option<Rc<Location>> {
        let location = self.is_file.then(|| self.location(text));
        location.filter(|_| self.spelling.get() > 0)
    }

    pub fn url(&self, text: &str) -> ParsedUrl {
        self.meter.scan(text.len());
        if let Some(known) = self.urls.borrow().get(text) {
            return known.clone();
        }
        self.meter.spend(64 + text.len());
        let parsed = Rc::new(WebAddress::parse(text));
        self.urls.borrow_mut().insert(text.to_owned(), parsed.clone());
        parsed
    }

    /// The effect in a few words, with where its path leads if that is not plain to see.
    pub fn describe(&self) -> String {
        let written =
            self.effect.args.get("path").and_then(|path| path.as_str()).filter(|_| self.is_file);
        let leads_to = written.and_then(|written| match &*self.location(written) {
            Location::Known(path) => Some(path.text()).filter(|path| path != written),
            _ => None,
        });
        match leads_to {
            Some(path) => {
                format!("{} (that is, `{}`)", self.effect.describe(), crate::text::excerpt(&path))
            }
            None => self.effect.describe(),
        }
    }
}
