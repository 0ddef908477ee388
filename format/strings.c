#include "format/strings.h"

#include <xxhash.h>

typedef enum { STRINGS_PLAIN, STRINGS_DICTIONARY, STRINGS_PLANES } StringsForm;

enum {
    MIN_COUNT = 64, /* below this nothing beats the plain form by enough to try */
    MAX_ENTRIES = 1 << 13,
    PROBE_COUNT = 2048,
    MAX_PLANES = 17,
};
#define MAX_TOTAL_BYTES ((int64_t)UINT32_MAX)

static Span string_at(const uint8_t *bytes, const int64_t *ends, size_t index)
{
    int64_t start = index ? ends[index - 1] : 0;

    return (Span){bytes + start, (size_t)(ends[index] - start)};
}

static void encode_plain(Packer *packer, const uint8_t *bytes, int64_t *ends, size_t count, Buffer *out)
{
    Span all = {bytes, (size_t)ends[count - 1]};

    for (size_t i = count - 1; i > 0; i--)
        ends[i] -= ends[i - 1];
    pack_numbers(packer, ends, count, out);
    pack_bytes(packer, all, PACK_TEXT, out);
}

static void decode_plain(Packer *packer, Cursor *in, Buffer *bytes, int64_t *ends, size_t count)
{
    int64_t total = 0;

    unpack_numbers(packer, in, ends, count);
    for (size_t i = 0; i < count && !in->failed; i++) {
        in->failed = ends[i] < 0 || ends[i] > MAX_TOTAL_BYTES - total;
        ends[i] = total += in->failed ? 0 : ends[i];
    }
    if (!in->failed)
        unpack_to_buffer(packer, in, bytes, (size_t)total);
}

typedef struct {
    uint16_t slots[MAX_ENTRIES * 4]; /* an entry's number plus one */
    int64_t ends[MAX_ENTRIES];
    size_t count;
} Dictionary;

static bool try_dictionary(Packer *packer, const uint8_t *bytes, const int64_t *ends, size_t count,
                           Buffer *out)
{
    g_autofree Dictionary *dictionary = g_new0(Dictionary, 1);
    g_autofree int64_t *codes = g_new(int64_t, count);
    g_auto(Buffer) entries = {0};
    size_t limit = MIN(count / 4, MAX_ENTRIES);

    buffer_room(&entries, 1); /* empty strings need an address too */
    for (size_t i = 0; i < count; i++) {
        Span string = string_at(bytes, ends, i);
        size_t slot = XXH3_64bits(string.data, string.size) % G_N_ELEMENTS(dictionary->slots);
        while (dictionary->slots[slot] &&
               !span_equal(string, string_at(entries.data, dictionary->ends, dictionary->slots[slot] - 1U)))
            slot = (slot + 1) % G_N_ELEMENTS(dictionary->slots);
        if (!dictionary->slots[slot]) {
            if (dictionary->count == limit || (i >= PROBE_COUNT && dictionary->count > i - i / 8))
                return false;
            memcpy(buffer_extend(&entries, string.size), string.data, string.size);
            dictionary->ends[dictionary->count++] = (int64_t)entries.size;
            dictionary->slots[slot] = (uint16_t)dictionary->count;
        }
        codes[i] = dictionary->slots[slot] - 1;
    }
    buffer_put_u8(out, STRINGS_DICTIONARY);
    buffer_put_varint(out, dictionary->count);
    encode_plain(packer, entries.data, dictionary->ends, dictionary->count, out);
    pack_numbers(packer, codes, count, out);
    return true;
}

static void decode_dictionary(Packer *packer, Cursor *in, Buffer *bytes, int64_t *ends, size_t count)
{
    uint64_t size = cursor_varint(in);

    if (size == 0 || size > count) {
        in->failed = true;
        return;
    }

    g_autofree int64_t *entry_ends = g_new(int64_t, size);
    g_auto(Buffer) entries = {0};
    buffer_room(&entries, 1); /* empty strings need an address too */
    decode_plain(packer, in, &entries, entry_ends, size);
    unpack_numbers(packer, in, ends, count);

    size_t total = 0;
    for (size_t i = 0; i < count && !in->failed; i++) {
        in->failed = (uint64_t)ends[i] >= size;
        total += in->failed ? 0 : string_at(entries.data, entry_ends, (size_t)ends[i]).size;
    }
    if (in->failed || total > MAX_TOTAL_BYTES) {
        in->failed = true;
        return;
    }
    buffer_room(bytes, total);
    for (size_t i = 0; i < count; i++) {
        Span string = string_at(entries.data, entry_ends, (size_t)ends[i]);
        buffer_put(bytes, string.data, string.size);
        ends[i] = (int64_t)bytes->size;
    }
}

static void encode_planes(Packer *packer, const uint8_t *bytes, size_t length, size_t count, Buffer *out)
{
    g_autofree uint8_t *plane = g_malloc(count);

    for (size_t position = 0; position < length; position++) {
        for (size_t i = 0; i < count; i++)
            plane[i] = bytes[i * length + position];
        pack_bytes(packer, (Span){plane, count}, PACK_PLANE, out);
    }
}

/* Short strings of one length, such as addresses and time-ordered ids, often vary in few positions. */
static bool try_planes(Packer *packer, const uint8_t *bytes, const int64_t *ends, size_t count, Buffer *out)
{
    size_t length = (size_t)ends[0];
    size_t probe = MIN(count, PROBE_COUNT);
    g_auto(Buffer) by_plane = {0};
    g_auto(Buffer) by_row = {0};

    if (length > MAX_PLANES)
        return false;
    for (size_t i = 0; i < count; i++)
        if ((size_t)ends[i] != (i + 1) * length)
            return false;
    encode_planes(packer, bytes, length, probe, &by_plane);
    pack_bytes(packer, (Span){bytes, probe * length}, PACK_TEXT, &by_row);
    if (by_plane.size >= by_row.size)
        return false;
    buffer_put_u8(out, STRINGS_PLANES);
    buffer_put_u8(out, (uint8_t)length);
    encode_planes(packer, bytes, length, count, out);
    return true;
}

static void decode_planes(Packer *packer, Cursor *in, Buffer *bytes, int64_t *ends, size_t count)
{
    size_t length = cursor_u8(in);
    g_autofree uint8_t *plane = g_malloc(count);

    if (length > MAX_PLANES) {
        in->failed = true;
        return;
    }

    uint8_t *all = buffer_extend(bytes, count * length);
    for (size_t position = 0; position < length && !in->failed; position++) {
        unpack_bytes(packer, in, plane, count);
        for (size_t i = 0; i < count; i++)
            all[i * length + position] = plane[i];
    }
    for (size_t i = 0; i < count; i++)
        ends[i] = (int64_t)((i + 1) * length);
}

void strings_encode(Packer *packer, const uint8_t *bytes, int64_t *ends, size_t count, Buffer *out)
{
    if (count >= MIN_COUNT && ends[count - 1] > 0 &&
        (try_dictionary(packer, bytes, ends, count, out) || try_planes(packer, bytes, ends, count, out)))
        return;
    buffer_put_u8(out, STRINGS_PLAIN);
    encode_plain(packer, bytes, ends, count, out);
}

void strings_decode(Packer *packer, Cursor *in, Buffer *bytes, int64_t *ends, size_t count)
{
    switch (cursor_u8(in)) {
    case STRINGS_PLAIN:
        decode_plain(packer, in, bytes, ends, count);
        break;
    case STRINGS_DICTIONARY:
        decode_dictionary(packer, in, bytes, ends, count);
        break;
    case STRINGS_PLANES:
        decode_planes(packer, in, bytes, ends, count);
        break;
    default:
        in->failed = true;
    }
    if (in->failed)
        memset(ends, 0, count * sizeof *ends);
}
