/* Decompresses xz and zstd data, and makes uncompressed copies of ELF files in memory. */
#include "binary/unpack.h"

#include <lzma.h>
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>

enum { COMPRESSED_WITH_ZSTD = 2, CHUNK_BYTES = 1 << 20, SECTION_ALIGNMENT = 16 };
/* GByteArray counts in 32 bits. */
#define MOST_UNPACKED_BYTES (UINT32_MAX - 2 * CHUNK_BYTES)

static uint8_t *grow_buffer(GByteArray *unpacked, size_t used)
{
    return g_byte_array_set_size(unpacked, used + CHUNK_BYTES)->data + used;
}

static GBytes *first_bytes(GByteArray **unpacked, size_t used)
{
    return g_byte_array_free_to_bytes(g_byte_array_set_size(g_steal_pointer(unpacked), used));
}

GBytes *unpack_xz(struct bytes packed)
{
    g_autoptr(GByteArray) unpacked = g_byte_array_new();
    lzma_stream stream = {.next_in = packed.data, .avail_in = packed.size};
    lzma_ret result = lzma_stream_decoder(&stream, UINT64_MAX, 0);

    while (result == LZMA_OK && stream.total_out < MOST_UNPACKED_BYTES) {
        stream.next_out = grow_buffer(unpacked, stream.total_out);
        stream.avail_out = CHUNK_BYTES;
        result = lzma_code(&stream, LZMA_FINISH);
    }
    size_t used = stream.total_out;
    lzma_end(&stream);
    return result == LZMA_STREAM_END ? first_bytes(&unpacked, used) : NULL;
}

GBytes *unpack_zstd(struct bytes packed)
{
    g_autoptr(GByteArray) unpacked = g_byte_array_new();
    ZSTD_DCtx *context = ZSTD_createDCtx();
    ZSTD_inBuffer input = {.src = packed.data, .size = packed.size};
    size_t used = 0, result;
    bool has_more;

    do {
        ZSTD_outBuffer output = {.dst = grow_buffer(unpacked, used), .size = CHUNK_BYTES};
        result = ZSTD_decompressStream(context, &output, &input);
        used += output.pos;
        has_more = input.pos < input.size || (result && output.pos == output.size);
    } while (!ZSTD_isError(result) && has_more && used < MOST_UNPACKED_BYTES);
    ZSTD_freeDCtx(context);
    return result == 0 && !has_more ? first_bytes(&unpacked, used) : NULL;
}

static GBytes *unpack_zlib(struct bytes packed, uLongf size)
{
    g_autofree uint8_t *unpacked = g_try_malloc(size);
    if (!unpacked || uncompress(unpacked, &size, packed.data, packed.size) != Z_OK)
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&unpacked), size);
}

bool is_zstd(struct bytes start)
{
    return bytes_number(start, 0, sizeof(uint32_t)) == ZSTD_MAGICNUMBER;
}

bool has_zstd_sections(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Chdr compression;
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_COMPRESSED) &&
            gelf_getchdr(section, &compression) && compression.ch_type == COMPRESSED_WITH_ZSTD)
            return true;
    }
    return false;
}

static bool write_at(int fd, struct bytes bytes, off_t offset)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = pwrite(fd, bytes.data + done, bytes.size - done, offset + (off_t)done);
        if (written <= 0)
            return false;
        done += written;
    }
    return true;
}

int memory_file_of(struct bytes contents)
{
    int fd = memfd_create("cprobe", MFD_CLOEXEC);
    if (fd < 0 || write_at(fd, contents, 0))
        return fd;
    close(fd);
    return -1;
}

/* Appends the section's plain bytes to the copy, and points `header` at them. */
static bool append_plain_section(int copy, struct bytes file, Elf_Scn *section, GElf_Shdr *header)
{
    GElf_Chdr compression;
    if (!gelf_getchdr(section, &compression))
        return false;
    struct bytes packed = bytes_at(file.data + header->sh_offset + sizeof(compression),
                                   header->sh_size - sizeof(compression));
    g_autoptr(GBytes) plain = compression.ch_type == COMPRESSED_WITH_ZSTD
                                  ? unpack_zstd(packed)
                                  : unpack_zlib(packed, compression.ch_size);
    if (!plain)
        return false;

    header->sh_offset = (lseek(copy, 0, SEEK_END) / SECTION_ALIGNMENT + 1) * SECTION_ALIGNMENT;
    header->sh_size = g_bytes_get_size(plain);
    header->sh_flags &= ~SHF_COMPRESSED;
    header->sh_addralign = compression.ch_addralign;
    return write_at(copy, bytes_of(plain), (off_t)header->sh_offset);
}

int memory_file_with_plain_sections(Elf *elf)
{
    struct bytes file = {0};
    GElf_Ehdr file_header;

    file.data = (const uint8_t *)elf_rawfile(elf, &file.size);
    if (gelf_getclass(elf) != ELFCLASS64 || !gelf_getehdr(elf, &file_header))
        return -1;
    int copy = memory_file_of(file);
    for (Elf_Scn *section = NULL; copy >= 0 && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        off_t own_offset = (off_t)(file_header.e_shoff + elf_ndxscn(section) * sizeof(header));
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
            continue;
        if (!append_plain_section(copy, file, section, &header) ||
            !write_at(copy, bytes_at(&header, sizeof(header)), own_offset)) {
            close(copy);
            return -1;
        }
    }
    return copy;
}
