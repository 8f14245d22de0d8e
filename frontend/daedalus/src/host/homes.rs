//! Lets an object's members live in the host's struct, or behind its callbacks.

use std::ffi::c_void;
use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use hashbrown::HashSet;
use scriptlift_runtime::{Assumption, HostError, Text};

use super::mismatch;
use crate::machine::{Accessors, Action};
use crate::objects::{Field, Home, HostStruct, Placement};
use crate::program::Storage;
use crate::{Error, Object, Program, RawCall, Store, Symbol, ToSymbol, Type, Value, Variable};

/// The callbacks behind an object's members. Each is given one element of a member of that object.
pub trait Members<H>: Send + Sync {
    /// Reads it. [`Value::Void`] stands for the default.
    fn get(&self, store: &Store<H>, member: Variable) -> Result<Value, HostError>;

    /// Writes it.
    fn set(&self, call: &mut RawCall<H>, member: Variable, value: Value) -> Result<(), HostError>;
}

/// The fields of one of the host's structs, by the names of the members that they are for.
pub struct StructLayout<H>(Vec<(Text, usize, Access<H>)>);

enum Access<H> {
    Words(Type, usize),
    Texts(Accessors<H>),
}

/// A way in which a class and a struct differ. What the struct has no place for lives in the machine.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Misfit {
    /// The member's name, with its class's.
    pub member: Text,
    /// What differs, in words.
    pub reason: String,
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {}", self.member, self.reason)
    }
}

impl<H> Access<H> {
    fn ty(&self) -> Type {
        match self {
            Self::Words(ty, _) => *ty,
            Self::Texts(_) => Type::Text,
        }
    }
}

/// The member of a class that has a name, which is given without the class's.
fn member_named(program: &Program, class: Symbol, name: &[u8]) -> Option<Symbol> {
    let member = program.find([program.info(class).name(), name].join(&b'.'))?;
    let is_member = matches!(program.layout.storage[member.0 as usize], Storage::Member { .. });
    (is_member && program.info(member).class() == Some(class)).then_some(member)
}

/// The ways in which a class differs from a struct. Each field has its member's name, its type and its length.
pub(crate) fn misfits(
    program: &Program,
    class: Symbol,
    fields: &[(Text, Option<Type>, usize)],
) -> Vec<Misfit> {
    let (mut misfits, mut bound) = (Vec::new(), HashSet::new());
    for (name, field_type, given) in fields {
        let member = member_named(program, class, name);
        bound.extend(member);
        let reason = match member.map(|member| program.layout.storage[member.0 as usize]) {
            Some(Storage::Member { ty, .. }) if ty != *field_type => {
                "has another type in the scripts".into()
            }
            Some(Storage::Member { count, .. }) if usize::from(count) == *given => continue,
            Some(Storage::Member { count, .. }) => {
                format!("has {count} elements in the scripts, and {given} in the struct")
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
    /// One with no fields.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `count` `i32`s in a row, `offset` bytes into the struct. They serve a func member too.
    #[must_use]
    pub fn ints(self, member: impl AsRef<[u8]>, offset: usize, count: usize) -> Self {
        self.with(member.as_ref(), count, Access::Words(Type::Int, offset))
    }

    /// The same for `f32`s.
    #[must_use]
    pub fn floats(self, member: impl AsRef<[u8]>, offset: usize, count: usize) -> Self {
        self.with(member.as_ref(), count, Access::Words(Type::Float, offset))
    }

    /// Adds `count` strings. The accessors get the struct and the element, and `set` must copy the bytes.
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

    /// Adds `count` strings as [`texts`](Self::texts) does, with accessors that can fail. An error is a
    /// `host` fault of the script that has used the member, or an [`Error::Host`] if the host has.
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

    /// Adds `count` strings as [`try_texts`](Self::try_texts) does, with a getter that lends the bytes. They may
    /// be in the struct, in the host's data, or in the spare vector that it is given, which it must clear first.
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
    /// Says which struct the objects of a class are [attached](Self::attach_struct) to from now on.
    ///
    /// Mods change classes, so it is no error if the two differ. The differences are returned.
    pub fn bind_class(
        &mut self,
        class: impl ToSymbol,
        fields: StructLayout<H>,
    ) -> Result<Vec<Misfit>, Error> {
        let program = self.program().clone();
        let (info, layout) = (program.info(class.to_symbol(&program)?), &program.layout);
        let class = layout.lineage[info.symbol().0 as usize]
            .filter(|_| info.class() == Some(info.symbol()));
        let class = class.ok_or_else(|| mismatch(info, "is not a class"))?;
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
        let keepers = &mut self.state_mut().keepers;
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
                    elements.fill(Field::Text(keepers.accessors.len() as u32));
                    keepers.accessors.push(pair);
                }
            }
        }
        keepers.placements.insert(class, Arc::new(Placement::new(layout, class, places.into())));
        let misfits = misfits(&program, info.symbol(), &described);
        keepers.struct_fields.insert(info.symbol(), described);
        Ok(misfits)
    }

    /// Makes a struct the home of an object's members. Nothing is copied, and native code reads and
    /// writes its ints and floats directly. The host still owns it.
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
        let placement = self.state().keepers.placements.get(&self.object(object)?.class).cloned();
        let placement = placement.ok_or(mismatch(
            self.program().info(self.origin(object)?),
            "has no class that is bound to a struct",
        ))?;
        self.state_mut().core.invalidate(Assumption::DistinctMembers);
        // SAFETY: the caller vouches for the struct, with this placement.
        self.rehome(object, Home::Struct(unsafe { HostStruct::new(pointer) }, placement))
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
        // SAFETY: the caller vouches for a struct of the object's class.
        unsafe { self.attach_struct(object, pointer) }
    }

    /// The struct that an object is attached to, if it is attached to one and is of this `class`. Use it
    /// for the objects that scripts pass, since they can pass one of any class.
    pub fn struct_of_class(
        &self,
        object: Object,
        class: impl ToSymbol,
    ) -> Result<Option<NonNull<c_void>>, Error> {
        let class = class.to_symbol(self.program())?;
        if self.class_of(object)? == Some(class) { self.struct_of(object) } else { Ok(None) }
    }

    /// The struct that an object is attached to, if it is. It has the type for the object's own
    /// [class](Self::class_of); [`struct_of_class`](Self::struct_of_class) checks that.
    #[inline]
    pub fn struct_of(&self, object: Object) -> Result<Option<NonNull<c_void>>, Error> {
        Ok(if let Home::Struct(host, _) = self.object(object)?.home() {
            Some(host.pointer())
        } else {
            None
        })
    }

    /// Puts an object's members behind callbacks. Native code calls out for each access to one.
    pub fn attach_callbacks(
        &mut self,
        object: Object,
        members: Arc<dyn Members<H>>,
    ) -> Result<(), Error> {
        self.rehome(object, Home::Callbacks)?;
        self.state_mut().keepers.callbacks.insert(object, members);
        Ok(())
    }

    /// Sets the callbacks for the members that the host's objects have no other place for. Those are all the members
    /// of a [classless](Self::create_classless_object) object without callbacks of its own, and whatever an object
    /// in a struct lacks: the members that the struct has no field for, and those of other classes.
    pub fn set_default_members(&mut self, members: Arc<dyn Members<H>>) {
        let state = self.state_mut();
        state.keepers.default_members = Some(members);
        state.memory.has_default_members = true;
        self.recorder().action(Action::SetDefaultMembers, ());
    }

    /// Copies an object's members into the machine, where they live from now on. The host may then
    /// destroy its struct, even though scripts still refer to the object.
    ///
    /// If a member cannot be copied, the machine lets go of the struct all the same, and the object
    /// [waits](Self::waiting_objects).
    pub fn detach(&mut self, object: Object) -> Result<(), Error> {
        if self.object(object)?.is_waiting() {
            return Err(Error::WaitingObject);
        }
        let values = self.members_of(object);
        self.rehome(object, Home::Machine)?;
        let copied = values.and_then(|values| {
            values.into_iter().try_for_each(|(member, value)| self.set(member, value))
        });
        if copied.is_err() {
            self.rehome(object, Home::Waiting)?;
        }
        copied
    }

    /// The objects that lived in the host when the machine was saved, and that have not been attached
    /// to a struct or to callbacks since it was [restored](Self::restore).
    ///
    /// A save does not hold their members. A script that uses one has a `waiting` fault, and the host
    /// gets [`Error::WaitingObject`].
    pub fn waiting_objects(&self) -> impl Iterator<Item = Object> {
        let all = self.state().memory.objects.all();
        all.filter(|(_, body)| body.is_waiting()).map(|(object, _)| object)
    }

    pub(crate) fn rehome(&mut self, object: Object, home: Home) -> Result<(), Error> {
        let state = self.state_mut();
        let (index, frames) = (state.object_index(object)?, state.core.native_frames());
        state.memory.objects.rehome(&state.program.layout, index, home, frames);
        state.keepers.callbacks.remove(&object);
        if state.memory.recorder.is_on() {
            state.record_home(index);
        }
        Ok(())
    }
}
