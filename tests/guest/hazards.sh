#!/usr/bin/env bash
# Hazards whose tests could hang a machine, or that need probes outside one run.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
DEMANDING=$CASES/demanding/prog
MISPLACED=$CASES/misplaced/prog

offset_of() { nm "$MISPLACED" | awk -v name="$1" '$3 == name { print "0x" $1 }'; }

test_a_file_that_the_program_itself_serves_is_not_waited_for() {
  exits 3 calls --engine bpf -o tree step_supply -- "$DEMANDING" fuse >output
  same "$(<output)" "fuse s supplied"
  has "$(<tree)" 'step_supply(page=?);'
}

test_a_container_gets_the_engine_that_does_not_wait() {
  [[ $KERNEL != 5.10 ]] || skip "this kernel's BPF reads only resident pages, so tracefs stays the default"
  ends_with 3 unshare --pid --fork --mount-proc "$CPROBE" trace -o events -x "$DEMANDING" 'step_supply page:string' -- "$DEMANDING" userfaultfd
  has "$(<events)" 'page_string=?'
}

test_an_existing_probe_inside_an_instruction_is_refused() {
  echo "p:other/bad $MISPLACED:$(offset_of inside)" >>$T/uprobe_events
  refuses 1 "in the middle of an instruction" trace -e other:bad -- "$MISPLACED"
  cprobe -q -d other:bad
}

test_an_added_probe_keeps_the_red_zone() {
  cprobe -x "$MISPLACED" "g:e=$(offset_of long_nop)"
  same "$(recorded g "$MISPLACED" | xargs)" "e e e"
  same "$(<output)" "$("$MISPLACED")"
  cprobe -q -d g:e
}

test_the_whole_system_gets_no_probes_in_a_library() {
  program=$CASES/exits/prog_clang
  same "$(json .fields.result trace -a -x "$program" 'to_library_if%return result=$retval' -- sh -c "$program; cat $T/uprobe_events")" '-1 null'
  lacks "$(<output)" libexits
  has "$(<messages)" "only with -p or a command"
}

run_tests "$@"
