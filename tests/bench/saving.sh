#!/usr/bin/env bash
# What --save, --last and report cost, on this machine's kernel. Needs root, and its own mount namespace.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
mountpoint -q /sys/kernel/tracing || mount -t tracefs nodev /sys/kernel/tracing
cp "$PROGRAMS/fib" bench_fib
TRACE=("$CPROBE" trace -x ./bench_fib 'fib n' "fib%return \$retval")
# The events of fib(N): a call and a return for each of its 2 * fib(N + 1) - 1 calls.
declare -A EVENTS=([20]=43782 [25]=485570)

printed() { "${TRACE[@]}" -o events.txt -- ./bench_fib "$1"; }
saved() { "${TRACE[@]}" --save run.db -- ./bench_fib "$1"; }
count_saved() { sqlite3 run.db "select count(*) from events where event like 'probe_%'"; }

speed() {
  in_turns '^75025$' saved 25 -- '^75025$' printed 25
  same "$(count_saved) $(grep -c probe_ events.txt)" "${EVENTS[25]} ${EVENTS[25]}"
  cost_head "Saving keeps up with printing"
  cost_row "\`trace --save\` of fib(25), ${EVENTS[25]} events, none lost, $(($(stat -c %s run.db) >> 20)) MB" \
    "printing them, $(($(stat -c %s events.txt) >> 20)) MB"
}

memory() {
  local n saving=() reporting=() last=()
  for n in 20 25; do
    saving+=("$(peak_megabytes "${TRACE[@]}" --save run.db -- ./bench_fib $n)")
    reporting+=("$(peak_megabytes "$CPROBE" report run.db -o events.txt)")
    same "$(grep -c probe_ events.txt)" "${EVENTS[$n]}"
    last+=("$(peak_megabytes "${TRACE[@]}" --last 200 -o last.txt -- ./bench_fib $n)")
    same "$(grep -c probe_ last.txt)" 200
  done
  printf '\nMemory stays flat\n\n| Work | Peak MB at %s events | At %s |\n|---|--:|--:|\n' "${EVENTS[20]}" "${EVENTS[25]}"
  printf '| %s | %s | %s |\n' "\`trace --save\`" "${saving[@]}" "\`report\`" "${reporting[@]}" "\`trace --last 200\`" "${last[@]}"
}

speed
memory
