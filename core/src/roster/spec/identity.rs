//! When two entries are the same server: for a process, a session, a saved list, or a pin.

use std::sync::Arc;

use super::ServerSpec;
use crate::base::secrets::Secrets;
use crate::base::text::digest;
use crate::client::Address;
use crate::ports::ServerEntry;
use crate::roster::derive_label;

impl ServerSpec {
    /// Whether a server that was started from this entry can go on running under `other`.
    pub(in crate::roster) fn runs_like(&self, other: &Self) -> bool {
        let has_same_code = match (&self.endpoint, &other.endpoint) {
            (Ok(Address::Stdio(ours)), Ok(Address::Stdio(theirs))) => {
                ours.get_inherited() == theirs.get_inherited()
            }
            (Ok(Address::Http(ours)), Ok(Address::Http(theirs))) => {
                match (&ours.auth, &theirs.auth) {
                    (Some(ours), Some(theirs)) => Arc::ptr_eq(ours, theirs),
                    (ours, theirs) => ours.is_none() && theirs.is_none(),
                }
            }
            (Ok(Address::Custom(ours)), Ok(Address::Custom(theirs))) => {
                match (&self.own, &other.own) {
                    (Some(ours), Some(theirs)) => ours.is_clone_of(theirs),
                    _ => Arc::ptr_eq(ours, theirs),
                }
            }
            _ => false,
        };
        has_same_code
            && self.identity() == other.identity()
            && self.description == other.description
            && self.project == other.project
            && self.is_behind_gateway == other.is_behind_gateway
            && self.serving.isolate == other.serving.isolate
            && self.gets_roots == other.gets_roots
    }

    pub(in crate::roster) fn entry_for_session(&self, label: &str, project: &str) -> ServerEntry {
        let own_variables = match &self.endpoint {
            Ok(Address::Stdio(command)) => Some(command.get_env().keys().cloned().collect()),
            _ => None,
        };
        ServerEntry {
            label: label.to_owned(),
            fingerprint: self.fingerprint_in(project),
            is_shared: self.is_shared(),
            own_variables,
        }
    }

    /// Tells this entry from any other, so that a waiting call goes on where it began.
    pub(crate) fn fingerprint(&self) -> String {
        digest(self.identity())
    }

    /// Like [`Self::fingerprint`], for a session in `project`. An entry that names that folder as its
    /// `cwd` is the same there as one that names none.
    pub(crate) fn fingerprint_in(&self, project: &str) -> String {
        let mut parts: Vec<_> =
            self.identity_in(Some(project), self.source.as_deref()).into_iter().collect();
        if let Ok(Address::Stdio(command)) = &self.endpoint {
            for (name, value) in command.get_inherited() {
                parts.push(format!("{name}={value}").into_bytes());
            }
        }
        digest(parts)
    }

    /// Everything that tells this entry from any other, or `None` if its catalogue isn't saved.
    pub(crate) fn identity(&self) -> Option<Vec<u8>> {
        self.identity_in(None, self.source.as_deref())
    }

    /// Like [`Self::fingerprint`], whichever file the entry is in, since that differs between replicas.
    pub(crate) fn portable_fingerprint(&self) -> String {
        digest(self.identity_in(None, None))
    }

    /// What stays the same through a new token, or a new version in `args`. Its pin goes by this.
    pub(in crate::roster) fn lasting_identity(&self) -> [Vec<u8>; 3] {
        let place = match &self.endpoint {
            Ok(Address::Stdio(command)) => command.get_program().to_owned(),
            Ok(Address::Http(remote)) => {
                // A token may be in the query, or in the path.
                let mut url = remote.url.clone();
                url.set_query(None);
                let mut keys = Secrets::default();
                keys.add_from_url(&url);
                remote.origin() + &keys.redact(url.path())
            }
            Ok(Address::Custom(_)) | Err(_) => String::new(),
        };
        let project = self.project.clone().unwrap_or_default().into_os_string();
        [self.name.clone().into_bytes(), place.into_bytes(), project.into_encoded_bytes()]
    }

    /// It is short, since a socket in the sandbox's temporary folder has about 100 bytes for its path.
    pub(in crate::roster) fn sandbox_name(&self) -> String {
        let label: String = derive_label(&self.name).chars().take(16).collect();
        format!("{label}-{}", &digest(self.lasting_identity())[..12])
    }

    fn identity_in(&self, usual_cwd: Option<&str>, source: Option<&str>) -> Option<Vec<u8>> {
        let entry = (&self.name, source, &self.description, self.timeout, self.start_timeout);
        let secrets: Vec<_> = self.secrets.values().collect();
        match self.endpoint.as_ref().ok()? {
            Address::Stdio(command) => {
                let cwd = command.get_cwd().map(|cwd| cwd.to_string_lossy());
                let cwd = cwd.as_deref().or(usual_cwd);
                let place = (command.get_program(), command.get_args(), command.get_env(), cwd);
                let mut identity = serde_json::to_vec(&(entry, place, secrets)).ok()?;
                if let Some(sandbox) = &command.sandbox {
                    identity.extend(sandbox.identity().to_string().into_bytes());
                }
                Some(identity)
            }
            Address::Http(remote) => serde_json::to_vec(&(entry, remote.identity(), secrets)).ok(),
            Address::Custom(_) => None,
        }
    }
}

impl PartialEq for ServerSpec {
    fn eq(&self, other: &Self) -> bool {
        // Each field is named, so that a new one can't be forgotten.
        let Self {
            name,
            source,
            project,
            description,
            keywords,
            timeout,
            start_timeout,
            idle_timeout,
            serving,
            gets_roots,
            own: _,
            is_behind_gateway: _,
            disabled,
            is_secondary,
            withheld,
            aliases,
            filter,
            keeps_name,
            kind,
            endpoint,
            secrets: _,
        } = self;
        let has_same_server = match (endpoint, &other.endpoint) {
            (Err(ours), Err(theirs)) => ours == theirs,
            _ => self.runs_like(other),
        };
        has_same_server
            && (name, source, description) == (&other.name, &other.source, &other.description)
            && (*timeout, *start_timeout) == (other.timeout, other.start_timeout)
            && (*idle_timeout, *serving) == (other.idle_timeout, other.serving)
            && (*gets_roots, *disabled) == (other.gets_roots, other.disabled)
            && (*withheld, *keeps_name, *kind) == (other.withheld, other.keeps_name, other.kind)
            && (keywords, project) == (&other.keywords, &other.project)
            && *is_secondary == other.is_secondary
            && (aliases, filter) == (&other.aliases, &other.filter)
    }
}
