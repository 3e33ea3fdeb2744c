#!/usr/bin/env bash
# The lines that calls run.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
PLAIN=$PROGRAMS/steps-O0
OPTIMIZED=$PROGRAMS/steps-O2

number_of() { grep -n -m 1 -F "$1" "$ROOT/fixtures/programs/steps.c" | cut -d: -f1; }
BRIEF='if .event == "line" then "\(.line)\(.fields | to_entries | map(":\(.key)=\(.value)") | join(""))" elif .event == "call" then "(" else ")\(.value)" end'

test_a_call_with_its_lines_and_changes() {
  first=$(number_of 'int total = 0') loop=$(number_of 'i < limit') one_liner=$(number_of 'sink = i;')
  expected=("(" "$first:total=0" $((first + 1)) "$loop:i=0" $((loop + 1)) $((loop + 2)) "$loop:i=1" $((loop + 1)) "$((loop + 3)):total=1"
    "$loop:i=2" $((loop + 1)) "$((loop + 3)):total=3" "$loop:i=3" $((one_liner - 2)) "$one_liner:i="{0,1,2} $((one_liner + 1))
    $((one_liner + 3)) $((one_liner + 4)) ")3")
  same "$(json "$BRIEF" lines -x "$PLAIN" classify --count 1 -- "$PLAIN")" "${expected[*]}"
  same "$(jq -r 'select(.line == '"$first"') | .text' events.json)" $'\tint total = 0;'
}

test_where_chooses_whole_calls() {
  for program in "$PLAIN" "$OPTIMIZED"; do
    for choice in '$retval < 0|-1 -22' 'limit > 5|9 6'; do
      same "$(json '.value // .fields.limit // empty' lines -x "$program" classify --where "${choice%|*}" -- "$program")" "${choice#*|}"
    done
  done
  same "$(json '.value // empty' lines --engine bpf -x "$PLAIN" classify --where '$duration > 0 && name == "three"' -- "$PLAIN")" 3
  refuses 1 "is a local" lines -x "$PLAIN" classify --where 'total > 5' -- "$PLAIN"
  refuses 1 "always inlined" lines -x "$PLAIN" doubled --where '$retval > 5' -- "$PLAIN"
  refuses 1 limit lines -x "$PLAIN" classify --where 'limt > 5' -- "$PLAIN"
}

test_inlined_code_is_indented() {
  for program in "$PLAIN" "$OPTIMIZED"; do
    same "$(json 'select(.fields.twice or .fields.result) | [.function, .inlined, .fields[]]' lines -x "$program" scaled -- "$program")" \
      '["scaled",0,42] ["doubled",1,42]'
  done
  cprobe lines -x "$PLAIN" scaled -- "$PLAIN" >shown
  grep -q ':[0-9]*   int result = doubled(number); *result=42$' shown
  grep -q ':[0-9]*     int twice = number \* 2; *twice=42$' shown
  lacks "$(cprobe lines -x "$PLAIN" scaled --depth 1 -- "$PLAIN")" twice
  same "$(json '.ending // .fields.number // .fields.twice // empty' lines -x "$PLAIN" doubled -- "$PLAIN")" "21 42 inlined"
}

test_an_inlined_call_ends_before_the_next() {
  for program in "$PLAIN" "$OPTIMIZED"; do
    same "$(json 'select(.event != "line") | "\(.ending // .fields.level)@\(.depth)"' lines -x "$program" noted -- "$program")" \
      "1@0 inlined@0 2@0 inlined@0"
  done
}

test_a_change_stands_at_its_line_and_garbage_at_none() {
  for program in "$PLAIN" "$OPTIMIZED"; do
    same "$(json 'select(.fields | .tries == 0 or has("limit") or has("spare")) | "\(.line):\(.fields | keys[])"' lines -x "$program" unset -- "$program")" \
      "$(number_of 'int tries'):tries $(number_of 'int limit = 3'):limit"
  done
}

test_no_line_of_the_other_branch_is_certain_where_two_were_merged() {
  if_line=$(number_of 'if (way)') else_line=$(number_of '} else {')
  json . lines -x "$OPTIMIZED" merged -- "$OPTIMIZED" >/dev/null
  # gcc has kept one copy of what the branches end with.
  same "$(objdump -d --disassemble=merged "$OPTIMIZED" | grep -c '<rest>')" 3
  same "$(jq -j --argjson top "$if_line" --argjson middle "$else_line" 'if .event == "call" then " \(.fields.way):"
    elif .ambiguous then empty elif .line > $middle and .line < $middle + 5 then "e" elif .line > $top and .line < $middle then "t" else empty end' events.json | tr -s et)" " 0:e 1:t"
  # The hits in the shared code are shown in both calls, whichever branch's lines they bear.
  same "$(jq -s '[.[] | select(.text // "" | contains("rest(3, 4)"))] | length' events.json)" 2
  cprobe lines -x "$OPTIMIZED" merged -- "$OPTIMIZED" | grep -q '^ ~ steps.c:[0-9]* *rest(3, 4);'
  cprobe lines -x "$OPTIMIZED" merged --summary -- "$OPTIMIZED" | grep -q '^ *~2 .*rest(3, 4);'
  same "$(json 'select(.text | contains("rest(3, 4)")) | select(.count) | [.count, .ambiguous, .certain_count]' lines -x "$OPTIMIZED" merged --summary -- "$OPTIMIZED")" '[2,true,1]'
}

test_trace_says_when_a_lines_code_is_shared() {
  kept=$(json 'select(.count == 2 and (.text | contains("rest(3, 4)"))) | .line' lines -x "$OPTIMIZED" merged --summary -- "$OPTIMIZED")
  # Each branch runs once, so one of the two hits is the other branch's.
  same "$(json 1 trace -x "$OPTIMIZED" "steps.c:$kept" -- "$OPTIMIZED")" "1 1"
  has "$(<messages)" "shared or moved the code of line $kept, so steps.c:$kept may fire"
  same "$(json 1 trace -x "$OPTIMIZED" "steps.c:$(number_of 'first_way = 1')" -- "$OPTIMIZED")" 1
  lacks "$(<messages)" shared
  has "$(<messages)" "this code is optimized"
  same "$(json 1 trace -x "$PLAIN" "steps.c:$kept" -- "$PLAIN") $(<messages)" "1 "
  lacks "$(cprobe -x "$OPTIMIZED" -D "steps.c:$kept" 2>&1)" shared
}

test_the_standard_library_shows_only_with_a_depth() {
  same "$(json '.file // empty' lines -x "$PROGRAMS/cart-gcc" boxed -- "$PROGRAMS/cart-gcc" | xargs -n 1 | sort -u)" cart.cc
  has "$(json '.file // empty' lines -x "$PROGRAMS/cart-gcc" boxed --depth 2 -- "$PROGRAMS/cart-gcc")" /unique_ptr.h
  shop=$PROGRAMS/shop-plain
  lacks "$(json '.file // empty' lines -x "$shop" Shop.Sell -- "$shop")" errors.go
  has "$(json '.file // empty' lines -x "$shop" Shop.Sell --depth 2 -- "$shop")" errors.go
}

test_recursion_keeps_calls_apart() {
  json . lines -x "$PLAIN" descend -- "$PLAIN" deep 100 >/dev/null
  jq -se '[.[] | select(.event == "return") | .value + .depth] == [range(101) | 101]' events.json
  jq -se '[.[] | select(.fields.below > 0) | .fields.below + .depth] == [range(100) | 100]' events.json
  same "$(json '.value // .fields.n // empty' lines -x "$PLAIN" descend --where '$retval == 2' -- "$PLAIN" deep 3)" "1 2"
}

test_deep_recursion_is_numbered_and_not_indented() {
  cprobe lines -x "$PLAIN" descend -- "$PLAIN" deep 200 >shown
  grep -q '^ *\[200\] descend(n=0) {$' shown
  (($(wc -L <shown) < 300))
}

test_a_return_says_what_its_probes_cost() {
  same "$(json 'select(.event == "return") | .overhead > 0 and .overhead <= .duration' lines -x "$PLAIN" classify -- "$PLAIN")" "true true true"
}

test_threads_keep_calls_apart() {
  json . lines -x "$PLAIN" classify -- "$PLAIN" threads >/dev/null
  # Each call is in one piece, and turns its loop once more than its limit.
  same "$(jq -r --argjson loop "$(number_of 'i < limit')" \
    'if .event == "call" then "\n\(.fields.limit)" elif .line == $loop then "." else empty end' events.json -j | sort | uniq -c | xargs)" \
    "1 20 2... 20 3.... 20 4....."
}

test_a_call_that_never_returns() {
  same "$(json '.ending // empty' lines -x "$OPTIMIZED" leaves -- "$OPTIMIZED")" "unwound returned"
}

test_counts_equal_gcovs() {
  json 'select(.count) | "\(.line) \(.count)"' lines -x "$PLAIN" classify --summary -- "$PLAIN" >/dev/null
  # gcov has no count for a brace.
  jq -r 'select(.count and (.text | test("^[{}]$") | not)) | "\(.line) \(.count)"' events.json >counted
  same "$(<counted)" "$(awk -v from="$(number_of 'int classify')" -v to="$(number_of 'return total')" '$1 >= from && $1 <= to' "$PROGRAMS/steps.counts")"
  same "$(jq -c 'select(.text | test("Nothing runs|name\\[0")) | .count' events.json | xargs)" "null 0"
}

test_without_the_source_text() {
  perl -pe 's/steps\.c/gone_.c/g' "$PLAIN" >program
  chmod +x program
  same "$(json 'select(.event == "line") | [.file, .line, .text]' lines -x ./program classify --where 'limit < 0' -- ./program | cut -d' ' -f1)" \
    "[\"gone_.c\",$(number_of 'int total = 0'),null]"
  cprobe lines -x ./program scaled -- ./program >shown
  grep -q "^   gone_.c:$(number_of 'int result = doubled') " shown
  grep -q "^     gone_.c:$(number_of 'int twice = ') " shown
}

test_silence_is_explained() {
  has "$(cprobe lines -x "$PLAIN" classify --where 'limit == 12345' -- "$PLAIN" 2>&1)" "No call that meets the condition was seen."
  has "$(cprobe lines -x "$PLAIN" classify --where 'limit == 12345' -- "$PLAIN" 2>&1)" "--where rejected 3 calls."
  has "$(cprobe lines --engine bpf -x "$PLAIN" classify --where '*(int *)(long)limit == 1' -- "$PLAIN" 2>&1)" "could not be evaluated for 3 hits"
  lacks "$(cprobe lines -x "$PLAIN" classify -- "$PLAIN" 2>&1)" "No call"
}

test_a_pattern_gives_its_events_their_lines() {
  same "$(json '"\(.file):\(.line)"' trace -x "$PLAIN" 'scaled;*sink =*' -- "$PLAIN")" \
    "steps.c:$(number_of 'sink = 1;') steps.c:$(number_of 'sink = result')"
  has "$(cprobe trace -x "$PLAIN" 'scaled;*sink = 1*' -- "$PLAIN")" " at steps.c:$(number_of 'sink = 1;')"
}

run_tests "$@"
