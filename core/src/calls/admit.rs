//! The gate that every tool call goes through.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::lookup::Target;
use super::resolve::resolve;
use crate::base::json::Object;
use crate::base::shared_json::SharedJson;
use crate::client::Context;
use crate::model::{Access, Arguments, Caller, Error, ToolDefinition};
use crate::roster::{Instance, Roster};
use crate::schema::{Verdict, misspelt_names};

/// A call that may be sent. Only [`admit`] makes one.
pub(crate) struct Admitted {
    instance: Arc<Instance>,
    tool: ToolDefinition,
    arguments: SharedJson,
    needs_approval: bool,
    /// The session that runs the server is to check the arguments against the schema.
    pub(super) is_left_to_session: bool,
    /// The policy would deny any other definition of the tool.
    pub(super) denies_changed: bool,
}

impl Admitted {
    pub(super) fn instance(&self) -> &Arc<Instance> {
        &self.instance
    }

    pub(crate) fn tool(&self) -> &ToolDefinition {
        &self.tool
    }

    /// As they will be sent.
    pub(crate) fn arguments(&self) -> &SharedJson {
        &self.arguments
    }

    pub(super) fn needs_approval(&self) -> bool {
        self.needs_approval
    }
}

/// What is checked besides the grants and the policy.
pub(super) struct Checks<'a> {
    /// Whether the arguments must fit the tool's schema.
    pub(super) validate: bool,
    /// Whether a session may check that. It has the schema compiled, which a command would have to do.
    pub(super) may_leave_to_session: bool,
    /// The front's own check, which comes before the arguments'.
    pub(super) inspect: &'a dyn Fn(&ToolDefinition) -> Result<(), Error>,
}

/// Finds the target's tool, checks the caller's grants and the policy, and validates the arguments.
pub(super) fn admit(
    roster: &Roster,
    caller: &Caller,
    target: &Target,
    arguments: Arguments,
    checks: &Checks<'_>,
) -> Result<Admitted, Error> {
    let upstream = &target.upstream;
    let tool = resolve(roster, caller, target)?;
    let instance = upstream.instance_for(caller)?;
    (checks.inspect)(&tool)?;

    let arguments = arguments.build(tool.schema()).map_err(|reason| wrong(&tool, vec![reason]))?;
    let limit = roster.servers.limits.message_bytes;
    if arguments.get().len() > limit {
        return Err(Error::Limit {
            what: "the size of the arguments",
            setting: "message_bytes",
            limit,
        });
    }
    let needs_approval = upstream.access_to(&tool) == Access::Ask;
    // No one is asked to approve a call that would then be refused.
    let is_left_to_session = checks.validate
        && checks.may_leave_to_session
        && !needs_approval
        && instance.client.is_running_in_session();
    if checks.validate && !is_left_to_session {
        validate(&tool, &arguments, &instance.client.context)?;
    }
    let denies_changed = upstream.denies_changed();
    Ok(Admitted { instance, tool, arguments, needs_approval, is_left_to_session, denies_changed })
}

/// Whether validating would give neither an error nor a warning.
pub(crate) fn fits_cleanly(tool: &ToolDefinition, arguments: &Arguments) -> bool {
    let Ok(arguments) = arguments.clone().build(tool.schema()) else { return false };
    misspellings(tool, &arguments).is_empty()
        && matches!(tool.schema().check(&arguments), Verdict::Fits)
}

fn misspellings(tool: &ToolDefinition, arguments: &RawValue) -> Vec<String> {
    let given = Object::parse(arguments).unwrap_or_default();
    misspelt_names(given.members().map(|(name, _)| name), tool.schema().only_names())
}

fn validate(tool: &ToolDefinition, arguments: &RawValue, context: &Context) -> Result<(), Error> {
    let mut reasons = misspellings(tool, arguments);
    match tool.schema().check(arguments) {
        Verdict::Fits => {}
        Verdict::Refused(more) => reasons.extend(more),
        Verdict::Unchecked(why) => {
            let warning = format!("{} is called unchecked: {why}", tool.full_name());
            tracing::warn!("{}", context.quote(&warning));
        }
    }
    if reasons.is_empty() { Ok(()) } else { Err(wrong(tool, reasons)) }
}

fn wrong(tool: &ToolDefinition, reasons: Vec<String>) -> Error {
    Error::Arguments { server: Some(tool.server().to_owned()), name: tool.full_name(), reasons }
}
