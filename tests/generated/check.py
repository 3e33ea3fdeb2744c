#!/usr/bin/env python3
"""check.py FOLDER...: compare what cprobe recorded of each program with what the program printed.

It prints each difference, then the figures of each build, and fails unless nothing is wrong and enough was delivered.
"""
import json
import re
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# The sample for arm64 is small, mixes the languages, and has mostly optimized builds.
LEAST_SHARE, LEAST_SHARE_ON_ARM64 = 0.9, 0.85
Calls = dict[int, list[dict[str, Any]]]


def count_scalars(value: Any) -> int:
    """Those that are not floats. An enum's variant that holds nothing is one."""
    if isinstance(value, dict):
        return sum(map(count_scalars, value.values())) if value else 1
    return sum(map(count_scalars, value)) if isinstance(value, list) else int(not isinstance(value, float))


def count_delivered(shown: Any, printed: Any) -> int | None:
    """How many of those scalars are shown. None if anything that is shown differs."""
    if shown is None:
        return 0
    # The programs' interfaces hold pointers, for which the address of the data is the value itself.
    if isinstance(shown, dict) and "$address" in shown:
        shown = shown["$address"]
    if isinstance(printed, dict) and isinstance(shown, dict) and printed and shown.keys() == printed.keys():
        counts = [count_delivered(shown[key], printed[key]) for key in printed]
    elif isinstance(printed, list) and isinstance(shown, list) and len(shown) == len(printed):
        counts = list(map(count_delivered, shown, printed))
    elif isinstance(printed, (str, list)) and isinstance(shown, dict):
        # A text or a sequence that lacks its start or its length is shown as the struct that it is.
        length = shown.get("vec") or shown
        return 0 if length.get("len", length.get("length", -1)) in (None, len(printed)) else None
    else:
        return count_scalars(printed) if shown == printed else None
    return None if None in counts else sum(count or 0 for count in counts)


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@dataclass
class Tally:
    functions: int = 0
    scalars: int = 0
    delivered: int = 0
    faults: list[str] = field(default_factory=list)

    def share(self) -> float:
        return self.delivered / max(self.scalars, 1)

    def compare_value(self, where: str, shown: Any, printed: Any) -> None:
        count = count_delivered(shown, printed)
        if count is None:
            self.faults.append(f"{where} is {json.dumps(printed)}, not {json.dumps(shown)}")
        self.scalars += count_scalars(printed)
        self.delivered += count or 0

    def compare_calls(self, where: str, shown: Calls, printed: Calls, names: str) -> None:
        """`names` is a pattern for the values that these events should have."""
        for number in sorted(printed.keys() | shown.keys()):
            if len(shown[number]) != len(printed[number]):
                self.faults.append(f"{where}: fn_{number}_ has {len(shown[number])} events for {len(printed[number])} calls")
                continue
            for fields, call in zip(shown[number], printed[number]):
                for name in call:
                    if re.fullmatch(names, name):
                        self.compare_value(f"{where}: {name} of fn_{number}_", fields.get(name.lstrip("&")), call[name])

    def compare_recording(self, folder: Path, command: str) -> None:
        printed: Calls = defaultdict(list)
        entries: Calls = defaultdict(list)
        returns: Calls = defaultdict(list)
        for call in read_lines(folder / f"{command}.printed"):
            printed[call["function"]].append(call)
        for event in read_lines(folder / f"{command}.json"):
            match = re.search(r"fn_(\d+)_", event.get("function", event["event"]))
            if not match:
                self.faults.append(f"{folder.name} {command}: {json.dumps(event)}")
            elif "return" in event["event"]:
                returns[int(match[1])].append(event["fields"] if command == "trace" else {"result": event["value"]})
            else:
                entries[int(match[1])].append(event["fields"])
        self.functions += len(printed) if command == "calls" else 0
        # The program marks a reference with "&". `trace` shows what that refers to, and `calls` only its address.
        parameters = r"this|&?p\d+" if command == "trace" else r"this|p\d+"
        self.compare_calls(f"{folder.name} {command}", entries, printed, parameters)
        self.compare_calls(f"{folder.name} {command}, at the return", returns, printed,
                           f"result|{parameters}" if command == "trace" else "result")


def main(*folders: str) -> int:
    builds: dict[str, Tally] = defaultdict(Tally)
    for folder in map(Path, folders):
        for command in "calls", "trace":
            builds[folder.name.rpartition("-")[0]].compare_recording(folder, command)
    tallies = list(builds.values())
    total = Tally(sum(each.functions for each in tallies), sum(each.scalars for each in tallies),
                  sum(each.delivered for each in tallies), [fault for each in tallies for fault in each.faults])
    for fault in total.faults:
        print(fault)
    for name, tally in [*sorted(builds.items()), ("together", total)]:
        print(f"{name}: {tally.functions} functions, {len(tally.faults)} wrong, "
              f"{tally.share():.1%} of {tally.scalars} values delivered")
    least = LEAST_SHARE_ON_ARM64 if all("arm64" in name for name in builds) else LEAST_SHARE
    return int(bool(total.faults) or total.share() < least)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
