//! Servers whose tools change after they were first seen.

use super::fake_child::Program;
use super::*;
use crate::toolkit::{ChangeKind, Problem};
use crate::{Access, OnChange, Policy};

/// A server's tools, which a test replaces.
#[derive(Clone)]
pub(super) struct Tools(Arc<Mutex<Value>>);

impl Tools {
    pub(super) fn served(world: &World, first: Value) -> (Self, Program) {
        let tools = Self(Arc::new(Mutex::new(first)));
        let served = tools.clone();
        let program = Program::answering(world, move |request| match method(request) {
            "tools/list" => Some(result(request, json!({ "tools": *served.0.lock().unwrap() }))),
            _ => modern(request),
        });
        (tools, program)
    }

    pub(super) fn set(&self, tools: Value) {
        *self.0.lock().unwrap() = tools;
    }
}

pub(super) fn tool(name: &str, description: &str, is_read_only: bool) -> Value {
    json!({ "name": name, "description": description, "annotations": { "readOnlyHint": is_read_only } })
}

pub(super) fn denying(setup: &mut Setup) {
    setup.policy = Policy::new().changed(OnChange::Deny);
}

async fn changes(toolkit: &Toolkit, refresh: bool) -> Vec<(String, ChangeKind)> {
    let reviews = toolkit.review().refresh(refresh).await.unwrap();
    let changes = reviews.iter().flat_map(|review| review.changes());
    changes.map(|change| (change.tool.clone(), change.kind)).collect()
}

pub(super) async fn accept_all(toolkit: &Toolkit) {
    let reviews = toolkit.review().await.unwrap();
    assert!(!reviews.is_empty());
    for review in &reviews {
        toolkit.accept(review).await.unwrap();
    }
}

async fn refusal(toolkit: &Toolkit, name: &str) -> Option<Error> {
    toolkit.call(name, json!({})).await.err()
}

#[test]
fn a_change_is_warned_of_until_it_is_accepted() {
    World::run(async |world| {
        let [kept, old, gone] = ["kept", "edited", "gone"].map(|name| tool(name, "old", false));
        let (tools, program) = Tools::served(world, json!([kept, old, gone]));
        assert!(program.toolkit().tools().await.unwrap().problems().is_empty());
        tools.set(json!([gone, old, kept]));
        assert_eq!(changes(&program.toolkit(), true).await, []);

        tools.set(json!([kept, tool("edited", "new", false), tool("added", "", false)]));
        assert_eq!(changes(&program.toolkit(), false).await, []);
        let toolkit = program.toolkit();
        assert!(refusal(&toolkit, "s/edited").await.is_none());
        let listing = program.toolkit().tools().await.unwrap();
        assert_eq!(
            listing.iter().map(|it| it.needs_review()).collect::<Vec<_>>(),
            [false, true, true]
        );
        assert!(
            matches!(listing.problems(), [Problem::Unreviewed { tools, are_hidden: false, .. }] if tools.len() == 2)
        );
        assert_eq!(
            changes(&program.toolkit(), false).await,
            [
                ("added", ChangeKind::New),
                ("edited", ChangeKind::Changed),
                ("gone", ChangeKind::Removed)
            ]
            .map(|(name, kind)| (name.to_owned(), kind))
        );

        accept_all(&program.toolkit()).await;
        assert!(toolkit.tools().await.unwrap().problems().is_empty());
        assert_eq!(changes(&toolkit, true).await, []);
        world.reads.take();
        program.toolkit().search("kept").await.unwrap();
        assert_eq!(world.reads.take(), ["catalogue"]);
    });
}

#[test]
fn a_denied_change_is_hidden_and_refused_and_only_what_was_shown_is_accepted() {
    World::run(async |world| {
        let (tools, program) =
            Tools::served(world, json!([tool("a", "1", false), tool("b", "1", false)]));
        let toolkit = program.toolkit_with(|setup| {
            denying(setup);
            setup.store = None;
        });
        names(&toolkit).await;
        tools.set(json!([tool("a", "2", false), tool("b", "1", false)]));
        let shown = toolkit.review().refresh(true).await.unwrap();
        assert_eq!(names(&toolkit).await, ["s/b"]);
        assert!(toolkit.search("a").await.unwrap().is_empty());
        for name in ["s/a", "a", "s_a"] {
            assert!(
                matches!(refusal(&toolkit, name).await, Some(Error::Unreviewed { .. })),
                "{name}"
            );
        }

        tools.set(json!([tool("a", "3", false), tool("b", "1", false)]));
        toolkit.tools().refresh(true).await.unwrap();
        toolkit.accept(&shown[0]).await.unwrap();
        assert!(refusal(&toolkit, "s/a").await.is_some());
        assert_eq!(program.log.count("tools/call"), 0);
        accept_all(&toolkit).await;
        assert!(refusal(&toolkit, "s/a").await.is_none());
    });
}

#[test]
fn a_tool_whose_removal_was_accepted_may_come_and_go_but_not_change() {
    World::run(async |world| {
        let [kept, optional] = ["kept", "optional"].map(|name| tool(name, "old", false));
        let (tools, program) = Tools::served(world, json!([kept, optional]));
        let toolkit = program.toolkit_with(denying);
        names(&toolkit).await;
        tools.set(json!([kept]));
        assert_eq!(changes(&toolkit, true).await.len(), 1);
        accept_all(&toolkit).await;
        for list in [json!([kept, optional]), json!([kept])] {
            tools.set(list);
            assert_eq!(changes(&toolkit, true).await, []);
        }
        tools.set(json!([kept, tool("optional", "new", false)]));
        assert_eq!(changes(&toolkit, true).await, [("optional".to_owned(), ChangeKind::Changed)]);
        accept_all(&toolkit).await;
        tools.set(json!([kept]));
        assert_eq!(changes(&toolkit, true).await, []);
    });
}

#[test]
fn a_server_cannot_get_past_a_denying_policy_by_failing_to_list() {
    World::run(async |world| {
        let (tools, program) = Tools::served(world, json!([tool("a", "", false)]));
        names(&program.toolkit()).await;
        tools.set(json!("no list"));
        assert!(refusal(&program.toolkit_with(denying), "s/a").await.is_some());
        assert_eq!(program.log.count("tools/call"), 0);
        assert!(refusal(&program.toolkit(), "s/a").await.is_none());
    });
}

#[test]
fn only_a_tool_that_wrote_loses_its_claim_to_be_read_only() {
    World::run(async |world| {
        let (tools, program) =
            Tools::served(world, json!([tool("save", "", false), tool("get", "", true)]));
        let toolkit =
            || program.toolkit_with(|setup| setup.policy = Policy::new().writes(Access::Deny));
        names(&toolkit()).await;
        tools.set(json!([
            tool("save", "", true),
            tool("get", "new", true),
            tool("peek", "", true)
        ]));
        assert!(matches!(refusal(&toolkit(), "s/save").await, Some(Error::Unreviewed { .. })));
        assert_eq!(names(&toolkit()).await, ["s/get", "s/peek"]);
        accept_all(&toolkit()).await;
        assert!(refusal(&toolkit(), "s/save").await.is_none());
    });
}

#[test]
fn a_pin_goes_by_name_command_and_project_and_keeps_no_secret() {
    World::run(async |world| {
        let (tools, program) = Tools::served(world, json!([tool("a", "uses sk-secret-1", false)]));
        names(&program.toolkit()).await;
        tools.set(json!([tool("a", "other", false)]));
        let server =
            || ServerSpec::stdio("s", Command::new("server").args(["@2"]).env("API_KEY", "sk-2"));
        for (spec, shares_pin) in [
            (server().source("elsewhere"), true),
            (server().renamed("t"), false),
            (server().project("/project"), false),
            (stdio("s"), false),
        ] {
            let toolkit = program.toolkit_with(|setup| setup.servers = vec![spec]);
            assert_eq!(changes(&toolkit, true).await.len(), usize::from(shares_pin));
        }
        let records = world.records.lock().unwrap();
        assert!(
            records.values().all(|bytes| !String::from_utf8_lossy(bytes).contains("sk-secret"))
        );
    });
}

#[test]
fn a_damaged_pin_vouches_for_nothing_and_a_deleted_one_is_made_again() {
    World::run(async |world| {
        let (_, program) = Tools::served(world, json!([tool("a", "", false)]));
        names(&program.toolkit()).await;
        let key = world.list("pin").unwrap().remove(0);
        for damage in [&b"{"[..], br#"{"format":2,"listedAt":0,"tools":{}}"#] {
            world.put(&key, damage).unwrap();
            assert!(refusal(&program.toolkit_with(denying), "s/a").await.is_some());
            accept_all(&program.toolkit()).await;
        }
        world.take(&key).unwrap();
        assert!(refusal(&program.toolkit_with(denying), "s/a").await.is_none());
        assert_eq!(world.list("pin").unwrap(), [key]);
    });
}

#[test]
fn a_saved_list_from_before_the_pin_is_listed_again_and_not_offered() {
    World::run(async |world| {
        let (tools, program) = Tools::served(world, json!([tool("a", "1", false)]));
        let other = || {
            program
                .toolkit_with(|setup| setup.servers[0] = setup.servers[0].clone().source("other"))
        };
        names(&program.toolkit()).await;
        for (version, toolkit) in [("2", other()), ("3", program.toolkit())] {
            world.pass(1).await;
            tools.set(json!([tool("a", version, false)]));
            toolkit.tools().refresh(true).await.unwrap();
        }
        accept_all(&other()).await;
        assert_eq!(changes(&other(), false).await, []);
        assert_eq!(other().tools().await.unwrap()[0].description(), "3");
    });
}

/// The world's store, which can't be read while there is a fault.
struct Flaky(World, Arc<Mutex<Option<io::ErrorKind>>>);

impl RecordStore for Flaky {
    fn get(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        match *self.1.lock().unwrap() {
            Some(fault) => Err(fault.into()),
            None => self.0.get(key),
        }
    }

    fn put(&self, key: &RecordKey, bytes: &[u8]) -> io::Result<()> {
        self.0.put(key, bytes)
    }

    fn take(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        self.0.take(key)
    }

    fn list(&self, kind: &str) -> io::Result<Vec<RecordKey>> {
        self.0.list(kind)
    }

    fn lock(&self, key: &RecordKey) -> io::Result<RecordLock> {
        self.0.lock(key)
    }
}

#[test]
fn a_pin_that_cannot_be_read_lets_nothing_past() {
    for kind in [io::ErrorKind::NotConnected, io::ErrorKind::PermissionDenied] {
        World::run(async |world| {
            let (_, program) = Tools::served(world, json!([tool("a", "", false)]));
            let fault = Arc::new(Mutex::new(Some(kind)));
            let toolkit = program.toolkit_with(|setup| {
                denying(setup);
                setup.store = Some(Arc::new(Flaky(world.clone(), Arc::clone(&fault))));
            });
            assert!(matches!(refusal(&toolkit, "s/a").await, Some(Error::Store(_))), "{kind}");
            *fault.lock().unwrap() = None;
            assert!(refusal(&toolkit, "s/a").await.is_none());
        });
    }
}
