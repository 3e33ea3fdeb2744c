#!/usr/bin/env bash
# On arm64 a library's thread-local variables are behind TLS descriptors, and have no location in the DWARF.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

# The second thread's are compared, as the kernel may not know the first one's thread pointer yet.
test_thread_locals_of_a_library() {
  for library in "$CASES"/descriptors/{near,far}-arm64.so; do
    recorded=$(json '[.fields[]]' trace --engine bpf -x "$library" 'show exported own' -- "$CASES/descriptors/prog-arm64" "$library")
    same "${recorded#* }" "$(tail -n 1 output)"
  done
}

test_a_watchpoint_traps_before_the_write() {
  program=$CASES/objects/watched-arm64
  [[ $KERNEL != 6.1-arm64 ]] || { refuses 1 "needs Linux 6.6" watch conn.limit -- "$program" plain && return; }
  shown=$(json '"\(.stack[0].function) \(.stack[0].line) \(.old) \(.new)"' watch conn.limit -- "$program" plain)
  same "$shown" "$(sed 's/[^ ]*$/null/' output | paste -sd ' ')"
}

test_an_object_is_followed() {
  program=$CASES/objects/followed-arm64
  shown=$(json '"2 \(.function) \(.fields.stage)"' follow -x "$program" 'submit job' --where 'job->id == 2' --until finish \
    --show 'job->stage' -- "$program")
  same "$shown" "$(grep '^2 ' output | paste -sd ' ')"
}

test_the_static_build_needs_no_other_file() {
  mkdir -p bare/{proc,sys,run}
  if [[ $CPROBE == "$ROOT"/* ]]; then cp "${CPROBE%/*}/static/cprobe" bare; else cp "$CPROBE" bare/cprobe; fi
  cp "$PROGRAMS/arm64" bare
  # shellcheck disable=SC2016 # for the inner shell
  has "$(unshare -m sh -c 'mount --rbind /proc bare/proc && mount --rbind /sys bare/sys &&
    chroot bare /cprobe trace -x /arm64 "negative%return \$retval" -- /arm64')" "retval=-7"
  (($(stat -c %s bare/cprobe) < 15000000))
}

run_tests "$@"
