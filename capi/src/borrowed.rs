//! Text and lists that pass between C and Rust, the arenas that keep them alive, and the writing of
//! results to out-parameters.

use std::ffi::{CStr, c_char};
use std::path::PathBuf;

use bumpalo::Bump;
use bumpalo::collections::Vec as BumpVec;
use smallvec::SmallVec;

use crate::per_thread;
#[cfg(any(feature = "compiler", not(unix)))]
use crate::status::{Failure, SL_ERROR_ARGUMENT};
use crate::status::{Outcome, non_null};

/// A name or a path, as a NUL-terminated string. A path is UTF-8.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct sl_string(*const c_char);

/// A range of bytes: a script's text in its own code page, or a file's contents.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct sl_bytes {
    data: *const c_char,
    size: usize,
}

/// An array of `count` items. `items` may be null if `count` is 0.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct sl_list<T> {
    items: *const T,
    count: usize,
}

/// A list of names or texts.
pub type sl_texts = sl_list<sl_bytes>;
/// A list of handles of objects, instances, functions or symbols.
pub type sl_handles = sl_list<u64>;

/// The owner of the text and the lists that have been lent to C.
///
/// It takes one of its thread's spare bump allocators when it is first used, and gives that back
/// when it is dropped. So it costs nothing while it is empty, and allocates nothing once the thread
/// has warmed up.
#[derive(Default)]
pub(crate) struct Arena(Option<Bump>);

impl sl_string {
    /// Returns the string's bytes, or `None` if the pointer is null.
    pub(crate) fn optional<'a>(self) -> Option<&'a [u8]> {
        // SAFETY: the header asks for a string that ends in a NUL, and none is kept past the call.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    /// Returns the string's bytes, or fails if the pointer is null. The bytes belong to the C
    /// caller. Copy any that are needed after a callback, which may change or free them.
    pub(crate) fn bytes<'a>(self) -> Outcome<&'a [u8]> {
        non_null(self.optional(), "name")
    }

    /// Returns the string as UTF-8. Fails if the pointer is null, or the bytes are not UTF-8.
    #[cfg(any(feature = "compiler", not(unix)))]
    pub(crate) fn str<'a>(self) -> Outcome<&'a str> {
        str::from_utf8(self.bytes()?)
            .map_err(|_| Failure::new(SL_ERROR_ARGUMENT, "the name is not UTF-8"))
    }

    /// Returns the string as a path. On Unix it may have any bytes, and elsewhere it must be UTF-8. Fails if the
    /// pointer is null.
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
    /// Lends text to C without copying it. The machine must keep a NUL after it, and must neither
    /// move nor free it for as long as the header lets C use it.
    #[inline]
    pub(crate) fn terminated(text: &[u8]) -> Self {
        Self { data: text.as_ptr().cast(), size: text.len() }
    }

    /// Returns the bytes as a slice, which must not be kept after the C function returns. Fails if the pointer is null
    /// and the size is not 0.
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
    /// Returns a list that points to `items`. The list must not outlive them.
    pub(crate) fn over(items: &[T]) -> Self {
        Self { items: items.as_ptr(), count: items.len() }
    }

    /// Returns a list of `count` items that have been written at `items`.
    #[inline]
    pub(crate) fn from_raw_parts(items: *const T, count: usize) -> Self {
        Self { items, count }
    }

    /// Returns the items as a slice, which must not be kept after the C function returns. Fails if the pointer is null
    /// and the count is not 0.
    #[inline]
    pub(crate) fn get<'a>(&self) -> Outcome<&'a [T]> {
        if self.count == 0 {
            return Ok(&[]);
        }
        non_null((!self.items.is_null()).then_some(()), "list")?;
        // SAFETY: the header asks for so many items, and none is kept past the call.
        Ok(unsafe { std::slice::from_raw_parts(self.items, self.count) })
    }
}

impl Drop for Arena {
    #[inline]
    fn drop(&mut self) {
        /// Gives the arena's allocator back to the thread for reuse.
        #[inline(never)]
        fn return_arena(arena: &mut Arena) {
            if let Some(bump) = arena.0.take() {
                per_thread::return_arena(bump);
            }
        }

        if self.0.is_some() {
            return_arena(self);
        }
    }
}

impl Arena {
    /// Returns the arena's allocator, which is taken from the thread's spare ones on first use.
    #[inline]
    fn bump(&mut self) -> &Bump {
        self.0.get_or_insert_with(per_thread::take_arena)
    }

    /// Copies items into the arena, and returns them as a list. The items are never dropped.
    pub(crate) fn list<T>(&mut self, items: impl IntoIterator<Item = T>) -> sl_list<T> {
        const { assert!(!std::mem::needs_drop::<T>()) };
        sl_list::over(BumpVec::from_iter_in(items, self.bump()).into_bump_slice())
    }

    /// Converts each item with `lend`, which may store text and lists in this owner too, and
    /// returns the results as a list.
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

    /// Copies text into the arena, and puts a NUL after it.
    pub(crate) fn text(&mut self, text: impl AsRef<[u8]>) -> sl_bytes {
        let text = text.as_ref();
        let mut copy = BumpVec::with_capacity_in(text.len() + 1, self.bump());
        copy.extend_from_slice_copy(text);
        copy.push(0);
        sl_bytes { data: copy.into_bump_slice().as_ptr().cast(), size: text.len() }
    }

    /// Copies each text into the arena with a NUL after it, and returns the copies as a list.
    pub(crate) fn texts(&mut self, texts: impl IntoIterator<Item: AsRef<[u8]>>) -> sl_texts {
        self.each(texts, |text, arena| arena.text(text))
    }
}

/// Writes a result that has no text or lists to an out-parameter, unless that is null.
#[inline]
pub(crate) fn put<T>(place: Option<&mut T>, value: T) -> Outcome {
    if let Some(place) = place {
        *place = value;
    }
    Ok(())
}

/// Builds a result with `make` and writes it to an out-parameter, unless that is null. If the
/// result has text or lists, they replace those of the thread's previous such result, which become
/// invalid.
#[inline]
pub(crate) fn give<T>(place: Option<&mut T>, make: impl FnOnce(&mut Arena) -> T) -> Outcome {
    let Some(place) = place else { return Ok(()) };
    let mut arena = Arena::default();
    *place = make(&mut arena);
    if let Some(bump) = arena.0.take() {
        per_thread::set_given(bump);
    }
    Ok(())
}

/// Boxes what `make` returns, and writes the new handle to an out-parameter, which must not be
/// null. If `make` fails, the handle is null.
pub(crate) fn hand_over<T>(
    place: Option<&mut *mut T>,
    make: impl FnOnce() -> Outcome<T>,
) -> Outcome {
    let place = non_null(place, "place for the handle")?;
    *place = std::ptr::null_mut();
    *place = Box::into_raw(Box::new(make()?));
    Ok(())
}
