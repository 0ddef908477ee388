/* What a column holds when an insert with a minimal row image leaves it out. */
#pragma once

#include "format/catalog.h"

/* Adds the value, or else CELL_ABSENT if the target's DDL is sure to give the same one and the field does not
 * identify the row. Returns false, and adds nothing, if neither can be done. */
bool default_add(Column *out, const Table *table, unsigned field, bool mariadb);
