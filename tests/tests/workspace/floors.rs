//! In core, a file imports only from its own folder or a lower floor.

use std::fs;
use std::path::Path;

/// From the bottom up. docs/architecture.md says what each answers.
const FLOORS: [&[&str]; 10] = [
    &["base"],
    &["wire", "schema"],
    &["model"],
    &["ports"],
    &["client", "server", "search", "skills"],
    &["roster"],
    &["calls"],
    &["functions", "inventory"],
    &["toolkit", "gateway"],
    &["session"],
];
/// Test code, which drives the whole crate.
const NO_FLOOR: [&str; 2] = ["scenarios", "testing"];

fn floor_of(folder: &str) -> Option<usize> {
    FLOORS.iter().position(|floor| floor.contains(&folder))
}

/// `source` without its comments and its unit tests.
fn code_of(source: &str) -> String {
    let before_tests = source.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
    let lines = before_tests.lines().filter(|line| !line.trim_start().starts_with("//"));
    lines.collect::<Vec<_>>().join("\n")
}

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_')
}

/// Each path from the crate's root in `code`, up to the end of its statement.
///
/// `depth` is how many `super::` lead from the file to the root.
fn paths_from_root(code: &str, depth: usize) -> Vec<String> {
    let code = code.replace(&"super::".repeat(depth), "crate::");
    let path = |rest: &str| rest.split(';').next().unwrap_or_default().to_owned();
    code.split("crate::").skip(1).map(path).collect()
}

/// A released path that a folder keeps for an item of a higher floor.
struct Reexport {
    folder: String,
    name: String,
    real_floor: usize,
}

/// Takes the `pub use crate::…` statements out of a folder's `mod.rs`.
fn take_reexports(folder: &str, code: &mut String) -> Vec<Reexport> {
    let mut reexports = Vec::new();
    while let Some(start) = code.find("pub use crate::") {
        let end = start + code[start..].find(';').unwrap();
        let statement: String = code.drain(start..end).collect();
        let mut words = identifiers(&statement).filter(|word| !word.is_empty()).skip(3);
        let real_floor = floor_of(words.next().unwrap()).unwrap();
        if Some(real_floor) > floor_of(folder) {
            let reexport = |name: &str| Reexport {
                folder: folder.to_owned(),
                name: name.to_owned(),
                real_floor,
            };
            reexports.extend(words.map(reexport));
        }
    }
    reexports
}

/// Each wrong import in `files`, which are paths under `core/src` with their text.
fn violations(files: &[(String, String)]) -> Vec<String> {
    let mut reexports = Vec::new();
    let mut checked = Vec::new();
    for (path, source) in files {
        let Some((folder, _)) = path.split_once('/') else { continue };
        if NO_FLOOR.contains(&folder) || path.ends_with("/tests.rs") {
            continue;
        }
        let mut code = code_of(source);
        if *path == format!("{folder}/mod.rs") {
            reexports.extend(take_reexports(folder, &mut code));
        }
        checked.push((path, folder, code));
    }

    let mut found = Vec::new();
    for (path, folder, code) in checked {
        let floor = floor_of(folder).unwrap_or_else(|| panic!("{folder}/ has no floor"));
        let depth = path.matches('/').count() + usize::from(!path.ends_with("/mod.rs"));
        for used in paths_from_root(&code, depth) {
            let target = identifiers(&used).next().unwrap_or_default();
            if target != folder && floor_of(target).is_none_or(|theirs| theirs >= floor) {
                found.push(format!("{path} uses crate::{target}"));
            }
            for Reexport { folder, name, real_floor } in &reexports {
                if target == folder
                    && *real_floor >= floor
                    && identifiers(&used).any(|word| word == name)
                {
                    found.push(format!("{path} uses {name} by way of crate::{target}"));
                }
            }
        }
    }
    found
}

fn read_all(root: &Path, folder: &Path, files: &mut Vec<(String, String)>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            read_all(root, &path, files);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let name = path.strip_prefix(root).unwrap().to_string_lossy().replace('\\', "/");
            files.push((name, fs::read_to_string(&path).unwrap()));
        }
    }
}

#[test]
fn no_file_in_core_imports_from_its_own_floor_or_a_higher_one() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../core/src");
    let mut files = Vec::new();
    read_all(&root, &root, &mut files);
    assert!(files.len() > 100);
    assert_eq!(violations(&files), [""; 0]);
}

#[test]
fn each_way_to_reach_upwards_is_found() {
    let released = ("wire/mod.rs".to_owned(), "pub use crate::client::{envelope};".to_owned());
    for (path, source, is_wrong) in [
        ("calls/a.rs", "use crate::roster::Roster; use super::Job;", false),
        ("calls/a.rs", "/// [`crate::Toolkit`]", false),
        ("roster/a.rs", "use crate::calls::Job;", true),
        ("roster/a.rs", "fn f() { crate::toolkit::f() }", true),
        ("client/a.rs", "use crate::server::Server;", true),
        ("gateway/a.rs", "use crate::Toolkit;", true),
        ("gateway/a.rs", "use crate::{base, toolkit};", true),
        ("model/a.rs", "use super::super::ports::Auth;", true),
        ("model/mod.rs", "use super::ports::Auth;", true),
        ("model/a.rs", "use crate::wire::{Id, envelope};", true),
    ] {
        let files = [released.clone(), (path.to_owned(), source.to_owned())];
        assert_eq!(!violations(&files).is_empty(), is_wrong, "{source}");
    }
}
