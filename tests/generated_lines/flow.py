"""Random functions of branches, loops, switches and gotos, and what each call of one does."""

from __future__ import annotations

import copy
import random
from dataclasses import dataclass, field

PARAMETERS = ("a", "b")
LOCALS = ("x", "y", "z")
MASK = 0xFFFFFFFF


@dataclass(frozen=True)
class Term:
    """`left OPERATOR right`, on unsigned 32-bit numbers. A text is a variable's name."""

    left: str
    operator: str
    right: str | int

    def value(self, variables: dict[str, int]) -> int:
        left = variables[self.left]
        right = variables[self.right] if isinstance(self.right, str) else self.right
        if self.operator == "%":
            return left % right
        results = {"+": left + right, "*": left * right, "^": left ^ right, "&": left & right}
        return results[self.operator] & MASK


@dataclass
class Statement:
    """`kind` is one of the keys of WEIGHTS, or else declare or label."""

    kind: str
    term: Term
    name: str = ""  # of the variable that it sets, or of its label
    number: int = 0  # what a test compares with, or how often a loop turns
    blocks: list[list[Statement]] = field(default_factory=list)
    falls_through: list[bool] = field(default_factory=list)  # for each case of a switch
    line: int = 0  # set when the function is written out


@dataclass
class Function:
    name: str
    body: list[Statement]
    calls: list[tuple[int, int]]
    first_line: int = 0
    last_line: int = 0


WEIGHTS = {"assign": 8, "note": 5, "store": 3, "if": 7, "for": 2, "while": 1, "switch": 2, "again": 1,
           "goto": 2, "break": 2, "continue": 2, "return": 2}
JUMPS = ("goto", "break", "continue", "return")
COMPOUND = ("if", "for", "while", "switch", "again")


@dataclass(frozen=True)
class Context:
    depth: int = 0
    labels: tuple[str, ...] = ()  # those that lie ahead, in the blocks around
    in_loop: bool = False
    in_switch: bool = False


class Generator:
    def __init__(self, seed: str, kinds: set[str]) -> None:
        self.random = random.Random(seed)
        self.kinds = kinds
        self.names = 0

    def new_name(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def term(self, names: tuple[str, ...] = PARAMETERS + LOCALS) -> Term:
        left = self.random.choice(names)
        others: list[str | int] = [name for name in names if name != left]
        right = self.random.choice(others + [self.random.randint(2, 99) for _ in range(3)])
        return Term(left, self.random.choice("++*^"), right)

    def remainder(self, divisor: int) -> Term:
        return Term(self.random.choice(PARAMETERS + LOCALS), "%", divisor)

    def kind(self, context: Context, *, may_jump: bool) -> str:
        allowed = {"goto": bool(context.labels), "continue": context.in_loop,
                   "break": context.in_loop and not context.in_switch}
        kinds = [kind for kind in WEIGHTS if kind in self.kinds and allowed.get(kind, True)
                 and (may_jump or kind not in JUMPS) and (context.depth < 3 or kind not in COMPOUND)]
        return self.random.choices(kinds, [WEIGHTS[kind] for kind in kinds])[0]

    def block(self, context: Context, length: int, *, may_jump: bool) -> list[Statement]:
        """Only the last statement may jump, so that no line is dead by its place alone."""
        label = self.new_name("out") if "goto" in self.kinds and length > 2 else ""
        label_at = self.random.randrange(1, length) if label else 0
        block: list[Statement] = []
        for index in range(length):
            if label and index == label_at:
                block.append(Statement("label", self.term(), label))
            labels = context.labels + ((label,) if index < label_at else ())
            inner = Context(context.depth, labels, context.in_loop, context.in_switch)
            block.append(self.statement(inner, self.kind(inner, may_jump=may_jump and index == length - 1)))
        return block

    def branch(self, context: Context) -> Statement:
        inner = Context(context.depth + 1, context.labels, context.in_loop, context.in_switch)
        blocks = [self.block(inner, self.random.randint(1, 3), may_jump=True)]
        if self.random.random() < 0.4:
            blocks.append(self.block(inner, self.random.randint(1, 2), may_jump=False))
            # Branches that end alike are what a compiler merges.
            if self.random.random() < 0.4:
                tail = [Statement("note", self.term()) for _ in range(self.random.randint(1, 2))]
                blocks = [block + copy.deepcopy(tail) if block[-1].kind not in JUMPS else block for block in blocks]
        divisor = self.random.choice((2, 3, 5))
        return Statement("if", self.remainder(divisor), number=self.random.randrange(divisor), blocks=blocks)

    def switch(self, context: Context) -> Statement:
        inner = Context(context.depth + 2, context.labels, context.in_loop, True)
        count = self.random.randint(2, 6)
        blocks = [self.block(inner, self.random.randint(1, 2), may_jump=False) for _ in range(count)]
        falls = ["goto" in self.kinds and index + 1 < count and self.random.random() < 0.2 for index in range(count)]
        return Statement("switch", self.remainder(count + 1), blocks=blocks, falls_through=falls)

    def statement(self, context: Context, kind: str) -> Statement:
        if kind == "if":
            return self.branch(context)
        if kind == "switch":
            return self.switch(context)
        if kind in ("for", "while", "again"):
            # `again` is a loop that is made of a label and a goto.
            inner = Context(context.depth + 1, context.labels, kind != "again")
            body = self.block(inner, self.random.randint(1, 3), may_jump=False)
            limit = self.remainder(self.random.choice((3, 4, 7)))
            return Statement(kind, limit, self.new_name("i"), self.random.randint(0, 3), [body])
        if kind == "goto":
            return Statement(kind, self.term(), self.random.choice(context.labels))
        return Statement(kind, self.term(), self.random.choice(LOCALS))

    def function(self, name: str, call_count: int) -> Function:
        body = [Statement("declare", self.term(PARAMETERS), local) for local in LOCALS]
        body += self.block(Context(), self.random.randint(3, 7), may_jump=False)
        body.append(Statement("return", self.term(LOCALS)))
        calls = [(self.random.randrange(1000), self.random.randrange(1000)) for _ in range(call_count)]
        return Function(name, body, calls)


def walk(block: list[Statement]) -> list[Statement]:
    return [each for statement in block
            for each in [statement] + [inner for child in statement.blocks for inner in walk(child)]]


@dataclass
class Step:
    """A line that ran, with the variables before and after."""

    line: int
    before: dict[str, int]
    after: dict[str, int]


class Jump(Exception):
    def __init__(self, statement: Statement) -> None:
        self.statement = statement


class Call:
    """One call, interpreted. A loop's head is a step each time that it is tested."""

    def __init__(self, function: Function, arguments: tuple[int, int]) -> None:
        self.function = function
        self.variables = dict(zip(PARAMETERS, arguments))
        self.steps: list[Step] = []
        try:
            self.run_block(function.body)
        except Jump as jump:
            self.result = jump.statement.term.value(self.variables)

    def step(self, statement: Statement, **changes: int) -> None:
        before = self.variables
        self.variables = before | changes
        self.steps.append(Step(statement.line, before, self.variables))

    def run_block(self, block: list[Statement]) -> None:
        labels = {each.name: index for index, each in enumerate(block) if each.kind == "label"}
        index = 0
        while index < len(block):
            try:
                self.run(block[index])
                index += 1
            except Jump as jump:
                if jump.statement.kind != "goto" or jump.statement.name not in labels:
                    raise
                index = labels[jump.statement.name]

    def run_loop(self, loop: Statement) -> None:
        turns = 0
        while True:
            self.step(loop)
            if turns >= (loop.number or loop.term.value(self.variables)):
                return
            turns += 1
            try:
                self.run_block(loop.blocks[0])
            except Jump as jump:
                if jump.statement.kind == "break":
                    return
                if jump.statement.kind != "continue":
                    raise

    def run(self, statement: Statement) -> None:
        kind, value = statement.kind, statement.term.value(self.variables)
        if kind in ("for", "while"):
            self.run_loop(statement)
        elif kind == "again":
            for _ in range(statement.number + 1):
                self.run_block(statement.blocks[0])
                self.step(statement)
        elif kind in ("assign", "declare"):
            self.step(statement, **{statement.name: value})
        elif kind != "label":
            self.step(statement)

        if kind in JUMPS:
            raise Jump(statement)
        if kind == "if":
            for block in statement.blocks[:1] if value == statement.number else statement.blocks[1:]:
                self.run_block(block)
        if kind == "switch":
            for block, falls in zip(statement.blocks[value:], statement.falls_through[value:]):
                self.run_block(block)
                if not falls:
                    break
