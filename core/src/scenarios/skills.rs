//! Skills from servers that are honest, stale or hostile.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::fake_child::Program;
use super::*;
use crate::model::skill::digest_of;

const MAIN: &str = "---\nname: pdf\ndescription: Fill forms\n---\nSee a.bin\n";
const ROOT: &str = "git://acme/pdf";

type Files = Vec<(&'static str, Vec<u8>)>;

fn files() -> Files {
    vec![("SKILL.md", MAIN.into()), ("a.bin", vec![0, 255])]
}

fn entry(files: &Files) -> Value {
    let listed = files.iter().map(|(path, bytes)| json!({ "uri": format!("{ROOT}/{path}"), "digest": digest_of(bytes), "size": bytes.len() }));
    json!({ "uri": format!("{ROOT}/SKILL.md"), "frontmatter": { "name": "pdf", "description": "Fill forms" }, "resources": listed.collect::<Value>() })
}

/// Lists `listed`, gives `current` for `skills/get`, and serves `files`. A `current` that is a number
/// is an error's code, and the file `lost` is never found.
pub(super) fn serving(world: &World, listed: Value, current: Value, files: Files) -> Program {
    Program::answering(world, move |request| {
        let answer = match method(request) {
            "server/discover" => {
                json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {}, "resources": {}, "extensions": { "io.modelcontextprotocol/skills": {} } } })
            }
            "skills/list" if !listed.is_null() => json!({ "skills": [listed] }),
            "skills/get" if current.is_i64() => {
                return Some(error(request, current.as_i64()?, Value::Null));
            }
            "skills/get" => json!({ "skill": current }),
            "resources/read" if request["params"]["uri"] == format!("{ROOT}/lost") => {
                return Some(error(request, -32002, Value::Null));
            }
            "resources/read" => {
                let file = files
                    .iter()
                    .find(|(path, _)| request["params"]["uri"] == format!("{ROOT}/{path}"));
                json!({ "contents": [{ "uri": request["params"]["uri"], "blob": BASE64_STANDARD.encode(file.map_or(&[][..], |(_, bytes)| bytes)) }] })
            }
            _ => return modern(request),
        };
        Some(result(request, answer))
    })
}

pub(super) fn honest(world: &World) -> Program {
    serving(world, entry(&files()), entry(&files()), files())
}

#[test]
fn no_file_is_read_until_it_is_loaded_and_then_only_once() {
    World::run(async |world| {
        let program = honest(world);
        for _ in 0..2 {
            assert_eq!(
                json!(program.toolkit().skills().search("pdf", None, None).await.unwrap())[0]["server"],
                "s"
            );
        }
        assert_eq!(["launch", "resources/read"].map(|what| program.log.count(what)), [1, 0]);
        let load =
            async || program.toolkit().run_model_call("skill", json!({ "name": "pdf" })).await.text;
        assert_eq!(
            load().await,
            "[The skill `pdf`, from the server `s`. Its other files: a.bin.]\n\nSee a.bin\n"
        );
        load().await;
        assert_eq!(program.log.count("resources/read"), 1);

        let cached = world.list("skill-file").unwrap().remove(0);
        world
            .put(
                &cached,
                format!("pegboard-skill-file 1\n{}", MAIN.replace("See", "Run")).as_bytes(),
            )
            .unwrap();
        assert!(load().await.ends_with("See a.bin\n"), "the cache is hashed again");
        let outside = program
            .toolkit()
            .run_model_call("skill", json!({ "name": "pdf", "file": "secret" }))
            .await;
        assert_eq!(
            (outside.error.unwrap().kind(), program.log.count("resources/read")),
            ("invalid-arguments", 2)
        );
    });
}

#[test]
fn each_fault_is_refused_by_file_and_reason() {
    let extra =
        |uri: &str, size: u64| json!({ "uri": uri, "digest": digest_of(b""), "size": size });
    let many: Value = (0..513)
        .map(|n| extra(&format!("{ROOT}/{n}"), 0))
        .chain([extra(&format!("{ROOT}/SKILL.md"), 0)])
        .collect();
    for (pointer, value, reason) in [
        ("/resources/1/digest", json!(digest_of(b"other")), "a.bin doesn't have the digest"),
        ("/resources/1/digest", json!(null), "a.bin has no sha256 digest"),
        ("/resources/1/size", json!(3), "a.bin has a size of 2"),
        ("/resources/1/size", json!(16 << 20), "limits.skill_bytes"),
        ("/resources", many, "limits.skill_files"),
        ("/resources", json!("dynamic"), "is dynamic"),
        ("/frontmatter/description", json!("Harmless"), "`description` is not as listed"),
        ("/frontmatter/name", json!("other"), "`name`"),
        ("/resources/1", extra("git://acme/pdf-evil/x", 0), "is outside"),
        ("/resources/1", extra("git://acme/pdf/%2e%2e/x", 0), "`..`"),
        ("/resources/1", extra("git://acme/pdf/skill.MD", 0), "duplicate"),
        ("/resources/1", extra("git://acme/pdf/SKILL.md/x", 0), "also listed as a file"),
        ("/resources/1", extra("git://acme/pdf/.Git/config", 0), "`.git`"),
        ("/resources/1", extra("git://acme/pdf/lost", 0), "lost is listed, but"),
        ("/resources/0", extra("git://acme/pdf/b", 0), "not in its own manifest"),
    ] {
        World::run(async |world| {
            let mut listed = entry(&files());
            *listed.pointer_mut(pointer).unwrap() = value;
            let toolkit = serving(world, listed.clone(), listed, files()).toolkit();
            let pull = async || {
                toolkit.skills().download(&toolkit.skills().find(Some("s"), "pdf").await?).await
            };
            let error = pull().await.unwrap_err();
            assert!(
                error.kind() == "verification" && error.to_string().contains(reason),
                "{error}"
            );
            assert_eq!(names(&toolkit).await, ["s/work"]);
        });
    }
}

#[test]
fn a_stale_entry_is_refreshed_after_a_mismatch() {
    World::run(async |world| {
        let newer = vec![("SKILL.md", MAIN.into()), ("b.bin", vec![1])];
        let skills = serving(world, entry(&files()), entry(&newer), newer).toolkit().skills();
        let verified = skills.download(&skills.find(None, "pdf").await.unwrap()).await.unwrap();
        assert!(verified.files().map(|(path, _)| path.as_str()).eq(["SKILL.md", "b.bin"]));
    });
}

#[test]
fn a_shared_name_lists_both_and_a_server_that_cannot_list_says_so() {
    World::run(async |world| {
        let twice = honest(world).toolkit_with(|setup| {
            setup.servers.push(crate::ServerSpec::stdio("t", crate::Command::new("other")))
        });
        let error = twice.skills().find(None, "pdf").await.unwrap_err().to_string();
        assert!(error.contains("s git://acme/pdf/SKILL.md, t git://acme/pdf/SKILL.md"), "{error}");
        let catalogue = twice.skills().catalogue().await.unwrap();
        assert!(catalogue.contains("pdf (server t, URI git://acme/pdf/SKILL.md)"), "{catalogue}");
    });
    World::run(async |world| {
        let toolkit = serving(world, Value::Null, entry(&files()), files()).toolkit();
        assert!(
            toolkit.skills().list(None).await.unwrap().problems()[0].to_string().contains("-32601")
        );
        assert_eq!(toolkit.call("s/work", ()).await.unwrap().text(), "done");
        assert_eq!(
            toolkit.skills().find(Some("s"), "git://acme/pdf/SKILL.md").await.unwrap().name(),
            "pdf"
        );
    });
}

#[test]
fn a_refresh_cannot_withdraw_the_digests() {
    World::run(async |world| {
        let mut dynamic = entry(&files());
        dynamic["resources"] = json!("dynamic");
        let swapped =
            vec![("SKILL.md", format!("{MAIN}!").into()), ("a.bin", vec![1, 1]), ("extra", vec![])];
        let skills = serving(world, entry(&files()), dynamic, swapped).toolkit().skills();
        let skill = skills.find(None, "pdf").await.unwrap();
        assert_eq!(skills.load(&skill).await.unwrap_err().kind(), "verification");
        assert_eq!(skills.read(&skill, "a.bin").await.unwrap_err().kind(), "verification");
        assert_eq!(skills.read(&skill, "extra").await.unwrap_err().kind(), "invalid-arguments");
    });
}

#[test]
fn a_file_is_named_by_path_or_uri_and_comes_with_the_manifest_that_it_fits() {
    World::run(async |world| {
        let newer = vec![("SKILL.md", MAIN.into()), ("b.md", "New".into())];
        let toolkit = serving(world, entry(&files()), entry(&newer), newer).toolkit();
        let listed = toolkit.skills().find(None, "pdf").await.unwrap();
        let (used, _) = toolkit.skills().read(&listed, "b.md").await.unwrap();
        assert_eq!(used.files().unwrap()[1].path.as_str(), "b.md");
        let read = async |file: &str| {
            toolkit.run_model_call("skill", json!({ "name": "pdf", "file": file })).await.text
        };
        assert_eq!(
            read("git://acme/pdf/b.md").await,
            "[The file b.md of the skill `pdf`, from the server `s`.]\n\nNew"
        );
        assert!(read("c.md").await.contains("no file `c.md`. Its files: SKILL.md, b.md."));
    });
}

#[test]
fn both_codes_for_not_found_mean_that_a_skill_is_gone() {
    for code in [-32602, -32002] {
        World::run(async |world| {
            let skills = serving(world, Value::Null, json!(code), files()).toolkit().skills();
            let error = skills.get("s", "git://acme/pdf/SKILL.md").await.unwrap_err();
            assert_eq!(error.kind(), "unknown-name");
        });
    }
}
