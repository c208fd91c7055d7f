//! The servers of one config, and finding one by name.

use std::collections::HashMap;
use std::sync::Arc;

use super::environment::Environment;
use super::labels::{ServerName, labels};
use super::upstream::Parts;
use super::{Configuration, Upstream};
use crate::base::limits::Limits;
use crate::base::spelling::near_misses;
use crate::client::Settings;
use crate::model::Error;

pub(crate) struct Servers {
    /// In catalogue order.
    pub(super) all: Vec<Arc<Upstream>>,
    /// By label, and by the name in the config where that is no label.
    by_name: HashMap<String, Arc<Upstream>>,
    pub(crate) limits: Arc<Limits>,
    /// A digest of the entries, by which a gateway knows itself among them.
    pub(crate) signature: Arc<str>,
    /// Some entry says `tool_search = true`.
    pub(crate) any_wants_search: bool,
}

impl Servers {
    /// Takes over each of the `previous` servers whose entry is unchanged.
    pub(super) fn new(
        configuration: Configuration,
        previous: Option<&Self>,
        environment: &Arc<Environment>,
    ) -> Self {
        let signature = configuration.signature();
        let Configuration { servers: specs, policy, limits } = configuration;
        let policy = Arc::new(policy);
        let settings = Settings { limits: Arc::new(limits), signature };
        let names: Vec<_> = specs
            .iter()
            .map(|spec| ServerName { name: &spec.name, may_be_reserved: spec.keeps_name })
            .collect();
        let labels = labels(&names);

        let mut all = Vec::new();
        let mut by_name = HashMap::new();
        for (position, (spec, label)) in specs.into_iter().zip(labels).enumerate() {
            let previous =
                previous.and_then(|servers| servers.labelled(&label)).map(|upstream| &**upstream);
            let parts = Parts {
                spec,
                label: label.as_str().into(),
                position,
                policy: &policy,
                settings: &settings,
                previous,
            };
            let upstream = Arc::new(Upstream::new(parts, environment));
            by_name.insert(label, Arc::clone(&upstream));
            all.push(upstream);
        }
        for upstream in &all {
            by_name.entry(upstream.spec.name.clone()).or_insert_with(|| Arc::clone(upstream));
        }
        let wants_search = |upstream: &Arc<Upstream>| {
            upstream.is_enabled() && upstream.spec.serving.tool_search == Some(true)
        };
        let any_wants_search = all.iter().any(wants_search);
        Self {
            all,
            by_name,
            limits: settings.limits,
            signature: settings.signature,
            any_wants_search,
        }
    }

    /// All of them, even those that the policy hides.
    pub(crate) fn all(&self) -> &[Arc<Upstream>] {
        &self.all
    }

    /// Those that the policy doesn't hide.
    pub(crate) fn visible(&self) -> impl Iterator<Item = &Arc<Upstream>> {
        self.all.iter().filter(|upstream| !upstream.is_hidden)
    }

    pub(crate) fn enabled(&self) -> impl Iterator<Item = &Arc<Upstream>> {
        self.all.iter().filter(|upstream| upstream.is_enabled())
    }

    /// The server with this label, or else with this name in its config.
    pub(crate) fn find(&self, name: &str) -> Option<&Arc<Upstream>> {
        self.by_name.get(name)
    }

    pub(crate) fn labelled(&self, label: &str) -> Option<&Arc<Upstream>> {
        self.find(label).filter(|upstream| *upstream.label == *label)
    }

    /// Like [`Self::find`], with an error that suggests other names.
    pub(crate) fn named(&self, name: &str) -> Result<&Arc<Upstream>, Error> {
        self.find(name).ok_or_else(|| Error::Unknown {
            what: "server",
            name: name.to_owned(),
            server: None,
            suggestions: near_misses(name, self.visible().map(|upstream| &*upstream.label)),
        })
    }

    /// The one server that was asked for, if it may be used, or else all that are enabled.
    pub(crate) fn scope(&self, server: Option<&str>) -> Result<Vec<&Arc<Upstream>>, Error> {
        let Some(name) = server else { return Ok(self.enabled().collect()) };
        let upstream = self.named(name)?;
        upstream.shared()?;
        Ok(vec![upstream])
    }

    /// The server and the rest of `server/name`, if there is such a server.
    pub(crate) fn split_full_name<'a>(&self, name: &'a str) -> Option<(&Arc<Upstream>, &'a str)> {
        let (server, rest) = name.split_once('/')?;
        Some((self.find(server)?, rest))
    }
}
