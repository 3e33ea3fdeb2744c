/* Parses SDT notes and their operands. */
#include "binary/sdt.h"

#include "../binary_private.h"
#include "base/cursor.h"
#include "binary/arch.h"

enum { NOTE_TYPE_SDT = 3 };

GArray *sdt_markers(struct binary *binary)
{
    GArray *markers = ARRAY_OF(struct sdt_marker);
    const struct section *base = binary_section_named(binary, ".stapsdt.base");
    GElf_Shdr header;
    Elf_Data *notes = elf_getdata(elf_file_section(&binary->file, ".note.stapsdt", &header), NULL);
    GElf_Nhdr note;
    size_t name_at, body_at;

    for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name_at, &body_at)) > 0;) {
        struct cursor body = cursor_at(
            (struct bytes){.data = notes->d_buf, .size = body_at + note.n_descsz}, body_at);
        struct sdt_marker marker = {.address = cursor_number(&body, 8)};
        uint64_t recorded_base = cursor_number(&body, 8);
        /* Prelinking moves the code, but does not update the notes. */
        uint64_t shift = base && recorded_base ? base->address - recorded_base : 0;

        marker.address += shift;
        marker.semaphore = cursor_number(&body, 8);
        marker.semaphore += marker.semaphore ? shift : 0;
        marker.provider = cursor_string(&body);
        marker.name = cursor_string(&body);
        marker.operands = cursor_string(&body);
        if (note.n_type == NOTE_TYPE_SDT && !body.failed && binary_is_code(binary, marker.address))
            g_array_append_val(markers, marker);
    }
    return markers;
}

/* Parses [-]SIZE[f]@OPERAND. Old versions of sys/sdt.h omit the size. */
static struct sdt_operand parse_operand(struct binary *binary, struct arena *trees,
                                        const char *text)
{
    struct sdt_operand operand = {.text = arena_keep_string(binary->arena, text), .size = 8};
    const char *separator = strchr(text, '@');

    if (separator) {
        char *end;
        operand.is_signed = *text == '-';
        uint64_t size = g_ascii_strtoull(text + operand.is_signed, &end, 10);
        operand.is_float = *end == 'f';
        if (end + operand.is_float != separator ||
            (size != 1 && size != 2 && size != 4 && size != 8))
            return operand;
        operand.size = size;
        text = separator + 1;
    }
    const struct expr *value = binary->arch->parse_operand(binary, trees, text, operand.size);
    if (value)
        operand.value = operand.is_signed && !operand.is_float
                            ? expr_signed(trees, value, operand.size * 8)
                            : expr_bits(trees, value, 0, operand.size * 8);
    return operand;
}

GArray *sdt_operands(struct binary *binary, struct arena *trees, const char *list)
{
    GArray *operands = ARRAY_OF(struct sdt_operand);
    while (*(list += strspn(list, " "))) {
        size_t length = 0;
        for (bool in_brackets = false; list[length] && (in_brackets || list[length] != ' ');
             length++)
            in_brackets = list[length] == '[' || (in_brackets && list[length] != ']');
        g_autofree char *text = g_strndup(list, length);
        struct sdt_operand operand = parse_operand(binary, trees, text);
        g_array_append_val(operands, operand);
        list += length;
    }
    return operands;
}
