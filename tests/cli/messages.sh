#!/usr/bin/env bash
# Ordinary input is taken, and a refusal or an omission names its true cause.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
FOLDED=$CASES/folded/prog

test_filters_take_the_punctuation_of_names() {
  names() { cprobe -x "$CASES/punctuation/prog" -F "$1" | paste -sd ' '; }
  same "$(names '*operator()*')" 'Flags::operator()'
  same "$(names 'net/http.(*conn).*')" 'net/http.(*conn).serve'
  same "$(names '*operator&& | *operator!')" 'Flags::operator! Flags::operator&&'
  same "$(names 'both<int, long>*')" 'both<int, long>'
  same "$(names '(anonymous namespace)::*')" '(anonymous namespace)::hidden'
  same "$(names '(main|net*)&!(*serve)')" 'main net/http.(*Server).Listen'
}

test_a_path_may_have_a_plus() {
  mkdir c++
  cp "$ROOT/fixtures/programs/fib.c" c++/fib.c
  gcc -g -o fib c++/fib.c
  definition=$(cprobe -x ./fib -D c++/fib.c:8)
  has "$definition" "p:probe_fib/fib $PWD/fib:0x"
  same "$definition" "$(cprobe -x ./fib -D fib.c:8)"
}

test_matching_lines_without_code_are_named() {
  has "$(cprobe -x "$FOLDED" -D 'pick;*sink*' 2>&1)" "1 of 2 lines that match pick;*sink* has no code, and so no probe: pick:5."
  refuses 1 "only 1 without: pick:5" -x "$FOLDED" -D 'pick;*never*'
}

test_a_function_without_code_is_not_suggested() {
  said=$(exits 1 -x "$FOLDED" -D vanished_one 2>&1)
  has "$said" "left no code"
  lacks "$said" vanished_two
}

test_shared_code_names_the_other_function() {
  has "$(cprobe -x "$FOLDED" -D twin_b 2>&1)" "twin_b shares its code with the identical twin_a"
  has "$(cprobe -x "$FOLDED" -D twin_a:2 2>&1)" "twin_a shares its code with the identical twin_b"
}

test_every_numbered_line_takes_a_probe() {
  for function in locked pick main; do
    cprobe -x "$FOLDED" -L $function --json | jq -r 'select(.probeable) | "\(.function):\(.offset)"'
  done >probes
  (($(wc -l <probes) > 10))
  cprobe check probes -x "$FOLDED"
}

test_a_source_that_is_not_the_compiled_one() {
  printf '\n\n\nint main(void)\n{\n\treturn 0;\n}\n' >short.c
  gcc -g -o short short.c
  : >short.c
  refuses 1 "short.c is empty" -x ./short -L main
  echo '/* one line */' >short.c
  refuses 1 "has no line 4" -x ./short -L main
}

test_scopes_past_the_limit_are_not_called_damage() {
  {
    echo 'void f(void) {'
    seq -f '{ volatile int v%g = 1;' 1100
    printf '}%.0s' {0..1100}
    echo 'int main(void) { f(); }'
  } >deep.c
  gcc -g -o deep deep.c
  refuses 1 "nest deeper than cprobe's limit of 1024" -x ./deep -D f
}

test_a_missing_disassembler_is_named() {
  : >libcapstone.so.4
  for spec in 'fib n' fib:4; do
    LD_LIBRARY_PATH=$PWD refuses 1 "needs the capstone library" -x "$PROGRAMS/fib" -D "$spec"
  done
}

test_a_blank_in_an_expression_asks_for_brackets() {
  refuses 1 "a blank ends an argument" -x "$PROGRAMS/steps" -D 'classify limit + 1'
}

test_an_empty_condition_is_refused() {
  refuses 2 "--where needs a condition" trace -x "$PROGRAMS/steps" classify --where '' -- true
}

run_tests "$@"
