//! The Landlock ruleset: which files may be opened, and which processes and sockets reached.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, Scope,
};

use super::Error;
use super::paths::Grants;

/// The versions of Landlock that add something we use: Unix sockets by path; signals and abstract
/// sockets; devices; truncating; and moving files between folders, which npm and uv need.
pub(super) const ABIS: [ABI; 5] = [ABI::V9, ABI::V6, ABI::V5, ABI::V3, ABI::V2];

/// The latest of them that this kernel has.
pub(crate) fn best_abi() -> Result<ABI, Error> {
    ABIS.into_iter().find(|abi| denying_all(*abi).is_ok()).ok_or(Error::NoLandlock)
}

pub(super) fn create(abi: ABI, grants: &Grants) -> Result<OwnedFd, Error> {
    let mut ruleset = denying_all(abi)?.create()?;
    for path in &grants.listable {
        ruleset = ruleset.add_rule(rule(abi, path, AccessFs::ReadDir.into())?)?;
    }
    for path in &grants.readable {
        ruleset = ruleset.add_rule(rule(abi, path, AccessFs::from_read(abi))?)?;
    }
    // A socket that was made inside the sandbox needs no `ResolveUnix`.
    let never = AccessFs::ResolveUnix | AccessFs::MakeChar | AccessFs::MakeBlock;
    for path in &grants.writable {
        ruleset = ruleset.add_rule(rule(abi, path, AccessFs::from_all(abi) & !never)?)?;
    }
    Option::<OwnedFd>::from(ruleset).ok_or(Error::NoLandlock)
}

fn denying_all(abi: ABI) -> Result<Ruleset, RulesetError> {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let ruleset = ruleset.handle_access(AccessFs::from_all(abi))?;
    if abi >= ABI::V6 { ruleset.scope(Scope::from_all(abi)) } else { Ok(ruleset) }
}

fn rule(abi: ABI, path: &Path, mut access: BitFlags<AccessFs>) -> Result<PathBeneath<File>, Error> {
    let file = File::options().read(true).custom_flags(libc::O_PATH).open(path);
    let file = file.map_err(Error::at(path))?;
    if !file.metadata().map_err(Error::at(path))?.is_dir() {
        access &= AccessFs::from_file(abi);
    }
    Ok(PathBeneath::new(file, access))
}
