/* The collations of a server, and the nearest to one that it lacks. */
#pragma once

#include "database/mysql/connection.h"

/* The server's own spelling of each, by a name that all servers share. */
GHashTable *collations_read(MysqlConnection *connection, GError **error);
/* Points into `known`. NULL if the server lacks the character set. Clears *same if it is another collation.
 */
const char *collation_nearest(GHashTable *known, const char *name, bool *same);
