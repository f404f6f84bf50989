//! Matches paths against patterns, in which `*` stays within a name and `**` takes any number of
//! names.

use super::{EXAMPLE_FILLER, Glob, Match, MatchMode, PathSegments, Prefilter, wildcard};
use crate::meter::WorkMeter;
use crate::text::excerpt;

#[derive(Clone, Debug)]
pub(crate) struct PathPattern(Box<[PatternSegment]>);

#[derive(Clone, Debug)]
enum PatternSegment {
    AnyDepth,
    /// `folded` is there only if folding changes the glob.
    Name {
        exact: Glob,
        folded: Option<Box<Glob>>,
    },
}

impl PathPattern {
    pub fn parse(pattern: &str) -> Result<Self, String> {
        if pattern.contains('\0') {
            return Err("a path cannot hold NUL".to_owned());
        }
        if !pattern.starts_with('/') && !pattern.starts_with("**/") {
            return Err(relative_pattern_error(pattern));
        }
        let trimmed = pattern.trim_end().trim_end_matches('/');
        if trimmed != pattern && pattern != "/" {
            let trimmed = excerpt(trimmed);
            return Err(format!(
                "the pattern ends in a space or `/`; write `{trimmed}` for that path alone, or `{trimmed}/**` for all below it too"
            ));
        }
        Self::from_names(pattern.split('/'))
    }

    pub fn from_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Self, String> {
        let names = names.into_iter().filter(|name| !matches!(*name, "" | "."));
        names.map(PatternSegment::parse).collect::<Result<_, _>>().map(Self)
    }

    /// A set of paths surely matches if all of them do, and restricts *maybe* if some do.
    pub fn matches(&self, path: &PathSegments, mode: MatchMode, meter: &WorkMeter) -> Match {
        let is_wide = mode == MatchMode::Wide;
        if self.covers(path, false, meter) || (is_wide && self.covers(path, true, meter)) {
            Match::Sure
        } else if is_wide && path.is_set() && overlaps_set(&self.0, path, meter) {
            Match::Maybe
        } else {
            Match::No
        }
    }

    /// Returns whether the pattern takes in all that lies below `directory` or, read widely, names
    /// a place there. What follows a `**` could be below any directory, and does not count.
    pub fn matches_below(
        &self,
        directory: &PathSegments,
        mode: MatchMode,
        meter: &WorkMeter,
    ) -> Match {
        meter.scan(directory.text().len());
        let contents = directory.join(&[&wildcard::ANY.to_string(), wildcard::DEEP_NAME]);

        match mode {
            _ if self.covers(&contents, mode == MatchMode::Wide, meter) => Match::Sure,
            MatchMode::Wide if overlaps_set(self.fixed_start(), &contents, meter) => {
                if directory.is_set() { Match::Maybe } else { Match::Sure }
            }
            _ => Match::No,
        }
    }

    /// Matches widely against a path of which only the name is seen. That meets a pattern for all
    /// that a directory holds, and one that names this very path, but none such as `**/.env`.
    pub fn restricts_listing(&self, path: &PathSegments, meter: &WorkMeter) -> Match {
        let takes_all = self.globs().last().flatten().is_none_or(Glob::is_anything);
        let is_anywhere = self.globs().any(|glob| glob.is_none());
        match self.matches(path, MatchMode::Wide, meter) {
            found if takes_all => found,
            found => (found == Match::Sure && !is_anywhere).into(),
        }
    }

    pub fn prefilter(&self) -> Prefilter {
        Prefilter::of(self.0.iter().filter_map(|segment| segment.glob(true)?.as_literal()))
    }

    /// Returns matching paths of several depths.
    pub fn examples(&self) -> Vec<String> {
        let with_depth = |depth: usize| {
            let names = self.0.iter().flat_map(|segment| match segment {
                PatternSegment::AnyDepth => vec![EXAMPLE_FILLER.to_owned(); depth],
                PatternSegment::Name { exact, .. } => vec![exact.example()],
            });
            format!("/{}", names.collect::<Vec<_>>().join("/"))
        };
        let mut examples = [1, 3, 0].map(with_depth).to_vec();
        examples.dedup();
        examples
    }

    /// Returns whether this pattern surely matches all that `inner` does.
    pub fn includes(&self, inner: &Self, mode: MatchMode, meter: &WorkMeter) -> bool {
        // A fixed start also restricts the directories above it, which what follows `**` does not.
        let keeps_ancestors = || {
            inner.fixed_start().is_empty()
                || self.fixed_start().len() >= inner.fixed_start().len()
                || self.fixed_start().len() + 1 >= self.0.len()
        };
        let names: Vec<String> = inner
            .globs()
            .map(|glob| glob.map_or(wildcard::DEEP_NAME.to_owned(), Glob::as_set))
            .collect();
        meter.spend(names.len() * 4)
            && self.covers(&PathSegments::new(names.iter().map(String::as_str)), false, meter)
            && (mode == MatchMode::Narrow || keeps_ancestors())
    }

    /// Returns a path that matches both.
    pub fn common_example(&self, other: &Self, meter: &WorkMeter) -> Option<String> {
        let [a, b] = [self, other].map(|pattern| pattern.globs().collect::<Vec<_>>());
        let fit = |glob: &Glob, other| glob.example_with(other, meter);
        let mut names = super::common_sequence([&a, &b], fit, meter)?;
        if a.last().is_some_and(Option::is_none) && b.last().is_some_and(Option::is_none) {
            names.push(EXAMPLE_FILLER.to_owned());
        }
        Some(format!("/{}", names.join("/")))
    }

    /// Returns the directory that the pattern names, if a wildcard follows it.
    pub fn directory(&self) -> Option<String> {
        let names: Vec<&str> = self.globs().map_while(|glob| glob?.as_literal()).collect();
        (!names.is_empty() && names.len() < self.0.len()).then(|| format!("/{}", names.join("/")))
    }

    /// Returns a glob for each name, and `None` for each `**`. In the wide mode the globs are for
    /// case-folded names.
    pub fn segment_globs(&self, mode: MatchMode) -> Vec<Option<Glob>> {
        self.0.iter().map(|segment| segment.glob(mode == MatchMode::Wide).cloned()).collect()
    }

    pub fn is_everything(&self) -> bool {
        !self.0.is_empty() && self.globs().all(|glob| glob.is_none())
    }

    fn fixed_start(&self) -> &[PatternSegment] {
        self.0
            .split(|segment| matches!(segment, PatternSegment::AnyDepth))
            .next()
            .unwrap_or_default()
    }

    fn globs(&self) -> impl Iterator<Item = Option<&Glob>> {
        self.0.iter().map(|segment| segment.glob(false))
    }

    fn covers(&self, path: &PathSegments, use_folded: bool, meter: &WorkMeter) -> bool {
        let mut segments = self.0.iter();
        let mut names = path.names(use_folded);
        // Only the latest `**` ever needs to take one more name.
        let mut retry = None;
        while meter.spend(1) {
            let fits = match segments.next() {
                Some(PatternSegment::AnyDepth) if segments.len() == 0 => return true,
                Some(PatternSegment::AnyDepth) => {
                    retry = Some((segments.clone(), names));
                    true
                }
                Some(PatternSegment::Name { exact, folded }) => {
                    let glob = folded.as_deref().filter(|_| use_folded).unwrap_or(exact);
                    names.next().is_some_and(|name| {
                        name != wildcard::DEEP_NAME
                            && meter.scan(name.len())
                            && glob.matches(name, meter)
                    })
                }
                None if names.next().is_none() => return true,
                None => false,
            };
            if !fits {
                match retry
                    .as_mut()
                    .and_then(|(segments, names)| names.next().map(|_| (segments.clone(), *names)))
                {
                    Some(saved) => (segments, names) = saved,
                    None => return false,
                }
            }
        }
        false
    }
}

/// Returns whether some path of the set fits the segments, in any letter case.
fn overlaps_set(segments: &[PatternSegment], set: &PathSegments, meter: &WorkMeter) -> bool {
    let names: Vec<&str> = set.names(true).collect();
    let agree = |segment: &PatternSegment, name: &&str| {
        segment.glob(true).is_some_and(|glob| glob.overlaps(name, meter))
    };
    wildcard::intersect(
        segments,
        &names,
        |segment| matches!(segment, PatternSegment::AnyDepth),
        |name| *name == wildcard::DEEP_NAME,
        agree,
        meter,
    )
}

impl PatternSegment {
    /// Returns `None` for `**`.
    fn glob(&self, use_folded: bool) -> Option<&Glob> {
        let Self::Name { exact, folded } = self else { return None };
        Some(folded.as_deref().filter(|_| use_folded).unwrap_or(exact))
    }

    fn parse(name: &str) -> Result<Self, String> {
        match name {
            "**" => Ok(Self::AnyDepth),
            ".." => {
                Err("`..` never matches, since paths are folded first; name the directory".into())
            }
            _ => {
                let exact = Glob::new(name);
                if exact.has_double_star() {
                    let fixed = excerpt(&name.replace("**", "*"));
                    let name = excerpt(name);
                    return Err(format!(
                        "`**` must be a whole segment; in place of `{name}` write `{fixed}` or `**/{fixed}`"
                    ));
                }
                Ok(Self::Name { folded: exact.folded_if_different(), exact })
            }
        }
    }
}

fn relative_pattern_error(pattern: &str) -> String {
    let rest = excerpt(pattern.trim().trim_start_matches("./"));
    let fix = match rest.as_str() {
        "" | "*" | "**" => "write `/**` for every path".to_owned(),
        _ if rest.starts_with('~') => "write the home directory out in place of `~`".to_owned(),
        _ if rest.starts_with('/') => format!("write `{rest}` with no space before it"),
        _ => format!("write `/your/project/{rest}`, or `**/{rest}` for any directory"),
    };
    format!("a path pattern is absolute or starts with `**/`; {fix}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, path: &str, mode: MatchMode) -> bool {
        let path = PathSegments::new(path.split('/'));
        PathPattern::parse(pattern).unwrap().matches(&path, mode, &WorkMeter::new()) == Match::Sure
    }

    #[test]
    fn double_stars_take_any_number_of_segments() {
        for (pattern, path, expected) in [
            ("/a/**", "/a", true),
            ("/a/**/z", "/a/z", true),
            ("/a/**/b/c", "/a/b/b/c", true),
            ("**/a/**/a", "/a", false),
            ("/a/*", "/a/b/c", false),
            ("/a/*", "/a/.b", true),
            ("/a/*", "/a", false),
            ("/", "/..", true),
        ] {
            assert_eq!(matches(pattern, path, MatchMode::Narrow), expected, "{pattern} {path}");
        }
    }

    #[test]
    fn only_the_wide_reading_ignores_case_and_form() {
        assert!(matches("/caf\u{e9}/**", "/CAFE\u{301}/x", MatchMode::Wide));
        assert!(!matches("/caf\u{e9}/**", "/cafe\u{301}/x", MatchMode::Narrow));
    }
}
