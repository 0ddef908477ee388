/* GKeyFile cannot read these files: they have nested keys and comments that start with a semicolon. */
#include "device/s3/profile.h"

#include <string.h>

const char *environment_get(const char *variable)
{
    const char *value = g_getenv(variable);

    return value && *value ? value : NULL;
}

const char *profile_get(Profile *profile, const char *key)
{
    const char *value = g_hash_table_lookup(profile, key);

    return value && *value ? value : NULL;
}

void secret_free(void *text)
{
    if (text)
        explicit_bzero(text, strlen(text));
    g_free(text);
}

/* Whether `line` is "[kind name]", or "[name]" for an empty kind. The default profile needs no kind. */
static bool opens_section(const char *line, const char *kind, const char *name)
{
    g_autofree char *title = g_strstrip(g_strndup(line + 1, strcspn(line + 1, "]")));

    if (strcmp(title, "default") == 0 && strcmp(kind, "services") != 0)
        return strcmp(name, title) == 0;
    return g_str_has_prefix(title, kind) && strcmp(g_strchug(title + strlen(kind)), name) == 0;
}

/* `parent` is the last key that had no value, under which indented keys are nested. */
static void add_setting(Profile *profile, char *line, bool indented, const char **parent)
{
    char *equals = strchr(line, '=');
    if (!equals)
        return;

    *equals = '\0';
    const char *key = g_strchomp(line);
    const char *value = g_strchug(equals + 1);
    bool nested = indented && *parent;

    g_hash_table_insert(profile, nested ? g_strjoin(".", *parent, key, NULL) : g_ascii_strdown(key, -1),
                        g_strdup(value));
    if (!nested)
        *parent = *value ? NULL : key;
}

static bool add_section(Profile *profile, char *text, const char *kind, const char *name)
{
    const char *parent = NULL;
    bool inside = false;
    bool found = false;

    for (char *line; (line = strsep(&text, "\n"));) {
        bool indented = g_ascii_isspace(*line);

        g_strstrip(line);
        if (*line == '[') {
            inside = opens_section(line, kind, name);
            found |= inside;
            parent = NULL;
        } else if (inside && *line != '#' && *line != ';') {
            add_setting(profile, line, indented, &parent);
        }
    }
    return found;
}

static char *path_of(const char *variable, const char *usual_name)
{
    const char *path = environment_get(variable);

    if (!path)
        return g_build_filename(g_get_home_dir(), ".aws", usual_name, NULL);
    return g_str_has_prefix(path, "~/") ? g_build_filename(g_get_home_dir(), path + 2, NULL) : g_strdup(path);
}

/* Sets `found` if the file has that section. A missing file has none. */
static bool add_from_file(Profile *profile, const char *path, const char *kind, const char *name, bool *found,
                          GError **error)
{
    g_autofree char *text = NULL;
    gsize size = 0;
    g_autoptr(GError) problem = NULL;

    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    if (!g_file_get_contents(path, &text, &size, &problem))
        return fail(error, ERROR_FAILED, "could not read the AWS settings: %s", problem->message);
    *found |= add_section(profile, text, kind, name);
    explicit_bzero(text, size);
    return true;
}

Profile *profile_load(const char *name, GError **error)
{
    g_autoptr(Profile) profile = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, secret_free);
    g_autofree char *config = path_of("AWS_CONFIG_FILE", "config");
    g_autofree char *credentials = path_of("AWS_SHARED_CREDENTIALS_FILE", "credentials");
    bool found = false;

    if (!name)
        name = environment_get("AWS_PROFILE");
    if (!name)
        name = "default";
    if (!add_from_file(profile, config, "profile", name, &found, error) ||
        !add_from_file(profile, credentials, "", name, &found, error))
        return NULL;
    if (!found && strcmp(name, "default") != 0) {
        error_set(error, ERROR_USAGE, "there is no AWS profile \"%s\"", name);
        error_add_hint(error, "Add it to %s or %s.", config, credentials);
        return NULL;
    }

    g_autofree char *services = g_strdup(profile_get(profile, "services"));
    if (services && !add_from_file(profile, config, "services", services, &found, error))
        return NULL;
    return g_steal_pointer(&profile);
}
