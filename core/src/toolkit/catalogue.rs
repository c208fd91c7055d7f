//! One list of one server: which copy serves, and when to ask the server again.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use super::edition::Edition;
use super::saved::{Knowledge, Shelf};
use crate::base::sync::lock;
use crate::client::{Client, List};
use crate::model::{Change, Failure, FailureKind, Listed, Phase};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// How long a running server's list serves when it gives no `ttlMs` and announces no changes, and
/// the least that it serves calls: listing before each call would double the cost of all of them.
const SHORT_WHILE: Duration = Duration::from_secs(60);
/// How long a server that timed out is left alone, so that it doesn't hold up every search.
const REST: Duration = Duration::from_secs(5 * 60);

/// A point in this process's order of events. Work that ended after a caller began serves that caller.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(u64);

impl Moment {
    pub(crate) fn now() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// How current a list must be.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    /// Whatever is in memory or saved. The server is not contacted.
    AtHand,
    /// A saved copy will do, if the server isn't running.
    Recent,
    /// From the running server, since a call is about to go to it.
    Running,
    /// Listed just now.
    Renewed,
}

/// The best copy that there is, and why it isn't better.
pub(crate) struct Served<T> {
    pub(crate) copy: Option<Edition<T>>,
    pub(crate) failure: Option<Failure>,
}

struct State<T> {
    /// The account whose saved record has been loaded.
    account: Option<Vec<u8>>,
    copy: Option<Edition<T>>,
    timed_out_at: Option<SystemTime>,
    saved_at: Option<Duration>,
    last_attempt: Option<(Moment, Option<Failure>)>,
    was_served_stale: bool,
}

pub(crate) struct Catalogue<T> {
    pub(crate) list: List,
    shelf: Option<Shelf>,
    state: Mutex<State<T>>,
    loading: async_lock::Mutex<()>,
    renewing: async_lock::Mutex<()>,
}

impl<T> State<T> {
    fn new(account: Option<Vec<u8>>, known: Knowledge<T>) -> Self {
        Self {
            account,
            copy: known.list,
            timed_out_at: known.timed_out_at,
            saved_at: None,
            last_attempt: None,
            was_served_stale: false,
        }
    }
}

impl<T: Listed> Catalogue<T> {
    pub(crate) fn new(list: List, shelf: Option<Shelf>) -> Self {
        Self {
            list,
            shelf,
            state: Mutex::new(State::new(None, Knowledge::default())),
            loading: async_lock::Mutex::new(()),
            renewing: async_lock::Mutex::new(()),
        }
    }

    pub(crate) async fn get(&self, client: &Client, need: Need, asked: Moment) -> Served<T> {
        self.load(client).await;
        if let Some(served) = self.serve(client, need, asked) {
            return served;
        }
        let _only_one = self.renewing.lock().await;
        match self.serve(client, need, asked) {
            Some(served) => served,
            None => self.renew(client).await,
        }
    }

    /// What is at hand, and whether it is as current as `need`.
    #[cfg(feature = "gateway")]
    pub(crate) async fn peek(&self, client: &Client, need: Need) -> (Option<Edition<T>>, bool) {
        self.load(client).await;
        let is_current = self.serve(client, need, Moment::now()).is_some();
        (lock(&self.state).copy.clone(), is_current)
    }

    /// Has the next renewal announced, if it changes anything.
    #[cfg(feature = "gateway")]
    pub(crate) fn note_served_stale(&self) {
        lock(&self.state).was_served_stale = true;
    }

    /// `None` if the server has to be asked.
    fn serve(&self, client: &Client, need: Need, asked: Moment) -> Option<Served<T>> {
        let state = lock(&self.state);
        let served = |failure| Some(Served { copy: state.copy.clone(), failure });
        let now = client.context.runtime().wall_time();
        // A time in the future is as good as none.
        let younger =
            |then: SystemTime, age| now.duration_since(then).is_ok_and(|actual| actual < age);
        let epoch = client.context.epoch(self.list.topic);
        let is_current = state.copy.as_ref().is_some_and(|copy| copy.epoch == Some(epoch));
        match &state.last_attempt {
            _ if need == Need::AtHand => return served(None),
            Some((ended, failure)) if *ended > asked && (failure.is_some() || is_current) => {
                return served(failure.clone());
            }
            _ => {}
        }
        let is_fresh = state.copy.as_ref().is_some_and(|copy| match (need, client.running()) {
            (Need::Recent | Need::Running, Some(connection)) => {
                let is_watched = connection.announces(self.list.topic) && client.context.watch;
                let ttl = copy.ttl.unwrap_or(if is_watched { DAY } else { SHORT_WHILE });
                is_current
                    && younger(
                        copy.listed_at,
                        if need == Need::Running { ttl.max(SHORT_WHILE) } else { ttl },
                    )
            }
            (Need::Recent, None) => {
                (is_current || copy.epoch.is_none())
                    && younger(copy.listed_at, copy.ttl.unwrap_or_default().max(DAY))
            }
            _ => false,
        });
        if is_fresh {
            served(None)
        } else if need == Need::Recent && state.timed_out_at.is_some_and(|then| younger(then, REST))
        {
            let message =
                "it timed out in the last five minutes, so it is tried again only on a refresh";
            served(Some(
                client.context.blame(Phase::List, Failure::new(FailureKind::Timeout, message)),
            ))
        } else {
            None
        }
    }

    async fn renew(&self, client: &Client) -> Served<T> {
        let listed = Edition::fetch(client, self.list).await;
        // Listing may have needed a sign-in.
        let account = account(client).await;
        let runtime = client.context.runtime();
        let failure = listed.as_ref().err().cloned();
        let timed_out =
            failure.as_ref().is_some_and(|failure| failure.kind() == FailureKind::Timeout);
        let (knowledge, is_news) = {
            let mut state = lock(&self.state);
            let mut is_news = timed_out || state.timed_out_at.is_some();
            if let Ok(mut list) = listed {
                let unchanged = state.copy.take().filter(|old| old.has_same_items_as(&list));
                // Whoever was given the list without these items should ask again.
                if unchanged.is_none() && state.was_served_stale {
                    client.context.changes.publish(&Change::List(self.list.topic));
                }
                state.was_served_stale = false;
                // A server whose `ttlMs` is 0 is listed for every search, and that is no reason to write.
                is_news |= unchanged.as_ref().is_none_or(|old| old.epoch != list.epoch)
                    || state.saved_at.is_none_or(|then| runtime.now() > then + SHORT_WHILE);
                list.items = unchanged.map_or(list.items, |old| old.items);
                (state.copy, state.account) = (Some(list), Some(account.clone()));
            }
            state.timed_out_at = timed_out.then(|| runtime.wall_time());
            state.last_attempt = Some((Moment::now(), failure.clone()));
            state.saved_at = is_news.then(|| runtime.now()).or(state.saved_at);
            let list = state.copy.clone().filter(|_| state.account.as_ref() == Some(&account));
            (Knowledge { era: client.era(), timed_out_at: state.timed_out_at, list }, is_news)
        };
        if let Some(shelf) = self.shelf.as_ref().filter(|_| is_news) {
            shelf.save(self.list, &client.context, &account, &knowledge).await;
        }
        Served { copy: knowledge.list, failure }
    }

    /// Reads the saved record, on first use and whenever the account has changed.
    async fn load(&self, client: &Client) {
        let account = account(client).await;
        let _only_one = self.loading.lock().await;
        if lock(&self.state).account.as_ref() == Some(&account) {
            return;
        }
        let known = match &self.shelf {
            Some(shelf) => {
                shelf.load(self.list, &client.context, &account).await.unwrap_or_default()
            }
            None => Knowledge::default(),
        };
        client.expect_era(known.era.filter(|_| client.latest().is_none()).or(client.era()));
        let mut state = lock(&self.state);
        // A caller can be served without this list before it is first loaded.
        *state =
            State { was_served_stale: state.was_served_stale, ..State::new(Some(account), known) };
    }
}

async fn account(client: &Client) -> Vec<u8> {
    match client.auth() {
        Some(auth) => auth.account().await,
        None => Vec::new(),
    }
}
