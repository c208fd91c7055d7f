//! The promises of [`Runtime`].

use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::{Either, select};

use super::eventually;
use crate::ports::Runtime;

/// Checks a [`Runtime`].
pub async fn runtime(runtime: &dyn Runtime) {
    let (before, nap) = (runtime.now(), Duration::from_millis(20));
    let first = select(runtime.sleep(Duration::MAX), runtime.sleep(nap)).await;
    assert!(matches!(first, Either::Right(_)), "the longest sleep outlasts a short one");
    assert!(runtime.now() >= before + nap, "a sleep lasts at least as long as asked, by `now`");
    let year_2020 = SystemTime::UNIX_EPOCH + Duration::from_secs(1_577_836_800);
    assert!(runtime.wall_time() > year_2020, "wall time is the time of day");

    let (done, ran) = oneshot::channel();
    let from_elsewhere = || {
        let sleep = runtime.sleep(nap);
        runtime.spawn(sleep.map(|()| done.send(()).unwrap()).boxed());
    };
    std::thread::scope(|scope| scope.spawn(from_elsewhere).join())
        .expect("any thread may sleep and spawn");
    eventually(runtime, "a spawned task runs", ran).await.expect("a task runs to its end");
    let ((release, released), (done, ran)) = (mpsc::channel(), oneshot::channel());
    runtime.spawn_blocking(Box::new(move || {
        done.send(released.recv_timeout(Duration::from_secs(10))).unwrap()
    }));
    release.send(()).expect("blocking work doesn't hold up its caller");
    eventually(runtime, "blocking work runs", ran).await.unwrap().unwrap();

    let random = || {
        let mut bytes = [0; 32];
        runtime.fill_random(&mut bytes).expect("random bytes can be had");
        bytes
    };
    assert_ne!(random(), random(), "random bytes don't repeat");
}
