//! The service cannot see this machine's symbolic links, so the command reports them.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use procura_client::AuthorizeRequest;
use procura_engine::paths_named;

/// Linux gives up after as many.
const MAX_LINKS: u32 = 40;

pub fn report(request: &mut AuthorizeRequest) -> Result<()> {
    for path in paths_named(&request.clone().into_engine()?) {
        let (mut real, mut links) = (PathBuf::new(), 0);
        follow(&mut real, Path::new(&path), &mut links)
            .with_context(|| format!("cannot resolve {path}"))?;
        if links > 0 {
            let real = real
                .to_str()
                .with_context(|| format!("{path} leads to a path that is not UTF-8"))?;
            request.resolved.entry(path).or_insert_with(|| real.to_owned());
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
