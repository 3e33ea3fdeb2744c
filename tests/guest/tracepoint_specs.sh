#!/usr/bin/env bash
# Tracepoints and system calls as specs, with only BTF. The expected values are the test program's constants, or come from /sys.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
without_kernel_dwarf "$@"
unset ENGINE
CALLS=$CASES/system_calls/prog
READ_DISK=(dd if=/dev/vda of=/dev/null bs=12288 count=1 skip=2 iflag=direct)

test_a_tracepoint_has_typed_arguments_and_fields() {
  local disk
  disk=$(tr : , </sys/block/vda/dev)
  same "$(json '[.event, .fields[]]' trace 'typed=block:block_rq_issue rq->q->disk->disk_name rq->__sector' \
    --where 'rq->__data_len == 12288' -- "${READ_DISK[@]}")" '["block:typed","vda",48]'
  same "$(json '[.event, .fields.sector, .fields.comm, .labels.dev]' trace block:block_rq_issue --where 'bytes == 12288' -- "${READ_DISK[@]}")" \
    "[\"block:block_rq_issue\",48,\"dd\",\"$disk\"]"
  same "$(json '[.fields.first_minor, .fields.comm, .fields.sum, .labels.dev]' trace --save run.db \
    'block:block_rq_issue rq->q->disk->first_minor comm dev sum=sector+rq->__data_len' --where 'bytes == 12288 && rq' -- "${READ_DISK[@]}")" \
    "[${disk#*,},\"dd\",12336,\"$disk\"]"
  report_repeats events.json
}

run_tests "$@"
