"""Times ZenKit for the benchmark suite, which writes requests to standard input.

A request is `load FILE`, or `call FILE FUNCTION ARGUMENT`. The answer is a line with the seconds
and the result. ZenKit's official package is installed into the folder that is the only argument.
"""

import contextlib
import functools
import importlib
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

# 1.3.0.4 needs a newer glibc than Debian 12 has.
ZENKIT = "zenkit==1.3.0.3"


def install(folder: Path) -> Any:
    if not (folder / "zenkit").is_dir():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", str(folder), ZENKIT]
        subprocess.run(pip, check=True, stdout=sys.stderr)
    sys.path.insert(0, str(folder))
    return importlib.import_module("zenkit")


@functools.cache
def machine(zenkit: Any, file: str) -> tuple[Any, list[Any]]:
    """Gives the VM, and its objects, which live only as long as these references."""
    vm, kind = zenkit.DaedalusVm.load(file), zenkit.DaedalusInstanceType.FIGHT_AI
    return vm, [vm.init_instance(name, kind) for name in ("PLAYER", "GUARD")]


def answer(zenkit: Any, file: str, call: list[str]) -> tuple[float, int]:
    if call:
        vm, _ = machine(zenkit, file)
        started = time.perf_counter()
        result = vm.call(call[0], int(call[1]), rtype=int)
        return time.perf_counter() - started, result
    started = time.perf_counter()
    vm = zenkit.DaedalusVm.load(file)
    return time.perf_counter() - started, vm.get_symbol_by_name("PC_HERO").index


def main() -> None:
    zenkit = install(Path(sys.argv[1]))
    print("ready", flush=True)
    for request in sys.stdin:
        _, file, *call = request.rstrip("\n").split("\t")
        # The package has prints of its own.
        with contextlib.redirect_stdout(None):
            seconds, result = answer(zenkit, file, call)
        print(seconds, result, flush=True)


if __name__ == "__main__":
    main()
