/* The best mixture of trees for a task. */
#pragma once

#include "collectives/synth_sketch.h"

typedef struct {
    double bound;  /* an algorithm bandwidth above 0 that cannot be passed, so the search may end there */
    double effort; /* what it may spend, in about a nanosecond's work each */
    bool shallow;  /* go on, at the best rate, to look for shallower trees */
    double quick_effort; /* after which a schedule within 1% of the bound will do */
} tp_packing_goal;

typedef struct {
    tp_task task;
    GPtrArray *sketches; /* tp_sketch, those with a share, by root */
    double rate;
    double bound;   /* the goal's, or a lower one that prices prove for the task's trees */
    double work;    /* that it took */
    bool cut_short; /* the effort was spent first */
    int *priced; /* by link: how many like it have a price in that proof; NULL when there is no such proof */
} tp_packing;

/* Where prices on the links add up to 1, no trees take less time than the cheapest cost. Times are in units
 * of what the goal's bound would take. */
typedef struct {
    double time; /* 1 at first */
    int *priced; /* by link: how many like it have a price; NULL while the goal's bound stands */
} tp_proof;

/* Keeps the time that `prices`, by link, prove, if it is more than was known. */
void tp_keep_proof(tp_proof *proof, const tp_wiring_graph *wiring, double time, const double *prices);

/* What a search comes to. */
typedef struct {
    GPtrArray *sketches;
    double time; /* that they take; 0 when there are none */
    tp_proof proof;
    double work;
    bool cut_short;
} tp_outcome;

/* Takes the sketches and the proof. */
tp_packing *tp_packing_new(const tp_task *task, tp_packing_goal goal, tp_outcome outcome);

/* The searches. The linear program takes any task (synth_columns.c); a descent one that scatters
 * (synth_descent.c); and regrafting one that copies, on a mesh of direct links, for which it attains the
 * bound or, rarely, returns NULL (synth_mesh.c). */
tp_packing *tp_pack_by_columns(const tp_task *task, tp_packing_goal goal);
tp_packing *tp_pack_by_descent(const tp_task *task, tp_packing_goal goal);
tp_packing *tp_pack_mesh(const tp_task *task, tp_packing_goal goal);

/* By the search that suits it. Every GPU must be able to reach every other. */
tp_packing *tp_pack_trees(const tp_task *task, tp_packing_goal goal);
void tp_packing_free(tp_packing *packing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tp_packing, tp_packing_free)
