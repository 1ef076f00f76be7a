/* Shapes and labels as SVG, in whole pixels. fixtures/styles/diagram.css gives their classes a look. */
#pragma once

#include "topo/graph.h"

enum { TP_LINE_HEIGHT = 18 };

/* How a link looks. It may stand for several. */
typedef struct {
    tp_wire_kind kind;
    double rate;
    double load; /* the share of the time that it is busy; negative where no traffic is shown */
    bool weak;   /* slower than others of its kind, or partly down */
    bool dead;
    bool bottleneck;
} tp_stroke;

/* Makes `into` stand for `other` too, at its own rate. */
void tp_stroke_merge(tp_stroke *into, const tp_stroke *other);

/* Where many of some links are bottlenecks, their key says so, and marking each would only hide them. */
static inline bool tp_hot_links_stand_out(int hot, int all)
{
    return hot == 1 || 3 * hot < all;
}

/* A link with a tag that gives its speed and load. */
typedef struct {
    tp_stroke stroke;
    char label[24];   /* "Gen5 x16"; empty where there is no link */
    char address[48]; /* shown on hovering */
    bool assumed;
} tp_tagged_link;

/* "400 Gb/s" for a network, "450 GB/s" for the rest. */
char *tp_stroke_rate(const tp_stroke *stroke);

typedef enum { TP_SMALL, TP_NORMAL, TP_TITLE } tp_font;

/* What has been drawn that the legend must explain. */
enum { TP_MARK_WEAK = 1, TP_MARK_DEAD = 2, TP_MARK_ASSUMED = 4, TP_MARK_UNUSED = 8 };

typedef struct {
    GString *links, *shapes; /* the links go under the shapes */
    int width, height;       /* reached so far */
    guint kinds;             /* a bit for each kind of link drawn */
    guint marks;
} tp_canvas;

tp_canvas *tp_canvas_new(void);
void tp_canvas_free(tp_canvas *canvas);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tp_canvas, tp_canvas_free)

/* The viewer picks the font, so this is the width in the widest of the usual ones. */
int tp_text_width(const char *text, tp_font font);

/* A copy that is no wider than `width`. It loses its middle, since names differ at their ends. */
char *tp_text_fitted(const char *text, tp_font font, int width);

/* `y` is the middle of the line. */
void tp_draw_text(tp_canvas *canvas, int x, int y, tp_font font, const char *text);
void tp_draw_centred_text(tp_canvas *canvas, int x, int y, tp_font font, const char *text);

/* Wraps the text from `top` down, and returns the bottom. */
int tp_draw_paragraph(tp_canvas *canvas, int x, int top, int width, tp_font font, const char *text);

void tp_draw_box(tp_canvas *canvas, int x, int y, int width, int height, const char *classes);

/* The format gives an SVG path. */
void tp_draw_link(tp_canvas *canvas, const tp_stroke *stroke, double thickness, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* A thickness that grows with the rate. */
double tp_stroke_thickness(const tp_stroke *stroke);

int tp_tag_width(const tp_tagged_link *link);

/* Centred on the point. */
void tp_draw_tag(tp_canvas *canvas, int x, int y, const tp_tagged_link *link);

/* A sample of the stroke, and then the text and the highest load. Returns the width. */
int tp_draw_key(tp_canvas *canvas, int x, int y, const tp_stroke *stroke, double thickness, const char *text);

/* Copies another canvas in, over all that is there. */
void tp_draw_canvas(tp_canvas *canvas, int x, int y, const tp_canvas *other);
