#!/usr/bin/env bash
# The right value, and one hit for each execution, on every build.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

test_values_on_every_build() {
  for program in $(builds values); do
    echo "$program"
    same "$(json '.fields[]' trace -x "$program" 'in_registers p.x p.y' 'on_stack g h i' 'realigned:3 v=slot' \
      'counting:4 v=calls' 'shadows:2 v=shadow' 'shadows:6 v=shadow' 'shadows:8 v=shadow' 'opens_with_loop v=n' \
      -- "$program")" "-3 -4 7 8 -9 101 41 42 1 11 12 3"
  done
}

test_parameters_are_read_once_they_have_arrived() {
  for program in $(builds prologues); do
    same "$program: $(json '.fields[]' trace -x "$program" 'aligned n m' 'by_value t.first' 'crowded o.whole' 'merged o.tail' \
      'stored o.tail' 'after_others o.tail' 'varying level' "two%return \$retval.second" "three%return \$retval.third" -- "$program")" "$program: 3 4 5 -2 -1 -9 -8 6 7 8"
  done
}

test_a_result_that_was_dropped_is_not_shown() {
  for program in "$PROGRAMS"/optimizer-*; do
    same "$(json 'select(.event == "return") | [.function, .value, .ending]' calls '*heeded' away -- "$program")" \
      '["unheeded",null,"returned"] ["heeded",10,"returned"] ["away",null,"tail call"]'
  done
}

test_a_parameter_at_the_entry_is_what_was_passed() {
  for program in "$PROGRAMS"/optimizer-*; do
    same "$(json '.fields[]' trace -x "$program" 'flagged flags' -- "$program")" 1
  done
}

test_rust_lines_and_trait_methods() {
  same "$(json '.fields[]' trace -x "$PROGRAMS/shapes" 'shapes.rs:8 side' 'Square::area self.__0' -- "$PROGRAMS/shapes")" "1 2 3 3"
  same "$(json .function calls --summary -- "$PROGRAMS/shapes")" "main shapes::main <shapes::Square as shapes::Area>::area"
}

test_values_beyond_the_kernel() {
  same "$(json .fields trace -x "$CASES/optimized/prog" 'derived plus triple' -- "$CASES/optimized/prog")" '{"plus":50,"triple":126}'
  same "$(json .fields trace -x "$CASES/types/prog" 'look r->neg r->grid[1]' -- "$CASES/types/prog")" '{"neg":-3,"grid":[10,11,12,13]}'
  program=$PROGRAMS/values/gcc-O2
  cprobe trace -x "$program" 'packed t->huge wire.port wire.hops rows[1]' 'readings r->ratio r->next->weight r->colour r->next->note:string' \
    "next_of%return \$retval->colour" "negative%return n r=\$retval" -- "$program" | sed 's/.*: //' >shown
  diff - shown <<'EXPECTED'
huge=1234567890123456789 port=80 hops=-2 rows="def"
ratio=1.5 weight=-2.5 colour=BLUE note="a\x1b[31m\"b\"\n\xff"
ratio=? weight=? colour=? note=?
ratio=? weight=? colour=? note=?
n=7 r=-7
colour=RED
EXPECTED
  same "$(json '.fields | [.colour, .note[:6]]' trace -x "$program" 'readings r->colour r->next->note:string' -- "$program")" \
    '[6,"a\u001b[31m"] [null,null] [null,null]'
}

test_a_filter_takes_enumerators() {
  program=$PROGRAMS/values/gcc-O2
  same "$(json '.fields[]' trace -x "$program" 'readings c=r->colour' --where 'c == BLUE' -- "$program")" 6
  same "$(json '.fields[]' trace -x "$program" "next_of%return c=\$retval->colour" --where 'c==RED' -- "$program")" -1
  same "$(json '.fields[]' trace -x "$program" "next_of%return c=\$retval->colour" --where 'c != RED' -- "$program")" ""
}

test_a_name_means_what_it_does_in_the_source() {
  for program in "$PROGRAMS"/scopes-*; do
    same "$(json '.fields[]' trace -x "$program" 'b::get v a::v' 'plain v' 'Y::get n X::n' 'Member::get k' \
      'names list:string[2] after' -- "$program")" '2 1 3 20 10 6 ["one","two"] 7'
    same "$(json '.fields[]' trace -x "$program" 'Heir::get n ::n' 'Constant::get k' 'imports:3 v' "pack \$params" \
      'Leaf::~Leaf z' 'Both::get Left::m this->Right::m' -- "$program")" '20 30 44 1 7 8 9 50 1 2'
    refuses 1 "ambiguous" -x "$program" -D 'Both::get m'
    refuses 1 "ambiguous" -x "$program" -D 'plain shared'
  done
}

test_each_line_fires_once_each_time_it_begins() {
  grep -no 'runs [0-9]\+' "$ROOT/fixtures/programs/lines.c" | sed 's/runs //' >counts
  for program in $(builds lines); do
    echo "$program"
    # clang merges the cases into one call, and unrolls line 18 in a way that its line table hides.
    [[ $program == */clang-O[23]* ]] && unknown='^(18|4[3-7]):' || unknown='^$'
    grep -Ev "$unknown" counts >expected
    sed 's/\(.*\):.*/g:L\1=lines.c:\1/' expected >specs
    json '.event[3:]' trace -x "$program" --file specs -- "$program" | tr ' ' '\n' | sort -n | uniq -c |
      awk '{ print $2 ":" $1 }' | diff - expected
  done
}

test_inlined_calls_at_one_address_are_a_hit_each() {
  program=$CASES/folded/prog
  same "$(json '.fields[]' trace -x "$program" 'tock state.level' -- "$program")" "-2 -2"
  same "$(json '.fields.n' trace -x "$program" 'tock n' -- "$program")" "1 2"
  has "$(cprobe -x "$program" -D tock 2>&1)" "one hit for both"
}

test_a_site_that_cannot_be_probed_moves() {
  program=$PROGRAMS/values/gcc-O2
  has "$(objdump -d --disassemble=locked "$program" | grep -A 1 '<locked>:' | tail -n 1)" $'\tlock '
  same "$(json '.fields | keys[]' trace -x "$program" 'locked counter' -- "$program")" counter
  refuses 1 "lock or segment prefix" -x "$program" -D 'locked *counter'
}

run_tests "$@"
