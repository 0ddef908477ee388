#include "database/mysql/json_walk.h"

#include "base/json.h"
#include "database/mysql/connection.h"

enum { MAX_DEPTH = 200 }; /* twice the server's */

static uint8_t peek(const Cursor *in)
{
    return in->left ? *in->at : 0;
}

static Span take_string(Cursor *in)
{
    size_t size = 1;

    while (size < in->left && in->at[size] != '"')
        size += in->at[size] == '\\' ? 2 : 1;
    return cursor_take(in, MIN(size + 1, in->left));
}

static Span take_key(Cursor *in)
{
    Span quoted = take_string(in);

    return quoted.size < 2 ? (Span){0} : (Span){quoted.data + 1, quoted.size - 2};
}

Span json_take_value(Cursor *in)
{
    const uint8_t *start = in->at;

    for (size_t depth = 0; in->left;) {
        uint8_t byte = peek(in);
        if (!depth && in->at != start && (byte == ',' || byte == ']' || byte == '}'))
            break;
        depth += byte == '[' || byte == '{';
        depth -= depth && (byte == ']' || byte == '}');
        if (byte != '"') {
            cursor_take(in, 1);
            continue;
        }
        take_string(in);
        if (!depth)
            break;
    }
    return (Span){start, (size_t)(in->at - start)};
}

char *json_leaf_text(Span leaf)
{
    g_autoptr(json_t) string =
        json_loadb((const char *)leaf.data, leaf.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);

    return g_strdup(json_is_string(string) ? json_string_value(string) : "");
}

bool json_path_next(Cursor *in, PathStep *step)
{
    if (!in->left)
        return false;

    uint8_t opening = cursor_u8(in);
    *step = (PathStep){.is_index = opening == '['};
    if (step->is_index) {
        while (g_ascii_isdigit(peek(in)))
            step->index = step->index * 10 + (cursor_u8(in) - '0');
        in->failed |= cursor_u8(in) != ']';
    } else if (peek(in) == '"') {
        step->key = take_key(in);
    } else {
        for (step->key.data = in->at; in->left && peek(in) != '.' && peek(in) != '['; cursor_take(in, 1))
            step->key.size++;
    }
    in->failed |= opening != '[' && opening != '.';
    return !in->failed;
}

void json_path_put(Buffer *path, const PathStep *step)
{
    if (step->is_index) {
        mysql_put(path, "[%u]", step->index);
        return;
    }
    buffer_put_string(path, ".\"");
    buffer_put(path, step->key.data, step->key.size);
    buffer_put_u8(path, '"');
}

bool json_next_member(Cursor *in, PathStep *step)
{
    uint8_t byte = cursor_u8(in);

    if (byte == ',') {
        cursor_take(in, 1);
        step->index++;
    } else if (byte != '[' && byte != '{') {
        return false;
    } else if (peek(in) == ']' || peek(in) == '}') {
        cursor_take(in, 1);
        return false;
    } else {
        step->is_index = byte == '[';
    }
    if (!step->is_index) {
        step->key = take_key(in);
        cursor_take(in, strlen(": "));
    }
    return in->left;
}

typedef struct {
    void (*visit)(void *context, Span leaf, const char *path);
    void *context;
    Buffer path;
} Walk;

static void walk_value(Walk *walk, Cursor *in, unsigned depth)
{
    size_t size = walk->path.size;

    if ((peek(in) != '[' && peek(in) != '{') || depth > MAX_DEPTH) {
        *buffer_room(&walk->path, 1) = '\0';
        walk->visit(walk->context, json_take_value(in), (const char *)walk->path.data);
        return;
    }
    for (PathStep step = {0}; json_next_member(in, &step); walk->path.size = size) {
        json_path_put(&walk->path, &step);
        walk_value(walk, in, depth + 1);
    }
}

void json_visit_leaves(Span json, void (*visit)(void *context, Span leaf, const char *path), void *context)
{
    Walk walk = {visit, context, {0}};
    Cursor in = cursor_over(json);

    buffer_put_u8(&walk.path, '$');
    if (in.left)
        walk_value(&walk, &in, 0);
    buffer_clear(&walk.path);
}
