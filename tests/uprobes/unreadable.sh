#!/usr/bin/env bash
# What cannot be read is null, and what can is the program's own constant.
# shellcheck disable=SC2016 # $retval is cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
PROGRAM=$CASES/unreadable/prog

values() { json '[.fields[]]' trace -x "$PROGRAM" "$@" -- "$PROGRAM"; }

test_a_number_behind_a_broken_chain() {
  same "$(values 'follow a=chain->next->number b=other->number')" '[777,5] [null,5] [null,null]'
  same "$(values 'follow a=chain->next->few b=chain->next->bits c=chain->next->real')" \
    '[[1,2,3],-3,2.5] [null,null,null] [null,null,null]'
  same "$(values 'follow a=+8(+0(%di)):s64')" '[777] [null] [null]'
}

test_a_string_behind_a_broken_chain() {
  same "$(values 'follow a=chain->next->name:string word:string')" '["last","one"] [null,"two"] [null,"three"]'
  same "$(values 'follow word:string a=chain->next->name:string')" '["one","last"] ["two",null] ["three",null]'
  same "$(values 'follow a=chain->next->names:string[2] word:string')" \
    '[["x","y"],"one"] [[null,null],"two"] [[null,null],"three"]'
}

test_a_struct_at_the_edge_of_a_mapping() {
  same "$(values 'straddle pair->left pair->right')" '[null,41] [42,null]'
}

test_a_filter_never_matches_what_was_not_read() {
  spec='follow a=chain->next->number word=word:string'
  same "$(values "$spec" --where 'a == 0 || a == 777')" '[777,"one"]'
  same "$(values "$spec" --where '!(a == 5)')" '[777,"one"]'
  same "$(values "$spec" --where 'a != 5 || word ~ "tw*"')" '[777,"one"] [null,"two"]'
  same "$(values 'settle%return a=chain->number $retval' --where 'a == 0 || a == 5')" '[5,20]'
}

test_a_filtered_call_that_never_returned_lends_nothing() {
  same "$(values 'settle%return amount $retval' --where 'amount != 2')" '[3,30]'
}

run_tests "$@"
