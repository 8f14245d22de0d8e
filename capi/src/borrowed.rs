//! Text and lists that cross the boundary, and what keeps them alive meanwhile.

use std::ffi::{CStr, c_char};
use std::path::PathBuf;

use bumpalo::Bump;
use bumpalo::collections::Vec as BumpVec;
use smallvec::SmallVec;

use crate::per_thread;
#[cfg(any(feature = "compiler", not(unix)))]
use crate::status::{Failure, SL_ERROR_ARGUMENT};
use crate::status::{Outcome, given};

/// A name or a path that ends in a NUL. A path is UTF-8.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct sl_string(*const c_char);

/// A script's text in its own code page, or a file's contents.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct sl_bytes {
    data: *const c_char,
    size: usize,
}

/// Some items in a row. They may be null if there are none.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct sl_list<T> {
    items: *const T,
    count: usize,
}

/// Some names or texts.
pub type sl_texts = sl_list<sl_bytes>;
/// Some objects, instances, functions or symbols.
pub type sl_handles = sl_list<u64>;

/// The owner of the text and the lists that C has been lent.
///
/// It takes one of its thread's spare arenas when it is first used, and gives that back when it is dropped. So
/// it costs nothing while it is empty, and allocates nothing once the thread has warmed up.
#[derive(Default)]
pub(crate) struct Keep(Option<Bump>);

impl sl_string {
    pub(crate) fn optional<'a>(self) -> Option<&'a [u8]> {
        // SAFETY: the header asks for a string that ends in a NUL, and none is kept past the call.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    /// The bytes are the caller's. Copy any that are needed after a callback, which may change or free them.
    pub(crate) fn bytes<'a>(self) -> Outcome<&'a [u8]> {
        given(self.optional(), "name")
    }

    #[cfg(any(feature = "compiler", not(unix)))]
    pub(crate) fn str<'a>(self) -> Outcome<&'a str> {
        str::from_utf8(self.bytes()?)
            .map_err(|_| Failure::new(SL_ERROR_ARGUMENT, "the name is not UTF-8"))
    }

    pub(crate) fn path(self) -> Outcome<PathBuf> {
        #[cfg(unix)]
        return self.bytes().map(|bytes| {
            <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
        });
        #[cfg(not(unix))]
        return self.str().map(PathBuf::from);
    }
}

impl Default for sl_bytes {
    fn default() -> Self {
        Self { data: c"".as_ptr(), size: 0 }
    }
}

impl sl_bytes {
    /// Lends text where it is. The machine must keep a NUL after it, and must neither move nor free it for as
    /// long as the header lets C use it.
    #[inline]
    pub(crate) fn terminated(text: &[u8]) -> Self {
        Self { data: text.as_ptr().cast(), size: text.len() }
    }

    #[inline]
    pub(crate) fn get<'a>(self) -> Outcome<&'a [u8]> {
        sl_list { items: self.data.cast(), count: self.size }.get()
    }
}

impl<T> Default for sl_list<T> {
    fn default() -> Self {
        Self { items: std::ptr::null(), count: 0 }
    }
}

impl<T> sl_list<T> {
    /// It must not be used after `items`.
    pub(crate) fn over(items: &[T]) -> Self {
        Self { items: items.as_ptr(), count: items.len() }
    }

    /// A list of `count` items that have been written at `items`.
    #[inline]
    pub(crate) fn from_raw_parts(items: *const T, count: usize) -> Self {
        Self { items, count }
    }

    #[inline]
    pub(crate) fn get<'a>(&self) -> Outcome<&'a [T]> {
        if self.count == 0 {
            return Ok(&[]);
        }
        given((!self.items.is_null()).then_some(()), "list")?;
        // SAFETY: the header asks for so many items, and none is kept past the call.
        Ok(unsafe { std::slice::from_raw_parts(self.items, self.count) })
    }
}

impl Drop for Keep {
    #[inline]
    fn drop(&mut self) {
        #[inline(never)]
        fn return_arena(keep: &mut Keep) {
            if let Some(arena) = keep.0.take() {
                per_thread::return_arena(arena);
            }
        }

        if self.0.is_some() {
            return_arena(self);
        }
    }
}

impl Keep {
    #[inline]
    fn arena(&mut self) -> &Bump {
        self.0.get_or_insert_with(per_thread::take_arena)
    }

    /// Copies some items, which are never dropped.
    pub(crate) fn list<T>(&mut self, items: impl IntoIterator<Item = T>) -> sl_list<T> {
        const { assert!(!std::mem::needs_drop::<T>()) };
        sl_list::over(BumpVec::from_iter_in(items, self.arena()).into_bump_slice())
    }

    /// A list of things that need keeping themselves.
    pub(crate) fn each<I: IntoIterator, T>(
        &mut self,
        items: I,
        mut lend: impl FnMut(I::Item, &mut Self) -> T,
    ) -> sl_list<T> {
        let mut lent = SmallVec::<[T; 16]>::new();
        for item in items {
            lent.push(lend(item, self));
        }
        self.list(lent.drain(..))
    }

    /// Copies some text, and puts a NUL after it.
    pub(crate) fn text(&mut self, text: impl AsRef<[u8]>) -> sl_bytes {
        let text = text.as_ref();
        let mut copy = BumpVec::with_capacity_in(text.len() + 1, self.arena());
        copy.extend_from_slice_copy(text);
        copy.push(0);
        sl_bytes { data: copy.into_bump_slice().as_ptr().cast(), size: text.len() }
    }

    pub(crate) fn texts(&mut self, texts: impl IntoIterator<Item: AsRef<[u8]>>) -> sl_texts {
        self.each(texts, |text, keep| keep.text(text))
    }
}

/// Gives a plain result, if the caller wants it.
#[inline]
pub(crate) fn put<T>(place: Option<&mut T>, value: T) -> Outcome {
    if let Some(place) = place {
        *place = value;
    }
    Ok(())
}

/// Gives a result that may have text or lists. If it has, those of the last such result go.
#[inline]
pub(crate) fn give<T>(place: Option<&mut T>, make: impl FnOnce(&mut Keep) -> T) -> Outcome {
    let Some(place) = place else { return Ok(()) };
    let mut keep = Keep::default();
    *place = make(&mut keep);
    if let Some(arena) = keep.0.take() {
        per_thread::set_given(arena);
    }
    Ok(())
}

/// Gives a new handle, which the caller must take.
pub(crate) fn hand_over<T>(
    place: Option<&mut *mut T>,
    make: impl FnOnce() -> Outcome<T>,
) -> Outcome {
    let place = given(place, "place for the handle")?;
    *place = std::ptr::null_mut();
    *place = Box::into_raw(Box::new(make()?));
    Ok(())
}
