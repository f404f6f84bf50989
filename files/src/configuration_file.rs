//! Reads the file that `procura apply` takes, with the scopes and keys that it names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use procura_engine::json::{Json, Object};
use serde::de::DeserializeOwned;

use crate::line_index::{LineIndex, member_of};
use crate::read::read_text;
use crate::scope::{parse, with_plain_line_ends};
use crate::scope_file::{ScopeFile, is_stream};

/// Knows the line of each part of a configuration that has been read.
pub struct ConfigurationFile {
    path: PathBuf,
    lines: LineIndex,
}

impl ConfigurationFile {
    /// Reads a file in JSON or TOML. The result names no other file.
    pub fn read<T: DeserializeOwned>(path: &Path) -> Result<(T, Self)> {
        let text = with_plain_line_ends(&read_text(path)?);
        let source = match text.trim().is_empty() {
            true => Json::Null,
            false => parse(&text).with_context(|| path.display().to_string())?,
        };
        let mut top = if let Json::Object(members) = source { members } else { Object::new() };
        // Pruning to a file that was emptied by mistake would remove everything.
        ensure!(
            !top.is_empty(),
            "{} holds no configuration; `procura config export` writes one to start from",
            path.display()
        );
        let file = Self { path: path.to_owned(), lines: LineIndex::of(&text) };
        file.inline_files(&mut top)?;
        let text = Json::Object(top).to_string();
        let read = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text));
        let configuration = read.map_err(|error| {
            let place = error.path().to_string();
            let cause = procura_engine::json::without_position(error.inner());
            anyhow!("{}: `{place}`: {cause}", file.position(&place))
        })?;
        Ok((configuration, file))
    }

    /// Returns the file's name, with the line of the place or of the nearest part around it.
    pub fn position(&self, place: &str) -> String {
        let around = place.rmatch_indices(['.', '[']).filter_map(|(at, _)| place.get(..at));
        match [place].into_iter().chain(around).find_map(|place| self.lines.line(place)) {
            Some(line) => format!("{}, line {line}", self.path.display()),
            None => self.path.display().to_string(),
        }
    }

    fn inline_files(&self, top: &mut Object) -> Result<()> {
        for key in ["policy", "default_ceiling"] {
            self.inline(top, "", key)?;
        }
        for (section, key) in [("teams", "ceiling"), ("templates", "scope"), ("trusts", "jwks")] {
            let Some(Json::Object(items)) = top.get_mut(section) else { continue };
            for (name, item) in items {
                if let Json::Object(members) = item {
                    self.inline(members, &member_of(section, name), key)?;
                }
            }
        }
        Ok(())
    }

    /// Replaces a file's name by its content, and gathers the files that a scope extends.
    fn inline(&self, parent: &mut Object, parent_place: &str, key: &str) -> Result<()> {
        let Some(value) = parent.get_mut(key) else { return Ok(()) };
        let whole = match &*value {
            Json::String(name) if key == "jwks" => read_json(&self.beside(name)),
            Json::String(name) => ScopeFile::read(&self.beside(name)).map(|file| file.portable()),
            Json::Object(members) if members.contains_key("extends") => {
                ScopeFile::of_part(value.clone(), key, &self.path).map(|file| file.portable())
            }
            _ => return Ok(()),
        };
        *value = whole.with_context(|| self.position(&member_of(parent_place, key)))?;
        Ok(())
    }

    fn beside(&self, name: &str) -> PathBuf {
        let dir = self.path.parent().filter(|_| !is_stream(&self.path));
        // A file that is committed on Windows must read the same elsewhere.
        dir.unwrap_or(Path::new(".")).join(name.replace('\\', "/"))
    }
}

pub fn read_json(path: &Path) -> Result<Json> {
    read_text(path)?.parse().with_context(|| format!("{} is not JSON", path.display()))
}
