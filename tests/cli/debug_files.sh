#!/usr/bin/env bash
# Debug information wherever it lives, and files that are not what they should be.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
SEPARATE=$CASES/sepdebug
WORK=$CASES/work.c

test_build_id_folder_below_symfs() {
  refuses 1 "file has no debug information" -x "$SEPARATE/bid/prog" -D 'work n'
  has "$(cprobe --symfs "$SEPARATE/bid/root" -x "$SEPARATE/bid/prog" -D 'work n')" "n=%di:s32"
}

test_stripped_file_by_address() {
  address=$(nm "$SEPARATE/full" | awk '$3 == "work" { print $1 }')
  has "$(cprobe -x "$SEPARATE/bid/prog" -D "0x$address")" ":$(printf '%#x' "0x$address")"
  refuses 1 "middle of an instruction" -x "$SEPARATE/bid/prog" -D "$(printf '%#x' $((0x$address + 1)))"
}

test_debug_file_of_another_build() {
  cp "$SEPARATE/samedir" .
  objcopy --only-keep-debug "$PROGRAMS/fib" samedir.debug
  refuses 1 "samedir.debug belongs to another build" -x ./samedir -D 'work n'
}

test_zstd_sections() {
  objcopy --compress-debug-sections=zstd "$SEPARATE/full" zstd
  has "$(cprobe -x ./zstd -D 'work:3 n p->b')" " b=+"
  same "$(cprobe -x ./zstd -D 'work:3 n p->b' | cut -d: -f3-)" "$(cprobe -x "$SEPARATE/full" -D 'work:3 n p->b' | cut -d: -f3-)"
}

test_split_units_in_a_package() {
  for build in 'gcc -gdwarf-4 dwp' 'clang -gdwarf-5 llvm-dwp'; do
    read -r compiler version packager <<<"$build"
    for unit in ticker ticker_library; do
      $compiler -g -O2 "$version" -gsplit-dwarf -c "$ROOT/fixtures/programs/$unit.c"
    done
    $compiler -o packaged ticker.o ticker_library.o
    loose=$(cprobe -x ./packaged -D 'handle_request:2 id' -D 'main argv[1]:string')
    has "$loose" "id=%di:s32"
    $packager -e packaged -o packaged.dwp
    rm ./*.dwo
    same "$(cprobe -x ./packaged -D 'handle_request:2 id' -D 'main argv[1]:string')" "$loose"
    rm packaged.dwp
  done
  mkfifo ticker.dwo
  refuses 1 "ticker.dwo" -x ./packaged -D 'main argc'
}

# As Fedora ships its programs.
test_symbols_in_gnu_debugdata() {
  objcopy --only-keep-debug "$PROGRAMS/fib" mini
  objcopy --strip-all --keep-symbol=fib mini
  xz mini
  objcopy --strip-all --add-section .gnu_debugdata=mini.xz "$PROGRAMS/fib" fib
  same "$(cprobe -x ./fib -D fib | sed 's/.*://')" "$(nm "$PROGRAMS/fib" | awk '$3 == "fib" { sub("^0*", "0x"); print $1 }')"
}

test_a_program_or_library_by_its_name() {
  same "$(cprobe -x libc -D malloc)" "$(cprobe -x "$LIBC" -D malloc)"
  same "$(PATH=$PROGRAMS:$PATH cprobe -x fib -D fib)" "$(cprobe -x "$PROGRAMS/fib" -D fib)"
  refuses 1 "nosuch" -x nosuch -D fib
}

test_lines_without_their_source() {
  cp "$ROOT/fixtures/programs/fib.c" .
  gcc -g -o fib fib.c
  with_text=$(cprobe -x ./fib -L fib --json | jq 'select(.probeable) | .line')
  test -n "$with_text"
  rm fib.c
  same "$(cprobe -x ./fib -L fib --json 2>said | jq 'select(.text == null) | .line')" "$with_text"
  has "$(<said)" "-s DIR"
}

test_a_types_layout_is_gdbs() {
  program=$PROGRAMS/values/gcc-O2
  for member in $(cprobe -x "$program" -V --type 'struct reading' --json | jq -r '.members[] | "\(.name),\(.offset),\(.size)"' | grep .); do
    field="((struct reading *)0)->${member%%,*}"
    same "${member#*,}" "$(gdb -batch -ex "printf \"%d,%d\", &$field, sizeof($field)" "$program")"
    checked=1
  done
  same "${checked:-}" 1
  refuses 1 "struct nosuch" -x "$program" -V --type 'struct nosuch'
}

test_files_that_are_no_programs() {
  mkdir folder
  mkfifo fifo
  echo text >text
  : >empty
  head -c 3000 "$SEPARATE/full" >truncated
  for name in folder fifo text empty truncated missing; do
    refuses 1 "$name" -x "./$name" -D work
    refuses 1 "$name" -k "./$name" -D work
  done
  refuses 1 "is not a vmlinux" -k "$SEPARATE/full" -D work
}

test_another_architecture_is_refused() {
  echo 'int f(void) { return 1; }' | clang --target=riscv64-linux-gnu -fuse-ld=lld -shared -nostdlib -x c - -o riscv
  refuses 1 "unsupported architecture" -x ./riscv -F
}

test_damaged_dwarf_never_crashes() {
  read -r start size < <(readelf -SW "$SEPARATE/full" | sed -n 's/.*\.debug_info *PROGBITS *0* *\(\w*\) \(\w*\).*/\1 \2/p')
  cp "$SEPARATE/full" damaged
  printf '\377\377\377\177' | dd of=damaged bs=1 seek=$((0x$start)) conv=notrunc status=none
  refuses 1 "damaged is damaged" -x ./damaged -D 'work n'
  RANDOM=7 answered=0
  for ((round = 0; round < 150; round++)); do
    cp "$SEPARATE/full" damaged
    for _ in 1 2 3; do
      printf '%b' "\\0$(printf %o $((RANDOM % 256)))" |
        dd of=damaged bs=1 seek=$((0x$start + RANDOM % (0x$size * 3))) conv=notrunc status=none
    done
    if timeout 60 "$CPROBE" -x ./damaged -D "work:3 \$vars p->b" >definition 2>said; then
      has "$(<definition)" "p:probe_damaged/"
      answered=$((answered + 1))
    else
      same $? 1
      has "$(<said)" "Error: "
    fi
  done
  # Else the damage missed, or the spec is refused whatever the file holds.
  ((answered > 0 && answered < 150))
}

# In a network namespace of its own, as the server listens on every interface.
serve_and_ask() {
  ip link set lo up
  debuginfod -p 8002 -d :memory: -F served >server.log 2>&1 &
  trap 'kill $!' EXIT
  export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
  mkdir cache
  echo 0 >cache/cache_miss_s
  eventually "$CPROBE" -q -x ./stripped -D 'work n' >definition
  has "$(<definition)" "n=%di:s32"
  # The server's mounts still have the source; this shell's no longer do.
  has "$(unshare -m sh -c "mount -t tmpfs none sources && $CPROBE -x ./stripped -L work")" "sink = p->b;"
  rm -r cache
  has "$(script -qec "$CPROBE -x ./stripped -V work" /dev/null)" "Downloading"

  rm -r cache
  kill -STOP $!
  DEBUGINFOD_TIMEOUT=1 refuses 1 "timed out" -x ./stripped -D 'work n'
  kill -CONT $!
}

# A server that gives no length, and takes longer than the time-out to send it all.
trickle_and_ask() {
  ip link set lo up
  perl -e 'socket(S, 2, 1, 0); bind(S, pack("Sna4x8", 2, 8002, "\x7f\0\0\1")) or die; listen(S, 9); open(F, ">listening");
    accept(C, S); while (<C> =~ /\S/) {} syswrite(C, "HTTP/1.0 200 OK\r\n\r\n"); open(F, "served");
    while (read(F, $part, (-s "served") / 5)) { syswrite(C, $part); select(undef, undef, undef, 0.6) }' &
  eventually test -e listening
  export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1 DEBUGINFOD_TIMEOUT=2
  has "$(cprobe -x ./stripped -D 'work n')" "n=%di:s32"
}

test_a_download_of_unknown_length() {
  unshare -rn true || skip "this user cannot make a network namespace"
  gcc -g -O2 -o served "$WORK"
  strip -o stripped served
  head -c 2M /dev/zero >>served
  unshare -rn bash "$SUITE" trickle_and_ask
}

test_debuginfod() {
  unshare -rn true || skip "this user cannot make a network namespace"
  mkdir served sources
  cp "$WORK" sources
  gcc -g -O2 -o served/prog "$PWD/sources/work.c"
  strip -o stripped served/prog
  unshare -rn bash "$SUITE" serve_and_ask
}

run_tests "$@"
