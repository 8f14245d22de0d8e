//! *Peers*: other implementations of the VMs, each run in its own process. A peer that is not installed is skipped.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use crate::suite::{Run, timed};
use crate::{engine, scratch};

/// A peer's process and its output. It answers each request line with the seconds taken and a result.
struct Peer(Child, BufReader<ChildStdout>);

impl Peer {
    /// Starts a peer, and returns a run that sends it `request` and checks that the result is `expected`. Returns
    /// `None` if the peer does not start.
    fn start(command: &mut Command, request: String, expected: String) -> Option<Run> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok();
        let mut peer = child.and_then(|mut child| {
            Some(BufReader::new(child.stdout.take()?)).map(|output| Self(child, output))
        });
        if peer.as_mut().is_none_or(|peer| peer.line() != "ready") {
            eprintln!("skipping {command:?}, which does not start");
            return None;
        }
        let mut peer = peer?;
        Some(Box::new(move || {
            writeln!(peer.0.stdin.as_ref().unwrap(), "{request}").unwrap();
            let answer = peer.line();
            let (seconds, result) = answer.split_once(' ').unwrap();
            assert_eq!(result, expected);
            Duration::from_secs_f64(seconds.parse().unwrap())
        }))
    }

    fn line(&mut self) -> String {
        (&mut self.1).lines().next().and_then(Result::ok).unwrap_or_default()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

fn script(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/peers").join(name)
}

/// Returns ZenKit as a contender, if it is installed. `request` has the fields that `peers/daedalus.py` describes.
pub fn zenkit(request: &[&str], expected: i32) -> Option<(&'static str, Run)> {
    let mut command = Command::new("python3");
    command.arg(script("daedalus.py")).arg(scratch("zenkit"));
    Some(("ZenKit", Peer::start(&mut command, request.join("\t"), expected.to_string())?))
}

/// Returns LuaJIT as two contenders for the benchmark `name`, with its JIT off and on, if it is installed.
pub fn luajit(name: &str, expected: &str) -> impl Iterator<Item = (&'static str, Run)> {
    [("LuaJIT off", "-joff"), ("LuaJIT on", "-jon")].into_iter().filter_map(move |(label, flag)| {
        let mut command = Command::new("luajit");
        Some((
            label,
            Peer::start(command.arg(flag).arg(script("gsc.lua")), name.into(), expected.into())?,
        ))
    })
}

/// Returns the original PxdScript VM as a contender, if `SCRIPTLIFT_PXD_ORIGINAL` names a build of it. The whole
/// process is timed.
pub fn original_pxd(listing: &str, last_score: i32) -> Option<(&'static str, Run)> {
    let mut command = Command::new(std::env::var_os("SCRIPTLIFT_PXD_ORIGINAL")?);
    std::fs::write(scratch("bench.cde"), engine::assemble(listing)).unwrap();
    command.arg("bench.cde").current_dir(scratch(""));
    let run = move || {
        assert!(
            String::from_utf8_lossy(&command.output().unwrap().stdout)
                .contains(&format!("score: {last_score}\n"))
        )
    };
    Some(("original", timed(run)))
}
