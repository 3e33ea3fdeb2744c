/*
 * Looks for a source file locally or on a debuginfod server, and checks that it matches the build.
 */
#include "dwarf/source_files.h"

#include "../debug_info_private.h"
#include "binary/kernel_tables.h"

#include <glib/gstdio.h>

enum { MOST_SOURCE_BYTES = 256 << 20 };

/* The sources may have moved as a whole, so each tail of the recorded path is tried in turn. */
static char *find_below(const char *folder, const char *path)
{
    for (const char *tail = path; tail; tail = *tail ? strchr(tail + 1, '/') : NULL) {
        g_autofree char *candidate = g_build_filename(folder, tail, NULL);
        if (g_file_test(candidate, G_FILE_TEST_IS_REGULAR))
            return g_steal_pointer(&candidate);
    }
    return NULL;
}

/* Returns the folder that Debian's linux-source package unpacks to, or NULL for a program. */
static char *packaged_source_folder(struct binary *binary)
{
    g_autofree char *release =
        binary_kind(binary) == BINARY_PROGRAM ? NULL : kernel_release(binary);
    g_auto(GStrv) parts = release ? g_strsplit(release, ".", 3) : NULL;
    if (!parts || g_strv_length(parts) < 2)
        return NULL;
    return g_strdup_printf("/usr/src/linux-source-%s.%.*s", parts[0],
                           (int)strspn(parts[1], G_CSET_DIGITS), parts[1]);
}

/*
 * The package tracks the newest kernel of its series, whose lines may have moved. A module has no
 * banner to compare, and is assumed to match.
 */
static bool is_of_same_version(struct binary *binary, const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "Makefile", NULL);
    g_autofree char *makefile = NULL;
    const char *banner = kernel_banner(binary);

    g_file_get_contents(path, &makefile, NULL, NULL);
    const char *line = makefile ? strstr(makefile, "\nSUBLEVEL = ") : NULL;
    if (!line || !banner)
        return true;
    line += strlen("\nSUBLEVEL = ");
    g_autofree char *version = g_strdup_printf(" %s.%.*s-", strrchr(folder, '-') + 1,
                                               (int)strspn(line, G_CSET_DIGITS), line);
    return strstr(banner, version);
}

static char *how_to_get_source(struct binary *binary)
{
    g_autofree char *folder = packaged_source_folder(binary);
    g_autofree char *archive = g_strconcat(folder ?: "", ".tar.xz", NULL);

    if (!folder)
        return g_strdup("Give its tree with -s DIR.");
    if (!is_of_same_version(binary, folder))
        return g_strdup_printf("Give its tree with -s DIR; %s is of another version.", folder);
    if (g_file_test(archive, G_FILE_TEST_EXISTS))
        return g_strdup_printf("Give its tree with -s DIR, or unpack it: tar -C /usr/src -xf %s.",
                               archive);
    return g_strdup_printf(
        "Give its tree with -s DIR; on Debian, install %s and unpack it in /usr/src.",
        strrchr(folder, '/') + 1);
}

static char *find_locally(struct debug_info *info, const struct source_file *file)
{
    const struct debug_search *search = &info->search;
    char *found = search->source_folder ? find_below(search->source_folder, file->path) : NULL;
    if (found)
        return found;

    g_autofree char *beside = g_path_get_dirname(binary_file(info->binary)->path);
    g_autofree char *in_root = g_build_filename(search->root ?: "", file->path, NULL);
    g_autofree char *beside_binary = g_build_filename(beside, file->name, NULL);
    const char *candidates[] = {in_root, file->path, beside_binary, file->name};
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
        if (g_file_test(candidates[i], G_FILE_TEST_IS_REGULAR))
            return g_strdup(candidates[i]);
    }

    g_autofree char *packaged = packaged_source_folder(info->binary);
    return packaged && is_of_same_version(info->binary, packaged) ? find_below(packaged, file->path)
                                                                  : NULL;
}

/*
 * A server's source for this build id is the text that was compiled, however recent the download
 * is.
 */
static char *download(struct debug_info *info, const struct source_file *file, GError **error)
{
    const struct debug_search *search = &info->search;
    g_autofree char *how = how_to_get_source(info->binary);
    g_autofree char *absolute = g_build_filename("/", file->path, NULL);
    g_autoptr(GError) complaint = NULL;
    char *found =
        debuginfod_fetch(search, binary_file(info->binary)->build_id, absolute, &complaint);
    return found
               ?: FAIL_NULL(error, ERROR_NO_SOURCE, "Failed to find the source file %s%s%s. %s%s%s",
                            file->name, search->source_folder ? " in " : "",
                            search->source_folder ?: "", how, complaint ? " " : "",
                            complaint ? complaint->message : "");
}

static bool has_md5(const char *contents, size_t size, const uint8_t *md5)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
    uint8_t digest[MD5_BYTES];
    size_t length = sizeof(digest);

    g_checksum_update(checksum, (const uint8_t *)contents, (ssize_t)size);
    g_checksum_get_digest(checksum, digest, &length);
    return memcmp(digest, md5, MD5_BYTES) == 0;
}

static bool is_later(struct timespec a, struct timespec b)
{
    return (COMPARE(a.tv_sec, b.tv_sec) ?: COMPARE(a.tv_nsec, b.tv_nsec)) > 0;
}

/* gcc records no checksum, which leaves only the modification times as evidence. */
static char *doubt_about(struct debug_info *info, const struct source_file *file, const char *path,
                         const char *contents, size_t size)
{
    const struct elf_file *built = binary_file(info->binary);
    GStatBuf status;

    if (file->md5)
        return has_md5(contents, size, file->md5)
                   ? NULL
                   : g_strdup_printf("%s is not the source that was compiled: its checksum "
                                     "differs, so its text may not match the line numbers.",
                                     path);
    if (g_stat(path, &status) != 0 || !is_later(status.st_mtim, built->status.st_mtim))
        return NULL;
    return g_strdup_printf("%s is newer than %s, so its text may not match the line numbers.", path,
                           built->path);
}

static GPtrArray *split_lines(char *contents, size_t size)
{
    GPtrArray *lines = g_ptr_array_new();

    for (char *line = contents, *end; line < contents + size; line = end + 1) {
        end = memchr(line, '\n', contents + size - line) ?: contents + size;
        *end = '\0';
        if (end > line && end[-1] == '\r')
            end[-1] = '\0';
        g_ptr_array_add(lines, line);
    }
    return lines;
}

const struct source_text *source_text_of(struct debug_info *info, const struct source_file *file,
                                         GError **error)
{
    if (!info->source_texts)
        info->source_texts = arena_adopt(info->arena, g_hash_table_new(NULL, NULL),
                                         (GDestroyNotify)g_hash_table_unref);
    struct source_text *text = g_hash_table_lookup(info->source_texts, file);
    if (text)
        return text;

    g_autofree char *local = find_locally(info, file);
    g_autofree char *path = local ? g_strdup(local) : download(info, file, error);
    g_autoptr(GError) cause = NULL;
    GStatBuf status = {0};
    char *contents;
    size_t size = 0;
    if (!path)
        return NULL;
    if (g_stat(path, &status) == 0 && status.st_size > MOST_SOURCE_BYTES)
        return FAIL_NULL(error, ERROR_FAILED, "%s is over the limit of 256 MiB for a source file.",
                         path);
    /* Files in /proc claim to be empty, and reading one may never end. */
    if (!status.st_size)
        contents = g_strdup("");
    else if (!g_file_get_contents(path, &contents, &size, &cause))
        return FAIL_NULL(error, ERROR_FAILED, "%s.", cause->message);
    arena_adopt(info->arena, contents, g_free);

    g_autofree char *doubt = local ? doubt_about(info, file, path, contents, size) : NULL;
    GPtrArray *lines =
        arena_adopt(info->arena, split_lines(contents, size), (GDestroyNotify)g_ptr_array_unref);
    text = arena_allocate(info->arena, sizeof(*text));
    *text = (struct source_text){.path = arena_keep_string(info->arena, path),
                                 .lines = (char **)lines->pdata,
                                 .line_count = lines->len,
                                 .doubt = doubt ? arena_keep_string(info->arena, doubt) : NULL};
    g_hash_table_insert(info->source_texts, (void *)file, text);
    return text;
}
