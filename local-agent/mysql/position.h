/* Where capture stands in the binary log, and the text that manifests hold for it:
 *
 *     FILE:OFFSET@SERVER-CREATED[/GTIDS][;xa=POINT][;given]
 *
 * A file is known by its number, since its name may hold the host's. */
#pragma once

#include "base/error.h"
#include "local-agent/mysql/gtids.h"

enum { LOG_FIRST_OFFSET = 4 };

/* A point between two transactions. */
typedef struct {
    uint32_t file; /* 0 if only the GTIDs say where it is */
    uint64_t offset;
    uint32_t server_id; /* of the server that began the file */
    uint32_t created;   /* when it did, in seconds since 1970 */
    GtidSet *gtids;     /* NULL unless all that lies before is known by GTID */
} LogPoint;

LogPoint point_copy(const LogPoint *point);
void point_clear(LogPoint *point);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LogPoint, point_clear)

/* For two points of one server's log. */
static inline bool point_is_before(const LogPoint *a, const LogPoint *b)
{
    return a->file != b->file ? a->file < b->file : a->offset < b->offset;
}

static inline bool point_has_same_file(const LogPoint *a, const LogPoint *b)
{
    return a->file == b->file && a->server_id == b->server_id && a->created == b->created;
}

/* The number that ends a log file's name; 0 if there is none. */
uint32_t log_file_number(Span name);

typedef struct {
    LogPoint at;
    /* An XA transaction's rows are logged when it is prepared, so reading resumes before the oldest one
     * that is undecided. */
    bool has_undecided;
    LogPoint undecided;
    bool given; /* the user chose the start, so nothing is known of what was prepared before it */
} LogPosition;

void position_clear(LogPosition *position);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LogPosition, position_clear)

static inline const LogPoint *position_first_needed(const LogPosition *position)
{
    return position->has_undecided ? &position->undecided : &position->at;
}

char *position_to_text(const LogPosition *position);
bool position_parse(const char *text, bool mariadb, LogPosition *position, GError **error);
