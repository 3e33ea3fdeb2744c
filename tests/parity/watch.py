"""Runs in gdb: notes what it prints for each line of the Request that $REQUEST names."""
import collections
import itertools
import json
import os
import re
import resource
import shlex
import subprocess
import sys
from typing import Iterable, Iterator, NamedTuple, Optional, Union

import gdb

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.dirname(__file__))
from containers import MOST_ELEMENTS as MOST_CONTAINED, Contents, Map, contents_of
from model import Function, Hit, Line, Request, Stop, Value

INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_CHAR)
REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
RECORDS = (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION)
# As much as gdb prints unless it is told otherwise.
MOST_ELEMENTS, MOST_TEXT_BYTES, MOST_DEPTH = 200, 200, 20
# These are the function's name, which the compiler adds.
NOT_VARIABLES = ("__func__", "__PRETTY_FUNCTION__", "__FUNCTION__")
# The compiler makes this up, and gives it the lines of the globals that it initializes.
INITIALIZER = "__static_initialization_and_destruction_0"


short_locations: dict[str, list[tuple[range, int]]] = collections.defaultdict(list)


class Frame(NamedTuple):
    name: str
    symbol: str
    variables: dict[str, gdb.Symbol]
    position: tuple[str, int]  # of its code at the address, or of its call of the next one in


def number_of(value: gdb.Value) -> int:
    return int(value.format_string(format="x", symbols=False, raw=True), 16)


def leaf(kind: str, size: int, content: Union[int, str]) -> Value:
    return {"kind": kind, "size": size, "content": content, "word": None, "leaves": {}}


def members_of(value: gdb.Value) -> Iterator[tuple[str, gdb.Value]]:
    """Those of an anonymous member or of a base count as its own, unless its own hide them."""
    fields = [field for field in value.type.strip_typedefs().fields() if hasattr(field, "bitpos") and not field.artificial]
    for field in sorted(fields, key=lambda field: field.is_base_class):
        if field.name and not field.is_base_class:
            yield field.name, value[field]
        elif field.type.strip_typedefs().code in RECORDS:
            yield from members_of(value[field])


def parts_of(value: gdb.Value) -> Iterator[tuple[str, gdb.Value]]:
    datatype = value.type.strip_typedefs()
    if datatype.code in RECORDS:
        yield from members_of(value)
    else:
        yield from ((str(i), value[i]) for i in range(min(datatype.sizeof // (datatype.target().sizeof or 1), MOST_ELEMENTS)))


def word_of(address: gdb.Value) -> Optional[int]:
    return None if "<" in address.format_string(symbols=False, format="x") else number_of(address) // 8


def describe_whole(parts: Iterable[tuple[str, gdb.Value]], depth: int) -> Optional[Value]:
    whole, seen = leaf("whole", 0, ""), set()
    for name, part in parts:
        inner = None if name in seen else describe(part, depth + 1)
        seen.add(name)
        if inner:
            inner["word"] = None if part.address is None else word_of(part.address)
            leaves = inner["leaves"] if inner["kind"] == "whole" else {"": inner}
            whole["leaves"].update({f"/{name}{path}": each for path, each in leaves.items()})
    return whole if whole["leaves"] else None


def describe_contents(contents: Contents, depth: int) -> Optional[Value]:
    if isinstance(contents, bytes):
        return leaf("text", 1, contents.decode(errors="replace"))
    if isinstance(contents, dict):
        return describe(contents[""], depth + 1) if "" in contents else describe_whole(contents.items(), depth)
    if isinstance(contents, Map):
        parts = [(f"@{i}/{side}", each) for i, entry in enumerate(contents.entries) for side, each in enumerate(entry)]
        length = contents.length
    else:
        parts, length = [(str(i), each) for i, each in enumerate(contents)], len(contents)
    whole = describe_whole(parts, depth) or leaf("whole", 0, "")
    whole["leaves"]["/#"] = leaf("integer", 8, min(length, MOST_CONTAINED))
    return whole


def is_text(datatype: gdb.Type) -> bool:
    return datatype.code == gdb.TYPE_CODE_ARRAY and datatype.target().strip_typedefs().unqualified().name == "char"


def describe(value: gdb.Value, depth: int = 0) -> Optional[Value]:
    """None if gdb prints no part of it."""
    try:
        contents = contents_of(value, gdb.newest_frame().language())
        return None if depth > MOST_DEPTH else describe_plain(value, depth) if contents is None else describe_contents(contents, depth)
    except (gdb.error, OverflowError):
        return None


def describe_plain(value: gdb.Value, depth: int) -> Optional[Value]:
    datatype = value.type.strip_typedefs()
    if datatype.code in (*RECORDS, gdb.TYPE_CODE_ARRAY) and not is_text(datatype):
        return describe_whole(parts_of(value), depth)
    # gdb takes a Go func for code that lies where the variable does.
    if datatype.code == gdb.TYPE_CODE_FUNC:
        return describe(value.address.cast(gdb.lookup_type("uintptr").pointer())[0]) if value.address else None
    if value.is_optimized_out or not datatype.sizeof:
        return None
    if is_text(datatype):
        characters = itertools.takewhile(bool, (int(value[i]) & 0xFF for i in range(min(datatype.sizeof, MOST_TEXT_BYTES))))
        return leaf("text", 1, bytes(characters).decode(errors="replace"))
    if datatype.code in REFERENCES:
        return leaf("integer", datatype.sizeof, number_of(value.referenced_value().address))
    text = value.format_string(raw=True, symbols=False, format="x") if datatype.code in INTEGERS else str(value)
    if "<" in text:
        return None
    if datatype.code in INTEGERS:
        may_be_box = datatype.code == gdb.TYPE_CODE_PTR and gdb.newest_frame().language() == "rust"
        return leaf("pointer or box" if may_be_box else "integer", datatype.sizeof, int(text, 16))
    return leaf("float", datatype.sizeof, repr(float(value))) if datatype.code == gdb.TYPE_CODE_FLT else leaf("other", 0, text)


def real_frame() -> gdb.Frame:
    """In an inlined frame, gdb 13 works out an entry value from the wrong frame's registers."""
    frame = gdb.newest_frame()
    while frame.type() == gdb.INLINE_FRAME:
        frame = frame.older() or frame
    return frame


def printed(symbol: gdb.Symbol) -> Optional[Value]:
    try:
        value = symbol.value(real_frame())
        return describe(value.referenced_value() if value.type.strip_typedefs().code in REFERENCES or symbol.name[0] == "&" else value)
    except gdb.error:
        return None


def blocks_at(address: int) -> Iterator[gdb.Block]:
    block = gdb.block_for_pc(address)
    while block and not block.is_static and not block.is_global:
        yield block
        block = block.superblock


def function_at(address: int) -> int:
    return [0, *(block.start for block in blocks_at(address))][-1]


def frames_at(address: int) -> Iterator[Frame]:
    """The inlined functions, innermost first, and then the out-of-line one."""
    symbols: dict[str, gdb.Symbol] = {}
    here: Union[gdb.Symtab_and_line, gdb.Symbol] = gdb.find_pc_line(address)
    for block in blocks_at(address):
        for symbol in block:
            is_constant = symbol.is_constant and symbol.type.code != gdb.TYPE_CODE_ENUM
            is_data = symbol.is_variable or symbol.is_argument or is_constant
            if is_data and symbol.addr_class != gdb.SYMBOL_LOC_UNRESOLVED and symbol.name not in NOT_VARIABLES:
                symbols.setdefault(symbol.name.removeprefix("&"), symbol)
        if block.function:
            position = (os.path.basename(here.symtab.filename) if here.symtab else "", here.line)
            yield Frame(block.function.name, block.function.linkage_name, symbols, position)
            symbols, here = {}, block.function


def is_named(frame: Frame, name: str) -> bool:
    """gdb adds a C++ function's scope and parameters, and prefers the name that `asm` gives a C one."""

    def without_templates(text: str) -> str:
        count = 1
        while count:
            text, count = re.subn(r"(?<!operator)(?<!operator<)<[^<>]*>|\[abi:\w+\]", "", text)
        return text

    pattern = rf"(^|::|^__GI_+|^__){re.escape(without_templates(name))} ?($|\((?!.*\)::))"
    return bool(re.search(pattern, without_templates(frame.name)))


def is_of(frame: Frame, function: Function) -> bool:
    """Methods of different classes share a name, but not a symbol."""

    def without_variant(symbol: str) -> str:
        return re.sub(r"([CD])[0-5](?=[EIB])", r"\1", symbol)

    if frame.symbol.startswith("_Z") and all(symbol.startswith("_Z") for symbol in function["symbols"]):
        return without_variant(frame.symbol) in map(without_variant, function["symbols"])
    return any(is_named(frame, name) for name in function["names"])


def own_frame(line: Line, frames: list[Frame]) -> Optional[Frame]:
    """The innermost frame need not be the line's: an inlined call may begin at the same address."""
    if not line["functions"]:
        return frames[0] if frames else None
    matches = (frame for function in line["functions"] for frame in frames if is_of(frame, function))
    return next(matches, None) or next((frame for frame in frames if frame.name.startswith(INITIALIZER)), None)


def note_short_locations(binary: str, bias: int) -> None:
    """LLVM leaves out the last pieces of a value if it has lost them, and gdb then prints zeros for those."""
    dump = subprocess.run(["llvm-dwarfdump", "--debug-info", binary], stdout=subprocess.PIPE, text=True, check=True).stdout
    for entry in dump.split("\n\n"):
        name = re.search(r'DW_AT_(?:name|abstract_origin)\s+\((?:0x\w+ )?"(.*)"\)', entry)
        for start, end, expression in re.findall(r"(?:\[(0x\w+), (0x\w+)\): |DW_AT_location\s+\()(DW_OP_.*)", entry) if name else ():
            pieces = [int(size, 16) for size in re.findall(r"DW_OP_piece (0x\w+)", expression)]
            if name and (pieces or re.search(r"DW_OP_stack_value|DW_OP_reg", expression)):
                span = range(int(start, 16) + bias, int(end, 16) + bias) if start else range(1 << 63)
                short_locations[name[1]].append((span, sum(pieces) or 8))


def described_bytes(name: str, address: int) -> int:
    """Of the variables of that name here, the one with most."""
    return max((size for span, size in short_locations[name] if address in span), default=1 << 63)


def hit_of(line: Line, address: int) -> Hit:
    frames = list(frames_at(address))
    at_line = [frame for frame in frames if frame.position == (os.path.basename(line["path"]), line["number"])]
    # Rust's symbols differ from instance to instance, but each of its rows has an instruction of its own.
    if line["path"].endswith(".rs"):
        own = at_line[0] if len(at_line) == 1 else None
        frames = frames if own else []
    else:
        own = own_frame(line, frames)
    declared = {name for function in line["functions"] for name in function["variables"]}
    foreign = {name for frame in frames for name in frame.variables} - declared - set(own.variables if own else ())
    variables = {name: None if described_bytes(name, address) < symbol.type.sizeof else printed(symbol)
                 for name, symbol in own.variables.items()} if own else None
    return {"variables": variables, "foreign": sorted(foreign), "frames_at_line": len(at_line)}


def bias_of(binary: str) -> int:
    with open(binary, "rb") as file:
        is_position_independent = file.read(18)[16] == 3
    with open(f"/proc/{gdb.selected_inferior().pid}/maps") as maps:
        starts = [int(text.split("-")[0], 16) for text in maps if text.endswith(f" {os.path.realpath(binary)}\n")]
    return starts[0] if is_position_independent else 0


class Site(gdb.Breakpoint):
    def __init__(self, address: int, request: Request, stops: list[Stop]) -> None:
        super().__init__(f"*{address}", internal=True)
        self.address, self.sample, self.stops = address, request["sample"], stops

    def stop(self) -> bool:
        """True when it has seen enough, since only a stopped program's breakpoints may change."""
        for stop in self.stops:
            stop["hits"].append(hit_of(self.sample["lines"][stop["line"]], self.address))
        if len(self.stops[0]["hits"]) < self.sample["subject"]["most_hits"]:
            return False
        finished.append(self)
        return True


finished: list[Site] = []


def run_to_entry() -> None:
    gdb.execute("starti")
    entry = re.findall(r"AT_ENTRY .* (0x\w+)", gdb.execute("info auxv", to_string=True) or "")[0]
    if int(gdb.parse_and_eval("$pc")) != int(entry, 16):
        gdb.execute(f"tbreak *{entry}")
        gdb.execute("continue")


def watch_run(request: Request) -> list[Stop]:
    sample = request["sample"]
    run_to_entry()
    bias = bias_of(sample["subject"]["binary"])
    if not short_locations and any(line["path"].endswith(".rs") for line in sample["lines"]):
        note_short_locations(sample["subject"]["binary"], bias)
    stops: dict[int, list[Stop]] = collections.defaultdict(list)
    for index, line in enumerate(sample["lines"]):
        functions = {function_at(address + bias) for address in line["addresses"]}
        for address in sorted({*line["addresses"], *request["probed"][index]} - {sample["gate"]}):
            function = function_at(address + bias)
            if function in functions:
                stops[address].append({"line": index, "address": address, "function": function - bias, "hits": []})

    sites = {Site(address + bias, request, here) for address, here in stops.items()}
    while gdb.selected_inferior().pid:
        gdb.execute("continue")
        while finished:
            sites.remove(finished[-1])
            finished.pop().delete()
    for site in sites:
        site.delete()
    if int(gdb.parse_and_eval("$_exitcode")) != 0:
        raise gdb.GdbError("The program failed.")
    return [stop for here in stops.values() for stop in here]


def main() -> None:
    with open(os.environ["REQUEST"]) as file:
        request: Request = json.load(file)
    # Without always-inserted, each stop takes out every breakpoint and puts it back.
    for setting in ("breakpoint always-inserted on", "displaced-stepping off", "print frame-arguments none",
                    "print frame-info location", "max-value-size unlimited"):
        gdb.execute(f"set {setting}")
    gdb.execute("handle SIGURG nostop noprint pass")
    gdb.execute(f"set exec-wrapper {shlex.join(request['wrapper'])}")
    gdb.execute(f"set args {shlex.join(request['sample']['subject']['command'][1:])} </dev/null >/dev/null 2>&1")
    runs = []
    for limit in request["stack_limits"]:
        resource.setrlimit(resource.RLIMIT_STACK, (limit, resource.getrlimit(resource.RLIMIT_STACK)[1]))
        runs.append(watch_run(request))
    with open(request["result"], "w") as file:
        json.dump(runs, file)


main()
