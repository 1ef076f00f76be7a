#include "collectives/synth_wiring.h"

#include "collectives/predict.h"
#include "topo/nvlinks.h"

int tp_wiring_add_vertex(tp_wiring_graph *wiring, tp_vertex_kind kind, int index, int offset)
{
    const tp_site *site = tp_fold_site(wiring->fold, index);
    tp_vertex vertex = {kind, index, offset, .stands_for = 1, .alike = 1};

    for (int level = 0; level < TP_FOLD_LEVELS; level++) {
        int count = tp_twin_count(wiring->fold, site, level);
        vertex.stage += site->copy[level];
        vertex.stands_for *= site->copy[level] ? count - 1 : 1;
        vertex.alike *= count;
    }
    if (kind == TP_GPU_VERTEX)
        vertex.rank = wiring->fold->job->first_rank[tp_site_node(wiring->fold, site)] + offset;
    wiring->switches_and_gpus += kind != TP_HOST_VERTEX;
    g_array_append_val(wiring->vertices, vertex);
    return (int)wiring->vertices->len - 1;
}

void tp_wiring_add_arc(tp_wiring_graph *wiring, tp_arc arc)
{
    if (tp_wiring_bundle(wiring, arc.link)->capacity > 0)
        g_array_append_val(wiring->arcs, arc);
}

static void add_cables(tp_wiring_graph *wiring, int index, const int *switches)
{
    const tp_job *job = wiring->fold->job;
    const tp_site *site = tp_fold_site(wiring->fold, index);

    wiring->first_links[index] = tp_wiring_link_count(wiring);
    for (int i = 0; i < site->tie_count; i++) {
        const tp_tie *tie = tp_fold_tie(wiring->fold, site, i);
        double capacity =
            tp_usable_rate(&(tp_wire){.kind = TP_WIRE_NET, .rate = tie->rate}, job->settings, job->network);
        tp_wire_bundle bundle = {index,    i, tp_wiring_vertex(wiring, switches[index])->alike,
                                 capacity, 1, .nic = -1};
        if (site->original == index)
            g_array_append_val(wiring->bundles, bundle);

        int link = wiring->first_links[site->original] + tp_link_along(i);
        tp_wiring_add_arc(wiring, (tp_arc){switches[index], switches[tie->to], link});
        tp_wiring_add_arc(wiring, (tp_arc){switches[tie->to], switches[index], tp_link_reversed(link)});
    }
}

static int by_tail(gconstpointer a, gconstpointer b)
{
    return ((const tp_arc *)a)->from - ((const tp_arc *)b)->from;
}

static void index_arcs(tp_wiring_graph *wiring)
{
    g_array_sort(wiring->arcs, by_tail);
    wiring->first_arc = g_new0(int, wiring->vertices->len + 1);
    wiring->first_in = g_new0(int, wiring->vertices->len + 1);
    wiring->arcs_in = g_new(int, wiring->arcs->len);
    for (int arc = 0; arc < (int)wiring->arcs->len; arc++) {
        wiring->first_arc[tp_wiring_arc(wiring, arc)->from + 1]++;
        wiring->first_in[tp_wiring_arc(wiring, arc)->to]++;
    }
    for (guint vertex = 0; vertex < wiring->vertices->len; vertex++) {
        tp_vertex *place = &g_array_index(wiring->vertices, tp_vertex, vertex);
        int arcs_in = wiring->first_in[vertex] - (vertex ? wiring->first_in[vertex - 1] : 0);

        place->is_bend = place->kind == TP_HOST_VERTEX && MIN(arcs_in, wiring->first_arc[vertex + 1]) <= 1;
        wiring->first_arc[vertex + 1] += wiring->first_arc[vertex];
        wiring->first_in[vertex + 1] += wiring->first_in[vertex];
    }
    for (int arc = 0; arc < (int)wiring->arcs->len; arc++)
        wiring->arcs_in[--wiring->first_in[tp_wiring_arc(wiring, arc)->to]] = arc;
}

static bool is_first_or_spare(const tp_site *site)
{
    for (int level = 0; level < TP_FOLD_LEVELS; level++)
        if (site->copy[level] > 1)
            return false;
    return true;
}

/* Originals come first, since their twins share their bundles. */
static void add_sites(tp_wiring_graph *wiring)
{
    const tp_fold *fold = wiring->fold;
    int sites = (int)fold->sites->len;
    g_autofree int *switches = g_new0(int, sites);

    wiring->first_links = g_new0(int, sites);
    for (int index = fold->job->nodes; index < sites; index++) {
        const tp_site *site = tp_fold_site(fold, index);
        if (is_first_or_spare(site))
            switches[index] = tp_wiring_add_vertex(
                wiring, site->level == TP_DOMAIN_LEVEL ? TP_NVSWITCH_VERTEX : TP_FABRIC_VERTEX, index, 0);
    }
    for (int turn = 0; turn < 2 * sites; turn++) {
        int index = turn % sites;
        const tp_site *site = tp_fold_site(fold, index);
        if (is_first_or_spare(site) && (site->original == index) == (turn < sites))
            (site->level == TP_NODE_LEVEL ? tp_wiring_add_node : add_cables)(wiring, index, switches);
    }
}

static int distinct_gpus(const tp_fold *fold)
{
    int gpus = 0;

    for (int index = 0; index < fold->job->nodes; index++) {
        const tp_site *site = tp_fold_site(fold, index);
        gpus += site->original == index ? tp_count_gpus(fold->job->gpus[tp_site_node(fold, site)]) : 0;
    }
    return gpus;
}

tp_wiring_graph *tp_wiring_new(const tp_job *job, int apart, bool mirrored, int most_gpus)
{
    g_autoptr(tp_wiring_graph) wiring = g_new(tp_wiring_graph, 1);

    *wiring = (tp_wiring_graph){
        .fold = tp_fold_new(job, apart),
        .vertices = g_array_new(false, false, sizeof(tp_vertex)),
        .bundles = g_array_new(false, false, sizeof(tp_wire_bundle)),
        .arcs = g_array_new(false, false, sizeof(tp_arc)),
        .roots = g_array_new(false, false, sizeof(int)),
        .mirrored = mirrored,
    };
    if (distinct_gpus(wiring->fold) > most_gpus)
        return NULL;
    add_sites(wiring);
    index_arcs(wiring);
    return g_steal_pointer(&wiring);
}

void tp_wiring_free(tp_wiring_graph *wiring)
{
    if (!wiring)
        return;
    tp_fold_free(wiring->fold);
    g_array_unref(wiring->vertices);
    g_array_unref(wiring->bundles);
    g_array_unref(wiring->arcs);
    g_array_unref(wiring->roots);
    g_free(wiring->first_arc);
    g_free(wiring->arcs_in);
    g_free(wiring->first_in);
    g_free(wiring->first_links);
    g_free(wiring);
}

tp_tie tp_wiring_cables(const tp_wiring_graph *wiring, int link, int site)
{
    const tp_cluster *cluster = wiring->fold->job->cluster;
    const tp_site *place = tp_fold_site(wiring->fold, site);
    int index = tp_wiring_bundle(wiring, link)->index;
    tp_tie tie = {.cables = 1};

    if (place->level == TP_NODE_LEVEL) {
        int node = tp_site_node(wiring->fold, place);
        tie.first_link = cluster->first_link[node] + tp_link_along(index);
        tie.rate = tp_graph_wire(tp_cluster_graph(cluster, node), index)->rate;
    } else {
        tie = *tp_fold_tie(wiring->fold, place, index);
    }
    tie.first_link ^= link % 2;
    return tie;
}

tp_link_list tp_list_links(const tp_wiring_graph *wiring, const int *counts)
{
    tp_link_list list = {0};

    for (int link = 0; link < tp_wiring_link_count(wiring); link += 2) {
        int count = MAX(counts[link], counts[tp_link_reversed(link)]);
        if (count == 0)
            continue;

        const tp_wire_bundle *bundle = tp_wiring_bundle(wiring, link);
        tp_tie tie = tp_wiring_cables(wiring, link, bundle->site);
        if (list.count == TP_MOST_LINK_GROUPS) {
            list.left_out += count * tie.cables;
            continue;
        }
        tp_link_group *group = &list.groups[list.count++];
        tp_describe_link(wiring->fold->job, tie.first_link, &group->link);
        group->link.rate = tie.rate / tie.cables;
        group->usable_rate = bundle->capacity / bundle->waste / tie.cables;
        group->count = count * tie.cables;
    }
    return list;
}
