//! Tests of what differs between operating systems: paths, replacing files, and executable memory.

use scriptlift::pxd::Machine;

use crate::cli::Folder;
use crate::{COUNTDOWN, assemble, jit, modules};

#[test]
fn every_file_may_have_a_name_in_any_script() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("Сценарии")).unwrap();
    folder.write("Сценарии/倒计时🎮.lst", COUNTDOWN);
    folder.run("assemble Сценарии/倒计时🎮.lst -o Сценарии/عداد.cde", 0);
    folder.run("aot-compile Сценарии -o πακέτο.o --depfile πακέτο.d --cache कैश", 0);
    assert!(String::from_utf8(folder.read("πακέτο.d")).unwrap().contains("Сценарии/عداد.cde"));

    let run = "run Сценарии/عداد.cde --budget 0";
    assert!(folder.run(&format!("{run} --aot πακέτο.o"), 0).1.contains("100.0% native"));
    folder.run(&format!("{run} --frames 2 --save שמירה"), 0);
    assert!(folder.run(&format!("{run} --restore שמירה"), 0).0.contains("score: 2584"));
    folder.run(&format!("{run} --engine interp --cache キャッシュ"), 0);
    let (_, messages) = folder.run(&format!("{run} --engine interp --cache キャッシュ"), 0);
    assert!(messages.contains("100.0% native"), "{messages}");
    assert!(folder.run("run 없음.cde", 2).1.contains("없음.cde"));
}

#[test]
fn an_object_file_is_replaced_while_its_code_is_in_use() {
    let folder = Folder::new();
    folder.run("aot-compile countdown.cde -o pack.o", 0);
    #[expect(unsafe_code, reason = "admits native code")]
    // SAFETY: the compiler has just written this object file.
    let object = unsafe { scriptlift::aot::Object::open(folder.path("pack.o")) }.unwrap();
    folder.run("aot-compile DUEL.DAT -o pack.o", 0);
    let config = scriptlift::Config::new().engine(scriptlift::Engine::Interpreter).object(object);
    let mut machine = Machine::new(&config.load(&assemble(COUNTDOWN)).unwrap(), ());
    assert_eq!(machine.call::<i32>("fibonacci", (10,)).unwrap(), 55);
    assert!(machine.stats().native_instructions > 0);
}

/// Many functions fill several chunks of executable memory, while the earlier ones are still called.
#[test]
fn functions_stay_whole_as_more_are_compiled() {
    let count = 2000;
    let mut listing = String::from(".format pxd");
    for number in 0..count {
        listing += &format!("| .function f{number} outputs=1 | ldc_int {number} | ireturn");
    }
    let mut machine = Machine::new(&jit().load(&assemble(&listing)).unwrap(), ());
    for number in (0..count).chain(0..count) {
        assert_eq!(machine.call::<i32>(&format!("f{number}"), ()).unwrap(), number);
    }
    let stats = machine.stats();
    assert_eq!(stats.native_instructions, stats.instructions);
}

#[test]
fn a_backtrace_from_a_host_function_passes_through_native_frames() {
    use scriptlift::daedalus::{Call, Machine};

    #[inline(never)]
    fn outermost_frame(machine: &mut Machine<String>) {
        machine.call::<()>("descend", (5,)).unwrap();
        std::hint::black_box(machine);
    }

    let [_interpreted, jit, _auto, loaded] = modules(include_str!("../../capi/tests/crash.lst"));
    for module in [jit, loaded] {
        let mut machine = Machine::new(&module, String::new());
        let capture = |call: &mut Call<String>| {
            *call.data_mut() = std::backtrace::Backtrace::force_capture().to_string();
        };
        machine.bind("host", capture).unwrap();
        outermost_frame(&mut machine);
        assert!(machine.data().contains("outermost_frame"), "{}", machine.data());
        assert!(machine.stats().native_instructions * 10 > machine.stats().instructions * 9);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn no_memory_is_writable_and_executable() {
    let _modules = modules::<scriptlift::pxd::Program>(COUNTDOWN).map(|module| {
        module.compile_all();
        module
    });
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(maps.lines().any(|line| line.contains(" r-xs ") && line.contains("scriptlift")));
    assert!(!maps.contains(" rwx"), "{maps}");
}
