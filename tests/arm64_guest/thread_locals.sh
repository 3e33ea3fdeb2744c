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

run_tests "$@"
