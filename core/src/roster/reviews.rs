//! Telling of the tools that need a review, and taking up what has been accepted.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::join_all;

use super::{Registry, Upstream};
use crate::model::{Access, PinStatus, Problem};

/// How often a long-lived process reads the pins that its lists differ from.
const PIN_CHECK: Duration = Duration::from_secs(1);

impl Upstream {
    /// Names the tools that need a review, but for those that the policy denies anyway.
    pub(crate) fn unreviewed(&self) -> Option<Problem> {
        let catalogue = &self.shared().ok()?.tools;
        if !catalogue.awaits_pin() {
            return None;
        }
        let mut tools = Vec::new();
        let mut are_hidden = true;
        let server = self.label.to_string();
        for tool in catalogue.snapshot()?.items.iter().filter(|tool| tool.needs_review()) {
            if self.access(tool.name(), tool.is_read_only()) == Access::Deny {
                continue;
            }
            if tool.pin_status() != PinStatus::Unknown {
                tools.push(tool.name().to_owned());
                are_hidden &= !self.permits(tool);
            } else if !self.permits(tool) {
                let warning = "its pin can't be read from the store, so the policy hides its tools";
                return Some(Problem::Skipped { server, warning: warning.to_owned() });
            }
        }
        if tools.is_empty() {
            return None;
        }
        Some(Problem::Unreviewed { server, tools, are_hidden })
    }
}

impl Registry {
    /// Follows the pins for as long as there is a `registry`. It sleeps while all lists match theirs.
    pub(super) async fn follow_pins(registry: Weak<Self>) {
        let Some(arrivals) = registry.upgrade().map(|it| it.environment.unreviewed_lists()) else {
            return;
        };
        let mut warnings = HashMap::new();
        while arrivals.recv().await.is_ok() {
            while let Some(registry) = registry.upgrade() {
                let mut instances = registry.instances();
                instances.retain(|instance| instance.tools.awaits_pin());
                if registry.adapters().is_gateway {
                    warnings = registry.warn_of_unreviewed(&warnings);
                }
                if instances.is_empty() {
                    break;
                }
                let timer = registry.runtime().sleep(PIN_CHECK);
                drop(registry);
                timer.await;
                join_all(instances.iter().map(|instance| instance.follow_pin())).await;
            }
        }
    }

    /// Logs each server's warning unless it was `given` last time, and gives them all.
    fn warn_of_unreviewed(&self, given: &HashMap<Arc<str>, String>) -> HashMap<Arc<str>, String> {
        let mut warnings = HashMap::new();
        for upstream in self.roster().servers.enabled() {
            let Some(problem) = upstream.unreviewed() else { continue };
            let warning = problem.to_string();
            if given.get(&upstream.label) != Some(&warning) {
                tracing::warn!("{warning}");
            }
            warnings.insert(Arc::clone(&upstream.label), warning);
        }
        warnings
    }
}
