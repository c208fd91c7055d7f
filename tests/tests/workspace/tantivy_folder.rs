//! A tantivy index on disk. That two processes can share it is tested through the CLI.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use pegboard::adapters::Tantivy;
use pegboard::ports::{Document, Ranker, Scored};

fn catalogue(second_description: &str) -> [Document<'_>; 3] {
    [
        Document::new("files", "read_file", "Read a file"),
        Document::new("files", "write_file", "Write a file"),
        Document::new("web", "fetch", second_description),
    ]
}

fn search(ranker: &Tantivy, documents: &[Document<'_>]) -> Vec<Scored> {
    ranker.index(documents).unwrap().search("read a page", 9, &|_| true).unwrap()
}

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder.join("tantivy-1")).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// tantivy counts every document that it is given, and every deletion and commit.
fn operations(folder: &Path) -> u64 {
    let meta: serde_json::Value =
        serde_json::from_slice(&fs::read(folder.join("tantivy-1/meta.json")).unwrap()).unwrap();
    meta["opstamp"].as_u64().unwrap()
}

#[test]
fn opening_it_again_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let first = search(&Tantivy::in_folder(folder.path()), &catalogue("Read a page"));
    let written = files(folder.path());
    assert_eq!(search(&Tantivy::in_folder(folder.path()), &catalogue("Read a page")), first);
    assert_eq!(files(folder.path()), written);
}

#[test]
fn a_change_indexes_only_that_server_and_scores_as_a_new_index_would() {
    let folder = tempfile::tempdir().unwrap();
    let with_bulk = |description| {
        [&catalogue(description)[..], &[Document::new("bulk", "tool", ""); 500]].concat()
    };
    let ranker = Tantivy::in_folder(folder.path());
    search(&ranker, &with_bulk("Get an address"));
    let before = operations(folder.path());
    assert_eq!(
        search(&ranker, &with_bulk("Read a page")),
        search(&Tantivy::in_memory(), &with_bulk("Read a page"))
    );
    assert!(before > 500 && operations(folder.path()) - before < 10);
}

#[test]
fn any_damage_to_any_file_is_repaired() {
    type Damage = fn(&Path, Vec<u8>) -> std::io::Result<()>;
    let damages: [Damage; 5] = [
        |path, bytes| {
            fs::remove_file(path.with_file_name(".managed.json")).ok();
            fs::write(path, [&[0; 8][..bytes.len().min(8)], &bytes[bytes.len().min(8)..]].concat())
        },
        |path, _| fs::remove_file(path),
        |path, _| fs::write(path, ""),
        |path, bytes| fs::write(path, &bytes[bytes.len() / 2..]),
        |path, bytes| {
            fs::write(
                path,
                bytes
                    .iter()
                    .enumerate()
                    .map(|(at, byte)| byte ^ u8::from(at < 8))
                    .collect::<Vec<_>>(),
            )
        },
    ];
    let (folder, documents) = (tempfile::tempdir().unwrap(), catalogue("Read a page"));
    fs::write(folder.path().join("notes.txt"), "mine").unwrap();
    let ranker = Tantivy::in_folder(folder.path());
    let expected = search(&ranker, &documents);
    for damage in damages {
        for kind in files(folder.path()).keys().map(|path| path.extension().map(ToOwned::to_owned))
        {
            for (path, bytes) in files(folder.path())
                .into_iter()
                .filter(|(path, _)| path.extension() == kind.as_deref())
            {
                damage(&path, bytes).unwrap();
            }
            assert_eq!(search(&ranker, &documents), expected, "{kind:?}");
        }
    }
    fs::remove_dir_all(folder.path().join("tantivy-1")).unwrap();
    fs::write(folder.path().join("tantivy-1"), "").unwrap();
    assert_eq!(search(&ranker, &documents), expected);
    assert!(folder.path().join("notes.txt").exists());
}
