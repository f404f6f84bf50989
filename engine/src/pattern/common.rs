//! Finding something that two patterns both match.

use std::collections::BTreeSet;

use crate::meter::Meter;

/// Bounds the depth of the search.
const MOST_ITEMS: usize = 600;

/// The items of a sequence that fits both patterns, in which `None` is a star that stands for any
/// run of items. Each item comes with the one or two that it must fit.
pub(super) fn sequence<T: Copy, R>(
    patterns: [&[Option<T>]; 2],
    fit: impl Fn(T, Option<T>) -> Option<R>,
    meter: &Meter,
) -> Option<Vec<R>> {
    let [a, b] = patterns;
    let mut search = Search { fit, meter, failed: BTreeSet::new() };
    let mut found = (a.len() + b.len() <= MOST_ITEMS).then(|| search.backwards(a, b))??;
    found.reverse();
    Some(found)
}

struct Search<'a, F> {
    fit: F,
    meter: &'a Meter,
    failed: BTreeSet<(usize, usize)>,
}

impl<F> Search<'_, F> {
    fn backwards<T: Copy, R>(&mut self, a: &[Option<T>], b: &[Option<T>]) -> Option<Vec<R>>
    where
        F: Fn(T, Option<T>) -> Option<R>,
    {
        if !self.meter.spend(8) || !self.failed.insert((a.len(), b.len())) {
            return None;
        }
        let (item, a, b) = match (a.split_first(), b.split_first()) {
            (None, None) => return Some(Vec::new()),
            (Some((None, rest)), other) => match (self.backwards(rest, b), other) {
                (Some(found), _) => return Some(found),
                (_, Some((Some(item), after))) => ((self.fit)(*item, None)?, a, after),
                (_, Some((None, after))) => return self.backwards(a, after),
                _ => return None,
            },
            (other, Some((None, rest))) => match (self.backwards(a, rest), other) {
                (Some(found), _) => return Some(found),
                (_, Some((Some(item), after))) => ((self.fit)(*item, None)?, after, b),
                _ => return None,
            },
            (Some((Some(ours), a)), Some((theirs, b))) => ((self.fit)(*ours, *theirs)?, a, b),
            _ => return None,
        };
        let mut found = self.backwards(a, b)?;
        found.push(item);
        Some(found)
    }
}
