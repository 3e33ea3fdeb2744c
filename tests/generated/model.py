"""What the generated programs have in common, whatever their language.

A program prints one JSON line for each call that it makes: the function, its arguments and its result. It prints
them from copies that the call never touches, so the compiler is still free to drop what the call does not use.
"""
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from random import Random


@dataclass(frozen=True)
class Type:
    name: str
    literal: Callable[[Random], str]
    # What follows a value to name each of its parts, such as ".m1[2]". A scalar's one part is "".
    parts: Sequence[str] = ("",)
    is_scalar: bool = True


class Use(Enum):
    """What a function does with a parameter, or a caller with a result."""

    WHOLE = auto()
    EACH_PART = auto()
    PART = auto()
    ADDRESS = auto()
    AFTER_CALL = auto()
    UNUSED = auto()
    UNNAMED = auto()


class Change(Enum):
    """What a function does to its copy of an argument before it uses that. A probe must still show the argument."""

    NONE = auto()
    ONE_PART = auto()
    MOVED_OUT = auto()


@dataclass
class Parameter:
    name: str
    type: Type
    use: Use
    change: Change = Change.NONE


@dataclass
class Value:
    """A literal, and the name of a global that holds it. The compiler can see through only a constant."""

    name: str
    type: Type
    literal: str
    is_constant: bool


@dataclass
class Call:
    function: "Function"
    arguments: list[Value]
    use: Use

    def result(self) -> Value | None:
        source = self.function.source
        if isinstance(source, Call):
            return source.result()
        return self.arguments[source] if isinstance(source, int) else source

    def with_tail_calls(self) -> list["Call"]:
        source = self.function.source
        return [self] + (source.with_tail_calls() if isinstance(source, Call) else [])

    def named_arguments(self) -> list[tuple[Parameter, Value]]:
        return [pair for pair in zip(self.function.parameters, self.arguments) if pair[0].use != Use.UNNAMED]


@dataclass
class Function:
    number: int
    parameters: list[Parameter]
    result: Type | None
    is_exported: bool
    # What it returns: a value, the parameter of this index, or the result of a tail call.
    source: Value | int | Call | None = None

    @property
    def name(self) -> str:
        return f"fn_{self.number}_"


@dataclass
class Program:
    """Its functions come callees first, and `calls` are those that main makes."""

    random: Random
    scalars: list[Type]
    aggregates: list[Type]
    functions: list[Function] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)

    def any_type(self, share_of_scalars: float) -> Type:
        return self.random.choice(self.scalars if self.random.random() < share_of_scalars else self.aggregates)

    def new_value(self, of: Type) -> Value:
        self.values.append(Value(f"v{len(self.values)}", of, of.literal(self.random), self.random.random() < 0.1))
        return self.values[-1]

    def new_call(self, function: Function) -> Call:
        use = self.random.choices([Use.WHOLE, Use.EACH_PART, Use.PART, Use.UNUSED], [10, 4, 5, 1])[0]
        return Call(function, [self.new_value(parameter.type) for parameter in function.parameters], use)

    def new_function(self, result: Type | None) -> Function:
        random = self.random
        count = random.choice([0, 1, 1, 2, 2, 3, 3, 4, 5, 6, 8, 11, 14])
        uses = random.choices(list(Use), [8, 2, 2, 3, 3, 1, 1], k=count)
        parameters = [Parameter(f"p{i}", self.any_type(0.65), use) for i, use in enumerate(uses)]
        for parameter in parameters:
            if parameter.use not in (Use.UNUSED, Use.UNNAMED) and parameter.type.parts:
                parameter.change = random.choices(list(Change), [8, 1, 1])[0]
        source: Value | int | Call | None = None
        if random.random() < 0.15:
            source = self.new_call(self.new_function(result))
        elif result and parameters and random.random() < 0.15:
            source = random.randrange(count)
            parameters[source] = Parameter(f"p{source}", result, Use.UNUSED)
        elif result:
            source = self.new_value(result)
        self.functions.append(Function(len(self.functions), parameters, result, random.random() < 0.5, source))
        return self.functions[-1]

    def write(self, add_function: Callable[[Function], None], add_caller: Callable[[int, Call], None]) -> None:
        for function in self.functions:
            add_function(function)
        for number, call in enumerate(self.calls):
            add_caller(number, call)

    def fill(self, count: int) -> "Program":
        while len(self.functions) < count:
            first = len(self.functions)
            function = self.new_function(self.any_type(0.4) if self.random.random() < 0.9 else None)
            self.calls.append(self.new_call(function))
            if self.random.random() < 0.25:
                self.calls.append(self.new_call(self.random.choice(self.functions[first:])))
        return self


def integer(name: str, bits: int, spell: Callable[[int], str] = str, *, is_signed: bool) -> Type:
    """Its values fill its width, so that a wrong one is seldom right by chance."""
    lowest = -(1 << bits - 1) if is_signed else 0
    return Type(name, lambda random: spell(lowest + random.randrange(1, 1 << bits)))


def real(name: str) -> Type:
    """Its values are exact at every width."""
    return Type(name, lambda random: f"{random.randrange(-9999, 9999)}.5")


def one_of(name: str, literals: Sequence[str]) -> Type:
    return Type(name, lambda random: random.choice(literals))


def parts_of(members: Sequence[tuple[str, Type]]) -> list[str]:
    return [selector + part for selector, member in members for part in member.parts]


def used_parts(random: Random, of: Type, use: Use) -> Sequence[str]:
    if use in (Use.UNUSED, Use.UNNAMED) or not of.parts:
        return []
    return [random.choice(of.parts)] if use == Use.PART else of.parts


def member_types(random: Random, scalars: Sequence[Type], aggregates: Sequence[Type]) -> list[Type]:
    """Most aggregates are small, since that is where calling conventions have the most rules."""
    small = [each for each in aggregates if len(each.parts) <= 3] or scalars
    count = random.choice([1, 1, 2, 2, 2, 2, 2, 3, 3, 4, 6])
    return [random.choice(small if random.random() < 0.2 else scalars) for _ in range(count)]
