/* From a link's advertised rate to a collective's bus bandwidth, in words. */
#include "planners/pace.h"

#include "collectives/predict.h"
#include "planners/explain.h"
#include "topo/rails.h"

static void append_link(GString *text, const tp_bottleneck *link)
{
    g_string_append_printf(text, "%s: %s. It carries %g GB/s one way", link->address, link->description,
                           tp_rounded(link->rate / TP_GIGA));
    if (g_str_has_suffix(link->address, ":net"))
        g_string_append_printf(text, ", which is %g Gb/s", tp_rounded(link->rate / TP_GIGABIT));
    else if (g_str_has_suffix(link->address, ":nvlink") || g_str_has_suffix(link->address, ":pcie"))
        g_string_append_printf(text, "; datasheets add both ways and say %g",
                               tp_rounded(2 * link->rate / TP_GIGA));
    g_string_append_c(text, '.');
}

static bool leaves_a_port_idle(const tp_job *job)
{
    bool bonded = false;

    for (guint i = 0; i < job->layouts->len; i++)
        for (int port = 0; port < (int)tp_job_layout(job, i)->ports->len; port++)
            bonded |= tp_is_bond(tp_layout_nic(tp_job_layout(job, i), port)->name);
    return bonded && tp_bonds_use_one_port(job->settings, job->network);
}

static void append_overhead(GString *text, const tp_job *job, tp_collective collective,
                            const tp_prediction *prediction)
{
    g_autoptr(tp_settings) settings = tp_settings_copy(job->settings);
    tp_prediction ideal;
    tp_error error;

    settings->line_rate = true;
    g_autoptr(tp_job) on_wires = tp_job_moved(job, job->cluster, settings, &error);
    if (on_wires &&
        tp_predict(on_wires, collective, prediction->algorithm, prediction->bytes, &ideal, &error) &&
        ideal.bus_bandwidth > prediction->bus_bandwidth)
        g_string_append_printf(
            text,
            " On ideal wires %s would reach a busbw of %g; %sprotocols and latency leave %.0f%% of that.",
            prediction->algorithm, tp_rounded(ideal.bus_bandwidth / TP_GIGA),
            leaves_a_port_idle(job) ? "each bond's idle port, " : "",
            100 * prediction->bus_bandwidth / ideal.bus_bandwidth);
}

/* No node of a tree this small has both a parent and two children. */
enum { MOST_NODES_OF_LIGHT_TREE = 3 };

static void append_coming_fall(GString *text, const tp_job *job, const tp_prediction *prediction)
{
    static const double notable = 1.1;
    double carried = tp_usable_rate(&(tp_wire){TP_WIRE_NET, .rate = job->survey.network_rate}, job->settings,
                                    job->network);

    if (job->island_count <= MOST_NODES_OF_LIGHT_TREE && g_str_has_suffix(prediction->algorithm, "tree") &&
        prediction->bus_bandwidth > notable * job->survey.network_rate)
        g_string_append_printf(
            text,
            " A tree spares the network only on two or three nodes: on more, expect it to fall to about %g, "
            "which is what a node's NICs carry. NCCL_ALGO=Ring tests the network here.",
            tp_rounded(carried / TP_GIGA));
}

const char *tp_pacing_threads(const tp_job *job, tp_collective collective, const tp_prediction *prediction)
{
    static const double most_busy = 0.7;
    tp_plan plan;
    tp_error unused;

    if (job->survey.nodes == 1 || job->survey.gpudirect || prediction->latency_share >= 1 - most_busy ||
        !tp_choose_plan(job, collective, prediction->algorithm, prediction->bytes, &plan, &unused) ||
        prediction->bytes * tp_cost_of(job, plan.algorithm, collective)->seconds_per_byte >=
            most_busy * prediction->seconds)
        return NULL;
    return job->network->gpudirect ? "the CPU threads that feed the NICs from host memory, without GPUDirect"
                                   : "the CPU threads that feed NCCL's sockets";
}

char *tp_describe_pace(const tp_job *job, tp_collective collective, const tp_prediction *prediction)
{
    GString *text = g_string_new("The pace is set by ");
    const char *threads = tp_pacing_threads(job, collective, prediction);

    if (threads)
        g_string_append_printf(text, "%s. The busiest link is ", threads);
    append_link(text, &prediction->bottleneck);
    append_overhead(text, job, collective, prediction);
    if (collective == TP_ALLTOALL && job->island_count > 1)
        g_string_append(
            text, " Each GPU's data for other nodes leaves by its own share of the NICs, which AllToAll "
                  "cannot pool as All-Reduce does.");
    else if (collective == TP_ALLREDUCE && !g_str_equal(prediction->algorithm, "ring"))
        g_string_append_printf(
            text,
            " busbw is algbw times %g, as if for a ring, so with %s it may exceed what the links carry.",
            tp_rounded(tp_bus_bandwidth(collective, job->ranks, 1, 1)), prediction->algorithm);
    append_coming_fall(text, job, prediction);
    return g_string_free(text, false);
}
