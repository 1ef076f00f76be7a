/* One host as the inputs describe it: a tree of parts, and the NVLinks beside that tree.
 * Readers fill in what they see and leave the rest zero; topo/settle.c supplies what is missing. */
#pragma once

#include "topo/catalog.h"

enum { TP_MAX_NODE_GPUS = 64, TP_MAX_NODE_NICS = 256, TP_MAX_NODE_PARTS = 2048, TP_MAX_PCIE_DEPTH = 8 };

/* Sockets hold NUMA domains, which hold host bridges. Host bridges and switches hold the rest.
 * The ports of a card with several are NICs under a switch that stands for the card. */
typedef enum {
    TP_SOCKET,
    TP_NUMA,
    TP_HOST_BRIDGE,
    TP_PCIE_SWITCH,
    TP_GPU,
    TP_NIC,
    TP_PART_KINDS
} tp_part_kind;

/* What nvidia-smi prints for the PCIe path between two devices, nearest first. */
typedef enum { TP_PATH_PIX, TP_PATH_PXB, TP_PATH_PHB, TP_PATH_NODE, TP_PATH_SYS } tp_path;
extern const char *const tp_path_names[];

/* A GPU's links as it counts them itself, with no word of where they lead. */
typedef struct {
    /* Settling squares it with the bundles, after which only a fault's `down` is left. */
    bool known;
    int up, down;
} tp_nvlink_status;

typedef struct {
    tp_part_kind kind;
    int number; /* among the parts of its kind, from 0: the 3 of "gpu3" */
    int parent; /* an index into the machine's parts, always a lower one; -1 for a socket */

    /* NUMA domains. Two may share an id, where nvidia-smi prints SYS inside one NUMA node. */
    int numa_id; /* the operating system's, or -1 */
    char *cpus;  /* "0-31,64-95", or NULL */

    /* Switches, GPUs and NICs */
    tp_pcie pcie; /* the link to the parent */
    tp_origin pcie_origin;
    tp_pcie capable; /* what both ends of that link can do, where it has trained below that; else zero */
    tp_tristate acs; /* the port above it sends traffic for its neighbours up to the CPU */
    char *bus_id;
    char *name;            /* a GPU's product name as printed, known or not; a NIC's interface name */
    tp_tristate gpudirect; /* GPUDirect RDMA */

    /* GPUs */
    const tp_gpu_model *model;
    tp_origin model_origin;
    char *target;                    /* "sm90" or "gfx942": narrows the guess when the model is not known */
    int mig_slices;                  /* above 0 when the GPU is split by MIG */
    char *uuid;                      /* or NULL; a machine that stands for several nodes has none */
    int other_minor;                 /* 1 + the N of /dev/nvidiaN, where N is not its number; else 0 */
    guint64 p2p_allowed, p2p_denied; /* masks of the peers for which the driver was asked */
    tp_nvlink_status nvlink_status;

    /* NICs */
    double rate;
    tp_origin rate_origin;
    tp_tristate rdma; /* TP_NO for an interface that only TCP can use */
    int rail;         /* its place among the NICs of the compute fabric; -1 for any other (see rails.h) */
    bool idle;        /* it is to get no rail, whatever its place and rate */
    bool off;         /* unplugged or dead */
} tp_part;

typedef enum { TP_TO_GPU, TP_TO_NVSWITCH, TP_TO_CPU } tp_nvlink_end;

/* A bundle of NVLinks or xGMI links. One NVSwitch here stands for all the chips that join its GPUs. */
typedef struct {
    int gpu;
    tp_nvlink_end end;
    int peer;       /* a higher GPU number, or an NVSwitch number; 0 for the GPU's own CPU */
    int count;      /* links that work */
    int down;       /* links that are known to be there and do not work */
    bool one_sided; /* the two ends disagree: `down` links are reported by one end only */
} tp_nvlink;

/* A printed label that the tree cannot reproduce, because the matrix does not nest. */
typedef struct {
    int a, b; /* parts */
    tp_path path;
} tp_printed_path;

/* With P2P wherever the driver allows it; through host memory; and as the first, both ways at once. */
typedef enum { TP_COPY_DIRECT, TP_COPY_STAGED, TP_COPY_BOTH_WAYS } tp_copy_kind;
extern const char *const tp_copy_kind_names[];

enum { TP_HOST_MEMORY = -1 };

/* A measured copy from a GPU to another, or between a GPU and host memory. */
typedef struct {
    int gpu;
    int peer; /* a GPU number, or TP_HOST_MEMORY */
    tp_copy_kind kind;
    double rate; /* one way */
} tp_copy;

/* A wire (see graph.h) that the copies show to carry only a share of its rate. */
typedef struct {
    int from, to;
    double share;
} tp_shortfall;

typedef struct {
    char *name;                      /* of the node type; may be NULL */
    GArray *parts;                   /* tp_part */
    GArray *numbered[TP_PART_KINDS]; /* int: for each kind, number -> index into parts */
    GArray *nvlinks;                 /* tp_nvlink, by end, GPU and peer */
    GArray *printed_paths;           /* tp_printed_path */
    GArray *copies;                  /* tp_copy */
    GArray *shortfalls;              /* tp_shortfall: derived from the copies by settling */

    tp_origin layout_origin; /* TP_ASSUMED when no input shows the PCIe tree */
    bool virtualized;        /* an input shows a hypervisor */

    tp_origin nvlinks_origin; /* TP_UNKNOWN when the input leaves NVLinks out, as opposed to showing none */
    bool nvlinks_are_cells;   /* `nvlinks` holds NV# cells, which may mean a mesh or a switch */

    tp_origin sockets_origin; /* of the way NUMA domains are grouped into sockets */
    bool coherent;            /* the input shows GPU memory as a NUMA node: a clue to the CPU */
    const tp_cpu *cpu;
    tp_origin cpu_origin;
    tp_tristate p2p; /* over PCIe, at any distance; unstated leaves it to the GPU model and NCCL's rule */
    double socket_rate, memory_rate; /* set by edits; 0 for the CPU's own */
} tp_machine;

/* A machine is an atomic GRcBox, so that facts can share it. */
tp_machine *tp_machine_new(void);
tp_machine *tp_machine_new_like(const tp_machine *model); /* with none of its parts, links or copies */
tp_machine *tp_machine_copy(const tp_machine *machine);
void tp_machine_free(tp_machine *machine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tp_machine, tp_machine_free)

/* For a GHashTable: machines are equal when every fact about them is, but for the GPUs' UUIDs. */
gboolean tp_machine_equal(const tp_machine *a, const tp_machine *b);
guint tp_machine_hash(const tp_machine *machine);

/* Adds a part with the next number of its kind, and returns its index. Pointers to parts go stale. */
int tp_machine_add(tp_machine *machine, tp_part_kind kind, int parent);

/* The same for a part like `model`, which may be another machine's. */
int tp_machine_add_like(tp_machine *machine, const tp_part *model, int parent);

/* Gives the parts of one kind new numbers: `order` lists their indices, the new number 0 first. */
void tp_machine_renumber(tp_machine *machine, tp_part_kind kind, const int *order);

static inline int tp_machine_count(const tp_machine *machine, tp_part_kind kind)
{
    return (int)machine->numbered[kind]->len;
}

/* The index into parts of, say, GPU 3. */
static inline int tp_machine_index(const tp_machine *machine, tp_part_kind kind, int number)
{
    return g_array_index(machine->numbered[kind], int, number);
}

static inline tp_part *tp_machine_part(const tp_machine *machine, int index)
{
    return &g_array_index(machine->parts, tp_part, index);
}

static inline tp_part *tp_machine_gpu(const tp_machine *machine, int number)
{
    return tp_machine_part(machine, tp_machine_index(machine, TP_GPU, number));
}

static inline tp_part *tp_machine_nic(const tp_machine *machine, int number)
{
    return tp_machine_part(machine, tp_machine_index(machine, TP_NIC, number));
}

/* The N of a GPU's /dev/nvidiaN. */
static inline int tp_gpu_minor(const tp_part *gpu)
{
    return gpu->other_minor ? gpu->other_minor - 1 : gpu->number;
}

static inline void tp_set_gpu_minor(tp_part *gpu, int minor)
{
    gpu->other_minor = minor == gpu->number ? 0 : minor + 1;
}

/* The index into parts of a matrix's row: the GPUs, and then the NICs. */
static inline int tp_machine_device(const tp_machine *machine, int row)
{
    int gpus = tp_machine_count(machine, TP_GPU);

    return row < gpus ? tp_machine_index(machine, TP_GPU, row)
                      : tp_machine_index(machine, TP_NIC, row - gpus);
}

static inline tp_nvlink *tp_machine_bundle(const tp_machine *machine, guint index)
{
    return &g_array_index(machine->nvlinks, tp_nvlink, index);
}

/* The nearest part of that kind at or above `part`, or -1. */
int tp_machine_ancestor(const tp_machine *machine, int part, tp_part_kind kind);

/* The same as a part, for a kind that is sure to be there. */
static inline tp_part *tp_machine_enclosing(const tp_machine *machine, int part, tp_part_kind kind)
{
    return tp_machine_part(machine, tp_machine_ancestor(machine, part, kind));
}

/* The lowest part at or above both, or -1 when they are on different sockets. */
int tp_machine_common_ancestor(const tp_machine *machine, int a, int b);

/* The label between two different devices (indices into parts): as printed, or else from the tree. */
tp_path tp_machine_path(const tp_machine *machine, int a, int b);

/* Whether the driver offers two GPUs P2P over PCIe: as it said, or else as is usual for the models. */
bool tp_driver_allows_p2p(const tp_part *a, const tp_part *b);

/* Adds one that the machine lacks, in its place. Pointers to bundles and their indices go stale. */
tp_nvlink *tp_machine_add_nvlink(tp_machine *machine, tp_nvlink bundle);

/* The bundle from GPU number `gpu` to that end, or NULL; two GPUs may come in either order. */
tp_nvlink *tp_machine_nvlink(const tp_machine *machine, int gpu, tp_nvlink_end end, int peer);

/* The same, adding an empty bundle when there is none. */
tp_nvlink *tp_machine_ensure_nvlink(tp_machine *machine, int gpu, tp_nvlink_end end, int peer);

/* The GPU's bundle to an NVSwitch, or NULL. A GPU has at most one. */
tp_nvlink *tp_machine_switch_link(const tp_machine *machine, int gpu);

/* The # of the NV# cell between two GPU numbers, direct or through a switch; 0 when there is none. */
int tp_machine_nvlinks_between(const tp_machine *machine, int a, int b);
