#include "collectives/synth_verify.h"

#include "collectives/verify.h"
#include "topo/error.h"

#include <math.h>

/* Symbolic data takes time and memory for each pair of ranks, in each tree. */
static const double most_symbolic_work = 4e6;

static bool is_unbroken(const tp_task *task, const tp_sketch *sketch, const tp_hop *hop)
{
    int at = hop->from;

    for (int step = 0; step < hop->arc_count; step++) {
        const tp_arc *arc = tp_hop_arc(task->wiring, sketch, hop, step);
        if (arc->from != at || (step > 0 && tp_task_rests_at(task, at)))
            return false;
        at = arc->to;
    }
    return at == hop->to && tp_task_rests_at(task, at);
}

static bool verify_sketch(const tp_task *task, const tp_sketch *sketch, tp_error *error)
{
    g_autofree bool *reached = g_new0(bool, task->wiring->vertices->len);

    reached[sketch->root] = true;
    for (int i = 0; i < sketch->hop_count; i++) {
        const tp_hop *hop = &sketch->hops[i];
        if (!reached[hop->from] || reached[hop->to] || !is_unbroken(task, sketch, hop))
            return tp_fail(error, "an edge does not lead from the tree to a new GPU");
        reached[hop->to] = true;
    }
    for (int vertex = 0; vertex < (int)task->wiring->vertices->len; vertex++)
        if (!reached[vertex] && tp_task_serves(task, sketch->root, vertex))
            return tp_fail(error, "a tree leaves a GPU out");
    return true;
}

static bool verify_shares(const tp_packing *packing, tp_error *error)
{
    const tp_task *task = &packing->task;
    g_autofree double *shares = g_new0(double, task->wiring->vertices->len);
    bool pooled = task->collective == TP_ALLREDUCE;

    for (guint i = 0; i < packing->sketches->len; i++) {
        const tp_sketch *sketch = packing->sketches->pdata[i];
        shares[pooled ? tp_wiring_root(task->wiring, 0) : sketch->root] += sketch->share;
    }
    for (int i = 0; i < (pooled ? 1 : tp_task_roots(task)); i++)
        if (fabs(shares[tp_wiring_root(task->wiring, i)] - 1) > 1e-7)
            return tp_fail(error, "the trees do not carry all the data");
    return true;
}

static double rate_of(const tp_forest *forest)
{
    g_autofree double *loads = tp_forest_link_loads(forest);
    double rate = HUGE_VAL;

    for (int link = 0; link < tp_wiring_link_count(forest->wiring); link++)
        if (loads[link] > 0)
            rate = fmin(rate, tp_wiring_bundle(forest->wiring, link)->capacity / loads[link]);
    return rate;
}

typedef struct {
    const tp_fold *fold;
    tp_collective collective;
    GArray *transfers; /* tp_transfer: those of the tree in hand */
    tp_error *error;
    bool right;
} symbolic_run;

/* An AllToAll's tree must reach whom an All-Gather's does. */
static void run_tree(const tp_tree *tree, void *context)
{
    symbolic_run *run = context;
    tp_collective collective = run->collective == TP_ALLTOALL ? TP_ALLGATHER : run->collective;
    bool spreads = collective != TP_REDUCESCATTER && collective != TP_REDUCE;
    bool gathers = !spreads || collective == TP_ALLREDUCE;
    tp_transfer *next =
        (tp_transfer *)g_array_set_size(run->transfers, (gathers + spreads) * tree->edge_count)->data;
    int ranks = run->fold->job->ranks;

    for (int i = tree->edge_count; gathers && i-- > 0;)
        *next++ =
            (tp_transfer){.from = tree->edges[i].to, .to = tree->edges[i].from, .high = 1, .adds = true};
    for (int i = 0; spreads && i < tree->edge_count; i++)
        *next++ = (tp_transfer){.from = tree->edges[i].from, .to = tree->edges[i].to, .high = 1};
    run->right = run->right && tp_verify_point(ranks, (int)run->fold->sites->len, collective, run->transfers,
                                               (tree->root + 0.5) / ranks, run->error);
}

bool tp_verify_synthesis(tp_synthesis *synthesis, tp_error *error)
{
    const tp_forest *forest = synthesis->forest;
    g_autoptr(GArray) transfers = g_array_new(false, false, sizeof(tp_transfer));
    symbolic_run run = {forest->wiring->fold, synthesis->collective, transfers, error,
                        verify_shares(forest->packing, error)};
    double ranks = run.fold->job->ranks;

    for (guint i = 0; run.right && i < forest->packing->sketches->len; i++)
        run.right = verify_sketch(&forest->packing->task, forest->packing->sketches->pdata[i], error);
    if (run.right && run.collective != TP_SENDRECV &&
        tp_forest_tree_count(forest) * ranks * ranks <= most_symbolic_work)
        tp_visit_trees(synthesis, run_tree, &run);
    synthesis->rate = rate_of(forest);
    return run.right ||
           tp_fail_within(error, "the verifier rejects the schedule, which is a bug in topoplan");
}
