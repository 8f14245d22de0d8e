//! Daedalus's objects. An object's members are stored in the machine, in a struct of the host's, or
//! behind a callback. In the last two cases the object is *attached*.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use scriptlift::HostError;
use scriptlift::daedalus::{
    Members, Object, RawCall, Store, StructLayout, Symbol, Value, Variable,
};

use super::symbols::SL_NONE;
use super::{sl_variable, symbol};
use crate::borrowed::{Arena, give, put, sl_bytes, sl_handles, sl_list, sl_string, sl_texts};
use crate::callback::{Callback, sl_user};
use crate::handle::{Daedalus, Host, View, change, read, sl_machine};
use crate::status::{Outcome, SL_OK, non_null, sl_status, unknown};
use crate::value::{FromC, SL_FLOAT, SL_INT, SL_TEXT, ToC, sl_answer, sl_type, sl_value};

/// A flag of `sl_daedalus_pending`: a watched object may be unreferenced.
pub const SL_PENDING_UNREFERENCED: u32 = 1;
/// A flag of `sl_daedalus_pending`: an access to null has been logged.
pub const SL_PENDING_NULL_ACCESSES: u32 = 2;

/// One field of the host's struct.
#[repr(C)]
pub struct sl_field {
    /// The member's name, without the name of its class.
    pub(crate) member: sl_string,
    /// `SL_INT` for `int32_t`s, `SL_FLOAT` for `float`s, or `SL_TEXT` for strings of any kind. GSC
    /// has no strings in structs, and takes `SL_VECTOR` for three `float`s.
    pub(crate) r#type: sl_type,
    /// The field's offset in the struct, in bytes. A string's offset is only passed on to the
    /// accessor.
    pub(crate) offset: usize,
    /// The number of elements in the field.
    pub(crate) count: usize,
}

/// Information about a Daedalus object.
#[repr(C)]
pub struct sl_object_info {
    /// The instance that last initialised the object, or else the symbol that it was created for.
    origin: u32,
    tag: u64,
    /// The struct that the object is attached to, or null. It is a struct for the object's own
    /// class, which may not be the class that you expect. `sl_daedalus_struct_of` checks the class.
    host_struct: *mut c_void,
}

/// A callback that reads or writes an element of the string field at `offset` in a struct. If
/// `text` is null, it sets `answer` to the element. Otherwise it copies `text` into the element.
/// An error is a `host` fault of the script that has used the member.
pub type sl_text_field_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        host_struct: *mut c_void,
        offset: usize,
        element: usize,
        text: Option<&sl_bytes>,
        answer: &mut sl_answer,
    ) -> sl_status,
>;

/// A callback that returns the bytes of an element of the string field that starts at `field`. The
/// bytes are copied as soon as it has returned.
pub type sl_text_view_fn =
    Option<extern "C" fn(user: *mut c_void, field: *const c_void, element: usize) -> sl_bytes>;

/// A callback that copies `text` into an element of the string field that starts at `field`. An
/// error is a `host` fault of the script.
pub type sl_text_assign_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        field: *mut c_void,
        element: usize,
        text: sl_bytes,
    ) -> sl_status,
>;

/// A callback that reads or writes a member. If `value` is null, it sets `answer` to the member's
/// value, and may only read the machine. Otherwise it writes `value` to the member, and may use the
/// `sl_raw_` functions.
pub type sl_member_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        machine: *mut sl_machine,
        member: sl_variable,
        value: Option<&sl_value>,
        answer: &mut sl_answer,
    ) -> sl_status,
>;

/// A callback that is called when an object has been freed, or replaced by a restore.
pub type sl_free_fn = Option<extern "C" fn(user: *mut c_void, object: u64, tag: u64) -> sl_status>;

type MemberFn = extern "C" fn(
    *mut c_void,
    *mut sl_machine,
    sl_variable,
    Option<&sl_value>,
    &mut sl_answer,
) -> sl_status;

impl Members<Host> for Callback<MemberFn> {
    fn get(&self, store: &Store<Host>, member: Variable) -> Result<Value, HostError> {
        let view = View::<Daedalus>::Reader(store);
        let mut answer = sl_answer::default();
        self.call_without_floats(|function, user| {
            view.lend(|machine| function(user, machine, sl_variable::of(member), None, &mut answer))
        })?;
        match answer.value() {
            int if int.r#type == SL_INT => Ok(Value::Int(int.integer)),
            other => Ok(Value::from_c(other)?),
        }
    }

    fn set(
        &self,
        call: &mut RawCall<Host>,
        member: Variable,
        value: Value,
    ) -> Result<(), HostError> {
        let mut arena = Arena::default();
        let view = View::<Daedalus>::RawCall(call);
        let value = value.to_c(&mut arena);
        self.ask(|function, user, answer| {
            view.lend(|machine| {
                function(user, machine, sl_variable::of(member), Some(&value), answer)
            })
        })
    }
}

/// Creates an object for an instance symbol, and runs the instance's code to initialise it. The
/// host holds each object that it creates until it calls `sl_daedalus_release`.
///
/// The low 32 bits of a handle are small, and differ between the objects that exist, so a host can
/// use them to index a table.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_instantiate(
    machine: Option<&sl_machine>,
    instance: u32,
    object: Option<&mut u64>,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        put(object, store.instantiate(symbol(store.program(), instance)?)?.to_bits())
    })
}

/// Creates a blank object, and runs no code. Its class is the symbol `origin`, or the class that
/// the parents of `origin` lead to. If `is_classless` is true, the object has no class, and with
/// callbacks it has the members of every class.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_create_object(
    machine: Option<&sl_machine>,
    origin: u32,
    is_classless: bool,
    object: Option<&mut u64>,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let origin = symbol(store.program(), origin)?;
        put(
            object,
            if is_classless {
                store.create_classless_object(origin)
            } else {
                store.create_object(origin)
            }?
            .to_bits(),
        )
    })
}

/// Stores an object in an instance's variable, makes that instance the object's origin, and runs
/// the instance's code on it. To only store the object, use `sl_daedalus_set`. The object must have
/// the instance's class, or no class.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_initialise(
    machine: Option<&sl_machine>,
    instance: u32,
    object: u64,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        Ok(store.initialise(symbol(store.program(), instance)?, Object::from_bits(object))?)
    })
}

/// Copies all the members of the class of the object `from` to the object `to`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_copy_members(
    machine: Option<&sl_machine>,
    from: u64,
    to: u64,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        Ok(store.copy_members(Object::from_bits(from), Object::from_bits(to))?)
    })
}

/// Adds one to the number of times that the host holds an object.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_retain(machine: Option<&sl_machine>, object: u64) -> sl_status {
    change::<Daedalus>(machine, |store| Ok(store.retain(Object::from_bits(object))?))
}

/// Subtracts one from the number of times that the host holds an object. The object is freed some
/// time after neither the host nor a script holds it.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_release(machine: Option<&sl_machine>, object: u64) -> sl_status {
    change::<Daedalus>(machine, |store| Ok(store.release(Object::from_bits(object))?))
}

/// Gets whether scripts still refer to an object: from a variable, from the stack, or as the
/// current object of a call. This searches all the variables.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_is_referenced(
    machine: Option<&sl_machine>,
    object: u64,
    is_referenced: Option<&mut bool>,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        put(is_referenced, store.is_referenced(Object::from_bits(object))?)
    })
}

/// Starts to watch an object, so that `sl_daedalus_next_unreferenced` returns it as soon as no
/// script refers to it.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_watch(machine: Option<&sl_machine>, object: u64) -> sl_status {
    /// Watches the object on the slow path, which sets the thread's last error if that fails.
    #[cold]
    #[inline(never)]
    fn with_errors(machine: Option<&sl_machine>, object: Object) -> sl_status {
        change::<Daedalus>(machine, |store| Ok(store.watch(object)?))
    }

    let object = Object::from_bits(object);
    // SAFETY: watching calls nothing.
    let store = machine.and_then(|machine| unsafe { machine.peek_mut::<Daedalus>() });
    if store.is_some_and(|store| store.watch(object).is_ok()) {
        return SL_OK;
    }
    with_errors(machine, object)
}

/// Returns one of the watched objects that no script refers to, and stops watching it. Returns 0 if
/// there is none, or if the machine cannot be changed now. This function sets no error.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_next_unreferenced(machine: Option<&sl_machine>) -> u64 {
    // SAFETY: searching the stack calls nothing.
    let store = machine.and_then(|machine| unsafe { machine.peek_mut::<Daedalus>() });
    store.and_then(|store| store.next_unreferenced()).map_or(0, Object::to_bits)
}

/// Returns `SL_PENDING_` flags that say whether `sl_daedalus_next_unreferenced` and
/// `sl_daedalus_take_null_accesses` may have something to report. Returns 0 if the machine cannot
/// be changed now. This function sets no error, and is fast.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_pending(machine: Option<&sl_machine>) -> u32 {
    // SAFETY: looking at two lists calls nothing.
    let Some(store) = machine.and_then(|machine| unsafe { machine.peek_mut::<Daedalus>() }) else {
        return 0;
    };
    let mut flags = 0;
    if store.may_have_unreferenced() {
        flags |= SL_PENDING_UNREFERENCED;
    }
    if store.has_null_accesses() {
        flags |= SL_PENDING_NULL_ACCESSES;
    }
    flags
}

/// Collects garbage: frees the objects that neither the host nor a script holds.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_collect(machine: Option<&sl_machine>) -> sl_status {
    change::<Daedalus>(machine, |store| Ok(store.collect()))
}

/// Sets a callback that is called for each object that is freed. Freeing the machine does not call
/// it.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_on_free(
    machine: Option<&sl_machine>,
    function: sl_free_fn,
    user: sl_user,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let callback = Callback::new(function, user)?;
        store.on_free(move |_, object, tag| {
            callback.call_ignoring_errors(|function, user| function(user, object.to_bits(), tag))
        });
        Ok(())
    })
}

/// Gets the objects that have not been freed.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_objects(
    machine: Option<&sl_machine>,
    objects: Option<&mut sl_handles>,
) -> sl_status {
    read::<Daedalus>(machine, |store| {
        give(objects, |arena| arena.list(store.objects().map(Object::to_bits)))
    })
}

/// Gets the waiting objects. An object is waiting if its members were in the host when the machine
/// was saved, and it has not been attached again since the restore. Using one of its members is a
/// `waiting` fault for a script, and an error for the host.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_waiting_objects(
    machine: Option<&sl_machine>,
    objects: Option<&mut sl_handles>,
) -> sl_status {
    read::<Daedalus>(machine, |store| {
        give(objects, |arena| arena.list(store.waiting_objects().map(Object::to_bits)))
    })
}

/// Gets an object's class, or `SL_NONE` if it is classless.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_class_of(
    machine: Option<&sl_machine>,
    object: u64,
    class_symbol: Option<&mut u32>,
) -> sl_status {
    read::<Daedalus>(machine, |store| {
        put(class_symbol, store.class_of(Object::from_bits(object))?.map_or(SL_NONE, Symbol::index))
    })
}

/// Gets the struct that an object is attached to, or null if it has none or its class is not
/// `class_symbol`. Use this for the objects that scripts pass, since they can pass one of any
/// class.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_struct_of(
    machine: Option<&sl_machine>,
    object: u64,
    class_symbol: u32,
    host_struct: Option<&mut *mut c_void>,
) -> sl_status {
    read::<Daedalus>(machine, |store| {
        let class = symbol(store.program(), class_symbol)?;
        let pointer = store.struct_of_class(Object::from_bits(object), class)?;
        put(host_struct, pointer.map_or(std::ptr::null_mut(), NonNull::as_ptr))
    })
}

/// Returns the struct that an object is attached to, whatever its class. Returns null if there is
/// none, and wherever `sl_daedalus_object` would fail. This function sets no error, and is faster
/// than that one.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_host_struct(
    machine: Option<&sl_machine>,
    object: u64,
) -> *mut c_void {
    // SAFETY: looking at an object calls nothing.
    let Some(store) = machine.and_then(|machine| unsafe { machine.peek::<Daedalus>() }) else {
        return std::ptr::null_mut();
    };
    match store.struct_of(Object::from_bits(object)) {
        Ok(Some(pointer)) => pointer.as_ptr(),
        _ => std::ptr::null_mut(),
    }
}

/// Gets an object's origin, its tag, and the struct that it is attached to.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_object(
    machine: Option<&sl_machine>,
    object: u64,
    info: Option<&mut sl_object_info>,
) -> sl_status {
    let object = Object::from_bits(object);
    read::<Daedalus>(machine, |store| {
        let host_struct = store.struct_of(object)?.map_or(std::ptr::null_mut(), NonNull::as_ptr);
        put(
            info,
            sl_object_info {
                origin: store.origin(object)?.index(),
                tag: store.tag(object)?,
                host_struct,
            },
        )
    })
}

/// Sets an object's tag, which is a number that the host keeps with it, such as a pointer or an id
/// for saves.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_set_tag(
    machine: Option<&sl_machine>,
    object: u64,
    tag: u64,
) -> sl_status {
    change::<Daedalus>(machine, |store| Ok(store.set_tag(Object::from_bits(object), tag)?))
}

/// Describes the struct that the objects of a class are attached to from now on. It is not an error if the struct and
/// the class differ: `misfits` is set to a message for each difference, and members that have no field are stored in
/// the machine. `texts` accesses the string fields, and may be null if there are none. `class_symbol` is the index of
/// the class's symbol.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_bind_class(
    machine: Option<&sl_machine>,
    class_symbol: u32,
    fields: sl_list<sl_field>,
    texts: sl_text_field_fn,
    user: sl_user,
    misfits: Option<&mut sl_texts>,
) -> sl_status {
    let accessor = Callback::new(texts, user).ok().map(Arc::new);
    bind_class(machine, class_symbol, fields, misfits, |layout, member, offset, count| {
        let getter = non_null(accessor.clone(), "accessor for strings")?;
        let setter = getter.clone();
        Ok(layout.borrowed_texts(
            member,
            count,
            move |_, host, element, spare| {
                let mut answer = sl_answer::default();
                getter.call(|function, user| {
                    function(user, host.as_ptr(), offset, element, None, &mut answer)
                })?;
                spare.clear();
                spare.extend_from_slice(FromC::from_c(answer.value())?);
                Ok(spare)
            },
            move |_, host, element, text| {
                let text = sl_bytes::terminated(text);
                let mut answer = sl_answer::default();
                setter.call(|function, user| {
                    function(user, host.as_ptr(), offset, element, Some(&text), &mut answer)
                })
            },
        ))
    })
}

/// Binds a class as `sl_daedalus_bind_class` does, but `view` returns a string's bytes without copying them, which is
/// faster. `assign` writes a string. `class_symbol` is the index of the class's symbol.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_bind_class_with_views(
    machine: Option<&sl_machine>,
    class_symbol: u32,
    fields: sl_list<sl_field>,
    view: sl_text_view_fn,
    assign: sl_text_assign_fn,
    user: sl_user,
    misfits: Option<&mut sl_texts>,
) -> sl_status {
    let accessors = Callback::new(view.zip(assign), user).ok().map(Arc::new);
    bind_class(machine, class_symbol, fields, misfits, |layout, member, offset, count| {
        let getter = non_null(accessors.clone(), "accessor for strings")?;
        let setter = getter.clone();
        let field = move |host: NonNull<c_void>| host.as_ptr().wrapping_byte_add(offset);
        Ok(layout.borrowed_texts(
            member,
            count,
            move |_, host, element, _| {
                let ((view, _), user) = getter.parts();
                Ok(view(user, field(host), element).get()?)
            },
            move |_, host, element, text| {
                let text = sl_bytes::terminated(text);
                setter.call_without_floats(|(_, assign), user| {
                    assign(user, field(host), element, text)
                })
            },
        ))
    })
}

/// Binds a class. `add_texts` adds a field of strings to the layout, given its name, its offset and its count.
fn bind_class(
    machine: Option<&sl_machine>,
    class_symbol: u32,
    fields: sl_list<sl_field>,
    misfits: Option<&mut sl_texts>,
    add_texts: impl Fn(StructLayout<Host>, &[u8], usize, usize) -> Outcome<StructLayout<Host>>,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let mut layout = StructLayout::new();
        for &sl_field { member, r#type, offset, count } in fields.get()? {
            layout = match r#type {
                SL_INT => layout.ints(member.bytes()?, offset, count),
                SL_FLOAT => layout.floats(member.bytes()?, offset, count),
                SL_TEXT => add_texts(layout, member.bytes()?, offset, count)?,
                other => return unknown("type of a field", other),
            };
        }
        let differences = store.bind_class(symbol(store.program(), class_symbol)?, layout)?;
        give(misfits, |arena| arena.texts(differences.iter().map(ToString::to_string)))
    })
}

/// Attaches an object to a struct, which stores the object's members from now on. Nothing is
/// copied, and native code uses the struct's ints and floats directly. The host owns the struct,
/// and must not move it until the object is detached or freed, or the machine is freed.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_attach_struct(
    machine: Option<&sl_machine>,
    object: u64,
    host_struct: Option<NonNull<c_void>>,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let pointer = non_null(host_struct, "struct")?;
        // SAFETY: the header makes the caller vouch for the struct.
        Ok(unsafe { store.attach_struct(Object::from_bits(object), pointer) }?)
    })
}

/// Attaches a struct as `sl_daedalus_attach_struct` does, but fails if the object's class is not
/// `class_symbol`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_attach_struct_of_class(
    machine: Option<&sl_machine>,
    object: u64,
    class_symbol: u32,
    host_struct: Option<NonNull<c_void>>,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let class = symbol(store.program(), class_symbol)?;
        let pointer = non_null(host_struct, "struct")?;
        // SAFETY: the header makes the caller vouch for the struct.
        Ok(unsafe { store.attach_struct_of_class(Object::from_bits(object), class, pointer) }?)
    })
}

/// Attaches an object to a callback, which reads and writes its members from now on.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_attach_callbacks(
    machine: Option<&sl_machine>,
    object: u64,
    function: sl_member_fn,
    user: sl_user,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        Ok(store.attach_callbacks(
            Object::from_bits(object),
            Arc::new(Callback::new(function, user)?),
        )?)
    })
}

/// Sets the callback for the members of the host's objects that have no other storage. Those are
/// all the members of a classless object without a callback of its own, and whatever an object in a
/// struct lacks: the members that the struct has no field for, and those of other classes.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_set_default_members(
    machine: Option<&sl_machine>,
    function: sl_member_fn,
    user: sl_user,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        Ok(store.set_default_members(Arc::new(Callback::new(function, user)?)))
    })
}

/// Copies an object's members into the machine, so that the host may destroy its struct. The host
/// may destroy the struct even if this fails: the object is then waiting, as after a restore.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_detach(machine: Option<&sl_machine>, object: u64) -> sl_status {
    change::<Daedalus>(machine, |store| Ok(store.detach(Object::from_bits(object))?))
}
