//! The three views of a machine that every VM gives its host: `Machine` owns it, `Store` borrows it, and `Call` borrows
//! it during a host call.

/// Declares `Machine`, `Store` and `Call` around a VM's `$State<H>`, which has the fields `core`, `program` and `data`,
/// and is [`Recordable`](crate::recording::Recordable). The calling crate must depend on `ref-cast` and
/// `scriptlift-runtime`.
///
/// By default, a `Machine` has its state in a `Box`. A VM that has work to do when a machine is dropped passes another
/// `$Owner` type, and an expression that takes the host's data out of it.
///
/// The input is `State, Program`, which names the VM's types for its state and its loaded file. With another owner, it
/// is `State, Program, Owner, |owner| data`.
#[macro_export]
macro_rules! handles {
    ($State:ident, $Program:ident) => {
        $crate::handles!($State, $Program, Box<$State<H>>, |owner| owner.data);
    };
    ($State:ident, $Program:ident, $Owner:ty, |$owner:ident| $into_data:expr) => {
        /// A running copy of a program, with the host's own data `H`.
        ///
        /// Most methods are those of its [`Store`]. Machines are independent of each other, and
        /// one can move to another thread if `H` can.
        pub struct Machine<H>($Owner);

        /// The part of a [`Machine`] that the host can reach, both from outside and from a host function. `Machine` and
        /// [`Call`] dereference to it.
        // A slice of one is unsized, so no host function can swap it out from under native code.
        #[derive(ref_cast::RefCastCustom)]
        #[repr(transparent)]
        pub struct Store<H>([$State<H>]);

        /// A script's call of a host function, which is that function's first parameter. It dereferences to the
        /// machine's [`Store`].
        #[derive(ref_cast::RefCastCustom)]
        #[repr(transparent)]
        pub struct Call<H>(Store<H>);

        impl<H> Machine<H> {
            /// Drops the machine, and returns the host's data.
            pub fn into_data(self) -> H {
                let $owner = self.0;
                $into_data
            }
        }

        impl<H> Store<H> {
            /// Casts a slice of exactly one state into the `Store` that transparently wraps it.
            #[ref_cast::ref_cast_custom]
            fn wrap(state: &[$State<H>]) -> &Self;

            /// Casts a mutable slice of exactly one state into the `Store` that transparently wraps it.
            #[ref_cast::ref_cast_custom]
            fn wrap_mut(state: &mut [$State<H>]) -> &mut Self;

            /// Returns the host's view of a machine's internal state.
            #[inline]
            pub(crate) fn of(state: &$State<H>) -> &Self {
                Self::wrap(std::slice::from_ref(state))
            }

            /// Returns the host's mutable view of a machine's internal state.
            #[inline]
            pub(crate) fn of_mut(state: &mut $State<H>) -> &mut Self {
                Self::wrap_mut(std::slice::from_mut(state))
            }

            /// Returns the machine's internal state, which is the only element of the wrapped slice.
            #[inline]
            pub(crate) fn state(&self) -> &$State<H> {
                &self.0[0]
            }

            /// Returns the machine's internal state, which is the only element of the wrapped slice, mutably.
            #[inline]
            pub(crate) fn state_mut(&mut self) -> &mut $State<H> {
                &mut self.0[0]
            }

            /// Returns the host's data.
            #[inline]
            pub fn data(&self) -> &H {
                &self.state().data
            }

            /// Returns the host's data, mutably.
            #[inline]
            pub fn data_mut(&mut self) -> &mut H {
                &mut self.state_mut().data
            }

            /// Returns the program that the machine runs.
            #[inline]
            pub fn program(&self) -> &std::sync::Arc<$Program> {
                &self.state().program
            }

            /// Returns the machine's current limits.
            pub fn limits(&self) -> scriptlift_runtime::Limits {
                *self.state().core.limits()
            }

            /// Replaces the limits. A call into scripts that is in progress keeps the instruction budget with which it
            /// started.
            pub fn set_limits(&mut self, limits: scriptlift_runtime::Limits) {
                self.state_mut().core.set_limits(limits);
                $crate::recording::Recorded::record_limits(self.state());
            }

            /// Returns the counts of what the machine has run since it was created.
            pub fn stats(&self) -> scriptlift_runtime::Stats {
                self.state().core.stats()
            }

            /// Returns the functions that have run, hottest first. The list is empty unless the module was made with
            /// `Config::profile`.
            pub fn profile(&self) -> Vec<scriptlift_runtime::FunctionProfile> {
                self.state().core.profile()
            }
        }

        impl<H: 'static> Store<H> {
            /// Starts to record all that the host does with this machine, for `scriptlift replay`. No script may be
            /// running. The recording begins with the machine's whole state, so it holds the game's data.
            ///
            /// The machine buffers what it writes to `log`. An error in writing ends the recording, but the game goes
            /// on: [`stop_recording`](Self::stop_recording) reports the error.
            pub fn record(
                &mut self,
                log: impl std::io::Write + Send + 'static,
            ) -> Result<(), $crate::recording::RecordError> {
                $crate::recording::start(self.state_mut(), Box::new(log))
            }

            /// Ends the recording, if there is one, as dropping the machine does. Returns the first error that occurred
            /// in writing it.
            pub fn stop_recording(&mut self) -> Result<(), $crate::recording::RecordError> {
                $crate::recording::stop(self.state_mut())
            }
        }

        impl<H> Call<H> {
            /// Casts a reference to a store into one to the `Call` that transparently wraps it.
            #[ref_cast::ref_cast_custom]
            fn wrap_mut(store: &mut Store<H>) -> &mut Self;

            /// Returns the view of a machine's internal state that is passed to a host function.
            #[inline]
            pub(crate) fn of(state: &mut $State<H>) -> &mut Self {
                Self::wrap_mut(Store::of_mut(state))
            }
        }

        impl<H> std::ops::Deref for Machine<H> {
            type Target = Store<H>;

            #[inline]
            fn deref(&self) -> &Store<H> {
                Store::of(&self.0)
            }
        }

        impl<H> std::ops::DerefMut for Machine<H> {
            #[inline]
            fn deref_mut(&mut self) -> &mut Store<H> {
                Store::of_mut(&mut self.0)
            }
        }

        impl<H> std::ops::Deref for Call<H> {
            type Target = Store<H>;

            #[inline]
            fn deref(&self) -> &Store<H> {
                &self.0
            }
        }

        impl<H> std::ops::DerefMut for Call<H> {
            #[inline]
            fn deref_mut(&mut self) -> &mut Store<H> {
                &mut self.0
            }
        }

        impl<H> std::fmt::Debug for Machine<H> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct("Machine").field("stats", &self.stats()).finish_non_exhaustive()
            }
        }
    };
}

/// Implements `to_bits` and `from_bits` for the handle type `$Handle`, which must have the `u32` fields `index` and
/// `generation`.
#[macro_export]
macro_rules! handle_bits {
    ($Handle:ident) => {
        impl $Handle {
            /// Returns the handle as a number, for the host's own save. The number means the same in a restored
            /// machine.
            pub fn to_bits(self) -> u64 {
                u64::from(self.generation) << 32 | u64::from(self.index)
            }

            /// Returns the handle whose [`to_bits`](Self::to_bits) gave this number. Any other number gives a handle to
            /// nothing.
            pub fn from_bits(bits: u64) -> Self {
                Self { index: bits as u32, generation: (bits >> 32) as u32 }
            }
        }
    };
}
