/* Cheap trees on the wiring, at given costs for its links. */
#pragma once

#include "collectives/synth_sketch.h"

/* A cheap and shallow tree: a hop costs `depth_cost` more for each level that it starts below the root. A
 * task that scatters gets the cheapest. `costs` is by link, and above 0. */
tp_sketch *tp_grow_tree(const tp_task *task, const double *costs, int root, double depth_cost);

/* The cheapest ways from a root, through any vertices. */
typedef struct {
    int root;
    double *distances; /* by vertex */
    int *arrivals;     /* by vertex: the last arc of the way to it, or -1 */
    double work;       /* that it took, in about a nanosecond each */
} tp_ways;

tp_ways tp_cheapest_ways(const tp_task *task, const double *costs, int root);
void tp_ways_clear(tp_ways *ways);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tp_ways, tp_ways_clear)

/* That of breadth-first trees from all the roots. */
int tp_least_depth(const tp_task *task);

/* The cheapest tree (tp_sketch) from each of the task's roots. An All-Reduce's cost the same from
 * any root, so it gets one. */
GPtrArray *tp_cheapest_trees(const tp_task *task, const double *costs);

/* What one grown tree takes, and what the cheapest take beyond that, in about a nanosecond each. */
static inline double tp_work_of_a_tree(const tp_task *task)
{
    return 50.0 * task->wiring->arcs->len;
}

double tp_work_of_cheapest_trees(const tp_task *task);
