//! The signals that end a run. Left to their defaults, they would leave our children running.

/// Resolves on the first of them. They are caught from this call on.
pub fn interrupted() -> impl Future<Output = ()> {
    use futures_util::FutureExt;
    use libc::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};

    // What our caller has us ignore stays ignored, as HUP under `nohup`. Not INT, which a
    // shell ignores for every job that a script starts in the background.
    let others = [SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ];
    let others = others.into_iter().filter(|signal| !is_ignored(*signal));
    let waits = others.chain([SIGINT, SIGTERM]).map(|signal| {
        let mut stream = tokio::signal::unix::signal(signal.into()).expect("it can be caught");
        Box::pin(async move { stream.recv().await })
    });
    futures_util::future::select_all(waits).map(drop)
}

fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and without a new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
