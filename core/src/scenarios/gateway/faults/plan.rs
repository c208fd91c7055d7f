//! What happens in one run, and when. A plan that fails is shrunk to its fewest steps.

use proptest::prelude::*;
use proptest::sample::select;
use serde::{Deserialize, Serialize};

use super::server::Binding;
use crate::Mode;

#[derive(Debug, Clone)]
pub(super) struct Plan {
    pub(super) mode: Mode,
    /// Each step comes that many milliseconds after the one before it began.
    pub(super) steps: Vec<(u64, Step)>,
}

#[derive(Debug, Clone)]
pub(super) enum Step {
    Call(Call),
    Stall(Binding, u64),
    Crash(Binding),
    ChangeList(Binding),
    /// The gateway's owner stops the server, or restarts it.
    Stop(Binding),
    Restart(Binding),
    /// The config gets another entry for the server, or none.
    Reconfigure(Binding, Entry),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Entry {
    Plain,
    Edited,
    Isolated,
    Removed,
}

#[derive(Debug, Clone)]
pub(super) struct Call {
    pub(super) front: Front,
    pub(super) token: &'static str,
    pub(super) server: Binding,
    /// The tool `extra` comes and goes.
    pub(super) tool: &'static str,
    pub(super) padding: usize,
    pub(super) work: Work,
    /// After how many milliseconds the caller leaves, and how.
    pub(super) leaves: Option<(u64, Leaving)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Front {
    Library,
    ModernHost,
    LegacyHost,
}

/// These differ only for a legacy host, whose call goes on unless it is cancelled.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Leaving {
    Cancels,
    HangsUp,
}

/// What the server does in a call. It travels in the arguments.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Work {
    /// With `None` it goes on until it is cancelled.
    pub(super) millis: Option<u64>,
    pub(super) reports_progress: bool,
    pub(super) asks: bool,
    pub(super) ignores_cancellation: bool,
}

/// Times on both sides of the timeouts, with repeats, so that things also happen at one instant.
fn millis() -> impl Strategy<Value = u64> {
    prop_oneof![select(vec![0, 1, 1000, 5000]), 0..200_u64, 0..8000_u64]
}

fn work() -> impl Strategy<Value = Work> {
    let flags = (any::<bool>(), prop::bool::weighted(0.4), prop::bool::weighted(0.4));
    (prop::option::weighted(0.8, millis()), flags).prop_map(
        |(millis, (reports_progress, asks, is_stubborn))| Work {
            millis,
            reports_progress,
            asks,
            ignores_cancellation: is_stubborn && millis.is_some(),
        },
    )
}

fn call(server: Binding) -> impl Strategy<Value = Call> {
    let front = select(vec![Front::Library, Front::ModernHost, Front::LegacyHost]);
    let leaving = select(vec![Leaving::Cancels, Leaving::HangsUp]);
    let leaves = prop::option::weighted(0.4, (millis(), leaving));
    let tool = select(vec!["work", "work", "work", "extra"]);
    (front, select(vec!["*", "**"]), tool, select(vec![0, 3000, 3000]), work(), leaves).prop_map(
        move |(front, token, tool, padding, work, leaves)| Call {
            front,
            token,
            server,
            tool,
            padding,
            work,
            leaves,
        },
    )
}

fn step(server: Binding) -> impl Strategy<Value = Step> {
    let entry = select(vec![Entry::Plain, Entry::Edited, Entry::Isolated, Entry::Removed]);
    prop_oneof![
        24 => call(server).prop_map(Step::Call),
        4 => (1..20_000_u64).prop_map(move |millis| Step::Stall(server, millis)),
        2 => Just(Step::Crash(server)),
        1 => Just(Step::ChangeList(server)),
        1 => select(vec![Step::Stop(server), Step::Restart(server)]),
        1 => entry.prop_map(move |entry| Step::Reconfigure(server, entry)),
    ]
}

/// A plan keeps to two servers, so that its steps get in each other's way.
pub(super) fn plan() -> impl Strategy<Value = Plan> {
    // Most can go wrong on a pipe that all calls share.
    let pipes = [Binding::ModernStdio, Binding::LegacyStdio];
    let server = || select([&Binding::ALL[..], &pipes].concat());
    let steps = (server(), server()).prop_flat_map(|(first, second)| {
        let pause = prop_oneof![Just(0), 0..50_u64, 0..2000_u64];
        prop::collection::vec((pause, prop_oneof![3 => step(first), 1 => step(second)]), 1..40)
    });
    (select(vec![Mode::Direct, Mode::Search]), steps).prop_map(|(mode, steps)| Plan { mode, steps })
}
