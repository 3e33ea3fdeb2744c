#!/usr/bin/env bash
# How soon the overhead limit gives a loaded server its throughput back. Needs root, and its own mount and
# network namespaces.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
mountpoint -q /sys/kernel/tracing || mount -t tracefs nodev /sys/kernel/tracing
ip link set lo up

# So that no other process meets the probes.
cp /usr/bin/redis-server .
for library in $(ldd redis-server | grep -o '=> /[^ ]*' | cut -c 4-); do
  cp "$library" "${library##*/}"
  mount --bind "${library##*/}" "$library"
done
./redis-server --save '' >/dev/null &
server=$!
eventually redis-cli ping >/dev/null 2>&1
timeout 120 redis-benchmark -t get -n 1000000000 -P 8 -c 8 -q >/dev/null 2>&1 &
trap 'kill $(jobs -p); rm -rf "$WORK"' EXIT

# rates SAMPLES: ten times a second, "SECONDS REQUESTS-A-SECOND" by the server's own clock and count.
rates() {
  redis-cli -r "$1" -i 0.1 info all | awk -F : '
    $1 == "server_time_usec" { now = $2 / 1e6 }
    $1 == "total_commands_processed" { if (before) printf "%.3f %d\n", now, ($2 - count) / (now - before); before = now; count = $2 }'
}

row() { # command
  local usual
  # shellcheck disable=SC2046 # a word for each rate
  usual=$(median $(rates 20 | cut -d ' ' -f 2))
  rates 80 >traced &
  "$CPROBE" "$@" -p "$server" --duration 5 -o results 2>messages
  wait $!
  has "$(<messages)" "came off"
  # It is back once it stays back for half a second. Later dips are other processes' doing.
  awk -v usual="$usual" -v work="$*" '
    !least || $2 < least { least = $2 }
    $2 < usual / 5 && !first { first = before ? before : $1 }
    first && good < 5 { if ($2 < usual / 2) { last = $1; good = 0 } else good++ }
    { before = $1 }
    END { printf "| `%s -p` | %.1f%% | %.1f s |\n", work, 100 * least / usual, last - first }' traced
}

printf '\nredis under redis-benchmark\n\n| Work | Least throughput | Until half of it is back |\n|---|--:|--:|\n'
row calls
row calls --engine tracefs
row leaks
