/* Any tree of the arcs that carry data takes as large a share as they allow, which empties one of them. What
 * is left is again a flow from the root to all its receivers. */
#include "collectives/synth_peeling.h"

#include <math.h>
#include <string.h>

static const double least_share = 1e-10;

typedef struct {
    const tp_task *task;
    int root;
    double *copies;  /* by arc */
    int *loaded;     /* the arcs that had any, by the vertex that they leave */
    int *first;      /* by vertex, and one more: its first place there */
    double *demands; /* by vertex: the copies that it keeps */
    int receivers;

    /* The tree in hand */
    int *order; /* of its vertices, downwards; with room for each twice */
    int count;
    int *arrivals;  /* by vertex: the arc into it, or -1 */
    int *depths;    /* by vertex; below 0 for a leaf that has moved */
    bool *feeds;    /* by vertex: whether any hangs on it */
    double *passed; /* by vertex: the copies that enter it */
} peeling;

static void prepare(peeling *self, double *copies)
{
    const tp_wiring_graph *wiring = self->task->wiring;

    self->copies = copies;
    for (int vertex = 0, count = 0; vertex < (int)wiring->vertices->len; vertex++) {
        for (int arc = wiring->first_arc[vertex]; arc < wiring->first_arc[vertex + 1]; arc++)
            if (self->copies[arc] > 0)
                self->loaded[count++] = arc;
        self->first[vertex + 1] = count;
        self->demands[vertex] = tp_task_demand(self->task, self->root, vertex);
        self->receivers += self->demands[vertex] > 0;
    }
}

/* Breadth first, so that it is shallow. False when it misses a receiver. */
static bool find_tree(peeling *self)
{
    const tp_wiring_graph *wiring = self->task->wiring;
    int missing = self->receivers;

    memset(self->arrivals, -1, wiring->vertices->len * sizeof(int));
    memset(self->feeds, false, wiring->vertices->len);
    self->order[0] = self->root;
    self->count = 1;
    for (int i = 0; i < self->count && missing > 0; i++) {
        for (int place = self->first[self->order[i]]; place < self->first[self->order[i] + 1]; place++) {
            int arc = self->loaded[place];
            int to = tp_wiring_arc(wiring, arc)->to;
            if (self->copies[arc] <= 0 || self->arrivals[to] >= 0 || to == self->root)
                continue;
            self->arrivals[to] = arc;
            self->depths[to] = self->depths[self->order[i]] + 1;
            self->feeds[self->order[i]] = true;
            self->passed[to] = self->demands[to];
            self->order[self->count++] = to;
            missing -= self->demands[to] > 0;
        }
    }
    return missing == 0;
}

/* Arcs that lead no deeper would all be left for the last trees, and make those deep. So leaves move to them,
 * and to the end of the order. Returns whether any did. */
static bool lower_leaves(const peeling *self)
{
    int count = self->count;

    for (const int *from = self->order + 1; from < self->order + self->count; from++) {
        for (int place = self->first[*from]; self->depths[*from] > 0 && place < self->first[*from + 1];
             place++) {
            int arc = self->loaded[place];
            int to = tp_wiring_arc(self->task->wiring, arc)->to;
            if (self->depths[to] <= 0 || self->depths[to] > self->depths[*from] || self->feeds[to] ||
                self->arrivals[to] < 0 || self->copies[arc] <= 0)
                continue;

            self->arrivals[to] = arc;
            self->depths[to] = -1;
            self->feeds[*from] = true;
            self->order[count++] = to;
        }
    }
    for (int i = 0, kept = 0; i < count; i++)
        if (i >= self->count || self->depths[self->order[i]] >= 0)
            self->order[kept++] = self->order[i];
    return count > self->count;
}

/* Returns its share. */
static double take_tree(const peeling *self)
{
    double share = HUGE_VAL;
    int narrowest = 0;

    for (int i = self->count; i-- > 1;) {
        int arc = self->arrivals[self->order[i]];
        double passed = self->passed[self->order[i]];
        self->passed[tp_wiring_arc(self->task->wiring, arc)->from] += passed;
        if (passed > 0 && self->copies[arc] < share * passed) {
            share = self->copies[arc] / passed;
            narrowest = arc;
        }
    }
    for (int i = 1; i < self->count; i++)
        self->copies[self->arrivals[self->order[i]]] -= share * self->passed[self->order[i]];
    self->copies[narrowest] = 0;
    return share;
}

static tp_sketch *sketch_of(const peeling *self, double share)
{
    int hops = 0;

    for (int i = 1; i < self->count; i++)
        hops += self->passed[self->order[i]] > 0 && tp_task_rests_at(self->task, self->order[i]);

    tp_sketch *sketch = tp_sketch_new(self->root, hops);
    for (int i = 1; i < self->count; i++)
        if (self->passed[self->order[i]] > 0 && tp_task_rests_at(self->task, self->order[i]))
            tp_sketch_add_hop(sketch, self->task, self->arrivals, self->order[i]);
    sketch->share = share;
    return tp_sketch_finish(sketch, self->task);
}

void tp_peel_trees(const tp_task *task, int root, double *copies, GPtrArray *trees)
{
    guint vertices = task->wiring->vertices->len;
    g_autofree int *loaded = g_new(int, task->wiring->arcs->len);
    g_autofree int *first = g_new0(int, vertices + 1);
    g_autofree double *demands = g_new0(double, vertices);
    g_autofree int *order = g_new(int, 2 * vertices);
    g_autofree int *depths = g_new0(int, vertices);
    g_autofree bool *feeds = g_new(bool, vertices);
    g_autofree int *arrivals = g_new(int, vertices);
    g_autofree double *passed = g_new0(double, vertices);
    peeling self = {task, root, NULL, loaded, first, demands, 0, order, 0, arrivals, depths, feeds, passed};
    bool lowers = true;

    prepare(&self, copies);
    while (find_tree(&self)) {
        lowers = lowers && lower_leaves(&self);

        double share = take_tree(&self);
        if (share > least_share)
            g_ptr_array_add(trees, sketch_of(&self, share));
    }
}
