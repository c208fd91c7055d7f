//! Resources, their templates and their contents.

use std::sync::Arc;

use serde::Serialize;
use serde_json::value::RawValue;

use super::{Listed, Origin, Part, fields, with_server};

/// A resource, or a template for the URIs of many. It serializes as the server sent it.
///
/// ```
/// # use pegboard_core::server::{ServedResource, Server};
/// # let note = ServedResource::new("note://today", "today", "", async |_, _| Ok("Buy milk".to_owned()));
/// # let server = Server::new().resource(note);
/// # #[cfg(feature = "testing")] {
/// # use std::sync::Arc;
/// # use pegboard_core::{ServerSpec, Toolkit, ports::*, testing::*, toolkit::Setup};
/// # struct NoSearch;
/// # impl Ranker for NoSearch {
/// #     fn index(&self, _: &[Document]) -> Result<Box<dyn Index>, RankError> { unreachable!() }
/// # }
/// # let runtime = ManualRuntime::new();
/// # let mut setup = Setup::new(Arc::new(runtime.clone()), Arc::new(NoSearch));
/// # setup.servers.push(ServerSpec::in_process("demo", server));
/// # runtime.run(async {
/// # let toolkit = Toolkit::new(setup);
/// let resources = toolkit.resources(None).await.unwrap();
/// let contents = toolkit.read(resources[0].server(), resources[0].uri()).await.unwrap();
/// assert_eq!(contents.text(), "Buy milk");
/// # }) }
/// ```
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Resource {
    #[serde(skip)]
    server: Arc<str>,
    #[serde(skip)]
    uri: String,
    raw: Box<RawValue>,
}

impl Resource {
    /// The label of its server.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// Its URI, or its URI template.
    pub fn uri(&self) -> &str {
        &self.uri
    }

    /// What it is: its description, or else its name. This may be empty.
    pub fn summary(&self) -> String {
        let resource = fields(&self.raw);
        let description = resource.text("description").filter(|text| !text.is_empty());
        description.or_else(|| resource.text("name")).unwrap_or_default()
    }

    /// The definition as sent, plus `server`.
    pub fn raw_with_server(&self) -> Box<RawValue> {
        with_server(&self.raw, &self.server)
    }
}

impl Listed for Resource {
    fn read(server: &Arc<Origin>, raw: &RawValue) -> Result<Self, &'static str> {
        let resource = fields(raw);
        let uri = resource.text("uri").or_else(|| resource.text("uriTemplate"));
        Ok(Self {
            server: Arc::clone(&server.label),
            uri: uri.ok_or("has no URI")?,
            raw: raw.to_owned(),
        })
    }

    fn as_sent(&self) -> &RawValue {
        &self.raw
    }

    fn identity(&self) -> &str {
        &self.uri
    }
}

/// What reading a resource gave. It serializes as the server sent it.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct ResourceContents(pub(crate) Box<RawValue>);

impl ResourceContents {
    /// Each item of `contents`.
    pub fn parts(&self) -> Vec<Part> {
        let result = fields(&self.0);
        result.array("contents").unwrap_or_default().into_iter().map(Part::from_resource).collect()
    }

    /// The parts joined by newlines, with binary ones named by type and size.
    pub fn text(&self) -> String {
        Part::join(&self.parts())
    }

    /// The whole result, as sent.
    pub fn raw(&self) -> &RawValue {
        &self.0
    }
}
