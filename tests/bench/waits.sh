#!/usr/bin/env bash
# What slow costs a server that handles about 10,000 calls a second, when it chooses none of them.
# slow probes the scheduler, so it runs only in a guest. That guest's clock counts instructions, since
# an emulator's own cost for a trap would swamp everything else. On the host, calls shows what the
# traps of the entry and exit probes cost on real hardware.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
mountpoint -q /sys/kernel/tracing || mount -t tracefs nodev /sys/kernel/tracing
cp "$CASES/slow/server" .
# A count of instructions does not vary from run to run.
if [[ -n ${KERNEL:-} ]]; then ROUNDS=1; else ROUNDS=5; fi
mkfifo asked answered
# A tool reads its symbols when the first stacks arrive, so the measurement begins after that.
printf '%s\n' '#!/bin/sh' 'sleep 2; echo >asked; read -r _ <answered; sleep 1; echo >asked; head -n 1 answered >rate' >measure
chmod +x measure

ours() { # command
  "$CPROBE" "$1" -p "$server" handle_request --where '$duration > 10s' -- ./measure >out 2>err
  answered 'where rejected all [0-9]{3}' cprobe
}

# This has neither the wakers, nor the running stacks, nor a way to drop the fast calls.
# bpftrace's -c would keep the uprobes to that command, so the measurement runs beside it.
theirs() {
  "${BPFTRACE[@]}" -B line -p "$server" -e "uprobe:$PWD/server:handle_request { @start[tid] = nsecs }
    uretprobe:$PWD/server:handle_request /@start[tid]/ { @calls = count(); delete(@start[tid]) }
    tracepoint:sched:sched_switch /@start[tid]/ { @waits[kstack, ustack] = count() }" >out 2>err &
  eventually grep -q Attaching out
  ./measure
  kill $!
  wait $!
  answered '^@calls: [0-9]{3}' bpftrace
}

# loss COMMAND...: sets RATE to the usual throughput. LOSS gets the median share that is lost for
# each second of the server's own CPU time, and in brackets the share that is lost in all.
loss() {
  local losses=() own_losses=() round own_rate during own_during
  for ((round = 0; round < ROUNDS; round++)); do
    ./measure
    read -r RATE own_rate <rate
    "$@"
    read -r during own_during <rate
    losses[round]=$(ratio $((100 * (RATE - during))) "$RATE")
    own_losses[round]=$(ratio $((100 * (own_rate - own_during))) "$own_rate")
  done
  LOSS="$(median "${own_losses[@]}")% ($(median "${losses[@]}")%)"
}

row() { # label, every how many calls one waits, command
  ./server "$2" <>asked 1<>answered &
  server=$!
  loss ours "$3"
  printf '| %s | %s | %s |' "$1" "$RATE" "$LOSS"
  LOSS=''
  [[ $3 != slow ]] || loss theirs
  echo " $LOSS |"
  kill "$server"
  wait "$server" || true
}

printf '\nThroughput lost in Linux %s%s\n\n| Work | Calls a second | cprobe | bpftrace |\n|---|--:|--:|--:|\n' "$(uname -r)" "${KERNEL:+, on one CPU at one instruction a nanosecond}"
if [[ -n ${KERNEL:-} ]]; then
  mount -t tmpfs none /usr/lib/debug/boot
  mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug
  row '`slow`, no call waits' 0 slow
  row '`slow`, one call in ten waits' 10 slow
else
  row '`calls`, for the entry and exit probes alone' 0 calls
fi
