# shellcheck shell=bash
# The part of live.sh for this machine's own kernel, which others may be tracing at the same time.
# A test here probes only processes that it starts, and only files that we built or copied. It adds no probe
# that stays, and uses no -a, kernel event or kernel setting.
# Each test has its own mounts, network and /run/cprobe. A run's probes and instance are named after its PID,
# so $CPROBE is a script that notes the PID, and the test looks at and removes only what bears one of those.
# shellcheck disable=SC2034,SC2154 # live.sh shares its variables

if (($# == 0)) && ! "$ROOT/tests/host-can-probe"; then
  exec "$ROOT/tests/run" job natively suites "${SUITE#"$ROOT"/tests/}"
fi
KERNEL=host
ISOLATION=(unshare --mount --net)

# private_copy FILE...: from here on, the test's processes find a copy in the place of each file.
# A uprobe belongs to an inode, so one on the copy cannot touch any other process.
private_copy() {
  local file copy
  for file; do
    copy=$(mktemp "$OWN/copy.XXXXXX")
    cp --preserve=mode,timestamps "$file" "$copy"
    mount --bind "$copy" "$file"
  done
}

# Passes on the lines of its input that name one of the test's runs.
of_own_runs() { matching -Ff "$OWN/runs"; }
own_probes() { of_own_runs <"$T/uprobe_events"; }
own_instances() { of_own_runs <<<"$(printf '%s\n' "$T"/instances/*)"; }

tracefs_state() {
  own_probes
  own_instances
  echo /run/cprobe/*
}

# A janitor keeps the test's folder as its working directory.
no_janitor_runs() {
  local janitor
  for janitor in $(pgrep -x -r D,R,S probe-janitor || true); do
    [[ ! /proc/$janitor/cwd -ef ${OWN%.own} ]] || return 1
  done
}

# So that a test that fails half-way leaves nothing on the machine.
clean_up() {
  local instance event
  end_jobs
  eventually no_janitor_runs || true
  for instance in $(own_instances); do rmdir "$instance" || true; done
  for event in $(own_probes | sed 's/^[^:]*://; s/ .*//' | sort -u); do echo "-:$event" >>"$T/uprobe_events" || true; done
}

before_test() {
  [[ ! /proc/self/ns/mnt -ef /proc/$PPID/ns/mnt ]] || fail "choose a test with ONLY=NAME, which gives it mounts of its own"
  OWN=$PWD.own
  mkdir "$OWN"
  : >"$OWN/runs"
  [[ -e $T/trace ]] || mount -t tracefs none "$T"
  mount -t tmpfs -o mode=755 none /run
  ip link set lo up
  # `leaks` probes these without being told to, as does a %return whose function jumps into one.
  private_copy "$LIBC" "${LIBC%/*}"/{libstdc++.so.6,ld-linux-x86-64.so.2,libgcc_s.so.1,libm.so.6,libc++.so.1,libc++abi.so.1}
  # shellcheck disable=SC2016 # for the script
  printf '#!/bin/sh\necho "cprobe_run_$$_" >>%q\nexec %q "$@"\n' "$OWN/runs" "$CPROBE" >"$OWN/cprobe"
  chmod +x "$OWN/cprobe"
  UNWRAPPED_CPROBE=$CPROBE CPROBE=$OWN/cprobe
  found=$(tracefs_state)
  trap clean_up EXIT
}
