//! The threads that a command runs on.

use std::io;

use tokio::runtime::{Builder, Runtime};

/// Reading a thousand saved lists at once would otherwise start hundreds of threads.
const FEW_THREADS: usize = 4;
/// More than any config has pipes. A thread is started only when no other is free.
const THREADS_FOR_PIPES: usize = 1 << 16;

/// Windows can't poll a child's pipes, so there tokio keeps a blocking thread waiting on each.
const PIPES_BLOCK: bool = cfg!(windows);

pub(crate) fn build(is_gateway: bool) -> io::Result<Runtime> {
    builder(is_gateway, PIPES_BLOCK).build()
}

fn builder(is_gateway: bool, pipes_block: bool) -> Builder {
    let mut builder = Builder::new_multi_thread();
    builder.enable_all();
    if !is_gateway {
        // Servers are looked after on the worker, so that they still are while printing blocks the main thread.
        builder.worker_threads(1).max_blocking_threads(FEW_THREADS);
    }
    if pipes_block {
        builder.max_blocking_threads(THREADS_FOR_PIPES);
    }
    builder
}

#[cfg(test)]
mod tests {
    use std::sync::{RwLock, mpsc};
    use std::time::Duration;

    use super::*;

    #[test]
    fn work_goes_on_while_the_pipes_of_many_servers_each_hold_a_thread() {
        static SILENCE: RwLock<()> = RwLock::new(());
        for is_gateway in [false, true] {
            let runtime = builder(is_gateway, true).build().unwrap();
            let _silent = SILENCE.write().unwrap();
            // The stdout and stderr of 300 servers, which is past tokio's own limit too.
            for _ in 0..600 {
                runtime.spawn_blocking(|| drop(SILENCE.read()));
            }
            let (done, is_done) = mpsc::channel();
            runtime.spawn_blocking(move || done.send(()));
            is_done.recv_timeout(Duration::from_secs(60)).unwrap();
        }
    }
}
