/* A job: some GPUs of a cluster, in the islands that NCCL counts as nodes. */
#pragma once

#include "collectives/architecture.h"
#include "collectives/collective.h"
#include "collectives/layout.h"
#include "collectives/survey.h"
#include "topo/cluster.h"

typedef struct {
    const tp_layout *layout;
    int first_node;
    int first_rank;
    int first_port; /* where its ports start in the job's `leaves` */
} tp_island;

struct tp_job {
    const tp_cluster *cluster;
    tp_settings *settings;
    const tp_network *network;
    const tp_gpu_model *oldest;
    const tp_architecture *architecture; /* of that model */
    guint64 *gpus;                       /* by node: those that take part */
    int *first_rank;                     /* by node, for those that do */
    int ranks;
    int nodes;
    int island_count;
    int rack_crossings; /* hops of a ring inside islands that change racks, and so pass a second NVSwitch */
    tp_island *islands; /* and one more, without a layout, to mark the end */
    GPtrArray *layouts;
    int *leaves;   /* the switch of each port of each island */
    GArray *rails; /* double: 0, each point of the data where some island changes its port, and 1 */
    tp_survey survey;
    GHashTable *costs; /* see cost.c */
    bool skips_fabric; /* its exchanges load the nodes' links alone, which gives a quick bound */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(tp_job, tp_job_free)

/* The cluster's network, or TCP when RDMA is disabled or these GPUs, a mask for each node, must loop without
 * a NIC. */
const tp_network *tp_network_in_use(const tp_cluster *cluster, const tp_settings *settings,
                                    const guint64 *gpus);

/* Whether a GPU of such a node may use NVLink to the other nodes of its domain. */
bool tp_reaches_domain(const tp_cluster *cluster, const tp_settings *settings, const tp_graph *graph,
                       int gpu);

/* A mask for each node, of the GPUs in a list such as "0,1,4-7"; of all, for NULL. */
guint64 *tp_offered_gpus(const tp_cluster *cluster, const char *devices, tp_error *error);

/* Takes `gpus`, a mask for each node, not all empty. */
tp_job *tp_job_of(const tp_cluster *cluster, tp_settings *settings, guint64 *gpus, tp_error *error);

/* The same with the ranks in another order: nodes come by their `turns`, the lowest first, except that those
 * of an island stay together. The jobs that the next two derive from it are in node order again. */
tp_job *tp_job_in_turns(const tp_cluster *cluster, tp_settings *settings, guint64 *gpus, const int *turns,
                        tp_error *error);

/* As tp_job_of for a list of GPUs, without a pass over all the cluster's nodes. */
tp_job *tp_job_of_few(const tp_cluster *cluster, tp_settings *settings, const tp_gpu_address *members,
                      int count, tp_error *error);

/* The same GPUs under these settings, on a cluster with the same nodes. */
tp_job *tp_job_moved(const tp_job *job, const tp_cluster *cluster, tp_settings *settings, tp_error *error);

/* The job under settings that differ only in their algorithms, protocols or limit on channels, which change
 * no layout and no cost. It borrows both arguments, and is not to be freed. */
static inline tp_job tp_job_retuned(const tp_job *job, tp_settings *settings)
{
    tp_job retuned = *job;

    retuned.settings = settings;
    return retuned;
}

/* The job's first `ranks` ranks. */
tp_job *tp_job_prefix(const tp_job *job, int ranks, tp_error *error);

static inline const tp_layout *tp_job_layout(const tp_job *job, guint index)
{
    return job->layouts->pdata[index];
}

static inline const tp_gpu_model *tp_job_first_model(const tp_job *job)
{
    return tp_layout_gpu(tp_job_layout(job, 0), 0)->model;
}

static inline int tp_job_leaf(const tp_job *job, int island, int port)
{
    return job->leaves[job->islands[island].first_port + port];
}

/* The cluster's number for link 0 of the island. */
static inline int tp_job_first_link(const tp_job *job, int island)
{
    return job->cluster->first_link[job->islands[island].first_node];
}

int tp_job_island_of(const tp_job *job, int rank);
tp_gpu_address tp_job_gpu(const tp_job *job, int rank);

/* For a GPU that is in the job. */
int tp_job_rank(const tp_job *job, tp_gpu_address address);

/* What a collective can get of one of the cluster's links. */
double tp_job_capacity(const tp_job *job, int link);

/* Adds those of tp_job_assumptions to a list from tp_assumptions_new. */
void tp_add_job_assumptions(GArray *assumptions, const tp_job *job);

/* The same for what tp_collective_assumptions has besides. */
void tp_add_collective_assumptions(GArray *assumptions, const tp_job *job, tp_collective collective);

/* Sorts points of the data (doubles, at least one), and drops repeats. */
void tp_sort_cuts(GArray *cuts);
