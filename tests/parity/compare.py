"""Sorts each value that gdb or cprobe gives into equal, wrong, only gdb, and only cprobe."""
import collections
import re
import struct
from dataclasses import dataclass, field
from typing import Optional

from model import Hit, Sample, Stop, Value
from observe import Fields, Recording, point_of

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


def as_number(recorded: object) -> object:
    return int(recorded, 16) if isinstance(recorded, str) and re.fullmatch("0x[0-9a-f]+", recorded) else recorded


def is_same_number(recorded: object, bits: object, size: int) -> bool:
    return isinstance(bits, int) and as_number(recorded) in (bits, bits - (1 << 8 * size))


def is_same(recorded: object, value: Value) -> bool:
    content, size = value["content"], value["size"]
    if value["kind"] == "integer":
        return is_same_number(recorded, content, size)
    if value["kind"] == "float" and isinstance(recorded, (int, float, str)):
        number = struct.unpack("f", struct.pack("f", float(recorded)))[0] if size == 4 else float(recorded)
        return repr(number) == content
    if isinstance(content, list) and isinstance(recorded, list):
        return len(content) == len(recorded) and all(is_same_number(*pair, size) for pair in zip(recorded, content))
    # The two replace bytes that are not UTF-8 by different numbers of marks.
    return value["kind"] == "text" and str(recorded).replace("\ufffd", "") == str(content).replace("\ufffd", "")


def is_moved_in_go_heap(recorded: object, value: Value) -> bool:
    """Go starts threads as the clock bids, and what they allocate pushes the rest of the heap along."""
    own, other = as_number(recorded), value["content"]
    return isinstance(own, int) and isinstance(other, int) and own in GO_HEAP and other in GO_HEAP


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
        if any((hit["variables"] or {}).get(variable) != value for hit in hits):
            tally.unsteady += 1
        elif own is None:
            tally.only_gdb[reason_for(name, recording, fields)].append(f"{where}: {variable}")
        elif is_same(own, value):
            tally.equal += 1
        elif is_moved_in_go_heap(own, value):
            tally.unsteady += 1
        else:
            content = value["content"]
            shown = f"{content} ({content:#x})" if isinstance(content, int) else repr(content)
            tally.wrong.append(f"{where}: {name}={own!r}, and gdb prints {shown}")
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
