#!/usr/bin/env bash
# C++ and Rust. The expected values are the constants of cart.cc and owned.rs.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
unset ENGINE
CARTS=("$PROGRAMS"/cart-{gcc,gcc-O0,clang,libc++})
RUSTS=("$PROGRAMS"/owned-{debug,release})

in_program() { json "$1" trace -x "$program" "${@:2}" -- "$program"; } # filter, arguments

test_cpp_containers() {
  for program in "${CARTS[@]}"; do
    same "$(in_program '.fields | [(.item | del(.flags) | .story |= length), .counts, .name, .tags, .price]' \
      'Cart::add *item counts other->name item->tags[1] *item->price')" \
      '[{"name":"tea","story":40,"size":[3,-4],"price":12,"discount":{"nullopt":{}},"shelf":{"first":98,"second":"top"},"tags":["hot","wet"],"codes":[5,6,7],"fixed":[5,6]},[1,2,3],"tea","wet",12]'
    same "$(jq -c '.fields.item.flags' events.json)" '[1]'
  done
  same "$(in_program .fields.counts 'Cart::add counts[2]' --where 'item->name == "tea" && len(item->tags) == 2')" 3
}

test_cpp_results_in_registers_and_in_memory() {
  for program in "${CARTS[@]}"; do
    same "$(in_program '.fields[]' 'describe%return $retval' 'boxed%return *$retval' 'tail_of%return $retval' | xargs -n 1 | sort | xargs)" '8 ea seat12'
  done
}

test_a_cpp_return_survives_an_exception_and_any_depth() {
  program=$PROGRAMS/cart-gcc
  for engine in bpf tracefs; do
    same "$(in_program '[.fields[], .stack[0].function]' --engine $engine -g 'risky%return n $retval:s32')" '[5,6,"main"]'
    same "$(in_program .fields.n --engine $engine 'deep%return n')" "$(seq 0 100 | xargs)"
  done
  has "$(cprobe -x "$program" -D risky%return 2>&1)" "aborts the program"
}

test_a_function_that_leaves_by_a_tail_call_gets_its_event() {
  program=$PROGRAMS/cart-gcc
  for engine in bpf tracefs; do
    same "$(in_program '[.fields[]]' --engine $engine 'outer%return n $retval' 'through%return n $retval')" '[1,4] [20,null]'
  done
}

test_lambdas_and_closures_are_told_apart() {
  for program in "$PROGRAMS"/cart-{gcc,clang}; do
    same "$(json 'select(.function | test("operator")) | .calls' calls --summary -- "$program" | xargs -n 1 | sort | xargs)" "1 2"
  done
  same "$(json 'select(.function | contains("main::{closure")) | .calls' calls --summary -- "$PROGRAMS/owned-debug" | xargs -n 1 | sort | xargs)" "1 1 2"
}

test_rust_strings_and_containers() {
  for program in "${RUSTS[@]}"; do
    same "$(in_program '[.fields[]]' 'borrowed s numbers numbers[1]' 'owned::owned s' 'ordered *o o.counts[1]' 'shared *boxed *counted *atomic')" \
      '["hello",[4,-5],-5] ["world"] [{"name":"tea","counts":[1,2],"pair":[-1,"x"],"note":{"Some":6}},2] [-7,"rc",9]'
  done
}

test_rust_enums_and_results() {
  for program in "${RUSTS[@]}"; do
    same "$(in_program '[.fields[]]' 'run%return at_entry(*c) $retval' 'halve%return $retval' 'shout%return $retval' 'risky%return $retval')" \
      '[{"Put":{"key":1,"value":2}},{"Some":3}] [{"Get":"x"},{"None":{}}] [{"Quit":{}},{"None":{}}] [{"Some":4}] [{"None":{}}] ["HEY"] [6]'
    has "$(cprobe calls owned::run -- "$program")" ') = Some(3);'
  done
  has "$(cprobe calls shout -- "$PROGRAMS/owned-debug")" 'shout(s="hey") = "HEY";'
  has "$(cprobe trace -x "$program" 'owned::run *c' --where 'c.Put.key == 1' -- "$program")" 'c=Put{key=1, value=2}'
}

test_results_that_share_a_tag_with_their_error() {
  for program in "$PROGRAMS"/results-{debug,release}; do
    cprobe trace -x "$program" -o events 'parse_*%return value=$retval' -- "$program" >printed
    same "$(sed 's/.* value=//' events)" "$(<printed)"
  done
}

test_lines_of_an_async_function() {
  program=$PROGRAMS/owned-debug
  same "$(in_program .fields.doubled "later:$(line_of "$ROOT/fixtures/programs/owned.rs" later awaited) doubled")" 42
}

test_a_rust_box_is_still_added_as_its_address() {
  has "$(cprobe -x "$PROGRAMS/owned-debug" -D 'shared *boxed')" ':x64'
}

test_an_allocation_that_is_returned_through_a_parameter() {
  program=$PROGRAMS/aligned
  cp "$LIBC" .
  leaks=(leaks -x ./libc.so.6 --free 'free ptr=mem')
  same "$(json 'select(.bytes >= 500 and .bytes <= 900) | [.bytes, .stack[0].function]' "${leaks[@]}" \
    --alloc 'posix_memalign%return ptr=at_return(*memptr) size' -- env LD_LIBRARY_PATH=. "$program")" '[500,"leaker"]'
  has "$(cprobe "${leaks[@]}" --alloc 'posix_memalign%return ptr=*memptr size' -- true 2>&1)" "*memptr is read when the function is entered"
}

run_tests "$@"
