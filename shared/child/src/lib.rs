//! A thread that runs out of memory or stack takes its process with it. So work that outside input
//! can drive that far runs in a short-lived, limited copy of the program.

use std::io;
use std::process::{Output, Stdio};

use tokio::process::Command;
use tokio::sync::{Mutex, MutexGuard};

/// Held while a document is read or a picture decoded. Either may take most of a function's
/// memory, so many together must need no more than one.
pub async fn heavy_work() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::const_new(());
    TURN.lock().await
}

/// This program again, with no environment. Dropping the child kills it.
pub fn own_copy(arguments: &[&str]) -> io::Result<Command> {
    // On Linux it is the same program even after an upgrade has replaced the file.
    let program =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    command.args(arguments).env_clear().stderr(Stdio::piped()).kill_on_drop(true);
    if cfg!(windows) {
        // Parts of the system fail to load without it.
        command.envs(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root)));
    }
    // Ctrl-C in a terminal is for the parent to act on.
    #[cfg(unix)]
    command.process_group(0);
    Ok(command)
}

/// Whether this process is a copy whose first argument is `flag`.
pub fn is_copy(flag: &str) -> bool {
    std::env::args_os().nth(1).is_some_and(|argument| argument == flag)
}

/// For the copy to call before it starts on the work.
#[cfg(unix)]
pub fn limit_self(memory_bytes: u64, cpu_seconds: Option<u64>) {
    use nix::sys::resource::{Resource, setrlimit};

    // These fail where a limit is lower already, or the system has no such limit.
    let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    let _ = setrlimit(Resource::RLIMIT_DATA, memory_bytes, memory_bytes);
    if let Some(seconds) = cpu_seconds {
        let _ = setrlimit(Resource::RLIMIT_CPU, seconds, seconds + 1);
    }
}

/// Elsewhere only the parent's time limit binds the copy.
#[cfg(not(unix))]
pub fn limit_self(_memory_bytes: u64, _cpu_seconds: Option<u64>) {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exhausted {
    Stack,
    Memory,
    Cpu,
}

/// What a copy ran out of, if that is how it ended.
pub fn cause_of_death(output: &Output) -> Option<Exhausted> {
    let last_words = String::from_utf8_lossy(&output.stderr);
    if last_words.contains("overflowed its stack") {
        Some(Exhausted::Stack)
    } else if last_words.contains("memory allocation") {
        Some(Exhausted::Memory)
    } else {
        #[cfg(unix)]
        if std::os::unix::process::ExitStatusExt::signal(&output.status) == Some(nix::libc::SIGXCPU)
        {
            return Some(Exhausted::Cpu);
        }
        None
    }
}
