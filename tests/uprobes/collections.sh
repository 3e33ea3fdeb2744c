#!/usr/bin/env bash
# Lists, maps, sets and queues. The programs print each state of theirs, or else have it as constants.
# shellcheck disable=SC2016 # the dollar signs are cprobe's and jq's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
unset ENGINE
BUILT=$CASES/collections

needs_walks() { [[ $KERNEL != 5.10 ]] || skip "walks need Linux 6.0"; }
in_program() { json "$1" trace -x "$program" "${@:2}" -- "$program"; } # filter, arguments

# agrees SPEC FILTER: each hit's fields are what the filter makes of the state that the program printed.
agrees() {
  in_program . "$1" >/dev/null
  same "$(wc -l <output)" 300
  diff <(jq -cS '[.fields[]]' events.json) <(jq -cS "$2" output)
  same "$(jq -c 'select(.cut)' events.json)" ''
}

test_lists_end_in_every_way() {
  needs_walks
  program=$BUILT/c
  same "$(in_program '[(.fields[] | if length > 3 then [length, .[-1]] else . end), .cut != null]' 'chain list(first, next)->id')" \
    '[[],false] [[1,2,3],false] [[1,2,3],false] [[1,2,3],true] [[1,2],true] [[64,64],false] [[64,64],true]'
  same "$(in_program '.fields[] | map([.id, .name])' 'ring list(head, struct node, link)')" '[] [[5,"e"],[3,"c"]]'
  has "$(cprobe trace -x "$program" 'chain names=list(first, next).name' -- "$program")" 'names={"a","b",...}'
}

test_what_a_list_refuses() {
  program=$BUILT/c
  refuses 1 "must point to the next node" trace -x "$program" 'chain list(first, link)' -- "$program"
  refuses 1 "must point to a struct" trace -x "$program" 'chain list(first->id, next)' -- "$program"
  refuses 1 "pointer named next or first" trace -x "$program" 'ring list(head, struct node, id)' -- "$program"
  refuses 1 "no member nmae" trace -x "$program" 'chain list(first, next).nmae' -- "$program"
  [[ $KERNEL != 5.10 ]] || refuses 1 "Linux 6.0" trace -x "$program" 'chain list(first, next)' -- "$program"
}

test_a_node_that_leaves_the_list_meanwhile_is_not_shown() {
  needs_walks
  only_on_the_host
  json . trace -x "$BUILT/c" 'busy ids=list(busy_first, next).id' --max-overhead off -- "$BUILT/c" busy >/dev/null
  same "$(jq -s '[.[].fields.ids | values] | length > 0 and all(.[0] == 1 and length == 40)' events.json)" true
}

test_cpp_collections_agree_with_the_program() {
  needs_walks
  only_on_the_host
  for program in "$BUILT"/cc-{gcc,clang,libc++}; do
    agrees 'look state.tree state.table state.letters state.numbers state.list state.queue state.bits key' .
    agrees 'look a=state.tree[key] b=state.table[key] c=state.list[2] d=state.queue[40] e=state.bits[9] f=len(state.numbers) g=len(state.queue)' \
      '[.[0, 1][.[7] | tostring], .[4][2], .[5][40], .[6][9], (.[3, 5] | length)]'
  done
}

test_cpp_keys_and_wrappers() {
  needs_walks
  only_on_the_host
  for program in "$BUILT"/cc-{gcc,clang,libc++}; do
    same "$(in_program '[.fields[], .labels[]]' 'fixed all.names all.repeats all.grid all.wide all.nested all.tuple all.number all.text all.counter all.flag all.wait')" \
      '[{"a":"x","a rather long key of many bytes":"y"},[[1,2],[1,3]],[[{"first":1,"second":2},3]],[{"id":7},{"id":8}],{"1":[2,3],"4":[]},[-1,"two",3],5,"five",9,1,250000000,"250ms"]'
    same "$(in_program '[.fields[]]' 'fixed a=all.names["a rather long key of many bytes"] b=all.large[7] c=all.large[9999] d=len(all.large) e=all.tuple.1 f=all.nested[1][1]' \
      --where 'all.wait > 200ms && all.wait < 1s && all.counter > 8 && all.names["a"] == "x"')" '["y",-7,null,10000,"two",3]'
    # C++ converts this key to the int 7.
    same "$(in_program '.fields[]' 'fixed a=all.large[0x100000007]')" -7
    same "$(in_program '[(.fields.large | length, .["63"]), .cut[]]' 'fixed all.large')" '[64,-63,"large"]'
  done
  has "$(cprobe trace -x "$program" 'fixed all.nested all.wait' -- "$program")" 'nested={1: {2,3}, 4: {}} wait=250ms'
  refuses 1 "exists() takes a lookup" trace -x "$program" 'look exists(key)' -- "$program"
  refuses 1 "A set has neither" trace -x "$program" 'look state.letters[1]' -- "$program"
  refuses 1 "must be a string literal" trace -x "$program" 'fixed all.names[1]' -- "$program"
  refuses 1 "cannot be looked up" trace -x "$program" 'fixed all.grid[1]' -- "$program"
}

test_rust_collections() {
  needs_walks
  only_on_the_host
  for program in "$BUILT"/rs-{debug,release}; do
    agrees 'prog::look state.tree state.table state.sorted state.numbers state.queue key' .
    agrees 'prog::look a=state.tree[key] b=state.table[key] c=state.queue[45] d=len(state.sorted)' \
      '[.[0, 1][.[5] | tostring], .[4][45], (.[2] | length)]'
    same "$(in_program '[.fields[]]' 'prog::fixed a=all.names["a"] all.owned all.borrowed all.system all.lock b=all.large[1000] c=len(all.large)')" \
      '["x","/tmp/a","b/c","word",[1,2],-1000,10000]'
  done
}

test_go_maps() {
  needs_walks
  for program in "$BUILT"/go-{old,current}; do
    agrees 'main.look table key' .
    agrees 'main.look a=table[key] b=len(table) c=exists(table[key])' '.[0][.[1] | tostring] as $a | [$a, (.[0] | length), if $a then 1 else 0 end]'
    same "$(in_program '.fields | [(.Header | .Accept, .["X-Request-Id"]), .Unset, .Grid, (.Bytes | type), .n]' \
      'main.fixed all.Header all.Unset all.Grid all.Bytes n=len(all.Unset)' --where 'all.Header["X-Request-Id"][0] == "42" && !exists(all.Unset["a"])')" \
      '[[],["42","43"],{},[[[1,2],3]],"array",0]'
    same "$(in_program '[.fields[]]' 'main.fixed a=all.Tables[0] b=all.Tables[700] c=all.Tables[1499] d=all.Tables[1500] e=len(all.Large)')" \
      '[0,-700,-1499,null,100000]'
    same "$(in_program '.fields | [.arg1["X-Request-Id"], (.Large | to_entries | length, all(.value + (.key | tonumber) == 0))]' \
      'main.fixed%return $retval all.Large')" '[["42","43"],64,true]'
  done
}

test_a_saved_map_is_indexed_by_its_keys() {
  needs_walks
  only_on_the_host
  program=$BUILT/go-current
  cprobe trace -x "$program" 'main.look table' --save run.db -o printed -- "$program" >output
  report_repeats printed
  same "$(cprobe report run.db --where 'table[1] > 50' --json 2>/dev/null | wc -l)" "$(jq -c 'select(.[0]["1"] > 50)' output | wc -l)"
  same "$(json '.count' trace -x "$program" main.look --where 'table[1] > 50' --by 'len(table) > 0' -- "$program")" \
    "$(jq -c 'select(.[0]["1"] > 50)' output | wc -l)"
}

test_a_report_looks_keys_up_as_the_run_does() {
  needs_walks
  only_on_the_host
  program=$BUILT/cc-gcc
  cprobe trace -x "$program" 'fixed all.far all.cut all.grid all.large all.names all.members all.truths lacking=all.far[0]' --save run.db -o printed -- "$program" >output
  reported() { cprobe report run.db --json --by "$1" | jq -c '.key[]'; }
  for lookup in 'all.far[7] 5' 'all.far[-1] 4' 'all.far[1] null' 'exists(all.far[7]) 1' 'exists(all.far[1]) 0' 'all.cut["b"] 2' \
    'exists(all.cut["c"]) 0' 'exists(all.large[-5]) null' 'lacking+1 null' 'all.truths[1] 1' 'all.truths[2] null'; do
    same "${lookup% *} $(reported "${lookup% *}")" "$lookup"
  done
  has "$(cprobe report run.db --by 'all.names["none"]')" absent
  lacks "$(cprobe report run.db --by 'all.large[-5]')" absent
  lacks "$(cprobe report run.db --by 'all.truths[2]')" absent
  for lookup in 'all.grid[0]' 'all.members[0]'; do refuses 1 "not in the recording" report run.db --by "$lookup"; done
}

test_an_element_of_a_vector_may_be_a_container() {
  needs_walks
  only_on_the_host
  for program in "$BUILT"/cc-{gcc,libc++}; do
    same "$(in_program '[.fields[]]' 'fixed a=all.choices[1] b=all.texts[1] c=all.maps[1] d=all.maps[1][3] e=all.flags[0]')" '["five","b",{"3":4},4,[1,0]]'
    same "$(in_program '[.fields[]]' 'fixed a=all.choices[2] b=all.texts[2] c=all.maps[2] d=all.maps[2][3] e=all.flags[1]')" '[null,null,null,null,null]'
  done
}

test_pointers_are_followed_as_deep_as_asked() {
  program=$BUILT/c
  same "$(in_program '.fields.first | objects | [.id, .next.id?, (.next.next? | type)]' 'chain first' --deref 2 | cut -d ' ' -f 1)" '[1,2,"string"]'
  same "$(in_program '.fields.first' 'chain first' --deref 1 | cut -d ' ' -f 1)" 0x0
  refuses 2 "from 0 to 8" trace -x "$program" 'chain first' --deref 9 -- "$program"
}

test_go_interfaces_show_what_they_hold() {
  for program in "$BUILT"/dynamic-go-{old,current}; do
    same "$(in_program '.fields.thing' 'main.keep thing' | sed 's/0x[1-9a-f][0-9a-f]*/A/g; s/ {"main.Label[^ ]*//')" \
      '{"int":7} {"string":"tea"} {"float64":2.5} {"main.Square":{"Side":3}} {"*main.Circle":{"Radius":2,"Name":"c"}} {"*main.Circle":{"$address":"0x0"}} {"[]int16":{"$address":"A"}} null'
    same "$(in_program '.fields.err' 'main.pass err')" \
      '{"*fs.PathError":{"Op":"open","Path":"/no/such","Err":{"syscall.Errno":2}}} load: open /no/such: no such file or directory {"*main.Refusal":{"Code":3,"Cause":"why"}} null'
    same "$(in_program '[.fields[]]' 'main.measure a=shape.(main.Square).Side b=shape.(*main.Circle).Name')" '[4,null] [null,"round"]'
    same "$(in_program '.fields.n' 'main.keep n=thing.([]int16)[0]' --where 'thing.([]int16)[0] == 4')" 4
    same "$(in_program '[.fields[], .labels[]]' 'main.raw a=(*main.Circle)(pointer).Radius b=(time.Duration)(count)')" '[6,1500000000,"1.5s"]'
  done
  refuses 1 "no type 'main.Cirlce'" trace -x "$program" 'main.keep thing.(main.Cirlce)' -- "$program"
  refuses 1 "needs a Go interface" trace -x "$program" 'main.raw count.(int)' -- "$program"
}

test_go_times_addresses_and_bytes() {
  only_on_the_host
  for program in "$BUILT"/dynamic-go-{old,current}; do
    in_program . 'main.note *moment' >/dev/null
    diff <(jq -r '.labels.moment | "\(.At) \(.From)"' events.json) output
    same "$(jq -sc 'map(.labels.moment | [.Wait, .Body])' events.json)" '[["1.5s","GET /é\n"],["-20us",null],["0s",null]]'
  done
}

test_cpp_dynamic_types_and_exceptions() {
  for program in "$BUILT"/dynamic-{gcc,libc++}; do
    same "$(in_program '.fields[] | objects | map_values(del(.["$address"]))' 'draw dynamic(shape)' 'own dynamic(owner)')" \
      '{"app::Circle":{"radius":5,"name":"ring","id":1}} {"Square":{"side":4,"id":1}} {"Shape":{"id":1}} {"Sized<2u>":{}} {"Square":{"side":4,"id":1}}'
    same "$(json '.fields[] | map_values(strings // keys)' trace '__cxa_throw $exception' -- "$program")" \
      '{"std::runtime_error":"no room"} {"app::Late":"too late"} {"Plain":["$address"]} {"int":["$address"]}'
  done
  refuses 1 "with virtual functions" trace -x "$program" 'draw dynamic(plain)' -- "$program"
  refuses 1 "entry of __cxa_throw" trace -x "$program" 'draw $exception' -- "$program"
}

test_rust_trait_objects_errors_and_durations() {
  only_on_the_host
  program=$BUILT/dynamic-rust
  same "$(cprobe trace -x "$program" 'dynamic::draw shape *boxed' 'dynamic::fail *error' 'dynamic::wait *length *text' -- "$program" |
    sed 's/.*:dynamic_[a-z]*: //; s/0x[0-9a-f]*/A/')" 'shape=dynamic::Square{side=3} boxed=dynamic::Circle{radius=2, name="round"}
error=Os(ENOENT)
error=Simple(TimedOut)
error=Custom{kind=Other, error=dyn{$address=A}}
error=SimpleMessage{kind=UnexpectedEof, message="failed to fill whole buffer"}
length=1.5s text=Borrowed("lent")
length=18446744073709551615.999999999s text=Owned("kept")'
  refuses 1 "u128 cannot be looked up" trace -x "$program" 'dynamic::index (*table)[5]' -- "$program"
}

run_tests "$@"
