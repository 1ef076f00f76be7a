/* A finding is an experiment: a suspicion, a repair, and the prediction after it.
 * A new one is a function below, and a row of a table in findings.c. */
#pragma once

#include "planners/training.h"

/* A repair that gains less is not worth a sentence. */
#define TP_LEAST_GAIN 1.05

#define TP_DRIVER_FIX "Look for Xid and NVRM errors in dmesg. Reload the driver, or power-cycle the node."

#define TP_P2P_STALL_FIX                                                                                     \
    "Turn ACS off in the BIOS or with setpci, and the IOMMU off or to pass-through (iommu=pt). A virtual "   \
    "machine needs ACS, so have its host turn on ATS. Then leave P2P on."

#define TP_BOND_FIX                                                                                          \
    "Give NCCL the ports unbonded: it uses them all by itself. If the bond must stay, set "                  \
    "NCCL_IB_QPS_PER_CONNECTION to 2 or more."

/* Bus bandwidth at TP_PEAK_BYTES, as NCCL would run it; 0 when the job cannot. */
double tp_peak_bandwidth(const tp_job *job, tp_collective collective);

/* Fills an empty array with the job's findings (tp_finding), by gain and with the notes last. */
void tp_add_findings(GArray *findings, const tp_job *job, const tp_training *training);

/* Takes the texts. */
void tp_add_finding(GArray *findings, const char *id, tp_severity severity, double gain, char *message,
                    char *fix);
void tp_finding_clear(tp_finding *finding);

/* A limit whose repair gains too little is dropped. Faults and notes are always kept. */
typedef struct {
    const char *id;
    tp_severity severity;
    char *message;
    char *fix;
    double least_gain; /* for a limit to be kept, where that is more than usual */
    bool try_alltoall; /* it may hold back AllToAll even where All-Reduce is unharmed */
    bool unrepaired;   /* there is nothing to predict again */
} tp_suspicion;

/* Fills in a suspicion, with a printf-style message, and returns true. */
bool tp_suspect(tp_suspicion *suspicion, const char *id, tp_severity severity, const char *fix,
                const char *format, ...) G_GNUC_PRINTF(5, 6);

void tp_suspicion_clear(tp_suspicion *suspicion);

/* " Slow links in all: 3.", for a message that names only the worst; empty for one. */
tp_amount tp_in_all(const char *what, int count);

/* The faults (tp_suspicion) of the job's nodes, without the experiments. */
GArray *tp_node_faults(const tp_job *job);

/* What a check of one kind of node is given. It repairs `machine`, which is a copy. */
typedef struct {
    const tp_job *job;
    const tp_layout *layout; /* one in which the machine takes part */
    tp_machine *machine;
    guint64 gpus; /* in the job */
    int node;     /* one that has the machine */
} tp_node_case;

/* What a check of the whole system is given. It repairs any of the copies. */
typedef struct {
    const tp_job *job;
    tp_facts *facts;
    tp_settings *settings;
    guint64 *gpus; /* by node */
} tp_system_case;

/* findings_nvlink.c */
bool tp_check_nvlink_health(const tp_node_case *node, tp_suspicion *suspicion);
bool tp_check_nvlink_reach(const tp_node_case *node, tp_suspicion *suspicion);
bool tp_check_mig(const tp_node_case *node, tp_suspicion *suspicion);

/* findings_host.c */
bool tp_check_slot_health(const tp_node_case *node, tp_suspicion *suspicion);
bool tp_check_slots(const tp_node_case *node, tp_suspicion *suspicion);
bool tp_check_p2p(const tp_node_case *node, tp_suspicion *suspicion);
bool tp_check_sockets(const tp_node_case *node, tp_suspicion *suspicion);
bool tp_check_uplinks(const tp_node_case *node, tp_suspicion *suspicion);
bool tp_check_subset(const tp_system_case *system, tp_suspicion *suspicion);
bool tp_check_settings(const tp_system_case *system, tp_suspicion *suspicion);

/* findings_evidence.c */
bool tp_check_acs(const tp_node_case *node, tp_suspicion *suspicion);
bool tp_check_nvlink_p2p(const tp_node_case *node, tp_suspicion *suspicion);
bool tp_check_copies(const tp_node_case *node, tp_suspicion *suspicion);
bool tp_check_hidden_topology(const tp_node_case *node, tp_suspicion *suspicion);

/* findings_network.c */
bool tp_check_nic_health(const tp_node_case *node, tp_suspicion *suspicion);
bool tp_check_nic_distance(const tp_node_case *node, tp_suspicion *suspicion);
bool tp_check_gpudirect(const tp_node_case *node, tp_suspicion *suspicion);
bool tp_check_nic_count(const tp_node_case *node, tp_suspicion *suspicion);
bool tp_check_bonds(const tp_node_case *node, tp_suspicion *suspicion);

/* findings_fabric.c */
bool tp_check_cables(const tp_system_case *system, tp_suspicion *suspicion);
bool tp_check_rdma(const tp_system_case *system, tp_suspicion *suspicion);
bool tp_check_shortcuts(const tp_system_case *system, tp_suspicion *suspicion);
bool tp_check_oversubscription(const tp_system_case *system, tp_suspicion *suspicion);
bool tp_check_ecmp(const tp_system_case *system, tp_suspicion *suspicion);
bool tp_check_node_order(const tp_system_case *system, tp_suspicion *suspicion);
bool tp_check_domains(const tp_system_case *system, tp_suspicion *suspicion);

/* findings_notes.c */
void tp_add_job_notes(GArray *findings, const tp_job *job, const tp_training *training);

/* How to make a job take these GPUs of a node. */
char *tp_selection_fix(guint64 gpus);
