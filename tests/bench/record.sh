#!/usr/bin/env bash
# Recording programs built here, on this machine's kernel. Needs root, and its own mount namespace.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
mountpoint -q /sys/kernel/tracing || mount -t tracefs nodev /sys/kernel/tracing
trap '"$CPROBE" -q -d "probe_bench*:*" || true; rm -rf "$WORK"' EXIT
ulimit -n "$(ulimit -Hn)"
cp "$PROGRAMS/fib" bench_fib

perf_events() {
  perf record -q --no-buildid -m 64M -e 'probe_bench_fib:*' -- ./bench_fib 25
  perf script >perf.txt
}

events() {
  local trace=("$CPROBE" trace -x ./bench_fib 'fib n' "fib%return \$retval" -o events.txt -- ./bench_fib) our_times=() their_times=() round
  perf probe -q -x ./bench_fib -a 'fib n' -a "fib%return \$retval"
  for round in 0 1 2; do
    our_times[round]=$(milliseconds "${trace[@]}" 25)
    same "$(grep -c probe_ events.txt)" 485570
    their_times[round]=$(milliseconds perf_events)
  done
  cprobe -q -d 'probe_bench_fib:*'
  echo "fib(25), 485570 events to a file: cprobe $(median "${our_times[@]}") ms, none lost;" \
    "perf record and script $(median "${their_times[@]}") ms, $(wc -l <perf.txt) printed"
  echo "Peak memory: $(peak_megabytes "${trace[@]}" 25) MB; at fib(30) $(peak_megabytes "${trace[@]}" 30) MB," \
    "with $(grep -c probe_ events.txt) of 5385074 events printed"
}

generate() { # functions
  {
    seq "$1" | awk '{ print "int f" $1 "(int n) { return n + " $1 "; }" }'
    echo 'int main(void) { int n = 0;'
    seq "$1" | awk '{ print "n = f" $1 "(n);" }'
    echo 'return 0; }'
  } | gcc -g -O0 -x c - -o "bench_$1"
}

perf_recipe() {
  perf probe -q -x ./bench_1000 --max-probes=100000 -f -a 'f*' -a 'f*%return'
  perf record -q --no-buildid -e 'probe_bench_1000:*' -- ./bench_1000
  perf probe -q -d 'probe_bench_1000:*'
}

calls_of() {
  local times=() round
  for round in 0 1 2; do times[round]=$(milliseconds "$CPROBE" calls -- "./bench_$1"); done
  answered "f$1\\(n=" cprobe
  median "${times[@]}"
}

uftrace_of() {
  milliseconds uftrace live -P . -a --no-libcall "$@"
  answered 'f(ib|1000)\(' uftrace
}

calls() {
  generate 1000 && generate 10000
  small=$(calls_of 1000) large=$(calls_of 10000) theirs=$(milliseconds perf_recipe)
  (($(stat -c %s perf.data) > 100000)) || fail "perf recorded nothing"
  echo "calls on 1000 functions: cprobe $small ms; perf's recipe $theirs ms, $(ratio "$theirs" "$small")x; uftrace $(uftrace_of ./bench_1000) ms"
  echo "calls on 10000 functions: cprobe $large ms, $(ratio "$large" "$small") times as long; uftrace $(uftrace_of ./bench_10000) ms"
  ours=$(milliseconds "$CPROBE" calls -- ./bench_fib 25)
  echo "Cost of a call, from fib(25): cprobe $(ratio "$ours" 242.785) us; uftrace $(ratio "$(uftrace_of ./bench_fib 25)" 242.785) us"
}

uftrace_summary() {
  uftrace record -P . --no-libcall "$@"
  uftrace report
}

in_process() {
  cost_head "The in-process engine"
  in_turns '^ *635621 .* fib' "$CPROBE" calls --engine in-process --summary -- ./bench_fib 27 -- ' 635621 +fib' uftrace_summary ./bench_fib 27
  cost_row "\`calls --summary\` on fib(27)" "uftrace's record and report"
  in_turns 'f10000\(n=' "$CPROBE" calls --engine in-process -- ./bench_10000 -- 'f10000\(' uftrace live -P . -a --no-libcall ./bench_10000
  cost_row "\`calls\` on 10,000 functions" uftrace
}

compare_recordings() {
  local LEAST_ROUNDS=3
  generate 1000 && generate 10000
  against_baseline 'trace of fib(25)' 'n=25' trace -x ./bench_fib 'fib n' "fib%return \$retval" -- ./bench_fib 25
  against_baseline 'calls on 1000 functions' 'f1000\(n=' calls -- ./bench_1000
  against_baseline 'calls on 10000 functions' 'f10000\(n=' calls -- ./bench_10000
  against_baseline 'calls of fib(25)' 'fib\(n=25' calls -- ./bench_fib 25
}

echo
if is_comparing; then
  compare_recordings
else
  events
  calls
  in_process
fi
