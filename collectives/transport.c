#include "collectives/transport.h"

#include "topo/nvlinks.h"
#include "topo/rails.h"

static const tp_host *host_of(const tp_layout *layout, int member)
{
    return &layout->hosts[layout->members[member].host];
}

static int part_of(const tp_layout *layout, int member)
{
    return tp_machine_index(host_of(layout, member)->graph->machine, TP_GPU, layout->members[member].gpu);
}

static void begin(tp_route *route, tp_transport transport)
{
    route->transport = transport;
    route->looped = false;
    route->count = 0;
}

static void use(tp_route *route, const tp_host *host, int link, double weight)
{
    route->uses[route->count++] = (tp_use){host->first_link + link, weight};
}

static int switch_wire(const tp_layout *layout, int member)
{
    return host_of(layout, member)->graph->to_nvswitch[layout->members[member].gpu];
}

static bool share_switch(const tp_layout *layout, int a, int b)
{
    if (switch_wire(layout, a) < 0 || switch_wire(layout, b) < 0)
        return false;

    const tp_graph *graph = host_of(layout, a)->graph;
    return host_of(layout, a) != host_of(layout, b) || tp_graph_wire(graph, switch_wire(layout, a))->to ==
                                                           tp_graph_wire(graph, switch_wire(layout, b))->to;
}

static int direct_wire(const tp_layout *layout, int a, int b)
{
    const tp_graph *graph = host_of(layout, a)->graph;

    if (host_of(layout, a) != host_of(layout, b))
        return -1;
    return graph->to_gpu[layout->members[a].gpu * graph->gpus + layout->members[b].gpu];
}

inline bool tp_nvlink_joins(const tp_layout *layout, int a, int b)
{
    return tp_settings_allow_nvlink(layout->settings) &&
           (direct_wire(layout, a, b) >= 0 || share_switch(layout, a, b));
}

bool tp_all_on_switch(const tp_layout *layout)
{
    for (int member = 0; member < layout->size; member++)
        if (!share_switch(layout, 0, member))
            return false;
    return tp_settings_allow_nvlink(layout->settings);
}

static inline void use_nvlink(const tp_layout *layout, int from, int to, tp_route *route)
{
    int wire = direct_wire(layout, from, to);

    if (wire >= 0) {
        use(route, host_of(layout, from), from < to ? tp_link_along(wire) : tp_link_against(wire), 1);
        return;
    }
    use(route, host_of(layout, from), tp_link_along(switch_wire(layout, from)), 1);
    use(route, host_of(layout, to), tp_link_against(switch_wire(layout, to)), 1);
}

bool tp_may_relay(const tp_settings *settings)
{
    return tp_settings_allow_nvlink(settings) && !settings->relay_disabled &&
           settings->version >= TP_NCCL_WITH_RELAYS;
}

guint64 tp_relays_between(const tp_layout *layout, int a, int b)
{
    const tp_host *host = host_of(layout, a);
    const guint64 *linked = host->graph->linked;

    if (host != host_of(layout, b) || !tp_may_relay(layout->settings))
        return 0;
    return linked[layout->members[a].gpu] & linked[layout->members[b].gpu] & host->gpus;
}

static double direct_rate(const tp_graph *graph, int gpu, int peer)
{
    return tp_graph_wire(graph, graph->to_gpu[gpu * graph->gpus + peer])->rate;
}

/* The member with the widest direct links to both, or -1. Pairs start at different places, which spreads
 * ties. */
static int best_relay(const tp_layout *layout, int a, int b)
{
    guint64 relays = tp_relays_between(layout, a, b);
    if (!relays)
        return -1;

    const tp_host *host = host_of(layout, a);
    const tp_graph *graph = host->graph;
    tp_member start = layout->members[(a + b) % layout->size];
    guint64 later = &layout->hosts[start.host] == host ? relays & ~tp_first_gpus(start.gpu) : 0;
    double widest = 0;
    int best = 0;

    for (int lap = 0; lap < 2; lap++) {
        for (guint64 rest = lap == 0 ? later : relays & ~later; rest; rest &= rest - 1) {
            int relay = tp_lowest_gpu(rest);
            double rate = MIN(direct_rate(graph, layout->members[a].gpu, relay),
                              direct_rate(graph, layout->members[b].gpu, relay));
            best = rate > widest ? relay : best;
            widest = MAX(widest, rate);
        }
    }
    return host->first_member + tp_count_gpus(host->gpus & tp_first_gpus(best));
}

/* NCCL keeps P2P within a PCIe switch, except on AMD hosts: there, for all jobs at first and later for pairs.
 */
static int p2p_reach(const tp_layout *layout, const tp_machine *machine)
{
    const tp_settings *settings = layout->settings;
    bool amd_exception = (settings->version < TP_NCCL_WITH_AMD_PAIR_RULE || layout->size <= 2) &&
                         g_str_equal(machine->cpu->slug, "amd");

    if (settings->p2p_disabled || machine->p2p == TP_NO)
        return TP_REACH_NOTHING;
    if (settings->p2p_reach != TP_REACH_DEFAULT)
        return settings->p2p_reach;
    return machine->p2p == TP_YES || amd_exception ? TP_PATH_SYS : TP_PATH_PXB;
}

static bool pcie_p2p_works(const tp_layout *layout, int a, int b)
{
    const tp_machine *machine = host_of(layout, a)->graph->machine;
    const tp_part *first = tp_layout_gpu(layout, a);
    const tp_part *second = tp_layout_gpu(layout, b);
    int reach = p2p_reach(layout, machine);

    return reach >= 0 && !first->mig_slices && !second->mig_slices &&
           (reach == TP_PATH_SYS ||
            (int)tp_machine_path(machine, part_of(layout, a), part_of(layout, b)) <= reach) &&
           (machine->p2p == TP_YES || tp_driver_allows_p2p(first, second));
}

/* Who drives a transfer over PCIe. A GPU does so less efficiently than a NIC, and least into host memory. */
typedef enum { AT_FULL_RATE, BY_P2P, BY_STAGING } driving;

static driving by_gpu(const tp_layout *layout, driving way)
{
    return layout->settings->line_rate ? AT_FULL_RATE : way;
}

static void use_host_link(const tp_host *host, int link, driving way, tp_route *route)
{
    const tp_pcie_generation *pcie = tp_graph_wire(host->graph, link / 2)->pcie;

    if (pcie && way != AT_FULL_RATE)
        use(route, host, link, 1 / (way == BY_STAGING ? pcie->staging_efficiency : pcie->p2p_efficiency));
    else
        use(route, host, link, 1);
}

static void use_host_path(const tp_host *host, int from, int to, driving way, tp_route *route)
{
    int links[TP_LONGEST_HOST_PATH];
    int count = tp_graph_host_path(host->graph, from, to, links);

    for (int i = 0; i < count; i++)
        use_host_link(host, links[i], way, route);
}

/* Into the memory beside `to`, and out again. */
static void use_memory(const tp_layout *layout, const tp_host *host, int from, int to, tp_route *route)
{
    const tp_graph *graph = host->graph;
    int socket = graph->socket[to];
    driving by_sender = by_gpu(layout, BY_STAGING);
    driving by_receiver = tp_machine_part(graph->machine, to)->kind == TP_GPU ? by_sender : AT_FULL_RATE;
    int links[TP_LONGEST_HOST_PATH];

    route->transport = TP_VIA_MEMORY;
    for (int i = 0, count = tp_graph_socket_path(graph, from, socket, links); i < count; i++)
        use_host_link(host, links[i], by_sender, route);
    use(route, host, tp_link_along(graph->uplink[socket]), 1);
    use(route, host, tp_link_against(graph->uplink[socket]), 1);
    for (int i = tp_graph_socket_path(graph, to, socket, links); i-- > 0;)
        use_host_link(host, tp_link_reversed(links[i]), by_receiver, route);
}

/* A GPU on NVLink-C2C reaches the NICs of its own CPU as well. */
static bool has_gpudirect(const tp_layout *layout, const tp_part *gpu, const tp_part *nic, int distance)
{
    int reach = layout->settings->gpudirect_reach;

    if (reach == TP_REACH_DEFAULT)
        reach = gpu->model->c2c_rate > 0 ? TP_PATH_NODE : TP_PATH_PXB;
    return layout->network->gpudirect &&
           (gpu->gpudirect ? gpu->gpudirect == TP_YES : gpu->model->gpudirect) && nic->gpudirect != TP_NO &&
           distance <= reach;
}

/* From a member to a NIC of its host, by GPUDirect or through host memory. */
static void use_way_to_nic(const tp_layout *layout, int member, int nic, tp_route *route)
{
    const tp_host *host = host_of(layout, member);
    const tp_machine *machine = host->graph->machine;
    int part = tp_machine_index(machine, TP_NIC, nic);

    if (has_gpudirect(layout, tp_layout_gpu(layout, member), tp_machine_nic(machine, nic),
                      (int)tp_nic_distance(machine, layout->members[member].gpu, nic)))
        use_host_path(host, part_of(layout, member), part, AT_FULL_RATE, route);
    else
        use_memory(layout, host, part_of(layout, member), part, route);
}

/* GPUs take their nearest NICs in turn. */
int tp_loop_nic(const tp_machine *machine, int gpu, const tp_settings *settings)
{
    int nearest[TP_MAX_NODE_NICS];
    int count = 0;
    tp_path least = TP_PATH_SYS;

    for (int nic = 0; nic < tp_machine_count(machine, TP_NIC); nic++) {
        const tp_part *part = tp_machine_nic(machine, nic);
        if (part->off || (part->rail < 0 && !settings->nics) || !tp_settings_allow_nic(settings, part))
            continue;

        tp_path distance = tp_nic_distance(machine, gpu, nic);
        count = distance < least ? 0 : count;
        least = MIN(least, distance);
        if (distance == least)
            nearest[count++] = nic;
    }
    return count ? nearest[gpu % count] : -1;
}

static void reverse_uses(tp_use *uses, int count)
{
    for (int first = 0, last = count - 1; first <= last; first++, last--) {
        tp_use early = uses[first];
        uses[first] = (tp_use){tp_link_reversed(uses[last].link), uses[last].weight};
        uses[last] = (tp_use){tp_link_reversed(early.link), early.weight};
    }
}

/* Out of one GPU's NIC and into the other's. A NIC that serves both turns the data round by itself, and
 * sockets do so in the kernel. */
static void use_loop(const tp_layout *layout, int from, int to, tp_route *route)
{
    const tp_host *host = host_of(layout, from);
    const tp_machine *machine = host->graph->machine;
    int nics[2] = {tp_loop_nic(machine, layout->members[from].gpu, layout->settings),
                   tp_loop_nic(machine, layout->members[to].gpu, layout->settings)};

    route->looped = true;
    if (!layout->network || !layout->network->gpudirect || nics[0] < 0) {
        use_memory(layout, host, part_of(layout, from), part_of(layout, to), route);
        return;
    }

    int way_in = 0;
    route->transport = TP_VIA_PCIE;
    for (int side = 0; side < 2; side++) {
        way_in = route->count;
        use_way_to_nic(layout, side ? to : from, nics[side], route);
        if (nics[0] != nics[1] && tp_machine_nic(machine, nics[side])->rate > 0)
            use(route, host, tp_link_along(host->graph->net[nics[side]]), 1);
    }
    reverse_uses(route->uses + way_in, route->count - way_in);
}

static void use_other_than_link(const tp_layout *layout, int from, int to, tp_route *route)
{
    int relay = best_relay(layout, from, to);

    if (relay >= 0) {
        route->transport = TP_VIA_RELAY;
        use_nvlink(layout, from, relay, route);
        use_nvlink(layout, relay, to, route);
    } else if (pcie_p2p_works(layout, from, to)) {
        route->transport = TP_VIA_PCIE;
        use_host_path(host_of(layout, from), part_of(layout, from), part_of(layout, to),
                      by_gpu(layout, BY_P2P), route);
    } else if (layout->settings->shm_disabled) {
        use_loop(layout, from, to, route);
    } else {
        use_memory(layout, host_of(layout, from), part_of(layout, from), part_of(layout, to), route);
    }
}

void tp_route_between(const tp_layout *layout, int from, int to, tp_route *route)
{
    begin(route, TP_VIA_NVLINK);
    if (tp_nvlink_joins(layout, from, to))
        use_nvlink(layout, from, to, route);
    else
        use_other_than_link(layout, from, to, route);
}

void tp_route_to_switch(const tp_layout *layout, int member, tp_route *route)
{
    double efficiency = tp_layout_gpu(layout, member)->model->link->reduction_efficiency;

    begin(route, TP_VIA_NVLINK);
    use(route, host_of(layout, member), tp_link_along(switch_wire(layout, member)),
        layout->settings->line_rate ? 1 : 1 / efficiency);
}

bool tp_uses_gpudirect(const tp_layout *layout, int member, int port)
{
    return has_gpudirect(layout, tp_layout_gpu(layout, member), tp_layout_nic(layout, port),
                         tp_port_distance(layout, member, port));
}

bool tp_can_hand_over(const tp_layout *layout, int member, int port)
{
    int head = tp_layout_port(layout, port)->head;

    return member == head || (tp_nvlink_joins(layout, member, head) && tp_uses_gpudirect(layout, head, port));
}

void tp_route_out(const tp_layout *layout, int member, int port, bool may_hand_over, tp_route *route)
{
    const tp_port *used = tp_layout_port(layout, port);
    const tp_host *host = &layout->hosts[used->host];

    begin(route, TP_VIA_PCIE);
    if (member != used->head &&
        (host != host_of(layout, member) || (may_hand_over && tp_nvlink_joins(layout, member, used->head)))) {
        use_nvlink(layout, member, used->head, route);
        member = used->head;
    }

    /* A GPU that is a node of its own to NCCL has no use for another's port. */
    int nic = layout->ring_loops > 0 && member != used->head
                  ? tp_loop_nic(host->graph->machine, layout->members[member].gpu, layout->settings)
                  : used->nic;
    use_way_to_nic(layout, member, nic, route);
    use(route, host, tp_link_along(host->graph->net[nic]), 1);
}
