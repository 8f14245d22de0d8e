//! Lets the host choose an object's *backing*, which is where its members are stored: in the machine (the default), in
//! one of the host's structs, or behind the host's callbacks.
//!
//! The host *binds* a class to the layout of a struct once, and then *attaches* each object to its own struct.

use std::ffi::c_void;
use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use hashbrown::HashSet;
use scriptlift_runtime::{Assumption, HostError, Text};

use super::mismatch;
use crate::machine::{Accessors, Action};
use crate::objects::{Backing, Field, HostStruct, Placement};
use crate::program::Storage;
use crate::{Error, Object, Program, RawCall, Store, Symbol, ToSymbol, Type, Value, Variable};

/// The callbacks through which the host stores an object's members. Each call is for one element of one member.
///
/// See [`Store::attach_callbacks`] and [`Store::set_default_members`].
pub trait Members<H>: Send + Sync {
    /// Returns the value of `member`. [`Value::Void`] stands for the default value of the member's type.
    fn get(&self, store: &Store<H>, member: Variable) -> Result<Value, HostError>;

    /// Writes `value` to `member`. `call` gives raw access to the script that is assigning, if there is one.
    fn set(&self, call: &mut RawCall<H>, member: Variable, value: Value) -> Result<(), HostError>;
}

/// The layout of one of the host's structs, for [`Store::bind_class`]. Each field is named after the member that it
/// stores, without the class's name.
pub struct StructLayout<H>(Vec<(Text, usize, Access<H>)>);

/// How the machine reaches one field of a host's struct.
enum Access<H> {
    /// Consecutive ints or floats, which start at this offset in bytes.
    Words(Type, usize),
    /// Strings, which are read and written through accessors.
    Texts(Accessors<H>),
}

/// A difference between a script's class and the host's struct, as [`Store::bind_class`] reports it. A member that the
/// struct has no field for is stored in the machine, or behind the [default callbacks](Store::set_default_members) if
/// there are any.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Misfit {
    /// The member's full name, as `CLASS.MEMBER`.
    pub member: Text,
    /// A description of the difference, which reads on from the member's name.
    pub reason: String,
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {}", self.member, self.reason)
    }
}

impl<H> Access<H> {
    /// Returns the script type of the field's elements.
    fn ty(&self) -> Type {
        match self {
            Self::Words(ty, _) => *ty,
            Self::Texts(_) => Type::Text,
        }
    }
}

/// Finds a member of `class` by its name, which is given without the `CLASS.` prefix. Returns `None` if the class has
/// no such member.
fn member_named(program: &Program, class: Symbol, name: &[u8]) -> Option<Symbol> {
    let member = program.find([program.info(class).name(), name].join(&b'.'))?;
    let is_member = matches!(program.layout.storage[member.0 as usize], Storage::Member { .. });
    (is_member && program.info(member).class() == Some(class)).then_some(member)
}

/// Returns the differences between a class and a struct. Each of the struct's `fields` is given as its member's name,
/// its type and its number of elements.
pub(crate) fn misfits(
    program: &Program,
    class: Symbol,
    fields: &[(Text, Option<Type>, usize)],
) -> Vec<Misfit> {
    let mut misfits = Vec::new();
    let mut bound = HashSet::new();
    for (name, field_type, given) in fields {
        let member = member_named(program, class, name);
        bound.extend(member);
        let reason = match member.map(|member| program.layout.storage[member.0 as usize]) {
            Some(Storage::Member { ty, .. }) if ty != *field_type => {
                "has another type in the scripts".into()
            }
            Some(Storage::Member { count, .. }) if usize::from(count) == *given => continue,
            Some(Storage::Member { count, .. }) => {
                let elements = if count == 1 { "element" } else { "elements" };
                format!("has {count} {elements} in the scripts, and {given} in the struct")
            }
            _ => "is not in the scripts".into(),
        };
        misfits
            .push(Misfit { member: [program.info(class).name(), name].join(&b'.').into(), reason });
    }
    for member in program.info(class).members().filter(|member| !bound.contains(member)) {
        let reason = "is not in the struct".into();
        misfits.push(Misfit { member: program.info(member).name().into(), reason });
    }
    misfits
}

impl<H> Default for StructLayout<H> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<H> StructLayout<H> {
    /// Creates a layout with no fields.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a field of `count` consecutive `i32`s, which starts `offset` bytes into the struct. It can store an `int`
    /// or a `func` member.
    #[must_use]
    pub fn ints(self, member: impl AsRef<[u8]>, offset: usize, count: usize) -> Self {
        self.with(member.as_ref(), count, Access::Words(Type::Int, offset))
    }

    /// Adds a field of `count` consecutive `f32`s, which starts `offset` bytes into the struct.
    #[must_use]
    pub fn floats(self, member: impl AsRef<[u8]>, offset: usize, count: usize) -> Self {
        self.with(member.as_ref(), count, Access::Words(Type::Float, offset))
    }

    /// Adds a field of `count` strings, which are read by `get` and written by `set`. Both accessors receive the host's
    /// data, the pointer to the struct and the index of the element. `set` must copy the bytes.
    #[must_use]
    pub fn texts(
        self,
        member: impl AsRef<[u8]>,
        count: usize,
        get: impl Fn(&H, NonNull<c_void>, usize) -> Text + Send + 'static,
        mut set: impl FnMut(&mut H, NonNull<c_void>, usize, &[u8]) + Send + 'static,
    ) -> Self {
        self.try_texts(
            member,
            count,
            move |data, host, element| Ok(get(data, host, element)),
            move |data, host, element, text| {
                set(data, host, element, text);
                Ok(())
            },
        )
    }

    /// Adds a field of `count` strings as [`texts`](Self::texts) does, with accessors that can fail. An error becomes a
    /// `host` fault if a script made the access, and an [`Error::Host`] if the host did.
    #[must_use]
    pub fn try_texts(
        self,
        member: impl AsRef<[u8]>,
        count: usize,
        get: impl Fn(&H, NonNull<c_void>, usize) -> Result<Text, HostError> + Send + 'static,
        set: impl FnMut(&mut H, NonNull<c_void>, usize, &[u8]) -> Result<(), HostError> + Send + 'static,
    ) -> Self {
        self.borrowed_texts(
            member,
            count,
            move |data, host, element, spare| {
                let text = get(data, host, element)?;
                spare.clear();
                spare.extend_from_slice(&text);
                Ok(spare)
            },
            set,
        )
    }

    /// Adds a field of `count` strings as [`try_texts`](Self::try_texts) does, with a getter that returns borrowed
    /// bytes. The bytes may be in the struct, in the host's data, or in the scratch vector that the getter receives and
    /// must clear before use.
    #[must_use]
    pub fn borrowed_texts(
        self,
        member: impl AsRef<[u8]>,
        count: usize,
        get: impl for<'a> Fn(
            &'a H,
            NonNull<c_void>,
            usize,
            &'a mut Vec<u8>,
        ) -> Result<&'a [u8], HostError>
        + Send
        + 'static,
        set: impl FnMut(&mut H, NonNull<c_void>, usize, &[u8]) -> Result<(), HostError> + Send + 'static,
    ) -> Self {
        let accessors = Accessors { get: Box::new(get), set: Box::new(set) };
        self.with(member.as_ref(), count, Access::Texts(accessors))
    }

    /// Adds a field of `count` elements that stores `member`, and that the machine reaches by `access`.
    fn with(mut self, member: &[u8], count: usize, access: Access<H>) -> Self {
        self.0.push((member.into(), count, access));
        self
    }
}

impl<H> fmt::Debug for StructLayout<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(member, ..)| member)).finish()
    }
}

impl<H: 'static> Store<H> {
    /// Sets the layout of the structs that objects of `class` are [attached](Self::attach_struct) to from now on.
    ///
    /// Returns the differences between the class and the struct. They are not errors, because mods change classes.
    pub fn bind_class(
        &mut self,
        class: impl ToSymbol,
        fields: StructLayout<H>,
    ) -> Result<Vec<Misfit>, Error> {
        let program = self.program().clone();
        let info = program.info(class.to_symbol(&program)?);
        let layout = &program.layout;
        let class = match layout.class_of_symbol[info.symbol().0 as usize] {
            Some(class) if info.class() == Some(info.symbol()) => class,
            _ => return Err(mismatch(info, "is not a class")),
        };
        let is_placed = |offset: usize, count: usize| {
            offset.is_multiple_of(4) && (offset / 4).saturating_add(count) < 1 << 29
        };
        if let Some((name, ..)) = fields.0.iter().find(
            |field| matches!(field.2, Access::Words(_, offset) if !is_placed(offset, field.1)),
        ) {
            return Err(mismatch(
                info,
                format!(
                    "cannot have `{name}` at an offset that is no multiple of 4, or past 2 GiB"
                ),
            ));
        }

        let described: Vec<_> = fields
            .0
            .iter()
            .map(|(name, count, access)| (name.clone(), Some(access.ty()), *count))
            .collect();
        let host_storage = &mut self.state_mut().host_storage;
        let mut places = vec![Field::Absent; layout.classes[class as usize].size as usize];
        for (name, given, access) in fields.0 {
            let storage = member_named(&program, info.symbol(), &name)
                .map(|member| layout.storage[member.0 as usize]);
            let Some(Storage::Member { ty, number, count }) = storage else { continue };
            if ty != Some(access.ty()) {
                continue;
            }
            let elements = &mut places[layout.members[usize::from(number)].offset as usize..]
                [..given.min(count.into())];
            match access {
                Access::Words(_, offset) => {
                    for (place, offset) in elements.iter_mut().zip((offset as u32..).step_by(4)) {
                        *place = Field::Word(offset);
                    }
                }
                Access::Texts(pair) => {
                    elements.fill(Field::Text(host_storage.accessors.len() as u32));
                    host_storage.accessors.push(pair);
                }
            }
        }
        host_storage
            .placements
            .insert(class, Arc::new(Placement::new(layout, class, places.into())));
        let misfits = misfits(&program, info.symbol(), &described);
        host_storage.struct_fields.insert(info.symbol(), described);
        Ok(misfits)
    }

    /// Stores an object's members in the host's struct at `pointer` from now on. Nothing is copied, and native code
    /// reads and writes the struct's ints and floats directly. The host still owns the struct.
    ///
    /// # Safety
    /// The struct must have the fields that its class was last [bound](Self::bind_class) to, aligned.
    /// It must stay where it is until the object is [detached](Self::detach), attached elsewhere or
    /// [freed](Self::on_free), or the machine is dropped. Meanwhile the machine may use those fields
    /// in any of its methods, so no reference to one may be held across such a call.
    #[expect(unsafe_code, reason = "admits the host's memory")]
    pub unsafe fn attach_struct(
        &mut self,
        object: Object,
        pointer: NonNull<c_void>,
    ) -> Result<(), Error> {
        let placement =
            self.state().host_storage.placements.get(&self.object(object)?.class).cloned();
        let placement = placement.ok_or(mismatch(
            self.program().info(self.origin(object)?),
            "has no class that is bound to a struct",
        ))?;
        self.state_mut().core.invalidate(Assumption::DistinctMembers);
        // SAFETY: the caller guarantees that the struct has the fields of this placement.
        self.set_backing(object, Backing::Struct(unsafe { HostStruct::new(pointer) }, placement))
    }

    /// Attaches a struct as [`attach_struct`](Self::attach_struct) does, but refuses an object that is
    /// not of the `class` that the struct is for.
    ///
    /// # Safety
    /// As for [`attach_struct`](Self::attach_struct), with the fields that `class` was last bound to.
    #[expect(unsafe_code, reason = "admits the host's memory")]
    pub unsafe fn attach_struct_of_class(
        &mut self,
        object: Object,
        class: impl ToSymbol,
        pointer: NonNull<c_void>,
    ) -> Result<(), Error> {
        let class = self.info(class)?;
        if self.class_of(object)? != Some(class.symbol()) {
            let origin = self.program().info(self.origin(object)?);
            return Err(mismatch(class, format!("is not the class of this object of `{origin}`")));
        }
        // SAFETY: the caller guarantees that the struct is one for the object's class.
        unsafe { self.attach_struct(object, pointer) }
    }

    /// Returns the struct that an object is attached to, or `None` if it has none or is not of `class`. Use this for
    /// the objects that scripts pass, since scripts can pass an object of any class.
    pub fn struct_of_class(
        &self,
        object: Object,
        class: impl ToSymbol,
    ) -> Result<Option<NonNull<c_void>>, Error> {
        let class = class.to_symbol(self.program())?;
        if self.class_of(object)? == Some(class) { self.struct_of(object) } else { Ok(None) }
    }

    /// Returns the struct that an object is attached to, if any. The struct has the layout that was bound to the
    /// object's own [class](Self::class_of); [`struct_of_class`](Self::struct_of_class) also checks the class.
    #[inline]
    pub fn struct_of(&self, object: Object) -> Result<Option<NonNull<c_void>>, Error> {
        Ok(if let Backing::Struct(host, _) = self.object(object)?.backing() {
            Some(host.pointer())
        } else {
            None
        })
    }

    /// Routes every access to an object's members through the callbacks `members`. Native code makes a call for each
    /// such access.
    pub fn attach_callbacks(
        &mut self,
        object: Object,
        members: Arc<dyn Members<H>>,
    ) -> Result<(), Error> {
        self.set_backing(object, Backing::Callbacks)?;
        self.state_mut().host_storage.callbacks.insert(object, members);
        Ok(())
    }

    /// Sets the fallback callbacks for members that have no other storage. They serve all the members of a
    /// [classless](Self::create_classless_object) object without callbacks of its own. For an object that is attached
    /// to a struct, they serve the members that the struct has no field for, and the members of other classes.
    pub fn set_default_members(&mut self, members: Arc<dyn Members<H>>) {
        let state = self.state_mut();
        state.host_storage.default_members = Some(members);
        state.memory.has_default_members = true;
        self.recorder().action(Action::SetDefaultMembers, ());
    }

    /// Copies an object's members into the machine, where they are stored from now on. The host may then destroy its
    /// struct, even though scripts still refer to the object.
    ///
    /// If a member cannot be copied, the machine still stops using the struct, and the object
    /// [waits](Self::waiting_objects).
    pub fn detach(&mut self, object: Object) -> Result<(), Error> {
        if self.object(object)?.is_waiting() {
            return Err(Error::WaitingObject);
        }
        let values = self.members_of(object);
        self.set_backing(object, Backing::Machine)?;
        let copied = values.and_then(|values| {
            for (member, value) in values {
                self.set(member, value)?;
            }
            Ok(())
        });
        if copied.is_err() {
            self.set_backing(object, Backing::Waiting)?;
        }
        copied
    }

    /// Returns the *waiting* objects: those whose members the host stored when the machine was saved, and that have not
    /// been attached to a struct or to callbacks since it was [restored](Self::restore).
    ///
    /// A save does not hold the members of such objects. A script that uses one of those members has a `waiting` fault,
    /// and the host gets [`Error::WaitingObject`].
    pub fn waiting_objects(&self) -> impl Iterator<Item = Object> {
        let all = self.state().memory.objects.all();
        all.filter(|(_, body)| body.is_waiting()).map(|(object, _)| object)
    }

    /// Changes where an object's members are stored, without copying them, and drops the object's own callbacks.
    pub(crate) fn set_backing(&mut self, object: Object, backing: Backing) -> Result<(), Error> {
        let state = self.state_mut();
        let index = state.object_index(object)?;
        let frames = state.core.native_frames();
        state.memory.objects.set_backing(&state.program.layout, index, backing, frames);
        state.host_storage.callbacks.remove(&object);
        if state.memory.recorder.is_on() {
            state.record_backing(index);
        }
        Ok(())
    }
}
