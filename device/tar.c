#include "device/tar.h"

#include "base/cancel.h"
#include "device/device.h"
#include "device/file.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    TAR_BLOCK = 512,
    END_MARK = 2 * TAR_BLOCK,
    /* A tape needs every record in one write, and a read with room for all of it. */
    RECORD = 20 * TAR_BLOCK,
    TRANSFER_SIZE = 1024 * 1024,
    POLL_MS = 100,
};

/* What both directions have in common. */
typedef struct {
    struct archive *archive;
    char *path; /* for messages */
    int descriptor;
    GError *io_error; /* of a callback; libarchive would lose its code */
} Channel;

struct TarWriter {
    Channel channel;
    bool is_named_file;
    bool abandoned;
};

struct TarReader {
    Channel channel;
    uint8_t *block;
    uint64_t bytes_read;
    uint64_t trailing_zeros; /* how many of the last bytes read are zero */
    uint64_t entries_end;
    bool ended;
};

static bool channel_open(Channel *channel, const char *path, int flags, GError **error)
{
    bool writing = flags != O_RDONLY;

    if (strcmp(path, "-") == 0) {
        channel->path = g_strdup(writing ? "standard output" : "standard input");
        channel->descriptor = fcntl(writing ? STDOUT_FILENO : STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    } else {
        channel->path = g_strdup(path);
        channel->descriptor = open(path, flags | O_NOCTTY | O_CLOEXEC, 0666);
    }
    if (channel->descriptor < 0 && writing)
        return file_fail_to_write(channel->path, errno, error);
    if (channel->descriptor < 0)
        return fail(error, ERROR_FAILED, "could not read \"%s\": %s", channel->path, g_strerror(errno));
    if (isatty(channel->descriptor)) {
        error_set(error, ERROR_USAGE, "%s is a terminal, which is no place for a tar archive", channel->path);
        return fail_hint(error, "Name a file, or use a pipe.");
    }
    return true;
}

static void channel_close(Channel *channel)
{
    if (channel->archive)
        archive_free(channel->archive);
    if (channel->descriptor >= 0)
        close(channel->descriptor);
    g_clear_error(&channel->io_error);
    g_free(channel->path);
}

/* The other end of a pipe may be silent for hours, and a signal must still be heard. */
static bool channel_wait(Channel *channel, short event)
{
    struct pollfd watched = {.fd = channel->descriptor, .events = event};

    while (!channel->io_error && cancel_check(NULL, &channel->io_error))
        if (poll(&watched, 1, POLL_MS) > 0)
            return true;
    return false;
}

static bool channel_fail(Channel *channel, ErrorCode code, const char *action, GError **error)
{
    const char *cause = archive_error_string(channel->archive);

    if (channel->io_error) {
        g_propagate_error(error, g_error_copy(channel->io_error));
        return false;
    }
    return fail(error, code, "could not %s the archive \"%s\": %s", action, channel->path,
                cause ? cause : "it is cut short");
}

static la_ssize_t on_write(G_GNUC_UNUSED struct archive *archive, void *data, const void *bytes, size_t size)
{
    TarWriter *writer = data;
    Channel *channel = &writer->channel;

    if (writer->abandoned || !channel_wait(channel, POLLOUT))
        return -1;

    /* Only once: a signal cuts the write short, and libarchive comes back with the rest. */
    ssize_t count = TEMP_FAILURE_RETRY(write(channel->descriptor, bytes, size));
    if (count > 0)
        return count;
    file_fail_to_write(channel->path, count == 0 ? ENOSPC : errno, &channel->io_error);
    return -1;
}

TarWriter *tar_writer_open(const char *path, GError **error)
{
    g_autoptr(TarWriter) writer = g_new0(TarWriter, 1);
    Channel *channel = &writer->channel;
    struct stat status = {0};

    if (!channel_open(channel, path, O_WRONLY | O_CREAT | O_TRUNC, error))
        return NULL;
    (void)fstat(channel->descriptor, &status);
    writer->is_named_file = S_ISREG(status.st_mode) && strcmp(path, "-") != 0;

    channel->archive = archive_write_new();
    archive_write_set_format_pax_restricted(channel->archive);
    archive_write_set_bytes_per_block(channel->archive, S_ISCHR(status.st_mode) ? RECORD : 0);
    if (archive_write_open2(channel->archive, writer, NULL, on_write, NULL, NULL) != ARCHIVE_OK) {
        channel_fail(channel, ERROR_FAILED, "write", error);
        return NULL;
    }
    return g_steal_pointer(&writer);
}

bool tar_writer_add(TarWriter *writer, const char *name, GBytes *data, GError **error)
{
    struct archive *archive = writer->channel.archive;
    Span bytes = span_of_bytes(data);

    if (!device_check_name(name, error))
        return false;

    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (la_int64_t)bytes.size);
    archive_entry_set_mtime(entry, time(NULL), 0);
    bool written =
        archive_write_header(archive, entry) >= ARCHIVE_WARN &&
        (!bytes.size || archive_write_data(archive, bytes.data, bytes.size) == (la_ssize_t)bytes.size) &&
        archive_write_finish_entry(archive) == ARCHIVE_OK;
    archive_entry_free(entry);
    return written || channel_fail(&writer->channel, ERROR_FAILED, "write", error);
}

bool tar_writer_close(TarWriter *writer, GError **error)
{
    Channel *channel = &writer->channel;

    if (archive_write_close(channel->archive) != ARCHIVE_OK || channel->io_error)
        return channel_fail(channel, ERROR_FAILED, "write", error);
    /* Pipes and tapes have nothing to sync. */
    if (fsync(channel->descriptor) != 0 && errno != EINVAL && errno != EROFS)
        return file_fail_to_write(channel->path, errno, error);

    int descriptor = channel->descriptor;
    channel->descriptor = -1;
    return (close(descriptor) == 0 && (!writer->is_named_file || file_sync_parent(channel->path))) ||
           file_fail_to_write(channel->path, errno, error);
}

void tar_writer_free(TarWriter *writer)
{
    if (!writer)
        return;
    writer->abandoned = true; /* or libarchive would add the end mark */
    /* After a failure, freeing alone would leak its buffer. */
    if (writer->channel.archive)
        archive_write_close(writer->channel.archive);
    channel_close(&writer->channel);
    g_free(writer);
}

static la_ssize_t on_read(G_GNUC_UNUSED struct archive *archive, void *data, const void **bytes)
{
    TarReader *reader = data;
    Channel *channel = &reader->channel;

    if (!channel_wait(channel, POLLIN))
        return -1;

    ssize_t count = TEMP_FAILURE_RETRY(read(channel->descriptor, reader->block, TRANSFER_SIZE));
    if (count < 0) {
        error_set(&channel->io_error, errno == EIO ? ERROR_DAMAGED : ERROR_FAILED,
                  "could not read \"%s\": %s", channel->path, g_strerror(errno));
        return -1;
    }

    ssize_t zeros = 0;
    while (zeros < count && reader->block[count - zeros - 1] == 0)
        zeros++;
    reader->trailing_zeros = (uint64_t)zeros + (zeros == count ? reader->trailing_zeros : 0);
    reader->bytes_read += (uint64_t)count;
    *bytes = reader->block;
    return count;
}

TarReader *tar_reader_open(const char *path, GError **error)
{
    g_autoptr(TarReader) reader = g_new0(TarReader, 1);
    Channel *channel = &reader->channel;

    if (!channel_open(channel, path, O_RDONLY, error))
        return NULL;
    reader->block = g_malloc(TRANSFER_SIZE);
    channel->archive = archive_read_new();
    archive_read_support_format_tar(channel->archive);
    if (archive_read_set_options(channel->archive, "tar:read_concatenated_archives") != ARCHIVE_OK ||
        archive_read_open(channel->archive, reader, NULL, on_read, NULL) != ARCHIVE_OK) {
        channel_fail(channel, ERROR_DAMAGED, "read", error);
        return NULL;
    }
    return g_steal_pointer(&reader);
}

/* libarchive accepts an archive that stops between two entries, so the end mark is looked for here. */
static bool check_end_mark(TarReader *reader, GError **error)
{
    reader->ended =
        reader->trailing_zeros >= END_MARK && reader->bytes_read >= reader->entries_end + END_MARK;
    return reader->ended ||
           fail(error, ERROR_DAMAGED, "could not read the archive \"%s\": it is cut short after %ju bytes",
                reader->channel.path, (uintmax_t)reader->bytes_read);
}

/* Gives NULL at the end. */
static bool next_header(TarReader *reader, struct archive_entry **entry, GError **error)
{
    struct archive *archive = reader->channel.archive;
    int status = reader->ended ? ARCHIVE_EOF : archive_read_next_header(archive, entry);

    if (status == ARCHIVE_EOF) {
        *entry = NULL;
        return check_end_mark(reader, error);
    }
    /* A warning means that a name does not fit the locale; its bytes are kept. */
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
        return channel_fail(&reader->channel, ERROR_DAMAGED, "read", error);
    reader->entries_end = (uint64_t)archive_filter_bytes(archive, 0);
    return true;
}

static bool check_entry(struct archive_entry *entry, const char *name, size_t max_size, GError **error)
{
    if (!device_check_name(name, error))
        return false;
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry))
        return fail(error, ERROR_DAMAGED, "\"%s\" is a link or a device, not a regular file", name);
    if ((uint64_t)archive_entry_size(entry) > max_size)
        return fail(error, ERROR_DAMAGED, "\"%s\" has %jd bytes, but at most %zu are expected", name,
                    (intmax_t)archive_entry_size(entry), max_size);
    return true;
}

static GBytes *read_contents(TarReader *reader, size_t size, GError **error)
{
    struct archive *archive = reader->channel.archive;
    g_autofree uint8_t *bytes = g_malloc(size);

    if ((size && archive_read_data(archive, bytes, size) != (la_ssize_t)size) ||
        archive_read_data_skip(archive) != ARCHIVE_OK) {
        channel_fail(&reader->channel, ERROR_DAMAGED, "read", error);
        return NULL;
    }
    reader->entries_end = (uint64_t)archive_filter_bytes(archive, 0);
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

bool tar_reader_next(TarReader *reader, size_t max_size, char **name, GBytes **data, GError **error)
{
    struct archive_entry *entry = NULL;

    *name = NULL;
    *data = NULL;
    do {
        if (!next_header(reader, &entry, error))
            return false;
    } while (entry && archive_entry_filetype(entry) == AE_IFDIR);
    if (!entry)
        return true;

    const char *path = archive_entry_pathname(entry) ? archive_entry_pathname(entry) : "";
    while (g_str_has_prefix(path, "./"))
        path += strlen("./");
    if (!check_entry(entry, path, max_size, error))
        return fail_within(error, "could not read the archive \"%s\": ", reader->channel.path);

    *data = read_contents(reader, (size_t)archive_entry_size(entry), error);
    *name = *data ? g_strdup(path) : NULL;
    return *data != NULL;
}

void tar_reader_free(TarReader *reader)
{
    if (!reader)
        return;
    channel_close(&reader->channel);
    g_free(reader->block);
    g_free(reader);
}
