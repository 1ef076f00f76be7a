/* <nvlink> and RCCL's <xgmi> to bundles. Each GPU lists its own end of a link. */
#include "topo/read/nccl_xml.h"

enum { MOST_LINKS = 1024 };

/* The links that one GPU lists. */
typedef struct {
    bool any;
    int to_gpu[TP_MAX_NODE_GPUS];
    int to_cpu;
    int to_switches;
    int through_switch; /* a sandbox's way: one entry for each peer, with the GPU's whole budget in each */
} listing;

static xmlNode *pci_of(const tp_nccl_host *host, int gpu)
{
    return host->elements[tp_machine_index(host->machine, TP_GPU, gpu)];
}

static int gpu_at(const tp_machine *machine, const char *bus_id)
{
    for (int gpu = 0; bus_id && gpu < tp_machine_count(machine, TP_GPU); gpu++) {
        const char *own = tp_machine_gpu(machine, gpu)->bus_id;
        if (own && tp_nccl_bus_number(own) == tp_nccl_bus_number(bus_id))
            return gpu;
    }
    return -1;
}

static bool read_link(const tp_nccl_host *host, int gpu, const xmlNode *link, listing *own)
{
    const char *class = tp_xml_text(link, "tclass");
    int peer = gpu_at(host->machine, tp_xml_text(link, "target"));
    int count = tp_xml_integer(link, "count", -1);
    int *sum = NULL;

    own->any = true;
    if (g_strcmp0(class, "0x068001") == 0)
        sum = &own->to_cpu;
    else if (class && !tp_nccl_is_gpu_class(class) && peer >= 0 && peer != gpu)
        own->through_switch = MAX(own->through_switch, count);
    else if (class && !tp_nccl_is_gpu_class(class))
        sum = &own->to_switches;
    else if (peer == gpu)
        tp_facts_note(host->facts,
                      "In %s a GPU's links lead to itself, so they are left out; each target should be the "
                      "GPU at the other end.",
                      host->file);
    else if (peer < 0)
        tp_facts_note(host->facts,
                      "In %s some links lead to GPUs that the file does not list, so they are left out.",
                      host->file);
    else
        sum = &own->to_gpu[peer];

    if (count < 0 || count > MOST_LINKS - (sum ? *sum : 0))
        return tp_xml_fail(host->error, link, "this link needs a count from 0 to %d, such as count=\"2\"",
                           MOST_LINKS);
    if (sum)
        *sum += count;
    return true;
}

static void add_bundle(tp_machine *machine, tp_nvlink bundle)
{
    if (bundle.count || bundle.down)
        tp_machine_add_nvlink(machine, bundle);
}

static void add_bundles(const tp_nccl_host *host, const listing *listings, int gpu)
{
    const listing *own = &listings[gpu];

    for (int peer = gpu + 1; peer < tp_machine_count(host->machine, TP_GPU); peer++) {
        /* A bare <pci> leaves its end for NCCL to detect, and so contradicts nothing. */
        int there = listings[peer].to_gpu[gpu];
        int here = xmlFirstElementChild(pci_of(host, gpu)) ? own->to_gpu[peer] : there;
        if (!xmlFirstElementChild(pci_of(host, peer)))
            there = here;
        add_bundle(host->machine,
                   (tp_nvlink){gpu, TP_TO_GPU, peer, MIN(here, there), ABS(here - there), here != there});
    }
    add_bundle(host->machine,
               (tp_nvlink){gpu, TP_TO_NVSWITCH, .count = MAX(own->to_switches, own->through_switch)});
    add_bundle(host->machine, (tp_nvlink){gpu, TP_TO_CPU, .count = own->to_cpu});
}

/* Whether a GPU that lists no link may have some all the same, left for NCCL to detect. */
static bool may_hide_links(const tp_nccl_host *host, int gpu)
{
    const tp_gpu_model *model = tp_machine_gpu(host->machine, gpu)->model;
    xmlNode *pci = pci_of(host, gpu);
    const xmlNode *details = tp_xml_child(pci, "gpu");

    if (!details)
        return true;
    if (host->is_dump || tp_xml_text(details, "gcn"))
        return false;
    return model ? model->board >= TP_BOARD_MESH : !tp_xml_text(pci, "device");
}

bool tp_nccl_add_links(tp_nccl_host *host)
{
    int count = tp_machine_count(host->machine, TP_GPU);
    g_autofree listing *listings = g_new0(listing, count);
    bool listed = false;
    bool hidden = false;

    for (int gpu = 0; gpu < count; gpu++) {
        const char *bus_id = tp_machine_gpu(host->machine, gpu)->bus_id;
        if (bus_id && gpu_at(host->machine, bus_id) != gpu)
            return tp_xml_fail(host->error, pci_of(host, gpu),
                               "two GPUs have the bus id %s; give each its own", bus_id);

        TP_XML_EACH(link, tp_xml_child(pci_of(host, gpu), "gpu")) {
            if ((tp_xml_is(link, "nvlink") || tp_xml_is(link, "xgmi")) &&
                !read_link(host, gpu, link, &listings[gpu]))
                return false;
        }
        listed |= listings[gpu].any;
        hidden |= may_hide_links(host, gpu);
    }

    for (int gpu = 0; gpu < count; gpu++)
        add_bundles(host, listings, gpu);
    host->machine->nvlinks_origin = listed || !hidden ? TP_READ : TP_UNKNOWN;
    return true;
}
