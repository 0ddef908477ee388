/* Global transaction identifiers. MySQL keeps the set of all that it has run; MariaDB keeps the last one
 * of each domain. */
#pragma once

#include "base/bytes.h"

typedef struct {
    uint8_t uuid[16]; /* MySQL */
    char tag[33];     /* MySQL; padded with zeros */
    uint32_t domain;  /* MariaDB */
    uint32_t server;  /* MariaDB */
    uint64_t number;
} Gtid;

typedef struct GtidSet GtidSet;

/* Reads the server's own notation. NULL if the text is not in it. */
GtidSet *gtids_parse(const char *text, bool mariadb);
/* Both accept NULL. */
GtidSet *gtids_copy(const GtidSet *set);
void gtids_free(GtidSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GtidSet, gtids_free)

char *gtids_to_text(const GtidSet *set);
bool gtids_are_empty(const GtidSet *set);
bool gtids_equal(const GtidSet *a, const GtidSet *b);
void gtids_add(GtidSet *set, const Gtid *gtid);
/* For a reader that has seen `read` and now meets `gtid`: whether that is one of `done`. */
bool gtids_cover(const GtidSet *done, const GtidSet *read, const Gtid *gtid);

/* MySQL only. */
void gtids_add_all(GtidSet *set, const GtidSet *more);
/* MySQL only: as COM_BINLOG_DUMP_GTID takes it. */
void gtids_encode(const GtidSet *set, Buffer *out);
/* MariaDB only: whether a server with this @@gtid_binlog_state has logged all of the set. */
bool gtids_within_state(const GtidSet *set, const char *state);

/* The body of a GTID_TAGGED_LOG_EVENT. */
bool gtid_from_tagged_event(Span body, Gtid *gtid);
