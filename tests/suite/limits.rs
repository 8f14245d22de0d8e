//! The limits on what is loaded and compiled.

use scriptlift::{Config, LoadLimits, gsc, pxd};

use crate::cli::Folder;
use crate::{COUNTDOWN, PATROL, assemble, jit};

fn limits(file_bytes: usize, functions: u32) -> LoadLimits {
    let mut limits = LoadLimits::default();
    (limits.file_bytes, limits.functions) = (file_bytes, functions);
    limits
}

#[test]
fn a_file_loads_at_its_limits_and_is_refused_past_them() {
    let file = assemble(COUNTDOWN);
    let load = |limits| Config::new().limits(limits).load::<pxd::Program>(&file).map(drop);
    let cause = |limits| load(limits).unwrap_err().cause().to_owned();
    assert_eq!(load(limits(file.len(), 3)), Ok(()));
    assert_eq!(cause(limits(file.len(), 2)), "its 3 functions are over the limit of 2");
    assert_eq!(cause(limits(100, 3)), "the file is over the limit of 100 bytes");
}

#[test]
fn no_limit_admits_a_file_over_64_mib() {
    let config = Config::new().limits(limits(usize::MAX, 1));
    let error = config.load::<pxd::Program>(&vec![0; (64 << 20) + 1]).unwrap_err();
    assert_eq!(error.cause(), "the file is over the limit of 64 MiB");
}

#[test]
fn a_linker_applies_them_to_each_module() {
    for (limits, cause) in [(limits(100, 100), "of 100 bytes"), (limits(1 << 20, 1), "limit of 1")]
    {
        let mut linker = gsc::Linker::new(|_| Ok(Some(assemble(PATROL)))).limits(limits);
        let error = linker.link(["patrol"]).unwrap_err().to_string();
        assert!(error.ends_with(cause), "{error}");
    }
}

#[test]
fn a_function_past_the_largest_is_interpreted_and_the_host_can_ask_why() {
    let file = assemble(".format pxd | .function f | nop | nop | return");
    for (largest, native, refused) in
        [(3, 3, None), (2, 0, Some("exceeds the host's limit on instructions at 0"))]
    {
        let module = jit().largest_function(largest).load(&file).unwrap();
        let mut machine = pxd::Machine::new(&module, ());
        machine.call::<()>("f", ()).unwrap();
        assert_eq!(machine.stats().native_instructions, native);
        let report = module.compile_report();
        assert_eq!(report.refused.first().map(|refusal| &refusal.reason[..]), refused);
    }
}

#[test]
fn a_listing_past_its_limits_is_refused() {
    let (folder, listing) = (Folder::new(), format!(".format pxd{}", "\n".repeat((1 << 23) + 1)));
    let error = scriptlift::assemble(listing.as_bytes()).unwrap_err();
    assert_eq!(error.to_string(), "line 8388608: the listing is over the limit of 8388608 lines");

    folder.write("huge.lst", listing);
    let file = std::fs::File::options().write(true).open(folder.0.path().join("huge.lst"));
    file.unwrap().set_len((512 << 20) + 1).unwrap();
    let (_, message) = folder.run("run huge.lst", 2);
    assert_eq!(message, "error: huge.lst: the listing is over the limit of 512 MiB\n");
}
