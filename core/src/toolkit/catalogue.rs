//! One server's tools: which copy serves, and when to ask the server again.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use super::saved::{Record, SavedList, Shelf};
use crate::client::{Client, List, Pages};
use crate::failure::{Failure, FailureKind, Phase};
use crate::model::{Listed, ToolDefinition};
use crate::task::lock;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// How long a running server's list serves when it gives no `ttlMs` and announces no changes, and
/// the least that it serves calls: listing before each call would double the cost of all of them.
const SHORT_WHILE: Duration = Duration::from_secs(60);
/// How long a server that timed out is left alone, so that it doesn't hold up every search.
const REST: Duration = Duration::from_secs(5 * 60);

/// A point in this process's order of events. Work that ended after a caller began serves that caller.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment(u64);

impl Moment {
    pub(super) fn now() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// How current a list must be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    /// Whatever is in memory or saved. The server is not contacted.
    AtHand,
    /// A saved copy will do, if the server isn't running.
    Recent,
    /// From the running server, since a call is about to go to it.
    Running,
    /// Listed just now.
    Renewed,
}

/// A list of tools, before policy.
#[derive(Clone)]
pub(super) struct ToolList {
    /// The same `Arc` for as long as the tools are the same, which spares rebuilding the index.
    pub(super) tools: Arc<[ToolDefinition]>,
    pub(super) warnings: Arc<[String]>,
    listed_at: SystemTime,
    ttl: Option<Duration>,
    /// The client's tools epoch when this process listed it.
    epoch: Option<u64>,
}

/// The best copy that there is, and why it isn't better.
#[derive(Default)]
pub(super) struct Served {
    pub(super) copy: Option<ToolList>,
    pub(super) failure: Option<Failure>,
}

#[derive(Default)]
struct State {
    /// The account whose saved record has been loaded.
    account: Option<Vec<u8>>,
    copy: Option<ToolList>,
    timed_out_at: Option<SystemTime>,
    saved_at: Option<Duration>,
    last_attempt: Option<(Moment, Option<Failure>)>,
}

pub(super) struct Catalogue {
    shelf: Option<Shelf>,
    state: Mutex<State>,
    loading: async_lock::Mutex<()>,
    renewing: async_lock::Mutex<()>,
}

impl Catalogue {
    pub(super) fn new(shelf: Option<Shelf>) -> Self {
        Self {
            shelf,
            state: Mutex::default(),
            loading: async_lock::Mutex::new(()),
            renewing: async_lock::Mutex::new(()),
        }
    }

    pub(super) async fn get(&self, client: &Client, need: Need, asked: Moment) -> Served {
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

    /// `None` if the server has to be asked.
    fn serve(&self, client: &Client, need: Need, asked: Moment) -> Option<Served> {
        let state = lock(&self.state);
        let served = |failure| Some(Served { copy: state.copy.clone(), failure });
        let now = client.context.runtime().wall_time();
        // A time in the future is as good as none.
        let younger =
            |then: SystemTime, age| now.duration_since(then).is_ok_and(|actual| actual < age);
        let epoch = client.context.tools_epoch();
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
                let is_watched = connection.announces_tool_changes() && client.context.watch;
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

    async fn renew(&self, client: &Client) -> Served {
        let listed = list(client).await;
        let account = account(client).await;
        let runtime = client.context.runtime();
        let (served, record) = {
            let mut state = lock(&self.state);
            let failure = listed.as_ref().err().cloned();
            let timed_out =
                failure.as_ref().is_some_and(|failure| failure.kind() == FailureKind::Timeout);
            let mut worth_saving = timed_out || state.timed_out_at.is_some();
            if let Ok(mut copy) = listed {
                match state.copy.take().filter(|old| same_tools(&old.tools, &copy.tools)) {
                    Some(old) if old.epoch == copy.epoch => {
                        worth_saving |=
                            state.saved_at.is_none_or(|then| runtime.now() > then + SHORT_WHILE);
                        copy.tools = old.tools;
                    }
                    Some(old) => (worth_saving, copy.tools) = (true, old.tools),
                    None => worth_saving = true,
                }
                (state.copy, state.account) = (Some(copy), Some(account));
            }
            state.timed_out_at = timed_out.then(|| runtime.wall_time());
            state.last_attempt = Some((Moment::now(), failure.clone()));
            let record = (worth_saving && self.shelf.is_some()).then(|| {
                state.saved_at = Some(runtime.now());
                (state.account.clone().unwrap_or_default(), state.to_record(client))
            });
            (Served { copy: state.copy.clone(), failure }, record)
        };
        if let Some((shelf, (account, record))) = self.shelf.as_ref().zip(record) {
            shelf.save(client, &account, &record).await;
        }
        served
    }

    /// Reads the saved record, on first use and whenever the account has changed.
    async fn load(&self, client: &Client) {
        let account = account(client).await;
        let _only_one = self.loading.lock().await;
        if lock(&self.state).account.as_ref() == Some(&account) {
            return;
        }
        let record = match &self.shelf {
            Some(shelf) => shelf.load(client, &account).await.unwrap_or_default(),
            None => Record::default(),
        };
        if record.era.is_some() {
            client.expect_era(record.era);
        }
        *lock(&self.state) =
            State { account: Some(account), ..State::from_record(record, &client.context.label) };
    }
}

async fn account(client: &Client) -> Vec<u8> {
    match client.auth() {
        Some(auth) => auth.account().await,
        None => Vec::new(),
    }
}

async fn list(client: &Client) -> Result<ToolList, Failure> {
    let connection = client.connect().await?;
    // Read before listing, so that a change in mid-listing makes this copy stale.
    let epoch = client.context.tools_epoch();
    let mut pages: Pages<ToolDefinition> = client.list(List::TOOLS).await?;
    if client.is_http() && connection.version.is_modern() {
        for tool in std::mem::take(&mut pages.items) {
            match tool.param_headers() {
                Ok(_) => pages.items.push(tool),
                Err(error) => pages
                    .warn(client.context.quote(&format!("`{}` is skipped: {error}", tool.name()))),
            }
        }
    }
    Ok(ToolList {
        tools: pages.items.into(),
        warnings: pages.warnings.into(),
        listed_at: client.context.runtime().wall_time(),
        ttl: pages.ttl,
        epoch: Some(epoch),
    })
}

fn same_tools(old: &[ToolDefinition], new: &[ToolDefinition]) -> bool {
    old.iter().map(|tool| tool.raw().get()).eq(new.iter().map(|tool| tool.raw().get()))
}

impl State {
    fn to_record(&self, client: &Client) -> Record {
        let millis = |time: Duration| u64::try_from(time.as_millis()).unwrap_or(u64::MAX);
        let stamp = |time: SystemTime| {
            millis(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
        };
        Record {
            era: client.era(),
            timed_out_at: self.timed_out_at.map(stamp),
            list: self.copy.as_ref().map(|copy| SavedList {
                listed_at: stamp(copy.listed_at),
                ttl_ms: copy.ttl.map(millis),
                warnings: copy.warnings.to_vec(),
                tools: copy.tools.iter().map(|tool| tool.raw().to_owned()).collect(),
            }),
        }
    }

    fn from_record(record: Record, label: &Arc<str>) -> Self {
        let time = |millis| SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(millis));
        let copy = |list: SavedList| {
            Some(ToolList {
                tools: list
                    .tools
                    .iter()
                    .filter_map(|raw| ToolDefinition::read(label, raw).ok())
                    .collect(),
                warnings: list.warnings.into(),
                listed_at: time(list.listed_at)?,
                ttl: list.ttl_ms.map(Duration::from_millis),
                epoch: None,
            })
        };
        Self {
            copy: record.list.and_then(copy),
            timed_out_at: record.timed_out_at.and_then(time),
            ..Self::default()
        }
    }
}
