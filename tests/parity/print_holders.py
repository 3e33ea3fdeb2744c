"""Runs in gdb: prints as JSON what the pretty-printers make of `holder.value` in each function fn_N_."""
import json
import re
import sys
from typing import Any

import gdb

sys.path.append("/usr/share/gcc/python")
from libstdcxx.v6.printers import register_libstdcxx_printers

register_libstdcxx_printers(None)


def text_of(shown: Any) -> str:
    """A printer gives a string as one that gdb has yet to read."""
    return bytes(gdb.selected_inferior().read_memory(shown.address, shown.length)).decode() if shown.length else ""


def contents_of(value: gdb.Value) -> Any:
    """This raises LookupError for a type that has no printer."""
    datatype, printer = value.type.strip_typedefs(), gdb.default_visualizer(value)
    if datatype.code == gdb.TYPE_CODE_INT and datatype.sizeof <= 8:
        return int(value)
    if (datatype.name or "").endswith("Point"):
        return {name: int(value[name]) for name in "xy"}
    hint = printer.display_hint() if hasattr(printer, "display_hint") else None
    if hint == "string":
        return text_of(printer.to_string())
    if not hasattr(printer, "children"):
        raise LookupError(datatype.name)
    children = [contents_of(child) for _, child in printer.children()]
    if hint == "map":
        return {str(key): child for key, child in zip(children[::2], children[1::2])}
    if datatype.name.startswith("std::variant<"):
        # The printer of a variant hands over to that of its value, if there is one.
        return children[0] if [name for name, _ in printer.children()] == ["[contained value]"] else children
    return {"$any order": children} if "HashSet<" in datatype.name or "unordered_set<" in datatype.name else children


for name in re.findall(r"[\w:]*fn_\d+_(?=\()", gdb.execute("info functions -n fn_", to_string=True)):
    gdb.Breakpoint(name)
gdb.execute("run", to_string=True)
while gdb.selected_inferior().pid:
    try:
        print("holder", json.dumps(contents_of(gdb.selected_frame().read_var("holder").dereference()["value"])))
    except LookupError:
        print("holder null")
    gdb.execute("continue", to_string=True)
