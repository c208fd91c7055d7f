//! The promises of [`RecordStore`].

use std::sync::Barrier;
use std::thread;

use crate::ports::{RecordKey, RecordStore};

const THREADS: u8 = 4;
const ROUNDS: usize = 25;

/// Checks a [`RecordStore`]. Each call of `open` must give another handle on the same records, as
/// a second process would have. There must be none at first.
pub fn record_store<S: RecordStore>(open: impl Fn() -> S + Sync) {
    let (store, key) = (open(), RecordKey::new("contract", ["one"]));
    assert_eq!(
        (store.get(&key).unwrap(), store.take(&key).unwrap()),
        (None, None),
        "a missing record is no error"
    );
    for bytes in [&b"\0\xff longer"[..], b"short", b""] {
        store.put(&key, bytes).unwrap();
        assert_eq!(open().get(&key).unwrap().as_deref(), Some(bytes), "a record is replaced whole");
    }
    for other in [RecordKey::new("contract", ["two"]), RecordKey::new("other", ["one"])] {
        assert_eq!(store.get(&other).unwrap(), None, "both parts of a key count");
        let _both = (store.lock(&key).unwrap(), store.lock(&other).unwrap());
    }

    assert_eq!(
        store.list("contract").unwrap(),
        std::slice::from_ref(&key),
        "records are listed, and locks are not"
    );
    assert_eq!(store.list("unused").unwrap(), [], "a kind with no records is no error");

    let race = |work: &(dyn Fn(&S, u8) -> usize + Sync)| -> usize {
        let (start, open) = (&Barrier::new(THREADS.into()), &open);
        thread::scope(|scope| {
            let run = |number| {
                scope.spawn(move || {
                    let store = open();
                    start.wait();
                    work(&store, number)
                })
            };
            let threads: Vec<_> = (0..THREADS).map(run).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).sum()
        })
    };
    for _ in 0..ROUNDS {
        let torn = race(&|store, number| {
            store.put(&key, &[number; 1 << 16]).unwrap();
            let read = store
                .get(&key)
                .unwrap()
                .expect("a record that is being replaced never goes missing");
            usize::from(read.len() != 1 << 16 || read.iter().any(|byte| *byte != read[0]))
        });
        assert_eq!(torn, 0, "a reader never sees half a write");
        let takers = race(&|store, _| usize::from(store.take(&key).unwrap().is_some()));
        assert_eq!(
            (takers, store.get(&key).unwrap()),
            (1, None),
            "exactly one caller takes a record"
        );
    }
    race(&|store, number| {
        for _ in 0..ROUNDS {
            let _held = store.lock(&key).unwrap();
            let so_far = store.get(&key).unwrap().unwrap_or_default();
            thread::yield_now();
            store.put(&key, &[so_far, vec![number]].concat()).unwrap();
        }
        0
    });
    assert_eq!(
        store.get(&key).unwrap().unwrap().len(),
        ROUNDS * usize::from(THREADS),
        "no update under the lock is lost"
    );
}
