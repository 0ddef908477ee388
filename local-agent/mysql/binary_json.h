/* MySQL's binary JSON, turned into the forms of database/mysql/json.h. Both return false if it is malformed.
 */
#pragma once

#include "base/bytes.h"

bool binary_json_put_text(Buffer *out, Span binary);
/* From the edits of a partial update to a CELL_PATCH. */
bool binary_json_put_patch(Buffer *out, Span edits);
