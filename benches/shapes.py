"""Times loading, analysing and compiling awkward scripts at two sizes, each under a cap of 1 GB.

Usage: python3 benches/shapes.py. Needs a release build. Prints a table of docs/performance.md.
"""

import json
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
        20_000,
    ),
]


def fill(piece: str, number: int) -> str:
    return piece.replace("#", str(number)).replace("+", str(number + 1))


def shapes(vm: Vm, tenths: int) -> Iterator[tuple[str, list[str]]]:
    """Gives each shape's name, and the listings of its files."""
    for name, piece, most in [("branches", vm.branch, 3000), ("yields", vm.suspend, 3000)]:
        body = "".join(fill(piece, n) for n in range(most * tenths // 10))
        yield f"{most:,} {name} in a function", [vm.listing([body])]
    calls = [vm.call] * (vm.functions * tenths // 10)
    yield f"a chain of {vm.functions:,} calls", [vm.listing([*calls, ""])]
    if vm.name == "gsc":
        count = 50 * tenths
        ring = [vm.listing([""]) + f'.include "m{(n + 1) % count}"' for n in range(count)]
        yield "a ring of 500 includes", ring


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))


def timed(*arguments: str | Path) -> tuple[float, bytes]:
    started = time.perf_counter()
    command = [SCRIPTLIFT, *arguments]
    output = subprocess.run(command, stdout=subprocess.PIPE, preexec_fn=cap_memory, check=True)
    return (time.perf_counter() - started) * 1000, output.stdout


def measure(vm: Vm, listings: list[str]) -> tuple[float, float]:
    """Gives the milliseconds to load and analyse the first file, and to compile it."""
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        for number, listing in enumerate(listings):
            (work / "listing").write_text(listing)
            timed("assemble", work / "listing", "-o", work / f"m{number}.gsc")
        script: list[str | Path] = [work / "m0.gsc", "--format", vm.name, "--json"]
        compiling, summary = timed("aot-compile", *script, "--jobs", "1", "-o", work / "pack.o")
        assert json.loads(summary)["functions_interpreted"] == 0, summary[:300]
        return timed("inspect", *script)[0], compiling


def main() -> None:
    print("| shape | `inspect`, ms | against a tenth | `aot-compile`, ms | against a tenth |")
    print("|---|--:|--:|--:|--:|")
    for vm in VMS:
        for (name, small), (_, large) in zip(shapes(vm, 1), shapes(vm, 10), strict=True):
            times = zip(measure(vm, small), measure(vm, large), strict=True)
            cells = " | ".join(f"{whole:.0f} | {whole / tenth:.1f}x" for tenth, whole in times)
            print(f"| {vm.name}, {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
