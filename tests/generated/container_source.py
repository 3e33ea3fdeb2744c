"""Writes programs in C++, Go and Rust whose functions are each passed one random container.

The generator chooses the contents, so it knows what cprobe's JSON must have for them.
"""
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

# A literal, and its value. A set whose order is not defined is {"$any order": elements}.
Made = tuple[str, Any]
ANY_ORDER = "$any order"
WORDS = ["", "tea", "é語", "a word that is too long to be stored inline", "Tea", "te", "milk", "x y"]


@dataclass(frozen=True)
class Kind:
    name: str
    make: Callable[[Random], Made]
    # cprobe cuts a container of these sooner.
    is_large: bool = True
    is_map: bool = False


def number(name: str, bits: int, form: str = "{}", *, is_signed: bool) -> Kind:
    def make(random: Random) -> Made:
        value = random.randrange(1, 1 << bits) - (1 << bits - 1 if is_signed else 0)
        return form.format(value), value

    return Kind(name, make, is_large=False)


def text(name: str, form: str) -> Kind:
    def make(random: Random) -> Made:
        word = random.choice(WORDS)
        return form.format(f'"{word}"'), word

    return Kind(name, make)


def draw(random: Random, of: Kind, most: int) -> list[Made]:
    """The values are distinct, so that they can be keys."""
    return list(dict(of.make(random) for _ in range(random.choice([0, 1, random.randint(0, most), most]))).items())


def sequence(name: str, form: str, of: Kind, most: int = 0, arrange: Callable[[list[Any]], Any] = list) -> Kind:
    def make(random: Random) -> Made:
        elements = draw(random, of, most or (14 if of.is_large else 60))
        return form.replace("@", ", ".join(literal for literal, _ in elements)), arrange([value for _, value in elements])

    return Kind(name, make)


def any_order(elements: list[Any]) -> Any:
    return {ANY_ORDER: elements}


def in_order(elements: list[Any]) -> Any:
    return sorted(elements, key=lambda each: each.encode() if isinstance(each, str) else each)


def mapping(name: str, form: str, entry: str, key: Kind, value: Kind) -> Kind:
    def make(random: Random) -> Made:
        entries = [(each, value.make(random)) for each in draw(random, key, 14 if key.is_large or value.is_large else 60)]
        return (form.replace("@", ", ".join(entry.replace("@", k[0], 1).replace("@", v[0]) for k, v in entries)),
                {str(k[1]): v[1] for k, v in entries})

    return Kind(name, make, is_map=True)


def wrapped(name: str, form: str, of: Kind, wrap: Callable[[Any], Any] = lambda value: value) -> Kind:
    def make(random: Random) -> Made:
        literal, value = of.make(random)
        return form.replace("@", literal), wrap(value)

    return Kind(name, make)


def product(name: str, form: str, members: Sequence[Kind], names: Sequence[str] = ()) -> Kind:
    def make(random: Random) -> Made:
        parts = [member.make(random) for member in members]
        values = [value for _, value in parts]
        return form.format(*(literal for literal, _ in parts)), dict(zip(names, values)) if names else values

    return Kind(name, make)


def either(name: str, kinds: Sequence[Kind]) -> Kind:
    return Kind(name, lambda random: random.choice(kinds).make(random))


def cpp_kinds(random: Random) -> list[Kind]:
    numbers = [number("short", 16, "short({})", is_signed=True), number("unsigned", 32, "{}u", is_signed=False),
               number("long", 64, "{}l", is_signed=True)]
    string = text("string", "string({})")
    plain = [*numbers, string]
    values = [*plain, product("Point", "Point{{{}, {}}}", [numbers[0], numbers[2]], "xy"),
              sequence("vector<long>", "vector<long>{@}", numbers[2], 3)]
    kinds = []
    for template in "map", "unordered_map":
        key, value = random.choice(plain), random.choice(values)
        kinds.append(mapping(f"{template}<{key.name}, {value.name}>", "{@}", "{@, @}", key, value))
    for template, arrange in ("set", in_order), ("unordered_set", any_order), ("list", list), ("deque", list):
        of = random.choice(plain)
        kinds.append(sequence(f"{template}<{of.name}>", "{@}", of, 0, arrange))
    one, other = random.sample(values, 2)
    return [*kinds, product(f"tuple<{one.name}, {other.name}>", "{{{}, {}}}", [one, other]),
            either(f"variant<{one.name}, {other.name}>", [one, other]), wrapped("atomic<long>", "{@}", numbers[2])]


def go_kinds(random: Random) -> list[Kind]:
    numbers = [number("int16", 16, "int16({})", is_signed=True), number("uint32", 32, "uint32({})", is_signed=False),
               number("int64", 64, "int64({})", is_signed=True)]
    string = text("string", "{}")
    point = product("Point", "Point{{{}, {}}}", [numbers[0], numbers[2]], "xy")
    values = [*numbers, string, point, sequence("[]int64", "[]int64{@}", numbers[2], 3)]
    maps = [(key, random.choice(values)) for key in (*numbers, string)]
    held = [wrapped("", "@", of, lambda value, name=name: {name: value})  # type: ignore[misc]
            for name, of in (("int64", numbers[2]), ("string", string), ("main.Point", point))]
    return [either("interface{}", held), *(
        mapping(f"map[{key.name}]{value.name}", f"map[{key.name}]{value.name}{{@}}", "@: @", key, value) for key, value in maps)]


def rust_kinds(random: Random) -> list[Kind]:
    numbers = [number("i16", 16, is_signed=True), number("u32", 32, is_signed=False), number("i64", 64, is_signed=True)]
    plain = [*numbers, text("String", "String::from({})")]
    values = [*plain, product("Point", "Point {{ x: {}, y: {} }}", [numbers[0], numbers[2]], "xy"),
              sequence("Vec<i64>", "vec![@]", numbers[2], 3), number("i128", 128, is_signed=True)]
    kinds = []
    for template in "HashMap", "BTreeMap":
        key, value = random.choice(plain), random.choice(values)
        kinds.append(mapping(f"{template}<{key.name}, {value.name}>", "[@].into()", "(@, @)", key, value))
    for template, arrange in ("BTreeSet", in_order), ("HashSet", any_order), ("VecDeque", list):
        of = random.choice(plain)
        kinds.append(sequence(f"{template}<{of.name}>", "[@].into()", of, 0, arrange))
    inner = random.choice(values)
    return [*kinds, text("PathBuf", "{}.into()"), wrapped(f"Mutex<{inner.name}>", "Mutex::new(@)", inner)]


@dataclass(frozen=True)
class Language:
    kinds: Callable[[Random], list[Kind]]
    prelude: str
    # In these, $N is the case's number, $T its type and $V its literal.
    function: str
    call: str
    main: str


LANGUAGES = {
    "c++": Language(
        cpp_kinds,
        "".join(f"#include <{name}>\n" for name in
                "atomic deque list map set string tuple unordered_map unordered_set variant vector".split())
        + "using namespace std;\nstruct Point { short x; long y; };",
        'struct H$N { $T value; };\n'
        '__attribute__((noinline)) void fn_$N_(H$N *holder) { asm volatile("" :: "r"(holder), "r"($N) : "memory"); }',
        "{ H$N holder{$V}; fn_$N_(&holder); }", "int main() {"),
    "go": Language(
        go_kinds, 'package main\nimport "runtime"\ntype Point struct { x int16; y int64 }',
        "type H$N struct { value $T }\n//go:noinline\nfunc fn_$N_(holder *H$N) { runtime.KeepAlive(holder) }",
        "fn_$N_(&H$N{$V})", "func main() {"),
    "rust": Language(
        rust_kinds,
        "#![allow(warnings)]\nuse std::{collections::*, hint::black_box, path::PathBuf, sync::Mutex};\n"
        "pub struct Point { x: i16, y: i64 }",
        "pub struct H$N { value: $T }\n#[inline(never)] pub fn fn_$N_(holder: &H$N) { black_box((holder, $N)); }",
        "fn_$N_(black_box(&H$N { value: $V }));", "fn main() {"),
}


def write(random: Random, count: int, name: str) -> tuple[str, list[dict[str, Any]]]:
    """The source, and for each function its container's value and whether that is a map."""
    language = LANGUAGES[name]
    kinds: list[Kind] = []
    while len(kinds) < count:
        kinds += language.kinds(random)
    functions, calls, cases = [], [], []
    for index, kind in enumerate(kinds[:count]):
        literal, value = kind.make(random)
        functions.append(language.function.replace("$N", str(index)).replace("$T", kind.name))
        calls.append(language.call.replace("$N", str(index)).replace("$V", literal))
        cases.append({"type": kind.name, "value": value, "is_map": kind.is_map})
    return "\n".join([language.prelude, *functions, language.main, *calls, "}\n"]), cases
