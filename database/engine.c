#include "database/engine.h"

static const struct {
    const char *prefix;
    Engine engine;
} schemes[] = {
    {"postgresql://", ENGINE_POSTGRES},
    {"postgres://", ENGINE_POSTGRES},
    {"mysql://", ENGINE_MYSQL},
    {"mariadb://", ENGINE_MYSQL},
};

bool engine_of_url(const char *url, const char *option, Engine *engine, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(schemes); i++) {
        *engine = schemes[i].engine;
        if (g_str_has_prefix(url, schemes[i].prefix))
            return true;
    }
    error_set(error, ERROR_USAGE, "%s is not a database URL", option);
    return fail_hint(error,
                     "Write it as postgresql://user@host:port/database or mysql://user@host:port/database.");
}
