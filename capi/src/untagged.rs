//! Values without their types, for calls whose types both sides know.

use std::ffi::c_void;

use crate::borrowed::sl_bytes;
use crate::handle::sl_machine;
use crate::status::sl_status;
use crate::value::{
    SL_BOOL, SL_FLOAT, SL_INT, SL_TEXT, SL_VECTOR, SL_VOID, SL_WIDE_TEXT, sl_type, sl_value,
};

/// A value whose type is known from elsewhere. Its fields are used as those of `sl_value` are.
#[derive(Clone, Copy)]
#[repr(C)]
pub union sl_untagged {
    pub(crate) integer: i32,
    pub(crate) real: f32,
    pub(crate) vector: [f32; 3],
    pub(crate) handle: u64,
    pub(crate) text: sl_bytes,
}

/// A host function whose arguments have the types of its signature. `result` starts as all zeros.
///
/// A text result is copied as soon as the function has returned. So it may point to an argument's
/// text or to the host's own memory, but not to the function's stack.
pub type sl_untagged_fn = Option<
    extern "C" fn(
        user: *mut c_void,
        machine: *mut sl_machine,
        arguments: *const sl_untagged,
        result: &mut sl_untagged,
    ) -> sl_status,
>;

pub(crate) type UntaggedFunction =
    extern "C" fn(*mut c_void, *mut sl_machine, *const sl_untagged, &mut sl_untagged) -> sl_status;

impl sl_untagged {
    /// All zeros, which is each type's default.
    // SAFETY: every field may be all zeros.
    pub(crate) const ZERO: Self = unsafe { std::mem::zeroed() };

    /// Converts a value to its untagged form. Pathologic's text is UTF-8, and a missing Daedalus
    /// function is `SL_NONE`.
    #[inline(always)]
    pub(crate) fn of(value: &sl_value) -> Self {
        match value.r#type {
            SL_BOOL | SL_INT => Self { integer: value.integer },
            SL_FLOAT => Self { real: value.real },
            SL_VECTOR => Self { vector: value.vector },
            SL_TEXT | SL_WIDE_TEXT => Self { text: value.text },
            SL_VOID => Self { handle: u32::MAX.into() },
            _ => Self { handle: value.handle },
        }
    }

    /// Converts this value to an `sl_value` of the type `ty`.
    ///
    /// # Safety
    /// The field for that type must have been written.
    #[inline(always)]
    pub(crate) unsafe fn tagged(&self, ty: sl_type) -> sl_value {
        let mut value = sl_value::of(ty);
        // SAFETY: the caller vouches for the field.
        unsafe {
            match ty {
                SL_VOID => {}
                SL_BOOL | SL_INT => value.integer = self.integer,
                SL_FLOAT => value.real = self.real,
                SL_VECTOR => value.vector = self.vector,
                SL_TEXT => value.text = self.text,
                _ => value.handle = self.handle,
            }
        }
        value
    }
}
