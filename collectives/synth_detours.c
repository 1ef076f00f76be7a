#include "collectives/synth_detours.h"

#include "collectives/heap.h"

#include <math.h>
#include <string.h>

static const double least_share = 1e-10;
static const double work_of_an_arc = 40;

/* Dijkstra's algorithm, backwards from a stop. */
struct tp_detour_search {
    const tp_task *task;
    const double *costs;
    tp_sketch *tree;
    double depth_cost;
    double *distances; /* by vertex, to the goal */
    int *departures;   /* by vertex: the first arc of that way */
    int *visits;       /* by vertex: the last search that reached it */
    int count;         /* of searches */
    tp_heap queue;
    int goal;
    int start; /* of the cheapest way so far, or -1 */
    double least;
};

tp_detour_search *tp_detour_search_new(const tp_task *task, const double *costs)
{
    int count = (int)task->wiring->vertices->len;
    tp_detour_search *search = g_new(tp_detour_search, 1);

    *search = (tp_detour_search){
        .task = task,
        .costs = costs,
        .distances = g_new(double, count),
        .departures = g_new(int, count),
        .visits = g_new0(int, count),
        .queue = tp_heap_make(count),
    };
    return search;
}

void tp_detour_search_free(tp_detour_search *search)
{
    g_free(search->distances);
    g_free(search->departures);
    g_free(search->visits);
    tp_heap_clear(&search->queue);
    g_free(search);
}

static int stage_of(const tp_task *task, int vertex)
{
    return tp_wiring_vertex(task->wiring, vertex)->stage;
}

static void hang(tp_stop *parent, tp_stop *child)
{
    child->level = MAX(child->level, parent->level + 1);
    parent->ceiling = MIN(parent->ceiling, child->level - 1);
}

/* A stop may sink as far as the tree is deep. Spares lie below all the rest, so that any of those may feed
 * them.
 */
static void set_levels(const tp_task *task, tp_sketch *tree)
{
    tp_stop *stops = tree->stops = g_new0(tp_stop, task->wiring->vertices->len);
    int deepest = 0;

    for (int vertex = 0; vertex < (int)task->wiring->vertices->len; vertex++)
        stops[vertex].level = vertex == tree->root ? 0 : G_MAXINT;
    for (int i = 0; i < tree->hop_count; i++) {
        const tp_hop *hop = &tree->hops[i];
        stops[hop->to].hop = i;
        stops[hop->to].depth = stops[hop->from].depth + 1;
        deepest = MAX(deepest, stops[hop->to].depth);
    }
    for (int i = 0; i < tree->hop_count; i++) {
        const tp_hop *hop = &tree->hops[i];
        int first_level = stage_of(task, hop->to) ? deepest + 1 : 0;
        stops[hop->to].level = first_level + stops[hop->to].depth;
        stops[hop->to].ceiling = first_level + deepest;
        hang(&stops[hop->from], &stops[hop->to]);
    }
}

static double hop_cost(const tp_detour_search *search, const tp_hop *hop)
{
    double cost = 0;

    for (int step = 0; step < hop->arc_count; step++)
        cost += search->costs[tp_hop_arc(search->task->wiring, search->tree, hop, step)->link];
    return cost;
}

void tp_search_tree(tp_detour_search *search, tp_sketch *tree, double depth_cost)
{
    if (!tree->stops)
        set_levels(search->task, tree);

    search->tree = tree;
    search->depth_cost = depth_cost;
}

/* What it costs to start at a stop. */
static double lead_of(const tp_detour_search *search, int stop)
{
    return search->depth_cost * search->tree->stops[stop].depth;
}

static void try_start(tp_detour_search *search, int stop)
{
    double cost = lead_of(search, stop) + search->distances[stop];

    if (cost < search->least && search->tree->stops[stop].level < search->tree->stops[search->goal].ceiling &&
        stage_of(search->task, stop) <= stage_of(search->task, search->goal)) {
        search->least = cost;
        search->start = stop;
    }
}

static void go_back_from(tp_detour_search *search, int vertex, double *work)
{
    const tp_wiring_graph *wiring = search->task->wiring;

    *work += work_of_an_arc * (wiring->first_in[vertex + 1] - wiring->first_in[vertex]);
    for (int in = wiring->first_in[vertex]; in < wiring->first_in[vertex + 1]; in++) {
        const tp_arc *arc = tp_wiring_arc(wiring, wiring->arcs_in[in]);
        double distance = search->distances[vertex] + search->costs[arc->link];
        bool visited = search->visits[arc->from] == search->count;
        if (distance >= search->least || (visited && distance >= search->distances[arc->from]))
            continue;

        search->visits[arc->from] = search->count;
        search->distances[arc->from] = distance;
        search->departures[arc->from] = wiring->arcs_in[in];
        if (tp_task_rests_at(search->task, arc->from))
            try_start(search, arc->from);
        else if (tp_wiring_vertex(wiring, arc->from)->is_bend)
            go_back_from(search, arc->from, work);
        else
            (visited ? tp_heap_rekey : tp_heap_push)(&search->queue, arc->from, distance);
    }
}

static bool is_same_way(const tp_sketch *tree, const tp_hop *a, const tp_hop *b)
{
    const int *arcs = tree->arcs;

    return a->to == b->to && a->arc_count == b->arc_count &&
           memcmp(&arcs[a->first_arc], &arcs[b->first_arc], a->arc_count * sizeof *arcs) == 0;
}

static const tp_hop *known_way(const tp_sketch *tree, const tp_hop *way)
{
    const tp_hop *own = &tree->hops[tree->stops[way->to].hop];

    for (int i = 0; i < tree->detour_count; i++)
        if (is_same_way(tree, &tree->detours[i].hop, way))
            return &tree->detours[i].hop;
    return is_same_way(tree, own, way) ? own : NULL;
}

static void keep_detour(tp_sketch *tree, const tp_hop *way)
{
    tp_stop *from = &tree->stops[way->from];
    tp_stop *to = &tree->stops[way->to];

    hang(from, to);
    to->depth = MAX(to->depth, from->depth + 1);
    tree->detours = g_renew(tp_detour, tree->detours, tree->detour_count + 1);
    tree->detours[tree->detour_count++] = (tp_detour){.hop = *way};
}

bool tp_find_detour(tp_detour_search *search, tp_hop *way, double *work)
{
    tp_sketch *tree = search->tree;

    search->goal = way->to;
    search->start = -1;
    search->least = (lead_of(search, way->from) + hop_cost(search, way)) * (1 - 1e-9);
    search->visits[way->to] = ++search->count;
    search->distances[way->to] = 0;
    search->queue.count = 0;
    go_back_from(search, way->to, work);
    while (search->queue.count && search->queue.entries[0].key < search->least)
        go_back_from(search, tp_heap_pop(&search->queue), work);
    if (search->start < 0)
        return false;

    *way = (tp_hop){search->start, way->to, tree->arc_count, 0, way->copies};
    for (int at = way->from; at != way->to; way->arc_count++) {
        *tp_sketch_add_arcs(tree, 1) = search->departures[at];
        at = tp_wiring_arc(search->task->wiring, search->departures[at])->to;
    }

    const tp_hop *known = known_way(tree, way);
    if (known) {
        tree->arc_count = way->first_arc;
        *way = *known;
    } else {
        keep_detour(tree, way);
    }
    return true;
}

static int by_level(gconstpointer a, gconstpointer b, gpointer stops)
{
    return ((tp_stop *)stops)[((const tp_hop *)a)->to].level -
           ((tp_stop *)stops)[((const tp_hop *)b)->to].level;
}

/* The detours into each stop take the first parts of the tree's share, in turn. This is the tree at the point
 * `at`, and its share is the part from there to the next change. */
static tp_sketch *tree_at(const tp_task *task, const tp_sketch *tree, double at)
{
    tp_sketch *plain = tp_sketch_new(tree->root, tree->hop_count);
    g_autofree double *taken = g_new0(double, tree->hop_count);
    double end = tree->share;

    plain->hop_count = tree->hop_count;
    memcpy(plain->hops, tree->hops, tree->hop_count * sizeof(tp_hop));
    memcpy(tp_sketch_add_arcs(plain, tree->arc_count), tree->arcs, tree->arc_count * sizeof(int));
    for (int i = 0; i < tree->detour_count; i++) {
        const tp_detour *detour = &tree->detours[i];
        int hop = tree->stops[detour->hop.to].hop;
        bool is_next = taken[hop] <= at + least_share;

        taken[hop] += fmax(detour->share, 0);
        if (is_next && taken[hop] > at + least_share) {
            plain->hops[hop] = detour->hop;
            end = MIN(end, taken[hop]);
        }
    }
    if (tree->detour_count)
        g_qsort_with_data(plain->hops, plain->hop_count, sizeof(tp_hop), by_level, tree->stops);
    plain->share = end - at;
    return tp_sketch_finish(plain, task);
}

void tp_unfold_detours(const tp_task *task, const tp_sketch *tree, GPtrArray *trees)
{
    for (double at = 0; at < tree->share - least_share;) {
        tp_sketch *plain = tree_at(task, tree, at);
        at += plain->share;
        g_ptr_array_add(trees, plain);
    }
}
