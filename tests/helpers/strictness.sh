#!/usr/bin/env bash
# The helpers themselves: each way of going wrong fails a test. Nothing here runs cprobe.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

# result_of: runs the input as the body of a test, and prints what the suite does.
result_of() {
  printf '. %q\ntest_it() {\n%s\n}\nrun_tests "$@"\n' "$ROOT/tests/lib.sh" "$(cat)" >suite.sh
  ONLY=. bash suite.sh
}

test_a_sound_test_passes() {
  # shellcheck disable=SC2016 # for the inner suite
  has "$(CPROBE=/bin/false result_of <<<'exits 1; same "$(seq 100000 | head -n 1)" 1')" "ok $PWD/suite.sh it"
}

test_a_status_is_never_lost() {
  while read -r body; do
    has "$body: $(CPROBE=/bin/false result_of <<<"$body")" "$body: FAIL "
  done <<'BODIES'
same "$(cprobe)" "$(cprobe)"
lacks "$(cprobe)" word
lacks "$(false | cat)" word
for word in $(cprobe); do :; done
mapfile -t lines < <(cprobe)
cprobe & wait
cprobe || true
exits 2
refuses 1 word
has text ""
PATIENCE=1 eventually false
BODIES
}

# Builds ./faulty, which has a fault of the kind that its argument names, and exits with 1 either way.
build_faulty() {
  gcc -g -fsanitize=address,undefined -fno-sanitize-recover=all -static-libasan -static-libubsan -o faulty -x c - <<'C'
#include <limits.h>
#include <stdlib.h>
#include <string.h>
int main(int count, char **words)
{
    char *volatile block = malloc(1);
    if (strcmp(words[1], "overrun") == 0)
        block[1] = 0;
    if (strcmp(words[1], "overflow") == 0)
        block[0] = (INT_MAX + count) / count;
    if (strcmp(words[1], "leak") == 0)
        for (int i = 0; i < 100; i++)
            block = malloc(1);
    free(block);
    return 1;
}
C
}

test_a_sanitizers_report_counts_whatever_the_status() {
  build_faulty
  declare -A reports=([overrun]=heap-buffer-overflow [overflow]="signed integer overflow" [leak]="memory leaks")
  has "$(result_of <<<"ends_with 1 $PWD/faulty none")" "ok $PWD/suite.sh it"
  for fault in "${!reports[@]}"; do
    result=$(result_of <<<"sh -c '$PWD/faulty $fault 2>/dev/null; true'")
    same "${result%% *}" FAIL
    has "$result" "${reports[$fault]}"
  done
}

test_a_test_that_ignores_cprobe_is_found() {
  CPROBE=/bin/true result_of <<<'cprobe' >/dev/null
  results=$(ONLY=. "$ROOT/tests/stand-ins" suite.sh)
  has "$results" "ok suite.sh fails with /bin/false"
  has "$results" "FAIL suite.sh fails with /bin/true"
}

run_tests "$@"
