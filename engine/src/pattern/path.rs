use super::{Clue, FILLER, Glob, Match, Reading, Segments, wildcard};
use crate::meter::Meter;
use crate::text::excerpt;

#[derive(Clone, Debug)]
pub(crate) struct PathPattern(Vec<Step>);

#[derive(Clone, Debug)]
enum Step {
    AnyDepth,
    Name { exact: Glob, folded: Glob },
}

impl PathPattern {
    pub fn parse(pattern: &str) -> Result<Self, String> {
        if pattern.contains('\0') {
            return Err("a path cannot hold NUL".to_owned());
        }
        if !pattern.starts_with('/') && !pattern.starts_with("**/") {
            return Err(relative_advice(pattern));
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
        let mut steps: Vec<Step> = names.map(Step::parse).collect::<Result<_, _>>()?;
        steps.shrink_to_fit();
        Ok(Self(steps))
    }

    /// A set of paths surely matches if all of them do, and restricts *maybe* if some do.
    pub fn matches(&self, path: &Segments, reading: Reading, meter: &Meter) -> Match {
        let is_wide = reading == Reading::Wide;
        if self.covers(path, false, meter) || (is_wide && self.covers(path, true, meter)) {
            Match::Sure
        } else if is_wide && path.is_set() && meets(&self.0, path, meter) {
            Match::Maybe
        } else {
            Match::No
        }
    }

    /// Whether the pattern takes in all that lies below `directory` or, read widely, names a
    /// place there. What follows a `**` could be below any directory, and does not count.
    pub fn matches_below(&self, directory: &Segments, reading: Reading, meter: &Meter) -> Match {
        meter.scan(directory.text().len());
        let contents = directory.join(&[&wildcard::ANY.to_string(), wildcard::DEEP_NAME]);

        match reading {
            _ if self.covers(&contents, reading == Reading::Wide, meter) => Match::Sure,
            Reading::Wide if meets(self.fixed_start(), &contents, meter) => {
                if directory.is_set() {
                    Match::Maybe
                } else {
                    Match::Sure
                }
            }
            _ => Match::No,
        }
    }

    pub fn clue(&self) -> Clue {
        Clue::of(self.0.iter().filter_map(|step| match step {
            Step::Name { folded, .. } => folded.as_literal(),
            Step::AnyDepth => None,
        }))
    }

    /// Matching paths of several depths.
    pub fn examples(&self) -> Vec<String> {
        let with_depth = |depth: usize| {
            let names = self.0.iter().flat_map(|step| match step {
                Step::AnyDepth => vec![FILLER.to_owned(); depth],
                Step::Name { exact, .. } => vec![exact.example()],
            });
            format!("/{}", names.collect::<Vec<_>>().join("/"))
        };
        let mut examples = [1, 3, 0].map(with_depth).to_vec();
        examples.dedup();
        examples
    }

    /// Whether it surely matches all that `inner` does.
    pub fn includes(&self, inner: &Self, reading: Reading, meter: &Meter) -> bool {
        // A fixed start also restricts the directories above it, which what follows `**` does not.
        let keeps_the_way_there = || {
            inner.fixed_start().is_empty()
                || self.fixed_start().len() >= inner.fixed_start().len()
                || self.fixed_start().len() + 1 >= self.0.len()
        };
        let names: Vec<String> = inner
            .globs()
            .map(|glob| glob.map_or(wildcard::DEEP_NAME.to_owned(), Glob::as_set))
            .collect();
        meter.spend(names.len() * 4)
            && self.covers(&Segments::new(names.iter().map(String::as_str)), false, meter)
            && (reading == Reading::Narrow || keeps_the_way_there())
    }

    /// A path that matches both.
    pub fn common_example(&self, other: &Self, meter: &Meter) -> Option<String> {
        let [a, b] = [self, other].map(|pattern| pattern.globs().collect::<Vec<_>>());
        let fit = |glob: &Glob, other| glob.example_with(other, meter);
        let mut names = super::common::sequence([&a, &b], fit, meter)?;
        if a.last().is_some_and(Option::is_none) && b.last().is_some_and(Option::is_none) {
            names.push(FILLER.to_owned());
        }
        Some(format!("/{}", names.join("/")))
    }

    /// The directory that it names, if a wildcard follows that.
    pub fn directory(&self) -> Option<String> {
        let names: Vec<&str> = self.globs().map_while(|glob| glob?.as_literal()).collect();
        (!names.is_empty() && names.len() < self.0.len()).then(|| format!("/{}", names.join("/")))
    }

    /// `None` for each `**`. Read widely, the others are for folded names.
    pub fn steps(&self, reading: Reading) -> Vec<Option<Glob>> {
        let glob = |step: &Step| match step {
            Step::AnyDepth => None,
            Step::Name { exact, folded } => {
                Some(if reading == Reading::Wide { folded } else { exact }.clone())
            }
        };
        self.0.iter().map(glob).collect()
    }

    pub fn is_everything(&self) -> bool {
        !self.0.is_empty() && self.globs().all(|glob| glob.is_none())
    }

    fn fixed_start(&self) -> &[Step] {
        self.0.split(|step| matches!(step, Step::AnyDepth)).next().unwrap_or_default()
    }

    fn globs(&self) -> impl Iterator<Item = Option<&Glob>> {
        self.0.iter().map(|step| match step {
            Step::AnyDepth => None,
            Step::Name { exact, .. } => Some(exact),
        })
    }

    fn covers(&self, path: &Segments, use_folded: bool, meter: &Meter) -> bool {
        let (mut steps, mut names) = (self.0.iter(), path.names(use_folded));
        // Only the latest `**` ever needs to take one more name.
        let mut retry = None;
        while meter.spend(1) {
            let fits = match steps.next() {
                Some(Step::AnyDepth) if steps.len() == 0 => return true,
                Some(Step::AnyDepth) => {
                    retry = Some((steps.clone(), names));
                    true
                }
                Some(Step::Name { exact, folded }) => {
                    let glob = if use_folded { folded } else { exact };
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
                    .and_then(|(steps, names)| names.next().map(|_| (steps.clone(), *names)))
                {
                    Some(again) => (steps, names) = again,
                    None => return false,
                }
            }
        }
        false
    }
}

/// Whether some path of the set fits the steps, in any letter case.
fn meets(steps: &[Step], set: &Segments, meter: &Meter) -> bool {
    let names: Vec<&str> = set.names(true).collect();
    let agree = |step: &Step, name: &&str| matches!(step, Step::Name { folded, .. } if folded.meets(name, meter));
    wildcard::intersect(
        steps,
        &names,
        |step| matches!(step, Step::AnyDepth),
        |name| *name == wildcard::DEEP_NAME,
        agree,
        meter,
    )
}

impl Step {
    fn parse(name: &str) -> Result<Self, String> {
        match name {
            "**" => Ok(Self::AnyDepth),
            ".." => {
                Err("`..` never matches, since paths are folded first; name the directory".into())
            }
            _ => {
                let exact = Glob::new(name);
                if exact.has_double_star() {
                    let (name, fixed) = (excerpt(name), excerpt(&name.replace("**", "*")));
                    return Err(format!(
                        "`**` must be a whole segment; in place of `{name}` write `{fixed}` or `**/{fixed}`"
                    ));
                }
                Ok(Self::Name { folded: exact.folded(), exact })
            }
        }
    }
}

fn relative_advice(pattern: &str) -> String {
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

    fn matches(pattern: &str, path: &str, reading: Reading) -> bool {
        let path = Segments::new(path.split('/'));
        PathPattern::parse(pattern).unwrap().matches(&path, reading, &Meter::new()) == Match::Sure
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
            assert_eq!(matches(pattern, path, Reading::Narrow), expected, "{pattern} {path}");
        }
    }

    #[test]
    fn only_the_wide_reading_ignores_case_and_form() {
        assert!(matches("/caf\u{e9}/**", "/CAFE\u{301}/x", Reading::Wide));
        assert!(!matches("/caf\u{e9}/**", "/cafe\u{301}/x", Reading::Narrow));
    }
}
