/* The way that NCCL moves data within an island: between two GPUs, and between a GPU and a NIC. */
#pragma once

#include "collectives/layout.h"
#include "collectives/sharing.h"
#include "topo/loads.h"

enum { TP_LONGEST_ROUTE = 2 * (2 * TP_LONGEST_HOST_PATH + 3) };

/* The island's links that a transfer crosses. A weight above 1 stands for a less efficient use of one. */
typedef struct {
    tp_transport transport;
    bool looped; /* it joins two GPUs of one host by NCCL's network transport */
    int count;
    tp_use uses[TP_LONGEST_ROUTE];
} tp_route;

/* Each member's best transport to the other. */
void tp_route_between(const tp_layout *layout, int from, int to, tp_route *route);

/* The NIC by which a GPU loops to the others of its host, or -1. */
int tp_loop_nic(const tp_machine *machine, int gpu, const tp_settings *settings);

/* From a member out through a port, its cable included; reversed, it is the way in. If `may_hand_over`, the
 * member hands its data to the port's head where NVLink joins them (PXN). */
void tp_route_out(const tp_layout *layout, int member, int port, bool may_hand_over, tp_route *route);

/* From a member to its NVSwitch, for the switch to reduce or multicast. */
void tp_route_to_switch(const tp_layout *layout, int member, tp_route *route);

/* Adds `amount` along the route or against it, in an island whose links start at `first_link`. */
static inline void tp_route_load(const tp_route *route, int first_link, bool reversed, double amount,
                                 tp_loads *loads)
{
    for (const tp_use *use = route->uses; use < route->uses + route->count; use++)
        tp_loads_add(loads, first_link + (reversed ? tp_link_reversed(use->link) : use->link),
                     amount * use->weight);
}

/* Whether NVLink joins the two, directly or through a switch. */
bool tp_nvlink_joins(const tp_layout *layout, int a, int b);

/* Whether two GPUs without a link may go through a third that has direct links to both. */
bool tp_may_relay(const tp_settings *settings);

/* The GPUs of their host that could pass data on between two members. */
guint64 tp_relays_between(const tp_layout *layout, int a, int b);

/* Whether all the members are on one NVSwitch. */
bool tp_all_on_switch(const tp_layout *layout);

bool tp_uses_gpudirect(const tp_layout *layout, int member, int port);

/* Whether the member can send through the port by PXN. */
bool tp_can_hand_over(const tp_layout *layout, int member, int port);
