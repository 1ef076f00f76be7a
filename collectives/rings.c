#include "collectives/rings.h"

#include "collectives/ring_packing.h"
#include "collectives/transport.h"
#include "topo/fabric.h"
#include "topo/nvlinks.h"

#include <math.h>

/* Weights from 0 to 1 are rounded to so many binary places. */
enum { WEIGHT_BITS = 40 };
static const double weight_steps = (double)(1LL << WEIGHT_BITS);

/* The order of a walk through the PCIe tree. */
static int by_place_in_tree(gconstpointer a, gconstpointer b, gpointer data)
{
    const tp_layout *layout = data;
    const tp_machine *machine = layout->hosts[0].graph->machine;
    int parts[2] = {tp_machine_index(machine, TP_GPU, layout->members[*(const int *)a].gpu),
                    tp_machine_index(machine, TP_GPU, layout->members[*(const int *)b].gpu)};
    int common = tp_machine_common_ancestor(machine, parts[0], parts[1]);

    for (int side = 0; side < 2; side++)
        while (parts[0] != parts[1] && tp_machine_part(machine, parts[side])->parent != common)
            parts[side] = tp_machine_part(machine, parts[side])->parent;
    return parts[0] - parts[1];
}

/* On a switch any order is best. On a tree a walk is: it enters and leaves each branch once. */
static int *natural_order(const tp_layout *layout)
{
    g_autofree int *sorted = g_new0(int, layout->size);
    int *order = g_new(int, layout->size);
    int first = 0;

    for (int member = 0; member < layout->size; member++)
        sorted[member] = member;
    if (!tp_all_on_switch(layout))
        g_qsort_with_data(sorted, layout->size, sizeof(int), by_place_in_tree, (gpointer)layout);

    while (sorted[first] != 0)
        first++;
    for (int i = 0; i < layout->size; i++)
        order[i] = sorted[(first + i) % layout->size];
    return order;
}

/* Writes the members that NVLink joins each to. False when there are none at all. */
static bool find_nvlinks(const tp_layout *layout, guint64 *joined)
{
    guint64 any = 0;

    for (int a = 0; a < layout->size; a++) {
        for (int b = a + 1; b < layout->size; b++) {
            bool joins = tp_nvlink_joins(layout, a, b);
            joined[a] |= (guint64)joins << b;
            joined[b] |= (guint64)joins << a;
        }
        any |= joined[a];
    }
    return any;
}

typedef struct {
    double capacity; /* 0 until it is needed */
    guint last_use;  /* its place among the uses, plus 1 */
} listed_wire;

/* Adds a route, `times` over, to the hop whose uses start at `first`. They have room for it. */
static void list_route(const tp_layout *layout, const tp_route *route, int times, guint first,
                       listed_wire *wires, GArray *uses)
{
    for (const tp_use *use = route->uses; use < route->uses + route->count; use++) {
        listed_wire *wire = &wires[use->link / 2];

        if (wire->capacity == 0)
            wire->capacity = tp_layout_capacity(layout, use->link);
        if (wire->last_use <= first) {
            g_array_index(uses, tp_use, uses->len++) = (tp_use){use->link / 2, 0};
            wire->last_use = uses->len;
        }
        g_array_index(uses, tp_use, wire->last_use - 1).weight += times * use->weight / wire->capacity;
    }
}

static int socket_of(const tp_layout *layout, int member)
{
    const tp_graph *graph = layout->hosts[0].graph;

    return graph->socket[tp_machine_index(graph->machine, TP_GPU, layout->members[member].gpu)];
}

/* Half of a ring's rate runs each way, and the two routes load a wire's two directions alike. Only through
 * another socket's memory is the way back another, since data is staged beside its receiver. */
static void list_hop(const tp_layout *layout, int a, int b, listed_wire *wires, GArray *uses)
{
    guint first = uses->len;
    tp_route route;

    tp_route_between(layout, a, b, &route);
    bool same_back = route.transport != TP_VIA_MEMORY || socket_of(layout, a) == socket_of(layout, b);
    list_route(layout, &route, same_back ? 2 : 1, first, wires, uses);
    if (same_back)
        return;

    tp_route_between(layout, b, a, &route);
    list_route(layout, &route, 1, first, wires, uses);
}

/* The heaviest use gets weight 1, so that machines that differ only in their links' speed pose one problem.
 */
static void normalize(GArray *uses)
{
    tp_use *all = (tp_use *)uses->data;
    double heaviest = 0;

    for (guint i = 0; i < uses->len; i++)
        heaviest = MAX(heaviest, all[i].weight);
    for (guint i = 0; i < uses->len; i++)
        all[i].weight = (double)(gint64)(all[i].weight * (weight_steps / heaviest) + 0.5) / weight_steps;
}

static bool is_within(const tp_layout *layout, int a, int b, tp_transport worst)
{
    return worst > TP_VIA_RELAY || tp_nvlink_joins(layout, a, b) ||
           (worst == TP_VIA_RELAY && tp_relays_between(layout, a, b));
}

/* A GArray keeps its room when it shrinks. */
static void reserve(GArray *array, guint more)
{
    guint length = array->len;

    g_array_set_size(g_array_set_size(array, length + more), length);
}

static void list_hops(const tp_layout *layout, tp_transport worst, tp_ring_hops *hops)
{
    g_autofree listed_wire *wires = g_new0(listed_wire, hops->wires);
    int size = layout->size;

    for (int a = 0; a < size; a++) {
        reserve(hops->uses, 2 * size * TP_LONGEST_ROUTE);
        for (int b = 0; b < size; b++) {
            hops->first_use[a * size + b] = (int)hops->uses->len;
            if (a < b && is_within(layout, a, b, worst))
                list_hop(layout, a, b, wires, hops->uses);
        }
    }
    hops->first_use[size * size] = (int)hops->uses->len;
    normalize(hops->uses);
}

/* Stands for the problem, which may take 200 kB. It is a sum, so that no term waits for another. */
static guint64 digest_of(const tp_ring_hops *hops, const int *order)
{
    guint64 digest = hops->direct;

    for (int i = 0; i < hops->size; i++)
        digest = tp_mix(digest + order[i]);
    for (int pair = 0; pair < hops->size * hops->size; pair++) {
        guint64 of_pair = tp_mix(pair);
        for (int i = hops->first_use[pair]; i < hops->first_use[pair + 1]; i++) {
            const tp_use *use = &g_array_index(hops->uses, tp_use, i);
            digest += tp_mix(of_pair + ((guint64)use->link << (WEIGHT_BITS + 1)) +
                             (gint64)(use->weight * weight_steps));
        }
    }
    return digest;
}

/* Empty where the hops make no ring. If they join every pair, the `natural` order is the ring to start from.
 */
static GArray *solve_packing(const tp_ring_hops *hops, bool every_pair, const int *natural)
{
    int order[TP_MAX_NODE_GPUS];

    if (every_pair)
        return tp_solve_ring_packing(hops, natural);
    return tp_find_ring(hops, order) ? tp_solve_ring_packing(hops, order)
                                     : g_array_new(false, false, sizeof(tp_packed_ring));
}

/* Findings, guesses and degraded nodes pose the same problem again and again, so the answers are kept. */
static const GArray *packing_within(const tp_layout *layout, tp_transport worst, const int *natural)
{
    g_autoptr(GArray) uses = g_array_new(false, false, sizeof(tp_use));
    g_autofree int *first_use = g_new(int, layout->size * layout->size + 1);
    tp_ring_hops hops = {layout->size, (int)layout->hosts[0].graph->wires->len, uses, first_use,
                         worst == TP_VIA_NVLINK};

    list_hops(layout, worst, &hops);

    g_autoptr(GBytes) key = g_bytes_new(&(guint64){digest_of(&hops, natural)}, sizeof(guint64));
    GArray *rings = g_hash_table_lookup(layout->settings->ring_packings, key);
    if (!rings) {
        rings = solve_packing(&hops, worst == TP_VIA_MEMORY, natural);
        g_hash_table_insert(layout->settings->ring_packings, g_steal_pointer(&key), rings);
    }
    return rings;
}

static void add_both_ways(tp_layout *layout, const tp_packed_ring *ring)
{
    tp_ring forward = {g_memdup2(ring->order, layout->size * sizeof(int)), ring->share / 2};
    tp_ring backward = {g_new(int, layout->size), ring->share / 2};

    for (int i = 0; i < layout->size; i++)
        backward.order[i] = ring->order[(layout->size - i) % layout->size];
    g_array_append_val(layout->rings, forward);
    g_array_append_val(layout->rings, backward);
}

/* For a layout of one host. NCCL's search admits relays only while it has no ring, and then PCIe likewise. */
static void add_packed_rings(tp_layout *layout, const guint64 *joined, const int *natural)
{
    guint64 all = tp_first_gpus(layout->size);
    const GArray *rings = packing_within(
        layout, tp_first_component(joined, all) == all ? TP_VIA_NVLINK : TP_VIA_MEMORY, natural);

    if (rings->len == 0)
        rings = packing_within(layout, TP_VIA_RELAY, natural);
    if (rings->len == 0)
        rings = packing_within(layout, TP_VIA_MEMORY, natural);
    for (guint i = 0; i < rings->len; i++)
        add_both_ways(layout, &g_array_index(rings, tp_packed_ring, i));
}

double tp_rate_under(const tp_layout *layout, const tp_loads *loads)
{
    double rate = HUGE_VAL;

    for (guint i = 0; i < loads->touched->len; i++) {
        int link = tp_loads_link(loads, i);
        rate = MIN(rate, tp_layout_capacity(layout, link) / loads->amounts[link]);
    }
    return rate;
}

static void measure_rings(tp_layout *layout)
{
    const tp_host *last = &layout->hosts[layout->host_count - 1];
    g_autoptr(tp_loads) loads = tp_loads_new(last->first_link + tp_graph_link_count(last->graph));
    double hops[TP_LOCAL_TRANSPORTS] = {0};
    double all_hops = 0;
    tp_route route;

    for (guint index = 0; index < layout->rings->len; index++) {
        const tp_ring *ring = &g_array_index(layout->rings, tp_ring, index);
        for (int i = 0; i < layout->size && layout->size > 1; i++) {
            tp_route_between(layout, ring->order[i], ring->order[(i + 1) % layout->size], &route);
            tp_route_load(&route, 0, false, ring->share, loads);
            hops[route.transport] += ring->share;
            all_hops += ring->share;
            layout->ring_loops += route.looped * ring->share;
        }
    }

    for (int transport = 0; transport < TP_LOCAL_TRANSPORTS; transport++)
        layout->ring_hops[transport] = all_hops > 0 ? hops[transport] / all_hops : transport == TP_VIA_NVLINK;
    layout->ring_rate = tp_rate_under(layout, loads);
}

void tp_pack_rings(tp_layout *layout)
{
    tp_ring natural = {natural_order(layout), 1};
    guint64 joined[TP_MAX_NODE_GPUS] = {0};

    if (layout->size <= 2 || tp_all_on_switch(layout) || !find_nvlinks(layout, joined)) {
        g_array_append_val(layout->rings, natural);
    } else {
        add_packed_rings(layout, joined, natural.order);
        g_free(natural.order);
    }
    measure_rings(layout);
}
