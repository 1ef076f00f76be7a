/* The shares of the GPUs in any set of vertices that misses a GPU must leave that set. So each can send at x
 * only if a source that feeds each at x has a full flow to every GPU; and where it has not, the minimum cut
 * is a set that asks for a lower x. A spare is one vertex with the capacities of all that it stands for.
 *
 * A vertex that gets the full flow is safe: no tighter cut has it on its far side. Safe vertices become part
 * of the source, so once the fabric is safe, each max-flow spans one node. */
#include "collectives/bound.h"

#include "collectives/bound_flow.h"

#include <math.h>
#include <string.h>

/* The flows are whole numbers. This many units are one GPU's x. */
static const double units = 1 << 30;

typedef struct {
    double supply; /* the shares that start here */
    double inflow; /* the width of the arcs from safe vertices */
} vertex_state;

typedef struct {
    const tp_wiring_graph *wiring;
    vertex_state *vertices;
    tp_max_flow *flow; /* at the tightest x */
    double shares;     /* all of them */
    bool *receiving;   /* by vertex: the far side of the tightest cut so far */
    double tightest;   /* its x */
    int sink;          /* a GPU on that side */
} cut_search;

static int parallel_arcs(const tp_wiring_graph *wiring, const tp_arc *arc)
{
    return MAX(tp_wiring_vertex(wiring, arc->from)->stands_for,
               tp_wiring_vertex(wiring, arc->to)->stands_for);
}

double tp_arc_width(const tp_wiring_graph *wiring, const tp_arc *arc)
{
    const tp_wire_bundle *bundle = tp_wiring_bundle(wiring, arc->link);

    return bundle->capacity / bundle->waste * parallel_arcs(wiring, arc);
}

static bool crosses(const tp_arc *arc, const bool *receiving)
{
    return receiving[arc->to] && !receiving[arc->from];
}

static double width_into(const tp_wiring_graph *wiring, const bool *receiving)
{
    double width = 0;

    for (int index = 0; index < (int)wiring->arcs->len; index++)
        if (crosses(tp_wiring_arc(wiring, index), receiving))
            width += tp_arc_width(wiring, tp_wiring_arc(wiring, index));
    return width;
}

static gint64 in_units(const cut_search *search, double shares)
{
    return (gint64)ceil(units * fmin(shares, search->shares));
}

static void restart_flow(const cut_search *search)
{
    const tp_wiring_graph *wiring = search->wiring;

    for (int vertex = 0; vertex < (int)wiring->vertices->len; vertex++)
        tp_max_flow_set_supply(search->flow, vertex, in_units(search, search->vertices[vertex].supply));
    for (int arc = 0; arc < (int)wiring->arcs->len; arc++)
        tp_max_flow_set_capacity(
            search->flow, arc,
            in_units(search, tp_arc_width(wiring, tp_wiring_arc(wiring, arc)) / search->tightest));
}

/* Keeps the cut, if it is tighter than the last. */
static bool try_cut(cut_search *search, const bool *receiving, int sink)
{
    guint count = search->wiring->vertices->len;
    double shares = 0;

    for (guint vertex = 0; vertex < count; vertex++)
        shares += receiving[vertex] ? 0 : search->vertices[vertex].supply;
    double rate = shares > 0 ? width_into(search->wiring, receiving) / shares : HUGE_VAL;
    if (rate >= search->tightest * (1 - 1e-12))
        return false;

    search->tightest = rate;
    search->sink = sink;
    memcpy(search->receiving, receiving, count * sizeof *receiving);
    restart_flow(search);
    return true;
}

/* One step of Newton's method; false once the sink gets its full flow. */
static bool tighten(cut_search *search, int sink)
{
    if (tp_max_flow_fill(search->flow, sink, in_units(search, search->shares)))
        return false;

    g_autofree bool *receiving = g_new(bool, search->wiring->vertices->len);
    for (int vertex = 0; vertex < (int)search->wiring->vertices->len; vertex++)
        receiving[vertex] = tp_max_flow_is_cut_off(search->flow, vertex);
    return try_cut(search, receiving, sink);
}

/* With it, each vertex that safe ones alone can give the full flow. */
static void mark_safe(const cut_search *search, int vertex)
{
    const tp_wiring_graph *wiring = search->wiring;

    tp_max_flow_add_source(search->flow, vertex);
    for (int index = wiring->first_arc[vertex]; index < wiring->first_arc[vertex + 1]; index++) {
        const tp_arc *arc = tp_wiring_arc(wiring, index);
        vertex_state *to = &search->vertices[arc->to];
        to->inflow += tp_arc_width(wiring, arc);
        if (!tp_max_flow_is_source(search->flow, arc->to) &&
            to->inflow >= search->tightest * (search->shares - to->supply) * (1 - 1e-12))
            mark_safe(search, arc->to);
    }
}

static void make_safe(cut_search *search, int sink)
{
    while (!tp_max_flow_is_source(search->flow, sink) && search->tightest > 0)
        if (!tighten(search, sink))
            mark_safe(search, sink);
}

/* The search starts from one GPU on its own. Spares come early, since they are wide enough to make the fabric
 * safe; but after a GPU that stands for itself, so that of equal cuts that one is named. */
static void search_cuts(cut_search *search, int first)
{
    const tp_wiring_graph *wiring = search->wiring;
    g_autofree bool *alone = g_new0(bool, wiring->vertices->len);

    alone[first] = true;
    try_cut(search, alone, first);
    make_safe(search, first);
    for (int turn = 0; turn < 2; turn++) {
        for (int index = 0; index < (int)wiring->vertices->len; index++) {
            const tp_vertex *vertex = tp_wiring_vertex(wiring, index);
            if (vertex->kind == TP_GPU_VERTEX && (turn > 0 || vertex->stands_for > 1))
                make_safe(search, index);
        }
    }
}

tp_cut tp_describe_cut(const tp_wiring_graph *wiring, const bool *receiving, int sink, double rate)
{
    g_autofree int *crossing = g_new0(int, tp_wiring_link_count(wiring));
    tp_cut cut = {
        .rate = rate,
        .capacity = width_into(wiring, receiving),
        .receiver = tp_job_gpu(wiring->fold->job, tp_wiring_vertex(wiring, sink)->rank),
    };

    for (int index = 0; index < (int)wiring->vertices->len; index++) {
        const tp_vertex *vertex = tp_wiring_vertex(wiring, index);
        cut.senders += vertex->kind == TP_GPU_VERTEX && !receiving[index] ? vertex->stands_for : 0;
    }
    for (int index = 0; index < (int)wiring->arcs->len; index++) {
        const tp_arc *arc = tp_wiring_arc(wiring, index);
        if (crosses(arc, receiving))
            crossing[arc->link] += parallel_arcs(wiring, arc);
    }
    cut.links = tp_list_links(wiring, crossing);
    return cut;
}

static int gpu_besides(const tp_wiring_graph *wiring, int other)
{
    int index = 0;

    while (index == other || tp_wiring_vertex(wiring, index)->kind != TP_GPU_VERTEX)
        index++;
    return index;
}

tp_cut tp_tightest_cut(const tp_wiring_graph *wiring, bool rooted)
{
    g_autofree vertex_state *vertices = g_new0(vertex_state, wiring->vertices->len);
    g_autofree bool *receiving = g_new0(bool, wiring->vertices->len);
    g_autoptr(tp_max_flow) flow = tp_max_flow_new(wiring);
    cut_search search = {wiring, vertices, flow, .receiving = receiving, .tightest = HUGE_VAL};
    int root = rooted ? tp_wiring_root(wiring, 0) : -1;

    for (int index = 0; index < (int)wiring->vertices->len; index++) {
        const tp_vertex *vertex = tp_wiring_vertex(wiring, index);
        if (rooted ? index == root : vertex->kind == TP_GPU_VERTEX)
            vertices[index].supply = vertex->stands_for;
        search.shares += vertices[index].supply;
    }
    search_cuts(&search, gpu_besides(wiring, root));
    return tp_describe_cut(wiring, receiving, search.sink, search.tightest * search.shares);
}

void tp_lower_bound(tp_synthesis *synthesis, const tp_wiring_graph *wiring, double rate, const int *priced)
{
    if (!priced || rate >= synthesis->bound * (1 - 1e-9))
        return;
    synthesis->bound = rate;
    synthesis->bound_is_cut = false;
    synthesis->priced = tp_list_links(wiring, priced);
}
