/* Lays out the inside of a node. A box spans its children, so links are upright lines that never cross. */
#include "topo/write/svg_tree.h"

enum {
    BOX_HEIGHT = 32,
    LINK_LENGTH = 64,
    ROW_HEIGHT = BOX_HEIGHT + LINK_LENGTH,
    BOX_PADDING = 7,
    OVERHANG = 22, /* of a box beyond the links to its outer children */
    COLUMN_GAP = 8,
    STACK_OFFSET = 3,
    CPU_LINK_LENGTH = 104,
    MESH_GAP = 36,
    WIDEST_NODE = 1340,
};

typedef struct {
    tp_canvas *canvas;
    int device_row;
    GPtrArray *devices; /* tp_box, from left to right */
} sheet;

static int middle(const tp_box *box)
{
    return (box->left + box->right) / 2;
}

static bool is_device(const tp_box *box)
{
    return box->kind >= TP_BOX_GPU;
}

static int label_width(const tp_box *box)
{
    g_autofree char *name = tp_box_name(box);

    return MAX(tp_text_width(name, TP_NORMAL), box->detail ? tp_text_width(box->detail, TP_SMALL) : 0) +
           2 * BOX_PADDING;
}

static int children_width(const tp_box *box)
{
    int width = 0;

    for (guint i = 0; i < box->children->len; i++)
        width += tp_box_child(box, i)->width;
    return width;
}

/* Sets the widths of the columns, and returns the rows under the box. */
static int measure(tp_box *box)
{
    int rows = 0;

    for (guint i = 0; i < box->children->len; i++) {
        int below = measure(tp_box_child(box, i));
        rows = MAX(rows, 1 + below);
    }
    int own = MAX(label_width(box), MAX(tp_tag_width(&box->up), tp_tag_width(&box->out)));
    box->width = MAX(own + COLUMN_GAP, children_width(box));
    return rows;
}

static void span_children(tp_box *box, int left)
{
    int half = label_width(box) / 2;
    int centre = left + box->width / 2;

    box->left = centre - half;
    box->right = centre + half;
    if (!box->children->len)
        return;
    box->left = MIN(box->left, middle(tp_box_child(box, 0)) - OVERHANG);
    box->right = MAX(box->right, middle(tp_box_child(box, box->children->len - 1)) + OVERHANG);
}

static void place(tp_box *box, int left)
{
    int x = left + (box->width - children_width(box)) / 2;

    for (guint i = 0; i < box->children->len; i++) {
        place(tp_box_child(box, i), x);
        x += tp_box_child(box, i)->width;
    }
    span_children(box, left);
}

static void draw_labelled_box(tp_canvas *canvas, const tp_box *box, int top)
{
    static const char *const looks[] = {"box", "box", "box switch", "box gpu", "box nic", "box"};
    const char *look = box->unused ? "box unused" : looks[box->kind];
    g_autofree char *name = tp_box_name(box);
    int y = top + BOX_HEIGHT / 2;

    if (box->numbers->len > 1)
        tp_draw_box(canvas, box->left + STACK_OFFSET, top + STACK_OFFSET, box->right - box->left, BOX_HEIGHT,
                    look);
    tp_draw_box(canvas, box->left, top, box->right - box->left, BOX_HEIGHT, look);
    tp_draw_centred_text(canvas, middle(box), box->detail ? y - 7 : y, TP_NORMAL, name);
    canvas->marks |= box->unused ? TP_MARK_UNUSED : 0;
    if (box->detail)
        tp_draw_centred_text(canvas, middle(box), y + 7, TP_SMALL, box->detail);
}

static void draw_upright(tp_canvas *canvas, const tp_tagged_link *link, int x, int top, int bottom, int tag)
{
    tp_draw_link(canvas, &link->stroke, tp_stroke_thickness(&link->stroke), "M%d %dV%d", x, top, bottom);
    tp_draw_tag(canvas, x, tag, link);
}

static void draw_branch(sheet *drawn, tp_box *box, int row)
{
    draw_labelled_box(drawn->canvas, box, row * ROW_HEIGHT);
    if (is_device(box))
        g_ptr_array_add(drawn->devices, box);

    for (guint i = 0; i < box->children->len; i++) {
        tp_box *child = tp_box_child(box, i);
        int child_row = is_device(child) ? drawn->device_row : row + 1;
        draw_upright(drawn->canvas, &child->up, middle(child), row * ROW_HEIGHT + BOX_HEIGHT,
                     child_row * ROW_HEIGHT, child_row * ROW_HEIGHT - LINK_LENGTH / 2);
        draw_branch(drawn, child, child_row);
    }
}

/* One or two CPUs stand side by side. More hang from a bar that stands for the links between them. */
static void draw_host(sheet *drawn, tp_box *host, int sockets)
{
    drawn->device_row = measure(host) - (sockets <= 2);
    if (sockets > 2) {
        place(host, 0);
        draw_branch(drawn, host, 0);
        return;
    }

    tp_box *first = tp_box_child(host, 0);
    place(first, 0);
    draw_branch(drawn, first, 0);
    if (sockets == 1)
        return;

    tp_box *second = tp_box_child(host, 1);
    place(second, 0);
    place(second, MAX(first->width + COLUMN_GAP, first->right + CPU_LINK_LENGTH - second->left));
    draw_branch(drawn, second, 0);
    tp_draw_link(drawn->canvas, &first->up.stroke, tp_stroke_thickness(&first->up.stroke), "M%d %dH%d",
                 first->right, BOX_HEIGHT / 2, second->left);
    tp_draw_tag(drawn->canvas, (first->right + second->left) / 2, BOX_HEIGHT / 2, &first->up);
}

static int under_devices(const sheet *drawn)
{
    return drawn->device_row * ROW_HEIGHT + BOX_HEIGHT;
}

/* A NIC's cable ends in an arrow. */
static void draw_ports(const sheet *drawn)
{
    int top = under_devices(drawn);
    int end = top + LINK_LENGTH - 13;

    for (guint i = 0; i < drawn->devices->len; i++) {
        const tp_box *nic = drawn->devices->pdata[i];
        if (nic->kind != TP_BOX_NIC || !*nic->out.label)
            continue;
        draw_upright(drawn->canvas, &nic->out, middle(nic), top, end, top + LINK_LENGTH / 2 - 3);
        g_string_append_printf(drawn->canvas->shapes, "<path class=\"port\" d=\"M%d %dh12l-6 7z\"/>\n",
                               middle(nic) - 6, end);
        drawn->canvas->height = MAX(drawn->canvas->height, end + 7);
    }
}

static bool is_on_switch(const tp_box *box, int nvswitch)
{
    return box->kind == TP_BOX_GPU && *box->out.label && box->nvswitch == nvswitch;
}

/* Each NVSwitch is a bar under its GPUs, lower than the last where the two would meet. */
static void draw_nvswitches(const sheet *drawn, const char *name)
{
    int top = under_devices(drawn);
    int bar_top = top + LINK_LENGTH;
    int taken = 0;

    for (int nvswitch = 0; nvswitch < TP_MAX_NODE_GPUS; nvswitch++) {
        int left = G_MAXINT;
        int right = 0;
        for (guint i = 0; i < drawn->devices->len; i++) {
            if (is_on_switch(drawn->devices->pdata[i], nvswitch)) {
                left = MIN(left, middle(drawn->devices->pdata[i]) - OVERHANG);
                right = middle(drawn->devices->pdata[i]) + OVERHANG;
            }
        }
        if (!right)
            continue;

        int width = MAX(right - left, tp_text_width(name, TP_NORMAL) + 2 * BOX_PADDING);
        left = MAX(0, (left + right - width) / 2);
        bar_top += left < taken ? BOX_HEIGHT + COLUMN_GAP : 0;
        taken = MAX(taken, left + width);
        for (guint i = 0; i < drawn->devices->len; i++) {
            const tp_box *gpu = drawn->devices->pdata[i];
            if (is_on_switch(gpu, nvswitch))
                draw_upright(drawn->canvas, &gpu->out, middle(gpu), top, bar_top, top + LINK_LENGTH / 2);
        }
        tp_draw_box(drawn->canvas, left, bar_top, width, BOX_HEIGHT, "box nvswitch");
        tp_draw_centred_text(drawn->canvas, left + width / 2, bar_top + BOX_HEIGHT / 2, TP_NORMAL, name);
    }
}

/* The bundle between a device and the next, where each is one GPU without an NVSwitch. */
static const tp_nvlink *bridge_after(const sheet *drawn, const tp_machine *machine, guint index)
{
    int gpus[2];

    for (guint i = 0; i < 2; i++) {
        const tp_box *box = index + i < drawn->devices->len ? drawn->devices->pdata[index + i] : NULL;
        if (!box || box->kind != TP_BOX_GPU || box->numbers->len > 1 || *box->out.label)
            return NULL;
        gpus[i] = g_array_index(box->numbers, int, 0);
    }
    return tp_machine_nvlink(machine, gpus[0], TP_TO_GPU, gpus[1]);
}

/* Draws the direct links as bridges under the GPUs, if all of them join separate pairs of neighbours. */
static bool draw_bridges(const sheet *drawn, const tp_scene *scene, int index)
{
    const tp_machine *machine = scene->cluster->graphs[index]->machine;
    g_autoptr(tp_canvas) bridges = tp_canvas_new();
    int left_out = 0;

    for (guint i = 0; i < machine->nvlinks->len; i++)
        left_out += tp_machine_bundle(machine, i)->end == TP_TO_GPU;
    for (guint i = 0; i < drawn->devices->len; i++) {
        const tp_nvlink *bundle = bridge_after(drawn, machine, i);
        if (!bundle)
            continue;

        tp_tagged_link link = tp_bundle_link(scene, index, bundle);
        int from = middle(drawn->devices->pdata[i]);
        int to = middle(drawn->devices->pdata[++i]);
        tp_draw_link(bridges, &link.stroke, tp_stroke_thickness(&link.stroke), "M%d 0v%dH%dV0", from,
                     BOX_HEIGHT / 2, to);
        tp_draw_tag(bridges, (from + to) / 2, BOX_HEIGHT + 4, &link);
        left_out--;
    }
    if (!left_out)
        tp_draw_canvas(drawn->canvas, 0, under_devices(drawn), bridges);
    return !left_out;
}

/* The mesh is the same at every folding, so it is drawn when first needed, and kept. */
static tp_canvas *draw_folded(const tp_scene *scene, int machine, tp_box *host, tp_canvas **kept_mesh)
{
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    g_autoptr(tp_canvas) tree = tp_canvas_new();
    sheet drawn = {tree, 0, devices};

    draw_host(&drawn, host, scene->cluster->graphs[machine]->sockets);
    draw_ports(&drawn);
    draw_nvswitches(&drawn, scene->cluster->facts->nvlink_domain ? "NVSwitches of the domain" : "NVSwitch");
    if (draw_bridges(&drawn, scene, machine))
        return g_steal_pointer(&tree);

    if (!*kept_mesh)
        *kept_mesh = tp_draw_mesh(scene, machine);

    tp_canvas *canvas = tp_canvas_new();
    tp_draw_canvas(canvas, 0, MAX(0, ((*kept_mesh)->height - tree->height) / 2), tree);
    tp_draw_canvas(canvas, tree->width + MESH_GAP, 0, *kept_mesh);
    return canvas;
}

/* Folds no more than it takes to fit. A variant is folded anyway, so that what differs stands out. */
tp_canvas *tp_draw_node(const tp_scene *scene, int machine, int usual)
{
    g_autoptr(tp_canvas) mesh = NULL;

    for (tp_folding folding = machine == usual ? TP_FOLD_NICS : TP_FOLD_ALL;; folding++) {
        g_autoptr(tp_box) host = tp_box_tree(scene, machine, usual, folding);
        measure(host);
        if (host->width - COLUMN_GAP > WIDEST_NODE && folding < TP_FOLD_ANY_LOAD)
            continue;

        tp_canvas *canvas = draw_folded(scene, machine, host, &mesh);
        if (canvas->width <= WIDEST_NODE || folding == TP_FOLD_ANY_LOAD)
            return canvas;
        tp_canvas_free(canvas);
    }
}
