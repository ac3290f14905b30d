"""Plant small faults in hdl/, driver/ and model/, one at a time, and see if the tests catch them.

Every operator, comparison and small integer is a candidate. Those whose hash is lowest are
planted, so the choice is nobody's, and edits elsewhere do not change it.
"""

import argparse
import ast
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from support.compat.release import RELEASES

ROOT = Path(__file__).parents[3]
EQUIVALENT = json.loads(Path(__file__).with_name("equivalent_mutants.json").read_text())
"""Mutants that change no behaviour, each with the reason, model-labelled."""

FOLDERS = ("hdl", "driver", "model")
REQUIRED_SHARE = 0.95
TIMEOUT_SECONDS = 900

SWAPS = {
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
    ast.BitXor: ast.BitOr,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.And: ast.Or,
    ast.Or: ast.And,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
}

MOVES = ["driver/planner/test_nodes.py", "driver/test_properties.py", "driver/planner"]
FUSION = ["driver/planner/test_fusion.py", "driver/test_tracing.py"]
ENGINE = ["hdl/engine/test_engine_runs.py", *MOVES, "hdl/engine"]
CORES = ["hdl/cores", "driver/test_cores.py"]
NUMBERS = ["driver/test_conversions.py", "driver/test_fixed_point.py"]
FILES = ["driver/executables/test_file.py", "driver/executables", "cli/test_executables.py"]
COSTS = [f"driver/planner/test_{name}.py" for name in ("costs", "dram", "rates")]
OPERATORS = ["driver/test_operators.py", "driver/test_views.py", "driver/test_comparisons.py"]
REFUSALS = ["driver/test_refusals.py", "driver/test_limits.py", "driver/test_declarations.py"]
PLANNER = [*OPERATORS, *MOVES, *FUSION, *NUMBERS, *REFUSALS, "benchmark"]
DRIVER = ["driver", "cli", "benchmark", "model", "test_docs.py"]
TESTS = {
    "hdl/units/comparator": ["hdl/units/test_compare.py", "hdl/units/test_logical.py"],
    "hdl/units/predicate": ["hdl/units/test_logical.py", "hdl/units/test_compare.py"],
    "hdl/units/results": ["hdl/units/test_logical.py", "hdl/units/test_compare.py"],
    "hdl/units/schedule": ["hdl/units/test_logical.py", "hdl/units/test_compare.py"],
    "hdl/units/shuffle/": ["hdl/units/test_shuffle.py", *ENGINE],
    "hdl/units/converter": ["hdl/units/test_convert.py", *NUMBERS],
    "hdl/units/rounder": ["hdl/units/test_convert.py", *NUMBERS],
    "hdl/units/": ["hdl/units/test_{stem}.py", "hdl/units", *ENGINE],
    "hdl/parts/": ["hdl/parts", "hdl/units", "hdl/adapters", *CORES, *ENGINE],
    "hdl/cores/": CORES,
    "hdl/engine/with_cores": CORES,
    "hdl/engine/engine": ["sim/test_timeline.py", *ENGINE],
    "hdl/engine/": ["hdl/engine/test_engine_parts.py", *ENGINE, "driver/test_faults.py"],
    "hdl/axi": ENGINE,
    "hdl/adapters/": ["hdl/adapters", "synth/test_export.py"],
    "hdl/": ["{folder}/test_{stem}.py", "{folder}"],
    "driver/planner/fusion/": [*FUSION, "driver/test_properties.py", "model"],
    "driver/planner/file/": FILES,
    "driver/planner/costs/": [*COSTS, "benchmark"],
    "driver/planner/ways/stream": ["driver/test_cores.py"],
    "driver/planner/ways/lookup": [*NUMBERS, "driver/planner"],
    "driver/selftest/throughput": ["driver/boards/test_selftest_command.py"],
    "driver/planner/": PLANNER,
    "driver/boards/pynq": ["driver/boards/test_pynq.py", "driver/boards/test_cache_syncs.py"],
    "driver/boards/": ["driver/boards/test_{stem}.py", "driver/boards"],
    "driver/operators/converting": [*NUMBERS, *REFUSALS],
    "driver/operators/streaming": ["driver/test_cores.py", *FILES],
    "driver/runtime/cores": ["driver/test_cores.py", *FILES],
    "driver/runtime/loaded": FILES,
    "driver/runtime/opencv": FILES,
    "driver/operators/": [*REFUSALS, *PLANNER, "driver/test_pe.py", "model"],
    "driver/runtime/": ["driver/test_call_cache.py", "driver/test_faults.py", *FUSION, *DRIVER],
    "driver/memory/": ["driver/test_{stem}.py", "driver/test_cache.py", "driver/boards", *DRIVER],
    "driver/": ["driver/test_{stem}.py", "driver/test_pe.py", "driver/test_program.py", *DRIVER],
    "model/": ["model/test_{stem}.py", "model", "cli/test_models.py", *FILES],
}
"""The tests to run for the first prefix that matches, likeliest first."""

BEYOND_MAKE_TEST = ("hdl/zynq/processor", "driver/boards/pynq")
"""Their tests need Yosys's cell library or PYNQ, so `make synth` and `make verify` run them."""


@dataclass(frozen=True)
class Mutant:
    path: str
    line: int
    name: str
    """Stays the same when lines move."""
    start: int
    end: int
    replacement: str

    def plant(self, root):
        source = (ROOT / self.path).read_bytes()
        changed = source[: self.start] + f"({self.replacement})".encode() + source[self.end :]
        (root / self.path).write_bytes(changed)

    def tests(self):
        path = Path(self.path)
        patterns = next(tests for prefix, tests in TESTS.items() if self.path.startswith(prefix))
        # Given a file and also its folder, pytest would forget that the file came first.
        files = []
        for pattern in patterns:
            place = ROOT / "tests" / pattern.format(stem=path.stem, folder=path.parent)
            files += [place] if place.is_file() else sorted(place.rglob("test_*.py"))
        every_mark = ["-m", "not compat"] if self.path.startswith(BEYOND_MAKE_TEST) else []
        return (*every_mark, *(str(file.relative_to(ROOT)) for file in dict.fromkeys(files)))


def variants(node):
    if isinstance(node, ast.BinOp) and type(node.op) in SWAPS:
        yield ast.BinOp(node.left, SWAPS[type(node.op)](), node.right)
    elif isinstance(node, ast.BoolOp):
        yield ast.BoolOp(SWAPS[type(node.op)](), node.values)
    elif isinstance(node, ast.Compare) and type(node.ops[0]) in SWAPS:
        yield ast.Compare(node.left, [SWAPS[type(node.ops[0])](), *node.ops[1:]], node.comparators)
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert | ast.Not):
        yield node.operand
    elif isinstance(node, ast.Constant) and type(node.value) is int and node.value <= 8:
        yield ast.Constant(node.value ^ 1)


def executed(node):
    """Yield the nodes below ``node``, without annotations and messages."""
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            skipped = field in ("annotation", "returns") or isinstance(child, ast.JoinedStr)
            if isinstance(child, ast.AST) and not skipped:
                yield child
                yield from executed(child)


def candidates(path):
    source = (ROOT / path).read_bytes()
    lines, starts = source.splitlines(keepends=True), [0]
    for line in lines:
        starts.append(starts[-1] + len(line))
    for node in executed(ast.parse(source)):
        for variant in map(ast.unparse, variants(node)):
            line = lines[node.lineno - 1]
            column = node.col_offset - (len(line) - len(line.lstrip()))
            name = f"{path}: {line.decode().strip()} @{column} -> {variant}"
            start = starts[node.lineno - 1] + node.col_offset
            end = starts[node.end_lineno - 1] + node.end_col_offset
            yield Mutant(path, node.lineno, name, start, end, variant)


def files_added_since(commit):
    command = ["git", "diff", "--name-only", "--find-renames", "--diff-filter=A", commit, "HEAD"]
    return set(subprocess.check_output(command, cwd=ROOT, text=True).splitlines())


def choose(count, seed, since):
    """Return ``count`` mutants: half in the files added after the commit ``since``, half not."""
    added = files_added_since(since)
    paths = (path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py"))
    names = sorted(path.relative_to(ROOT).as_posix() for path in paths)
    new, old = [name for name in names if name in added], [n for n in names if n not in added]
    chosen = []
    for files, share in (new, count // 2), (old, count - count // 2):
        found = {mutant.name: mutant for path in files for mutant in candidates(path)}
        order = sorted(found, key=lambda name: hashlib.sha256(f"{seed} {name}".encode()).digest())
        chosen += [found[name] for name in order[:share]]
    return chosen


def tests_fail(tests, mutant=None):
    """Run ``tests`` on a copy of the project. Hanging is failing."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "streampe")
        shutil.copytree(ROOT, root, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
        if mutant:
            mutant.plant(root)
        process = subprocess.Popen(
            [sys.executable, "-m", "pytest", "-xq", "--tb=no", "-p", "no:cacheprovider", *tests],
            cwd=root,
            env={**os.environ, "PYTHONPATH": folder},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            return process.wait(TIMEOUT_SECONDS) != 0
        except subprocess.TimeoutExpired:
            return True
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--since", default=[*RELEASES][-1], help="later files count as new code")
    parser.add_argument("--only", nargs="+", help="plant just these, each given as FILE:LINE")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    args = parser.parse_args()
    mutants = choose(args.count, args.seed, args.since)
    mutants = [m for m in mutants if not args.only or f"{m.path}:{m.line}" in args.only]
    for beyond in False, True:
        chosen = (m for m in mutants if m.path.startswith(BEYOND_MAKE_TEST) == beyond)
        tests = dict.fromkeys(argument for mutant in chosen for argument in mutant.tests())
        if tests and tests_fail([f"-n{args.workers}", *tests]):
            sys.exit("the tests fail on an unchanged copy, so their failing would prove nothing")

    def verdict(mutant):
        if mutant.name in EQUIVALENT:
            return "equivalent"
        return "caught" if tests_fail(mutant.tests(), mutant) else "SURVIVED"

    verdicts = []
    with ThreadPoolExecutor(args.workers) as pool:
        for mutant, outcome in zip(mutants, pool.map(verdict, mutants)):
            verdicts.append(outcome)
            print(f"{outcome:10} line {mutant.line:<4} {mutant.name}", flush=True)
    caught, survived = verdicts.count("caught"), verdicts.count("SURVIVED")
    print(f"{caught} caught, {survived} survived, {verdicts.count('equivalent')} equivalent")
    return caught < REQUIRED_SHARE * (caught + survived)


if __name__ == "__main__":
    sys.exit(main())
