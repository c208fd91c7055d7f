//! When vectors are made, kept and used.

use super::*;
use crate::ports::Embedder;
use crate::search::Hybrid;
use crate::testing::contract;

/// Has one dimension for each topic, and logs each text that it embeds.
#[derive(Clone)]
struct Topics {
    model: &'static str,
    log: Log,
}

impl Embedder for Topics {
    fn related_above(&self) -> f32 {
        0.3
    }

    fn model(&self) -> &str {
        self.model
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, RankError> {
        texts.iter().map(|text| self.embed_query(text).inspect(|_| self.log.push(*text))).collect()
    }

    fn embed_query(&self, text: &str) -> Result<Vec<f32>, RankError> {
        let topics = [["directory", "folder"], ["email", "letter"], ["weather", "rain"]];
        let vector = topics.map(|words| f32::from(words.iter().any(|word| text.contains(word))));
        if self.model == "broken" { Err(RankError::new("no model")) } else { Ok(vector.into()) }
    }
}

fn hybrid(world: &World, model: &'static str, log: &Log) -> Hybrid {
    Hybrid::new(NameContains(Vec::new()), Topics { model, log: log.clone() })
        .saving_in(Arc::new(world.clone()))
}

fn catalogue(last: &str) -> [Document<'_>; 3] {
    [
        Document::new("fs", "mkdir", "Create a directory"),
        Document::new("fs", "rmdir", "Remove a directory"),
        Document::new("mail", "post", last),
    ]
}

fn find(index: &dyn Index, query: &str) -> Vec<usize> {
    index.search(query, 5, &|_| true).unwrap().iter().map(|hit| hit.position).collect()
}

#[test]
fn meaning_finds_what_words_miss_and_nonsense_finds_nothing() {
    let log = Log::default();
    contract::embedder(&Topics { model: "a", log: log.clone() });
    let index = hybrid(&World::default(), "a", &log).index(&catalogue("Send an email")).unwrap();
    assert_eq!(
        [find(&*index, "a folder"), find(&*index, "rain"), find(&*index, "rmdir")],
        [vec![0, 1], vec![], vec![1]]
    );
    assert_eq!(index.search("a folder", 1, &|position| position != 0).unwrap()[0].position, 1);
}

#[test]
fn a_text_is_embedded_once_for_each_model() {
    let (world, log) = (World::default(), Log::default());
    let embeds = |hybrid: &Hybrid, last| {
        let before = log.all().len();
        assert_eq!(find(&*hybrid.index(&catalogue(last)).unwrap(), "letter"), [2]);
        log.all().len() - before
    };
    assert_eq!(embeds(&hybrid(&world, "a", &log), "Send an email"), 3);
    assert_eq!(embeds(&hybrid(&world, "a", &log), "Send an email"), 0);
    assert_eq!(embeds(&hybrid(&world, "a", &log), "Post an email"), 1);
    assert_eq!(
        embeds(&hybrid(&world, "a", &log), "Send an email"),
        0,
        "another config's server of this label is kept"
    );
    assert_eq!(embeds(&hybrid(&world, "b", &log), "Send an email"), 3);
    world.records.lock().unwrap().values_mut().for_each(|record| *record.last_mut().unwrap() ^= 1);
    assert_eq!(
        embeds(&hybrid(&world, "a", &log), "Send an email"),
        3,
        "a damaged record is made again"
    );
    let unsaved = Hybrid::new(NameContains(Vec::new()), Topics { model: "a", log: log.clone() });
    assert_eq!([embeds(&unsaved, "Send an email"), embeds(&unsaved, "Post an email")], [3, 1]);
}

#[test]
fn in_the_background_words_answer_until_the_vectors_are_ready() {
    World::run(async |world| {
        let (log, reports) = (Log::default(), Log::default());
        let ranker = || {
            let reports = reports.clone();
            let ranker = hybrid(world, "a", &log).in_background(Arc::new(world.runtime.clone()));
            ranker.on_progress(move |done, total| reports.push(format!("{done}/{total}")))
        };
        drop(ranker().index(&catalogue("An index that no one keeps")));
        let index = ranker().index(&catalogue("Send an email")).unwrap();
        assert_eq!([find(&*index, "letter"), find(&*index, "pos")], [vec![], vec![2]]);
        world.pass(1).await;
        assert_eq!(
            (find(&*index, "letter"), reports.all().join(" ")),
            (vec![2], "2/3 3/3".to_owned())
        );
        assert_eq!(
            find(&*ranker().index(&catalogue("Send an email")).unwrap(), "letter"),
            [2],
            "saved vectors serve at once"
        );
    });
}

#[test]
fn a_broken_embedder_is_an_error_unless_it_is_optional() {
    let broken = hybrid(&World::default(), "broken", &Log::default());
    assert!(broken.index(&catalogue("")).is_err());
    assert_eq!(find(&*broken.optional().index(&catalogue("")).unwrap(), "dir"), [0, 1]);
}
