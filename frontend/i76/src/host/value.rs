//! The types that cross between scripts and host functions. A script has only ints.

use scriptlift_common::host::{Answer, HostCall, Parameter};

use crate::Call;
use crate::fault::Failure;

impl<H> HostCall for Call<H> {
    type Type = ();
    type Raw = i32;
    type Failure = Failure;
}

impl<H> Parameter<Call<H>> for i32 {
    const TYPE: () = ();

    #[inline]
    fn read(call: &Call<H>, index: usize) -> Self {
        call.state().core.registers.arguments[index]
    }
}

impl<H> Parameter<Call<H>> for bool {
    const TYPE: () = ();

    #[inline]
    fn read(call: &Call<H>, index: usize) -> Self {
        i32::read(call, index) != 0
    }
}

impl<H> Answer<Call<H>> for () {
    const TYPE: Option<()> = None;

    #[inline]
    fn write(self, _: &mut Call<H>) -> Result<i32, Failure> {
        Ok(0)
    }
}

impl<H> Answer<Call<H>> for i32 {
    const TYPE: Option<()> = Some(());

    #[inline]
    fn write(self, _: &mut Call<H>) -> Result<i32, Failure> {
        Ok(self)
    }
}

impl<H> Answer<Call<H>> for bool {
    const TYPE: Option<()> = Some(());

    #[inline]
    fn write(self, _: &mut Call<H>) -> Result<i32, Failure> {
        Ok(self.into())
    }
}
