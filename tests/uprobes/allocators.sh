#!/usr/bin/env bash
# leaks with no specs.
# shellcheck disable=SC2016 # the dollar signs are perl's, or another shell's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

in_use() { valgrind --run-libc-freeres=no --run-cxx-freeres=no "$@" 2>&1 >/dev/null | sed -n 's/,//g; s/.*in use at exit: \(.*\) bytes in \(.*\) blocks/\1 \2/p' | grep .; }

test_each_way_to_allocate_counts_once() {
  same "$(STATUS=7 json 'select(.stack[0].function // "" | test("_forms|strdup")) | .bytes' leaks -- "$PROGRAMS/allocators" throw)" \
    "100003 128 112 110 109 108 107 106 105 104 102 101 13 8"
  same "$(jq -c '[.count, .unsure]' events.json | sort -u)" '[1,false]'
}

test_a_result_that_is_stored_outside_the_stack() {
  [[ ${ENGINE:-} == tracefs ]] && expected='[500,true]' || expected='[700,false] [500,false]'
  same "$(json 'select(.bytes) | [.bytes, .unsure]' leaks -- "$PROGRAMS/aligned" global)" "$expected"
}

test_totals_equal_valgrinds_without_debug_information() {
  command=(sed -n 's/root/x/p' /etc/passwd)
  expected=$(in_use "${command[@]}")
  mkdir nothing
  unshare -m bash -c 'mount --bind nothing /usr/lib/debug && exec "$@"' - "$CPROBE" leaks --engine bpf -o report -- "${command[@]}" >output 2>messages
  set_cost_aside
  same "$(tail -n 1 report | cut -d' ' -f1,4) $(<messages)" "$expected "
}

test_a_running_process() {
  mkfifo go
  # It ends by exit_group, so as to free nothing.
  perl -e 'open(R, ">ready"); open(F, "<go"); <F>; $kept = "x" x $ARGV[0]; syscall(231, 0)' 777777 &
  eventually test -e ready
  cprobe leaks -v -p $! --json -o events.json 2>messages &
  eventually grep -q Recording messages
  echo >go
  wait $!
  jq -se 'any(.bytes >= 777777 and .bytes < 2000000 and .stack[-1].function == "_start")' events.json
}

test_a_program_without_an_allocator() {
  cp "$PROGRAMS/shop-stripped" shop
  refuses 1 "--alloc and --free" leaks -- ./shop
}

HEAPS=$CASES/heaps
TCMALLOC=${LIBC%/*}/libtcmalloc_minimal.so.4
JEMALLOC=${LIBC%/*}/libjemalloc.so.2
MIMALLOC=${LIBC%/*}/libmimalloc.so.2

# finds_what_is_printed ARGUMENT...: leaks is sure that main() leaks just the sizes that the program prints.
finds_what_is_printed() {
  local sizes
  sizes=$(json 'select(.stack[0].function == "main") | "\(.bytes):\(.unsure)"' leaks "$@")
  # A launcher may have allocated before its exec.
  same "$sizes $(sed '/^Note: .* because an exec replaced/d' messages)" "$(sort -rn output | sed 's/$/:false/' | paste -sd ' ' | grep .) "
}

test_tcmalloc_linked_and_preloaded() {
  only_on_the_host
  private_copy "$TCMALLOC"
  finds_what_is_printed -- "$HEAPS/standard-tcmalloc"
  finds_what_is_printed -- env LD_PRELOAD="$TCMALLOC" "$HEAPS/standard"
  finds_what_is_printed -- "$HEAPS/tcmalloc"
}

test_jemallocs_own_functions() {
  private_copy "$JEMALLOC"
  finds_what_is_printed -- "$HEAPS/jemalloc"
}

test_mimallocs_own_functions_and_heaps() {
  private_copy "$MIMALLOC"
  finds_what_is_printed -- "$HEAPS/mimalloc"
}

test_a_static_program_behind_launchers() {
  only_on_the_host
  cp "$HEAPS/standard-static" prog
  finds_what_is_printed -- timeout 600 nice -n 1 sh -c 'exec ./prog'
}

test_what_an_exec_replaces_is_no_leak() {
  sizes=$(json .bytes leaks -- "$HEAPS/execs" launch)
  same "$sizes" "$(sort -rn output | xargs)"
  has "$(<messages)" "3 objects are left out, because an exec replaced"
  same "$(json .bytes leaks -- "$HEAPS/execs" end) $(<messages)" "$(<output) "
}

test_running_processes_with_different_allocators() {
  only_on_the_host
  private_copy "$JEMALLOC"
  private_copy "$MIMALLOC"
  mkfifo go-{1,2}
  LD_PRELOAD=$JEMALLOC "$HEAPS/waiting" mallocx 1 >printed-1 &
  first=$!
  LD_PRELOAD=$MIMALLOC "$HEAPS/waiting" mi_malloc 2 >printed-2 &
  second=$!
  eventually test -e ready-1 -a -e ready-2
  cprobe leaks -v -p "$first,$second" --json -o events.json 2>messages &
  eventually grep -q Recording messages
  echo >go-1
  echo >go-2
  wait $!
  same "$(jq -r 'select(.stack[0].function == "main") | "\(.bytes) \(.count) \(.unsure)"' events.json)" \
    "$(($(<printed-1) + $(<printed-2))) 2 false"
}

test_an_allocator_that_is_not_followed_is_named() {
  only_on_the_host
  cp "$HEAPS"/standard-{static,stripped} .
  same "$(json .unsure leaks -- sh -c 'cd . && ./standard-static; ./standard-stripped' | tr ' ' '\n' | sort -u)" true
  has "$(<messages)" "standard-static has an allocator of its own, which is not followed"
  has "$(<messages)" "standard-stripped is static and has no symbol malloc"
}

test_naming_the_program_itself_changes_nothing() {
  only_on_the_host
  has "$(cprobe leaks -x "$PROGRAMS/leak" -- "$PROGRAMS/leak")" "612 bytes in 9 objects never freed"
}

test_an_allocator_without_symbols_is_named() {
  only_on_the_host
  has "$(cprobe leaks -- "$HEAPS/jemalloc-stripped" 2>&1)" "jemalloc-stripped seems to have jemalloc in it"
}

test_an_allocator_that_is_loaded_later() {
  only_on_the_host
  private_copy "$MIMALLOC"
  has "$(cprobe leaks -- "$HEAPS/late" "$MIMALLOC" mi_zalloc 2>&1)" "$(realpath "$MIMALLOC") has an allocator of its own"
  finds_what_is_printed -x "$MIMALLOC" -- "$HEAPS/late" "$MIMALLOC" mi_zalloc
  # This one only passes the request on to malloc.
  same "$(json 'select(.bytes == 4321) | .unsure' leaks -- "$HEAPS/late" libstdc++.so.6 _Znwm) $(<messages)" "false "
}

test_a_live_key_that_is_allocated_again_is_counted() {
  only_on_the_host
  arguments=(-x "$HEAPS/references" --alloc 'get ptr' --free 'put ptr' -- "$HEAPS/references")
  replaced=$(json '[.event, .count, .stack[1].function]' leaks "${arguments[@]}")
  same "$replaced" "[\"replaced\",$(<output),\"main\"]"
  has "$(cprobe leaks "${arguments[@]}")" "unsure: $(<output) objects were allocated again"
}

run_tests "$@"
