/*
 * Finds where a source line begins. A line may have many rows: one for each statement or macro step
 * on it, one for each time that the code returns to it, and one for each unrolled copy. Following
 * the control flow shows which rows are the first on some path, and which are copies of such a row.
 */
#include "../debug_info_private.h"
#include "binary/arch.h"
#include "binary/code.h"
#include "binary/symbols.h"
#include "dwarf/statements.h"

/*
 * Whether the paths that reach an instruction have not yet entered the line, are within it, or have
 * left it.
 */
enum { NOT_YET = 1, WITHIN = 2, LEFT = 4 };

struct step {
    const struct instruction *to;
    uint8_t states;
};

struct flow_analysis {
    const struct arch *arch;
    bool traps_resume; /* execution continues after a trap, as after a kernel WARN() */
    const struct code *code;
    GArray *statements; /* of one instance, in address order */
    unsigned line;
    uint8_t *at_instruction, *at_statement;
    unsigned *first_statement; /* per instruction: an index plus one, or 0 */
    GArray *pending;           /* instruction indexes */
    GArray *after_calls;       /* struct step */
};

static void reach(struct flow_analysis *flow, const struct instruction *instruction, uint8_t states)
{
    unsigned index = instruction ? code_index_of(flow->code, instruction) : 0;
    if (instruction && (states & ~flow->at_instruction[index])) {
        flow->at_instruction[index] |= states;
        g_array_append_val(flow->pending, index);
    }
}

static uint8_t pass_statements(struct flow_analysis *flow, unsigned index, uint64_t address)
{
    uint8_t states = flow->at_instruction[index];
    for (unsigned i = flow->first_statement[index] - 1; i < flow->statements->len; i++) {
        const struct statement *statement = &g_array_index(flow->statements, struct statement, i);
        if (statement->place.address != address)
            break;
        flow->at_statement[i] |= states;
        if (statement->place.line == flow->line)
            states = WITHIN;
        /* Without markers, a later line is as likely to be the rest of the same statement. */
        else if ((states & WITHIN) && (statement->is_marker || statement->place.line < flow->line))
            states = (states & ~WITHIN) | LEFT;
    }
    return states;
}

/* Returns the states at indirect jumps. */
static uint8_t follow_pending(struct flow_analysis *flow)
{
    uint8_t at_indirect_jumps = 0;
    while (flow->pending->len) {
        unsigned index = g_array_index(flow->pending, unsigned, flow->pending->len - 1);
        const struct instruction *at =
            &g_array_index(flow->code->instructions, struct instruction, index);
        g_array_set_size(flow->pending, flow->pending->len - 1);

        uint8_t states = pass_statements(flow, index, at->address);
        bool falls_through = instruction_may_go_on(at) && (!at->is_trap || flow->traps_resume);
        const struct instruction *next = falls_through ? code_next(flow->code, at) : NULL;
        /* A call may never return, and the code after it may be reached only by jumps. */
        if (next && (at->flow == FLOW_CALL || at->is_trap) && next->is_target)
            g_array_append_val(flow->after_calls, ((struct step){.to = next, .states = states}));
        else
            reach(flow, next, states);
        if (at->flow == FLOW_BRANCH || at->flow == FLOW_JUMP)
            reach(flow, code_at(flow->code, at->target), states);
        if (at->flow == FLOW_JUMP && !at->target)
            at_indirect_jumps |= states;
    }
    return at_indirect_jumps;
}

static uint8_t propagate(struct flow_analysis *flow)
{
    uint8_t at_indirect_jumps = follow_pending(flow);
    for (unsigned i = 0; i < flow->after_calls->len; i++) {
        struct step step = g_array_index(flow->after_calls, struct step, i);
        /* If only the line itself jumps there, that code is the rest of the line. */
        if (flow->at_instruction[code_index_of(flow->code, step.to)] != WITHIN ||
            flow->first_statement[code_index_of(flow->code, step.to)])
            reach(flow, step.to, step.states);
        at_indirect_jumps |= follow_pending(flow);
    }
    g_array_set_size(flow->after_calls, 0);
    return at_indirect_jumps;
}

static void analyse(struct flow_analysis *flow, uint64_t entry)
{
    for (unsigned i = flow->statements->len; i > 0; i--) {
        const struct instruction *at = code_at(
            flow->code, g_array_index(flow->statements, struct statement, i - 1).place.address);
        if (at)
            flow->first_statement[code_index_of(flow->code, at)] = i;
    }
    reach(flow, code_at(flow->code, entry), NOT_YET);
    uint8_t unseen_states = propagate(flow);
    /* The remaining statements are reached by jump tables, jump labels and exceptions. */
    FOR_EACH (struct instruction, at, flow->code->instructions) {
        unsigned index = code_index_of(flow->code, at);
        if (flow->at_instruction[index] || !flow->first_statement[index])
            continue;
        uint8_t before = index ? flow->at_instruction[index - 1] : 0;
        reach(flow, at, unseen_states ?: before ?: LEFT);
        propagate(flow);
    }
}

static bool stores_outside_frame(const struct flow_analysis *flow,
                                 const struct instruction *instruction)
{
    int base = instruction->slot_size ? instruction->slot_base : -1;
    return instruction->stores && base != (int)flow->arch->stack_pointer &&
           base != (int)flow->arch->frame_pointer;
}

static const struct instruction *instruction_of(const struct flow_analysis *flow,
                                                const struct statement *statement)
{
    return code_at(flow->code, statement->place.address);
}

/* Whether `statement`, reached in these states, is a copy of `first`. */
static bool is_copy(const struct flow_analysis *flow, const struct statement *statement,
                    uint8_t states, const struct statement *first)
{
    const struct instruction *own = instruction_of(flow, statement),
                             *original = instruction_of(flow, first);
    if (first->column != statement->column || !own || !original)
        return false;
    if (statement->is_marker)
        return states & LEFT;
    /*
     * Instruction scheduling scatters one expression over rows of the same column, but their
     * opcodes differ. An unrolled loop may have no row between its copies, which can then be
     * recognized only by a repeated store.
     */
    return own->mnemonic == original->mnemonic &&
           ((states & LEFT) || (stores_outside_frame(flow, own) && original->stores));
}

static bool begins_line(const struct flow_analysis *flow, unsigned index)
{
    const struct statement *statement = &g_array_index(flow->statements, struct statement, index);
    uint8_t states = flow->at_statement[index];
    bool is_first = states & NOT_YET, repeats_first = false;

    for (unsigned i = 0; i < flow->statements->len; i++) {
        const struct statement *first = &g_array_index(flow->statements, struct statement, i);
        if (i == index || first->place.line != flow->line || !(flow->at_statement[i] & NOT_YET))
            continue;
        /* The marker of a `break` can slide to where other paths join. */
        if (statement->is_marker && (states & WITHIN) && first->column < statement->column)
            is_first = false;
        repeats_first |= is_copy(flow, statement, states, first);
    }
    return is_first || repeats_first;
}

static void add_beginnings(struct binary *binary, const struct code *code, uint64_t entry,
                           GArray *statements, unsigned line, GArray *places)
{
    g_autofree uint8_t *at_instruction = g_malloc0(code->instructions->len);
    g_autofree uint8_t *at_statement = g_malloc0(statements->len);
    g_autofree unsigned *first_statement = g_new0(unsigned, code->instructions->len);
    g_autoptr(GArray) pending = ARRAY_OF(unsigned);
    g_autoptr(GArray) after_calls = ARRAY_OF(struct step);
    struct flow_analysis flow = {.arch = binary_arch(binary),
                                 .traps_resume = binary_kind(binary) != BINARY_PROGRAM,
                                 .code = code,
                                 .statements = statements,
                                 .line = line,
                                 .at_instruction = at_instruction,
                                 .at_statement = at_statement,
                                 .first_statement = first_statement,
                                 .pending = pending,
                                 .after_calls = after_calls};
    const struct statement *fallback = NULL;
    unsigned before = places->len;

    analyse(&flow, entry);
    for (unsigned i = 0; i < statements->len; i++) {
        const struct statement *statement = &g_array_index(statements, struct statement, i);
        if (statement->place.line != line)
            continue;
        fallback = fallback ?: statement;
        if (begins_line(&flow, i))
            g_array_append_val(places, statement->place);
    }
    if (places->len == before && fallback)
        g_array_append_val(places, fallback->place);
}

static GArray *owned_by(GArray *statements, const struct instance *instance)
{
    GArray *owned = ARRAY_OF(struct statement);
    FOR_EACH (struct statement, statement, statements) {
        if (statement->place.instance == instance)
            g_array_append_val(owned, *statement);
    }
    return owned;
}

/*
 * A coroutine resumes in the middle of the line that was suspended, which does not begin that line
 * again. In unoptimized code, the line's first row is its beginning.
 */
static bool begins_at_first_row(const struct instance *function)
{
    const struct symbol *symbol = symbol_at(info_of(function)->binary, function->entry);
    return symbol && symbol_resumes_coroutine(symbol) &&
           function_optimizer(function) == OPTIMIZER_NONE;
}

GArray *line_beginnings(const struct instance *function, const struct source_file *file,
                        unsigned line)
{
    struct debug_info *info = info_of(function);
    GArray *places = ARRAY_OF(struct place);
    g_autoptr(GArray) on_line = statements_in(function, file, line, line);
    g_autoptr(GArray) everything = NULL;
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    uint64_t entry = function->entry;

    FOR_EACH (struct statement, statement, on_line) {
        const struct instance *instance = statement->place.instance;
        if (!g_hash_table_add(done, (void *)instance))
            continue;
        g_autoptr(GArray) own = owned_by(on_line, instance);
        bool is_scattered = g_array_index(own, struct statement, own->len - 1).place.address !=
                            statement->place.address;
        g_autoptr(Code) code = is_scattered && !begins_at_first_row(function)
                                   ? code_around(info->binary, entry, NULL)
                                   : NULL;
        if (!code) {
            g_array_append_val(places, statement->place);
            continue;
        }
        everything = everything ?: statements_in(function, file, 1, UINT_MAX);
        g_autoptr(GArray) all_own = owned_by(everything, instance);
        add_beginnings(info->binary, code, entry, all_own, line, places);
    }
    return places;
}
