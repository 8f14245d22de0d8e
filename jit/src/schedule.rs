//! Decides which hot function is compiled next, and when.
//!
//! Compiling a function takes as long as interpreting it some ten thousand times, and most of a game's hot functions
//! never repay that in a short run. So the compiler spends only the time that scripts have *earned*: a small part of
//! what they have taken in the interpreter, and most of what native code has saved them. It spends it first on the
//! function that has been hottest for its size.

use std::time::Duration;

use hashbrown::HashMap;
use scriptlift_runtime::{Assumptions, Usage};

/// The compile time that an instruction earns in either engine. In a game, one takes 15 to 20 ns with the host's work.
const EARNED_BY_ANY: Duration = Duration::from_nanos(1);
/// The further compile time that a native instruction earns. In a game, one saves about 6 ns.
const EARNED_BY_NATIVE: Duration = Duration::from_nanos(3);
/// The further compile time that an instruction earns in a run that is longer than a game's frame can afford. Such a
/// run is bound by computation, so native code saves nearly all its time.
const EARNED_IN_LONG_RUN: Duration = Duration::from_nanos(8);
/// The number of instructions after which a run counts as long. They take about a millisecond to interpret.
const LONG_RUN: u64 = 250_000;
/// The least earned time for which a thread is started. Starting one takes a tenth of that.
const WORTH_A_THREAD: Duration = Duration::from_millis(2);

/// The functions that wait for the compiler.
pub(crate) struct Schedule {
    jobs: HashMap<u32, Job>,
    /// The nanoseconds of compile time that have been earned and not spent, or `None` if there is no limit.
    balance: Option<i64>,
    /// The balance at which starting a thread is next considered.
    next_check: i64,
}

/// A function that a machine wants to have compiled.
struct Job {
    allowed: Assumptions,
    /// The number of calls, returns and loop iterations in the function so far.
    heat: u64,
    /// The estimated time to compile the function, in nanoseconds.
    cost: i64,
    /// Whether a thread is compiling the function.
    is_taken: bool,
}

/// Converts a duration to nanoseconds, saturating at `i64::MAX`.
fn nanoseconds(time: Duration) -> i64 {
    i64::try_from(time.as_nanos()).unwrap_or(i64::MAX)
}

impl Schedule {
    /// Creates an empty schedule. If `is_thrifty`, it spends only the time that scripts earn, and otherwise it has no
    /// limit.
    pub(crate) fn new(is_thrifty: bool) -> Self {
        Self {
            jobs: HashMap::new(),
            balance: is_thrifty.then_some(0),
            next_check: nanoseconds(WORTH_A_THREAD),
        }
    }

    /// Notes that a machine wants a function, and credits the time that `usage` has earned. `cost` estimates the
    /// compile time, and is called only if the function is new to the schedule.
    pub(crate) fn want(
        &mut self,
        function: u32,
        allowed: &Assumptions,
        usage: Usage,
        cost: impl FnOnce() -> Duration,
    ) {
        let new = || Job {
            allowed: allowed.clone(),
            heat: 0,
            cost: nanoseconds(cost()).max(1),
            is_taken: false,
        };
        let job = self.jobs.entry(function).or_insert_with(new);
        job.heat += u64::from(usage.events);
        job.allowed.clone_from(allowed);
        let earned = |count: u64, each| {
            i64::try_from(count).unwrap_or(i64::MAX).saturating_mul(nanoseconds(each))
        };
        self.add(earned(usage.instructions, EARNED_BY_ANY));
        self.add(earned(usage.native_instructions, EARNED_BY_NATIVE));
        if usage.run_length > LONG_RUN {
            self.add(earned(usage.instructions, EARNED_IN_LONG_RUN));
        }
    }

    /// Adds to the time that the compiler may still spend, unless that is unlimited. A negative amount spends time.
    fn add(&mut self, nanoseconds: i64) {
        if let Some(balance) = &mut self.balance {
            *balance = balance.saturating_add(nanoseconds);
        }
    }

    /// Returns whether scripts have run for long enough, and so earned enough compile time, to start a thread for the
    /// next function.
    pub(crate) fn is_worth_a_thread(&mut self) -> bool {
        if self.balance.is_some_and(|balance| balance < self.next_check) {
            return false;
        }
        // Looking at every function is too slow to be done at every poll.
        let is_due = self.next().is_some();
        let already = if is_due { 0 } else { self.balance.unwrap_or(0) };
        self.next_check = already.saturating_add(nanoseconds(WORTH_A_THREAD));
        is_due
    }

    /// Returns the waiting function that is hottest for its cost, if that cost has been earned.
    fn next(&self) -> Option<u32> {
        let waiting = self.jobs.iter().filter(|(_, job)| !job.is_taken);
        let profit = |job: &Job| job.heat as f64 / job.cost as f64;
        let (&function, job) = waiting.max_by(|(_, a), (_, b)| profit(a).total_cmp(&profit(b)))?;
        self.balance.is_none_or(|balance| balance >= job.cost).then_some(function)
    }

    /// Marks the [next](Self::next) function as taken, and spends its estimated cost. Returns the function, and what
    /// its code may assume. Returns `None` if no function is waiting, or if the cost of the best one has not been
    /// earned yet.
    pub(crate) fn take(&mut self) -> Option<(u32, Assumptions)> {
        let function = self.next()?;
        let job = self.jobs.get_mut(&function)?;
        job.is_taken = true;
        let cost = job.cost;
        let allowed = job.allowed.clone();
        self.add(-cost);
        Some((function, allowed))
    }

    /// Removes a function that has been compiled, and corrects the balance by the `time` that this really took.
    pub(crate) fn finish(&mut self, function: u32, time: Duration) {
        if let Some(job) = self.jobs.remove(&function) {
            self.add(job.cost - nanoseconds(time));
        }
    }

    /// Forgets all requested functions, so that the workers get no more jobs.
    pub(crate) fn clear(&mut self) {
        self.jobs.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn want(
        schedule: &mut Schedule,
        function: u32,
        events: u32,
        instructions: u64,
        cost_micros: u64,
    ) {
        let usage = Usage { events, instructions, ..Usage::default() };
        schedule.want(function, &Assumptions::NONE, usage, || Duration::from_micros(cost_micros));
    }

    #[test]
    fn the_function_that_is_hottest_for_its_size_comes_first_once_its_time_is_earned() {
        let mut schedule = Schedule::new(true);
        want(&mut schedule, 1, 9000, 0, 1000);
        want(&mut schedule, 2, 2000, 99_000, 100);
        assert_eq!(schedule.next(), None);
        want(&mut schedule, 1, 0, 1000, 1000);
        assert_eq!(schedule.take().unwrap().0, 2);

        // The true time is what counts.
        schedule.finish(2, Duration::from_micros(300));
        want(&mut schedule, 1, 0, 1_199_000, 1000);
        assert_eq!(schedule.next(), None);
        want(&mut schedule, 1, 0, 1000, 1000);
        assert_eq!(schedule.next(), Some(1));
    }

    #[test]
    fn a_long_run_earns_its_code_sooner() {
        for (run_length, expected) in [(1000, None), (300_000, Some(1))] {
            let mut schedule = Schedule::new(true);
            let usage =
                Usage { events: 1, instructions: 200_000, native_instructions: 0, run_length };
            schedule.want(1, &Assumptions::NONE, usage, || Duration::from_millis(1));
            assert_eq!(schedule.next(), expected);
        }
    }

    #[test]
    fn without_thrift_nothing_waits() {
        let mut schedule = Schedule::new(false);
        want(&mut schedule, 1, 1, 0, 1_000_000);
        assert_eq!(schedule.take().unwrap().0, 1);
        assert!(schedule.take().is_none());
    }
}
