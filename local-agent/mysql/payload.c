#include "local-agent/mysql/payload.h"

#include "local-agent/mysql/wire.h"

#include <isa-l/igzip_lib.h>
#include <zstd.h>

enum { FIELD_END, FIELD_SIZE, FIELD_COMPRESSION };
enum { COMPRESSION_ZSTD = 0, COMPRESSION_NONE = 255 };
enum { SIZE_OFFSET = 9, SIZE_BYTES = 4, STEP_BYTES = 256 << 10 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_DCtx, ZSTD_freeDCtx)

typedef struct {
    bool (*visit)(void *context, Span event, GError **error);
    void *context;
} Visitor;

/* Leaves the cursor at the first event that is not whole. */
static bool visit_events(Cursor *events, Visitor visitor, GError **error)
{
    while (events->left >= SIZE_OFFSET + SIZE_BYTES) {
        Cursor header = cursor_over((Span){events->at + SIZE_OFFSET, SIZE_BYTES});
        size_t size = cursor_little(&header, SIZE_BYTES);

        if (size > EVENT_MAX_BYTES)
            return fail_malformed(error, "compressed transaction");
        if (size > events->left)
            break;
        if (!visitor.visit(visitor.context, cursor_take(events, size), error))
            return false;
    }
    return true;
}

static bool visit_compressed(Span compressed, Visitor visitor, GError **error)
{
    g_autoptr(ZSTD_DCtx) zstd = ZSTD_createDCtx();
    g_auto(Buffer) pending = {0};
    ZSTD_inBuffer in = {compressed.data, compressed.size, 0};

    for (;;) {
        ZSTD_outBuffer out = {buffer_room(&pending, STEP_BYTES), STEP_BYTES, 0};

        if (ZSTD_isError(ZSTD_decompressStream(zstd, &out, &in)))
            return fail_malformed(error, "compressed transaction");
        pending.size += out.pos;

        Cursor events = cursor_over(buffer_span(&pending));
        if (!visit_events(&events, visitor, error))
            return false;
        if (events.left < pending.size)
            memmove(pending.data, events.at, events.left);
        pending.size = events.left;
        if (in.pos == in.size && out.pos < out.size)
            return pending.size == 0 || fail_malformed(error, "compressed transaction");
    }
}

bool payload_unpack(Span body, bool (*visit)(void *context, Span event, GError **error), void *context,
                    GError **error)
{
    Visitor visitor = {visit, context};
    Cursor cursor = cursor_over(body);
    uint64_t compression = COMPRESSION_NONE;

    for (uint64_t field; (field = cursor_packed(&cursor)) != FIELD_END;) {
        Cursor value = cursor_over(cursor_take(&cursor, cursor_packed(&cursor)));

        if (field == FIELD_COMPRESSION)
            compression = cursor_packed(&value);
    }
    if (cursor.failed || (compression != COMPRESSION_ZSTD && compression != COMPRESSION_NONE))
        return fail_malformed(error, "compressed transaction");
    if (compression == COMPRESSION_ZSTD)
        return visit_compressed(cursor_rest(&cursor), visitor, error);
    return visit_events(&cursor, visitor, error) && (!cursor.left || fail_malformed(error, "transaction"));
}

bool inflate_counted(Span packed, bool raw, Buffer *out)
{
    enum { DEFLATE_BEST_RATIO = 1032 };
    Cursor cursor = cursor_over(packed);
    uint8_t header = cursor_u8(&cursor);
    uint64_t size = cursor_big(&cursor, header & 7);

    if (cursor.failed || header >> 4 != 8 || size > MIN(EVENT_MAX_BYTES, cursor.left * DEFLATE_BEST_RATIO))
        return false;

    g_autofree struct inflate_state *state = g_new(struct inflate_state, 1);
    isal_inflate_init(state);
    state->crc_flag = raw ? ISAL_DEFLATE : ISAL_ZLIB;
    state->next_in = (uint8_t *)cursor.at;
    state->avail_in = (uint32_t)cursor.left;
    state->next_out = buffer_extend(out, size);
    state->avail_out = (uint32_t)size;
    return isal_inflate(state) == ISAL_DECOMP_OK && state->block_state == ISAL_BLOCK_FINISH &&
           state->avail_out == 0;
}
