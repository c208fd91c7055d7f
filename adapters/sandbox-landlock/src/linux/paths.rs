//! The files and folders that a sandbox opens.
//!
//! A server can leave a link in any folder that it may write. So no path is followed through such a
//! folder: the link could open anything for the server's next start.

use std::collections::BTreeSet;
use std::path::{self, Component, Path, PathBuf};
use std::{fs, io};

use super::Error;

/// All of `/usr` and `/opt` would be too much, since projects and homes are kept there too.
const SYSTEM: [&str; 21] = [
    "/bin",
    "/etc",
    "/etc/resolv.conf",
    "/gnu/store",
    "/home/linuxbrew/.linuxbrew",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/proc",
    "/sbin",
    "/sys",
    "/usr/bin",
    "/usr/etc",
    "/usr/include",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/local",
    "/usr/sbin",
    "/usr/share",
];
const DEVICES: [&str; 5] = ["/dev/full", "/dev/null", "/dev/random", "/dev/urandom", "/dev/zero"];
/// As many as the kernel follows.
pub(super) const MAX_LINKS: usize = 40;

/// No path here has a link in it.
#[derive(Default)]
pub(super) struct Grants {
    /// Folders whose files' names may be read, and no more.
    pub(super) listable: BTreeSet<PathBuf>,
    pub(super) readable: BTreeSet<PathBuf>,
    pub(super) writable: BTreeSet<PathBuf>,
}

impl Grants {
    /// Makes a folder of each path that isn't there, unless it is named like a file.
    pub(super) fn writing(paths: &[PathBuf]) -> Result<Self, Error> {
        // One of them may be inside another, and so be the server's to replace.
        let existing = paths.iter().filter_map(|path| path.canonicalize().ok());
        let all = Self { writable: existing.collect(), ..Self::default() };
        let mut grants = Self::default();
        for path in paths {
            let Some(resolved) = all.resolve(path).map_err(Error::at(path))? else { continue };
            if !resolved.exists() {
                if resolved.extension().is_some() {
                    return Err(Error::MissingFile(resolved));
                }
                fs::create_dir_all(&resolved).map_err(Error::at(path))?;
            }
            grants.writable.insert(resolved);
        }
        Ok(grants)
    }

    pub(super) fn add_system(&mut self) {
        for path in SYSTEM {
            self.readable.extend(fs::canonicalize(path).ok());
        }
        for device in DEVICES {
            self.writable.extend(fs::canonicalize(device).ok());
        }
    }

    /// Gives the path without its links. `None` if it is in a writable folder, and so needs no grant.
    pub(super) fn add_readable(&mut self, path: &Path) -> io::Result<Option<PathBuf>> {
        let Some(resolved) = self.resolve(path)? else { return Ok(None) };
        resolved.metadata()?;
        self.readable.insert(resolved.clone());
        Ok(Some(resolved))
    }

    pub(super) fn covers(&self, folder: &Path) -> bool {
        let Ok(folder) = folder.canonicalize() else { return false };
        self.readable.iter().chain(&self.writable).any(|path| folder.starts_with(path))
    }

    /// `path` with all links followed but its last. `None` if the server could replace it.
    pub(super) fn in_its_real_folder(&self, path: &Path) -> Option<PathBuf> {
        let place = self.resolve(path.parent()?).ok()??.join(path.file_name()?);
        (!self.is_in_writable(&place)).then_some(place)
    }

    fn is_in_writable(&self, path: &Path) -> bool {
        path.ancestors().skip(1).any(|folder| self.writable.contains(folder))
    }

    /// `path` with its links followed. `None` if the way there leads into a writable folder.
    fn resolve(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        let mut resolved = PathBuf::new();
        let mut rest = path::absolute(path)?;
        let mut links = 0;
        loop {
            let mut components = rest.components();
            let Some(component) = components.next() else {
                return Ok((!self.is_in_writable(&resolved)).then_some(resolved));
            };
            let mut after = components.as_path().to_owned();
            match component {
                Component::ParentDir => drop(resolved.pop()),
                Component::CurDir => {}
                name => resolved.push(name),
            }
            if let Ok(target) = resolved.read_link() {
                if self.is_in_writable(&resolved) {
                    return Ok(None);
                }
                links += 1;
                if links > MAX_LINKS {
                    return Err(io::Error::from_raw_os_error(libc::ELOOP));
                }
                resolved.pop();
                after = target.join(after);
            }
            rest = after;
        }
    }
}
