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
            .says("broken is skipped")
            .says("unquoted")
            .column("uri"),
        ["skill://pdf/SKILL.md"]
    );
    scratch.run("skills show local pdf").prints("Body\r\n");
    scratch.run("skills show local pdf .env").exits(5).never_shows("SECRET");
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
