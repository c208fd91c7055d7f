//! The promises of [`RecordStore`].

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, SystemTime};

use crate::ports::{RecordKey, RecordStore};

const THREADS: u8 = 4;
const ROUNDS: usize = 25;
const HOUR: Duration = Duration::from_secs(3600);

/// Checks a [`RecordStore`]. Each call of `open` must give another handle on the same records, as
/// a second process would have. There must be none at first.
pub fn record_store<S: RecordStore>(open: impl Fn() -> S + Sync) {
    let key = RecordKey::new("contract", ["one"]);
    let store = open();
    records_are_kept_by_key(&store, &open, &key);
    writes_and_takes_are_atomic(&store, &open, &key);
    the_lock_keeps_updates_apart(&store, &open, &key);
    each_addition_gets_its_own_number(&store, &open);
    a_count_starts_again_after_its_window(&store);
}

fn records_are_kept_by_key<S: RecordStore>(store: &S, open: &impl Fn() -> S, key: &RecordKey) {
    assert_eq!(
        (store.get(key).unwrap(), store.take(key).unwrap()),
        (None, None),
        "a missing record is no error"
    );
    for bytes in [&b"\0\xff longer"[..], b"short", b""] {
        store.put(key, bytes).unwrap();
        assert_eq!(open().get(key).unwrap().as_deref(), Some(bytes), "a record is replaced whole");
    }
    for other in [RecordKey::new("contract", ["two"]), RecordKey::new("other", ["one"])] {
        assert_eq!(store.get(&other).unwrap(), None, "both parts of a key count");
        let _both = (store.lock(key).unwrap(), store.lock(&other).unwrap());
    }

    assert_eq!(
        store.list("contract").unwrap(),
        std::slice::from_ref(key),
        "records are listed, and locks are not"
    );
    assert_eq!(store.list("unused").unwrap(), [], "a kind with no records is no error");
}

/// Runs `work` on several threads at once, each with its own handle and number. Gives their outputs.
fn race<S, T: Send>(open: &(impl Fn() -> S + Sync), work: impl Fn(&S, u8) -> T + Sync) -> Vec<T> {
    let start = &Barrier::new(THREADS.into());
    let work = &work;
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for number in 0..THREADS {
            threads.push(scope.spawn(move || {
                let store = open();
                start.wait();
                work(&store, number)
            }));
        }
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn writes_and_takes_are_atomic<S: RecordStore>(
    store: &S,
    open: &(impl Fn() -> S + Sync),
    key: &RecordKey,
) {
    for _ in 0..ROUNDS {
        let is_torn = race(open, |store, number| {
            store.put(key, &[number; 1 << 16]).unwrap();
            let read = store
                .get(key)
                .unwrap()
                .expect("a record that is being replaced never goes missing");
            read.len() != 1 << 16 || read.iter().any(|byte| *byte != read[0])
        });
        assert!(!is_torn.contains(&true), "a reader never sees half a write");
        let taken = race(open, |store, _| store.take(key).unwrap());
        let takers = taken.iter().flatten().count();
        assert_eq!(
            (takers, store.get(key).unwrap()),
            (1, None),
            "exactly one caller takes a record"
        );
    }
}

fn the_lock_keeps_updates_apart<S: RecordStore>(
    store: &S,
    open: &(impl Fn() -> S + Sync),
    key: &RecordKey,
) {
    race(open, |store, number| {
        for _ in 0..ROUNDS {
            let _held = store.lock(key).unwrap();
            let so_far = store.get(key).unwrap().unwrap_or_default();
            thread::yield_now();
            store.put(key, &[so_far, vec![number]].concat()).unwrap();
        }
    });
    assert_eq!(
        store.get(key).unwrap().unwrap().len(),
        ROUNDS * usize::from(THREADS),
        "no update under the lock is lost"
    );
}

/// A store may go by its own clock, so these tests use the real one.
#[expect(clippy::disallowed_methods)]
fn now() -> SystemTime {
    SystemTime::now()
}

fn each_addition_gets_its_own_number<S: RecordStore>(store: &S, open: &(impl Fn() -> S + Sync)) {
    let key = RecordKey::new("count", ["raced"]);
    let add = |store: &S| store.increment(&key, HOUR, now()).unwrap().total;
    let mut totals = race(open, |store, _| [(); ROUNDS].map(|()| add(store))).concat();
    totals.sort_unstable();
    let expected: Vec<u64> = (1..).take(ROUNDS * usize::from(THREADS)).collect();
    assert_eq!(totals, expected, "no addition is lost, and no two get one number");

    let other = store.increment(&RecordKey::new("count", ["other"]), HOUR, now()).unwrap();
    assert_eq!(other.total, 1, "each key has its own count");
    assert!(HOUR / 2 < other.resets_in && other.resets_in <= HOUR, "a new count has its window");
}

fn a_count_starts_again_after_its_window(store: &impl RecordStore) {
    const WINDOW: Duration = Duration::from_millis(100);
    let key = RecordKey::new("count", ["brief"]);
    let began = now();
    assert_eq!(store.increment(&key, WINDOW, began).unwrap().total, 1);
    loop {
        #[expect(clippy::disallowed_methods)]
        thread::sleep(WINDOW / 10);
        let count = store.increment(&key, WINDOW, now()).unwrap();
        assert!(count.resets_in <= WINDOW, "no more than the window is left");
        let passed = now().duration_since(began).unwrap_or_default();
        if count.total == 1 {
            assert!(passed >= WINDOW / 2, "a count lasts for its window");
            return;
        }
        assert!(passed < WINDOW * 100, "later additions don't put off the end of a window");
    }
}
