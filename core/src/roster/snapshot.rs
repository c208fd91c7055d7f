//! One listing of a server's tools, or of anything else that it lists.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::client::{Client, List, ListHints, Pages};
use crate::model::{Failure, Listed, PinStatus, ToolDefinition};

/// A list as its server gave it, before policy. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct Snapshot<T> {
    /// The same `Arc` for as long as the items are the same, which spares rebuilding the index.
    pub(crate) items: Arc<[T]>,
    pub(crate) warnings: Arc<[String]>,
    /// The server's capabilities, so that it isn't started to list what it doesn't have.
    pub(super) declared: Arc<[String]>,
    /// The server's `instructions`, which are kept only with its tools.
    pub(crate) instructions: Option<Arc<str>>,
    pub(super) listed_at: SystemTime,
    pub(crate) ttl: Option<Duration>,
    /// The client's epoch when it was listed. One that was read from the store has none.
    pub(super) epoch: Option<u64>,
    pub(super) pin_check: PinCheck,
}

/// What came of comparing a list of tools with its server's pin.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum PinCheck {
    NotMade,
    /// None of its tools needs a review.
    Passed,
    /// Some do, by the pin that has this digest.
    Failed(Arc<str>),
    /// Some do, but the pin is of a later list. So this one is listed again, and never offered for review.
    Outdated,
}

impl<T: Listed> Snapshot<T> {
    pub(super) async fn fetch(
        client: &Client,
        list: List,
        hints: ListHints,
    ) -> Result<Self, Failure> {
        let connection = client.connect().await?;
        // Read before listing, so that a change in mid-listing makes this list stale.
        let epoch = client.context.epoch(list.topic);
        let mut pages: Pages<T> = client.list_for(list, hints).await?;
        if client.is_http() && connection.version.is_modern() {
            for item in std::mem::take(&mut pages.items) {
                match item.unfit_for_headers() {
                    None => pages.items.push(item),
                    Some(why) => {
                        let warning = format!("`{}` is skipped: {why}", item.identity());
                        pages.warn(client.context.quote(&warning));
                    }
                }
            }
        }
        let is_of_tools = list.method == List::TOOLS.method;
        Ok(Self {
            instructions: if is_of_tools { connection.instructions.clone() } else { None },
            items: pages.items.into(),
            warnings: pages.warnings.into(),
            declared: connection.capabilities.iter().map(|name| (*name).to_owned()).collect(),
            listed_at: client.context.runtime().wall_time(),
            ttl: pages.ttl,
            epoch: Some(epoch),
            pin_check: PinCheck::NotMade,
        })
    }

    pub(super) fn of_one(item: T, client: &Client, list: List) -> Self {
        Self {
            items: Arc::new([item]),
            warnings: Arc::default(),
            declared: Arc::new([list.capability.to_owned()]),
            instructions: None,
            listed_at: client.context.runtime().wall_time(),
            ttl: None,
            epoch: Some(client.context.epoch(list.topic)),
            pin_check: PinCheck::Passed,
        }
    }

    pub(crate) fn declares(&self, capability: &str) -> bool {
        self.declared.iter().any(|declared| declared == capability)
    }

    pub(super) fn has_same_items_as(&self, other: &Self) -> bool {
        let ours = self.items.iter().map(|item| item.as_sent().get());
        ours.eq(other.items.iter().map(|item| item.as_sent().get()))
    }
}

impl Snapshot<ToolDefinition> {
    /// The same list, with each tool's `status`. It keeps its `Arc` if they have those already.
    pub(super) fn marked(
        &self,
        pin_check: PinCheck,
        status: impl Fn(&ToolDefinition) -> PinStatus,
    ) -> Self {
        let mut marked = Self { pin_check, ..self.clone() };
        if self.items.iter().any(|tool| tool.pin_status() != status(tool)) {
            marked.items =
                self.items.iter().map(|tool| tool.with_pin_status(status(tool))).collect();
        }
        marked
    }
}
