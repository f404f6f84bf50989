//! Reading a document, so that each limit in it is either used or refused.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::Pack;
use super::rules::Draft;
use crate::Amount;
use crate::json::{Json, Object};
use crate::text::excerpt;
use crate::time::Time;

/// A document as a scope.
#[derive(Debug)]
pub struct Import {
    pub scope: Json,
    pub expires_at: Option<Time>,
}

#[derive(Debug, thiserror::Error)]
#[error("`{place}` {cause}")]
pub struct ImportError {
    /// Such as `limits.data.export.max_rows`.
    pub place: String,
    cause: String,
}

pub(super) type Imported<T> = Result<T, ImportError>;

pub(super) fn fault<T>(place: &str, cause: impl Into<String>) -> Imported<T> {
    Err(ImportError { place: excerpt(place), cause: cause.into() })
}

/// The limits of one capability. A document nests them under its id, or lists them beside it.
pub(super) struct Limits<'a> {
    pub pack: Pack,
    document: &'a Json,
    params: Option<&'a Json>,
    used: &'a RefCell<BTreeSet<String>>,
}

impl Import {
    pub fn of(document: &Json) -> Imported<Self> {
        let Some(capabilities) = document.get("capabilities").and_then(Json::as_array) else {
            return fault("capabilities", "must be a list; is this an Open Agent Passport?");
        };
        if document.get("status").and_then(Json::as_str) != Some("active") {
            return fault("status", "must be `active`; no other passport has authority");
        }
        let (used, mut draft, mut seen) = (RefCell::default(), Draft::default(), Vec::new());
        let mut given = Vec::new();
        for capability in capabilities {
            let id = capability.get("id").unwrap_or(capability).as_str().unwrap_or_default();
            let place = format!("capabilities.{id}");
            let Some(pack) = Pack::ALL.into_iter().find(|pack| pack.capability() == id) else {
                let known = Pack::ALL.map(Pack::capability).join(", ");
                return fault(
                    &place,
                    format!("cannot be enforced; take it out. These can: {known}"),
                );
            };
            if seen.contains(&pack) {
                return fault(&place, "is listed twice; list it once");
            }
            seen.push(pack);
            let limits = Limits { pack, document, params: capability.get("params"), used: &used };
            limits.require_assurance(pack.least_assurance())?;
            draft.add(&limits)?;
            let others = capability.as_object().into_iter().flat_map(Object::keys);
            given.extend(
                others
                    .filter(|name| {
                        !["id", "params", "name", "description"].contains(&name.as_str())
                    })
                    .map(|name| format!("{place}.{name}")),
            );
            given.extend(places(&format!("{place}.params"), limits.params)?);
        }
        for (name, value) in members("limits", document.get("limits"))? {
            let place = format!("limits.{name}");
            match Pack::ALL.into_iter().find(|pack| pack.capability() == name) {
                Some(pack) if seen.contains(&pack) => given.extend(places(&place, Some(value))?),
                // Nothing is allowed for it to limit.
                Some(_) => {}
                None => given.extend(says_something(value).then_some(place)),
            }
        }
        let is_misspelt =
            |name: &&String| *name != "limits" && name.to_lowercase().contains("limit");
        given.extend(members("oap", Some(document))?.keys().filter(is_misspelt).cloned());
        given.extend(places("mcp", document.get("mcp"))?);
        given.retain(|place| !used.borrow().contains(place));
        if let Some((first, others)) = given.split_first() {
            let others: String =
                others.iter().take(20).map(|one| format!(", nor `{}`", excerpt(one))).collect();
            return fault(
                first,
                format!(
                    "cannot be enforced{others}. Take it out if you can do without it, or write a scope"
                ),
            );
        }
        let expires_at = match document.get("expires_at").filter(|value| **value != Json::Null) {
            Some(value) => match value.as_str().and_then(|text| text.parse().ok()) {
                None => return fault("expires_at", "must be a time such as 2027-01-31T00:00:00Z"),
                time => time,
            },
            None => None,
        };
        Ok(Self { scope: draft.finish(), expires_at })
    }
}

impl<'a> Limits<'a> {
    pub fn place(&self, name: &str) -> String {
        format!("limits.{}.{name}", self.pack.capability())
    }

    pub fn get(&self, name: &str) -> Option<&'a Json> {
        let all = self.document.get("limits")?;
        let nested = all.get(self.pack.capability()).and_then(|own| own.get(name));
        let place = if nested.is_some() { self.place(name) } else { format!("limits.{name}") };
        self.used.borrow_mut().insert(place);
        nested.or_else(|| all.get(name)).filter(|value| **value != Json::Null)
    }

    pub fn param(&self, name: &str) -> Option<&'a Json> {
        self.used
            .borrow_mut()
            .insert(format!("capabilities.{}.params.{name}", self.pack.capability()));
        self.params?.get(name)
    }

    pub fn flag(&self, name: &str) -> Imported<bool> {
        match self.get(name) {
            None => Ok(false),
            Some(Json::Bool(is_set)) => Ok(*is_set),
            Some(_) => fault(&self.place(name), "must be true or false"),
        }
    }

    pub fn number(&self, name: &str) -> Imported<Option<u64>> {
        whole_number(&self.place(name), self.get(name))
    }

    pub fn list(&self, name: &str) -> Imported<Option<Vec<&'a str>>> {
        texts(&self.place(name), self.get(name))
    }

    pub fn regions(&self) -> Imported<Option<Vec<&'a str>>> {
        texts("regions", self.document.get("regions"))
    }

    pub fn require_level(&self, least: &Json) -> Imported<()> {
        match assurance(least) {
            None => fault(&self.place("require_assurance_at_least"), "must be such as L2"),
            // L4KYC and L4FIN vouch for different things.
            Some(4..) if self.document.get("assurance_level") != Some(least) => {
                fault("assurance_level", format!("must be {least}"))
            }
            Some(level) => self.require_assurance(level),
        }
    }

    fn require_assurance(&self, least: u32) -> Imported<()> {
        match self.document.get("assurance_level").map_or(Some(0), assurance) {
            Some(level) if level >= least => Ok(()),
            _ => fault(
                "assurance_level",
                format!("must be L{least} or higher for {}", self.pack.id()),
            ),
        }
    }
}

fn assurance(level: &Json) -> Option<u32> {
    level.as_str()?.strip_prefix('L')?.chars().next()?.to_digit(10)
}

pub(super) fn whole_number(place: &str, value: Option<&Json>) -> Imported<Option<u64>> {
    let read = |value: &Json| {
        Amount::of(value).ok().filter(Amount::is_whole)?.to_string().split('.').next()?.parse().ok()
    };
    match value.map(read) {
        Some(None) => fault(place, "must be a whole number, 0 or more"),
        number => Ok(number.flatten()),
    }
}

pub(super) fn members<'a>(place: &str, value: Option<&'a Json>) -> Imported<&'a Object> {
    static NONE: Object = Object::new();
    match value {
        None | Some(Json::Null) => Ok(&NONE),
        Some(Json::Object(members)) => Ok(members),
        Some(_) => fault(place, "must be an object"),
    }
}

fn texts<'a>(place: &str, value: Option<&'a Json>) -> Imported<Option<Vec<&'a str>>> {
    let read = |list: &'a Json| -> Option<Vec<&'a str>> {
        list.as_array()?
            .iter()
            .map(|item| item.as_str().filter(|text| !text.trim().is_empty()))
            .collect()
    };
    match value.map(read) {
        Some(None) => fault(place, "must be a list of strings, none of them empty"),
        list => Ok(list.flatten()),
    }
}

fn places(place: &str, object: Option<&Json>) -> Imported<Vec<String>> {
    let given = members(place, object)?.iter().filter(|(_, value)| says_something(value));
    Ok(given.map(|(name, _)| format!("{place}.{name}")).collect())
}

/// `false` and an empty list can be limits too, as in `allow_pii`.
fn says_something(value: &Json) -> bool {
    *value != Json::Null && value.as_object().is_none_or(|members| !members.is_empty())
}
