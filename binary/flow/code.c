/* Decodes whole functions, and caches the most recent ones. */
#include "../arch/arch_private.h"

#include "../binary_private.h"
#include "../elf/unwind_index.h"
#include "binary/symbols.h"

enum { MOST_FUNCTION_BYTES = 64 << 20, MOST_CACHED_FUNCTIONS = 8 };
/* Planning passes over the same functions several times, so this many instructions are kept. */
enum { MOST_KEPT_INSTRUCTIONS = 150000 };

struct code_cache {
    GQueue recent;    /* struct code, the most recently decoded first */
    GHashTable *kept; /* struct code, by the GBytes of its ranges */
    unsigned kept_instructions;
    const char *failure; /* why there is no disassembler, or NULL */
};

static void clear_code(void *code)
{
    g_array_unref(((struct code *)code)->instructions);
}

void code_release(const struct code *code)
{
    g_rc_box_release_full((void *)code, clear_code);
}

static void free_cache(void *data)
{
    struct code_cache *cache = data;
    g_queue_clear_full(&cache->recent, (GDestroyNotify)code_release);
    g_hash_table_unref(cache->kept);
    g_free(cache);
}

static GArray *ranges_around(struct binary *binary, uint64_t address)
{
    GArray *ranges = binary->guide.function_ranges(binary->guide.state, address);
    if (ranges)
        return ranges;

    ranges = ARRAY_OF(struct range);
    const struct symbol *symbol = symbol_at(binary, address);
    struct range range;
    if (symbol) {
        g_autofree char *cold_name = g_strconcat(symbol->name, ".cold", NULL);
        unsigned count;
        const struct symbol *cold = symbol_named(binary, cold_name, &count);
        range = symbol_range(binary, symbol);
        g_array_append_val(ranges, range);
        if (count == 1) {
            range = symbol_range(binary, cold);
            g_array_append_val(ranges, range);
        }
    } else if (unwind_index_range(binary, address, &range) ||
               binary->guide.unwound_range(binary->guide.state, address, &range)) {
        g_array_append_val(ranges, range);
    }
    return ranges;
}

bool code_decode(struct binary *binary, uint64_t address, struct instruction *instruction)
{
    size_t size;
    const uint8_t *bytes = binary_bytes(binary, address, &size);
    return bytes && binary->arch->decode(bytes, size, address, instruction);
}

static void mark_targets(struct code *code)
{
    const struct instruction *previous = NULL;
    FOR_EACH (struct instruction, instruction, code->instructions) {
        struct instruction *target = (struct instruction *)code_at(code, instruction->target);
        if (target && instruction->flow != FLOW_CALL)
            target->is_target = true;
        code->has_indirect_jump |= instruction->flow == FLOW_JUMP && !instruction->target;
        if (!previous || !instruction_may_go_on(previous) || !code_next(code, previous))
            instruction->is_target = true;
        previous = instruction;
    }
}

static struct code *decode_ranges(struct binary *binary, GArray *ranges)
{
    struct code *code = g_rc_box_new(struct code);
    uint64_t at = 0;
    *code = (struct code){.instructions = ARRAY_OF(struct instruction), .is_complete = true};
    g_array_sort(ranges, compare_starts);
    FOR_EACH (struct range, range, ranges) {
        struct instruction instruction;
        for (at = MAX(at, range->start); at < range->end; at += instruction.size) {
            if (at - range->start > MOST_FUNCTION_BYTES || !code_decode(binary, at, &instruction)) {
                code->is_complete = false;
                break;
            }
            g_array_append_val(code->instructions, instruction);
        }
    }
    mark_targets(code);
    return code;
}

bool code_was_readable(const struct binary *binary, GError **error)
{
    return !binary->code || !binary->code->failure ||
           FAIL(error, ERROR_FAILED,
                "%s. This needs the capstone library, to read the instructions.",
                binary->code->failure);
}

static struct code_cache *cache_of(struct binary *binary)
{
    g_autoptr(GError) cause = NULL;
    if (binary->code)
        return binary->code;
    binary->code = arena_adopt(binary->arena, g_new0(struct code_cache, 1), free_cache);
    binary->code->kept = g_hash_table_new_full(
        g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, (GDestroyNotify)code_release);
    if (!lazy_load(CAPSTONE_SONAME, &cause))
        binary->code->failure = arena_keep_string(binary->arena, cause->message);
    return binary->code;
}

static struct code *code_of_ranges(struct binary *binary, GArray *ranges)
{
    struct code_cache *cache = binary->code;
    g_autoptr(GBytes) key = g_bytes_new(ranges->data, ranges->len * sizeof(struct range));
    struct code *code = g_hash_table_lookup(cache->kept, key);

    if (code)
        return g_rc_box_acquire(code);
    code = decode_ranges(binary, ranges);
    if (cache->kept_instructions + code->instructions->len <= MOST_KEPT_INSTRUCTIONS) {
        cache->kept_instructions += code->instructions->len;
        g_hash_table_insert(cache->kept, g_steal_pointer(&key), g_rc_box_acquire(code));
    }
    return code;
}

const struct code *code_around(struct binary *binary, uint64_t address, GError **error)
{
    GQueue *recent = &cache_of(binary)->recent;
    if (!code_was_readable(binary, error))
        return NULL;
    for (const GList *link = recent->head; link; link = link->next) {
        if (code_at(link->data, address))
            return g_rc_box_acquire(link->data);
    }
    g_autoptr(GArray) ranges = ranges_around(binary, address);
    g_autoptr(Code) code = code_of_ranges(binary, ranges);
    if (!code->instructions->len)
        return FAIL_NULL(error, ERROR_FAILED,
                         "%s does not tell where the instructions around %#" PRIx64 " begin.",
                         binary->file.path, address);
    g_queue_push_head(recent, g_rc_box_acquire((void *)code));
    if (recent->length > MOST_CACHED_FUNCTIONS)
        code_release(g_queue_pop_tail(recent));
    return g_steal_pointer(&code);
}

const struct instruction *code_before(const struct code *code, uint64_t address)
{
    const struct instruction *all = (const void *)code->instructions->data;
    size_t count = count_elements_up_to(code->instructions, address);
    return count ? &all[count - 1] : NULL;
}

const struct instruction *code_at(const struct code *code, uint64_t address)
{
    const struct instruction *instruction = code_before(code, address);
    return instruction && instruction->address == address ? instruction : NULL;
}

unsigned code_index_of(const struct code *code, const struct instruction *instruction)
{
    return instruction - (const struct instruction *)(void *)code->instructions->data;
}

const struct instruction *code_next(const struct code *code, const struct instruction *instruction)
{
    const struct instruction *end =
        (const struct instruction *)(void *)code->instructions->data + code->instructions->len;
    return instruction + 1 < end &&
                   instruction[1].address == instruction->address + instruction->size
               ? instruction + 1
               : NULL;
}

bool code_loops_to_entry(struct binary *binary, uint64_t entry)
{
    const struct symbol *symbol = symbol_at(binary, entry);
    size_t size;
    const uint8_t *bytes = binary_bytes(binary, entry, &size);
    bool is_suspect = bytes && symbol && symbol->address == entry &&
                      binary->arch->may_jump_to_start(bytes, MIN(size, symbol->size));
    g_autoptr(Code) code = is_suspect ? code_around(binary, entry, NULL) : NULL;

    for (unsigned i = 0; code && i < code->instructions->len; i++) {
        const struct instruction *at = &g_array_index(code->instructions, struct instruction, i);
        if (at->target == entry && at->flow != FLOW_CALL)
            return true;
    }
    return false;
}
