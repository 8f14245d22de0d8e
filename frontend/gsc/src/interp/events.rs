//! Waits, notifies and endons.

use super::Exec;
use crate::cause::Cause;
use crate::guesses;
use crate::slot::{Slot, Tag};
use crate::world::{Done, Intent, Request, World, Yield};

impl Exec<'_> {
    /// Executes `wait`: pops a time in seconds, and suspends the thread for that long. After an invalid time, the
    /// thread continues at once.
    #[inline(always)]
    pub(super) fn wait(&mut self) -> Done {
        let time = self.pop()?;
        let ticks = guesses::ticks_of(time, self.world().tick_rate);
        let Some(ticks) = self.check(ticks, move |exec| Cause::Wait(exec.describe(time))) else {
            return Ok(());
        };
        self.suspend(Yield::Ticks, ticks, (0, 0))
    }

    /// Executes `waittillframeend`: suspends the thread until the other threads that are due in this tick have run.
    pub(super) fn wait_for_frame_end(&mut self) -> Done {
        self.suspend(Yield::FrameEnd, 0, (0, 0))
    }

    /// Pops an object and an event, and returns their handles. If either has the wrong type, it reports an error that
    /// names `keyword`, and returns `None`.
    #[inline(always)]
    fn pop_event(&mut self, keyword: &'static str) -> Done<Option<(u32, u32)>> {
        let object = self.pop()?;
        let event = self.pop()?;
        let handles =
            object.expect(Tag::Object).and_then(|object| Ok((object, event.expect(Tag::String)?)));
        Ok(self.check(handles, move |exec| Cause::Event {
            keyword,
            object: exec.describe(object),
            event: exec.describe(event),
        }))
    }

    /// Carries out a `waittill`. `takes` is the number of arguments that the following code takes, if that is known.
    ///
    /// Code that takes a fixed number and has no other operands cannot tell if it is always given exactly that many.
    /// Its stack then has a single height.
    #[inline(always)]
    pub(super) fn wait_till(&mut self, takes: Option<u8>) -> Done {
        let event = self.pop_event("waittill")?;
        let takes = if self.height() == self.floor { takes } else { None };
        self.reserve(self.height() + u32::from(takes.unwrap_or(0)))?;
        match event {
            Some(event) => self.suspend(
                if takes.is_some() { Yield::Arguments } else { Yield::Event },
                takes.map_or(0, u32::from),
                event,
            ),
            None => {
                for _ in 0..takes.unwrap_or(0) {
                    self.push(Slot::UNDEFINED)?;
                }
                Ok(())
            }
        }
    }

    /// Executes `waittillmatch`: pops an object and an event, and suspends the thread until a notify's arguments match
    /// the `values` operands below them, which stay on the stack.
    pub(super) fn wait_till_match(&mut self, values: u8) -> Done {
        self.require(2 + u32::from(values))?;
        self.pop_event("waittillmatch")?
            .map_or(Ok(()), |event| self.suspend(Yield::Match, values.into(), event))
    }

    /// Stores what the thread waits for as its [`Intent`], and asks the machine to suspend it. `object` and `event`
    /// matter only when it waits for a notify. Each variant of [`Yield`] says what `number` means for it.
    #[inline(always)]
    fn suspend(&mut self, kind: Yield, number: u32, (object, event): (u32, u32)) -> Done {
        self.world_mut().intent = Intent { kind, number, object, event };
        Err(Request::Yield)
    }

    /// Executes `endon`: pops an object and an event, and makes the top frame end when that object is notified of that
    /// event.
    #[inline]
    pub(super) fn end_on(&mut self) -> Done {
        if let Some((object, event)) = self.pop_event("endon")? {
            World::end_on(self.execution, object, event);
        }
        self.collect_if_due()
    }

    /// Executes `notify`: pops an object, an event and the arguments, and delivers the event. It asks the machine to
    /// unwind if that has ended frames of this thread.
    #[inline(always)]
    pub(super) fn notify(&mut self) -> Done {
        let event = self.pop_event("notify")?;
        let base = self.marker()?;
        if let Some(event) = event {
            let work = World::deliver(self.execution, event, base + 1, self.program, self.hooks);
            self.charge(work);
        }
        self.execution.set_height(base);
        if self.world().threads.is_marked() { Err(Request::Unwind) } else { Ok(()) }
    }
}
