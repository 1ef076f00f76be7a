#include "collectives/synth_flow.h"

#include "collectives/latency.h"
#include "collectives/predict.h"
#include "collectives/synth_forest.h"
#include "topo/error.h"

#include <math.h>

tp_prediction tp_synthesized_prediction(const tp_job *job, const tp_scenario *scenario,
                                        const tp_bottleneck *bottleneck, double seconds)
{
    double rate = seconds > 0 ? scenario->bytes / seconds : 0;

    return (tp_prediction){
        .bytes = scenario->bytes,
        .seconds = seconds,
        .fastest_seconds = seconds,
        .slowest_seconds = seconds,
        .algorithm_bandwidth = rate,
        .bus_bandwidth = tp_bus_bandwidth(scenario->collective, job->ranks, rate, 1),
        .algorithm = TP_SYNTH_ALGORITHM,
        .protocol = tp_protocol_names[TP_SIMPLE],
        .bottleneck = *bottleneck,
    };
}

static void load_cables(const tp_cluster *cluster, tp_tie tie, double amount, tp_loads *loads)
{
    for (int link = tie.first_link; link < tie.first_link + 2 * tie.cables; link += 2)
        tp_loads_add(loads, link,
                     amount * (tie.cables > 1 ? tp_cluster_wire(cluster, link).rate / tie.rate : 1));
}

static void load_forest(const tp_forest *forest, tp_loads *loads)
{
    const tp_wiring_graph *wiring = forest->wiring;
    const tp_fold *fold = wiring->fold;
    int links = tp_wiring_link_count(wiring);
    g_autofree double *amounts = tp_forest_link_loads(forest);

    for (int index = 0; index < (int)fold->sites->len; index++) {
        int original = tp_fold_site(fold, index)->original;
        for (int link = wiring->first_links[original];
             link < links && tp_wiring_bundle(wiring, link)->site == original; link++) {
            if (amounts[link] == 0)
                continue;
            load_cables(fold->job->cluster, tp_wiring_cables(wiring, link, index), amounts[link], loads);
        }
    }
}

static void count_hop(const tp_wiring_graph *wiring, const tp_sketch *sketch, const tp_hop *hop, double times,
                      tp_hops *hops)
{
    int passed[TP_FABRIC_VERTEX + 1] = {0};

    for (int step = 0; step < hop->arc_count; step++)
        passed[tp_wiring_vertex(wiring, tp_hop_arc(wiring, sketch, hop, step)->to)->kind]++;

    tp_vertex_kind from = tp_wiring_vertex(wiring, hop->from)->kind;
    bool enters_network = passed[TP_FABRIC_VERTEX] && from != TP_FABRIC_VERTEX;
    hops->network += times * enters_network;
    hops->switches += times * (passed[TP_FABRIC_VERTEX] - enters_network);
    if (from == TP_NVSWITCH_VERTEX)
        hops->reductions += times / 2;
    else if (from == TP_GPU_VERTEX && passed[TP_GPU_VERTEX] && !enters_network)
        hops->local[passed[TP_HOST_VERTEX] ? TP_VIA_PCIE : TP_VIA_NVLINK] += times;
}

/* The hops of the slowest way from a root to a leaf; there and back, for an All-Reduce. */
static tp_hops slowest_way(const tp_forest *forest)
{
    const tp_job *job = forest->wiring->fold->job;
    g_autofree tp_hops *ways = g_new0(tp_hops, forest->wiring->vertices->len);
    tp_hops slowest = {0};

    for (guint i = 0; i < forest->packing->sketches->len; i++) {
        const tp_sketch *sketch = forest->packing->sketches->pdata[i];
        ways[sketch->root] = (tp_hops){0};
        for (const tp_hop *hop = sketch->hops; hop < sketch->hops + sketch->hop_count; hop++) {
            ways[hop->to] = ways[hop->from];
            count_hop(forest->wiring, sketch, hop, forest->packing->task.collective == TP_ALLREDUCE ? 2 : 1,
                      &ways[hop->to]);
            if (tp_hops_seconds(job, &ways[hop->to], TP_SIMPLE) > tp_hops_seconds(job, &slowest, TP_SIMPLE))
                slowest = ways[hop->to];
        }
    }
    return slowest;
}

/* The launch, the slowest way through a tree, and what cutting the data into chunks loses, as for NCCL. */
static double latency_of(const tp_job *job, const tp_forest *forest, double moving)
{
    if (job->settings->line_rate)
        return 0;

    tp_hops hops = slowest_way(forest);
    double ramp = hops.network > 0 ? job->network->ramp : job->architecture->ramp;
    return job->architecture->launch + tp_hops_seconds(job, &hops, TP_SIMPLE) + sqrt(ramp * moving);
}

/* Of the links numbered below `end`. */
static int fullest_link(const tp_job *job, const tp_loads *loads, int end)
{
    int fullest = 0;
    double longest = 0;

    for (guint i = 0; i < loads->touched->len; i++) {
        int link = tp_loads_link(loads, i);
        double seconds = loads->amounts[link] / tp_job_capacity(job, link);
        if (link < end && seconds > longest * (1 + 1e-6)) {
            fullest = link;
            longest = seconds;
        }
    }
    return fullest;
}

bool tp_add_synthesized_flow(tp_contention *contention, const tp_scenario *scenario,
                             tp_simulation *simulation, tp_error *error)
{
    const tp_job *job = contention->job;
    g_autoptr(tp_synthesis) synthesis = tp_synthesize(job, scenario->collective, NULL, error);
    if (!synthesis)
        return false;
    if (synthesis->rate == 0)
        return tp_fail(error,
                       "too many nodes differ from each other for synth to find a schedule; narrow the job "
                       "with --hosts or --gpus");

    double moving = scenario->bytes / synthesis->rate;
    double latency = latency_of(job, synthesis->forest, moving);
    tp_loads *loads = contention->loads;
    tp_bottleneck bottleneck;

    load_forest(synthesis->forest, loads);
    tp_describe_link(job, fullest_link(job, loads, job->cluster->link_count), &bottleneck);

    /* On the fullest link of a node it has the standing of one of the user's flows. */
    double unit = loads->amounts[fullest_link(job, loads, job->cluster->fabric->first_link)];
    tp_contention_add(contention, (tp_shared_flow){scenario->bytes * unit, 0, latency, 1, 0, NULL}, unit);
    simulation->alone = tp_synthesized_prediction(job, scenario, &bottleneck, latency + moving);
    simulation->flow_count += synthesis->edge_count * (scenario->collective == TP_ALLREDUCE ? 2 : 1);
    return true;
}
