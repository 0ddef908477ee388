#include "database/mysql/address.h"

#include <glob.h>
#include <string.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { DEFAULT_PORT = 3306, MAX_INCLUDE_DEPTH = 10 };

static const char *const known_options[] = {
    "host",       "port",     "socket",  "user",    "password",   "ssl-mode",    "ssl-ca",
    "ssl-capath", "ssl-cert", "ssl-key", "ssl-crl", "ssl-cipher", "tls-version", "server-public-key-path",
    NULL};
static const char *const tls_modes[] = {"DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"};

static void set_option(GHashTable *options, const char *name, const char *value)
{
    if (value && g_strv_contains(known_options, name))
        g_hash_table_replace(options, g_strdup(name), g_strdup(value));
}

/* A value ends at a # outside quotes, and may be quoted as a whole. */
static char *read_value(char *text)
{
    char quote = 0;
    GString *value = g_string_new(NULL);

    for (char *at = text; *at; at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == quote || (!quote && (*at == '"' || *at == '\'')))
            quote = (char)(quote ? 0 : *at);
        else if (*at == '#' && !quote)
            at[0] = at[1] = '\0';
    }

    size_t size = strlen(g_strstrip(text));
    if (size > 1 && (*text == '"' || *text == '\'') && text[size - 1] == *text) {
        text[size - 1] = '\0';
        text++;
    }
    for (; *text; text++) {
        static const char escapes[] = "btnrs\\\"'";
        const char *escape = *text == '\\' && text[1] ? strchr(escapes, text[1]) : NULL;
        g_string_append_c(value, escape ? "\b\t\n\r \\\"'"[escape - escapes] : *text);
        text += escape != NULL;
    }
    return g_string_free(value, false);
}

static void read_setting(GHashTable *options, char *line)
{
    char *end = line + strcspn(line, "=#");
    g_autofree char *value = *end == '=' ? read_value(end + 1) : NULL;
    bool on = !value ||
              (strcmp(value, "0") && g_ascii_strcasecmp(value, "false") && g_ascii_strcasecmp(value, "off"));

    *end = '\0';

    const char *name = g_strdelimit(g_strstrip(line), "_", '-');
    if (g_str_has_prefix(name, "loose-"))
        name += strlen("loose-");
    /* MariaDB's way to ask for TLS. */
    if (on && strcmp(name, "ssl-verify-server-cert") == 0)
        set_option(options, "ssl-mode", "VERIFY_IDENTITY");
    else if (on && strcmp(name, "ssl") == 0)
        g_hash_table_replace(options, g_strdup("ssl"), NULL);
    else
        set_option(options, name, value);
}

static bool fail_unreadable(const char *path, const char *cause, GError **error)
{
    error_set(error, ERROR_USAGE, "could not read the option file \"%s\": %s", path, cause);
    return fail_hint(error, "Correct that, or name another file with defaults-file in the URL.");
}

static bool read_option_file(GHashTable *options, const char *path, unsigned depth, GError **error);

/* A server's own files are often closed to others, and its clients do without them. */
static bool read_if_open(GHashTable *options, const char *path, unsigned depth, GError **error)
{
    return access(path, R_OK) != 0 || read_option_file(options, path, depth, error);
}

static bool read_option_folder(GHashTable *options, const char *folder, unsigned depth, GError **error)
{
    g_autofree char *pattern = g_build_filename(folder, "*.cnf", NULL);
    glob_t found = {0};
    bool read = true;

    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; read && i < found.gl_pathc; i++)
        read = read_if_open(options, found.gl_pathv[i], depth, error);
    globfree(&found);
    return read;
}

/* The library has a reader of its own, but that passes over ssl-mode without a word. */
static bool read_option_file(GHashTable *options, const char *path, unsigned depth, GError **error)
{
    static const char *const groups[] = {"[client]", "[client-server]", "[client-mariadb]", "[dbferry]"};
    g_autofree char *text = NULL;
    gsize size = 0;
    bool ours = false;
    bool read = true;

    if (depth > MAX_INCLUDE_DEPTH)
        return fail_unreadable(path, "it includes itself", error);
    if (!g_file_get_contents(path, &text, &size, NULL))
        return fail_unreadable(path, "it is missing, or closed to this user", error);
    if (strlen(text) < size)
        return fail_unreadable(path, "it is not UTF-8, and may have been saved as UTF-16", error);

    g_auto(GStrv) lines =
        g_strsplit(text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0), "\n", -1);
    for (char **each = lines; read && *each; each++) {
        char *line = g_strstrip(*each);
        if (g_str_has_prefix(line, "!includedir")) {
            read = read_option_folder(options, g_strchug(line + strlen("!includedir")), depth + 1, error);
        } else if (g_str_has_prefix(line, "!include")) {
            read = read_option_file(options, g_strchug(line + strlen("!include")), depth + 1, error);
        } else if (*line == '[') {
            ours = false;
            for (size_t i = 0; i < G_N_ELEMENTS(groups); i++)
                ours |= g_ascii_strncasecmp(line, groups[i], strlen(groups[i])) == 0;
        } else if (ours && *line != ';') {
            read_setting(options, line);
        }
    }
    return read;
}

static bool read_option_files(GHashTable *options, const char *only, GError **error)
{
    const char *folders[] = {"/etc", "/etc/mysql", g_getenv("MYSQL_HOME")};

    if (only)
        return read_option_file(options, only, 0, error);
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path = folders[i] ? g_build_filename(folders[i], "my.cnf", NULL) : NULL;
        if (path && !read_if_open(options, path, 0, error))
            return false;
    }

    g_autofree char *own = g_build_filename(g_get_home_dir(), ".my.cnf", NULL);
    return read_if_open(options, own, 0, error);
}

static bool choose_tls(MysqlAddress *address, GError **error)
{
    const char *mode = mysql_address_option(address, "ssl-mode");

    if (!mode) {
        bool has_authority =
            mysql_address_option(address, "ssl-ca") || mysql_address_option(address, "ssl-capath");
        address->tls = has_authority                                    ? TLS_VERIFY_CA
                       : g_hash_table_contains(address->options, "ssl") ? TLS_REQUIRED
                                                                        : TLS_PREFERRED;
        return true;
    }
    for (address->tls = 0; address->tls < G_N_ELEMENTS(tls_modes); address->tls++)
        if (g_ascii_strcasecmp(mode, tls_modes[address->tls]) == 0)
            break;
    if (address->tls == G_N_ELEMENTS(tls_modes)) {
        error_set(error, ERROR_USAGE, "unknown ssl-mode \"%s\"", mode);
        return fail_hint(error, "Use DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY.");
    }
    if (address->tls == TLS_VERIFY_CA && !mysql_address_option(address, "ssl-ca") &&
        !mysql_address_option(address, "ssl-capath")) {
        error_set(error, ERROR_USAGE, "ssl-mode VERIFY_CA needs a certificate authority");
        return fail_hint(error, "Add ssl-ca=FILE to the URL.");
    }
    return true;
}

static bool apply_parameters(MysqlAddress *address, GHashTable *parameters, GError **error)
{
    GHashTableIter each;
    void *name = NULL;
    void *value = NULL;

    if (!read_option_files(address->options, g_hash_table_lookup(parameters, "defaults-file"), error))
        return false;
    g_hash_table_remove(parameters, "defaults-file");
    for (g_hash_table_iter_init(&each, parameters); g_hash_table_iter_next(&each, &name, &value);) {
        if (!g_strv_contains(known_options, name)) {
            g_autofree char *list = g_strjoinv(", ", (char **)known_options);
            error_set(error, ERROR_USAGE, "the MySQL URL has an unknown option");
            return fail_hint(error, "It takes %s and defaults-file.", list);
        }
        set_option(address->options, name, value);
    }
    return true;
}

static bool fail_malformed(GError **error)
{
    error_set(error, ERROR_USAGE, "the MySQL URL is malformed");
    return fail_hint(error, "Write it as mysql://user@host:port/database, with special characters as %%XX.");
}

static bool apply_url(MysqlAddress *address, const char *url, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_HAS_PASSWORD | G_URI_FLAGS_ENCODED_QUERY, NULL);
    const char *query = uri && g_uri_get_query(uri) ? g_uri_get_query(uri) : "";
    g_autoptr(GHashTable) parameters = g_uri_parse_params(query, -1, "&", G_URI_PARAMS_NONE, NULL);

    if (!uri || !parameters || g_uri_get_fragment(uri))
        return fail_malformed(error);
    set_option(address->options, "password", g_getenv("MYSQL_PWD"));

    bool has_socket = g_hash_table_contains(parameters, "socket");
    if (!apply_parameters(address, parameters, error))
        return false;
    set_option(address->options, "user", g_uri_get_user(uri));
    set_option(address->options, "password", g_uri_get_password(uri));
    if (g_uri_get_host(uri) && *g_uri_get_host(uri))
        set_option(address->options, "host", g_uri_get_host(uri));
    /* A port in the URL means TCP, even to localhost, as it does for the mysql client. */
    if (g_uri_get_port(uri) >= 0 && !has_socket)
        g_hash_table_replace(address->options, g_strdup("protocol"), g_strdup("tcp"));

    guint64 port = (guint64)g_uri_get_port(uri);
    const char *port_option = mysql_address_option(address, "port");
    if (g_uri_get_port(uri) < 0 &&
        !g_ascii_string_to_unsigned(port_option ? port_option : "0", 10, 0, G_MAXUINT16, &port, NULL))
        return fail_malformed(error);
    address->port = port ? (unsigned)port : DEFAULT_PORT;
    if (strlen(g_uri_get_path(uri)) > 1)
        address->database = g_strdup(g_uri_get_path(uri) + 1);
    return true;
}

static void wipe_and_free(void *text)
{
    if (text)
        explicit_bzero(text, strlen(text));
    g_free(text);
}

MysqlAddress *mysql_address_parse(const char *url, GError **error)
{
    g_autoptr(MysqlAddress) address = g_new0(MysqlAddress, 1);

    address->options = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, wipe_and_free);
    return apply_url(address, url, error) && choose_tls(address, error) ? g_steal_pointer(&address) : NULL;
}

void mysql_address_free(MysqlAddress *address)
{
    if (!address)
        return;
    g_free(address->database);
    g_hash_table_unref(address->options);
    g_free(address);
}
