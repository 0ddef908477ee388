/* Sealing as age v1 files with X25519 recipients (age-encryption.org/v1), on OpenSSL's primitives. */
#pragma once

#include "format/keys.h"

GBytes *age_seal(const KeySet *recipients, Span plain, GError **error);
/* Gives all of the contents or none. Takes `sealed`, whose memory it reuses. Fails with ERROR_DAMAGED. */
GBytes *age_unseal(const Keys *keys, GBytes *sealed, GError **error);
