#!/usr/bin/env bash
# With 128 possible CPUs, BPF's return hooks on 6.12 would take several times the guest's memory.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

kibibytes_of() { sed -n "s/^$1: *\([0-9]*\) kB/\1/p" "$2"; }
oom_kills() { sed -n 's/^oom_kill //p' /proc/vmstat; }

# hooked ARGUMENT...: records a process that reads /proc/meminfo, and then tries to ignore SIGKILL.
hooked() {
  local line before target kills
  same "$(</sys/devices/system/cpu/possible)" 0-127
  mkfifo go said
  perl -e 'open(M, "/proc/meminfo"); open(O, ">meminfo"); $action = pack("Q4", 1); open(G, "go"); sysread(G, $_, 1);
    sysread(M, $_, 9999); syswrite(O, $_); syscall(13, 9, $action, 0, 8); kill(9, $$)' &
  target=$!
  disown
  exec 4>go
  before=$(kibibytes_of VmallocUsed /proc/meminfo) kills=$(oom_kills)
  "$CPROBE" "$@" -v --btf --json -o events.json -p $target --max-overhead off 2>said 4>&- &
  # Polling would take long under these hooks.
  while read -r line; do
    echo "$line"
    [[ $line != "Recording with "* ]] || exec 4>&-
  done <said >messages
  exec 4>&-
  wait $! || fail "$(<messages)"
  same "$(oom_kills)" "$kills"
  taken=$((($(kibibytes_of VmallocUsed meminfo) - before) / 1024))
  estimate=$(grep -oP '\d+(?=\.\d for function hooks)' messages)
  ((taken > 0 && taken <= estimate && estimate < 100)) || fail "the hooks took $taken MiB: $(<messages)"
  lacks "$(<messages)" lost
}

test_why_works_within_the_budget() {
  hooked why EINVAL
  same "$(jq -r 'select(.event != "killed") | "\(.syscall) \(.function) \(.stack[1].function)"' events.json)" "rt_sigaction do_sigaction __x64_sys_rt_sigaction"
}

test_graph_values_works_within_the_budget() {
  hooked graph --values __x64_sys_rt_sigaction
  same "$(jq -r 'select(.function == "do_sigaction") | "\(.event) \(.depth) \(.value // .fields.sig)"' events.json | xargs)" "call 1 9 return 1 -22"
}

test_the_whole_system_is_refused_with_the_figure() {
  said=$(exits 1 why --btf -a -- touch started 2>&1)
  [[ $said =~ "The function hooks would take "[0-9]{4}\.[0-9]" MiB" ]] || fail "$said"
  has "$said" "the 128 CPUs"
  [[ ! -e started ]]
}

run_tests "$@"
