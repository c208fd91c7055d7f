//! Answering requests from a set of tools.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use async_channel::Sender;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, future};
use serde_json::json;
use serde_json::value::RawValue;

use super::{Annotations, Context, Tool};
use crate::model::ToolResult;
use crate::schema::{Schema, Verdict};
use crate::wire::json::{Object, to_raw};
use crate::wire::{Message, ProtocolVersion, Request, Response, RpcError, method};

const QUEUED_REPORTS: usize = 64;

/// A set of [`Tool`]s. Add it to a toolkit with [`ServerSpec::in_process`](crate::ServerSpec::in_process).
#[derive(Clone, Default)]
pub struct Server {
    tools: Arc<Vec<Arc<Entry>>>,
}

struct Entry {
    tool: Box<dyn Tool>,
    definition: Box<RawValue>,
    schema: Schema,
}

impl Server {
    /// A server with no tools yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tool. It replaces an earlier one of the same name.
    #[must_use]
    pub fn tool(mut self, tool: impl Tool) -> Self {
        let input_schema = to_raw(&tool.input_schema());
        let annotations = Some(tool.annotations()).filter(|hints| *hints != Annotations::default());
        let definition = Object::default()
            .with("name", tool.name())
            .with("description", tool.description())
            .with("inputSchema", &input_schema)
            .with_some("outputSchema", tool.output_schema())
            .with_some("annotations", annotations);
        let tools = Arc::make_mut(&mut self.tools);
        tools.retain(|entry| entry.tool.name() != tool.name());
        tools.push(Arc::new(Entry {
            definition: to_raw(&definition),
            schema: Schema::new(&input_schema),
            tool: Box::new(tool),
        }));
        self
    }

    /// The request's notifications, then its response. Dropping the stream cancels the request.
    pub(crate) fn respond(&self, request: Request) -> BoxStream<'static, Message> {
        let (caller, messages) = async_channel::bounded(QUEUED_REPORTS);
        let server = self.clone();
        let work = async move {
            let outcome = server.dispatch(&request, &caller).await;
            caller.force_send(Message::Response(Response { id: Some(request.id), outcome })).ok();
            caller.close();
        };
        stream::select(messages, work.into_stream().filter_map(|()| future::ready(None))).boxed()
    }

    async fn dispatch(
        &self,
        request: &Request,
        caller: &Sender<Message>,
    ) -> Result<Box<RawValue>, RpcError> {
        let listing = || {
            Object::default()
                .with("resultType", "complete")
                .with("ttlMs", &u32::MAX)
                .with("cacheScope", "private")
        };
        match request.method.as_str() {
            method::DISCOVER => Ok(to_raw(
                &listing()
                    .with("supportedVersions", &[ProtocolVersion::V2026_07_28])
                    .with("capabilities", &json!({ "tools": {} })),
            )),
            method::LIST_TOOLS => {
                let tools: Vec<_> = self.tools.iter().map(|entry| &entry.definition).collect();
                Ok(to_raw(&listing().with("tools", &tools)))
            }
            method::CALL_TOOL => {
                let params = request.params.as_deref().and_then(Object::parse).unwrap_or_default();
                let result = self.call(&params, caller).await?;
                let result = Object::parse(result.raw()).unwrap_or_default();
                Ok(to_raw(&result.with("resultType", "complete")))
            }
            _ => Err(RpcError::no_such_method()),
        }
    }

    async fn call(
        &self,
        params: &Object<'_>,
        caller: &Sender<Message>,
    ) -> Result<ToolResult, RpcError> {
        let name = params.text("name").unwrap_or_default();
        let Some(entry) = self.tools.iter().find(|entry| entry.tool.name() == name) else {
            return Err(RpcError::new(RpcError::INVALID_PARAMS, format!("Unknown tool: {name}")));
        };
        let none = to_raw(&Object::default());
        let arguments = params.present("arguments").unwrap_or(&none);
        match entry.schema.check(arguments) {
            Verdict::Fits => {}
            Verdict::Refused(reasons) => {
                return Ok(ToolResult::from_error(format!(
                    "Wrong arguments: {}",
                    reasons.join("; ")
                )));
            }
            // The tool was promised arguments that fit.
            Verdict::Unchecked(why) => {
                return Ok(ToolResult::from_error(format!("The tool can't run: {why}")));
            }
        }
        let token = params
            .object("_meta")
            .and_then(|meta| meta.present("progressToken").map(ToOwned::to_owned));
        let context = Context { progress_token: token, caller: caller.clone() };
        let run = AssertUnwindSafe(async { entry.tool.call(arguments, context).await });
        Ok(match run.catch_unwind().await {
            Ok(Ok(result)) => result,
            Ok(Err(error)) => ToolResult::from_error(error.to_string()),
            Err(_) => ToolResult::from_error("The tool panicked"),
        })
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.tools.iter().map(|entry| entry.tool.name())).finish()
    }
}
