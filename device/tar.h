/* Plain tar, written and read as a stream: for a file, a tape, a pipe or a data diode. One thread each. */
#pragma once

#include "base/error.h"

typedef struct TarWriter TarWriter;
typedef struct TarReader TarReader;

/* "-" is standard output, unless that is a terminal. A file of that name is replaced. */
TarWriter *tar_writer_open(const char *path, GError **error);
/* ERROR_STORE_FULL if there is no room. */
bool tar_writer_add(TarWriter *writer, const char *name, GBytes *data, GError **error);
/* Ends the archive and makes it durable. Without this it has no end mark, and so reads as cut. */
bool tar_writer_close(TarWriter *writer, GError **error);
void tar_writer_free(TarWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TarWriter, tar_writer_free)

/* "-" is standard input. Archives that follow one another are read as one. */
TarReader *tar_reader_open(const char *path, GError **error);
/* Gives the next file; at the end it succeeds with both set to NULL. Folders are skipped and a leading "./"
 * is dropped. ERROR_DAMAGED for a cut archive, a name that leaves its folder, a link, a device, or a file
 * larger than max_size, which is checked before allocating. */
bool tar_reader_next(TarReader *reader, size_t max_size, char **name, GBytes **data, GError **error);
void tar_reader_free(TarReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TarReader, tar_reader_free)
