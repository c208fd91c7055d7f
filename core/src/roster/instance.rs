//! One process of a server, or one connection to it, with its lists.

use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use futures::future::join4;

use super::background::Renewals;
use super::cache::CatalogueCache;
use super::cache_store::CacheStore;
use super::catalogue::{Catalogue, Served};
use super::environment::Environment;
use super::freshness::DAY;
use super::{Demand, Need, Pin, ServerSpec, Snapshot};
use crate::client::{Address, Client, Context, Ending, List, ServerLog, SessionAccess, Settings};
use crate::model::skill::Entry;
use crate::model::{
    Caller, ChangeSource, Failure, Listed, Origin, Phase, Prompt, Resource, ToolDefinition,
};
use crate::ports::{RecordKey, within};

/// How long a request waits for lists that it doesn't need itself.
pub(super) const BRIEF_WAIT: Duration = Duration::from_secs(1);

/// Chooses one of a server's lists.
pub(crate) type Pick<T> = fn(&Instance) -> &Catalogue<T>;
pub(crate) const TOOLS: Pick<ToolDefinition> = |server| &server.tools;
pub(crate) const SKILLS: Pick<Entry> = |server| &server.skills;
pub(crate) const PROMPTS: Pick<Prompt> = |server| &server.prompts;
pub(crate) const RESOURCES: Pick<Resource> = |server| &server.resources;
pub(crate) const TEMPLATES: Pick<Resource> = |server| &server.templates;

/// It outlives a change of config, if its entry stays the same.
pub(crate) struct Instance {
    pub(crate) client: Arc<Client>,
    /// The entry that it was made from.
    spec: Arc<ServerSpec>,
    fingerprint: OnceLock<String>,
    portable_fingerprint: OnceLock<String>,
    /// Held while a person signs in, so that concurrent calls ask them once.
    pub(crate) signing_in: async_lock::Mutex<()>,
    pub(crate) tools: Catalogue<ToolDefinition>,
    pub(crate) pin: Option<Arc<Pin>>,
    skills: Catalogue<Entry>,
    prompts: Catalogue<Prompt>,
    resources: Catalogue<Resource>,
    templates: Catalogue<Resource>,
    cache: Option<CatalogueCache>,
    pub(super) renewals: Renewals,
}

impl Instance {
    /// Starts nothing and reads nothing yet. It has an `owner` if it is for that caller alone.
    pub(super) fn new(
        spec: &Arc<ServerSpec>,
        address: &Address,
        label: &Arc<str>,
        settings: Settings,
        log: ServerLog,
        owner: Option<&Caller>,
        environment: &Arc<Environment>,
    ) -> Arc<Self> {
        let setup = &environment.setup;
        let mut address = match &spec.own {
            Some(own) => {
                Address::Custom(own.clone().on(Arc::clone(&setup.runtime), &settings.limits))
            }
            None => address.clone(),
        };
        if let (Address::Http(remote), Some(provider)) = (&mut address, &setup.auth) {
            remote.take_auth_from(&**provider, &spec.name);
        }

        let origin = Origin { label: Arc::clone(label), description: spec.description.clone() };
        let ports = environment.client_ports(spec.gets_roots);
        let mut context = Context::new(origin, ports, settings, spec.secrets.clone(), setup.watch);
        context.is_behind_gateway = spec.is_behind_gateway;
        if spec.get_sandbox().is_some() {
            context.sandbox_name = spec.sandbox_name();
        }
        context.log = log;
        context.changes = ChangeSource {
            all: Arc::clone(&environment.changes),
            label: Arc::clone(label),
            owner: owner.map(|owner| owner.identity().into()),
        };
        let entry = spec.identity();
        // A session would run one process for all of a gateway's callers.
        let is_isolated = setup.is_gateway && spec.serving.isolate;
        if let Some(sessions) = &setup.sessions
            && entry.is_some()
            && !is_isolated
        {
            let (spec, label, project) =
                (Arc::clone(spec), Arc::clone(label), setup.project.clone());
            context.session = Some(SessionAccess {
                sessions: Arc::clone(sessions),
                entry: LazyLock::new(Box::new(move || spec.entry_for_session(&label, &project))),
            });
        }
        let schedule = Arc::clone(&environment.schedule);
        let label = Arc::clone(label);
        context.on_stale_tools = Some(Box::new(move || schedule.make_due(&label)));
        let client = Arc::new(Client::new(context, address));

        let cache = match (&environment.cache, entry) {
            (Some(store), Some(entry)) if !spec.is_behind_gateway => {
                Some(CatalogueCache { store: store.clone(), entry: entry.into() })
            }
            _ => None,
        };
        let pin = Pin::of(spec, &environment.pins);
        let mut tools = Catalogue::new(List::TOOLS, &client, environment, cache.clone());
        if let Some(pin) = &pin {
            tools.marker = Some(pin.clone());
        }
        Arc::new(Self {
            fingerprint: OnceLock::new(),
            spec: Arc::clone(spec),
            portable_fingerprint: OnceLock::new(),
            signing_in: async_lock::Mutex::new(()),
            tools,
            pin,
            skills: Catalogue::new(List::SKILLS, &client, environment, cache.clone()),
            prompts: Catalogue::new(List::PROMPTS, &client, environment, cache.clone()),
            resources: Catalogue::new(List::RESOURCES, &client, environment, cache.clone()),
            templates: Catalogue::new(List::TEMPLATES, &client, environment, cache.clone()),
            renewals: Renewals::default(),
            cache,
            client,
        })
    }

    /// That of its entry.
    pub(crate) fn fingerprint(&self) -> &str {
        self.fingerprint.get_or_init(|| self.spec.fingerprint())
    }

    /// The same at each replica that has this entry.
    pub(crate) fn portable_fingerprint(&self) -> &str {
        self.portable_fingerprint.get_or_init(|| self.spec.portable_fingerprint())
    }

    pub(crate) fn label(&self) -> &Arc<str> {
        &self.client.context.label
    }

    /// Where what it gives may be saved, if anywhere.
    pub(crate) fn store(&self) -> Option<&CacheStore> {
        self.cache.as_ref().map(|cache| &cache.store)
    }

    /// Its tools, as current as `demand` needs.
    pub(crate) async fn tools(&self, demand: Demand) -> Served<ToolDefinition> {
        if demand.is_named && demand.need != Need::Saved {
            self.stop_if_edited().await;
        }
        // A gateway's upkeep does this, so that its callers don't wait for the store.
        if !self.client.context.ports.relays {
            self.follow_pin().await;
        }
        if let Some(served) = self.tools.without_asking(demand).await {
            return served;
        }
        // Boxed, so that a call whose list is current doesn't pay for the size of this.
        Box::pin(self.renew_tools(demand)).await
    }

    /// Takes up what someone has accepted. It costs nothing while no tool needs a review.
    pub(crate) async fn follow_pin(&self) {
        if self.tools.awaits_pin() {
            Box::pin(self.tools.follow_pin()).await;
        }
    }

    /// The running server's tools, if they are known without asking it.
    pub(crate) async fn current_tools(&self) -> Option<Snapshot<ToolDefinition>> {
        self.tools.without_asking(Demand::named(Need::Running)).await?.snapshot
    }

    async fn renew_tools(&self, demand: Demand) -> Served<ToolDefinition> {
        let was_running = self.client.running().is_some();
        let served = self.tools.renew(demand).await;
        if self.client.context.is_ourselves() {
            self.remember_as_ourselves().await;
        } else if !was_running && served.failure.is_none() && !self.client.is_running_in_session() {
            // Nothing else would renew these, since a saved list starts no server.
            let others = join4(
                self.renew_if_old(&self.skills),
                self.renew_if_old(&self.prompts),
                self.renew_if_old(&self.resources),
                self.renew_if_old(&self.templates),
            );
            within(self.client.context.runtime(), BRIEF_WAIT, others).await;
        }
        served
    }

    async fn renew_if_old<T: Listed>(&self, catalogue: &Catalogue<T>) {
        if !self.tools.snapshot().is_some_and(|tools| tools.declares(catalogue.list.capability)) {
            return;
        }
        let demand = Demand::named(Need::Saved);
        catalogue.without_asking(demand).await;
        if catalogue.is_older_than(DAY) {
            catalogue.renew(demand.needing(Need::Renewed)).await;
        }
    }

    /// Any of its lists. It has no snapshot if the server doesn't have such a list.
    pub(crate) async fn list<T: Listed>(&self, pick: Pick<T>, demand: Demand) -> Served<T> {
        let catalogue = pick(self);
        // The list of tools says which other lists there are, without starting the server.
        let tools = self.tools(demand).await;
        if catalogue.list.method == List::TOOLS.method {
            return Served { snapshot: catalogue.snapshot(), failure: tools.failure };
        }
        if tools.snapshot.is_some_and(|tools| !tools.declares(catalogue.list.capability)) {
            return Served { snapshot: None, failure: None };
        }
        if tools.failure.is_some() && self.client.running().is_none() {
            catalogue.without_asking(demand.needing(Need::Saved)).await;
            return Served { snapshot: catalogue.snapshot(), failure: tools.failure };
        }
        match catalogue.without_asking(demand).await {
            Some(served) => served,
            None => catalogue.renew(demand).await,
        }
    }

    /// Starts the server if it isn't running, and renews its tools while that is cheap.
    pub(crate) async fn start(&self, is_named: bool) -> Result<(), Failure> {
        if self.client.running().is_some() {
            return Ok(());
        }
        match self.tools(Demand::new(Need::Running, is_named)).await.failure {
            Some(failure) if failure.phase() == Phase::Start => Err(failure),
            // It was left alone, after a timeout.
            Some(failure) if !is_named && self.client.running().is_none() => Err(failure),
            _ => Ok(()),
        }
    }

    /// For a command that is about to call `name`, on a server that is running in its session. It
    /// takes that one tool for the whole list, which spares reading the rest, and says whether it could.
    pub(crate) async fn list_only(&self, name: &str) -> Result<bool, Failure> {
        if self.tools.snapshot().is_some() {
            return Ok(false);
        }
        let Some(tool) = self.client.tool_from_session(name).await? else { return Ok(false) };
        self.tools.take_part(tool).await;
        Ok(true)
    }

    /// Has the next request read the saved list of tools again, which another process may have renewed.
    pub(crate) fn reread_saved_tools(&self) {
        if self.client.running().is_none() {
            self.tools.reread_saved();
        }
    }

    /// Has callers told if the next list of tools differs, though the server announces nothing.
    pub(crate) fn announce_next_list(&self) {
        self.tools.note_served_stale();
    }

    /// Ends the server in good order. The next request starts it again.
    pub(crate) async fn stop(&self, ending: Ending) {
        self.renewals.cancel();
        self.client.stop(ending).await;
    }

    /// Whether an earlier run found this entry to be the very gateway that has it. Such an entry
    /// never has a saved list, so its tools would otherwise count as unknown at every start.
    pub(crate) async fn is_known_as_ourselves(&self) -> bool {
        let Some(store) = self.store() else { return false };
        matches!(store.get(self.ourselves_key()).await, Ok(Some(_)))
    }

    async fn remember_as_ourselves(&self) {
        let Some(store) = self.store() else { return };
        store.put(self.ourselves_key(), br#"{"format":1}"#.to_vec()).await.ok();
    }

    /// It has the signature in it, since among other entries this one would be an ordinary server.
    fn ourselves_key(&self) -> RecordKey {
        RecordKey::new("itself", [&*self.client.context.signature(), self.fingerprint()])
    }
}
