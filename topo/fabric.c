#include "topo/fabric.h"

#include "topo/error.h"
#include "topo/rails.h"

#include <math.h>
#include <string.h>

/* An ECMP exchange with more flows than this is estimated, not hashed flow by flow. */
static const double most_hashed_flows = 1 << 19;

/* Irregular routes take memory for each switch and bundle of cables; this much makes about a gigabyte. */
static const double most_switches_times_bundles = 5e7;

/* ECMP gives each cable its own links. */
static const double most_hashed_cables = 1 << 23;

static bool check_size(const tp_fabric_facts *stated, bool hashed, tp_error *error)
{
    double cables = 0;

    for (guint i = 0; i < stated->cables->len; i++)
        cables += g_array_index(stated->cables, tp_cable, i).count;
    if (hashed && cables > most_hashed_cables)
        return tp_fail(error, "%.0f cables are past ECMP's limit of %.0f; give --routing adaptive", cables,
                       most_hashed_cables);
    return (double)stated->cables->len * stated->switch_names->len <= most_switches_times_bundles ||
           tp_fail(
               error,
               "%u named switches times %u cables or bundles is past the limit of %.0f million; describe the "
               "fabric by rule",
               stated->switch_names->len, stated->cables->len, most_switches_times_bundles / 1e6);
}

tp_fabric *tp_fabric_new(const tp_facts *facts, tp_error *error)
{
    const tp_fabric_facts *stated = &facts->fabric;
    bool hashed = stated->routing ? stated->routing == TP_ROUTING_ECMP : !stated->network->adaptive;

    if (!stated->switch_names->len)
        return tp_fat_tree_new(facts, hashed, error);
    return check_size(stated, hashed, error) ? tp_switch_graph_new(facts, hashed) : NULL;
}

void tp_fabric_free(tp_fabric *fabric)
{
    if (!fabric)
        return;
    g_free(fabric->rates);
    fabric->type->free(fabric);
}

bool tp_is_fabric_address(const char *link)
{
    const char *slash = strrchr(link, '/');
    const char *device = slash ? slash + 1 : link;
    bool nic = g_str_has_prefix(device, "nic") && (g_ascii_isdigit(device[3]) || device[3] == '*');

    return g_str_has_suffix(link, ":switch") || (g_str_has_suffix(link, ":net") && !nic);
}

void tp_settle_cable_rate(tp_facts *facts)
{
    g_autoptr(GPtrArray) nics = tp_compute_nics(facts);
    double slowest = HUGE_VAL;
    double fastest = 0;

    for (guint i = 0; i < nics->len; i++) {
        const tp_part *nic = nics->pdata[i];
        slowest = fmin(slowest, nic->rate);
        fastest = fmax(fastest, nic->rate);
    }

    double *rate = &facts->fabric.cable_rate;
    *rate = *rate > 0 ? fmin(fmax(*rate, slowest), fastest) : fastest;
}

void tp_fabric_route(const tp_fabric *fabric, int from, int to, guint64 identity, int flows, double amount,
                     tp_loads *loads)
{
    if (from == to)
        return;
    if (!fabric->hashed)
        flows = 1;
    for (int flow = 0; flow < flows; flow++)
        fabric->type->route(fabric, from, to, fabric->hashed ? tp_mix(tp_mix(identity) + flow) : 0,
                            amount / flows, loads);
}

static void hash_exchange(const tp_fabric *fabric, const tp_party *parties, int count, guint64 identity,
                          int flows, double amount, tp_loads *loads)
{
    for (int to = 0; to < count; to++) {
        for (int from = 0; from < count && parties[to].receives > 0; from++) {
            double connections = parties[from].sends * parties[to].receives;
            if (connections == 0 || parties[from].group == parties[to].group)
                continue;
            tp_fabric_route(fabric, parties[from].leaf, parties[to].leaf,
                            tp_mix(identity) + (guint64)from * count + to, flows * (int)ceil(connections),
                            amount * connections, loads);
        }
    }
}

static double fullness(const tp_fabric *fabric, const tp_loads *loads, guint index)
{
    int link = tp_loads_link(loads, index);

    return loads->amounts[link] / fabric->rates[(link - fabric->first_link) / 2];
}

/* By how many standard deviations the fullest link exceeds its mean: the expected maximum of L normal
 * variables, where L counts the links that are full enough to be in the running. */
static double deviations_of_fullest(const tp_fabric *fabric, const tp_loads *even)
{
    static const double euler_gamma = 0.5772;
    double fullest = 0;
    int rivals = 0;

    for (guint i = 0; i < even->touched->len; i++)
        fullest = fmax(fullest, fullness(fabric, even, i));
    for (guint i = 0; i < even->touched->len; i++)
        rivals += fullness(fabric, even, i) > fullest / 2;

    double logarithm = log(MAX(rivals, 2));
    double leading = sqrt(2 * logarithm);
    return leading - (log(4 * G_PI * logarithm) - 2 * euler_gamma) / (2 * leading);
}

/* The m flows that a link has on average deviate by sqrt(m). Variances add up, so those that other rails
 * have already put on it make the new ones add less. */
static void estimate_exchange(const tp_fabric *fabric, const tp_party *parties, int count, double flow_amount,
                              double amount, tp_loads *loads)
{
    g_autoptr(tp_loads) even = tp_loads_new(fabric->first_link + fabric->link_count);

    fabric->type->exchange(fabric, parties, count, amount, even);
    double spread = deviations_of_fullest(fabric, even) * sqrt(flow_amount);
    for (guint i = 0; i < even->touched->len; i++) {
        int link = tp_loads_link(even, i);
        double before = loads->amounts[link];
        double added = even->amounts[link];
        tp_loads_add(loads, link, added + spread * (sqrt(before + added) - sqrt(before)));
    }
    loads->unroutable |= even->unroutable;
    loads->estimated = true;
}

void tp_fabric_exchange(const tp_fabric *fabric, const tp_party *parties, int count, guint64 identity,
                        int flows, double amount, tp_loads *loads)
{
    double senders = 0;
    double receivers = 0;

    if (fabric->leaf_count < 2 || flows == 0)
        return;
    for (int i = 0; i < count; i++) {
        senders += ceil(parties[i].sends);
        receivers += ceil(parties[i].receives);
    }

    if (!fabric->hashed)
        fabric->type->exchange(fabric, parties, count, amount, loads);
    else if (senders * receivers * flows <= most_hashed_flows)
        hash_exchange(fabric, parties, count, identity, flows, amount, loads);
    else
        estimate_exchange(fabric, parties, count, amount / flows, amount, loads);
}
