#include "topo/machine.h"

#include <stdlib.h>
#include <string.h>

const char *const tp_path_names[] = {"PIX", "PXB", "PHB", "NODE", "SYS", NULL};
const char *const tp_copy_kind_names[] = {"direct", "staged", "both-ways", NULL};

tp_machine *tp_machine_new_like(const tp_machine *model)
{
    tp_machine *machine = g_atomic_rc_box_dup(sizeof *model, (gpointer)model);

    machine->name = g_strdup(model->name);
    machine->parts = g_array_new(false, false, sizeof(tp_part));
    for (int kind = 0; kind < TP_PART_KINDS; kind++)
        machine->numbered[kind] = g_array_new(false, false, sizeof(int));
    machine->nvlinks = g_array_new(false, false, sizeof(tp_nvlink));
    machine->printed_paths = g_array_new(false, false, sizeof(tp_printed_path));
    machine->copies = g_array_new(false, false, sizeof(tp_copy));
    machine->shortfalls = g_array_new(false, false, sizeof(tp_shortfall));
    return machine;
}

tp_machine *tp_machine_new(void)
{
    return tp_machine_new_like(&(tp_machine){0});
}

static void own_strings(tp_part *part)
{
    part->cpus = g_strdup(part->cpus);
    part->bus_id = g_strdup(part->bus_id);
    part->name = g_strdup(part->name);
    part->target = g_strdup(part->target);
    part->uuid = g_strdup(part->uuid);
}

tp_machine *tp_machine_copy(const tp_machine *machine)
{
    tp_machine *copy = g_atomic_rc_box_dup(sizeof *machine, (gpointer)machine);

    copy->name = g_strdup(machine->name);
    copy->parts = g_array_copy(machine->parts);
    for (int kind = 0; kind < TP_PART_KINDS; kind++)
        copy->numbered[kind] = g_array_copy(machine->numbered[kind]);
    copy->nvlinks = g_array_copy(machine->nvlinks);
    copy->printed_paths = g_array_copy(machine->printed_paths);
    copy->copies = g_array_copy(machine->copies);
    copy->shortfalls = g_array_copy(machine->shortfalls);

    for (guint i = 0; i < copy->parts->len; i++)
        own_strings(tp_machine_part(copy, (int)i));
    return copy;
}

static void clear_machine(gpointer data)
{
    tp_machine *machine = data;

    for (guint i = 0; i < machine->parts->len; i++) {
        tp_part *part = tp_machine_part(machine, (int)i);
        g_free(part->cpus);
        g_free(part->bus_id);
        g_free(part->name);
        g_free(part->target);
        g_free(part->uuid);
    }
    g_array_unref(machine->parts);
    for (int kind = 0; kind < TP_PART_KINDS; kind++)
        g_array_unref(machine->numbered[kind]);
    g_array_unref(machine->nvlinks);
    g_array_unref(machine->printed_paths);
    g_array_unref(machine->copies);
    g_array_unref(machine->shortfalls);
    g_free(machine->name);
}

void tp_machine_free(tp_machine *machine)
{
    if (machine)
        g_atomic_rc_box_release_full(machine, clear_machine);
}

static bool same_state(const tp_part *a, const tp_part *b)
{
    return a->capable.generation == b->capable.generation && a->capable.lanes == b->capable.lanes &&
           a->acs == b->acs && a->p2p_allowed == b->p2p_allowed && a->p2p_denied == b->p2p_denied &&
           a->nvlink_status.known == b->nvlink_status.known && a->nvlink_status.up == b->nvlink_status.up &&
           a->nvlink_status.down == b->nvlink_status.down && a->other_minor == b->other_minor;
}

static bool same_part(const tp_part *a, const tp_part *b)
{
    return a->kind == b->kind && a->number == b->number && a->parent == b->parent &&
           a->numa_id == b->numa_id && a->pcie.generation == b->pcie.generation &&
           a->pcie.lanes == b->pcie.lanes && a->pcie_origin == b->pcie_origin &&
           a->gpudirect == b->gpudirect && a->model == b->model && a->model_origin == b->model_origin &&
           a->mig_slices == b->mig_slices && a->rate == b->rate && a->rate_origin == b->rate_origin &&
           a->rdma == b->rdma && a->rail == b->rail && a->idle == b->idle && a->off == b->off &&
           g_strcmp0(a->cpus, b->cpus) == 0 && g_strcmp0(a->bus_id, b->bus_id) == 0 &&
           g_strcmp0(a->name, b->name) == 0 && g_strcmp0(a->target, b->target) == 0 && same_state(a, b);
}

static bool same_bundle(const tp_nvlink *a, const tp_nvlink *b)
{
    return a->gpu == b->gpu && a->end == b->end && a->peer == b->peer && a->count == b->count &&
           a->down == b->down && a->one_sided == b->one_sided;
}

static bool same_copy(const tp_copy *a, const tp_copy *b)
{
    return a->gpu == b->gpu && a->peer == b->peer && a->kind == b->kind && a->rate == b->rate;
}

static bool same_shortfall(const tp_shortfall *a, const tp_shortfall *b)
{
    return a->from == b->from && a->to == b->to && a->share == b->share;
}

gboolean tp_machine_equal(const tp_machine *a, const tp_machine *b)
{
    guint paths = a->printed_paths->len;
    bool equal = g_strcmp0(a->name, b->name) == 0 && a->parts->len == b->parts->len &&
                 a->nvlinks->len == b->nvlinks->len && a->nvlinks_origin == b->nvlinks_origin &&
                 a->sockets_origin == b->sockets_origin && a->cpu == b->cpu &&
                 a->cpu_origin == b->cpu_origin && a->p2p == b->p2p && a->socket_rate == b->socket_rate &&
                 a->memory_rate == b->memory_rate && a->layout_origin == b->layout_origin &&
                 a->virtualized == b->virtualized && a->copies->len == b->copies->len &&
                 a->shortfalls->len == b->shortfalls->len && paths == b->printed_paths->len &&
                 (!paths || memcmp(a->printed_paths->data, b->printed_paths->data,
                                   paths * sizeof(tp_printed_path)) == 0);

    for (int index = 0; equal && index < (int)a->parts->len; index++)
        equal = same_part(tp_machine_part(a, index), tp_machine_part(b, index));
    for (guint i = 0; equal && i < a->nvlinks->len; i++)
        equal = same_bundle(tp_machine_bundle(a, i), tp_machine_bundle(b, i));
    for (guint i = 0; equal && i < a->copies->len; i++)
        equal = same_copy(&g_array_index(a->copies, tp_copy, i), &g_array_index(b->copies, tp_copy, i));
    for (guint i = 0; equal && i < a->shortfalls->len; i++)
        equal = same_shortfall(&g_array_index(a->shortfalls, tp_shortfall, i),
                               &g_array_index(b->shortfalls, tp_shortfall, i));
    return equal;
}

static guint hash_text(const char *text)
{
    return text ? g_str_hash(text) : 0;
}

guint tp_machine_hash(const tp_machine *machine)
{
    guint hash = 0;

    for (int index = 0; index < (int)machine->parts->len; index++) {
        const tp_part *part = tp_machine_part(machine, index);
        hash = 1000003 * hash + 64U * part->pcie.generation + part->pcie.lanes + part->off +
               (guint)(part->rate / TP_GIGABIT);
        hash = 1000003 * hash +
               31 * (31 * (31U * part->parent + hash_text(part->name)) + hash_text(part->bus_id)) +
               hash_text(part->cpus) + part->acs;
    }
    for (guint i = 0; i < machine->nvlinks->len; i++)
        hash = 1000003 * hash + tp_machine_bundle(machine, i)->count;
    for (guint i = 0; i < machine->printed_paths->len; i++) {
        const tp_printed_path *printed = &g_array_index(machine->printed_paths, tp_printed_path, i);
        hash = 1000003 * hash + 31 * (31U * printed->a + printed->b) + printed->path;
    }
    for (guint i = 0; i < machine->copies->len; i++)
        hash = 1000003 * hash + g_double_hash(&g_array_index(machine->copies, tp_copy, i).rate);
    return hash;
}

int tp_machine_add(tp_machine *machine, tp_part_kind kind, int parent)
{
    tp_part part = {.kind = kind, .number = tp_machine_count(machine, kind), .parent = parent, .numa_id = -1};
    int index = (int)machine->parts->len;

    g_array_append_val(machine->parts, part);
    g_array_append_val(machine->numbered[kind], index);
    return index;
}

int tp_machine_add_like(tp_machine *machine, const tp_part *model, int parent)
{
    tp_part part = *model;
    int index = tp_machine_add(machine, part.kind, parent);

    part.number = tp_machine_part(machine, index)->number;
    part.parent = parent;
    own_strings(&part);
    *tp_machine_part(machine, index) = part;
    return index;
}

void tp_machine_renumber(tp_machine *machine, tp_part_kind kind, const int *order)
{
    for (int number = 0; number < tp_machine_count(machine, kind); number++) {
        g_array_index(machine->numbered[kind], int, number) = order[number];
        tp_machine_part(machine, order[number])->number = number;
    }
}

int tp_machine_ancestor(const tp_machine *machine, int part, tp_part_kind kind)
{
    while (part >= 0 && tp_machine_part(machine, part)->kind != kind)
        part = tp_machine_part(machine, part)->parent;
    return part;
}

int tp_machine_common_ancestor(const tp_machine *machine, int a, int b)
{
    while (a != b) {
        if (a > b)
            a = tp_machine_part(machine, a)->parent;
        else
            b = tp_machine_part(machine, b)->parent;
    }
    return a;
}

tp_path tp_machine_path(const tp_machine *machine, int a, int b)
{
    for (guint i = 0; i < machine->printed_paths->len; i++) {
        const tp_printed_path *printed = &g_array_index(machine->printed_paths, tp_printed_path, i);
        if ((printed->a == a && printed->b == b) || (printed->a == b && printed->b == a))
            return printed->path;
    }

    int common = tp_machine_common_ancestor(machine, a, b);
    switch (common < 0 ? TP_SOCKET : tp_machine_part(machine, common)->kind) {
    case TP_PCIE_SWITCH:
        return tp_machine_part(machine, a)->parent == tp_machine_part(machine, b)->parent ? TP_PATH_PIX
                                                                                          : TP_PATH_PXB;
    case TP_HOST_BRIDGE:
        return TP_PATH_PHB;
    case TP_NUMA:
        return TP_PATH_NODE;
    default:
        return TP_PATH_SYS;
    }
}

bool tp_driver_allows_p2p(const tp_part *a, const tp_part *b)
{
    if ((a->p2p_allowed | a->p2p_denied) >> b->number & 1)
        return !(a->p2p_denied >> b->number & 1);
    return a->model->pcie_p2p && b->model->pcie_p2p && g_str_equal(a->model->target, b->model->target);
}

static tp_nvlink lower_gpu_first(tp_nvlink bundle)
{
    int gpu = bundle.gpu;

    if (bundle.end == TP_TO_GPU && bundle.peer < gpu) {
        bundle.gpu = bundle.peer;
        bundle.peer = gpu;
    }
    return bundle;
}

/* A GPU has at most one bundle to an NVSwitch, so the switch's number plays no part. */
static int place_in_order(const tp_nvlink *bundle)
{
    int peer = bundle->end == TP_TO_GPU ? bundle->peer : 0;

    return ((int)bundle->end * TP_MAX_NODE_GPUS + bundle->gpu) * TP_MAX_NODE_GPUS + peer;
}

static int by_ends(const void *a, const void *b)
{
    return place_in_order(a) - place_in_order(b);
}

tp_nvlink *tp_machine_add_nvlink(tp_machine *machine, tp_nvlink bundle)
{
    guint index = machine->nvlinks->len;

    bundle = lower_gpu_first(bundle);
    while (index > 0 && by_ends(tp_machine_bundle(machine, index - 1), &bundle) > 0)
        index--;
    g_array_insert_val(machine->nvlinks, index, bundle);
    return tp_machine_bundle(machine, index);
}

tp_nvlink *tp_machine_nvlink(const tp_machine *machine, int gpu, tp_nvlink_end end, int peer)
{
    tp_nvlink wanted = lower_gpu_first((tp_nvlink){.gpu = gpu, .end = end, .peer = peer});
    const GArray *bundles = machine->nvlinks;

    return bundles->len ? bsearch(&wanted, bundles->data, bundles->len, sizeof wanted, by_ends) : NULL;
}

tp_nvlink *tp_machine_ensure_nvlink(tp_machine *machine, int gpu, tp_nvlink_end end, int peer)
{
    tp_nvlink *bundle = tp_machine_nvlink(machine, gpu, end, peer);

    return bundle ? bundle
                  : tp_machine_add_nvlink(machine, (tp_nvlink){.gpu = gpu, .end = end, .peer = peer});
}

tp_nvlink *tp_machine_switch_link(const tp_machine *machine, int gpu)
{
    return tp_machine_nvlink(machine, gpu, TP_TO_NVSWITCH, 0);
}

int tp_machine_nvlinks_between(const tp_machine *machine, int a, int b)
{
    const tp_nvlink *direct = tp_machine_nvlink(machine, a, TP_TO_GPU, b);
    if (direct && direct->count)
        return direct->count;

    const tp_nvlink *up = tp_machine_switch_link(machine, a);
    const tp_nvlink *down = tp_machine_switch_link(machine, b);
    return up && down && up->peer == down->peer ? MIN(up->count, down->count) : 0;
}
