//! Runs cases in this process, or in a *worker*: a child process whose crash or hang is only a failed case.

use std::io::{self, BufRead, BufReader, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Case, Failure, Target, Verdict};

/// A function that makes the command for a worker process, which must call [`serve`].
pub type WorkerCommand = Arc<dyn Fn() -> Command + Send + Sync>;

/// A request to a worker, which is sent as one line of JSON.
#[derive(Serialize, Deserialize)]
struct Request {
    format: String,
    case: Case,
    /// Whether the interpreter's log is wanted, instead of a verdict.
    wants_reference: bool,
}

/// A worker's reply, which is sent as one line of JSON. `None` means that the case does not load.
#[derive(Serialize, Deserialize)]
enum Reply {
    Ready,
    Verdict(Option<Verdict>),
    Reference(Option<String>),
}

/// Carries out a request in this process. A panic becomes a verdict of [`Failure::Crash`].
fn answer(target: &dyn Target, request: &Request) -> Reply {
    let work = || {
        if request.wants_reference {
            Reply::Reference(target.reference(&request.case))
        } else {
            Reply::Verdict(target.run_case(&request.case))
        }
    };
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        failed(Failure::Crash(format!("panic: {}", text.escape_debug())))
    })
}

/// Returns the reply that says that a case has failed in this way.
fn failed(failure: Failure) -> Reply {
    Reply::Verdict(Some(Verdict::failed(failure)))
}

/// Runs the main loop of a worker process, which answers requests from standard input until that ends.
pub fn serve(targets: &[&dyn Target]) -> io::Result<()> {
    let send = |reply: &Reply| writeln!(io::stdout(), "{}", serde_json::to_string(reply)?);
    send(&Reply::Ready)?;
    for line in io::stdin().lines() {
        let request: Request = serde_json::from_str(&line?)?;
        let target = targets.iter().find(|target| target.name() == request.format);
        send(&answer(*target.ok_or_else(|| io::Error::other("unknown format"))?, &request))?;
    }
    Ok(())
}

/// A runner of cases, one at a time, in this process or in a worker process.
pub struct CaseRunner {
    command: Option<WorkerCommand>,
    worker: Option<Worker>,
    /// How long a case may take in a child process.
    pub(crate) timeout: Duration,
}

impl CaseRunner {
    /// The default timeout. Cases take milliseconds, so this leaves room for a very busy computer.
    pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

    /// Creates a runner that uses the worker processes that `command` starts, or without a command this process.
    pub fn new(command: Option<WorkerCommand>) -> Self {
        Self { command, worker: None, timeout: Self::DEFAULT_TIMEOUT }
    }

    /// Runs a case in both engines, and returns the verdict. Returns `None` if the case does not load.
    pub fn run_case(&mut self, target: &dyn Target, case: &Case) -> io::Result<Option<Verdict>> {
        Ok(if let Reply::Verdict(verdict) = self.ask(target, case, false)? {
            verdict
        } else {
            None
        })
    }

    /// Returns the interpreter's log of a case, if it loads and the interpreter survives it.
    pub(crate) fn reference(
        &mut self,
        target: &dyn Target,
        case: &Case,
    ) -> io::Result<Option<String>> {
        Ok(if let Reply::Reference(log) = self.ask(target, case, true)? { log } else { None })
    }

    /// Sends a request to the worker, which is started if need be, and waits for the reply. A timeout or the worker's
    /// death becomes a failed verdict. Without a command, the request is answered in this process. If
    /// `wants_reference`, the request is for the interpreter's log of the case instead of a verdict.
    fn ask(
        &mut self,
        target: &dyn Target,
        case: &Case,
        wants_reference: bool,
    ) -> io::Result<Reply> {
        let request = Request { format: target.name().into(), case: case.clone(), wants_reference };
        let Some(command) = &self.command else {
            return Ok(answer(target, &request));
        };
        let mut worker = match self.worker.take() {
            Some(worker) => worker,
            None => Worker::start(command())?,
        };
        let line = serde_json::to_string(&request)? + "\n";
        // If the child has died, the missing reply says so.
        if let Some(input) = &mut worker.child.stdin {
            let _ = input.write_all(line.as_bytes());
        }
        Ok(match worker.replies.recv_timeout(self.timeout) {
            Ok(reply) => {
                // After a failure, native code may have damaged the child.
                let is_sound =
                    !matches!(&reply, Reply::Verdict(Some(verdict)) if verdict.failure.is_some());
                self.worker = is_sound.then_some(worker);
                reply
            }
            Err(RecvTimeoutError::Timeout) => failed(Failure::Hang),
            Err(RecvTimeoutError::Disconnected) => {
                failed(Failure::Crash(worker.child.wait()?.to_string()))
            }
        })
    }
}

/// A worker process, and the replies that a thread reads from its output. Dropping it kills the process.
struct Worker {
    child: Child,
    replies: Receiver<Reply>,
}

impl Worker {
    /// Starts a worker process, and a thread that reads its replies. Waits for the worker to say that it is ready, and
    /// fails if it does not do so in time.
    fn start(mut command: Command) -> io::Result<Self> {
        command.env("RUST_BACKTRACE", "0");
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let output = BufReader::new(child.stdout.take().expect("it is piped"));
        let (sender, replies) = channel();
        std::thread::spawn(move || {
            let replies = output
                .lines()
                .map_while(Result::ok)
                .filter_map(|line| serde_json::from_str(&line).ok());
            for reply in replies {
                if sender.send(reply).is_err() {
                    break;
                }
            }
        });
        let worker = Self { child, replies };
        match worker.replies.recv_timeout(CaseRunner::DEFAULT_TIMEOUT) {
            Ok(Reply::Ready) => Ok(worker),
            _ => Err(io::Error::other("the worker process did not start serving")),
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // The process may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
