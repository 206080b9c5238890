//! The threads of scans, rules and uploads. They yield the processor to those that answer people and apply fixes.

use std::io;
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};

/// Starting a thread anew for each scan would gain nothing.
const IDLE_LIFE: Duration = Duration::from_secs(24 * 3600);

pub struct Background {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Background {
    /// The one thread that reads clusters. That is enough, since a scan mostly waits. With more, the allocator comes
    /// to keep a scan's worth of memory for each.
    pub fn for_scans() -> io::Result<Self> {
        Self::start(Builder::new_multi_thread().worker_threads(1).thread_name("scan").enable_all())
    }

    /// At most this many threads for `spawn_blocking`, and no other.
    pub fn for_blocking(name: &str, threads: usize) -> Self {
        let mut builder = Builder::new_current_thread();
        builder.max_blocking_threads(threads.max(1)).thread_keep_alive(IDLE_LIFE).thread_name(name);
        builder.thread_stack_size(unstick_rules::ROOMY_STACK_BYTES);
        Self::start(&mut builder).expect("a runtime with no I/O driver asks nothing of the system")
    }

    fn start(builder: &mut Builder) -> io::Result<Self> {
        let runtime = builder.on_thread_start(yielding()).build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    pub fn handle(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for Background {
    /// A runtime's own drop blocks, which async code must not.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// What puts a new thread below the present one. Only Linux keeps a niceness for each thread.
fn yielding() -> impl Fn() {
    // About a tenth of a contested core: a scan slows down, and does not stop.
    const STEPS: i32 = 10;
    let own = rustix::process::getpriority_process(None).ok().filter(|_| cfg!(target_os = "linux"));
    move || {
        if let Some(Err(error)) = own.map(|own| rustix::process::setpriority_process(None, own + STEPS)) {
            tracing::debug!(%error, "scans keep the usual priority");
        }
    }
}
