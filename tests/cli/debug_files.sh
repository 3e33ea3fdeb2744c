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

test_what_libdw_cannot_read_is_named() {
  objcopy --compress-debug-sections=zstd "$SEPARATE/full" zstd
  refuses 1 "zstd" -x ./zstd -D 'work n'
  gcc -g -O2 -gdwarf-4 -gsplit-dwarf -c "$WORK" -o packaged.o
  gcc -o packaged packaged.o
  dwp -e packaged -o packaged.dwp
  rm packaged.dwo
  refuses 1 ".dwp" -x ./packaged -D 'work n'
  rm packaged.dwp
  mkfifo packaged.dwo
  refuses 1 "packaged.dwo" -x ./packaged -D 'work n'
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

test_debuginfod() {
  unshare -rn true || skip "this user cannot make a network namespace"
  mkdir served sources
  cp "$WORK" sources
  gcc -g -O2 -o served/prog "$PWD/sources/work.c"
  strip -o stripped served/prog
  unshare -rn bash "$SUITE" serve_and_ask
}

run_tests "$@"
