/* A tree on the wiring. */
#pragma once

#include "collectives/synth_task.h"

/* An edge of a tree. One that ends in a spare is repeated in each twin that the spare stands for. */
typedef struct {
    int from, to;
    int first_arc, arc_count; /* in the tree's arcs */
    int copies;               /* of the root's data that it carries, with its repeats */
} tp_hop;

/* Another hop into a stop, which takes a part of its tree's share (synth_detours.h). */
typedef struct {
    tp_hop hop;
    double share;
    int column; /* in the program */
} tp_detour;

/* Where a stop stands in a tree that may have detours. */
typedef struct {
    int hop;     /* the tree's own into it */
    int depth;   /* in hops from the root */
    int level;   /* above those of all that feed it */
    int ceiling; /* the highest level that it may get */
    int row;     /* in the program: it keeps the stop's detours within the tree's share; or 0 */
} tp_stop;

/* A tree that stands for all its images under swapping twins, which share its rate evenly. */
typedef struct {
    int root;
    int depth;
    double share; /* of the data of its root; for an All-Reduce, of all the data */
    tp_hop *hops; /* each after the one that feeds it */
    int *arcs;
    int hop_count, arc_count, arc_room;
    int edge_count; /* the hops, with their repeats */

    /* Only while it is in a program */
    int column;
    tp_detour *detours;
    int detour_count;
    tp_stop *stops; /* by vertex; NULL until detours are sought */
} tp_sketch;

/* Without a hop yet, and with room for so many. */
tp_sketch *tp_sketch_new(int root, int hops);
void tp_sketch_free(tp_sketch *sketch);

/* Returns the place for so many more arcs. */
int *tp_sketch_add_arcs(tp_sketch *sketch, int count);

/* Adds the way to `to` from the stop before it, and returns that. `arrivals` has the arc into each vertex. */
int tp_sketch_add_hop(tp_sketch *sketch, const tp_task *task, const int *arrivals, int to);

/* Counts its depth and what each hop carries, drops the hops that lead to nobody, and returns it. */
tp_sketch *tp_sketch_finish(tp_sketch *sketch, const tp_task *task);

static inline const tp_arc *tp_hop_arc(const tp_wiring_graph *wiring, const tp_sketch *sketch,
                                       const tp_hop *hop, int index)
{
    return tp_wiring_arc(wiring, sketch->arcs[hop->first_arc + index]);
}

/* The depth of a vertex, which only GPUs add to. */
static inline int tp_depth_below(const tp_task *task, int parent_depth, int vertex)
{
    return parent_depth + (tp_wiring_vertex(task->wiring, vertex)->kind == TP_GPU_VERTEX);
}
