/* Bech32 (BIP 173) for 32-byte keys: the notation of age, which catches a mistyped character. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { KEY_BYTES = 32, KEY_TEXT_SIZE = 96 };

/* The text has the case of the prefix. */
void bech32_encode(const char *prefix, const uint8_t key[KEY_BYTES], char text[KEY_TEXT_SIZE]);
bool bech32_decode(const char *prefix, const char *text, uint8_t key[KEY_BYTES]);
