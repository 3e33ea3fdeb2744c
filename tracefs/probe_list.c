/* Reads the kernel's lists of probes, and their hit and miss counts. */
#include "tracefs/probes.h"

#include "path_alias.h"
#include "tracefs_private.h"

static void free_site(void *data)
{
    struct listed_probe *site = data;
    g_free(site->line);
    g_free(site->group);
    g_free(site->name);
    g_free(site->address_text);
    g_free(site->module);
    g_free(site->base);
    g_ptr_array_unref(site->argument_names);
    g_free(site);
}

GPtrArray *listed_probes_new(void)
{
    return g_ptr_array_new_with_free_func(free_site);
}

/* The address is PATH:0xOFFSET[(0xSEMAPHORE)] or [MODULE:]SYMBOL[+OFFSET]. */
static void parse_place(struct listed_probe *site)
{
    const char *place = site->address_text;
    const char *colon = strrchr(place, ':');
    if (site->kind == PROBE_USER) {
        g_autofree char *listed = colon ? g_strndup(place, colon - place) : NULL;
        site->base = listed ? path_alias_meaning(listed) : NULL;
        site->offset = colon ? g_ascii_strtoull(colon + 1, NULL, 0) : 0;
    } else if (!g_ascii_isdigit(*place) || colon) {
        const char *symbol = colon ? colon + 1 : place;
        size_t length = strcspn(symbol, "+");
        site->module = colon ? g_strndup(place, colon - place) : NULL;
        site->base = g_strndup(symbol, length);
        site->offset = g_ascii_strtoull(symbol + length, NULL, 0);
    }
}

/* A line is {p|r[MAXACTIVE]}:GROUP/NAME ADDRESS [NAME=FETCH]... */
static struct listed_probe *parse_site(enum probe_kind kind, const char *line)
{
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    const char *group = words[0] && words[1] ? strchr(words[0], ':') : NULL;
    const char *name = group ? strchr(group, '/') : NULL;
    if (!name || (*line != 'p' && *line != 'r'))
        return NULL;

    struct listed_probe *site = g_new(struct listed_probe, 1);
    *site = (struct listed_probe){
        .kind = kind,
        .is_return = *line == 'r',
        .line = g_strdup(line),
        .group = g_strndup(group + 1, name - group - 1),
        .name = g_strdup(name + 1),
        .address_text = g_strdup(words[1]),
        .argument_names = g_ptr_array_new_with_free_func(g_free),
    };
    parse_place(site);
    for (char **word = words + 2; *word; word++) {
        if (**word)
            g_ptr_array_add(site->argument_names, g_strndup(*word, strcspn(*word, "=")));
    }
    return site;
}

void listed_probes_parse(enum probe_kind kind, const char *text, GPtrArray *sites)
{
    g_autofree char *copy = g_strdup(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        struct listed_probe *site = parse_site(kind, line);
        if (site)
            g_ptr_array_add(sites, site);
    }
}

static bool read_kind(const struct tracefs *tracefs, enum probe_kind kind, GPtrArray *probes,
                      GError **error)
{
    if (!probes_supported(tracefs, kind, NULL))
        return true;
    g_autofree char *text = tracefs_read(tracefs, probe_file(kind), error);
    if (text)
        listed_probes_parse(kind, text, probes);
    return text;
}

GPtrArray *listed_probes_read(const struct tracefs *tracefs, GError **error)
{
    g_autoptr(GPtrArray) probes = listed_probes_new();
    if (!read_kind(tracefs, PROBE_KERNEL, probes, error) ||
        !read_kind(tracefs, PROBE_USER, probes, error))
        return NULL;
    return g_steal_pointer(&probes);
}

uint64_t probe_misses(const struct tracefs *tracefs, const char *glob)
{
    g_autofree char *profile = tracefs_read(tracefs, "kprobe_profile", NULL);
    uint64_t misses = 0;
    /* Each site has a line "NAME HITS MISSES". */
    for (char *rest = profile, *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, " ");
        const char *count = strrchr(line, ' ');
        line[strcspn(line, " ")] = '\0';
        if (count && g_pattern_match_simple(glob, line))
            misses += g_ascii_strtoull(count + 1, NULL, 10);
    }
    return misses;
}

/* Cuts the last word off the line, and returns it. */
static char *cut_last_word(char *line)
{
    char *blank = strrchr(g_strchomp(line), ' ');
    if (!blank)
        return line;
    *blank = '\0';
    return blank + 1;
}

GHashTable *probe_hits_read(const struct tracefs *tracefs, enum probe_kind kind)
{
    GHashTable *events =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    g_autofree char *profile =
        tracefs_read(tracefs, kind == PROBE_KERNEL ? "kprobe_profile" : "uprobe_profile", NULL);

    /* A kprobe's line is "NAME HITS MISSES", and a uprobe's is "PATH NAME HITS". */
    for (char *rest = profile, *line; (line = strsep(&rest, "\n"));) {
        if (kind == PROBE_KERNEL)
            cut_last_word(line);
        uint64_t hits = g_ascii_strtoull(cut_last_word(line), NULL, 10);
        const char *name = cut_last_word(line);
        if (!g_hash_table_contains(events, name))
            g_hash_table_insert(events, g_strdup(name), ARRAY_OF(uint64_t));
        g_array_append_val(g_hash_table_lookup(events, name), hits);
    }
    return events;
}

bool listed_probe_is_in_known_file(const struct listed_probe *probe)
{
    return probe->kind == PROBE_USER && *probe->address_text == '/' &&
           !g_str_has_prefix(probe->address_text, "/proc/self/") &&
           g_file_test(probe->base, G_FILE_TEST_IS_REGULAR);
}
