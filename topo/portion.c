#include "topo/portion.h"

#include "topo/nodes.h"
#include "topo/nvlinks.h"

/* A machine that is cut down to some of its GPUs. */
typedef struct {
    const tp_machine *whole;
    tp_machine *cut;
    guint64 gpus;
    int *moved; /* by part of the whole: its new index, or -1 */
} cutting;

/* The new number of a GPU, or -1. */
static int new_number(const cutting *self, int gpu)
{
    return self->gpus & tp_gpu_bit(gpu) ? tp_count_gpus(self->gpus & tp_first_gpus(gpu)) : -1;
}

static guint64 new_mask(const cutting *self, guint64 gpus)
{
    guint64 mask = 0;

    for (gpus &= self->gpus; gpus; gpus &= gpus - 1)
        mask |= tp_gpu_bit(new_number(self, tp_lowest_gpu(gpus)));
    return mask;
}

/* By part: the CPUs, the NICs, the chosen GPUs, and all that is above those. */
static bool *find_kept_parts(const cutting *self)
{
    bool *kept = g_new0(bool, self->whole->parts->len);

    for (int index = (int)self->whole->parts->len; index-- > 0;) {
        const tp_part *part = tp_machine_part(self->whole, index);
        kept[index] |= part->kind <= TP_NUMA || part->kind == TP_NIC ||
                       (part->kind == TP_GPU && new_number(self, part->number) >= 0);
        if (part->parent >= 0)
            kept[part->parent] |= kept[index];
    }
    return kept;
}

static void copy_parts(const cutting *self)
{
    g_autofree bool *kept = find_kept_parts(self);

    for (int index = 0; index < (int)self->whole->parts->len; index++) {
        tp_part part = *tp_machine_part(self->whole, index);
        part.p2p_allowed = new_mask(self, part.p2p_allowed);
        part.p2p_denied = new_mask(self, part.p2p_denied);
        if (self->gpus != tp_first_gpus(tp_count_gpus(self->gpus)))
            part.other_minor = 0; /* a guest makes its own device files */
        self->moved[index] =
            kept[index]
                ? tp_machine_add_like(self->cut, &part, part.parent < 0 ? -1 : self->moved[part.parent])
                : -1;
    }
}

static void keep_order(const cutting *self, tp_part_kind kind)
{
    g_autoptr(GArray) order = g_array_new(false, false, sizeof(int));

    for (int number = 0; number < tp_machine_count(self->whole, kind); number++) {
        int index = self->moved[tp_machine_index(self->whole, kind, number)];
        if (index >= 0)
            g_array_append_val(order, index);
    }
    tp_machine_renumber(self->cut, kind, (int *)order->data);
}

static void copy_links(const cutting *self)
{
    for (guint i = 0; i < self->whole->nvlinks->len; i++) {
        tp_nvlink bundle = *tp_machine_bundle(self->whole, i);
        bundle.gpu = new_number(self, bundle.gpu);
        bundle.peer = bundle.end == TP_TO_GPU ? new_number(self, bundle.peer) : bundle.peer;
        if (bundle.gpu >= 0 && bundle.peer >= 0)
            tp_machine_add_nvlink(self->cut, bundle);
    }
    for (guint i = 0; i < self->whole->printed_paths->len; i++) {
        tp_printed_path printed = g_array_index(self->whole->printed_paths, tp_printed_path, i);
        printed = (tp_printed_path){self->moved[printed.a], self->moved[printed.b], printed.path};
        if (printed.a >= 0 && printed.b >= 0)
            g_array_append_val(self->cut->printed_paths, printed);
    }
}

static void copy_measurements(const cutting *self)
{
    for (guint i = 0; i < self->whole->copies->len; i++) {
        tp_copy copy = g_array_index(self->whole->copies, tp_copy, i);
        bool to_host = copy.peer == TP_HOST_MEMORY;
        copy.gpu = new_number(self, copy.gpu);
        copy.peer = to_host ? TP_HOST_MEMORY : new_number(self, copy.peer);
        if (copy.gpu >= 0 && (to_host || copy.peer >= 0))
            g_array_append_val(self->cut->copies, copy);
    }
    for (guint i = 0; i < self->whole->shortfalls->len; i++) {
        tp_shortfall shortfall = g_array_index(self->whole->shortfalls, tp_shortfall, i);
        bool to_nvswitch = shortfall.to < 0;
        shortfall.from = self->moved[shortfall.from];
        shortfall.to = to_nvswitch ? shortfall.to : self->moved[shortfall.to];
        if (shortfall.from >= 0 && (to_nvswitch || shortfall.to >= 0))
            g_array_append_val(self->cut->shortfalls, shortfall);
    }
}

static tp_machine *cut_machine(const tp_machine *whole, guint64 gpus)
{
    g_autofree int *moved = g_new0(int, whole->parts->len);
    cutting self = {whole, tp_machine_new_like(whole), gpus, moved};

    copy_parts(&self);
    for (tp_part_kind kind = 0; kind < TP_PART_KINDS; kind++)
        keep_order(&self, kind);
    copy_links(&self);
    copy_measurements(&self);
    return self.cut;
}

bool tp_is_whole(const tp_cluster *cluster, const guint64 *gpus)
{
    for (int node = 0; node < cluster->node_count; node++)
        if (tp_count_gpus(gpus[node]) < tp_cluster_graph(cluster, node)->gpus)
            return false;
    return true;
}

/* Nodes that had one machine and keep the same GPUs share one again. */
static void cut_nodes(tp_facts *facts, const guint64 *gpus)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (int node = 0; node < tp_facts_node_count(facts); node++) {
        int *machine = &g_array_index(facts->machine_of_node, int, node);
        char *key = g_strdup_printf("%d %" G_GUINT64_FORMAT, *machine, gpus[node]);
        int cut = GPOINTER_TO_INT(g_hash_table_lookup(known, key)); /* never 0: that is a whole machine */

        *machine =
            cut ? cut
                : tp_facts_add_machine(facts, cut_machine(facts->machines->pdata[*machine], gpus[node]));
        g_hash_table_insert(known, key, GINT_TO_POINTER(*machine));
    }
    tp_merge_equal_machines(facts);
}

tp_cluster *tp_cluster_portion(const tp_cluster *cluster, const guint64 *gpus, tp_error *error)
{
    tp_facts *facts = tp_facts_sharing_machines(cluster->facts);
    g_autofree int *nodes = g_new0(int, cluster->node_count);
    g_autofree guint64 *masks = g_new0(guint64, cluster->node_count);
    int count = 0;
    int most = 0;

    for (int node = 0; node < cluster->node_count; node++) {
        most = MAX(most, tp_count_gpus(gpus[node]));
        nodes[count] = node;
        masks[count] = gpus[node];
        count += gpus[node] != 0;
    }
    if (count < cluster->node_count || facts->nvlink_domain)
        tp_reorder_nodes(facts, nodes, count);
    cut_nodes(facts, masks);

    /* An NVLink domain holds as many nodes as it did. */
    int whole = tp_cluster_graph(cluster, nodes[0])->gpus;
    facts->nvlink_domain = facts->nvlink_domain * MIN(most, whole) / whole;
    facts->nvlink_rack = facts->nvlink_rack * MIN(most, whole) / whole;
    return tp_cluster_build(facts, error);
}
