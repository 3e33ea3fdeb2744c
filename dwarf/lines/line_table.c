/* Parses the header of a line table, and runs its line number program. */
#include "line_table.h"

#include "../index/forms.h"

/* Decoded rows are evicted, oldest table first, to bound the memory of a query over every unit. */
enum { MOST_CACHED_ROWS = 500000 };

struct file_entry {
    const char *name;
    uint64_t folder;
    const uint8_t *md5; /* or NULL */
    const struct source_file *file;
};

struct line_table {
    struct debug_info *info;
    const char *build_folder;
    GArray *folders, *files; /* struct file_entry */
    struct cursor program;
    const uint8_t *operand_counts;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    bool default_is_statement;
    GArray *rows;
};

static void read_old_folders(struct cursor *header, GArray *folders)
{
    for (struct file_entry entry = {0}; *(entry.name = cursor_string(header));)
        g_array_append_val(folders, entry);
}

static void read_old_files(struct cursor *header, GArray *files)
{
    for (struct file_entry entry = {0}; *(entry.name = cursor_string(header));) {
        entry.folder = cursor_uleb(header);
        cursor_uleb(header); /* time */
        cursor_uleb(header); /* size */
        g_array_append_val(files, entry);
    }
}

/* A table has a checksum for all of its files or for none, so zeros stand for an unknown one. */
static const uint8_t *read_md5(struct cursor *header)
{
    static const uint8_t unknown[MD5_BYTES];
    const uint8_t *md5 = header->at;
    return cursor_skip(header, MD5_BYTES) && memcmp(md5, unknown, MD5_BYTES) != 0 ? md5 : NULL;
}

static void read_entries(const struct encoding *encoding, struct cursor *header, GArray *entries)
{
    unsigned contents[UINT8_MAX], forms[UINT8_MAX];
    unsigned field_count = cursor_number(header, 1);
    for (unsigned i = 0; i < field_count; i++) {
        contents[i] = cursor_uleb(header);
        forms[i] = cursor_uleb(header);
    }
    uint64_t count = cursor_uleb(header);
    if (count > cursor_left(header)) {
        cursor_fail(header);
        return;
    }
    g_array_set_size(entries, count);
    FOR_EACH (struct file_entry, entry, entries) {
        entry->name = "";
        for (unsigned i = 0; i < field_count; i++) {
            if (contents[i] == DW_LNCT_path)
                entry->name = form_read_string(encoding, forms[i], header) ?: "";
            else if (contents[i] == DW_LNCT_directory_index)
                entry->folder = form_read(encoding, forms[i], header);
            else if (contents[i] == DW_LNCT_MD5 && forms[i] == DW_FORM_data16)
                entry->md5 = read_md5(header);
            else
                form_read(encoding, forms[i], header);
        }
    }
}

struct line_table *line_table_new(struct debug_info *info, const struct debug_sections *sections,
                                  uint64_t offset, const char *build_folder, const char *unit_name)
{
    struct line_table *table = g_new0(struct line_table, 1);
    struct cursor header = cursor_at(sections ? sections->line : (struct bytes){0}, offset);
    struct encoding encoding = {.sections = sections, .address_size = 8};

    table->info = info;
    table->build_folder = build_folder ?: "";
    table->folders = ARRAY_OF(struct file_entry);
    table->files = ARRAY_OF(struct file_entry);

    encoding.offset_size = cursor_enter_unit(&header);
    encoding.version = cursor_number(&header, 2);
    if (encoding.version >= 5)
        cursor_skip(&header, 2); /* the sizes of addresses and segments */
    uint64_t header_length = cursor_number(&header, encoding.offset_size);
    struct cursor program = header;
    cursor_skip(&program, header_length);
    table->instruction_size = cursor_number(&header, 1);
    if (encoding.version >= 4)
        cursor_skip(&header, 1); /* operations per instruction, for VLIW */
    table->default_is_statement = cursor_number(&header, 1);
    table->line_base = (int8_t)cursor_number(&header, 1);
    table->line_range = cursor_number(&header, 1);
    table->opcode_base = cursor_number(&header, 1);
    table->operand_counts = header.at;
    if (!table->line_range || !table->opcode_base || !cursor_skip(&header, table->opcode_base - 1))
        return table;

    if (encoding.version >= 5) {
        read_entries(&encoding, &header, table->folders);
        read_entries(&encoding, &header, table->files);
    } else {
        g_array_append_val(table->folders, (struct file_entry){.name = ""});
        g_array_append_val(table->files, (struct file_entry){.name = unit_name ?: ""});
        read_old_folders(&header, table->folders);
        read_old_files(&header, table->files);
    }
    if (!header.failed)
        table->program = program;
    return table;
}

static void drop_rows(struct line_table *table)
{
    table->info->cached_row_count -= table->rows->len;
    g_queue_remove(&table->info->tables_with_rows, table);
    g_clear_pointer(&table->rows, g_array_unref);
}

void line_table_free(struct line_table *table)
{
    if (table->rows)
        drop_rows(table);
    g_array_unref(table->folders);
    g_array_unref(table->files);
    g_free(table);
}

unsigned line_table_file_count(const struct line_table *table)
{
    return table->files->len;
}

/* Joins two paths and removes their "." and ".." components, without making the result absolute. */
static char *join_paths(const char *folder, const char *name)
{
    g_autofree char *joined = *name == '/' ? g_strdup(name) : g_build_filename(folder, name, NULL);
    g_auto(GStrv) steps = g_strsplit(joined, "/", -1);
    g_autoptr(GPtrArray) kept = g_ptr_array_new();

    for (char **step = steps; *step; step++) {
        const char *last = kept->len ? kept->pdata[kept->len - 1] : "";
        if (strcmp(*step, "..") == 0 && *last && strcmp(last, "..") != 0)
            g_ptr_array_set_size(kept, (int)kept->len - 1);
        else if (strcmp(*step, ".") != 0 && (**step || step == steps))
            g_ptr_array_add(kept, *step);
    }
    g_ptr_array_add(kept, NULL);
    return g_strjoinv("/", (char **)kept->pdata);
}

const struct source_file *line_table_file(struct line_table *table, uint64_t index)
{
    if (index >= table->files->len)
        return NULL;
    struct file_entry *entry = &g_array_index(table->files, struct file_entry, index);
    if (entry->file)
        return entry->file;

    struct debug_info *info = table->info;
    const char *folder = entry->folder && entry->folder < table->folders->len
                             ? g_array_index(table->folders, struct file_entry, entry->folder).name
                             : "";
    g_autofree char *name = join_paths(folder, entry->name);
    g_autofree char *path = join_paths(table->build_folder, name);
    if (!info->source_files)
        info->source_files = arena_adopt(info->arena, g_hash_table_new(g_str_hash, g_str_equal),
                                         (GDestroyNotify)g_hash_table_unref);
    struct source_file *file = g_hash_table_lookup(info->source_files, path);
    if (!file) {
        file = arena_allocate(info->arena, sizeof(*file));
        *file = (struct source_file){.name = arena_keep_string(info->arena, name),
                                     .path = arena_keep_string(info->arena, path)};
        g_hash_table_insert(info->source_files, (void *)file->path, file);
    }
    file->md5 = file->md5 ?: entry->md5;
    return entry->file = file;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *source_file_base_name(const struct source_file *file)
{
    return base_name(file->path);
}

bool line_table_file_has_base_name(const struct line_table *table, uint64_t index, const char *name)
{
    return index < table->files->len &&
           strcmp(base_name(g_array_index(table->files, struct file_entry, index).name), name) == 0;
}

struct machine {
    struct line_table *table;
    struct line_row row;
    unsigned sequence_start;
    GArray *sequences; /* struct sequence */
};

struct sequence {
    uint64_t address;
    unsigned first, count;
};

static void begin_sequence(struct machine *machine)
{
    machine->sequence_start = machine->table->rows->len;
    machine->row = (struct line_row){
        .file = 1, .line = 1, .is_statement = machine->table->default_is_statement};
}

static void advance(struct machine *machine, uint64_t instructions)
{
    machine->row.address += instructions * machine->table->instruction_size;
    if (instructions)
        machine->row.view = 0;
}

static void emit(struct machine *machine)
{
    g_array_append_val(machine->table->rows, machine->row);
    machine->row.view++;
    machine->row.ends_prologue = false;
}

static void end_sequence(struct machine *machine)
{
    GArray *rows = machine->table->rows;
    machine->row.ends_sequence = true;
    machine->row.is_statement = false;
    emit(machine);
    struct sequence sequence = {
        .address = g_array_index(rows, struct line_row, machine->sequence_start).address,
        .first = machine->sequence_start,
        .count = rows->len - machine->sequence_start};
    /* The linker leaves the sequences of discarded code at address 0. */
    if (binary_is_code(machine->table->info->binary, sequence.address))
        g_array_append_val(machine->sequences, sequence);
    begin_sequence(machine);
}

static void run_extended(struct machine *machine, struct cursor *program)
{
    uint64_t length = cursor_uleb(program);
    struct cursor operands = *program;
    if (!cursor_skip(program, length) || !length)
        return;
    uint8_t opcode = cursor_number(&operands, 1);
    if (opcode == DW_LNE_end_sequence) {
        end_sequence(machine);
    } else if (opcode == DW_LNE_set_address) {
        machine->row.address = cursor_number(&operands, MIN(length - 1, 8));
        machine->row.view = 0;
    }
}

static void run_standard(struct machine *machine, struct cursor *program, uint8_t opcode)
{
    const struct line_table *table = machine->table;
    switch (opcode) {
    case DW_LNS_copy:
        emit(machine);
        break;
    case DW_LNS_advance_pc:
        advance(machine, cursor_uleb(program));
        break;
    case DW_LNS_advance_line:
        machine->row.line += cursor_leb(program, LEB_SIGNED);
        break;
    case DW_LNS_set_file:
        machine->row.file = cursor_uleb(program);
        break;
    case DW_LNS_set_column:
        machine->row.column = cursor_uleb(program);
        break;
    case DW_LNS_negate_stmt:
        machine->row.is_statement = !machine->row.is_statement;
        break;
    case DW_LNS_const_add_pc:
        advance(machine, (255 - table->opcode_base) / table->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        machine->row.address += cursor_number(program, 2);
        break;
    case DW_LNS_set_prologue_end:
        machine->row.ends_prologue = true;
        break;
    default:
        for (unsigned i = 0; i < table->operand_counts[opcode - 1]; i++)
            cursor_uleb(program);
    }
}

static int compare_sequences(const void *a, const void *b)
{
    return COMPARE(((const struct sequence *)a)->address, ((const struct sequence *)b)->address);
}

/* Rewrites the rows in address order, without sequences that were discarded or that overlap. */
static void order_sequences(struct line_table *table, GArray *sequences)
{
    g_autoptr(GArray) unordered = table->rows;
    uint64_t covered = 0;

    table->rows = g_array_sized_new(false, false, sizeof(struct line_row), unordered->len);
    g_array_sort(sequences, compare_sequences);
    FOR_EACH (struct sequence, sequence, sequences) {
        const struct line_row *first = &g_array_index(unordered, struct line_row, sequence->first);
        if (sequence->address < covered)
            continue;
        g_array_append_vals(table->rows, first, sequence->count);
        covered = first[sequence->count - 1].address;
    }
}

static void decode(struct line_table *table)
{
    struct debug_info *info = table->info;
    g_autoptr(GArray) sequences = ARRAY_OF(struct sequence);
    struct machine machine = {.table = table, .sequences = sequences};
    struct cursor program = table->program;

    while (info->cached_row_count > MOST_CACHED_ROWS)
        drop_rows(g_queue_peek_head(&info->tables_with_rows));
    table->rows = g_array_sized_new(false, false, sizeof(struct line_row),
                                    MIN(cursor_left(&program) / 4, MOST_CACHED_ROWS));
    begin_sequence(&machine);
    while (program.at < program.end) {
        uint8_t opcode = *program.at++;
        if (opcode >= table->opcode_base) {
            unsigned adjusted = opcode - table->opcode_base;
            advance(&machine, adjusted / table->line_range);
            machine.row.line += table->line_base + adjusted % table->line_range;
            emit(&machine);
        } else if (opcode == 0) {
            run_extended(&machine, &program);
        } else {
            run_standard(&machine, &program, opcode);
        }
    }
    order_sequences(table, sequences);
    info->cached_row_count += table->rows->len;
    g_queue_push_tail(&info->tables_with_rows, table);
}

static const struct line_row *first_row_from(const GArray *rows, uint64_t address)
{
    size_t before = address ? count_elements_up_to(rows, address - 1) : 0;
    return (const struct line_row *)(const void *)rows->data + before;
}

struct line_rows line_table_rows(struct line_table *table, uint64_t start, uint64_t end)
{
    if (!table->rows)
        decode(table);
    return (struct line_rows){.begin = first_row_from(table->rows, start),
                              .end = first_row_from(table->rows, MAX(start, end))};
}

const struct line_row *line_table_row_at(struct line_table *table, uint64_t address)
{
    struct line_rows rows = line_table_rows(table, 0, address + 1);
    return rows.end > rows.begin && !rows.end[-1].ends_sequence ? rows.end - 1 : NULL;
}
