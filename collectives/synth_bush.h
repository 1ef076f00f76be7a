/* The data that a root scatters over the arcs, where links get dearer as they fill.
 *
 * A tree holds the arcs that carry most. Any other arc in use, a chord, closes a cycle with it, whose two
 * sides are ways between the same vertices. Moving data from the dearer side to the cheaper, until they cost
 * the same, settles the traffic (as in Dial's Algorithm B for roads, 2006). */
#pragma once

#include "collectives/synth_task.h"

#include <math.h>

/* A link. */
typedef struct {
    double tension;   /* its cost for each copy of a root's data, where that is above 0 */
    double stiffness; /* what each copy adds to the tension */
} tp_spring;

/* Without a branch, which would be mispredicted. */
static inline double tp_spring_cost(const tp_spring *spring)
{
    return (spring->tension + fabs(spring->tension)) / 2;
}

typedef struct {
    int arc, link;
} tp_step;

/* A step of each side of a cycle. The shorter side ends in a dummy arc and link, just past the wiring's. */
typedef struct {
    tp_step chord_side, tree_side;
} tp_rung;

typedef struct {
    int first, count; /* of its rungs; the first has the chord */
    double toll;      /* that the chord's side saves by being shorter */
    double give;      /* the copies to move for each unit of cost that they save */
} tp_cycle;

typedef struct {
    int root;
    tp_spring *springs; /* by link; all the roots share them */
    double *copies;     /* by arc */
    int *arrivals;      /* by vertex: the tree's arc into it, or -1 */
    int *order;         /* of the vertices; downwards, but for the latest changes */
    GArray *cycles;     /* tp_cycle */
    GArray *rungs;      /* tp_rung */
} tp_bush;

/* Puts the root's data on its cheapest ways, where each link costs `toll` more. Adds its time to `work`, in
 * about a nanosecond each. */
tp_bush *tp_bush_new(const tp_task *task, int root, tp_spring *springs, double toll, double *work);
void tp_bush_free(tp_bush *bush);

/* Moves data on to the chord's side, by this part of a step of Newton's method, if that saves more than
 * `least`. */
void tp_even_out(const tp_bush *bush, const tp_cycle *cycle, double least, double part);

/* The nth pass over the cycles. Returns its work. */
double tp_settle_bush(const tp_bush *bush, int nth);

/* Empties the longer side of each cycle, where that leaves no tension above 0. */
void tp_prune_bush(const tp_bush *bush);

/* In a fixed order the traffic may swing for ever, so the nth pass over `count` things takes this stride. */
static inline guint tp_stride(int nth, guint count)
{
    static const guint primes[] = {1000003, 1299709, 2750159, 4256233, 5800079, 7368787, 8960453};

    return primes[nth % G_N_ELEMENTS(primes)] % MAX(count, 1);
}

static inline const tp_rung *tp_cycle_rungs(const tp_bush *bush, const tp_cycle *cycle)
{
    return &g_array_index(bush->rungs, tp_rung, cycle->first);
}
