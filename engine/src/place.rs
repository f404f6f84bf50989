//! From a path as a request spells it to the file that it names.

use std::collections::BTreeMap;

use crate::Request;
use crate::meter::Meter;
use crate::pattern::Segments;

/// Twice Linux's `PATH_MAX`, to leave room for a `cwd`.
const MAX_PATH_BYTES: usize = 8192;
const MAX_SPELLINGS: usize = 40;

/// What is known of a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    Known(Segments),
    Unknown(&'static str),
    /// No file has this name.
    Invalid(&'static str),
}

/// Where a request is made: its directories and the links that the caller reported.
#[derive(Clone, Debug, Default)]
pub(crate) struct Place {
    cwd: Option<String>,
    home: Option<String>,
    /// Targets by the folded path of the link.
    links: BTreeMap<String, Vec<String>>,
}

impl Place {
    pub fn of(request: &Request) -> Self {
        let absolute = |dir: &Option<String>| dir.clone().filter(|dir| dir.starts_with('/'));
        let mut place = Self {
            cwd: absolute(&request.cwd),
            home: absolute(&request.home),
            links: BTreeMap::new(),
        };
        let mut links = BTreeMap::<_, Vec<_>>::new();
        for (link, target) in &request.resolved {
            if let Location::Known(link) = place.locate(link) {
                links.entry(link.text()).or_default().push(target.clone());
            }
        }
        place.links = links;
        place
    }

    pub fn locate(&self, path: &str) -> Location {
        match self.absolute(path) {
            Ok(absolute) => Location::Known(Segments::new(absolute.split('/'))),
            Err(trouble) => trouble,
        }
    }

    /// The steps that locating `path` takes, at most.
    pub fn cost_of(&self, path: &str) -> usize {
        self.cwd.as_ref().map_or(0, String::len).saturating_add(path.len()).min(MAX_PATH_BYTES)
    }

    /// The other files that `path` may be: through reported links, or with `~` expanded.
    pub fn aliases(&self, path: &str, meter: &Meter) -> Vec<Location> {
        let Ok(written) = self.absolute(path) else { return Vec::new() };
        let mut spellings = vec![written];
        let mut aliases = Vec::new();
        match self.expand_tilde(path) {
            Some(Ok(expanded)) => spellings.push(expanded),
            Some(Err(trouble)) => aliases.push(trouble),
            None => {}
        }
        let mut next = 0;
        while let Some(spelling) = spellings.get(next).cloned() {
            next += 1;
            for found in self.through_links(&spelling, meter) {
                match found {
                    Ok(alias) if spellings.contains(&alias) => {}
                    Ok(alias) if spellings.len() < MAX_SPELLINGS => spellings.push(alias),
                    Ok(_) => {
                        return vec![Location::Unknown(
                            "the links in `resolved` form a loop or too long a chain",
                        )];
                    }
                    Err(trouble) => return vec![trouble],
                }
            }
        }
        aliases.extend(spellings.iter().skip(1).map(|spelling| self.locate(spelling)));
        aliases
    }

    /// A tool may or may not expand `~`, so both readings count.
    fn expand_tilde(&self, path: &str) -> Option<Result<String, Location>> {
        let rest = path.strip_prefix('~')?;
        let (user, below) = rest.split_once('/').unwrap_or((rest, ""));
        match (&self.home, user) {
            (Some(home), "") => Some(self.absolute(&format!("{home}/{below}"))),
            (None, "") => Some(Err(Location::Unknown(
                "the path starts with `~` and the request has no `home`",
            ))),
            _ if rest.contains('/') => {
                Some(Err(Location::Unknown("the path starts with another user's `~`")))
            }
            _ => None,
        }
    }

    /// `absolute` with each link on its way replaced. It goes name by name, as the kernel does,
    /// because `link/..` is not where the link stands.
    fn through_links(&self, absolute: &str, meter: &Meter) -> Vec<Result<String, Location>> {
        let mut found = Vec::new();
        let mut reached = String::new();
        let mut rest = Some(absolute).filter(|_| !self.links.is_empty());
        while let Some(ahead) = rest {
            let (name, after) =
                ahead.split_once('/').map_or((ahead, None), |(name, after)| (name, Some(after)));
            rest = after;
            match name {
                "" | "." => continue,
                ".." => reached.truncate(reached.rfind('/').unwrap_or(0)),
                _ => reached.extend(["/", name]),
            }
            let targets = self.links.get(if reached.is_empty() { "/" } else { &reached });
            let targets = targets.map_or(&[][..], Vec::as_slice);
            if !meter.scan(reached.len() + targets.len() * MAX_PATH_BYTES) {
                return vec![Err(Location::Unknown("`resolved` holds too many links to follow"))];
            }
            found.extend(targets.iter().map(|target| match (target.starts_with('/'), rest) {
                (false, _) => {
                    Err(Location::Unknown("a target in `resolved` is not an absolute path"))
                }
                (true, None) => self.absolute(target),
                (true, Some(rest)) => self.absolute(&format!("{target}/{rest}")),
            }));
        }
        found
    }

    pub fn absolute(&self, path: &str) -> Result<String, Location> {
        if path.is_empty() {
            return Err(Location::Invalid("the path is empty"));
        }
        let base = if path.starts_with('/') { Some("") } else { self.cwd.as_deref() };
        if base.map_or(0, str::len) + path.len() > MAX_PATH_BYTES {
            return Err(Location::Invalid("the path is longer than 8,192 bytes"));
        }
        if path.contains('\0') || base.is_some_and(|base| base.contains('\0')) {
            return Err(Location::Invalid("the path holds NUL"));
        }
        match base {
            Some("") => Ok(path.to_owned()),
            Some(base) => Ok(format!("{base}/{path}")),
            None => {
                Err(Location::Unknown("the path is relative and the request has no absolute `cwd`"))
            }
        }
    }
}
