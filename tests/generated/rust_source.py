"""Writes a program in Rust."""
from collections.abc import Sequence
from random import Random

from model import (Call, Change, Function, Parameter, Program, Type, Use, Value, integer, member_types, one_of,
                   parts_of, real, used_parts)

PRELUDE = r"""
#![allow(warnings)]
use std::{convert::Infallible, hint::black_box, num::NonZeroU32};
trait Show { fn show(&self); fn change(&mut self) {} }
#[inline(never)] fn put(text: &str) { print!("{}", text) }
#[inline(never)] fn field(label: &str, value: &dyn Show) { put(label); value.show() }
// Its number is that of no other function, or rustc would merge the two.
#[inline(never)] fn pause_here() { black_box(-1); }
macro_rules! shown { ($($t:ty),*) => { $(impl Show for $t { fn show(&self) { print!("{:?}", self) } })* } }
macro_rules! counted { ($($t:ty),*) => { $(impl Show for $t {
    fn show(&self) { print!("{}", self) }
    fn change(&mut self) { *self = self.wrapping_add(1) }
})* } }
counted!(i8, u8, i16, u16, i32, u32, i64, u64, i128, u128, usize);
shown!(f32, f64, NonZeroU32, &str, String);
#[derive(Clone, Copy)] pub enum Colour { Red = 3, Green = 70, Blue = 200 }
static PLACES: [u8; 64] = [1; 64];
impl Show for Colour { fn show(&self) { (*self as u8).show() } }
impl Show for bool { fn show(&self) { (*self as u8).show() } }
impl Show for char { fn show(&self) { (*self as u32).show() } }
impl Show for &u8 { fn show(&self) { print!("\"{:p}\"", *self) } }
impl Show for Infallible { fn show(&self) {} }
impl<T: Show> Show for Box<T> { fn show(&self) { (**self).show() } }
impl<T: Show> Show for &[T] {
    fn show(&self) { put("["); for (i, v) in self.iter().enumerate() { field(if i > 0 { "," } else { "" }, v) } put("]") }
}
impl<T: Show> Show for Vec<T> { fn show(&self) { (&self[..]).show() } }
impl<T: Show, const N: usize> Show for [T; N] { fn show(&self) { (&self[..]).show() } }
impl<A: Show, B: Show> Show for (A, B) { fn show(&self) { field("[", &self.0); field(",", &self.1); put("]") } }
impl<A: Show, B: Show, C: Show> Show for (A, B, C) {
    fn show(&self) { field("[", &self.0); field(",", &self.1); field(",", &self.2); put("]") }
}
impl<T: Show> Show for Option<T> {
    fn show(&self) { match self { Some(v) => field("{\"Some\":", v), None => put("{\"None\":{}") } put("}") }
}
impl<T: Show, E: Show> Show for Result<T, E> {
    fn show(&self) { match self { Ok(v) => field("{\"Ok\":", v), Err(e) => field("{\"Err\":", e) } put("}") }
}
"""
WORDS = ['"tea"', '"coffee"', '"water"', '"milk"']


def scalar_types() -> list[Type]:
    def number(name: str, bits: int) -> Type:
        return integer(name, bits, lambda n: f"{n}{name}", is_signed=name[0] == "i")

    def suffixed(of: Type) -> Type:
        return Type(of.name, lambda random: of.literal(random) + of.name)

    common = [number(f"{sign}{bits}", bits) for sign in "iu" for bits in (8, 16, 32, 64)]
    return 3 * common + [number("u128", 128), number("i128", 128), number("usize", 64)] + 2 * [
        suffixed(real("f32")), suffixed(real("f64")), one_of("bool", ["true", "false"])] + [
        one_of("char", ["'a'", "'é'", "'語'"]), one_of("Colour", ["Colour::Red", "Colour::Green", "Colour::Blue"]),
        one_of("&'static u8", [f"&PLACES[{i}]" for i in range(64)]), one_of("&'static str", WORDS)]


def literals(random: Random, types: Sequence[Type]) -> str:
    return ", ".join(each.literal(random) for each in types)


def choice(name: str, variants: Sequence[tuple[str, Sequence[Type]]]) -> Type:
    def literal(random: Random) -> str:
        variant, payload = random.choice(variants)
        return f"{variant}({literals(random, payload)})" if payload else variant

    return Type(name, literal, is_scalar=False)


class Writer:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.lines = [PRELUDE]
        self.scalars = scalar_types()
        self.aggregates: list[Type] = []
        self.scopes: dict[int, str] = {}

    def members(self) -> list[Type]:
        return member_types(self.random, self.scalars, self.aggregates)

    def new_struct(self, name: str) -> Type:
        types = self.members()
        representation = self.random.choices(["", "#[repr(C)]", "#[repr(align(16))]"], [12, 6, 1])[0]
        fields = ", ".join(f"m{i}: {of.name}" for i, of in enumerate(types))
        printing = " ".join(f'field("{"," if i else "{"}\\"m{i}\\":", &self.m{i});' for i in range(len(types)))
        self.lines.append(f"{representation} pub struct {name} {{ {fields} }}\n"
                          f'impl Show for {name} {{ fn show(&self) {{ {printing} put("}}") }} }}')
        return Type(name, lambda r: f"{name} {{ {', '.join(f'm{i}: {of.literal(r)}' for i, of in enumerate(types))} }}",
                    parts_of([(f".m{i}", of) for i, of in enumerate(types)]), is_scalar=False)

    def new_tuple(self, _: str) -> Type:
        types = (self.members() + self.members())[:self.random.choice([2, 2, 2, 3])]
        return Type(f"({', '.join(of.name for of in types)})", lambda random: f"({literals(random, types)})",
                    parts_of([(f".{i}", of) for i, of in enumerate(types)]), is_scalar=False)

    def new_enum(self, name: str) -> Type:
        payloads = [self.members()[:self.random.choice([0, 1, 1, 1, 2])] for _ in range(self.random.choice([1, 2, 2, 3]))]
        payloads[0] = payloads[0] or self.members()[:1]
        declarations, arms = [], []
        for i, payload in enumerate(payloads):
            pattern, printing = [("", 'put("{}");'), ("(a)", "a.show();"),
                                 ("(a, b)", 'field("[", a); field(",", b); put("]");')][len(payload)]
            declarations.append(f"V{i}({', '.join(of.name for of in payload)})" if payload else f"V{i}")
            arms.append(f'{name}::V{i}{pattern} => {{ put("{{\\"V{i}\\":"); {printing} }}')
        representation = self.random.choices(["", "#[repr(u8)]", "#[repr(C)]"], [10, 1, 1])[0]
        self.lines.append(f"{representation} pub enum {name} {{ {', '.join(declarations)} }}\n"
                          f'impl Show for {name} {{ fn show(&self) {{ match self {{ {" ".join(arms)} }} put("}}") }} }}')
        return choice(name, [(f"{name}::V{i}", payload) for i, payload in enumerate(payloads)])

    def new_library_type(self, _: str) -> Type:
        one, other = self.members()[0], self.members()[0]
        number = self.random.choice(self.scalars[:8])
        option = choice(f"Option<{one.name}>", [(f"None::<{one.name}>", []), ("Some", [one]), ("Some", [one])])
        both = f"<{one.name}, {other.name}>"
        result = choice(f"Result{both}", [(f"Ok::{both}", [one]), (f"Err::{both}", [other])])
        return self.random.choice(4 * [option, result] + [
            choice(f"Result<{one.name}, Infallible>", [(f"Ok::<{one.name}, Infallible>", [one])]),
            Type(f"[{number.name}; 3]", lambda r: f"[{literals(r, 3 * [number])}]", ["[0]", "[1]", "[2]"]),
            Type(f"&'static [{number.name}]", lambda r: f"(&[{literals(r, 2 * [number])}] as &[_])"),
            Type(f"Vec<{number.name}>", lambda r: f"vec![{literals(r, 2 * [number])}]"),
            Type(f"Box<{number.name}>", lambda r: f"Box::new({number.literal(r)})"),
            one_of("String", [f"String::from({word})" for word in WORDS])])

    def expression(self, value: Value) -> str:
        return value.literal if value.is_constant else f"black_box({value.literal})"

    def call(self, call: Call) -> str:
        arguments = ", ".join(map(self.expression, call.arguments))
        return f"{self.scopes.get(call.function.number, '')}{call.function.name}({arguments})"

    def uses(self, name: str, of: Type, use: Use) -> str:
        if use == Use.ADDRESS:
            return f"black_box(&{name});"
        if use == Use.PART and of.name.startswith(("Option", "Result")):
            return f"black_box({name}.{'is_some' if of.name.startswith('Option') else 'is_ok'}());"
        return " ".join(f"black_box({name}{part});" for part in used_parts(self.random, of, use))

    def changes(self, parameter: Parameter) -> str:
        name, of = parameter.name, parameter.type
        if parameter.change == Change.ONE_PART:
            return f"Show::change(&mut {name}{self.random.choice(of.parts)});"
        if parameter.change == Change.MOVED_OUT:
            return f"black_box(std::mem::replace(&mut {name}, {of.literal(self.random)}));"
        return ""

    def body(self, function: Function) -> str:
        early = [self.uses(p.name, p.type, p.use) for p in function.parameters if p.use != Use.AFTER_CALL]
        late = [self.uses(p.name, p.type, p.use) for p in function.parameters if p.use == Use.AFTER_CALL]
        changes = map(self.changes, function.parameters)
        lines = [*changes, f"black_box({function.number});", *early, *(["pause_here();"] if late else []), *late]
        source = function.source
        if isinstance(source, Call):
            lines.append(self.call(source))
        elif source is not None:
            lines.append(f"p{source}" if isinstance(source, int) else self.expression(source))
        return "{\n" + "".join(f"    {line}\n" for line in lines if line) + "}"

    def add_function(self, function: Function) -> None:
        random = self.random
        form = random.choices(["plain", "generic", "associated"], [3, 1, 1])[0]
        opaque = [p.name for i, p in enumerate(function.parameters)
                  if form == "generic" and p.type.parts == ("",) and p.use != Use.PART and i != function.source
                  and p.change == Change.NONE]
        generic = random.choice(opaque) if opaque else None
        types = ["T" if p.name == generic else p.type.name for p in function.parameters]
        patterns = ["_" if p.use == Use.UNNAMED else p.name if p.change == Change.NONE else f"mut {p.name}"
                    for p in function.parameters]
        parameters = ", ".join(f"{pattern}: {of}" for pattern, of in zip(patterns, types))
        convention = random.choices(["", 'extern "C" ', 'extern "win64" '], [16, 3, 1])[0]
        text = (f"#[inline(never)] pub {convention}fn {function.name}{'<T>' if generic else ''}({parameters})"
                f"{f' -> {function.result.name}' if function.result else ''}\n{self.body(function)}")
        if form == "associated":
            self.scopes[function.number] = "Colour::"
            text = f"impl Colour {{\n{text}\n}}"
        elif function.is_exported and not generic:
            # A program exports nothing, but a function whose address is known keeps its signature all the same.
            text += f"\n#[used] static KEEP{function.number}: {convention}fn({', '.join(types)})"
            text += f"{f' -> {function.result.name}' if function.result else ''} = {function.name};"
        self.lines.append(text)

    def printing(self, call: Call) -> str:
        values = [(parameter.name, value) for parameter, value in call.named_arguments()]
        if result := call.result():
            values.append(("result", result))
        fields = "".join(f' field(",\\"{name}\\":", &{value.literal});' for name, value in values)
        return f'put("{{\\"function\\":{call.function.number}");{fields} put("}}\\n");'

    def add_caller(self, number: int, call: Call) -> None:
        result = call.function.result
        making = f"let result = {self.call(call)}; {self.uses('result', result, call.use) if result else ''}"
        printing = "\n    ".join(self.printing(each) for each in call.with_tail_calls())
        self.lines.append(f"#[inline(never)] fn step{number}() {{\n    {printing}\n    {making}\n    black_box(0);\n}}")


def write(random: Random, count: int, language: str) -> str:
    writer = Writer(random)
    for number in range(40):
        make = random.choice([writer.new_struct, writer.new_tuple, writer.new_enum, writer.new_library_type])
        writer.aggregates.append(make(f"S{number}"))
    program = Program(random, writer.scalars, writer.aggregates).fill(count)
    program.write(writer.add_function, writer.add_caller)
    steps = "".join(f"    step{number}();\n" for number in range(len(program.calls)))
    return "\n".join(writer.lines) + f"\nfn main() {{\n{steps}}}\n"
