#!/usr/bin/env bash
# Resolving specs in programs, offline.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
FIB=$PROGRAMS/fib
VALUES=$PROGRAMS/values/gcc-O2

offsets() { cprobe "$@" | sed 's/.*:0x//; s/ .*//' | sort | xargs; }
# These programs' code has the same file offsets as addresses.
addresses() { nm "$1" | awk -v pattern="$2" '$3 ~ pattern { sub(/^0+/, "", $1); print $1 }' | sort -u | xargs | grep .; }

test_lines_are_the_source_with_numbers() {
  same "$(cprobe -x "$FIB" -L fib | tail -n +2 | cut -c 10-)" "$(sed -n '4,10p' "$ROOT/fixtures/programs/fib.c")"
  same "$(cprobe -x "$FIB" -L fib.c:6+2 --json | jq -c '[.line, .probeable]' | xargs)" "[6,true] [7,true]"
  same "$(cprobe -x "$FIB" -L fib:2-3 | tail -n +2 | awk '{ print $1 }' | xargs)" "2 3"
}

test_ways_to_name_one_line_agree() {
  expected=$(gdb -batch -ex 'info line fib.c:8' "$FIB" | sed -n '1s/.*starts at address 0x\([0-9a-f]*\).*/\1/p')
  for point in fib:4 fib.c:8 fib@fib.c:4 fib:4@fib.c programs/fib.c:8 'fib;int sum=*' 'fib;int sum = fib(*' \
    'fib.c;*sum=*' "0x$expected"; do
    same "$(offsets -x "$FIB" -D "$point")" "$expected"
  done
}

test_variables_are_listed_with_types() {
  same "$(cprobe -x "$FIB" -V main | tail -n +3)" $'\t\tchar**\targv\n\t\tint\targc'
  has "$(cprobe -x "$CASES/optimized/prog" -V derived)" $'int\tplus\t(trace only)'
  has "$(cprobe -x "$VALUES" -V negative --externs --filter 'sh*')" $'int\tshadow'
  has "$(cprobe -x "$VALUES" -V negative --range)" $'[VAL]\tint\tn\t@<negative+[0-'
}

test_what_the_kernel_cannot_compute_points_to_trace() {
  refuses 1 "cprobe trace" -x "$CASES/optimized/prog" -D 'derived plus'
  refuses 1 "cprobe trace" -x "$CASES/types/prog" -D 'look r->neg'
  refuses 1 "cprobe trace" -x "$VALUES" -D 'readings r->weight'
  refuses 1 "cprobe trace" -x "$FIB" -D 'fib%return n'
  refuses 1 "floating-point" -x "$CASES/optimized/prog" -D 'real d'
  has "$(cprobe -v -x "$CASES/optimized/prog" -D "derived \$vars" 2>&1)" "'triple' is left out"
}

test_a_dot_follows_a_pointer() {
  has "$(cprobe -x "$CASES/types/prog" -D 'look r.lo')" "$(cprobe -x "$CASES/types/prog" -D 'look r->lo')"
}

test_wrong_steps_are_explained() {
  refuses 1 "not a pointer" -x "$CASES/types/prog" -D 'look r->cells[0]->x'
  refuses 1 "Index 3 is outside" -x "$CASES/types/prog" -D 'look r->cells[3].x'
  refuses 1 "Failed to cast into string" -x "$CASES/types/prog" -D 'look r->head:string'
  refuses 1 "used twice" -x "$FIB" -D 'fib a=n a=n'
}

test_a_parameter_is_not_read_before_it_is_stored() {
  refuses 1 "not stored yet" -x "$FIB" -D 'fib+0 n'
}

test_offsets_must_start_an_instruction() {
  read -r second third < <(gdb -batch -ex 'x/3i fib' "$FIB" | sed -n 's/.*<fib+\([0-9]*\)>.*/\1/p' | xargs)
  refuses 1 "nearest boundaries are fib+$second and fib+$third" -x "$FIB" -D "fib+$((second + 1))"
  refuses 1 "past the end" -x "$FIB" -D fib+5000
  has "$(cprobe -x "$FIB" -D "fib+$third")" "p:"
}

test_return_probes_that_would_harm_are_refused() {
  refuses 1 "not entered by a call" -x "$FIB" -D '_start%return'
  refuses 1 "not entered by a call" -x "$PROGRAMS/lines/gcc-O2" -D 'choose.cold%return'
  refuses 1 "returns twice" -x "$LIBC" -D 'vfork%return'
  same "$(offsets -x "$FIB" -D '*:%return')" "$(addresses "$FIB" '^(fib|main)$')"
  has "$(cprobe -x "$PROGRAMS/flow" -D 'leaf%return' 2>&1)" "C++ exception"
}

test_a_name_stands_for_all_its_code() {
  same "$(offsets -x "$PROGRAMS/lines/gcc-O2" -D choose)" "$(addresses "$PROGRAMS/lines/gcc-O2" '^choose$')"
  same "$(offsets -x "$CASES/cxx/prog" -D Cart::add)" "$(addresses "$CASES/cxx/prog" 'Cart3add')"
  same "$(offsets -x "$CASES/cxx/prog" -D 'shop::Cart::add(char const*)')" "$(addresses "$CASES/cxx/prog" 'addEPKc')"
  same "$(offsets -x "$CASES/cxx/prog" -D 'twice<long>')" "$(addresses "$CASES/cxx/prog" 'twiceIl')"
  same "$(offsets -x "$CASES/symver/libver_stripped.so" -D 'fetch\@V1')" "$(addresses "$CASES/symver/libver.so" '^fetch_old')"
  same "$(offsets -x "$CASES/dupstatic/nodebug" -D helper)" "$(addresses "$CASES/dupstatic/nodebug" '^helper')"
  same "$(cprobe -x "$CASES/many/prog" -D 'tick n' | sed 's/.*n=\\//; s/:.*//' | xargs)" "$(seq 0 199 | xargs)"
  refuses 1 "Too many( > 128)" -x "$CASES/many/prog" --max-probes=128 -D tick
  refuses 1 "always inlined" -x "$CASES/many/prog" --no-inlines -D tick
}

test_names_as_people_spell_them() {
  same "$(offsets -x "$CASES/cxx/prog" -D 'Cart::add(const char *)')" "$(addresses "$CASES/cxx/prog" 'addEPKc')"
  read -r start size < <(nm -S "$PROGRAMS/shapes" | awk '/Square.*4area/ { print $1, $2 }')
  # The linker may have put this code at another address than its offset in the file.
  read -r text_address text_offset < <(readelf -SW "$PROGRAMS/shapes" | sed -n 's/.* \.text *PROGBITS *\(\w*\) \(\w*\).*/\1 \2/p')
  for name in area Square::area Area::area '<Square as Area>::area'; do
    offset=$(offsets -x "$PROGRAMS/shapes" -D "g:e=$name")
    distance=$((0x$offset - 0x$text_offset + 0x$text_address - 0x$start))
    ((distance >= 0 && distance < 0x$size))
  done
}

test_probes_that_fire_too_often_draw_a_warning() {
  has "$(cprobe -x "$PROGRAMS/optimizer-gcc" -D twin_a 2>&1)" "shares its code with the identical twin_b"
  has "$(cprobe -x "$PROGRAMS/optimizer-gcc" -D spin 2>&1)" "fires on each turn"
  said=$(cprobe -x "$LIBC" -D malloc -D inet_pton 2>&1)
  has "$said" p:probe_libc/inet_pton
  lacks "$said" Warning
}

test_a_result_wider_than_its_register_is_refused() {
  refuses 1 "name a member" -x "$PROGRAMS/prologues/gcc-O0" -D "two%return \$retval"
}

test_libc_aliases_and_ifuncs() {
  has "$(cprobe -x "$LIBC" -D 'inet_pton af src:string')" "af=%di:s32 src_string=+0(%si):string"
  has "$(cprobe -x "$LIBC" -D 'malloc bytes')" "bytes=%di:u64"
  id=$(readelf -n "$LIBC" | awk '/Build ID/ { print $3 }')
  same "$(offsets -x "$LIBC" -D strcpy)" \
    "$(addresses "/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug" '^__strcpy_(sse2|sse2_unaligned|avx2|avx2_rtm|evex)$')"
}

test_whatever_funcs_prints_is_a_spec() {
  for program in "$CASES"/{cxx/prog,cxx/prog_clang,rust/prog_opt,symver/libver.so,sdt/prog,clones/prog} \
    /usr/lib/x86_64-linux-gnu/libstdc++.so.6; do
    cprobe -x "$program" -F | sample 1 150 >specs
    test -s specs
    cprobe check specs -x "$program" --json >results || fail "$(jq -c 'select(.ok | not)' results)"
    same "$(jq -s 'map(select(.ok)) | length' results)" "$(wc -l <specs)"
  done
}

test_markers() {
  same "$(cprobe -x "$CASES/sdt/prog" -F '*sdt*' | wc -l)" "$(readelf -n "$CASES/sdt/prog" | grep -c 'Provider: shop')"
  has "$(cprobe -x "$CASES/sdt/prog" -D %indexed 2>&1)" "'arg1' is left out"
  has "$(cprobe -x "$CASES/sdt/prog" -D '%plain hex=arg1:x32')" "arg1=%di:s32 hex=%di:x32"
  refuses 1 "Did you mean gated?" -x "$CASES/sdt/prog" -D sdt_shop:gatde
}

test_json_from_every_offline_action() {
  for action in '-L fib' '-V fib' -F '-D fib' '-n fib'; do
    # shellcheck disable=SC2086 # an option and its value
    cprobe -x "$FIB" --json $action 2>/dev/null | jq -es 'length > 0 and all(type == "object")' >/dev/null
  done
}

run_tests "$@"
