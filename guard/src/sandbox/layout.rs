//! Finding the mounts that show a command what the links allow, and nothing else.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::{self, FileType};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use procura_engine::confinement::{Access, Confinement, Spot};
use serde::Serialize;

use super::store::{CLOCK_TICK, changed_at, open_up};

/// What any program needs. It can be read unless a rule denies it by name.
const SYSTEM: [&str; 21] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf",
    "/etc/ca-certificates",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust",
    "/etc/hosts",
    "/etc/localtime",
    "/etc/os-release",
    "/etc/terminfo",
];
/// Other programs keep sockets and secrets here, so only a place below that is named is shared.
const PRIVATE: [&str; 2] = ["/tmp", "/run"];
const KERNELS: [&str; 3] = ["/proc", "/dev", "/sys"];
/// Bubblewrap takes 9,000 arguments.
const MAX_MOUNTS: usize = 2000;
/// A link can lead to the whole disk, and what lies there is judged by its real name in any case.
const NAMES_BEHIND_LINKS: usize = 50_000;

/// Where a command runs. All paths are real ones.
pub struct Ground {
    pub cwd: PathBuf,
    pub home: Option<PathBuf>,
    /// Absent, whatever the links say.
    pub hidden: Vec<PathBuf>,
    /// What is mounted over a denied file.
    pub mask: PathBuf,
}

#[derive(Debug, Serialize)]
pub struct Mount {
    pub path: PathBuf,
    pub access: How,
    pub is_directory: bool,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum How {
    Read,
    Write,
    /// Writable, within something that is. It cannot be moved, and so neither can what is masked in it.
    Pinned,
    Masked,
    /// Empty, writable, and gone afterwards.
    Private,
    #[serde(rename = "link")]
    Link(PathBuf),
}

pub struct Layout {
    /// Each after those above it.
    pub mounts: Vec<Mount>,
    pub cwd: PathBuf,
    rules: Confinement,
    pub(super) mask: PathBuf,
    home: Option<PathBuf>,
    /// The names that lead to places which matter, by directory.
    routes: HashMap<PathBuf, BTreeSet<OsString>>,
    named: BTreeSet<PathBuf>,
    caps: HashMap<PathBuf, Access>,
    /// What may not be written though its directory may, with where it leads if it is a link.
    guarded: BTreeMap<PathBuf, Option<PathBuf>>,
    /// A link cannot be masked, so what a restricted one leads to is.
    link_targets: Vec<(PathBuf, Access)>,
    names_left_behind_links: usize,
    began_at: SystemTime,
    is_sweeping: bool,
}

pub struct Sweep {
    /// New, and with a name that may not be written.
    pub strays: Vec<PathBuf>,
    /// Links that may not be written and are gone or replaced, with where they led.
    pub lost_links: Vec<(PathBuf, PathBuf)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Zone {
    Plain,
    System,
    Private,
}

/// A directory that has been visited.
#[derive(Clone, Copy)]
struct Level {
    spot: Spot,
    access: Access,
    cap: Access,
    zone: Zone,
    is_on_route: bool,
    is_below_cwd: bool,
}

impl Layout {
    pub fn survey(rules: Confinement, Ground { cwd, home, hidden, mask }: Ground) -> Result<Self> {
        let named: BTreeSet<PathBuf> =
            rules.named_places().map(PathBuf::from).chain([cwd.clone()]).collect();
        let fixed = SYSTEM.iter().chain(&PRIVATE).map(PathBuf::from);
        let places: Vec<PathBuf> =
            fixed.chain(named.clone()).chain(home.clone()).chain(std::env::home_dir()).collect();
        let (routes, caps, guarded) = Default::default();
        let mut layout = Self {
            mounts: Vec::new(),
            cwd,
            mask,
            rules,
            home,
            routes,
            named,
            caps,
            guarded,
            link_targets: Vec::new(),
            names_left_behind_links: NAMES_BEHIND_LINKS,
            began_at: SystemTime::now(),
            is_sweeping: false,
        };
        places.iter().for_each(|place| layout.add_route(place));
        let mut limits: Vec<_> =
            hidden.into_iter().chain(sockets()).map(|path| (path, Access::None)).collect();
        // A further round masks what the last one's links lead to. Caps only fall, so it ends.
        loop {
            for (path, access) in limits {
                layout.add_route(&path);
                layout.caps.entry(path).and_modify(|cap| *cap = access.min(*cap)).or_insert(access);
            }
            layout.walk(|_| true);
            limits = std::mem::take(&mut layout.link_targets);
            limits.retain(|(path, access)| layout.caps.get(path).is_none_or(|cap| cap > access));
            if limits.is_empty() {
                break;
            }
        }
        ensure!(
            layout.mounts.len() <= MAX_MOUNTS,
            "the scope comes to {} mounts here, and a sandbox takes 2,000; allow or deny whole directories",
            layout.mounts.len()
        );
        Ok(layout)
    }

    pub fn roundings(&self) -> impl Iterator<Item = &String> {
        self.rules.roundings()
    }

    pub fn writable(&self) -> impl Iterator<Item = &Mount> {
        self.mounts.iter().filter(|mount| mount.access == How::Write)
    }

    pub fn shows(&self, path: &Path) -> bool {
        let nearest = self.mounts.iter().rev().find(|mount| path.starts_with(&mount.path));
        nearest.is_some_and(|mount| mount.access != How::Private)
    }

    /// What mounts cannot prevent, as it has happened since the survey.
    pub fn sweep(mut self) -> Sweep {
        let writable: Vec<PathBuf> = self.writable().map(|mount| mount.path.clone()).collect();
        let before = std::mem::take(&mut self.guarded);
        self.is_sweeping = true;
        self.walk(|path| {
            writable.iter().any(|root| root.starts_with(path) || path.starts_with(root))
        });
        // What only came along with its directory is the user's: the command cannot move such a one.
        let is_recent = |path: &Path| {
            fs::symlink_metadata(path)
                .is_ok_and(|facts| changed_at(&facts) + CLOCK_TICK >= self.began_at)
        };
        let new = self
            .guarded
            .iter()
            .filter(|(path, target)| before.get(*path) != Some(target) && is_recent(path));
        let mut strays: Vec<PathBuf> = new.map(|(path, _)| path.clone()).collect();
        strays.dedup_by(|later, earlier| later.starts_with(earlier));
        let lost =
            before.into_iter().filter(|(path, target)| self.guarded.get(path) != Some(target));
        Sweep {
            strays,
            lost_links: lost.filter_map(|(path, target)| Some((path, target?))).collect(),
        }
    }

    fn add_route(&mut self, place: &Path) {
        self.routes.entry(place.to_owned()).or_default();
        for (above, name) in
            place.ancestors().filter_map(|path| path.parent().zip(path.file_name()))
        {
            self.routes.entry(above.to_owned()).or_default().insert(name.to_owned());
        }
    }

    fn walk(&mut self, is_wanted: impl Fn(&Path) -> bool) {
        (self.mounts, self.guarded) = Default::default();
        let root = Level {
            spot: self.rules.root(),
            access: Access::None,
            cap: Access::Write,
            zone: Zone::Plain,
            is_on_route: true,
            is_below_cwd: false,
        };
        let mut path = PathBuf::from("/");
        for (name, kind) in self.children(&path, root).unwrap_or_default() {
            self.visit(&mut path, &name, kind, root, &is_wanted);
        }
    }

    /// `None` if it had to be listed, and cannot be.
    fn children(&self, path: &Path, level: Level) -> Option<Vec<(OsString, FileType)>> {
        let facts = self.rules.facts(level.spot);
        let is_searched = level.zone == Zone::Plain || level.access == Access::Write;
        if level.zone != Zone::Private
            && level.cap > Access::None
            && facts.must_list(level.access, is_searched, level.is_below_cwd)
        {
            let read = |item: std::io::Result<fs::DirEntry>| {
                item.and_then(|item| Ok((item.file_name(), item.file_type()?)))
            };
            let list = || fs::read_dir(path).and_then(|items| items.map(read).collect());
            // The command may have closed a directory on what it left there.
            let may_open = self.is_sweeping && level.access == Access::Write;
            let listed = list().or_else(|error| {
                if may_open { open_up(path).and_then(|()| list()) } else { Err(error) }
            });
            if listed.is_ok() || level.access > Access::None {
                return listed.ok();
            }
        }
        let mut names =
            self.routes.get(path).filter(|_| level.is_on_route).cloned().unwrap_or_default();
        if level.zone != Zone::Private || self.home.as_deref() == Some(path) {
            names.extend(facts.names_to_try(level.access).map(OsString::from));
        }
        let with_kind = |name: OsString| {
            Some(fs::symlink_metadata(path.join(&name)).ok()?.file_type()).map(|kind| (name, kind))
        };
        Some(names.into_iter().filter_map(with_kind).collect())
    }

    fn visit(
        &mut self,
        path: &mut PathBuf,
        name: &OsString,
        kind: FileType,
        above: Level,
        is_wanted: &impl Fn(&Path) -> bool,
    ) {
        path.push(name);
        if !above.is_on_route
            || (is_wanted(path) && !KERNELS.iter().any(|own| path == Path::new(own)))
        {
            let spot = self.rules.below(above.spot, &name.to_string_lossy());
            let level = self.level(path, spot, kind, above);
            if above.access == Access::Write && !self.rules.facts(spot).may_write {
                self.guarded.insert(path.clone(), fs::read_link(&*path).ok());
            }
            match kind {
                _ if kind.is_symlink() => self.add_link(path, level, above),
                _ if kind.is_dir() => self.add_directory(path, level, above, is_wanted),
                _ => self.mounts.extend(change(above.access, level.access).map(|access| Mount {
                    path: path.clone(),
                    access,
                    is_directory: false,
                })),
            }
        }
        path.pop();
    }

    fn level(&self, path: &Path, spot: Spot, kind: FileType, above: Level) -> Level {
        let (facts, is_on_route) =
            (self.rules.facts(spot), above.is_on_route && self.routes.contains_key(path));
        let granted = match kind {
            _ if kind.is_dir() => facts.directory,
            _ if kind.is_file() || kind.is_symlink() => facts.file,
            _ => Access::None,
        };
        let is_among = |places: &[&str]| places.iter().any(|place| path == Path::new(place));
        let zone = match above.zone {
            Zone::Private if !is_on_route => Zone::Plain,
            zone if !is_on_route => zone,
            _ if is_among(&PRIVATE) => Zone::Private,
            _ if is_among(&SYSTEM) => Zone::System,
            Zone::System if granted == Access::None => Zone::System,
            _ if self.named.contains(path) => Zone::Plain,
            zone => zone,
        };
        let access = match zone {
            Zone::Private => Access::None,
            Zone::System if facts.unrestricted > Access::None => granted.max(Access::Read),
            _ => granted,
        };
        let cap = self
            .caps
            .get(path)
            .filter(|_| is_on_route)
            .map_or(above.cap, |cap| above.cap.min(*cap));
        // All of a home directory is too much to search for what a `**/` pattern grants.
        let is_cwd = is_on_route
            && path == self.cwd
            && !self.home.as_ref().is_some_and(|home| home.starts_with(path));
        Level {
            spot,
            access: access.min(cap),
            cap,
            zone,
            is_on_route,
            is_below_cwd: above.is_below_cwd || is_cwd,
        }
    }

    fn add_link(&mut self, path: &Path, level: Level, above: Level) {
        if let Some(target) = self
            .rules
            .facts(level.spot)
            .is_restricted_below()
            .then(|| fs::canonicalize(path).ok())
            .flatten()
        {
            self.cap_behind_link(&target, level.spot);
        }
        if level.access < above.access {
            self.link_targets
                .extend(fs::canonicalize(path).ok().map(|target| (target, level.access)));
        } else if above.access == Access::None
            && (level.access > Access::None || (level.is_on_route && level.cap > Access::None))
        {
            self.mounts.extend(fs::read_link(path).ok().map(|target| Mount {
                path: path.to_owned(),
                access: How::Link(target),
                is_directory: false,
            }));
        }
    }

    /// For rules that name what is in `real` by way of a link.
    fn cap_behind_link(&mut self, real: &Path, spot: Spot) {
        for item in fs::read_dir(real).into_iter().flatten().flatten() {
            let Some(left) =
                self.names_left_behind_links.checked_sub(1).filter(|_| !self.is_sweeping)
            else {
                return;
            };
            self.names_left_behind_links = left;
            let spot = self.rules.below(spot, &item.file_name().to_string_lossy());
            let (most, goes_on) =
                (self.rules.facts(spot).unrestricted, self.rules.facts(spot).is_restricted_below());
            self.link_targets.extend((most < Access::Write).then(|| (item.path(), most)));
            if most > Access::None && goes_on && item.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.cap_behind_link(&item.path(), spot);
            }
        }
    }

    fn add_directory(
        &mut self,
        path: &mut PathBuf,
        mut level: Level,
        above: Level,
        is_wanted: &impl Fn(&Path) -> bool,
    ) {
        let children = self.children(path, level);
        if children.is_none() {
            level.access = Access::None;
        }
        let is_bare_home = level.access == Access::None
            && above.access == Access::None
            && self.home.as_ref() == Some(path);
        let is_private =
            above.zone != Zone::Private && (level.zone == Zone::Private || is_bare_home);
        let how = if is_private { Some(How::Private) } else { change(above.access, level.access) };
        let (start, can_be_pinned) =
            (self.mounts.len(), how.is_none() && level.access == Access::Write);
        self.mounts.extend(how.map(|access| Mount {
            path: path.clone(),
            access,
            is_directory: true,
        }));
        for (name, kind) in children.unwrap_or_default() {
            self.visit(path, &name, kind, level, is_wanted);
        }
        if can_be_pinned && (self.mounts.len() > start || !self.rules.facts(level.spot).may_write) {
            self.mounts.insert(
                start,
                Mount { path: path.clone(), access: How::Pinned, is_directory: true },
            );
        }
    }
}

fn change(from: Access, to: Access) -> Option<How> {
    match to {
        _ if from == to => None,
        Access::None => Some(How::Masked),
        Access::Read => Some(How::Read),
        Access::Write => Some(How::Write),
    }
}

/// A socket can be connected to through a read-only mount, and would be a way round the proxy.
fn sockets() -> BTreeSet<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let paths: BTreeSet<&str> =
        table.lines().filter_map(|line| line.get(line.find(" /")? + 1..)).collect();
    paths
        .into_iter()
        .filter_map(|path| fs::canonicalize(path).ok())
        .filter(|path| !path.is_dir() && !path.is_file())
        .collect()
}
