//! Skills on a real disk.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Stdio;

use crate::Scratch;

const PULL: &str = "skills pull local pdf --dir out";

fn with_local_skill() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("home/pegboard.toml", "skills.dirs = ['../mine']");
    scratch.write(
        "real/pdf/SKILL.md",
        "\u{feff}---\r\nname: pdf\r\ndescription: Use when: filling forms\r\n---\r\nBody\r\n",
    );
    scratch.write("real/pdf/a b/c.bin", [0, 255]);
    scratch.write("real/pdf/.env", "SECRET");
    scratch.write("mine/broken/SKILL.md", "No frontmatter");
    symlink("../real/pdf", scratch.path("mine/linked")).unwrap();
    symlink("..", scratch.path("mine/broken/loop")).unwrap();
    scratch
}

#[test]
fn a_local_skill_is_found_through_links_and_a_broken_one_costs_only_itself() {
    let scratch = with_local_skill();
    assert_eq!(
        scratch
            .run("skills search fill form --json")
            .exits(0)
            .says("broken can't be used")
            .says("unquoted")
            .column("uri"),
        ["skill://pdf/SKILL.md"]
    );
    scratch.run("skills show local pdf").prints("Body\r\n");
    scratch
        .run("skills show local pdf .env")
        .exits(2)
        .says("Its files: SKILL.md, a b/c.bin")
        .never_shows("SECRET");
    scratch.write("mine/copy/SKILL.md", "---\nname: pdf\ndescription: Another\n---\n");
    scratch.run("skills show local pdf").exits(2).says("may mean several");
}

#[test]
fn a_pull_replaces_only_what_it_put_there_and_verify_tells_who_changed_it() {
    let scratch = with_local_skill();
    scratch.write("elsewhere/keep", "kept");
    fs::create_dir(scratch.path("out"))
        .and_then(|()| symlink("../elsewhere", scratch.path("out/pdf")))
        .unwrap();
    scratch.run(PULL).exits(5).says("didn't put it there");
    scratch.run(&format!("{PULL} --force")).exits(0).prints("out/pdf\n");
    assert_eq!(
        (
            fs::read(scratch.path("out/pdf/a b/c.bin")).unwrap(),
            scratch.path("elsewhere").read_dir().unwrap().count()
        ),
        (vec![0, 255], 1)
    );
    scratch.run("skills verify --dir out").exits(0).prints("local\tpdf\tok\n");

    fs::remove_dir_all(scratch.path("real/pdf/a b")).unwrap();
    scratch
        .run("skills verify --dir out")
        .exits(5)
        .prints("local\tpdf\tchanged on its server: a b/c.bin\n");
    scratch.run(PULL).exits(0);
    assert_eq!(scratch.path("out/pdf").read_dir().unwrap().count(), 1);

    scratch.write("out/pdf/notes.md", "mine");
    scratch
        .run("skills verify --dir out")
        .exits(5)
        .prints("local\tpdf\tedited locally: notes.md\n");
    scratch.run(PULL).exits(5).says("edited");
    scratch.run("skills remove pdf --dir out").exits(5);
    scratch.run("skills remove pdf --dir out --force").exits(0);
    assert!(!scratch.path("out/pdf").exists());

    scratch.run("--demo skills pull demo reduce-fraction").exits(0);
    assert!(scratch.read("home/data/skills/demo/reduce-fraction/example.md").contains("2/3"));
    scratch.run("--demo skills verify").exits(0).prints("demo\treduce-fraction\tok\n");
}

#[test]
fn an_update_that_is_killed_leaves_the_old_skill_or_the_new_one() {
    let scratch = with_local_skill();
    let publish = |version: usize| {
        (0..20).for_each(|file| scratch.write(&format!("real/pdf/{file}"), version.to_string()))
    };
    publish(0);
    scratch.run(PULL).exits(0);
    for version in 1..=8 {
        publish(version);
        let mut update =
            scratch.command(PULL).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let written = scratch.path(&format!("out/.pegboard/stage/{}", version * 2));
        while !written.exists() && update.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        update.kill().and_then(|()| update.wait()).unwrap();
        assert_eq!(
            scratch.run("skills verify --dir out --json").column("edited"),
            [serde_json::json!([])]
        );
        assert!(
            (0..20)
                .all(|file| scratch.read(&format!("out/pdf/{file}")) == scratch.read("out/pdf/0"))
        );
    }
    // Where two names can't be swapped at once, a kill can come between two renames.
    fs::create_dir(scratch.path("out/.pegboard/aside"))
        .and_then(|()| fs::rename(scratch.path("out/pdf"), scratch.path("out/.pegboard/aside/pdf")))
        .unwrap();
    assert_eq!(
        scratch.run("skills verify --dir out --json").column("edited"),
        [serde_json::json!([])]
    );
    assert!(scratch.path("out/pdf/SKILL.md").exists());
}

#[test]
fn a_broken_local_skill_gives_its_reason_and_each_warning_comes_once() {
    let scratch = with_local_skill();
    scratch.run("skills show local broken").exits(5).says("doesn't start with frontmatter");
    for (line, warning) in [
        ("skills list", "with frontmatter"),
        ("skills show local pdf", "unquoted"),
        ("skills show local absent", "unquoted"),
        ("skills show local absent", "no skill"),
    ] {
        let ran = scratch.run(line);
        assert_eq!(ran.stderr.matches(warning).count(), 1, "{ran:#?}");
    }
}

#[test]
fn verify_reports_a_receipt_that_it_cannot_read_and_a_skill_that_is_gone() {
    let scratch = with_local_skill();
    scratch.run(PULL).exits(0);
    for (receipt, fault) in [("{", "is damaged"), (r#"{"format":2}"#, "has the format 2")] {
        scratch.write("out/.pegboard/pdf.json", receipt);
        for line in ["skills verify --dir out", "skills verify local pdf --dir out --json"] {
            let ran = scratch.run(line).exits(5);
            assert!(ran.stdout.contains(&format!("out/.pegboard/pdf.json {fault}")), "{ran:#?}");
        }
        scratch.run("skills remove pdf --dir out").exits(5).says(fault);
        scratch.run(PULL).exits(5).says(fault);
        scratch.run(&format!("{PULL} --force")).exits(0);
    }
    fs::remove_dir_all(scratch.path("real/pdf")).unwrap();
    scratch.run("skills verify --dir out").exits(5).prints("local\tpdf\tno longer on its server\n");
}

#[test]
fn a_pull_never_replaces_the_source_of_the_skill() {
    let scratch = with_local_skill();
    scratch.write("mine/deep/inner/SKILL.md", "---\nname: deep\ndescription: Nested\n---\n");
    for words in ["pdf --dir real", "pdf --dir real --force", "deep --dir mine --force"] {
        scratch.run(&format!("skills pull local {words}")).exits(5).says("is its source");
    }
    assert_eq!(scratch.read("real/pdf/.env"), "SECRET");
    assert!(scratch.path("mine/deep/inner").exists());
}

#[test]
fn a_local_skill_keeps_its_uri_beside_its_pulled_copy_and_by_any_path() {
    let scratch = with_local_skill();
    let uris = || scratch.run("skills list --json").column("uri");
    for _ in 0..2 {
        scratch.run("skills pull local pdf --dir mine").exits(0);
        assert_eq!(uris(), ["skill://pdf/SKILL.md"]);
    }
    scratch.write("mine/other/SKILL.md", "---\nname: pdf\ndescription: Another\n---\n");
    let before = uris();
    symlink("mine", scratch.path("alias")).unwrap();
    scratch.write("home/pegboard.toml", "skills.dirs = ['../alias']");
    assert_eq!((before.len(), uris()), (2, before));
}

#[test]
fn a_linked_folder_hides_nothing_and_a_maze_of_links_ends() {
    let scratch = with_local_skill();
    scratch.write("real/pdf/scripts/run", "ran");
    for (target, link) in [("scripts", "bin"), (".", "here"), ("..", "up")] {
        symlink(target, scratch.path(&format!("real/pdf/{link}"))).unwrap();
    }
    let shown = scratch.run("skills show local pdf --json").exits(0).json();
    let paths: Vec<_> =
        shown["files"].as_array().unwrap().iter().map(|file| &file["path"]).collect();
    assert_eq!(paths, ["SKILL.md", "a b/c.bin", "bin/run", "scripts/run"]);

    for level in 0..20 {
        fs::create_dir(scratch.path(&format!("real/pdf/{level}"))).unwrap();
        for link in ["a", "b"] {
            symlink(format!("../{}", level + 1), scratch.path(&format!("real/pdf/{level}/{link}")))
                .unwrap();
        }
    }
    scratch.run("skills show local pdf").exits(5).says("files and folders");
}
