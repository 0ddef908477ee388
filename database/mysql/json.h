/* MySQL's binary JSON travels as the text that the server prints for it: {"a": 1, "bb": [true, null]}, keys
 * in stored order, strings with only \" \\ \b \f \n \r \t and \u00xx (lower case, below 0x20) escaped.
 *
 * Parsing that text again would change three kinds of value, so they are put back one by one:
 *   - A date, time, datetime or opaque value prints as a string: "2020-01-02", "-03:04:05.000000",
 *     "2020-01-02 03:04:05.000000", "base64:type15:AAE=" (with \n after every 76 digits). The canonical
 *     form has JSON_TYPED_MARK in front of its opening quote. That is white space, so it is still JSON.
 *   - A decimal prints with all its digits, as in 1.50, and is known by that. One that prints just as a
 *     double or an integer would has the mark in front. A whole double ends in ".0", also from 5.7.
 *   - The server's parser misses some doubles by a bit. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum { JSON_TYPED_MARK = '\t' };

void mysql_json_put_double(Buffer *out, double value);
void mysql_json_put_decimal(Buffer *out, Span digits);

/* An SQL expression with a letter for the type of each string and number that the column's text shows. */
void mysql_json_put_types(Buffer *sql, const char *column, bool from_8_0);
/* Appends the canonical form of the server's text. False if `types`, from that expression, does not fit it.
 */
bool mysql_json_put_marked(Buffer *out, Span printed, Span types);

/* Whether the server's parser gives back exactly this value. */
bool mysql_json_is_plain(Span json);
/* An SQL condition: the column holds exactly this value. */
void mysql_json_put_match(Buffer *sql, const char *column, Span json, bool from_8_0);
/* An SQL expression for exactly this value. */
void mysql_json_put_expression(Buffer *sql, Span json, bool from_8_0);

typedef enum { JSON_EDIT_REPLACE, JSON_EDIT_INSERT, JSON_EDIT_REMOVE } JsonEdit;

/* Applies a CELL_PATCH. That is a run of edits, each a JsonEdit byte, a varint length and a path, and
 * except for a removal a varint length and a canonical value. ERROR_DIFFERENT if a path leads nowhere. */
bool mysql_json_patch(Buffer *json, Span patch, GError **error);
