/* The database engines, and which one a URL names. */
#pragma once

#include "base/error.h"

typedef enum { ENGINE_POSTGRES, ENGINE_MYSQL, ENGINE_COUNT } Engine;

/* `option` is the one that gave the URL. The URL stays out of the message, since it may hold a password. */
bool engine_of_url(const char *url, const char *option, Engine *engine, GError **error);
