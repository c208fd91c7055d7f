//! The requests that a program can send to a server.

use serde_json::value::RawValue;

use super::{Invocation, Toolkit};
use crate::base::json::{Object, to_raw};
use crate::calls::Goal;
use crate::model::{Arguments, Error, PromptResult, RawResult, ResourceContents, ToolResult};
use crate::schema::Schema;
use crate::wire::method;

impl Toolkit {
    /// Runs a tool, at most once. `name` is read as by [`tool`](Self::tool).
    ///
    /// The policy and the tool's schema are checked before anything is sent. If the server makes the
    /// call a task, this waits for that, and reports its status as progress.
    ///
    /// # Errors
    /// A tool that ran and reports a problem is no error: see [`ToolResult::is_error`]. After an
    /// error, ask [`Error::may_have_run`] before trying again.
    pub fn call(
        &self,
        name: impl Into<String>,
        arguments: impl Into<Arguments>,
    ) -> Invocation<ToolResult> {
        let goal = Goal::tool(name.into(), arguments.into());
        self.invoke(Ok(goal), ToolResult::from_raw)
    }

    /// Reads a resource, listed or not.
    pub fn read(&self, server: impl Into<String>, uri: &str) -> Invocation<ResourceContents> {
        let params = to_raw(&Object::default().with("uri", uri));
        let goal = Goal::Request {
            server: server.into(),
            method: method::READ_RESOURCE.to_owned(),
            params,
        };
        self.invoke(Ok(goal), ResourceContents)
    }

    /// Fills in a prompt. `name` is `server/prompt`, or the prompt's own name if no other has it.
    pub fn prompt(
        &self,
        name: impl Into<String>,
        arguments: &[(&str, &str)],
    ) -> Invocation<PromptResult> {
        let arguments =
            arguments.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        self.invoke(Ok(Goal::Prompt { name: name.into(), arguments }), PromptResult)
    }

    /// Sends any request to `server`, such as one from an extension that Pegboard doesn't know.
    ///
    /// It gets the envelope of the server's era, and signs in and answers questions as a call does.
    /// A `tools/call` is checked exactly as by [`call`](Self::call). Any other result is as the
    /// server sent it, so a `tools/list` shows tools that the policy denies.
    ///
    /// ```
    /// # use pegboard_core::serde_json::{Value, json};
    /// # async fn example(toolkit: pegboard_core::Toolkit) -> Result<(), Box<dyn std::error::Error>> {
    /// let result = toolkit.request("builds", "acme/status", json!({ "id": 7 })).await?;
    /// println!("{}", result.parse::<Value>()?["state"]);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// [`Error::Arguments`] if `params` are no JSON object, or `method` is `initialize` or a
    /// notification. Otherwise as for [`call`](Self::call).
    pub fn request(
        &self,
        server: impl Into<String>,
        method: &str,
        params: impl Into<Arguments>,
    ) -> Invocation<RawResult> {
        self.invoke(self.goal_of_request(server.into(), method, params.into()), RawResult)
    }

    /// Signs in to `server`, even if it is signed in already, and then lists its tools.
    ///
    /// A call signs in by itself when it must. A listing or a search never does: it reports an
    /// error that [`needs_login`](Error::needs_login).
    pub fn login(&self, server: impl Into<String>) -> Invocation<()> {
        self.invoke(Ok(Goal::Login { server: server.into() }), drop)
    }

    /// Forgets the tokens for `server`, and says whether there were any.
    pub async fn logout(&self, server: &str) -> Result<bool, Error> {
        self.registry().roster().servers.named(server)?.shared()?.sign_out().await
    }

    fn goal_of_request(
        &self,
        server: String,
        method: &str,
        params: Arguments,
    ) -> Result<Goal, Error> {
        let wrong = |reason: &str| Error::Arguments {
            server: Some(server.clone()),
            name: method.to_owned(),
            reasons: vec![reason.to_owned()],
        };
        if method == method::INITIALIZE || method.starts_with("notifications/") {
            return Err(wrong("Pegboard sends that itself"));
        }
        let params = params.build(&Schema::new(RawValue::TRUE)).map_err(|reason| wrong(&reason))?;
        // A lenient server could take a near spelling for the real thing, and so run a denied tool.
        let letters = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
        if letters(method) != letters(method::CALL_TOOL) {
            let params = RawValue::to_owned(&params);
            return Ok(Goal::Request { server, method: method.to_owned(), params });
        }
        let params = Object::parse(&params).unwrap_or_default();
        let others = params.clone().without("name").without("arguments");
        let has_near_spelling =
            others.members().any(|(key, _)| matches!(&*letters(key), "name" | "arguments"));
        if method != method::CALL_TOOL || has_near_spelling {
            return Err(wrong(
                "a tool call must be spelt `tools/call`, with `name` and `arguments`",
            ));
        }
        let tool = params.text("name").ok_or_else(|| wrong("`name` must be a string"))?;
        Ok(Goal::Tool {
            name: self.0.engine.full_name_on(&server, &tool)?,
            arguments: params.present("arguments").map(Arguments::from).unwrap_or_default(),
            others: Some(to_raw(&others)),
        })
    }

    fn invoke<T: 'static>(
        &self,
        goal: Result<Goal, Error>,
        read: fn(Box<RawValue>) -> T,
    ) -> Invocation<T> {
        let toolkit = self.clone();
        Invocation::new(move |options| async move {
            let job = options.job_for(goal?);
            toolkit.run(job, options.on_progress.as_deref()).await.map(read)
        })
    }
}
