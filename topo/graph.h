/* One machine as wires. Each wire is two directed links, so that a shared uplink is shared by being one. */
#pragma once

#include "topo/machine.h"

typedef enum {
    TP_WIRE_PCIE,
    TP_WIRE_C2C, /* from a GPU straight to its CPU: NVLink-C2C, or NVLink on POWER */
    TP_WIRE_NVLINK,
    TP_WIRE_SOCKET,
    TP_WIRE_MEMORY,
    TP_WIRE_NET,
} tp_wire_kind;
extern const char *const tp_wire_kind_names[];

/* A vertex is a part's index, or one of these. */
enum { TP_MEMORY_VERTEX = -1, TP_NETWORK_VERTEX = -2, TP_FIRST_NVSWITCH_VERTEX = -3 /* and downwards */ };

typedef struct {
    tp_wire_kind kind;
    int from, to;                   /* `from` is always a part */
    double rate;                    /* each way; 0 for a NIC whose rate is unknown */
    double efficiency;              /* that of a TP_WIRE_NET is the network's, and is not in here */
    bool bonded;                    /* a TP_WIRE_NET of several ports (see rails.h) */
    const tp_pcie_generation *pcie; /* of a TP_WIRE_PCIE */
} tp_wire;

/* Link 2w runs along wire w from `from` to `to`, and link 2w + 1 runs back. */
static inline int tp_link_along(int wire)
{
    return 2 * wire;
}

static inline int tp_link_against(int wire)
{
    return 2 * wire + 1;
}

static inline int tp_link_reversed(int link)
{
    return link ^ 1;
}

/* The tables give a wire's index, or -1 where there is none. */
typedef struct {
    const tp_machine *machine;
    int gpus, sockets;
    GArray *wires;
    int *uplink;      /* by part: its PCIe link; for a socket, its memory */
    int *socket;      /* by part: the part that is its socket */
    int *net;         /* by NIC */
    int *to_cpu;      /* by GPU */
    int *to_nvswitch; /* by GPU */
    int *to_gpu;      /* by GPU and GPU */
    int *to_socket;   /* by socket and socket */
    guint64 *linked;  /* by GPU: those that it has a wire to */
} tp_graph;

/* The machine must be settled, and must outlive the graph. */
tp_graph *tp_graph_new(const tp_catalog *catalog, const tp_machine *machine);
void tp_graph_free(tp_graph *graph);

static inline const tp_wire *tp_graph_wire(const tp_graph *graph, int wire)
{
    return &g_array_index(graph->wires, tp_wire, wire);
}

static inline int tp_graph_link_count(const tp_graph *graph)
{
    return 2 * (int)graph->wires->len;
}

/* Up to two links for each level of the tree on either side, and the socket link. */
enum { TP_LONGEST_HOST_PATH = 2 * (TP_MAX_PCIE_DEPTH + 2) + 1 };

/* Whether ACS sends traffic between two parts of one PCIe switch up to the CPU and back. */
bool tp_acs_redirects(const tp_machine *machine, int a, int b);

/* Writes the links from one part to another through PCIe and the CPUs, and returns their count. */
int tp_graph_host_path(const tp_graph *graph, int from, int to, int *links);

/* The same from a device to a part that is a socket. */
int tp_graph_socket_path(const tp_graph *graph, int device, int socket, int *links);

/* "gpu3", "switch0", "cpu1" */
char *tp_part_label(const tp_part *part);

/* The wire's address within its node, as in "gpu1:pcie" or "gpu2-gpu3:nvlink". */
char *tp_wire_address(const tp_graph *graph, int wire);

/* What the wire is, in words: "the PCIe 3 x16 uplink that GPUs 0-3 share". */
char *tp_wire_description(const tp_graph *graph, int wire);

/* The GPUs at or below a part. */
guint64 tp_gpus_below(const tp_machine *machine, int part);
