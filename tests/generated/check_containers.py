#!/usr/bin/env python3
"""check_containers.py [--debugger] FOLDER LANGUAGE SEEDS FUNCTIONS BUILD...: build and trace programs of random containers.

Each container, its length and its lookups must be what the generator put there. With --debugger, each container must
also be what gdb's pretty-printers or delve show.
"""
import json
import os
import subprocess
import sys
from pathlib import Path
from random import Random
from typing import Any

import build
import container_source
from container_source import ANY_ORDER

PARITY = build.ROOT / "tests/parity"


def is_equal(shown: Any, expected: Any) -> bool:
    if isinstance(expected, dict) and ANY_ORDER in expected:
        return isinstance(shown, list) and None not in shown and sorted(shown) == sorted(expected[ANY_ORDER])
    return bool(shown == expected)


def spec_of(index: int, case: dict[str, Any], language: str) -> tuple[str, dict[str, Any]]:
    """The spec, and the fields that it must have."""
    spec, fields = f"{'main.' * (language == 'go')}fn_{index}_ value=holder.value", {"value": case["value"]}
    if case["is_map"]:
        has_text_keys = case["type"].split(",")[0].split("]")[0].lower().endswith("string")
        keys = [*list(case["value"])[-1:], "no such" if has_text_keys else "0"]
        spec += " length=len(holder.value)" + "".join(
            f" at{i}=holder.value[{json.dumps(key, ensure_ascii=False) if has_text_keys else key}]" for i, key in enumerate(keys))
        fields |= {"length": len(case["value"])} | {f"at{i}": case["value"].get(key, "absent") for i, key in enumerate(keys)}
    return spec, fields


def trace(home: Path, specs: list[str]) -> list[dict[str, Any]]:
    program = str(home.resolve() / "prog")
    output = subprocess.run([os.environ["CPROBE"], "trace", "--json", "-x", program, *specs, "--", program],
                            stdout=subprocess.PIPE, text=True, check=True).stdout
    return [event["fields"] | {name: label for name, label in event.get("labels", {}).items() if label == "absent"}
            for event in map(json.loads, output.splitlines())]


def ask_debugger(home: Path, language: str) -> list[Any]:
    if language == "go":
        (home / "script").write_text(f"source {PARITY}/print_holders.star\n", encoding="utf-8")
        command = ["dlv", "exec", "--allow-non-terminal-interactive", "--init", "script", "./prog"]
    else:
        command = ["rust-gdb" if language == "rust" else "gdb", "-nx", "-batch", "-x", f"{PARITY}/print_holders.py", "./prog"]
    output = subprocess.run(command, cwd=home, env=os.environ | {"HOME": str(home.resolve())} if language == "go" else None,
                            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, check=False).stdout
    return [json.loads(line.removeprefix("holder ")) for line in output.splitlines() if line.startswith("holder ")]


def check(home: Path, language: str, cases: list[dict[str, Any]], *, asks_debugger: bool) -> list[str]:
    specs = [spec_of(index, case, language) for index, case in enumerate(cases)]
    hits = trace(home, [spec for spec, _ in specs])
    printed = ask_debugger(home, language) if asks_debugger else [None] * len(cases)
    if not len(cases) == len(hits) == len(printed):
        return [f"{home.name}: {len(cases)} calls, {len(hits)} hits, and {len(printed)} stops of the debugger"]
    faults = []
    for case, (spec, fields), hit, value in zip(cases, specs, hits, printed):
        expectations = [*fields.items(), *([("value", value)] if value is not None else [])]
        faults += [f"{home.name}: {spec} ({case['type']}): {name} is {json.dumps(expected)}, not {json.dumps(hit.get(name))}"
                   for name, expected in expectations if not is_equal(hit.get(name), expected)]
    compared = sum(value is not None for value in printed)
    print(f"{home.name}: {len(cases)} containers, {compared} of them also against a debugger, {len(faults)} wrong")
    return faults + [f"{home.name}: the debugger showed too few"] * (asks_debugger and compared < len(cases) * 0.6)


def main(*arguments: str) -> int:
    asks_debugger = arguments[0] == "--debugger"
    folder, language, seeds, functions, *builds = arguments[asks_debugger:]
    faults = []
    for seed, name, home in build.homes(folder, language, seeds, builds):
        source, cases = container_source.write(Random(f"{language} {seed}"), int(functions), language)
        build.compile_program(home, language, name, source)
        faults += check(home, language, cases, asks_debugger=asks_debugger)
    for fault in faults:
        print(fault)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
