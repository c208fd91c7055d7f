//! The promises of [`SkillStore`] and [`SkillSource`].

use serde_json::json;

use crate::base::json::to_raw;
use crate::model::skill::{Skill, SkillPath, VerifiedSkill, digest_of};
use crate::ports::{SkillSource, SkillStore};
use crate::skills::Installer;

const MAIN: &[u8] = b"---\nname: pdf\ndescription: Forms\n---\n";

fn pdf(server: &str, path: &str, bytes: &[u8]) -> VerifiedSkill {
    let files = [("SKILL.md", MAIN), (path, bytes)];
    let listed = files.map(|(path, bytes)| {
        let uri = format!("skill://pdf/{path}");
        json!({ "uri": uri, "digest": digest_of(bytes), "size": bytes.len() })
    });
    let entry = json!({
        "uri": "skill://pdf/SKILL.md",
        "frontmatter": { "name": "pdf", "description": "Forms" },
        "resources": listed,
    });
    let skill = Skill::from_entry(server, &to_raw(&entry)).unwrap();
    VerifiedSkill::new(skill, files.map(|(_, bytes)| bytes.to_vec()).into()).unwrap()
}

/// Checks an empty [`SkillStore`]. `write(folder, path, bytes)` must write a file in it as a person would.
pub fn skill_store(store: &dyn SkillStore, write: impl Fn(&str, &str, &[u8])) {
    let installer = Installer(store);
    let edits =
        || installer.all().unwrap().into_iter().map(|skill| skill.edited).collect::<Vec<_>>();
    let is_refused = |skill: &VerifiedSkill| {
        installer.install(skill, false).is_err_and(|error| error.kind() == "occupied")
    };
    assert_eq!(
        (store.names().unwrap(), store.files("pdf").unwrap(), store.receipt("pdf").unwrap()),
        (vec![], None, None)
    );

    let first = pdf("s", "a/old.bin", b"\0\xff");
    let second = pdf("s", "a", b"new");
    write("pdf", "mine.txt", b"");
    assert!(is_refused(&first), "a folder with no receipt is seen");
    assert!(installer.install(&first, true).unwrap() && !installer.install(&first, false).unwrap());
    assert_eq!(store.read("pdf", &SkillPath::new("a/old.bin").unwrap()).unwrap(), b"\0\xff");
    assert!(is_refused(&pdf("other", "a", b"")), "a receipt is kept");

    assert!(installer.install(&second, false).unwrap());
    let mut files = store.files("pdf").unwrap().unwrap();
    files.sort();
    assert_eq!(
        files,
        [("SKILL.md".into(), Some(MAIN.len() as u64)), ("a".into(), Some(3))],
        "a folder is replaced whole"
    );

    write("pdf", "a", b"NEW");
    write("pdf", "b/added", b"");
    assert_eq!(edits(), [["a", "b/added"]]);
    let installed = installer.all().unwrap().remove(0);
    assert!(is_refused(&first) && installer.remove(&installed, false).is_err());
    store.put_receipt("pdf", b"{").unwrap();
    assert!(
        installer.all().unwrap()[0].receipt_fault.is_some(),
        "a receipt is kept as it is given"
    );
    installer.remove(&installed, true).unwrap();
    assert_eq!((store.names().unwrap(), store.files("pdf").unwrap()), (vec![], None));

    std::thread::scope(|scope| {
        for skill in [&first, &second, &first, &second] {
            scope.spawn(|| {
                for _ in 0..5 {
                    assert!(installer.install(skill, false).is_ok(), "the lock keeps pulls apart");
                }
            });
        }
    });
    assert_eq!(edits(), [[""; 0]]);
}

/// Checks an empty [`SkillSource`]. `write(folder, path, bytes)` must add a file to it.
pub fn skill_source(source: &dyn SkillSource, write: impl Fn(&str, &str, &[u8])) {
    write("notes", "README.md", b"");
    assert!(source.find().is_empty(), "a folder with no SKILL.md is no skill");
    write("pdf", "SKILL.md", MAIN);
    write("pdf", "a/b.bin", b"\0\xff");
    let [place] = <[_; 1]>::try_from(source.find()).unwrap().map(Result::unwrap);
    assert_eq!(
        source.files(&place, 9).unwrap(),
        [("SKILL.md".into(), MAIN.len() as u64), ("a/b.bin".into(), 2)]
    );
    assert_eq!(source.files(&place, 1).unwrap().len(), 1);
    let path = SkillPath::new("a/b.bin").unwrap();
    assert_eq!(source.read(&place, &path, 2).unwrap(), b"\0\xff");
    assert!(source.read(&place, &path, 1).is_err(), "a file that is too long is refused, not cut");
}
