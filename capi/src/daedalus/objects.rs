//! Daedalus's objects, and the three places where their members can live.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use scriptlift::HostError;
use scriptlift::daedalus::{
    Members, Object, RawCall, Store, StructLayout, Symbol, Value, Variable,
};

use super::symbols::SL_NONE;
use super::{sl_variable, symbol};
use crate::borrowed::{Keep, give, put, sl_bytes, sl_handles, sl_list, sl_string, sl_texts};
use crate::callback::{Callback, sl_user};
use crate::handle::{Daedalus, Host, View, change, read, sl_machine};
use crate::status::{Outcome, SL_OK, given, sl_status, unknown};
use crate::value::{FromC, SL_FLOAT, SL_INT, SL_TEXT, ToC, sl_answer, sl_type, sl_value};

/// From `sl_daedalus_pending`: a watched object may be unreferenced.
pub const SL_PENDING_UNREFERENCED: u32 = 1;
/// From `sl_daedalus_pending`: an access to null has been logged.
pub const SL_PENDING_NULL_ACCESSES: u32 = 2;

/// One field of the host's struct.
#[repr(C)]
pub struct sl_field {
    /// The member's name, without its class's.
    pub(crate) member: sl_string,
    /// `SL_INT` for `int32_t`s, `SL_FLOAT` for `float`s, or `SL_TEXT` for strings of any kind.
    pub(crate) r#type: sl_type,
    /// In bytes. A string's is only passed on to the accessor.
    pub(crate) offset: usize,
    pub(crate) count: usize,
}

/// What is known of an object.
#[repr(C)]
pub struct sl_object_info {
    /// The instance that last initialised it, or else the symbol that it was made for.
    origin: u32,
    tag: u64,
    /// The struct that it is attached to, or null. It has the type for the object's own class, which
    /// `sl_daedalus_struct_of` checks.
    host_struct: *mut c_void,
}

/// Reads an element of the string field at `offset` in a struct, if `text` is null. Otherwise it copies that in.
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

/// Lends an element of a string field, which starts at `field`. The bytes are copied as soon as it has returned.
pub type sl_text_view_fn =
    Option<extern "C" fn(user: *mut c_void, field: *const c_void, element: usize) -> sl_bytes>;

/// Copies text into an element of a string field, which starts at `field`. An error is a `host` fault of the script.
pub type sl_text_assign_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        field: *mut c_void,
        element: usize,
        text: sl_bytes,
    ) -> sl_status,
>;

/// Reads a member, if `value` is null, and may then only read the machine. Otherwise it writes that, and has
/// raw access.
pub type sl_member_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        machine: *mut sl_machine,
        member: sl_variable,
        value: Option<&sl_value>,
        answer: &mut sl_answer,
    ) -> sl_status,
>;

/// Hears that an object has been freed, or replaced by a restore.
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
        let (mut keep, view) = (Keep::default(), View::<Daedalus>::RawCall(call));
        let value = value.to_c(&mut keep);
        self.ask(|function, user, answer| {
            view.lend(|machine| {
                function(user, machine, sl_variable::of(member), Some(&value), answer)
            })
        })
    }
}

/// Makes an object for an instance and initialises it. The host holds each object that it makes, until it
/// releases that. The low 32 bits of a handle differ between the objects that exist, and are small, so a host can
/// index a table by them.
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

/// Makes a blank object of the class that a symbol is or leads to, and runs no code. With callbacks, one that
/// `is_classless` has the members of every class.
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

/// Puts an object in an instance's variable, makes that instance its origin, and runs the instance's code on
/// it. `sl_daedalus_set` does the first alone. The object must have the instance's class, or none.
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

/// Gives all the members of one object's class to another object.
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

/// Holds an object once more.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_retain(machine: Option<&sl_machine>, object: u64) -> sl_status {
    change::<Daedalus>(machine, |store| Ok(store.retain(Object::from_bits(object))?))
}

/// Holds it once less. It is freed some time after neither the host nor a script does.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_release(machine: Option<&sl_machine>, object: u64) -> sl_status {
    change::<Daedalus>(machine, |store| Ok(store.release(Object::from_bits(object))?))
}

/// Whether scripts still refer to an object: from a variable, from the stack, or as the current object of a call. It
/// searches all the variables.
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

/// Makes `sl_daedalus_next_unreferenced` give an object as soon as no script refers to it.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_watch(machine: Option<&sl_machine>, object: u64) -> sl_status {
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

/// Gives one of the watched objects that no script refers to, and stops watching it. It gives 0 if there is none, or
/// if the machine cannot be changed now. It sets no error.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_next_unreferenced(machine: Option<&sl_machine>) -> u64 {
    // SAFETY: searching the stack calls nothing.
    let store = machine.and_then(|machine| unsafe { machine.peek_mut::<Daedalus>() });
    store.and_then(|store| store.next_unreferenced()).map_or(0, Object::to_bits)
}

/// Says whether `sl_daedalus_next_unreferenced` and `sl_daedalus_take_null_accesses` may have something to give,
/// as a sum of `SL_PENDING_` flags. It is 0 if the machine cannot be changed now. It sets no error, and is fast.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_pending(machine: Option<&sl_machine>) -> u32 {
    // SAFETY: looking at two lists calls nothing.
    let Some(store) = machine.and_then(|machine| unsafe { machine.peek_mut::<Daedalus>() }) else {
        return 0;
    };
    u32::from(store.may_have_unreferenced()) * SL_PENDING_UNREFERENCED
        + u32::from(store.has_null_accesses()) * SL_PENDING_NULL_ACCESSES
}

/// Frees now the objects that nobody holds.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_collect(machine: Option<&sl_machine>) -> sl_status {
    change::<Daedalus>(machine, |store| Ok(store.collect()))
}

/// Sets who hears of the objects that are freed. Freeing the machine tells nobody.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_on_free(
    machine: Option<&sl_machine>,
    function: sl_free_fn,
    user: sl_user,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let callback = Callback::new(function, user)?;
        store.on_free(move |_, object, tag| {
            callback.tell(|function, user| function(user, object.to_bits(), tag))
        });
        Ok(())
    })
}

/// The objects that have not been freed.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_objects(
    machine: Option<&sl_machine>,
    objects: Option<&mut sl_handles>,
) -> sl_status {
    read::<Daedalus>(machine, |store| {
        give(objects, |keep| keep.list(store.objects().map(Object::to_bits)))
    })
}

/// The objects that lived in the host when the machine was saved, and that have not been attached again since
/// it was restored. Using a member of one is a `waiting` fault, or an error.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_waiting_objects(
    machine: Option<&sl_machine>,
    objects: Option<&mut sl_handles>,
) -> sl_status {
    read::<Daedalus>(machine, |store| {
        give(objects, |keep| keep.list(store.waiting_objects().map(Object::to_bits)))
    })
}

/// An object's class, or `SL_NONE` if it is classless.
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

/// The struct that an object is attached to, or null if it has none or is not of this class. Use it for the
/// objects that scripts pass, since they can pass one of any class.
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

/// The struct that an object is attached to, whatever its class. It is null if there is none, and wherever
/// `sl_daedalus_object` would fail. It sets no error, and is faster.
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

/// What is known of an object.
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

/// Sets the number that the host keeps with an object: a pointer, or an id for saves.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_set_tag(
    machine: Option<&sl_machine>,
    object: u64,
    tag: u64,
) -> sl_status {
    change::<Daedalus>(machine, |store| Ok(store.set_tag(Object::from_bits(object), tag)?))
}

/// Says which struct the objects of a class are attached to from now on. It is no error if the two differ:
/// `misfits` says how in words, and what the struct has no place for lives in the machine. `texts` may be null
/// if no field is a string.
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
        let getter = given(accessor.clone(), "accessor for strings")?;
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
                let (text, mut answer) = (sl_bytes::terminated(text), sl_answer::default());
                setter.call(|function, user| {
                    function(user, host.as_ptr(), offset, element, Some(&text), &mut answer)
                })
            },
        ))
    })
}

/// Binds a class as `sl_daedalus_bind_class` does, with accessors that lend its strings, which is faster.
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
        let getter = given(accessors.clone(), "accessor for strings")?;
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
        give(misfits, |keep| keep.texts(differences.iter().map(ToString::to_string)))
    })
}

/// Makes a struct the home of an object's members. Nothing is copied, and native code uses its ints and floats
/// directly. The host owns it, and must keep it where it is until the object is detached or freed, or the
/// machine is.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_attach_struct(
    machine: Option<&sl_machine>,
    object: u64,
    host_struct: Option<NonNull<c_void>>,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let pointer = given(host_struct, "struct")?;
        // SAFETY: the header makes the caller vouch for the struct.
        Ok(unsafe { store.attach_struct(Object::from_bits(object), pointer) }?)
    })
}

/// Attaches a struct as `sl_daedalus_attach_struct` does, but refuses an object that is not of the class that
/// the struct is for.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_attach_struct_of_class(
    machine: Option<&sl_machine>,
    object: u64,
    class_symbol: u32,
    host_struct: Option<NonNull<c_void>>,
) -> sl_status {
    change::<Daedalus>(machine, |store| {
        let (class, pointer) =
            (symbol(store.program(), class_symbol)?, given(host_struct, "struct")?);
        // SAFETY: the header makes the caller vouch for the struct.
        Ok(unsafe { store.attach_struct_of_class(Object::from_bits(object), class, pointer) }?)
    })
}

/// Puts an object's members behind a callback.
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

/// Sets the callback for the members that the host's objects have no other place for. Those are all the members of a
/// classless object without a callback of its own, and whatever an object in a struct lacks: the members that the
/// struct has no field for, and those of other classes.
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

/// Copies an object's members into the machine, so that the host may destroy its struct. It may do so after
/// an error too: the object is then waiting, as after a restore.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_detach(machine: Option<&sl_machine>, object: u64) -> sl_status {
    change::<Daedalus>(machine, |store| Ok(store.detach(Object::from_bits(object))?))
}
