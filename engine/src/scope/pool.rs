//! Lets passports share their equal scopes and rules, and estimates the memory that each then takes.
//!
//! Most passports come from a preset or a template, and differ in a few rules of hundreds, or not
//! at all. What is shared takes its memory once, and stays in the processor's cache.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::sync::Arc;

use super::rule::RuleWording;
use super::{Argument, Arguments, Budget, Rule, Scope};

const MAX_POOLED_RULE_BYTES: usize = 8 << 20;
const MAX_POOLED_SCOPE_BYTES: usize = 4 << 20;
const MAX_SEEN: usize = 1 << 15;

/// Holds the scopes and rules that have been met more than once. They must all be of one language.
#[derive(Default)]
pub struct ScopePool {
    scopes: Pool<Scope, MAX_POOLED_SCOPE_BYTES>,
    rules: Pool<Rule, MAX_POOLED_RULE_BYTES>,
}

impl ScopePool {
    /// Replaces the scope, or else its rules, with the pool's. Returns about how many bytes the scope
    /// keeps alive beside the pool, which never drops what is still in use.
    pub fn share(&mut self, scope: &mut Arc<Scope>) -> usize {
        if let Some(pooled) = self.scopes.get(scope.text()) {
            *scope = pooled;
            return 0;
        }
        let bytes = self.share_rules(Arc::make_mut(scope));
        if self.scopes.offer(scope.text(), scope, || bytes) { 0 } else { bytes }
    }

    fn share_rules(&mut self, scope: &mut Scope) -> usize {
        let mut own = ByteCount::default();
        for list in [&mut scope.allow, &mut scope.ask, &mut scope.deny] {
            own.bytes += list.own_bytes();
            for rule in &mut list.all {
                if let Some(pooled) = self.rules.get(&rule.text) {
                    *rule = pooled;
                    continue;
                }
                // A scope keeps its own copy of each condition anyway.
                let is_pooled = !rule.is_conditional()
                    && self.rules.offer(&rule.text, rule, || ByteCount::of(rule));
                if !is_pooled {
                    own.add(rule);
                }
            }
        }
        scope.budgets.iter().for_each(|budget| own.add(&budget.rule));
        scope.pins.iter().for_each(|pin| own.add(&pin.rule));
        own.bytes
            + size_of::<Scope>()
            + scope.text().len()
            + scope.budgets.len() * size_of::<Budget>()
    }
}

/// Finds values by the text that they were compiled from.
struct Pool<T, const MAX_BYTES: usize> {
    /// Holds each value with the bytes that it takes.
    by_text: HashMap<Box<str>, (Arc<T>, usize)>,
    bytes: usize,
    /// Holds hashes of the texts that have been met lately.
    seen: HashSet<u64>,
}

impl<T, const MAX_BYTES: usize> Default for Pool<T, MAX_BYTES> {
    fn default() -> Self {
        Self { by_text: HashMap::new(), bytes: 0, seen: HashSet::new() }
    }
}

impl<T, const MAX_BYTES: usize> Pool<T, MAX_BYTES> {
    fn get(&self, text: &str) -> Option<Arc<T>> {
        self.by_text.get(text).map(|(value, _)| value.clone())
    }

    /// Keeps `value` if its text has been met before and there is room. Tells whether it did.
    fn offer(&mut self, text: &str, value: &Arc<T>, bytes: impl FnOnce() -> usize) -> bool {
        if self.seen.len() == MAX_SEEN {
            self.seen.clear();
            self.by_text.retain(|_, (value, _)| Arc::strong_count(value) > 1);
            self.bytes = self.by_text.values().map(|(_, bytes)| bytes).sum();
        }
        if self.seen.insert(self.by_text.hasher().hash_one(text)) {
            return false;
        }
        let bytes = bytes() + text.len();
        let has_room = self.bytes + bytes < MAX_BYTES;
        if has_room {
            self.bytes += bytes;
            self.by_text.insert(text.into(), (value.clone(), bytes));
        }
        has_room
    }
}

#[derive(Default)]
struct ByteCount {
    bytes: usize,
    /// Rules can have the same `args`, which count once.
    counted: HashSet<*const Arguments>,
}

impl ByteCount {
    fn of(rule: &Rule) -> usize {
        let mut count = Self::default();
        count.add(rule);
        count.bytes
    }

    fn add(&mut self, rule: &Rule) {
        let wording = [rule.label(), rule.name(), rule.message()].into_iter().flatten();
        let wording: usize = wording.map(|text| size_of::<RuleWording>() + text.len()).sum();
        let action = rule.action.as_set().len() * 2;
        self.bytes += size_of::<Rule>() + 32 + rule.text.len() + wording + action;
        if let Some(args) = &rule.args
            && self.counted.insert(Arc::as_ptr(args))
        {
            self.add_arguments(args);
        }
        rule.exceptions.iter().for_each(|exception| self.add(exception));
        rule.afters().for_each(|after| self.add(&after.rule));
    }

    fn add_arguments(&mut self, args: &Arguments) {
        for (_, Argument { name, constraint, inner }) in &args.members {
            let text = constraint.as_ref().map_or("", |constraint| &constraint.text);
            self.bytes += size_of::<Argument>() + 2 * name.len() + compiled_bytes(text);
            self.add_arguments(inner);
        }
    }
}

/// Estimates a constraint from its text. Each name, word, option or value in it is an allocation.
fn compiled_bytes(text: &str) -> usize {
    let cost = |byte| match byte {
        b'{' => 640,
        b' ' | b'-' | b',' => 96,
        b'/' | b'[' => 40,
        b'*' | b'.' => 16,
        _ => 2,
    };
    96 + text.bytes().skip(1).map(cost).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Link, LinkName, Preset, Request, Verdict, judge, preset_scope};

    /// Returns a coding scope as the pool leaves it, and the bytes that it then takes.
    fn shared(pool: &mut ScopePool, workspace: &str) -> (Arc<Scope>, usize) {
        let scope = Scope::parse(preset_scope(Preset::Coding, workspace).unwrap()).unwrap();
        let mut scope = Arc::new(scope);
        let bytes = pool.share(&mut scope);
        (scope, bytes)
    }

    #[test]
    fn scopes_of_one_preset_share_most_and_keep_their_own_workspace() {
        let mut pool = ScopePool::default();
        let [(_, first), _, (scope, third)] =
            ["/srv/a", "/srv/b", "/srv/c"].map(|workspace| shared(&mut pool, workspace));
        assert!(third * 5 < first, "{third} of {first}");
        let verdicts = ["/srv/c/x", "/srv/b/x", "/srv/c/.env"].map(|path| {
            let args = [("path".to_owned(), path.into())].into();
            let request = Request::new("fs.write".to_owned().try_into().unwrap(), args);
            judge(&request, &[Link { name: LinkName::Trial, scope: &scope }]).verdict
        });
        assert_eq!(verdicts, [Verdict::Allow, Verdict::Ask, Verdict::Deny]);
    }

    #[test]
    fn a_scope_that_comes_again_is_kept_once() {
        let mut pool = ScopePool::default();
        let [_, (second, _), (other, other_bytes), (third, bytes)] =
            ["/srv/a", "/srv/a", "/srv/A", "/srv/a"].map(|workspace| shared(&mut pool, workspace));
        assert!(Arc::ptr_eq(&second, &third));
        assert_eq!(bytes, 0);
        assert!(other.text().contains("/srv/A") && other_bytes > other.text().len());
    }

    #[test]
    fn a_full_pool_makes_room_only_by_dropping_what_nobody_uses() {
        let mut pool = Pool::<(), 100>::default();
        let mut is_kept = |text: &str, value: &Arc<()>| {
            assert!(!pool.offer(text, value, || 40));
            pool.offer(text, value, || 40)
        };
        let in_use = Arc::new(());
        assert!(is_kept("in use", &in_use));
        assert!(is_kept("unused", &Arc::new(())));
        assert!(!is_kept("too many", &Arc::new(())));

        for n in 0..MAX_SEEN {
            pool.offer(&n.to_string(), &Arc::new(()), || 0);
        }
        assert!(pool.get("in use").is_some() && pool.get("unused").is_none());
        assert_eq!(pool.bytes, 40 + "in use".len());
    }
}
