/* A collective on a wiring: who sends what, and where data may rest. */
#pragma once

#include "collectives/synth_wiring.h"

/* Data rests at GPUs and at switches that add, and only passes through the rest. */
typedef struct {
    const tp_wiring_graph *wiring;
    tp_collective collective;
    bool nvswitches_add, fabric_adds;
    bool nvswitches_free; /* their links have no limit, which bounds whatever they might do */
} tp_task;

/* Whether a message is one share for each GPU. */
static inline bool tp_is_in_shares(tp_collective collective)
{
    return collective == TP_ALLGATHER || collective == TP_REDUCESCATTER || collective == TP_ALLTOALL;
}

/* Whether each GPU gets data of its own, not a copy of what the others get. */
static inline bool tp_task_scatters(const tp_task *task)
{
    return tp_is_sends(task->collective);
}

static inline bool tp_task_rests_at(const tp_task *task, int vertex)
{
    tp_vertex_kind kind = tp_wiring_vertex(task->wiring, vertex)->kind;

    return kind == TP_GPU_VERTEX || (kind == TP_NVSWITCH_VERTEX && task->nvswitches_add) ||
           (kind == TP_FABRIC_VERTEX && task->fabric_adds);
}

/* Whether the tree of `root` must reach the vertex. */
static inline bool tp_task_serves(const tp_task *task, int root, int vertex)
{
    const tp_wiring_graph *wiring = task->wiring;
    if (tp_wiring_vertex(wiring, vertex)->kind != TP_GPU_VERTEX || vertex == root)
        return false;
    if (task->collective != TP_SENDRECV)
        return true;

    int ahead = tp_wiring_vertex(wiring, vertex)->rank - tp_wiring_vertex(wiring, root)->rank;
    return ahead == 1 || ahead == 1 - wiring->fold->job->ranks;
}

/* The bytes that a link carries for each byte of data. */
static inline double tp_task_waste(const tp_task *task, int link)
{
    const tp_wire_bundle *bundle = tp_wiring_bundle(task->wiring, link);

    return bundle->waste * (task->nvswitches_add && bundle->adding > 0 ? bundle->adding : 1);
}

/* How many of the wiring's roots have trees. */
static inline int tp_task_roots(const tp_task *task)
{
    return tp_is_rooted(task->collective) ? 1 : (int)task->wiring->roots->len;
}

/* How many roots' data a root's trees stand for. An All-Reduce's data may be divided among them in any way.
 */
static inline int tp_task_senders(const tp_task *task, int root)
{
    return task->collective == TP_ALLREDUCE ? 1 : tp_wiring_vertex(task->wiring, root)->alike;
}

/* The copies of a root's scattered data that a vertex keeps, with all that the two stand for. */
static inline double tp_task_demand(const tp_task *task, int root, int vertex)
{
    if (!tp_task_serves(task, root, vertex))
        return 0;
    return (double)tp_task_senders(task, root) * tp_wiring_vertex(task->wiring, vertex)->stands_for;
}

/* The algorithm bandwidth when each root sends at a rate of 1. */
static inline double tp_task_shares(const tp_task *task)
{
    return tp_is_in_shares(task->collective) ? task->wiring->fold->job->ranks : 1;
}

/* Whether it loads both directions of each wire alike. */
static inline bool tp_task_goes_both_ways(const tp_task *task)
{
    return task->collective == TP_ALLREDUCE;
}

/* Then one link stands for the two. */
static inline int tp_task_limiting_link(const tp_task *task, int link)
{
    return tp_task_goes_both_ways(task) ? tp_link_along(link / 2) : link;
}

/* By link: the time for each copy of a root's data, in units of what the whole takes at the algorithm
 * bandwidth `bound`; 0 for a link that sets no limit. */
double *tp_task_slowness(const tp_task *task, double bound);

/* The links that set a limit. */
int tp_task_limits(const tp_task *task);
