//! The promises of [`Runtime`].

use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::{Either, select};

use super::eventually;
use crate::ports::Runtime;

const NAP: Duration = Duration::from_millis(20);

/// Checks a [`Runtime`].
pub async fn runtime(runtime: &dyn Runtime) {
    the_clocks_keep_time(runtime).await;
    any_thread_may_spawn(runtime).await;
    blocking_work_runs_elsewhere(runtime).await;
    random_bytes_differ(runtime);
}

async fn the_clocks_keep_time(runtime: &dyn Runtime) {
    let before = runtime.now();
    let first = select(runtime.sleep(Duration::MAX), runtime.sleep(NAP)).await;
    assert!(matches!(first, Either::Right(_)), "the longest sleep outlasts a short one");
    assert!(runtime.now() >= before + NAP, "a sleep lasts at least as long as asked, by `now`");
    let year_2020 = SystemTime::UNIX_EPOCH + Duration::from_secs(1_577_836_800);
    assert!(runtime.wall_time() > year_2020, "wall time is the time of day");
}

async fn any_thread_may_spawn(runtime: &dyn Runtime) {
    let (done, ran) = oneshot::channel();
    let from_elsewhere = || {
        let sleep = runtime.sleep(NAP);
        runtime.spawn(sleep.map(|()| done.send(()).unwrap()).boxed());
    };
    std::thread::scope(|scope| scope.spawn(from_elsewhere).join())
        .expect("any thread may sleep and spawn");
    eventually(runtime, "a spawned task runs", ran).await.expect("a task runs to its end");
}

async fn blocking_work_runs_elsewhere(runtime: &dyn Runtime) {
    let (release, released) = mpsc::channel();
    let (done, ran) = oneshot::channel();
    runtime.spawn_blocking(Box::new(move || {
        done.send(released.recv_timeout(Duration::from_secs(10))).unwrap()
    }));
    release.send(()).expect("blocking work doesn't hold up its caller");
    eventually(runtime, "blocking work runs", ran).await.unwrap().unwrap();
}

fn random_bytes_differ(runtime: &dyn Runtime) {
    let random = || {
        let mut bytes = [0; 32];
        runtime.fill_random(&mut bytes).expect("random bytes can be had");
        bytes
    };
    assert_ne!(random(), random(), "random bytes don't repeat");
}
