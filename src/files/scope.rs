//! Scope files, in JSON or TOML.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use procura_engine::json::Json;
use toml::de::{DeTable, DeValue};

/// The scope as JSON. The service says whether it is a valid one.
pub fn read_scope(path: &Path) -> Result<Json> {
    let text = super::read_text(path)?;
    parse(&text).with_context(|| path.display().to_string())
}

/// The text tells the formats apart, so a pipe or a misnamed file reads the same.
pub fn parse(text: &str) -> Result<Json> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    ensure!(
        !text.trim().is_empty(),
        "the file is empty; write {{}} for a scope that allows nothing"
    );
    let start = text.trim_start();
    ensure!(
        !start.starts_with("```"),
        "the file starts with a Markdown fence; remove the ``` lines"
    );
    ensure!(
        !start.starts_with('/'),
        "JSON has no comments; remove them, or write the scope in TOML"
    );
    if start.starts_with('{') {
        return Ok(text.parse()?);
    }
    if start.starts_with('[') && text.parse::<Json>().is_ok() {
        bail!("a scope is an object, not a list; write {{\"allow\": […]}}");
    }
    let table = DeTable::parse(&text).map_err(|error| {
        let line = error.span().map_or(1, |span| {
            text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1
        });
        anyhow!("not valid TOML at line {line}: {}", error.message())
    })?;
    from_toml(&DeValue::Table(table.into_inner()))
}

/// Works from each number's text, since a float would round it.
fn from_toml(value: &DeValue) -> Result<Json> {
    Ok(match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Boolean(value) => (*value).into(),
        DeValue::Integer(integer) => {
            i128::from_str_radix(integer.as_str(), integer.radix())?.to_string().parse()?
        }
        DeValue::Float(float) => {
            let text = float.as_str().trim_start_matches('+');
            text.parse()
                .ok()
                .with_context(|| format!("`{text}` is not a number that a scope can hold"))?
        }
        DeValue::Datetime(time) => bail!("a scope holds no dates; put quotes around {time}"),
        DeValue::Array(items) => {
            Json::Array(items.iter().map(|item| from_toml(item.get_ref())).collect::<Result<_>>()?)
        }
        DeValue::Table(table) => Json::Object(
            table
                .iter()
                .map(|(key, value)| Ok((key.get_ref().to_string(), from_toml(value.get_ref())?)))
                .collect::<Result<_>>()?,
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn toml_reads_as_the_same_json_with_every_digit() {
        let toml = "[[allow]]\r\naction = 'pay'\r\nargs.n = { min = 0x10, max = +1_000.000000000000000001 }\r\n\r\n";
        let json =
            r#"{"allow":[{"action":"pay","args":{"n":{"max":1000.000000000000000001,"min":16}}}]}"#;
        assert_eq!(parse(toml).unwrap().to_string(), json);
    }

    #[test]
    fn errors_name_the_cause() {
        for (text, cause) in [
            ("allow = []\nask = [", "TOML at line 2"),
            ("{\n\"allow\": [,]}", "JSON at line 2"),
            ("[\"fs.read\"]", "not a list"),
            ("a = nan", "not a number"),
            (" \n", "empty"),
        ] {
            let error = format!("{:#}", parse(text).unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }
}
