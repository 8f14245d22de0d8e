//! One handle for a machine, outside its callbacks and inside them.
//!
//! While a function uses the machine, the handle has no view of it. A callback lends the handle the
//! view that Rust has given to it. So C never has two, and can do just what Rust could.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use scriptlift::{daedalus, gsc, i76, pathologic, pxd};
use scriptlift_runtime::cold_path;

use crate::module::{SL_DAEDALUS, SL_GSC, SL_I76, SL_PATHOLOGIC, SL_PXD, sl_vm, wrong_vm};
use crate::status::{Failure, Outcome, SL_ERROR_BUSY, given, guard, sl_status};

/// A running copy of a module.
pub struct sl_machine {
    pub(crate) vm: sl_vm,
    /// The two parts of its [`Loan`].
    access: Cell<Access>,
    view: Cell<NonNull<()>>,
}

/// The [`View`] that may be used now, without its types.
#[derive(Clone, Copy)]
pub(crate) struct Loan {
    access: Access,
    /// The address of the machine, or of the view that a callback has been given.
    view: NonNull<()>,
}

/// Which view is lent. Each allows no more than those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Access {
    Owner,
    Call,
    RawCall,
    Break,
    Reader,
    None,
}

/// The data of every machine: the way back to its handle.
#[derive(Clone, Copy)]
pub(crate) struct Host(NonNull<sl_machine>);

pub(crate) trait Vm: Sized + 'static {
    const ID: sl_vm;
    type Machine: DerefMut<Target = Self::Store>;
    type Store: ?Sized;
    type Call: ?Sized + DerefMut<Target = Self::Store>;
    type Break: ?Sized + Deref<Target = Self::Store>;
    type RawCall: ?Sized + DerefMut<Target = Self::Store>;

    fn host(store: &Self::Store) -> Host;

    /// The store at an address that has been taken from one.
    fn store_at(address: NonNull<()>) -> *mut Self::Store;

    /// Makes the view of a loan again.
    ///
    /// # Safety
    /// The loan must be of a live view of this VM, which nothing else uses meanwhile.
    unsafe fn view<'a>(loan: Loan) -> Option<View<'a, Self>>;
}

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

pub(crate) enum View<'a, V: Vm> {
    Owner(&'a mut V::Machine),
    Call(&'a mut V::Call),
    RawCall(&'a mut V::RawCall),
    Break(&'a mut V::Break),
    Reader(&'a V::Store),
}

#[cold]
pub(crate) fn busy<T>(cause: &str) -> Outcome<T> {
    Err(Failure::new(SL_ERROR_BUSY, cause))
}

impl<V: Vm> View<'_, V> {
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

    #[inline(always)]
    pub(crate) fn store_mut(&mut self) -> Outcome<&mut V::Store> {
        match self {
            Self::Owner(machine) => Ok(machine),
            Self::Call(call) => Ok(call),
            Self::RawCall(call) => Ok(call),
            Self::Break(_) | Self::Reader(_) => Err(Access::Reader.refusal()),
        }
    }

    pub(crate) fn machine(&mut self) -> Outcome<&mut V::Machine> {
        if let Self::Owner(machine) = self {
            Ok(machine)
        } else {
            busy("this cannot be done in a callback")
        }
    }

    #[inline(always)]
    pub(crate) fn call(&mut self) -> Outcome<&mut V::Call> {
        if let Self::Call(call) = self {
            Ok(call)
        } else {
            busy("this can be done only in a host function")
        }
    }

    /// Lets C use the view, through the machine's handle, for as long as `callback` runs.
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
        // A callback is C's, and cannot unwind.
        let result = callback(handle.as_ptr());
        machine.access.set(Access::None);
        result
    }
}

impl Access {
    /// The most limited access that may change the machine.
    const CHANGE: Self = Self::RawCall;

    /// The error for a use that needs more than this access.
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
    /// The store of the view that is lent, unless that allows less than `needed`.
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

    #[inline(always)]
    fn of<T: ?Sized>(access: Access, view: NonNull<T>) -> Self {
        Self { access, view: view.cast() }
    }
}

/// Puts a handle's loan back, also when a callback aborts.
struct Restore<'a>(&'a sl_machine, Loan);

impl Drop for Restore<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.set_loan(self.1);
    }
}

impl sl_machine {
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
        let (access, view) = (Cell::new(Access::Owner), Cell::new(owner));
        // SAFETY: as above.
        unsafe { handle.write(Self { vm: V::ID, access, view }) };
        Ok(handle.as_ptr())
    }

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

    /// Gives `work` the view of a machine of this VM.
    #[inline(always)]
    pub(crate) fn with<V: Vm>(&self, work: impl FnOnce(&mut View<'_, V>) -> Outcome) -> Outcome {
        let taken = self.take::<V>()?;
        // SAFETY: only a live view of the handle's VM is ever lent, and it has been taken for this use.
        match unsafe { V::view(taken.1) } {
            Some(mut view) => work(&mut view),
            None => Err(Access::None.refusal()),
        }
    }

    /// Gives `work` the store of a machine of this VM, if that may be changed now.
    #[inline(always)]
    pub(crate) fn change<V: Vm>(&self, work: impl FnOnce(&mut V::Store) -> Outcome) -> Outcome {
        let taken = self.take::<V>()?;
        // SAFETY: only a live view of the handle's VM is ever lent, and it has been taken for this use.
        match unsafe { taken.1.store::<V>(Access::CHANGE).map(|store| &mut *store) } {
            Some(store) => work(store),
            None => Err(taken.1.access.refusal()),
        }
    }

    /// Takes the loan from a handle of this VM, until the result is dropped.
    #[inline(always)]
    fn take<V: Vm>(&self) -> Outcome<Restore<'_>> {
        if self.vm != V::ID {
            return wrong_vm();
        }
        let loan = self.loan();
        self.access.set(Access::None);
        Ok(Restore(self, loan))
    }

    #[inline(always)]
    fn loan(&self) -> Loan {
        Loan { access: self.access.get(), view: self.view.get() }
    }

    #[inline(always)]
    fn set_loan(&self, loan: Loan) {
        self.access.set(loan.access);
        self.view.set(loan.view);
    }

    /// Returns the store of a machine of this VM that may be read now, without taking the loan.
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

    /// Returns the store of a machine of this VM that may be changed now, without taking the loan.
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

/// The body of a function of one VM's machines.
pub(crate) fn with<V: Vm>(
    machine: Option<&sl_machine>,
    work: impl FnOnce(&mut View<'_, V>) -> Outcome,
) -> sl_status {
    guard(|| given(machine, "machine")?.with(work))
}

pub(crate) fn read<V: Vm>(
    machine: Option<&sl_machine>,
    work: impl FnOnce(&V::Store) -> Outcome,
) -> sl_status {
    with::<V>(machine, |view| work(view.store()))
}

pub(crate) fn change<V: Vm>(
    machine: Option<&sl_machine>,
    work: impl FnOnce(&mut V::Store) -> Outcome,
) -> sl_status {
    guard(|| given(machine, "machine")?.change::<V>(work))
}

/// The body of a function of several VMs' machines. In each arm, `V` is the VM.
macro_rules! each_vm {
    ($machine:expr, |$view:ident| { $($($Vm:ident)|+ => $body:expr,)* }) => {
        $crate::status::guard(|| {
            let machine = $crate::status::given($machine, "machine")?;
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
