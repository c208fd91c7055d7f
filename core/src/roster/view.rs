//! The part of a roster that one caller's grants cover.

use std::sync::Arc;

use super::{Roster, Upstream};
use crate::base::sync::lock;
use crate::client::List;
use crate::model::{Caller, ToolDefinition};

/// A roster keeps the views of this many different sets of grants.
const MAX_VIEWS: usize = 256;

/// What a caller may be granted on a server, besides its tools.
#[derive(Clone, Copy)]
pub(crate) enum Permission {
    Resources,
    Prompts,
    Skills,
}

impl Upstream {
    pub(crate) fn grants(&self, caller: &Caller, permission: Permission) -> bool {
        let kind = match permission {
            Permission::Resources => "resources",
            Permission::Prompts => "prompts",
            Permission::Skills => "skills",
        };
        caller.holds_everything() || caller.holds(&format!("{kind}/{}", self.label))
    }

    /// Whether `caller` may read any of its resources. A skill's files are resources too.
    pub(crate) fn grants_reading(&self, caller: &Caller) -> bool {
        self.grants(caller, Permission::Resources) || self.grants(caller, Permission::Skills)
    }

    pub(crate) fn grants_tool(&self, caller: &Caller, tool: &ToolDefinition) -> bool {
        caller.may_reach(tool) && self.grants_name(caller, tool.name())
    }

    /// Whether `caller` is granted a tool of this name, provided that it is read-only.
    pub(crate) fn grants_name(&self, caller: &Caller, tool: &str) -> bool {
        if caller.holds_everything() {
            return true;
        }
        match self.spec.own.as_ref().and_then(|server| server.own_permission(tool)) {
            Some(permission) => caller.holds(&permission),
            None => caller.holds(&["tools/", &self.label, "/", tool].concat()),
        }
    }

    /// Whether `caller` could be granted any of its tools. A tool in this process may name any permission.
    pub(crate) fn may_grant_tools(&self, caller: &Caller) -> bool {
        caller.holds_everything()
            || self.spec.own.is_some()
            || caller.may_hold_under(&format!("tools/{}/", self.label))
    }
}

/// All that a view depends on in its caller.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct ViewKey {
    grants: Vec<String>,
    is_read_only: bool,
}

/// It is worked out once for each roster, so that no request has to go through all the servers.
#[derive(Default)]
pub(crate) struct View {
    /// For each of the roster's permitted tools, whether it is granted, and one that a model may see.
    pub(super) is_granted: Vec<bool>,
    /// For each server, whether it may have tools for the caller.
    may_have_tools: Vec<bool>,
    /// The servers that may have tools for the caller, and whose tools aren't known.
    pub(crate) unlisted: Vec<Arc<Upstream>>,
    /// The servers to tell a model of: those with a tool for the caller, and the unlisted ones.
    pub(crate) searchable: Vec<Arc<Upstream>>,
    /// The servers whose skills the caller may use, and that may have some.
    pub(crate) with_skills: Vec<Arc<Upstream>>,
}

impl View {
    fn new(roster: &Roster, caller: &Caller) -> Self {
        let mut view = Self::default();
        let mut permitted = roster.permitted().iter().peekable();
        for upstream in roster.servers.all() {
            let mut has_tool = false;
            while let Some(tool) = permitted.next_if(|tool| tool.server() == &*upstream.label) {
                let is_granted = upstream.grants_tool(caller, tool) && tool.is_for_models();
                view.is_granted.push(is_granted);
                has_tool |= is_granted;
            }
            let may_have_tools = upstream.is_served() && upstream.may_grant_tools(caller);
            view.may_have_tools.push(may_have_tools);

            let list = roster.list_of(upstream);
            let is_unlisted = may_have_tools && list.is_none() && !upstream.is_local();
            if is_unlisted {
                view.unlisted.push(Arc::clone(upstream));
            }
            if is_unlisted || has_tool {
                view.searchable.push(Arc::clone(upstream));
            }
            let may_have_skills = list.is_none_or(|list| list.declares(List::SKILLS.capability));
            if upstream.is_served()
                && may_have_skills
                && upstream.grants(caller, Permission::Skills)
            {
                view.with_skills.push(Arc::clone(upstream));
            }
        }
        view
    }

    pub(crate) fn may_have_tools_on(&self, upstream: &Upstream) -> bool {
        self.may_have_tools.get(upstream.position) == Some(&true)
    }
}

impl Roster {
    pub(crate) fn view(&self, caller: &Caller) -> Arc<View> {
        let key = ViewKey { grants: caller.grants(), is_read_only: caller.is_read_only() };
        if let Some(view) = lock(&self.views).get(&key) {
            return Arc::clone(view);
        }
        let view = Arc::new(View::new(self, caller));
        let mut views = lock(&self.views);
        if views.len() >= MAX_VIEWS {
            views.clear();
        }
        views.insert(key, Arc::clone(&view));
        view
    }

    /// The tools that `caller` may use, in catalogue order.
    pub(crate) fn usable_by(&self, caller: &Caller) -> Vec<&ToolDefinition> {
        let view = self.view(caller);
        let tools = self.permitted().iter().zip(&view.is_granted);
        tools.filter(|(_, is_granted)| **is_granted).map(|(tool, _)| tool).collect()
    }
}
