#include "format/bech32.h"

#include <glib.h>
#include <openssl/crypto.h>
#include <string.h>

enum { DATA_DIGITS = (KEY_BYTES * 8 + 4) / 5, CHECK_DIGITS = 6 };

static const char alphabet[] = "qpzry9x8gf2tvdw0s3jn54khce6mua7l";

static uint32_t add_to_checksum(uint32_t checksum, unsigned digit)
{
    static const uint32_t generator[] = {0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3};
    uint32_t next = (checksum & 0x1ffffff) << 5 ^ digit;

    for (unsigned i = 0; i < G_N_ELEMENTS(generator); i++)
        if (checksum >> (25 + i) & 1)
            next ^= generator[i];
    return next;
}

void bech32_encode(const char *prefix, const uint8_t key[KEY_BYTES], char text[KEY_TEXT_SIZE])
{
    uint32_t checksum = 1;
    char *end = g_stpcpy(g_stpcpy(text, prefix), "1");

    for (const char *c = prefix; *c; c++)
        checksum = add_to_checksum(checksum, (unsigned)g_ascii_tolower(*c) >> 5);
    checksum = add_to_checksum(checksum, 0);
    for (const char *c = prefix; *c; c++)
        checksum = add_to_checksum(checksum, (unsigned)g_ascii_tolower(*c) & 31);
    for (unsigned i = 0; i < DATA_DIGITS; i++) {
        unsigned digit = 0;
        for (unsigned bit = i * 5; bit < i * 5 + 5; bit++)
            digit = digit << 1 | (bit < KEY_BYTES * 8 && key[bit / 8] >> (7 - bit % 8) & 1);
        checksum = add_to_checksum(checksum, digit);
        *end++ = alphabet[digit];
    }
    for (unsigned i = 0; i < CHECK_DIGITS; i++)
        checksum = add_to_checksum(checksum, 0);
    for (unsigned i = CHECK_DIGITS; i-- > 0;)
        *end++ = alphabet[(checksum ^ 1) >> 5 * i & 31];
    *end = 0;
    for (char *c = text; g_ascii_isupper(prefix[0]) && *c; c++)
        *c = g_ascii_toupper(*c);
}

bool bech32_decode(const char *prefix, const char *text, uint8_t key[KEY_BYTES])
{
    size_t start = strlen(prefix) + 1;
    char again[KEY_TEXT_SIZE];

    if (strlen(text) != start + DATA_DIGITS + CHECK_DIGITS)
        return false;
    memset(key, 0, KEY_BYTES);
    for (unsigned bit = 0; bit < KEY_BYTES * 8; bit++) {
        ptrdiff_t digit = strchrnul(alphabet, g_ascii_tolower(text[start + bit / 5])) - alphabet;
        key[bit / 8] |= (uint8_t)((digit >> (4 - bit % 5) & 1) << (7 - bit % 8));
    }
    /* Encoding it again checks the prefix, the alphabet, the padding and the checksum at once. */
    bech32_encode(prefix, key, again);

    bool same = g_ascii_strcasecmp(again, text) == 0;
    OPENSSL_cleanse(again, sizeof again);
    return same;
}
