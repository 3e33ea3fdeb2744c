"""Writes a program in C or C++."""
from random import Random

from model import (Call, Change, Function, Parameter, Program, Type, Use, Value, integer, member_types, one_of,
                   parts_of, real, used_parts)

PRELUDE = r"""
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#ifdef __clang__
#define APART __attribute__((noinline))
#define CLANG(convention) __attribute__((convention))
#else
#define APART __attribute__((noinline, no_icf))
#define CLANG(convention)
#endif
#ifdef __x86_64__
#define X86(attribute) attribute
#else
#define X86(attribute)
#endif
/* The compiler must take it that an object changes once its address has been here. */
#define ESCAPE(address) __asm__ volatile("" : : "r"(address) : "memory")
#ifdef __cplusplus
template <class T> static inline T successor(T v) { return (T)((long)v + 1); }
#else
#define successor(v) ((v) + 1)
#endif
typedef __int128 int128;
typedef unsigned __int128 uint128;
typedef long double extended;
typedef void *pointer;
typedef enum { RED = -3, GREEN = 70, BLUE = 70000 } colour;
static volatile long sink;
static char places[64];
static APART void pause_here(void) { sink = 0; }
static APART void show_unsigned(uint128 n) { if (n > 9) show_unsigned(n / 10); putchar('0' + (int)(n % 10)); }
static APART void show_signed(int128 n) { if (n < 0) putchar('-'); show_unsigned(n < 0 ? -(uint128)n : n); }
static APART void show_real(double n) { printf("%.1f", n); }
static APART void show_address(const void *p) { printf("\"%p\"", p); }
"""
# clang 14 crashes on these, or compiles them wrongly, if they meet one of a writer's `odd_types`, and on
# vectorcall with any struct.
FRAGILE = ["X86(CLANG(regcall))", "X86(CLANG(vectorcall))", "CLANG(swiftcall)"]
CONVENTIONS = ["X86(__attribute__((ms_abi)))"] * 2 + FRAGILE
# clang before 17 restores the register that holds the result of such a function, so only one without a result has it.
PRESERVING = ["CLANG(preserve_most)", "X86(CLANG(preserve_all))"]


def spell_wide(number: int) -> str:
    return f"(int128)((uint128){number >> 64 & (1 << 64) - 1}u << 64 | {number & (1 << 64) - 1}u)"


class Writer:
    def __init__(self, random: Random, language: str) -> None:
        self.random = random
        self.is_cpp = language == "c++"
        self.lines = [PRELUDE]
        self.scalars: list[Type] = []
        self.aggregates: list[Type] = []
        self.odd_types = {"extended", "int128", "empty"}
        self.scopes: dict[int, str] = {}
        self.references: set[tuple[int, str]] = set()

    def declare(self, new: Type, printing: str) -> Type:
        self.lines.append(f"{new.name} kept_{new.name} __attribute__((used));")
        self.lines.append(f"static APART void show_{new.name}({new.name} *v) {{ ESCAPE(v); {printing} }}")
        return new

    def add_scalars(self) -> None:
        for bits in 8, 16, 32, 64:
            self.scalars += 3 * [
                self.declare(integer(f"int{bits}_t", bits, is_signed=True), "show_signed(*v);"),
                self.declare(integer(f"uint{bits}_t", bits, "{}u".format, is_signed=False), "show_unsigned(*v);")]
        self.scalars += 2 * [
            self.declare(real("float"), "show_real(*v);"),
            self.declare(real("double"), "show_real(*v);"),
            self.declare(one_of("bool", ["true", "false"]), "show_unsigned(*v);"),
            self.declare(one_of("colour", ["RED", "GREEN", "BLUE"]), "show_signed(*v);"),
            self.declare(one_of("pointer", [f"&places[{i}]" for i in range(64)]), "show_address(*v);")]
        self.scalars += [
            self.declare(real("extended"), "show_real(*v);"),
            self.declare(integer("int128", 128, spell_wide, is_signed=True), "show_signed(*v);")]

    def new_member(self, name: str, of: Type) -> tuple[str, Type, str]:
        """Its declaration, its type, and the code that prints it."""
        random = self.random
        show = f"{{ {of.name} copy = v->{name}%s; show_{of.name}(&copy); }}"
        if of.name == "int32_t" and random.random() < 0.3:
            bits = random.randrange(2, 20)
            return f"{of.name} {name} : {bits};", integer(of.name, bits, is_signed=True), show % ""
        if of.parts and random.random() < 0.12:
            indexes = [f"[{i}]" for i in range(random.randrange(1, 4))]
            array = Type("", lambda r: "{" + ", ".join(of.literal(r) for _ in indexes) + "}",
                         parts_of([(index, of) for index in indexes]))
            printing = "putchar('[');" + "putchar(',');".join(show % index for index in indexes) + "putchar(']');"
            return f"{of.name} {name}[{len(indexes)}];", array, printing
        return f"{of.name} {name};", of, show % ""

    def add_struct(self) -> None:
        name = f"S{len(self.aggregates)}"
        types = member_types(self.random, self.scalars, self.aggregates)
        members = [self.new_member(f"m{i}", of) for i, of in enumerate(types)]
        body = " ".join(declaration for declaration, _, _ in members)
        attribute = self.random.choices(["", "__attribute__((packed))", "__attribute__((aligned(16)))"], [18, 1, 1])[0]
        if self.is_cpp and not attribute:
            body += self.random.choices(["", f" ~{name}() {{ sink = 1; }}", f" ~{name}() = default;"], [8, 1, 1])[0]
        if attribute or any(mark in body for mark in "~:[") or any(of.name in self.odd_types for of in types):
            self.odd_types.add(name)
        self.lines.append(f"typedef struct {attribute} {name} {{ {body} }} {name};")
        printing = "putchar(',');".join(f'printf("\\"m{i}\\":"); {code}' for i, (_, _, code) in enumerate(members))
        new = Type(name, lambda random: "{" + ", ".join(of.literal(random) for _, of, _ in members) + "}",
                   parts_of([(f".m{i}", of) for i, (_, of, _) in enumerate(members)]), is_scalar=False)
        self.aggregates.append(self.declare(new, f"putchar('{{'); {printing} putchar('}}');"))

    def add_special_aggregates(self) -> None:
        self.lines.append("typedef union { int64_t whole; uint32_t half; } either;")
        either = Type("either", lambda random: f"{{{random.getrandbits(63)}}}", [".whole"], is_scalar=False)
        self.aggregates.append(self.declare(either, r'printf("{\"whole\":%ld,\"half\":%u}", v->whole, v->half);'))
        self.lines.append("typedef struct {} empty;")
        self.aggregates.append(self.declare(Type("empty", lambda _: "{}", [], is_scalar=False), 'printf("{}");'))

    def expression(self, value: Value) -> str:
        if not value.is_constant:
            return value.name
        is_braced = self.is_cpp and not value.type.is_scalar
        return f"{value.type.name}{value.literal}" if is_braced else f"({value.type.name}){value.literal}"

    def call(self, call: Call) -> str:
        # A caller need not fill a temporary that it knows the function not to read, so a reference gets none.
        arguments = ", ".join(value.name if (call.function.number, parameter.name) in self.references
                              else self.expression(value)
                              for parameter, value in zip(call.function.parameters, call.arguments))
        return f"{self.scopes.get(call.function.number, '')}{call.function.name}({arguments})"

    def uses(self, name: str, of: Type, use: Use) -> str:
        if use == Use.ADDRESS:
            return f"ESCAPE(&{name});"
        if use in (Use.WHOLE, Use.AFTER_CALL) and not of.is_scalar:
            return f"kept_{of.name} = {name};"
        return " ".join(f"sink = (long){name}{part};" for part in used_parts(self.random, of, use))

    def changes(self, function: Function, parameter: Parameter) -> str:
        name, of = parameter.name, parameter.type
        if parameter.change == Change.NONE or (function.number, name) in self.references:
            return ""
        if parameter.change == Change.ONE_PART:
            part = name + self.random.choice(of.parts)
            return f"{part} = successor({part});"
        zero = "{}" if self.is_cpp else "0"
        return f"kept_{of.name} = {name}; " + " ".join(f"{name}{part} = {zero};" for part in of.parts)

    def body(self, function: Function) -> str:
        early = [self.uses(p.name, p.type, p.use) for p in function.parameters if p.use != Use.AFTER_CALL]
        late = [self.uses(p.name, p.type, p.use) for p in function.parameters if p.use == Use.AFTER_CALL]
        changes = [self.changes(function, p) for p in function.parameters]
        lines = [*changes, f"sink = {function.number};", *early, *(["pause_here();"] if late else []), *late]
        source = function.source
        if isinstance(source, Call):
            lines.append(f"{'return ' if function.result else ''}{self.call(source)};")
        elif source is not None:
            lines.append(f"return {f'p{source}' if isinstance(source, int) else self.expression(source)};")
        return "{\n" + "".join(f"    {line}\n" for line in lines if line) + "}"

    def parameter_list(self, function: Function, generic: str | None) -> str:
        declarations = []
        for parameter in function.parameters:
            spelling = "T" if parameter.name == generic else parameter.type.name
            if self.is_cpp and self.random.random() < 0.08:
                self.references.add((function.number, parameter.name))
                spelling = f"const {spelling} &"
            declarations.append(spelling if parameter.use == Use.UNNAMED else f"{spelling} {parameter.name}")
        return ", ".join(declarations) or "void"

    def add_function(self, function: Function) -> None:
        random = self.random
        form = random.choices(["plain", "template", "method"], [3, 1, 1])[0] if self.is_cpp else "plain"
        deduced = [p.name for p in function.parameters if form == "template"]
        generic = random.choice(deduced) if deduced else None
        convention = random.choice(CONVENTIONS + ([] if function.result else PRESERVING))
        types = [p.type for p in function.parameters] + ([function.result] if function.result else [])
        if convention in FRAGILE and any(of.name in self.odd_types or (
                "vectorcall" in convention and not of.is_scalar) for of in types):
            convention = ""
        head = (f"APART {convention if random.random() < 0.2 else ''} "
                f"{function.result.name if function.result else 'void'} "
                f"{function.name}({self.parameter_list(function, generic)})")
        if form == "method":
            text = f"struct C{function.number} {{\n{head}\n{self.body(function)}\n}} object{function.number};"
            self.lines.append(text if function.is_exported else f"namespace {{\n{text}\n}}")
            self.scopes[function.number] = f"object{function.number}."
        else:
            template = "template <class T> " if generic else ""
            self.lines.append(f"{template}{'' if function.is_exported else 'static '}{head}\n{self.body(function)}")

    def printing(self, call: Call) -> str:
        code = f'printf("{{\\"function\\":{call.function.number}");'
        if call.function.number in self.scopes:
            code += f' printf(",\\"this\\":"); show_address(&object{call.function.number});'
        for parameter, value in call.named_arguments():
            is_reference = (call.function.number, parameter.name) in self.references
            code += f' printf(",\\"{"&" * is_reference}{parameter.name}\\":"); show_{value.type.name}(&{value.name});'
        if result := call.result():
            code += f' printf(",\\"result\\":"); show_{result.type.name}(&{result.name});'
        return code + ' puts("}");'

    def add_caller(self, number: int, call: Call) -> None:
        result = call.function.result
        making = f"{self.call(call)};"
        if result:
            making = f"{result.name} result = {making} {self.uses('result', result, call.use)}"
        printing = "\n    ".join(self.printing(each) for each in call.with_tail_calls())
        self.lines.append(f"static APART void step{number}(void)\n{{\n    {printing}\n    {making}\n    sink = 0;\n}}")


def write(random: Random, count: int, language: str) -> str:
    writer = Writer(random, language)
    writer.add_scalars()
    writer.add_special_aggregates()
    for _ in range(30):
        writer.add_struct()
    program = Program(random, writer.scalars, writer.aggregates).fill(count)
    writer.lines += [f"{value.type.name} {value.name} = {value.literal};" for value in program.values]
    program.write(writer.add_function, writer.add_caller)
    steps = "".join(f"    step{number}();\n" for number in range(len(program.calls)))
    return "\n".join(writer.lines) + f"\nint main(void)\n{{\n{steps}}}\n"
