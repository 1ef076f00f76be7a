#include "collectives/timing.h"

#include "collectives/latency.h"

#include <math.h>

enum { BOARD_GPUS = 8, SEND_CHANNELS = 2, SMALLEST_CHUNK = 32 << 10 };

/* The channels that run at this size, and what each can move. */
typedef struct {
    double count;
    double local_rate;
    double network_rate;
    double copy_rate; /* of all of them together, within the GPU */
} channels;

static bool is_nvls(const tp_plan *plan)
{
    return plan->algorithm->nccl == TP_NCCL_NVLS || plan->algorithm->nccl == TP_NCCL_NVLS_TREE;
}

/* Twice the graph's channels, and in one node at least enough to fill the links. */
static double started_channels(const tp_job *job, const tp_survey *survey)
{
    static const double rounding = 1e-6; /* of the packing, which must not add a channel */
    double filling =
        survey->nodes > 1 ? 0 : ceil(1.5 * survey->local_rate / job->architecture->channel_rate - rounding);

    return fmax(2 * survey->channels, filling);
}

/* A small message leaves some of them idle. */
static channels channels_of(const tp_job *job, const tp_plan *plan, const tp_survey *survey)
{
    const tp_protocol_constants *protocol = tp_protocol_of(job->cluster->facts->catalog, plan->protocol);
    double bytes_each = protocol->bytes_per_channel *
                        (plan->protocol == TP_LL && plan->algorithm->nccl == TP_NCCL_RING ? job->ranks : 1);
    channels running = {started_channels(job, survey),
                        job->architecture->channel_rate * protocol->channel_share, HUGE_VAL, 0};

    if (!survey->gpudirect)
        running.network_rate = job->network->staged_channel_rate;
    if (plan->protocol == TP_LL)
        running.network_rate = MIN(running.network_rate, job->network->ll_channel_rate);
    /* In an AllToAll each GPU's own thread feeds the NICs. Sockets still share the host's kernel. */
    if (plan->collective == TP_ALLTOALL && job->network->gpudirect && !survey->looped)
        running.network_rate *= survey->members;
    if (survey->looped)
        running.local_rate = MIN(running.local_rate, running.network_rate);
    if (plan->collective == TP_SENDRECV && survey->nodes > 1) {
        running.count = SEND_CHANNELS;
        running.local_rate =
            MIN(running.local_rate, tp_kernels_of(job->cluster->facts->catalog)->send_channel_rate);
    }
    if (job->settings->max_channels)
        running.count = MIN(running.count, job->settings->max_channels);
    double busy = CLAMP(plan->bytes / bytes_each, 1, running.count);
    running.copy_rate = job->architecture->copy_rate * protocol->channel_share * busy / running.count;
    running.count = busy;
    return running;
}

/* The GPUs of an NVLink domain, in boards of eight; at least one. */
static double domain_boards(const tp_job *job)
{
    return job->survey.multi_node_nvlink ? fmax(1, (double)job->survey.members / BOARD_GPUS) : 1;
}

/* What a reducing NVSwitch loses, it loses on NVLink alone. */
static double link_seconds_per_byte(const tp_job *job, const tp_plan *plan, const tp_phase_cost *phase)
{
    const tp_kernel_constants *kernels = tp_kernels_of(job->cluster->facts->catalog);
    double reducing = phase->nvlink_seconds_per_byte * (1 + kernels->domain_loss * log2(domain_boards(job)));

    switch (plan->algorithm->nccl) {
    case TP_NCCL_RING:
        return phase->seconds_per_byte;
    case TP_NCCL_TREE:
        return phase->seconds_per_byte / kernels->tree_efficiency;
    case TP_NCCL_NVLS:
    case TP_NCCL_COLLNET_CHAIN:
        return fmax(phase->seconds_per_byte, reducing);
    case TP_NCCL_NVLS_TREE:
        return fmax(phase->seconds_per_byte, reducing / job->architecture->nvls_tree_efficiency);
    default:
        return phase->seconds_per_byte / kernels->send_efficiency;
    }
}

/* The links or the channels, whichever are slower. The GPU's work is spread over the phases as their time is.
 */
static double moving_seconds(const tp_job *job, const tp_plan *plan, const tp_cost *cost,
                             const tp_phase_cost *phase, channels running)
{
    double payload = tp_protocol_of(job->cluster->facts->catalog, plan->protocol)->payload;
    double by_links = plan->bytes * link_seconds_per_byte(job, plan, phase) / payload;
    double by_blocks =
        tp_bus_bandwidth(plan->collective, job->ranks, plan->bytes, running.count * running.local_rate) *
        phase->seconds_per_byte / cost->seconds_per_byte;
    double by_proxies = plan->bytes * phase->network_share / (running.count * running.network_rate);

    return fmax(by_links, fmax(is_nvls(plan) && !job->settings->max_channels ? 0 : by_blocks, by_proxies));
}

/* Down a tree or a chain, each GPU must have a whole chunk before it passes it on. NCCL cuts a tree's data
 * into about as many chunks as the tree is deep. */
static double filling_seconds(const tp_job *job, const tp_plan *plan, const tp_cost *cost,
                              const tp_hops *hops, channels running)
{
    bool rooted = tp_is_rooted(plan->collective);
    if (!rooted && cost->schedule.streams[0].scope == TP_ALL_RANKS)
        return 0;
    if (cost->schedule.phases > 1)
        return 0;

    double local = hops->local[TP_VIA_NVLINK] + hops->local[TP_VIA_RELAY] + hops->local[TP_VIA_PCIE] +
                   hops->local[TP_VIA_MEMORY];
    double each = plan->bytes / running.count;
    double largest = tp_protocol_of(job->cluster->facts->catalog, plan->protocol)->largest_chunk;
    double chunk = fmin(
        each, CLAMP(each / (rooted ? 2 : fmax(1, (local + hops->network) / 2)), SMALLEST_CHUNK, largest));
    double local_rate = fmin(running.local_rate, cost->survey.local_rate);
    double network_rate = fmin(running.network_rate, cost->survey.network_rate / running.count);

    return chunk * (fmax(0, local - rooted) / local_rate + hops->network / network_rate);
}

/* Cutting a transfer into the best number of chunks leaves a loss that grows as the square root of its time.
 * A chain's is all in its filling. */
static double ramp_seconds(const tp_job *job, const tp_plan *plan, const tp_cost *cost, const tp_hops *hops,
                           double moving)
{
    double ramp = cost->survey.on_nvlink ? job->architecture->ramp
                                         : tp_kernels_of(job->cluster->facts->catalog)->pcie_ramp;

    if (hops->network > 0)
        ramp = job->network->ramp;
    if (is_nvls(plan))
        ramp = (hops->network > 0 ? ramp : 0) + job->architecture->nvls_ramp * domain_boards(job);
    return plan->protocol == TP_LL || tp_is_rooted(plan->collective) ? 0 : sqrt(ramp * moving);
}

/* The kernel's launch, and the step in which a rank handles its own share, which no link sees. */
static double starting_seconds(const tp_job *job, const tp_plan *plan, channels running)
{
    bool copies = plan->collective <= TP_ALLTOALL &&
                  (plan->algorithm->nccl == TP_NCCL_RING || tp_is_sends(plan->collective));

    return job->architecture->launch + (copies ? plan->bytes / job->ranks / running.copy_rate : 0);
}

/* The way through the hops, less what overlaps with other work. */
static double passing_seconds(const tp_job *job, const tp_plan *plan, const tp_cost *cost,
                              const tp_hops *hops, channels running, double moving)
{
    const tp_kernel_constants *kernels = tp_kernels_of(job->cluster->facts->catalog);
    double hopping = tp_hops_seconds(job, hops, plan->protocol);
    double filling = filling_seconds(job, plan, cost, hops, running);

    /* A root starts its next call while the last is under way, so calls in a row hide most of a chain. */
    if (tp_is_rooted(plan->collective))
        return (hopping + filling) * (1 + kernels->chain_exposure * (job->ranks - 2)) / (job->ranks - 1);
    if (plan->algorithm->nccl != TP_NCCL_RING)
        return hopping + filling;

    double hidden = hops->network > 0 ? kernels->network_hidden_share : kernels->hidden_share;
    return hopping * (1 - MIN(hidden, 1) * moving / (moving + hopping));
}

bool tp_waits_for_launches(const tp_job *job, tp_collective collective)
{
    return job->nodes == 1 && tp_is_rooted(collective) && !job->settings->line_rate;
}

static double least_seconds(const tp_job *job, const tp_plan *plan)
{
    double each = job->architecture->launch * tp_kernels_of(job->cluster->facts->catalog)->launch_share;

    return tp_waits_for_launches(job, plan->collective) ? job->ranks * each : 0;
}

/* A plain send shakes hands first, and under an NVLS tree each GPU of a domain serves the heads in turn. */
static tp_hops hops_of(const tp_job *job, const tp_plan *plan, const tp_cost *cost, int phase)
{
    tp_hops hops = cost->phases[phase].hops;

    if (tp_is_sends(plan->collective))
        hops.local[cost->survey.on_nvlink ? TP_VIA_NVLINK : TP_VIA_PCIE] +=
            tp_kernels_of(job->cluster->facts->catalog)->send_hops - 1;
    if (job->island_count > 1)
        hops.reductions *= fmin(domain_boards(job), (double)TP_MOST_NVLS_HEADS / BOARD_GPUS);
    return hops;
}

tp_phase_time tp_time_phase(const tp_job *job, const tp_plan *plan, int phase)
{
    const tp_cost *cost = tp_cost_of(job, plan->algorithm, plan->collective);
    const tp_phase_cost *costs = &cost->phases[phase];
    double on_ideal_wires = plan->bytes * costs->seconds_per_byte;
    if (job->settings->line_rate || !isfinite(cost->seconds_per_byte))
        return (tp_phase_time){0, 1, isfinite(cost->seconds_per_byte) ? on_ideal_wires : HUGE_VAL};

    tp_hops hops = hops_of(job, plan, cost, phase);
    channels running = channels_of(job, plan, &cost->survey);
    double moving = moving_seconds(job, plan, cost, costs, running);
    double passing = passing_seconds(job, plan, cost, &hops, running, moving);
    double latency = (phase == 0 ? starting_seconds(job, plan, running) : 0) + passing +
                     ramp_seconds(job, plan, cost, &hops, moving);

    latency = fmax(latency, least_seconds(job, plan) - moving);
    return (tp_phase_time){latency, on_ideal_wires > 0 ? moving / on_ideal_wires : 1, latency + moving};
}

double tp_time_plan(const tp_job *job, const tp_plan *plan)
{
    double seconds = 0;

    for (int phase = 0; phase < tp_cost_of(job, plan->algorithm, plan->collective)->schedule.phases; phase++)
        seconds += tp_time_phase(job, plan, phase).seconds;
    return seconds;
}
