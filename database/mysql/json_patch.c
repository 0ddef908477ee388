#include "base/json.h"
#include "database/mysql/json.h"
#include "database/mysql/json_walk.h"

static json_t *unescape_key(Span key)
{
    g_autofree char *quoted =
        g_strdup_printf("\"%.*s\"", (int)key.size, key.size ? (const char *)key.data : "");

    return json_loads(quoted, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

/* The server keeps keys by length, and then by their bytes. */
static int compare_steps(const PathStep *a, const PathStep *b)
{
    if (a->is_index)
        return (a->index > b->index) - (a->index < b->index);

    g_autoptr(json_t) first = unescape_key(a->key);
    g_autoptr(json_t) second = unescape_key(b->key);
    size_t size = json_string_length(first);
    if (size != json_string_length(second))
        return size < json_string_length(second) ? -1 : 1;
    return size ? memcmp(json_string_value(first), json_string_value(second), size) : 0;
}

/* Where a member is, or would go. */
typedef struct {
    bool found;
    bool has_earlier;
    bool has_later;       /* counting the member itself */
    const uint8_t *start; /* of the member with its key, or the closing bracket */
    Span value;
} Place;

static bool locate(Span container, const PathStep *wanted, Place *place)
{
    Cursor in = cursor_over(container);

    if (container.size < 2 || container.data[0] != (wanted->is_index ? '[' : '{'))
        return false;
    *place = (Place){.start = container.data + container.size - 1};
    for (PathStep step = {0}; json_next_member(&in, &step); place->has_earlier = true) {
        int order = compare_steps(&step, wanted);
        place->value = json_take_value(&in);
        if (order >= 0) {
            place->found = order == 0;
            place->has_later = true;
            place->start = step.is_index || !step.key.data ? place->value.data : step.key.data - 1;
            break;
        }
    }
    return true;
}

static void splice(Buffer *json, const uint8_t *start, const uint8_t *end, Span with)
{
    Buffer edited = {0};

    g_assert(start && end);
    buffer_put(&edited, json->data, (size_t)(start - json->data));
    buffer_put(&edited, with.data, with.size);
    buffer_put(&edited, end, (size_t)(json->data + json->size - end));
    buffer_clear(json);
    *json = edited;
}

static void insert_member(Buffer *json, const Place *place, const PathStep *step, Span value)
{
    g_auto(Buffer) member = {0};

    buffer_put_string(&member, place->has_earlier && !place->has_later ? ", " : "");
    if (!step->is_index) {
        buffer_put_u8(&member, '"');
        buffer_put(&member, step->key.data, step->key.size);
        buffer_put_string(&member, "\": ");
    }
    buffer_put(&member, value.data, value.size);
    buffer_put_string(&member, place->has_later ? ", " : "");
    splice(json, place->start, place->start, buffer_span(&member));
}

static void remove_member(Buffer *json, const Place *place)
{
    const uint8_t *start = place->start;
    const uint8_t *end = place->value.data + place->value.size;

    if (place->has_earlier)
        start -= strlen(", ");
    else if (place->value.size && json->data + json->size - end > 2 && *end == ',')
        end += strlen(", ");
    splice(json, start, end, (Span){0});
}

static bool apply_edit(Buffer *json, JsonEdit edit, Span path, Span value)
{
    Cursor steps = cursor_over(path);
    Place place = {.found = true, .value = buffer_span(json)};
    PathStep step = {0};

    if (!json->size || cursor_u8(&steps) != '$' || (!steps.left && edit != JSON_EDIT_REPLACE))
        return false;
    while (json_path_next(&steps, &step))
        if (!place.found || !locate(place.value, &step, &place))
            return false;
    if (steps.failed || (!place.found && edit != JSON_EDIT_INSERT))
        return false;
    if (edit == JSON_EDIT_REMOVE)
        remove_member(json, &place);
    else if (edit == JSON_EDIT_REPLACE || (place.found && !step.is_index))
        splice(json, place.value.data, place.value.data + place.value.size, value);
    else
        insert_member(json, &place, &step, value);
    return true;
}

bool mysql_json_patch(Buffer *json, Span patch, GError **error)
{
    for (Cursor in = cursor_over(patch); in.left;) {
        JsonEdit edit = cursor_u8(&in);
        Span path = cursor_take(&in, cursor_varint(&in));
        Span value = edit == JSON_EDIT_REMOVE ? (Span){0} : cursor_take(&in, cursor_varint(&in));
        if (in.failed || edit > JSON_EDIT_REMOVE)
            return fail(error, ERROR_DAMAGED, "a partial JSON update is malformed");
        if (!apply_edit(json, edit, path, value))
            return fail(error, ERROR_DIFFERENT, "a partial JSON update does not fit the stored value");
    }
    return true;
}
