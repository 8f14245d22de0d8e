//! The handle of a machine, which C uses both outside the machine's callbacks and inside them.
//!
//! A *view* is a Rust reference through which a machine can be used: the machine itself, or the
//! `Call`, `RawCall`, `Break` or `Store` that a callback receives. Every view dereferences to the
//! *store*, which has the operations that they share. A *loan* is the view that the handle holds at
//! the moment, with its type erased.
//!
//! A C function takes the loan out of the handle while it uses the machine. A callback lends the
//! handle the view that Rust has passed to it. So C never has two views at once, and can do exactly
//! what a Rust host could.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use scriptlift::{daedalus, gsc, i76, pathologic, pxd};
use scriptlift_runtime::cold_path;

use crate::module::{SL_DAEDALUS, SL_GSC, SL_I76, SL_PATHOLOGIC, SL_PXD, sl_vm, wrong_vm};
use crate::status::{Failure, Outcome, SL_ERROR_BUSY, guard, non_null, sl_status};

/// A running copy of a module.
pub struct sl_machine {
    pub(crate) vm: sl_vm,
    /// The two fields of the handle's current [`Loan`] are `access` and `view`.
    access: Cell<Access>,
    view: Cell<NonNull<()>>,
}

/// The [`View`] that may be used now, with its type erased.
#[derive(Clone, Copy)]
pub(crate) struct Loan {
    access: Access,
    /// The address of the machine, or of the view that a callback has been given.
    view: NonNull<()>,
}

/// The kind of view that is lent to a handle. Each variant allows no more than the ones before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Access {
    Owner,
    Call,
    RawCall,
    Break,
    Reader,
    None,
}

/// The host data of every machine, which is a pointer back to the machine's handle.
#[derive(Clone, Copy)]
pub(crate) struct Host(NonNull<sl_machine>);

/// The types of one VM's machine and views, so that a C function can be written once for several
/// VMs.
pub(crate) trait Vm: Sized + 'static {
    const ID: sl_vm;
    type Machine: DerefMut<Target = Self::Store>;
    type Store: ?Sized;
    type Call: ?Sized + DerefMut<Target = Self::Store>;
    type Break: ?Sized + Deref<Target = Self::Store>;
    type RawCall: ?Sized + DerefMut<Target = Self::Store>;

    /// Returns the store's host data, which points back to the machine's C handle.
    fn host(store: &Self::Store) -> Host;

    /// Rebuilds the pointer to a store from the store's address.
    fn store_at(address: NonNull<()>) -> *mut Self::Store;

    /// Rebuilds the typed [`View`] from a type-erased [`Loan`]. Returns `None` if nothing is lent.
    ///
    /// # Safety
    /// The loan must be of a live view of this VM, which nothing else uses meanwhile.
    unsafe fn view<'a>(loan: Loan) -> Option<View<'a, Self>>;
}

/// Defines a marker type for each VM, and implements [`Vm`] for it. Each row has four names: the marker type, the VM's
/// `sl_vm` constant, its Rust module, and the type in that module which serves as `Vm::RawCall`.
macro_rules! vms {
    ($($Vm:ident $id:ident $vm:ident $RawCall:ident,)*) => {$(
        pub(crate) struct $Vm;

        impl Vm for $Vm {
            const ID: sl_vm = $id;
            type Machine = $vm::Machine<Host>;
            type Store = $vm::Store<Host>;
            type Call = $vm::Call<Host>;
            type Break = $vm::Break<Host>;
            type RawCall = $vm::$RawCall<Host>;

            fn host(store: &Self::Store) -> Host {
                *store.data()
            }

            #[inline(always)]
            fn store_at(address: NonNull<()>) -> *mut Self::Store {
                // A store is a slice of one machine, and each borrowed view is only a store: see `handles!`.
                std::ptr::slice_from_raw_parts_mut(address.as_ptr(), 1) as *mut Self::Store
            }

            #[inline(always)]
            unsafe fn view<'a>(Loan { access, view }: Loan) -> Option<View<'a, Self>> {
                let store = Self::store_at(view);
                // SAFETY: the caller vouches for what is at the address.
                Some(unsafe {
                    match access {
                        Access::Owner => View::Owner(view.cast().as_mut()),
                        Access::Call => View::Call(&mut *(store as *mut Self::Call)),
                        Access::RawCall => View::RawCall(&mut *(store as *mut Self::RawCall)),
                        Access::Break => View::Break(&mut *(store as *mut Self::Break)),
                        Access::Reader => View::Reader(&*store),
                        Access::None => return None,
                    }
                })
            }
        }
    )*};
}

vms! {
    Daedalus SL_DAEDALUS daedalus RawCall,
    Gsc SL_GSC gsc Call,
    I76 SL_I76 i76 Call,
    Pathologic SL_PATHOLOGIC pathologic Call,
    Pxd SL_PXD pxd Call,
}

/// A reference through which a machine can be used. The variant decides which operations are
/// allowed.
pub(crate) enum View<'a, V: Vm> {
    Owner(&'a mut V::Machine),
    Call(&'a mut V::Call),
    RawCall(&'a mut V::RawCall),
    Break(&'a mut V::Break),
    Reader(&'a V::Store),
}

/// Fails with `SL_ERROR_BUSY` and the message `cause`.
#[cold]
pub(crate) fn busy<T>(cause: &str) -> Outcome<T> {
    Err(Failure::new(SL_ERROR_BUSY, cause))
}

impl<V: Vm> View<'_, V> {
    /// Returns the machine's store for reading, which every kind of view allows.
    #[inline(always)]
    pub(crate) fn store(&self) -> &V::Store {
        match self {
            Self::Owner(machine) => machine,
            Self::Call(call) => call,
            Self::RawCall(call) => call,
            Self::Break(stop) => stop,
            Self::Reader(store) => store,
        }
    }

    /// Returns the store for writing. Fails if this view may only read the machine.
    #[inline(always)]
    pub(crate) fn store_mut(&mut self) -> Outcome<&mut V::Store> {
        match self {
            Self::Owner(machine) => Ok(machine),
            Self::Call(call) => Ok(call),
            Self::RawCall(call) => Ok(call),
            Self::Break(_) | Self::Reader(_) => Err(Access::Reader.refusal()),
        }
    }

    /// Returns the machine itself. Fails inside a callback.
    pub(crate) fn machine(&mut self) -> Outcome<&mut V::Machine> {
        if let Self::Owner(machine) = self {
            Ok(machine)
        } else {
            busy("this cannot be done in a callback")
        }
    }

    /// Returns the host call in progress. Fails outside a host function.
    #[inline(always)]
    pub(crate) fn call(&mut self) -> Outcome<&mut V::Call> {
        if let Self::Call(call) = self {
            Ok(call)
        } else {
            busy("this can be done only in a host function")
        }
    }

    /// Lets C use this reference to the machine, through the machine's handle, for as long as `callback` runs.
    #[inline(always)]
    pub(crate) fn lend<R>(self, callback: impl FnOnce(*mut sl_machine) -> R) -> R {
        let Host(handle) = V::host(self.store());
        let loan = match self {
            Self::Owner(machine) => Loan::of(Access::Owner, machine.into()),
            Self::Call(call) => Loan::of(Access::Call, call.into()),
            Self::RawCall(call) => Loan::of(Access::RawCall, call.into()),
            Self::Break(stop) => Loan::of(Access::Break, stop.into()),
            Self::Reader(store) => Loan::of(Access::Reader, store.into()),
        };
        // SAFETY: the handle owns the machine, and is not freed while that is in use.
        let machine = unsafe { handle.as_ref() };
        debug_assert!(
            machine.access.get() == Access::None,
            "a callback comes from a use of the machine"
        );
        machine.set_loan(loan);
        // The callback is C code, so it cannot unwind.
        let result = callback(handle.as_ptr());
        machine.access.set(Access::None);
        result
    }
}

impl Access {
    /// The most limited access that may change the machine.
    const CHANGE: Self = Self::RawCall;

    /// Returns the error for an operation that needs more than this access.
    #[cold]
    fn refusal(self) -> Failure {
        let cause = match self {
            Self::None => "the machine cannot be used in this callback",
            _ => "this callback may only read the machine",
        };
        Failure::new(SL_ERROR_BUSY, cause)
    }
}

impl Loan {
    /// Returns the machine's store through the [`View`] that this loan stands for, or `None` if that view allows less
    /// than `needed`.
    ///
    /// # Safety
    /// The loan must be of a live view of `V`, which nothing else uses meanwhile.
    #[inline(always)]
    unsafe fn store<V: Vm>(self, needed: Access) -> Option<*mut V::Store> {
        if self.access == Access::Owner {
            // SAFETY: the caller vouches for the machine.
            Some(&raw mut **unsafe { self.view.cast::<V::Machine>().as_mut() })
        } else if self.access <= needed {
            Some(V::store_at(self.view))
        } else {
            cold_path();
            None
        }
    }

    /// Erases the type of a pointer to a [`View`]'s target. `access` says which kind of view it is.
    #[inline(always)]
    fn of<T: ?Sized>(access: Access, view: NonNull<T>) -> Self {
        Self { access, view: view.cast() }
    }
}

/// A guard that puts a [`Loan`] back into its handle when it is dropped, even if a callback aborts.
struct Restore<'a>(&'a sl_machine, Loan);

impl Drop for Restore<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.set_loan(self.1);
    }
}

impl sl_machine {
    /// Allocates a handle, and the machine that `make` builds from the pointer to that handle.
    pub(crate) fn create<V: Vm>(
        make: impl FnOnce(Host) -> Outcome<V::Machine>,
    ) -> Outcome<*mut Self> {
        let handle = NonNull::from(Box::leak(Box::new(Self {
            vm: V::ID,
            access: Cell::new(Access::None),
            view: Cell::new(NonNull::dangling()),
        })));
        // SAFETY: it has just been leaked, and nothing has followed the host's copy of the pointer yet.
        let machine =
            make(Host(handle)).inspect_err(|_| drop(unsafe { Box::from_raw(handle.as_ptr()) }))?;
        let owner = NonNull::from(Box::leak(Box::new(machine))).cast();
        let access = Cell::new(Access::Owner);
        let view = Cell::new(owner);
        // SAFETY: as above.
        unsafe { handle.write(Self { vm: V::ID, access, view }) };
        Ok(handle.as_ptr())
    }

    /// Frees a handle and its machine. Fails if the machine is in use.
    ///
    /// # Safety
    /// `handle` must be from [`Self::create`] for `V`, and must not be used again if this succeeds.
    pub(crate) unsafe fn destroy<V: Vm>(handle: NonNull<Self>) -> Outcome {
        // SAFETY: the caller vouches for the handle.
        let Self { access, view, .. } = unsafe { handle.as_ref() };
        if access.get() != Access::Owner {
            return busy("a machine cannot be freed while it runs");
        }
        access.set(Access::None);
        // SAFETY: both were boxed by `create`, and no view is in use. The machine goes first, since its
        // users' `release` functions may still ask the handle.
        unsafe {
            drop(Box::from_raw(view.get().cast::<V::Machine>().as_ptr()));
            drop(Box::from_raw(handle.as_ptr()));
        }
        Ok(())
    }

    /// Calls `work` with the [`View`] through which the machine may be used at this moment. Fails if the machine is not
    /// of the VM `V`, or cannot be used now.
    #[inline(always)]
    pub(crate) fn with<V: Vm>(&self, work: impl FnOnce(&mut View<'_, V>) -> Outcome) -> Outcome {
        let taken = self.take::<V>()?;
        // SAFETY: only a live view of the handle's VM is ever lent, and it has been taken for this use.
        match unsafe { V::view(taken.1) } {
            Some(mut view) => work(&mut view),
            None => Err(Access::None.refusal()),
        }
    }

    /// Calls `work` with the store. Fails if the machine is not of the VM `V`, or may not be
    /// changed now.
    #[inline(always)]
    pub(crate) fn change<V: Vm>(&self, work: impl FnOnce(&mut V::Store) -> Outcome) -> Outcome {
        let taken = self.take::<V>()?;
        // SAFETY: only a live view of the handle's VM is ever lent, and it has been taken for this use.
        match unsafe { taken.1.store::<V>(Access::CHANGE).map(|store| &mut *store) } {
            Some(store) => work(store),
            None => Err(taken.1.access.refusal()),
        }
    }

    /// Takes the handle's [`Loan`], its access to the machine, until the result is dropped. No other C function can use
    /// the machine meanwhile, unless a callback lends it a view. Fails if the machine is not of the VM `V`.
    #[inline(always)]
    fn take<V: Vm>(&self) -> Outcome<Restore<'_>> {
        if self.vm != V::ID {
            return wrong_vm();
        }
        let loan = self.loan();
        self.access.set(Access::None);
        Ok(Restore(self, loan))
    }

    /// Returns a copy of the handle's current [`Loan`], and leaves it in the handle.
    #[inline(always)]
    fn loan(&self) -> Loan {
        Loan { access: self.access.get(), view: self.view.get() }
    }

    /// Makes `loan` the reference through which C functions use the machine.
    #[inline(always)]
    fn set_loan(&self, loan: Loan) {
        self.access.set(loan.access);
        self.view.set(loan.view);
    }

    /// Returns the store for reading, without marking the machine as in use. Returns `None` if the machine is not of
    /// the VM `V`, or may not be read now.
    ///
    /// # Safety
    /// No callback may be called, and the handle may not be used otherwise, until the borrow ends.
    #[inline(always)]
    pub(crate) unsafe fn peek<'a, V: Vm>(&self) -> Option<&'a V::Store> {
        if self.vm != V::ID {
            return None;
        }
        // SAFETY: only a live view of the handle's VM is ever lent, and the caller vouches for the rest.
        unsafe { Some(&*self.loan().store::<V>(Access::Reader)?) }
    }

    /// Returns the store for writing, without marking the machine as in use. Returns `None` if the machine is not of
    /// the VM `V`, or may not be changed now.
    ///
    /// # Safety
    /// As for [`peek`](Self::peek).
    #[inline(always)]
    pub(crate) unsafe fn peek_mut<'a, V: Vm>(&self) -> Option<&'a mut V::Store> {
        if self.vm != V::ID {
            return None;
        }
        // SAFETY: only a live view of the handle's VM is ever lent, and the caller vouches for the rest.
        unsafe { Some(&mut *self.loan().store::<V>(Access::CHANGE)?) }
    }
}

/// Runs the body of a C function that needs the current [`View`] of a machine of the VM `V`.
pub(crate) fn with<V: Vm>(
    machine: Option<&sl_machine>,
    work: impl FnOnce(&mut View<'_, V>) -> Outcome,
) -> sl_status {
    guard(|| non_null(machine, "machine")?.with(work))
}

/// Runs the body of a C function that only reads a machine of the VM `V`.
pub(crate) fn read<V: Vm>(
    machine: Option<&sl_machine>,
    work: impl FnOnce(&V::Store) -> Outcome,
) -> sl_status {
    with::<V>(machine, |view| work(view.store()))
}

/// Runs the body of a C function that changes a machine of the VM `V`.
pub(crate) fn change<V: Vm>(
    machine: Option<&sl_machine>,
    work: impl FnOnce(&mut V::Store) -> Outcome,
) -> sl_status {
    guard(|| non_null(machine, "machine")?.change::<V>(work))
}

/// Runs the body of a C function that accepts machines of several VMs, and evaluates to its `sl_status`.
///
/// `each_vm!(machine, |view| { Gsc | Pxd => body, ... })` runs the arm that names the machine's VM. In the arm, `view`
/// is the machine's [`View`], and `V` is the VM's marker type. A VM without an arm gives `SL_ERROR_WRONG_VM`.
/// `each_vm!(machine, |view| body)` uses one body for every VM.
macro_rules! each_vm {
    ($machine:expr, |$view:ident| { $($($Vm:ident)|+ => $body:expr,)* }) => {
        $crate::status::guard(|| {
            let machine = $crate::status::non_null($machine, "machine")?;
            $($({
                type V = $crate::handle::$Vm;
                if machine.vm == <V as $crate::handle::Vm>::ID {
                    return machine.with::<V>(|$view| $body);
                }
            })+)*
            $crate::module::wrong_vm()
        })
    };
    ($machine:expr, |$view:ident| $body:expr) => {
        $crate::handle::each_vm!($machine, |$view| { Daedalus | Gsc | I76 | Pathologic | Pxd => $body, })
    };
}
pub(crate) use each_vm;
