/* Chooses the panels of the diagram, and writes them over their legend. */
#include "topo/write/svg.h"

#include "topo/embedded.h"
#include "topo/nvlinks.h"
#include "topo/write/svg_bands.h"
#include "topo/write/svg_panels.h"
#include "topo/write/write.h"

enum { MARGIN = 4, GAP = 14 };

static void find_bottleneck(tp_scene *scene)
{
    const tp_cluster *cluster = scene->cluster;
    const tp_svg_traffic *traffic = scene->traffic;
    int node = tp_cluster_link_node(cluster, traffic->bottleneck);
    int wire =
        (traffic->bottleneck - (node < 0 ? cluster->fabric->first_link : cluster->first_link[node])) / 2;

    scene->hot_machine = node < 0 ? -1 : tp_cluster_machine_index(cluster, node);
    scene->hot_load =
        0.999 * (node < 0 ? traffic->fabric_loads : traffic->node_loads[scene->hot_machine])[wire];
}

/* The machines in the order drawn: the commonest, and that of the bottleneck however rare. */
static int *rank_machines(tp_scene *scene)
{
    int count = (int)scene->cluster->facts->machines->len;
    int *order = tp_commonest_machines(scene->cluster);

    for (int i = TP_MOST_DRAWN_MACHINES; i < count; i++) {
        if (order[i] == scene->hot_machine) {
            order[i] = order[TP_MOST_DRAWN_MACHINES - 1];
            order[TP_MOST_DRAWN_MACHINES - 1] = scene->hot_machine;
        }
    }
    for (int i = 0; i < count; i++)
        scene->colours[order[i]] = MIN(i, TP_MOST_DRAWN_MACHINES);
    return order;
}

static bool same_parts(const tp_machine *a, const tp_machine *b)
{
    bool same = a->parts->len == b->parts->len;

    for (int i = 0; same && i < (int)a->parts->len; i++)
        same = tp_machine_part(a, i)->kind == tp_machine_part(b, i)->kind &&
               tp_machine_part(a, i)->parent == tp_machine_part(b, i)->parent &&
               tp_machine_part(a, i)->model == tp_machine_part(b, i)->model;
    return same;
}

static const char *doubt(tp_origin origin)
{
    return origin == TP_ASSUMED ? " (assumed)" : "";
}

/* "8 × H100 SXM, 2 × Intel CPU" */
static char *describe_machine(const tp_graph *graph)
{
    GString *text = g_string_new(NULL);

    for (guint64 left = tp_first_gpus(graph->gpus); left;) {
        const tp_part *first = tp_machine_gpu(graph->machine, tp_lowest_gpu(left));
        guint64 alike = 0;
        for (int gpu = 0; gpu < graph->gpus; gpu++)
            if (tp_machine_gpu(graph->machine, gpu)->model == first->model)
                alike |= tp_gpu_bit(gpu);
        left &= ~alike;
        g_string_append_printf(text, "%d × %s%s, ", tp_count_gpus(alike), first->model->title,
                               doubt(first->model_origin));
    }
    g_string_append_printf(text, "%d × %s CPU%s", graph->sockets, graph->machine->cpu->title,
                           doubt(graph->machine->cpu_origin));
    if (graph->machine->layout_origin == TP_ASSUMED)
        g_string_append(text, "; the PCIe tree is assumed");
    return g_string_free(text, false);
}

static tp_panel *node_panel(const tp_scene *scene, const int *order, int place)
{
    const tp_cluster *cluster = scene->cluster;
    int machine = order[place];
    const int *usual = order;

    while (!same_parts(cluster->graphs[*usual]->machine, cluster->graphs[machine]->machine))
        usual++;

    g_autofree char *hardware = describe_machine(cluster->graphs[machine]);
    tp_canvas *inside = tp_draw_node(scene, machine, *usual);
    if (cluster->node_count == 1)
        return tp_panel_new(NULL, hardware, "", inside);

    g_autofree char *nodes = tp_name_nodes(cluster, &machine, 1, "");
    return tp_panel_new(tp_machine_look(scene, machine), nodes, hardware, inside);
}

static tp_panel *map_panel(const tp_scene *scene)
{
    const tp_cluster *cluster = scene->cluster;
    const tp_facts *facts = cluster->facts;
    int gpus = cluster->first_gpu[cluster->node_count];
    g_autofree char *title = g_strdup_printf("%d GPUs in %d nodes", gpus, cluster->node_count);
    g_autoptr(GString) about = g_string_new(NULL);

    if (!tp_is_one_domain(cluster)) {
        g_autofree char *fabric = cluster->fabric->type->description(cluster->fabric);
        g_string_printf(about, "%s%s: %s. ", facts->fabric.network->title,
                        doubt(facts->fabric.network_origin), fabric);
    }
    if (facts->nvlink_domain)
        g_string_append_printf(about, "%s NVLink domain has room for %d GPUs", about->len ? "Each" : "The",
                               facts->nvlink_domain);
    if (facts->nvlink_rack)
        g_string_append_printf(about, ", in racks of %d", facts->nvlink_rack);
    g_string_append(about, facts->nvlink_domain ? "." : "");
    return tp_panel_new(NULL, title, g_strchomp(about->str), tp_draw_map(scene));
}

static GPtrArray *new_panels(tp_scene *scene)
{
    GPtrArray *panels = g_ptr_array_new_with_free_func((GDestroyNotify)tp_panel_free);
    int kinds = (int)scene->cluster->facts->machines->len;
    g_autofree int *order = rank_machines(scene);

    if (scene->cluster->node_count > 1)
        g_ptr_array_add(panels, map_panel(scene));
    for (int place = 0; place < MIN(kinds, TP_MOST_DRAWN_MACHINES); place++)
        g_ptr_array_add(panels, node_panel(scene, order, place));
    if (kinds > TP_MOST_DRAWN_MACHINES) {
        const int *rest = order + TP_MOST_DRAWN_MACHINES;
        g_autofree char *nodes = tp_name_nodes(scene->cluster, rest, kinds - TP_MOST_DRAWN_MACHINES, "");
        g_autofree char *about =
            g_strdup_printf("Further kinds of node, not drawn: %d.", kinds - TP_MOST_DRAWN_MACHINES);
        g_ptr_array_add(panels, tp_panel_new(tp_machine_look(scene, *rest), nodes, about, tp_canvas_new()));
    }
    return panels;
}

typedef struct {
    tp_canvas *canvas;
    int x, y, width;
} legend;

static void add_key(legend *keys, tp_stroke stroke, const char *text)
{
    if (keys->x + tp_text_width(text, TP_SMALL) + 3 * GAP > keys->width) {
        keys->x = 0;
        keys->y += TP_LINE_HEIGHT + 2;
    }
    stroke.load = -1;
    keys->x += tp_draw_key(keys->canvas, keys->x, keys->y, &stroke, 4, text) + GAP;
}

static void draw_legend(tp_canvas *canvas, const tp_scene *scene)
{
    static const char *const kinds[] = {"PCIe",       "GPU to CPU",  "NVLink",
                                        "CPU to CPU", "Host memory", "Network"};
    const tp_gpu_model *model = tp_machine_gpu(scene->cluster->graphs[0]->machine, 0)->model;
    legend keys = {canvas, 0, canvas->height + GAP + TP_LINE_HEIGHT / 2, canvas->width};

    for (tp_wire_kind kind = 0; kind < G_N_ELEMENTS(kinds); kind++) {
        bool own_name = kind == TP_WIRE_NVLINK && model->link && !tp_has_nvlink(model);
        if (canvas->kinds & 1U << kind)
            add_key(&keys, (tp_stroke){.kind = kind}, own_name ? model->link->title : kinds[kind]);
    }
    if (canvas->marks & TP_MARK_WEAK)
        add_key(&keys, (tp_stroke){.kind = TP_WIRE_SOCKET, .weak = true}, "Degraded");
    if (canvas->marks & TP_MARK_DEAD)
        add_key(&keys, (tp_stroke){.dead = true}, "Off");
}

static void draw_notes(tp_canvas *canvas, const tp_scene *scene)
{
    int width = canvas->width;
    g_autofree char *notes = g_strconcat(
        "Rates are one way", canvas->marks & TP_MARK_ASSUMED ? ", and assumed where in italics. " : ". ",
        canvas->marks & TP_MARK_UNUSED ? "Dashed boxes take no part. " : "",
        scene->traffic ? scene->traffic->caption : "", NULL);

    if (scene->traffic) {
        g_autofree char *address = tp_cluster_link_address(scene->cluster, scene->traffic->bottleneck);
        g_autofree char *description =
            tp_cluster_link_description(scene->cluster, scene->traffic->bottleneck);
        g_autofree char *marked =
            g_strdup_printf("Bottleneck: %s (%s), and any link as busy", description, address);
        int top = canvas->height + 6;
        tp_draw_box(canvas, 0, top + 2, 22, TP_LINE_HEIGHT - 4, "tag hot-tag");
        tp_draw_paragraph(canvas, 30, top, width - 30, TP_NORMAL, marked);
    }
    tp_draw_paragraph(canvas, 0, canvas->height + 2, width, TP_SMALL, g_strchomp(notes));
}

char *tp_svg_diagram(const tp_cluster *cluster, const tp_svg_traffic *traffic)
{
    g_autofree int *colours = g_new0(int, cluster->facts->machines->len);
    tp_scene scene = {.cluster = cluster, .traffic = traffic, .colours = colours};
    if (traffic)
        find_bottleneck(&scene);

    g_autoptr(GPtrArray) panels = new_panels(&scene);
    g_autoptr(tp_canvas) content = tp_canvas_new();
    g_autoptr(tp_canvas) whole = tp_canvas_new();
    tp_draw_panels(content, panels);
    draw_legend(content, &scene);
    draw_notes(content, &scene);
    int width = content->width + 2 * MARGIN;
    int height = content->height + 2 * MARGIN;
    tp_draw_box(whole, 0, 0, width, height, "paper");
    tp_draw_canvas(whole, MARGIN, MARGIN, content);

    GString *svg = g_string_new(NULL);
    g_string_printf(
        svg,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"diagram\" role=\"img\" aria-label=\"Topology\" "
        "width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\">\n<style>\n",
        width, height, width, height);
    g_string_append(svg, tp_embedded_text("styles/diagram.css"));
    g_string_append_printf(svg, "</style>\n%s</svg>\n", whole->shapes->str);
    return g_string_free(svg, false);
}

char *tp_write_svg(const tp_cluster *cluster, G_GNUC_UNUSED const tp_export_options *options,
                   G_GNUC_UNUSED tp_error *error)
{
    return tp_svg_diagram(cluster, NULL);
}
