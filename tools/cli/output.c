#include "tools/cli/output.h"

#include "tools/cli/input_names.h"
#include "tools/report/page.h"
#include "tools/report/text.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdlib.h>

bool begin_report(GString *out, const request *asked)
{
    if (asked->page)
        page_attach(out, asked->read, input_names(asked->read));
    return asked->page || !asked->json;
}

/* "--html topo.txt", with the page's name forgotten, must not destroy the input. */
static bool may_replace(const char *path, tp_error *error)
{
    char start[sizeof PAGE_START] = "";
    FILE *old = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "r") : NULL;
    size_t length = old ? fread(start, 1, sizeof start - 1, old) : 0;

    if (old)
        fclose(old);
    return !length || g_str_has_suffix(path, ".html") || g_str_equal(start, PAGE_START) ||
           fail(error, "%s exists and is not a page; give --html a name of its own, such as report.html",
                path);
}

bool end_report(GString *out, const request *asked, tp_error *error)
{
    if (!asked->page)
        return true;

    g_autofree char *html = page_detach(out);
    bool to_output = g_str_equal(asked->page, "-");
    if (to_output && asked->json)
        return fail(error, "--html - and --json would both go to standard output; give --html a file");
    if (to_output || asked->json)
        g_string_assign(out, to_output ? html : "");
    return to_output || (may_replace(asked->page, error) && write_file(asked->page, html, error));
}

void print_json(GString *out, json_t *answer)
{
    json_t *whole = json_pack("{s:i}", "schema", JSON_SCHEMA);

    if (json_object_update_new(whole, answer) != 0)
        g_error("the answer holds a figure or a text that JSON cannot");

    g_autofree char *text = json_dumps(whole, JSON_INDENT(2) | JSON_REAL_PRECISION(10));
    g_string_append_c(g_string_append(out, text), '\n');
    json_decref(whole);
}

json_t *with_before(json_t *object, const request *asked, json_t *before)
{
    if (!asked->edits)
        return object;

    json_t *edits = texts_json((char *const *)asked->edits);
    json_object_update_new(object, json_pack("{s:o, s:o?}", "what_if", edits, "before", before));
    return object;
}

void print_what_if(GString *out, const request *asked)
{
    g_autofree char *edits = g_strjoinv(", ", (char **)asked->edits);

    heading(out, "What if %s", edits);
}

/* A device or pipe cannot be replaced, and is written to. A link is followed, and a file keeps its mode. */
bool write_file(const char *path, const char *text, tp_error *error)
{
    g_autofree char *target = realpath(path, NULL);
    g_autoptr(GError) failure = NULL;
    GStatBuf old;
    bool exists = g_stat(path, &old) == 0;

    if (g_str_equal(path, "-"))
        return fail(error, "standard output holds the report; give the name of a file in place of '-'");
    if (exists && !S_ISREG(old.st_mode)) {
        FILE *stream = fopen(path, "w");
        bool written = stream && fputs(text, stream) >= 0;
        return (stream && fclose(stream) == 0 && written) ||
               fail(error, "%s: cannot be written: %s", path, g_strerror(errno));
    }
    return g_file_set_contents_full(target ? target : path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT,
                                    exists ? (int)(old.st_mode & 0777) : 0666, &failure) ||
           fail(error, "%s: cannot be written: %s", path, failure->message);
}
