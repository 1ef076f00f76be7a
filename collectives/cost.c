#include "collectives/cost.h"

#include "collectives/hashing.h"
#include "collectives/latency.h"

#include <math.h>

/* Among links that are equally busy, the one that tells a reader the most. That is not a switch's or the
 * fabric's, if a GPU or NIC itself can do no more; and not an NVLink, which a packing of rings may fill when
 * it has others to spare. */
static int telling(const tp_job *job, int link, const tp_wire *wire)
{
    if (link >= job->cluster->fabric->first_link)
        return 0;
    if (wire->kind != TP_WIRE_PCIE)
        return wire->kind == TP_WIRE_NVLINK ? 1 : 4;

    const tp_graph *graph = tp_cluster_graph(job->cluster, tp_cluster_link_node(job->cluster, link));
    return 2 + (tp_machine_part(graph->machine, wire->from)->kind == TP_GPU);
}

static void find_busiest(const tp_job *job, const tp_loads *loads, tp_phase_cost *phase)
{
    int most_telling = -1;

    for (guint i = 0; i < loads->touched->len; i++) {
        int link = tp_loads_link(loads, i);
        tp_wire wire = tp_cluster_wire(job->cluster, link);
        double seconds = loads->amounts[link] / tp_usable_rate(&wire, job->settings, job->network);
        bool tied = seconds > phase->seconds_per_byte * (1 - 1e-9);
        if (seconds > phase->seconds_per_byte * (1 + 1e-9) ||
            (tied && telling(job, link, &wire) > most_telling)) {
            phase->link = link;
            most_telling = telling(job, link, &wire);
        }
        phase->seconds_per_byte = MAX(phase->seconds_per_byte, seconds);
        if (link >= job->cluster->fabric->first_link)
            continue;

        if (wire.kind == TP_WIRE_NVLINK)
            phase->nvlink_seconds_per_byte = MAX(phase->nvlink_seconds_per_byte, seconds);
        if (wire.kind == TP_WIRE_NET)
            phase->network_share = MAX(phase->network_share, loads->amounts[link] * job->survey.ports);
    }
    if (loads->unroutable)
        phase->seconds_per_byte = HUGE_VAL;
}

static gpointer key_of(const tp_algorithm *algorithm, tp_collective collective)
{
    return GINT_TO_POINTER((algorithm - tp_algorithms) * TP_COLLECTIVES + collective);
}

tp_cost *tp_blank_cost(const tp_job *job, const tp_algorithm *algorithm, tp_collective collective)
{
    tp_cost *cost = g_new0(tp_cost, 1);

    g_hash_table_insert(job->costs, key_of(algorithm, collective), cost);
    cost->survey = job->survey;
    tp_algorithm_schedule(algorithm, job, collective, &cost->schedule);
    return cost;
}

const tp_cost *tp_cost_of(const tp_job *job, const tp_algorithm *algorithm, tp_collective collective)
{
    tp_cost *cost = g_hash_table_lookup(job->costs, key_of(algorithm, collective));
    if (cost)
        return cost;

    cost = tp_blank_cost(job, algorithm, collective);
    g_autoptr(tp_loads) loads = tp_loads_new(job->cluster->link_count);
    for (int phase = 0; phase < cost->schedule.phases; phase++) {
        g_autoptr(tp_traffic) traffic = tp_traffic_new(job, &cost->schedule, phase, NULL);
        tp_loads_clear(loads);
        tp_load_for_busiest(traffic, loads);
        find_busiest(job, loads, &cost->phases[phase]);
        cost->phases[phase].hops = tp_traffic_hops(traffic);
        cost->seconds_per_byte += cost->phases[phase].seconds_per_byte;
        cost->estimated |= loads->estimated;
    }
    return cost;
}

int tp_busiest_link(const tp_cost *cost)
{
    const tp_phase_cost *longest = cost->phases;

    for (int phase = 1; phase < cost->schedule.phases; phase++)
        if (cost->phases[phase].seconds_per_byte > longest->seconds_per_byte)
            longest = &cost->phases[phase];
    return longest->link;
}
