/* Puts the bound, the trees and the verifier together. */
#include "collectives/bound.h"
#include "collectives/synth_allreduce.h"
#include "collectives/synth_assumptions.h"
#include "collectives/synth_verify.h"
#include "topo/assumptions.h"
#include "topo/error.h"

#include <math.h>

/* GPUs count once with all their twins. */
enum { MOST_BOUNDED_GPUS = 1 << 15 };

/* How far the search for trees goes. */
typedef struct {
    int most_gpus;
    int most_arcs;
    double effort;
    bool shallow;
} reach;

static const reach in_full = {512, G_MAXINT, 3e9, true};
static const reach at_a_glance = {64, 0, 2e7, false};

/* For one machine to be answered at once: what the search may take, less what its trees take for each pair of
 * GPUs. */
static const double quick_effort = 1.8e7, quick_effort_a_pair = 2e3;

/* A large job may take longer. */
static const double glance_effort_a_gpu = 2e3;
enum { GLANCE_ARCS_A_NODE = 64 };

void tp_synthesis_free(tp_synthesis *synthesis)
{
    if (!synthesis)
        return;
    tp_packing_free(synthesis->forest->packing);
    tp_wiring_free(synthesis->forest->wiring);
    tp_assumptions_free(synthesis->assumptions);
    g_free(synthesis->forest);
    g_free(synthesis);
}

/* Swapping twins must not change who sends to whom. For the cut alone, a SendRecv is a Broadcast. */
static int nodes_apart(const tp_job *job, tp_collective collective, const reach *limits)
{
    if (collective == TP_SENDRECV)
        return job->ranks <= limits->most_gpus ? job->nodes : 1;
    return tp_is_rooted(collective);
}

/* An All-Reduce or a SendRecv takes a whole message across every cut that parts two GPUs, as a Broadcast
 * does. */
static tp_cut cut_for(const tp_wiring_graph *wiring, tp_collective collective)
{
    if (collective == TP_ALLTOALL)
        return tp_alltoall_cut(wiring);

    /* Mirrored ways through memory would count the link between the sockets twice. */
    g_autoptr(tp_wiring_graph) plain =
        wiring->mirrored && wiring->staged ? tp_wiring_new(wiring->fold->job, 0, false, G_MAXINT) : NULL;
    return tp_tightest_cut(plain ? plain : wiring, !tp_is_in_shares(collective));
}

static tp_packing *pack(tp_synthesis *synthesis, const tp_task *task, const reach *limits)
{
    const tp_job *job = task->wiring->fold->job;
    double quick =
        job->nodes > 1 ? in_full.effort : quick_effort - quick_effort_a_pair * job->ranks * job->ranks;
    tp_packing_goal goal = {synthesis->bound, limits->effort, limits->shallow,
                            quick * limits->effort / in_full.effort};
    if (task->collective == TP_ALLREDUCE)
        return tp_pack_allreduce(synthesis, task, goal);

    tp_packing *packing = tp_pack_trees(task, goal);
    tp_lower_bound(synthesis, task->wiring, packing->bound, packing->priced);
    return packing;
}

static tp_wiring_graph *wiring_for(const tp_job *job, tp_collective collective, int apart, tp_error *error)
{
    if (!tp_check_collective(job, collective, error))
        return NULL;

    tp_wiring_graph *wiring = tp_wiring_new(job, apart, collective == TP_ALLREDUCE, MOST_BOUNDED_GPUS);
    if (!wiring)
        tp_fail(
            error,
            "synth takes up to %d GPUs for %s, not counting nodes that are built and cabled like another; "
            "narrow the job with --hosts or --gpus",
            MOST_BOUNDED_GPUS, tp_collective_title(collective));
    return wiring;
}

static bool bound_by_cut(tp_synthesis *synthesis, tp_error *error)
{
    const tp_wiring_graph *wiring = synthesis->forest->wiring;

    synthesis->cut = cut_for(wiring, synthesis->collective);
    synthesis->bound = synthesis->cut.rate;
    synthesis->bound_is_cut = true;

    g_autofree char *name = tp_job_gpu_name(wiring->fold->job, synthesis->cut.receiver);
    return synthesis->bound > 0 || tp_fail(error, "the fabric does not join %s to all the other GPUs", name);
}

static tp_synthesis *synthesize(const tp_job *job, tp_collective collective, tp_tristate in_switch,
                                const reach *limits, tp_error *error)
{
    g_autoptr(tp_synthesis) synthesis = g_new0(tp_synthesis, 1);
    tp_forest *forest = synthesis->forest = g_new0(tp_forest, 1);

    synthesis->collective = collective;
    forest->wiring = wiring_for(job, collective, nodes_apart(job, collective, limits), error);
    if (!forest->wiring || !bound_by_cut(synthesis, error))
        return NULL;

    tp_task task = {.wiring = forest->wiring, .collective = collective};
    if (collective == TP_ALLREDUCE) {
        task = tp_adding_task(forest->wiring, in_switch);
        tp_bound_allreduce(synthesis, &task);
    }

    int senders = collective == TP_SENDRECV ? job->ranks : (int)forest->wiring->roots->len;
    if (senders <= limits->most_gpus && (int)forest->wiring->arcs->len <= limits->most_arcs)
        forest->packing = pack(synthesis, &task, limits);
    synthesis->assumptions = tp_synthesis_assumptions(&task, in_switch);
    return g_steal_pointer(&synthesis);
}

tp_synthesis *tp_synthesize(const tp_job *job, tp_collective collective, const tp_synthesis_options *options,
                            tp_error *error)
{
    tp_synthesis_options asked = options ? *options : (tp_synthesis_options){0};
    reach limits = in_full;

    limits.effort *= asked.effort > 0 ? asked.effort : 1;
    g_autoptr(tp_synthesis) synthesis = synthesize(job, collective, asked.in_switch, &limits, error);
    if (!synthesis || !synthesis->forest->packing)
        return g_steal_pointer(&synthesis);
    if (!tp_verify_synthesis(synthesis, error))
        return NULL;

    const GPtrArray *sketches = synthesis->forest->packing->sketches;
    for (guint i = 0; i < sketches->len; i++)
        synthesis->depth = MAX(synthesis->depth, ((const tp_sketch *)sketches->pdata[i])->depth);
    synthesis->tree_count = tp_forest_tree_count(synthesis->forest);
    synthesis->edge_count = tp_forest_edge_count(synthesis->forest);
    synthesis->optimal = synthesis->rate >= synthesis->bound * (1 - TP_SYNTH_ROUNDING);
    synthesis->cut_short = !synthesis->optimal && synthesis->forest->packing->cut_short;
    return g_steal_pointer(&synthesis);
}

bool tp_find_headroom(const tp_job *job, tp_collective collective, const tp_prediction *prediction,
                      tp_headroom *headroom)
{
    tp_error unused;
    reach limits = at_a_glance;

    limits.effort = fmax(limits.effort, glance_effort_a_gpu * job->ranks);
    limits.most_arcs = GLANCE_ARCS_A_NODE * job->nodes;
    g_autoptr(tp_synthesis) synthesis = synthesize(job, collective, TP_UNSTATED, &limits, &unused);
    if (!synthesis)
        return false;

    const tp_packing *packing = synthesis->forest->packing;
    *headroom = (tp_headroom){
        tp_bus_bandwidth(collective, job->ranks, synthesis->bound, 1),
        packing && !packing->cut_short ? tp_bus_bandwidth(collective, job->ranks, packing->rate, 1) : 0,
        prediction->algorithm_bandwidth / synthesis->bound,
    };
    return headroom->share <= 1 + TP_SYNTH_ROUNDING;
}
