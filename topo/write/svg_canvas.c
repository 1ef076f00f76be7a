/* A diagram has thousands of shapes, so here only their texts are escaped: classes and paths are the
 * program's own. */
#include "topo/write/svg_canvas.h"

#include <math.h>
#include <string.h>

enum { TAG_PADDING = 3, TAG_LINE = 13, KEY_SAMPLE = 22, KEY_GAP = 8 };

static const struct {
    const char *name;
    double size;
} fonts[] = {{"small", 11}, {"normal", 12}, {"title", 13 * 1.14 /* bold */}};

void tp_stroke_merge(tp_stroke *into, const tp_stroke *other)
{
    into->load = fmax(into->load, other->load);
    into->weak |= other->weak;
    into->bottleneck |= other->bottleneck;
}

char *tp_stroke_rate(const tp_stroke *stroke)
{
    bool bits = stroke->kind == TP_WIRE_NET;
    double giga = stroke->rate / (bits ? TP_GIGABIT : TP_GIGA);
    bool tera = giga >= 999.5;

    return g_strdup_printf("%.*g %c%c/s", tera ? 4 : 3, tera ? giga / 1000 : giga, tera ? 'T' : 'G',
                           bits ? 'b' : 'B');
}

tp_canvas *tp_canvas_new(void)
{
    tp_canvas *canvas = g_new0(tp_canvas, 1);

    canvas->links = g_string_new(NULL);
    canvas->shapes = g_string_new(NULL);
    return canvas;
}

void tp_canvas_free(tp_canvas *canvas)
{
    g_string_free(canvas->links, true);
    g_string_free(canvas->shapes, true);
    g_free(canvas);
}

/* Valid UTF-8 on one line, without the characters that XML forbids even when they are escaped. */
static char *legible(const char *text)
{
    char *shown = g_utf8_make_valid(text, -1);
    char *end = shown;

    for (const char *at = shown; *at;) {
        gunichar character = g_utf8_get_char(at);

        at = g_utf8_next_char(at);
        end += g_unichar_to_utf8(g_unichar_isprint(character) ? character : '?', end);
    }
    *end = '\0';
    return shown;
}

/* In ems, rounded up from DejaVu Sans. */
static double character_width(gunichar character)
{
    if (character >= 0x80)
        return g_unichar_iswide(character) ? 1.3 : 1.05;
    if (strchr(" !'(),-./:;I[]\\fijlrt|", (int)character))
        return strchr("()!frt", (int)character) ? 0.41 : 0.34;
    if (strchr("#%&+<=>@MW^mw~", (int)character))
        return 1;
    return g_ascii_isupper(character) ? 0.75 : 0.64;
}

int tp_text_width(const char *text, tp_font font)
{
    g_autofree char *repaired = g_str_is_ascii(text) ? NULL : legible(text);
    double ems = 0;

    for (const char *at = repaired ? repaired : text; *at; at = g_utf8_next_char(at))
        ems += character_width(g_utf8_get_char(at));
    return (int)ceil(ems * fonts[font].size);
}

char *tp_text_fitted(const char *text, tp_font font, int width)
{
    g_autofree char *shown = legible(text);
    if (tp_text_width(shown, font) <= width)
        return g_steal_pointer(&shown);

    const char *head_end = shown;
    const char *tail = shown + strlen(shown);
    double room = (width - tp_text_width("…", font)) / fonts[font].size;
    for (bool from_tail = true;; from_tail = !from_tail) {
        const char *next = from_tail ? g_utf8_prev_char(tail) : head_end;
        room -= character_width(g_utf8_get_char(next));
        if (room < 0)
            return g_strdup_printf("%.*s…%s", (int)(head_end - shown), shown, tail);
        if (from_tail)
            tail = next;
        else
            head_end = g_utf8_next_char(next);
    }
}

static void reach(tp_canvas *canvas, int x, int y)
{
    canvas->width = MAX(canvas->width, x);
    canvas->height = MAX(canvas->height, y);
}

static void draw_text(tp_canvas *canvas, int x, int y, tp_font font, const char *classes, const char *text)
{
    g_autofree char *shown = legible(text);
    g_autofree char *escaped = g_markup_escape_text(shown, -1);

    g_string_append_printf(canvas->shapes, "<text class=\"%s%s\" x=\"%d\" y=\"%d\">%s</text>\n",
                           fonts[font].name, classes, x, y + 4, escaped);
}

void tp_draw_text(tp_canvas *canvas, int x, int y, tp_font font, const char *text)
{
    draw_text(canvas, x, y, font, "", text);
    reach(canvas, x + tp_text_width(text, font), y + TP_LINE_HEIGHT / 2);
}

void tp_draw_centred_text(tp_canvas *canvas, int x, int y, tp_font font, const char *text)
{
    draw_text(canvas, x, y, font, " centred", text);
    reach(canvas, x + tp_text_width(text, font) / 2, y + TP_LINE_HEIGHT / 2);
}

int tp_draw_paragraph(tp_canvas *canvas, int x, int top, int width, tp_font font, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    g_autoptr(GString) line = g_string_new(NULL);

    for (char **word = words; *word; word++) {
        g_autofree char *fitted = tp_text_fitted(*word, font, width);
        g_string_append_printf(line, "%s ", fitted);
        if (word[1] && tp_text_width(line->str, font) + tp_text_width(word[1], font) <= width)
            continue;
        tp_draw_text(canvas, x, top + TP_LINE_HEIGHT / 2, font, g_strchomp(line->str));
        g_string_truncate(line, 0);
        top += TP_LINE_HEIGHT;
    }
    return top;
}

void tp_draw_box(tp_canvas *canvas, int x, int y, int width, int height, const char *classes)
{
    g_string_append_printf(canvas->shapes,
                           "<rect class=\"%s\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"%d\"/>\n",
                           classes, x, y, width, height, MIN(6, MIN(width, height) / 4));
    reach(canvas, x + width, y + height);
}

double tp_stroke_thickness(const tp_stroke *stroke)
{
    return CLAMP(log2(fmax(stroke->rate, 1) / TP_GIGA) - 2, 1.5, 8);
}

static void draw_path(tp_canvas *canvas, const char *look, double thickness, double opacity, const char *path)
{
    int tenths = (int)lround(10 * thickness);

    g_string_append_printf(
        canvas->links,
        "<path class=\"link %s\" stroke-width=\"%d.%d\" stroke-opacity=\"%d.%02d\" d=\"%s\"/>\n", look,
        tenths / 10, tenths % 10, (int)opacity, (int)(100 * opacity) % 100, path);
}

void tp_draw_link(tp_canvas *canvas, const tp_stroke *stroke, double thickness, const char *format, ...)
{
    static const double idle_opacity = 0.26;
    double busy = stroke->load < 0 ? 0.7 : fmin(stroke->load + stroke->bottleneck, 1);
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *path = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    if ((stroke->bottleneck || stroke->weak) && !stroke->dead)
        draw_path(canvas, stroke->weak ? "weak-glow" : "hot-glow", thickness + MIN(6, 2 * thickness), 1,
                  path);
    if (stroke->dead)
        draw_path(canvas, "dead", MIN(thickness, 2), 1, path);
    else
        draw_path(canvas, tp_wire_kind_names[stroke->kind], thickness, 1 - (1 - idle_opacity) * (1 - busy),
                  path);
    canvas->kinds |= 1U << stroke->kind;
    if (stroke->weak || stroke->dead)
        canvas->marks |= stroke->dead ? TP_MARK_DEAD : TP_MARK_WEAK;
}

/* "97%" or "<1%"; NULL where there is nothing to say. */
static char *load_text(const tp_stroke *stroke)
{
    if (stroke->load <= 0 || stroke->dead)
        return NULL;
    if (stroke->load < 0.005)
        return g_strdup("<1%");
    return g_strdup_printf("%.0f%%", 100 * stroke->load);
}

int tp_tag_width(const tp_tagged_link *link)
{
    return MAX(tp_text_width(link->label, TP_SMALL), tp_text_width("100%", TP_SMALL)) + 2 * TAG_PADDING;
}

void tp_draw_tag(tp_canvas *canvas, int x, int y, const tp_tagged_link *link)
{
    const tp_stroke *stroke = &link->stroke;
    g_autofree char *load = load_text(stroke);
    g_autofree char *ink =
        g_strconcat(" centred", stroke->bottleneck ? " on-hot" : "", link->assumed ? " assumed" : "", NULL);
    g_autofree char *address = g_markup_escape_text(link->address, -1);
    const char *look = stroke->weak || stroke->dead ? "tag weak-tag" : "tag";
    int width = tp_tag_width(link);
    int height = (load ? 2 : 1) * TAG_LINE + 4;

    g_string_append_printf(canvas->shapes, "<g><title>%s</title>", address);
    tp_draw_box(canvas, x - width / 2, y - height / 2, width, height,
                stroke->bottleneck ? "tag hot-tag" : look);
    draw_text(canvas, x, load ? y - TAG_LINE / 2 - 1 : y, TP_SMALL, ink, link->label);
    if (load)
        draw_text(canvas, x, y + TAG_LINE / 2, TP_SMALL,
                  stroke->bottleneck ? " centred load on-hot" : " centred load", load);
    g_string_append(canvas->shapes, "</g>");
    canvas->marks |= link->assumed ? TP_MARK_ASSUMED : 0;
}

int tp_draw_key(tp_canvas *canvas, int x, int y, const tp_stroke *stroke, double thickness, const char *text)
{
    g_autofree char *load = load_text(stroke);
    g_autofree char *whole = load ? g_strdup_printf("%s, %s busy", text, load) : g_strdup(text);
    int width = tp_text_width(whole, TP_SMALL);
    int left = x + KEY_SAMPLE + KEY_GAP;
    tp_stroke sample = *stroke;

    sample.bottleneck = false;
    tp_draw_link(canvas, &sample, thickness, "M%d %dh%d", x, y, KEY_SAMPLE);
    if (stroke->bottleneck) {
        tp_draw_box(canvas, left - TAG_PADDING, y - 8, width + 2 * TAG_PADDING, 16, "tag hot-tag");
        draw_text(canvas, left + width / 2, y, TP_SMALL, " centred on-hot", whole);
    } else {
        tp_draw_text(canvas, left, y, TP_SMALL, whole);
    }
    return left + width - x;
}

void tp_draw_canvas(tp_canvas *canvas, int x, int y, const tp_canvas *other)
{
    g_string_append_printf(canvas->shapes, "<g transform=\"translate(%d %d)\">\n", x, y);
    g_string_append(g_string_append(canvas->shapes, other->links->str), other->shapes->str);
    g_string_append(canvas->shapes, "</g>\n");
    reach(canvas, x + other->width, y + other->height);
    canvas->kinds |= other->kinds;
    canvas->marks |= other->marks;
}
