/* The schema in words that MySQL and MariaDB share. */
#pragma once

#include "database/mysql/connection.h"
#include "format/catalog.h"

/* Adds the entries of SnapshotOps.outline() for the database `schema`, described in `tables`, under the name
 * `label`. `origin` is the source's catalog on a target, and else NULL. */
bool mysql_outline(MysqlConnection *connection, const char *schema, json_t *tables, const char *label,
                   const Catalog *origin, bool finished, json_t *entries, GError **error);
/* A column's type, from Field.native or mysql_describe(). Types that stand in for each other are one. */
char *mysql_common_type(const json_t *column);
/* The type that holds one of MariaDB's own on MySQL; NULL if `type` is not such. */
const char *mysql_stand_in_type(const char *type);
