//! Counts instructions by call stack, for a flame graph.
//!
//! The *call tree* has one node for each distinct stack of script functions and host functions. The interpreter
//! hands over at every call and return while there is one, so each stretch of instructions has a single stack.

use hashbrown::HashMap;

use crate::Text;
use crate::abi::Frame;

/// The most frames of one run that a stack records. Deeper calls are attributed to the last recorded frame.
const MAX_FRAMES: usize = 128;
/// The most nodes in a tree. Once the tree is full, a new stack is attributed to its nearest ancestor.
const MAX_NODES: usize = 1 << 20;
const ROOT: usize = 0;

/// The function at the top of a call stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// No function: the stack is empty. Only the first node has this.
    Root,
    /// The script function with this index.
    Script(u32),
    /// The host function with this name.
    Host(Text),
}

/// One call stack in a call tree.
#[derive(Clone, Debug)]
pub struct CallNode {
    /// The index of the node for this stack without its newest call. A parent precedes its children.
    pub parent: usize,
    /// The function at the top of the stack.
    pub callee: Callee,
    /// For a script function, the instructions run with exactly this stack. For a host function, the number of calls.
    pub count: u64,
}

/// A host call in progress.
struct HostCall {
    node: usize,
    /// The node of the script function that has made the call.
    caller: usize,
    /// How many of the execution state's frames are under the call, and so belong to an outer run.
    outer_frames: usize,
}

/// The instructions and the host calls of a machine, by call stack.
pub struct CallTree {
    nodes: Vec<CallNode>,
    children: HashMap<(usize, Callee), usize>,
    host_calls: Vec<HostCall>,
    /// The node whose function is running.
    running: usize,
    /// The instruction count when `running` was last credited.
    since: u64,
}

impl CallTree {
    /// Creates a tree that has only its root. `now` is the machine's instruction count, from which counting starts.
    pub(crate) fn new(now: u64) -> Self {
        Self {
            nodes: vec![CallNode { parent: ROOT, callee: Callee::Root, count: 0 }],
            children: HashMap::new(),
            host_calls: Vec::new(),
            running: ROOT,
            since: now,
        }
    }

    /// Records that the newest of `frames` runs from the instruction count `now` on.
    pub(crate) fn switch(&mut self, now: u64, frames: &[Frame]) {
        self.credit(now);
        let (mut node, outer_frames) = match self.host_calls.last() {
            Some(call) => (call.node, call.outer_frames),
            None => (ROOT, 0),
        };
        for frame in frames.iter().skip(outer_frames).take(MAX_FRAMES) {
            node = self.child(node, Callee::Script(frame.function));
        }
        self.running = node;
    }

    /// Records that the running function calls the host function `name`. `outer_frames` is the number of frames that a
    /// nested run would already find in the execution state.
    pub fn enter_host(&mut self, name: Text, outer_frames: usize) {
        let node = self.child(self.running, Callee::Host(name));
        self.nodes[node].count += 1;
        self.host_calls.push(HostCall { node, caller: self.running, outer_frames });
    }

    /// Notes that the innermost host call has ended, at the instruction count `now`.
    pub fn leave_host(&mut self, now: u64) {
        self.credit(now);
        if let Some(call) = self.host_calls.pop() {
            self.running = call.caller;
        }
    }

    /// Returns the nodes, with their counts up to the instruction count `now`.
    pub(crate) fn finish(mut self, now: u64) -> Vec<CallNode> {
        self.credit(now);
        self.nodes
    }

    /// Attributes the instructions up to the count `now` to the running node.
    fn credit(&mut self, now: u64) {
        self.nodes[self.running].count += now.wrapping_sub(self.since);
        self.since = now;
    }

    /// Returns the node for `callee` under `parent`, and adds it if it is new. Returns `parent` if the tree is too
    /// full.
    fn child(&mut self, parent: usize, callee: Callee) -> usize {
        let key = (parent, callee);
        if let Some(&child) = self.children.get(&key) {
            return child;
        }
        if self.nodes.len() == MAX_NODES {
            return parent;
        }
        self.nodes.push(CallNode { parent, callee: key.1.clone(), count: 0 });
        self.children.insert(key, self.nodes.len() - 1);
        self.nodes.len() - 1
    }
}
