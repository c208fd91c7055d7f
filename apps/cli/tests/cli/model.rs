//! The embedding model: fetching it, and doing without it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::{Ran, Scratch};

/// A hub on loopback that gives these replies, one for each connection.
fn hub(replies: &'static [&'static str]) -> String {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    std::thread::spawn(move || {
        for reply in replies {
            let mut stream = socket.accept().unwrap().0;
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            stream.write_all(reply.as_bytes()).unwrap();
        }
    });
    url
}

#[test]
fn a_wrong_or_missing_download_leaves_nothing_on_disk() {
    const MOVED: &str = "HTTP/1.0 302 Found\r\nlocation: /cdn\r\n\r\n";
    for (replies, code, message) in [
        (&[MOVED, "HTTP/1.0 200 OK\r\n\r\nsomething else"][..], 5, "wrong size or sha256"),
        (&["HTTP/1.0 404 Not Found\r\n\r\n"], 3, "HTTP 404"),
        (&[MOVED; 6], 3, "too many redirects"),
    ] {
        let scratch = Scratch::new();
        Ran::of(scratch.command("model pull").env("HF_ENDPOINT", hub(replies)))
            .exits(code)
            .says(message);
        assert!(!scratch.path("home").exists());
    }
}

#[test]
fn without_a_sound_model_only_an_outright_hybrid_search_fails() {
    let scratch = Scratch::new();
    scratch.write("conf/my.toml", "[search]\nranker = 'hybrid'\nmodel_dir = 'model'");
    let run = |line: &str| scratch.run(&format!("--demo --config conf/my.toml {line}"));
    run("search factors").exits(2).says("pegboard model pull");
    run("call add a=1 b=1").prints("2\n");
    assert_eq!(run("search factor --ranker auto --json").column("name"), ["factorize"]);

    scratch.write("conf/model/vocab.txt", "damaged");
    scratch.write("conf/model/onnx/model_quantized.onnx", "damaged");
    run("search factors").exits(2).says("sha256");
    assert_eq!(
        run("search factor --ranker auto --json").says("by words alone").column("name"),
        ["factorize"]
    );
}

#[test]
fn install_and_doctor_note_a_missing_model_and_fetch_nothing() {
    const ADVICE: &str = "`pegboard model pull` downloads it";
    let scratch = Scratch::new();
    scratch.run("doctor --json").exits(0).prints("[]\n").says(ADVICE);
    let installed = scratch.run("install cursor --json").exits(0).says(ADVICE);
    assert_eq!(installed.json()["notes"], serde_json::json!([]));
    assert!(!scratch.path("home/cache/models").exists());

    scratch.write("model/vocab.txt", "");
    scratch.write("model/model_quantized.onnx", "");
    for setting in ["ranker = 'bm25f'", "model_dir = '../model'"] {
        scratch.write("home/pegboard.toml", format!("[search]\n{setting}"));
        scratch.run("doctor").exits(0).never_shows(ADVICE);
        scratch.run("install cursor").exits(0).never_shows(ADVICE);
    }
}

#[test]
#[ignore = "needs the model that .ci/full pulls"]
fn model_with_one_wrong_bit_is_refused_though_it_was_sound_before() {
    let (scratch, model) = (Scratch::new(), std::env::var("PEGBOARD_SEARCH_MODEL_DIR").unwrap());
    let read = |file| std::fs::read(std::path::Path::new(&model).join(file)).unwrap();
    let mut weights = read("onnx/model_quantized.onnx");
    scratch.write("home/cache/models/all-MiniLM-L6-v2/vocab.txt", read("vocab.txt"));
    let mut search = |bit: u8| {
        weights[15_000_000] ^= bit;
        scratch.write("home/cache/models/all-MiniLM-L6-v2/model_quantized.onnx", &weights);
        scratch.run("--no-session --demo search --ranker hybrid boiling water")
    };
    search(0).exits(0);
    search(1).exits(2).says("sha256");
}

#[test]
#[ignore = "needs the model that .ci/full pulls"]
fn model_present_makes_auto_search_by_meaning() {
    let (scratch, model) = (Scratch::new(), std::env::var("PEGBOARD_SEARCH_MODEL_DIR").unwrap());
    let search = || scratch.command("--demo search boiling water degrees --json");
    Ran::of(&mut search()).prints("[]\n");
    assert_eq!(
        Ran::of(search().env("PEGBOARD_SEARCH_MODEL_DIR", model)).column("name")[0],
        "convert_temperature"
    );
    assert!(scratch.path("home/state/vectors").exists());
}
