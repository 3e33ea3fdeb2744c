#!/usr/bin/env bash
# Definitions made on this machine for arm64, proved in an arm64 guest.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
VMLINUX=$KERNELS/$KERNEL/vmlinux

test_definitions_work_in_the_guest() {
  line=$(line_of "$KERNELS/${KERNEL%-arm64}/source/fs/read_write.c" vfs_read 'add_rchar(')
  cprobe -k "$VMLINUX" -D "vfs_read:$line read=ret first=init_task.comm:string" -D 'vfs_read count' -D "vfs_read%return got=\$retval:s64" >kprobes
  "$ROOT/tests/sampled-definitions" "$VMLINUX" 100 >sampled
  (($(wc -l <sampled) > 200))
  for build in arm64 arm64-O0; do
    cprobe -x "$PROGRAMS/$build" -D "${build/-/_}:stack=on_stack g h i" -D "${build/-/_}:packed=packed t->wide t->after" \
      -D "${build/-/_}:global=counting:4 calls" -D "${build/-/_}:result=negative%return r=\$retval:s32"
  done >uprobes
  cat >job <<'JOB'
cd /sys/kernel/tracing || exit
while read -r line; do echo "$line" >>kprobe_events || echo "refused: $line"; done <"$1/sampled"
echo "accepted $(wc -l <kprobe_events)"
cat "$1/kprobes" >>kprobe_events
cat "$1/uprobes" >>uprobe_events
for group in probe arm64 arm64_O0; do echo 1 >events/$group/enable; done
dd if=/dev/zero of=/dev/null bs=7777 count=3
"$2/arm64"
"$2/arm64-O0"
echo 0 >tracing_on # or cat would read of its own reads for ever
cat trace
JOB
  GUEST_FOLDERS=$PWD "$ROOT/fixtures/boot" "$KERNEL" bash "$PWD/job" "$PWD" "$PROGRAMS" >console
  same "$(matching '^refused' console)" ""
  has "$(<console)" "accepted $(wc -l <sampled)"
  has "$(<console)" 'read=7777 first="swapper/0"'
  same "$(grep -c 'vfs_read: .* count=7777$' console) $(grep -c 'vfs_read__return: .* got=7777$' console)" "3 3"
  for values in 'g=7 h=8 i=-9' 'wide=1000000007 after=-9' 'calls=42' 'r=-7'; do
    same "$values: $(grep -c -- "$values" console)" "$values: 2"
  done
}

test_a_function_that_is_padded_for_ftrace_has_one_entry() {
  same "$(cprobe -k "$VMLINUX" -D vfs_read)" "p:probe/vfs_read vfs_read+0"
}

run_tests "$@"
