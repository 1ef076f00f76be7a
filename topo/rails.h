/* Which NICs belong to the compute fabric. Inputs also list storage ports and virtual functions. */
#pragma once

#include "topo/facts.h"

/* How near a NIC is to a GPU, as NCCL ranks it: PHB and NODE are alike, and lower is nearer. */
tp_path tp_nic_distance(const tp_machine *machine, int gpu, int nic);

/* Among the NICs marked in `candidates`, leaves marked those that NCCL would use for these GPUs: each GPU's
 * nearest, unless other GPUs have theirs on their own PCIe switch or their own NUMA node and it has not. */
void tp_keep_nearest_nics(const tp_machine *machine, guint64 gpus, bool *candidates);

/* Numbers the compute NICs' rails from 0, and sets the others' to -1. */
void tp_assign_rails(tp_machine *machine);

int tp_rail_count(const tp_machine *machine);

/* The NICs (tp_part) that have a rail, in every kind of node. */
GPtrArray *tp_compute_nics(const tp_facts *facts);

/* A bond is taken to have this many ports. Its `rate` is theirs together. */
enum { TP_BOND_PORTS = 2 };

/* Whether a NIC of this name, which may be NULL, is a bond. */
bool tp_is_bond(const char *name);

/* The slug of the only network that a NIC of this name can be on; or NULL, as for a name that is NULL. */
const char *tp_network_by_name(const char *name);

/* The rate of one of the NIC's ports, which is all that its driver tells NCCL. */
double tp_port_rate(const tp_part *nic);

/* The rate of the NIC whose driver reports `port_rate`. */
double tp_rate_of_ports(const tp_part *nic, double port_rate);
