//! One list of one server: which copy serves, and when to ask the server again.

mod marks;

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

pub(super) use self::marks::{Marker, Source};
use super::cache::{CatalogueCache, Saved};
use super::environment::Environment;
use super::freshness::{MINUTE, Moment, is_younger, lifetime};
use super::recent_failure::{Cause, RecentFailure};
use super::snapshot::PinCheck;
use super::{Demand, Need, Snapshot};
use crate::base::sync::lock;
use crate::client::{Client, List};
use crate::model::{Change, Error, Failure, Listed, Listing, Problem};

/// The best copy of a list that there is, and why it isn't better.
pub(crate) struct Served<T> {
    pub(crate) snapshot: Option<Snapshot<T>>,
    pub(crate) failure: Option<Failure>,
}

pub(crate) struct Catalogue<T> {
    pub(super) list: List,
    client: Arc<Client>,
    environment: Arc<Environment>,
    cache: Option<CatalogueCache>,
    pub(super) marker: Option<Arc<dyn Marker<T>>>,
    state: Mutex<State<T>>,
    loading: async_lock::Mutex<()>,
    renewing: async_lock::Mutex<()>,
}

struct State<T> {
    /// The account whose saved record has been loaded.
    account: Option<Vec<u8>>,
    snapshot: Option<Snapshot<T>>,
    recent_failure: Option<RecentFailure>,
    saved_at: Option<Duration>,
    last_attempt: Option<Attempt>,
    /// Someone was given an old copy, or none, and is to be told when a renewal changes it.
    was_served_stale: bool,
}

struct Attempt {
    ended: Moment,
    failure: Option<Failure>,
}

impl<T> State<T> {
    fn new(account: Option<Vec<u8>>, saved: Saved<T>) -> Self {
        Self {
            account,
            snapshot: saved.snapshot,
            recent_failure: saved.recent_failure,
            saved_at: None,
            last_attempt: None,
            was_served_stale: false,
        }
    }
}

impl<T: Listed> Catalogue<T> {
    pub(super) fn new(
        list: List,
        client: &Arc<Client>,
        environment: &Arc<Environment>,
        cache: Option<CatalogueCache>,
    ) -> Self {
        Self {
            list,
            client: Arc::clone(client),
            environment: Arc::clone(environment),
            cache,
            marker: None,
            state: Mutex::new(State::new(None, Saved::default())),
            loading: async_lock::Mutex::new(()),
            renewing: async_lock::Mutex::new(()),
        }
    }

    /// The list as `demand` needs it, or `None` if that takes a [renewal](Self::renew).
    pub(super) async fn without_asking(&self, demand: Demand) -> Option<Served<T>> {
        self.load().await;
        self.serve(demand)
    }

    /// Asks the server, unless another request has done so while this one waited for its turn.
    pub(super) async fn renew(&self, demand: Demand) -> Served<T> {
        let _only_one = self.renewing.lock().await;
        if let Some(served) = self.serve(demand) {
            return served;
        }
        let fetch = Snapshot::fetch(&self.client, self.list, demand.hints());
        let must_queue =
            !demand.is_named && self.client.is_process() && self.client.running().is_none();
        let listed =
            if must_queue { self.environment.start_in_turn(fetch).await } else { fetch.await };
        // Listing may have needed a sign-in.
        let account = self.account().await;
        let failure = listed.as_ref().err().cloned();
        let is_worth_saving = match listed {
            Ok(snapshot) => self.take_list(self.mark_fresh(snapshot).await, &account),
            Err(failure) => self.take_failure(failure),
        };
        let saved = self.to_saved(&account);
        if is_worth_saving && let Some(cache) = &self.cache {
            lock(&self.state).saved_at = Some(self.client.context.runtime().now());
            cache.save(self.list, &self.client.context, &account, &saved).await;
        }
        Served { snapshot: saved.snapshot, failure }
    }

    /// The copy in memory, however old.
    pub(super) fn snapshot(&self) -> Option<Snapshot<T>> {
        lock(&self.state).snapshot.clone()
    }

    /// When the copy stops serving a listing of all servers. `None` is never.
    pub(super) fn expires_at(&self) -> Option<SystemTime> {
        let state = lock(&self.state);
        let Some(snapshot) = &state.snapshot else { return Some(SystemTime::UNIX_EPOCH) };
        let lifetime =
            lifetime(snapshot, self.list.topic, &self.client, Demand::of_all(Need::Recent));
        snapshot.listed_at.checked_add(lifetime)
    }

    /// Whether there is a copy, and it is at least this old.
    pub(super) fn is_older_than(&self, age: Duration) -> bool {
        let now = self.now();
        let state = lock(&self.state);
        state.snapshot.as_ref().is_some_and(|snapshot| {
            !is_younger(snapshot.listed_at, age.max(snapshot.ttl.unwrap_or_default()), now)
        })
    }

    pub(crate) fn timed_out_lately(&self) -> bool {
        let now = self.now();
        let state = lock(&self.state);
        matches!(&state.recent_failure, Some(recent_failure @ RecentFailure { cause: Cause::TimedOut, .. }) if recent_failure.is_recent(now))
    }

    pub(super) fn failed_lately(&self) -> bool {
        let now = self.now();
        lock(&self.state)
            .recent_failure
            .as_ref()
            .is_some_and(|recent_failure| recent_failure.is_recent(now))
    }

    /// Whether the copy came from the server as it is running now, which has said nothing of a change.
    pub(super) fn is_of_running_server(&self) -> bool {
        let epoch = self.client.context.epoch(self.list.topic);
        self.client.running().is_some()
            && self.snapshot().is_some_and(|snapshot| snapshot.epoch == Some(epoch))
    }

    /// Records that a renewal took too long to wait for, and gives the note that says so.
    pub(super) async fn count_as_timed_out(&self) -> Failure {
        let recent_failure = RecentFailure { at: self.now(), cause: Cause::TimedOut };
        lock(&self.state).recent_failure = Some(recent_failure.clone());
        let account = self.account().await;
        if let Some(cache) = &self.cache {
            cache.save(self.list, &self.client.context, &account, &self.to_saved(&account)).await;
        }
        recent_failure.note(&self.client)
    }

    /// Has the next renewal announced, if it changes anything.
    pub(super) fn note_served_stale(&self) {
        lock(&self.state).was_served_stale = true;
    }

    /// Makes `item`, which a session has found to be as pinned, the whole list, in memory only.
    pub(super) async fn take_part(&self, item: T) {
        let snapshot = Snapshot::of_one(item, &self.client, self.list);
        self.take_list(snapshot, &self.account().await);
    }

    pub(super) fn reread_saved(&self) {
        if self.cache.is_some() {
            lock(&self.state).account = None;
        }
    }

    fn serve(&self, demand: Demand) -> Option<Served<T>> {
        let state = lock(&self.state);
        let served = |failure| Some(Served { snapshot: state.snapshot.clone(), failure });
        if demand.need == Need::Saved {
            return served(None);
        }
        if let Some(attempt) = &state.last_attempt
            && attempt.ended > demand.since
        {
            let epoch = self.client.context.epoch(self.list.topic);
            let is_current =
                state.snapshot.as_ref().is_some_and(|snapshot| snapshot.epoch == Some(epoch));
            if is_current || attempt.failure.is_some() {
                return served(attempt.failure.clone());
            }
        }
        let now = self.now();
        if !demand.is_named
            && demand.need != Need::Renewed
            && let Some(recent_failure) = &state.recent_failure
            && recent_failure.is_recent(now)
        {
            return served(Some(recent_failure.note(&self.client)));
        }
        let snapshot = state.snapshot.as_ref()?;
        let lifetime = lifetime(snapshot, self.list.topic, &self.client, demand);
        if is_younger(snapshot.listed_at, lifetime, now) { served(None) } else { None }
    }

    /// Keeps a new list that has been marked, and says whether it is worth saving.
    fn take_list(&self, new: Snapshot<T>, account: &[u8]) -> bool {
        let context = &self.client.context;
        let mut state = lock(&self.state);
        let same_as_new = state.snapshot.take().filter(|old| Arc::ptr_eq(&old.items, &new.items));
        // A server whose `ttlMs` is 0 is listed for every search, and that is no reason to write.
        let was_saved_lately =
            state.saved_at.is_some_and(|then| context.runtime().now() <= then + MINUTE);
        let mut is_worth_saving = !was_saved_lately || state.recent_failure.is_some();
        let mut has_changed = true;
        match same_as_new {
            Some(old) => {
                is_worth_saving |= old.epoch != new.epoch || old.pin_check != new.pin_check;
                has_changed = old.declared != new.declared || old.instructions != new.instructions;
            }
            None => is_worth_saving = true,
        }
        state.snapshot = Some(new);
        state.account = Some(account.to_vec());
        state.recent_failure = None;
        state.last_attempt = Some(Attempt { ended: Moment::now(), failure: None });
        let was_served_stale = std::mem::take(&mut state.was_served_stale);
        drop(state);

        // The session saves it again as it ages.
        if self.is_of_tools() && self.client.is_running_in_session() {
            is_worth_saving = has_changed;
        }
        if has_changed {
            self.outdate_roster();
            if was_served_stale {
                context.changes.publish(&Change::List(self.list.topic));
            }
        }
        is_worth_saving
    }

    /// Keeps a failure, and says whether it is worth saving.
    fn take_failure(&self, failure: Failure) -> bool {
        if self.client.context.is_ourselves() {
            self.outdate_roster();
        }
        let recent_failure = RecentFailure::from_failure(&failure, &self.client);
        let mut state = lock(&self.state);
        let is_worth_saving = recent_failure.is_some() || state.recent_failure.is_some();
        state.recent_failure = recent_failure;
        state.last_attempt = Some(Attempt { ended: Moment::now(), failure: Some(failure) });
        is_worth_saving
    }

    /// What is known under `account`. A list that another account was given is left out.
    fn to_saved(&self, account: &[u8]) -> Saved<T> {
        let state = lock(&self.state);
        let mut saved = Saved {
            era: self.client.era(),
            recent_failure: state.recent_failure.clone(),
            snapshot: None,
        };
        if state.account.as_deref() == Some(account) {
            saved.snapshot = state.snapshot.clone();
        }
        saved
    }

    /// Reads the saved record, on first use and whenever the account has changed.
    async fn load(&self) {
        let account = self.account().await;
        let _only_one = self.loading.lock().await;
        if lock(&self.state).account.as_ref() == Some(&account) {
            return;
        }
        let saved = match &self.cache {
            Some(cache) => cache.load(self.list, &self.client.context, &account).await,
            None => None,
        };
        let mut saved = saved.unwrap_or_default();
        let has_just_passed = self.mark_saved(&mut saved.snapshot).await;
        if saved.era.is_some() && self.client.latest().is_none() {
            self.client.expect_era(saved.era);
        }
        {
            let mut state = lock(&self.state);
            if let (Some(old), Some(new)) = (&state.snapshot, &mut saved.snapshot)
                && old.has_same_items_as(new)
                && old.pin_check == new.pin_check
                && (self.marker.is_none() || new.pin_check == PinCheck::Passed)
            {
                new.items = Arc::clone(&old.items);
            }
            // A caller can be served without this list before it is first loaded.
            let was_served_stale = state.was_served_stale;
            *state = State { was_served_stale, ..State::new(Some(account), saved) };
        }
        self.outdate_roster();
        if has_just_passed {
            self.save_as_passed().await;
        }
    }

    /// A roster holds only the lists of tools.
    fn outdate_roster(&self) {
        if self.is_of_tools() {
            self.environment.note_new_list();
        }
        if self.awaits_pin() {
            self.environment.note_unreviewed();
        }
    }

    fn is_of_tools(&self) -> bool {
        self.list.method == List::TOOLS.method
    }

    async fn account(&self) -> Vec<u8> {
        match self.client.auth() {
            Some(auth) => auth.account().await,
            None => Vec::new(),
        }
    }

    fn now(&self) -> SystemTime {
        self.client.context.runtime().wall_time()
    }
}

impl<T> Listing<T> {
    /// Records how `server` fared, and gives its list if there is one.
    pub(crate) fn note_served<U>(
        &mut self,
        server: &str,
        served: Result<Served<U>, Error>,
    ) -> Option<Snapshot<U>> {
        match served {
            Err(error) => self.problems.push(Problem::Unavailable(error)),
            Ok(Served { snapshot: None, failure: Some(failure) }) => {
                self.problems.push(Problem::Unavailable(failure.into()));
            }
            Ok(Served { snapshot: None, failure: None }) => self.note_answer(server, &[]),
            Ok(Served { snapshot: Some(snapshot), failure }) => {
                if let Some(failure) = failure {
                    self.problems.push(Problem::Stale(failure.into()));
                }
                self.note_answer(server, &snapshot.warnings);
                return Some(snapshot);
            }
        }
        None
    }
}
