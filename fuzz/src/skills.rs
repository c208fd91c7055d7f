//! Skills' documents, manifests and URIs.

use std::collections::HashSet;
use std::path::{Component, Path};

use pegboard_core::skills::{Skill, SkillDocument, SkillPath, SkillRoot, SkillUri};
use pegboard_core::text::is_unprintable;

/// The body is the end of the file, unchanged, and has no effect on the front matter.
pub(crate) fn document(bytes: &[u8]) {
    let document = match SkillDocument::parse(bytes) {
        Ok(document) => document,
        Err(error) => return assert!(!error.to_string().contains(is_unprintable)),
    };
    let Ok(text) = str::from_utf8(bytes) else { return };
    let head = text.strip_suffix(&document.body).unwrap();
    assert!(head.trim_end().ends_with("---"));
    let other = SkillDocument::parse(format!("{head}\nname: other\n---\n").as_bytes()).unwrap();
    assert_eq!(other.frontmatter, document.frontmatter);
}

/// A skill's files can all be written inside one folder, with none over another.
pub(crate) fn manifest(text: &str) {
    let Ok(entry) = serde_json::from_str(text) else { return };
    let Ok(skill) = Skill::from_entry("server", entry) else { return };
    assert_is_a_folder_name(skill.name());
    let Some(files) = skill.files() else { return };
    let mut paths = HashSet::new();
    for file in files {
        assert_stays_inside(file.path.as_str());
        assert!(paths.insert(file.path.as_str().to_ascii_lowercase()));
    }
    assert!(paths.contains("skill.md"));
    for path in &paths {
        assert!(paths.iter().all(|other| !other.starts_with(&format!("{path}/"))));
    }
}

/// Every path that is taken stays inside its folder, and survives being made a URI.
pub(crate) fn uri(text: &str) {
    let root = SkillRoot::of("skill://pdf/SKILL.md").unwrap();
    let mut paths = Vec::from_iter(SkillPath::new(text));
    paths.extend(root.path_of(text));
    if let Ok(uri) = SkillUri::parse(text) {
        assert_is_a_folder_name(uri.name());
        paths.push(uri.path().clone());
    }
    if let Ok(root) = SkillRoot::of(text) {
        assert_is_a_folder_name(root.name());
        assert_eq!(root.path_of(text).unwrap().as_str(), "SKILL.md");
    }
    for path in paths {
        assert_stays_inside(path.as_str());
        assert_eq!(root.path_of(&root.uri_of(&path)), Ok(path));
    }
}

fn assert_is_a_folder_name(name: &str) {
    assert_stays_inside(name);
    assert!(!name.contains('/') && !name.starts_with('.'));
}

fn assert_stays_inside(path: &str) {
    // These three mean something to Windows or to a system call.
    assert!(!path.is_empty() && !path.contains(['\\', ':', '\0']));
    for part in Path::new(path).components() {
        assert!(matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git")));
    }
}
