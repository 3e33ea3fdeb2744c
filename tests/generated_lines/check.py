"""Generates programs in the current folder, and holds `cprobe lines` to what they did.

Three references are independent of cprobe: an interpreter of the generated functions, which the
program's own output confirms; gcov; and single-stepping.
"""

from __future__ import annotations

import argparse
import collections
import itertools
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flow import LOCALS, Call, Function, Generator, walk
from languages import LANGUAGES, Writer
from stepping import lines_of_calls

Event = dict[str, Any]
ROOT = Path(__file__).resolve().parents[2]
# Shares of the lines, changes and lines shown in optimized code. docs/lines.md says what escapes the marks.
MOST_UNMARKED, MOST_MISPLACED, MOST_AMBIGUOUS = 0.0005, 0.01, 0.5
# clang puts few changes at a line, so each wrong location of its own is a larger share of them.
MOST_MISPLACED_BY_CLANG = 0.02


@dataclass(frozen=True)
class Build:
    language: str
    command: str  # without the program and the source
    is_optimized: bool = True


RUSTC = "rustc -g -Crelocation-model=static -Coverflow-checks=off"
BUILDS = {
    f"{compiler}{name}": Build(language, f"{compiler} -g -w -no-pie {flags}", name != "-O0")
    for compiler, language in (("gcc", "c"), ("clang", "c"), ("g++", "c++"), ("clang++", "c++"))
    for name, flags in (("-O0", "-O0"), ("-O2", "-O2"), ("-Os", "-Os"), ("-lto", "-O2 -flto"))
} | {
    "rust-debug": Build("rust", RUSTC, False),
    "rust-release": Build("rust", f"{RUSTC} -O"),
    "go-debug": Build("go", "/usr/bin/go build -gcflags=-N", False),
    "go-old": Build("go", "/usr/bin/go build"),
    "go-current": Build("go", "current-go build"),
}


def run(*command: str | Path) -> str:
    go = ROOT / "build/programs"
    environment = os.environ | {"GOCACHE": f"{go}/go-cache", "GOPATH": f"{go}/go", "GOTOOLCHAIN": "local",
                                "CGO_ENABLED": "0", "MAKEFLAGS": ""}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if done.returncode:
        sys.exit(f"status {done.returncode} from {' '.join(map(str, command))}\n{done.stderr}")
    return done.stdout


def without_repeats(lines: list[int]) -> list[int]:
    return [line for line, _ in itertools.groupby(lines)]


class Trial:
    """One program, built in one way."""

    def __init__(self, name: str, seed: int, function_count: int, totals: collections.Counter[str]) -> None:
        self.build = BUILDS[name]
        self.language = LANGUAGES[self.build.language]
        self.totals = totals
        self.source = Path(f"flow{seed}.{self.language.suffix}")
        self.program = Path(f"flow{seed}-{name}").absolute()
        generator = Generator(str(seed), self.language.kinds)
        self.functions = [generator.function(f"flow_{index}", 4) for index in range(function_count)]
        self.source.write_text(Writer(self.language, str(seed)).program(self.functions))
        self.calls = [Call(function, arguments) for function in self.functions for arguments in function.calls]

    def compile(self) -> None:
        compiler, *flags = self.build.command.split()
        compiler = run(ROOT / "fixtures/fetch-go").strip() if compiler == "current-go" else compiler
        run(compiler, *flags, "-o", self.program, self.source)
        if run(self.program).split() != [str(call.result) for call in self.calls]:
            sys.exit(f"{self.program} does not print what the interpreter computes")

    def fault(self, function: Function, kind: str, detail: object) -> None:
        self.totals["faults"] += 1
        print(f"{self.program.name} {function.name}: {kind}: {detail}")

    def mistake(self, function: Function, total: str, kind: str, wrong: list[Any]) -> None:
        """In optimized code, this is one that the compiler's debug information may have forced."""
        if not self.build.is_optimized:
            self.fault(function, kind, wrong)
            return
        self.totals[total] += len(wrong)
        print(f"{self.program.name} {function.name}: note: {kind}: {wrong}")

    def record(self, cprobe: str, *options: str) -> list[Event]:
        events = Path(f"{self.program}{''.join(options)}.json")
        run(cprobe, "lines", "--json", "-o", events, "-x", self.program, f"{self.language.prefix}flow_*", *options,
            "--", self.program)
        return [json.loads(line) for line in events.read_text().splitlines()]

    def check_lines(self, call: Call, shown: list[Event], stepped: list[int]) -> None:
        # Braces, labels and the like are the compiler's to give code to, or not.
        known = {statement.line for statement in walk(call.function.body)}
        shown = [event for event in shown if event["line"] in known]
        lines = [event["line"] for event in shown]
        certain = [event["line"] for event in shown if not event.get("ambiguous")]
        ran = [step.line for step in call.steps]
        stepped = [line for line in stepped if line in known]
        self.totals.update(lines=len(lines), ambiguous=len(lines) - len(certain),
                           false=sum(line not in ran for line in lines))

        if false := [line for line in certain if line not in ran]:
            self.mistake(call.function, "false and unmarked", "shown as certain, but did not run", false)
        if dropped := set(stepped) - set(lines):
            self.fault(call.function, "passed by single-stepping, but not shown", sorted(dropped))
        if made_up := set(lines) - set(stepped) - set(ran):
            self.fault(call.function, "shown, but not passed by single-stepping", sorted(made_up))
        # Single-stepping sees only the starts of statements, and a goto may land behind one.
        orders = [[line for line in ran if line in stepped or line in lines]]
        # Go comes back to some lines that the interpreter passes once, and both orders are then true.
        if self.build.language == "go":
            orders.append(stepped)
        if not self.build.is_optimized and without_repeats(certain) not in map(without_repeats, orders):
            self.fault(call.function, "not in the order in which they ran", f"{certain} for {orders}")

    def check_changes(self, call: Call, shown: list[Event]) -> None:
        """Without optimization, the changes must be exactly those that the lines made."""
        # A change shows at the next line, and Go may give a return no line of its own.
        steps = call.steps if shown and shown[-1]["line"] >= call.steps[-1].line else call.steps[:-2]
        made = [(step.line, name, step.after[name]) for step in steps for name in LOCALS
                if step.before.get(name) != step.after.get(name)]
        seen = [(event["line"], name, event["fields"][name]) for event in shown for name in LOCALS
                if name in event["fields"]]
        self.totals.update(changes=len(seen), late=sum(len(event.get("between", [])) for event in shown))
        if not self.build.is_optimized and seen[:len(made)] != made:
            self.fault(call.function, "not the changes that were made", f"{seen} for {made}")
        assigned = {(step.line, each.name, step.after[each.name]) for step in call.steps
                    for each in walk(call.function.body) if each.line == step.line and each.kind in ("assign", "declare")}
        ambiguous = {event["line"] for event in shown if event.get("ambiguous")}
        if wrong := [change for change in seen if change not in assigned and change[0] not in ambiguous]:
            self.mistake(call.function, "misplaced changes", "a change that its line did not make", wrong)

    def check_calls(self, events: list[Event]) -> None:
        starts = [index for index, event in enumerate(events) if event["event"] == "call"]
        results = [event["value"] for event in events if event["event"] == "return"]
        # An optimizer may leave out a result that it knows.
        is_right = [result == call.result or (result is None and self.build.is_optimized)
                    for result, call in zip(results, self.calls)]
        if not len(starts) == len(results) == len(self.calls) or not all(is_right):
            sys.exit(f"{self.program.name}: the calls or their results are not those of the program")
        called = [self.language.prefix + call.function.name for call in self.calls]
        stepped = lines_of_calls(self.program, self.source.name, called)
        for call, start, end, passed in zip(self.calls, starts, starts[1:] + [len(events)], stepped):
            shown = [event for event in events[start:end] if event["event"] == "line" and not event["inlined"]]
            self.check_lines(call, shown, passed)
            self.check_changes(call, shown)

    def gcov_counts(self) -> dict[int, int]:
        covered = Path(f"{self.program}-covered")
        run("gcc" if self.build.language == "c" else "g++", "-O0", "-w", "--coverage", "-o", covered, self.source)
        run(covered)
        notes = next(covered.parent.glob(f"{covered.name}*.gcda"))
        report = json.loads(run("gcov", "--json-format", "--stdout", notes))
        notes.unlink()
        return {line["line_number"]: line["count"] for file in report["files"] for line in file["lines"]}

    def check_counts(self, summary: list[Event]) -> None:
        expected = self.gcov_counts()
        counted = {row["line"]: row for row in summary}
        for function in self.functions:
            for statement in walk(function.body):
                row, count = counted.get(statement.line), expected.get(statement.line)
                if not row or row["count"] is None or count is None:
                    continue
                self.totals["counts"] += 1
                self.totals["equal counts"] += row["count"] == count
                if not self.build.is_optimized and row["count"] != count:
                    self.fault(function, f"line {statement.line} has not gcov's count", f"{row['count']} for {count}")


def is_within_bounds(name: str, totals: collections.Counter[str]) -> bool:
    """The last two keep marks from becoming the easy way out."""
    most_misplaced = MOST_MISPLACED_BY_CLANG if name.startswith("clang") else MOST_MISPLACED
    return (not totals["faults"] and totals["false and unmarked"] <= totals["lines"] * MOST_UNMARKED
            and totals["misplaced changes"] <= totals["changes"] * most_misplaced
            and totals["ambiguous"] <= totals["lines"] * MOST_AMBIGUOUS and totals["changes"] > 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="*", metavar="BUILD", help=f"of: {' '.join(BUILDS)}; all by default")
    parser.add_argument("--cprobe", default=str(ROOT / "build/cprobe"))
    parser.add_argument("--seed", type=int, default=1, help="the first")
    parser.add_argument("--programs", type=int, default=1)
    parser.add_argument("--functions", type=int, default=10, help="in each program")
    options = parser.parse_args()
    failed: list[str] = []

    for name in options.builds or BUILDS:
        totals: collections.Counter[str] = collections.Counter(faults=0)
        for seed in range(options.seed, options.seed + options.programs):
            trial = Trial(name, seed, options.functions, totals)
            trial.compile()
            trial.check_calls(trial.record(options.cprobe))
            if trial.build.language in ("c", "c++"):
                trial.check_counts(trial.record(options.cprobe, "--summary"))
        print(f"{name}: {options.programs * options.functions} functions,",
              ", ".join(f"{count} {what}" for what, count in totals.items()), flush=True)
        if not is_within_bounds(name, totals):
            failed.append(name)
    sys.exit(f"failed: {' '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
