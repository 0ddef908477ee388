#include "remote-loader/target.h"

#include "database/engine.h"
#include "remote-loader/mysql/target.h"
#include "remote-loader/postgres/target.h"

Target *target_open(const char *url, GError **error)
{
    static Target *(*const drivers[ENGINE_COUNT])(const char *, GError **) = {
        [ENGINE_POSTGRES] = pg_target_open,
        [ENGINE_MYSQL] = mysql_target_open,
    };
    Engine engine = 0;

    return engine_of_url(url, "--target", &engine, error) ? drivers[engine](url, error) : NULL;
}
