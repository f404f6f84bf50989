use super::{FILLER, Glob, Reading, fold};
use crate::meter::Meter;
use crate::text::excerpt;

/// An absolute path with nothing left to fold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Segments {
    exact: Vec<String>,
    folded: Vec<String>,
}

impl Segments {
    /// Folds `.`, `..` and empty names away.
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut exact: Vec<String> = Vec::new();
        for name in names {
            match name {
                "" | "." => {}
                ".." => drop(exact.pop()),
                _ => exact.push(name.to_owned()),
            }
        }
        let folded = exact.iter().map(|name| fold(name)).collect();
        Self { exact, folded }
    }

    pub fn text(&self) -> String {
        format!("/{}", self.exact.join("/"))
    }
}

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
        Self::from_names(pattern.split('/'))
    }

    pub fn from_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Self, String> {
        let names = names.into_iter().filter(|name| !matches!(*name, "" | "."));
        names.map(Step::parse).collect::<Result<_, _>>().map(Self)
    }

    pub fn matches(&self, path: &Segments, reading: Reading, meter: &Meter) -> bool {
        self.walk(&path.exact, false, meter)
            || (reading == Reading::Wide && self.walk(&path.folded, true, meter))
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

    fn walk(&self, names: &[String], use_folded: bool, meter: &Meter) -> bool {
        let (mut step, mut name) = (0, 0);
        // Only the latest `**` ever needs to take one more name.
        let mut retry: Option<(usize, usize)> = None;
        while meter.spend(1) {
            match (self.0.get(step), names.get(name)) {
                (None, None) => return true,
                (Some(Step::AnyDepth), _) if step + 1 == self.0.len() => return true,
                (Some(Step::AnyDepth), _) => {
                    step += 1;
                    retry = Some((step, name));
                }
                (Some(Step::Name { exact, folded }), Some(text))
                    if if use_folded { folded } else { exact }.matches(text, meter) =>
                {
                    step += 1;
                    name += 1;
                }
                _ => match retry {
                    Some((after_stars, taken)) if taken < names.len() => {
                        (step, name) = (after_stars, taken + 1);
                        retry = Some((step, name));
                    }
                    _ => return false,
                },
            }
        }
        false
    }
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
        PathPattern::parse(pattern).unwrap().matches(&path, reading, &Meter::new())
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
            ("/a/", "/a", true),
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
