"""Chooses the lines to compare. cprobe has no part in it."""
import collections
import os
import random
import re
import subprocess
import tempfile
from dataclasses import dataclass, field

from model import Function, Line, Sample, Subject

# Every hit of a line is recorded, at a cost that an emulated machine cannot bear for the hottest.
MOST_EXECUTIONS = 3000

Position = tuple[str, int]


@dataclass
class Definition:
    line: int
    is_local: bool
    function: Function


@dataclass
class SourceMap:
    # How many statements of a line each address has.
    rows: dict[Position, collections.Counter[int]] = field(
        default_factory=lambda: collections.defaultdict(collections.Counter))
    definitions: dict[str, list[Definition]] = field(default_factory=lambda: collections.defaultdict(list))


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def plain_path(path: str) -> str:
    """Without the leading steps that depend on the folder of the build."""
    return re.sub(r"^(\.\./)+", "", os.path.normpath(path))


def read_source_map(tool: str, binary: str) -> SourceMap:
    result = SourceMap()
    for text, count in collections.Counter(output_of(tool, binary).splitlines()).items():
        kind, what, path, line, *rest = text.split("\t")
        if kind == "row":
            result.rows[plain_path(path), int(line)][int(what)] += count
        else:
            definition = Definition(int(line), rest[0] == "1", {"names": [what], "symbols": [rest[1]], "variables": rest[2:]})
            result.definitions[plain_path(path)].append(definition)
    return result


def functions_of(source_map: SourceMap, path: str, line: int) -> list[Function]:
    """The last function to begin by that line, after any lambdas in it, which may have ended."""
    earlier = [
        definition
        for spelling, definitions in source_map.definitions.items()
        if f"/{spelling}".endswith(f"/{path}") or f"/{path}".endswith(f"/{spelling}")
        for definition in definitions
        if definition.line <= line
    ]
    start = max((definition.line for definition in earlier if not definition.is_local), default=0)
    by_line: dict[int, list[Function]] = collections.defaultdict(list)
    for definition in sorted(earlier, key=lambda definition: -definition.line):
        if definition.line >= start:
            by_line[definition.line].append(definition.function)
    return [
        {"names": sorted({name for copy in copies for name in copy["names"]}),
         "symbols": sorted({symbol for copy in copies for symbol in copy["symbols"]}),
         "variables": sorted({variable for copy in copies for variable in copy["variables"]})}
        for copies in by_line.values()
    ]


def executions(subject: Subject) -> collections.Counter[int]:
    """How often a run executes each instruction of the binary, by link address."""
    counts: collections.Counter[int] = collections.Counter()
    with tempfile.NamedTemporaryFile("r") as profile:
        subprocess.run(
            ["/usr/bin/valgrind", "-q", "--tool=callgrind", "--dump-instr=yes", "--dump-line=no", "--compress-pos=no",
             "--compress-strings=no", f"--callgrind-out-file={profile.name}", *subject["command"]],
            env=subject["environment"], cwd="/", stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True,
        )
        is_inside, previous = False, ""
        for text in profile:
            if text.startswith("ob="):
                is_inside = os.path.realpath(text[3:-1]) == os.path.realpath(subject["binary"])
            # The line after "calls=" has the cost of the callee.
            elif is_inside and text.startswith("0x") and not previous.startswith("calls="):
                address, count = text.split()
                counts[int(address, 16)] += int(count)
            previous = text
    return counts


def gate_of(subject: Subject) -> int:
    if subject["binary"] == subject["command"][0]:
        pattern, listing = r"Entry point address: +(\w+)", output_of("readelf", "-h", subject["binary"])
    else:
        pattern, listing = r"(\w+) T __libc_start_main@@", output_of("nm", "-D", subject["binary"])
    return int(re.findall(pattern, listing)[0], 16)


def make_sample(subject: Subject, source_map: SourceMap, chosen: dict[Position, list[int]]) -> Sample:
    lines: list[Line] = [
        {"path": path, "number": number, "addresses": addresses, "functions": functions_of(source_map, path, number),
         "repeats": {str(address): count for address, count in source_map.rows[path, number].items() if count > 1}}
        for (path, number), addresses in sorted(chosen.items())
    ]
    return {"subject": subject, "gate": gate_of(subject), "lines": lines}


def every_line(subject: Subject, tool: str) -> Sample:
    source_map = read_source_map(tool, subject["described_by"])
    chosen = {
        position: sorted(addresses)
        for position, addresses in source_map.rows.items()
        if not re.search(subject["skipped_paths"], position[0])
    }
    return make_sample(subject, source_map, chosen)


def reached_lines(subject: Subject, tool: str, seed: int, count: int) -> Sample:
    """Each line that a run reaches is as likely as any other, and so is each of its addresses."""
    source_map = read_source_map(tool, subject["binary"])
    counts = executions(subject)
    reached = {
        position: sorted(addresses.keys() & counts.keys())
        for position, addresses in source_map.rows.items()
        if not re.search(subject["skipped_paths"], position[0]) and any(address in counts for address in addresses)
    }
    bearable = [
        position for position in sorted(reached) if sum(counts[address] for address in reached[position]) <= MOST_EXECUTIONS
    ]
    print(f"{subject['name']}: a run reaches {len(reached)} lines, {len(reached) - len(bearable)} of them too often")

    def lot(*what: object) -> float:
        """A line keeps its lot when the lines that are reached differ a little from run to run."""
        return random.Random(repr((seed, what))).random()

    chosen = {position: [min(reached[position], key=lot)] for position in sorted(bearable, key=lot)[:count]}
    return make_sample(subject, source_map, chosen)
