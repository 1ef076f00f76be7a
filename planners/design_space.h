/* The designs that a request leaves open: a kind of node, a network and a number of nodes. */
#pragma once

#include "planners/design.h"
#include "planners/llm_groups.h"
#include "planners/parts_order.h"
#include "topo/cluster.h"
#include "topo/fat_tree.h"
#include "topo/rails.h"

/* A network at any size. Without NICs there is none, and the rest is zero. */
typedef struct {
    int nics; /* in each node */
    int gbps; /* of each port, at the NICs and the switches */
    const tp_network *kind;
    const tp_product *switches; /* NULL for two nodes back to back */
    int ports;
    tp_wiring wiring;
    double ratio, core_ratio;
    bool plainest; /* of those that differ only in the last three */

    const tp_product *nic; /* NULL where it comes with the node */
    const tp_product *cable, *nic_optic, *switch_optic, *copper, *active_cable;
} tp_net;

/* A kind of node. */
typedef struct {
    const tp_product *server;
    const tp_product *card, *bridge; /* NULL where there are none to buy */
    const tp_gpu_model *gpu;
    int gpus;                    /* that work */
    bool bonded;                 /* its NICs are bonds, so that each link of its fabric is several cables */
    int domain_nodes;            /* that NVLink joins; at least 1 */
    int least_nodes, most_nodes; /* its counts are multiples of the first */
    GArray *nets;                /* tp_net */
} tp_build;

typedef struct {
    const tp_build *build;
    const tp_net *net;
    int nodes;
} tp_choice;

typedef enum { TP_NO_WORK, TP_DATA_PARALLEL, TP_LARGE_TRAINING, TP_SERVING } tp_work;

typedef struct {
    const tp_design_request *request;
    tp_work work;
    tp_market *market;
    tp_settings *settings;   /* of all its jobs, which thus share their rings */
    tp_cluster *given;       /* the inputs, with the edits to every node; NULL without any */
    bool fabric_only;        /* the nodes are given and counted, and so not bought */
    bool counted;            /* the request fixes the number of GPUs or nodes */
    GArray *builds;          /* tp_build */
    GPtrArray *unpriced;     /* const char *: the parts for want of whose price something is left out */
    guint unpriced_in_nodes; /* so many of those come first, and the networks' after them */
} tp_space;

enum { TP_MOST_DESIGNED_GPUS = 262144, TP_RACK_UNITS = 42, TP_SITE_GBPS = 25 };

/* design_space.c */

tp_space *tp_space_new(const tp_catalog *catalog, const tp_design_request *request, tp_error *error);
void tp_space_free(tp_space *space);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tp_space, tp_space_free)

/* design_build.c */

/* Gives it the counts that the request leaves open, and adds it if there are any. */
void tp_add_build(tp_space *space, tp_build build);

/* Whether the product can be bought; if not, it is noted among the unpriced. NULL can. */
bool tp_space_can_buy(tp_space *space, const tp_product *product);

static inline int tp_choice_gpus(const tp_choice *choice)
{
    return choice->nodes * choice->build->gpus;
}

static inline int tp_nic_ports(const tp_build *build)
{
    return build->bonded ? TP_BOND_PORTS : 1;
}

/* Nodes that serve side by side without a fabric, joined only by the site's own Ethernet. */
static inline bool tp_is_farm(const tp_choice *choice)
{
    return !choice->net->nics && choice->nodes > choice->build->domain_nodes;
}

/* design_servers.c and design_given.c: the builds of the catalog's servers, or that of the inputs' node */

bool tp_add_catalog_builds(tp_space *space, tp_error *error);
bool tp_add_given_build(tp_space *space, tp_error *error);

/* The inputs' node with its edits, alone and still to be settled. */
tp_facts *tp_given_node(const tp_space *space);

/* design_nets.c */

/* Fills the build's nets. */
bool tp_add_nets(tp_space *space, tp_build *build, tp_error *error);

/* design_shape.c */

/* The switches of a choice, with a NIC's ports and their cables counted as one. False when they cannot be
 * cabled, or when a plainer net comes to the same. */
bool tp_choice_shape(const tp_space *space, const tp_choice *choice, tp_tree_shape *shape);

/* The fabric as cluster XML states it. */
void tp_state_fabric(const tp_choice *choice, tp_fabric_facts *fabric);

/* design_bill.c */

void tp_choice_order(const tp_space *space, const tp_choice *choice, const tp_tree_shape *shape,
                     tp_order *order);
int tp_order_racks(const tp_space *space, const tp_choice *choice, const tp_order *order);

/* What a rack may draw. */
double tp_rack_watts(const tp_design_request *request);

/* design_cluster.c */

tp_cluster *tp_choice_cluster(const tp_space *space, const tp_choice *choice, tp_error *error);

/* The job that the request runs on such a cluster; NULL also for a cluster that is. */
tp_job *tp_space_job(const tp_space *space, const tp_cluster *cluster, tp_error *error);

/* design_speed.c */

/* How fast a design does the work; the speed is 0 where it cannot. */
typedef struct {
    double speed;
    double efficiency;
    double step_seconds;
    double allreduce;
    tp_llm_layout layout; /* this and the rest are a large model's */
    int batch;
    bool too_slow; /* for the request's token_seconds, even with a lone request */
} tp_performance;

/* What follows for any number of GPUs from one alone. */
typedef struct {
    double speed;                 /* that no GPU passes */
    double least_gpus, most_gpus; /* that can do the work, and that can be of use */
    double tokens_per_unit;       /* 0 where a sample has none */
    tp_cluster *node;
    tp_job *alone;
} tp_ceiling;

/* So many leave a large model's state an eighth of their memory. With fewer, more GPUs allow much better
 * layouts. */
static inline double tp_roomy_gpus(const tp_ceiling *ceiling)
{
    return 8 * ceiling->least_gpus;
}

/* No request is served sooner by more than these. */
static inline double tp_ample_gpus(const tp_ceiling *ceiling)
{
    return MAX(16, tp_roomy_gpus(ceiling));
}

/* Fails when the workload is at fault. The ceiling must be cleared even then. */
bool tp_build_ceiling(const tp_space *space, const tp_build *build, tp_ceiling *ceiling, tp_error *error);
void tp_ceiling_clear(tp_ceiling *ceiling);

/* A large model's workload with the layout and batch of this pace. */
tp_workload tp_paced_workload(const tp_workload *workload, const tp_performance *pace);

/* Fails when the job cannot run there at all. */
bool tp_choice_pace(const tp_space *space, const tp_choice *choice, const tp_workload *workload,
                    tp_performance *pace, tp_error *error);

/* The same on a job that is at hand, whose groups keep what is learnt of them. */
bool tp_large_model_pace(const tp_job *job, tp_groups *groups, const tp_workload *workload,
                         double token_seconds, tp_performance *pace, tp_error *error);
