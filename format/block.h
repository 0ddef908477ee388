/* A block of rows as bytes: column by column, each in the encoding that suits its values. */
#pragma once

#include "base/error.h"
#include "format/packing.h"
#include "format/value.h"

/* Encoding works in place: afterwards the block is good only for block_reset(). */
void block_encode(Packer *packer, Block *block, Buffer *out);
/* Fails with ERROR_DAMAGED. */
Block *block_decode(Packer *packer, Span encoded, GError **error);
