/* Routes on a fat tree. Adaptive routing keeps all of a switch's uplinks equally full, so they act as one
 * pooled link, and the fabric becomes a plain tree. ECMP sends each flow up one cable, picked by its hash. */
#include "topo/fat_tree.h"

#include "topo/graph.h"
#include "topo/words.h"

static const tp_fat_tree *as_tree(const tp_fabric *fabric)
{
    return (const tp_fat_tree *)fabric;
}

static void free_tree(tp_fabric *fabric)
{
    tp_fat_tree *tree = (tp_fat_tree *)fabric;

    for (int tier = 0; tier < tree->tier_count; tier++)
        g_free(tree->tiers[tier].cable_rates);
    g_free(tree->dead_leaves);
    g_free(tree->pod_of);
    g_free(tree);
}

static int leaf_of(const tp_fabric *fabric, int node, int nic)
{
    const tp_fat_tree *tree = as_tree(fabric);
    if (!tree->tier_count)
        return 0;

    int leaf = tp_first_leaf(tree, tp_facts_slot(fabric->facts, node));
    if (tree->by_rail)
        leaf += MAX(0, tp_machine_nic(tp_facts_machine_of(fabric->facts, node), nic)->rail);
    return tree->dead_leaves[leaf] ? -1 : leaf;
}

/* The tiers whose cables lie between two different leaves. */
static int tiers_crossed(const tp_fat_tree *tree, int from, int to)
{
    return 1 + (tree->pod_of[from] != tree->pod_of[to]);
}

static int switches_between(const tp_fabric *fabric, int from, int to)
{
    return 1 + 2 * tiers_crossed(as_tree(fabric), from, to);
}

/* Most counts are powers of two, and a division takes longer than all else in a route. */
static int pick(guint32 hash, int count)
{
    return (int)(count & (count - 1) ? hash % count : hash & (count - 1));
}

/* The wires up and down of one path. It comes down through the spine that it went up by, where each switch
 * picks among its parallel cables. False when a cable on it is dead. */
static bool pick_path(const tp_fat_tree *tree, int from, int to, guint64 hash, int crossed, int wires[2][2])
{
    int spines = tree->base.hashed ? tree->spines : 1;
    int spine = pick((guint32)hash, spines);
    bool alive = true;

    for (int level = 0; level < crossed; level++) {
        const tp_tier *tier = &tree->tiers[level];
        int first = tier->first + spine;

        hash = tree->base.hashed ? tp_mix(hash) : 0;
        from = level ? tree->pod_of[from] : from;
        to = level ? tree->pod_of[to] : to;
        wires[level][0] = first + from * tier->wires + spines * pick((guint32)hash, tier->parallel);
        wires[level][1] = first + to * tier->wires + spines * pick((guint32)(hash >> 32), tier->parallel);
        if (tree->has_dead_wires)
            alive &= tree->base.rates[wires[level][0]] > 0 && tree->base.rates[wires[level][1]] > 0;
    }
    return alive;
}

static void route(const tp_fabric *fabric, int from, int to, guint64 hash, double amount, tp_loads *loads)
{
    const tp_fat_tree *tree = as_tree(fabric);
    int crossed = tiers_crossed(tree, from, to);
    int attempts = fabric->hashed ? 64 * tree->tiers[0].cables : 1;
    int wires[2][2];

    while (!pick_path(tree, from, to, hash, crossed, wires)) {
        hash = tp_mix(~hash);
        loads->unroutable |= --attempts == 0;
        if (loads->unroutable)
            return;
    }
    for (int level = 0; level < crossed; level++) {
        tp_loads_add(loads, fabric->first_link + tp_link_along(wires[level][0]), amount);
        tp_loads_add(loads, fabric->first_link + tp_link_against(wires[level][1]), amount);
    }
}

typedef struct {
    double sends, receives;
} totals;

static int group_of(const tp_fat_tree *tree, const tp_tier *tier, int leaf)
{
    return tier == tree->tiers ? leaf : tree->pod_of[leaf];
}

/* Adds `sign` times the traffic that leaves (sends) and enters (receives) each group of a tier, when all of
 * these parties exchange with each other. `inside` is all zero before and after. */
static void add_crossings(const tp_fat_tree *tree, const tp_tier *tier, const tp_party *parties, int count,
                          double sign, totals *inside, totals *crossing)
{
    totals all = {0};

    for (const tp_party *party = parties; party < parties + count; party++) {
        totals *group = &inside[group_of(tree, tier, party->leaf)];
        group->sends += party->sends;
        group->receives += party->receives;
        all.sends += party->sends;
        all.receives += party->receives;
    }
    for (const tp_party *party = parties; party < parties + count; party++) {
        int group = group_of(tree, tier, party->leaf);
        crossing[group].sends += sign * inside[group].sends * (all.receives - inside[group].receives);
        crossing[group].receives += sign * inside[group].receives * (all.sends - inside[group].sends);
        inside[group] = (totals){0};
    }
}

static void spread_over_cables(const tp_fabric *fabric, const tp_tier *tier, int group, totals traffic,
                               tp_loads *loads)
{
    int first = tier->first + group * tier->wires;
    int alive = 0;

    for (int wire = first; wire < first + tier->wires; wire++)
        alive += fabric->rates[wire] > 0;
    loads->unroutable |= alive == 0;
    for (int wire = first; wire < first + tier->wires; wire++) {
        if (fabric->rates[wire] == 0)
            continue;
        tp_loads_add(loads, fabric->first_link + tp_link_along(wire), traffic.sends / alive);
        tp_loads_add(loads, fabric->first_link + tp_link_against(wire), traffic.receives / alive);
    }
}

static void exchange(const tp_fabric *fabric, const tp_party *parties, int count, double amount,
                     tp_loads *loads)
{
    const tp_fat_tree *tree = as_tree(fabric);

    for (const tp_tier *tier = tree->tiers; tier < tree->tiers + tree->tier_count; tier++) {
        g_autofree totals *inside = g_new0(totals, tier->groups);
        g_autofree totals *crossing = g_new0(totals, tier->groups);

        add_crossings(tree, tier, parties, count, 1, inside, crossing);
        for (int first = 0, end = 1; first < count; first = end++) {
            while (end < count && parties[end].group == parties[first].group)
                end++;
            if (end - first > 1)
                add_crossings(tree, tier, parties + first, end - first, -1, inside, crossing);
        }

        for (int group = 0; group < tier->groups; group++) {
            totals traffic = {amount * crossing[group].sends, amount * crossing[group].receives};
            if (crossing[group].sends + crossing[group].receives > 1e-6)
                spread_over_cables(fabric, tier, group, traffic, loads);
        }
    }
}

static const tp_tier *tier_of(const tp_fat_tree *tree, int link)
{
    return &tree->tiers[tree->tier_count > 1 && link / 2 >= tree->tiers[1].first];
}

static char *address(const tp_fabric *fabric, int link)
{
    const tp_tier *tier = tier_of(as_tree(fabric), link);
    int wire = link / 2 - tier->first;

    if (!fabric->hashed)
        return g_strdup_printf("%s%d/up*:net", tier->name, wire);
    return g_strdup_printf("%s%d/up%d:net", tier->name, wire / tier->wires, wire % tier->wires);
}

static char *leaf_name(G_GNUC_UNUSED const tp_fabric *fabric, int leaf)
{
    return g_strdup_printf("leaf%d", leaf);
}

static char *spine_name(const tp_fat_tree *tree, int pod, int cable)
{
    if (tree->base.hashed)
        return g_strdup_printf("spine%d", pod * tree->spines + cable % tree->spines);
    return g_strdup_printf("spines of pod%d", pod);
}

static void link_ends(const tp_fabric *fabric, int link, char *names[2])
{
    const tp_fat_tree *tree = as_tree(fabric);
    const tp_tier *tier = tier_of(tree, link);
    int group = (link / 2 - tier->first) / tier->wires;
    int cable = (link / 2 - tier->first) % tier->wires;

    if (tier == tree->tiers) {
        names[0] = leaf_name(fabric, group);
        names[1] = spine_name(tree, group / tp_pod_leaves(tree), cable);
    } else {
        names[0] = spine_name(tree, group, cable);
        names[1] = g_strdup("core");
    }
}

static char *description(const tp_fabric *fabric)
{
    const tp_fat_tree *tree = as_tree(fabric);
    const tp_fabric_facts *stated = &fabric->facts->fabric;
    if (!tree->tier_count)
        return g_strdup("one non-blocking switch");

    int pods = tp_pod_count(tree);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s fat tree of %d-port switches: %d leaves, %d spine%s",
                    tree->by_rail ? "rail-optimised" : "top-of-rack", tree->ports, fabric->leaf_count,
                    pods * tree->spines, tp_plural(pods * tree->spines));
    if (pods > 1)
        g_string_append_printf(text, ", %d pods", pods);
    if (pods > tree->ports)
        g_string_append(text, " (more than three tiers can join)");
    if (stated->oversubscription > 0 && stated->oversubscription != 1)
        g_string_append_printf(text, ", %g:1 at the leaves", stated->oversubscription);
    if (pods > 1 && stated->core_oversubscription > 0 && stated->core_oversubscription != 1)
        g_string_append_printf(text, ", %g:1 between pods", stated->core_oversubscription);
    return g_string_free(text, false);
}

const tp_fabric_type tp_fat_tree_type = {free_tree, leaf_of,     switches_between, route,    exchange,
                                         address,   description, leaf_name,        link_ends};
