#!/usr/bin/env bash
# cprobe calls.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
# "f(1)" for a call; for its end "=2", or "=" with no value, or "!" if it did not return.
SEQUENCE='select(.function != "main") | if .event == "call" then "\(.function)(\([.fields[] | numbers] | join(",")))"
  elif .ending == "unwound" then "!" else "=\(.value // "")" end'

test_the_tree_of_fib() {
  cprobe calls -o tree -- "$FIB" 2
  sed 's/.*| //; s/0x[0-9a-f]*/P/' tree | diff - <(
    printf '%s\n' 'main(argc=2, argv=P) {' '  fib(n=2) {' '    fib(n=1) = 1;' '    fib(n=0) = 0;' '  } = 1; /* fib */' '} = 0; /* main */'
  )
  same "$(json '.depth' calls --depth 2 -- "$FIB" 5)" "0 1 1 0"
  same "$(json '[.function, .calls]' calls --summary -- "$FIB" 10)" '["main",1] ["fib",177]'
  jq -es '.[1].total > 0 and .[1].total <= .[0].total and .[1].total == .[1].self' events.json
}

test_formats() {
  cprobe calls --format chrome -o chrome -- "$FIB" 2
  same "$(jq -r '[.traceEvents[].ph] | join("")' chrome)" MBBBEBEEE
  cprobe calls --format folded -o folded -- "$FIB" 2
  same "$(cut -d' ' -f1 folded | xargs)" "main main;fib main;fib;fib"
  same "$(json "$SEQUENCE" calls --min-time 150ms -- "$FLOW" nap)" "napper(200000) ="
}

test_control_flow() {
  for program in "$FLOW" "$FLOW-O0"; do
    sequence() { json "$SEQUENCE" calls "${@:2}" -- "$program" "$1"; }
    same "$(sequence tail 'tail_[oi]*' leaf | cut -d' ' -f1-7)" "tail_outer(0) tail_inner(1) leaf(2) =3 =3 =3 tail_outer(1)"
    same "$(sequence longjmp)" "jumper(2) jumper(1) jumper(0) ! ! ! leaf(9) =10"
    same "$(sequence throw)" "catcher(2) thrower(2) thrower(1) thrower(0) ! ! ! leaf(7) =8 =5"
    same "$(<output)" 5
    same "$(sequence signal)" "signalled(30) handler() leaf(20) =21 = leaf(30) =31 =6"
    same "$(sequence clone)" "cloned(3,2) =6 cloned(3,3) =9"
    has "$(<messages)" "inlined copies hide some or all calls of hidden"
    same "$(STATUS=3 sequence exit)" "quitter(2) quitter(1) quitter(0) ! ! !"
  done
}

test_templates_of_the_standard_library_need_a_pattern() {
  same "$(json "$SEQUENCE" calls -- "$FLOW-O0" vector)" "leaf(2) =3"
  same "$(json "$SEQUENCE" calls 'vector::size' -- "$FLOW-O0" vector)" "std::vector<int, std::allocator<int> >::size() =2"
}

test_deep_recursion_threads_and_forks() {
  same "$(json 'select(.event == "return" and .function == "deep") | .value + .depth' calls -- "$FLOW" deep | tr ' ' '\n' | uniq -c | xargs)" "1001 1001"
  same "$(<output)" 1000
  same "$(json 'select(.event == "call" and .function == "leaf") | .depth' calls -- "$FLOW" threads)" "1 1 1"
  same "$(jq -s 'map(.tid) | unique | length' events.json)" 4
  same "$(json 'select(.event == "return") | .value' calls leaf -- "$FLOW" fork)" "$(seq 20 | sed 's/^/101 /' | xargs)"
  same "$(json '.function' calls leaf -x "$FLOW" -- sh -c "$FLOW fork; $FLOW fork" | wc -w)" 160
}

test_a_library_a_running_process_and_a_gap() {
  same "$(json "$SEQUENCE" calls -x "$CASES/symver/libver.so" fetch -- "$CASES/symver/prog")" "fetch(41) =43 fetch(42) =44"
  start_flow "$FLOW"
  same "$(json 'select(.event == "call") | .function' calls -p $! --count 3)" "leaf leaf leaf"
  has "$(cprobe calls --buffer-size 8 -x "$FIB" -- "$UNREAD" "$FIB" 16 2>&1)" "... gap: "
}

run_tests "$@"
