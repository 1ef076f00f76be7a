/* The networks that a kind of node can have. */
#include "planners/design_space.h"
#include "topo/error.h"

#include <math.h>

enum { USUAL_PORTS = 64, USUAL_GBPS = 400 };

/* At the leaves, and between pods. Each splits 64 ports evenly. */
static const double ratios[][2] = {{1, 1}, {1, 3}, {1, 7}, {3, 1}, {3, 3}, {7, 1}};

/* Of a PCIe link's raw rate, what a NIC gets. */
static const double slot_share = 0.79;

/* What is settled about the network; zero where it is open. */
typedef struct {
    const tp_network *kind;
    int gbps, ports, nics;
    int most_nics;
    double slot_gbps; /* that a NIC can move; its own rate where it is built in */
    double ratio;
    tp_wiring wiring;
} fixed;

/* The ports that the buyer gives are a switch's own; those of cluster XML each take a whole NIC. */
static bool fix_by_inputs(const tp_space *space, const tp_build *build, fixed *fix, tp_error *error)
{
    const tp_machine *machine = tp_facts_machine_of(space->given->facts, 0);
    const tp_fabric_facts *fabric = &space->given->described->fabric;
    int ports = space->request->system.switch_ports;

    *fix = (fixed){fabric->network_origin > TP_ASSUMED ? fabric->network : NULL,
                   (int)lround(space->given->facts->fabric.cable_rate / tp_nic_ports(build) / TP_GIGABIT),
                   ports ? ports : fabric->switch_ports * tp_nic_ports(build),
                   tp_rail_count(machine),
                   .ratio = fabric->oversubscription,
                   .wiring = fabric->wiring};
    fix->most_nics = fix->nics;
    fix->slot_gbps = fix->gbps;
    return fix->gbps || build->most_nodes == 1 || space->work == TP_SERVING ||
           tp_fail(error, "the inputs show no NIC with a rate; give one with --nic, as in --nic 400");
}

static bool fix_by_request(const tp_space *space, const tp_build *build, fixed *fix, tp_error *error)
{
    const tp_system_options *options = &space->request->system;
    const tp_catalog *catalog = space->market->catalog;
    const tp_product *server = build->server;
    double slot =
        tp_catalog_pcie(catalog, MIN(server->pcie.generation, build->gpu->pcie.generation))->lane_rate *
        server->pcie.lanes;
    int wiring = options->wiring ? tp_name_index(tp_wiring_names, options->wiring) : 0;

    *fix = (fixed){options->network ? tp_catalog_network(catalog, options->network, error) : NULL,
                   (int)lround((options->nic_rate > 0 ? options->nic_rate : server->nic_rate) / TP_GIGABIT),
                   options->switch_ports,
                   space->request->nics,
                   MIN(server->nics, build->gpus),
                   (server->nic_rate > 0 ? server->nic_rate : slot_share * slot) / TP_GIGABIT,
                   options->oversubscription,
                   (tp_wiring)MAX(wiring, 0)};
    if (wiring < 0)
        return tp_fail(error, "--wiring: '%.40s' is not known; give rail or top-of-rack", options->wiring);
    return fix->kind || !options->network || tp_fail_within(error, "--net");
}

static void add_shapes(GArray *nets, tp_net net, const fixed *fix)
{
    guint first = nets->len;

    for (tp_wiring wiring = TP_WIRING_RAIL; wiring <= TP_WIRING_TOP_OF_RACK; wiring++) {
        if (fix->wiring ? wiring != fix->wiring : wiring != TP_WIRING_RAIL && net.nics == 1)
            continue;
        for (size_t i = 0; i < (fix->ratio > 0 ? 1 : G_N_ELEMENTS(ratios)); i++) {
            net.wiring = wiring;
            net.ratio = fix->ratio > 0 ? fix->ratio : ratios[i][0];
            net.core_ratio = ratios[i][1];
            net.plainest = nets->len == first;
            g_array_append_val(nets, net);
        }
    }
}

static bool has_back_to_back(const GArray *nets, const tp_net *net)
{
    for (guint i = 0; i < nets->len; i++) {
        const tp_net *other = &g_array_index(nets, tp_net, i);
        if (!other->switches && other->kind == net->kind && other->gbps == net->gbps &&
            other->nics == net->nics)
            return true;
    }
    return false;
}

/* Without a switch, a NIC reaches only its twin: the GPUs need NVLink to get to any of them. */
static void add_back_to_back(const tp_build *build, GArray *nets, tp_net net, const fixed *fix)
{
    if (fix->ports || fix->wiring || fix->ratio > 0 || has_back_to_back(nets, &net) ||
        (net.nics > 1 && build->gpu->board != TP_BOARD_SWITCH))
        return;
    net.switches = net.switch_optic = NULL;
    net.ratio = net.core_ratio = 1;
    net.plainest = true;
    g_array_append_val(nets, net);
}

static tp_net net_of(tp_space *space, const tp_build *build, const tp_product *switches, tp_switch_mode mode)
{
    tp_market *market = space->market;
    tp_error unused;

    return (tp_net){
        .gbps = mode.gbps,
        .kind = tp_catalog_network(market->catalog, switches->network, &unused),
        .switches = switches,
        .ports = mode.ports,
        .nic = space->given || build->server->nic_rate > 0 ? NULL
                                                           : tp_market_product(market, "nic-%dg", mode.gbps),
        .cable = tp_market_product(market, "cable-%dg", mode.gbps),
        .nic_optic = tp_market_product(market, "transceiver-%dg", mode.gbps),
        .switch_optic =
            tp_market_product(market, "transceiver-%dg", mode.gbps * (mode.ports / switches->cages)),
        .copper = tp_market_product(market, "dac-%dg", mode.gbps),
        .active_cable = tp_market_product(market, "aoc-%dg", mode.gbps),
    };
}

static bool is_priced(const tp_net *net)
{
    bool optics = tp_has_price(net->cable) && tp_has_price(net->nic_optic) && tp_has_price(net->switch_optic);

    return tp_has_price(net->switches) && (!net->nic || tp_has_price(net->nic)) &&
           (optics || tp_has_price(net->active_cable) || tp_has_price(net->copper));
}

static bool suits(const fixed *fix, const tp_net *net, bool sharp)
{
    return (!fix->kind || fix->kind == net->kind) && (!fix->gbps || fix->gbps == net->gbps) &&
           (!fix->ports || fix->ports == net->ports) && (!sharp || g_str_equal(net->kind->slug, "ib"));
}

/* One net for each suitable mode of each switch; and a switch of a generic name if there is none. */
static GArray *suitable_switches(tp_space *space, const tp_build *build, const fixed *fix)
{
    GArray *found = g_array_new(false, false, sizeof(tp_net));
    const GPtrArray *products = space->market->products;

    for (guint i = 0; i < products->len; i++) {
        const tp_product *product = products->pdata[i];
        for (const char *const *mode = product->modes; *mode; mode++) {
            tp_net net = net_of(space, build, product, tp_parse_switch_mode(*mode));
            if (suits(fix, &net, space->request->system.sharp))
                g_array_append_val(found, net);
        }
    }
    if (!found->len) {
        tp_switch_mode mode = {fix->ports ? fix->ports : USUAL_PORTS, fix->gbps ? fix->gbps : USUAL_GBPS};
        const tp_product *generic = tp_market_product(
            space->market, "switch-%s-%dx%dg", fix->kind ? fix->kind->slug : "ib", mode.ports, mode.gbps);
        tp_net net = net_of(space, build, generic, mode);
        g_array_append_val(found, net);
    }
    return found;
}

static bool is_unsplit(const tp_net *net)
{
    return net->gbps == tp_parse_switch_mode(*net->switches->modes).gbps;
}

/* Without prices to go by, a switch is not split where another is made for that rate. */
static void drop_split_switches(GArray *nets)
{
    bool any_whole = false;

    for (guint i = 0; i < nets->len; i++)
        any_whole |= is_unsplit(&g_array_index(nets, tp_net, i));
    for (guint i = nets->len; any_whole && i-- > 0;)
        if (!is_unsplit(&g_array_index(nets, tp_net, i)))
            g_array_remove_index(nets, i);
}

/* Unpriced switches and the like stay only where there are no others. */
static void drop_unpriced_nets(tp_space *space, GArray *nets)
{
    bool any_priced = false;

    for (guint i = 0; i < nets->len; i++)
        any_priced |= is_priced(&g_array_index(nets, tp_net, i));
    if (!any_priced)
        drop_split_switches(nets);
    for (guint i = nets->len; any_priced && i-- > 0;) {
        const tp_net *net = &g_array_index(nets, tp_net, i);
        const tp_product *wanted[] = {net->switches, net->nic, net->cable, net->nic_optic, net->switch_optic};
        if (is_priced(net))
            continue;
        for (size_t part = 0; part < G_N_ELEMENTS(wanted); part++)
            tp_space_can_buy(space, wanted[part]);
        g_array_remove_index(nets, i);
    }
}

/* No faster NIC is tried on a switch than the first that fills its slot. */
static bool outruns_slot(const GArray *switches, const tp_net *net, const fixed *fix)
{
    for (guint i = 0; i < switches->len; i++) {
        const tp_net *slower = &g_array_index(switches, tp_net, i);
        if (slower->switches == net->switches && slower->gbps < net->gbps && slower->gbps >= fix->slot_gbps)
            return true;
    }
    return false;
}

bool tp_add_nets(tp_space *space, tp_build *build, tp_error *error)
{
    fixed fix;

    build->nets = g_array_new(false, false, sizeof(tp_net));
    g_array_append_vals(build->nets, &(tp_net){.plainest = true}, 1);
    if (!(space->given ? fix_by_inputs : fix_by_request)(space, build, &fix, error))
        return false;

    bool built_in = space->given || build->server->nic_rate > 0;
    if (build->most_nodes == 1 || !fix.most_nics || fix.nics > fix.most_nics || fix.slot_gbps <= 0 ||
        (built_in && fix.gbps > fix.slot_gbps))
        return true;

    g_autoptr(GArray) switches = suitable_switches(space, build, &fix);
    drop_unpriced_nets(space, switches);
    for (guint i = 0; i < switches->len; i++) {
        tp_net net = g_array_index(switches, tp_net, i);
        if (outruns_slot(switches, &net, &fix))
            continue;
        for (net.nics = fix.nics ? fix.nics : fix.most_nics; net.nics > 0;
             net.nics = fix.nics ? 0 : net.nics / 2) {
            add_shapes(build->nets, net, &fix);
            add_back_to_back(build, build->nets, net, &fix);
        }
    }
    return true;
}
