#!/usr/bin/env bash
# cprobe runs a program's dynamic loader to list its libraries. The loader here only notes who ran it.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

test_a_program_that_the_command_may_not_run_gets_only_its_owners_privileges() {
  mkdir -m 777 open
  cd open || return
  cp "$CASES/own_loader/prog" prog
  chown 65534:65534 prog
  printf '#!/bin/sh\nid -u >>users\n' >loader
  chmod 755 loader
  json . trace -x ./prog to_library%return -- true
  same "$(sort -u users)" 65534
}

run_tests "$@"
