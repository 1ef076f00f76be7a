#include "collectives/synth_forest.h"

/* A sketch's data, from 0 to 1, is divided among turns of the twins. The point `at` turns the outermost twins
 * by its leading digit, in the base of their count, and those inside by the next. So each link of the sketch
 * falls equally often on all that are like it, in no more turns than there are nodes. */
static GArray *list_turns(const tp_wiring_graph *wiring)
{
    GArray *cuts = g_array_new(false, false, sizeof(double));
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < wiring->roots->len; i++) {
        int alike = tp_wiring_vertex(wiring, tp_wiring_root(wiring, i))->alike;
        if (!g_hash_table_add(counts, GINT_TO_POINTER(alike)))
            continue;
        for (int turn = 0; turn <= alike; turn++)
            g_array_append_vals(cuts, &(double){(double)turn / alike}, 1);
    }
    tp_sort_cuts(cuts);
    return cuts;
}

double tp_forest_tree_count(const tp_forest *forest)
{
    g_autoptr(GArray) turns = list_turns(forest->wiring);

    return (turns->len - 1.0) * forest->packing->sketches->len;
}

double tp_forest_edge_count(const tp_forest *forest)
{
    const GPtrArray *sketches = forest->packing->sketches;
    double edges = 0;

    for (guint i = 0; i < sketches->len; i++)
        edges += ((const tp_sketch *)sketches->pdata[i])->edge_count;
    return edges * tp_forest_tree_count(forest) / sketches->len;
}

/* A vertex in one of the twins that it stands for. */
typedef struct {
    int vertex;
    int copy[TP_FOLD_LEVELS];
} instance;

static const tp_site *site_of(const tp_wiring_graph *wiring, int vertex)
{
    return tp_fold_site(wiring->fold, tp_wiring_vertex(wiring, vertex)->site);
}

static instance nth_instance(const tp_wiring_graph *wiring, int vertex, int nth)
{
    instance self = {.vertex = vertex};

    for (int level = 0; level < TP_FOLD_LEVELS; level++) {
        if (!site_of(wiring, vertex)->copy[level])
            continue;
        int others = tp_twin_count(wiring->fold, site_of(wiring, vertex), level) - 1;
        self.copy[level] = 1 + nth % others;
        nth /= others;
    }
    return self;
}

/* A parent follows its child into each twin of the spares that hold both. */
static instance parent_instance(const tp_wiring_graph *wiring, int parent, const instance *child)
{
    const tp_site *from = site_of(wiring, parent);
    const tp_site *to = site_of(wiring, child->vertex);
    instance self = {.vertex = parent};
    bool together = true;

    for (int level = TP_FOLD_LEVELS; level-- > 0;) {
        together &= from->copy[level] == to->copy[level] &&
                    tp_fold_site(wiring->fold, from->original)->twins[level] ==
                        tp_fold_site(wiring->fold, to->original)->twins[level];
        self.copy[level] = together ? child->copy[level] : from->copy[level];
    }
    return self;
}

static int turned_end(const tp_wiring_graph *wiring, instance self, double at)
{
    const tp_site *site = site_of(wiring, self.vertex);

    for (int level = TP_FOLD_LEVELS; level-- > 0;) {
        int count = tp_twin_count(wiring->fold, site, level);
        int turn = (int)(at * count);
        at = at * count - turn;
        self.copy[level] += turn - (self.copy[level] + turn >= count ? count : 0);
    }

    int twin = tp_fold_twin(wiring->fold, site->original, self.copy);
    const tp_vertex *vertex = tp_wiring_vertex(wiring, self.vertex);
    const tp_job *job = wiring->fold->job;
    if (vertex->kind != TP_GPU_VERTEX)
        return job->ranks + twin;
    return job->first_rank[tp_site_node(wiring->fold, tp_fold_site(wiring->fold, twin))] + vertex->offset;
}

static tp_tree_edge edge_with_nics(const tp_wiring_graph *wiring, const tp_sketch *sketch, const tp_hop *hop)
{
    tp_tree_edge edge = {.from_nic = -1, .to_nic = -1};

    for (int step = 0; step < hop->arc_count; step++) {
        const tp_arc *arc = tp_hop_arc(wiring, sketch, hop, step);
        int nic = tp_wiring_bundle(wiring, arc->link)->nic;
        bool leaves = tp_wiring_vertex(wiring, arc->to)->kind == TP_FABRIC_VERTEX;
        if (nic >= 0)
            *(leaves ? &edge.from_nic : &edge.to_nic) = nic;
    }
    return edge;
}

/* `ends` has the first instance of each vertex at this turn, and most have no other. */
static void list_edges(const tp_wiring_graph *wiring, const tp_sketch *sketch, double at, const int *ends,
                       tp_tree_edge *edges)
{
    for (int i = 0; i < sketch->hop_count; i++) {
        const tp_hop *hop = &sketch->hops[i];
        tp_tree_edge edge = edge_with_nics(wiring, sketch, hop);

        *edges++ = (tp_tree_edge){ends[hop->from], ends[hop->to], edge.from_nic, edge.to_nic};
        for (int nth = 1; nth < tp_wiring_vertex(wiring, hop->to)->stands_for; nth++) {
            instance child = nth_instance(wiring, hop->to, nth);
            edge.from = turned_end(wiring, parent_instance(wiring, hop->from, &child), at);
            edge.to = turned_end(wiring, child, at);
            *edges++ = edge;
        }
    }
}

void tp_visit_trees(const tp_synthesis *synthesis, void (*visit)(const tp_tree *tree, void *context),
                    void *context)
{
    const tp_wiring_graph *wiring = synthesis->forest->wiring;
    const tp_packing *packing = synthesis->forest->packing;
    g_autoptr(GArray) turns = list_turns(wiring);
    g_autoptr(GArray) edges = g_array_new(false, false, sizeof(tp_tree_edge));
    g_autofree int *ends = g_new0(int, wiring->vertices->len);

    for (guint turn = 0; packing && turn + 1 < turns->len; turn++) {
        double width = g_array_index(turns, double, turn + 1) - g_array_index(turns, double, turn);
        double at = g_array_index(turns, double, turn) + width / 2;

        for (int vertex = 0; vertex < (int)wiring->vertices->len; vertex++)
            ends[vertex] = turned_end(wiring, nth_instance(wiring, vertex, 0), at);
        for (guint i = 0; i < packing->sketches->len; i++) {
            const tp_sketch *sketch = packing->sketches->pdata[i];
            double root_rate = synthesis->rate / tp_task_shares(&packing->task) *
                               tp_task_senders(&packing->task, sketch->root);

            g_array_set_size(edges, sketch->edge_count);
            list_edges(wiring, sketch, at, ends, (tp_tree_edge *)edges->data);
            visit(&(tp_tree){ends[sketch->root], root_rate * sketch->share * width, sketch->depth,
                             (int)edges->len, (tp_tree_edge *)edges->data},
                  context);
        }
    }
}

char *tp_tree_switch_name(const tp_synthesis *synthesis, int end)
{
    const tp_fold *fold = synthesis->forest->wiring->fold;
    const tp_site *site = tp_fold_site(fold, end - fold->job->ranks);
    if (site->level >= TP_LEAF_LEVEL)
        return tp_fabric_site_name(fold, site);

    g_autofree char *node = tp_facts_node_name(fold->job->cluster->facts, tp_site_node(fold, site));
    return g_strdup_printf("%s/nvswitch", node);
}

double *tp_forest_link_loads(const tp_forest *forest)
{
    const tp_task *task = &forest->packing->task;
    double *loads = g_new0(double, tp_wiring_link_count(forest->wiring));
    bool gathers = task->collective == TP_REDUCESCATTER || task->collective == TP_REDUCE;

    for (guint i = 0; i < forest->packing->sketches->len; i++) {
        const tp_sketch *sketch = forest->packing->sketches->pdata[i];
        double data = sketch->share * tp_task_senders(task, sketch->root) / tp_task_shares(task);
        for (const tp_hop *hop = sketch->hops; hop < sketch->hops + sketch->hop_count; hop++) {
            for (int step = 0; step < hop->arc_count; step++) {
                int link = tp_hop_arc(forest->wiring, sketch, hop, step)->link;
                double load = data * hop->copies * tp_task_waste(task, link) /
                              tp_wiring_bundle(forest->wiring, link)->alike;
                loads[link] += gathers ? 0 : load;
                loads[tp_link_reversed(link)] += gathers || task->collective == TP_ALLREDUCE ? load : 0;
            }
        }
    }
    return loads;
}
