#!/usr/bin/env bash
# At a line, a name means the variable of that line's own function.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

test_a_line_has_its_own_variables_however_paths_are_spelt() {
  for program in "$CASES"/spellings/prog_*; do
    same "$program: $(json '.fields.n' trace -x "$program" 'main.c:10 n' 'shared.h:5 n' 'body.h:2 n' \
      'part.c:8 n' 'main.c:27 n' -- "$program")" "$program: 7 8 9 20 30 111"
    same "$program: $(json '.fields.n' trace -x "$program" 'inner:2 n' 'shared:2 n' 'left:5 n' 'right:2 n' \
      -- "$program")" "$program: 7 8 20 30"
  done
}

run_tests "$@"
