/* <nvlink> and <nvswitch> to a machine's bundles, in document order. */
#include "topo/read/cluster_xml.h"

typedef struct {
    tp_machine *machine;
    bool paired[TP_MAX_NODE_GPUS][TP_MAX_NODE_GPUS];
    bool attached[TP_MAX_NODE_GPUS][TP_TO_CPU + 1];
    int next_switch;
    tp_error *error;

    /* The element being read */
    const xmlNode *element;
    const int *gpus;
    int count;
    tp_nvlink bundle;
} wiring;

/* Joins the GPUs at two places of the element's list. */
static bool join(wiring *wires, int a, int b)
{
    tp_nvlink bundle = wires->bundle;

    bundle.gpu = MIN(wires->gpus[a], wires->gpus[b]);
    bundle.peer = MAX(wires->gpus[a], wires->gpus[b]);
    if (wires->paired[bundle.gpu][bundle.peer])
        return tp_xml_fail(wires->error, wires->element,
                           "GPUs %d and %d are joined already; list a pair once, with all its links",
                           bundle.gpu, bundle.peer);
    wires->paired[bundle.gpu][bundle.peer] = true;
    tp_machine_add_nvlink(wires->machine, bundle);
    return true;
}

static bool join_all(wiring *wires)
{
    for (int a = 0; a < wires->count; a++)
        for (int b = a + 1; b < wires->count; b++)
            if (!join(wires, a, b))
                return false;
    return true;
}

static bool join_pairs(wiring *wires)
{
    if (wires->count % 2)
        return tp_xml_fail(wires->error, wires->element, "%d GPUs do not make pairs; list an even number",
                           wires->count);
    for (int a = 0; a < wires->count; a += 2)
        if (!join(wires, a, a + 1))
            return false;
    return true;
}

/* Joins neighbours along one axis. The two ends of an axis of 2 are neighbours already. */
static bool join_axis(wiring *wires, int size, int stride, bool wraps)
{
    for (int a = 0; a < wires->count; a++) {
        int position = a / stride % size;
        if (position + 1 < size && !join(wires, a, a + stride))
            return false;
        if (position + 1 == size && wraps && size > 2 && !join(wires, a, a - position * stride))
            return false;
    }
    return true;
}

/* A grid or torus, its last dimension counting fastest; without `dims`, a chain or a ring. */
static bool join_lattice(wiring *wires, const char *dims, bool wraps)
{
    if (!dims)
        return join_axis(wires, wires->count, 1, wraps);

    g_auto(GStrv) sizes = g_strsplit(dims, "x", -1);
    gint64 places = 1;
    for (char **size = sizes; *size; size++)
        places *= g_ascii_strtoll(*size, NULL, 10);
    if (places != wires->count)
        return tp_xml_fail(wires->error, wires->element,
                           "dims=\"%s\" does not multiply to the %d GPUs listed; change one of them", dims,
                           wires->count);

    int stride = wires->count;
    for (char **text = sizes; *text; text++) {
        int size = (int)g_ascii_strtoll(*text, NULL, 10);
        stride /= size;
        if (!join_axis(wires, size, stride, wraps))
            return false;
    }
    return true;
}

static bool join_shape(wiring *wires)
{
    const char *shape = tp_xml_text(wires->element, "shape");
    const char *dims = tp_xml_text(wires->element, "dims");
    bool is_grid = g_strcmp0(shape, "grid") == 0;
    bool is_torus = g_strcmp0(shape, "torus") == 0;

    if (wires->count < 2)
        return tp_xml_fail(wires->error, wires->element,
                           "a link needs two GPUs; list them as in gpus=\"0 1\"");
    if ((dims != NULL) != (is_grid || is_torus))
        return tp_xml_fail(
            wires->error, wires->element,
            "dims and the shapes grid and torus go together, as in shape=\"torus\" dims=\"2x4\"");
    if (!shape || g_str_equal(shape, "mesh"))
        return join_all(wires);
    return g_str_equal(shape, "pairs") ? join_pairs(wires) : join_lattice(wires, dims, !is_grid);
}

/* Gives each listed GPU one bundle, to an NVSwitch or to its CPU. */
static bool attach(wiring *wires, tp_nvlink_end end, int peer)
{
    for (int i = 0; i < wires->count; i++) {
        tp_nvlink bundle = wires->bundle;
        bundle.gpu = wires->gpus[i];
        bundle.end = end;
        bundle.peer = peer;
        if (wires->attached[bundle.gpu][end])
            return tp_xml_fail(
                wires->error, wires->element, "GPU %d has links to %s already; list it once, with their sum",
                bundle.gpu, end == TP_TO_CPU ? "its CPU" : "an <nvswitch>, which stands for all the chips,");
        wires->attached[bundle.gpu][end] = true;
        tp_machine_add_nvlink(wires->machine, bundle);
    }
    return true;
}

static bool read_links(wiring *wires, const xmlNode *element)
{
    int gpu_count = tp_machine_count(wires->machine, TP_GPU);
    g_autofree char *all = g_strdup_printf("0-%d", gpu_count - 1);
    const char *listed = tp_xml_text(element, "gpus");
    g_autoptr(GArray) gpus = tp_parse_indices(listed ? listed : all, gpu_count, wires->error);
    if (!gpus)
        return tp_xml_fail_within(wires->error, element);

    wires->element = element;
    wires->gpus = (const int *)gpus->data;
    wires->count = (int)gpus->len;
    wires->bundle = (tp_nvlink){
        .count = tp_xml_integer(element, "links", 0),
        .down = tp_xml_integer(element, "down", 0),
        .one_sided = tp_cluster_xml_flag(element, "one-sided") == TP_YES,
    };

    if (tp_xml_is(element, "nvswitch")) {
        int id = tp_xml_integer(element, "id", wires->next_switch);
        if (id >= TP_MAX_NODE_GPUS)
            return tp_xml_fail(wires->error, element, "NVSwitch number %d is too high; count them from 0",
                               id);
        wires->next_switch = MAX(wires->next_switch, id + 1);
        return attach(wires, TP_TO_NVSWITCH, id);
    }
    if (g_strcmp0(tp_xml_text(element, "to"), "cpu") != 0)
        return join_shape(wires);
    if (tp_xml_text(element, "shape") || tp_xml_text(element, "dims"))
        return tp_xml_fail(wires->error, element, "links to the CPU have no shape; remove shape and dims");
    return attach(wires, TP_TO_CPU, 0);
}

bool tp_cluster_xml_links(tp_machine *machine, xmlNode *node_type, tp_error *error)
{
    wiring wires = {.machine = machine, .error = error};
    bool none = tp_xml_text(node_type, "nvlinks") != NULL;

    TP_XML_EACH(child, node_type) {
        if ((tp_xml_is(child, "nvlink") || tp_xml_is(child, "nvswitch")) && !read_links(&wires, child))
            return false;
    }
    if (none && machine->nvlinks->len)
        return tp_xml_fail(error, node_type,
                           "this node type has links and also nvlinks=\"none\"; remove one");
    if (none || machine->nvlinks->len)
        machine->nvlinks_origin = tp_cluster_xml_origin(node_type, "nvlinks");
    return true;
}
