#include "topo/write/svg_bands.h"

#include "topo/fat_tree.h"

enum { MOST_TIERS = 4, MOST_SINGLE_NODES = 18 };

static void free_band(gpointer data)
{
    tp_band *band = data;

    for (int i = 0; i < band->count; i++)
        g_free(band->members[i].name);
    g_free(band->members);
    g_free(band);
}

static int slot_among(int index, int count)
{
    return (int)((gint64)index * MIN(count, TP_MOST_SLOTS) / count);
}

static tp_band *add_band(GPtrArray *bands, const char *one, const char *many, int count)
{
    tp_band *band = g_new0(tp_band, 1);

    band->one = one;
    band->many = many;
    band->count = count;
    band->slots = MIN(count, TP_MOST_SLOTS);
    band->members = g_new0(tp_band_member, count);
    for (int i = 0; i < count; i++)
        band->members[i].slot = slot_among(i, count);
    g_ptr_array_add(bands, band);
    return band;
}

static void add_bar(GPtrArray *bands, const char *title)
{
    add_band(bands, "", "", 1)->title = title;
}

/* Cables side by side: dead when all are, and weak when some are. */
static void add_cable(tp_stroke *bundle, const tp_stroke *cable)
{
    if (!tp_strand_exists(bundle)) {
        *bundle = *cable;
        return;
    }
    tp_stroke_merge(bundle, cable);
    bundle->rate += cable->rate;
    bundle->weak |= bundle->dead != cable->dead;
    bundle->dead &= cable->dead;
}

/* From a member of a band to one of the next. */
static void join(GPtrArray *bands, guint level, int lower, int upper, tp_stroke cable)
{
    tp_band *band = bands->pdata[level];
    const tp_band *above = bands->pdata[level + 1];

    add_cable(&band->members[lower].up, &cable);
    add_cable(&band->strands[band->members[lower].slot][above->members[upper].slot], &cable);
}

static tp_stroke fabric_stroke(const tp_scene *scene, int wire, double rate)
{
    double load = scene->traffic && rate > 0 ? scene->traffic->fabric_loads[wire] : -1;

    return (tp_stroke){.kind = TP_WIRE_NET,
                       .rate = rate,
                       .load = load,
                       .dead = rate == 0,
                       .bottleneck = tp_is_hot(scene, load)};
}

/* A wire of one node. */
static tp_stroke node_stroke(const tp_scene *scene, int node, int wire)
{
    tp_stroke stroke = tp_node_stroke(scene, tp_cluster_machine_index(scene->cluster, node), wire);

    if (scene->traffic && !scene->traffic->gpus[node]) {
        stroke.load = 0;
        stroke.bottleneck = false;
    }
    return stroke;
}

/* The switch that a NIC of the compute fabric is plugged into, or -1. */
static int leaf_of(const tp_cluster *cluster, int node, int nic)
{
    const tp_part *part = tp_machine_nic(tp_facts_machine_of(cluster->facts, node), nic);

    return part->rail < 0 || part->off ? -1 : cluster->fabric->type->leaf(cluster->fabric, node, nic);
}

static int nics_of(const tp_cluster *cluster, int node)
{
    return tp_machine_count(tp_facts_machine_of(cluster->facts, node), TP_NIC);
}

bool tp_is_one_domain(const tp_cluster *cluster)
{
    return cluster->facts->nvlink_domain && tp_cluster_domain_count(cluster) == 1;
}

/* Neighbouring nodes with one key share a slot: those of an NVLink domain, or else those of a leaf. */
static int group_key(const tp_cluster *cluster, int node)
{
    const tp_fat_tree *tree = (const tp_fat_tree *)cluster->fabric;

    if (cluster->facts->nvlink_domain)
        return tp_cluster_domain(cluster, node);
    if (cluster->node_count <= MOST_SINGLE_NODES)
        return node;
    if (cluster->fabric->type == &tp_fat_tree_type)
        return tp_first_leaf(tree, tp_facts_slot(cluster->facts, node));
    for (int nic = 0; nic < nics_of(cluster, node); nic++)
        if (leaf_of(cluster, node, nic) >= 0)
            return leaf_of(cluster, node, nic);
    return -1;
}

static void add_nodes(GPtrArray *bands, const tp_cluster *cluster)
{
    tp_band *band = add_band(bands, "node", "nodes", cluster->node_count);
    g_autofree int *groups = g_new0(int, band->count);

    for (int node = 1; node < band->count; node++)
        groups[node] = groups[node - 1] + (group_key(cluster, node) != group_key(cluster, node - 1));

    int group_count = groups[band->count - 1] + 1;
    for (int node = 0; group_count > 1 && node < band->count; node++)
        band->members[node].slot = slot_among(groups[node], group_count);
    band->slots = band->members[band->count - 1].slot + 1;
}

static void add_domain(GPtrArray *bands, const tp_scene *scene)
{
    const tp_cluster *cluster = scene->cluster;

    add_bar(bands, "NVSwitches");
    for (int node = 0; node < cluster->node_count; node++) {
        const tp_graph *graph = tp_cluster_graph(cluster, node);
        for (int gpu = 0; gpu < graph->gpus; gpu++) {
            const tp_nvlink *bundle = tp_machine_switch_link(graph->machine, gpu);
            tp_stroke cable = tp_dead_link(TP_WIRE_NVLINK).stroke;
            if (graph->to_nvswitch[gpu] >= 0)
                cable = node_stroke(scene, node, graph->to_nvswitch[gpu]);
            cable.weak |= bundle && bundle->down > 0;
            join(bands, 0, node, 0, cable);
        }
    }
}

/* `members` gives each switch's place in the band of leaves; NULL where that is its own number. */
static void plug_nodes(GPtrArray *bands, const tp_scene *scene, const int *members)
{
    const tp_cluster *cluster = scene->cluster;

    for (int node = 0; node < cluster->node_count; node++) {
        for (int nic = 0; nic < nics_of(cluster, node); nic++) {
            int leaf = leaf_of(cluster, node, nic);
            if (leaf >= 0)
                join(bands, 0, node, members ? members[leaf] : leaf,
                     node_stroke(scene, node, tp_cluster_graph(cluster, node)->net[nic]));
        }
    }
}

static tp_band *add_numbered_band(GPtrArray *bands, const char *one, const char *many, int count)
{
    tp_band *band = add_band(bands, one, many, count);

    for (int i = 0; i < count; i++)
        band->members[i].name = g_strdup_printf("%s%d", one, i);
    return band;
}

/* Cable c of a leaf or a pod meets spine c % spines of the pod. */
static void join_tier(GPtrArray *bands, const tp_scene *scene, const tp_fat_tree *tree, int level)
{
    const tp_tier *tier = &tree->tiers[level];
    tp_band *spines = bands->pdata[2];
    int pod_leaves = tp_pod_leaves(tree);
    double usual_rate = 0;

    for (int i = 0; i < tier->groups * tier->cables; i++)
        usual_rate = MAX(usual_rate, tier->cable_rates[i]);
    for (int i = 0; i < tier->groups * tier->cables; i++) {
        int group = i / tier->cables;
        int spine = (level ? group : group / pod_leaves) * tree->spines + i % tier->cables % tree->spines;
        tp_stroke cable =
            fabric_stroke(scene, tier->first + (tree->base.hashed ? i : group), tier->cable_rates[i]);
        cable.weak = cable.rate < usual_rate;
        spines->members[spine].off &= cable.dead;
        join(bands, 1 + level, level ? spine : group, level ? 0 : spine, cable);
    }
}

static void add_fat_tree(GPtrArray *bands, const tp_scene *scene, const tp_fat_tree *tree)
{
    if (!tree->tier_count) {
        add_bar(bands, "One non-blocking switch");
        plug_nodes(bands, scene, NULL);
        return;
    }

    int pods = tp_pod_count(tree);
    tp_band *leaves = add_numbered_band(bands, "leaf", "leaves", tree->base.leaf_count);
    tp_band *spines = add_numbered_band(bands, "spine", "spines", pods * tree->spines);
    for (int leaf = 0; leaf < leaves->count; leaf++)
        leaves->members[leaf].off = tree->dead_leaves[leaf];
    for (int spine = 0; spine < spines->count; spine++)
        spines->members[spine].off = true; /* until a cable of its is found to work */
    if (tree->tier_count > 1)
        add_bar(bands, "Core");

    plug_nodes(bands, scene, NULL);
    for (int level = 0; level < tree->tier_count; level++)
        join_tier(bands, scene, tree, level);
}

/* By switch: its distance from the nodes, with all that are farther in the highest tier. */
static int *tiers_of(const tp_cluster *cluster, const int *ends)
{
    const tp_fabric *fabric = cluster->fabric;
    int *tiers = g_new0(int, fabric->leaf_count);
    int highest = 1;

    for (int node = 0; node < cluster->node_count; node++)
        for (int nic = 0; nic < nics_of(cluster, node); nic++)
            if (leaf_of(cluster, node, nic) >= 0)
                tiers[leaf_of(cluster, node, nic)] = 1;
    for (int tier = 2; tier <= MOST_TIERS; tier++)
        for (int link = 0; link < fabric->link_count; link++)
            if (tiers[ends[link]] == tier - 1 && !tiers[ends[tp_link_reversed(link)]])
                highest = tiers[ends[tp_link_reversed(link)]] = tier;
    for (int i = 0; i < fabric->leaf_count; i++)
        tiers[i] = tiers[i] ? tiers[i] : highest;
    return tiers;
}

static void join_sideways(tp_band *band, int a, int b, tp_stroke cable)
{
    int slots[2] = {band->members[MIN(a, b)].slot, band->members[MAX(a, b)].slot};

    add_cable(&band->members[a].up, &cable);
    add_cable(&band->members[b].up, &cable);
    add_cable(&band->sideways[slots[0]][slots[1]], &cable);
}

static void add_switch_graph(GPtrArray *bands, const tp_scene *scene)
{
    static const char *const names[MOST_TIERS][2] = {
        {"leaf", "leaves"}, {"spine", "spines"}, {"core switch", "core switches"}, {"switch", "switches"}};
    const tp_fabric *fabric = scene->cluster->fabric;
    g_autofree int *ends = tp_switch_ends(fabric);
    g_autofree int *tiers = tiers_of(scene->cluster, ends);
    g_autofree int *members = g_new0(int, fabric->leaf_count);
    int counts[MOST_TIERS + 1] = {0};

    for (int i = 0; i < fabric->leaf_count; i++)
        members[i] = counts[tiers[i]]++;
    for (int tier = 1; tier <= MOST_TIERS && counts[tier]; tier++)
        add_band(bands, names[tier - 1][0], names[tier - 1][1], counts[tier]);
    for (int i = 0; i < fabric->leaf_count; i++)
        ((tp_band *)bands->pdata[tiers[i]])->members[members[i]].name = fabric->type->leaf_name(fabric, i);

    plug_nodes(bands, scene, members);
    for (int link = 0; link < fabric->link_count; link += 2) {
        bool upwards = tiers[ends[link]] < tiers[ends[link + 1]];
        int lower = ends[link + !upwards];
        int upper = ends[link + upwards];
        tp_stroke cable = fabric_stroke(scene, link / 2, fabric->rates[link / 2]);
        if (tiers[lower] == tiers[upper])
            join_sideways(bands->pdata[tiers[lower]], members[lower], members[upper], cable);
        else
            join(bands, tiers[lower], members[lower], members[upper], cable);
    }
}

static bool is_cabled(const tp_band *band)
{
    for (int i = 0; i < band->count; i++)
        if (tp_strand_exists(&band->members[i].up))
            return true;
    return false;
}

GPtrArray *tp_bands_new(const tp_scene *scene)
{
    GPtrArray *bands = g_ptr_array_new_with_free_func(free_band);
    const tp_fabric *fabric = scene->cluster->fabric;

    add_nodes(bands, scene->cluster);
    if (tp_is_one_domain(scene->cluster))
        add_domain(bands, scene);
    else if (fabric->type == &tp_fat_tree_type)
        add_fat_tree(bands, scene, (const tp_fat_tree *)fabric);
    else
        add_switch_graph(bands, scene);

    /* Without the NICs' rates there are no cables, and so there is no fabric to show. */
    g_ptr_array_set_size(bands, is_cabled(bands->pdata[0]) ? (int)bands->len : 1);
    return bands;
}
