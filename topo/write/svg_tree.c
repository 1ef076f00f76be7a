#include "topo/write/svg_tree.h"

#include "topo/sorting.h"

#include <math.h>
#include <string.h>

enum { LONGEST_NUMBERS = 11 };

/* Boxes are alike when their loads differ by less than this; the folded box shows the highest. */
static const double load_tolerance = 0.05;

typedef struct {
    const tp_scene *scene;
    int machine;
    const tp_graph *graph, *usual;
    tp_folding folding;
    guint64 used;
    bool mixed;      /* the GPUs are of several models */
    int *gpus_below; /* by part */
} builder;

void tp_box_free(tp_box *box)
{
    g_array_unref(box->numbers);
    g_ptr_array_unref(box->children);
    g_free(box);
}

static tp_box *new_box(tp_box_kind kind, int number)
{
    tp_box *box = g_new(tp_box, 1);

    *box = (tp_box){.kind = kind,
                    .numbers = g_array_new(false, false, sizeof(int)),
                    .each = 1,
                    .first_gpu = kind == TP_BOX_GPU ? number : TP_MAX_NODE_GPUS,
                    .children = g_ptr_array_new_with_free_func((GDestroyNotify)tp_box_free)};
    g_array_append_val(box->numbers, number);
    return box;
}

char *tp_box_name(const tp_box *box)
{
    static const char *const names[][2] = {[TP_BOX_CPU] = {"CPU", "CPUs"},
                                           [TP_BOX_SWITCH] = {"Switch", "Switches"},
                                           [TP_BOX_GPU] = {"GPU", "GPUs"},
                                           [TP_BOX_NIC] = {"NIC", "NICs"}};
    if (box->kind == TP_BOX_HOST || box->kind == TP_BOX_MEMORY)
        return g_strdup(box->kind == TP_BOX_HOST ? "Links between the CPUs" : "Memory");

    g_autofree char *list = tp_format_indices((int *)box->numbers->data, (int)box->numbers->len);
    const char *name = names[box->kind][box->numbers->len > 1];
    if (strlen(list) > LONGEST_NUMBERS)
        return g_strdup_printf("%u %s", box->numbers->len, box->kind == TP_BOX_SWITCH ? "switches" : name);
    return g_strdup_printf("%s %s", name, list);
}

static double uplink_rate(const tp_graph *graph, int part)
{
    return graph->uplink[part] < 0 ? 0 : tp_graph_wire(graph, graph->uplink[part])->rate;
}

static double port_rate(const tp_graph *graph, int part)
{
    return tp_machine_part(graph->machine, part)->rate;
}

/* Whether the part is slower than it is in the usual machine, or than another that does the same work. */
static bool is_weak(const builder *built, int index, double (*rate_of)(const tp_graph *graph, int part))
{
    const tp_machine *machine = built->graph->machine;
    const tp_part *part = tp_machine_part(machine, index);
    double best = rate_of(built->usual, index);

    if (part->kind == TP_NIC ? part->rail < 0 : !built->gpus_below[index])
        return rate_of(built->graph, index) < best;
    for (int number = 0; number < tp_machine_count(machine, part->kind); number++) {
        int other = tp_machine_index(machine, part->kind, number);
        const tp_part *peer = tp_machine_part(machine, other);
        if (peer->model == part->model && built->gpus_below[other] == built->gpus_below[index] &&
            (peer->kind != TP_NIC || peer->rail >= 0))
            best = fmax(best, rate_of(built->graph, other));
    }
    return rate_of(built->graph, index) < best;
}

static tp_tagged_link pcie_link(const builder *built, int index)
{
    tp_tagged_link link = tp_wire_link(built->scene, built->machine, built->graph->uplink[index]);
    const tp_part *part = tp_machine_part(built->graph->machine, index);

    g_snprintf(link.label, sizeof link.label, "Gen%d x%d", part->pcie.generation, part->pcie.lanes);
    link.assumed = part->pcie_origin == TP_ASSUMED;
    link.stroke.weak |= part->capable.generation || part->capable.lanes || is_weak(built, index, uplink_rate);
    return link;
}

/* A GPU with both a slot and a link straight to its CPU hangs by the busier. */
static bool hangs_on_cpu(const builder *built, int index)
{
    const tp_part *part = tp_machine_part(built->graph->machine, index);
    if (part->kind != TP_GPU || built->graph->to_cpu[part->number] < 0)
        return false;

    return tp_node_stroke(built->scene, built->machine, built->graph->to_cpu[part->number]).load >=
           tp_node_stroke(built->scene, built->machine, built->graph->uplink[index]).load;
}

static tp_box *gpu_box(const builder *built, int index)
{
    const tp_part *gpu = tp_machine_part(built->graph->machine, index);
    const tp_nvlink *bundle = tp_machine_switch_link(built->graph->machine, gpu->number);
    tp_box *box = new_box(TP_BOX_GPU, gpu->number);

    box->detail = built->mixed ? gpu->model->title : NULL;
    box->unused = !(built->used & tp_gpu_bit(gpu->number));
    if (hangs_on_cpu(built, index)) {
        box->up = tp_wire_link(built->scene, built->machine, built->graph->to_cpu[gpu->number]);
        box->up.assumed = gpu->model_origin == TP_ASSUMED;
    } else {
        box->up = pcie_link(built, index);
    }
    if (bundle) {
        box->out = tp_bundle_link(built->scene, built->machine, bundle);
        box->nvswitch = bundle->peer;
    }
    return box;
}

static tp_box *nic_box(const builder *built, int index)
{
    const tp_part *nic = tp_machine_part(built->graph->machine, index);
    tp_box *box = new_box(TP_BOX_NIC, nic->number);

    box->unused = nic->rail < 0 || nic->off;
    box->up = pcie_link(built, index);
    if (nic->off) {
        box->out = tp_dead_link(TP_WIRE_NET);
    } else if (nic->rate > 0) {
        box->out = tp_wire_link(built->scene, built->machine, built->graph->net[nic->number]);
        box->out.stroke.weak |= is_weak(built, index, port_rate);
        box->out.assumed = nic->rate_origin == TP_ASSUMED;
    }
    return box;
}

static bool links_alike(const builder *built, const tp_tagged_link *a, const tp_tagged_link *b)
{
    bool same_load = (a->stroke.load > 0) == (b->stroke.load > 0) &&
                     fabs(a->stroke.load - b->stroke.load) < load_tolerance;

    return g_str_equal(a->label, b->label) && a->stroke.weak == b->stroke.weak &&
           (same_load || built->folding == TP_FOLD_ANY_LOAD);
}

static bool boxes_alike(const builder *built, const tp_box *a, const tp_box *b)
{
    bool alike = a->kind == b->kind && a->detail == b->detail && a->unused == b->unused &&
                 a->nvswitch == b->nvswitch && links_alike(built, &a->up, &b->up) &&
                 links_alike(built, &a->out, &b->out) && a->children->len == b->children->len;

    for (guint i = 0; alike && i < a->children->len; i++)
        alike = tp_box_child(a, i)->each == tp_box_child(b, i)->each &&
                boxes_alike(built, tp_box_child(a, i), tp_box_child(b, i));
    return alike;
}

static void merge_links(tp_tagged_link *into, const tp_tagged_link *other)
{
    if (other->stroke.bottleneck)
        g_strlcpy(into->address, other->address, sizeof into->address);
    into->assumed |= other->assumed;
    tp_stroke_merge(&into->stroke, &other->stroke);
}

static void merge_boxes(tp_box *into, const tp_box *other)
{
    g_array_append_vals(into->numbers, other->numbers->data, other->numbers->len);
    g_array_sort(into->numbers, tp_compare_ints);
    merge_links(&into->up, &other->up);
    merge_links(&into->out, &other->out);
    for (guint i = 0; i < into->children->len; i++)
        merge_boxes(tp_box_child(into, i), tp_box_child(other, i));
}

static bool may_fold(const builder *built, const tp_box *box)
{
    if (box->kind == TP_BOX_CPU)
        return built->folding >= TP_FOLD_ALL && built->graph->sockets > 2;
    if (box->kind == TP_BOX_NIC || built->folding >= TP_FOLD_ALL)
        return true;
    return built->folding == TP_FOLD_DEVICES && box->kind == TP_BOX_GPU;
}

/* Takes the child. */
static void adopt(const builder *built, tp_box *parent, tp_box *child)
{
    parent->first_gpu = MIN(parent->first_gpu, child->first_gpu);
    for (guint i = 0; may_fold(built, child) && i < parent->children->len; i++) {
        tp_box *sibling = tp_box_child(parent, i);
        if (boxes_alike(built, sibling, child)) {
            merge_boxes(sibling, child);
            sibling->each += child->each;
            tp_box_free(child);
            return;
        }
    }

    guint place = parent->children->len;
    while (place && parent->kind != TP_BOX_HOST &&
           tp_box_child(parent, place - 1)->first_gpu > child->first_gpu)
        place--;
    g_ptr_array_insert(parent->children, (int)place, child);
}

static void add_children(const builder *built, int parent, tp_box *box, tp_box *cpu);

static void add_switch(const builder *built, int index, tp_box *parent, tp_box *cpu)
{
    g_autoptr(tp_box) box = new_box(TP_BOX_SWITCH, tp_machine_part(built->graph->machine, index)->number);

    box->up = pcie_link(built, index);
    add_children(built, index, box, cpu);

    tp_box *only = box->children->len == 1 ? tp_box_child(box, 0) : NULL;
    if (only && only->each == 1 && g_str_equal(only->up.label, box->up.label)) {
        merge_links(&only->up, &box->up);
        adopt(built, parent, g_ptr_array_steal_index(box->children, 0));
    } else if (box->children->len) {
        adopt(built, parent, g_steal_pointer(&box));
    }
}

static void add_children(const builder *built, int parent, tp_box *box, tp_box *cpu)
{
    const tp_machine *machine = built->graph->machine;

    for (int index = parent + 1; index < (int)machine->parts->len; index++) {
        const tp_part *part = tp_machine_part(machine, index);
        if (part->parent != parent)
            continue;
        if (part->kind == TP_GPU)
            adopt(built, hangs_on_cpu(built, index) ? cpu : box, gpu_box(built, index));
        else if (part->kind == TP_NIC)
            adopt(built, box, nic_box(built, index));
        else if (part->kind == TP_PCIE_SWITCH)
            add_switch(built, index, box, cpu);
        else
            add_children(built, index, box, cpu);
    }
}

/* Memory is shown only where traffic is staged in it. */
static tp_box *cpu_box(const builder *built, int socket)
{
    const tp_graph *graph = built->graph;
    int index = tp_machine_index(graph->machine, TP_SOCKET, socket);
    tp_tagged_link memory = tp_wire_link(built->scene, built->machine, graph->uplink[index]);
    tp_box *cpu = new_box(TP_BOX_CPU, socket);

    memory.assumed = graph->machine->memory_rate == 0;
    add_children(built, index, cpu, cpu);
    if (memory.stroke.load > 0) {
        tp_box *box = new_box(TP_BOX_MEMORY, socket);
        box->up = memory;
        g_ptr_array_insert(cpu->children, socket == 0 ? 0 : -1, box);
    }

    for (int other = 0; other < graph->sockets; other++) {
        if (other == socket)
            continue;
        tp_tagged_link link =
            tp_wire_link(built->scene, built->machine, graph->to_socket[socket * graph->sockets + other]);
        link.assumed = graph->machine->socket_rate == 0;
        if (!*cpu->up.label)
            cpu->up = link;
        merge_links(&cpu->up, &link);
    }
    return cpu;
}

tp_box *tp_box_tree(const tp_scene *scene, int machine, int usual, tp_folding folding)
{
    const tp_graph *graph = scene->cluster->graphs[machine];
    g_autofree int *gpus_below = g_new0(int, graph->machine->parts->len);
    builder built = {.scene = scene,
                     .machine = machine,
                     .graph = graph,
                     .usual = scene->cluster->graphs[usual],
                     .folding = folding,
                     .used = tp_scene_gpus(scene, machine),
                     .gpus_below = gpus_below};
    tp_box *host = new_box(TP_BOX_HOST, 0);

    for (int gpu = 0; gpu < graph->gpus; gpu++) {
        built.mixed |= tp_machine_gpu(graph->machine, gpu)->model != tp_machine_gpu(graph->machine, 0)->model;
        for (int index = tp_machine_index(graph->machine, TP_GPU, gpu); index >= 0;
             index = tp_machine_part(graph->machine, index)->parent)
            gpus_below[index]++;
    }
    for (int socket = 0; socket < graph->sockets; socket++)
        adopt(&built, host, cpu_box(&built, socket));
    return host;
}
