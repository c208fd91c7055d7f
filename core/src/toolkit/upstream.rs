//! One server as the toolkit holds it: its names, its client, its catalogue and its gate.

use std::sync::Arc;

use super::catalogue::{Catalogue, Moment, Need, Served};
use super::saved::Shelf;
use super::{Access, Policy, Setup};
use crate::base::text::{digest, one_line};
use crate::client::{Address, Client, Context, List, Ports};
use crate::model::skill::Entry;
use crate::model::{Error, Origin, Phase, ToolDefinition};
use crate::roster::{ServerSpec, TransportKind, Withheld};

pub(crate) struct Upstream {
    pub(crate) label: Arc<str>,
    /// The name in its config.
    pub(crate) name: String,
    pub(crate) source: Option<String>,
    pub(crate) description: String,
    pub(crate) kind: Option<TransportKind>,
    /// It is never started.
    pub(crate) disabled: bool,
    withheld: Option<Withheld>,
    /// The policy denies all of it.
    pub(crate) hidden: bool,
    /// Tells this entry from any other, so that a pending request goes on where it began.
    pub(crate) fingerprint: String,
    /// Held while a person signs in, so that concurrent calls ask them once.
    pub(crate) signing_in: async_lock::Mutex<()>,
    policy: Policy,
    aliases: Vec<String>,
    filter: Policy,
    /// Or what is wrong with its entry.
    client: Result<Arc<Client>, String>,
    pub(crate) shelf: Option<Shelf>,
    pub(crate) catalogue: Catalogue<ToolDefinition>,
    pub(crate) skills: Catalogue<Entry>,
}

impl Upstream {
    pub(crate) fn new(
        spec: &ServerSpec,
        label: Arc<str>,
        setup: &Setup,
        signature: &Arc<str>,
    ) -> Self {
        let ports = Ports {
            runtime: Arc::clone(&setup.runtime),
            http: setup.http.clone(),
            launcher: setup.launcher.clone(),
            interaction: setup.interaction.clone(),
            observer: setup.observer.clone(),
            relays: setup.relays,
        };
        let mut limits = setup.limits.clone();
        limits.timeout = spec.timeout.unwrap_or(limits.timeout);
        limits.start_timeout = spec.start_timeout.unwrap_or(limits.start_timeout);
        let origin = Origin { label: Arc::clone(&label), description: spec.description.clone() };
        limits.idle_timeout = spec.idle_timeout.unwrap_or(limits.idle_timeout);
        let mut context = Context::new(
            origin,
            ports,
            crate::client::Settings { limits: Arc::new(limits), signature: Arc::clone(signature) },
            spec.secrets.clone(),
            setup.watch,
        );
        context.is_behind_gateway = spec.is_behind_gateway;
        let entry = spec.identity();
        let fingerprint = digest(&entry);
        let shelf = setup
            .store
            .clone()
            .zip(entry.filter(|_| !spec.is_behind_gateway))
            .map(|(store, entry)| Shelf { store, entry: entry.into() });
        let mut endpoint = match spec.own.clone() {
            Some(server) => {
                Ok(Address::Custom(server.on(Arc::clone(&setup.runtime), &setup.limits)))
            }
            None => spec.endpoint.clone(),
        };
        if let (Ok(Address::Http(remote)), Some(provider)) = (&mut endpoint, &setup.auth) {
            remote.take_auth_from(&**provider, &spec.name);
        }
        Self {
            name: spec.name.clone(),
            source: spec.source.clone(),
            description: spec.description.clone(),
            kind: spec.kind,
            disabled: spec.disabled || spec.withheld.is_some(),
            withheld: spec.withheld.filter(|_| !spec.disabled),
            aliases: spec.aliases.clone(),
            filter: spec.filter.clone(),
            hidden: setup.policy.hides(&label)
                || spec.aliases.iter().chain([&spec.name]).any(|name| setup.policy.hides(name)),
            policy: setup.policy.clone(),
            fingerprint,
            signing_in: async_lock::Mutex::new(()),
            client: endpoint.map(|endpoint| Arc::new(Client::new(context, endpoint))),
            catalogue: Catalogue::new(List::TOOLS, shelf.clone()),
            skills: Catalogue::new(List::SKILLS, shelf.clone()),
            shelf,
            label,
        }
    }

    /// The only way to the server, so that nothing reaches one that is denied or disabled.
    pub(crate) fn client(&self) -> Result<&Arc<Client>, Error> {
        let server = || self.label.to_string();
        match &self.client {
            _ if self.hidden => Err(Error::Denied { server: server(), name: server() }),
            _ if self.withheld == Some(Withheld::Untrusted) => {
                Err(Error::Untrusted { server: server() })
            }
            _ if self.disabled && self.withheld.is_none() => {
                Err(Error::Disabled { server: server() })
            }
            Err(reason) => {
                let place =
                    self.source.as_ref().map_or(String::new(), |source| format!(" (in {source})"));
                Err(Error::Config {
                    server: server(),
                    reason: one_line(&format!("{reason}{place}"), 1000),
                })
            }
            Ok(client) => Ok(client),
        }
    }

    /// The client, with its server running. The catalogue is renewed on the way, while that is cheap.
    pub(crate) async fn running_client(&self) -> Result<&Arc<Client>, Error> {
        let client = self.client()?;
        if client.running().is_none() {
            let failure = self.tools(Need::Running, Moment::now()).await?.failure;
            failure.filter(|failure| failure.phase() == Phase::Start).map_or(Ok(()), Err)?;
        }
        Ok(client)
    }

    pub(crate) async fn tools(
        &self,
        need: Need,
        asked: Moment,
    ) -> Result<Served<ToolDefinition>, Error> {
        Ok(self.catalogue.get(self.client()?, need, asked).await)
    }

    pub(crate) fn permits(&self, tool: &ToolDefinition) -> bool {
        self.access(tool.name(), tool.is_read_only()) != Access::Deny
    }

    pub(crate) fn access(&self, tool: &str, read_only: bool) -> Access {
        let names = [format!("{}/{tool}", self.label), format!("{}/{tool}", self.name)];
        let own = self.policy.access_by_any_of(&[&names[0], &names[1]], read_only);
        // Taken as read-only, a tool meets only `deny` and `ask`: an alias never loosens.
        let by_alias =
            self.aliases.iter().map(|alias| self.policy.access(&format!("{alias}/{tool}"), true));
        by_alias.fold(own.max(self.filter.access(tool, read_only)), Access::max)
    }

    /// It stands for the folders of local skills, and is no server to its user.
    pub(crate) fn is_local(&self) -> bool {
        *self.label == *ServerSpec::LOCAL
    }

    pub(crate) fn denied(&self, tool: &str) -> Error {
        Error::Denied { server: self.label.to_string(), name: format!("{}/{tool}", self.label) }
    }

    pub(crate) async fn stop(&self) {
        if let Ok(client) = &self.client {
            client.stop().await;
        }
    }
}
