#include "device/s3/xml.h"

typedef struct {
    GString *path;
    GString *text;
    XmlVisitor *visit;
    void *context;
} Walk;

static void on_start(G_GNUC_UNUSED GMarkupParseContext *parser, const char *name,
                     G_GNUC_UNUSED const char **attributes, G_GNUC_UNUSED const char **values, void *data,
                     G_GNUC_UNUSED GError **error)
{
    Walk *walk = data;

    g_string_append_printf(walk->path, "/%s", name);
    g_string_truncate(walk->text, 0);
}

static void on_text(G_GNUC_UNUSED GMarkupParseContext *parser, const char *text, gsize size, void *data,
                    G_GNUC_UNUSED GError **error)
{
    g_string_append_len(((Walk *)data)->text, text, (gssize)size);
}

static void on_end(G_GNUC_UNUSED GMarkupParseContext *parser, const char *name, void *data,
                   G_GNUC_UNUSED GError **error)
{
    Walk *walk = data;

    walk->visit(walk->path->str + 1, walk->text->str, walk->context);
    g_string_truncate(walk->path, walk->path->len - strlen(name) - 1);
    g_string_truncate(walk->text, 0);
}

bool xml_visit(Span document, XmlVisitor *visit, void *context)
{
    static const GMarkupParser handlers = {.start_element = on_start, .end_element = on_end, .text = on_text};
    g_autoptr(GString) path = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    Walk walk = {path, text, visit, context};
    g_autoptr(GMarkupParseContext) parser =
        g_markup_parse_context_new(&handlers, G_MARKUP_TREAT_CDATA_AS_TEXT, &walk, NULL);

    return document.size &&
           g_markup_parse_context_parse(parser, (const char *)document.data, (gssize)document.size, NULL) &&
           g_markup_parse_context_end_parse(parser, NULL);
}

typedef struct {
    const char *path_end;
    char *found;
} Search;

static void keep_first_match(const char *path, const char *text, void *context)
{
    Search *search = context;

    if (!search->found && *text && g_str_has_suffix(path, search->path_end))
        search->found = g_strdup(text);
}

char *xml_find(Span document, const char *path_end)
{
    Search search = {path_end, NULL};

    xml_visit(document, keep_first_match, &search);
    return search.found;
}
