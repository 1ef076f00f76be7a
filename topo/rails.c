#include "topo/rails.h"

#include "topo/nvlinks.h"

#include <string.h>

/* No card has more ports, and no known server more NICs for one GPU; any further are virtual functions. */
enum { MOST_PORTS = 4 };

bool tp_is_bond(const char *name)
{
    return name && strstr(name, "_bond_");
}

/* The mlx5 driver bonds only Ethernet ports (RoCE LAG). */
const char *tp_network_by_name(const char *name)
{
    static const char *const starts[][2] = {
        {"rdmap", "efa"}, {"efa", "efa"}, {"cxi", "slingshot"}, {"roce", "roce"}, {"bnxt_re", "roce"}};

    for (size_t i = 0; name && i < G_N_ELEMENTS(starts); i++)
        if (g_str_has_prefix(name, starts[i][0]))
            return starts[i][1];
    return tp_is_bond(name) ? "roce" : NULL;
}

double tp_port_rate(const tp_part *nic)
{
    return tp_is_bond(nic->name) ? nic->rate / TP_BOND_PORTS : nic->rate;
}

double tp_rate_of_ports(const tp_part *nic, double port_rate)
{
    return tp_is_bond(nic->name) ? port_rate * TP_BOND_PORTS : port_rate;
}

tp_path tp_nic_distance(const tp_machine *machine, int gpu, int nic)
{
    tp_path path = tp_machine_path(machine, tp_machine_index(machine, TP_GPU, gpu),
                                   tp_machine_index(machine, TP_NIC, nic));

    return path == TP_PATH_NODE ? TP_PATH_PHB : path;
}

void tp_keep_nearest_nics(const tp_machine *machine, guint64 gpus, bool *candidates)
{
    int nics = tp_machine_count(machine, TP_NIC);
    guint8 distances[TP_MAX_NODE_GPUS][TP_MAX_NODE_NICS];
    tp_path nearest[TP_MAX_NODE_GPUS];
    tp_path reach = TP_PATH_SYS;

    for (guint64 rest = gpus; rest; rest &= rest - 1) {
        int gpu = tp_lowest_gpu(rest);
        nearest[gpu] = TP_PATH_SYS;
        for (int nic = 0; nic < nics; nic++) {
            if (!candidates[nic])
                continue;

            tp_path distance = tp_nic_distance(machine, gpu, nic);
            nearest[gpu] = MIN(nearest[gpu], distance);
            distances[gpu][nic] = (guint8)distance;
        }
        reach = MIN(reach, MAX(nearest[gpu], TP_PATH_PXB));
    }

    for (int nic = 0; nic < nics; nic++) {
        bool wanted = false;
        for (guint64 rest = gpus; rest && candidates[nic] && !wanted; rest &= rest - 1) {
            int gpu = tp_lowest_gpu(rest);
            wanted = nearest[gpu] <= reach && distances[gpu][nic] == nearest[gpu];
        }
        candidates[nic] = wanted;
    }
}

/* NCCL uses sockets only when it finds no RDMA device. */
static void mark_rdma_nics(const tp_machine *machine, bool *compute)
{
    int nics = tp_machine_count(machine, TP_NIC);
    bool any = false;

    for (int nic = 0; nic < nics; nic++) {
        compute[nic] = !tp_machine_nic(machine, nic)->idle;
        any |= compute[nic] && tp_machine_nic(machine, nic)->rdma != TP_NO;
    }
    for (int nic = 0; any && nic < nics; nic++)
        compute[nic] &= tp_machine_nic(machine, nic)->rdma != TP_NO;
}

static void drop_slow_nics(const tp_machine *machine, bool *compute)
{
    int nics = tp_machine_count(machine, TP_NIC);
    double fastest = 0;

    for (int nic = 0; nic < nics; nic++)
        if (compute[nic])
            fastest = MAX(fastest, tp_port_rate(tp_machine_nic(machine, nic)));

    /* A slow NIC is for storage, unless it is all that some GPU has beside it. */
    for (int nic = 0; nic < nics; nic++) {
        if (!compute[nic] || tp_port_rate(tp_machine_nic(machine, nic)) > fastest / 2 || fastest == 0)
            continue;
        bool needed = false;
        for (int gpu = 0; gpu < tp_machine_count(machine, TP_GPU); gpu++) {
            bool has_fast = false;
            for (int other = 0; other < nics; other++)
                has_fast |= compute[other] && tp_port_rate(tp_machine_nic(machine, other)) > fastest / 2 &&
                            tp_nic_distance(machine, gpu, other) <= TP_PATH_PXB;
            needed |= !has_fast && tp_nic_distance(machine, gpu, nic) <= TP_PATH_PXB;
        }
        compute[nic] = needed;
    }
}

static int children_of(const tp_machine *machine, int parent, tp_part_kind kind)
{
    int count = 0;

    for (int number = 0; number < tp_machine_count(machine, kind); number++)
        count += tp_machine_part(machine, tp_machine_index(machine, kind, number))->parent == parent;
    return count;
}

/* A crowd of NICs under one switch is one card's virtual functions, unless their rates were stated. */
static void drop_virtual_functions(const tp_machine *machine, bool *compute)
{
    g_autofree int *kept = g_new0(int, machine->parts->len);

    for (int nic = 0; nic < tp_machine_count(machine, TP_NIC); nic++) {
        const tp_part *part = tp_machine_nic(machine, nic);
        if (!compute[nic] || tp_machine_part(machine, part->parent)->kind != TP_PCIE_SWITCH ||
            part->rate_origin >= TP_READ)
            continue;
        int gpus = MAX(1, children_of(machine, part->parent, TP_GPU));
        if (children_of(machine, part->parent, TP_NIC) > MOST_PORTS * gpus)
            compute[nic] = kept[part->parent]++ < gpus;
    }
}

/* A lone bond among several plain NICs is the host's way to its users and storage. */
static void drop_front_end_bond(const tp_machine *machine, bool *compute)
{
    int plain = 0;
    int bonds = 0;
    int bond = 0;

    for (int nic = 0; nic < tp_machine_count(machine, TP_NIC); nic++) {
        bool bonded = compute[nic] && tp_is_bond(tp_machine_nic(machine, nic)->name);
        plain += compute[nic] && !bonded;
        bonds += bonded;
        bond = bonded ? nic : bond;
    }
    if (bonds == 1 && plain > 1)
        compute[bond] = false;
}

void tp_assign_rails(tp_machine *machine)
{
    bool compute[TP_MAX_NODE_NICS];

    mark_rdma_nics(machine, compute);
    tp_keep_nearest_nics(machine, tp_first_gpus(tp_machine_count(machine, TP_GPU)), compute);
    drop_slow_nics(machine, compute);
    drop_virtual_functions(machine, compute);
    drop_front_end_bond(machine, compute);

    int rails = 0;
    for (int nic = 0; nic < tp_machine_count(machine, TP_NIC); nic++)
        tp_machine_nic(machine, nic)->rail = compute[nic] ? rails++ : -1;
}

int tp_rail_count(const tp_machine *machine)
{
    int rails = 0;

    for (int nic = 0; nic < tp_machine_count(machine, TP_NIC); nic++)
        rails = MAX(rails, tp_machine_nic(machine, nic)->rail + 1);
    return rails;
}

GPtrArray *tp_compute_nics(const tp_facts *facts)
{
    GPtrArray *nics = g_ptr_array_new();

    for (guint i = 0; i < facts->machines->len; i++) {
        const tp_machine *machine = facts->machines->pdata[i];
        for (int number = 0; number < tp_machine_count(machine, TP_NIC); number++)
            if (tp_machine_nic(machine, number)->rail >= 0)
                g_ptr_array_add(nics, tp_machine_nic(machine, number));
    }
    return nics;
}
