#!/usr/bin/env bash
# Source files that are not what was compiled.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
CONTROL=$CASES/control

messages_of() { { cprobe -s "$PWD" -x "$CONTROL/indented-$1-O0" "${@:2}" >/dev/null; } 2>&1; }

test_a_checksum_decides_whatever_the_time() {
  cp "$CONTROL/indented.c" .
  same "$(messages_of clang -L verify)" ""
  sed -i 's/err = 2/err = 3/' indented.c
  touch -d 2001-01-01 indented.c
  has "$(messages_of clang -L verify)" "its checksum differs"
  has "$(messages_of clang -D 'verify;*err = 3*')" "its checksum differs"
}

test_without_a_checksum_a_newer_or_shorter_file_is_doubted() {
  cp --preserve=timestamps "$CONTROL/indented.c" .
  same "$(messages_of gcc -L verify)" ""
  touch indented.c
  has "$(messages_of gcc -L verify)" "indented.c is newer than"
  head -n 12 "$CONTROL/indented.c" >indented.c
  touch -d 2001-01-01 indented.c
  has "$(messages_of gcc -L verify)" "indented.c has no line"
}

run_tests "$@"
