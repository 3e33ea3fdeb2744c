#!/usr/bin/env bash
# The static build, on a machine that has nothing but busybox.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

# From here on, $CPROBE is the static build, in a root that has only that, busybox and a static program.
in_bare_root() {
  [[ -z ${SANITIZED:-} ]] || skip "the static build has no sanitizers"
  mkdir -p bare/{proc,sys,run,dev,work}
  if [[ $CPROBE == "$ROOT"/* ]]; then cp "${CPROBE%/*}/static/cprobe" bare; else cp "$CPROBE" bare/cprobe; fi
  cp /bin/busybox "$PROGRAMS/values/gcc-O2-static" bare
  cat >enter <<SCRIPT
#!/bin/sh
exec unshare -m sh -c 'for folder in proc sys dev; do mount --rbind /\$folder bare/\$folder; done
  mount --bind . bare/work && exec chroot bare /busybox sh -c "cd work && exec /cprobe \\"\\\$@\\"" - "\$@"' - "\$@"
SCRIPT
  chmod +x enter
  CPROBE=$PWD/enter
}

test_the_kernel_and_a_saved_recording() {
  [[ ${ENGINE:-} != tracefs ]] || skip "only BPF has the specs of system calls"
  in_bare_root
  (($(stat -c %s bare/cprobe) < 15000000))
  cprobe trace 'vfs_read%return count $retval' 'syscall:write count' --where 'count == 77' --save run.db \
    -- /busybox dd if=/dev/zero of=/dev/null bs=77 count=1
  same "$(json '[.fields[]]' report run.db)" '[77,77] [77]'
}

test_a_programs_exits() {
  in_bare_root
  same "$(json '[.fields[]]' trace -x /gcc-O2-static 'negative%return n $retval' -- /gcc-O2-static)" '[7,-7]'
}

run_tests "$@"
