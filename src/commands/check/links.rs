//! The service cannot see this machine's symbolic links, so the command reports them.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use procura_client::{AuthorizeRequest, Json};

/// Linux gives up after as many.
const MAX_LINKS: u32 = 40;

pub fn report(request: &mut AuthorizeRequest) -> Result<()> {
    if !["fs.read", "fs.write"].iter().any(|name| name.eq_ignore_ascii_case(&request.action)) {
        return Ok(());
    }
    let Some(value) = request.args.get("path") else { return Ok(()) };
    for written in
        value.as_array().unwrap_or(std::slice::from_ref(value)).iter().filter_map(Json::as_str)
    {
        let path = Path::new(request.cwd.as_deref().unwrap_or_default()).join(written);
        let (mut real, mut links) = (PathBuf::new(), 0);
        if path.is_absolute() {
            follow(&mut real, &path, &mut links)
                .with_context(|| format!("cannot resolve {written}"))?;
        }
        if links > 0 && !request.resolved.contains_key(written) {
            let real = real
                .to_str()
                .with_context(|| format!("{written} leads to a path that is not UTF-8"))?;
            request.resolved.insert(written.to_owned(), real.to_owned());
        }
    }
    Ok(())
}

/// Unlike `canonicalize`, this also follows a link to a file that a write would create.
fn follow(real: &mut PathBuf, path: &Path, links: &mut u32) -> Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            Component::Prefix(_) | Component::RootDir => real.push(component),
            Component::Normal(name) => match fs::read_link(real.join(name)) {
                Ok(target) => {
                    *links += 1;
                    ensure!(*links <= MAX_LINKS, "its symbolic links form a loop");
                    follow(real, &target, links)?;
                }
                Err(_) => real.push(name),
            },
        }
    }
    Ok(())
}
