/* A machine as a <node-type>: implied levels are left out, and equal neighbours are folded. */
#include "topo/write/cluster_xml.h"

#include "topo/nvlinks.h"

typedef struct {
    const tp_machine *machine;
    int written[TP_PART_KINDS]; /* so far, which is the number that the next would get without an id */
} writer;

/* What only a running machine shows. */
static void describe_state(xmlNode *element, const tp_part *part)
{
    tp_xml_set_and_free(element, "capable", part->capable.lanes ? tp_format_pcie(part->capable) : NULL);
    tp_xml_set_flag(element, "acs", part->acs);
    tp_xml_set(element, "uuid", part->uuid);
    if (part->other_minor)
        tp_xml_set_index(element, "minor", tp_gpu_minor(part));
    tp_xml_set_and_free(element, "p2p-to", part->p2p_allowed ? tp_format_gpus(part->p2p_allowed) : NULL);
    tp_xml_set_and_free(element, "no-p2p-to", part->p2p_denied ? tp_format_gpus(part->p2p_denied) : NULL);
    tp_xml_set_integer(element, "links-down", part->nvlink_status.down);
}

static void describe_device(xmlNode *element, const tp_part *part)
{
    bool has_link = part->pcie.generation || part->pcie.lanes;

    tp_xml_set(element, "model", part->model ? part->model->slug : NULL);
    tp_xml_set(element, "name", part->name);
    tp_xml_set(element, "target", part->target);
    tp_xml_set_and_free(element, "speed", part->rate > 0 ? tp_format_rate(part->rate) : NULL);
    tp_xml_set_and_free(element, "link", has_link ? tp_format_pcie(part->pcie) : NULL);
    tp_xml_set(element, "bus-id", part->bus_id);
    tp_xml_set_integer(element, "mig-slices", part->mig_slices);
    tp_xml_set_flag(element, "rdma", part->rdma);
    tp_xml_set_flag(element, "gpudirect", part->gpudirect);
    tp_xml_set(element, "idle", part->idle ? "yes" : NULL);
    tp_xml_set(element, "off", part->off ? "yes" : NULL);
    describe_state(element, part);

    if (part->model)
        tp_xml_mark(element, "model", part->model_origin);
    if (part->rate > 0)
        tp_xml_mark(element, "speed", part->rate_origin);
    if (has_link)
        tp_xml_mark(element, "link", part->pcie_origin);
}

static void describe(writer *out, xmlNode *element, const tp_part *part)
{
    if (part->number != out->written[part->kind]++)
        tp_xml_set_index(element, "id", part->number);

    if (part->kind == TP_SOCKET && out->machine->cpu) {
        tp_xml_set(element, "vendor", out->machine->cpu->slug);
        tp_xml_mark(element, "vendor", out->machine->cpu_origin);
    } else if (part->kind == TP_NUMA) {
        if (part->numa_id >= 0)
            tp_xml_set_index(element, "os-id", part->numa_id);
        tp_xml_set(element, "cpus", part->cpus);
    } else if (part->kind > TP_HOST_BRIDGE) {
        describe_device(element, part);
    }
}

/* Whether the reader would supply this element by itself. */
static bool is_implied(xmlNode *element)
{
    if (element->properties)
        return false;
    if (tp_xml_is(element, "numa"))
        return !element->prev && !element->next;
    return tp_xml_is(element, "host-bridge") && element->children && element->children == element->last &&
           !tp_xml_text(element->children, "count");
}

static void unwrap_implied(xmlNode *parent)
{
    for (xmlNode *element = parent->children, *next = NULL; element; element = next) {
        next = element->next;
        if (!is_implied(element))
            continue;
        while (element->children)
            xmlAddPrevSibling(element, element->children);
        tp_xml_remove(element);
    }
}

static void fold_equal_children(xmlNode *parent)
{
    for (xmlNode *element = parent->children; element && element->next; element = element->next) {
        g_autofree char *text = tp_xml_spell(element, false);
        int count = 1;
        for (; element->next; count++) {
            g_autofree char *next = tp_xml_spell(element->next, false);
            if (!g_str_equal(text, next))
                break;
            tp_xml_remove(element->next);
        }
        tp_xml_set_integer(element, "count", count > 1 ? count : 0);
    }
}

static void write_children(writer *out, xmlNode *element, int parent)
{
    for (int index = parent + 1; index < (int)out->machine->parts->len; index++) {
        const tp_part *part = tp_machine_part(out->machine, index);
        if (part->parent != parent)
            continue;

        xmlNode *child = tp_xml_add(element, tp_cluster_xml_parts[part->kind]);
        describe(out, child, part);
        write_children(out, child, index);
    }
    unwrap_implied(element);
    fold_equal_children(element);
}

static bool alike(const tp_nvlink *a, const tp_nvlink *b)
{
    return a->end == b->end && a->count == b->count && a->down == b->down && a->one_sided == b->one_sided &&
           (a->end == TP_TO_GPU || a->peer == b->peer);
}

/* How many of the bundles, from the first, are a full mesh in the order that the reader builds one. */
static int take_mesh(const tp_nvlink *bundles, int left, GArray *gpus)
{
    int peers = 0;
    while (peers < left && alike(bundles, &bundles[peers]) && bundles[peers].gpu == bundles->gpu)
        peers++;

    int taken = peers;
    bool is_mesh = true;
    for (int a = 0; a < peers; a++)
        for (int b = a + 1; is_mesh && b < peers; b++, taken++)
            is_mesh = taken < left && alike(bundles, &bundles[taken]) &&
                      bundles[taken].gpu == MIN(bundles[a].peer, bundles[b].peer) &&
                      bundles[taken].peer == MAX(bundles[a].peer, bundles[b].peer);

    g_array_append_val(gpus, bundles->gpu);
    for (int i = 0; i < (is_mesh ? peers : 1); i++)
        g_array_append_val(gpus, bundles[i].peer);
    return is_mesh ? taken : 1;
}

/* How many of the bundles, from the first, lead alike to one NVSwitch or to the CPU. */
static int take_star(const tp_nvlink *bundles, int left, GArray *gpus)
{
    int taken = 0;

    for (; taken < left && alike(bundles, &bundles[taken]); taken++)
        g_array_append_val(gpus, bundles[taken].gpu);
    return taken;
}

static void write_links(xmlNode *node_type, const GArray *nvlinks)
{
    int next_switch = 0;

    for (int first = 0; first < (int)nvlinks->len;) {
        const tp_nvlink *bundle = &g_array_index(nvlinks, tp_nvlink, first);
        g_autoptr(GArray) gpus = g_array_new(false, false, sizeof(int));
        first += (bundle->end == TP_TO_GPU ? take_mesh : take_star)(bundle, (int)nvlinks->len - first, gpus);

        xmlNode *element = tp_xml_add(node_type, bundle->end == TP_TO_NVSWITCH ? "nvswitch" : "nvlink");
        if (bundle->end == TP_TO_NVSWITCH) {
            if (bundle->peer != next_switch)
                tp_xml_set_index(element, "id", bundle->peer);
            next_switch = MAX(next_switch, bundle->peer + 1);
        }
        tp_xml_set_and_free(element, "gpus", tp_format_indices((const int *)gpus->data, (int)gpus->len));
        tp_xml_set(element, "to", bundle->end == TP_TO_CPU ? "cpu" : NULL);
        tp_xml_set_index(element, "links", bundle->count);
        tp_xml_set_integer(element, "down", bundle->down);
        tp_xml_set(element, "one-sided", bundle->one_sided ? "yes" : NULL);
    }
}

static void write_paths(xmlNode *node_type, const tp_machine *machine)
{
    for (guint i = 0; i < machine->printed_paths->len; i++) {
        const tp_printed_path *path = &g_array_index(machine->printed_paths, tp_printed_path, i);
        const tp_part *a = tp_machine_part(machine, path->a);
        const tp_part *b = tp_machine_part(machine, path->b);
        xmlNode *element = tp_xml_add(node_type, "path");

        tp_xml_set_and_free(element, "between",
                            g_strdup_printf("%s%d %s%d", tp_cluster_xml_parts[a->kind], a->number,
                                            tp_cluster_xml_parts[b->kind], b->number));
        tp_xml_set(element, "label", tp_path_names[path->path]);
    }
}

static void write_copy(xmlNode *node_type, const tp_copy *copy)
{
    xmlNode *element = tp_xml_add(node_type, "copy");
    char rate[G_ASCII_DTOSTR_BUF_SIZE];

    tp_xml_set_index(element, "gpu", copy->gpu);
    if (copy->peer != TP_HOST_MEMORY)
        tp_xml_set_index(element, "peer", copy->peer);
    if (copy->kind != TP_COPY_DIRECT)
        tp_xml_set(element, "kind", tp_copy_kind_names[copy->kind]);
    g_ascii_formatd(rate, sizeof rate, "%.12g", copy->rate / TP_GIGA);
    tp_xml_set_and_free(element, "speed", g_strconcat(rate, "GB/s", NULL));
}

void tp_write_xml_machine(xmlNode *node_type, const tp_machine *machine)
{
    tp_xml_set_flag(node_type, "p2p", machine->p2p);
    if (!machine->nvlinks->len && machine->nvlinks_origin != TP_UNKNOWN)
        tp_xml_set(node_type, "nvlinks", "none");
    tp_xml_mark(node_type, "nvlinks", machine->nvlinks_origin);
    tp_xml_mark(node_type, "sockets", machine->sockets_origin);
    tp_xml_set(node_type, "virtual", machine->virtualized ? "yes" : NULL);
    tp_xml_mark(node_type, "layout", machine->layout_origin);

    write_children(&(writer){.machine = machine}, node_type, -1);
    write_links(node_type, machine->nvlinks);
    write_paths(node_type, machine);
    for (guint i = 0; i < machine->copies->len; i++)
        write_copy(node_type, &g_array_index(machine->copies, tp_copy, i));
}
