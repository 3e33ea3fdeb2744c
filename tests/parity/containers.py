"""Runs in gdb: what each language's containers hold. C++'s go by libstdc++'s own pretty-printers."""
import itertools
import re
import sys
from typing import NamedTuple, Optional, Union

import gdb

sys.path.append("/usr/share/gcc/python")
from libstdcxx.v6.printers import register_libstdcxx_printers

register_libstdcxx_printers(None)
MOST_ELEMENTS, MOST_TEXT_BYTES = 8, 200
GO_FIRST_USED_TOPHASH = 5


class Map(NamedTuple):
    length: int
    entries: list[tuple[gdb.Value, gdb.Value]]  # the first ones, if their order is the same in every run


# A text; a sequence's first elements; a map; or parts by name, where "" is the value itself and "*" any one key.
Contents = Union[bytes, list[gdb.Value], Map, dict[str, gdb.Value]]


def check_extent(start: gdb.Value, length: int) -> None:
    """One that is not made yet may point into code, where each tool sees its own breakpoints."""
    if not 0 <= length < 1 << 32 or "section .text" in (gdb.execute(f"info symbol {int(start)}", to_string=True) or ""):
        raise gdb.error("it is not made yet")


def text_at(start: gdb.Value, length: gdb.Value) -> bytes:
    check_extent(start, int(length))
    return bytes(gdb.selected_inferior().read_memory(int(start), min(int(length), MOST_TEXT_BYTES))) if length else b""


def elements_at(start: gdb.Value, length: gdb.Value) -> list[gdb.Value]:
    check_extent(start, int(length))
    return [start[i] for i in range(min(int(length), MOST_ELEMENTS))]


def go_contents(value: gdb.Value, names: list[str]) -> Optional[Contents]:
    if names == ["str", "len"]:
        return text_at(value["str"], value["len"])
    if names == ["array", "len", "cap"]:
        return elements_at(value["array"], value["len"])
    if names not in (["tab", "data"], ["_type", "data"]):
        return None
    if not int(value[names[0]]):
        return b"nil"
    if re.search(r"itab\.\*(errors\.errorString|fmt\.wrapError),error", gdb.execute(f"info symbol {int(value[names[0]])}", to_string=True) or ""):
        words = value["data"].cast(gdb.lookup_type("uintptr").pointer())
        return text_at(words[0], words[1])
    return {"*": value["data"]}


def go_map(header: gdb.Value) -> Map:
    """A random seed orders the entries of a map that has more than one bucket."""
    length = int(header["count"]) if header else 0
    if not length or int(header["B"]):
        return Map(length, [])
    bucket = header["buckets"].dereference()
    slots = [i for i in range(bucket["tophash"].type.sizeof) if int(bucket["tophash"][i]) >= GO_FIRST_USED_TOPHASH]
    return Map(length, [(bucket["keys"][i], bucket["values"][i]) for i in slots])


def first_children(value: gdb.Value, count: int) -> list[gdb.Value]:
    return [gdb.Value(child) for _, child in itertools.islice(gdb.default_visualizer(value).children(), count)]


def cpp_map(value: gdb.Value) -> Map:
    tree = value["_M_t"]["_M_impl"]
    length = int(tree["_M_node_count"])
    check_extent(tree["_M_header"]["_M_left"], length)
    children = first_children(value, 2 * MOST_ELEMENTS)
    return Map(length, list(zip(children[::2], children[1::2])))


def cpp_bits(value: gdb.Value) -> list[gdb.Value]:
    start, finish = (value["_M_impl"][end]["_M_p"] for end in ("_M_start", "_M_finish"))
    check_extent(start, int(finish) - int(start))
    return first_children(value, MOST_ELEMENTS)


def cpp_contents(value: gdb.Value, name: str) -> Optional[Contents]:
    if name.startswith("std::map<"):
        return cpp_map(value)
    if name.startswith("std::vector<bool"):
        return cpp_bits(value)
    if name.startswith("std::array<"):
        return {"": value["_M_elems"]}
    if name.startswith("std::shared_ptr<"):
        return {"": value["_M_ptr"]}
    if name.startswith("std::unique_ptr<"):
        return {"": gdb.default_visualizer(value).pointer}
    if not re.match(r"std::(__cxx11::)?(basic_string(_view)?<char,|vector<)", name):
        return None
    if "basic_string" in name.split("<")[0]:
        text = gdb.default_visualizer(value).to_string()
        return text_at(gdb.Value(text.address), gdb.Value(text.length))
    start, size = value["_M_impl"]["_M_start"], int(value["_M_impl"]["_M_finish"]) - int(value["_M_impl"]["_M_start"])
    check_extent(start, size)
    if size % start.dereference().type.sizeof:
        raise gdb.error("it is not made yet")
    return first_children(value, MOST_ELEMENTS)


def rust_pointer_in(value: gdb.Value) -> gdb.Value:
    while value.type.code != gdb.TYPE_CODE_PTR:
        value = value[max(value.type.fields(), key=lambda field: "cap" not in field.name and field.type.sizeof)]
    return value


def rust_contents(value: gdb.Value, name: str, names: list[str]) -> Optional[Contents]:
    if names == ["data_ptr", "length"] and re.match(r"(&mut |&|\*const |\*mut |alloc::boxed::Box<)(\[|str\b)", name):
        return (elements_at if "[" in name else text_at)(value["data_ptr"], value["length"])
    if name == "alloc::string::String":
        return text_at(rust_pointer_in(value["vec"]["buf"]), value["vec"]["len"])
    if name.startswith("alloc::vec::Vec<"):
        return elements_at(rust_pointer_in(value["buf"]).cast(value.type.template_argument(0).pointer()), value["len"])
    if name.startswith(("alloc::rc::Rc<", "alloc::sync::Arc<")) and value["ptr"]["pointer"].type.code == gdb.TYPE_CODE_PTR:
        return {"": value["ptr"]["pointer"].dereference()["value" if "::rc::Rc<" in name else "data"]}
    # gdb gives an enum only the fields of its present variant, after a tag that has no name.
    if names and len(names) <= 2 and re.search(rf"::{names[-1]}(<.*>)?$", value.type.fields()[-1].type.name or "") and names[-1][0].isupper():
        variant = value[value.type.fields()[-1]]
        return {names[-1]: variant["__0"] if variant.type.keys() == ["__0"] else variant}
    return None


def contents_of(value: gdb.Value, language: str) -> Optional[Contents]:
    """None if it is no container."""
    datatype = value.type.strip_typedefs().unqualified()
    name = datatype.name or ""
    if datatype.code == gdb.TYPE_CODE_METHODPTR and value.address:
        return {str(i): value.address.cast(gdb.lookup_type("long").pointer())[i] for i in range(2)}
    if language == "go" and datatype.code == gdb.TYPE_CODE_PTR and (datatype.target().name or "").startswith("hash<"):
        return go_map(value)
    if datatype.code != gdb.TYPE_CODE_STRUCT:
        return None
    names = [field.name for field in datatype.fields()]
    if language == "go":
        return go_contents(value, names)
    return rust_contents(value, name, names) if language == "rust" else cpp_contents(value, name)
