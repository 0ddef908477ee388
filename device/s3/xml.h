/* As much XML as the answers of S3 and STS need. */
#pragma once

#include "base/bytes.h"

/* Called as each element ends, with a path such as "Error/Code" and the text after its last child. */
typedef void XmlVisitor(const char *path, const char *text, void *context);

/* False unless the document is well-formed and whole. */
bool xml_visit(Span document, XmlVisitor *visit, void *context);
/* The text of the first element whose path ends in `path_end`; NULL if there is none or it is empty. */
char *xml_find(Span document, const char *path_end);
