/* <node-type> to a machine:
 *
 *   node-type = (cpu | nvlink | nvswitch | path)*
 *   cpu       = (numa | host-bridge | device)*     what is outside <numa> shares one implied NUMA domain
 *   numa      = (host-bridge | device)*            each device outside <host-bridge> has an implied one
 *   device    = pcie-switch(device*) | gpu | nic
 */
#include "topo/read/cluster_xml.h"

#include <string.h>

const char *const tp_cluster_xml_parts[] = {"cpu", "numa", "host-bridge", "pcie-switch", "gpu", "nic", NULL};

/* The number that an `id` asks for. */
typedef struct {
    int part, number;
    const xmlNode *element;
} claim;

typedef struct {
    const tp_catalog *catalog;
    tp_machine *machine;
    GArray *claims;
    tp_error *error;
} builder;

static bool read_vendor(builder *build, const xmlNode *element)
{
    const char *vendor = tp_xml_text(element, "vendor");
    if (!vendor)
        return true;

    const tp_cpu *cpu = tp_catalog_cpu(build->catalog, vendor, build->error);
    if (!cpu)
        return tp_xml_fail_within(build->error, element);
    if (build->machine->cpu && build->machine->cpu != cpu)
        return tp_xml_fail(build->error, element, "one node has both %s and %s CPUs; give them one vendor",
                           build->machine->cpu->slug, cpu->slug);
    build->machine->cpu = cpu;
    build->machine->cpu_origin = tp_cluster_xml_origin(element, "vendor");
    return true;
}

static void read_gpu(const builder *build, const xmlNode *element, tp_part *gpu)
{
    const char *model = tp_xml_text(element, "model");
    tp_error unknown;

    gpu->model = model ? tp_catalog_gpu(build->catalog, model, &unknown) : NULL;
    if (gpu->model) {
        gpu->model_origin = tp_cluster_xml_origin(element, "model");
    } else if (model) {
        g_free(gpu->name);
        gpu->name = g_strdup(model);
    }
    gpu->target = g_strdup(tp_xml_text(element, "target"));
    gpu->mig_slices = tp_xml_integer(element, "mig-slices", 0);
}

static bool read_nic(builder *build, const xmlNode *element, tp_part *nic)
{
    nic->rdma = tp_cluster_xml_flag(element, "rdma");
    nic->idle = tp_cluster_xml_flag(element, "idle") == TP_YES;
    nic->off = tp_cluster_xml_flag(element, "off") == TP_YES;
    if (tp_xml_text(element, "speed"))
        nic->rate_origin = tp_cluster_xml_origin(element, "speed");
    return tp_cluster_xml_rate(element, &nic->rate, build->error);
}

static bool read_attributes(builder *build, const xmlNode *element, tp_part *part)
{
    if (part->kind == TP_SOCKET)
        return read_vendor(build, element);

    part->numa_id = tp_xml_integer(element, "os-id", -1);
    part->cpus = g_strdup(tp_xml_text(element, "cpus"));
    part->name = g_strdup(tp_xml_text(element, "name"));
    part->bus_id = g_strdup(tp_xml_text(element, "bus-id"));
    part->gpudirect = tp_cluster_xml_flag(element, "gpudirect");

    const char *link = tp_xml_text(element, "link");
    if (link && !tp_parse_pcie(link, &part->pcie))
        return tp_xml_fail(build->error, element,
                           "link=\"%.60s\" is not a PCIe link; give one such as gen4x16, gen5 or x8", link);
    if (link)
        part->pcie_origin = tp_cluster_xml_origin(element, "link");

    if (!tp_cluster_xml_part_state(element, part, build->error))
        return false;
    if (part->kind == TP_GPU)
        read_gpu(build, element, part);
    return part->kind != TP_NIC || read_nic(build, element, part);
}

static bool within_limits(const builder *build, const xmlNode *element, int depth)
{
    const tp_machine *machine = build->machine;

    if (depth > TP_MAX_PCIE_DEPTH)
        return tp_xml_fail(build->error, element, "PCIe switches nest more than %d deep; flatten them",
                           TP_MAX_PCIE_DEPTH);
    if (tp_machine_count(machine, TP_GPU) > TP_MAX_NODE_GPUS ||
        tp_machine_count(machine, TP_NIC) > TP_MAX_NODE_NICS || machine->parts->len > TP_MAX_NODE_PARTS)
        return tp_xml_fail(
            build->error, element,
            "a node holds at most %d GPUs, %d NICs and %d parts; use <nodes count=...> for more",
            TP_MAX_NODE_GPUS, TP_MAX_NODE_NICS, TP_MAX_NODE_PARTS);
    return true;
}

static bool add_parts(builder *build, xmlNode *element, int parent, int depth);

static bool add_children(builder *build, xmlNode *element, int part, int depth)
{
    bool is_socket = tp_xml_is(element, "cpu");
    int implied_numa = -1;

    if (is_socket && !xmlFirstElementChild(element))
        tp_machine_add(build->machine, TP_NUMA, part);
    TP_XML_EACH(child, element) {
        bool needs_numa = is_socket && !tp_xml_is(child, "numa");
        if (needs_numa && implied_numa < 0)
            implied_numa = tp_machine_add(build->machine, TP_NUMA, part);
        if (!add_parts(build, child, needs_numa ? implied_numa : part, depth))
            return false;
    }
    return true;
}

/* Adds the element `count` times. `depth` counts the switches above it. */
static bool add_parts(builder *build, xmlNode *element, int parent, int depth)
{
    tp_machine *machine = build->machine;
    tp_part_kind kind = tp_name_index(tp_cluster_xml_parts, (const char *)element->name);
    bool needs_bridge = kind > TP_HOST_BRIDGE && tp_machine_part(machine, parent)->kind == TP_NUMA;
    int id = tp_xml_integer(element, "id", -1);

    depth += kind == TP_PCIE_SWITCH;
    for (int copy = 0; copy < tp_xml_integer(element, "count", 1); copy++) {
        int above = needs_bridge ? tp_machine_add(machine, TP_HOST_BRIDGE, parent) : parent;
        int part = tp_machine_add(machine, kind, above);
        if (id >= 0)
            g_array_append_vals(build->claims, &(claim){part, id + copy, element}, 1);
        if (!read_attributes(build, element, tp_machine_part(machine, part)) ||
            !add_children(build, element, part, depth) || !within_limits(build, element, depth))
            return false;
    }
    return true;
}

/* Parts with an id get that number; the rest take the free numbers in document order. */
static bool number_parts(const builder *build, tp_part_kind kind)
{
    tp_machine *machine = build->machine;
    int count = tp_machine_count(machine, kind);
    g_autofree int *order = g_new0(int, count);
    g_autofree bool *taken = g_new0(bool, count);
    g_autofree bool *claimed = g_new0(bool, count);

    for (guint i = 0; i < build->claims->len; i++) {
        const claim *wanted = &g_array_index(build->claims, claim, i);
        const tp_part *part = tp_machine_part(machine, wanted->part);
        if (part->kind != kind)
            continue;
        if (wanted->number >= count || taken[wanted->number])
            return tp_xml_fail(build->error, wanted->element,
                               "%s number %d is %s; this node's ids run from 0 to %d, each used once",
                               tp_cluster_xml_parts[kind], wanted->number,
                               wanted->number >= count ? "too high" : "given twice", count - 1);
        order[wanted->number] = wanted->part;
        taken[wanted->number] = claimed[part->number] = true;
    }

    for (int old = 0, number = 0; old < count; old++) {
        if (claimed[old])
            continue;
        while (taken[number])
            number++;
        order[number++] = tp_machine_index(machine, kind, old);
    }
    tp_machine_renumber(machine, kind, order);
    return true;
}

/* The part that "gpu3" or "nic0" names, or -1. */
static int device_named(const tp_machine *machine, const char *name)
{
    tp_part_kind kind = *name == 'g' ? TP_GPU : TP_NIC;
    int number = (int)g_ascii_strtoll(name + strlen("gpu"), NULL, 10);

    return number < tp_machine_count(machine, kind) ? tp_machine_index(machine, kind, number) : -1;
}

static bool read_path(const builder *build, const xmlNode *element)
{
    g_autofree char *between = g_strstrip(g_strdup(tp_xml_text(element, "between")));
    tp_printed_path path = {
        .a = device_named(build->machine, between),
        .b = device_named(build->machine, strpbrk(between + strlen("gpu"), "gn")),
        .path = tp_name_index(tp_path_names, tp_xml_text(element, "label")),
    };

    if (path.a < 0 || path.b < 0 || path.a == path.b)
        return tp_xml_fail(build->error, element,
                           "between=\"%.60s\" must name two different devices of this node", between);
    g_array_append_val(build->machine->printed_paths, path);
    return true;
}

static bool read_machine(builder *build, xmlNode *node_type)
{
    TP_XML_EACH(child, node_type) {
        if (tp_xml_is(child, "cpu") && !add_parts(build, child, -1, 0))
            return false;
    }
    if (!tp_machine_count(build->machine, TP_GPU))
        return tp_xml_fail(build->error, node_type, "this node type has no GPU; put a <gpu> inside a <cpu>");

    for (int kind = 0; kind < TP_PART_KINDS; kind++)
        if (!number_parts(build, kind))
            return false;
    TP_XML_EACH(child, node_type) {
        if (tp_xml_is(child, "path") && !read_path(build, child))
            return false;
    }
    return tp_cluster_xml_machine_state(build->machine, node_type, build->error) &&
           tp_cluster_xml_links(build->machine, node_type, build->error);
}

tp_machine *tp_cluster_xml_machine(const tp_catalog *catalog, xmlNode *node_type, tp_error *error)
{
    g_autoptr(tp_machine) machine = tp_machine_new();
    g_autoptr(GArray) claims = g_array_new(false, false, sizeof(claim));

    machine->name = g_strdup(tp_xml_text(node_type, "name"));
    machine->p2p = tp_cluster_xml_flag(node_type, "p2p");
    machine->sockets_origin = tp_cluster_xml_origin(node_type, "sockets");
    return read_machine(&(builder){catalog, machine, claims, error}, node_type) ? g_steal_pointer(&machine)
                                                                                : NULL;
}
