/* Turns pgoutput's messages about tables and rows into changes. */
#pragma once

#include "local-agent/postgres/source.h"

typedef struct Decoder Decoder;

Decoder *decoder_new(const Catalog *catalog, ChangesLane *lane);
void decoder_free(Decoder *decoder);
/* `in` is what follows the message's kind. */
bool decoder_take(Decoder *decoder, char kind, Cursor *in, GError **error);
/* After each. It may store a chunk, so a large message should be released first. */
bool decoder_end_message(Decoder *decoder, GError **error);
