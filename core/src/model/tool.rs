//! A tool, as its server describes it.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use yoke::Yoke;

use super::{InvalidAnnotation, Listed, Origin, ParamHeaders, PinStatus, fields, with_server};
use crate::base::excerpt::Excerpt;
use crate::base::json::{self, Object};
#[cfg(feature = "gateway")]
use crate::schema::{OutputSchema, for_strict_hosts};
use crate::schema::{Parameter, Schema};

static ANY_OBJECT: LazyLock<Box<RawValue>> =
    LazyLock::new(|| json::to_raw(&serde_json::json!({"type": "object"})));

/// A tool on some server. Cloning is cheap.
///
/// ```
/// # #[cfg(feature = "testing")]
/// # let server = pegboard_core::testing::contract::transport_server();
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
/// let tool = toolkit.tool("add").await.unwrap();
/// assert_eq!(tool.full_name(), "demo/add");
/// assert!(!tool.is_read_only());
/// # }) }
/// ```
#[derive(Debug, Clone)]
pub struct ToolDefinition(Arc<Inner>, PinStatus);

/// A session keeps thousands of these, so it copies as little of `source` as it can.
struct Inner {
    server: Arc<Origin>,
    /// The input schema, if it has one, borrowed from a text that has the definition as sent. The
    /// tools of a saved list share that text.
    source: Yoke<Option<&'static RawValue>, Arc<String>>,
    /// Where the definition is in that text.
    place: Range<usize>,
    /// Making a `RawValue` takes another pass over the definition, which a search doesn't need.
    raw: OnceLock<Yoke<&'static RawValue, Arc<String>>>,
    name: Excerpt,
    /// As JSON.
    description: Excerpt,
    read_only: bool,
    derived: OnceLock<Box<Derived>>,
}

/// Leaves out the text of the other tools.
impl fmt::Debug for Inner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inner")
            .field("server", &self.server)
            .field("raw", &self.text())
            .finish_non_exhaustive()
    }
}

impl Inner {
    /// The definition as sent.
    fn text(&self) -> &str {
        &self.source.backing_cart()[self.place.clone()]
    }
}

/// What is worked out only for a tool that is shown or called.
#[derive(Debug, Default)]
struct Derived {
    description: OnceLock<String>,
    schema: OnceLock<Box<Schema>>,
    plain_schema: OnceLock<Box<RawValue>>,
    /// `None` inside if hosts take the schema as it is.
    #[cfg(feature = "gateway")]
    mended_input_schema: OnceLock<Option<Box<RawValue>>>,
    #[cfg(feature = "gateway")]
    output_schema: OnceLock<Option<Box<OutputSchema>>>,
    param_headers: OnceLock<Result<ParamHeaders, InvalidAnnotation>>,
}

/// Whether a tool runs as a task, which its caller polls for the result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TaskSupport {
    /// Each call is an ordinary one.
    Forbidden,
    /// It is a task for a caller who takes one, and an ordinary call for the others.
    Optional,
    /// A caller who takes no task is refused.
    Required,
}

impl ToolDefinition {
    /// The label of its server.
    pub fn server(&self) -> &str {
        &self.0.server.label
    }

    /// What the config says its server is about. This may be empty.
    pub fn server_description(&self) -> &str {
        &self.0.server.description
    }

    /// The server's own name for it.
    pub fn name(&self) -> &str {
        self.0.name.of(self.0.text())
    }

    /// `server/tool`: the name that people and policies use.
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.server(), self.name())
    }

    /// What it does. This may be empty.
    pub fn description(&self) -> &str {
        self.derived().description.get_or_init(|| self.scan_description().into_owned())
    }

    /// Like [`Self::description`], but it takes a scan each time, and keeps nothing.
    pub(crate) fn scan_description(&self) -> Cow<'_, str> {
        json::text_in(self.0.description.of(self.0.text())).unwrap_or_default()
    }

    /// The JSON Schema of its arguments, or one that takes any object if the server gave none.
    pub fn input_schema(&self) -> &RawValue {
        self.0.source.get().unwrap_or_else(|| &ANY_OBJECT)
    }

    fn derived(&self) -> &Derived {
        self.0.derived.get_or_init(Box::default)
    }

    /// The parameters that the schema names, in its order.
    pub fn parameters(&self) -> Vec<Parameter> {
        self.schema().parameters(self.input_schema())
    }

    /// Whether the server marks it as changing nothing. That is the server's word, not a proof.
    pub fn is_read_only(&self) -> bool {
        self.0.read_only
    }

    pub(crate) fn pin_status(&self) -> PinStatus {
        self.1
    }

    pub(crate) fn with_pin_status(&self, status: PinStatus) -> Self {
        Self(Arc::clone(&self.0), status)
    }

    /// One of the boolean `annotations`, such as `destructiveHint`.
    pub fn hint(&self, name: &str) -> Option<bool> {
        fields(self.raw()).object("annotations")?.read(name)
    }

    pub(crate) fn task_support(&self) -> TaskSupport {
        // A gateway asks this of each call, and the search spares most the parsing.
        if !self.0.text().contains("taskSupport") {
            return TaskSupport::Forbidden;
        }
        let tool = fields(self.raw());
        let declared = tool.object("execution").and_then(|execution| execution.read("taskSupport"));
        declared.unwrap_or(TaskSupport::Forbidden)
    }

    /// The definition as sent.
    pub fn raw(&self) -> &RawValue {
        let borrow = || {
            Yoke::attach_to_cart(Arc::clone(self.0.source.backing_cart()), |source| {
                // It was found to be valid when it was read.
                serde_json::from_str(&source[self.0.place.clone()]).unwrap_or(RawValue::NULL)
            })
        };
        self.0.raw.get_or_init(borrow).get()
    }

    /// The definition as sent, plus `server`.
    pub fn raw_with_server(&self) -> Box<RawValue> {
        with_server(self.raw(), self.server())
    }

    pub(crate) fn schema(&self) -> &Schema {
        self.derived().schema.get_or_init(|| Box::new(Schema::new(self.input_schema())))
    }

    /// The input schema in a form that model providers accept.
    pub(crate) fn plain_schema(&self) -> &RawValue {
        self.derived()
            .plain_schema
            .get_or_init(|| self.schema().with_plain_root(self.input_schema()))
    }

    /// The input schema as it was sent, unless a strict host would refuse that.
    #[cfg(feature = "gateway")]
    pub(crate) fn input_schema_for_hosts(&self) -> &RawValue {
        let sent = self.input_schema();
        self.derived()
            .mended_input_schema
            .get_or_init(|| for_strict_hosts(sent))
            .as_deref()
            .unwrap_or(sent)
    }

    /// The output schema, if it has one that every host can compile.
    #[cfg(feature = "gateway")]
    pub(crate) fn output_schema_for_hosts(&self) -> Option<&OutputSchema> {
        let compile = || match OutputSchema::new(fields(self.raw()).present("outputSchema")?) {
            Ok(schema) => Some(Box::new(schema)),
            Err(reason) => {
                let name = crate::base::text::one_line(&self.full_name(), 200);
                tracing::warn!("Hosts aren't given the output schema of {name}, since it {reason}");
                None
            }
        };
        self.derived().output_schema.get_or_init(compile).as_deref()
    }

    pub(crate) fn param_headers(&self) -> Result<&ParamHeaders, &InvalidAnnotation> {
        let read = || ParamHeaders::from_schema(self.input_schema());
        self.derived().param_headers.get_or_init(read).as_ref()
    }
}

impl Listed for ToolDefinition {
    fn read(server: &Arc<Origin>, raw: &RawValue) -> Result<Self, &'static str> {
        let source = Arc::new(raw.get().to_owned());
        let (tool, _) = Self::read_saved(server, &source, 0).ok_or("has no name")?;
        Ok(tool)
    }

    fn read_saved(
        server: &Arc<Origin>,
        record: &Arc<String>,
        start: usize,
    ) -> Option<(Self, usize)> {
        let mut length = 0;
        let mut name = None;
        let mut description = Excerpt::Within(0..0);
        let mut read_only = false;
        let source = Yoke::<Option<&RawValue>, _>::attach_to_cart(Arc::clone(record), |record| {
            let rest = record.get(start..)?;
            let tool;
            (tool, length) = Object::parse_first(rest)?;
            let text = tool.get("name").and_then(|name| json::text_in(name.get()));
            name = text.filter(|text| !text.is_empty()).map(|text| Excerpt::new(rest, &text));
            if let Some(json) = tool.get("description") {
                description = Excerpt::new(rest, json.get());
            }
            read_only =
                tool.object("annotations").is_some_and(|hints| hints.is_true("readOnlyHint"));
            tool.as_parsed("inputSchema").filter(|schema| schema.get().starts_with('{'))
        });
        let inner = Inner {
            server: Arc::clone(server),
            source,
            place: start..start + length,
            raw: OnceLock::new(),
            name: name?,
            description,
            read_only,
            derived: OnceLock::new(),
        };
        Some((Self(Arc::new(inner), PinStatus::default()), length))
    }

    fn as_sent(&self) -> &RawValue {
        self.raw()
    }

    fn unfit_for_headers(&self) -> Option<String> {
        ParamHeaders::from_schema(self.input_schema()).err().map(|why| why.to_string())
    }

    fn identity(&self) -> &str {
        self.name()
    }
}

impl Serialize for ToolDefinition {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.raw().serialize(to)
    }
}
