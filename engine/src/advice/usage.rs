//! Finds the `allow` rules of a scope that none of some requests used.

use std::collections::HashSet;
use std::rc::Rc;

use crate::judge::Effects;
use crate::meter::WorkMeter;
use crate::request::RuleRequirement;
use crate::scope::{EffectTarget, Favourable};
use crate::{Link, LinkName, Request, Scope};

/// Notes which rules of one scope have granted something. Every call must be given that scope.
#[derive(Debug, Default)]
pub struct RuleUsage {
    used: HashSet<Box<str>>,
}

impl RuleUsage {
    /// Adds a request that was allowed. Every rule that grants one of its effects counts as used.
    pub fn add(&mut self, scope: &Scope, request: &Request) {
        let meter = WorkMeter::new();
        let mut effects = Effects::of(request, &[Link { name: LinkName::Trial, scope }], &meter);
        effects.list.retain(|effect| effect.need == RuleRequirement::Grant);
        for effect in &mut effects.list {
            // Otherwise one `cd` would count as a use of every rule about commands.
            if let EffectTarget::Command(command) = &mut effect.target
                && command.needs_no_rule
            {
                *command = Rc::new(command.needing_a_rule());
            }
        }
        for effect in &effects.list {
            let context = effects.context(effect, &meter).under(&Favourable);
            for rule in scope.allow.matching(&context) {
                if !self.used.contains(&rule.text) && rule.grant(&context).is_ok() {
                    self.used.insert(rule.text.clone());
                }
            }
        }
    }

    /// Returns the rules that have granted nothing so far, in the scope's order.
    pub fn unused<'a>(&self, scope: &'a Scope) -> Vec<&'a str> {
        let unused = scope.allow.iter().filter(|rule| !self.used.contains(&rule.text));
        unused.map(|rule| rule.label().unwrap_or(&rule.text)).collect()
    }
}
