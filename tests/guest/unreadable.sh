#!/usr/bin/env bash
# What cannot be read is null, in the kernel and in probes that were added.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
PROGRAM=$CASES/unreadable/prog

test_an_existing_probe_with_a_broken_chain() {
  cprobe -x "$PROGRAM" 'follow a=chain->next->name:string word:string'
  same "$(json '[.fields[]]' trace -e probe_prog:follow -- "$PROGRAM")" '["last","one"] [null,"two"] [null,"three"]'
  cprobe -d follow
}

test_a_broken_chain_in_the_kernel() {
  same "$(json '[.fields[]]' trace 'do_sched_setscheduler a=+0(+0(\8)):s32 policy' --count 1 -- "$PROGRAM")" '[null,0]'
}

test_a_number_in_user_memory() {
  same "$(json '.fields[]' trace 'do_sched_setscheduler param->sched_priority@user' -- "$PROGRAM")" \
    "17 -5 $((0x01000011)) 0 null"
}

test_kernel_symbols_by_name() {
  same "$(json '.fields[]' trace 'vfs_read a=file->f_op->read_iter:symstr b=file->f_op->read_iter:symbol c=file->f_op:symbol' \
    --where 'a ~ "read_iter_zero*"' -- dd if=/dev/zero of=/dev/null count=1 status=none | sed 's|+0x0/0x[0-9a-f]*||')" \
    "read_iter_zero read_iter_zero zero_fops"
}

test_a_tracepoint_that_counts_time_is_one_event_a_hit() {
  cprobe trace --json -o events.json -e sched:sched_stat_runtime -- "$FIB" 25
  # Two hits may happen to have one runtime, but not most.
  jq -es 'length > 0 and all(.event != "lost") and length < 2 * (map(.fields.runtime) | unique | length)' events.json
}

test_a_modules_global_that_another_module_has_too() {
  modprobe nbd max_part=16
  modprobe loop max_part=7
  for module in loop:lo_release:loop0 nbd:nbd_release:nbd0; do
    IFS=: read -r name function device <<<"$module"
    same "$(json '.fields[]' trace -m "$name" "$function max_part" --count 1 -- sh -c ": </dev/$device")" \
      "$(<"/sys/module/$name/parameters/max_part")"
  done
  rmmod loop nbd
}

run_tests "$@"
