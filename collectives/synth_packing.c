/* Chooses the search. The simplex is exact on any wiring, and scatters over few trees; but its time grows
 * quickly with the links that fill. */
#include "collectives/synth_packing.h"

/* The most that the simplex takes: limiting links in one node, and senders in several. */
enum { MOST_MESH_LIMITS = 36, MOST_ALLTOALL_LIMITS = 64, MOST_SENDRECV_LIMITS = 128 };
enum { MOST_ALLTOALL_SENDERS = 256, MOST_SENDRECV_SENDERS = 64 };

static bool takes_descent(const tp_task *task)
{
    bool to_all = task->collective == TP_ALLTOALL;

    if (task->wiring->fold->job->nodes == 1)
        return tp_task_limits(task) > (to_all ? MOST_ALLTOALL_LIMITS : MOST_SENDRECV_LIMITS);
    return tp_task_roots(task) > (to_all ? MOST_ALLTOALL_SENDERS : MOST_SENDRECV_SENDERS);
}

tp_packing *tp_pack_trees(const tp_task *task, tp_packing_goal goal)
{
    if (tp_task_scatters(task))
        return (takes_descent(task) ? tp_pack_by_descent : tp_pack_by_columns)(task, goal);

    bool regrafts = tp_wiring_is_mesh(task->wiring) && tp_task_limits(task) > MOST_MESH_LIMITS;
    tp_packing *packing = regrafts ? tp_pack_mesh(task, goal) : NULL;
    return packing ? packing : tp_pack_by_columns(task, goal);
}

void tp_keep_proof(tp_proof *proof, const tp_wiring_graph *wiring, double time, const double *prices)
{
    if (time <= MAX(proof->time, 1 + 1e-7))
        return;

    g_free(proof->priced);
    *proof = (tp_proof){time, g_new0(int, tp_wiring_link_count(wiring))};
    for (int link = 0; link < tp_wiring_link_count(wiring); link++)
        if (prices[link] > 1e-8)
            proof->priced[link] = tp_wiring_bundle(wiring, link)->alike;
}

tp_packing *tp_packing_new(const tp_task *task, tp_packing_goal goal, tp_outcome outcome)
{
    tp_packing *packing = g_new(tp_packing, 1);

    g_ptr_array_set_free_func(outcome.sketches, (GDestroyNotify)tp_sketch_free);
    *packing = (tp_packing){
        .task = *task,
        .sketches = outcome.sketches,
        .rate = outcome.time > 0 ? goal.bound / outcome.time : 0,
        .bound = goal.bound / outcome.proof.time,
        .work = outcome.work,
        .cut_short = outcome.cut_short,
        .priced = outcome.proof.priced,
    };
    return packing;
}

void tp_packing_free(tp_packing *packing)
{
    if (!packing)
        return;
    g_ptr_array_unref(packing->sketches);
    g_free(packing->priced);
    g_free(packing);
}
