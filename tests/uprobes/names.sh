#!/usr/bin/env bash
# Names that cprobe prints can be given back to it, and what is asked for in bulk is cut to fit.
# shellcheck disable=SC2016 # $vars is cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
OVERSIZED=$CASES/oversized/prog

# A spec for each name that `calls` prints must fire as often as that name was called.
names_lead_back() { # program
  local program=$CASES/printed_names/bin/$1 names
  cprobe calls -q --summary --json -o calls.json -x "$program" -- "$program"
  # A bare "main" would also stand for Rust's app::main.
  jq -s 'map(select(.function != "main")) | group_by(.function) | map({name: .[0].function, calls: map(.calls) | add})' calls.json >counts.json
  (($(jq length counts.json) >= $2))
  jq -r 'to_entries[] | "e\(.key)=\(.value.name)"' counts.json >specs
  cprobe trace -q --json -o events.json -x "$program" --file specs -- "$program"
  same "$(jq -sr --slurpfile counts counts.json '[.[].event | sub(".*:e"; "") | tonumber] as $hits |
    $counts[0] | to_entries[] | .key as $key | "\($hits | map(select(. == $key)) | length) \(.value.name)"' events.json)" \
    "$(jq -r '.[] | "\(.calls) \(.name)"' counts.json)"
  mapfile -t names < <(jq -r '.[].name' counts.json)
  cprobe calls -q --summary --json -o again.json -x "$program" "${names[@]}" -- "$program"
  same "$(jq -s 'map(.calls) | add' again.json)" "$(jq 'map(.calls) | add' counts.json)"
}

test_cpp_names_lead_back() { names_lead_back gcc 39; names_lead_back clang 39; }
test_rust_names_lead_back() { names_lead_back rust 19; }
test_go_names_lead_back() { names_lead_back go-current 13; }

test_all_variables_shrink_to_fit() {
  same "$(json '[.fields.n, .fields.small]' trace -x "$OVERSIZED" 'bytes;*here* $vars' 'passed%return $params' \
    'instructions;*here* $vars' 'definition;*here* $vars' -- "$OVERSIZED")" '[1,2] [3,null] [5,6] [7,null]'
  has "$(<messages)" "too large to fit in the probe"
  # Each variable is either recorded or counted among those left out.
  for row in bytes:6 passed:5 instructions:62 definition:121; do
    left_out=$(sed -n "s/^Warning: \([0-9]*\) values are left out of ${row%:*}.*/\1/p" messages)
    recorded=$(jq "select(.event | contains(\":${row%:*}\")) | .fields | length" events.json)
    same "${row%:*}:$((recorded + left_out))" "$row"
  done
}

test_values_that_are_too_large_do_not_fail_other_specs() {
  same "$(json '.fields | [.n, length]' trace --engine bpf -x "$OVERSIZED" 'passed n first second third fourth' 'bytes n' \
    -- "$OVERSIZED")" '[1,1] [3,3]'
  has "$(<messages)" "For 'third', 'fourth': It is too large"
}

test_thread_locals_behind_descriptors() {
  for library in "$CASES"/descriptors/{near,far}.so; do
    recorded=$(json '[.fields[]]' trace --engine bpf -x "$library" 'show exported own' -- "$CASES/descriptors/prog" "$library")
    same "$recorded" "$(xargs <output)"
    has "$recorded" 101
  done
}

test_an_unnamed_result_is_labelled() {
  has "$(cprobe trace -x "$FIB" 'fib%return n $retval' --where 'retval == 2' -- "$FIB" 3)" " n=3 retval=2"
  same "$(json .fields trace -x "$FIB" 'fib%return n $retval' --where 'arg2 == 2' -- "$FIB" 3)" '{"n":3,"arg2":2}'
}

test_a_lack_of_descriptors_is_named() {
  for limit in 18 21 27 30 33 36; do
    said=$(ulimit -n $limit; "$CPROBE" trace -g -x "$FIB" 'fib n' -- "$FIB" 1 2>&1 || true)
    [[ $said == *" n=1"*" main fib.c"*__libc_start* && $said != *unknown* ]] || has "$said" "Too many open files"
    lacks "$said" "fault in cprobe"
  done
  # Only the hard limit counts, and the command keeps the soft one.
  same "$(ulimit -Sn 18 && cprobe trace -q -x "$FIB" fib -o events -- sh -c "$FIB 1 >/dev/null; ulimit -Sn")" 18
  has "$(<events)" probe_fib:fib
}

test_generated_functions_go_by_their_demangled_names() {
  local program=$CASES/literals/prog names
  mapfile -t names < <(nm -C --defined-only "$program" | cut -d ' ' -f 3- | grep -E 'virtual thunk to |^TLS ')
  has "${names[*]}" "non-virtual thunk to Both::g(int)"
  cprobe trace -o events -x "$program" "${names[@]}" -- "$program"
  same "$(wc -l <events)" "${#names[@]}"
  cprobe calls -o tree 'non-virtual thunk to Both::g(int)' 'virtual thunk to *' -- "$program"
  has "$(<tree)" "non-virtual thunk to Both::g"
  has "$(<tree)" " virtual thunk to Both::h"
  has "$(cprobe -x "$program" -F 'virtual thunk to *')" "virtual thunk to Both::h"
}

run_tests "$@"
