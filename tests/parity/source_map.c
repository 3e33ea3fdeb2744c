/*
 * source_map BINARY: what libdw alone says about a binary's source, as lines of tab-separated text.
 *
 *   row       ADDRESS  PATH  LINE                                 a statement begins there
 *   function  NAME     PATH  LINE  IS-LOCAL  SYMBOL  VARIABLE...  a definition, with code or
 * without
 */
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define FOR_EACH_CHILD(child, parent)                                                              \
    for (Dwarf_Die child, *more = dwarf_child(parent, &child) == 0 ? &child : NULL; more;          \
         more = dwarf_siblingof(&child, &child) == 0 ? more : NULL)

static void print_rows(Dwarf_Die *unit)
{
    Dwarf_Lines *lines;
    size_t count;
    if (dwarf_getsrclines(unit, &lines, &count) != 0)
        return;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        const char *path = dwarf_linesrc(line, NULL, NULL);
        Dwarf_Addr address;
        int number;
        bool is_statement, is_end;
        dwarf_lineaddr(line, &address);
        dwarf_lineno(line, &number);
        dwarf_linebeginstatement(line, &is_statement);
        dwarf_lineendsequence(line, &is_end);
        if (is_statement && !is_end && number && path)
            printf("row\t%" PRIu64 "\t%s\t%d\n", address, path, number);
    }
}

static void print_variables(Dwarf_Die *scope)
{
    FOR_EACH_CHILD (child, scope) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_lexical_block)
            print_variables(&child);
        else if ((tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) &&
                 dwarf_diename(&child))
            printf("\t%s", dwarf_diename(&child));
    }
}

/* dwarf_decl_file() takes file 0, which DWARF 5 uses, for none. */
static const char *declared_path(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}

static void print_function(Dwarf_Die *function, Dwarf_Die *parent, unsigned enclosing_functions)
{
    const char *name = dwarf_diename(function);
    /* gcc gives a lambda's line only to its closure type. */
    bool is_lambda = enclosing_functions && name && strcmp(name, "operator()") == 0;
    Dwarf_Die *declared = is_lambda && !declared_path(function) ? parent : function;
    const char *path = declared_path(declared);
    int line;
    if (!path || !name || dwarf_decl_line(declared, &line) != 0)
        return;
    Dwarf_Attribute attribute;
    const char *symbol =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    printf("function\t%s\t%s\t%d\t%d\t%s", name, path, line, enclosing_functions > 0, symbol ?: "");
    print_variables(function);
    putchar('\n');
}

static void print_functions(Dwarf_Die *parent, unsigned enclosing_functions)
{
    FOR_EACH_CHILD (child, parent) {
        bool is_function = dwarf_tag(&child) == DW_TAG_subprogram;
        if (is_function && !dwarf_hasattr(&child, DW_AT_declaration) &&
            !dwarf_hasattr(&child, DW_AT_abstract_origin))
            print_function(&child, parent, enclosing_functions);
        print_functions(&child, enclosing_functions + is_function);
    }
}

static void print_units(Dwarf *dwarf)
{
    Dwarf_Die unit, split;
    uint8_t type;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, &type, &unit, &split) == 0;) {
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            print_rows(&unit);
        print_functions(type == DW_UT_skeleton ? &split : &unit, 0);
    }
}

int main(int argc, char **argv)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    if (argc != 2) {
        fputs("usage: source_map BINARY\n", stderr);
        return 2;
    }
    Dwarf_Addr bias;
    Dwfl_Module *module = dwfl_report_offline(dwfl_begin(&callbacks), argv[1], argv[1], -1);
    Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);
    if (!dwarf) {
        fprintf(stderr, "source_map: %s: %s\n", argv[1], dwfl_errmsg(-1));
        return 1;
    }
    print_units(dwarf);
    if (dwarf_getalt(dwarf))
        print_units(dwarf_getalt(dwarf));
    return 0;
}
