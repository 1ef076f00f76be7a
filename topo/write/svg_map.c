/* Draws the bands of a cluster: names and keys on the left, and slots and strands on the right. */
#include "topo/write/svg_bands.h"

#include "topo/nvlinks.h"

#include <math.h>

enum {
    KEYS_WIDTH = 320,
    WIDEST_PLOT = 864,
    NARROWEST_PLOT = 300,
    ROOMY_PITCH = 96,
    NAMED_PITCH = 42,
    WIDEST_NAME = 90,
    SWITCH_HEIGHT = 24,
    JOINT_HEIGHT = 78,
    MOST_KEYS = 3,
    MOST_CELLS = 64,
    LARGEST_CELL = 15,
    SMALLEST_ODD_CELL = 10,
    BLOCK_PADDING = 4,
};

typedef struct {
    const tp_scene *scene;
    tp_canvas *canvas;
    int plot_width;
    bool one_domain;
    bool framed_by_domain; /* each slot of nodes is one NVLink domain */
} map;

static int pitch_of(const map *drawn, const tp_band *band)
{
    return drawn->plot_width / band->slots;
}

static int slot_x(const map *drawn, const tp_band *band, int slot)
{
    return KEYS_WIDTH + drawn->plot_width * (2 * slot + 1) / (2 * band->slots);
}

static char *member_name(const map *drawn, const tp_band *band, int member, int width)
{
    const char *name = band->members[member].name;
    g_autofree char *node = name ? NULL : tp_facts_node_name(drawn->scene->cluster->facts, member);

    return tp_text_fitted(name ? name : node, TP_SMALL, width);
}

/* The members that follow `first` in its slot, and itself. */
static int slot_size(const tp_band *band, int first)
{
    int end = first;

    while (end < band->count && band->members[end].slot == band->members[first].slot)
        end++;
    return end - first;
}

/* Members whose links have one rate. */
typedef struct {
    tp_stroke stroke;
    int first, count;
} member_class;

static int commonest_first(gconstpointer a, gconstpointer b)
{
    return ((const member_class *)b)->count - ((const member_class *)a)->count;
}

static GArray *classes_of(const tp_band *band)
{
    GArray *classes = g_array_new(false, false, sizeof(member_class));

    for (int i = 0; i < band->count; i++) {
        const tp_stroke *up = &band->members[i].up;
        guint at = 0;
        if (!tp_strand_exists(up) || band->members[i].off)
            continue;
        while (at < classes->len && fabs(g_array_index(classes, member_class, at).stroke.rate - up->rate) > 1)
            at++;
        if (at == classes->len)
            g_array_append_vals(classes, &(member_class){*up, i, 0}, 1);
        tp_stroke_merge(&g_array_index(classes, member_class, at).stroke, up);
        g_array_index(classes, member_class, at).count++;
    }
    g_array_sort(classes, commonest_first);
    return classes;
}

/* What each member has towards the band above: the commonest rates, and the bottleneck's. */
static void draw_keys(const map *drawn, const tp_band *band, int top)
{
    g_autoptr(GArray) classes = classes_of(band);
    int shown = MIN((int)classes->len, MOST_KEYS);

    for (guint i = MOST_KEYS; i < classes->len; i++)
        if (g_array_index(classes, member_class, i).stroke.bottleneck)
            g_array_index(classes, member_class, MOST_KEYS - 1) = g_array_index(classes, member_class, i);

    for (int i = 0; i < shown; i++) {
        const member_class *alike = &g_array_index(classes, member_class, i);
        g_autofree char *rate = tp_stroke_rate(&alike->stroke);
        g_autofree char *name = member_name(drawn, band, alike->first, WIDEST_NAME);
        g_autofree char *text = alike->count > 1
                                    ? g_strdup_printf("%d %s: %s each", alike->count, band->many, rate)
                                    : g_strdup_printf("%s: %s", name, rate);
        int y = top + JOINT_HEIGHT / 2 + (2 * i + 1 - shown) * TP_LINE_HEIGHT / 2;
        tp_draw_key(drawn->canvas, 0, y, &alike->stroke, 3, text);
    }
}

typedef struct {
    int all, hot;
} strand_count;

static strand_count count_strands(const tp_band *band)
{
    strand_count count = {0};

    for (int from = 0; from < band->slots; from++) {
        for (int to = 0; to < TP_MOST_SLOTS; to++) {
            count.all +=
                tp_strand_exists(&band->strands[from][to]) + tp_strand_exists(&band->sideways[from][to]);
            count.hot += band->strands[from][to].bottleneck + band->sideways[from][to].bottleneck;
        }
    }
    return count;
}

static tp_stroke as_shown(tp_stroke strand, strand_count count)
{
    strand.bottleneck &= tp_hot_links_stand_out(count.hot, count.all);
    return strand;
}

static bool is_in_pass(const tp_stroke *strand, bool outstanding)
{
    return tp_strand_exists(strand) && (strand->bottleneck || strand->weak || strand->dead) == outstanding;
}

/* Up from the top of the band: those that stand out, or the rest. The more there are, the finer. */
static void draw_strands(const map *drawn, const tp_band *band, const tp_band *above, int top,
                         bool outstanding)
{
    strand_count count = count_strands(band);
    double thickness = CLAMP(40 / pow(count.all + 1, 0.75), outstanding ? 1 : 0.3, 4);

    for (int from = 0; from < band->slots; from++) {
        int x = slot_x(drawn, band, from);
        for (int to = 0; above && to < above->slots; to++) {
            tp_stroke strand = as_shown(band->strands[from][to], count);
            if (is_in_pass(&strand, outstanding))
                tp_draw_link(drawn->canvas, &strand, thickness, "M%d %dL%d %d", x, top,
                             above->slots > 1 ? slot_x(drawn, above, to) : x, top - JOINT_HEIGHT);
        }
        for (int to = from + 1; to < band->slots; to++) {
            tp_stroke strand = as_shown(band->sideways[from][to], count);
            int span = slot_x(drawn, band, to) - x;
            int rise = MIN(JOINT_HEIGHT, 20 + span / 8);
            if (is_in_pass(&strand, outstanding))
                tp_draw_link(drawn->canvas, &strand, thickness, "M%d %dc0 %d %d %d %d 0", x, top, -rise, span,
                             -rise, span);
        }
    }
}

static void draw_switches(const map *drawn, const tp_band *band, int top)
{
    int pitch = pitch_of(drawn, band);
    int width = band->slots > 1 ? MIN(pitch - 4, WIDEST_NAME + 8) : drawn->plot_width;

    for (int first = 0; first < band->count; first += slot_size(band, first)) {
        int x = slot_x(drawn, band, band->members[first].slot);
        const char *look = drawn->one_domain ? "box nvswitch" : "box nic";
        for (int i = first + slot_size(band, first); i-- > first;)
            if (band->members[i].off)
                look = "box off";
        tp_draw_box(drawn->canvas, x - width / 2, top, width, SWITCH_HEIGHT, look);

        if (band->title) {
            tp_draw_centred_text(drawn->canvas, x, top + SWITCH_HEIGHT / 2, TP_NORMAL, band->title);
        } else if (band->count == band->slots && pitch >= NAMED_PITCH) {
            g_autofree char *name = member_name(drawn, band, first, width - 2);
            tp_draw_centred_text(drawn->canvas, x, top + SWITCH_HEIGHT / 2, TP_SMALL, name);
        }
    }
}

/* The machine that a cell for several nodes shows: the rarest. -1 where none of them takes part. */
static int machine_shown(const tp_scene *scene, int first, int end)
{
    int rarest = tp_cluster_machine_index(scene->cluster, first);
    bool used = !scene->traffic;

    for (int node = first; node < end; node++) {
        int machine = tp_cluster_machine_index(scene->cluster, node);
        rarest = scene->colours[machine] > scene->colours[rarest] ? machine : rarest;
        used = used || scene->traffic->gpus[node];
    }
    return used ? rarest : -1;
}

/* A slot's nodes as cells; where each slot has one node, its GPUs. */
typedef struct {
    int first;
    bool of_gpus;
    int things, cells, columns;
    int step, gap;
    int left, top;
} block;

static int machine_of_cell(const tp_scene *scene, const block *grid, int cell)
{
    if (!grid->of_gpus)
        return machine_shown(scene, grid->first + grid->things * cell / grid->cells,
                             grid->first + grid->things * (cell + 1) / grid->cells);
    if (scene->traffic && !(scene->traffic->gpus[grid->first] & tp_gpu_bit(cell)))
        return -1;
    return tp_cluster_machine_index(scene->cluster, grid->first);
}

/* A few small cells that are unlike the rest would be overlooked, so they are drawn last, and larger. */
static void draw_cells(const map *drawn, const block *grid, bool enlarged)
{
    const tp_scene *scene = drawn->scene;
    int size = enlarged ? SMALLEST_ODD_CELL : grid->step - grid->gap;
    int shift = (grid->step - grid->gap - size) / 2;

    for (int cell = 0; cell < grid->cells; cell++) {
        int machine = machine_of_cell(scene, grid, cell);
        bool rare = machine >= 0 && 16 * scene->cluster->node_counts[machine] < scene->cluster->node_count;
        if ((rare && grid->step - grid->gap < SMALLEST_ODD_CELL) != enlarged)
            continue;
        tp_draw_box(drawn->canvas, grid->left + cell % grid->columns * grid->step + shift,
                    grid->top + cell / grid->columns * grid->step + shift, size, size,
                    machine < 0 ? "cell idle-cell" : tp_machine_look(scene, machine));
    }
}

/* Returns the bottom. */
static int draw_block(const map *drawn, const tp_band *band, int first, int top)
{
    const tp_cluster *cluster = drawn->scene->cluster;
    block grid = {.first = first, .of_gpus = band->count == band->slots, .top = top + BLOCK_PADDING};
    int room = pitch_of(drawn, band) - 2 * BLOCK_PADDING;

    grid.things = grid.of_gpus ? tp_cluster_graph(cluster, first)->gpus : slot_size(band, first);
    grid.cells = CLAMP(grid.things, 1, MOST_CELLS);
    int most_columns = (int)fmax(floor((double)room / LARGEST_CELL), ceil(sqrt(grid.cells / 3.0)));
    int rows = (grid.cells + most_columns - 1) / most_columns;
    grid.columns = (grid.cells + rows - 1) / rows;
    grid.step = MIN(LARGEST_CELL, room / grid.columns);
    grid.gap = grid.step > 8 ? 3 : 1;

    int width = grid.columns * grid.step - grid.gap;
    int height = rows * grid.step - grid.gap + 2 * BLOCK_PADDING;
    grid.left = slot_x(drawn, band, band->members[first].slot) - width / 2;
    tp_draw_box(drawn->canvas, grid.left - BLOCK_PADDING, top, width + 2 * BLOCK_PADDING, height,
                drawn->framed_by_domain ? "box nvswitch" : "box");
    draw_cells(drawn, &grid, false);
    draw_cells(drawn, &grid, true);
    return top + height;
}

static void draw_nodes(const map *drawn, const tp_band *band, int top)
{
    int pitch = pitch_of(drawn, band);

    for (int first = 0; first < band->count; first += slot_size(band, first)) {
        int bottom = draw_block(drawn, band, first, top);
        int size = slot_size(band, first);
        g_autofree char *name =
            size > 1 ? g_strdup_printf("%d nodes", size) : member_name(drawn, band, first, pitch - 4);
        if (pitch >= NAMED_PITCH && tp_text_width(name, TP_SMALL) < pitch)
            tp_draw_centred_text(drawn->canvas, slot_x(drawn, band, band->members[first].slot),
                                 bottom + TP_LINE_HEIGHT / 2 + 2, TP_SMALL, name);
    }
}

/* What the boxes and cells of a band stand for. */
static char *band_note(const map *drawn, const tp_band *band, bool of_nodes)
{
    int each = 0;
    int off = 0;

    for (int first = 0; first < band->count; first += slot_size(band, first))
        each = MAX(each, slot_size(band, first));
    for (int i = 0; i < band->count; i++)
        off += band->members[i].off;
    if (!of_nodes) {
        g_autofree char *boxes = each > 1 ? g_strdup_printf(", up to %d in a box", each) : g_strdup("");
        return off ? g_strdup_printf("%s, %d off", boxes, off) : g_steal_pointer(&boxes);
    }
    if (each == 1)
        return g_strdup(", with a square for each GPU");
    if (each > MOST_CELLS)
        return g_strdup_printf(", up to %d in a square", (each + MOST_CELLS - 1) / MOST_CELLS);
    return g_strdup(drawn->framed_by_domain ? ", framed by NVLink domain" : ", a square each");
}

static void draw_band(const map *drawn, const tp_band *band, const tp_band *above, bool of_nodes, int top)
{
    draw_strands(drawn, band, above, top, false);
    draw_strands(drawn, band, above, top, true);
    draw_keys(drawn, band, top - JOINT_HEIGHT);
    if (of_nodes)
        draw_nodes(drawn, band, top);
    else
        draw_switches(drawn, band, top);
    if (band->title)
        return;

    g_autofree char *note = band_note(drawn, band, of_nodes);
    g_autofree char *name =
        g_strdup_printf("%d %s%s", band->count, band->count > 1 ? band->many : band->one, note);
    tp_draw_text(drawn->canvas, 0, top + SWITCH_HEIGHT / 2, TP_NORMAL, name);
}

tp_canvas *tp_draw_map(const tp_scene *scene)
{
    g_autoptr(GPtrArray) bands = tp_bands_new(scene);
    const tp_band *nodes = bands->pdata[0];
    map drawn = {.scene = scene,
                 .canvas = tp_canvas_new(),
                 .plot_width = NARROWEST_PLOT,
                 .one_domain = tp_is_one_domain(scene->cluster),
                 .framed_by_domain = scene->cluster->facts->nvlink_domain &&
                                     nodes->slots == tp_cluster_domain_count(scene->cluster)};
    const tp_band *above = NULL;

    for (guint i = 0; i < bands->len; i++)
        drawn.plot_width =
            CLAMP(((tp_band *)bands->pdata[i])->slots * ROOMY_PITCH, drawn.plot_width, WIDEST_PLOT);

    int top = count_strands(bands->pdata[bands->len - 1]).all ? JOINT_HEIGHT : 0;
    for (guint i = bands->len; i-- > 0; top += SWITCH_HEIGHT + JOINT_HEIGHT) {
        draw_band(&drawn, bands->pdata[i], above, i == 0, top);
        above = bands->pdata[i];
    }
    return drawn.canvas;
}
