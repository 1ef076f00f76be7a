/* What a design needs: its parts, and the racks that they fill. */
#include "planners/design_space.h"

#include <math.h>

/* Four DGX H100 to a rack, as NVIDIA's DGX SuperPOD design guide has them, take 40.8 kW. */
static const double usual_rack_watts = 42000;

double tp_rack_watts(const tp_design_request *request)
{
    return request->rack_watts > 0 ? request->rack_watts : usual_rack_watts;
}

static tp_supply *add_supply(tp_order *order, const char *role, const tp_product *product, tp_need need,
                             int each)
{
    tp_supply *supply = &order->supplies[order->supply_count++];

    *supply = (tp_supply){.role = role, .product = product};
    supply->covers[need] = (guint8)each;
    return supply;
}

static void add_need(tp_order *order, const char *role, const tp_product *product, tp_need need, int count)
{
    if (!product || !count)
        return;
    order->needs[need] = count;
    add_supply(order, role, product, need, 1);
}

/* The ports in the cages that `switches` switches fill, when each has `links`. */
static int caged(const tp_choice *choice, int switches, int links, int cage)
{
    return switches * ((links * tp_nic_ports(choice->build) + cage - 1) / cage) * cage;
}

/* The last group of leaves, and the last pod, may be partly filled. */
static int switch_ends(const tp_choice *choice, const tp_tree_shape *shape, int cage)
{
    int links_a_node = choice->net->nics / shape->leaves_per_node;
    int last_nodes = (choice->nodes - 1) % shape->nodes_per_leaf + 1;
    int ends = caged(choice, shape->leaves - shape->leaves_per_node,
                     shape->nodes_per_leaf * links_a_node + shape->uplinks, cage) +
               caged(choice, shape->leaves_per_node, last_nodes * links_a_node + shape->uplinks, cage);
    if (!shape->spines)
        return ends;

    int last_leaves = (shape->leaves - 1) % shape->pod_leaves + 1;
    int down = shape->uplinks / shape->spines;
    int up = shape->pod_cables / shape->spines;
    return ends + caged(choice, (shape->pods - 1) * shape->spines, shape->pod_leaves * down + up, cage) +
           caged(choice, shape->spines, last_leaves * down + up, cage) +
           (shape->cores ? caged(choice, shape->cores, shape->pod_cables / shape->cores * shape->pods, cage)
                         : 0);
}

/* Of a rack that holds only such things. What is sold as a rack fills one, whatever a usual one may draw. */
static double rack_share(const tp_space *space, int units, double watts)
{
    if (!units)
        return 0;
    if (units >= TP_RACK_UNITS && space->request->rack_watts <= 0)
        return 1;
    return 1 / floor(MIN((double)TP_RACK_UNITS / units, tp_rack_watts(space->request) / watts));
}

/* Without its NICs */
static double server_watts(const tp_build *build)
{
    return build->server->watts + (build->card ? build->gpus * build->card->watts : 0);
}

int tp_order_racks(const tp_space *space, const tp_choice *choice, const tp_order *order)
{
    const tp_build *build = choice->build;
    const tp_net *net = choice->net;
    int switches = order->needs[TP_NEED_LEAVES] + order->needs[TP_NEED_SPINES] + order->needs[TP_NEED_CORES];
    double watts = server_watts(build) + (net->nic ? net->nics * net->nic->watts : 0);
    double racks = 0;

    if (order->needs[TP_NEED_SERVERS])
        racks += order->needs[TP_NEED_SERVERS] * rack_share(space, build->server->rack_units, watts);
    if (switches)
        racks +=
            switches * rack_share(space, net->switches->rack_units,
                                  net->switches->watts + net->switches->cages * net->switch_optic->watts);
    return (int)fmin(ceil(racks - 1e-9), G_MAXINT);
}

/* A cable with its own ends, where the user has a price for one. */
static void add_whole_cable(tp_order *order, const tp_product *product, tp_need need, int nic_ends)
{
    if (!tp_has_price(product) || !order->needs[need])
        return;

    tp_supply *supply =
        add_supply(order, need == TP_NEED_NODE_CABLES ? "node cable" : "switch cable", product, need, 1);
    supply->covers[TP_NEED_NIC_ENDS] = (guint8)nic_ends;
    supply->covers[TP_NEED_SWITCH_ENDS] = (guint8)(2 - nic_ends);
}

/* Copper reaches only within a rack: two nodes, or those of one leaf. */
static bool nodes_are_near(const tp_space *space, const tp_choice *choice, const tp_tree_shape *shape)
{
    const tp_product *server = choice->build->server;
    int nodes = choice->net->switches ? MIN(choice->nodes, shape->nodes_per_leaf) : choice->nodes;

    return shape->leaves_per_node <= 1 &&
           nodes * rack_share(space, server->rack_units, server_watts(choice->build)) <= server->nodes;
}

static void add_network(const tp_space *space, const tp_choice *choice, const tp_tree_shape *shape,
                        tp_order *order)
{
    const tp_net *net = choice->net;
    int nics = choice->nodes * net->nics;
    int cables_a_link = tp_nic_ports(choice->build);
    int nic_ends = net->switches ? 1 : 2; /* of a node's cable */

    add_need(order, "NIC", net->nic, TP_NEED_NICS, nics);
    add_need(order, "leaf switch", net->switches, TP_NEED_LEAVES, shape->leaves);
    add_need(order, "spine switch", net->switches, TP_NEED_SPINES, shape->pods * shape->spines);
    add_need(order, "core switch", net->switches, TP_NEED_CORES, shape->cores);
    add_need(order, "node cable", net->cable, TP_NEED_NODE_CABLES, nics * cables_a_link / nic_ends);
    add_need(order, "switch cable", net->cable, TP_NEED_SWITCH_CABLES,
             cables_a_link * (shape->leaves * shape->uplinks + shape->pods * shape->pod_cables));

    int optical = order->supply_count;
    if (nodes_are_near(space, choice, shape))
        add_whole_cable(order, net->copper, TP_NEED_NODE_CABLES, nic_ends);
    add_whole_cable(order, net->active_cable, TP_NEED_NODE_CABLES, nic_ends);
    add_whole_cable(order, net->active_cable, TP_NEED_SWITCH_CABLES, 0);

    /* Whole cables leave no half of a transceiver idle. */
    int cage = net->switches ? net->ports / net->switches->cages : 1;
    if (net->switches)
        order->needs[TP_NEED_SWITCH_ENDS] =
            switch_ends(choice, shape, order->supply_count > optical ? 1 : cage);
    add_need(order, "NIC transceiver", net->nic_optic, TP_NEED_NIC_ENDS, nics * cables_a_link);
    if (net->switches)
        add_supply(order, "switch transceiver", net->switch_optic, TP_NEED_SWITCH_ENDS, cage);
}

void tp_choice_order(const tp_space *space, const tp_choice *choice, const tp_tree_shape *shape,
                     tp_order *order)
{
    const tp_build *build = choice->build;

    memset(order->needs, 0, sizeof order->needs);
    order->supply_count = 0;
    if (!space->fabric_only)
        add_need(order, "server", build->server, TP_NEED_SERVERS, choice->nodes / build->server->nodes);
    add_need(order, "GPU", build->card, TP_NEED_CARDS, tp_choice_gpus(choice));
    add_need(order, "bridge", build->bridge, TP_NEED_BRIDGES, tp_choice_gpus(choice) / 2);
    if (choice->net->nics)
        add_network(space, choice, shape, order);
}
