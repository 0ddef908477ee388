/* MySQL's binary JSON travels as the text that the server prints for it: {"a": 1, "bb": [true, null]}, keys
 * in stored order, strings with only \" \\ \b \f \n \r \t and \u00xx (lower case, below 0x20) escaped.
 *
 * Parsing that text again would change three kinds of value, so they are put back one by one:
 *   - A date, time, datetime or opaque value prints as a string: "2020-01-02", "-03:04:05.000000",
 *     "2020-01-02 03:04:05.000000", "base64:type15:AAE=" (with \n after every 76 digits). The canonical
 *     form has JSON_TYPED_MARK in front of its opening quote. That is white space, so it is still JSON.
 *   - A decimal prints with all its digits, as in 1.50, and is known by that. One that prints just as a
 *     double or an integer would arrives as that; the catalog lists the columns where this can happen.
 *   - The server's parser misses some doubles by a bit. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum { JSON_TYPED_MARK = '\t' };

/* As the server prints a double inside JSON. From 8.0 on a whole number gets ".0": that is `point_zero`. */
void mysql_json_put_double(Buffer *out, double value, bool point_zero);

/* An SQL expression for the paths of the column's true strings that print like a date, time or opaque value.
 */
void mysql_json_put_search(Buffer *sql, const char *column);
/* Appends the canonical form of the server's text. `found` is what that expression gave. */
void mysql_json_put_marked(Buffer *out, Span printed, Span found);

/* Whether the server's parser gives back exactly this value. */
bool mysql_json_is_plain(Span json, bool point_zero);
/* An SQL expression for exactly this value. */
void mysql_json_put_expression(Buffer *sql, Span json, bool point_zero);

typedef enum { JSON_EDIT_REPLACE, JSON_EDIT_INSERT, JSON_EDIT_REMOVE } JsonEdit;

/* Applies a CELL_PATCH. That is a run of edits, each a JsonEdit byte, a varint length and a path, and
 * except for a removal a varint length and a canonical value. ERROR_DIFFERENT if a path leads nowhere. */
bool mysql_json_patch(Buffer *json, Span patch, GError **error);
