#include "topo/graph.h"

#include "topo/nvlinks.h"
#include "topo/rails.h"

#include <string.h>

const char *const tp_wire_kind_names[] = {"pcie", "c2c", "nvlink", "socket", "memory", "net"};

/* No measurement covers NVLink-C2C; this is about what NVLink gets. */
static const double c2c_efficiency = 0.8;

static int *new_table(int size)
{
    return memset(g_new(int, size + 1), -1, (size + 1) * sizeof(int));
}

static int add_wire(tp_graph *graph, tp_wire wire)
{
    g_array_append_val(graph->wires, wire);
    return (int)graph->wires->len - 1;
}

static void add_pcie(tp_graph *graph, const tp_catalog *catalog)
{
    const tp_machine *machine = graph->machine;

    for (int index = 0; index < (int)machine->parts->len; index++) {
        const tp_part *part = tp_machine_part(machine, index);
        if (part->kind < TP_PCIE_SWITCH)
            continue;

        const tp_pcie_generation *pcie = tp_catalog_pcie(catalog, part->pcie.generation);
        double rate = pcie->lane_rate * part->pcie.lanes;
        graph->uplink[index] = add_wire(
            graph, (tp_wire){TP_WIRE_PCIE, index, part->parent, rate, pcie->efficiency, .pcie = pcie});

        if (part->kind == TP_NIC && !part->off)
            graph->net[part->number] =
                add_wire(graph, (tp_wire){TP_WIRE_NET, index, TP_NETWORK_VERTEX, part->rate, 1,
                                          .bonded = tp_is_bond(part->name)});
        if (part->kind == TP_GPU && part->model->c2c_rate > 0) {
            int socket = tp_machine_ancestor(machine, index, TP_SOCKET);
            graph->to_cpu[part->number] =
                add_wire(graph, (tp_wire){TP_WIRE_C2C, index, socket, part->model->c2c_rate,
                                          .efficiency = c2c_efficiency});
        }
    }
}

/* The host is as new as its newest PCIe link. */
static int host_generation(const tp_machine *machine)
{
    int newest = TP_OLDEST_HOST;

    for (guint index = 0; index < machine->parts->len; index++)
        newest = MAX(newest, tp_machine_part(machine, (int)index)->pcie.generation);
    return newest - TP_OLDEST_HOST;
}

static void add_sockets(tp_graph *graph)
{
    const tp_machine *machine = graph->machine;
    const tp_cpu *cpu = machine->cpu;
    int generation = host_generation(machine);
    double socket_rate = machine->socket_rate > 0 ? machine->socket_rate : cpu->socket_rate[generation];
    /* Staged data is written once and read once, so each direction has half the memory's rate. */
    double memory_rate = machine->memory_rate > 0 ? machine->memory_rate : cpu->memory_rate[generation] / 2;

    for (int a = 0; a < graph->sockets; a++) {
        int socket = tp_machine_index(machine, TP_SOCKET, a);
        graph->uplink[socket] = add_wire(graph, (tp_wire){TP_WIRE_MEMORY, socket, TP_MEMORY_VERTEX,
                                                          memory_rate, .efficiency = cpu->memory_efficiency});

        for (int b = a + 1; b < graph->sockets; b++) {
            int other = tp_machine_index(machine, TP_SOCKET, b);
            int wire = add_wire(graph, (tp_wire){TP_WIRE_SOCKET, socket, other, socket_rate,
                                                 .efficiency = cpu->socket_efficiency});
            graph->to_socket[a * graph->sockets + b] = graph->to_socket[b * graph->sockets + a] = wire;
        }
    }
}

static void add_nvlink(tp_graph *graph, const tp_nvlink *bundle)
{
    const tp_machine *machine = graph->machine;
    const tp_part *gpu = tp_machine_gpu(machine, bundle->gpu);
    bool sliced =
        gpu->mig_slices || (bundle->end == TP_TO_GPU && tp_machine_gpu(machine, bundle->peer)->mig_slices);
    if (bundle->count == 0 || sliced || tp_driver_shuns(machine, bundle))
        return;

    const tp_link_type *type = gpu->model->link;
    int from = tp_machine_index(machine, TP_GPU, bundle->gpu);
    tp_wire wire = {TP_WIRE_NVLINK, from, 0, bundle->count * type->rate, .efficiency = type->efficiency};

    switch (bundle->end) {
    case TP_TO_GPU:
        wire.to = tp_machine_index(machine, TP_GPU, bundle->peer);
        graph->to_gpu[bundle->gpu * graph->gpus + bundle->peer] = (int)graph->wires->len;
        graph->to_gpu[bundle->peer * graph->gpus + bundle->gpu] = (int)graph->wires->len;
        graph->linked[bundle->gpu] |= tp_gpu_bit(bundle->peer);
        graph->linked[bundle->peer] |= tp_gpu_bit(bundle->gpu);
        break;
    case TP_TO_NVSWITCH:
        wire.to = TP_FIRST_NVSWITCH_VERTEX - bundle->peer;
        graph->to_nvswitch[bundle->gpu] = (int)graph->wires->len;
        break;
    case TP_TO_CPU:
        wire.kind = TP_WIRE_C2C;
        wire.to = tp_machine_ancestor(machine, from, TP_SOCKET);
        graph->to_cpu[bundle->gpu] = (int)graph->wires->len;
        break;
    }
    add_wire(graph, wire);
}

static void apply_shortfall(tp_graph *graph, const tp_shortfall *shortfall)
{
    for (guint i = 0; i < graph->wires->len; i++) {
        tp_wire *wire = &g_array_index(graph->wires, tp_wire, i);
        if (wire->from == shortfall->from && wire->to == shortfall->to)
            wire->rate *= shortfall->share;
    }
}

tp_graph *tp_graph_new(const tp_catalog *catalog, const tp_machine *machine)
{
    tp_graph *graph = g_new(tp_graph, 1);

    graph->machine = machine;
    graph->gpus = tp_machine_count(machine, TP_GPU);
    graph->sockets = tp_machine_count(machine, TP_SOCKET);
    graph->wires = g_array_new(false, false, sizeof(tp_wire));
    graph->uplink = new_table((int)machine->parts->len);
    graph->socket = new_table((int)machine->parts->len);
    graph->net = new_table(tp_machine_count(machine, TP_NIC));
    graph->to_cpu = new_table(graph->gpus);
    graph->to_nvswitch = new_table(graph->gpus);
    graph->to_gpu = new_table(graph->gpus * graph->gpus);
    graph->to_socket = new_table(graph->sockets * graph->sockets);
    graph->linked = g_new0(guint64, graph->gpus);

    for (int part = 0; part < (int)machine->parts->len; part++)
        graph->socket[part] = tp_machine_ancestor(machine, part, TP_SOCKET);
    for (guint i = 0; i < machine->nvlinks->len; i++)
        add_nvlink(graph, tp_machine_bundle(machine, i));
    add_pcie(graph, catalog);
    add_sockets(graph);
    for (guint i = 0; i < machine->shortfalls->len; i++)
        apply_shortfall(graph, &g_array_index(machine->shortfalls, tp_shortfall, i));
    return graph;
}

void tp_graph_free(tp_graph *graph)
{
    g_array_unref(graph->wires);
    g_free(graph->uplink);
    g_free(graph->socket);
    g_free(graph->net);
    g_free(graph->to_cpu);
    g_free(graph->to_nvswitch);
    g_free(graph->to_gpu);
    g_free(graph->to_socket);
    g_free(graph->linked);
    g_free(graph);
}

/* The links from a part up to `top`, which is a switch above it, or else up to its CPU. */
static inline int climb(const tp_graph *graph, int index, int top, int *links)
{
    const tp_part *part = tp_machine_part(graph->machine, index);
    bool to_cpu = top < 0 || tp_machine_part(graph->machine, top)->kind != TP_PCIE_SWITCH;
    int count = 0;

    if (to_cpu && part->kind == TP_GPU && graph->to_cpu[part->number] >= 0) {
        *links = tp_link_along(graph->to_cpu[part->number]);
        return 1;
    }
    while (index != top && part->kind >= TP_PCIE_SWITCH) {
        links[count++] = tp_link_along(graph->uplink[index]);
        index = part->parent;
        part = tp_machine_part(graph->machine, index);
    }
    return count;
}

/* Whether the switch's port on the way to `device` redirects. Between a NIC and a GPU, the NIC alone asks. */
static bool port_redirects(const tp_machine *machine, int top, int device, int peer)
{
    const tp_part *part = tp_machine_part(machine, device);
    if (device == top || (part->kind == TP_GPU && tp_machine_part(machine, peer)->kind == TP_NIC))
        return false;

    while (part->parent != top)
        part = tp_machine_part(machine, part->parent);
    return part->acs == TP_YES;
}

/* `top` is the two parts' common ancestor. */
static bool redirects(const tp_machine *machine, int top, int a, int b)
{
    return top >= 0 && tp_machine_part(machine, top)->kind == TP_PCIE_SWITCH &&
           (port_redirects(machine, top, a, b) || port_redirects(machine, top, b, a));
}

bool tp_acs_redirects(const tp_machine *machine, int a, int b)
{
    return redirects(machine, tp_machine_common_ancestor(machine, a, b), a, b);
}

int tp_graph_socket_path(const tp_graph *graph, int device, int socket, int *links)
{
    int count = climb(graph, device, -1, links);

    if (graph->socket[device] != socket) {
        int a = tp_machine_part(graph->machine, graph->socket[device])->number;
        int b = tp_machine_part(graph->machine, socket)->number;
        int wire = graph->to_socket[a * graph->sockets + b];
        links[count++] = a < b ? tp_link_along(wire) : tp_link_against(wire);
    }
    return count;
}

int tp_graph_host_path(const tp_graph *graph, int from, int to, int *links)
{
    const tp_machine *machine = graph->machine;
    int top = graph->socket[from] == graph->socket[to] ? tp_machine_common_ancestor(machine, from, to) : -1;

    if (redirects(machine, top, from, to))
        top = tp_machine_ancestor(machine, from, TP_HOST_BRIDGE);

    int count = top < 0 ? tp_graph_socket_path(graph, from, graph->socket[to], links)
                        : climb(graph, from, top, links);
    int descent[TP_LONGEST_HOST_PATH];
    for (int step = climb(graph, to, top, descent); step-- > 0;)
        links[count++] = tp_link_reversed(descent[step]);
    return count;
}

guint64 tp_gpus_below(const tp_machine *machine, int part)
{
    guint64 gpus = 0;

    for (int gpu = 0; gpu < tp_machine_count(machine, TP_GPU); gpu++)
        if (tp_machine_common_ancestor(machine, part, tp_machine_index(machine, TP_GPU, gpu)) == part)
            gpus |= tp_gpu_bit(gpu);
    return gpus;
}

char *tp_part_label(const tp_part *part)
{
    static const char *const kinds[] = {"cpu", "numa", "bridge", "switch", "gpu", "nic"};

    return g_strdup_printf("%s%d", kinds[part->kind], part->number);
}

char *tp_wire_address(const tp_graph *graph, int wire)
{
    const tp_wire *ends = tp_graph_wire(graph, wire);
    g_autofree char *from = tp_part_label(tp_machine_part(graph->machine, ends->from));

    if (ends->to < 0 || ends->kind == TP_WIRE_PCIE || ends->kind == TP_WIRE_C2C)
        return g_strdup_printf("%s:%s", from, tp_wire_kind_names[ends->kind]);

    g_autofree char *to = tp_part_label(tp_machine_part(graph->machine, ends->to));
    return g_strdup_printf("%s-%s:%s", from, to, tp_wire_kind_names[ends->kind]);
}

static char *describe_pcie(const tp_machine *machine, int index)
{
    const tp_part *part = tp_machine_part(machine, index);
    g_autofree char *link = g_strdup_printf("PCIe %d x%d", part->pcie.generation, part->pcie.lanes);
    guint64 gpus = tp_gpus_below(machine, index);
    g_autofree char *numbers = tp_format_gpus(gpus);

    if (part->kind != TP_PCIE_SWITCH)
        return g_strdup_printf("the %s slot of %s %d", link, part->kind == TP_GPU ? "GPU" : "NIC",
                               part->number);
    if (tp_count_gpus(gpus) > 1)
        return g_strdup_printf("the %s uplink that GPUs %s share", link, numbers);
    return g_strdup_printf("the %s uplink of switch %d", link, part->number);
}

char *tp_wire_description(const tp_graph *graph, int wire)
{
    const tp_wire *ends = tp_graph_wire(graph, wire);
    const tp_part *from = tp_machine_part(graph->machine, ends->from);

    switch (ends->kind) {
    case TP_WIRE_PCIE:
        return describe_pcie(graph->machine, ends->from);
    case TP_WIRE_C2C:
        return g_strdup_printf("the link from GPU %d to its CPU", from->number);
    case TP_WIRE_NVLINK:
        if (ends->to < 0)
            return g_strdup_printf("the NVLinks from GPU %d to the NVSwitch", from->number);
        return g_strdup_printf("the %s links between GPUs %d and %d", from->model->link->title, from->number,
                               tp_machine_part(graph->machine, ends->to)->number);
    case TP_WIRE_SOCKET:
        return g_strdup("the link between the CPU sockets");
    case TP_WIRE_MEMORY:
        return g_strdup_printf("the memory of CPU %d", from->number);
    case TP_WIRE_NET:
        break;
    }
    return g_strdup_printf("the %g Gb/s %s of NIC %d", ends->rate / TP_GIGABIT,
                           ends->bonded ? "bond" : "port", from->number);
}
