#!/usr/bin/env bash
# A signal that comes while debug information is being downloaded.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

has_partial_file() { [[ -n $(find cache -name 'debuginfo.*' -size +0) ]]; }

# The server sends the start of a file, and then nothing.
stall_and_interrupt() {
  ip link set lo up
  perl -e 'socket(S, 2, 1, 0); bind(S, pack("Sna4x8", 2, 8002, "\x7f\0\0\1")) or die; listen(S, 9); open(F, ">listening");
    while (accept(C, S)) { while (<C> =~ /\S/) {} syswrite(C, "HTTP/1.0 200 OK\r\n\r\n" . "x" x 50000) }' &
  # shellcheck disable=SC2064 # $! must be taken now.
  trap "kill $!" EXIT
  eventually test -e listening
  export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
  for signal in TERM HUP INT; do
    mkdir cache
    # As a script's background job, it inherits SIGINT as ignored.
    env --default-signal=HUP "$CPROBE" -x ./stripped -V fib &
    PATIENCE=20 eventually has_partial_file
    kill -$signal $!
    ends_with $((128 + $(kill -l $signal))) wait $!
    same "$(find cache -name 'debuginfo*')" ""
    rm -r cache
  done
}

test_an_interrupted_download_leaves_no_file() {
  unshare -rn true || skip "this user cannot make a network namespace"
  objcopy --strip-debug "$PROGRAMS/fib" stripped
  unshare -rn bash "$SUITE" stall_and_interrupt
}

run_tests "$@"
