"""Sorts each value that gdb or cprobe gives into equal, wrong, only gdb, and only cprobe."""
import collections
import re
import struct
from dataclasses import dataclass, field
from typing import Optional

from model import Hit, Sample, Stop, Value
from observe import Fields, Recording, point_of

# As containers.py cuts them.
MOST_ELEMENTS, MOST_TEXT_BYTES = 8, 200
GO_HEAP = range(0xC000000000, 0xC100000000)


@dataclass
class Tally:
    equal: int = 0
    wrong: list[str] = field(default_factory=list)
    only_gdb: dict[str, list[str]] = field(default_factory=lambda: collections.defaultdict(list))  # by reason
    only_cprobe: list[str] = field(default_factory=list)
    unsteady: int = 0  # differs from run to run
    frameless: list[str] = field(default_factory=list)  # hits where gdb has no frame for the line's function

    def missed(self) -> int:
        return sum(map(len, self.only_gdb.values()))

    def share(self) -> float:
        return 100 * self.equal / max(self.equal + len(self.wrong) + self.missed(), 1)


class Key(str):
    """JSON makes a text of an object's key, even if it is a number."""


def as_number(recorded: object) -> object:
    if isinstance(recorded, Key) and re.fullmatch(r"-?\d+", recorded):
        return int(recorded)
    return int(recorded, 16) if isinstance(recorded, str) and re.fullmatch("0x[0-9a-f]+", recorded) else recorded


def is_same_number(recorded: object, bits: object, size: int) -> bool:
    return isinstance(bits, int) and as_number(recorded) in (bits, bits - (1 << 8 * size))


def is_same(recorded: object, value: Value) -> bool:
    content, size = value["content"], value["size"]
    if value["kind"] in ("integer", "pointer or box"):
        return is_same_number(recorded, content, size)
    if value["kind"] == "float" and isinstance(recorded, (int, float, str)):
        number = struct.unpack("f", struct.pack("f", float(recorded)))[0] if size == 4 else float(recorded)
        return repr(number) == content
    # The two replace bytes that are not UTF-8 by different numbers of marks.
    own, printed = (str(text).replace("\ufffd", "") for text in (recorded, content))
    return value["kind"] == "text" and (own.startswith(printed) if len(str(content).encode()) >= MOST_TEXT_BYTES else own == printed)


def is_moved_in_go_heap(recorded: object, value: Value) -> bool:
    """Go starts threads as the clock bids, and what they allocate pushes the rest of the heap along."""
    own, other = as_number(recorded), value["content"]
    return isinstance(own, int) and isinstance(other, int) and own in GO_HEAP and other in GO_HEAP


def is_box(recorded: object, value: Value) -> bool:
    """gdb cannot tell one from a pointer, and so does not print what cprobe does: what it holds."""
    return value["kind"] == "pointer or box" and recorded is not None and not str(recorded).startswith("0x")


def field_name(variable: str) -> str:
    """As tracefs can take it."""
    return re.sub(r"\W", "_", variable, flags=re.ASCII)[:32]


def reason_for(name: str, recording: Recording, fields: Optional[Fields]) -> str:
    if recording.refusal:
        return "the line is refused: " + re.sub(r"'[^']*'|; the nearest.*|0x\w+|\S+\+\d+", "", recording.refusal)
    if fields is None:
        return "the line does not fire there"
    if name in fields:
        return "it is recorded as unreadable"
    return recording.omissions.get(name, "it is not among $vars")


def leaves_of(value: Optional[Value]) -> dict[str, Value]:
    return {} if not value else value["leaves"] if value["kind"] == "whole" else {"": value}


def steady_leaves(values: list[Optional[Value]]) -> dict[str, Value]:
    """`values` has one variable from each of gdb's runs. A byte of a random word may be the same in all by chance."""
    first, *others = map(leaves_of, values)
    differing = {path for path, value in first.items() for other in others
                 if path not in other or other[path]["content"] != value["content"]}
    words = {first[path]["word"] for path in differing} - {None}
    return {path: value for path, value in first.items() if path not in differing and value["word"] not in words}


def part_at(recorded: object, path: str) -> object:
    """The step "#" is to a length, "@N" to a map's entry, and "*" to the one value of an object."""
    for step in path.split("/")[1:]:
        if isinstance(recorded, dict) and step[0] in "#@":
            recorded = [[Key(key), each] for key, each in recorded.items()]
        if isinstance(recorded, list):
            step = step.removeprefix("__").removeprefix("@")
            recorded = {"#": min(len(recorded), MOST_ELEMENTS), **{str(i): each for i, each in enumerate(recorded)}}
        if step == "*" and isinstance(recorded, dict):
            step = next(iter(recorded), step)
        recorded = recorded.get(step) if isinstance(recorded, dict) else None
    return recorded


def compare_leaves(tally: Tally, where: str, recorded: object, leaves: dict[str, Value]) -> None:
    """A struct or array counts once, and is equal only if all of it is."""
    pairs = {path: (part_at(recorded, path), value) for path, value in leaves.items()}
    pairs = {path: pair for path, pair in pairs.items() if is_same(*pair) or not (is_moved_in_go_heap(*pair) or is_box(*pair))}
    wrong = [f"{where}{path}={own!r}, and gdb prints {value['content']!r}"
             for path, (own, value) in pairs.items() if own is not None and not is_same(own, value)]
    missing = [where + path for path, (own, _) in pairs.items() if own is None]
    if wrong:
        tally.wrong.append(wrong[0])
    elif missing:
        tally.only_gdb["a part of it is missing"].append(missing[0])
    elif pairs:
        tally.equal += 1
    else:
        tally.unsteady += 1


def compare_hit(tally: Tally, where: str, hits: list[Hit], recording: Recording, fields: Optional[Fields]) -> None:
    variables = hits[0]["variables"]
    recorded = {name: value for name, value in (fields or {}).items() if value is not None}
    for name in recorded.keys() & set(map(field_name, hits[0]["foreign"])):
        tally.wrong.append(f"{where}: {name}={recorded.pop(name)} is another function's variable")
    if variables is None:
        tally.frameless.append(where)
    for variable, value in (variables or {}).items():
        name = field_name(variable)
        if value is None:
            continue
        own = recorded.pop(name, None)
        steady = steady_leaves([(hit["variables"] or {}).get(variable) for hit in hits])
        if steady and own is None:
            tally.only_gdb[reason_for(name, recording, fields)].append(f"{where}: {variable}")
        else:
            compare_leaves(tally, f"{where}: {name}", own, steady)
    tally.only_cprobe += [f"{where}: {name}" for name in recorded]


def compare_stop(tally: Tally, sample: Sample, stops: list[Stop], recording: Recording) -> None:
    """`stops` has the same line and address from each of gdb's runs."""
    address = stops[0]["address"]
    where = f"{point_of(sample['lines'][stops[0]['line']])} at {address:#x}"
    recorded = recording.hits.get(address, [])[: sample["subject"]["most_hits"]]
    if len({len(stop["hits"]) for stop in stops}) > 1:
        tally.unsteady += sum(value is not None for hit in stops[0]["hits"] for value in (hit["variables"] or {}).values())
        return
    if recording.sites[address] > 1:
        # Inlined calls without code of their own are a hit each, and gdb shows at most the last.
        statements = sample["lines"][stops[0]["line"]]["repeats"].get(str(address), 1)
        statements = max([statements, *(hit["frames_at_line"] for hit in stops[0]["hits"])])
        if recording.sites[address] > statements:
            tally.wrong.append(f"{where}: {recording.sites[address]} sites, and the line has {statements} statements there")
        tally.frameless += [where] * len(stops[0]["hits"])
        return
    if len(recorded) > len(stops[0]["hits"]):
        tally.wrong.append(f"{where}: {len(recorded)} hits, and gdb stops {len(stops[0]['hits'])} times")
        return
    for turn, hits in enumerate(zip(*(stop["hits"] for stop in stops))):
        compare_hit(tally, f"{where}, hit {turn + 1}", list(hits), recording, recorded[turn] if turn < len(recorded) else None)


def compare(sample: Sample, recordings: list[Recording], runs: list[list[Stop]]) -> Tally:
    """In each function: at cprobe's addresses, or if it recorded none there, at one that the run reaches."""
    tally = Tally()
    by_function: dict[tuple[int, int], list[list[Stop]]] = collections.defaultdict(list)
    for stops in zip(*runs):
        by_function[stops[0]["line"], stops[0]["function"]].append(list(stops))
    for (line, _), places in sorted(by_function.items()):
        probed = [stops for stops in places if stops[0]["address"] in recordings[line].hits]
        reached = [stops for stops in places if stops[0]["hits"]]
        for place in probed or reached[:1]:
            compare_stop(tally, sample, place, recordings[line])
    return tally
