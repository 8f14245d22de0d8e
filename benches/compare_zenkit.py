#!/usr/bin/env python3
"""Times ZenKit's Daedalus VM beside scriptlift's interpreter and native code.

Installs ZenKit's official Python package into target/, builds scriptlift, and prints a table.
Only benchmarks without externals are compared: a Python callback would dominate the others.
"""

import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

# 1.3.0.4 needs a newer glibc than Debian 12 has.
ZENKIT = "zenkit==1.3.0.3"
BENCHMARKS = ["BENCH_ARITH", "BENCH_CALLS", "BENCH_RECURSION", "BENCH_MEMBERS"]
ITERATIONS = 500_000
ROUNDS = 5

ROOT = Path(__file__).resolve().parent.parent


def install_zenkit() -> Any:
    folder = ROOT / "target" / ZENKIT.replace("==", "-")
    if not (folder / "zenkit").is_dir():
        pip = [sys.executable, "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, "--target", str(folder), ZENKIT], check=True)
    sys.path.insert(0, str(folder))
    return importlib.import_module("zenkit")


def build_scriptlift() -> str:
    command = ["cargo", "build", "--release", "--message-format=json-render-diagnostics"]
    output = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True)
    paths = (json.loads(line).get("executable") for line in output.stdout.splitlines())
    return str(next(path for path in paths if path))


def time_zenkit(vm: Any, name: str) -> tuple[int, float]:
    """Gives the result, and the milliseconds that the call took."""
    started = time.perf_counter()
    result = vm.call(name, ITERATIONS, rtype=int)
    return int(result), (time.perf_counter() - started) * 1000


def time_scriptlift(program: str, file: Path, engine: str, name: str) -> tuple[int, float]:
    """Gives the result, and the milliseconds of the run without loading and compiling."""
    stats = file.with_name("stats.json")
    command = [program, "run", str(file), "--engine", engine, "--stats", str(stats)]
    command += ["--call", name, str(ITERATIONS)]
    output = subprocess.run(command, check=True, capture_output=True, text=True)
    return int(output.stdout), float(json.loads(stats.read_text())["run_ms"])


def measure(vm: Any, program: str, file: Path, name: str) -> list[float]:
    """Gives the median times of ZenKit, the interpreter and native code, taken in turns."""
    rounds = []
    for _ in range(ROUNDS):
        runs = [time_zenkit(vm, name)]
        runs += [time_scriptlift(program, file, engine, name) for engine in ("interp", "jit")]
        if len({result for result, _ in runs}) != 1:
            sys.exit(f"{name}: the results differ: {runs}")
        rounds.append([milliseconds for _, milliseconds in runs])
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    zenkit, program = install_zenkit(), build_scriptlift()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "BENCH.DAT"
        listing = ROOT / "benches" / "fixtures" / "daedalus/bench.lst"
        subprocess.run([program, "assemble", str(listing), "-o", str(file)], check=True)
        vm = zenkit.DaedalusVm.load(str(file))
        # The VM's objects live only as long as these references.
        kind = zenkit.DaedalusInstanceType.FIGHT_AI
        instances = [vm.init_instance(name, kind) for name in ("PLAYER", "GUARD")]
        rows = [(name, measure(vm, program, file, name)) for name in BENCHMARKS]
        del instances

    print("| benchmark | ZenKit, ms | interpreter, ms | native, ms | interpreter | native |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, (peer, interpreter, native) in rows:
        times = f"{peer:.0f} | {interpreter:.1f} | {native:.2f}"
        print(f"| {name} | {times} | {peer / interpreter:.1f}x | {peer / native:.0f}x |")


if __name__ == "__main__":
    main()
