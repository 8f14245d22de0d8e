//! The debugger's view of a machine, which every VM gives its host.

/// Declares `Break`, and the methods for breakpoints, after [`handles!`](crate::handles).
///
/// `$State<H>` must have the field `on_break: Binding<BreakFn<H>>`, and the methods `trace_at_break` and
/// `values_at_break`. The doc comment before `$Value` says what a frame's values are, and is appended to that of
/// `Break::values`.
///
/// The input is `State; Value`: the name of the VM's state type, and then the type of one value in a frame.
#[macro_export]
macro_rules! debugging {
    ($State:ident; $(#[$values:meta])* $Value:ty) => {
        /// A machine that has stopped before an instruction. Its [`Store`] can be read, but not changed.
        #[derive(ref_cast::RefCastCustom)]
        #[repr(transparent)]
        pub struct Break<H>(Store<H>);

        pub(crate) type BreakFn<H> = dyn Fn(&mut Break<H>) + Send + Sync;

        impl<H> Store<H> {
            /// Sets the function that is called at each breakpoint and each step. The script goes on
            /// when it returns, and cannot tell that it has stopped.
            pub fn on_break(&mut self, stop: impl Fn(&mut Break<H>) + Send + Sync + 'static) {
                self.state_mut().on_break = scriptlift_runtime::Binding::new(Box::new(stop));
            }

            /// Sets a breakpoint at a bytecode position in the named function, as a stack trace or a listing shows
            /// them. Returns whether that function and that position exist. That function is then interpreted, while
            /// the others keep their native code.
            pub fn set_breakpoint(&mut self, function: impl AsRef<[u8]>, position: u32) -> bool {
                self.state_mut().core.set_breakpoint(function.as_ref(), position, true)
            }

            /// Removes a [breakpoint](Self::set_breakpoint). Returns whether the function and the position exist.
            pub fn clear_breakpoint(&mut self, function: impl AsRef<[u8]>, position: u32) -> bool {
                self.state_mut().core.set_breakpoint(function.as_ref(), position, false)
            }

            /// Sets whether scripts stop before every instruction, and call the function given to
            /// [`on_break`](Self::on_break).
            pub fn set_stepping(&mut self, is_stepping: bool) {
                self.state_mut().core.set_stepping(is_stepping);
            }
        }

        impl<H> Break<H> {
            /// Casts a reference to a store into one to the `Break` that transparently wraps it.
            #[ref_cast::ref_cast_custom]
            fn wrap_mut(store: &mut Store<H>) -> &mut Self;

            /// Returns the script calls that are active. The newest is at the instruction that runs next.
            pub fn stack_trace(&self) -> scriptlift_runtime::StackTrace {
                self.state().trace_at_break()
            }

            /// Returns the values of one active call, or `None` if there is no such call. `frame` counts from 0, which
            /// is the newest call in the [stack trace](Self::stack_trace).
            ///
            $(#[$values])*
            pub fn values(&self, frame: usize) -> Option<Vec<$Value>> {
                self.state().values_at_break(frame)
            }

            /// Returns the host's data, mutably.
            pub fn data_mut(&mut self) -> &mut H {
                self.0.data_mut()
            }

            /// Sets a breakpoint, as [`Store::set_breakpoint`] does. Returns whether a function of that name has an
            /// instruction at `position`.
            pub fn set_breakpoint(&mut self, function: impl AsRef<[u8]>, position: u32) -> bool {
                self.0.set_breakpoint(function, position)
            }

            /// Removes a breakpoint, as [`Store::clear_breakpoint`] does. Returns whether a function of that name has
            /// an instruction at `position`.
            pub fn clear_breakpoint(&mut self, function: impl AsRef<[u8]>, position: u32) -> bool {
                self.0.clear_breakpoint(function, position)
            }

            /// Sets whether scripts stop before every instruction, as [`Store::set_stepping`] does.
            pub fn set_stepping(&mut self, is_stepping: bool) {
                self.0.set_stepping(is_stepping);
            }
        }

        impl<H> std::ops::Deref for Break<H> {
            type Target = Store<H>;

            fn deref(&self) -> &Store<H> {
                &self.0
            }
        }

        impl<H> $State<H> {
            /// Calls the host's `on_break` function, if there is one. What it reads is left out of any recording.
            pub(crate) fn call_debugger(&mut self) {
                scriptlift_runtime::lend(self, |state| &state.on_break, |state, stop| {
                    $crate::recording::unrecorded(state, |state| {
                        let machine = Break::wrap_mut(Store::of_mut(state));
                        scriptlift_runtime::in_host_float_mode(|| stop(machine));
                    });
                });
            }
        }
    };
}
