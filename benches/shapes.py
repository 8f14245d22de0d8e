"""Times loading, analysing and compiling awkward scripts at two sizes, each under a cap of 1 GB.

Usage: python3 benches/shapes.py. Needs a release build. Prints a table of docs/performance.md.
"""

import json
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SCRIPTLIFT = Path(__file__).resolve().parent.parent / "target/release/scriptlift"
CAP = 1 << 30


@dataclass
class Vm:
    """Pieces of a listing, in which | ends a line, # is a number and + is the next."""

    name: str
    head: str
    function: str
    branch: str
    # Daedalus cannot yield, so it calls the host.
    suspend: str
    call: str
    end: str
    # The start of a loop, and its end.
    loop: tuple[str, str]
    # A jump that may go to the label `tail`, and a statement.
    to_tail: str
    statement: str
    # The functions of a file that is ten times the size of the largest known.
    functions: int

    def listing(self, bodies: list[str]) -> str:
        functions = (fill(self.function + body + self.end, n) for n, body in enumerate(bodies))
        return f".format {self.name}|{self.head}{''.join(functions)}".replace("|", "\n")


VMS = [
    Vm(
        "daedalus",
        ".int X|.func HOST const external|",
        ".func F# const|F#:",
        "pushv X|bz s#|pushi #|pushv X|addmovi|s#:nop|",
        "be HOST|",
        "bl F+|",
        "rsr|",
        ("l#:pushv X|bz e#|", "pushi 1|pushv X|submovi|b l#|e#:nop|"),
        "pushv X|bz tail|",
        "pushi #|pushv X|addmovi|",
        90_000,
    ),
    Vm(
        "gsc",
        "",
        ".function f#|SafeCreateLocalVariables x|",
        "EvalLocalVariableCached x|JumpOnFalse s#|EvalLocalVariableRefCached x|Inc|s#:",
        "GetFloat 0.05|Wait|",
        "PreScriptCall|ScriptFunctionCall f+ 0|DecTop|",
        "End|",
        (
            "l#:EvalLocalVariableCached x|JumpOnFalse e#|",
            "EvalLocalVariableRefCached x|Dec|Jump l#|e#:",
        ),
        "EvalLocalVariableCached x|JumpOnFalse tail|",
        "EvalLocalVariableRefCached x|Inc|",
        8_000,
    ),
    Vm(
        "i76",
        ".actions stock|.cells 0|.machine f0 0|",
        "f#:",
        "ARG_VAL -2|PUSH #|ARG_REF 1|ACTION isGreater|POP 1|JZ s#|ARG_VAL -2|ACTION inc|s#:",
        "YIELD s#|s#:",
        "PUSH_VAL -2|CALL f+|",
        "RET 1|",
        (
            "l#:ARG_VAL -2|PUSH #|ARG_REF 1|ACTION isGreater|POP 1|JZ e#|",
            "ARG_VAL -2|ACTION dec|JMP l#|e#:",
        ),
        "ARG_VAL -2|PUSH #|ARG_REF 1|ACTION isGreater|POP 1|JZ tail|",
        "ARG_VAL -2|ACTION inc|",
        16_000,
    ),
    Vm(
        "pathologic",
        ".entry f0 task=0|.task int|",
        "f#:",
        "PushI #|LT t0 s1 pop=1|JumpB s# s1 if=false pop=1|PushI #|Add2 t0 s1 -> t0 pop=1|s#:",
        "Func sync|Pop 0|",
        "Call f+|",
        "Return 0|",
        (
            "l#:PushI #|LT t0 s1 pop=1|JumpB e# s1 if=false pop=1|",
            "PushI 1|Add2 t0 s1 -> t0 pop=1|Jump l#|e#:",
        ),
        "PushI #|LT t0 s1 pop=1|JumpB tail s1 if=false pop=1|",
        "PushI #|Add2 t0 s1 -> t0 pop=1|",
        20_000,
    ),
    Vm(
        "pxd",
        "",
        ".function f# inputs=1|",
        "iload 1|ifeq s#|iload 1|ldc_int #|iadd|istore 1|s#:",
        "iconst_1|sleep|",
        'iload 1|call "f+"|',
        "return|",
        ("l#:iload 1|ifeq e#|", "iload 1|iconst_1|isub|istore 1|goto l#|e#:"),
        "iload 1|ldc_int #|if_icmplt tail|",
        "iload 1|ldc_int #|iadd|istore 1|",
        20_000,
    ),
]


def fill(piece: str, number: int) -> str:
    return piece.replace("#", str(number)).replace("+", str(number + 1))


def repeat(piece: str, count: int) -> str:
    return "".join(fill(piece, n) for n in range(count))


def switches(count: int) -> str:
    """GSC switches of 1,000 cases each, which share ten arms."""
    arms = "".join(f"a#_{arm}:EvalLocalVariableRefCached x|Inc|" for arm in range(10))
    cases = ", ".join(f"{case} a#_{case % 10}" for case in range(1000))
    switch = f"EvalLocalVariableCached x|Switch t#|{arms}EndSwitch|t#:.table {cases}|"
    return repeat(switch, count)


def untyped_arithmetic(count: int) -> str:
    """A GSC loop of arithmetic on a value whose type is unknown."""
    load = "GetLevelObject|EvalFieldVariable v|"
    store = "EvalLocalVariableRefCached x|SetVariableField|"
    statement = f"EvalLocalVariableCached x|{load}Multiply|EvalLocalVariableCached x|Minus|{store}"
    return f"top:{statement * count}EvalLocalVariableCached x|JumpOnFalse out|Jump top|out:"


def bodies(vm: Vm, tenths: int) -> Iterator[tuple[str, str]]:
    """Gives the name and the body of each shape that is one function."""
    yield "1,500 branches in a function", repeat(vm.branch, 150 * tenths)
    yield "3,000 yields in a function", repeat(vm.suspend, 300 * tenths)
    ends = "".join(fill(vm.loop[1], n) for n in reversed(range(50 * tenths)))
    yield "500 nested loops", repeat(vm.loop[0], 50 * tenths) + ends
    jumps = repeat(vm.to_tail + vm.statement, 100 * tenths)
    yield "1,000 jumps to a shared tail", f"{jumps}tail:{repeat(vm.statement, 20 * tenths)}"
    if vm.name == "gsc":
        yield "10 switches of 1,000 cases", switches(tenths)
        yield "a loop of 200 untyped statements", untyped_arithmetic(20 * tenths)


def shapes(vm: Vm, tenths: int) -> Iterator[tuple[str, list[str]]]:
    """Gives each shape's name, and the listings of its files."""
    for name, body in bodies(vm, tenths):
        yield name, [vm.listing([body])]
    calls = [vm.call] * (vm.functions * tenths // 10)
    yield f"a chain of {vm.functions:,} calls", [vm.listing([*calls, ""])]
    if vm.name == "gsc":
        count = 50 * tenths
        ring = [vm.listing([""]) + f'.include "m{(n + 1) % count}"' for n in range(count)]
        yield "a ring of 500 includes", ring


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))


@dataclass
class Cost:
    milliseconds: float
    peak_megabytes: int
    output: bytes


def run(*arguments: str | Path) -> Cost:
    started = time.perf_counter()
    command = [SCRIPTLIFT, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=cap_memory) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return Cost((time.perf_counter() - started) * 1000, usage.ru_maxrss >> 10, output)


def measure(vm: Vm, listings: list[str]) -> tuple[Cost, Cost]:
    """Gives the cost of loading and analysing the first file, and of compiling it."""
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        for number, listing in enumerate(listings):
            (work / "listing").write_text(listing)
            run("assemble", work / "listing", "-o", work / f"m{number}.gsc")
        script: list[str | Path] = [work / "m0.gsc", "--format", vm.name, "--json"]
        compiling = run("aot-compile", *script, "--jobs", "1", "-o", work / "pack.o")
        return run("inspect", *script), compiling


def cells(tenth: Cost, whole: Cost) -> str:
    growth = whole.milliseconds / tenth.milliseconds
    return f"{whole.milliseconds:.0f} | {growth:.1f}x | {whole.peak_megabytes}"


def main() -> None:
    columns = "ms | against a tenth | peak MB"
    print(f"| shape | `inspect`, {columns} | `aot-compile`, {columns} |\n|---" + "|--:" * 6 + "|")
    for vm in VMS:
        for (name, small), (_, large) in zip(shapes(vm, 1), shapes(vm, 10), strict=True):
            tenth, whole = measure(vm, small), measure(vm, large)
            if json.loads(whole[1].output)["functions_interpreted"] > 0:
                name += " (interpreted)"
            row = [f"{vm.name}, {name}", *map(cells, tenth, whole)]
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
