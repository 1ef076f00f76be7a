/* The switches of a network at some size. */
#include "planners/design_space.h"

#include <math.h>

/* Spines that are oversubscribed turn more of their ports down, which makes a pod larger. */
static bool size_fabric(const tp_choice *choice, tp_wiring wiring, tp_fabric_facts *fabric,
                        tp_tree_shape *shape)
{
    const tp_net *net = choice->net;
    tp_error unused;

    fabric->switch_ports = MAX(1, net->ports / tp_nic_ports(choice->build));
    fabric->wiring = wiring;
    fabric->oversubscription = net->ratio;
    if (!tp_size_fat_tree(shape, fabric, choice->nodes, net->nics, &unused))
        return false;
    if (net->core_ratio == 1)
        return true;

    double down_ports = floor(shape->ports / (net->core_ratio + 1)) * net->core_ratio;
    fabric->core_oversubscription = net->core_ratio;
    fabric->nodes_per_pod = (int)(down_ports / shape->leaves_per_node) * shape->nodes_per_leaf;
    return shape->pods > 1 && tp_size_fat_tree(shape, fabric, choice->nodes, net->nics, &unused);
}

void tp_state_fabric(const tp_choice *choice, tp_fabric_facts *fabric)
{
    tp_tree_shape unused;

    fabric->network = choice->net->kind;
    fabric->network_origin = TP_GIVEN;
    if (choice->net->switches)
        size_fabric(choice, choice->net->wiring, fabric, &unused);
}

static bool has_the_ports(const tp_tree_shape *shape)
{
    return shape->pod_leaves * shape->uplinks + shape->pod_cables <= shape->spines * shape->ports &&
           (double)shape->pods * shape->pod_cables <= (double)shape->cores * shape->ports;
}

/* Rails are the better wiring, unless they leave many leaves half empty. */
static bool saves_leaves(const tp_choice *choice, const tp_tree_shape *shape)
{
    tp_tree_shape by_rail;

    return !size_fabric(choice, TP_WIRING_RAIL, &(tp_fabric_facts){0}, &by_rail) ||
           shape->leaves <= 0.9 * by_rail.leaves;
}

bool tp_choice_shape(const tp_space *space, const tp_choice *choice, tp_tree_shape *shape)
{
    const tp_net *net = choice->net;
    bool joined = choice->nodes <= choice->build->domain_nodes;

    *shape = (tp_tree_shape){0};
    if (!net->nics)
        return joined || space->work == TP_SERVING;
    if (joined || !net->switches)
        return !joined && choice->nodes == 2;
    if (!size_fabric(choice, net->wiring, &(tp_fabric_facts){0}, shape) || !has_the_ports(shape))
        return false;

    tp_wiring stated = space->given ? space->given->facts->fabric.wiring : TP_WIRING_UNSTATED;
    return net->plainest ||
           (shape->leaves > 1 && (net->wiring == TP_WIRING_RAIL || stated || space->request->system.wiring ||
                                  saves_leaves(choice, shape)));
}
