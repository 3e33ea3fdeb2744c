#!/usr/bin/env bash
# What recording costs a program built here, on this machine's kernel. Needs root, and its own mount namespace.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
mountpoint -q /sys/kernel/tracing || mount -t tracefs nodev /sys/kernel/tracing
TIMES=200000

cat >cost.c <<'SOURCE'
#include <stdlib.h>
#include <unistd.h>
void *volatile kept;
__attribute__((noinline)) int hit(int n) { return n & 1; }
int main(int count, char **words)
{
    if (*words[1] == 'w' && read(0, &count, 1) < 0)
        return 1;
    for (int n = atoi(words[2]); n > 0; n--)
        *words[1] == 'h' ? (void)hit(n) : free(kept = malloc(n % 100 + 1));
    kept = malloc(4321);
}
SOURCE
gcc -g -O0 -fcf-protection -o bench_hit cost.c
# So that no other process meets the probes.
mkdir lib
cp "$LIBC" lib
gcc -g -O1 -o bench_pairs cost.c -Wl,-rpath,"$PWD/lib"

hits() {
  local ours theirs
  has "$(objdump -d bench_hit | grep -A 2 '<hit>:' | paste -s)" endbr64
  our_hits() { "$CPROBE" trace -x ./bench_hit hit --by "\$pid" -- ./bench_hit h "$1"; }
  their_hits() { bpftrace -e 'uprobe:./bench_hit:hit { @[pid] = count() }' -c "./bench_hit h $1"; }
  in_turns "^ *$TIMES " our_hits $TIMES -- ": $TIMES$" their_hits $TIMES
  ours=$OURS theirs=$THEIRS
  cost_row "200,000 hits at \`endbr64; push\`, start-up included" bpftrace
  in_turns '^ *1 ' our_hits 1 -- ': 1$' their_hits 1
  OURS=$(difference "$ours" "$OURS") THEIRS=$(difference "$theirs" "$THEIRS")
  cost_row "The same, less start-up" bpftrace
}

spans() {
  local copies="./bench_dd if=/dev/zero of=/dev/null bs=3 count=$TIMES"
  cp /usr/bin/dd bench_dd
  # shellcheck disable=SC2086
  LD_LIBRARY_PATH=$PWD/lib TIMER=own_milliseconds in_turns "^ *$TIMES +span" \
    "$CPROBE" span -x lib/libc.so.6 --from 'read key=%si' --to 'write key=%si' --hist "\$duration" -- $copies \
    -- "^@spans: $TIMES$" bpftrace_span "uprobe:$PWD/lib/libc.so.6:"{read,write} arg1 arg1 "$copies"
  cost_row "200,000 spans from \`read\` to \`write\`, in the target's own time" bpftrace
}

heaptrack_leaks() {
  heaptrack -o heap ./bench_pairs p $TIMES
  heaptrack_print heap.*
}

# attached_megabytes COUNT: the peak memory of `leaks -p` on a process that starts its work once the probes are on.
attached_megabytes() {
  rm -f go err
  mkfifo go
  ./bench_pairs w "$1" <>go &
  eventually test /proc/$!/exe -ef bench_pairs
  /usr/bin/time -o usage -f %M "$CPROBE" leaks -v --max-overhead off -p $! >out 2>err &
  eventually grep -qs Recording err
  echo >go
  wait
  answered '^4321 bytes in 1 object never' cprobe
  echo $(($(tail -n 1 usage) / 1024))
}

pairs() {
  local leaks=("$CPROBE" leaks -- ./bench_pairs p)
  local unprivileged=(setpriv --reuid=65534 --regid=65534 --clear-groups ./bench_cprobe leaks -- ./bench_pairs p)
  cp "$CPROBE" bench_cprobe
  chmod 755 .
  in_turns '^4321 bytes in 1 object never' "${leaks[@]}" $TIMES -- 'leaked: 4.32K' heaptrack_leaks
  cost_row "\`leaks\` on 200,000 pairs" heaptrack
  in_turns '^4321 bytes in 1 object never' "$CPROBE" leaks --engine in-process -- ./bench_pairs p $TIMES -- 'leaked: 4.32K' heaptrack_leaks
  cost_row "The same, in-process" heaptrack
  in_turns '^4321 bytes in 1 object never' "${unprivileged[@]}" $TIMES -- 'leaked: 4.32K' heaptrack_leaks
  cost_row "The same, without root" heaptrack
  FLAT="Without root: $(peak_megabytes "${unprivileged[@]}" $TIMES) MB, and $(peak_megabytes "${unprivileged[@]}" $((10 * TIMES))) MB. "
  FLAT+="\`leaks\`: $(peak_megabytes "${leaks[@]}" $TIMES) MB, and $(peak_megabytes "${leaks[@]}" $((10 * TIMES))) MB. "
  FLAT+="\`leaks -p\`: $(attached_megabytes $TIMES) MB, and $(attached_megabytes $((10 * TIMES))) MB. "
  FLAT+="heaptrack: $(peak_megabytes heaptrack -o heap ./bench_pairs p $TIMES) MB"
}

cost_head "Cost in a program"
hits
spans
pairs
table=("$CPROBE" trace -x ./bench_hit hit --by 'n % 100' --hist n -- ./bench_hit h)
printf '\nPeak memory, and at ten times the events. %s. A table: %s MB, and %s MB.\n' "$FLAT" \
  "$(peak_megabytes "${table[@]}" $TIMES)" "$(peak_megabytes "${table[@]}" $((10 * TIMES)))"
