"""Writes a program in Go."""
from random import Random

from model import (Call, Change, Function, Parameter, Program, Type, Use, Value, integer, member_types, one_of,
                   parts_of, real)

PRELUDE = r"""package main

import (
	"reflect"
	"strconv"
	"syscall"
)

type Receiver struct{ n int }

var sink int
var escaped interface{}
var places [64]byte
var object Receiver
var line []byte

//go:noinline
func pauseHere() { sink = 0 }

func put(text string) { line = append(line, text...) }
func endLine()        { put("}\n"); syscall.Write(1, line); line = line[:0] }

func show(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		put(map[bool]string{false: "0", true: "1"}[v.Bool()])
	case kind <= reflect.Int64:
		put(strconv.FormatInt(v.Int(), 10))
	case kind <= reflect.Uintptr:
		put(strconv.FormatUint(v.Uint(), 10))
	case kind <= reflect.Float64:
		put(strconv.FormatFloat(v.Float(), 'f', 1, 64))
	case kind <= reflect.Complex128:
		show(reflect.ValueOf([]float64{real(v.Complex()), imag(v.Complex())}))
	case kind == reflect.String:
		put(strconv.Quote(v.String()))
	case kind == reflect.Ptr:
		put(`"0x` + strconv.FormatUint(uint64(v.Pointer()), 16) + `"`)
	case kind == reflect.Interface:
		put(`{"` + v.Elem().Type().String() + `":`)
		show(v.Elem())
		put("}")
	case kind == reflect.Struct:
		put("{")
		for i := 0; i < v.NumField(); i++ {
			put(","[:atMostOne(i)] + `"` + v.Type().Field(i).Name + `":`)
			show(v.Field(i))
		}
		put("}")
	default:
		put("[")
		for i := 0; i < v.Len(); i++ {
			put(","[:atMostOne(i)])
			show(v.Index(i))
		}
		put("]")
	}
}

func atMostOne(n int) int {
	if n > 0 {
		return 1
	}
	return 0
}

//go:noinline
func field(name string, address interface{}) { put(`,"` + name + `":`); show(reflect.ValueOf(address).Elem()) }

//go:noinline
func results(all interface{}) {
	for i, v := 0, reflect.ValueOf(all); i < v.NumField(); i++ {
		put([]string{`,"result":[`, ","}[atMostOne(i)])
		show(v.Field(i))
	}
	put("]")
}
"""
PLACES = [f"&places[{i}]" for i in range(64)]


def scalar_types() -> list[Type]:
    numbers = [integer(f"{sign}int{bits}", bits, is_signed=not sign) for sign in ("", "u") for bits in (8, 16, 32, 64)]
    return 2 * numbers + [
        integer("int", 64, is_signed=True), real("float32"), real("float64"), one_of("bool", ["true", "false"]),
        Type("complex128", lambda random: f"complex({random.randrange(999)}.5, {random.randrange(999)}.5)"),
        one_of("*byte", PLACES), one_of("interface{}", PLACES),
        one_of("string", ['"tea"', '"coffee"', '"water"']),
        Type("[]int16", lambda random: f"append(make([]int16, 0, 7), {random.randrange(999)}, {random.randrange(999)})")]


class Writer:
    def __init__(self, random: Random, language: str) -> None:
        self.random = random
        self.has_generics = language == "go"
        self.lines = [PRELUDE]
        self.scalars = scalar_types()
        self.aggregates: list[Type] = []
        self.tuples: dict[str, list[Type]] = {}
        self.spellings: dict[int, str] = {}
        self.receivers: set[int] = set()
        self.sinks: dict[str, str] = {}

    def new_aggregate(self, name: str) -> Type:
        types = member_types(self.random, self.scalars, self.aggregates)
        if self.random.random() < 0.2:
            types = self.random.choice([1, 1, 2, 3]) * types[:1]
            self.lines.append(f"type {name} [{len(types)}]{types[0].name}")
            selectors = [f"[{i}]" for i in range(len(types))]
        else:
            self.lines.append(f"type {name} struct {{ {'; '.join(f'm{i} {of.name}' for i, of in enumerate(types))} }}")
            selectors = [f".m{i}" for i in range(len(types))]
            if len(types) > 1 and self.random.random() < 0.5:
                self.tuples[name] = types
        return Type(name, lambda random: f"{name}{{{', '.join(of.literal(random) for of in types)}}}",
                    parts_of(list(zip(selectors, types))), is_scalar=False)

    def expression(self, value: Value) -> str:
        return value.literal if value.is_constant and value.type.name != "interface{}" else value.name

    def call(self, call: Call) -> str:
        name = self.spellings.get(call.function.number, call.function.name)
        return f"{name}({', '.join(map(self.expression, call.arguments))})"

    def uses(self, name: str, of: Type, use: Use) -> str:
        if use in (Use.UNUSED, Use.UNNAMED):
            return ""
        if use == Use.ADDRESS and self.random.random() < 0.3:
            return f"escaped = &{name}"
        part = self.random.choice(of.parts) if use == Use.PART else ""
        return f"{self.sinks.setdefault(of.name, f'sink{len(self.sinks)}')}{part} = {name}{part}"

    def changes(self, parameter: Parameter) -> str:
        name, of = parameter.name, parameter.type
        if parameter.change == Change.NONE:
            return ""
        sink = self.sinks.setdefault(of.name, f"sink{len(self.sinks)}")
        if parameter.change == Change.MOVED_OUT:
            return f"{sink}, {name} = {name}, *new({of.name})"
        part = self.random.choice(of.parts)
        return f"{name}++" if of.name.removeprefix("u").rstrip("123468") == "int" else f"{name}{part} = {sink}{part}"

    def results(self, of: Type | None) -> list[Type]:
        """Some structs are returned as several results."""
        return self.tuples.get(of.name, [of]) if of else []

    def body(self, function: Function, generic: str | None) -> str:
        parameters = [p for p in function.parameters if p.name != generic]
        early = [self.uses(p.name, p.type, p.use) for p in parameters if p.use != Use.AFTER_CALL]
        late = [self.uses(p.name, p.type, p.use) for p in parameters if p.use == Use.AFTER_CALL]
        lines = [*map(self.changes, parameters), f"sink = {function.number}", *early, *(["pauseHere()"] if late else []), *late]
        if generic and self.random.random() < 0.5:
            lines.append(f"escaped = {generic}")
        if self.random.random() < 0.1:
            lines.append("defer pauseHere()")
        source, count = function.source, len(self.results(function.result))
        if isinstance(source, Call):
            lines.append(f"{'return ' if function.result else ''}{self.call(source)}")
        elif source is not None:
            whole = f"p{source}" if isinstance(source, int) else self.expression(source)
            lines.append(f"return {', '.join(f'{whole}.m{i}' for i in range(count)) if count > 1 else whole}")
        return "{\n" + "".join(f"\t{line}\n" for line in lines if line) + "}"

    def add_function(self, function: Function) -> None:
        random = self.random
        form = random.choices(["plain", "generic", "method"], [3, self.has_generics, 1])[0]
        opaque = [p for i, p in enumerate(function.parameters)
                  if form == "generic" and p.use != Use.UNNAMED and i != function.source]
        generic = random.choice(opaque) if opaque else None
        parameters = ", ".join(f"{'_' if p.use == Use.UNNAMED else p.name} {'T' if p is generic else p.type.name}"
                               for p in function.parameters)
        naming = random.choice(["", "", "r{} ", "_ "])
        results = ", ".join(naming.format(i) + of.name for i, of in enumerate(self.results(function.result)))
        head = f"{function.name}[T any]" if generic else function.name
        if generic:
            self.spellings[function.number] = f"{function.name}[{generic.type.name}]"
        if form == "method":
            self.spellings[function.number] = f"object.{function.name}"
            self.receivers.add(function.number)
            head = f"(this *Receiver) {head}"
        body = self.body(function, generic.name if generic else None)
        self.lines.append(f"//go:noinline\nfunc {head}({parameters}) ({results}) {body}")

    def printing(self, call: Call) -> str:
        code = f'put(`{{"function":{call.function.number}`)'
        if call.function.number in self.receivers:
            code += '; field("this", &[]*Receiver{&object}[0])'
        code += "".join(f'; field("{parameter.name}", &{value.name})' for parameter, value in call.named_arguments())
        if result := call.result():
            code += f'; results({result.name})' if result.type.name in self.tuples else f'; field("result", &{result.name})'
        return code + "; endLine()"

    def add_caller(self, number: int, call: Call) -> None:
        result, making = call.function.result, self.call(call)
        if result and call.use != Use.UNUSED:
            count = len(self.results(result))
            targets = ", ".join(f"result.m{i}" for i in range(count)) if count > 1 else "result"
            making = f"var result {result.name}; {targets} = {making}; {self.uses('result', result, call.use)}"
        printing = "\n\t".join(self.printing(each) for each in call.with_tail_calls())
        self.lines.append(f"//go:noinline\nfunc step{number}() {{\n\t{printing}\n\t{making}\n}}")


def write(random: Random, count: int, language: str) -> str:
    writer = Writer(random, language)
    for number in range(30):
        writer.aggregates.append(writer.new_aggregate(f"S{number}"))
    program = Program(random, writer.scalars, writer.aggregates).fill(count)
    writer.lines += [f"var {value.name} {value.type.name} = {value.literal}" for value in program.values]
    program.write(writer.add_function, writer.add_caller)
    writer.lines += [f"var {name} {of}" for of, name in writer.sinks.items()]
    steps = "".join(f"\tstep{number}()\n" for number in range(len(program.calls)))
    return "\n".join(writer.lines) + f"\nfunc main() {{\n{steps}}}\n"
