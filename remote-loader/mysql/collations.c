#include "remote-loader/mysql/collations.h"

static char *shared_name(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);

    return g_str_has_prefix(lower, "utf8_") ? g_strconcat("utf8mb3", lower + strlen("utf8"), NULL)
                                            : g_steal_pointer(&lower);
}

GHashTable *collations_read(MysqlConnection *connection, GError **error)
{
    g_autoptr(MYSQL_RES) result = mysql_select(
        connection, error, "SELECT %s FROM information_schema.collation_character_set_applicability",
        connection->mariadb && connection->version >= 101000 ? "full_collation_name" : "collation_name");
    GHashTable *known = result ? g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free) : NULL;

    for (MYSQL_ROW row; result && (row = mysql_fetch_row(result));)
        g_hash_table_insert(known, shared_name(row[0]), g_strdup(row[0]));
    return known;
}

/* MySQL's word for a language, and MariaDB's. The last is for none. */
static const char *const languages[][2] = {
    {"_de_pb", "_german2"},
    {"_es_trad", "_spanish2"},
    {"_es", "_spanish"},
    {"_is", "_icelandic"},
    {"_lv", "_latvian"},
    {"_ro", "_romanian"},
    {"_sl", "_slovenian"},
    {"_pl", "_polish"},
    {"_et", "_estonian"},
    {"_sv", "_swedish"},
    {"_tr", "_turkish"},
    {"_cs", "_czech"},
    {"_da", "_danish"},
    {"_nb", "_danish"},
    {"_nn", "_danish"},
    {"_lt", "_lithuanian"},
    {"_sk", "_slovak"},
    {"_la", "_roman"},
    {"_eo", "_esperanto"},
    {"_hu", "_hungarian"},
    {"_hr", "_croatian"},
    {"_vi", "_vietnamese"},
    {"", ""},
};

static const char *const *language_of(const char *rest)
{
    size_t i = 0;

    for (; i + 1 < G_N_ELEMENTS(languages); i++) {
        g_autofree char *short_form = g_strconcat(languages[i][0], "_0900", NULL);
        g_autofree char *long_form = g_strconcat(languages[i][1], "_", NULL);
        if (g_str_has_prefix(rest, short_form) || strstr(rest, long_form))
            break;
    }
    return languages[i];
}

/* Best first. Each tells apart at least the case and the accents that the collation does, so that values of a
 * unique key stay distinct. */
static void list_candidates(const char *rest, GPtrArray *endings)
{
    const char *const *language = language_of(rest);
    bool unicode = strstr(rest, "_0900") || strstr(rest, "_uca1400");
    bool binary = g_str_has_suffix(rest, "_bin");
    const char *strength = !g_str_has_suffix(rest, "_ci") ? "_as_cs"
                           : strstr(rest, "_as_")         ? "_as_ci"
                                                          : "_ai_ci";
    const char *padding = strstr(rest, "_0900") || strstr(rest, "_nopad") ? "_nopad" : "";

    if (binary && *padding) {
        g_ptr_array_add(endings, g_strdup("_nopad_bin"));
        g_ptr_array_add(endings, g_strdup("_0900_bin"));
    }
    for (int general = 0; !binary && (unicode || *padding) && general < 2; general++) {
        g_ptr_array_add(endings,
                        g_strconcat("_uca1400", general ? "" : language[1], padding, strength, NULL));
        g_ptr_array_add(endings, g_strconcat(general ? "" : language[0], "_0900", strength, NULL));
    }
    if (!binary && strcmp(strength, "_ai_ci") == 0) {
        g_ptr_array_add(endings, g_strconcat(language[1], "_ci", NULL));
        g_ptr_array_add(endings, g_strdup(strstr(rest, "_general") ? "_general_ci" : "_unicode_520_ci"));
        g_ptr_array_add(endings, g_strdup("_general_ci"));
    }
    g_ptr_array_add(endings, g_strdup("_bin"));
}

const char *collation_nearest(GHashTable *known, const char *name, bool *same)
{
    g_autofree char *shared = shared_name(name);
    const char *found = g_hash_table_lookup(known, shared);
    const char *rest = strchrnul(shared, '_');
    g_autoptr(GPtrArray) endings = g_ptr_array_new_with_free_func(g_free);

    *same = found != NULL;
    if (!found)
        list_candidates(rest, endings);
    for (guint i = 0; !found && i < endings->len; i++) {
        g_autofree char *candidate =
            g_strdup_printf("%.*s%s", (int)(rest - shared), shared, (const char *)endings->pdata[i]);
        found = g_hash_table_lookup(known, candidate);
    }
    return found;
}
