"""Measures aot-compile on a corpus of game files, and prints the tables of docs/performance.md.

Usage: python3 benches/aot.py CORPUS. Needs valgrind, nm, and a release build.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
SCRIPTLIFT = str(PROJECT / "target/release/scriptlift")
# Callgrind starts to count in the first of these functions, and pauses while it is in the second.
TOGGLES = ["::run_standin", "::ProgramUnits::get_or_compile"]


def compile_pack(work: Path, *arguments: str | Path) -> tuple[float, int, dict[str, int]]:
    """Runs aot-compile, and returns its seconds, its peak memory in MB, and its summary."""
    command = [SCRIPTLIFT, "aot-compile", "--json", "-o", work / "pack.o", *arguments]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        summary = json.load(process.stdout)
        peak = os.wait4(process.pid, 0)[2].ru_maxrss
    return time.perf_counter() - started, peak >> 10, summary


def machine_instructions(work: Path, script: Path, *options: str | Path) -> int:
    """Counts the machine instructions of a script's run, without loading and compiling."""
    counts = work / "callgrind"
    valgrind = ["valgrind", "--tool=callgrind", "--smc-check=all-non-file"]
    valgrind += [f"--callgrind-out-file={counts}"]
    valgrind += [f"--toggle-collect=*{function}" for function in TOGGLES]
    subprocess.run(
        [*valgrind, SCRIPTLIFT, "run", script, *options], capture_output=True, check=True
    )
    return int(re.findall(r"^totals: (\d+)", counts.read_text(), re.MULTILINE)[0])


def check_toggles() -> None:
    """Stops if a function in TOGGLES has been renamed or inlined, which callgrind would ignore."""
    symbols = subprocess.check_output(["nm", "--demangle", SCRIPTLIFT], text=True)
    for function in TOGGLES:
        if f"{function}\n" not in symbols:
            raise SystemExit(f"{SCRIPTLIFT} has no function whose name ends in {function}")


def runs_of(script: Path) -> list[list[str]]:
    """Gives the options of `run` for each benchmark in a listing."""
    if script.parent.name != "daedalus":
        return [["--budget", "0"]] if script.parent.name == "pxd" else [[]]
    names = ["BENCH_ARITH", "BENCH_RECURSION"] if script.stem == "bench" else ["BENCH"]
    return [["--call", name, "20000"] for name in names]


def compare_code(work: Path) -> None:
    print("| benchmark | JIT, million instructions | AOT | ratio |\n|---|--:|--:|--:|")
    for script in sorted((PROJECT / "benches/fixtures").glob("*/bench*.lst")):
        compile_pack(work, script)
        for options in runs_of(script):
            jit = machine_instructions(work, script, "--engine", "jit", *options)
            aot = machine_instructions(work, script, "--aot", work / "pack.o", *options)
            name = f"{script.parent.name} {options[1] if script.stem == 'bench' else script.stem}"
            print(f"| {name} | {jit / 1e6:.1f} | {aot / 1e6:.1f} | {aot / jit:.2f} |")


def time_packs(work: Path, corpus: Path) -> None:
    print(
        "| pack | threads | functions | bodies | MB | seconds | peak MB |\n|---" + "|--:" * 6 + "|"
    )
    gothic, retail = corpus / "daedalus/gothic1/GOTHIC.DAT", corpus / "gsc/retail"
    modules = sorted(path for path in retail.rglob("*") if path.is_file())
    # With an empty root, each module is compiled without its includes.
    (work / "empty").mkdir()
    alone: list[str | Path] = ["--root", work / "empty"]
    packs: list[tuple[str, int, list[str | Path]]] = [
        ("Gothic 1", 1, [gothic]),
        ("Gothic 1", 2, [gothic]),
        ("Pathologic", 2, [corpus / "pathologic", "--format", "pathologic"]),
        ("GSC, one file in 16", 2, [*modules[::16], *alone]),
        ("GSC, one file in 4", 2, [*modules[::4], *alone]),
        ("GSC", 2, [retail]),
    ]
    for name, jobs, arguments in packs:
        seconds, peak, pack = compile_pack(work, "--jobs", str(jobs), *arguments)
        sizes = f"{pack['functions_compiled']} | {pack['bodies']} | {pack['bytes'] / 1e6:.1f}"
        print(f"| {name} | {jobs} | {sizes} | {seconds:.2f} | {peak} |")


def time_rebuild(work: Path, corpus: Path) -> None:
    """Fills the cache with all of GSC's scripts but one, and times the build that adds it."""
    retail = corpus / "gsc/retail"
    modules = sorted(path for path in retail.rglob("*") if path.is_file())
    options: list[str | Path] = ["--cache", work / "cache", "--root", retail]
    clean = compile_pack(work, *modules[1:], *options)[0]
    seconds, _, pack = compile_pack(work, *modules, *options)
    compiled = pack["functions_compiled"] - pack["functions_reused"]
    print(f"\nGSC with {compiled} new functions: {seconds:.2f} s, against {clean:.2f} s.")


def time_loading(work: Path, corpus: Path) -> None:
    gothic = corpus / "daedalus/gothic1/GOTHIC.DAT"
    compile_pack(work, gothic)

    def load_ms(*options: str | Path) -> float:
        command: list[str | Path] = [SCRIPTLIFT, "run", gothic, "--stats", work / "stats"]
        subprocess.run([*command, *options], capture_output=True, check=False)
        return float(json.loads((work / "stats").read_text())["load_ms"])

    pairs = [(load_ms("--aot", work / "pack.o"), load_ms("--engine", "interp")) for _ in range(9)]
    with_object, without = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"\nLoading Gothic 1: {with_object:.1f} ms with its object, {without:.1f} without.\n")


def main() -> None:
    check_toggles()
    with tempfile.TemporaryDirectory() as work:
        time_packs(Path(work), Path(sys.argv[1]))
        time_rebuild(Path(work), Path(sys.argv[1]))
        time_loading(Path(work), Path(sys.argv[1]))
        compare_code(Path(work))


if __name__ == "__main__":
    main()
