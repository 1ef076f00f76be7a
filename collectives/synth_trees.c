/* A tree reaches the vertices outside spares first, and then the spares, from the outside in. A spare is fed
 * only by what comes before it, so its hops can be repeated in all the twins that it stands for; and since
 * twins cost the same, no tree on the whole system is cheaper than the cheapest of these. */
#include "collectives/synth_trees.h"

#include "collectives/arborescence.h"
#include "collectives/heap.h"

#include <math.h>

/* The cheapest ways from the vertices that have the data, as Dijkstra's algorithm finds them. */
typedef struct {
    const tp_task *task;
    const double *costs;
    double *distances; /* by vertex */
    int *arrivals;     /* by vertex: the last arc of the way to it */
    bool *reached;     /* it has the data */
    bool *queued;
    tp_heap queue;
    bool looks_ahead; /* of GPUs that are equally near, it takes first the one that can pass the data on
                         cheaply */
} frontier;

static frontier frontier_new(const tp_task *task, const double *costs)
{
    guint count = task->wiring->vertices->len;
    frontier self = {task,
                     costs,
                     g_new(double, count),
                     g_new(int, count),
                     g_new0(bool, count),
                     g_new0(bool, count),
                     tp_heap_make((int)count),
                     false};

    for (guint vertex = 0; vertex < count; vertex++) {
        self.distances[vertex] = HUGE_VAL;
        self.arrivals[vertex] = -1;
    }
    return self;
}

static void frontier_clear(frontier *self)
{
    g_free(self->distances);
    g_free(self->arrivals);
    g_free(self->reached);
    g_free(self->queued);
    tp_heap_clear(&self->queue);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(frontier, frontier_clear)

static double cheapest_way_out(const frontier *self, int vertex)
{
    const tp_wiring_graph *wiring = self->task->wiring;
    double least = 1;

    for (int index = wiring->first_arc[vertex]; index < wiring->first_arc[vertex + 1]; index++)
        least = MIN(least, self->costs[tp_wiring_arc(wiring, index)->link]);
    return least;
}

static void enqueue(frontier *self, int vertex)
{
    double key = self->distances[vertex];

    if (self->looks_ahead && tp_task_rests_at(self->task, vertex))
        key += 1e-3 * cheapest_way_out(self, vertex);
    (self->queued[vertex] ? tp_heap_rekey : tp_heap_push)(&self->queue, vertex, key);
    self->queued[vertex] = true;
}

static void go_on_from(frontier *self, int vertex)
{
    const tp_wiring_graph *wiring = self->task->wiring;
    const tp_arc *arcs = tp_wiring_arc(wiring, 0);
    const double *costs = self->costs;
    double *distances = self->distances;
    double start = distances[vertex];

    for (int index = wiring->first_arc[vertex], end = wiring->first_arc[vertex + 1]; index < end; index++) {
        int to = arcs[index].to;
        double distance = start + costs[arcs[index].link];
        if (G_UNLIKELY(distance < distances[to]) && !self->reached[to]) {
            distances[to] = distance;
            self->arrivals[to] = index;
            (tp_wiring_vertex(wiring, to)->is_bend ? go_on_from : enqueue)(self, to);
        }
    }
}

static void start_from(frontier *self, int vertex, double distance)
{
    self->reached[vertex] = true;
    self->distances[vertex] = distance;
    go_on_from(self, vertex);
}

/* The nearest vertex where data can rest, or -1. */
static int next_stop(frontier *self)
{
    while (self->queue.count) {
        int vertex = tp_heap_pop(&self->queue);
        self->queued[vertex] = false;
        if (tp_task_rests_at(self->task, vertex))
            return vertex;
        go_on_from(self, vertex);
    }
    return -1;
}

/* Prim's algorithm; or Dijkstra's, where data is not copied and so pays for its whole way. */
tp_sketch *tp_grow_tree(const tp_task *task, const double *costs, int root, double depth_cost)
{
    const tp_wiring_graph *wiring = task->wiring;
    g_auto(frontier) ways = frontier_new(task, costs);
    g_autofree int *depths = g_new0(int, wiring->vertices->len);
    g_autoptr(GArray) waiting = g_array_new(false, false, sizeof(int));
    tp_sketch *sketch = tp_sketch_new(root, wiring->switches_and_gpus);
    bool scatters = tp_task_scatters(task);

    ways.looks_ahead = depth_cost > 0 && tp_task_roots(task) == 1;
    start_from(&ways, root, 0);
    for (int stage = 0; ways.queue.count; stage++) {
        for (int vertex = next_stop(&ways); vertex >= 0; vertex = next_stop(&ways)) {
            if (!scatters && tp_wiring_vertex(wiring, vertex)->stage > stage) {
                g_array_append_val(waiting, vertex);
                continue;
            }
            depths[vertex] =
                tp_depth_below(task, depths[tp_sketch_add_hop(sketch, task, ways.arrivals, vertex)], vertex);
            start_from(&ways, vertex,
                       scatters ? ways.distances[vertex] + depth_cost : depths[vertex] * depth_cost);
        }
        for (guint i = 0; i < waiting->len; i++)
            enqueue(&ways, g_array_index(waiting, int, i));
        g_array_set_size(waiting, 0);
    }
    return tp_sketch_finish(sketch, task);
}

tp_ways tp_cheapest_ways(const tp_task *task, const double *costs, int root)
{
    g_auto(frontier) ways = frontier_new(task, costs);
    const int *first_arc = task->wiring->first_arc;
    double work = 2.0 * task->wiring->vertices->len;

    start_from(&ways, root, 0);
    while (ways.queue.count) {
        int vertex = tp_heap_pop(&ways.queue);
        go_on_from(&ways, vertex);
        work += 60 + 3 * (first_arc[vertex + 1] - first_arc[vertex]);
    }
    return (tp_ways){root, g_steal_pointer(&ways.distances), g_steal_pointer(&ways.arrivals), work};
}

void tp_ways_clear(tp_ways *ways)
{
    g_free(ways->distances);
    g_free(ways->arrivals);
}

int tp_least_depth(const tp_task *task)
{
    g_autofree double *costs = g_new0(double, tp_wiring_link_count(task->wiring));
    int depth = 0;

    for (int i = 0; i < tp_task_roots(task); i++) {
        tp_sketch *sketch = tp_grow_tree(task, costs, tp_wiring_root(task->wiring, i), 1);
        depth = MAX(depth, sketch->depth);
        tp_sketch_free(sketch);
    }
    return depth;
}

/* The cheapest ways between all the vertices where data can rest. */
typedef struct {
    GArray *stops;       /* int: those vertices */
    double *distances;   /* by the stop that they lead to, and the stop that they start from */
    GPtrArray *arrivals; /* by the stop that they start from */
} atlas;

static int stop_at(const atlas *ways, int index)
{
    return g_array_index(ways->stops, int, index);
}

static atlas atlas_new(const tp_task *task, const double *costs)
{
    atlas self = {g_array_new(false, false, sizeof(int)), NULL, g_ptr_array_new_with_free_func(g_free)};

    for (int vertex = 0; vertex < (int)task->wiring->vertices->len; vertex++)
        if (tp_task_rests_at(task, vertex))
            g_array_append_val(self.stops, vertex);

    int count = (int)self.stops->len;
    self.distances = g_new(double, (size_t)count *count);
    for (int from = 0; from < count; from++) {
        g_auto(frontier) ways = frontier_new(task, costs);
        start_from(&ways, stop_at(&self, from), 0);
        while (next_stop(&ways) >= 0)
            continue;
        for (int to = 0; to < count; to++)
            self.distances[(size_t)to * count + from] = ways.distances[stop_at(&self, to)];
        g_ptr_array_add(self.arrivals, g_steal_pointer(&ways.arrivals));
    }
    return self;
}

static void atlas_clear(atlas *self)
{
    g_array_unref(self->stops);
    g_free(self->distances);
    g_ptr_array_unref(self->arrivals);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(atlas, atlas_clear)

static void reach(tp_sketch *sketch, const tp_task *task, const atlas *ways, const int *parents,
                  tp_presence *presence, int stop)
{
    if (presence[stop] != TP_WANTED)
        return;
    reach(sketch, task, ways, parents, presence, parents[stop]);
    tp_sketch_add_hop(sketch, task, ways->arrivals->pdata[parents[stop]], stop_at(ways, stop));
    presence[stop] = TP_REACHED;
}

/* The cheapest tree through the same stops as `any`: all GPUs, and those switches that add which it uses. */
static tp_sketch *cheapest_tree(const tp_task *task, const atlas *ways, const tp_sketch *any)
{
    int count = (int)ways->stops->len;
    g_autofree tp_presence *presence = g_new0(tp_presence, count);
    g_autofree int *parents = g_new0(int, count);
    g_autofree bool *wanted = g_new0(bool, task->wiring->vertices->len);
    tp_sketch *sketch = tp_sketch_new(any->root, any->hop_count);

    for (int i = 0; i < any->hop_count; i++)
        wanted[any->hops[i].to] = true;
    for (int stage = 0; sketch->hop_count < any->hop_count; stage++) {
        for (int stop = 0; stop < count; stop++) {
            int vertex = stop_at(ways, stop);
            if (vertex == any->root)
                presence[stop] = TP_REACHED;
            else if (wanted[vertex] && tp_wiring_vertex(task->wiring, vertex)->stage == stage)
                presence[stop] = TP_WANTED;
        }
        tp_cheapest_arborescence(count, ways->distances, presence, parents);
        for (int stop = 0; stop < count; stop++)
            reach(sketch, task, ways, parents, presence, stop);
    }
    return tp_sketch_finish(sketch, task);
}

/* Grown trees are the cheapest already where they scatter, or where they span fixed stops at costs that are
 * the same both ways. */
double tp_work_of_cheapest_trees(const tp_task *task)
{
    bool pooled = task->collective == TP_ALLREDUCE;
    double stops = task->wiring->roots->len;

    if (tp_task_scatters(task) || (pooled && !task->nvswitches_add && !task->fabric_adds))
        return 0;
    return stops * (tp_work_of_a_tree(task) + 12 * stops * (pooled ? 1 : tp_task_roots(task)));
}

GPtrArray *tp_cheapest_trees(const tp_task *task, const double *costs)
{
    GPtrArray *trees = g_ptr_array_new();
    int count = task->collective == TP_ALLREDUCE ? 1 : tp_task_roots(task);

    for (int i = 0; i < count; i++)
        g_ptr_array_add(trees, tp_grow_tree(task, costs, tp_wiring_root(task->wiring, i), 0));
    if (tp_work_of_cheapest_trees(task) == 0)
        return trees;

    g_auto(atlas) ways = atlas_new(task, costs);
    for (int i = 0; i < count; i++) {
        tp_sketch *grown = trees->pdata[i];
        trees->pdata[i] = cheapest_tree(task, &ways, grown);
        tp_sketch_free(grown);
    }
    return trees;
}
