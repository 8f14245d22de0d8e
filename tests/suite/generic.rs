//! One host that is generic over the VMs.

use std::sync::{Arc, Mutex};

use scriptlift::{
    Answer, HostError, Recovery, Text, Vm, VmBreak, VmCall, VmStore, daedalus, gsc, i76,
    pathologic, pxd,
};

use crate::modules;

type Log = Vec<String>;

/// Checks a script whose every `run` calls `import`, and then its own function `own`, which calls `import` too.
fn check<V: Vm>(listing: &str, [import, own]: [&str; 2], run: impl Fn(&mut V::Machine<Log>))
where
    (): Answer<V::Call<Log>>,
{
    for module in modules::<V>(&listing.replace('|', "\n")) {
        let mut machine = V::machine(&module, Log::new()).unwrap();
        let log_of_run = |machine: &mut V::Machine<Log>| {
            run(machine);
            std::mem::take(machine.data_mut()).join(", ")
        };
        let note = |call: &mut V::Call<Log>| {
            let name = call.name().escape_ascii().to_string().to_lowercase();
            let depth = call.stack_trace().frames().len();
            call.data_mut().push(format!("{name} {depth}"));
        };
        let unbound = machine.unbound();
        assert!(matches!(&unbound[..], [name] if name.eq_ignore_ascii_case(import.as_bytes())));
        assert!(machine.bind(import, note).unwrap() && machine.unbound().is_empty());
        assert!(
            !machine.bind("absent", note).unwrap() && !machine.replace("absent", note).unwrap()
        );
        let (save, plain) =
            (machine.save().unwrap(), format!("{import} 1, {import} 2").to_lowercase());
        assert_eq!(log_of_run(&mut machine), plain);

        let replacement = |call: &mut V::Call<Log>| call.data_mut().push("replaced".into());
        assert!(machine.replace(own, replacement).unwrap());
        assert_eq!(log_of_run(&mut machine), format!("{import} 1, replaced").to_lowercase());
        assert!(
            machine.remove_override(own).unwrap() && !machine.remove_override("absent").unwrap()
        );

        machine.restore(&save).unwrap();
        let site = Arc::new(Mutex::new((Text::default(), 0)));
        let latest = site.clone();
        let locate = move |call: &mut V::Call<Log>| {
            let trace = call.stack_trace();
            let top = trace.frames().next().unwrap();
            *latest.lock().unwrap() = (top.function.into(), top.position);
        };
        machine.bind(import, locate).unwrap();
        run(&mut machine);
        let (function, position) = site.lock().unwrap().clone();
        machine.bind(import, note).unwrap();
        machine.on_break(|stop| {
            let depth = stop.stack_trace().frames().len();
            stop.data_mut().push(format!("break {depth}"));
        });
        assert!(machine.set_breakpoint(&function, position));
        assert_eq!(
            log_of_run(&mut machine),
            format!("{import} 1, break 2, {import} 2").to_lowercase()
        );
        assert!(machine.clear_breakpoint(&function, position));

        machine.bind(import, |_: &mut V::Call<Log>| Err::<(), _>(HostError::new("no"))).unwrap();
        machine.on_fault(|log, fault| {
            log.push(fault.host_error().unwrap().to_string());
            Recovery::Continue
        });
        assert_eq!(log_of_run(&mut machine), "no, no");
        assert!(machine.stats().instructions > 0);
    }
}

#[test]
fn daedalus() {
    let listing =
        ".format daedalus | .func NOTE const external | .func OWN const | .func MAIN const
        OWN: be NOTE | rsr | MAIN: be NOTE | bl OWN | rsr";
    check::<daedalus::Program>(listing, ["note", "own"], |machine| {
        machine.call::<()>("main", ()).unwrap()
    });
}

#[test]
fn gsc() {
    let note = "PreScriptCall | ScriptFunctionCall note 0 | DecTop";
    let listing = format!(
        ".format gsc | .function own | CheckClearParams | {note} | End
        .function main | CheckClearParams | {note} | PreScriptCall | ScriptFunctionCall own 0 | DecTop | End"
    );
    check::<gsc::Program>(&listing, ["note", "own"], |machine| {
        let (main, level) = (machine.program().function("main").unwrap(), machine.level());
        machine.start(main, level, ()).unwrap();
    });
}

#[test]
fn i76() {
    let listing = ".format i76 | .machine main | own: ACTION pushCam | RET 0
        main: ACTION pushCam | CALL own | YIELD main";
    check::<i76::Program>(listing, ["pushCam", "sub_0"], |machine| {
        assert!(machine.run_frame(0.0).is_empty())
    });
}

#[test]
fn pathologic() {
    let listing = ".format pathologic | .entry main | .task | own: Func note | Return 0
        main: Func note | Call own | Return 0";
    check::<pathologic::Program>(listing, ["note", "sub_0"], |machine| {
        let instance = machine.spawn().unwrap();
        machine.run(instance, 0.0).unwrap();
    });
}

#[test]
fn pxd() {
    let listing = ".format pxd | .function own inputs=0 outputs=0 | call note | return
        .function main inputs=0 outputs=0 | call note | call own | return";
    check::<pxd::Program>(listing, ["note", "own"], |machine| {
        machine.call::<()>("main", ()).unwrap()
    });
}
