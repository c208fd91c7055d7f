//! One server under one config: its names, what the policy says of it, and the way to it.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::environment::Environment;
use super::flat_names::flat_prefix;
use super::spec::Withheld;
use super::{Demand, Instance, Served, ServerSpec};
use crate::base::sync::lock;
use crate::base::text::one_line;
use crate::client::{Address, ServerLog, Settings};
use crate::model::{Access, Caller, Error, PinStatus, Policy, ToolDefinition};

pub(crate) struct Upstream {
    pub(crate) label: Arc<str>,
    pub(crate) spec: Arc<ServerSpec>,
    /// Its place among the config's servers.
    pub(crate) position: usize,
    /// The policy denies all of it.
    pub(super) is_hidden: bool,
    policy: Arc<Policy>,
    settings: Settings,
    /// Or why it may not be used.
    instances: Result<Arc<Instances>, Error>,
}

pub(super) struct Instances {
    address: Address,
    environment: Arc<Environment>,
    shared: Arc<Instance>,
    /// Each caller's own, by identity, if the server is isolated.
    isolated: Mutex<HashMap<String, Arc<Instance>>>,
}

/// What an [`Upstream`] is made from.
pub(super) struct Parts<'a> {
    pub(super) spec: ServerSpec,
    pub(super) label: Arc<str>,
    pub(super) position: usize,
    pub(super) policy: &'a Arc<Policy>,
    /// The config's own, before the entry overrides any.
    pub(super) settings: &'a Settings,
    /// The server that had this label under the last config.
    pub(super) previous: Option<&'a Upstream>,
}

impl Upstream {
    pub(super) fn new(parts: Parts<'_>, environment: &Arc<Environment>) -> Self {
        let Parts { spec, label, position, policy, settings, previous } = parts;
        let spec = Arc::new(spec);
        let settings = settings_for(&spec, settings);
        let is_hidden = policy.hides(&label)
            || policy.hides(&spec.name)
            || spec.aliases.iter().any(|alias| policy.hides(alias));
        let instances = usable_address(&spec, &label, is_hidden).map(|address| {
            if let Some(previous) = previous
                && let Ok(kept) = &previous.instances
                && previous.spec.runs_like(&spec)
            {
                return Arc::clone(kept);
            }
            Arc::new(Instances {
                shared: Instance::new(
                    &spec,
                    address,
                    &label,
                    settings.clone(),
                    ServerLog::default(),
                    None,
                    environment,
                ),
                address: address.clone(),
                environment: Arc::clone(environment),
                isolated: Mutex::default(),
            })
        });
        let upstream = Self {
            label,
            spec,
            position,
            is_hidden,
            policy: Arc::clone(policy),
            settings,
            instances,
        };
        for instance in upstream.instances() {
            instance.client.context.apply(upstream.settings.clone());
        }
        upstream
    }

    /// The instance that all callers share. This and [`Self::instance_for`] are the only ways to
    /// the server, so nothing reaches one that is denied or disabled.
    pub(crate) fn shared(&self) -> Result<&Arc<Instance>, Error> {
        match &self.instances {
            Ok(instances) => Ok(&instances.shared),
            Err(error) => Err(error.clone()),
        }
    }

    /// The instance that `caller`'s requests go to.
    pub(crate) fn instance_for(&self, caller: &Caller) -> Result<Arc<Instance>, Error> {
        let instances = self.instances.as_ref().map_err(Error::clone)?;
        if !self.is_isolated() {
            return Ok(Arc::clone(&instances.shared));
        }
        let Instances { address, environment, shared, isolated } = &**instances;
        let new = || {
            let log = shared.client.context.log.clone();
            let settings = self.settings.clone();
            Instance::new(
                &self.spec,
                address,
                &self.label,
                settings,
                log,
                Some(caller),
                environment,
            )
        };
        Ok(Arc::clone(lock(isolated).entry(caller.identity().to_owned()).or_insert_with(new)))
    }

    /// Only a gateway has several callers to keep apart.
    pub(crate) fn is_isolated(&self) -> bool {
        self.spec.serving.isolate
            && self.instances.as_ref().is_ok_and(|instances| instances.environment.setup.is_gateway)
    }

    pub(crate) fn instances(&self) -> Vec<Arc<Instance>> {
        let Ok(instances) = &self.instances else { return Vec::new() };
        let mut all = vec![Arc::clone(&instances.shared)];
        all.extend(lock(&instances.isolated).values().cloned());
        all
    }

    /// Lets go of each caller's own instance that has stopped, and has not been used for `time`.
    pub(super) fn forget_absent_callers(&self, time: Duration) {
        let Ok(instances) = &self.instances else { return };
        lock(&instances.isolated).retain(|_, instance| {
            let is_held = Arc::strong_count(instance) > 1;
            let is_recent = instance.client.context.idle_for().is_none_or(|idle| idle < time);
            is_held || is_recent || instance.client.running().is_some()
        });
    }

    /// Whether it goes on with the processes and connections of `previous`.
    pub(super) fn continues(&self, previous: &Self) -> bool {
        matches!((&self.instances, &previous.instances), (Ok(ours), Ok(theirs)) if Arc::ptr_eq(ours, theirs))
    }

    /// Its shared list of tools, as current as `demand` needs.
    pub(crate) async fn tools(&self, demand: Demand) -> Result<Served<ToolDefinition>, Error> {
        Ok(self.shared()?.tools(demand).await)
    }

    /// Whether it belongs in listings. An entry that is broken does, so that it is reported.
    pub(crate) fn is_enabled(&self) -> bool {
        !self.is_hidden && !self.is_switched_off()
    }

    /// Whether a gateway's callers can see it, given the grants.
    pub(crate) fn is_served(&self) -> bool {
        self.is_enabled() && !self.is_ourselves()
    }

    pub(crate) fn is_switched_off(&self) -> bool {
        self.spec.disabled || self.spec.withheld.is_some()
    }

    pub(super) fn is_remote(&self) -> bool {
        matches!(self.spec.endpoint, Ok(Address::Http(_)))
    }

    /// It stands for the folders of local skills, and is no server to its user.
    pub(crate) fn is_local(&self) -> bool {
        *self.label == *ServerSpec::LOCAL
    }

    /// It has turned out to be a gateway with this very config.
    pub(crate) fn is_ourselves(&self) -> bool {
        self.instances
            .as_ref()
            .is_ok_and(|instances| instances.shared.client.context.is_ourselves())
    }

    /// Whether one of its tools could have this flat name.
    pub(crate) fn may_have_flat_name(&self, name: &str) -> bool {
        name.starts_with(&flat_prefix(&self.label))
    }

    /// Whether one of its tools could have the same flat name as one of `other`'s.
    pub(crate) fn may_share_flat_names_with(&self, other: &Self) -> bool {
        self.may_have_flat_name(&flat_prefix(&other.label))
            || other.may_have_flat_name(&flat_prefix(&self.label))
    }

    /// Whether the policy lets `tool` be used at all, with or without approval.
    pub(crate) fn permits(&self, tool: &ToolDefinition) -> bool {
        self.access_to(tool) != Access::Deny
    }

    pub(crate) fn access_to(&self, tool: &ToolDefinition) -> Access {
        if tool.needs_review() && self.denies_changed() {
            return Access::Deny;
        }
        self.access(tool.name(), tool.is_read_only_for_policy())
    }

    pub(crate) fn denies_changed(&self) -> bool {
        self.policy.denies_changed() || self.spec.filter.denies_changed()
    }

    /// Why the policy doesn't [permit](Self::permits) `tool`.
    pub(crate) fn refusal_of(&self, tool: &ToolDefinition) -> Error {
        if self.access(tool.name(), tool.is_read_only()) == Access::Deny {
            return self.denied(tool.name());
        }
        if tool.pin_status() == PinStatus::Unknown {
            return io::Error::other(format!("the pin of {} can't be read", self.label)).into();
        }
        Error::Unreviewed { server: self.label.to_string(), name: tool.full_name() }
    }

    /// What the policy says by the name and the mark alone.
    pub(crate) fn access(&self, tool: &str, read_only: bool) -> Access {
        if self.policy.is_open() && self.spec.filter.is_open() {
            return Access::Allow;
        }
        let by_label = [&self.label, "/", tool].concat();
        let by_name = [&self.spec.name, "/", tool].concat();
        let mut access = self.policy.access_by_any_of(&[&by_label, &by_name], read_only);
        for alias in &self.spec.aliases {
            // Taken as read-only, a tool meets only `deny` and `ask`, so an alias never loosens.
            access = access.max(self.policy.access(&format!("{alias}/{tool}"), true));
        }
        access.max(self.spec.filter.access(tool, read_only))
    }

    pub(crate) fn denied(&self, tool: &str) -> Error {
        Error::Denied { server: self.label.to_string(), name: format!("{}/{tool}", self.label) }
    }
}

/// `settings`, with the times that the entry sets for itself.
fn settings_for(spec: &ServerSpec, settings: &Settings) -> Settings {
    let mut limits = (*settings.limits).clone();
    if let Some(timeout) = spec.timeout {
        limits.timeout = timeout;
        // The entry's `timeout` is for its tool calls too.
        limits.call_timeout = None;
    }
    limits.start_timeout = spec.start_timeout.unwrap_or(limits.start_timeout);
    limits.idle_timeout = spec.idle_timeout.unwrap_or(limits.idle_timeout);
    Settings { limits: Arc::new(limits), signature: Arc::clone(&settings.signature) }
}

/// Where the server is, or why it may not be used.
fn usable_address<'a>(
    spec: &'a ServerSpec,
    label: &str,
    is_hidden: bool,
) -> Result<&'a Address, Error> {
    let server = label.to_owned();
    if is_hidden {
        return Err(Error::Denied { name: server.clone(), server });
    }
    if spec.disabled {
        return Err(Error::Disabled { server });
    }
    if spec.withheld == Some(Withheld::Untrusted) {
        return Err(Error::Untrusted { server });
    }
    spec.endpoint.as_ref().map_err(|reason| {
        let reason = match &spec.source {
            Some(source) => format!("{reason} (in {source})"),
            None => reason.clone(),
        };
        Error::Config { server, reason: one_line(&reason, 1000) }
    })
}
