/* Where a server is and how to log in: mysql://user:password@host:port/database?option=value, or mariadb://.
 * What the URL leaves out comes from the option files, and a password lastly from MYSQL_PWD. */
#pragma once

#include "base/error.h"

typedef enum { TLS_DISABLED, TLS_PREFERRED, TLS_REQUIRED, TLS_VERIFY_CA, TLS_VERIFY_IDENTITY } TlsMode;

typedef struct {
    char *database; /* NULL if the URL names none */
    unsigned port;
    TlsMode tls;
    GHashTable *options;
} MysqlAddress;

/* Fails with ERROR_USAGE. Touches no server. */
MysqlAddress *mysql_address_parse(const char *url, GError **error);
void mysql_address_free(MysqlAddress *address);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MysqlAddress, mysql_address_free)

/* By the mysql client's name for it, such as "host" or "ssl-ca". NULL if it is not set. */
static inline const char *mysql_address_option(const MysqlAddress *address, const char *name)
{
    return g_hash_table_lookup(address->options, name);
}
