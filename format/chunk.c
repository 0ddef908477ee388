#include "format/chunk.h"

#define MAGIC "dbferry\x01"

enum { MAX_EVENT_BYTES = 1 << 30 };

/* Returns where the body starts. */
static size_t begin_record(Buffer *chunk, const Record *header)
{
    if (!chunk->size)
        buffer_put_string(chunk, MAGIC);
    buffer_put_u8(chunk, (uint8_t)header->kind);
    buffer_put_varint(chunk, header->table);
    buffer_put_varint(chunk, header->catalog);
    buffer_put_varint(chunk, header->copy);
    buffer_put_be32(chunk, 0);
    return chunk->size;
}

static void end_record(Buffer *chunk, size_t body_start)
{
    g_assert(chunk->size - body_start <= UINT32_MAX);
    store_be32(chunk->data + body_start - 4, (uint32_t)(chunk->size - body_start));
}

void chunk_add_block(Buffer *chunk, Packer *packer, const Record *header, Block *block)
{
    size_t body_start = begin_record(chunk, header);

    block_encode(packer, block, chunk);
    end_record(chunk, body_start);
}

void chunk_add_event(Buffer *chunk, Packer *packer, const json_t *event)
{
    g_autofree char *text = json_to_text(event);
    size_t body_start = begin_record(chunk, &(Record){.kind = RECORD_EVENT});

    buffer_put_varint(chunk, strlen(text));
    pack_bytes(packer, span_of_string(text), PACK_TEXT, chunk);
    end_record(chunk, body_start);
}

GArray *chunk_records(Span chunk, GError **error)
{
    g_autoptr(GArray) records = g_array_new(false, false, sizeof(Record));
    Cursor in = cursor_over(chunk);

    in.failed = !span_equal(cursor_take(&in, strlen(MAGIC)), span_of_string(MAGIC));
    while (in.left && !in.failed) {
        Record record = {.kind = cursor_u8(&in)};
        record.table = (uint32_t)cursor_varint(&in);
        record.catalog = (uint32_t)cursor_varint(&in);
        record.copy = (uint32_t)cursor_varint(&in);
        record.body = cursor_take(&in, cursor_be32(&in));
        in.failed |= record.kind < RECORD_ROWS || record.kind > RECORD_EVENT;
        g_array_append_val(records, record);
    }
    if (in.failed) {
        error_set(error, ERROR_DAMAGED, "record %u of the chunk is malformed", records->len);
        return NULL;
    }
    return g_steal_pointer(&records);
}

json_t *record_event(Packer *packer, const Record *record, GError **error)
{
    Cursor in = cursor_over(record->body);
    uint64_t size = cursor_varint(&in);
    g_auto(Buffer) text = {0};

    if (size <= MAX_EVENT_BYTES)
        unpack_to_buffer(packer, &in, &text, size);
    if (in.failed || in.left || size > MAX_EVENT_BYTES) {
        error_set(error, ERROR_DAMAGED, "an event record is malformed");
        return NULL;
    }
    return json_from_span(buffer_span(&text), error);
}
