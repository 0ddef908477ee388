/* Reads consecutive links several at a time. Weeks of changes are many small files, and in a bucket each
 * costs a round trip. */
#pragma once

#include "stream/reader.h"

typedef struct ReadAhead ReadAhead;

/* `with_chunks` also fetches the chunk of each link that has only a small one. Until this is freed, the
 * stream must not be refreshed. */
ReadAhead *read_ahead_new(Stream *stream, bool with_chunks);
void read_ahead_free(ReadAhead *ahead);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReadAhead, read_ahead_free)

/* As stream_read_link(), for numbers that go up by one. */
bool read_ahead_link(ReadAhead *ahead, uint64_t number, const char *previous, Manifest **link,
                     GError **error);
/* As stream_open_chunk(), for the files of the last link. */
OpenChunk *read_ahead_chunk(ReadAhead *ahead, const FileEntry *file, GError **error);
