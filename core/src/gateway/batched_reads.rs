//! Reading records for many requests in one trip to a blocking thread, which costs more than a read.
//!
//! Nothing is cached: each read begins after the requests that it answers have come.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::{io, mem};

use futures::channel::oneshot;

use crate::base::sync::{lock, yield_now};
use crate::ports::{RecordKey, RecordStore, Runtime};

/// A trip reads its records in turn, so a long one would keep a caller behind others' tokens.
const KEYS_PER_TRIP: usize = 4;

type Read<T> = fn(&dyn RecordStore, &RecordKey) -> io::Result<T>;
type Waiters<T> = Vec<oneshot::Sender<io::Result<T>>>;

pub(super) struct BatchedReads<T> {
    store: Arc<dyn RecordStore>,
    runtime: Arc<dyn Runtime>,
    read: Read<T>,
    next: Mutex<HashMap<RecordKey, Waiters<T>>>,
}

/// Sends off the batch when it is dropped, so also if the request that began it is cancelled.
struct Sending<'a, T: Clone + Send + 'static>(&'a BatchedReads<T>);

impl<T: Clone + Send + 'static> BatchedReads<T> {
    pub(super) fn new(
        store: Arc<dyn RecordStore>,
        runtime: Arc<dyn Runtime>,
        read: Read<T>,
    ) -> Self {
        Self { store, runtime, read, next: Mutex::default() }
    }

    pub(super) async fn get(&self, key: RecordKey) -> io::Result<T> {
        let (sender, receiver) = oneshot::channel();
        let is_first = {
            let mut batch = lock(&self.next);
            let is_first = batch.is_empty();
            batch.entry(key).or_default().push(sender);
            is_first
        };
        if is_first {
            let _sending = Sending(self);
            // The requests that are ready to run join it. With none, nothing waits.
            yield_now().await;
        }
        receiver.await.unwrap_or_else(|_| Err(io::Error::other("the read was given up")))
    }
}

impl<T: Clone + Send + 'static> Drop for Sending<'_, T> {
    fn drop(&mut self) {
        let mut batch = mem::take(&mut *lock(&self.0.next)).into_iter();
        while batch.len() > 0 {
            let trip: Vec<_> = batch.by_ref().take(KEYS_PER_TRIP).collect();
            let store = Arc::clone(&self.0.store);
            let read = self.0.read;
            self.0.runtime.spawn_blocking(Box::new(move || answer(trip, &*store, read)));
        }
    }
}

fn answer<T: Clone>(trip: Vec<(RecordKey, Waiters<T>)>, store: &dyn RecordStore, read: Read<T>) {
    for (key, senders) in trip {
        // A store that hangs has outlasted these requests.
        if senders.iter().all(oneshot::Sender::is_canceled) {
            continue;
        }
        let outcome = read(store, &key);
        for sender in senders {
            let copy = match &outcome {
                Ok(value) => Ok(value.clone()),
                Err(error) => Err(io::Error::new(error.kind(), error.to_string())),
            };
            sender.send(copy).ok();
        }
    }
}
