"""The generated functions as source text, with indentation that means nothing."""

from __future__ import annotations

import random
from dataclasses import dataclass

from flow import WEIGHTS, Function, Statement, Term, walk


@dataclass(frozen=True)
class Language:
    suffix: str
    kinds: set[str]
    forms: dict[str, str]  # the text of each kind of line
    head: str
    main: str
    prefix: str = ""  # of a function's name in cprobe


C_FORMS = {
    "function": "KEEP unsigned {name}(unsigned a, unsigned b)\n{{", "declare": "unsigned {name} = {term};",
    "counter": "unsigned {name} = 0;", "assign": "{name} = {term};", "note": "note({term});",
    "store": "sink = {term};", "return": "return {term};", "break": "break;", "continue": "continue;",
    "goto": "goto {name};", "label": "{name}:;", "if": "if ({term} == {number})",
    "for": "for (unsigned {name} = 0; {name} < {limit}; {name}++)",
    "reset": "{name} = 0;", "while": "while ({name}++ < {limit})",
    "again": "if ({name}++ < {number}) goto again_{name};", "switch": "switch ({term})",
    "case": "case {number}:", "end_case": "break;", "call": 'printf("%u\\n", {name}(zero + {a}, zero + {b}));',
}
C_HEAD = """#include <stdio.h>
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif
volatile unsigned sink, zero;
KEEP void note(unsigned value) { sink = value; }"""
C_MAIN = "int main(void)\n{{\n{calls}\nreturn 0;\n}}"

GO_FORMS = C_FORMS | {
    "function": "//go:noinline\nfunc {name}(a, b uint32) uint32 {{", "declare": "{name} := {term}; note({name})",
    "counter": "var {name} uint32", "label": "{name}:", "if": "if {term} == {number}",
    "for": "for {name} := uint32(0); {name} < {limit}; {name}++",
    "while": "for {name} = 0; {name} < {limit}; {name}++",
    "again": "if {name}++; {name} <= {number} {{ goto again_{name} }}", "switch": "switch {term}",
    "end_case": "", "fall_through": "fallthrough", "call": "say({name}(zero + {a}, zero + {b}))",
}
GO_HEAD = """package main
import ("os"; "runtime"; "strconv")
var sink, zero uint32
func init() { runtime.LockOSThread() }
func say(value uint32) { os.Stdout.WriteString(strconv.Itoa(int(value)) + "\\n") }
//go:noinline
func note(value uint32) { sink = value }"""

RUST_FORMS = C_FORMS | {
    "function": "#[inline(never)] #[no_mangle]\npub fn {name}(a: u32, b: u32) -> u32 {{",
    "declare": "let mut {name} = {term};", "counter": "let mut {name} = 0u32;",
    "store": "unsafe {{ SINK = {term}; }}", "if": "if {term} == {number}",
    "while": "while {{ {name} += 1; {name} <= {limit} }}",
    "switch": "match {term}", "case": "{number} => {{", "end_case": "}}", "default": "_ => {{}}",
    "call": 'println!("{{}}", {name}(black_box({a}), black_box({b})));',
}
RUST_HEAD = """#![allow(warnings)]
use std::hint::black_box;
#[no_mangle] pub static mut SINK: u32 = 0;
#[inline(never)] fn note(value: u32) { black_box(value); }"""

LANGUAGES = {
    "c": Language("c", set(WEIGHTS), C_FORMS, C_HEAD, C_MAIN),
    "c++": Language("cc", set(WEIGHTS), C_FORMS | {"function": 'extern "C" ' + C_FORMS["function"]}, C_HEAD, C_MAIN),
    "go": Language("go", set(WEIGHTS), GO_FORMS, GO_HEAD, "func main() {{\n{calls}\n}}", "main."),
    "rust": Language("rs", set(WEIGHTS) - {"goto", "again", "for"}, RUST_FORMS, RUST_HEAD, "fn main() {{\n{calls}\n}}"),
}


def text_of(term: Term) -> str:
    return f"{term.left} {term.operator} {term.right}"


class Writer:
    """Gives each statement its line number as it writes it."""

    def __init__(self, language: Language, seed: str) -> None:
        self.language = language
        self.random = random.Random(seed)
        self.joining = random.Random(f"{seed} joining")  # chooses what shares a line
        self.lines = language.head.split("\n")
        self.labels: set[str] = set()  # that a goto names

    def write(self, text: str) -> None:
        for line in text.split("\n") if text else []:
            indent = "" if line.startswith("//go:") else self.random.choice(("", "\t", "\t", "\t\t", "  ", "    "))
            self.lines.append(indent + line)

    def form(self, kind: str, **values: object) -> str:
        return self.language.forms.get(kind, "").format(**values)

    def write_own_line(self, statement: Statement, end: str = "") -> None:
        term = text_of(statement.term)
        self.write(self.form(statement.kind, name=statement.name, term=term, number=statement.number,
                             limit=statement.number or term) + end)
        statement.line = len(self.lines)

    def write_branch(self, branch: Statement) -> None:
        is_bare = (self.language.suffix in ("c", "cc") and self.random.random() < 0.7
                   and all(len(block) == 1 and not block[0].blocks for block in branch.blocks))
        self.write_own_line(branch, "" if is_bare else " {")
        self.write_block(branch.blocks[0])
        for block in branch.blocks[1:]:
            self.write("else" if is_bare else "} else {")
            self.write_block(block)
        self.write("" if is_bare else "}")

    def write_switch(self, switch: Statement) -> None:
        self.write_own_line(switch, " {")
        for number, (block, falls) in enumerate(zip(switch.blocks, switch.falls_through)):
            self.write(self.form("case", number=number))
            self.write_block(block)
            self.write(self.form("fall_through" if falls else "end_case"))
        self.write(self.form("default"))
        self.write("}")

    def join_lines(self, first: int, statements: list[Statement]) -> None:
        """Makes one line of those from index `first` on."""
        self.lines[first:] = [" ".join(line for line in self.lines[first:] if "//" not in line)]
        for statement in statements:
            statement.line = len(self.lines)

    def write_loop(self, loop: Statement) -> None:
        """Its head may lie in the middle of a line, and a short body may be on that line too."""
        first, kinds = len(self.lines), [statement.kind for statement in walk(loop.blocks[0])]
        is_short = set(kinds) <= {"note", "store", "assign"} and kinds.count("assign") < 2
        may_join = self.language.suffix != "go"  # which would need semicolons
        if loop.kind == "while":
            self.write(self.form("reset", name=loop.name))
        self.write_own_line(loop, " {")
        if may_join and self.joining.random() < 0.3:
            self.join_lines(first, [loop])
        self.write_block(loop.blocks[0])
        self.write("}")
        if may_join and is_short and self.joining.random() < 0.7:
            self.join_lines(loop.line - 1, walk([loop]))

    def write_statement(self, statement: Statement) -> None:
        if statement.kind == "if":
            self.write_branch(statement)
        elif statement.kind == "switch":
            self.write_switch(statement)
        elif statement.kind == "again":
            self.write(self.form("reset", name=statement.name))
            self.write(self.form("label", name=f"again_{statement.name}"))
            self.write_block(statement.blocks[0])
            self.write_own_line(statement)
        elif statement.blocks:
            self.write_loop(statement)
        elif statement.kind != "label":
            self.write_own_line(statement)
        elif statement.name in self.labels:
            self.write(self.form("label", name=statement.name))

    def write_block(self, block: list[Statement]) -> None:
        for statement in block:
            if self.random.random() < 0.1:
                self.write(self.random.choice((" ", "// x = 0;")))
            self.write_statement(statement)

    def write_function(self, function: Function) -> None:
        statements = walk(function.body)
        self.labels = {each.name for each in statements if each.kind == "goto"}
        function.first_line = len(self.lines) + 1
        self.write(self.form("function", name=function.name))
        for loop in statements:
            if loop.kind in ("while", "again"):
                self.write(self.form("counter", name=loop.name))
        self.write_block(function.body)
        self.write("}")
        function.last_line = len(self.lines)

    def program(self, functions: list[Function]) -> str:
        for function in functions:
            self.write_function(function)
        calls = [self.form("call", name=function.name, a=a, b=b) for function in functions for a, b in function.calls]
        return "\n".join(self.lines + [self.language.main.format(calls="\n".join(calls)), ""])
