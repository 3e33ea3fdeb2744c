"""What the stages of a comparison hand to each other, as JSON."""
from typing import Optional, TypedDict, Union


class Subject(TypedDict):
    name: str
    binary: str  # the file whose lines are sampled
    described_by: str  # the file that gdb runs in its place: the same, unless gdb cannot read that
    command: list[str]
    environment: dict[str, str]
    skipped_paths: str  # a regular expression; lines in those files are not sampled
    most_hits: int  # that are compared at one address


class Function(TypedDict):
    """All that are defined at one line, such as a template's instances."""

    names: list[str]
    symbols: list[str]  # linkage names; empty for C
    variables: list[str]


class Line(TypedDict):
    path: str
    number: int
    # The line is compared in each out-of-line function that holds one of these link addresses.
    addresses: list[int]
    repeats: dict[str, int]  # the addresses, in decimal, at which it has several statements, and how many
    # Those whose text it may be, the likeliest first. Empty if the compiler does not say.
    functions: list[Function]


class Sample(TypedDict):
    subject: Subject
    gate: int  # the link address of the binary's first code to run once the program has started
    lines: list[Line]


class Value(TypedDict):
    kind: str  # integer, pointer or box, float, text, other, or whole: a struct, union or array
    size: int
    content: Union[int, str]
    word: Optional[int]  # of a leaf in memory: its address, divided by 8
    leaves: dict[str, "Value"]  # of a whole: those that gdb can print, by paths such as "/at/x" and "/3"


class Hit(TypedDict):
    # The variables of the line's function, with None for what gdb cannot print. None as a whole if
    # gdb has no frame for that function at this address.
    variables: Optional[dict[str, Optional[Value]]]
    # The names of the variables that only other frames at this address have.
    foreign: list[str]
    frames_at_line: int  # several, where the line calls an inlined function that is written on it too


class Stop(TypedDict):
    """What gdb saw of one line at one address."""

    line: int  # an index into the sample
    address: int
    function: int  # where the out-of-line function starts
    hits: list[Hit]


class Request(TypedDict):
    sample: Sample
    probed: list[list[int]]  # for each line, the link addresses at which cprobe recorded it
    wrapper: list[str]
    stack_limits: list[int]  # one for each run
    result: str  # the file for a list of Stop for each run
