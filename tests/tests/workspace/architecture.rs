//! Arrows point inward: core knows no adapter or runtime, and no adapter knows another.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;

fn cargo(arguments: &str) -> String {
    let output =
        Command::new(env!("CARGO")).args(arguments.split(' ')).arg("--locked").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The crates that go into the selected package, as an embedder would build it.
fn linked(selection: &str) -> BTreeSet<String> {
    let tree = cargo(&format!("tree --edges normal --prefix none {selection}"));
    tree.lines().filter_map(|line| Some(line.split(' ').next()?.to_owned())).collect()
}

#[test]
fn core_depends_on_no_workspace_crate_and_an_adapter_only_on_core() {
    let metadata: Value =
        serde_json::from_str(&cargo("metadata --no-deps --format-version 1")).unwrap();
    let root = metadata["workspace_root"].as_str().unwrap();
    let mut adapters = 0;
    for package in metadata["packages"].as_array().unwrap() {
        let folder = &package["manifest_path"].as_str().unwrap()[root.len() + 1..];
        let ours = package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|dependency| dependency["path"].is_string());
        let ours: Vec<_> = ours.map(|dependency| dependency["name"].as_str().unwrap()).collect();
        if folder.starts_with("core") {
            assert_eq!(ours, [""; 0]);
        } else if folder.starts_with("adapters") {
            assert_eq!(ours, ["pegboard-core"], "{folder}");
            adapters += 1;
        }
    }
    assert!(adapters > 0);
}

#[test]
fn core_links_no_runtime_socket_or_file_library() {
    let linked = linked("--package pegboard-core --all-features");
    assert!(linked.contains("serde_json"));
    for io in [
        "async-io",
        "async-std",
        "hyper",
        "mio",
        "reqwest",
        "rustix",
        "socket2",
        "tempfile",
        "tokio",
    ] {
        assert!(!linked.contains(io), "core links {io}");
    }
}

#[test]
fn no_build_changes_how_an_embedders_serde_json_behaves() {
    let features = cargo(
        "tree --package pegboard --all-features --edges normal --invert serde_json --depth 0 --format {f}",
    );
    assert!(features.contains("raw_value"));
    assert!(
        !features.contains("preserve_order") && !features.contains("arbitrary_precision"),
        "{features}"
    );
}

#[test]
fn each_stack_leaves_the_other_out() {
    let default = linked("--package pegboard");
    let async_std = linked(
        "--package pegboard --no-default-features --features async-std,surf,tantivy,minilm,config,fs,oauth,demo",
    );
    for (present, absent, names) in [
        (&default, &async_std, ["tokio", "reqwest"]),
        (&async_std, &default, ["async-std", "surf"]),
    ] {
        for name in names {
            assert!(present.contains(name) && !absent.contains(name), "{name}");
        }
    }
    assert!(!linked("--package pegboard-cli").contains("async-std"));
}
