/* Nodes that are alike carry alike loads, so only one of each kind has its groups laid out as jobs. The
 * fabric is loaded with the traffic of all, island by island. */
#include "planners/llm_crowd.h"

#include "collectives/traffic.h"
#include "topo/nvlinks.h"

#include <math.h>

/* Of an AllToAll's distances between islands, this many stand for all. */
enum { SAMPLED_DISTANCES = 7 };

static int first_rank_of(tp_grouping grouping, int rank)
{
    return rank - rank % (grouping.stride * grouping.size) + rank % grouping.stride;
}

/* Of `count` members of a rank's group, from `before` places before it, and around the end if need be. */
static tp_job *members_job(const tp_job *job, tp_settings *settings, tp_grouping grouping, int rank,
                           int before, int count, tp_error *error)
{
    g_autofree tp_gpu_address *members = g_new(tp_gpu_address, count);
    int first = first_rank_of(grouping, rank);
    int start = (rank - first) / grouping.stride + grouping.size - before;

    for (int i = 0; i < count; i++)
        members[i] = tp_job_gpu(job, first + (start + i) % grouping.size * grouping.stride);
    return tp_job_of_few(job->cluster, settings, members, count, error);
}

tp_job *tp_group_job(const tp_job *job, tp_settings *settings, tp_grouping grouping, int rank,
                     tp_error *error)
{
    return members_job(job, settings, grouping, rank, 0, grouping.size, error);
}

static const tp_algorithm *plain_algorithm(tp_collective collective)
{
    const tp_algorithm *algorithm = tp_algorithms;

    while (!(algorithm->collectives & 1U << collective))
        algorithm++;
    return algorithm;
}

const tp_cost *tp_plain_cost(const tp_job *job, tp_collective collective)
{
    return tp_cost_of(job, plain_algorithm(collective), collective);
}

/* Of the data, on each hop of a ring. */
static double hop_share(tp_collective collective, int ranks)
{
    return collective == TP_SENDRECV ? 1 : (ranks - 1.0) / ranks;
}

typedef struct {
    const tp_job *job;
    tp_settings *settings;
    tp_grouping grouping;
    tp_collective collective;
    tp_loads *own, *all; /* of one group, and of all */
    double slowest_alone;
    tp_crowd crowd;
} census;

static void weigh_link(census *taken, int link, double seconds)
{
    if (seconds > taken->crowd.seconds_per_byte * (1 + 1e-9)) {
        taken->crowd.seconds_per_byte = seconds;
        taken->crowd.link = link;
    }
}

/* A ring loads a node as would a shorter one that reaches just beyond the node's island. Returns the factor
 * that makes up for its length. */
static double load_group(census *taken, int rank)
{
    const tp_job *job = taken->job;
    tp_grouping grouping = taken->grouping;
    int reach = job->islands[tp_job_island_of(job, rank)].layout->size / grouping.stride + 1;
    int count = taken->collective == TP_ALLTOALL ? grouping.size : MIN(grouping.size, 2 * reach + 1);
    tp_error unused;
    g_autoptr(tp_job) group = members_job(job, taken->settings, grouping, rank, count / 2, count, &unused);

    tp_loads_clear(taken->own);
    if (!group)
        return 0;

    g_autofree bool *distinct = g_new0(bool, group->island_count);
    tp_schedule schedule;
    distinct[tp_job_island_of(group, tp_job_rank(group, tp_job_gpu(job, rank)))] = true;
    tp_algorithm_schedule(plain_algorithm(taken->collective), group, taken->collective, &schedule);
    g_autoptr(tp_traffic) traffic = tp_traffic_new(group, &schedule, 0, distinct);
    tp_traffic_load(traffic, 0, 1, taken->own);
    return hop_share(taken->collective, grouping.size) / hop_share(taken->collective, count);
}

static void count_node(census *taken, int node)
{
    const tp_job *job = taken->job;
    int first = job->first_rank[node];

    tp_loads_clear(taken->all);
    for (int rank = first; rank < first + tp_count_gpus(job->gpus[node]); rank++) {
        if (rank != first_rank_of(taken->grouping, rank) && rank - taken->grouping.stride >= first)
            continue; /* its group has been counted */

        double factor = load_group(taken, rank);
        for (guint i = 0; i < taken->own->touched->len; i++) {
            int link = tp_loads_link(taken->own, i);
            if (link < job->cluster->first_link[node] || link >= job->cluster->first_link[node + 1])
                continue;

            double amount = factor * taken->own->amounts[link];
            double capacity = tp_job_capacity(job, link);
            double alone = amount / capacity;
            tp_loads_add(taken->all, link, amount);
            weigh_link(taken, link, taken->all->amounts[link] / capacity);
            if (alone > taken->slowest_alone * (1 + 1e-9)) {
                taken->slowest_alone = alone;
                taken->crowd.slowest = rank;
            }
        }
    }
}

/* In the first island of each layout: each host that is unlike the one before it, and the last, where a block
 * may run on into the next island. */
static void count_nodes(census *taken)
{
    const tp_job *job = taken->job;
    g_autofree bool *seen = g_new0(bool, job->layouts->len);

    for (const tp_island *island = job->islands; island->layout; island++) {
        const tp_layout *layout = island->layout;
        for (int index = 0; !seen[layout->index] && index < layout->host_count; index++) {
            const tp_host *host = &layout->hosts[index];
            bool alike = index > 0 && host->graph == host[-1].graph && host->gpus == host[-1].gpus;
            if (host->gpus && (!alike || index + 1 == layout->host_count))
                count_node(taken, island->first_node + index);
        }
        seen[layout->index] = true;
    }
}

/* Traffic between two leaves that has yet to be routed. */
typedef struct {
    int from, to;
    double amount;
} bundle;

static void route_bundle(const census *taken, bundle *waiting, guint64 identity)
{
    if (waiting->amount > 0)
        tp_fabric_route(taken->job->cluster->fabric, waiting->from, waiting->to, identity,
                        TP_CHANNELS_PER_NIC * taken->settings->queue_pairs, waiting->amount, taken->all);
    waiting->amount = 0;
}

/* `amount` in all, shared among the source's ports. Unless flows are hashed, those with the same ends go as
 * one, and wait meanwhile by their port. */
static void send_along_rails(const census *taken, int source, int target, double amount, bundle *waiting)
{
    const tp_job *job = taken->job;
    const int *sources = job->leaves + job->islands[source].first_port;
    const int *targets = job->leaves + job->islands[target].first_port;
    int ports = (int)job->islands[source].layout->ports->len;
    int their_ports = (int)job->islands[target].layout->ports->len;
    bool hashed = job->cluster->fabric->hashed;
    double each = amount / ports;

    for (int port = 0; port < ports; port++) {
        int from = sources[port];
        int to = targets[their_ports == ports ? port : port * their_ports / ports];
        bundle *own = &waiting[port];
        if (from == to)
            continue;
        if (hashed || own->from != from || own->to != to)
            route_bundle(taken, own, (guint64)port << 48 | (guint64)source << 24 | target);
        *own = (bundle){from, to, own->amount + each};
    }
}

/* Each island sends to the one that is `distance` ranks on in its block: `amount` for each of its ranks, or
 * of the first `senders` of them. */
static void load_shift(const census *taken, int distance, int senders, double amount)
{
    const tp_job *job = taken->job;
    int block = taken->grouping.stride * taken->grouping.size;
    int most_ports = 0;
    int target = 0;

    for (guint i = 0; i < job->layouts->len; i++)
        most_ports = MAX(most_ports, (int)tp_job_layout(job, i)->ports->len);

    g_autofree bundle *waiting = g_new0(bundle, most_ports + 1);
    for (int source = 0; source < job->island_count; source++) {
        const tp_island *island = &job->islands[source];
        int last = island[1].first_rank - 1;
        int rank = last + distance - (last % block + distance >= block ? block : 0);

        target += rank >= job->islands[target + 1].first_rank;
        if (rank < job->islands[target].first_rank || rank >= job->islands[target + 1].first_rank)
            target = tp_job_island_of(job, rank);
        if (target != source)
            send_along_rails(taken, source, target, amount * MIN(senders, island->layout->size), waiting);
    }
    for (int port = 0; port < most_ports; port++)
        route_bundle(taken, &waiting[port], port);
}

static void weigh_cables(census *taken)
{
    const tp_job *job = taken->job;
    const tp_fabric *fabric = job->cluster->fabric;
    double usable = tp_usable_rate(&(tp_wire){.kind = TP_WIRE_NET, .rate = 1}, job->settings, job->network);

    for (guint i = 0; i < taken->all->touched->len; i++) {
        int link = tp_loads_link(taken->all, i);
        weigh_link(taken, link,
                   taken->all->amounts[link] / (fabric->rates[(link - fabric->first_link) / 2] * usable));
    }
}

static void count_fabric(census *taken)
{
    tp_grouping grouping = taken->grouping;
    int island = tp_job_layout(taken->job, 0)->size;
    int others = (grouping.stride * grouping.size - 1) / island;
    int samples = MIN(others, SAMPLED_DISTANCES);

    if (taken->collective != TP_ALLTOALL)
        load_shift(taken, grouping.stride, grouping.stride, hop_share(taken->collective, grouping.size));
    for (int i = 0; i < samples && taken->collective == TP_ALLTOALL; i++)
        load_shift(taken, island * (1 + (2 * i + 1) * others / (2 * samples)), island,
                   others / (others + 1.0) / samples);
    weigh_cables(taken);
}

/* What is known of a grouping in the nodes, or in the fabric. */
typedef struct {
    gint64 key;
    tp_crowd crowd;
    int size; /* of the groups that were counted */
} finished_count;

GHashTable *tp_crowds_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

/* Counts `stand_in`, unless that has been done, and scales its load to that of the grouping asked about.
 * A size of 0 is the most that the job holds. */
static tp_crowd count_once(GHashTable *counted, census taken, tp_grouping stand_in, bool in_fabric)
{
    int size = taken.grouping.size;
    gint64 key =
        (gint64)stand_in.stride << 36 | (gint64)stand_in.size << 8 | taken.collective << 1 | in_fabric;
    finished_count *known = g_hash_table_lookup(counted, &key);

    if (!known) {
        g_autoptr(tp_loads) own = in_fabric ? NULL : tp_loads_new(taken.job->cluster->link_count);
        g_autoptr(tp_loads) all = tp_loads_new(taken.job->cluster->link_count);

        taken.grouping = (tp_grouping){stand_in.stride,
                                       stand_in.size ? stand_in.size : taken.job->ranks / stand_in.stride};
        taken.own = own;
        taken.all = all;
        (in_fabric ? count_fabric : count_nodes)(&taken);
        known = g_new(finished_count, 1);
        *known = (finished_count){key, taken.crowd, taken.grouping.size};
        g_hash_table_add(counted, known);
    }

    tp_crowd crowd = known->crowd;
    crowd.seconds_per_byte *= hop_share(taken.collective, size) / hop_share(taken.collective, known->size);
    return crowd;
}

static bool has_equal_islands(const tp_job *job)
{
    for (guint i = 1; i < job->layouts->len; i++)
        if (tp_job_layout(job, i)->size != tp_job_layout(job, 0)->size)
            return false;
    return true;
}

/* Rings over whole islands load a node alike however long they are and however many islands they skip. Those
 * that skip none load the fabric alike, each as much as the next. */
tp_crowd tp_crowd_of(const tp_job *job, tp_settings *settings, GHashTable *counted, tp_grouping grouping,
                     tp_collective collective)
{
    census taken = {.job = job, .settings = settings, .grouping = grouping, .collective = collective};
    int block = grouping.stride * grouping.size;
    int island = tp_job_layout(job, 0)->size;
    bool equal = has_equal_islands(job);
    bool within_islands = job->island_count == 1 || (equal && island % block == 0);
    bool over_whole_islands = collective != TP_ALLTOALL && equal && !within_islands && block % island == 0;

    tp_grouping longest = {grouping.stride % island == 0 ? island : grouping.stride, 0};
    tp_crowd crowd = count_once(counted, taken, over_whole_islands ? longest : grouping, false);
    if (within_islands || job->cluster->fabric->leaf_count == 1)
        return crowd;

    int rings = over_whole_islands && grouping.stride <= island ? grouping.stride : 1;
    tp_crowd between =
        count_once(counted, taken, (tp_grouping){grouping.stride / rings, grouping.size * rings}, true);
    if (rings * between.seconds_per_byte > crowd.seconds_per_byte * (1 + 1e-9))
        crowd = (tp_crowd){crowd.slowest, between.link, rings * between.seconds_per_byte};
    return crowd;
}
