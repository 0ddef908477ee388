#include "base/json.h"

json_t *json_from_raw(const char *raw)
{
    if (!raw || g_utf8_validate(raw, -1, NULL))
        return json_string(raw);

    g_autofree char *hex = hex_encode(span_of_string(raw));
    return json_pack("{ss}", "hex", hex);
}

char *json_dup_raw(const json_t *value)
{
    const char *hex = json_get_string(value, "hex");

    if (!hex)
        return g_strdup(json_string_value(value));

    g_autofree char *raw = g_malloc0(strlen(hex) / 2 + 1);
    return hex_decode(span_of_string(hex), (uint8_t *)raw) ? g_steal_pointer(&raw) : NULL;
}

json_t *json_readable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);

    return json_string(valid);
}

char *json_to_text(const json_t *value)
{
    return json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
}

json_t *json_from_span(Span text, GError **error)
{
    json_error_t problem;
    json_t *value = json_loadb(text.size ? (const char *)text.data : "", text.size,
                               JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);

    if (!value)
        error_set(error, ERROR_DAMAGED, "invalid JSON at byte %d", problem.position);
    return value;
}
