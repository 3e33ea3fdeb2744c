#!/usr/bin/env bash
# leaks with no specs.
# shellcheck disable=SC2016 # the dollar signs are perl's, or another shell's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

in_use() { valgrind --run-libc-freeres=no --run-cxx-freeres=no "$@" 2>&1 >/dev/null | sed -n 's/,//g; s/.*in use at exit: \(.*\) bytes in \(.*\) blocks/\1 \2/p' | grep .; }

test_each_way_to_allocate_counts_once() {
  # Only BPF can read what posix_memalign gives, and the report says so otherwise.
  [[ ${ENGINE:-} == tracefs ]] && aligned='' unsure=true || aligned='105 ' unsure=false
  same "$(STATUS=7 json 'select(.stack[0].function // "" | test("_forms|strdup")) | .bytes' leaks -- "$PROGRAMS/allocators" throw)" \
    "100003 128 112 110 109 108 107 106 ${aligned}104 102 101 13 8"
  same "$(jq -c '[.count, .unsure]' events.json | sort -u)" "[1,$unsure]"
}

test_totals_equal_valgrinds_without_debug_information() {
  command=(sed -n 's/root/x/p' /etc/passwd)
  expected=$(in_use "${command[@]}")
  mkdir nothing
  unshare -m bash -c 'mount --bind nothing /usr/lib/debug && exec "$@"' - "$CPROBE" leaks --engine bpf -o report -- "${command[@]}" >output 2>messages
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

run_tests "$@"
