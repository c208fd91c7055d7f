//! Every server's tools at one moment, with the flat names and the index that belong to them.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use async_lock::OnceCell;
use futures::future::join_all;

use super::catalogue::{Moment, Need};
use super::{Listing, Toolkit, Upstream, flat_names};
use crate::base::sync::lock;
use crate::model::{Error, ToolDefinition};
use crate::ports::Index;

type Tools = Option<Arc<[ToolDefinition]>>;

#[derive(Default)]
pub(crate) struct Snapshot {
    /// Each server's list before policy, in the toolkit's order.
    lists: Vec<Tools>,
    /// What may be used. A position in the index is a position here.
    pub(crate) permitted: Vec<ToolDefinition>,
    pub(crate) index: OnceCell<Arc<dyn Index>>,
    by_flat_name: OnceLock<HashMap<String, ToolDefinition>>,
}

impl Snapshot {
    /// Denied tools too.
    pub(crate) fn all(&self) -> impl Iterator<Item = &ToolDefinition> {
        self.lists.iter().flatten().flat_map(|tools| tools.iter())
    }

    /// Denied tools have flat names too, so that a change of policy renames nothing.
    pub(crate) fn by_flat_name(&self) -> &HashMap<String, ToolDefinition> {
        self.by_flat_name.get_or_init(|| {
            let names: Vec<_> = self.all().map(|tool| (tool.server(), tool.name())).collect();
            flat_names(&names).into_iter().zip(self.all().cloned()).collect()
        })
    }

    fn is_made_of(&self, lists: &[Tools]) -> bool {
        let identity = |tools: &Tools| tools.as_ref().map(|tools| Arc::as_ptr(tools).cast::<()>());
        self.lists.iter().map(identity).eq(lists.iter().map(identity))
    }
}

impl Toolkit {
    /// Brings `only` one server, or all, up to `need`, side by side. The others give what is at hand.
    ///
    /// The listing has no items: it says how the servers that were asked for fared.
    pub(crate) async fn snapshot(
        &self,
        only: Option<&Arc<Upstream>>,
        need: Need,
        asked: Moment,
    ) -> Result<(Arc<Snapshot>, Listing<()>), Error> {
        let is_asked = |upstream: &Upstream| match only {
            Some(only) => only.label == upstream.label,
            None => !upstream.hidden && !upstream.disabled,
        };
        let upstreams = &self.0.upstreams;
        let each = upstreams.iter().map(|upstream| {
            upstream.tools(if is_asked(upstream) { need } else { Need::AtHand }, asked)
        });
        let (mut lists, mut listing) = (Vec::new(), Listing::default());
        for (upstream, served) in upstreams.iter().zip(join_all(each).await) {
            lists.push(
                served
                    .as_ref()
                    .ok()
                    .and_then(|served| Some(Arc::clone(&served.copy.as_ref()?.items))),
            );
            if is_asked(upstream) {
                listing.take_in(&upstream.label, served);
            }
        }
        let listing = listing.or_failure_if(only.is_some())?;

        let mut latest = lock(&self.0.snapshot);
        if !latest.is_made_of(&lists) {
            let permitted = (upstreams.iter().zip(&lists))
                .flat_map(|(upstream, tools)| {
                    tools
                        .iter()
                        .flat_map(|tools| tools.iter())
                        .filter(|tool| upstream.permits(tool))
                })
                .cloned()
                .collect();
            *latest = Arc::new(Snapshot { lists, permitted, ..Snapshot::default() });
        }
        Ok((Arc::clone(&latest), listing))
    }
}
