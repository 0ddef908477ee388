/* Does what InnoDB's foreign keys did on the source, and its log left out. */
#pragma once

#include "remote-loader/mysql/dml.h"

/* Each adds to *count the rows of `table` that met the condition. A condition ends in a LIMIT only if the
 * table has no key. */
bool cascade_delete(Session *session, const Table *table, const char *condition, uint64_t *count,
                    GError **error);
/* Gives those rows the cells that `values` has in `row`. Foreign keys act only if `cascading`. */
bool cascade_update(Session *session, const Table *table, const char *condition, const GArray *values,
                    size_t row, bool cascading, uint64_t *count, GError **error);
