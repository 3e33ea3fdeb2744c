/* The BPF compiler's programs, run in an interpreter. C and its library give the expected values.
 */
#include "../../probe/engine/bpf/compile/emit_program.h"
#include "../../probe/engine/bpf/compile/emit_spans.h"
#include "base/buckets.h"
#include "bpf_interpreter.h"

#include <elf.h>
#include <fnmatch.h>

/* The DWARF numbers of x86-64's rax, rdx, rcx and rsp. */
enum { A = 0, B = 1, ZERO = 2, FRAME = 7 };
enum { MOST_PROBES = 2, SPAN_CAPACITY = 3, SPAN_BYTES = 256, SCRATCH_BYTES = 65536 };
enum { TASK_STACK_BYTES = 4096, TID_ABOVE_PID_MAX = 1 << 23 };

static struct machine machine;
static struct host host;
static struct arena *trees;
static uint64_t context, task_stack;

static void size_map(enum map_name name, unsigned key_bytes, unsigned value_bytes,
                     unsigned capacity)
{
    machine.maps[name].key_bytes = key_bytes;
    machine.maps[name].value_bytes = value_bytes;
    machine.maps[name].capacity = capacity;
}

static void make_array(enum map_name name, unsigned value_bytes, unsigned count)
{
    size_map(name, sizeof(uint32_t), value_bytes, count);
    for (uint32_t index = 0; index < count; index++)
        map_insert(&machine, &machine.maps[name], &index, NULL);
}

/* The made-up task_struct has one member, which points at the task's stack. */
static uint64_t new_task(void)
{
    return add_memory(&machine, KERNEL_START, &task_stack, sizeof(task_stack));
}

static void run_case(const void *test)
{
    struct control control = {.is_on = true};

    trees = arena_new();
    host = (struct host){.arch = arch_for_machine(EM_X86_64),
                         .support = {.is_modern = true, .shares_pids = true},
                         .constants = g_byte_array_new(),
                         .offsets = {[TASK_STACK] = 1}};
    machine = machine_new();
    machine.pid = machine.tid = TID_ABOVE_PID_MAX;
    machine.control = add_memory(&machine, KERNEL_START, NULL, SCRATCH_BYTES);
    memcpy(valid_memory(&machine, machine.control, sizeof(control)), &control, sizeof(control));
    context = add_memory(&machine, KERNEL_START, NULL, MOST_REGISTERS * sizeof(uint64_t));
    task_stack = add_memory(&machine, KERNEL_START, NULL, TASK_STACK_BYTES);
    machine.user_registers = task_stack + TASK_STACK_BYTES;
    machine.task = new_task();
    make_array(MAP_SCRATCH, SCRATCH_BYTES, 1);
    make_array(MAP_COUNTERS, sizeof(struct probe_counters), MOST_PROBES);
    size_map(MAP_SPANS, sizeof(struct span_key), SPAN_BYTES, SPAN_CAPACITY);

    ((GTestFunc)test)();
    machine_clear(&machine);
    g_byte_array_unref(host.constants);
    arena_free(trees);
}

static void give(unsigned number, uint64_t value)
{
    uint64_t address = context + host.arch->saved_registers[number] * sizeof(value);
    memcpy(valid_memory(&machine, address, sizeof(value)), &value, sizeof(value));
}

static const struct expr *reg(unsigned number)
{
    return expr_register(trees, number);
}

static const struct expr *saved(const struct expr *expr)
{
    return expr_of(trees, (struct expr){.op = EXPR_SAVED, .a = expr});
}

static struct shape number(const struct expr *expr)
{
    return shape_of_number(form_of_number(FORM_SIGNED, sizeof(uint64_t)), expr);
}

static const struct record_layout *lay_out(struct lowering_request request,
                                           const struct shape *shapes, unsigned count)
{
    g_autoptr(GPtrArray) array = g_ptr_array_new();
    for (unsigned i = 0; i < count; i++)
        g_ptr_array_add(array, (void *)&shapes[i]);
    request.arena = trees;
    request.shapes = array;
    request.watch = &(struct watch){0};
    return record_layout_new(&request);
}

/* Compiles the probe into a whole program, and runs that. Returns whether it wrote a record. */
static bool fire(const struct probe *probe)
{
    g_autoptr(GPtrArray) probes = g_ptr_array_new();
    struct scope scope = {
        .host = &host, .attachment = &(struct attachment){.comm = NULL}, .shares_pids = true};

    g_byte_array_set_size(host.constants, 0);
    g_ptr_array_add(probes, (void *)probe);
    g_autoptr(GPtrArray) programs = programs_of_probes(&host, probes, NULL);
    g_autoptr(Assembly) code = program_assemble(&host, programs->pdata[0], 0, &scope);
    if (host.constants->len)
        memcpy(
            valid_memory(&machine, machine.control + sizeof(struct control), host.constants->len),
            host.constants->data, host.constants->len);
    g_ptr_array_set_size(machine.ring, 0);
    machine_run(&machine, code, context);
    return machine.ring->len;
}

/* Decodes a field of the latest record. */
static struct datum field(const struct probe *probe, unsigned index)
{
    const struct shape *shape = probe->layout->shapes->pdata[index];
    struct datum *spare = arena_allocate(trees, (shape_inner_data(shape) + 1) * sizeof(*spare));
    size_t size;
    const uint8_t *record = g_bytes_get_data(machine.ring->pdata[0], &size);

    return datum_of_shape(shape, &(struct machine_state){.memory = record, .memory_size = size},
                          &spare);
}

static const struct probe_counters *counters(void)
{
    return valid_memory(&machine, map_find(&machine.maps[MAP_COUNTERS], &(uint32_t){0}),
                        sizeof(struct probe_counters));
}

static unsigned open_spans(void)
{
    return g_hash_table_size(machine.maps[MAP_SPANS].values);
}

/* Adding a register that holds 0 keeps the lowering from leaving the last step to user space. */
static struct datum evaluate(const struct expr *expr)
{
    struct shape shape = number(expr_binary(trees, EXPR_ADD, expr, reg(ZERO)));
    struct probe probe = {.layout = lay_out((struct lowering_request){0}, &shape, 1)};

    g_assert_true(fire(&probe));
    return field(&probe, 0);
}

#define ASSERT_VALUE(expr, expected)                                                               \
    do {                                                                                           \
        struct datum got = evaluate(expr);                                                         \
        g_assert_cmpint(got.kind, ==, DATUM_SIGNED);                                               \
        g_assert_cmphex(got.number, ==, (uint64_t)(expected));                                     \
    } while (0)
#define ASSERT_UNKNOWN(expr) g_assert_cmpint(evaluate(expr).kind, ==, DATUM_NULL)

/* A constant operand is compiled differently from one in a register. */
static void check_operator(enum expr_op op, uint64_t b, uint64_t expected)
{
    ASSERT_VALUE(expr_binary(trees, op, reg(A), reg(B)), expected);
    ASSERT_VALUE(expr_binary(trees, op, reg(A), expr_constant(trees, b)), expected);
}

static void check_operators(uint64_t a, uint64_t b)
{
    int64_t x = (int64_t)a, y = (int64_t)b;

    give(A, a);
    give(B, b);
    check_operator(EXPR_ADD, b, a + b);
    check_operator(EXPR_SUBTRACT, b, a - b);
    check_operator(EXPR_MULTIPLY, b, a * b);
    check_operator(EXPR_AND, b, a & b);
    check_operator(EXPR_OR, b, a | b);
    check_operator(EXPR_XOR, b, a ^ b);
    check_operator(EXPR_EQUAL, b, a == b);
    check_operator(EXPR_LESS, b, x < y);
    check_operator(EXPR_LESS_UNSIGNED, b, a < b);
    check_operator(EXPR_BOTH, b, a && b);
    check_operator(EXPR_EITHER, b, a || b);
    check_operator(EXPR_SHIFT_LEFT, b, b < 64 ? a << b : 0);
    check_operator(EXPR_SHIFT_RIGHT, b, b < 64 ? a >> b : 0);
    check_operator(EXPR_SHIFT_RIGHT_SIGNED, b, x >> MIN(b, 63));
    if (!b || (x == INT64_MIN && y == -1))
        return;
    check_operator(EXPR_DIVIDE, b, x / y);
    check_operator(EXPR_MODULO, b, x % y);
    check_operator(EXPR_DIVIDE_UNSIGNED, b, a / b);
    check_operator(EXPR_MODULO_UNSIGNED, b, a % b);
}

static void test_operators(void)
{
    static const int64_t edges[] = {0, 1, -1, 7, -100, 64, UINT32_MAX, INT64_MAX, INT64_MIN};

    for (size_t i = 0; i < G_N_ELEMENTS(edges); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(edges); j++)
            check_operators(edges[i], edges[j]);
    }
}

static void test_loads(void)
{
    const struct {
        int8_t small;
        uint16_t half;
        int32_t word;
        uint64_t next;
    } object = {.small = -5,
                .half = 0xfedc,
                .word = -70000,
                .next = add_memory(&machine, KERNEL_START, &(int64_t){-42}, 8)};

    give(A, add_memory(&machine, 0, &object, sizeof(object)));
#define MEMBER(name)                                                                               \
    expr_load(trees, expr_offset(trees, reg(A), offsetof(typeof(object), name)),                   \
              sizeof(object.name))
    ASSERT_VALUE(MEMBER(small), (uint8_t)object.small);
    ASSERT_VALUE(MEMBER(half), object.half);
    ASSERT_VALUE(expr_signed(trees, MEMBER(word), 32), object.word);
    ASSERT_VALUE(expr_bits(trees, MEMBER(half), 3, 9), object.half >> 3 & 0x1ff);
    ASSERT_VALUE(expr_load(trees, MEMBER(next), 8), -42);
    ASSERT_UNKNOWN(expr_load_in(trees, SPACE_USER, MEMBER(next), 8));
    ASSERT_UNKNOWN(expr_load(trees, expr_offset(trees, reg(A), sizeof(object) - 1), 2));
}

static void test_unknown_operands(void)
{
    const struct expr *fault = expr_load(trees, reg(ZERO), 8);

    give(A, 9);
    ASSERT_UNKNOWN(expr_binary(trees, EXPR_DIVIDE, reg(A), reg(ZERO)));
    ASSERT_UNKNOWN(expr_binary(trees, EXPR_MODULO_UNSIGNED, reg(A), reg(ZERO)));
    ASSERT_UNKNOWN(expr_binary(trees, EXPR_BOTH, fault, reg(A)));
    ASSERT_UNKNOWN(expr_binary(trees, EXPR_EITHER, reg(ZERO), fault));
    ASSERT_VALUE(expr_binary(trees, EXPR_BOTH, fault, reg(ZERO)), false);
    ASSERT_VALUE(expr_binary(trees, EXPR_EITHER, fault, reg(A)), true);
    ASSERT_VALUE(expr_choose(trees, reg(ZERO), fault, reg(A)), 9);
    ASSERT_UNKNOWN(expr_choose(trees, reg(A), fault, reg(A)));
}

static void test_string_matches(void)
{
    static const char *const subjects[] = {
        "", "a", "abc", "abcabc", "libcrypto.so.3", "libcrypto.so.4", "a*c"};
    static const char *const patterns[] = {
        "", "abc", "ab*", "*bc", "a?c", "*b*b*", "[!a]*.[0-3]", "libcrypto.so.3", "a*c"};

    for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++) {
        give(A, add_memory(&machine, 0, subjects[i], strlen(subjects[i]) + 1));
        for (size_t j = 0; j < G_N_ELEMENTS(patterns); j++) {
            struct text_test test = {.extent = {.most_bytes = 64, .ends_at_zero = true},
                                     .pattern = patterns[j]};
            const struct expr *match =
                expr_of(trees, (struct expr){.op = EXPR_MATCH, .a = reg(A), .test = &test});
            ASSERT_VALUE(match, strcmp(subjects[i], patterns[j]) == 0);
            test.is_glob = true;
            ASSERT_VALUE(match, fnmatch(patterns[j], subjects[i], 0) == 0);
        }
    }
}

static void assert_text(struct datum datum, const char *expected)
{
    g_assert_cmpint(datum.kind, ==, DATUM_STRING);
    g_assert_cmpmem(datum.text, datum.size, expected, strlen(expected));
}

static void test_records(void)
{
    const uint64_t object[] = {-3, add_memory(&machine, 0, "a long name", sizeof("a long name"))};
    const struct expr *name = expr_load(trees, expr_offset(trees, reg(A), 8), 8);
    struct shape parts[] = {
        number(expr_load(trees, reg(A), 8)),
        shape_of_text(name, SPACE_USER,
                      (struct text_extent){.most_bytes = 6, .ends_at_zero = true}),
        shape_of_text(name, SPACE_USER,
                      (struct text_extent){.most_bytes = 11, .ends_at_zero = true})};
    struct shape whole = {.kind = SHAPE_RECORD,
                          .expr = reg(A),
                          .size = sizeof(object),
                          .parts = parts,
                          .part_count = 3};
    struct probe probe = {.layout = lay_out((struct lowering_request){0}, &whole, 1)};

    give(A, add_memory(&machine, 0, object, sizeof(object)));
    g_assert_true(fire(&probe));
    const struct datum *members = field(&probe, 0).elements;
    g_assert_cmphex(members[0].number, ==, object[0]);
    assert_text(members[1], "a long");
    assert_text(members[2], "a long name");
    g_assert_true(members[1].is_cut && !members[2].is_cut);

    give(A, 0);
    g_assert_true(fire(&probe));
    g_assert_cmpint(field(&probe, 0).kind, ==, DATUM_NULL);
}

static void test_conditions(void)
{
    const struct expr *quotient = expr_binary(trees, EXPR_DIVIDE, expr_constant(trees, 3), reg(A));
    struct probe probe = {.layout = lay_out((struct lowering_request){.test = quotient}, NULL, 0)};
    unsigned rejected = 0;

    for (int a = -5; a <= 5; a++) {
        give(A, a);
        g_assert_cmpint(fire(&probe), ==, a && 3 / a);
        rejected += a && !(3 / a);
    }
    g_assert_cmpuint(counters()->counts.rejected, ==, rejected);
    g_assert_cmpuint(counters()->counts.undecided, ==, 1);
}

static void test_tallies(void)
{
    static const int64_t amounts[] = {1000, 1023, 992, -70, 1001, -71, 5};
    struct shape amount = number(reg(A));
    struct probe probe = {.watch = {.is_tallied = true, .has_amount = true},
                          .layout = lay_out((struct lowering_request){0}, &amount, 1)};

    host.tally_key_bytes = sizeof(struct tally_key);
    size_map(MAP_TALLIES, host.tally_key_bytes, sizeof(struct tally_value), 2);
    for (size_t i = 0; i < G_N_ELEMENTS(amounts); i++) {
        give(A, amounts[i]);
        g_assert_false(fire(&probe));
    }
    const struct tally_value expected[] = {
        {.count = 4, .sum = 1000 + 1023 + 992 + 1001, .least = 992, .most = 1023},
        {.count = 2, .sum = -70 + -71, .sum_high = -2, .least = -71, .most = -70}};
    const struct tally_key keys[] = {{.bucket = bucket_of(1000)}, {.bucket = -bucket_of(70)}};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        const void *row = valid_memory(&machine, map_find(&machine.maps[MAP_TALLIES], &keys[i]),
                                       sizeof(*expected));
        g_assert_cmpmem(row, sizeof(*expected), &expected[i], sizeof(*expected));
    }
    const struct control *control = valid_memory(&machine, machine.control, sizeof(*control));
    g_assert_cmpuint(control->untallied, ==, 1);
}

/* A function's return, with register A as it was at the entry. */
static struct probe return_probe(struct lowering_request request)
{
    struct shape parameter = number(saved(reg(A)));
    return (struct probe){.ends_call = true,
                          .span_kind = 1,
                          .link = {.address = 1,
                                   .frame_there = reg(FRAME),
                                   .frame_here = reg(FRAME),
                                   .counts_calls = true},
                          .layout = lay_out(request, &parameter, 1)};
}

static void enter(struct probe probe, uint64_t frame, uint64_t parameter)
{
    probe.is_save = true;
    give(FRAME, frame);
    give(A, parameter);
    g_assert_false(fire(&probe));
    give(A, 0);
}

/* Returns the parameter that the event shows, 0 if that is unknown, or -1 if there is no event. */
static int64_t leave(struct probe probe, uint64_t frame)
{
    give(FRAME, frame);
    return fire(&probe) ? (int64_t)field(&probe, 0).number : -1;
}

static void test_calls_are_paired_by_frame_and_task(void)
{
    struct probe probe = return_probe((struct lowering_request){0});

    enter(probe, 200, 11);
    enter(probe, 100, 12);
    machine.pid++;
    enter(probe, 200, 13);
    g_assert_cmpint(leave(probe, 100), ==, 0);
    g_assert_cmpint(leave(probe, 200), ==, 13);
    machine.pid--;
    g_assert_cmpint(leave(probe, 100), ==, 12);
    g_assert_cmpint(leave(probe, 200), ==, 11);
    g_assert_cmpuint(open_spans(), ==, 0);

    enter(probe, 200, 14);
    enter(probe, 200, 15);
    g_assert_cmpint(leave(probe, 200), ==, 15);
    g_assert_cmpuint(counters()->counts.unwound, ==, 1);
}

static void test_a_full_table_keeps_its_spans(void)
{
    struct probe probe = return_probe((struct lowering_request){0}), required = probe;

    required.link.tracks_calls = required.link.is_required = true;
    for (int depth = 1; depth <= SPAN_CAPACITY + 1; depth++)
        enter(probe, depth, depth);
    enter(required, 99, 99);
    g_assert_cmpuint(counters()->counts.unsaved, ==, 1);
    g_assert_cmpuint(counters()->counts.dropped, ==, 1);
    g_assert_cmpint(leave(required, 99), ==, -1);
    g_assert_cmpint(leave(probe, SPAN_CAPACITY + 1), ==, 0);
    for (int depth = SPAN_CAPACITY; depth; depth--)
        g_assert_cmpint(leave(probe, depth), ==, depth);
}

/* Opens a span with register A as its key, and says whether another thread can close it. */
static bool closes_in_another_thread(enum span_owner owner)
{
    g_autoptr(Assembly) opening = assembly_new(), closing = assembly_new();
    struct assembly *programs[] = {opening, closing};
    struct span_request span = {.kind = 1, .words = {reg(A)}, .owner = owner};
    unsigned before = open_spans();

    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++) {
        struct emitter emitter = {.code = programs[i], .host = &host};
        struct label done = new_label(emitter.code);
        put_move(emitter.code, R_CONTEXT, R1);
        put_constant(emitter.code, R_RECORD,
                     map_find(&machine.maps[MAP_SCRATCH], &(uint32_t){0}) +
                         sizeof(struct workspace));
        emit_span_key(&emitter, &span, done);
        if (emitter.code == opening)
            emit_span_open(&emitter, &span, CELL(R_RECORD, 0, 0), done);
        else
            emit_span_close(emitter.code);
        put_label(emitter.code, done);
        put_exit(emitter.code, 0);
    }
    machine_run(&machine, opening, context);
    g_assert_cmpuint(open_spans(), ==, before + 1);
    machine.tid++;
    machine.pid += owner == OWNER_NONE;
    machine_run(&machine, closing, context);
    return open_spans() == before;
}

static void test_span_owners(void)
{
    g_assert_true(closes_in_another_thread(OWNER_NONE));
    g_assert_true(closes_in_another_thread(OWNER_PROCESS));
    g_assert_false(closes_in_another_thread(OWNER_THREAD));
}

static struct probe gated(const struct function_set *set)
{
    return (struct probe){.watch = {.functions = set},
                          .layout = lay_out((struct lowering_request){0}, NULL, 0)};
}

static bool passes(const struct probe *probe, uint64_t cookie)
{
    machine.cookie = cookie;
    return fire(probe);
}

static void test_root_gate(void)
{
    struct function_set set = {.gate = GATE_INSIDE_ROOTS};
    struct probe entry = gated(&set), exit = entry;
    uint64_t task = machine.task;

    exit.is_return = true;
    g_assert_false(passes(&entry, 0) || passes(&exit, COOKIE_IS_ROOT));
    g_assert_true(passes(&entry, COOKIE_IS_ROOT) && passes(&entry, COOKIE_IS_ROOT));
    machine.task = new_task();
    g_assert_false(passes(&entry, 0));
    machine.task = task;
    g_assert_true(passes(&exit, COOKIE_IS_ROOT) && passes(&entry, 0) && passes(&exit, 0));
    g_assert_true(passes(&exit, COOKIE_IS_ROOT));
    g_assert_false(passes(&entry, 0));
    g_assert_cmpuint(open_spans(), ==, 0);

    for (int i = 0; i <= SPAN_CAPACITY; i++) {
        machine.task = new_task();
        g_assert_cmpint(passes(&entry, COOKIE_IS_ROOT), ==, i < SPAN_CAPACITY);
    }
    g_assert_cmpuint(counters()->counts.dropped, ==, 1);
}

static void test_a_freed_task_loses_its_gate(void)
{
    struct function_set set = {.gate = GATE_INSIDE_ROOTS};
    struct probe entry = gated(&set);
    g_autoptr(Assembly) code =
        task_program_assemble(&(struct scope){.has_gates = true}, ON_FREED_TASK);

    g_assert_true(passes(&entry, COOKIE_IS_ROOT));
    machine_run(&machine, code,
                add_memory(&machine, KERNEL_START, &(uint64_t){new_task()}, WORD_BYTES));
    g_assert_true(passes(&entry, 0));
    machine_run(&machine, code, add_memory(&machine, KERNEL_START, &machine.task, WORD_BYTES));
    g_assert_false(passes(&entry, 0));
}

/* A greater height is a frame further out. */
static bool returns(const struct probe *probe, unsigned height, uint64_t result)
{
    give(FRAME, task_stack + height);
    give(A, result);
    return fire(probe);
}

static void test_error_gate(void)
{
    struct function_set set = {.gate = GATE_ERRORS};
    struct probe probe = gated(&set);

    g_assert_false(returns(&probe, 100, 0) || returns(&probe, 100, (uint32_t)-EINVAL));
    g_assert_false(returns(&probe, 2 * TASK_STACK_BYTES, -EINVAL));
    machine.cookie = COOKIE_RETURNS_INT;
    g_assert_true(returns(&probe, 100, (uint32_t)-EINVAL));
    g_assert_true(returns(&probe, 50, 0));
    g_assert_false(returns(&probe, 60, 0) || returns(&probe, 100, 0));
    g_assert_true(returns(&probe, 200, 0));
    g_assert_false(returns(&probe, 150, 0));
}

static void test_hazards_are_counted(void)
{
    struct probe probe = return_probe((struct lowering_request){
        .hazard_tests = {[HAZARD_FORK] = expr_binary(trees, EXPR_EQUAL, saved(reg(B)), reg(B)),
                         [HAZARD_STALE_SPAN] = saved(expr_load(trees, reg(A), 1))}});
    uint64_t is_direct = add_memory(&machine, 0, &(bool){true}, 1), unreadable = 1;

    probe.link.is_required = true;
    enter(probe, 100, is_direct);
    leave(probe, 100);
    g_assert_cmpuint(counters()->hazards[HAZARD_FORK] + counters()->hazards[HAZARD_STALE_SPAN], ==,
                     0);
    enter(probe, 100, unreadable);
    give(B, 1);
    leave(probe, 100);
    g_assert_cmpuint(counters()->hazards[HAZARD_FORK], ==, 1);
    g_assert_cmpuint(counters()->hazards[HAZARD_STALE_SPAN], ==, 1);
}

#define CODE(bytes) add_memory(&machine, 0, (const char[16]){bytes}, 16)

/* Returns how far the target lies past a call that ends at byte 8, or 0 if that is not direct. */
static int64_t call_distance(unsigned architecture, uint64_t code)
{
    give(A, code + 8);
    struct datum target =
        evaluate(arch_for_machine(architecture)->direct_call_target(trees, reg(A)));
    return target.kind == DATUM_NULL ? 0 : (int64_t)(target.number - code - 8);
}

static bool is_plt_stub(unsigned architecture, uint64_t code)
{
    give(A, code);
    return evaluate(arch_for_machine(architecture)->is_plt_stub(trees, reg(A))).number;
}

static void test_direct_calls(void)
{
    /* call .-3; call *%rax; bl .-8; blr x1 */
    g_assert_cmpint(call_distance(EM_X86_64, CODE("\0\0\0\xe8\xf8\xff\xff\xff")), ==, -3 - 5);
    g_assert_cmpint(call_distance(EM_X86_64, CODE("\0\0\0\0\0\0\xff\xd0")), ==, 0);
    g_assert_cmpint(call_distance(EM_AARCH64, CODE("\0\0\0\0\xfe\xff\xff\x97")), ==, -8 - 4);
    g_assert_cmpint(call_distance(EM_AARCH64, CODE("\0\0\0\0\x20\0\x3f\xd6")), ==, 0);
    /* jmp *0(%rip), alone and after endbr64 and bnd; jmp *%rdi */
    g_assert_true(is_plt_stub(EM_X86_64, CODE("\xff\x25")));
    g_assert_true(is_plt_stub(EM_X86_64, CODE("\xf3\x0f\x1e\xfa\xf2\xff\x25")));
    g_assert_false(is_plt_stub(EM_X86_64, CODE("\xff\xe7")));
    /* adrp x16, alone and after bti c; br x0 */
    g_assert_true(is_plt_stub(EM_AARCH64, CODE("\x90\0\0\xf0")));
    g_assert_true(is_plt_stub(EM_AARCH64, CODE("\x5f\x24\x03\xd5\x90\0\0\xf0")));
    g_assert_false(is_plt_stub(EM_AARCH64, CODE("\0\0\x1f\xd6")));
}

#define ADD(name) g_test_add_data_func("/bpf_compiler/" #name, test_##name, run_case)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD(operators);
    ADD(loads);
    ADD(unknown_operands);
    ADD(string_matches);
    ADD(records);
    ADD(conditions);
    ADD(tallies);
    ADD(calls_are_paired_by_frame_and_task);
    ADD(a_full_table_keeps_its_spans);
    ADD(span_owners);
    ADD(root_gate);
    ADD(a_freed_task_loses_its_gate);
    ADD(error_gate);
    ADD(hazards_are_counted);
    ADD(direct_calls);
    return g_test_run();
}
