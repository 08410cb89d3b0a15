//! The binary's own part of the platform: a library must leave a process's signals alone.

use std::sync::Arc;

pub(crate) use dunce::canonicalize as real_path;
use hotmem::Control;
use signal_hook::{consts, flag};

/// The first signal lets the operation clean up. A second one ends the process at once.
pub(crate) fn cancel_on_signals(control: &Control) {
    // Without its handler a signal is a kill, which every target survives too.
    #[cfg(unix)]
    let _ = flag::register(consts::SIGXFSZ, Arc::default());
    for signal in [consts::SIGINT, consts::SIGTERM] {
        let _ = flag::register_conditional_default(signal, control.cancel_flag());
        let _ = flag::register(signal, control.cancel_flag());
    }
}

/// The terminal sends these to the agent too. They are for it, and its session must still be saved.
pub(crate) fn outlive_terminal_signals() {
    #[cfg(unix)]
    let signals = [consts::SIGINT, consts::SIGQUIT, consts::SIGHUP];
    #[cfg(windows)]
    let signals = [consts::SIGINT];
    // Without a handler the launch record still leads the next save to the session.
    for signal in signals {
        let _ = flag::register(signal, Arc::default());
    }
}
